"""Capitals and final punctuation: the model gets an ordinary sentence, and the user their style."""

from tf_transformer.translation.arrays import Array, Arrays
from tf_transformer.translation.languages import UNSPACED, is_unspaced
from tf_transformer.translation.lexicon import FULL_WIDTH, Lexicon
from tf_transformer.translation.sentences import Count
from tf_transformer.translation.spans import find

_PUNCTUATION = r"\s.,;:!?…。，、；：！？"
_FINISHED = rf"[^{_PUNCTUATION}] ?[.!?。！？][\"'”’」』)）]*$"
_ODD_ENDING = r"(?:[,;:…，、；：]|[.,!?。，！？][.!?。！？])$"
_ENDING = rf"(.*[^{_PUNCTUATION}])?(.*)"
_FIRST_WORD = r"([\"'“‘(¿¡]*)([\p{Lu}\p{Ll}]?)([\p{Lu}\p{Ll}]*)(.*)"
_WORD = r"[\pL\pM\d]+(?:['’]\pL+)*"
_PRONOUN = "[我你您他她](?:[^的们]|们[^的])"
_QUESTION = "[吗呢]$|什么|怎么|多少|[谁哪]"


class Casing:
    """The steps for one pair of languages. Each `Count` gives that side's numbers of tokens."""

    def __init__(
        self, ops: Arrays, source: Lexicon, target: Lexicon, counts: tuple[Count, Count]
    ) -> None:
        self._ops, self._source, self._target = ops, source, target
        self._count_source, self._count_target = counts

    def is_shouted(self, texts: Array) -> Array:
        """Whether each sentence is all in capitals."""
        has = self._ops.has
        return has(texts, r"\p{Lu}.*\p{Lu}") & ~has(texts, r"[\p{Ll}\p{Lo}]")

    def truecase(self, texts: Array) -> Array:
        """Gives words their usual case, in a sentence of capitals, title case or lower case."""
        ops = self._ops
        if is_unspaced(self._source.language):
            return texts
        if not self._source.has_capitals:
            return texts
        is_odd = ~ops.has(texts, r"\p{Lu}") | ops.has(texts, r"\p{Lu}{3}") | self._is_title(texts)
        return ops.change_some(is_odd | self.is_shouted(texts), self._recase, texts)

    def _is_title(self, texts: Array) -> Array:
        has = self._ops.has
        is_heading = has(texts, r"^\PL*\p{Lu}.* \p{Lu}\p{Ll}") & ~has(texts, r" \p{Ll}{5}|[.!?]$")
        is_sentence = has(texts, r"(?: \p{Lu}\S*){3}") & ~has(texts, r"(?:^| )\p{Ll}")
        return is_heading | is_sentence

    def _recase(self, texts: Array) -> Array:
        ops, count = self._ops, self._count_source
        pieces, rows, is_word = find(ops, texts, _WORD)
        stem, ending = ops.groups(pieces, "([^'’]*)(.*)")  # the 't of don't is no word
        lower, is_capitals = ops.lower(stem), ops.has(stem, r"^\p{Lu}{2,}$")
        usual = ops.look_up(lower, self._source.usual_case, lower)
        tokens, letters = count(usual), ops.length(stem)
        is_shouted, is_small = self.is_shouted(texts), ~ops.has(texts, r"\p{Lu}")
        # A word that the tokeniser cuts small may be a name or an acronym, and keeps its capitals.
        is_spelled_out = ops.where(letters > 3, 3 * tokens >= 2 * letters, tokens >= letters)
        is_acronym = is_capitals & (tokens > 1) & is_spelled_out
        is_name = (tokens > 2) & (count(stem) <= tokens)
        is_stressed = is_capitals & (letters > 2) & (tokens == 1) & (count(stem) > 1)
        changes = is_stressed | (ops.take(is_shouted | is_small, rows) & ~is_acronym)
        changes |= ops.take(self._is_title(texts), rows) & ~is_capitals & ~is_name
        pieces = ops.where(
            is_word & changes & ~ops.has(stem, r"\d"), usual + ops.lower(ending), pieces
        )
        recased = ops.join(pieces, rows, ops.size(texts))
        # A sentence that began in lower case still does, so that its translation will.
        before, first, word, rest = ops.groups(recased, _FIRST_WORD)
        began_small = ops.has(texts, r"^\PL*\p{Ll}")
        return before + ops.where(began_small, ops.lower(first), ops.upper(first)) + word + rest

    def with_chinese_stop(self, texts: Array) -> Array:
        """Finishes a Chinese sentence, so that its translation has a stop. A label gets none."""
        ops = self._ops
        if not self._source.knows("。"):
            return texts
        lacks_stop = ops.has(texts, r"..\p{Han}$") & ops.has(texts, _PRONOUN)
        return texts + ops.where(lacks_stop, ops.where(ops.has(texts, _QUESTION), "？", "。"), "")

    def as_sentence(self, texts: Array) -> Array:
        """Texts with a capital and one stop, as in a corpus. A phrase without a stop gains none."""
        ops = self._ops
        if self._source.has_capitals:
            texts = ops.change_some(ops.has(texts, r"^\PL*\p{Ll}"), self._with_capital, texts)
        else:
            texts = ops.lower(texts)
        return ops.change_some(ops.has(texts, _ODD_ENDING), self._with_stop, texts)

    def _with_capital(self, texts: Array) -> Array:
        """But not in a form that the model has seldom seen."""
        ops, count = self._ops, self._count_source
        before, first, word, rest = ops.groups(texts, _FIRST_WORD)
        is_known = count(ops.upper(first) + word) <= count(first + word)
        return before + ops.where(is_known, ops.upper(first), first) + word + rest

    def _with_stop(self, texts: Array) -> Array:
        ops = self._ops
        body, ending = ops.groups(texts, _ENDING)
        stops = "？。" if self._source.knows("。") and is_unspaced(self._source.language) else "?."
        stop = ops.where(ops.has(ending, "[?？]"), *stops)
        return body + ops.where(ops.has(ending, "^[:：]$"), "", stop)  # a colon ends a label

    def in_style_of(self, sources: Array, outputs: Array) -> Array:
        """Undoes `as_sentence` in the translations."""
        ops = self._ops
        began_small = ops.has(sources, r"^[\"'“‘(¿¡]*\p{Ll}") & ~ops.has(sources, f"[{UNSPACED}]")
        outputs = ops.if_any(
            began_small,
            lambda texts: ops.where(began_small, self.without_capital(texts, sources), texts),
            outputs,
        )
        is_phrase = ~ops.has(sources, _FINISHED)
        return ops.if_any(
            is_phrase,
            lambda texts: ops.where(is_phrase, self._as_phrase(texts, sources), texts),
            outputs,
        )

    def _as_phrase(self, outputs: Array, sources: Array) -> Array:
        ops = self._ops
        if is_unspaced(self._source.language) and self._target.has_capitals:
            before, first, word, rest = ops.groups(outputs, _FIRST_WORD)
            first = ops.where(word == ops.lower(word), ops.upper(first), first)  # unlike iPhone
            outputs = before + first + word + rest
        ending = self.native_punctuation(ops.groups(sources, _ENDING)[1])
        return ops.groups(outputs, _ENDING)[0] + ending

    def without_capital(self, outputs: Array, sources: Array) -> Array:
        """Translations that begin in lower case, unless their first word always has a capital."""
        ops, target = self._ops, self._target
        if target.language == "de":  # where every noun has one
            return outputs
        before, first, word, rest = ops.groups(outputs, _FIRST_WORD)
        lower = ops.lower(first) + word
        is_common = self._count_target(lower) <= self._count_target(first + word)
        is_common &= ops.look_up(lower, target.usual_case, "") == ""
        # "Merci" mostly begins a sentence, so by the vocabulary alone it would pass for a name.
        source_first = ops.groups(sources, r"\PL*(\pL*).*")[0]
        has_no_name = ~ops.has(sources, r"[\p{Lu}\p{Lo}]") & ~self._is_name(source_first)
        is_common |= has_no_name & (ops.look_up(lower, target.proper_nouns, "") == "")
        first = ops.where(is_common & (word == ops.lower(word)), ops.lower(first), first)
        return before + first + word + rest

    def _is_name(self, words: Array) -> Array:
        return self._ops.look_up(words, self._source.usual_case, "") != ""

    def native_punctuation(self, texts: Array) -> Array:
        """Punctuation in the width that goes with the target's script."""
        if is_unspaced(self._target.language):
            rules = [(rf" ?\{narrow} ?", wide) for narrow, wide in FULL_WIDTH.items()]
            return self._ops.replace(texts, (r"\.\.+", "……"), *rules)
        if self._target.language is None and self._target.knows("。"):
            return texts
        forms = {wide: narrow for narrow, wide in FULL_WIDTH.items()}
        forms |= dict(zip("、（）「」『』", ",()“”“”", strict=True))
        return self._ops.normalize(texts, {ord(wide): narrow for wide, narrow in forms.items()})
