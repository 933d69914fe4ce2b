"""One path for a sentence. Python and a SavedModel's graph both run this code: see `arrays.py`.

1. Code, addresses and placeholders have given way to marks (`spans.py`).
2. The text is cut into sentences. What stands between them stays as it is (`sentences.py`).
3. Each sentence is normalised (`lexicon.py`), and given its usual case (`casing.py`).
4. The model translates it, and its spans and quantities are put back (`placeholders.py`).
5. If something got lost, the sentence is tried with a placeholder for that, and then clause by
   clause. Last, the words around its spans are translated without them, which cannot fail.

Each retry is a turn of a loop, so that a graph holds the model only once.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import re2

from tf_transformer.translation import sentences as cutting
from tf_transformer.translation.arrays import Array, Arrays
from tf_transformer.translation.casing import Casing
from tf_transformer.translation.languages import foreign_runs, is_in_target, letters_of
from tf_transformer.translation.lexicon import Lexicon
from tf_transformer.translation.number_words import numbers_in_words
from tf_transformer.translation.placeholders import BROKEN, LACKS_A_NAME, WHOLE, Placeholders
from tf_transformer.translation.sentences import Count
from tf_transformer.translation.spans import (
    CUT,
    GUARD,
    IDENTIFIER,
    JOINT,
    MARKS,
    Kind,
    find,
    marks,
    without_guards,
)

# A translation under this share of its source's length may lack a clause. It does, if the clauses
# come out this much longer on their own.
_SUSPECT_SHARE, _CONVINCING_GAIN = 0.8, 1.25
# The ways to cut a sentence, in the order in which they are tried.
_NO_CUTS, _CLAUSES, _AROUND_LOST, _AROUND_ALL, _DONE = range(5)
_PART_OF_PROSE = (
    r"\pL\pN\pM\pZ\s\p{Sc}\p{Pd}\p{Pi}\p{Pf}\p{Cf}" + r".,;:!?'\"/%‰°℃℉㎡±−+#&。，、；：！？．…"
)
_LEAD = r"([\s.,;:!?)，。；：！？、]*).*"  # of what follows a span
_NEVER_PROSE = "|*[]{}<>~"


class Drafts(NamedTuple):
    """A translation for each text."""

    text: Array
    score: Array  # the search's: higher is better
    is_cut: Array  # whether it met its length limit before it ended
    fault: Array  # from WHOLE to BROKEN
    lost: Array  # the spans to hide on a second try


Search = Callable[[Array], tuple[Array, Array, Array]]  # the first three of `Drafts`


class Layout(NamedTuple):
    """Texts as pieces. Joined, all of `before + sentence + after` are the texts again."""

    before: Array
    sentence: Array
    after: Array
    row: Array  # the index of the text that each piece is from
    is_prose: Array  # whether the sentence is for translating


class Pipeline:
    """Translates text as people write it. Its guarantees hold whatever the model outputs.

    Args:
        counts: They give the numbers of tokens of texts in the source and in the target language.
        has_placeholders: Whether the model was trained on the placeholder tokens.
    """

    def __init__(
        self,
        ops: Arrays,
        lexicons: tuple[Lexicon, Lexicon],
        counts: tuple[Count, Count],
        has_placeholders: bool,
    ) -> None:
        self.ops, (self.source, self.target), self.counts = ops, lexicons, counts
        self.casing = Casing(ops, *lexicons, counts)
        self._placeholders = Placeholders(ops, *lexicons, counts[0], has_placeholders)
        # These give way to marks after a glossary's terms have, unlike `spans.PROTECTED`.
        self.bare_spans = f"{IDENTIFIER}|{foreign_runs(self.source.language, self.target.language)}"
        # A symbol that the model has never seen would turn the words around it into noise.
        known = {*self.source.characters, *map(chr, self.source.replacements)}
        known = {each for each in known if not each.isalnum() and each.isprintable()}
        symbols = re2.escape("".join(sorted(known - set(_NEVER_PROSE))))
        self._edge = f"[{marks(Kind.BREAK)}]|[^{_PART_OF_PROSE}{symbols}{MARKS}{CUT}{JOINT}]"

    def cut(self, texts: Array, most_tokens: int, split: bool = True) -> tuple[Array, Array]:
        """Texts with marks, as pieces of fewer than `most_tokens`, and the row of each piece."""
        ops = self.ops
        if split:
            texts = cutting.split_sentences(ops, texts)
        edge = self._edge if split else f"[{marks(Kind.BREAK)}]"
        pieces, rows = ops.split(ops.surround(texts, f"(?:{edge})+", CUT), CUT)

        def count(texts: Array) -> Array:
            normalize = partial(self.source.normalize, ops)
            return self.counts[0](ops.change_some(ops.has(texts, "[^ -~]"), normalize, texts))

        return cutting.cut_long(ops, pieces, rows, count, most_tokens)

    def lay_out(self, pieces: Array, rows: Array) -> Layout:
        ops, source, target = self.ops, self.source.language, self.target.language
        before, sentence, after = cutting.trim(ops, pieces)
        # A lone capital is a label, as in (A).
        is_prose = ops.has(sentence, f"[{letters_of(source)}]")
        is_prose &= ~ops.has(sentence, r"^\PL*\p{Lu}\PL*$")
        is_prose &= ~is_in_target(ops, sentence, source, target)
        return Layout(before, sentence, after, rows, is_prose)

    def join(self, layout: Layout, translations: Array, count: Array) -> Array:
        """The `count` texts again, with a translation in the place of each sentence of prose."""
        ops, indices = self.ops, self.ops.true_indices(layout.is_prose)
        before, after = (
            ops.change_some(
                layout.is_prose & ops.has(edge, "[（）「」『』。]"),
                self.casing.native_punctuation,
                edge,
            )
            for edge in (layout.before, layout.after)
        )
        pieces = before + ops.put(layout.sentence, indices, translations) + after
        # Between two pieces that stay, the space stays too.
        following = ops.concatenate(layout.is_prose[1:], layout.is_prose[:1])
        stays = ~layout.is_prose & ~following
        pieces = ops.change_some(stays, lambda some: ops.replace(some, (JOINT, "")), pieces)
        return cutting.respace(ops, ops.join(pieces, layout.row, count))

    def translate(self, sentences: Array, search: Search, split: bool = True) -> Drafts:
        """Translates marked sentences. With `split`, a doubtful one is tried by clauses too."""
        ops = self.ops
        sources = self.casing.truecase(self.source.normalize(ops, sentences))
        sources = self.casing.with_chinese_stop(sources)
        has_clauses = ops.has(sources, "[,;:] |[，；：].")

        def next_way(state: tuple[Drafts, Array]) -> tuple[Drafts, Array]:
            drafts, ways = state
            rows = ops.true_indices(ways < _DONE)
            cut = self._cut_sentences(*(ops.take(x, rows) for x in (sources, ways, drafts.lost)))
            new = self._in_parts(cut, search)
            # The last way leaves the model no span to lose, so whatever it gives will do.
            new = new._replace(
                fault=ops.where(ops.take(ways, rows) == _AROUND_ALL, WHOLE, new.fault)
            )
            drafts = self._with_better(drafts, rows, new)
            later = ops.where(ways == _NO_CUTS, _AROUND_LOST, ways + 1)
            is_doubtful = drafts.fault > WHOLE
            later = ops.where(is_doubtful, later, _DONE)
            is_first = (ways == _NO_CUTS) & has_clauses
            if split:
                old, new = (
                    self._length(ops.where(is_first, x, "")) for x in (sources, drafts.text)
                )
                is_doubtful = is_doubtful | drafts.is_cut | (new < _SUSPECT_SHARE * old)
            return drafts, ops.where(is_first & is_doubtful, _CLAUSES, later)

        state = self._no_drafts(sources), _NO_CUTS * ops.length(sources)
        drafts, _ = ops.while_any(lambda state: state[1] < _DONE, next_way, state)
        is_shouted = self.casing.is_shouted(sentences)
        return drafts._replace(text=ops.change_some(is_shouted, ops.upper, drafts.text))

    def values_in(self, translation: str) -> set[float]:
        """The values of a translation's numbers, in digits or in words. This is for Python only."""
        notation = self._placeholders.quantities.target
        pieces, _, is_number = find(self.ops, self.ops.texts([translation]), notation.core)
        in_words = numbers_in_words(translation, self.target.language, strict=False)
        in_digits = notation.key(pieces[is_number])
        return {*map(float, in_digits), *(each.value for each in in_words)}

    def summed(self, parts: Drafts, rows: Array, count: Array) -> Drafts:
        """For each text, the mean of its parts' scores, and the worst of their faults."""
        ops = self.ops

        def is_any(flags: Array) -> Array:
            return ops.sum_by_row(flags, rows, count) > 0

        sizes = ops.sum_by_row(rows >= 0, rows, count)
        scores = ops.sum_by_row(parts.score, rows, count) / (sizes + ops.to_float(sizes == 0))
        faults = ops.where(is_any(parts.fault == LACKS_A_NAME), LACKS_A_NAME, WHOLE)
        faults = ops.where(is_any(parts.fault == BROKEN), BROKEN, faults)
        texts, lost = (ops.join(each, rows, count) for each in (parts.text, parts.lost))
        return Drafts(texts, scores, is_any(parts.is_cut), faults, lost)

    def _cut_sentences(self, sentences: Array, ways: Array, lost: Array) -> Array:
        """Puts a CUT on each side of the spans to leave out, and two between clauses."""
        ops = self.ops

        def around_spans(texts: Array) -> Array:
            pieces, rows, is_span = self._placeholders.find(texts)
            is_lost = self._placeholders.is_among(pieces, rows, lost) | (
                ops.take(ways, rows) == _AROUND_ALL
            )
            is_left_out = is_span & is_lost
            cut = ops.join(
                ops.where(is_left_out, CUT + pieces + CUT, pieces), rows, ops.size(texts)
            )
            return ops.where(ways > _CLAUSES, cut, texts)

        texts = ops.change_some(ways == _CLAUSES, partial(cutting.split_clauses, ops), sentences)
        return ops.if_any(ways > _CLAUSES, around_spans, texts)

    def _in_parts(self, sentences: Array, search: Search) -> Drafts:
        """Translates what stands between the CUTs, and joins it with the spans left out."""
        ops, quantities, count = self.ops, self._placeholders.quantities, self.ops.size(sentences)
        pieces, rows = ops.split(sentences, CUT)
        place, is_whole = ops.occurrence(rows), ops.take(~ops.has(sentences, CUT), rows)
        is_span = place % 2 == 1
        lead = ops.groups(ops.where(is_whole | is_span, "", pieces), _LEAD)[0]
        words = ops.substring(pieces, ops.length(lead), ops.length(pieces))
        is_prose = is_whole | (~is_span & ops.has(words, rf"[\pL\pN{MARKS}]"))
        prose = ops.true_indices(is_prose)
        sources = ops.replace(ops.take(words, prose), (f"{GUARD}| $", ""))
        found = self._with_second_try(sources, search)
        drafts = self.summed(found, ops.take(rows, prose), count)

        def joined(texts: Array) -> Array:
            parts = self._placeholders.without_invented_numbers(sources, found.text)
            continues = (ops.take(place, prose) > 0) & ~ops.has(sources, r"^\p{Lu}")
            parts = ops.where(continues, self.casing.without_capital(parts, sources), parts)
            spans = ops.change_some(is_span & ops.has(words, r"\p{Nd}"), quantities.write, words)
            parts = self.casing.native_punctuation(lead) + JOINT + ops.put(spans, prose, parts)
            parts = ops.join(without_guards(ops, parts), rows, count, JOINT)
            parts = quantities.with_ordinal_endings(cutting.respace(ops, parts))
            return ops.where(ops.has(sentences, CUT), ops.replace(parts, ("^ +| +$", "")), texts)

        return drafts._replace(text=ops.if_any(~is_whole, joined, drafts.text))

    def _with_second_try(self, sentences: Array, search: Search) -> Drafts:
        ops = self.ops

        def next_try(state: tuple[Drafts, Array]) -> tuple[Drafts, Array]:
            drafts, tries = state
            rows = ops.true_indices(tries > 0)
            new = self._attempt(ops.take(sentences, rows), ops.take(drafts.lost, rows), search)
            drafts = self._with_better(drafts, rows, new)
            return drafts, ops.where(drafts.fault == WHOLE, 0, tries - 1)

        state = self._no_drafts(sentences), 0 * ops.length(sentences) + 2
        return ops.while_any(lambda state: state[1] > 0, next_try, state)[0]

    def _attempt(self, sentences: Array, lost: Array, search: Search) -> Drafts:
        """One search for each sentence."""
        ops = self.ops
        shown, spans = self._placeholders.hide(sentences, lost)
        outputs, scores, is_cut = search(self.casing.as_sentence(shown))
        outputs = self.casing.in_style_of(sentences, outputs)
        texts, faults, lost = self._placeholders.restore(sentences, outputs, spans)
        texts = ops.replace(texts, ("^ +| +$", ""))
        is_empty = (faults < BROKEN) & ~ops.has(texts, rf"[\pL\pN{MARKS}]")
        # The user's words are better than none.
        return Drafts(ops.where(is_empty, sentences, texts), scores, is_cut, faults, lost)

    def _no_drafts(self, sentences: Array) -> Drafts:
        """Drafts that any translation is better than."""
        ops, zeros = self.ops, 0 * self.ops.length(sentences)
        nothing = ops.where(zeros > 0, "", "")
        return Drafts(nothing, ops.to_float(zeros), zeros > 0, zeros + BROKEN + 1, nothing)

    def _with_better(self, drafts: Drafts, rows: Array, new: Drafts) -> Drafts:
        """The drafts, with those of some rows replaced by new ones where these are better."""
        ops = self.ops
        old = Drafts(*(ops.take(each, rows) for each in drafts))
        is_choice = (old.fault < BROKEN) & (new.fault < BROKEN) & ~new.is_cut
        lengths = [self._length(ops.where(is_choice, each.text, "")) for each in (old, new)]
        is_fuller = old.is_cut | (lengths[1] > _CONVINCING_GAIN * lengths[0])
        is_better = (new.fault < old.fault) & (is_choice | (old.fault >= BROKEN))
        is_better = is_better | (is_choice & is_fuller)
        chosen = Drafts(*(ops.where(is_better, *pair) for pair in zip(new, old, strict=True)))
        chosen = chosen._replace(lost=new.lost)
        return Drafts(*(ops.put(a, rows, b) for a, b in zip(drafts, chosen, strict=True)))

    def _length(self, texts: Array) -> Array:
        return self.ops.to_float(cutting.length(self.ops, texts))
