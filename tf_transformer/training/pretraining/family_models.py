"""The model and the task that a preset of `pretrain` has, at given sizes."""

from dataclasses import asdict
from typing import Any

from tf_transformer.attention import LSH
from tf_transformer.base import describe_plainly
from tf_transformer.export.manifest import MAX_NEW_TOKENS, Manifest
from tf_transformer.objectives.objective import Objective
from tf_transformer.positions import Learned
from tf_transformer.tasks.generate import MOST_SOURCE_TOKENS
from tf_transformer.text.published import PAD
from tf_transformer.training.pretraining.families import FAMILIES, Sizes

_ARCHITECTURES = {"both": "Transformer", "encoder": "EncoderOnly", "decoder": "DecoderOnly"}
_ARCHITECTURES |= {"reformer": "Reformer", "transformer-xl": "TransformerXL"}


def manifest_for(
    preset: str, position: str, objective: Objective, sizes: Sizes, vocab_size: int
) -> Manifest:
    family, parts = FAMILIES[preset], {part.name: part for part in objective.parts}
    model: dict[str, Any] = asdict(sizes) | {"dff": 4 * sizes.d_model, "pad_id": PAD}
    model |= family.options | {"position": position}
    longest = model.pop("context")
    if family.kind == "both":
        model |= dict.fromkeys(["input_vocab_size", "target_vocab_size"], vocab_size)
        model["tie_embeddings"], task = True, "generate"
    elif family.kind == "encoder":
        task = "fill-mask" if "mlm" in parts and "direction" not in model else "embed"
        model |= {"vocab_size": vocab_size, "head": None if task == "embed" else task}
        model["segments"] = 2 if parts.keys() & {"nsp", "sop"} else 0
    else:
        model["vocab_size"], task = vocab_size, "generate"
    if position == "learned":  # an encoder and a decoder take whatever `generate` does
        rows = max(longest, MOST_SOURCE_TOKENS + 1) if family.kind == "both" else longest
        model["position"] = describe_plainly(Learned(rows))
    if preset == "albert":
        model["embedding_dim"] = max(1, sizes.d_model // 2)
    elif preset == "reformer":  # about two windows of tokens in each bucket
        model["attention"] = describe_plainly(LSH(2 * max(1, longest // 128), rounds=2))
    elif preset == "transformer-xl":
        model["segment_length"], longest = longest // 4, max(longest, 2 * MAX_NEW_TOKENS)
    architecture = _ARCHITECTURES.get(preset) or _ARCHITECTURES[family.kind]
    backward = getattr(parts.get("lm"), "direction", None) == "backward"
    return Manifest(task, architecture, model, "vocabulary", max_length=longest, backward=backward)
