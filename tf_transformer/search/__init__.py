"""Greedy search, beam search and sampling. They know a step function, never a model."""

from tf_transformer.search.beam import beam_search
from tf_transformer.search.greedy import greedy_search
from tf_transformer.search.interface import Hypotheses, State
from tf_transformer.search.sampling import sample_search

__all__ = ["Hypotheses", "State", "beam_search", "greedy_search", "sample_search"]
