"""Data augmentation: training pairs as people type them, and as the pipeline sends them."""

import random
import string
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from itertools import product

import regex

from tf_transformer.text.subwords import NAME_PLACEHOLDERS, NUMBER_PLACEHOLDERS
from tf_transformer.translation.glossary import whole_word
from tf_transformer.translation.number_words import spellings

Pair = tuple[str, str]

_FINAL_STOP = regex.compile(r"(?<=[^\s.!?。！？])\s?[.!?。！？]$")
_NUMBER = regex.compile(r"\d+(?:[.,:]\d+)*")
_NUMBER_AS_WRITTEN = regex.compile(r"\d+(?:[.,:]\d+|[ \xa0\u202f]\d{3}\b)*(?:\s?%)?")
# A name in Latin letters, of one word or several, or a code such as B12.
_NAME = regex.compile(whole_word(r"\p{Lu}[\p{Latin}\d]+(?:[ -]\p{Lu}[\p{Latin}\d]+)*"))
_WORD = regex.compile(r"\p{Latin}+(?:-\p{Latin}+)*|[一二两三四五六七八九十百千万]+")
_LONG_WORD = regex.compile(r"(?V1)[\p{L}\p{M}--\p{Han}]{3,}")
_HAN = regex.compile(r"\p{Han}+")
_WORD_EDGE = regex.compile(whole_word(""))
_CO_OCCURRENCES_TO_COUNT = 2_000_000  # a few seconds' worth
_LEAST_DICE, _LEAST_COUNT = 0.4, 3
_MOST_SHARE = 0.02  # a word in more of the sentences is grammar, not a term


class Augmenter:
    """Changes both sides of a pair alike, so that a model learns casing, copying and terms.

    Args:
        pairs: Training pairs in any order that is fair to the corpus. The first few thousand
            show which words translate each other. Without them, no terms are taught.
        languages: The codes of the source and the target, if they are known.

    >>> import random
    >>> Augmenter([])(("I have 2 cats.", "J'ai 2 chats."), random.Random(3))
    ('I have 9896 cats.', "J'ai 9896 chats.")
    """

    def __init__(
        self, pairs: Iterable[Pair], languages: Sequence[str | None] = (None, None)
    ) -> None:
        self.terms = learn_terms(pairs)
        self._source_numbers, self._target_numbers = (
            {word: number for number in range(2, 100) for word in spellings(number, language)}
            for language in languages
        )
        # Each change with its chance. One that does not fit a pair leaves it as it is.
        self._changes: list[tuple[float, Callable[[Pair, random.Random], Pair]]] = [
            (0.4, _other_number),
            (0.15, self._digits_for_number_word),
            (0.08, self._generated_name),
            (0.02, self._target_term_in_source),
            (0.1, _without_final_stop),
            (0.05, _other_case),
        ]

    def __call__(self, pair: Pair, rng: random.Random) -> Pair:
        """A pair, changed or, more often, as it is. All chance comes from `rng`."""
        for chance, change in self._changes:
            if rng.random() < chance:
                pair = change(pair, rng)
        return pair

    def with_placeholders(self, pair: Pair, rng: random.Random) -> Pair:
        """Now and then, a pair with placeholders for numbers, names and terms of both sides."""
        numbers, names = [], []
        if rng.random() < 0.35:
            numbers = _shared_numbers(pair) + self._shared_number_words(pair)
        if rng.random() < (0.5 if numbers else 0.2):
            names = self._shared_names(pair)
        if rng.random() < 0.04:  # code and addresses can stand anywhere in a sentence
            terms = self._shared_terms(pair)
            names += rng.sample(terms, min(len(terms), rng.randint(1, 3)))
        found = [(each, NUMBER_PLACEHOLDERS) for each in numbers]
        found += [(each, NAME_PLACEHOLDERS) for each in names]
        found.sort(key=lambda each: pair[0].find(each[0][0]))
        # The pipeline counts from the first placeholder. The later ones need practice too.
        first = 0 if rng.random() < 0.6 else rng.randrange(len(NAME_PLACEHOLDERS))
        for rank, (words, placeholders) in enumerate(found, first):
            placeholder = placeholders[rank % len(placeholders)]
            pair = _swap(pair, words, (placeholder, placeholder))
        return pair

    def _digits_for_number_word(self, pair: Pair, rng: random.Random) -> Pair:
        """Everyday sentences spell their numbers out, and would not teach copying digits."""
        if found := self._shared_number_words(pair):
            digits = _random_number(rng)
            return _swap(pair, rng.choice(found), (digits, digits))
        return pair

    def _generated_name(self, pair: Pair, rng: random.Random) -> Pair:
        """Swaps a name for one that can only be copied."""
        if not (found := self._shared_names(pair)):
            return pair
        syllables = (rng.choice("bcdfghjklmnprstvwz") + rng.choice("aeiou") for _ in range(4))
        name = "".join(syllables)[rng.randrange(2) : rng.randint(4, 8)].capitalize()
        return _swap(pair, rng.choice(found), (name, name))

    def _target_term_in_source(self, pair: Pair, rng: random.Random) -> Pair:
        """Writes a word's translation into the source, for copying (Dinu et al. 2019)."""
        if found := self._shared_terms(pair):
            term = rng.choice(found)
            return _swap(pair, term, (term[1], term[1]))
        return pair

    def _shared_terms(self, pair: Pair) -> list[Pair]:
        found = [(word, self.terms[word]) for word in _units(pair[0]) if word in self.terms]
        return [term for term in found if term[1] in pair[1]]

    def _shared_names(self, pair: Pair) -> list[Pair]:
        copied = [(name, name) for name in _NAME.findall(pair[0]) if name in pair[1]]
        return copied + [term for term in self._shared_terms(pair) if _is_name(term, pair)]

    def _shared_number_words(self, pair: Pair) -> list[Pair]:
        return [
            (old, new)
            for old in _WORD.findall(pair[0])
            if old in self._source_numbers
            for new in _WORD.findall(pair[1])
            if self._source_numbers[old] == self._target_numbers.get(new)
        ]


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
    # A name may be as common as it likes.
    most = max(_MOST_SHARE * sentences, _LEAST_COUNT)
    return {
        old: new
        for old, new in terms.items()
        if old != new and (sources[old] <= most or not (old.islower() or new.islower()))
    }


