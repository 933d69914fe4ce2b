"""What every translator shares: ids at both ends, and the seam for search."""

from typing import Any

import keras

from tf_transformer.base import Choice, Shape, Tensor
from tf_transformer.layers import PositionalEmbedding
from tf_transformer.search import State


class EncoderDecoder(keras.Model):
    """The embeddings and the output layer. A subclass adds what lies between them."""

    has_cross_attention = True

    def __init__(
        self,
        d_model: int,
        input_vocab_size: int | None,
        target_vocab_size: int | None,
        tie_embeddings: bool,
        position: Choice,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs | {"autocast": False})  # ids must not become half precision
        if input_vocab_size is None or target_vocab_size is None:
            raise ValueError(f"{type(self).__name__} needs input_vocab_size and target_vocab_size")
        if tie_embeddings and input_vocab_size != target_vocab_size:
            raise ValueError(
                f"tie_embeddings needs one vocabulary, but input_vocab_size={input_vocab_size} "
                f"and target_vocab_size={target_vocab_size}"
            )
        self.tie_embeddings = tie_embeddings
        self.source_embedding = PositionalEmbedding(
            input_vocab_size, d_model, position=position, **self.named("source_embedding")
        )
        if tie_embeddings:
            self.target_embedding = self.source_embedding
        else:
            self.target_embedding = PositionalEmbedding(
                target_vocab_size, d_model, position=position, **self.named("target_embedding")
            )
            self.output_dense = keras.layers.Dense(target_vocab_size, **self.named("output"))

    def named(self, name: str) -> dict[str, Any]:
        """The arguments that give a sublayer its name and this model's precision."""
        return {"name": name, "dtype": self.dtype_policy}

    def build(self, inputs_shape: Any = None) -> None:
        if self.built:
            return
        d_model = self.source_embedding.d_model
        self.source_embedding.build((None, None))
        self.build_between(d_model)
        if not self.tie_embeddings:
            self.target_embedding.build((None, None))
            self.output_dense.build((None, None, d_model))

    def build_between(self, d_model: int) -> None:
        """Builds the subclass's own layers."""
        raise NotImplementedError

    def start(self, source_ids: Tensor) -> State:
        raise NotImplementedError

    def step(self, tokens: Tensor, state: State) -> tuple[Tensor, State]:
        raise NotImplementedError

    def unpack(self, inputs: Any) -> tuple[Tensor, Tensor]:
        """The source's ids and the target's."""
        if not isinstance(inputs, tuple | list) or len(inputs) != 2:
            raise ValueError(f"{type(self).__name__} takes a pair: (source_ids, target_ids)")
        return inputs[0], inputs[1]

    def logits(self, x: Tensor) -> Tensor:
        """`(..., d_model)` to `(..., target_vocab_size)`."""
        return self.target_embedding.logits(x) if self.tie_embeddings else self.output_dense(x)

    def compute_mask(self, inputs: Any, mask: Any = None) -> Tensor:
        return self.target_embedding.compute_mask(inputs[1])

    def compute_output_shape(self, inputs_shape: Any) -> Shape:
        return (*inputs_shape[1], self.target_embedding.vocab_size)

    def compute_output_spec(self, *args: Any, **kwargs: Any) -> Any:
        return keras.Operation.compute_output_spec(self, *args, **kwargs)  # as in `base.Layer`

    def get_config(self) -> dict[str, Any]:
        return keras.layers.Layer.get_config(self) | {
            "d_model": self.source_embedding.d_model,
            "input_vocab_size": self.source_embedding.vocab_size,
            "target_vocab_size": self.target_embedding.vocab_size,
            "tie_embeddings": self.tie_embeddings,
        }
