"""Carries a sentence's spans, quantities and names through the model, and checks the result.

A model is first shown numbers and names as they are, since grammar needs them for "1 book". Code
and addresses it sees as placeholders. On a second try, what it lost is a placeholder too. A model
that was trained on placeholder tokens is made to copy them by the search. Any other model gets
stand-ins that most can carry to the right place, such as "Tom" and "37".
"""

from functools import cached_property
from typing import NamedTuple

from tf_transformer.text.subwords import NAME_PLACEHOLDERS, NUMBER_PLACEHOLDERS, PLACEHOLDERS
from tf_transformer.translation.arrays import Array, Arrays, any_of
from tf_transformer.translation.languages import UNSPACED, is_unspaced, letters_of
from tf_transformer.translation.lexicon import Lexicon
from tf_transformer.translation.number_words import (
    scale_words,
    small_numbers,
    spellings,
)
from tf_transformer.translation.quantities import Quantities
from tf_transformer.translation.sentences import Count
from tf_transformer.translation.spans import (
    CUT,
    GUARD,
    JOINT,
    MARKS,
    NOT_PROSE,
    WORD_MARKS,
    Kind,
    Pieces,
    find,
    marks,
    without_guards,
)

# Each name as it is shown, then in Chinese, then as other languages may give it back.
_NAMES = [
    ("Tom", "汤姆", "Том"),
    ("Mary", "玛丽", "Marie", "Maria", "Мэри"),
    ("Boston", "波士顿", "Бостон"),
    ("London", "伦敦", "Londres", "Londra", "Лондон"),
]
_NAME_KEYS = {spelling: names[0] for names in _NAMES for spelling in names}
_ANY_NAME = any_of(_NAME_KEYS)
_MADE_UP_NAMES = ["Zo", "Ko", "Taz", "Ki", "Zu", "Kim", "Zak", "Xu"]
_NUMBERS = ["37", "24", "45", "18", "53", "32", "29", "56"]
_RANKS = len(NAME_PLACEHOLDERS)
# Marks that stand together, as in "%s/%d", share one placeholder with the quotes around them.
_RUN = rf"[{WORD_MARKS}](?:[/:.×x=_-]?[{WORD_MARKS}])*"
_MARKED = rf"'{_RUN}'|\"{_RUN}\"|“{_RUN}”|{_RUN}"
_COUNT_MARK = f"^[{marks(Kind.COUNT, Kind.POSITIONAL_COUNT)}]$"
_NOT_POSITIONAL = f"[^{marks(Kind.POSITIONAL_COUNT, Kind.POSITIONAL_NAME)}]+"
_MONTH = r"\d\d? ?[月월]"  # a month in words has digits in Chinese, and they are no invention
# Two numbers that touched would read as one. The rule comes twice, for a digit between two others.
_NUMBERS_APART = [(rf"(\d){JOINT}+(\d)", r"\1 \2")] * 2 + [(JOINT, "")]
# A few letters that touch a restored ordinal are the model's own ending, as in "22ième" or "22edd".
_ONE_ENDING = [
    (rf"(\dth){JOINT}\p{{Latin}}{{1,4}}($|\P{{Latin}})", r"\1\2"),
    (rf"(\dth){JOINT}(\p{{Latin}})", r"\1 \2"),
]
_SHORT_SENTENCE = 70  # characters
_PERCENT = r"%|(?i:p[eou]+r ?c[ie]+nt|pro[cz]ent)|百分|成|折"
_DOLLARS = r"\$|(?i:dollar)|美元"
_LARGE_VOCABULARY = 20_000  # such a model has had the data to learn to spell names itself
# A small model garbles these parts of an amount, and the right amount is put back in any case.
_EASIER = [(r" ?[^\P{Sc}$]", ""), ("[Tt]rillion", "billion"), ("^[−–]", "-")]


# How much is wrong with a translation: nothing, a missing name, or a span that is missing or extra.
WHOLE, LACKS_A_NAME, BROKEN = range(3)


class Spans(NamedTuple):
    """What each sentence's translation must hold exactly once."""

    row: Array  # the index of its sentence
    key: Array  # what it is known by in the model's output
    typed: Array
    output: Array  # what takes its place there
    is_quantity: Array
    is_name: Array  # a rare word, which is better copied but need not be
    has_affix: Array  # whether the output has its own unit, currency or ending


