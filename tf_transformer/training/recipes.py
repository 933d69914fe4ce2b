"""The presets, and how the CPU preset fits itself to a corpus and a budget."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from tf_transformer.errors import InputError
from tf_transformer.text.subwords import BYTES_AND_SPECIALS
from tf_transformer.training.budget import Budget

# Rough figures are enough, because each setting follows the logarithm of the budget.
_BYTES_PER_TOKEN = 4.3
_CHARACTERS_PER_SUBWORD = 3.5
TOKENS_PER_MINUTE = 300_000  # of the CPU preset on two cores
_TRANSFORMER_SIZES = ("num_layers", "d_model", "num_heads", "dff", "norm_first")
REGULARISATION = ("dropout_rate", "token_dropout", "weight_decay")
PRECISIONS = ("auto", "float32", "bfloat16", "float16")


@dataclass(frozen=True)
class Recipe:
    """Every setting of a run. The defaults are the paper's base model."""

    num_layers: int = 6
    num_decoder_layers: int | None = None  # if not `num_layers`
    d_model: int = 512
    num_heads: int = 8
    dff: int = 2048
    dropout_rate: float = 0.1
    token_dropout: float = 0.0  # the share of the decoder's inputs dropped; half that of the source
    norm_first: bool = False
    vocab_size: int = 37_000
    max_tokens: int = 256  # longer pairs are left out, and counted
    batch_tokens: int = 3125  # real target tokens
    batches_per_step: int = 8  # gradient accumulation stands in for the paper's eight GPUs
    batch_shapes: int = 8  # at most
    packing: bool = False  # several pairs share a row, if the model can keep them apart
    jit_compile: bool = True
    precision: str = "float32"  # of the computation; the weights stay float32
    softmax_samples: int = 0  # above 0, a vocabulary of over twice as many tokens is sampled
    label_smoothing: float = 0.1
    optimizer: str = "adam"
    schedule: str = "inverse_sqrt"
    learning_rate: float = (512 * 4000) ** -0.5  # at its peak
    warmup_steps: int = 4000
    weight_decay: float = 0.0
    muon_steps: int = 5  # Newton-Schulz iterations in each update
    average_over: float = 0.05  # the share of the steps so far that the EMA of the weights spans
    length_penalty: float = 0.6
    augment: bool = False  # adds copies of pairs that teach casing, copying and terms
    placeholders: bool = False  # adds copies of pairs with placeholders for numbers and names
    rehearsal: float = 0.0  # when adapting, the share of the batches that are general text
    lora_rank: int = 0  # when adapting: above 0, only LoRA's adapters of this rank are trained
    model_options: dict[str, Any] = field(default_factory=dict)  # the model's other arguments

    @property
    def architecture(self) -> str:
        """The class of a translator."""
        return "Recurrent" if "cell" in self.model_options else "Transformer"

    def model_arguments(self, vocab_size: int) -> dict[str, Any]:
        """The arguments of the model, for a tokeniser with this many pieces."""
        sizes = {name: getattr(self, name) for name in _TRANSFORMER_SIZES}
        if self.num_decoder_layers:
            sizes["num_decoder_layers"] = self.num_decoder_layers
        if self.architecture == "Recurrent":
            sizes = {"d_model": self.d_model, "units": 2 * self.d_model}
        return {
            **sizes,
            "dropout_rate": self.dropout_rate,
            "input_vocab_size": vocab_size,
            "target_vocab_size": vocab_size,
            "tie_embeddings": True,
            **self.model_options,
            **({"lora_rank": self.lora_rank} if self.lora_rank else {}),
        }


CPU = Recipe(
    num_layers=4,
    d_model=128,
    num_heads=4,
    dff=256,
    norm_first=True,
    vocab_size=8000,
    batch_tokens=1600,
    batches_per_step=1,
    batch_shapes=3,
    softmax_samples=4096,
    optimizer="muon",
    schedule="trapezoid",
    muon_steps=3,
    learning_rate=7e-3,
    warmup_steps=150,
    weight_decay=0.05,
    length_penalty=2.0,  # small models stop too soon
    augment=True,
    packing=True,
)
BASE = Recipe(augment=True, packing=True)
BIG = replace(
    BASE,
    d_model=1024,
    num_heads=16,
    dff=4096,
    dropout_rate=0.3,
    learning_rate=(1024 * 4000) ** -0.5,
)
PRESETS = {
    "cpu": (CPU, Budget("minutes", 10)),
    "base": (BASE, Budget("steps", 100_000)),
    "big": (BIG, Budget("steps", 300_000)),
}


