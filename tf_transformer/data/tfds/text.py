"""Reads a TFDS data set's text, a document for each row."""

from collections.abc import Iterator

import tensorflow as tf
import tensorflow_datasets as tfds

from tf_transformer.data.tfds.builders import find_builder, prepare
from tf_transformer.data.tfds.pairs import damage_explained, open_split
from tf_transformer.data.tfds.spec import TfdsSpec
from tf_transformer.errors import InputError

_ROWS_AT_ONCE = 64


def read_documents(spec: TfdsSpec, split: str, feature: str | None) -> Iterator[str]:
    """Yields `feature`; by default `text`, or the only text feature there is."""
    builder = find_builder(spec)
    features = builder.info.features
    names = list(features.keys()) if isinstance(features, tfds.features.FeaturesDict) else []
    texts = [name for name in names if _is_text(features[name])]
    feature = feature or (texts[0] if len(texts) == 1 else "text")
    if feature not in texts:
        remedy = f"give --feature {' or '.join(texts)}" if texts else "choose a text data set"
        raise InputError(f"{spec} has no text feature {feature!r}: {remedy}")
    prepare(builder, spec)
    rows = open_split(builder, spec, split).map(lambda row: row[feature]).batch(_ROWS_AT_ONCE)
    with damage_explained(builder, spec, split):
        for batch in rows.as_numpy_iterator():
            yield from (text.decode(errors="replace") for text in batch)


def _is_text(feature: tfds.features.FeatureConnector) -> bool:
    is_tensor = isinstance(feature, tfds.features.Tensor)
    return is_tensor and feature.shape == () and feature.tf_dtype == tf.string
