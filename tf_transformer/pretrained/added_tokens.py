"""Reads the tokens that were added to a checkpoint's tokeniser. Three files may list them."""

from typing import Any

from tf_transformer.errors import InputError
from tf_transformer.pretrained.checkpoint import Checkpoint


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
