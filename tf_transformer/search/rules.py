"""Decodes as a published model's generation_config asks, with the results of transformers."""

from collections.abc import Mapping
from math import inf
from typing import Any

import numpy as np
from keras import ops

from tf_transformer.base import Tensor
from tf_transformer.search.constraints import without_repeats
from tf_transformer.search.interface import Ranking, State, Step, count_rows


class Rules(Ranking):
    """Bans, forces and ranks by `settings`, which have the names of transformers.

    Args:
        built_in: How many tokens transformers generates, which our model reads as its
            `target_prefix`. They count towards every length.
    """

    def __init__(self, settings: Mapping[str, Any], built_in: int = 0) -> None:
        self._settings, self._built_in = settings, built_in

    def count(self, bound: str, prompt_length: Tensor = 1) -> Tensor:
        """The `"min"` or `"max"` of tokens to generate after a prompt, or None if there is none."""
        if (new := self._settings.get(f"{bound}_new_tokens")) is not None:
            return new - self._built_in
        whole = self._settings.get(f"{bound}_length")
        return whole - prompt_length - self._built_in if whole else None

    def wrap(
        self,
        step: Step,
        state: State,
        end_id: int,
        cut_id: int,
        most: Tensor,
        prompt: Tensor = None,
    ) -> tuple[Step, State]:
        """The step and first state that obey.

        Args:
            cut_id: The token that is forced as number `most`, if the settings force an end.
            prompt: For a model that continues one: `(batch, length)`, padded in front with -1.
        """
        settings, zeros = self._settings, ops.zeros((count_rows(state),), "int32")
        length = 1 if prompt is None else ops.sum(ops.cast(prompt >= 0, "int32"), 1)
        least, first_id = self.count("min", length), settings.get("forced_bos_token_id")
        free, state = self._without_repeats(step, state, prompt)

        def obedient(tokens: Tensor, state: State) -> tuple[Tensor, State]:
            own, left = state.per_hypothesis  # (rows, 3): steps to the first, least and last token
            logits, state = free(tokens, State(state.per_input, own))

            def mask(ids: list[int], inside: float, outside: float) -> np.ndarray:
                is_listed = np.isin(np.arange(logits.shape[-1]), ids)
                return np.where(is_listed, inside, outside).astype("float32")

            if banned := settings.get("suppress_tokens"):
                logits = logits + mask(banned, -inf, 0)
            if least is not None:
                logits = ops.where(left[:, 1:2] > 0, logits + mask([end_id], -inf, 0), logits)
            if first_id is not None:
                logits = ops.where(ops.equal(left[:, :1], 0), mask([first_id], 0, -inf), logits)
            if "forced_eos_token_id" in settings and most is not None:
                logits = ops.where(ops.equal(left[:, 2:], 1), mask([cut_id], 0, -inf), logits)
            return logits, State(state.per_input, (state.per_hypothesis, left - 1))

        bounds = [zeros + (0 if each is None else each) for each in (1 - length, least, most)]
        return obedient, State(state.per_input, (state.per_hypothesis, ops.stack(bounds, 1)))

    def _without_repeats(self, step: Step, state: State, prompt: Tensor) -> tuple[Step, State]:
        def normalised(tokens: Tensor, state: State) -> tuple[Tensor, State]:
            logits, state = step(tokens, state)
            logits = ops.cast(logits, "float32")
            return logits if self._renormalises else ops.log_softmax(logits), state

        if size := self._settings.get("no_repeat_ngram_size"):
            earlier = None if prompt is None else prompt[:, :-1]
            return without_repeats(normalised, state, size, earlier)
        return normalised, state

    @property
    def _renormalises(self) -> bool:
        """If not, the probability of a banned token is lost, and is not shared among the others."""
        return bool(self._settings.get("renormalize_logits"))

    def log_total(self, logits: Tensor) -> Tensor:
        return super().log_total(logits) if self._renormalises else 0.0

    def divisor(self, length: Tensor, length_penalty: Tensor) -> Tensor:
        return ops.power(ops.cast(length + self._built_in, "float32"), length_penalty)

    def goes_on(
        self, now: Tensor, at_best: Tensor, finished: Tensor, alternatives: Tensor
    ) -> Tensor:
        stopping, worst = self._settings.get("early_stopping", False), finished[:, -1]
        can_win = (at_best if stopping == "never" else now) > worst
        return ops.logical_and(can_win, ops.equal(worst, -inf)) if stopping is True else can_win


def ranking_of(settings: Mapping[str, Any]) -> Ranking:
    """A published model's `Rules`, or our own ranking for a model without settings."""
    return Rules(settings) if settings else Ranking()
