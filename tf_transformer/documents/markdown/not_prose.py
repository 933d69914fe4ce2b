"""Code that CommonMark takes for prose, since only a site generator knows that it is code."""

import re

from tf_transformer.documents.splicing import Edit, splice

# `{% highlight python %}` and `{{< /highlight >}}`, each alone on its line.
_TAG_LINE = re.compile(
    r"(?<![^\r\n])[ \t>]*+(?:\{%-?|\{\{<)[ \t]*+(?P<end>/|end)?(?P<name>[\w-]++)"
    r"[^\r\n]{0,500}?(?:%\}|>\}\})[ \t]*+(?![^\r\n])"
)
_CONTROL_FLOW = ("if", "unless", "case", "for", "block", "with")
# Or another tag, which is judged by its own content, or a fence, which CommonMark knows.
_SENTENCE_START = re.compile(r"""\s*+(?:\{[{%]|```|~~~|[-*_\["“ ]{0,4}+(?![a-z_])[^\W\d])""")
_SENTENCE_END = re.compile(r"[.!?。！？][*_)\"”]*+(?:\s|\Z)|[。！？]|\{[{%]|```|~~~")
_STATEMENT = re.compile(r"""[a-z]\w*+ [^`\r\n]*?(?: = |[{(;'"][ \t]*+(?![^\r\n]))""")
_UNFINISHED_TAG = re.compile(r"<[A-Z][\w.]*+\s[^<>]*?=\{[^{}\r\n]*+[\r\n]")
_MARKDOWN_BLOCK = re.compile(r"(?<=[\r\n])[ \t]*+(?:```|~~~|\||[-*] |\d++\. |\#++ )")


def without_code_between_tags(text: str) -> str:
    """The text with blanks for what stands between a template's tags, unless that is sentences."""
    edits: list[Edit] = []
    opened: dict[str, list[int]] = {}
    for tag in _TAG_LINE.finditer(text):
        if not tag["end"]:
            opened.setdefault(tag["name"], []).append(tag.end())
        elif opened.get(tag["name"]) and tag["name"] not in _CONTROL_FLOW:
            start = opened[tag["name"]].pop()
            head = text[start : min(start + 500, tag.start())]
            first = re.split(r"[\r\n]\s*[\r\n]{2}|\n\n", head.strip())[0]
            if not (_SENTENCE_START.match(first) and _SENTENCE_END.search(first)):
                while edits and edits[-1].end > start:
                    start = min(start, edits.pop().start)
                edits.append(Edit(start, tag.start(), ""))
    return splice(text, (Edit(a, b, re.sub(r"[^\r\n]", " ", text[a:b])) for a, b, _ in edits))


def is_code(block: str, kind: str) -> bool:
    """Whether a paragraph is JavaScript or JSX, or HTML holds Markdown, as each may in MDX."""
    if kind == "html_block":
        return bool(re.match("<[A-Z][a-z]", block) and _MARKDOWN_BLOCK.search(block))
    return bool(_STATEMENT.match(block) or _UNFINISHED_TAG.match(block))
