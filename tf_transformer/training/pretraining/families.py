"""`pretrain`'s presets: each family is an objective, and options of the model."""

from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

from tf_transformer.errors import InputError
from tf_transformer.training.recipes import require_size

_MOST = {"num_layers": 96, "d_model": 8192, "num_heads": 128, "context": 65_536}


@dataclass(frozen=True)
class Sizes:
    """By default, what a laptop can train."""

    num_layers: int = 4
    d_model: int = 128
    num_heads: int = 4
    context: int = 128  # the tokens that the model reads in a row of a batch

    def __post_init__(self) -> None:
        for name, size in asdict(self).items():
            require_size(name, size, 8 if name == "context" else 1, _MOST[name])


class Preset(NamedTuple):
    objective: str
    kind: str  # "encoder", "decoder" or "both"
    options: dict[str, Any]  # the model's
    context: int = Sizes.context


_GPT = {"position": "learned", "norm_first": True, "activation": "gelu_tanh"}
# With BERT's and BART's learned positions, a run of minutes hardly finds a token's neighbours.
_BERT = {"position": "xl", "activation": "gelu_tanh"}
FAMILIES = {
    "gpt": Preset("lm", "decoder", _GPT),
    "transformer-xl": Preset("lm", "decoder", {"position": "xl", "norm_first": True}, 256),
    "reformer": Preset("lm", "decoder", {"position": "rotary", "chunks": 4}, 512),
    "elmo": Preset(
        "lm:direction=both", "encoder", _GPT | {"position": "rotary", "direction": "both"}
    ),
    "roberta": Preset("mlm", "encoder", _BERT),
    "bert": Preset("mlm+nsp", "encoder", _BERT),
    "albert": Preset("mlm+sop", "encoder", _BERT | {"share_layers": True}),
    "electra": Preset("rtd", "encoder", _BERT),
    "xlnet": Preset("plm", "encoder", {"position": "xl", "activation": "gelu_tanh"}),
    "t5": Preset(
        "span", "both", {"position": "t5", "norm_first": True, "norm": "rms", "use_bias": False}
    ),
    "bart": Preset("dae", "both", {"position": "xl", "activation": "gelu_tanh"}),
}
_BY_OBJECTIVE = {"plm": "xlnet", "rtd": "electra", "span": "t5", "dae": "bart", "lm": "gpt"}
_BY_OBJECTIVE |= {"nsp": "bert", "sop": "albert"}


def choose_family(preset: str | None, objective: str | None) -> str:
    """The preset that was asked for, or else the one that is known for the objective."""
    if preset is not None:
        if preset not in FAMILIES:
            raise InputError(f"there is no preset {preset!r}: choose {', '.join(FAMILIES)}")
        return preset
    if "direction=both" in (objective or ""):
        return "elmo"
    names = [part.partition(":")[0].strip() for part in (objective or "lm").split("+")]
    return next((_BY_OBJECTIVE[name] for name in _BY_OBJECTIVE if name in names), "roberta")
