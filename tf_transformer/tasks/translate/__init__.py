"""Translation: its graph, its metrics, and `Translator`."""
