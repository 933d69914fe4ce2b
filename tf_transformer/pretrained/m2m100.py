"""M2M-100 (Fan et al. 2021), and NLLB (NLLB Team et al. 2022), which has another tokeniser."""

import base64
import re
from typing import Any

from tf_transformer.base import describe_plainly
from tf_transformer.data.languages import canonical
from tf_transformer.positions.concatenated import ConcatenatedSinusoidal
from tf_transformer.pretrained.added_tokens import read_added_tokens
from tf_transformer.pretrained.checkpoint import Checkpoint
from tf_transformer.pretrained.encoder_decoders import encoder_decoder_plan
from tf_transformer.pretrained.family import Config, Direction, Family, Plan, require
from tf_transformer.pretrained.languages import choose_language
from tf_transformer.pretrained.normalisers import read_normaliser
from tf_transformer.pretrained.renumbering import ModelProto, read_sentencepiece, renumber

# M2M-100's files need not list its languages. Their ids follow the vocabulary's, in this order.
_LANGUAGES = """af am ar ast az ba be bg bn br bs ca ceb cs cy da de el en es et fa ff fi fr fy ga
gd gl gu ha he hi hr ht hu hy id ig ilo is it ja jv ka kk km kn ko lb lg ln lo lt lv mg mk ml mn mr
ms my ne nl no ns oc or pa pl ps pt ro ru sd si sk sl so sq sr ss su sv sw ta th tl tn tr uk ur uz
vi wo xh yi yo zh zu"""


def _plan(config: Config, architecture: str) -> Plan:
    usual = {"activation_function": "relu", "scale_embedding": True}
    plan = encoder_decoder_plan({**usual, **config}, architecture, "M2M100ForConditionalGeneration")
    position = ConcatenatedSinusoidal(config.get("pad_token_id", 1) + 1, endpoint=True)
    plan.arguments |= {"position": describe_plainly(position), "norm_first": True}
    plan.task = "translate"
    return plan


def _direction(checkpoint: Checkpoint, source: str | None, target: str | None) -> Direction:
    settings, added = checkpoint.json("tokenizer_config.json"), read_added_tokens(checkpoint)
    require(settings, language_codes="m2m100", legacy_behaviour=False)
    if whole := checkpoint.json("tokenizer.json"):
        model = _from_merges(whole)
        ids = whole["model"]["vocab"] | {token["content"]: token["id"] for token in added}
        codes = {piece: piece for piece in ids if re.fullmatch("[a-z]{3}_[A-Z][a-z]{3}", piece)}
    else:
        model = read_sentencepiece(checkpoint, "sentencepiece.bpe.model")
        codes, ids = (
            {code: f"__{code}__" for code in _LANGUAGES.split()},
            checkpoint.json("vocab.json"),
        )
        ids = ids | {piece: index for index, piece in enumerate(codes.values(), len(ids))}
    # A model that was fine-tuned for one direction says so.
    pieces = {ids[piece]: code for code, piece in codes.items()}
    if forced := pieces.get(checkpoint.generation().get("forced_bos_token_id", -1)):
        source, target = source or settings.get("src_lang"), target or forced
    source_id, target_id = (
        ids[codes[choose_language(checkpoint.name, side, given, codes)]]
        for side, given in (("source", source), ("target", target))
    )
    # The decoder reads an end token and then the language's, which so takes the start's place.
    first, size = (
        [ids["<pad>"], ids["<unk>"], target_id, ids["</s>"]],
        checkpoint.config["vocab_size"],
    )
    (side,) = renumber([model], ids, size, first, ["<s>", *codes.values()], added)
    start_id = checkpoint.config["decoder_start_token_id"]
    return Direction(
        canonical(str(source)), canonical(str(target)), side, side, [source_id], [start_id]
    )


def _from_merges(whole: dict[str, Any]) -> Any:
    """SentencePiece's model for the byte-pair encoding in a tokenizer.json."""
    merged = [
        m.replace(" ", "") if isinstance(m, str) else "".join(m) for m in whole["model"]["merges"]
    ]
    letters = [piece for piece in whole["model"]["vocab"] if len(piece) == 1]
    model = ModelProto()
    model.trainer_spec.model_type = "BPE"
    for rank, piece in enumerate(dict.fromkeys(merged + letters)):
        model.pieces.add(piece=piece, score=-rank)
    rules = read_normaliser(whole, "sentencepiece").get("rules", "")
    model.normalizer_spec.precompiled_charsmap = base64.b64decode(rules)
    return model


M2M100 = Family("model", _plan, "sentencepiece", {}, direction=_direction)
