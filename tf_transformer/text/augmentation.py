"""Data augmentation: training pairs as people type them, and as the pipeline sends them."""

import random
import string
from collections import Counter
from collections.abc import Callable, Iterable
from itertools import product

import regex

from tf_transformer.text.pipeline.stand_ins import NAMES, NUMBERS
from tf_transformer.text.sentences import is_unspaced, whole_word

Pair = tuple[str, str]

_FINAL_STOP = regex.compile(r"(?<=[^\s.!?。！？])\s?[.!?。！？]$")
_NUMBER = regex.compile(r"\d+(?:[.,:]\d+)*")
_NAME = regex.compile(whole_word(r"\p{Lu}\p{Ll}{2,}"))
_WORD_EDGE = regex.compile(whole_word(""))
_CO_OCCURRENCES_TO_COUNT = 1_000_000  # a few seconds' worth
_LEAST_DICE, _LEAST_COUNT = 0.4, 3
_MOST_SHARE = 0.02  # a word in more of the sentences is grammar, not a term


class Augmenter:
    """Changes both sides of a pair alike, so that a model learns casing, copying and terms.

    Args:
        pairs: Training pairs in any order that is fair to the corpus. The first few thousand
            show which words translate each other. Without them, no terms are taught.

    >>> import random
    >>> Augmenter([])(("I have 2 cats.", "J'ai 2 chats."), random.Random(3))
    ('I have 9518 cats.', "J'ai 9518 chats.")
    """

    def __init__(self, pairs: Iterable[Pair]) -> None:
        self.terms = learn_terms(pairs)
        # Each change with its chance. One that does not fit a pair leaves it as it is.
        self._changes: list[tuple[float, Callable[[Pair, random.Random], Pair]]] = [
            (0.5, _other_number),
            (0.15, _other_name),
            (0.03, self._target_term_in_source),
            (0.03, self._stand_in_for_term),
            (0.1, lambda pair, _: _without_final_stop(pair)),
            (0.05, _other_case),
        ]

    def __call__(self, pair: Pair, rng: random.Random) -> Pair:
        """A pair, changed or, more often, as it is. All chance comes from `rng`."""
        for chance, change in self._changes:
            if rng.random() < chance:
                pair = change(pair, rng)
        return pair

    def _target_term_in_source(self, pair: Pair, rng: random.Random) -> Pair:
        """Writes a word's translation into the source, for copying (Dinu et al. 2019)."""
        if term := self._term_in(pair, rng):
            return _swap(pair, term, (term[1], term[1]))
        return pair

    def _stand_in_for_term(self, pair: Pair, rng: random.Random) -> Pair:
        """A placeholder can stand anywhere in a sentence, and so must its stand-in."""
        if term := self._term_in(pair, rng):
            return _swap(pair, term, _stand_in_name(pair, rng))
        return pair

    def _term_in(self, pair: Pair, rng: random.Random) -> Pair | None:
        found = [(word, self.terms[word]) for word in _units(pair[0]) if word in self.terms]
        found = [term for term in found if term[1] in pair[1]]
        return rng.choice(found) if found else None


def learn_terms(pairs: Iterable[Pair]) -> dict[str, str]:
    """Words that translate each other: each is the other's best by Dice's coefficient."""
    sources: Counter[str] = Counter()
    targets: Counter[str] = Counter()
    together: Counter[Pair] = Counter()
    sentences = work = 0
    for pair in pairs:
        source, target = map(_units, pair)
        sources.update(source)
        targets.update(target)
        together.update(product(source, target))
        sentences, work = sentences + 1, work + len(source) * len(target) + 1
        if work > _CO_OCCURRENCES_TO_COUNT:
            break
    scored = [
        (2 * count / (sources[old] + targets[new]), len(old + new), old, new)
        for (old, new), count in together.items()
        if count >= _LEAST_COUNT
    ]
    terms: dict[str, str] = {}
    taken = set()
    for dice, _, old, new in sorted(scored, reverse=True):
        if dice >= _LEAST_DICE and old not in terms and new not in taken:
            terms[old] = new
            taken.add(new)
    most = max(_MOST_SHARE * sentences, _LEAST_COUNT)
    return {old: new for old, new in terms.items() if sources[old] <= most and old != new}


def _units(text: str) -> list[str]:
    """A text's distinct words. In Chinese, any two characters in a row may be one."""
    words = regex.findall(r"(?V1)[\p{L}\p{M}--\p{Han}]{3,}", text)
    return [*dict.fromkeys(words + regex.findall(r"\p{Han}{2}", text, overlapped=True))]


def _swap(pair: Pair, old: Pair, new: Pair) -> Pair:
    """Replaces a word on each side, if it stands there exactly once and its successor does not."""
    sides = []
    for text, word, successor in zip(pair, old, new, strict=True):
        # A pattern for each word would take far longer to compile than to use.
        edges = {edge.start() for edge in _WORD_EDGE.finditer(text)}
        found = [at for at in edges if text.startswith(word, at) and at + len(word) in edges]
        if len(found) != 1 or new[0] in pair[0]:
            return pair
        sides.append(text[: found[0]] + successor + text[found[0] + len(word) :])
    return sides[0], sides[1]


def _other_number(pair: Pair, rng: random.Random) -> Pair:
    shared = [number for number in _NUMBER.findall(pair[0]) if number in _NUMBER.findall(pair[1])]
    # One goes with a singular, and 3月 is March.
    shared = [n for n in shared if n != "1" and not any(f"{n}月" in side for side in pair)]
    if not shared:
        return pair
    old = rng.choice(shared)
    if rng.random() < 0.3:
        new = rng.choice(NUMBERS)
    elif old.isdecimal():
        new = str(rng.randrange(2, 10 ** rng.randint(1, 4)))
    else:
        new = regex.sub(r"\d", lambda _: rng.choice(string.digits), old)
    return _swap(pair, (old, old), (new, new))


def _other_name(pair: Pair, rng: random.Random) -> Pair:
    """Swaps a name for a stand-in, or for a generated one that can only be copied."""
    shared = [(name, name) for name in _NAME.findall(pair[0]) if name in pair[1]]
    spellings = [tuple(name[is_unspaced(side)] for side in pair) for name in NAMES]
    shared += [(old, new) for old, new in spellings if old != new and old in pair[0]]
    if not shared:
        return pair
    syllables = (rng.choice("bcdfghjklmnprstvwz") + rng.choice("aeiou") for _ in range(4))
    name = "".join(syllables)[rng.randrange(2) : rng.randint(4, 8)].capitalize()
    new = _stand_in_name(pair, rng) if rng.random() < 0.5 else (name, name)
    return _swap(pair, rng.choice(shared), new)


def _stand_in_name(pair: Pair, rng: random.Random) -> Pair:
    name = rng.choice(NAMES)
    return name[is_unspaced(pair[0])], name[is_unspaced(pair[1])]


def _without_final_stop(pair: Pair) -> Pair:
    if all(map(_FINAL_STOP.search, pair)):
        return _FINAL_STOP.sub("", pair[0]), _FINAL_STOP.sub("", pair[1])
    return pair


def _other_case(pair: Pair, rng: random.Random) -> Pair:
    """Lower case and capitals carry over to the translation, but title case does not."""
    cases: list[Callable[[str], str]] = [str.lower, str.upper, string.capwords]
    case = rng.choices(cases, weights=[3, 1, 1])[0]
    if is_unspaced(pair[0]) or case(pair[0]) == pair[0]:  # the source would not show it
        return pair
    return case(pair[0]), pair[1] if case is string.capwords else case(pair[1])
