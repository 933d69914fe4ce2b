"""Finds what must not be translated, and puts a mark in its place."""

import html

import regex

from tf_transformer.text.markup import Segment, Tagged, Verbatim
from tf_transformer.text.pipeline.marks import MARK, NAME, Kind, Span, Spans

_BRACES = r"\{[^{}]*+\}"
for _ in range(6):  # ICU messages nest. With a bound, unclosed braces cost linear time.
    _BRACES = rf"\{{(?:[^{{}}]++|{_BRACES})*+\}}"
_PRINTF = (
    r"%(?:\([^()\s]{1,80}\)|\d{1,2}\$)?[-+#0]{0,3}[\d*]{0,4}(?:\.[\d*]{1,4})?[hlz]{0,2}[a-zA-Z@]"
)
_PLACEHOLDER = "|".join(
    [
        rf"[$#%]?{_BRACES}(?:px|pt|em|[kKMGT]i?B|ms)?",  # {0}, {{ name }}, ${x}, ICU
        r"<%.{0,200}?%>|\$\(\w{1,80}\)|(?<![\w$])\$[A-Za-z_][A-Za-z0-9_]*+",
        r"%[A-Za-z_]{2,80}%|%%",
        rf"(?<!\d){_PRINTF}|%\d{{1,2}}(?!\d)",
        r"(?<![^\s(]):[a-z_]{3,}+\b(?!:)",
    ]
)
# A Chinese sentence goes on without a space, so only a path or a query may hold its characters.
_IN_URL = r"(?:[^\s<>\"`()\p{Han}\p{Extended_Pictographic}‘’“”«»…\u3000-\u30ff\uff00-\uffef]"
_IN_URL += r"|(?<=[/=])\p{Han}++|\([^\s()]{0,200}\))"
_ADDRESS = "|".join(
    [
        rf"(?<![A-Za-z0-9])(?:[A-Za-z][a-z0-9+]{{1,15}}://|www\.|mailto:){_IN_URL}+(?<![.,;:!?'*])",
        r"(?<![\p{Latin}\d_.%+-])[\p{Latin}\d_.%+-]++@[\p{Latin}\d-]++(?:\.[\p{Latin}\d-]++)+",
    ]
)
_CODE = (
    r"(?P<ticks>`{1,3})[^`\n]{1,1000}(?P=ticks)|<(?P<element>code|kbd)>.{0,1000}?</(?P=element)>"
)
_EMOJI = r"(?:(?=[\p{Extended_Pictographic}\p{Regional_Indicator}]|[\d#*]\ufe0f?\u20e3)\X)++"
_SMILEY = r"(?<!\S)(?:[:;]-?[()DP]|<3|:[a-z_]{2,40}:)(?!\S)"
_COLOUR_CODE = r"\x1b\[[\d;]{0,40}m"  # of a terminal
_TAG = r"<(?P<slash>/?)(?P<element>[A-Za-z][\w:.-]{0,40}|\d{1,2})(?:\s[^<>]{0,2000})?/?>"

_DEEPEST = 100  # tags that are nested deeper stay where they are

_PROTECTED = regex.compile(
    rf"(?P<name>{_CODE}|{_ADDRESS}|{MARK})"
    rf"|(?P<placeholder>(?P<quote>['\"]?)(?:{_PLACEHOLDER})(?P=quote))"
    rf"|(?P<floating>{_EMOJI}|{_SMILEY})"
    rf"|(?P<gap><!--.{{0,2000}}?-->|\\[nrt](?![a-z])|{_COLOUR_CODE})"
    r"|(?P<reference>&#?\w{2,10};)"
    rf"|(?P<tag>{_TAG})"
    r"|(?P<link>\[(?P<label>[^\[\]\n]{1,500})(?P<address>\]\([^\s()]{1,2000}\)))"
    r"|(?<![\w*])(?P<stars>\*{1,3}|~~)(?P<stressed>[^\s*~][^*~\n]{0,500})(?<!\s)(?P=stars)"
)
_QUOTED = regex.compile(rf"""(['"‘“])({NAME})(['"’”])""")
_POSITIONAL = regex.compile(r"""['"]?(?:%(?![(\d{%]|\w+%)|%[\d.]+[a-z]|\{(?:[:!][^{}]*)?\})""")
_COUNT = regex.compile(
    r"%(?:\(.*\)|\d+\$)?[^a-zA-Z(]*[hlz]*[diuf]$|, *(?:number|plural)|:[\d.,]*[df]\}"
    r"|(?<![a-z])(?:n|num|number|count|total|min|max|limit|size|length|amount)(?![a-z])"
)

_A = r"[A-Za-z0-9_]"
_IDENTIFIER = regex.compile(
    r"(?<![\p{Latin}\d_./\\@#-])(?:"
    + "|".join(
        [
            rf"(?:[A-Za-z]:|~|\.{{1,2}})?(?:[/\\]\.?{_A}(?:[.-]?{_A})*+)++/?",  # /usr/bin, C:\Users
            rf"--?[A-Za-z](?:-?{_A})*+(?:=\S*{_A})?|[@#][A-Za-z_]{_A}*+",  # --flag, @user, #topic
            # A word with a sign of code: a_b, aB, f(), B12, 4K, a.txt, a::b, a=b, a/b/c, C++
            rf"(?=[A-Za-z0-9/.-]{{0,80}}?(?:_|[a-z][A-Z]|\(\)|[A-Za-z]-?\d|\d[A-Z](?![A-Z])"
            rf"|[A-Za-z]{{2}}\.[a-z]{{1,5}}\b|::|[A-Za-z][&+=]{_A}|[a-z]/\w+/\w|[A-Z](?:\+\+|#)))"
            rf"{_A}++(?:(?:[./&+=-]|::){_A}++)*+(?:\(\)|\+\+|#)?",
        ]
    )
    + r")(?!\p{Latin})"
)


