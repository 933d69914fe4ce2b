"""Sentence pairs: reading a corpus, holding pairs out, and batching them."""
