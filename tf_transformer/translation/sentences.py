"""The one place where text is cut: into sentences, clauses and parts that a model can take.

Where the text is ambiguous it is left whole, since a model copes better with two sentences than
with half of one. A cut leaves a JOINT, at which `respace` later puts the space that the script of
the translation needs.
"""

from collections.abc import Callable

from tf_transformer.translation.arrays import Array, Arrays, Rule, any_of
from tf_transformer.translation.languages import UNSPACED
from tf_transformer.translation.spans import (
    CUT,
    GUARD,
    JOINT,
    MARKS,
    SPACE,
    TAG_MARKS,
    WORD_MARKS,
    Kind,
    marks,
)

Count = Callable[[Array], Array]  # gives each text's number of tokens

_OPEN, _CLOSE, _FLOATING = map(marks, (Kind.OPEN, Kind.CLOSE, Kind.FLOATING))
_CLOSERS = rf"(?:{SPACE}?»|{GUARD}?[\"'“‘«›”’)\]*_{_CLOSE}])*"
_OPENERS = rf"[^\pL\pN.,;:!?…，、；：{WORD_MARKS}]{{0,8}}"
_WORD_START = rf"(?:^|[\s\p{{Z}}\"“‘„«(\[¿¡{_OPEN}])"
# Something always follows these.
_LEADING = """mr mrs ms dr prof rev hon gen col capt lt sgt sen gov mt messrs mme mlle sra srta dra
    hr fr vs cf e.g i.e viz approx ca z.b d.h bzw vgl ggf inkl sog evtl p.ex"""
_BEFORE_A_NUMBER = """no nos nr fig figs eq vol ch chap sec art abs pp tel est
    jan feb mar apr jun jul aug sep sept oct nov dec"""
# These may end a sentence too, as may initials, so the next word decides.
_TRAILING = "etc inc ltd co corp bros jr sr st ave rd dept univ al usw mio mrd str"
_FIRST_WORDS = """A An The This That These Those There I You He She It We They My Your His Her Our
    Their But And So Then Now However If When What Why How Who Where In On Do Did Is Are Please Yes
    Der Die Das Ein Eine Ich Er Sie Es Wir Aber Dann Le La Les Je Il Elle Nous Mais El Los"""
# German writes ordinals with a full stop: "am 3. Oktober".
_BEFORE_AN_ORDINAL = "am im vom zum zur beim der die das den dem des seinem ihrem"
_GERMAN_MONTHS = (
    "Januar Februar März April Mai Juni Juli August September Oktober November Dezember"
)
# What follows a quotation without starting a sentence: “Who?” Tom asked.
_SPEECH_TAG = (
    r" ?(?:(?:[\pL.]+ ){1,2}(?:said|asked|shouted|replied|cried|answered|whispered)[.,]"
    r"|\pL{0,8}[说說问問道喊答叫][。，]|[的是と])"
)


def _words(words: str) -> str:
    return any_of(words.split())


def _spaced_end(first_letter: str) -> Rule:
    following = rf"{SPACE}+{_OPENERS}[{first_letter}\p{{Lo}}\pN{WORD_MARKS}]"
    return rf"([.!?…．]{_CLOSERS})({following})", rf"\1{CUT}\2"


_CLOSING_QUOTES = ('"([^"]*)"', rf'"\1{GUARD}"')
_OTHER_ENDS = [
    (rf"([。！？｡][。！？!?]*(?:[”’）)」』》】\]{_CLOSE}]|{GUARD}\")*)", rf"\1{CUT}"),
    (r"(\p{Han}[.!?])([!?]*)(\p{Han})", rf"\1\2{CUT}\3"),  # Chinese, typed with ASCII marks
    (rf"([{_FLOATING}])( \p{{Lu}})", rf"\1{CUT}\2"),  # people write an emoji for a full stop
    # In "Hello %s, you have mail", a model would take the name for the subject.
    (rf"^(\pL+ [{marks(Kind.POSITIONAL_NAME, Kind.NAME)}],)( )", rf"\1{CUT}\2"),
    (GUARD, ""),
]
# Each of these takes back cuts that are none. A GUARD stands for one that is still in doubt.
_NOT_ENDS = [
    (rf"((?i:{_WORD_START}{_words(_LEADING)})\.){CUT}", r"\1"),
    (rf"((?i:{_WORD_START}{_words(_BEFORE_A_NUMBER)})\.){CUT}({SPACE}+\d)", r"\1\2"),
    (rf"((?:{_WORD_START}(?i:{_words(_TRAILING)}|\p{{Latin}})|\.\pL)\.){CUT}", rf"\1{GUARD}"),
    (rf"{GUARD}({SPACE}+{_words(_FIRST_WORDS)}[ ,'’])", rf"{CUT}\1"),
    (GUARD, ""),
    (
        rf"((?:^|[{CUT}{marks(Kind.BREAK)}]|\b(?i:{_words(_BEFORE_AN_ORDINAL)}) )\s*\d\d?\.){CUT}",
        r"\1",
    ),
    (rf"(\d\.){CUT}( {_words(_GERMAN_MONTHS)})", r"\1\2"),
    (rf"(\.\.|…){CUT}({SPACE}+(?:I\b|[^\p{{Lu}}\s]))", r"\1\2"),
    (rf"([\"”’」』)）]){CUT}({_SPEECH_TAG})|(》){CUT}", r"\1\2\3"),
]
# The best place to cut a long sentence is the last match of the first of these that has one.
_PLACES = [
    r"[;:.!?][\"”’]? |[；：。！？][”’」』]?",
    r",[\"”’]? |[，、][”’」』]?| [-–] |—",
    r"[^\d\s] ",
    r"[^\d.,万亿]",
    ".",
]
_CLAUSE_END = r"([,;:] |[，；：])"
_SHORTEST_CLAUSE = 8  # as `length` counts

