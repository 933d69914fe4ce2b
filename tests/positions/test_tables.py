"""Learned positions and T5's buckets. `test_variants.py` has those that act inside attention."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from keras import ops

from tests.formulas import weight
from tests.small_layers import HEADS, SOURCE, VOCAB, WIDTH, assert_close, randomised, transformer
from tests.variant_formulas import t5_bucket
from tf_transformer import PositionalEmbedding
from tf_transformer.positions import Learned, T5Buckets


def test_learned_positions_add_their_rows_up_to_the_last():
    layer = randomised(PositionalEmbedding(VOCAB, WIDTH, position=Learned(7)), SOURCE)
    words = weight(layer.embeddings)[SOURCE] * WIDTH**0.5
    assert_close(layer(SOURCE, offset=2), words + weight(layer.position.embeddings)[2:])
    with pytest.raises(ValueError, match="8 positions, but only 7 are learned"):
        layer(SOURCE, offset=3)


def test_under_xla_a_position_that_was_not_learned_gives_nan():
    layer = PositionalEmbedding(10, 4, position=Learned(max_length=2))
    layer.build((None, None))
    compiled = tf.function(layer, [tf.TensorSpec([None, None], tf.int32)], jit_compile=True)
    assert np.isnan(compiled([[5, 6, 7]])).any(axis=2).tolist() == [[False, False, True]]


@pytest.mark.parametrize("sizes", [(32, 128), (10, 23)])
def test_t5_buckets_run_both_ways_in_an_encoder_and_back_in_a_decoder(sizes):
    model, distances = transformer(1, position=T5Buckets(*sizes)), np.arange(-200, 200)
    for stack in (model.encoder, model.decoder):
        position = stack.blocks[0].self_attention.position
        buckets = [t5_bucket(int(d), *sizes, both_ways=stack is model.encoder) for d in distances]
        bias = position.logit_bias(None, ops.array(distances[None, None, None], "int32"))
        assert_close(bias[0, :, 0], weight(position.embeddings)[buckets].T)


def test_each_stack_has_one_t5_table_also_after_saving(tmp_path):
    model = transformer(2, position="t5")
    model.save(tmp_path / "model.keras")
    loaded = keras.models.load_model(tmp_path / "model.keras")
    assert [tuple(w.shape) for w in loaded.weights if "position" in w.path] == [(32, HEADS)] * 2
    assert_close(loaded((SOURCE, SOURCE)), model((SOURCE, SOURCE)))
