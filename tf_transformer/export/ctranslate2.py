"""Writes a translator's weights for the CTranslate2 engine."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from keras import ops

from tf_transformer.attention import Dot, Full
from tf_transformer.errors import InputError
from tf_transformer.export.bundle import Bundle
from tf_transformer.export.manifest import MAX_SOURCE_TOKENS, OUTPUT_MARGIN
from tf_transformer.files import new_folder
from tf_transformer.models import Transformer
from tf_transformer.positions import Learned, Position, Sinusoidal
from tf_transformer.positions.concatenated import ConcatenatedSinusoidal
from tf_transformer.text.subwords import END_ID, START_ID, UNKNOWN_ID

_ACTIVATIONS = {"relu": "RELU", "gelu": "GELU", "gelu_tanh": "GELUTanh", "silu": "SWISH"}
_ADDED_POSITIONS = (Position, Sinusoidal, ConcatenatedSinusoidal, Learned)
_BANNED = -1e4  # as an output bias


def write_ctranslate2(bundle: Bundle, folder: Path, quantization: str) -> None:
    """Writes `model.bin`, its vocabulary and `tokenizer.model`, in float32 or int8."""
    try:
        from ctranslate2.specs import Activation, TransformerSpec
    except ImportError:
        raise InputError(
            "this format needs the ctranslate2 extra: run `pip install ctranslate2`"
        ) from None
    model, tokenizer, manifest = bundle.model, bundle.tokenizer, bundle.manifest
    config = model.get_config()
    _require_convertible(model, config)
    spec = TransformerSpec.from_config(
        (model.encoder.num_layers, model.decoder.num_layers),
        config["num_heads"],
        pre_norm=config["norm_first"],
        activation=Activation[_ACTIVATIONS[config["activation"]]],
        layernorm_embedding=config["embedding_norm"],
        rms_norm=config["norm"] == "rms",
    )
    longest = int(MAX_SOURCE_TOKENS * max(1, manifest.length_ratio)) + OUTPUT_MARGIN
    source, target = (
        each.pieces(range(each.vocab_size)) for each in (tokenizer, bundle.output_tokenizer)
    )
    _copy_stack(spec.encoder, model.encoder, model.source_embedding, len(source), longest)
    _copy_stack(spec.decoder, model.decoder, model.target_embedding, len(target), longest)
    _copy_output(spec.decoder, model, manifest.generation.get("suppress_tokens", []))
    spec.register_source_vocabulary(source)
    spec.register_target_vocabulary(target)
    start, *forced = (target[token] for token in (*model.target_prefix, START_ID))
    spec.config.decoder_start_token, spec.config.add_source_eos = start, True
    spec.config.unk_token, spec.config.eos_token = target[UNKNOWN_ID], target[END_ID]
    if model.source_prefix:  # the engine puts its begin token before each source
        spec.config.bos_token, spec.config.add_source_bos = source[model.source_prefix[0]], True
    spec.config.layer_norm_epsilon = config["norm_epsilon"]
    spec.validate()
    spec.optimize(quantization)
    with new_folder(folder) as scratch:
        spec.save(str(scratch))
        (scratch / "tokenizer.model").write_bytes(tokenizer.model)
        if bundle.target_tokenizer is not None:
            (scratch / "target_tokenizer.model").write_bytes(bundle.target_tokenizer.model)
        languages: dict[str, Any] = {"source": manifest.source, "target": manifest.target}
        more = {"prefixes": manifest.prefixes, "target_prefix": forced}
        languages |= {name: value for name, value in more.items() if value}
        (scratch / "languages.json").write_text(json.dumps(languages) + "\n", "utf-8")


def _require_convertible(model: Transformer, config: dict[str, Any]) -> None:
    fits = {
        "a source_prefix of at most one token": len(model.source_prefix) <= 1,
        "embedding_norm with the default norm and norm_epsilon": not config["embedding_norm"]
        or (config["norm"], config["norm_epsilon"]) == ("layer", 1e-5),
    }
    require_plain(model, "CTranslate2", fits)


def require_plain(model: Transformer, library: str, more: dict[str, bool]) -> None:
    """Refuses, by its name, each option that another library would compute differently."""
    config = model.get_config()
    attention, heads = model.encoder.blocks[0].self_attention, config["num_heads"]
    fits = {
        "score='dot'": attention.score is None or type(attention.score) is Dot,
        "attention='full'": attention.kernel is None or type(attention.kernel) is Full,
        "position='sinusoidal', 'learned' or None": type(attention.position) in _ADDED_POSITIONS,
        f"the activations {', '.join(_ACTIVATIONS)}": config["activation"] in [*_ACTIVATIONS],
        "gated=False": not config["gated"],
        "the default key_dim": attention.key_dim * heads == config["d_model"],
        "the default num_key_value_heads": attention.num_key_value_heads == heads,
        "weights that are not quantised yet": not attention.query_dense.quantization_mode,
    }
    for supported, does_fit in (fits | more).items():
        if not does_fit:
            raise InputError(f"{library} export supports only {supported}")


def _copy_stack(spec: Any, stack: Any, embedding: Any, size: int, longest: int) -> None:
    """`size` counts the tokeniser's ids, of which the model may have more."""
    table = spec.embeddings[0] if isinstance(spec.embeddings, list) else spec.embeddings
    table.weight, spec.scale_embeddings = embedding.embeddings.numpy()[:size], embedding.scaled
    # CTranslate2's own sinusoids are laid out in one way only, so it gets our table.
    zeros = ops.zeros((1, getattr(embedding.position, "max_length", longest), embedding.d_model))
    positions = embedding.position.add_to_embeddings(zeros, 0)
    spec.position_encodings.encodings = ops.convert_to_numpy(positions)[0]
    if embedding.norm:
        _copy_norm(spec.layernorm_embedding, embedding.layer_norm)
    if stack.norm is not None:
        _copy_norm(spec.layer_norm, stack.norm)
    for block_spec, block in zip(spec.layer, stack.blocks_in_order(), strict=True):
        _copy_block(block_spec, block)


