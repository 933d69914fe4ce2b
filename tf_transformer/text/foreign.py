"""A tokeniser that a user brings: of Keras, of KerasHub, or SentencePiece with other special ids.

Search and the pipeline know only our ids, in which 0 to 3 are padding, unknown, start and end. So
such a tokeniser is wrapped in one that has those, and `model_ids` leads back to the user's.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tf_transformer.errors import InputError
from tf_transformer.process import without_tensorflow_notes
from tf_transformer.text.subwords import END_ID, PAD_ID, START_ID, UNKNOWN_ID, Subwords
from tf_transformer.text.tokenizer import BaseTokenizer, Tokenizer

_SPECIAL_PIECES = ["<pad>", "<unk>", "<s>", "</s>"]
_USUAL_TOKENS = {"start": ("[start]", "[START]", "<s>"), "end": ("[end]", "[END]", "</s>")}
_PROBE = "Où est Tom? 好"


class ForeignTokenizer(BaseTokenizer):
    """Holds the user's tokeniser as a graph, since it may be their own code that cuts the text.

    Attributes:
        model_ids: For each of our ids, the one that the user's model knows.
        sequence_length: What the user's tokeniser pads each text to, or 0.
    """

    FILE = "tokenizer"  # a small SavedModel

    def __init__(self, graph: Any) -> None:
        super().__init__()
        self.graph = graph
        pieces, self.model_ids, length = (each.numpy() for each in graph.describe())
        self._pieces = np.array([piece.decode() for piece in pieces], object)
        self.vocab_size, self.sequence_length = len(pieces), int(length)

    @classmethod
    def read(cls, path: Path) -> ForeignTokenizer:
        try:
            return cls(tf.saved_model.load(str(path)))
        except (OSError, RuntimeError, AttributeError, ValueError, tf.errors.OpError):
            raise InputError(f"{path} is missing or damaged") from None

    def write(self, path: Path) -> None:
        with without_tensorflow_notes():
            tf.saved_model.save(self.graph, str(path), signatures={})

    def tokenize(self, texts: Any) -> tf.RaggedTensor:
        return self.graph.tokenize(tf.convert_to_tensor(texts, tf.string))

    def detokenize(self, ids: Any) -> tf.Tensor:
        return self.graph.detokenize(_ragged(ids).to_tensor(PAD_ID))

    def to_pieces(self, ids: Any) -> tf.Tensor:
        return tf.gather(self.graph.describe()[0], ids)

    def pieces(self, ids: Sequence[int]) -> list[str]:
        return [self._pieces[int(token)] for token in ids]

    def labels(self, ids: Sequence[int]) -> list[str]:
        return [piece.lstrip("▁") or piece for piece in self.pieces(ids)]

    def count(self, text: str) -> int:
        return int(tf.size(self.tokenize([text])))


@dataclass
class _Theirs:
    """What the kinds of tokeniser have in common, in the user's ids."""

    owner: Any  # holds the tables, which a SavedModel must be able to reach
    cut: Callable[[tf.Tensor], Any]  # strings `(batch,)` to ids, never truncated
    tokens: list[str]
    pieces: list[str]  # the tokens, with ▁ for a space before one
    special: dict[str, int]  # the ids of "pad" and "unknown", and perhaps of "start" and "end"
    join: Callable[[tf.RaggedTensor], tf.Tensor] | None = None  # by default the pieces are joined
    sequence_length: int | None = None
    frame: set[str] = field(default_factory=set)  # "start" and "end", if it adds them by a setting

    def ids_of(self, text: str) -> list[int]:
        ids = _ragged(self.cut(tf.constant([text]))).to_list()[0]
        return [each for each in ids if each != self.special["pad"]]

    def special_id(self, role: str, token: str | None) -> int | None:
        """The id of the start or the end token."""
        if token is None and role in self.special:
            return self.special[role]
        for name in _USUAL_TOKENS[role] if token is None else [token]:
            if name in self.tokens:
                return self.tokens.index(name)
        # Keras's default strips the brackets of "[end]", and the model then knows it as "end".
        ids = [each for each in self.ids_of(token or "") if each not in self.ids_of("")]
        return ids[0] if len(ids) == 1 and ids[0] != self.special["unknown"] else None


