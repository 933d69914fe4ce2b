"""ALBERT (Lan et al. 2020): BERT with narrow embeddings, and one block for all layers."""

from tf_transformer.pretrained.encoders import (
    WORDPIECE_ROLES,
    block,
    encoder_plan,
    task_of,
    word_head,
)
from tf_transformer.pretrained.family import Config, Family, Plan, Source, require


def _plan(config: Config, architecture: str) -> Plan:
    require(config, num_hidden_groups=1, inner_group_num=1)
    plan = encoder_plan(config, task_of(architecture))
    plan.arguments |= {"share_layers": True, "embedding_dim": config["embedding_size"]}
    attention = (f"attention.{name}" for name in ("query", "key", "value", "dense", "LayerNorm"))
    rest = ("ffn", "ffn_output", "full_layer_layer_norm")
    plan.sources |= block("encoder.albert_layer_groups.0.albert_layers.0", *attention, *rest)
    plan.sources["projection"] = "encoder.embedding_hidden_mapping_in"
    plan.sources |= word_head("predictions.dense", "predictions.LayerNorm", "predictions.bias")
    # Where a checkpoint has both, and they differ, transformers takes the first.
    plan.sources["word_bias"] = Source("predictions.decoder.bias", otherwise="predictions.bias")
    plan.unused += r"|^predictions\.bias$"
    if plan.task == "classify":
        plan.sources["head-hidden"] = "pooler"
    return plan


_NORMALISING = {"lower_case": True, "strip_accents": True, "straight_quotes": True}
ALBERT = Family("albert", _plan, "unigram", WORDPIECE_ROLES | {"unknown": "<unk>"}, _NORMALISING)