def find_preset(name: str) -> tuple[Recipe, Budget]:
    """A preset's recipe and its default budget."""
    if name not in PRESETS:
        raise InputError(f"there is no preset {name!r}: choose {', '.join(PRESETS)}")
    return PRESETS[name]


def adapt(
    recipe: Recipe,
    pairs: Iterable[tuple[str, str]],
    budget: Budget,
    speed: float = TOKENS_PER_MINUTE,
) -> Recipe:
    """Sizes the vocabulary to the corpus, and the regularisation to how often it will be read."""
    characters: set[str] = set()
    length, epoch_tokens = 0, 0.0
    for source, target in pairs:
        characters.update(source, target)
        length += len(source) + len(target)
        epoch_tokens += len(target.encode()) / _BYTES_PER_TOKEN + 1
    # Each subword should be seen often enough to be learned, and costs time in the output layer.
    merges = min(2.2 * length**0.5, 8000)
    vocab_size = BYTES_AND_SPECIALS + len(characters) + round(merges)

    tokens = _tokens_within(budget, epoch_tokens, recipe.batch_tokens, speed)
    passes = tokens / epoch_tokens
    # A larger batch is quicker for each token, but a short run needs the steps more.
    growth = _along(tokens, {2_000_000: 1, 16_000_000: 2})
    batch_tokens = max(1, round(growth * recipe.batch_tokens / 100)) * 100
    steps = budget.amount if budget.unit == "steps" else tokens / batch_tokens
    return replace(
        _for_steps(recipe, steps),
        vocab_size=vocab_size,
        batch_tokens=batch_tokens,
        dropout_rate=round(_along(passes, {2: 0, 5: 0.08, 50: 0.2, 150: 0.3}), 2),
        token_dropout=round(_along(passes, {8: 0, 40: 0.1}), 2),
        weight_decay=round(_along(passes, {5: 1, 25: 2}) * recipe.weight_decay, 3),
        # A further shape saves padding, but XLA needs seconds to compile it.
        batch_shapes=round(_along(steps, {200: 1, 1200: 3, 8000: 7})),
    )


def for_text(
    recipe: Recipe, length: int, characters: bool, budget: Budget, speed: float = TOKENS_PER_MINUTE
) -> Recipe:
    """`adapt`, for pretraining on a text of this many characters."""
    epoch_tokens = length if characters else length / _CHARACTERS_PER_SUBWORD
    step_tokens = recipe.batch_tokens * recipe.batches_per_step
    tokens = _tokens_within(budget, epoch_tokens, step_tokens, speed)
    passes, steps = tokens / max(1, epoch_tokens), tokens / step_tokens
    dropout_rate = round(_along(passes, {4: 0, 40: 0.15}), 2)
    return replace(_for_steps(recipe, steps), dropout_rate=dropout_rate)


def _for_steps(recipe: Recipe, steps: float) -> Recipe:
    warmup_steps = max(1, min(recipe.warmup_steps, round(steps / 8)))
    return replace(recipe, jit_compile=steps >= 30, warmup_steps=warmup_steps)


def _tokens_within(budget: Budget, epoch_tokens: float, step_tokens: int, speed: float) -> float:
    per_unit = {"minutes": speed, "epochs": epoch_tokens, "steps": step_tokens}
    return budget.amount * per_unit[budget.unit]


def with_hardware(recipe: Recipe, precision: str, accumulate: int | None) -> Recipe:
    """`recipe` in another precision, with each step's tokens split into `accumulate` batches."""
    if precision not in PRECISIONS:
        raise InputError(f"the precision must be {', '.join(PRECISIONS)}, not {precision!r}")
    batches = recipe.batches_per_step if accumulate is None else accumulate
    if not isinstance(batches, int) or not 1 <= batches <= 256:
        raise InputError(f"accumulate must be a whole number from 1 to 256, not {accumulate}")
    tokens = max(1, recipe.batch_tokens * recipe.batches_per_step // batches)
    return replace(recipe, precision=precision, batches_per_step=batches, batch_tokens=tokens)


def with_budget_of(recipe: Recipe, other: Recipe) -> Recipe:
    """`recipe`, with the settings that `adapt` chose for `other` because of its budget."""
    names = (*REGULARISATION, "batch_shapes", "jit_compile", "warmup_steps")
    return replace(recipe, **{name: getattr(other, name) for name in names})


def require_size(name: str, size: Any, least: int, most: int) -> None:
    if not isinstance(size, int) or isinstance(size, bool) or not least <= size <= most:
        raise InputError(f"{name} must be a whole number from {least} to {most:,}, not {size}")


def _along(x: float, points: dict[int, float]) -> float:
    """Interpolates between the points, with x on a logarithmic scale."""
    return float(np.interp(np.log(x), np.log(list(points)), list(points.values())))