def adopt(given: Any, tokens: dict[str, str | None], frame: set[str] | None, side: str) -> Any:
    """Wraps a user's tokeniser for the `"source"` or the `"target"`.

    Args:
        tokens: What the user has named as the "start" and the "end" token.
        frame: Which of those two a text has. None means those that the tokeniser adds by itself.
    """
    theirs = _read(given)
    special = dict(theirs.special)
    found = {role: theirs.special_id(role, token) for role, token in tokens.items()}
    if frame is None:
        frame = theirs.frame | {role for role in found if found[role] in theirs.ids_of("")}
    for role, index in found.items():
        if role in frame and index is None:
            named = f"{role} token" if tokens[role] is None else repr(tokens[role])
            raise InputError(
                f"the {side}'s vocabulary has no {named}: give {role}_token= one of its tokens"
            )
        special[role] = index if role in frame and index is not None else special["pad"]
    first = [special[role] for role in ("pad", "unknown", "start", "end")]
    return ForeignTokenizer(_graph(theirs, first, side == "source" and "start" in frame))


def _graph(theirs: _Theirs, first: list[int], adds_start: bool) -> tf.Module:
    """`first` are the user's ids that become our special ones."""
    others = [each for each in range(len(theirs.tokens)) if each not in first]
    model_ids = np.array(first + others, "int32")
    pieces = _SPECIAL_PIECES + [theirs.pieces[each] for each in others]
    our_ids = np.zeros(len(theirs.tokens), "int32")
    our_ids[model_ids] = range(len(model_ids))
    our_ids[first] = PAD_ID
    our_ids[first[UNKNOWN_ID]] = UNKNOWN_ID

    def tokenize(texts: tf.Tensor) -> tf.RaggedTensor:
        ids = tf.gather(our_ids, _ragged(theirs.cut(texts)))
        ids = tf.ragged.boolean_mask(ids, ids != PAD_ID)
        return tf.concat([tf.fill((ids.nrows(), 1), START_ID), ids], 1) if adds_start else ids

    def detokenize(ids: tf.Tensor) -> tf.Tensor:
        ids = tf.ragged.boolean_mask(ids, (ids > END_ID) | (ids == UNKNOWN_ID))
        ids = tf.gather(model_ids, ids)
        if theirs.join is not None:
            return theirs.join(ids)
        spellings = [piece.replace("▁", " ") for piece in theirs.pieces]
        return tf.strings.strip(tf.strings.reduce_join(tf.gather(spellings, ids), axis=1))

    def describe() -> tuple[tf.Tensor, ...]:
        return tuple(map(tf.constant, (pieces, model_ids, theirs.sequence_length or 0)))

    graph = tf.Module()
    graph.owner, graph.describe = theirs.owner, tf.function(describe, [], autograph=False)
    graph.detokenize = tf.function(detokenize, [tf.TensorSpec([None, None], tf.int32)])
    graph.tokenize = tokenize  # on another back end, Keras's layers cannot be traced
    if keras.backend.backend() == "tensorflow":
        graph.tokenize = tf.function(tokenize, [tf.TensorSpec([None], tf.string)])
    return graph


def _read(given: Any) -> _Theirs:
    if isinstance(given, Subwords):
        return _of_sentencepiece(given.model, frame={"end"})
    if isinstance(given, keras.layers.TextVectorization):
        return _of_text_vectorization(given)
    if isinstance(given, keras.Layer):
        from keras_nlp.tokenizers import SentencePieceTokenizer, WordPieceTokenizer

        if isinstance(given, WordPieceTokenizer) and given.vocabulary:
            return _of_word_piece(given)
        if isinstance(given, SentencePieceTokenizer) and given.proto:
            adds = {"start": given.add_bos, "end": given.add_eos}
            theirs = _of_sentencepiece(given.proto, {role for role in adds if adds[role]})
            theirs.sequence_length = given.sequence_length
            return theirs
    raise InputError(
        "the tokeniser must be a tf_transformer.text.Tokenizer, a TextVectorization, or KerasHub's "
        "WordPiece or SentencePiece tokeniser with its vocabulary, or a (source, target) pair"
    )


