"""The front matter of a Markdown page, in which only the values that readers see are prose."""

import re

import yaml

from tf_transformer.documents.job import DocumentJob
from tf_transformer.documents.plain import translate_plain
from tf_transformer.documents.splicing import Edit, splice
from tf_transformer.documents.wrapping import one_line

_PROSE_KEYS = ("title", "subtitle", "description", "summary")
_MOST_BRACKETS = 300  # each open one costs PyYAML time at every token
# YAML or TOML. A rule with a blank line under it is only a rule.
FRONT_MATTER = re.compile(
    r"(?P<fence>---|\+\+\+)[ \t]*(?:\r\n?|\n)(?![\r\n])(?P<data>.*?)"
    r"(?<=[\r\n])(?:(?P=fence)|\.\.\.)[ \t]*(?![^\r\n])",
    re.DOTALL,
)


def front_matter_edits(front_matter: re.Match[str], job: DocumentJob) -> list[Edit]:
    """Translates the title and description in YAML. TOML, and YAML with errors, stay."""
    data = front_matter["data"]
    if data.count("[") + data.count("{") > _MOST_BRACKETS:
        return []
    try:
        root = yaml.compose(data, yaml.SafeLoader)  # nodes with their offsets, not objects
    except (yaml.YAMLError, RecursionError, ValueError, OverflowError):
        return []
    edits = []
    for key, value in root.value if isinstance(root, yaml.MappingNode) else ():
        if key.value not in _PROSE_KEYS or value.tag != "tag:yaml.org,2002:str":
            continue
        start = value.start_mark.index
        written = data[start : value.end_mark.index].rstrip()
        if written.startswith(("&", "!")):  # an anchor may be used under another key
            continue
        # JSON, which is also YAML, escapes an emoji as two surrogates.
        text = value.value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        if (translation := translate_plain(text, job)) != text:
            edits.append(Edit(start, start + len(written), _scalar(translation, value.style)))
    return [Edit(*front_matter.span("data"), splice(data, edits))]


def _scalar(text: str, style: str | None) -> str:
    """YAML on one line, with quotes if it had them or now needs them."""
    style = '"' if style in ("|", ">") or one_line(text) != text else style
    dumped = yaml.safe_dump(text, default_style=style, allow_unicode=True, width=float("inf"))
    return dumped.removesuffix("\n").removesuffix("\n...")
