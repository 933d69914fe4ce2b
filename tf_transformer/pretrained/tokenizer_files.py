"""Reads a checkpoint's tokeniser: from tokenizer.json, or from the files that came before it."""

import base64
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from google.protobuf.message import DecodeError

from tf_transformer.errors import InputError
from tf_transformer.pretrained.checkpoint import Checkpoint
from tf_transformer.pretrained.family import Family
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


_FORMS = ("NFC", "NFD", "NFKC", "NFKD")
_STEPS = {
    "wordpiece": ("BertNormalizer", "Lowercase", "StripAccents", "Strip", "Replace", *_FORMS),
    "unigram": ("Precompiled", "Lowercase", "StripAccents", "Strip", "Replace", *_FORMS),
    "bpe": ("Lowercase", *_FORMS),
    "sentencepiece": ("Precompiled", "Strip", "Replace"),
}


def read_normaliser(whole: dict[str, Any], kind: str) -> dict[str, Any]:
    """What the steps ask of a tokeniser of this kind. One that it cannot take is refused."""
    fields: dict[str, Any] = {"lower_case": False, "strip_accents": False}
    if kind == "wordpiece":
        fields |= {"splits_han": False, "clean_text": False}
    for step in _flat(whole.get("normalizer")):
        name = step["type"]
        if name not in _STEPS[kind]:
            raise InputError(f"the normaliser {name} in tokenizer.json is not supported")
        if name == "BertNormalizer":
            lower, stripped = step["lowercase"], step["strip_accents"]
            fields["strip_accents"] |= lower if stripped is None else stripped
            fields["lower_case"] |= lower
            fields |= {"splits_han": step["handle_chinese_chars"], "clean_text": step["clean_text"]}
        elif name == "Precompiled":
            fields["rules"] = step["precompiled_charsmap"] or ""
        elif name in _FORMS:
            fields["form"] = name
        elif name == "Replace":
            (pattern,) = step["pattern"].values()  # a string or a regular expression
            fields |= _replacement(pattern, step["content"], kind)
        elif name == "StripAccents" and fields.get("form") not in ("NFD", "NFKD"):
            raise InputError("the normaliser StripAccents is supported only after NFD or NFKD")
        elif name != "Strip":  # white space only parts words here
            fields["lower_case" if name == "Lowercase" else "strip_accents"] = True
    return fields


def _replacement(pattern: str, content: str, kind: str) -> dict[str, Any]:
    if pattern in ("``", "''") and content == '"' and kind == "unigram":
        return {"straight_quotes": True}
    if pattern == " {2,}" and content in (" ", "▁"):
        return {}
    raise InputError(f"the normaliser Replace of {pattern!r} in tokenizer.json is not supported")


def _flat(step: dict[str, Any] | None) -> Iterator[dict[str, Any]]:
    if step and step["type"] == "Sequence":
        for inner in step["normalizers"]:
            yield from _flat(inner)
    elif step:
        yield step


# Reads the tokens that were added to a checkpoint's tokeniser. Three files may list them.


def read_added_tokens(checkpoint: Checkpoint) -> list[dict[str, Any]]:
    """Each has an `id`, its `content` and whether it is `special`, and may say how it is found."""
    settings = checkpoint.json("tokenizer_config.json")
    special = _named_as_special(settings | checkpoint.json("special_tokens_map.json"))
    tokens = {
        row: {"id": row, "content": content, "special": content in special}
        for content, row in checkpoint.json("added_tokens.json").items()
    }
    tokens |= {t["id"]: t for t in checkpoint.json("tokenizer.json").get("added_tokens", [])}
    for row, token in settings.get("added_tokens_decoder", {}).items():
        tokens[int(row)] = {"special": False} | token | {"id": int(row)}
    for token in tokens.values():
        token["special"] |= token["content"] in special
        if token.get("single_word") and not token["special"]:
            raise InputError(f"single_word is not supported, which {token['content']!r} has")
    return [tokens[row] for row in sorted(tokens)]


def _named_as_special(settings: dict[str, Any]) -> set[str]:
    values = [value for key, value in settings.items() if key.endswith("_token")]
    for key in ("additional_special_tokens", "extra_special_tokens"):
        more = settings.get(key) or []
        values += more.values() if isinstance(more, dict) else more
    return {value["content"] if isinstance(value, dict) else value for value in values}
