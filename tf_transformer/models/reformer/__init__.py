"""Reformer: the model, and its reversible stack."""
