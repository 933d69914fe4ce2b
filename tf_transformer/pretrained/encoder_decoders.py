"""What BART, Marian and M2M-100 share: their configs' words, and their weights' names."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from tf_transformer.errors import InputError
from tf_transformer.pretrained.family import Config, Plan, Source, activation, require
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
    sources: dict[str, str | Source] = {
        "source_embedding": "encoder.embed_tokens",
        "target_embedding": "decoder.embed_tokens",
        "output-kernel": "decoder.embed_tokens.weight",
        "output-bias": Source("final_logits_bias", np.ravel),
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
