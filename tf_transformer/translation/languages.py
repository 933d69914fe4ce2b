"""Telling a model's two languages apart, so that text in the target language is left alone."""

from functools import cache

from babel import Locale, localedata
from babel.core import get_global

from tf_transformer.translation.arrays import Array, Arrays, any_of
from tf_transformer.translation.spans import MARKS

# Han, kana, and the full-width punctuation that goes with them. Korean is written with spaces.
UNSPACED = "\u3001-\u30ff\u3400-\u9fff\uf900-\ufaff\uff01-\uff9f\U00020000-\U0003ffff"
_SCRIPTS = {
    "Latn": r"\p{Latin}",
    "Cyrl": r"\p{Cyrillic}",
    "Grek": r"\p{Greek}",
    "Arab": r"\p{Arabic}",
    "Hebr": r"\p{Hebrew}",
    "Deva": r"\p{Devanagari}",
    "Thai": r"\p{Thai}",
    "Hans": r"\p{Han}",
    "Jpan": r"\p{Han}\p{Hiragana}\p{Katakana}",
    "Kore": r"\p{Hangul}\p{Han}",
}
_UNITS = "\u03bc\u03a9\u2126"  # micro and ohm are Greek letters
_IN_SEVERAL_SCRIPTS = ("sr", "az", "uz", "kk", "bs", "ku", "mn")
# Languages of one script are told apart by their commonest words.
_COMMON_WORDS = {
    "en": """the a an of to and in on at is are was were be been it i you he she we they this that
        for with from by not no my your his her our their have has had do does did will would can
        what who how please as or but me if so all there son plus pour die war hat come con per
        van met den""",
    "fr": """le la les un une des du de et est sont être ne pas je tu il elle nous vous ils elles ce
        cette ces qui que qu dans pour avec sur au aux à en mon ma mes son sa ses votre suis ai a
        très merci bonjour mais ou où c j l d n on me se y plus ça""",
    "de": """der die das den dem ein eine einen und ist sind nicht ich du er sie es wir ihr zu mit
        auf für von im in an am was war hat habe haben wie auch aber bitte danke so will""",
    "es": """el la los las un una y es son está no yo tú él ella que qué de del en por para con al a
        se su mi muy pero como gracias hola me lo""",
    "pt": """o a os as um uma e é são está não eu você ele ela que de do da dos das em no na por
        para com se seu meu muito mas como obrigado olá me""",
    "it": """il lo la gli le un una e è sono non io tu lui lei che di del della in per con a si suo
        mio molto ma come grazie ciao i me ho""",
    "nl": """de het een en is zijn niet ik je jij hij zij we wij dat die van in op voor met te maar
        ook was had of me""",
}


def is_unspaced(language: str | None) -> bool:
    """Whether a language is written without spaces between its words."""
    return language in ("zh", "ja")


@cache
def locale_of(language: str | None) -> Locale | None:
    """CLDR's data for a language, if it has any."""
    return Locale(language) if language and localedata.exists(language) else None


@cache
def letters_of(language: str | None) -> str:
    """The letters of a language's script, for a character class. If it is not known, all are."""
    likely = get_global("likely_subtags").get(language, "_") if language else "_"
    script = "" if language in _IN_SEVERAL_SCRIPTS else likely.split("_")[1]
    return _SCRIPTS.get(script, r"\pL")


def foreign_runs(source: str | None, target: str | None) -> str:
    """A pattern for runs of text in another script, and for quotations in the target language.

    One word in Latin letters is no such run: the model may read it, as it does a name.
    """
    own = letters_of(source)
    if own == r"\pL":
        return any_of([])
    other = rf"[^\PL\p{{Latin}}\p{{Common}}{own}{_UNITS}]"
    runs = rf"{other}(?:[\pM\d {UNSPACED[:3]}，！？；：,.!?-]*{other})*[\pMー]*"
    if "Han" in own:
        runs = rf"{other}(?:[\pM ,.!?-]*{other})*[\pMー]*"
    if own == r"\p{Latin}":
        word = any_of(each for each in _only_in(target, source) if len(each) > 1)
        inside = f'[^"“”«»{MARKS}]*'
        quoted = rf"(?:{inside} )?(?i:{word})[ '’](?:{inside} )?{word}(?:[ '’.,!?]{inside})?"
        return rf'{runs}|"{quoted}"|“{quoted}”|«\s?{quoted}»'
    rest = r"[\p{Latin}\w'’%-]*(?:(?:[,.:/&+=]|::)[\p{Latin}\w]+)*(?:\(\)|\+\+|#)?"  # or of code
    return rf"{runs}|\b[A-Za-z]{rest}(?:[,;:.!?]? [$€£]?[\p{{Latin}}\w]{rest})+"


def is_in_target(ops: Arrays, texts: Array, source: str | None, target: str | None) -> Array:
    """Whether each text has several of the target's common words, and next to none of the source's.

    This is for two languages of one script.
    """
    if not _only_in(target, source):
        return ops.length(texts) < 0
    table, word = _sides_of_words(source, target)
    texts = ops.where(ops.has(texts, rf"(?i:(?:^|\PL){word}\PL.*{word}(?:\PL|$))"), texts, "")
    words, rows = ops.split(ops.replace(texts, (r"\PL+", " ")), " ")
    # A capital inside a sentence makes a name, such as Charles de Gaulle or La Paz.
    found = ops.look_up(ops.where(ops.occurrence(rows) == 0, ops.lower(words), words), table, "")
    of_source, of_target = (
        ops.sum_by_row(found == side, rows, ops.size(texts)) for side in ("source", "target")
    )
    names = ops.sum_by_row(words != ops.lower(words), rows, ops.size(texts))
    return (of_target >= 2) & (of_target > 4 * of_source) & (of_target >= names)


@cache
def _sides_of_words(source: str | None, target: str | None) -> tuple[dict[str, str], str]:
    """Which of the two languages each word is from, and a pattern for the target's words."""
    targets = _only_in(target, source)
    table = dict.fromkeys(_only_in(source, target), "source") | dict.fromkeys(targets, "target")
    return table, any_of(targets)


@cache
def _only_in(language: str | None, other: str | None) -> list[str]:
    """The common words that tell a language from another, if both are in the table."""
    own, others = (set(_COMMON_WORDS.get(each or "", "").split()) for each in (language, other))
    return sorted(own - others) if others else []
