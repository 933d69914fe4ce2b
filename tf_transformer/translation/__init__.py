"""`Translator`, and all that a sentence meets on its way. Begin with `pipeline.py`."""
