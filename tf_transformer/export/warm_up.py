"""The request that TensorFlow Serving replays before it takes a version into service."""

from pathlib import Path

import tensorflow as tf
from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog

WARM_UP_FILE = "assets.extra/tf_serving_warmup_requests"
WARM_UP_TEXT = "1."  # short, since a user's own model may take few tokens


def write_warm_up(folder: Path) -> None:
    """Writes the warm-up file into a SavedModel's folder."""
    log = PredictionLog()
    request = log.predict_log.request
    # The other signatures take scalars. A server that batches refuses those, and a warm-up
    # request that is refused would keep the whole model from loading.
    request.model_spec.signature_name = "serving_default"
    request.inputs["text"].CopyFrom(tf.make_tensor_proto([WARM_UP_TEXT] * 2))
    with tf.io.TFRecordWriter(str(folder / WARM_UP_FILE)) as file:
        file.write(log.SerializeToString())
