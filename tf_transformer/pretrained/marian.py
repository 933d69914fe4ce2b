"""Marian (Junczys-Dowmunt et al. 2018), in which the OPUS-MT translators were trained."""

import re

from tf_transformer.base import describe_plainly
from tf_transformer.data.languages import canonical, primary_code
from tf_transformer.errors import InputError
from tf_transformer.positions.concatenated import ConcatenatedSinusoidal
from tf_transformer.pretrained.added_tokens import read_added_tokens
from tf_transformer.pretrained.checkpoint import Checkpoint
from tf_transformer.pretrained.encoder_decoders import encoder_decoder_plan
from tf_transformer.pretrained.family import Config, Direction, Family, Plan
from tf_transformer.pretrained.languages import choose_language, find_language
from tf_transformer.pretrained.renumbering import read_sentencepiece, renumber


def _plan(config: Config, architecture: str) -> Plan:
    plan = encoder_decoder_plan(config, architecture, "MarianMTModel")
    plan.arguments["position"] = describe_plainly(ConcatenatedSinusoidal())
    plan.task = "translate"
    return plan


def _direction(checkpoint: Checkpoint, source: str | None, target: str | None) -> Direction:
    settings, config = checkpoint.json("tokenizer_config.json"), checkpoint.config
    models = [read_sentencepiece(checkpoint, f"{side}.spm") for side in ("source", "target")]
    ids, added = checkpoint.json("vocab.json"), read_added_tokens(checkpoint)
    # A model for several targets is told which one by a token before the source.
    codes = {piece[2:-2]: piece for piece in ids if re.fullmatch(">>.+<<", piece)}
    special = [*codes.values()]
    first = [ids["<pad>"], ids["<unk>"], config["decoder_start_token_id"], ids["</s>"]]
    if settings.get("separate_vocabs"):
        own = checkpoint.json("target_vocab.json")
        own_first = [own["<pad>"], own["<unk>"], first[2], own["</s>"]]
        sides = (
            *renumber(models[:1], ids, config["vocab_size"], first, special, added),
            *renumber(models[1:], own, config["decoder_vocab_size"], own_first, [], []),
        )
    else:
        sides = renumber(models, ids, config["vocab_size"], first, special, added)

    stated = [str(settings.get(f"{side}_lang") or side) for side in ("source", "target")]
    code = find_language(target or _short(stated[1]), codes)
    if code is None and len(codes) > 1:
        code = choose_language(checkpoint.name, "target", target, codes)
    for given, own_language in ((source, stated[0]), (None if code else target, stated[1])):
        if given and _is_one_language(own_language) and not find_language(given, [own_language]):
            raise InputError(f"{checkpoint.name} translates {' → '.join(stated)}, not {given}")
    source, target = (
        canonical(given) if given else _short(own)
        for given, own in zip((source, target), stated, strict=True)
    )
    return Direction(source, target, sides[0], sides[1], [ids[codes[code]]] if code else [])


def _is_one_language(label: str) -> bool:
    """OPUS-MT also names groups: by three letters as `roa`, or by a word as `ROMANCE`."""
    return len(primary_code(label) or "") == 2


def _short(label: str) -> str:
    return primary_code(label) or label if _is_one_language(label) else label


MARIAN = Family("model", _plan, "sentencepiece", {}, direction=_direction)
