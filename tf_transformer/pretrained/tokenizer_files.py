"""Reads a checkpoint's tokeniser: from tokenizer.json, or from the files that came before it."""

import base64
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from google.protobuf.message import DecodeError

from tf_transformer.errors import InputError
from tf_transformer.pretrained.added_tokens import read_added_tokens
from tf_transformer.pretrained.checkpoint import Checkpoint
from tf_transformer.pretrained.family import Family
from tf_transformer.pretrained.normalisers import read_normaliser
from tf_transformer.pretrained.renumbering import read_sentencepiece
from tf_transformer.text.vocabulary import Vocabulary

_SPECIAL = re.compile(r"\[(PAD|UNK|CLS|SEP|MASK)\]|<(pad|unk|/?s|mask|extra_id_\d+|\|endoftext\|)>")
_GENERIC = ("PreTrainedTokenizerFast", "TokenizersBackend")  # they go by tokenizer.json alone


@contextmanager
def reading_tokenizer(checkpoint: Checkpoint, family: Family) -> Iterator[None]:
    """Turns the faults of a missing or foreign tokeniser into one line."""
    try:
        yield
    except InputError:
        raise
    except (AttributeError, LookupError, TypeError, ValueError, RuntimeError, DecodeError):
        raise InputError(
            f"{checkpoint.name} has no whole {family.tokenizer} tokeniser of its family's kind: "
            "save the tokeniser into the same folder"
        ) from None


def read_vocabulary(checkpoint: Checkpoint, family: Family) -> Vocabulary:
    """The tokeniser of a checkpoint of this family."""
    with reading_tokenizer(checkpoint, family):
        whole = checkpoint.json("tokenizer.json")
        fields = family.tokenizer_defaults | (
            _from_one_file(whole, family.tokenizer) if whole else _from_older(checkpoint, family)
        )
        fields |= _from_settings(checkpoint.json("tokenizer_config.json"), family, fields)
        pieces, added = fields["pieces"], read_added_tokens(checkpoint)
        for token in added:
            if token["id"] == len(pieces):
                pieces.append(token["content"])
                fields.get("scores", []).append(0.0)
            elif not token["special"] and pieces[token["id"]] != token["content"]:
                raise ValueError("an added token has another piece's id")
        roles = {role: pieces.index(piece) for role, piece in family.roles.items()}
    special = {index for index, piece in enumerate(pieces) if _SPECIAL.fullmatch(piece)}
    special |= {token["id"] for token in added if token["special"] and token["id"] < len(pieces)}
    added = [token for token in added if token["id"] not in special and not token["special"]]
    fields |= {"kind": family.tokenizer, "roles": roles, "special": sorted(special), "added": added}
    return Vocabulary.from_fields(fields)


def _from_settings(
    settings: dict[str, Any], family: Family, fields: dict[str, Any]
) -> dict[str, Any]:
    """What tokenizer_config.json says. As in transformers, it overrules tokenizer.json."""
    if settings.get("tokenizer_class") in _GENERIC:
        return {}
    if family.tokenizer == "bpe":
        return {"prefix_space": bool(settings.get("add_prefix_space"))}
    if "lower_case" not in family.tokenizer_defaults:
        return {}
    own = {"lower_case": settings.get("do_lower_case", fields["lower_case"])}
    if family.tokenizer == "unigram":
        return own | {
            "strip_accents": not settings.get("keep_accents", not fields["strip_accents"])
        }
    if settings.get("strip_accents") is not None:
        own["strip_accents"] = settings["strip_accents"]
    elif "do_lower_case" in settings or "strip_accents" not in fields:
        own["strip_accents"] = own["lower_case"]
    return own | {
        "splits_han": settings.get("tokenize_chinese_chars", fields.get("splits_han", True))
    }


def _from_one_file(whole: dict[str, Any], kind: str) -> dict[str, Any]:
    model, fields = whole["model"], read_normaliser(whole, kind)
    if kind == "unigram":
        fields["pieces"], fields["scores"] = map(list, zip(*model["vocab"], strict=True))
    else:
        fields["pieces"] = _by_id(model["vocab"])
    if kind == "bpe":
        fields["merges"] = [m if isinstance(m, str) else " ".join(m) for m in model["merges"]]
        fields["prefix_space"] = bool((whole["pre_tokenizer"] or {}).get("add_prefix_space"))
    return fields


def _from_older(checkpoint: Checkpoint, family: Family) -> dict[str, Any]:
    def lines(name: str) -> list[str]:
        path: Any = checkpoint.file(name)
        return re.split(r"\r?\n", path.read_bytes().decode("utf-8-sig").rstrip("\r\n"))

    if family.tokenizer == "wordpiece":
        return {"pieces": lines("vocab.txt")}
    if family.tokenizer == "bpe":
        merges = [line for line in lines("merges.txt") if not line.startswith("#version")]
        return {"pieces": _by_id(checkpoint.json("vocab.json")), "merges": merges}
    model = read_sentencepiece(checkpoint, "spiece.model")
    return {
        "pieces": [piece.piece for piece in model.pieces],
        "scores": [piece.score for piece in model.pieces],
        "rules": base64.b64encode(model.normalizer_spec.precompiled_charsmap).decode(),
    }


def _by_id(ids: dict[str, int]) -> list[str]:
    if sorted(ids.values()) != list(range(len(ids))):
        raise ValueError("the ids have gaps")
    return sorted(ids, key=ids.__getitem__)
