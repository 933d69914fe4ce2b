"""Training, pretraining and fine-tuning with `model.fit`, into a run folder."""

from typing import TYPE_CHECKING

from tf_transformer.lazy import on_first_use

if TYPE_CHECKING:
    from tf_transformer.training.finetuning.finetune import finetune
    from tf_transformer.training.loss import SmoothedCrossentropy
    from tf_transformer.training.metrics import BleuCallback, MaskedAccuracy
    from tf_transformer.training.pretraining.pretrain import pretrain
    from tf_transformer.training.schedules import WarmupSchedule
    from tf_transformer.training.translation.train import train

__all__ = [
    "BleuCallback",
    "MaskedAccuracy",
    "SmoothedCrossentropy",
    "WarmupSchedule",
    "finetune",
    "pretrain",
    "train",
]
__getattr__ = on_first_use(
    __name__,
    {
        "BleuCallback": "metrics",
        "MaskedAccuracy": "metrics",
        "SmoothedCrossentropy": "loss",
        "WarmupSchedule": "schedules",
        "finetune": "finetuning.finetune",
        "pretrain": "pretraining.pretrain",
        "train": "translation.train",
    },
)