def _is_name(term: Pair, pair: Pair) -> bool:
    """Whether a term has a capital inside its sentence, on each side that has capitals."""
    sides = [(word, text) for word, text in zip(term, pair, strict=True) if not _HAN.search(word)]
    return bool(sides) and all(word.istitle() and f" {word}" in text for word, text in sides)


def _units(text: str) -> list[str]:
    """A text's distinct words. In Chinese, any two or three characters in a row may be one."""
    words = _LONG_WORD.findall(text)
    for run in _HAN.findall(text):
        words += [run[at : at + size] for size in (2, 3) for at in range(len(run) - size + 1)]
    return [*dict.fromkeys(words)]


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


def _shared_numbers(pair: Pair) -> list[Pair]:
    """The numbers whose digits stand on both sides, each as its side writes it."""
    sources, targets = (
        {regex.sub(r"[^\d%]", "", number): number for number in _NUMBER_AS_WRITTEN.findall(side)}
        for side in pair
    )
    return [(number, targets[digits]) for digits, number in sources.items() if digits in targets]


def _other_number(pair: Pair, rng: random.Random) -> Pair:
    shared = [number for number in _NUMBER.findall(pair[0]) if number in _NUMBER.findall(pair[1])]
    # One goes with a singular, and 3月 is March.
    shared = [n for n in shared if n != "1" and not any(f"{n}月" in side for side in pair)]
    if not shared:
        return pair
    old = rng.choice(shared)
    if old.isdecimal():
        new = _random_number(rng)
    else:
        new = regex.sub(r"\d", lambda _: rng.choice(string.digits), old)
    return _swap(pair, (old, old), (new, new))


def _random_number(rng: random.Random) -> str:
    return str(rng.randrange(2, 10 ** rng.choice([1, 2, 2, 3, 3, 4, 5, 6])))


def _without_final_stop(pair: Pair, rng: random.Random) -> Pair:
    if all(map(_FINAL_STOP.search, pair)):
        return _FINAL_STOP.sub("", pair[0]), _FINAL_STOP.sub("", pair[1])
    return pair


def _other_case(pair: Pair, rng: random.Random) -> Pair:
    """Lower case and capitals carry over to the translation, but title case does not."""
    cases: list[Callable[[str], str]] = [str.lower, str.upper, string.capwords]
    case = rng.choices(cases, weights=[3, 1, 1])[0]
    if _HAN.search(pair[0]) or case(pair[0]) == pair[0]:  # the source would not show it
        return pair
    return case(pair[0]), pair[1] if case is string.capwords else case(pair[1])
