"""BART (Lewis et al. 2020)."""

from tf_transformer.pretrained.encoder_decoders import encoder_decoder_plan
from tf_transformer.pretrained.family import Config, Family, Plan, Source, learned


def _plan(config: Config, architecture: str) -> Plan:
    plan = encoder_decoder_plan(config, architecture, "BartForConditionalGeneration", "BartModel")
    plan.arguments |= {"position": learned(plan.max_length), "embedding_norm": True}
    for side, stack in (("source", "encoder"), ("target", "decoder")):
        positions = Source(f"{stack}.embed_positions", lambda table: table[2:])  # two are spare
        plan.sources[f"{side}_embedding-position"] = positions
        plan.sources[f"{side}_embedding-norm"] = f"{stack}.layernorm_embedding"
    return plan


BART = Family("model", _plan, "bpe", {"first": "<s>", "last": "</s>", "mask": "<mask>"})
