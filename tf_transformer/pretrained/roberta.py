"""RoBERTa (Liu et al. 2019): BERT with GPT-2's tokeniser."""

from tf_transformer.pretrained.encoders import encoder_plan, task_of, word_head
from tf_transformer.pretrained.family import Config, Family, Plan, Source


def _plan(config: Config, architecture: str) -> Plan:
    first = config.get("pad_token_id", 1) + 1  # its positions count from the row after this id's
    shorter = {"max_position_embeddings": config["max_position_embeddings"] - first}
    plan = encoder_plan({**config, **shorter}, task_of(architecture))
    positions = Source("embeddings.position_embeddings", lambda table: table[first:])
    plan.sources["embedding-position"] = positions
    plan.sources |= word_head("lm_head.dense", "lm_head.layer_norm", "lm_head.bias")
    if plan.task == "fill-mask":
        plan.arguments["head_activation"] = "gelu"
    if plan.task == "classify":
        plan.sources |= {"head-hidden": "classifier.dense", "head-output": "classifier.out_proj"}
    return plan


_ROLES = {"first": "<s>", "last": "</s>", "mask": "<mask>"}
ROBERTA = Family("roberta", _plan, "bpe", _ROLES, {"separators": 2})
