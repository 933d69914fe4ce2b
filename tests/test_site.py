"""The static site has every page, and no link on it leads nowhere."""

import json
from urllib.parse import unquote, urlsplit

import pytest
from lxml import html

from tools.build_site import build_site, with_mathml
from tools.course import chapters


@pytest.mark.end_to_end
def test_every_link_and_picture_of_the_site_exists_and_search_knows_both_editions(tmp_path):
    site = build_site(tmp_path, with_wheel=False)
    pages = {path: html.parse(path) for path in site.rglob("*.html") if path.name != "404.html"}
    assert len(pages) > 2 * len(chapters()) + 15
    anchors = {path: set(page.xpath("//@id")) for path, page in pages.items()}
    for path, page in pages.items():
        assert not any(urlsplit(source).netloc for source in page.xpath("//@src")), path
        for link in map(urlsplit, set(page.xpath("//@href | //@src"))):
            if not link.scheme:
                target = (path.parent / unquote(link.path)).resolve() if link.path else path
                assert target.exists(), (path, link)
                assert unquote(link.fragment) in {"", *anchors.get(target, ())}, (path, link)
        if path.parent.name in ("en", "zh"):
            assert "$" not in "".join(page.xpath("//article//p/text()")), path

    found = json.loads((site / "search/search_index.json").read_text("utf-8"))["docs"]
    for language, word in {"en": "causal mask", "zh": "\u200b掩码\u200b"}.items():
        chapter = f"notebooks/{language}/03_attention"
        assert any(word in each["text"] for each in found if each["location"].startswith(chapter))


def test_a_dollar_in_code_is_no_formula():
    code = "`$HOME` and `$x`\n```sh\necho $A $B\n```\n"
    assert with_mathml(code + "$x$").startswith(code + "<math")
