import lxml.html
import pytest
from mkdocs.commands.build import build
from mkdocs.config import load_config

from tests.documents.structure import parse, render
from tests.documents.translators import always, backwards, run, upper
from tf_transformer.documents.markdown.document import translate_markdown
from tf_transformer.errors import InputError

CONFIG = """site_name: a
validation: {anchors: warn}
markdown_extensions: [abbr, admonition, attr_list, def_list, footnotes, pymdownx.blocks.admonition,
  pymdownx.caret, pymdownx.details, pymdownx.keys, pymdownx.mark, pymdownx.snippets,
  pymdownx.superfences, pymdownx.tilde, {pymdownx.tabbed: {alternate_style: true}}]
"""
PAGE = """# The garden

Go to [the top](#the-garden), [the soil](#soil-water), [that](#soil-water_1) or [it](#own).

## Soil & *water*

???+ tip "More"

    Keep it wet.

=== "In spring"

    Dig it over.

    ```sh
    dig --deep
    ```

=== "In autumn"

    Let it rest.

/// admonition | Take care
    type: warning

The spade is sharp.
///

--8<-- "missing.md"

Press ++ctrl+d++ to dig ==very== ^^deep^^ for H~2~O at 5 $.[^1]

Now [buy seeds](index.md){ .md-button target="_blank" } or ![a rose](a.png){width=20} here.

Rose
:   A red flower.

## Soil & *water*

## The end { #own }

*[HTML]: Hyper Text Markup Language

[^1]: Or less.
"""


def built(folder, page):
    (folder / "docs").mkdir(parents=True)
    (folder / "mkdocs.yml").write_text(CONFIG)
    (folder / "docs/a.png").touch()
    (folder / "docs/index.md").write_text(page, "utf-8")
    build(load_config(str(folder / "mkdocs.yml"), strict=True))  # which fails on a broken link
    return lxml.html.parse(folder / "site/index.html").find(".//*[@role='main']")


def structure(page):
    return sorted(
        repr(([above.tag for above in each.iterancestors()], each.tag, each.get("class")))
        for each in page.iter()
        if each.tag != "a" or each.get("href")
    )


@pytest.mark.parametrize("translate", [backwards, always("文字"), always("5 $, ~ou~ | a")])
def test_mkdocs_renders_the_same_structure_and_finds_every_heading(tmp_path, translate):
    before = built(tmp_path / "before", PAGE)
    after = built(tmp_path / "after", run(translate_markdown, PAGE, translate))
    assert structure(after) == structure(before)
    for words in ("Keep it wet", "Dig it over", "Let it rest", "The spade is", "A red flower"):
        assert words in before.text_content() and words not in after.text_content()
    assert "dig --deep" in after.text_content() and "\\" not in after.text_content()


def test_a_heading_keeps_the_id_that_github_gave_it():
    page = run(translate_markdown, "# Title\n\n## Q & `a`\n\n## Q & `a`\n\n## 安装", always("x"))
    assert parse(render(page)).xpath("//a/@id") == ["q--a", "q-a", "q--a-1", "q-a_1", "安装"]


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("{% highlight python %}\n# Print it.\n\nfor a in b:\n  go(a)\n{% endhighlight %}", None),
        ("{{< highlight sql >}}\nSelect a from b\n{{< /highlight >}}", None),
        ("{{< note >}}\nTake care.\n{{< /note >}}", "{{< note >}}\nTAKE CARE.\n{{< /note >}}"),
        ("{% if a %}\n\n# Title\n\n{% endif %}", "{% if a %}\n\n# TITLE\n\n{% endif %}"),
        ('See [it]({{< ref "a.md" >}}) now', 'SEE [IT]({{< ref "a.md" >}}) NOW'),
        ("See [it]\n\n[it]: {{ site.url }}/a", "SEE [IT][it]\n\n[it]: {{ site.url }}/a"),
        ("|a|\n|-|\n|{{ b | c }} d|", "|A|\n|-|\n|{{ b | c }} D|"),
        ("import Tabs from '@theme/Tabs'\n\nexport const a = {\n  b: 1 };", None),
        ("import duties are high.", "IMPORT DUTIES ARE HIGH."),
        ("{/* a note */}\n\nIt is {a.b * 2} wide", "{/* a note */}\n\nIT IS {a.b * 2} WIDE"),
        ("<Tabs\n  values={[\n    {label: 'One'},\n  ]}>", None),
        ("Use <Icon size={1 + 2} /> here", "USE <Icon size={1 + 2} /> HERE"),
        ("<TabItem>\n```sh\nmake all\n```\n</TabItem>", None),
        (":::tip Some title\nSo\n:::", ":::tip Some title\nSO\n:::"),
        ('---\ntitle: "Hi \\ud83d\\ude00"\n---\n', '---\ntitle: "HI \\U0001F600"\n---\n'),
    ],
)
def test_what_is_not_plainly_prose_stays_as_typed(source, expected):
    assert run(translate_markdown, source, upper) == (expected or source)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("".join("  " * depth + "- a\n" for depth in range(60)), "nests over 30 lists"),
        ("|a" * 300 + "\n" + "|-" * 300 + "\nb" * 300, "too many paragraphs or cells"),
    ],
    ids=["deep", "wide"],
)
def test_a_page_past_a_limit_is_refused(source, message):
    with pytest.raises(InputError, match=message):
        run(translate_markdown, source, pytest.fail)
