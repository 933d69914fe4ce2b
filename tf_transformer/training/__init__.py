"""Training a translator with `model.fit`, into a run folder."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tf_transformer.training.fit import train

__all__ = ["train"]


def __getattr__(name: str) -> Any:
    # On first use, so that the command line can check its arguments before TensorFlow loads.
    if name != "train":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from tf_transformer.training.fit import train

    return train
