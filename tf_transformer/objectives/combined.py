"""Several objectives on one model, as `first + second` makes them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tf_transformer.objectives.mlm import MaskedLM
from tf_transformer.objectives.objective import Batch, Layers, Objective, Prediction, Random
from tf_transformer.objectives.pairs import Pairs


@dataclass(frozen=True)
class Combined(Objective):
    """Inputs, targets and weights are dicts by objective, and the losses are summed.

    Each objective has its own pass through the model, except that masks go onto the first kind
    of sentence pairs, as in BERT, so that one pass serves both.
    """

    parts: tuple[Objective, ...]

    def __post_init__(self) -> None:
        if len({part._name for part in self.parts}) < len(self.parts):
            raise ValueError("each objective can be named only once")

    def _parts(self) -> tuple[Objective, ...]:
        return self.parts

    def _sharing(self) -> list[Any]:
        """The pairs and the masks, if there are both."""
        kinds = ([p for p in self.parts if isinstance(p, kind)] for kind in (Pairs, MaskedLM))
        return next(map(list, zip(*kinds, strict=False)), [])

    def _make(self, rows: np.ndarray, random: Random) -> Batch:
        batches, sharing = {}, self._sharing()
        if sharing:
            pairs, masks = sharing
            (ids, segments), *of_pairs = pairs._make(rows, random)
            ids, *of_masks = masks._make(ids, random)
            batches[pairs._name] = ((ids, segments), *of_pairs)
            batches[masks._name] = ((ids, segments), *of_masks)
        for part in self.parts:
            if part._name not in batches:
                batches[part._name] = part._make(rows, random)
        inputs, targets, weights = ({name: batches[name][n] for name in batches} for n in range(3))
        return inputs, targets, weights

    def _needs(self, model: Any) -> str | None:
        return next(filter(None, (part._needs(model) for part in self.parts)), None)

    def _create_layers(self, model: Any) -> Layers:
        return {k: v for part in self.parts for k, v in part._create_layers(model).items()}

    def _predict(
        self, model: Any, layers: Layers, batch: Batch, training: bool | None
    ) -> dict[str, Prediction]:
        def predict(part: Any, *vectors: Any) -> dict[str, Prediction]:
            own = tuple(each[part._name] for each in batch)
            return part._predict(model, layers, own, training, *vectors)

        found: dict[str, Prediction] = {}
        if sharing := self._sharing():
            pairs, masks = sharing
            found = predict(masks)
            found |= predict(pairs, found[masks._name].vectors)
        for part in self.parts:
            if part._name not in found:
                found |= predict(part)
        return found
