"""Writing and loading the model of any task: SavedModels, their manifests, and CTranslate2."""

__all__: list[str] = []
