"""Which strategy `train` chooses where TensorFlow reports two GPUs."""

from unittest import mock

import pytest
import tensorflow as tf

from tf_transformer import InputError
from tf_transformer.training import train


@pytest.mark.parametrize(("preset", "mirrors"), [("cpu", False), ("base", True)])
def test_only_a_large_preset_spreads_over_gpus(preset, mirrors, tmp_path):
    with (
        mock.patch.object(tf.config, "list_logical_devices", return_value=["GPU:0", "GPU:1"]),
        mock.patch.object(tf.distribute, "MirroredStrategy") as mirrored,
        pytest.raises(InputError, match="missing"),
    ):
        mirrored.return_value.num_replicas_in_sync = 1
        train(tmp_path / "missing.tsv", tmp_path / "run", preset=preset)
    assert mirrored.called is mirrors
