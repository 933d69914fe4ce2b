"""Reads a checkpoint's tokeniser: from tokenizer.json, or from the files that came before it."""

import base64
import re
from typing import Any

from google.protobuf.message import DecodeError
from sentencepiece import sentencepiece_model_pb2

from tf_transformer.errors import InputError
from tf_transformer.pretrained.checkpoint import Checkpoint
from tf_transformer.pretrained.family import Family
from tf_transformer.text.vocabulary import Vocabulary

_SPECIAL = re.compile(r"\[(PAD|UNK|CLS|SEP|MASK)\]|<(pad|unk|/?s|mask|extra_id_\d+|\|endoftext\|)>")


def read_vocabulary(checkpoint: Checkpoint, family: Family) -> Vocabulary:
    """The tokeniser of a checkpoint of this family."""
    settings = checkpoint.json("tokenizer_config.json")
    try:
        whole = checkpoint.json("tokenizer.json")
        parts = (
            _from_one_file(whole, family.tokenizer) if whole else _from_older(checkpoint, family)
        )
        pieces = parts["pieces"]
        roles = {role: pieces.index(piece) for role, piece in family.roles.items()}
    except InputError:
        raise
    except (AttributeError, KeyError, TypeError, ValueError, DecodeError):
        raise InputError(
            f"{checkpoint.name} has no whole {family.tokenizer} tokeniser of its family's kind: "
            "save the tokeniser into the same folder"
        ) from None
    options = dict(family.tokenizer_defaults)
    if "lower_case" in options:
        options["lower_case"] = settings.get("do_lower_case", True)
    if family.tokenizer == "wordpiece":
        stripped = settings.get("strip_accents")
        options["strip_accents"] = options["lower_case"] if stripped is None else stripped
    elif family.tokenizer == "bpe":
        options["prefix_space"] = bool(settings.get("add_prefix_space"))
    elif settings.get("keep_accents"):
        options["strip_accents"] = False
    special = [index for index, piece in enumerate(pieces) if _SPECIAL.fullmatch(piece)]
    return Vocabulary(family.tokenizer, roles=roles, special=special, **parts, **options)


def _from_one_file(whole: dict[str, Any], kind: str) -> dict[str, Any]:
    model = whole["model"]
    if kind == "unigram":
        pieces, scores = map(list, zip(*model["vocab"], strict=True))
        normaliser = whole.get("normalizer") or {}
        steps = normaliser.get("normalizers", [normaliser])
        rules = next(
            (step["precompiled_charsmap"] for step in steps if "precompiled_charsmap" in step), ""
        )
        parts = {"pieces": pieces, "scores": scores, "rules": rules}
    else:
        parts = {"pieces": _by_id(model["vocab"])}
    if kind == "bpe":
        parts["merges"] = [m if isinstance(m, str) else " ".join(m) for m in model["merges"]]
    if added := [token["content"] for token in whole["added_tokens"] if not token["special"]]:
        raise InputError(
            f"tokens that were added to a tokeniser, as {added[0]!r}, are not supported"
        )
    return parts


def _from_older(checkpoint: Checkpoint, family: Family) -> dict[str, Any]:
    def content(name: str) -> bytes:
        path: Any = checkpoint.file(name)
        return path.read_bytes()

    def lines(name: str) -> list[str]:
        return re.split(r"\r?\n", content(name).decode("utf-8-sig").rstrip("\r\n"))

    if family.tokenizer == "wordpiece":
        return {"pieces": lines("vocab.txt")}
    if family.tokenizer == "bpe":
        merges = [line for line in lines("merges.txt") if not line.startswith("#version")]
        return {"pieces": _by_id(checkpoint.json("vocab.json")), "merges": merges}
    model = sentencepiece_model_pb2.ModelProto.FromString(content("spiece.model"))  # type: ignore[attr-defined]
    return {
        "pieces": [piece.piece for piece in model.pieces],
        "scores": [piece.score for piece in model.pieces],
        "rules": base64.b64encode(model.normalizer_spec.precompiled_charsmap).decode(),
    }


def _by_id(ids: dict[str, int]) -> list[str]:
    if sorted(ids.values()) != list(range(len(ids))):
        raise ValueError("the ids have gaps")
    return sorted(ids, key=ids.__getitem__)
