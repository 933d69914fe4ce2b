"""What every model of the package shares."""

from typing import Any

import keras


class Model(keras.Model):
    """A model that reads ids."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs | {"autocast": False})  # ids must not become half precision

    def named(self, name: str) -> dict[str, Any]:
        """The arguments that give a sublayer its name and this model's precision."""
        return {"name": name, "dtype": self.dtype_policy}

    def compute_output_spec(self, *args: Any, **kwargs: Any) -> Any:
        return keras.Operation.compute_output_spec(self, *args, **kwargs)  # as in `base.Layer`

    def get_config(self) -> dict[str, Any]:
        return keras.layers.Layer.get_config(self)


def take_keras_arguments(options: dict[str, Any]) -> dict[str, Any]:
    """Removes those that are for the model itself, so that the rest can go to its stack."""
    return {name: options.pop(name) for name in ("name", "dtype", "trainable") if name in options}
