"""Reads a TFDS data set: its pairs of sentences, or its running text."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import tensorflow as tf
import tensorflow_datasets as tfds

from tf_transformer.data.formats.reading import Entry, Pair, Reading
from tf_transformer.data.languages import choose_languages, matching
from tf_transformer.data.tfds.builders import find_builder, prepare, quiet_and_local
from tf_transformer.data.tfds.downloads import summary
from tf_transformer.data.tfds.spec import TfdsSpec
from tf_transformer.errors import InputError

Row = dict[str, bytes]  # Text by language.
Rows = Callable[[tf.data.Dataset], Iterator[Row]]

_LABELLED_PAIR = ("source_language", "source_sentence", "target_language", "target_sentence")
_BATCH_ROWS = 1024


def read_tfds(spec: TfdsSpec, split: str, reading: Reading) -> Iterator[Pair]:
    """Yields the pairs of one split, downloading the data set first if need be."""
    builder = find_builder(spec)
    rows_of, declared = _shape(builder.info.features, spec)
    # A wrong language should be refused before a download, where the features allow it.
    labels = _choose(declared, builder, spec, reading) if declared else None
    prepare(builder, spec)
    dataset = open_split(builder, spec, split)
    with damage_explained(builder, spec, split):
        if labels is None:
            seen = dict.fromkeys(language for row in rows_of(dataset) for language in row)
            if not seen:
                return
            labels = _choose(list(seen), builder, spec, reading)
        reading.settle(*labels)
        reading.begin(spec, "row")
        yield from reading.usable(_pairs(rows_of(dataset), *labels, reading))


@contextmanager
def damage_explained(
    builder: tfds.core.DatasetBuilder, spec: TfdsSpec, split: str
) -> Iterator[None]:
    try:
        yield
    except tf.errors.OpError as error:
        raise InputError(
            f"the files of {spec}:{split} are damaged ({summary(error, 120)}): "
            f"delete {builder.data_dir} to have it prepared again"
        ) from error


def has_split(spec: TfdsSpec, split: str) -> bool:
    """Whether a data set that has been prepared lists this split."""
    return split in find_builder(spec).info.splits


def _shape(features: Any, spec: TfdsSpec) -> tuple[Rows, list[str] | None]:
    """How to get rows from these features, and the languages if the features list them."""
    if isinstance(features, tfds.features.TranslationVariableLanguages):
        return _variable_rows, features.languages
    if isinstance(features, tfds.features.Translation):
        return _text_rows, features.languages
    keys = list(features.keys()) if isinstance(features, tfds.features.FeaturesDict) else []
    if set(_LABELLED_PAIR) <= set(keys):
        return _labelled_rows, None
    for key in keys:
        if isinstance(
            features[key], tfds.features.Translation | tfds.features.TranslationVariableLanguages
        ):
            rows_of, languages = _shape(features[key], spec)
            return lambda dataset: rows_of(dataset.map(lambda row: row[key])), languages  # noqa: B023
    texts = [key for key in keys if isinstance(features[key], tfds.features.Text)]
    if len(texts) >= 2:
        return lambda dataset: _text_rows(dataset, texts), texts
    raise InputError(
        f"{spec} holds no translations (its features are {', '.join(keys) or 'unnamed'}): "
        "choose a translation data set, such as tfds:opus_pairs/tatoeba.zh-en"
    )


def _text_rows(dataset: tf.data.Dataset, keys: list[str] | None = None) -> Iterator[Row]:
    keys = keys or list(dataset.element_spec)
    columns = dataset.map(lambda row: tuple(row[key] for key in keys))
    # Python pays for each element that it takes from tf.data, so take them in batches.
    for batch in columns.batch(_BATCH_ROWS).as_numpy_iterator():
        for texts in zip(*batch, strict=True):
            yield dict(zip(keys, texts, strict=True))


def _labelled_rows(dataset: tf.data.Dataset) -> Iterator[Row]:
    for row in _text_rows(dataset, list(_LABELLED_PAIR)):
        source_language, source, target_language, target = row.values()
        yield {source_language.decode(): source, target_language.decode(): target}


def _variable_rows(dataset: tf.data.Dataset) -> Iterator[Row]:
    for batch in dataset.padded_batch(_BATCH_ROWS).as_numpy_iterator():
        for languages, texts in zip(batch["language"], batch["translation"], strict=True):
            row: Row = {}
            for language, text in zip(languages, texts, strict=True):
                if language:
                    row.setdefault(language.decode(), text)
            yield row


def _choose(
    languages: list[str], builder: tfds.core.DatasetBuilder, spec: TfdsSpec, reading: Reading
) -> tuple[str, str]:
    """The two languages asked for. The supervised keys give the direction where none is."""
    keys = list(builder.info.supervised_keys or ())
    if (
        len(reading.asked) < 2
        and len(keys) == 2
        and all(key in languages for key in keys)
        and all(matching(language, keys) for language in reading.asked)
    ):
        languages = keys
    return choose_languages(languages, reading.source, reading.target, str(spec))


def open_split(builder: tfds.core.DatasetBuilder, spec: TfdsSpec, split: str) -> tf.data.Dataset:
    splits = builder.info.splits
    with quiet_and_local():
        try:
            files = splits[split].filepaths
        except (AssertionError, KeyError, ValueError):
            raise InputError(
                f"{spec} has no split {split!r}: write {spec}:SPLIT with one of "
                f"{', '.join(splits)}, or a slice such as {next(iter(splits), 'train')}[:10%]"
            ) from None
        if not all(file.exists() for file in files):
            whole = [name for name in splits if all(f.exists() for f in splits[name].filepaths)]
            others = f"name a split that is there ({', '.join(whole)}), or " if whole else ""
            raise InputError(
                f"the files of split {split!r} of {spec} are missing: {others}"
                f"delete {builder.data_dir} to have it prepared again"
            )
        if not splits[split].num_examples:
            raise InputError(f"split {split!r} of {spec} is empty: name another, or a wider slice")
        config = tfds.ReadConfig(try_autocache=False)
        return builder.as_dataset(split=split, shuffle_files=False, read_config=config)


def _pairs(rows: Iterator[Row], source: str, target: str, reading: Reading) -> Iterator[Entry]:
    for number, row in enumerate(rows, 1):
        if source not in row or target not in row:
            reading.skip("lacks one of the languages", number)
            continue
        try:
            yield number, row[source].decode(), row[target].decode()
        except UnicodeDecodeError:
            reading.skip("not UTF-8", number)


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
