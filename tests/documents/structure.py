"""A page's structure as other parsers than the package's see it: libxml2 and GitHub's cmark."""

import cmarkgfm
import lxml.html
from cmarkgfm.cmark import Options

_EMPHASIS = ("em", "strong")


def render(markdown):
    options = Options.CMARK_OPT_UNSAFE | Options.CMARK_OPT_FOOTNOTES
    extensions = ["table", "strikethrough", "tasklist", "autolink"]
    return cmarkgfm.markdown_to_html_with_extensions(markdown, options, extensions)


def parse(html):
    return lxml.html.document_fromstring(f"<meta charset=utf-8><body>{html}".encode())


def structure(html):
    """Each element with its ancestors, its attributes that are not prose, and its code.

    They are sorted, since a translation may put inline elements in another order.
    """

    def describe(element):
        if not isinstance(element.tag, str):
            return repr(("comment", element.text))
        ancestors = [each.tag for each in element.iterancestors() if each.tag not in _EMPHASIS]
        attributes = {key: value for key, value in element.items() if key not in ("alt", "title")}
        is_code = element.tag in ("code", "pre", "script", "style")
        return repr((ancestors, element.tag, attributes, is_code and element.text_content()))

    def is_added_anchor(element):
        return element.tag == "a" and element.keys() == ["id"] and not element.text

    return sorted(describe(each) for each in parse(html).iter() if not is_added_anchor(each))
