"""Writes a translator as a folder that Hugging Face's transformers loads with no custom code.

The class is Blenderbot's. Among the stock encoder-decoders it is the plain pre-norm Transformer
with a table of positions, into which any of ours can be written.
"""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import sentencepiece
import tokenizers
from keras import ops
from safetensors.numpy import save_file
from sentencepiece import sentencepiece_model_pb2
from tokenizers import Regex, decoders, normalizers, processors

from tf_transformer.errors import InputError
from tf_transformer.export.bundle import Bundle
from tf_transformer.export.ctranslate2 import require_plain
from tf_transformer.export.manifest import MAX_SOURCE_TOKENS
from tf_transformer.files import new_folder
from tf_transformer.process import without_native_logs
from tf_transformer.text.subwords import END_ID, PAD_ID, PLACEHOLDER_IDS, START_ID, UNKNOWN_ID

_PROTO: Any = sentencepiece_model_pb2
_ACTIVATIONS = {"relu": "relu", "gelu": "gelu", "gelu_tanh": "gelu_new", "silu": "silu"}
_SPECIAL = {"pad": PAD_ID, "unk": UNKNOWN_ID, "bos": START_ID, "eos": END_ID}
Arrays = dict[str, np.ndarray]


def write_transformers(
    bundle: Bundle, folder: Path, rules: Sequence[tuple[str, str]], characters: Mapping[int, str]
) -> None:
    """Writes the whole of `folder`, or nothing.

    `rules` and `characters` are how the model's input is normalised: see `Lexicon.normalize`.
    """
    model, proto = bundle.model, _PROTO.ModelProto.FromString(bundle.tokenizer.model)
    options = model.get_config()
    _require_convertible(bundle, options, proto)
    size = bundle.tokenizer.vocab_size
    longest = getattr(model.source_embedding.position, "max_length", MAX_SOURCE_TOKENS)
    ids = {f"{role}_token_id": _SPECIAL[role] for role in ("pad", "bos", "eos")}
    ids |= {"decoder_start_token_id": START_ID}
    config = ids | {
        "architectures": ["BlenderbotForConditionalGeneration"],
        "model_type": "blenderbot",
        "vocab_size": size,
        "d_model": model.d_model,
        "max_position_embeddings": longest,
        "activation_function": _ACTIVATIONS[options["activation"]],
        "scale_embedding": options["scale_embeddings"],
        "dropout": options["dropout_rate"],
        "encoder_no_repeat_ngram_size": 0,  # the chatbot's defaults would change a translation
        "forced_eos_token_id": None,
    }
    weights = {
        "model.shared.weight": model.source_embedding.embeddings.numpy()[:size],
        "final_logits_bias": np.array(model.logits(ops.zeros((1, model.d_model))))[:, :size],
    }
    for name, stack in (("encoder", model.encoder), ("decoder", model.decoder)):
        config |= {f"{name}_layers": stack.num_layers, f"{name}_ffn_dim": options["dff"]}
        config |= {f"{name}_attention_heads": options["num_heads"]}
        weights |= _under(f"model.{name}", _of_stack(stack, model.source_embedding, longest))
    generation: dict[str, Any] = ids | {"max_length": longest}
    if bundle.manifest.placeholders:
        generation["suppress_tokens"] = PLACEHOLDER_IDS
    tokenizer = {f"{role}_token": proto.pieces[index].piece for role, index in _SPECIAL.items()} | {
        "tokenizer_class": "PreTrainedTokenizerFast",
        "model_input_names": ["input_ids", "attention_mask"],
        "model_max_length": longest,
        "split_special_tokens": True,  # a text that spells "</s>" stays text
        "clean_up_tokenization_spaces": False,
    }
    files = {"config": config, "generation_config": generation, "tokenizer_config": tokenizer}
    with new_folder(folder) as scratch:
        for name, fields in files.items():
            (scratch / f"{name}.json").write_text(json.dumps(fields, indent=2) + "\n", "utf-8")
        arrays = {name: np.ascontiguousarray(each, "float32") for name, each in weights.items()}
        save_file(arrays, scratch / "model.safetensors", {"format": "pt"})
        _tokenizer(proto, rules, characters).save(str(scratch / "tokenizer.json"))


