"""`train`: from sentence pairs to a translator."""
