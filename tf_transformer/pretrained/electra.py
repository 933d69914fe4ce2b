"""ELECTRA (Clark et al. 2020): BERT, trained to spot replaced tokens."""

from tf_transformer.pretrained.encoders import WORDPIECE_ROLES, encoder_plan, task_of, word_head
from tf_transformer.pretrained.family import Config, Family, Plan


def _plan(config: Config, architecture: str) -> Plan:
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


ELECTRA = Family("electra", _plan, "wordpiece", WORDPIECE_ROLES, {"lower_case": True})
