"""The loss, metric, schedule and batches for a user's own `model.fit`."""

from collections import Counter

import numpy as np
import pytest

from tests.tiny import number_pairs
from tf_transformer.data import translation_batches
from tf_transformer.text import Tokenizer
from tf_transformer.training import MaskedAccuracy, SmoothedCrossentropy, WarmupSchedule


def test_padding_does_not_count_though_the_logits_have_no_mask():
    random = np.random.default_rng(0)
    labels, logits = random.integers(0, 3, (8, 9)), random.normal(size=(8, 9, 3)).astype("float32")
    log_probs, real = logits - np.logaddexp.reduce(logits, -1, keepdims=True), labels != 0
    losses = -((0.9 * np.eye(3)[labels] + 0.1 / 3) * log_probs).sum(-1)
    loss = SmoothedCrossentropy(ignore_class=0)(labels, logits)
    assert float(loss) == pytest.approx(losses[real].mean(), 1e-5)
    right = (logits.argmax(-1) == labels)[real].mean()
    assert float(MaskedAccuracy()(labels, logits)) == pytest.approx(right)


@pytest.mark.parametrize("step", [1, 100, 4000, 4001, 100_000])
def test_the_schedule_is_the_papers_equation_3(step):
    rate = WarmupSchedule((512 * 4000) ** -0.5, 4000)(step - 1)
    assert float(rate) == pytest.approx(512**-0.5 * min(step**-0.5, step * 4000**-1.5), 1e-5)


@pytest.mark.parametrize("fixed_length", [False, True])
def test_an_epoch_has_every_pair_once_in_a_new_order(fixed_length):
    pairs = number_pairs(300, seed=0)
    tokenizers = [Tokenizer.learn(side, 290) for side in zip(*pairs, strict=True)]
    with pytest.warns(UserWarning, match=r"1 \(over 30 tokens\)"):
        batches = translation_batches(
            [*pairs, ("一", "one " * 99)], tokenizers, 200, max_tokens=30, fixed_length=fixed_length
        )
    epochs = [[], []]
    for seen in epochs:
        for (source, target), labels in batches.as_numpy_iterator():
            assert (target[:, 0] == 2).all()
            assert (source.shape[1] == target.shape[1] == 30) == fixed_length
            seen += zip(tokenizers[0].decode(source), tokenizers[1].decode(labels), strict=True)
        assert Counter(seen) == Counter(pairs)
    assert epochs[0] != epochs[1]
