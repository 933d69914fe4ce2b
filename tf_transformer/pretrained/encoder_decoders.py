"""The weight maps and the languages of BART, Marian, M2M-100 and NLLB."""

import base64
import re
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from tf_transformer.base import describe_plainly
from tf_transformer.data.languages import canonical, primary_code
from tf_transformer.errors import InputError
from tf_transformer.positions.concatenated import ConcatenatedSinusoidal
from tf_transformer.pretrained.checkpoint import Checkpoint
from tf_transformer.pretrained.family import (
    Config,
    Family,
    LanguagePair,
    Plan,
    WeightSource,
    activation,
    learned,
    require,
)
from tf_transformer.pretrained.renumbering import ModelProto, read_sentencepiece, renumber
from tf_transformer.pretrained.tokenizer_files import read_added_tokens, read_normaliser
from tf_transformer.pretrained.translator import choose_language, find_language
from tf_transformer.text.published import PAD

_SHARED = ("shared", "encoder.embed_tokens", "decoder.embed_tokens", "lm_head")
_PROJECTIONS = {"query": "q_proj", "key": "k_proj", "value": "v_proj", "output": "out_proj"}


def encoder_decoder_plan(config: Config, architecture: str, *supported: str) -> Plan:
    """A post-norm Transformer without its positions. Each family adds the rest."""
    if architecture not in supported:
        raise InputError(f"the architecture {architecture} is not supported: {supported[0]} is")
    heads, dff = config["encoder_attention_heads"], config["encoder_ffn_dim"]
    require(config, decoder_attention_heads=heads, decoder_ffn_dim=dff, tie_word_embeddings=True)
    is_shared = config.get("share_encoder_decoder_embeddings", True)
    arguments: dict[str, Any] = {
        "input_vocab_size": config["vocab_size"],
        "target_vocab_size": config["vocab_size" if is_shared else "decoder_vocab_size"],
        "num_layers": config["encoder_layers"],
        "num_decoder_layers": config["decoder_layers"],
        "d_model": config["d_model"],
        "num_heads": heads,
        "dff": dff,
        "dropout_rate": config.get("dropout", 0.1),
        "norm_first": False,
        "activation": activation(config.get("activation_function", "gelu")),
        "scale_embeddings": config.get("scale_embedding", False),
        "tie_embeddings": is_shared,
        "output_bias": True,
        "pad_id": PAD,
    }
    sources: dict[str, str | WeightSource] = {
        "source_embedding": "encoder.embed_tokens",
        "target_embedding": "decoder.embed_tokens",
        "output-kernel": "decoder.embed_tokens.weight",
        "output-bias": WeightSource("final_logits_bias", np.ravel),
    }
    kinds = {"self": "self_attn", "cross": "encoder_attn"}
    for stack in ("encoder", "decoder"):
        block = {"feed_forward-hidden": "fc1", "feed_forward-output": "fc2"}
        block["feed_forward_residual-norm"] = "final_layer_norm"
        for kind, layer in kinds.items():
            block[f"{kind}_residual-norm"] = f"{layer}_layer_norm"
            block |= {f"{kind}_attention-{a}": f"{layer}.{b}" for a, b in _PROJECTIONS.items()}
        sources |= {
            f"{stack}-block_{{n}}-{a}": f"{stack}.layers.{{n}}.{b}" for a, b in block.items()
        }
        sources[f"{stack}-norm"] = f"{stack}.layer_norm"
    unused = r"^(shared|lm_head)\.|embed_tokens|embed_positions|\.version$"  # copies and constants
    complete = partial(_completed, _SHARED if is_shared else _SHARED[2:])
    length = config["max_position_embeddings"]
    return Plan("generate", arguments, length, sources, unused, complete=complete)


def _completed(tied: tuple[str, ...], weights: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """A file holds a tied table under any one of its names, and may leave out a bias of zeros."""
    names = [f"{name}.weight" for name in tied]
    table = next((weights[name] for name in names if name in weights), None)
    if table is None:
        return dict(weights)
    bias = {"final_logits_bias": np.zeros(table.shape[:1], "float32")}
    return dict.fromkeys(names, table) | bias | dict(weights)


# BART (Lewis et al. 2020).


def _bart_plan(config: Config, architecture: str) -> Plan:
    plan = encoder_decoder_plan(config, architecture, "BartForConditionalGeneration", "BartModel")
    plan.arguments |= {"position": learned(plan.max_length), "embedding_norm": True}
    for side, stack in (("source", "encoder"), ("target", "decoder")):
        positions = WeightSource(
            f"{stack}.embed_positions", lambda table: table[2:]
        )  # two are spare
        plan.sources[f"{side}_embedding-position"] = positions
        plan.sources[f"{side}_embedding-norm"] = f"{stack}.layernorm_embedding"
    return plan


BART = Family("model", _bart_plan, "bpe", {"first": "<s>", "last": "</s>", "mask": "<mask>"})


# Marian (Junczys-Dowmunt et al. 2018), in which the OPUS-MT translators were trained.


def _marian_plan(config: Config, architecture: str) -> Plan:
    plan = encoder_decoder_plan(config, architecture, "MarianMTModel")
    plan.arguments["position"] = describe_plainly(ConcatenatedSinusoidal())
    plan.task = "translate"
    return plan


def _marian_direction(
    checkpoint: Checkpoint, source: str | None, target: str | None
) -> LanguagePair:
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
    return LanguagePair(source, target, sides[0], sides[1], [ids[codes[code]]] if code else [])


def _is_one_language(label: str) -> bool:
    """OPUS-MT also names groups: by three letters as `roa`, or by a word as `ROMANCE`."""
    return len(primary_code(label) or "") == 2


def _short(label: str) -> str:
    return primary_code(label) or label if _is_one_language(label) else label


MARIAN = Family("model", _marian_plan, "sentencepiece", {}, direction=_marian_direction)


# M2M-100 (Fan et al. 2021), and NLLB (NLLB Team et al. 2022), which has another tokeniser.

# M2M-100's files need not list its languages. Their ids follow the vocabulary's, in this order.
_LANGUAGES = """af am ar ast az ba be bg bn br bs ca ceb cs cy da de el en es et fa ff fi fr fy ga
gd gl gu ha he hi hr ht hu hy id ig ilo is it ja jv ka kk km kn ko lb lg ln lo lt lv mg mk ml mn mr
ms my ne nl no ns oc or pa pl ps pt ro ru sd si sk sl so sq sr ss su sv sw ta th tl tn tr uk ur uz
vi wo xh yi yo zh zu"""


def _m2m100_plan(config: Config, architecture: str) -> Plan:
    usual = {"activation_function": "relu", "scale_embedding": True}
    plan = encoder_decoder_plan({**usual, **config}, architecture, "M2M100ForConditionalGeneration")
    position = ConcatenatedSinusoidal(config.get("pad_token_id", 1) + 1, endpoint=True)
    plan.arguments |= {"position": describe_plainly(position), "norm_first": True}
    plan.task = "translate"
    return plan


def _m2m100_direction(
    checkpoint: Checkpoint, source: str | None, target: str | None
) -> LanguagePair:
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
    return LanguagePair(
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


M2M100 = Family("model", _m2m100_plan, "sentencepiece", {}, direction=_m2m100_direction)
