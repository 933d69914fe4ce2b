"""How raw text becomes inputs, targets and weights, and how a model is scored on them."""

from tf_transformer.objectives.dae import Denoising
from tf_transformer.objectives.dim import SpanContrast
from tf_transformer.objectives.lm import LanguageModel
from tf_transformer.objectives.mlm import MaskedLM
from tf_transformer.objectives.pairs import NextSentence, SentenceOrder
from tf_transformer.objectives.plm import PermutationLM
from tf_transformer.objectives.pretrainer import Pretrainer
from tf_transformer.objectives.rtd import ReplacedTokens
from tf_transformer.objectives.span import SpanCorruption
from tf_transformer.objectives.tokens import Tokens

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
