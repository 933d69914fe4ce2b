"""Reads pairs that a program hands over: any iterable, or a `tf.data.Dataset`."""

import reprlib
import sys
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from typing import Any

import numpy as np

from tf_transformer.data.formats.reading import Entry, Pair, Reading
from tf_transformer.errors import InputError

_ROWS_AT_ONCE = 1024


def is_dataset(data: object) -> bool:
    """Whether it is a `tf.data.Dataset`. Whoever has one has imported TensorFlow."""
    return "tensorflow" in sys.modules and isinstance(data, sys.modules["tensorflow"].data.Dataset)


def read_in_memory(data: Iterable[Any], reading: Reading) -> Iterator[Pair]:
    """Yields the pairs of `(source, target)` items, or of dicts by language."""
    reading.begin("the dataset" if is_dataset(data) else "the list", "item")
    items = enumerate(_elements(data) if is_dataset(data) else data, 1)
    if (first := next(items, None)) is None:
        return iter(())
    items_again = chain([first], items)
    if isinstance(first[1], Mapping):
        from tf_transformer.data.parallel.readers.tables import read_records

        return read_records(((n, _record(n, item)) for n, item in items_again), reading)
    return reading.usable(_entry(number, item) for number, item in items_again)


def _entry(number: int, item: Any) -> Entry:
    sides = _plain(item)
    if isinstance(sides, tuple | list) and len(sides) == 2:
        source, target = map(_plain, sides)
        if isinstance(source, str) and isinstance(target, str):
            return number, source, target
    raise InputError(
        f"item {number} of the data is {' '.join(reprlib.repr(item).split())}: "
        "give (source, target) pairs of strings, dicts by language, or paths"
    )


def _record(number: int, item: Any) -> dict[str, Any]:
    if not isinstance(item, Mapping):
        raise InputError(f"item {number} of the data is not a dict, as the first is: mend it")
    return {str(name): _plain(value) for name, value in item.items()}


def _plain(value: Any) -> Any:
    """A tensor or an array as Python's own values, and bytes as text."""
    value = value.numpy() if hasattr(value, "numpy") else value
    value = value.tolist() if isinstance(value, np.ndarray) else value
    return value.decode(errors="surrogateescape") if isinstance(value, bytes) else value


def _elements(dataset: Any) -> Iterator[Any]:
    import tensorflow as tf

    def is_text(spec: Any, shape: Any = ()) -> bool:
        is_string = isinstance(spec, tf.TensorSpec) and spec.dtype == tf.string
        return is_string and spec.shape.is_compatible_with(shape)

    if dataset.cardinality() == tf.data.INFINITE_CARDINALITY:
        raise InputError("the dataset never ends: leave out repeat(), since training repeats it")
    spec = dataset.element_spec
    if isinstance(spec, Mapping) and isinstance(spec.get("translation"), Mapping):
        dataset, spec = dataset.map(lambda row: row["translation"]), spec["translation"]
    names = [name for name in spec if is_text(spec[name])] if isinstance(spec, Mapping) else []
    if len(names) >= 2:
        dataset = dataset.map(lambda row: tf.stack([row[name] for name in names]))
    elif isinstance(spec, tuple) and len(spec) == 2 and all(map(is_text, spec)):
        dataset = dataset.map(lambda source, target: tf.stack([source, target]))
    elif not (is_text(spec, [2]) and spec.shape.is_fully_defined()):
        parts = tf.nest.flatten(spec)
        is_batched = all(isinstance(part, tf.TensorSpec) and part.shape.rank for part in parts)
        if is_batched and all(part.dtype == tf.string for part in parts):
            raise InputError("the dataset is batched: call unbatch(), or give it before batch()")
        raise InputError(
            f"the dataset's elements are {' '.join(str(spec).split())[:200]}: give (source, target)"
            " pairs of strings or dicts by language, neither tokenised nor batched"
        )
    # Python pays for each element that it takes from tf.data, so take them in batches.
    for batch in dataset.batch(_ROWS_AT_ONCE).as_numpy_iterator():  # (rows, texts)
        yield from (dict(zip(names, row, strict=True)) if names else row for row in batch)