def _of_sentencepiece(model: bytes, frame: set[str]) -> _Theirs:
    own = Tokenizer(model)
    pieces = own.pieces(range(own.vocab_size))
    special = {"pad": own.pad_id, "unknown": own.unknown_id, "start": own.start_id}
    special |= {"end": own.end_id} if own.end_id >= 0 else {}
    return _Theirs(own, own.tokenize, pieces, pieces, special, own.detokenize, frame=frame)


def _of_text_vectorization(given: keras.layers.TextVectorization) -> _Theirs:
    config, tokens = given.get_config(), [str(token) for token in given.get_vocabulary()]
    if config["output_mode"] != "int" or config["ngrams"] or not config["split"]:
        raise InputError("a TextVectorization must split, with output_mode='int' and no ngrams")
    if len(tokens) <= 2:
        raise InputError("the TextVectorization has no vocabulary yet: call its adapt first")
    # A copy that truncates nothing: a long text is cut into parts, and no word of it is lost.
    copy = keras.layers.TextVectorization(
        standardize=config["standardize"], split=config["split"], vocabulary=tokens[2:]
    )

    def cut(texts: tf.Tensor) -> tf.RaggedTensor:
        ids = _ragged(copy(texts))
        return tf.ragged.boolean_mask(ids, ids != 0)

    theirs = _Theirs(copy, cut, tokens, tokens, {"pad": 0, "unknown": 1})
    theirs.sequence_length = config["output_sequence_length"]
    # A split that gives spaces as tokens, or makes two tokens of one word, gives characters.
    letters = [token for token in tokens[2:] if len(token) == 1]
    if " " in letters or len(theirs.ids_of("ab")) > len(theirs.ids_of("a")):
        theirs.pieces = [token.replace(" ", "▁") for token in tokens]
    else:
        theirs.pieces = [f"▁{token}" for token in tokens]
    return _same_as(given, theirs)


def _of_word_piece(given: Any) -> _Theirs:
    from keras_nlp.tokenizers import WordPieceTokenizer

    tokens, suffix = list(given.get_vocabulary()), given.suffix_indicator
    names = ("lowercase", "strip_accents", "split_on_cjk", "suffix_indicator", "oov_token")
    copy = WordPieceTokenizer(tokens, **{name: getattr(given, name) for name in names})
    pieces = [
        token.removeprefix(suffix) if token.startswith(suffix) else f"▁{token}" for token in tokens
    ]
    pad = tokens.index("[PAD]") if "[PAD]" in tokens else 0
    special = {"pad": pad, "unknown": tokens.index(given.oov_token)}
    theirs = _Theirs(None, copy.tokenize, tokens, pieces, special)
    theirs.sequence_length = given.sequence_length
    return _same_as(given, theirs)


def _same_as(given: keras.Layer, theirs: _Theirs) -> _Theirs:
    """Refuses a subclass that cuts text in its own way, which our copy would not do."""
    text = " ".join([_PROBE, *theirs.tokens[-3:]])
    rows = [_ragged(cut(tf.constant([text]))).to_list()[0] for cut in (given, theirs.cut)]
    expected, found = ([each for each in row[: theirs.sequence_length] if each] for row in rows)
    if found != expected:
        raise InputError(f"this {type(given).__name__} cuts text in a way that cannot be exported")
    return theirs


def _ragged(ids: Any) -> tf.RaggedTensor:
    """Layers give lists, or a tensor of any back end."""
    if isinstance(ids, list):
        return tf.ragged.constant([[*map(int, row)] for row in ids], tf.int32, ragged_rank=1)
    if not isinstance(ids, tf.RaggedTensor):
        ids = tf.RaggedTensor.from_tensor(
            ids if tf.is_tensor(ids) else keras.ops.convert_to_numpy(ids)
        )
    return tf.cast(ids, tf.int32)
