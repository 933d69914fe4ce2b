"""The weight maps of BERT and its kin: DistilBERT, RoBERTa, ALBERT and ELECTRA."""

from typing import Any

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


def block(prefix: str, *names: str) -> dict[str, str | WeightSource]:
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
    sources: dict[str, str | WeightSource] = {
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


def word_head(hidden: str, norm: str, bias: str) -> dict[str, str | WeightSource]:
    """The sources of a fill-mask head."""
    return {"head-hidden": hidden, "head-norm": norm, "word_bias": bias}


# BERT (Devlin et al. 2019).


def _bert_plan(config: Config, architecture: str) -> Plan:
    plan, words = encoder_plan(config, task_of(architecture)), "cls.predictions"
    plan.sources |= word_head(
        f"{words}.transform.dense", f"{words}.transform.LayerNorm", f"{words}.bias"
    )
    if plan.task == "classify":
        plan.sources["head-hidden"] = "pooler.dense"
    return plan


BERT = Family("bert", _bert_plan, "wordpiece", WORDPIECE_ROLES, {"lower_case": True})


# DistilBERT (Sanh et al. 2019): BERT with half the layers and no segments.

_IN_BERTS_WORDS = {
    "num_hidden_layers": "n_layers",
    "hidden_size": "dim",
    "num_attention_heads": "n_heads",
    "intermediate_size": "hidden_dim",
    "hidden_dropout_prob": "dropout",
    "hidden_act": "activation",
}


def _distilbert_plan(config: Config, architecture: str) -> Plan:
    renamed = {usual: config[own] for usual, own in _IN_BERTS_WORDS.items()}
    plan = encoder_plan({**config, **renamed, "type_vocab_size": 0}, task_of(architecture), "relu")
    attention = (f"attention.{name}_lin" for name in ("q", "k", "v", "out"))
    rest = ("sa_layer_norm", "ffn.lin1", "ffn.lin2", "output_layer_norm")
    plan.sources |= block("transformer.layer.{n}", *attention, *rest)
    plan.sources |= word_head("vocab_transform", "vocab_layer_norm", "vocab_projector.bias")
    if plan.task == "classify":
        plan.sources["head-hidden"] = "pre_classifier"
    return plan


DISTILBERT = Family(
    "distilbert", _distilbert_plan, "wordpiece", WORDPIECE_ROLES, {"lower_case": True}
)


# RoBERTa (Liu et al. 2019): BERT with GPT-2's tokeniser.


def _roberta_plan(config: Config, architecture: str) -> Plan:
    first = config.get("pad_token_id", 1) + 1  # its positions count from the row after this id's
    shorter = {"max_position_embeddings": config["max_position_embeddings"] - first}
    plan = encoder_plan({**config, **shorter}, task_of(architecture))
    positions = WeightSource("embeddings.position_embeddings", lambda table: table[first:])
    plan.sources["embedding-position"] = positions
    plan.sources |= word_head("lm_head.dense", "lm_head.layer_norm", "lm_head.bias")
    if plan.task == "fill-mask":
        plan.arguments["head_activation"] = "gelu"
    if plan.task == "classify":
        plan.sources |= {"head-hidden": "classifier.dense", "head-output": "classifier.out_proj"}
    return plan


_ROLES = {"first": "<s>", "last": "</s>", "mask": "<mask>"}
ROBERTA = Family("roberta", _roberta_plan, "bpe", _ROLES, {"separators": 2})


# ALBERT (Lan et al. 2020): BERT with narrow embeddings, and one block for all layers.


def _albert_plan(config: Config, architecture: str) -> Plan:
    require(config, num_hidden_groups=1, inner_group_num=1)
    plan = encoder_plan(config, task_of(architecture))
    plan.arguments |= {"share_layers": True, "embedding_dim": config["embedding_size"]}
    attention = (f"attention.{name}" for name in ("query", "key", "value", "dense", "LayerNorm"))
    rest = ("ffn", "ffn_output", "full_layer_layer_norm")
    plan.sources |= block("encoder.albert_layer_groups.0.albert_layers.0", *attention, *rest)
    plan.sources["projection"] = "encoder.embedding_hidden_mapping_in"
    plan.sources |= word_head("predictions.dense", "predictions.LayerNorm", "predictions.bias")
    # Where a checkpoint has both, and they differ, transformers takes the first.
    plan.sources["word_bias"] = WeightSource(
        "predictions.decoder.bias", otherwise="predictions.bias"
    )
    plan.unused += r"|^predictions\.bias$"
    if plan.task == "classify":
        plan.sources["head-hidden"] = "pooler"
    return plan


_NORMALISING = {"lower_case": True, "strip_accents": True, "straight_quotes": True}
ALBERT = Family(
    "albert", _albert_plan, "unigram", WORDPIECE_ROLES | {"unknown": "<unk>"}, _NORMALISING
)


# ELECTRA (Clark et al. 2020): BERT, trained to spot replaced tokens.


def _electra_plan(config: Config, architecture: str) -> Plan:
    detects = architecture.endswith("ForPreTraining")
    plan = encoder_plan(config, "tag" if detects else task_of(architecture), "gelu")
    if config["embedding_size"] != config["hidden_size"]:
        plan.arguments["embedding_dim"] = config["embedding_size"]
        plan.sources["projection"] = "embeddings_project"
    words = "generator_predictions"
    plan.sources |= word_head(f"{words}.dense", f"{words}.LayerNorm", "generator_lm_head.bias")
    if plan.task == "fill-mask":
        plan.arguments["head_activation"] = "gelu"
    if plan.task == "classify":
        plan.sources |= {"head-hidden": "classifier.dense", "head-output": "classifier.out_proj"}
    if detects:
        plan.labels = ["replaced"]
        plan.arguments |= {"num_labels": 1, "head_activation": plan.arguments["activation"]}
        plan.sources["head-hidden"] = "discriminator_predictions.dense"
        plan.sources["head-output"] = "discriminator_predictions.dense_prediction"
    return plan


ELECTRA = Family("electra", _electra_plan, "wordpiece", WORDPIECE_ROLES, {"lower_case": True})
