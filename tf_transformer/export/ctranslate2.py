"""Writes a translator's weights for the CTranslate2 engine."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from keras import ops

from tf_transformer.errors import InputError
from tf_transformer.export.bundle import Bundle
from tf_transformer.export.manifest import MAX_SOURCE_TOKENS, OUTPUT_MARGIN
from tf_transformer.files import new_folder
from tf_transformer.models import Transformer

_SUPPORTED = {
    "score": "dot",
    "position": "sinusoidal",
    "attention": "full",
    "activation": "relu",
    "norm": "layer",
    "gated": False,
    "use_bias": True,
    "lora_rank": None,
    "source_prefix": [],
    "target_prefix": [],
    "scale_embeddings": True,
    "embedding_norm": False,
    "output_bias": False,
}


def write_ctranslate2(bundle: Bundle, folder: Path, quantization: str) -> None:
    """Writes `model.bin`, its vocabulary and `tokenizer.model`, in float32 or int8."""
    try:
        from ctranslate2.specs import TransformerSpec
    except ImportError:
        raise InputError(
            "this format needs the ctranslate2 extra: run `pip install ctranslate2`"
        ) from None
    model, tokenizer, manifest = bundle.model, bundle.tokenizer, bundle.manifest
    config = model.get_config()
    heads, width = config["num_heads"], config["d_model"] // config["num_heads"]
    for keyword, supported in _SUPPORTED.items():
        if config.get(keyword, supported) != supported:
            raise InputError(f"CTranslate2 export supports only {keyword}={supported!r}")
    if (config.get("key_dim") or width) != width or config.get("num_key_value_heads") not in (
        None,
        heads,
    ):
        raise InputError("CTranslate2 export needs the default key_dim and num_key_value_heads")

    spec = TransformerSpec.from_config(
        (model.encoder.num_layers, model.decoder.num_layers), heads, pre_norm=config["norm_first"]
    )
    longest = int(MAX_SOURCE_TOKENS * manifest.length_ratio) + OUTPUT_MARGIN
    source, target = (
        each.pieces(range(each.vocab_size)) for each in (tokenizer, bundle.output_tokenizer)
    )
    _copy_model(spec, model, longest, len(source), len(target))
    spec.register_source_vocabulary(source)
    spec.register_target_vocabulary(target)
    spec.config.add_source_eos = True
    spec.config.layer_norm_epsilon = config["norm_epsilon"]
    spec.validate()
    spec.optimize(quantization)
    with new_folder(folder) as scratch:
        spec.save(str(scratch))
        (scratch / "tokenizer.model").write_bytes(tokenizer.model)
        if bundle.target_tokenizer is not None:
            (scratch / "target_tokenizer.model").write_bytes(bundle.target_tokenizer.model)
        languages: dict[str, Any] = {"source": manifest.source, "target": manifest.target}
        if manifest.prefixes:
            languages["prefixes"] = manifest.prefixes
        (scratch / "languages.json").write_text(json.dumps(languages) + "\n", "utf-8")


def _copy_model(spec: Any, model: Transformer, longest: int, sources: int, targets: int) -> None:
    """`sources` and `targets` count the tokenisers' ids, of which the model may have more."""
    spec.encoder.embeddings[0].weight = model.source_embedding.embeddings.numpy()[:sources]
    spec.decoder.embeddings.weight = model.target_embedding.embeddings.numpy()[:targets]
    if not model.has_output_layer:
        spec.decoder.projection.weight = spec.decoder.embeddings.weight
    else:
        spec.decoder.projection.weight = model.output_dense.kernel.numpy().T[:targets].copy()
        spec.decoder.projection.bias = model.output_dense.bias.numpy()[:targets]
    # CTranslate2's own sinusoids are not interleaved, so it gets our table.
    zeros = ops.zeros((1, longest, model.source_embedding.d_model))
    waves = ops.convert_to_numpy(model.source_embedding.position.add_to_embeddings(zeros, 0))[0]

    for stack_spec, stack in ((spec.encoder, model.encoder), (spec.decoder, model.decoder)):
        stack_spec.position_encodings.encodings = waves
        if stack.norm is not None:
            _copy_norm(stack_spec.layer_norm, stack.norm)
        for block_spec, block in zip(stack_spec.layer, stack.blocks_in_order(), strict=True):
            _copy_block(block_spec, block)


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
    spec.weight = np.concatenate([dense.kernel.numpy().T for dense in fused])  # (out, in)
    spec.bias = np.concatenate([dense.bias.numpy() for dense in fused])


def _copy_norm(spec: Any, norm: Any) -> None:
    spec.gamma, spec.beta = norm.gamma.numpy(), norm.beta.numpy()
