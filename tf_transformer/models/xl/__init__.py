"""Transformer-XL: the model, and the memory that XLNet uses too."""
