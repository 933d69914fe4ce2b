"""Writing a translator as a SavedModel, and using one. `Translator` is the public part."""

__all__: list[str] = []