_SYMBOLS = rf"[^\pL\pN\pM\p{{Sc}}%\s\p{{Z}}.,;:!?\"'“”‘’«»()（）{CUT}{JOINT}{MARKS}]"
_BULLET = rf"{_SYMBOLS}+{SPACE}|•|\(?(?:\d{{1,3}}[.)]|[a-z]\)){SPACE}|\d{{1,3}}、"
_PAIRED = [('"“«„「『', '"”»“」』'), ("(（", ")）"), (_OPEN, _CLOSE)]
# A text begins and ends with a CUT, and these move the two inwards to the sentence itself.
_TRIM = [
    (rf"^([^{CUT}]*){CUT}((?:{SPACE}|[{_FLOATING}]|{_BULLET})+)", rf"\1\2{CUT}"),
    (rf"^([^{CUT}]*){CUT}([->#]+)(\pL)", rf"\1\2{CUT}\3"),
    (rf"((?:{SPACE}|[{JOINT}{_FLOATING}]| {_SYMBOLS}+)+){CUT}([^{CUT}]*)$", rf"{CUT}\1\2"),
]
_UNWRAP = [(rf"{CUT}(['‘])([^{CUT}]*[.!?。！？])(['’]){CUT}", rf"\1{CUT}\2{CUT}\3")]
for _opening, _closing in _PAIRED:  # around the sentence, or one half of the pair at its edge
    _inside = f"([^{_opening}{_closing}{CUT}]*)"
    _UNWRAP += [
        (rf"{CUT}([{_opening}]){_inside}([{_closing}][.!?。]?)?{CUT}", rf"\1{CUT}\2{CUT}\3"),
        (rf"{CUT}{_inside}([{_closing}]){CUT}", rf"{CUT}\1{CUT}\2"),
    ]

_AFTER = rf"[\"'”’)）」』*{_CLOSE}]*"
_SPACING = [
    (rf"( ?){JOINT}+( ?){JOINT}*([{_CLOSE}]*)", rf"\3{JOINT}\1\2"),
    # A full-width mark brings its own space, and Chinese words need none.
    (rf"([。！？｡，、；：]{_AFTER}){JOINT} ?([^\s{_FLOATING}])", r"\1\2"),
    (rf"([{UNSPACED}][.,!?…]*{_AFTER}){JOINT} ?([\"'“‘({TAG_MARKS}]*[{UNSPACED}])", r"\1\2"),
    (rf"([{UNSPACED}]){JOINT}([^ ])", r"\1\2"),
    (rf"([^\s\p{{Z}}{marks(Kind.BREAK)}]){JOINT}([{_FLOATING}])(\pL)", r"\1 \2 \3"),
    # Twice, since two matches cannot share a character.
    *2 * [(rf"([^\s\p{{Z}}]){JOINT}([^\s\p{{Z}}.,;:!?)，。{marks(Kind.BREAK)}])", r"\1 \2")],
    (JOINT, ""),
]


