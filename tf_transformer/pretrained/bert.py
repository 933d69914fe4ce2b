"""BERT (Devlin et al. 2019)."""

from tf_transformer.pretrained.encoders import WORDPIECE_ROLES, encoder_plan, task_of, word_head
from tf_transformer.pretrained.family import Config, Family, Plan


def _plan(config: Config, architecture: str) -> Plan:
    plan, words = encoder_plan(config, task_of(architecture)), "cls.predictions"
    plan.sources |= word_head(
        f"{words}.transform.dense", f"{words}.transform.LayerNorm", f"{words}.bias"
    )
    if plan.task == "classify":
        plan.sources["head-hidden"] = "pooler.dense"
    return plan


BERT = Family("bert", _plan, "wordpiece", WORDPIECE_ROLES, {"lower_case": True})