class Placeholders:
    """The steps for one model. `is_trained` says whether it knows the placeholder tokens."""

    def __init__(
        self, ops: Arrays, source: Lexicon, target: Lexicon, count: Count, is_trained: bool
    ) -> None:
        self._ops, self._source, self._target, self._count = ops, source, target, count
        self.quantities = Quantities(ops, source.language, target.language)
        self._is_trained = is_trained

    def find(self, sentences: Array) -> Pieces:
        """Cuts sentences around their marks, quantities and rare names."""
        ops = self._ops
        name = r"\p{Latin}{2,}" if is_unspaced(self._source.language) else r"\p{Lu}[\p{Latin}]+"
        prepared = ops.change_some(ops.has(sentences, r"\d"), self.quantities.prepare, sentences)
        pieces = find(ops, prepared, f"{_MARKED}|{self.quantities.pattern}|{name}")
        is_word = pieces.is_span & ops.has(pieces.text, r"^\p{Latin}+$")

        def without_common_words(is_span: Array) -> Array:
            indices = ops.true_indices(is_word)
            words, rows = ops.take(pieces.text, indices), ops.take(pieces.row, indices)
            # The first word of a sentence has a capital whatever it is.
            is_first = ops.take(ops.occurrence(pieces.row), indices) == 1
            is_first = is_first & (ops.take(pieces.text, indices - 1) == "")
            is_short = ops.take(ops.length(sentences), rows) < _SHORT_SENTENCE
            return ops.put(is_span, indices, self._is_name(words, is_first, is_short))

        return pieces._replace(is_span=ops.if_any(is_word, without_common_words, pieces.is_span))

    def _is_name(self, words: Array, is_first: Array, is_in_short_sentence: Array) -> Array:
        """Whether the tokeniser cuts each word so small that the model can only copy it."""
        ops, source = self._ops, self._source
        tokens, lower_tokens = self._count(words), self._count(ops.lower(words))
        tokens = ops.to_float(ops.where(lower_tokens < tokens, lower_tokens, tokens))
        # The most letters in a token of a name. In a short sentence a model needs less help.
        most = ops.take(
            [3.0, 2.4, 2.0, 1.5], 2 * ops.to_int(is_first) + ops.to_int(is_in_short_sentence)
        )
        if source.size > _LARGE_VOCABULARY or source.language == "de":  # where nouns have capitals
            most = 1.5
        elif is_unspaced(source.language):
            most = 3.0
        elif self._is_trained and letters_of(self._target.language) not in (r"\p{Latin}", r"\pL"):
            most = 1.5  # a name in the target's script, as 柏林 is Berlin, would look lost
        letters = ops.to_float(ops.length(words))
        is_rare = (tokens > 1) & (letters <= most * tokens) & (~is_first | (letters > 3))
        return is_rare & (ops.look_up(words, source.translated_names, "") == "")

    def hide(self, sentences: Array, lost: Array) -> tuple[Array, Spans]:
        """What the model is shown for each sentence, and the spans that must come back.

        `lost` has for each sentence the spans that an earlier try lost, with a CUT after each.
        """
        ops = self._ops
        pieces, rows, is_span = self.find(sentences)
        indices = ops.true_indices(is_span)
        typed, row = ops.take(pieces, indices), ops.take(rows, indices)
        is_quantity = ops.has(typed, r"\p{Nd}")
        is_marked = ops.has(typed, f"[{WORD_MARKS}]")
        was_lost = self.is_among(typed, row, lost)
        is_hidden = is_marked | was_lost
        rank = ops.occurrence(ops.where(is_hidden, row, -1)) % _RANKS
        hidden, hidden_keys = self._stand_ins(typed, rank, is_marked & was_lost)
        keys = ops.change_some(is_quantity & ~is_hidden, self.quantities.keys, typed)
        spans = Spans(
            row,
            ops.where(is_hidden, hidden_keys, keys),
            typed,
            without_guards(ops, ops.change_some(is_quantity, self.quantities.write, typed)),
            is_quantity,
            ~is_quantity & ~is_marked,
            is_quantity & self.quantities.has_affix(typed),
        )
        visible = typed
        if self._source.size <= _LARGE_VOCABULARY:
            visible = ops.change_some(is_quantity, lambda some: ops.replace(some, *_EASIER), typed)
        # A JOINT on each side becomes a space if the placeholder would else touch a word.
        shown = ops.put(pieces, indices, ops.where(is_hidden, JOINT + hidden + JOINT, visible))
        spacing = [
            (rf"{JOINT} ([{UNSPACED}])|([{UNSPACED}]) {JOINT}", r"\1\2"),
            (rf"{JOINT}([{UNSPACED}])|([{UNSPACED}]){JOINT}", r"\1\2"),
            (rf"([\pL\pN{PLACEHOLDERS}]){JOINT}+([\pL\pN{PLACEHOLDERS}])", r"\1 \2"),
            (rf"([{PLACEHOLDERS}]){JOINT}+([\pL\pN{PLACEHOLDERS}])", r"\1 \2"),
            (f"[{GUARD}{JOINT}]|^ +| +$", ""),
        ]
        return ops.replace(ops.join(shown, rows, ops.size(sentences)), *spacing), spans

    def is_among(self, spans: Array, rows: Array, lost: Array) -> Array:
        """Whether each span is one of those that its sentence has lost."""
        ops, (lost_spans, lost_rows) = self._ops, self._ops.split(lost, CUT)
        return ops.index_in(_in_row(ops, rows, spans), _in_row(ops, lost_rows, lost_spans)) >= 0

    def _stand_ins(self, spans: Array, rank: Array, is_second_try: Array) -> tuple[Array, Array]:
        """What the model is shown for each span if it is hidden, and the key of that."""
        ops = self._ops
        is_number = ops.has(spans, rf"\p{{Nd}}|{_COUNT_MARK}")
        if self._is_trained:
            tokens = (ops.take([*each], rank) for each in (NUMBER_PLACEHOLDERS, NAME_PLACEHOLDERS))
            return (shown := ops.where(is_number, *tokens)), shown
        number = ops.take(_NUMBERS, (rank + ops.to_int(is_second_try)) % _RANKS)
        number = ops.where(self.quantities.is_time(spans), "2:" + number, number)
        column = 1 if self._source.language == "zh" else 0
        name = ops.take([names[column] for names in _NAMES] + _MADE_UP_NAMES, rank)
        name = ops.where(is_second_try, ops.take(_MADE_UP_NAMES, rank), name)
        shown = ops.where(is_number, number, name)
        return shown, ops.look_up(shown, _NAME_KEYS, ops.replace(shown, (":", "")))

    def restore(self, sentences: Array, outputs: Array, spans: Spans) -> tuple[Array, Array, Array]:
        """The outputs with their spans in place, each one's fault, and what `hide` calls `lost`."""
        ops, count = self._ops, self._ops.size(sentences)
        outputs = self._without_inventions(outputs)
        has_spans = ops.sum_by_row(spans.row >= 0, spans.row, count) > 0

        def put_back(_: object) -> tuple[Array, Array, Array]:
            texts, *rest = self._put_back(sentences, ops.where(has_spans, outputs, ""), spans)
            return ops.where(has_spans, self.quantities.with_ordinal_endings(texts), outputs), *rest

        nothing = ops.where(has_spans, "", "")
        as_they_are = outputs, WHOLE * ops.to_int(has_spans), nothing
        texts, faults, lost = ops.if_any(has_spans, put_back, as_they_are)
        return self._without_syntax(texts, sentences), faults, lost

    def _put_back(
        self, sentences: Array, outputs: Array, spans: Spans
    ) -> tuple[Array, Array, Array]:
        ops, count = self._ops, self._ops.size(sentences)
        pieces, rows, is_found = self._find_in_outputs(outputs, sentences)
        indices = ops.true_indices(is_found)
        found, row = ops.take(pieces, indices), ops.take(rows, indices)
        before, keys, after, is_number = self._read(found)

        def by_row(flags: Array, rows: Array) -> Array:
            return ops.sum_by_row(flags, rows, count)

        def numbered(keys: Array) -> Array:
            return keys + " " + ops.to_text(ops.occurrence(keys))

        # A word counts only if its sentence wants it, and has not got it in digits.
        wanted, keys = _in_row(ops, spans.row, spans.key), _in_row(ops, row, keys)
        is_wanted = ops.index_in(keys, wanted) >= 0
        in_digits = ops.index_in(keys, ops.where(is_number, keys, "")) >= 0
        counts = is_number | (is_wanted & ~in_digits)
        wanted, keys = numbered(wanted), numbered(ops.where(counts, keys, ""))
        match, is_missing = ops.index_in(keys, wanted), ops.index_in(wanted, keys) < 0
        # "Twenty" may well become 20, so a sentence with numbers in words may gain some in digits.
        may_gain = ops.has(sentences, self._number_word)
        is_extra = counts & (match < 0) & (is_wanted | ~ops.take(may_gain, row))

        # A name that was shown as it is may come twice.
        names = ops.where(spans.is_name & (spans.key == spans.typed), spans.key, "")
        is_extra = is_extra & (
            ops.index_in(_in_row(ops, row, found), _in_row(ops, spans.row, names)) < 0
        )
        lacks_span = is_missing & ~spans.is_name

        # If one number is wrong, as 12万 is for 12 million, the right one takes its place.
        missing, extra = by_row(lacks_span, spans.row), by_row(is_extra, row)
        is_mended = (missing == 1) & (by_row(is_missing & spans.is_quantity, spans.row) == 1)
        is_mended &= (extra == 1) & (by_row(is_extra & is_number & ~is_wanted, row) == 1)
        lone = ops.index_in(row, ops.where(lacks_span, spans.row, -1))
        match = ops.where(is_extra & ops.take(is_mended, row), lone, match)

        chosen = ops.where(match < 0, 0, match)
        new = ops.take(spans.output, chosen)
        with_affixes = before + new + after
        if self._source.language == "en":  # a model has mostly seen billions of dollars
            is_invented = ~ops.take(ops.has(sentences, r"(?i)\$|dollar|usd|buck"), row)
            with_affixes = ops.where(is_invented & ops.has(after, _DOLLARS), new, with_affixes)
        # An ordinal has no unit, so the "livre" of "22 livre" is a book, and it stays.
        new = ops.where(ops.has(new, r"\dth$") & (after != ""), new + JOINT + after, new)
        new = ops.where(ops.take(spans.has_affix, chosen), new, with_affixes)
        texts = ops.join(
            ops.put(pieces, indices, ops.where(match < 0, found, JOINT + new + JOINT)), rows, count
        )
        texts = ops.replace(texts, (JOINT + JOINT, " "), (GUARD, ""), *_ONE_ENDING, *_NUMBERS_APART)
        is_lost = (missing + extra > 0) & ~is_mended
        old, new = (ops.replace(each, (_NOT_POSITIONAL, "")) for each in (sentences, texts))
        if not self._is_trained:  # shown Tom, a model may well bring Mary along
            is_stand_in = (spans.key != spans.typed) & ops.has(spans.key, _ANY_NAME)
            has_name = ops.has(texts, _ANY_NAME) & ~ops.has(sentences, _ANY_NAME)
            is_lost = is_lost | (has_name & (by_row(is_stand_in, spans.row) > 0))
        is_lost = is_lost | (old != new)
        lacks_name = by_row(is_missing & spans.is_name, spans.row) > 0
        faults = ops.where(is_lost, BROKEN, ops.where(lacks_name, LACKS_A_NAME, WHOLE))
        # If nothing is missing from a broken translation, any span may have misled the model.
        is_suspect = ops.take(is_lost & (missing == 0), spans.row) & ~spans.is_name
        if self._is_trained:  # or the second try would often lose another name
            is_suspect = is_suspect | (ops.take(lacks_name, spans.row) & spans.is_name)
        lost = ops.where(is_missing | is_suspect, spans.typed + CUT, "")
        return texts, faults, ops.join(lost, spans.row, count)

    def _find_in_outputs(self, outputs: Array, sentences: Array) -> Pieces:
        """Cuts outputs around all that could be a span: placeholders, quantities and words."""
        ops, quantities = self._ops, self.quantities
        outputs = ops.change_some(
            ops.has(outputs, r"\d"),
            lambda some: ops.replace(some, *quantities.target.rules),
            outputs,
        )
        words = rf"\p{{Latin}}+|{_ANY_NAME}"
        pattern = rf"[{PLACEHOLDERS}]|{_MONTH}|{quantities.translated}|{words}"
        texts = ops.surround(outputs, pattern, CUT)

        def with_dates(texts: Array) -> Array:
            dated = ops.surround(outputs, f"{quantities.translated_date}|{pattern}", CUT)
            return ops.where(has_date, dated, texts)

        has_date = ops.has(sentences, _MONTH) & quantities.has_dates
        pieces, rows = ops.split(ops.if_any(has_date, with_dates, texts), CUT)
        return Pieces(pieces, rows, ops.occurrence(rows) % 2 == 1)

    def _read(self, found: Array) -> tuple[Array, Array, Array, Array]:
        """Each one's affixes, its key, and whether it is a number in digits or a placeholder."""
        ops, quantities = self._ops, self.quantities
        has_digits = ops.has(found, r"\p{Nd}") & ~ops.has(found, f"^{_MONTH}$")
        before, core, after = ops.groups(found, quantities.translated)
        keys = ops.look_up(
            ops.lower(core), quantities.translated_words, quantities.target.key(core)
        )
        keys = ops.where(core == "", ops.look_up(found, _NAME_KEYS, found), keys)
        if quantities.has_dates:
            (month,) = ops.groups(found, quantities.translated_date)
            keys = ops.look_up(month, quantities.translated_months, keys)
        return before, keys, after, has_digits | ops.has(found, f"[{PLACEHOLDERS}]")

    def _without_inventions(self, outputs: Array) -> Array:
        """Outputs less anything that could pass for a span, or would break a line."""
        ops = self._ops
        invented = rf"{NOT_PROSE}|[{CUT}{GUARD}{JOINT}{MARKS}]|[^\P{{Cc}}{PLACEHOLDERS}]"
        invented += r"|[\p{Zl}\p{Zp}\x{FFFD}\x{1F000}-\x{1FAFF}]"  # the last are emoji
        if not self._is_trained:
            invented += f"|[{PLACEHOLDERS}]"
        outputs = ops.replace(outputs, (r"(\d ?%)([A-Za-z])", r"\1 \2"))  # 20%GDP has no %G
        # Taking one out can join the halves of another.
        return ops.while_any(
            lambda texts: ops.has(texts, invented),
            lambda texts: ops.replace(texts, (f" ?(?:{invented}) ?", " ")),
            outputs,
        )

    def _without_syntax(self, texts: Array, sentences: Array) -> Array:
        """A program would read these as the start of a placeholder or a tag."""
        ops = self._ops

        def removed(texts: Array) -> Array:
            percent = ops.replace(texts, (r"(\d\p{Zs}?%)|%", r"\1"))
            percent = ops.where(
                ops.has(sentences, _PERCENT), percent, ops.replace(texts, ("%", JOINT))
            )
            texts = ops.where(ops.has(sentences, r"(?:^|[^\d ]|\D )%"), texts, percent)
            texts = ops.where(
                ops.has(sentences, "[{}<>`]"), texts, ops.replace(texts, ("[{}<>`]", JOINT))
            )
            return ops.replace(texts, (f"[{PLACEHOLDERS}]", JOINT), *_NUMBERS_APART)

        return ops.if_any(ops.has(texts, f"[%{{}}<>`{PLACEHOLDERS}]"), removed, texts)

    def without_invented_numbers(self, sources: Array, outputs: Array) -> Array:
        """The parts of a sentence that have no number must not gain one."""
        ops = self._ops
        has_number = ops.has(sources, rf"\p{{Nd}}|{self._number_word}")
        rule = rf"({_MONTH})| ?\p{{Nd}}+(?:[.,:]\p{{Nd}}+)*", r"\1"
        return ops.where(has_number, outputs, ops.replace(outputs, rule))

    @cached_property
    def _number_word(self) -> str:
        """A pattern for a source's number in words. One is often just an article."""
        language = self._source.language
        if is_unspaced(language):
            return "[二两三四五六七八九十百千]|(?:^|[^\\d])[万亿]"
        words = [word for word, value in small_numbers(language).items() if value > 1]
        words += [word for n in range(1, 32) for word in spellings(n, language, ordinal=True)]
        return rf"(?i:\b{any_of(words)}\b|\pL {any_of(scale_words(language))})"


def _in_row(ops: Arrays, rows: Array, texts: Array) -> Array:
    """Texts that equal each other only within one sentence."""
    return ops.to_text(rows) + " " + texts
