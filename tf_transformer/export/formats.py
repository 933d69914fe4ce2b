"""The formats of `export`, and which models each takes. TensorFlow is not needed to refuse one."""

from tf_transformer.errors import InputError
from tf_transformer.export.manifest import Manifest

FORMATS = ("savedmodel", "litert", "ctranslate2", "transformers")
QUANTIZATIONS = ("float32", "int8")


def require_format(manifest: Manifest, format: str, quantization: str) -> None:
    if format not in FORMATS:
        raise InputError(f"the format must be one of {', '.join(FORMATS)}, not {format!r}")
    if quantization not in QUANTIZATIONS:
        raise InputError(f"quantization must be {' or '.join(QUANTIZATIONS)}, not {quantization!r}")
    if format in ("savedmodel", "transformers") and quantization != "float32":
        raise InputError("--quantization int8 needs --format ctranslate2 or litert")
    if format == "savedmodel":
        return
    library = "CTranslate2" if format == "ctranslate2" else format
    if format == "litert":
        if obstacle := litert_obstacle(manifest):
            raise InputError(f"LiteRT export is not for {obstacle}: export a SavedModel")
    elif not manifest.translates:
        raise InputError(f"{library} export is for translators only")
    elif manifest.architecture != "Transformer":
        kind = "recurrent models" if manifest.architecture else "a model of your own design"
        raise InputError(f"{library} export is for this package's Transformer, not for {kind}")


def litert_obstacle(manifest: Manifest) -> str | None:
    """What keeps a model from having a LiteRT form, if anything does."""
    if not manifest.translates:
        return "other tasks than translating"
    if manifest.architecture is None:
        return None  # only the model itself can tell
    if manifest.architecture != "Transformer":
        return "recurrent models"
    if manifest.tokenizer != "sentencepiece":
        return "other tokenisers than SentencePiece"
    if manifest.model.get("attention", "full") != "full":
        return "other attention than full"
    if "relative" in str(manifest.model.get("position")).lower():
        return "relative positions"
    for choice in map(manifest.model.get, ("score", "position")):
        if isinstance(choice, dict) and not choice["module"].startswith("tf_transformer."):
            return "a score or a position of your own"
    return None
