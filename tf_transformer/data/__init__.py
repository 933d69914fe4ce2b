"""Parallel corpora: reading them, holding out a validation set, and batching. All private."""

__all__: list[str] = []
