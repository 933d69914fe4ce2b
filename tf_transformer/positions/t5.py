"""T5's bucketed positions (Raffel et al. 2020, section 2.1)."""

from typing import Any

import keras
import numpy as np
from keras import ops

from tf_transformer.base import Tensor, require_positive, variant
from tf_transformer.positions.position import ByDistance


@variant("t5")
class T5Buckets(ByDistance):
    """Adds one trained number, b[bucket(j − i), head], to the logit of query i and key j.

    Each direction has n buckets: half of `buckets`, or all of them in a decoder, which sees only
    the past. A distance d under n/2 has its own. A longer one is in
    n/2 + ⌊n/2 · log(d / (n/2)) / log(max_distance / (n/2))⌋, or the last.
    The blocks of a stack share one table.

    >>> from keras import ops
    >>> from tf_transformer import Encoder
    >>> from tf_transformer.positions import T5Buckets
    >>> encoder = Encoder(3, 8, 2, 16, position=T5Buckets(buckets=16))
    >>> _ = encoder(ops.ones((1, 5, 8)))
    >>> [tuple(weight.shape) for weight in encoder.weights if "position" in weight.path]
    [(16, 2)]
    """

    shared_by_blocks = True

    def __init__(self, buckets: int = 32, max_distance: int = 128, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        require_positive(buckets=buckets, max_distance=max_distance)
        if buckets < 4 or max_distance <= buckets // 2:
            raise ValueError(
                "T5Buckets needs at least 4 buckets and a max_distance above half of them, "
                f"not {buckets} and {max_distance}"
            )
        self.buckets, self.max_distance = buckets, max_distance

    def build_for_attention(self, num_heads: int, head_dim: int) -> None:
        self.embeddings = self.add_weight(
            (self.buckets, num_heads), keras.initializers.RandomNormal(stddev=1), name="embeddings"
        )

    def logit_bias(self, queries: Tensor, distances: Tensor) -> Tensor:
        by_distance = ops.transpose(ops.take(self.embeddings, self._bucket_of_distance(), axis=0))
        heads, width = self.embeddings.shape[1], 2 * self.max_distance + 1
        middles = np.arange(heads, dtype="int32")[:, None, None] * width + self.max_distance
        slots = ops.clip(distances, -self.max_distance, self.max_distance) + middles
        return ops.take(ops.reshape(by_distance, (-1,)), slots, axis=0)

    def _bucket_of_distance(self) -> np.ndarray:
        """For each distance from −max_distance to max_distance."""
        signed = np.arange(-self.max_distance, self.max_distance + 1)
        count = self.buckets if self.in_decoder else self.buckets // 2
        far = np.maximum(-signed, 0) if self.in_decoder else np.abs(signed)
        exact = count // 2
        share = np.log(np.maximum(far, 1) / exact) / np.log(self.max_distance / exact)
        coarse = exact + np.floor(share * (count - exact) + 1e-9)  # a border must not round down
        bucket = np.where(far < exact, far, np.minimum(coarse, count - 1))
        if not self.in_decoder:  # keys after the query have the second half
            bucket = np.where(signed > 0, bucket + count, bucket)
        return bucket.astype("int32")

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"buckets": self.buckets, "max_distance": self.max_distance}
