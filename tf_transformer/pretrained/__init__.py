"""Published checkpoints, loaded into this package's layers."""

from typing import TYPE_CHECKING

from tf_transformer.lazy import on_first_use

if TYPE_CHECKING:
    from tf_transformer.pretrained.importing import import_model, load_pretrained

__all__ = ["import_model", "load_pretrained"]
__getattr__ = on_first_use(__name__, dict.fromkeys(__all__, "importing"))
