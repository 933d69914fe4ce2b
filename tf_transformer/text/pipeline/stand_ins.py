"""Stand-ins: everyday words that take the place of marks while the model translates.

No model copies a URL reliably, but even a tiny one carries "Tom" or "30" to the right place in its
translation. There the mark takes its place again, and what got lost is tried with another word.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple

import regex

from tf_transformer.text.pipeline import dates, numbers
from tf_transformer.text.pipeline.marks import NAME, NUMBER, TERM, WORD_LIKE, Kind, Spans, kind_of
from tf_transformer.text.pipeline.model import Lexicon
from tf_transformer.text.sentences import is_unspaced, whole_word

# Each name as it is shown, then in Chinese, then as other languages may give it back.
NAMES = [
    ("Tom", "汤姆", "Том"),
    ("Mary", "玛丽", "Marie", "Maria", "Мэри"),
    ("Boston", "波士顿", "Бостон"),
    ("London", "伦敦", "Londres", "Londra", "Лондон"),
    ("Tokyo", "东京", "Tokio", "Токио"),
    ("John", "约翰", "Jean", "Джон"),
]
NUMBERS = ["30", "15", "100", "13", "50", "20", "40", "500"]
# A term needs its article, which a name would lose.
_NOUNS: dict[str | None, tuple[str, ...]] = {
    "en": ("hat", "book", "dog"),
    "zh": ("帽子", "书", "狗"),
    "fr": ("chapeau", "livre", "chien"),
    "de": ("Hut", "Buch", "Hund"),
    "es": ("sombrero", "libro", "perro"),
    "pt": ("chapéu", "livro", "cão"),
}
# Marks that stand together, as in "%s/%d" or a name of three words, share one stand-in.
_RUN = regex.compile(
    rf"{TERM}|(?:{NAME}(?: {NAME})*+|{NUMBER})(?:[/:.×x=_-]?(?:{NAME}(?: {NAME})*+|{NUMBER}))*+"
)
_JOINS = regex.compile(rf"\p{{Cased}}|{WORD_LIKE}")
_SPACE_BY_MARK = regex.compile(rf"(?<=\p{{Lo}}) (?={WORD_LIKE})|(?<={WORD_LIKE}) (?=\p{{Lo}})")
# In "Hello Tom, you have mail", a small model takes Tom for the subject.
_GREETED = regex.compile(rf"\p{{L}}+ ({NAME}), ")
_DATE = regex.compile(r"月|^\d{4}-\d\d-\d\d$|^\d\d?[./]\d\d?[./]\d{4}$")
_COUNTED = regex.compile(r" (?:[a-z]+ )?[a-z]{2,}[^\Wsu]s\b(?<!does)| ?[个条次件本张项位天]")


class StandIn(NamedTuple):
    """What the model is shown, and the patterns for it in a translation, best first."""

    shown: str
    patterns: tuple[str, ...]
    spellings: tuple[str, ...] = ()  # of a number, which its second pattern looks for


class Masking:
    """One sentence with stand-ins for its marks. Each failure moves on to other stand-ins.

    Attributes:
        lost: The runs of marks that the last translation did not give back exactly once.
    """

    def __init__(self, text: str, spans: Spans, source: Lexicon, target: Lexicon) -> None:
        self._text, self._spans, self._source, self._target = text, spans, source, target
        self._is_unspaced = is_unspaced(text)
        self._choices = {run[0]: self._choices_for(run) for run in _RUN.finditer(text)}
        self._chosen: dict[str, StandIn] = {}
        self.lost = list(self._choices)

    def next_source(self) -> str | None:
        """The sentence to show the model, or None if there are no more stand-ins to try."""
        for run in self.lost:
            self._chosen.pop(run, None)
            taken = {stand_in.shown for stand_in in self._chosen.values()}
            choices = self._choices[run]
            # A number that the sentence has twice may well be shown twice.
            free = [c for c in choices if c.shown not in taken or c.shown == self._written(run)]
            if not free:
                return None
            self._chosen[run] = free[0]
            choices.remove(free[0])
        return self._shown()

    def _shown(self) -> str:
        """The sentence with the present stand-ins, spaced as its script demands."""
        text = self._text
        if self._is_unspaced:
            text = _SPACE_BY_MARK.sub("", text)

        def stand_in(run: regex.Match[str]) -> str:
            # A name is a word of its own, but a number may have an ending, as 3rd has.
            before = text[run.start() - 1 : run.start()]
            after = text[run.end() : run.end() + 1] if kind_of(run[0][-1]) != Kind.NUMBER else ""
            left, right = (" " * bool(_JOINS.match(edge)) for edge in (before, after))
            return left + self._chosen[run[0]].shown + right

        return _RUN.sub(stand_in, text)

    def restore(self, output: str) -> str | None:
        """A translation with the marks back in it, or None unless each is there exactly once."""
        if not self._chosen:
            return output
        runs_of = defaultdict(list)
        for run in self._choices:
            runs_of[self._chosen[run].patterns].append(run)
        self.lost = []
        for patterns in sorted(runs_of, key=lambda patterns: -len(patterns[0])):  # 2:30 before 30
            runs = runs_of[patterns]
            if not any(word in output.lower() for word in self._chosen[runs[0]].spellings):
                patterns = patterns[:1]  # the other takes longer to compile than a translation
            found = [place for p in patterns for place in regex.finditer(p, output)]
            if len(found) != len(runs):
                self.lost += runs
                continue
            found.sort(key=lambda place: place.start())
            for run, place in reversed([*zip(runs, found, strict=True)]):
                output = _spliced(output[: place.start()], run, output[place.end() :])
        if not self.lost and not self._is_faithful(output):
            self.lost = list(self._choices)
        return None if self.lost else output

    def _is_faithful(self, output: str) -> bool:
        """Whether no number was added, and no placeholder has lost its order or its role."""

        def positional(text: str) -> list[str]:
            marks = regex.findall(WORD_LIKE, text)
            return [mark for mark in marks if self._spans[mark].is_positional]

        greeted = _GREETED.match(self._text)
        if greeted and not regex.search(rf"{greeted[1]} ?\p{{P}}", output):
            return False
        source, language = self._text, self._source.language
        is_checked = not numbers.may_gain_digits(source, language)
        if is_checked and numbers.without_invented_numbers(output, source, language) != output:
            return False
        return positional(output) == positional(self._text)

    def _written(self, run: str) -> str:
        """The run as its writer typed it, if the model may be shown that."""
        parts = [self._spans[each].written if each in self._spans else each for each in run]
        return "".join(parts) if all(parts) else ""

    def _choices_for(self, run: regex.Match[str]) -> list[StandIn]:
        """What to try, in order: the run itself if it may be shown, and then words of its kind."""
        marks, written = run[0], self._written(run[0])
        output = str(self._spans[marks[0]].output)
        names = [_word(name[self._is_unspaced], *name) for name in NAMES]
        nouns = self._in_both_languages(lambda language: _NOUNS.get(language, ()))
        counts = [self._number(number) for number in NUMBERS]
        if kind_of(marks[0]) == Kind.TERM:
            # The model may know the term already, or copy it from the source (Dinu et al. 2019).
            first = [_word(written, output), _word(output, output)]
            others = nouns[:1] + names[:1] + nouns[1:] + names[1:]
        elif kind_of(marks[0]) == Kind.NAME or len(marks) > 1:
            first = [_word(written, written)]
            # The sort is stable, so the names lead unless the model has never seen them.
            others = sorted(names + nouns, key=lambda word: self._source.count_word(word.shown) > 2)
            if not written and _COUNTED.match(self._text, run.end()):
                others = counts[:2] + others
        elif _DATE.search(written):
            first = [_word(written, output) if "月" in written else self._number(written)]
            others = self._in_both_languages(dates.weekdays)[::4] + counts
        else:
            first = [self._number(written)]
            others = [self._number("2:30")] * (":" in written) + counts
            others = others if written else others[:3] + names
        text = self._text.lower()
        return first * bool(written) + [word for word in others if word.shown.lower() not in text]

    def _in_both_languages(self, words_of: Callable[[str | None], Sequence[str]]) -> list[StandIn]:
        pairs = zip(words_of(self._source.language), words_of(self._target.language), strict=False)
        return [_word(shown, output) for shown, output in pairs]

    def _number(self, number: str) -> StandIn:
        patterns = numbers.in_digits(number), numbers.in_words(number, self._target.language)
        return StandIn(number, patterns, numbers.spellings_of(number, self._target.language))


@lru_cache(maxsize=1000)
def _word(shown: str, *outputs: str) -> StandIn:
    return StandIn(shown, (f"(?i:{whole_word('|'.join(map(regex.escape, outputs)))})",))


def _spliced(before: str, run: str, after: str) -> str:
    """Two spans that touched, as Chinese words do, would read as one."""
    left, right = (" " * bool(regex.match(WORD_LIKE, edge)) for edge in (before[-1:], after[:1]))
    return before + left + run + right + after
