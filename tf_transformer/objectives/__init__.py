"""How raw text becomes inputs, targets and weights, and how a model is scored on them."""

from tf_transformer.objectives.dim import SpanContrast
from tf_transformer.objectives.lm import LanguageModel, PermutationLM
from tf_transformer.objectives.mlm import MaskedLM, ReplacedTokens
from tf_transformer.objectives.objective import Tokens
from tf_transformer.objectives.pairs import NextSentence, SentenceOrder
from tf_transformer.objectives.pretrainer import Pretrainer
from tf_transformer.objectives.text_to_text import Denoising, SpanCorruption

__all__ = [
    "Denoising",
    "LanguageModel",
    "MaskedLM",
    "NextSentence",
    "PermutationLM",
    "Pretrainer",
    "ReplacedTokens",
    "SentenceOrder",
    "SpanContrast",
    "SpanCorruption",
    "Tokens",
]
