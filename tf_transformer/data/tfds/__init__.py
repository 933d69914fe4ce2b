"""Corpora from TensorFlow Datasets."""