def mark_segment(segment: Segment, spans: Spans) -> str:
    """A segment as one string, with a mark for each tag, placeholder, address and emoji."""
    parts = []
    for part in segment:
        if isinstance(part, str):
            parts.append(_mark_text(part, spans))
        elif isinstance(part, Verbatim):
            parts.append(spans.add(Kind.NAME, Span(part)))
        elif isinstance(part, Tagged) and not part.content:
            parts.append(spans.add(Kind.FLOATING, Span(part)))
        else:
            opener, closer = spans.add_tags(Span(part), Span(part))
            parts += [opener, mark_segment(part.content, spans), closer]

    def with_quotes(found: regex.Match[str]) -> str:
        opening, closing = (spans.add(Kind.NAME, Span(quote)) for quote in (found[1], found[3]))
        return opening + found[2] + closing  # marks that touch travel together

    return _QUOTED.sub(with_quotes, "".join(parts))


def _mark_text(text: str, spans: Spans) -> str:
    parts: list[str] = []
    unclosed: list[tuple[str, int]] = []  # each tag's element, and its index in `parts`
    end = 0
    for found in _PROTECTED.finditer(text):
        parts.append(text[end : found.start()])
        end = found.end()
        if found["tag"] and text.endswith("/>", 0, end):
            parts.append(spans.add(Kind.BREAK, Span(found[0])))
        elif not found["tag"]:
            parts.append(_mark(found, spans))
        elif not found["slash"] and len(unclosed) < _DEEPEST:
            unclosed.append((found["element"].lower(), len(parts)))
            parts.append(found[0])
        elif found["slash"] and found["element"].lower() in dict(unclosed):
            while (opening := unclosed.pop())[0] != found["element"].lower():
                parts[opening[1]] = _mark_lone_tag(parts[opening[1]], spans)
            parts[opening[1]], closer = spans.add_tags(Span(parts[opening[1]]), Span(found[0]))
            parts.append(closer)
        else:
            parts.append(spans.add(Kind.BREAK, Span(found[0])))
    for _, index in unclosed:
        parts[index] = _mark_lone_tag(parts[index], spans)
    return "".join(parts) + text[end:]


def _mark(found: regex.Match[str], spans: Spans) -> str:
    text = found[0]
    if found["link"] or found["stars"]:
        opening, closing = found["stars"] or "[", found["stars"] or found["address"]
        opener, closer = spans.add_tags(Span(opening), Span(closing))
        return opener + _mark_text(found["label"] or found["stressed"], spans) + closer
    if found["reference"] and _is_spelling(found):
        return html.unescape(text)
    if found["placeholder"]:
        kind = Kind.NUMBER if _COUNT.search(text.lower()) else Kind.NAME
        return spans.add(kind, Span(text, is_positional=bool(_POSITIONAL.match(text))))
    kind = Kind.NAME if found["name"] else Kind.FLOATING if found["floating"] else Kind.BREAK
    return spans.add(kind, Span(text))


def _is_spelling(reference: regex.Match[str]) -> bool:
    """As in `caf&eacute;` and `don&#39;t`, where a mark would cut the word in two."""
    text, start, end = reference.string, reference.start(), reference.end()
    character = html.unescape(reference[0])
    before, after = text[start - 1 : start], text[end : end + 1]
    if character.isalpha():  # one that stands alone may be what the sentence is about
        return before.isalpha() or after.isalpha() or before == ";" or after == "&"
    return character in ("'", "’", "\xa0") and before.isalpha() and after.isalpha()


def _mark_lone_tag(tag: str, spans: Spans) -> str:
    """`<file>` is a placeholder, but `<br>` or an unclosed `<p>` ends what stands before it."""
    is_placeholder = regex.fullmatch(r"<(?!div|span)[\w-]{3,}>", tag)
    return spans.add(Kind.NAME if is_placeholder else Kind.BREAK, Span(tag))


def mark_identifiers(text: str, spans: Spans) -> str:
    """Marks code that stands bare in prose: paths, flags, file names and the like."""
    return _IDENTIFIER.sub(lambda found: spans.add(Kind.NAME, Span(found[0])), text)


def without_inventions(output: str, source: str, syntax: str) -> str:
    """A model's output, less anything that could pass for a protected span or break a line.

    Args:
        source: What the model was shown.
        syntax: Characters such as `%`, which a program would read as the start of a placeholder.
    """
    output = output.translate({ord(character): None for character in set(syntax) - set(source)})
    removed = 1
    while removed:  # taking one out can join the halves of another
        output, removed = _PROTECTED.subn(lambda found: found["stressed"] or "", output)
    return regex.sub(r"[\t-\r\x1c-\x1e\x85\u2028\u2029 ]+", " ", output)


def syntax_of(spans: Spans) -> str:
    """The characters with which these spans' placeholders and tags are written."""
    texts = "".join(span.output for span in spans.values() if isinstance(span.output, str))
    return "".join(character for character in "%{}<>`" if character in texts)