def _copy_output(spec: Any, model: Transformer, banned: list[int]) -> None:
    output, size = spec.projection, len(spec.embeddings.weight)
    bias = model.logits(ops.zeros((1, model.d_model)))  # wherever the model keeps one
    output.weight, output.bias = spec.embeddings.weight, np.array(bias, "float32")[0, :size]
    output.bias[banned] = _BANNED
    if model.has_output_layer:
        output.weight = ops.convert_to_numpy(model.output_dense.kernel).T[:size].copy()


def _copy_block(spec: Any, block: Any) -> None:
    own = block.self_attention
    _copy_dense(spec.self_attention.linear[0], own.query_dense, own.key_dense, own.value_dense)
    _copy_dense(spec.self_attention.linear[1], own.output_dense)
    _copy_norm(spec.self_attention.layer_norm, block.self_residual.norm)
    if cross := getattr(block, "cross_attention", None):
        _copy_dense(spec.attention.linear[0], cross.query_dense)
        _copy_dense(spec.attention.linear[1], cross.key_dense, cross.value_dense)
        _copy_dense(spec.attention.linear[2], cross.output_dense)
        _copy_norm(spec.attention.layer_norm, block.cross_residual.norm)
    _copy_dense(spec.ffn.linear_0, block.feed_forward.hidden_dense)
    _copy_dense(spec.ffn.linear_1, block.feed_forward.output_dense)
    _copy_norm(spec.ffn.layer_norm, block.feed_forward_residual.norm)


def _copy_dense(spec: Any, *fused: Any) -> None:
    kernels = [ops.convert_to_numpy(dense.kernel).T for dense in fused]  # with LoRA merged in
    spec.weight = np.ascontiguousarray(np.concatenate(kernels))  # (out, in)
    if fused[0].use_bias:
        spec.bias = np.concatenate([dense.bias.numpy() for dense in fused])


def _copy_norm(spec: Any, norm: Any) -> None:
    spec.gamma = norm.gamma.numpy()
    if hasattr(spec, "beta"):  # RMSNorm has none
        spec.beta = norm.beta.numpy()
