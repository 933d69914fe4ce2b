"""Reads the normaliser of a tokenizer.json, as the fields of a `Vocabulary`."""

from collections.abc import Iterator
from typing import Any

from tf_transformer.errors import InputError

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
