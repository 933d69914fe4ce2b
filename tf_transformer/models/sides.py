"""What a translator's ids may have besides tokens: fixed prefixes, and several pairs in a row.

The 2017 Transformer has neither, and then each method here gives back its input, or None.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from keras import ops

from tf_transformer.base import Tensor, describe

_SOURCE_NAME = re.compile("source|src|encoder|context", re.IGNORECASE)
_TARGET_NAME = re.compile("target|tgt|decoder", re.IGNORECASE)


@dataclass(frozen=True)
class Side:
    """The source or the target."""

    ids: Tensor  # (batch, length), with the prefix
    prefix_length: int = 0
    segments: Tensor = None  # (batch, length): in packed rows, the pair that each token is of

    @property
    def positions(self) -> Tensor:
        """In packed rows, how many tokens of its pair come before each token."""
        if self.segments is None:
            return None
        return ops.sum(ops.tril(ops.cast(self.may_see(self), "int32"), -1), axis=2)

    def may_see(self, other: "Side") -> Tensor:
        """In packed rows, the mask `(batch, queries, keys)` that keeps the pairs apart."""
        if self.segments is None:
            return None
        return ops.equal(ops.expand_dims(self.segments, 2), ops.expand_dims(other.segments, 1))

    def without_prefix(self, x: Tensor) -> Tensor:
        """Of `(batch, length, ...)`, the part for the tokens that the caller gave."""
        return x[:, self.prefix_length :] if self.prefix_length else x

    def weights_over(self, other: "Side", weights: Tensor) -> Tensor:
        """Attention weights `(..., queries, keys)`, without those of either prefix."""
        return weights[..., self.prefix_length :, other.prefix_length :]


def with_prefix(prefix: Sequence[int], ids: Tensor) -> Side:
    """`(batch, length)`, with the same few ids before each row."""
    if not prefix:
        return Side(ids)
    zeros = ops.zeros((ops.shape(ids)[0], 1), "int32")
    parts = [zeros + ops.array(list(prefix), "int32"), ops.cast(ids, "int32")]
    return Side(ops.concatenate(parts, 1), len(prefix))


def in_order(inputs: Any) -> Any:
    """A dict of two inputs as (source, target), by their names. Keras keeps no order of keys."""
    if not isinstance(inputs, Mapping):
        return inputs
    orders = [[*inputs], [*inputs][::-1]] if len(inputs) == 2 else []
    fitting = [(a, b) for a, b in orders if _SOURCE_NAME.search(a) or _TARGET_NAME.search(b)]
    if len(fitting) != 1:
        raise ValueError(
            f"cannot tell the source from the target among {', '.join(inputs)}: name the two "
            "inputs source and target, or encoder_inputs and decoder_inputs"
        )
    return tuple(inputs[name] for name in fitting[0])


def read_sides(model: Any, inputs: Any) -> tuple[Side, Side]:
    """A model's inputs: both sides' ids, and perhaps their segments."""
    inputs = in_order(inputs)
    count = len(inputs) if isinstance(inputs, tuple | list) else 0
    if count == 2:
        source, target = inputs
        return with_prefix(model.source_prefix, source), with_prefix(model.target_prefix, target)
    if count != 4:
        raise ValueError(f"{type(model).__name__} takes a pair: (source_ids, target_ids)")
    if not can_pack(vars(model.arguments)):
        raise ValueError(
            "packed rows need full dot-product attention, a built-in position and no "
            "prefix: pass (source_ids, target_ids) alone"
        )
    return Side(inputs[0], segments=inputs[2]), Side(inputs[1], segments=inputs[3])


def can_pack(arguments: dict[str, Any]) -> bool:
    """Whether a `Transformer` with these arguments reads each pair of a packed row as if alone.

    Other kernels go by where a token stands in its row. So do other scores under RoPE.
    """

    def name_of(option: str, default: str) -> str:
        choice = describe(arguments.get(option, default))
        is_object = isinstance(choice, dict)
        return str(choice["registered_name"] if is_object else f"tf_transformer>{choice}").lower()

    return (
        name_of("attention", "full") == "tf_transformer>full"
        and name_of("score", "dot") == "tf_transformer>dot"
        and name_of("position", "sinusoidal").startswith("tf_transformer>")
        and not (arguments.get("source_prefix") or arguments.get("target_prefix"))
    )
