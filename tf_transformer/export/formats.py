"""The formats of `export`, and which models each takes. TensorFlow is not needed to refuse one."""

from tf_transformer.errors import InputError
from tf_transformer.export.manifest import Manifest

FORMATS = ("savedmodel", "ctranslate2")
QUANTIZATIONS = ("float32", "int8")


def require_format(manifest: Manifest, format: str, quantization: str) -> None:
    if format not in FORMATS:
        raise InputError(f"the format must be {' or '.join(FORMATS)}, not {format!r}")
    if quantization not in QUANTIZATIONS:
        raise InputError(f"quantization must be {' or '.join(QUANTIZATIONS)}, not {quantization!r}")
    if format == "savedmodel":
        if quantization != "float32":
            raise InputError("--quantization int8 needs --format ctranslate2")
    elif not manifest.translates:
        raise InputError("CTranslate2 export is for translators only")
    elif manifest.architecture != "Transformer":
        kind = "recurrent models" if manifest.architecture else "a model of your own design"
        raise InputError(f"CTranslate2 export is for this package's Transformer, not for {kind}")
