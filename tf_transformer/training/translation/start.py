"""The translator that `train --from` adapts."""

import hashlib
import os
from dataclasses import replace

from tf_transformer.errors import InputError
from tf_transformer.export.folders import find_saved_model
from tf_transformer.export.saved_model import read_bundle
from tf_transformer.export.weights import named_arrays
from tf_transformer.training.recipes import Recipe

_LEARNING_RATE_SHARE = 0.3  # at the full rate, the first steps would undo what the model knows
_REHEARSAL, _MOST_DROPOUT = 0.5, 0.1


class Start:
    """A saved translator's weights, tokeniser and sizes."""

    def __init__(self, model: str | os.PathLike[str]) -> None:
        self.folder = find_saved_model(model)
        bundle = read_bundle(self.folder, translates=True)
        if bundle.target_tokenizer is not None:
            raise InputError(f"{model} has a tokeniser for each language: adapt it with model.fit")
        self.tokenizer, self.manifest = bundle.tokenizer, bundle.manifest
        self.model, self.weights = bundle.model, named_arrays(bundle.model)
        digest = hashlib.sha256(self.tokenizer.model)
        for name in sorted(self.weights):
            digest.update(self.weights[name].tobytes())
        self.digest = digest.hexdigest()

    def language(self, side: str) -> str | None:
        """The `"source"` or `"target"` language, if the translator knows it."""
        language = getattr(self.manifest, side)
        return None if language == side else language

    def fitted(self, recipe: Recipe) -> Recipe:
        """`recipe` with this model's shape, and a lower learning rate."""
        shape = {
            name: value for name, value in self.manifest.model.items() if name != "dropout_rate"
        }
        # T5 is far larger than the presets' models, and has far more to lose.
        if shape.get("source_prefix"):
            recipe = replace(recipe, optimizer="adam", learning_rate=1e-3, jit_compile=False)
        return replace(
            recipe,
            model_options=shape,
            vocab_size=self.tokenizer.vocab_size,
            learning_rate=_LEARNING_RATE_SHARE * recipe.learning_rate,
            max_tokens=min(recipe.max_tokens, self.manifest.max_length),
            rehearsal=_REHEARSAL,
            dropout_rate=min(recipe.dropout_rate, _MOST_DROPOUT),
            weight_decay=0.0,  # it would shrink what the model knows
            length_penalty=self.manifest.length_penalty,
        )
