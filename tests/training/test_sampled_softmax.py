"""Sampled softmax, with the full softmax as the oracle."""

from dataclasses import replace

import numpy as np
import pytest
import tensorflow as tf

from tests.tiny import TINY, last_validation, no_export, tiny_preset
from tf_transformer.export.bundle import load_weights, named_arrays
from tf_transformer.export.manifest import Manifest
from tf_transformer.training import SmoothedCrossentropy, train
from tf_transformer.training.recipes import CPU
from tf_transformer.training.stepping import SampledSoftmax, compiled_model
from tf_transformer.training.translation.start import Start

COUNTS = (5000 / np.arange(1, 201)).astype(int) * (np.arange(200) % 2)  # half are never a label
LABELS = np.array([[7, 150, 3, 0], [7, 98, 199, 3]], "int32")


def test_candidates_hold_every_label_and_estimate_a_sum_without_bias():
    values, softmax = np.random.default_rng(0).random(200), SampledSoftmax(COUNTS, 40, seed=0)
    draw, estimates = tf.function(softmax.candidates, autograph=False), []
    for step in range(400):
        ids, stands_for = map(np.array, draw(LABELS, tf.constant(step)))
        assert len(set(ids)) == 40
        assert stands_for[np.isin(ids, LABELS)].tolist() == [1] * len(np.unique(LABELS))
        estimates.append(stands_for @ values[ids])
    assert np.std(estimates) > 0
    assert np.mean(estimates) == pytest.approx(values.sum(), abs=4 * np.std(estimates) / 20)


def test_the_loss_is_near_that_of_the_whole_vocabulary_and_leaves_padding_out():
    recipe = replace(TINY, dropout_rate=0.0, jit_compile=False)
    manifest = Manifest("translate", "Transformer", recipe.model_arguments(200))
    full, sampled = (
        compiled_model(recipe, manifest, SmoothedCrossentropy(0.0), softmax=softmax)
        for softmax in (None, SampledSoftmax(COUNTS, 195, seed=0))
    )
    load_weights(sampled, named_arrays(full).__getitem__)
    inputs = LABELS, np.array([[2, 7, 150, 0], [2, 7, 98, 199]], "int32")
    losses = [float(model.compute_loss(inputs, LABELS, model(inputs))) for model in (full, sampled)]
    assert losses[1] == pytest.approx(losses[0], abs=0.02)


@pytest.mark.end_to_end
def test_a_run_that_samples_learns_its_task_with_a_shallow_decoder(numbers, tmp_path, monkeypatch):
    sizes, draw = [], SampledSoftmax.candidates
    monkeypatch.setattr(
        SampledSoftmax, "candidates", lambda s, *given: sizes.append(s.size) or draw(s, *given)
    )
    with tiny_preset(softmax_samples=100, batch_tokens=100, learning_rate=0.007), no_export():
        depths = {"num_layers": 2, "num_decoder_layers": 1}
        train(numbers, tmp_path, preset="tiny", steps=1200, verbose=False, **depths)
    assert 100 <= sizes[0] < 150
    assert last_validation(tmp_path)["valid_bleu"] > 80
    names = " ".join(np.load(tmp_path / "checkpoints/best.npz"))
    assert "encoder-block_1" in names
    assert "decoder-block_1" not in names


@pytest.mark.parametrize(("rehearsal", "samples"), [(None, 0), (0.2, 0), (0, CPU.softmax_samples)])
def test_adapting_samples_and_decays_weights_only_without_rehearsal(start, rehearsal, samples):
    whole, lora = (start.fitted(CPU, rank, rehearsal) for rank in (None, 4))
    assert (whole.softmax_samples, lora.softmax_samples) == (samples, 0)
    assert (whole.weight_decay, lora.weight_decay) == (CPU.weight_decay if samples else 0, 0)


@pytest.fixture(scope="module")
def start():
    return Start("en-fr")
