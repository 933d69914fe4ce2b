"""GPT-2 (Radford et al. 2019)."""

from functools import partial

import numpy as np

from tf_transformer.errors import InputError
from tf_transformer.pretrained.family import (
    Config,
    Family,
    Plan,
    WeightSource,
    activation,
    learned,
    require,
)
from tf_transformer.text.published import PAD


def _third(index: int, fused: np.ndarray) -> np.ndarray:
    return np.array_split(fused.T, 3, axis=-1)[index]


def _plan(config: Config, architecture: str) -> Plan:
    if architecture not in ("GPT2LMHeadModel", "GPT2Model"):
        raise InputError(f"the architecture {architecture} is not supported: GPT2LMHeadModel is")
    require(config, scale_attn_weights=True, scale_attn_by_inverse_layer_idx=False)
    require(config, tie_word_embeddings=True)
    arguments = {
        "vocab_size": config["vocab_size"],
        "num_layers": config["n_layer"],
        "d_model": config["n_embd"],
        "num_heads": config["n_head"],
        "dff": config.get("n_inner") or 4 * config["n_embd"],
        "dropout_rate": config.get("resid_pdrop", 0.1),
        "norm_first": True,
        "norm_epsilon": config.get("layer_norm_epsilon", 1e-5),
        "activation": activation(config.get("activation_function", "gelu_new")),
        "position": learned(config["n_positions"]),
        "scale_embeddings": False,
        "pad_id": PAD,
    }
    # Its kernels are (in, out) already, so they are transposed back.
    block: dict[str, str | WeightSource] = {
        "self_attention-output": WeightSource("h.{n}.attn.c_proj", np.transpose),
        "self_residual-norm": "h.{n}.ln_1",
        "feed_forward-hidden": WeightSource("h.{n}.mlp.c_fc", np.transpose),
        "feed_forward-output": WeightSource("h.{n}.mlp.c_proj", np.transpose),
        "feed_forward_residual-norm": "h.{n}.ln_2",
    }
    for index, name in enumerate(("query", "key", "value")):
        block[f"self_attention-{name}"] = WeightSource("h.{n}.attn.c_attn", partial(_third, index))
    sources = {f"decoder-block_{{n}}-{name}": source for name, source in block.items()}
    sources |= {"embedding": "wte", "embedding-position": "wpe", "decoder-norm": "ln_f"}
    unused = r"\.attn\.(masked_)?bias$|^lm_head\.weight$"  # causal masks, and a tied copy
    return Plan("generate", arguments, config["n_positions"], sources, unused)


GPT2 = Family("transformer", _plan, "bpe", {"last": "<|endoftext|>"})
