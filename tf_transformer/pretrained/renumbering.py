"""Gives a published SentencePiece model this package's ids, so that `Tokenizer` reads it."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import sentencepiece
from sentencepiece import sentencepiece_model_pb2

from tf_transformer.errors import InputError
from tf_transformer.pretrained.checkpoint import Checkpoint
from tf_transformer.text.subwords import PAD_ID, START_ID, UNKNOWN_ID

ModelProto: Any = sentencepiece_model_pb2.ModelProto  # type: ignore[attr-defined]
_KIND = ModelProto.SentencePiece


class Renumbered(NamedTuple):
    """The tokeniser of a translator's source or target."""

    model: bytes  # SentencePiece's
    rows: list[int]  # for each of our ids, the published one
    ids: dict[int, int]  # for each published id, ours. An id that is not here only copies a row


def read_sentencepiece(checkpoint: Checkpoint, name: str) -> Any:
    if (path := checkpoint.file(name)) is None:
        raise InputError(f"{checkpoint.name} lacks {name}: save the tokeniser into the same folder")
    return ModelProto.FromString(path.read_bytes())


def renumber(
    models: Sequence[Any],
    ids: Mapping[str, int],
    size: int,
    first: Sequence[int],
    special: Collection[str],
    added: Sequence[Mapping[str, Any]],
) -> tuple[Renumbered, ...]:
    """Models that cut text as these do, and that share one numbering.

    Args:
        ids: The published id of each piece.
        size: The rows of the embedding. Some may have no piece.
        first: The published ids that become our padding, unknown, start and end.
        special: Pieces that leave no text.
        added: What `read_added_tokens` gives.
    """
    words = {token["content"]: token["id"] for token in added if not token["special"]}
    words = {word: row for word, row in words.items() if word not in special}
    names = {row: piece for piece, row in ids.items()}
    names |= {token["id"]: token["content"] for token in added}
    names |= {row: _spaced(word) for word, row in words.items()}
    if max(names) >= size or size > 2 * len(names) + 1000:
        raise InputError(f"the tokeniser has {max(names) + 1:,} pieces, the model {size:,}")
    rows = [*first, *(row for row in range(size) if row not in first)]
    ours = {row: index for index, row in enumerate(rows)}
    pieces = [names.get(row, f"<unused_{row}>") for row in rows]
    if rows[START_ID] == rows[PAD_ID]:
        pieces[START_ID] = "<start>" if "<s>" in pieces else "<s>"
    if len(known := set(pieces)) < len(pieces):
        raise InputError("a token that was added to the tokeniser is already one of its pieces")
    controls = {*pieces[: len(first)], *special, *(t["content"] for t in added if t["special"])}
    controls |= known - set(names.values())

    # A piece that the vocabulary lacks still cuts the text, and is then read as unknown.
    cutting = (p.piece for model in models for p in model.pieces if _is_text(p))
    pieces += [piece for piece in dict.fromkeys(cutting) if piece not in known]
    rows += [first[UNKNOWN_ID]] * (len(pieces) - len(rows))
    return tuple(
        Renumbered(_with_pieces(model, pieces, controls, words), rows, ours) for model in models
    )


def _is_text(piece: Any) -> bool:
    return piece.type not in (_KIND.CONTROL, _KIND.UNKNOWN)


def _spaced(word: str) -> str:
    return f" {word}".replace(" ", "▁")


def _with_pieces(old: Any, pieces: list[str], controls: set[str], words: Collection[str]) -> bytes:
    model = ModelProto(trainer_spec=old.trainer_spec, normalizer_spec=old.normalizer_spec)
    model.trainer_spec.unk_surface = ""  # as in transformers
    own = {piece.piece: (piece.type, piece.score) for piece in old.pieces if _is_text(piece)}
    own |= dict.fromkeys(controls, (_KIND.CONTROL, 0)) | {pieces[UNKNOWN_ID]: (_KIND.UNKNOWN, 0)}
    own |= dict.fromkeys(map(_spaced, words), (_KIND.USER_DEFINED, 0))
    for piece in pieces:  # the other language's pieces can be decoded, but cut no text
        kind, score = own.get(piece, (_KIND.UNUSED, -1e9))
        if "\0" in piece:  # M2M-100 has seven, which SentencePiece no longer loads
            piece, kind = f"<unused_{piece.encode().hex()}>", _KIND.CONTROL
        model.pieces.add(piece=piece, type=kind, score=score)
    if words:  # the text on each side of an added token is cut by itself, as if after a space
        rules = {}
        if old.normalizer_spec.precompiled_charsmap:
            normaliser = sentencepiece.SentencePieceNormalizer(model_proto=old.SerializeToString())
            rules = dict(normaliser.Decompile())
        rules |= {word: f" {word} " for word in words}
        spec = sentencepiece.SentencePieceNormalizer(norm_map=[*rules.items()])
        compiled = type(model.normalizer_spec).FromString(spec.serialized_normalizer_spec())
        model.normalizer_spec.precompiled_charsmap = compiled.precompiled_charsmap
    return bytes(model.SerializeToString())