def split_sentences(ops: Arrays, texts: Array) -> Array:
    """Puts a JOINT and a CUT after each sentence of a text.

    >>> from tf_transformer.translation.arrays import NUMPY
    >>> (text,) = split_sentences(NUMPY, NUMPY.texts(["Dr. Li paid $3.50. Enough? 够了。谢谢"]))
    >>> text.split(JOINT + CUT)
    ['Dr. Li paid $3.50.', ' Enough?', ' 够了。', '谢谢']
    """

    def split(texts: Array) -> Array:
        texts = ops.replace(texts, _CLOSING_QUOTES)
        # In a text without capitals, a small letter may begin a sentence.
        usual, small = (ops.replace(texts, _spaced_end(case)) for case in (r"\p{Lu}", r"\p{Ll}"))
        texts = ops.where(ops.has(texts, r"\p{Lu}|[\p{Han}]"), usual, small)
        return ops.replace(texts, *_OTHER_ENDS, *_NOT_ENDS, (f"{CUT}$", ""), (CUT, JOINT + CUT))

    return ops.change_some(
        ops.has(texts, rf"[.!?…．。！？｡{_FLOATING}].|[{WORD_MARKS}],"), split, texts
    )


def pieces_of(ops: Arrays, texts: Array, rows: Array) -> tuple[Array, Array]:
    """Splits texts at their CUTs. Each piece inherits the row of its text."""
    pieces, own_rows = ops.split(texts, CUT)
    return pieces, ops.take(rows, own_rows)


def cut_long(
    ops: Arrays, texts: Array, rows: Array, count: Count, limit: int
) -> tuple[Array, Array]:
    """Halves texts until each has fewer tokens than the limit, and returns them with their rows."""

    def halve(texts: Array) -> Array:
        # A cut near either end would leave nearly all of the length in one half.
        lengths = ops.length(texts)
        start, end = lengths * 3 // 10, (lengths * 7 + 5) // 10
        bounds = (0 * lengths, start), (start, end), (end, lengths)
        head, middle, tail = (ops.substring(texts, *each) for each in bounds)
        places = "|".join(f".*(?:{place})" for place in _PLACES)
        return head + ops.replace(middle, (rf"(?s)^((?:{places})\pM*)", rf"\1{JOINT}{CUT}")) + tail

    def are_long(pieces: tuple[Array, Array]) -> Array:
        # Counting is slow, and a character of printable ASCII is one token at most.
        is_short = (ops.length(pieces[0]) < limit - 2) & ~ops.has(pieces[0], "[^ -~]")
        texts = ops.where(is_short, "", pieces[0])
        texts = ops.replace(texts, (f"[{WORD_MARKS}]", "30"), (f"[{MARKS}{JOINT}]", ""))
        texts = ops.where(texts == ops.upper(texts), ops.lower(texts), texts)  # as it will be shown
        return (count(texts) >= limit) & (ops.length(pieces[0]) > 3)

    def cut(pieces: tuple[Array, Array]) -> tuple[Array, Array]:
        return pieces_of(ops, ops.change_some(are_long(pieces), halve, pieces[0]), pieces[1])

    return ops.while_any(are_long, cut, (texts, rows))


def trim(ops: Arrays, texts: Array) -> tuple[Array, Array, Array]:
    """What stands before each sentence, the sentence, and what follows it.

    Spaces, bullets, and the quotes or brackets around a sentence are no part of it.
    """
    texts = ops.replace(CUT + texts + CUT, *_TRIM)
    edges = "".join(opening + closing for opening, closing in _PAIRED) + "'‘"
    texts = ops.change_some(
        ops.has(texts, f"{CUT}[{edges}]|[{edges}]{CUT}"),
        lambda texts: ops.replace(texts, *_UNWRAP, *_TRIM, *_UNWRAP),
        texts,
    )
    pieces, _ = ops.split(texts, CUT)
    return pieces[::3], pieces[1::3], pieces[2::3]


def split_clauses(ops: Arrays, sentences: Array) -> Array:
    """Puts two CUTs after each comma, colon and semicolon, unless a clause would be too short."""
    count = ops.size(sentences)
    parts, rows = ops.split(ops.replace(sentences, (_CLAUSE_END, rf"\1{CUT}")), CUT)
    is_short = length(ops, parts) < _SHORTEST_CLAUSE
    # A short part joins the next one, or if it is the last, the one before it.
    texts = ops.join(parts + ops.where(is_short, GUARD, CUT), rows, count)
    texts = ops.replace(texts, (f"{CUT}([^{CUT}]*{GUARD})$", r"\1"), (f"{GUARD}|{CUT}$", ""))
    return ops.replace(texts, (CUT, CUT + CUT))


def length(ops: Arrays, texts: Array) -> Array:
    """A length that translation roughly keeps: a Chinese character counts as three letters."""
    return ops.count(texts, rf"\pL{WORD_MARKS}") + 2 * ops.count(texts, rf"\p{{Han}}{WORD_MARKS}")


def respace(ops: Arrays, texts: Array) -> Array:
    """Gives each JOINT the space that the scripts on its two sides need."""
    return ops.change_some(ops.has(texts, JOINT), lambda some: ops.replace(some, *_SPACING), texts)
