"""The translator that `train --from` adapts."""

import hashlib
import os
from dataclasses import replace
from typing import Any

import numpy as np

from tf_transformer.errors import InputError
from tf_transformer.export.bundle import create_model, load_weights, named_arrays
from tf_transformer.export.folders import find_saved_model, shipped_translators
from tf_transformer.export.saved_model import read_bundle
from tf_transformer.files import replacing
from tf_transformer.training.recipes import Recipe
from tf_transformer.training.run_folder.checkpoints import read_arrays
from tf_transformer.training.run_folder.folder import RunFolder

_LEARNING_RATE_SHARE = 0.3  # at the full rate, the first steps would undo what the model knows
_REHEARSAL, _MOST_DROPOUT = 0.5, 0.1
_BATCH_TOKENS = 1000  # a translation memory is small, and gains more from more steps
_LORA_RANK, _LORA_RATE, _FULL_RATE = 16, 1e-3, 1e-4  # for a published model, with Adam
_LOGITS_IN_A_BATCH = 50_000_000  # with a published vocabulary, they take most of the memory
# A run from before format 6 has no copy of its starting model. These are all that it can have had.
_FORMERLY_SHIPPED = {
    "zh-en": [
        "a985a6f7cb123914ecf11fdb5e50f28fb1e4550a4b192fa90bb8547098afd513",
        "8989b67ddf1b6708df02ee523913793740e3d9d6041969a94158f5a70f6e5fdc",
    ],
    "en-zh": [
        "bf55572d70c267a40816d50e3bad7cdb6255a3fc2a87f293e2d2f94f8d235f03",
        "e87b7cff1bfe11abf54ebdd8a6c07e5ce8397321a34032aa317474156d972a21",
    ],
    "en-fr": [
        "beeabcc1de1133cd18954c6a2c326af8d675ad974ebc609345bdd6205ad4e237",
        "d42cbd20c43d037188e121d4dc502c3ac60962e9a545a616d1fc5a87b8366189",
    ],
}


class Start:
    """A saved translator's weights, tokeniser and sizes."""

    def __init__(
        self, model: str | os.PathLike[str], source: str | None = None, target: str | None = None
    ) -> None:
        self.folder = find_saved_model(model, source, target)
        bundle = read_bundle(self.folder, translates=True)
        self.target_tokenizer = bundle.target_tokenizer
        self.tokenizer, self.manifest = bundle.tokenizer, bundle.manifest
        self.model, self.weights = bundle.model, named_arrays(bundle.model)
        digest = hashlib.sha256(self.tokenizer.model)
        for name in sorted(self.weights):
            digest.update(self.weights[name].tobytes())
        self.digest = digest.hexdigest()
        self._shipped_name = (
            str(model) if shipped_translators().get(str(model)) == self.folder else ""
        )

    def store_in(self, run: RunFolder) -> None:
        """Copies a shipped translator's weights into a new run, since a release may replace it."""
        if self._shipped_name:
            contents: dict[str, Any] = {"name": np.array(self._shipped_name), **self.weights}
            with replacing(run.start_file) as file:
                np.savez(file, **contents)

    def stand_in_for_former(self, run: RunFolder) -> None:
        """Lets a run resume that began with an earlier translator of this name.

        The run has its own tokeniser and sizes. One from before format 6 lacks the first weights.
        """
        settings = run.read_settings() if run.exists else None
        began_with = settings and settings.fingerprint.get("starting model")
        if not settings or not began_with or began_with == self.digest:
            return
        if run.start_file.exists():
            weights = read_arrays(run.start_file)
            if str(weights.pop("name")) == self._shipped_name:
                shape = {k: v for k, v in settings.manifest.model.items() if k != "lora_rank"}
                self.model = create_model(replace(settings.manifest, model=shape))
                load_weights(self.model, weights.__getitem__)
                self.digest, self.weights = began_with, weights
            return
        if began_with not in _FORMERLY_SHIPPED.get(self._shipped_name, ()):
            return
        if not run.checkpoints.last.exists() and not run.checkpoints.previous.exists():
            raise InputError(
                f"the run in {run.path} has no checkpoint, and the translator that it began "
                "with has since been replaced: choose a new folder"
            )
        self.digest, self.model, self.weights = began_with, None, {}

    def language(self, side: str) -> str | None:
        """The `"source"` or `"target"` language, if the translator knows it."""
        language = getattr(self.manifest, side)
        return None if language == side else language

    def fitted(
        self, recipe: Recipe, lora_rank: int | None = None, rehearsal: float | None = None
    ) -> Recipe:
        """`recipe` with this model's shape, and a learning rate that spares what it knows."""
        shape = {
            name: value for name, value in self.manifest.model.items() if name != "dropout_rate"
        }
        rate = _LEARNING_RATE_SHARE * recipe.learning_rate
        # A published model is far larger than the presets' models, and has far more to lose.
        if self.manifest.generation or shape.get("source_prefix"):
            lora_rank = _LORA_RANK if lora_rank is None else lora_rank
            tokens = min(recipe.batch_tokens, _LOGITS_IN_A_BATCH // shape["target_vocab_size"])
            recipe = replace(recipe, optimizer="adam", jit_compile=False, batch_tokens=tokens)
            rate = _FULL_RATE
        elif recipe.batches_per_step == 1:  # unlike the paper's presets
            recipe = replace(recipe, batch_tokens=min(recipe.batch_tokens, _BATCH_TOKENS))
        if lora_rank:
            recipe, rate = replace(recipe, optimizer="adam", lora_rank=lora_rank), _LORA_RATE
        # Without rehearsal, a model of ours simply trains on. Otherwise weight decay would shrink
        # what it knows, and rehearsal compares whole distributions.
        trains_on = rehearsal == 0 and recipe.optimizer != "adam"
        return replace(
            recipe,
            model_options=shape,
            vocab_size=self.tokenizer.vocab_size,
            learning_rate=rate,
            max_tokens=min(recipe.max_tokens, self.manifest.max_length),
            rehearsal=_REHEARSAL,
            softmax_samples=recipe.softmax_samples if trains_on else 0,
            dropout_rate=min(recipe.dropout_rate, _MOST_DROPOUT),
            weight_decay=recipe.weight_decay if trains_on else 0.0,
            length_penalty=self.manifest.length_penalty,
        )
