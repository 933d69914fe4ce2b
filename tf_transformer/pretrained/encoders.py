"""What BERT and its kin share: the heads, and the usual names in a config."""

from typing import Any

from tf_transformer.errors import InputError
from tf_transformer.pretrained.family import Config, Plan, Source, activation, learned, require
from tf_transformer.text.published import PAD

WORDPIECE_ROLES = {"first": "[CLS]", "last": "[SEP]", "mask": "[MASK]", "unknown": "[UNK]"}
_TASKS = {
    "Model": "embed",
    "ForMaskedLM": "fill-mask",
    "ForPreTraining": "fill-mask",
    "ForSequenceClassification": "classify",
    "ForTokenClassification": "tag",
    "ForQuestionAnswering": "answer",
}
_BLOCK = ("query", "key", "value", "output")


def task_of(architecture: str) -> str:
    """The task of a class such as `BertForMaskedLM`."""
    for ending, task in _TASKS.items():
        if architecture.endswith(ending) and not architecture.endswith("LMHeadModel"):
            return task
    raise InputError(f"the architecture {architecture} is not supported: {', '.join(_TASKS)} are")


def block(prefix: str, *names: str) -> dict[str, str | Source]:
    """A block's sources, from its four attention layers, a norm, two dense layers and a norm."""
    ours = [f"self_attention-{name}" for name in _BLOCK] + ["self_residual-norm"]
    ours += ["feed_forward-hidden", "feed_forward-output", "feed_forward_residual-norm"]
    pairs = zip(ours, names, strict=True)
    return {f"encoder-block_{{n}}-{own}": f"{prefix}.{theirs}" for own, theirs in pairs}


def encoder_plan(config: Config, task: str, classify_activation: str = "tanh") -> Plan:
    """BERT's plan, but for its heads' hidden layers. The other families change it."""
    require(config, position_embedding_type="absolute", is_decoder=False, tie_word_embeddings=True)
    if task == "classify":
        require(config, problem_type="single_label_classification")
    names = config.get("id2label") or {n: f"LABEL_{n}" for n in range(config.get("num_labels", 2))}
    labels = [str(names[key]) for key in sorted(names, key=int)]
    hidden = activation(config["hidden_act"])
    arguments: dict[str, Any] = {
        "vocab_size": config["vocab_size"],
        "num_layers": config["num_hidden_layers"],
        "d_model": config["hidden_size"],
        "num_heads": config["num_attention_heads"],
        "dff": config["intermediate_size"],
        "dropout_rate": config.get("hidden_dropout_prob", 0.1),
        "activation": hidden,
        "norm_epsilon": config.get("layer_norm_eps", 1e-12),
        "position": learned(config["max_position_embeddings"]),
        "segments": config.get("type_vocab_size", 2),
        "scale_embeddings": False,
        "pad_id": PAD,
        "head": None if task == "embed" else task,
        "num_labels": len(labels),
        "head_activation": {"classify": classify_activation, "fill-mask": hidden}.get(task),
    }
    sources: dict[str, str | Source] = {
        "embedding": "embeddings.word_embeddings",
        "embedding-position": "embeddings.position_embeddings",
        "segment_embeddings": "embeddings.token_type_embeddings.weight",
        "norm": "embeddings.LayerNorm",
        "head-output": "qa_outputs" if task == "answer" else "classifier",
        **block(
            "encoder.layer.{n}",
            *(f"attention.self.{name}" for name in _BLOCK[:3]),
            "attention.output.dense",
            "attention.output.LayerNorm",
            "intermediate.dense",
            "output.dense",
            "output.LayerNorm",
        ),
    }
    # Counting buffers, copies of tied weights, and the heads of pretraining's sentence tasks.
    unused = r"_ids$|(decoder|projector|lm_head)\.(weight|bias)$|^pooler|seq_relationship|^sop_"
    labels = labels if task in ("classify", "tag") else []
    return Plan(task, arguments, config["max_position_embeddings"], sources, unused, labels)


def word_head(hidden: str, norm: str, bias: str) -> dict[str, str | Source]:
    """The sources of a fill-mask head."""
    return {"head-hidden": hidden, "head-norm": norm, "word_bias": bias}