def _require_convertible(bundle: Bundle, options: dict[str, Any], proto: Any) -> None:
    if bundle.manifest.generation:
        raise InputError("this is a published translator: transformers loads its original")
    is_ours = proto.trainer_spec.model_type == _PROTO.TrainerSpec.BPE
    is_ours &= (
        proto.trainer_spec.byte_fallback and not proto.normalizer_spec.remove_extra_whitespaces
    )
    fits = {
        "norm_first=True": options["norm_first"],
        "the default norm and norm_epsilon": (options["norm"], options["norm_epsilon"])
        == ("layer", 1e-5),
        "embedding_norm=False": not options["embedding_norm"],
        "tie_embeddings=True": options["tie_embeddings"] is True,
        "a model without a prefix": not (options["source_prefix"] or options["target_prefix"]),
        "one tokeniser from Tokenizer.learn": is_ours and bundle.target_tokenizer is None,
    }
    require_plain(bundle.model, "transformers", fits)


def _of_stack(stack: Any, embedding: Any, longest: int) -> Arrays:
    positions = embedding.position.add_to_embeddings(ops.zeros((1, longest, embedding.d_model)), 0)
    weights = {"embed_positions.weight": np.array(positions)[0]}
    weights |= _under("layer_norm", _of_norm(stack.norm))
    for index, block in enumerate(stack.blocks_in_order()):
        parts = {
            "self_attn": _of_attention(block.self_attention),
            "self_attn_layer_norm": _of_norm(block.self_residual.norm),
            "fc1": _of_dense(block.feed_forward.hidden_dense),
            "fc2": _of_dense(block.feed_forward.output_dense),
            "final_layer_norm": _of_norm(block.feed_forward_residual.norm),
        }
        if block.is_decoder:
            parts["encoder_attn"] = _of_attention(block.cross_attention)
            parts["encoder_attn_layer_norm"] = _of_norm(block.cross_residual.norm)
        for name, arrays in parts.items():
            weights |= _under(f"layers.{index}.{name}", arrays)
    return weights


def _of_attention(layer: Any) -> Arrays:
    return {
        **_under("q_proj", _of_dense(layer.query_dense)),
        **_under("k_proj", _of_dense(layer.key_dense)),
        **_under("v_proj", _of_dense(layer.value_dense)),
        **_under("out_proj", _of_dense(layer.output_dense)),
    }


def _of_dense(dense: Any) -> Arrays:
    bias = dense.bias.numpy() if dense.use_bias else np.zeros(dense.units)
    return {"weight": ops.convert_to_numpy(dense.kernel).T, "bias": bias}  # with LoRA merged in


def _of_norm(norm: Any) -> Arrays:
    return {"weight": norm.gamma.numpy(), "bias": norm.beta.numpy()}


def _under(prefix: str, arrays: Arrays) -> Arrays:
    return {f"{prefix}.{name}": array for name, array in arrays.items()}


def _tokenizer(
    proto: Any, rules: Sequence[tuple[str, str]], characters: Mapping[int, str]
) -> tokenizers.Tokenizer:
    """SentencePiece lists its pieces in the order of their merges, and keeps no pairs."""
    ids = {each.piece: index for index, each in enumerate(proto.pieces)}
    normal = [each.piece for each in proto.pieces if each.type == each.NORMAL]
    known, halves = set(normal), ((p[:n], p[n:]) for p in normal for n in range(1, len(p)))
    merges = [pair for pair in halves if known.issuperset(pair)]
    unknown, end = (proto.pieces[index].piece for index in (UNKNOWN_ID, END_ID))
    tokenizer = tokenizers.Tokenizer(
        tokenizers.models.BPE(ids, merges, unk_token=unknown, byte_fallback=True)
    )
    with without_native_logs():
        table = sentencepiece.SentencePieceNormalizer(
            norm_map=[(chr(old), new) for old, new in characters.items()]
        )
    compiled = _PROTO.NormalizerSpec.FromString(table.serialized_normalizer_spec())
    tokenizer.normalizer = normalizers.Sequence(
        [
            *(normalizers.Replace(Regex(pattern), new) for pattern, new in rules),
            normalizers.Precompiled(compiled.precompiled_charsmap),
            normalizers.NFC(),
            normalizers.Strip(),
            normalizers.Prepend(" "),
            normalizers.Replace(Regex(" +"), "▁"),
        ]
    )
    tokenizer.post_processor = processors.TemplateProcessing(
        single=f"$A {end}", special_tokens=[(end, END_ID)]
    )
    steps = [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse()]
    tokenizer.decoder = decoders.Sequence([*steps, decoders.Strip(" ", left=1)])
    tokenizer.add_special_tokens([proto.pieces[index].piece for index in _SPECIAL.values()])
    return tokenizer
