"""How well a query matches a key: the values of `score`."""

from tf_transformer.attention.scores.additive import Additive
from tf_transformer.attention.scores.dot import Dot
from tf_transformer.attention.scores.general import General
from tf_transformer.attention.scores.score import Score

__all__ = ["Additive", "Dot", "General", "Score"]

SCORES: dict[str, type[Score]] = {"dot": Dot, "general": General, "additive": Additive}
