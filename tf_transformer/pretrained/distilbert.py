"""DistilBERT (Sanh et al. 2019): BERT with half the layers and no segments."""

from tf_transformer.pretrained.encoders import (
    WORDPIECE_ROLES,
    block,
    encoder_plan,
    task_of,
    word_head,
)
from tf_transformer.pretrained.family import Config, Family, Plan

_IN_BERTS_WORDS = {
    "num_hidden_layers": "n_layers",
    "hidden_size": "dim",
    "num_attention_heads": "n_heads",
    "intermediate_size": "hidden_dim",
    "hidden_dropout_prob": "dropout",
    "hidden_act": "activation",
}


def _plan(config: Config, architecture: str) -> Plan:
    renamed = {usual: config[own] for usual, own in _IN_BERTS_WORDS.items()}
    plan = encoder_plan({**config, **renamed, "type_vocab_size": 0}, task_of(architecture), "relu")
    attention = (f"attention.{name}_lin" for name in ("q", "k", "v", "out"))
    rest = ("sa_layer_norm", "ffn.lin1", "ffn.lin2", "output_layer_norm")
    plan.sources |= block("transformer.layer.{n}", *attention, *rest)
    plan.sources |= word_head("vocab_transform", "vocab_layer_norm", "vocab_projector.bias")
    if plan.task == "classify":
        plan.sources["head-hidden"] = "pre_classifier"
    return plan


DISTILBERT = Family("distilbert", _plan, "wordpiece", WORDPIECE_ROLES, {"lower_case": True})
