"""The operations of `arrays.py`, as stock ops of TensorFlow and tensorflow-text."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import re2
import tensorflow as tf
import tensorflow_text

from tf_transformer.translation.arrays import Array, Arrays, Rule


class GraphArrays(Arrays):
    """Whole numbers are int32, and other numbers float64."""

    def texts(self, values: Iterable[str]) -> Array:
        return tf.constant(list(values), tf.string)

    def replace(self, texts: Array, *rules: Rule) -> Array:
        for pattern, new in rules:
            texts = tf.strings.regex_replace(texts, pattern, new)
        return texts

    def has(self, texts: Array, pattern: str) -> Array:
        return tf.strings.regex_full_match(texts, f"(?s:.*?)(?:{pattern})(?s:.*)")

    def surround(self, texts: Array, pattern: str, border: str) -> Array:
        return self.replace(texts, (pattern, rf"{border}\0{border}"))

    def groups(self, texts: Array, pattern: str) -> list[Array]:
        whole, count = f"(?s)^(?:{pattern}|.*)$", re2.compile(pattern).groups
        return [tf.strings.regex_replace(texts, whole, f"\\{n + 1}", False) for n in range(count)]

    def split(self, texts: Array, separator: str) -> tuple[Array, Array]:
        pieces = tf.raw_ops.StringSplitV2(input=texts, sep=separator)
        return pieces.values, tf.cast(pieces.indices[:, 0], tf.int32)

    def join(self, pieces: Array, rows: Array, count: Any, separator: str = "") -> Array:
        if separator:  # the op's own would be left out after empty pieces
            pieces = tf.where(self.occurrence(rows) > 0, separator, "") + pieces
        return tf.strings.unsorted_segment_join(pieces, rows, count)

    def lower(self, texts: Array) -> Array:
        return tf.strings.lower(texts, "utf-8")

    def upper(self, texts: Array) -> Array:
        return tf.strings.upper(texts, "utf-8")

    def length(self, texts: Array) -> Array:
        return tf.strings.length(texts, unit="UTF8_CHAR")

    def count(self, texts: Array, characters: str) -> Array:
        return self.length(self.replace(texts, (f"[^{characters}]+", "")))

    def substring(self, texts: Array, starts: Array, ends: Array) -> Array:
        return tf.strings.substr(texts, starts, ends - starts, unit="UTF8_CHAR")

    def characters(self, codes: Array) -> Array:
        splits = tf.range(tf.size(codes) + 1)
        return tf.raw_ops.UnicodeEncode(
            input_values=codes, input_splits=splits, output_encoding="UTF-8"
        )

    def codes(self, characters: Array) -> Array:
        return tf.raw_ops.UnicodeDecode(input=characters, input_encoding="UTF-8").char_values

    def normalize(self, texts: Array, table: Mapping[int, str]) -> Array:
        splits, codes = tf.raw_ops.UnicodeDecode(input=texts, input_encoding="UTF-8")
        keys = sorted(table)
        index = tf.minimum(tf.searchsorted(keys, codes), len(keys) - 1)
        new = tf.gather([table[key] for key in keys], index)
        characters = tf.where(tf.gather(keys, index) == codes, new, self.characters(codes))
        rows = tf.searchsorted(tf.cast(splits[1:], tf.int32), tf.range(tf.size(codes)), "right")
        return tensorflow_text.normalize_utf8(self.join(characters, rows, tf.size(texts)), "NFC")

    def look_up(self, texts: Array, table: Mapping[str, str], default: Array) -> Array:
        index = self.index_in(texts, self.texts(table))
        return tf.where(index < 0, default, tf.gather(["", *table.values()], index + 1))

    def to_number(self, texts: Array) -> Array:
        return tf.strings.to_number(texts, tf.float64)

    def to_text(self, numbers: Array, decimals: int = 0) -> Array:
        return tf.strings.as_string(self.to_float(numbers), precision=decimals)

    def to_float(self, numbers: Array) -> Array:
        return tf.cast(numbers, tf.float64)

    def to_int(self, numbers: Array) -> Array:
        return tf.cast(numbers, tf.int32)

    def size(self, values: Array) -> Any:
        return tf.size(values)

    def range(self, count: Any) -> Array:
        return tf.range(count)

    def true_indices(self, flags: Array) -> Array:
        return tf.cast(tf.reshape(tf.where(flags), [-1]), tf.int32)

    def where(self, condition: Array, chosen: Array, other: Array) -> Array:
        return tf.where(condition, chosen, other)

    def take(self, values: Array | Sequence[Any], indices: Array) -> Array:
        if isinstance(values, Sequence) and isinstance(values[0], float):
            values = tf.constant(values, tf.float64)
        return tf.gather(values, indices)

    def put(self, values: Array, indices: Array, new: Array) -> Array:
        # A scatter would refuse an empty array. In a stitch, the later value wins.
        return tf.dynamic_stitch([tf.range(tf.size(values)), indices], [values, new])

    def concatenate(self, first: Array, second: Array) -> Array:
        return tf.concat([first, second], 0)

    def sum_by_row(self, numbers: Array, rows: Array, count: Any) -> Array:
        return tf.math.unsorted_segment_sum(self.to_float(numbers), rows, count)

    def occurrence(self, values: Array) -> Array:
        ids = tf.unique(values).idx
        negated, order = tf.math.top_k(-ids, tf.size(ids))  # which keeps equal ones in order
        counts = tf.range(tf.size(ids)) - tf.searchsorted(-negated, -negated)
        return tf.gather(counts, tf.math.invert_permutation(order))

    def index_in(self, values: Array, others: Array) -> Array:
        distinct, ids = tf.unique(tf.concat([others, values], 0))
        first = tf.math.unsorted_segment_min(tf.range(tf.size(ids)), ids, tf.size(distinct))
        found = tf.gather(first, ids[tf.size(others) :])
        return tf.where(found < tf.size(others), found, -1)

    def if_any(self, flags: Array, change: Callable[[Any], Any], values: Any) -> Any:
        return tf.cond(tf.reduce_any(flags), lambda: change(values), lambda: values)

    def change_some(self, flags: Array, change: Callable[[Array], Array], values: Array) -> Array:
        # Ops on empty arrays cost less than a branch does, to load and to run.
        indices = self.true_indices(flags)
        return self.put(values, indices, change(tf.gather(values, indices)))

    def while_any(
        self, flags_of: Callable[[Any], Array], change: Callable[[Any], Any], values: Any
    ) -> Any:
        shapes = tf.nest.map_structure(lambda _: tf.TensorShape([None]), values)
        return tf.while_loop(
            lambda values: tf.reduce_any(flags_of(values)),
            lambda values: (change(values),),
            (values,),
            (shapes,),
        )[0]

    def require(self, values: Array, flags: Array, message: str) -> Array:
        check = tf.raw_ops.Assert(condition=tf.reduce_all(flags), data=[message])
        with tf.control_dependencies([check]):
            return tf.identity(values)


TENSORFLOW = GraphArrays()
