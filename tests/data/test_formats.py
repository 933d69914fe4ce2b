"""Every format, however it is saved, gives the pairs that went in."""

import gzip
import io
import json
import random
import zipfile

import pytest

from tests.data import formats
from tests.data.formats import FORMATS
from tf_transformer.cli.main import main
from tf_transformer.data.formats.reading import Hints
from tf_transformer.data.parallel.corpus import read_corpus
from tf_transformer.errors import InputError

PAIRS = [
    ('"Look," she said; 1 < 2 & 3.', "“看啊，”她说。"),
    ("One\u2028line", "只有\u2028一行"),
    ("Next\fpage", "下一\f页"),
    ("I want to run.", "我想跑步。"),
]
every_format = pytest.mark.parametrize("name", FORMATS)


def zipped(members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


def as_bytes(content):
    return content if isinstance(content, bytes) else content.encode()


def ways_to_save(name, content):
    yield name, as_bytes(content)
    yield f"{name}.gz", gzip.compress(as_bytes(content))
    yield "download.zip", zipped({f"corpus/{name}": content, "README.md": "Hello"})
    if isinstance(content, str):
        yield name.upper(), content.replace("\n", "\r\n").encode("utf-8-sig")
        yield name, f"\n{content}\n\n".replace("\n", "\r").encode()
        for encoding in ("utf-16", "utf-16-be", "gb18030"):
            yield name, content.encode(encoding)


@every_format
@pytest.mark.parametrize("zh", ["zh", "zh-CN", "zh_CN", "ZH"])
def test_inspect_prints_the_same_pairs_for_every_way_to_save(name, zh, write, capsys):
    expected = "".join(f"{chinese}\t{english}\n" for english, chinese in PAIRS)
    if name.endswith((".tmx", ".xml", ".xlf", ".xliff")):
        expected = expected.replace("\f", " ")  # XML has no form feed
    for index, (saved_as, content) in enumerate(ways_to_save(name, FORMATS[name](PAIRS, zh))):
        status = main(["inspect", write(saved_as, content), "--source=zh", "--target=en", "--tsv"])
        out, err = capsys.readouterr()
        assert (status, out) == (0, expected), (index, err)


@every_format
def test_the_direction_comes_from_the_file_and_other_languages_are_refused(name, write, refusal):
    path = write(name, FORMATS[name](PAIRS[-1:], "zh-CN"))
    assert read_corpus(path).pairs == read_corpus(path, target="zh").pairs == PAIRS[-1:]
    assert read_corpus(path, "zh").pairs == [PAIRS[-1][::-1]]
    assert "--source and --target" in refusal(read_corpus, path, "en", "de")


@every_format
def test_a_damaged_file_is_read_or_refused_and_never_crashes(name, write):
    content, generator, refused = as_bytes(FORMATS[name](PAIRS, "zh")), random.Random(0), 0
    for _ in range(60):
        place = generator.randrange(len(content))
        rest = generator.choice([b"", generator.randbytes(2) + content[place + 2 :]])
        try:
            read_corpus(write(name, content[:place] + rest), "en", "zh")
        except InputError:
            refused += 1
    assert refused


def test_several_files_and_zips_are_read_in_turn(write, tmp_path):
    english, chinese = write("b.en", "Hi\n"), write("b.zh", "你好\n")
    members = {"train.tmx": formats.tmx(PAIRS[:1], "zh"), "x/train.po": formats.po(PAIRS[1:], "zh")}
    data = [write("a.zip", zipped(members)), chinese, english]
    assert read_corpus(data, "en", "zh").pairs == [*PAIRS, ("Hi", "你好")]
    write("splits.zip", zipped({"d/test.en": "Hi", "d/test.zh": "你好", **members}))
    assert read_corpus(tmp_path / "splits.zip/train.tmx").pairs == PAIRS[:1]
    assert read_corpus(tmp_path / "splits.zip/d/test", "en", "zh").pairs == [("Hi", "你好")]


@pytest.mark.parametrize(
    ("name", "content", "flag", "value"),
    [
        ("a.csv", "Hi, you;嗨, 你\n", "delimiter", ";"),
        ("a.csv", '1,"Hi, you","嗨, 你"\n', "columns", "2,3"),
        ("a.jsonl", '{"b": "嗨, 你", "a": "Hi, you"}', "columns", "a,b"),
        ("a.tsv", "zh\tnote\tgloss\n嗨, 你\t\tHi, you\n", "columns", "gloss,zh"),
        ("a.tsv", "Hi, you\t嗨, 你\n".encode("big5"), "encoding", "big5"),
    ],
)
def test_an_ambiguous_file_names_the_flag_that_settles_it(
    write, refusal, name, content, flag, value
):
    path, languages = write(name, content), ("en", "zh") if flag == "columns" else ()
    assert f"--{flag}" in refusal(read_corpus, path, *languages)
    hints = Hints.parse(**{flag: value})
    assert read_corpus(path, *languages, hints=hints).pairs == [("Hi, you", "嗨, 你")]


def test_csv_with_stray_quotes_and_commas_shifts_nothing(write):
    rows = ["sep=,", '"Never closed,甲', '"Look" there,"乙,丙"', "Well, no,丁", '"two', 'lines",戊']
    corpus = read_corpus(write("a.csv", "\n".join([*rows, "Last,己"])))
    assert corpus.pairs == [
        ('"Never closed', "甲"),
        ('"Look" there', "乙,丙"),
        ("two lines", "戊"),
        ("Last", "己"),
    ]
    assert [place[2] for place in corpus.places["more columns than the other rows"]] == [4]


def test_rows_that_name_their_own_languages_may_run_either_way(write):
    rows = ["sourceLang,targetLang,sourceString,targetString", "en,zh,Hi,嗨", "zh-CN,en,跑,Run"]
    corpus = read_corpus(write("a.csv", "\n".join([*rows, "en,fr,Yes,Oui"])), "zh", "en")
    assert corpus.pairs == [("嗨", "Hi"), ("跑", "Run")]
    assert corpus.skipped == {"lacks one of the languages": 1}


def test_a_workbook_gives_its_headed_sheets_and_counts_the_others(write):
    sheets = {
        "About": [["Made by", "us"]],
        "One": [["en", "zh"], [2024, "二〇二四"], ["Broken", "#N/A"], [True, "真"]],
        "Two": [["中文", "English"], ["半", 0.5]],
        "Old": [["en", "zh"], ["x", "y"]],
    }
    corpus = read_corpus(write("a.xlsx", formats.workbook(sheets, hidden=["Old"])))
    assert corpus.pairs == [("2024", "二〇二四"), ("TRUE", "真"), ("0.5", "半")]
    assert sorted(corpus.skipped.values()) == [1, 1, 2]


def test_json_lines_that_hold_no_pair_are_counted_by_line(write):
    lines = ['{"en": "a", "zh": "b"}', "{", '{"en": [1], "zh": "b"}', '{"en": "a", "zh": null}']
    corpus = read_corpus(write("a.jsonl", "\n".join([*lines, r'{"en": "\ud800", "zh": "b"}'])))
    assert corpus.pairs == [("a", "b")]
    assert sorted(places[0][2] for places in corpus.places.values()) == [2, 3, 4, 5]


def test_inline_codes_go_and_their_text_stays(write):
    segment = "A <bpt>&lt;b></bpt>big<ept>&lt;/b></ept>\n   <hi>cat</hi><ph>&lt;br></ph>sat<ph/>."
    content = formats.tmx_of([(segment, "大<ph/>猫<!-- note -->坐")])
    assert read_corpus(write("a.tmx", content)).pairs == [("A big cat sat.", "大猫坐")]
    unit = "<source>A <pc>big <mrk>cat</mrk></pc><ph/></source><target><sc/>大猫<ec/></target>"
    assert read_corpus(write("a.xlf", formats.xliff_2_of([unit]))).pairs == [("A big cat", "大猫")]


def test_xliff_skips_unfinished_and_suggested_translations(write):
    suggestion = "<alt-trans><target>也许</target></alt-trans>"
    states = ["final", "new", "needs-review-translation"]
    units = [f'<source>a</source><target state="{state}">甲</target>' for state in states]
    corpus = read_corpus(write("a.xlf", formats.xliff_1_of([*units, f"<source/>{suggestion}"])))
    assert (corpus.pairs, corpus.skipped) == ([("a", "甲")], {"untranslated": 2, "fuzzy": 1})


@pytest.mark.parametrize(
    ("forms", "expected"), [("x", "xx"), ("xy", "xy"), ("xyz", "x"), ("oxabcd", "x")]
)
def test_po_plurals_and_unfinished_entries(write, forms, expected):
    plural = 'msgid "cat"\nmsgid_plural "cats"\n'
    plural += "".join(f'msgstr[{n}] "{form}"\n' for n, form in enumerate(forms))
    others = (
        '\n#, fuzzy\nmsgid "a"\nmsgstr "b"\n\nmsgid "c"\nmsgstr ""\n\n#~ msgid "d"\n#~ msgstr "e"'
    )
    corpus = read_corpus(write("a.po", formats.po_header("ru") + plural + others))
    assert corpus.pairs == list(zip(["cat", "cats"], expected, strict=False))
    assert {"fuzzy", "untranslated", "obsolete"} <= corpus.skipped.keys()
    assert len(corpus.pairs) + corpus.skipped.total() == 5


def test_a_po_file_that_is_cut_off_is_refused(write, refusal):
    assert "line 2" in refusal(read_corpus, write("a.po", 'msgid "cat"\nmsgstr "Katz'))


def test_xml_entities_are_never_expanded(write, tmp_path):
    (tmp_path / "secret").write_text("private")
    doctype = (
        f'<!DOCTYPE tmx [<!ENTITY a "x"><!ENTITY b SYSTEM "{(tmp_path / "secret").as_uri()}">]>'
    )
    content = formats.tmx_of(
        [("&a;", "甲"), ("<hi>&b;</hi>", "乙"), ("&amp;", "丙")], "zh", doctype
    )
    corpus = read_corpus(write("a.tmx", content))
    assert (corpus.pairs, corpus.skipped) == ([("&", "丙")], {"has an XML entity": 2})


def test_xml_on_one_long_line_in_a_declared_encoding_is_read(write):
    pairs = [(f"Run &#x1F;{n}", "我想跑步") for n in range(12_000)]
    content = formats.tmx_of(pairs).replace("\n", "").replace("UTF-8", "Big5").encode("big5")
    assert len(content) > 1_000_000
    assert read_corpus(write("a.tmx", content)).pairs == [
        (f"Run {n}", "我想跑步") for n in range(12_000)
    ]


def test_formats_that_are_archives_may_not_expand_without_end(write, refusal):
    book = zipped({"xl/sharedStrings.xml": b" " * 10_000_000})
    table = formats.parquet(formats.flat)([("a" * 50_000, "b")] * 300, "zh")
    for name, content in (("a.xlsx", book), ("a.parquet", table)):
        assert "200 times" in refusal(read_corpus, write(name, content))


def test_inspect_reports_places_lengths_duplicates_and_overlap(write, capsys):
    data = write("a.tsv", "en\tzh\nHi\t嗨\n\x1b[2Jlonely\nHi\t嗨\nhi\t你好\nRun\t\nOK\tok\n")
    assert main(["inspect", data, "--valid", write("b.tsv", "zh\ten\n您好\tHI\n不\tNo\n")]) == 0
    out = capsys.readouterr().out
    for expected in (
        "read: 4 pairs, en → zh; skipped 1 (too few columns), 1 (one side is empty)",
        f"skipped, one side is empty: {data}, line 6",
        "length of zh in characters: shortest 1, median 2, 99% within 2, longest 2",
        "duplicates: 1 pairs",
        "sources that repeat, ignoring case and spacing: 2",
        "overlap: 1 of 2 validation pairs share a sentence with training (1 their source, 0 their",
    ):
        assert expected in out


@pytest.mark.parametrize(
    ("name", "entry_mark"),
    [
        ("tico19.en-zh.tmx", "<tu "),
        ("ImportTest1G.tmx", "</tu>"),
        ("ImportTest2A.tmx", "</tu>"),
        ("symfony.validators.zh_CN.v12.xlf", "<trans-unit "),
        ("bolt.validators.fr.v20.xlf", "</segment>"),
        ("g_en_zh-CN.csv", ",en,zh-CN,"),
        ("wtforms.ru.po", "\nmsgid"),
    ],
)
def test_every_entry_of_a_real_file_is_read_or_counted(shared_data, name, entry_mark):
    path = shared_data / "formats" / name
    entries = path.read_text("utf-16" if "Import" in name else "utf-8").count(entry_mark)
    corpus = read_corpus(path)
    entries -= 2 * name.endswith(".po")  # its header, and the plural of a fuzzy entry
    assert len(corpus.pairs) + corpus.skipped.total() == entries
    assert len(corpus.pairs) > 0.7 * entries


@pytest.mark.parametrize("delimiter", ",;\t")
@pytest.mark.parametrize("header", [[], [("en", "zh")]])
@pytest.mark.parametrize("line", ["Rule, read it", "Rule\tread; it", 'a "b"'])
def test_a_quoted_cell_may_have_any_number_of_lines(write, delimiter, header, line):
    pairs = [("One.", "一"), ("Two.", "二"), ("\n".join([line] * 700), "长"), ("Last.", "末")]
    corpus = read_corpus(write("a.csv", formats.csv_text([*header, *pairs], delimiter=delimiter)))
    assert corpus.pairs == [(english.replace("\n", " "), chinese) for english, chinese in pairs]
    assert any("a quoted cell of 700 lines" in note for note in corpus.notes)


def test_a_quote_that_never_closes_swallows_nothing_however_long_the_file(write):
    pairs = [('"Open', "开"), *((f"{n} " + "word " * 200, "词") for n in range(1100))]
    path = write("a.csv", "en,zh\n" + "\n".join(map(",".join, pairs)))
    assert read_corpus(path).pairs == [(english.strip(), chinese) for english, chinese in pairs]


@pytest.mark.parametrize("name", ["a.json", "a.txt"])
def test_a_json_array_on_one_long_line_is_read(write, name):
    pairs = [(f"{n} " + "word " * 200 + "end", "词") for n in range(1100)]
    assert read_corpus(write(name, json.dumps(formats.flat(pairs, "zh")))).pairs == pairs


@pytest.mark.parametrize("length", [1_000_001, 11_000_000])
@pytest.mark.parametrize("name", ["memory.tmx", "one.xlf", "array.json"])
def test_a_text_past_the_limit_is_told_the_limit(write, refusal, name, length):
    path = write(name, FORMATS[name]([("x" * length, "长")], "zh"))
    assert "more than 1,000,000 characters" in refusal(read_corpus, path)


def test_a_quoted_cell_past_the_limit_is_told_the_limit(write, refusal):
    path = write("a.csv", formats.csv_text([("en", "zh"), (("word, " * 99 + "\n") * 2000, "长")]))
    assert "line 2, has a text of more than 1,000,000" in refusal(read_corpus, path)


def tmx_units(header, *units):
    """Each unit is its own srclang, if any, and its languages, which are also its texts."""
    body = "".join(
        (f'<tu srclang="{source}">' if source else "<tu>")
        + "".join(f'<tuv xml:lang="{each}"><seg>{each}</seg></tuv>' for each in languages.split())
        + "</tu>"
        for source, languages in units
    )
    return f'<tmx><header srclang="{header}"/><body>{body}</body></tmx>'


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jsonl", '{"fr": "x"}\n{"en": "en", "fr": "fr"}'),
        ("a.jsonl", '{"fr": "x", "en": null}\n{"en": "en", "fr": "fr"}'),
        ("a.json", '[{"translation": {"fr": "x"}}, {"translation": {"en": "en", "fr": "fr"}}]'),
        ("a.csv", "source_lang,target_lang,source,target\n,fr,,x\nen,fr,en,fr"),
        ("a.tmx", tmx_units("en", ("", "fr"), ("", "fr en"))),
        ("a.tmx", tmx_units("*all*", ("en", "fr en"))),
        ("a.tmx", tmx_units("fr", ("en", "fr en"), ("en", "fr en"))),
        ("a.tmx", tmx_units("en", ("fr", "fr en"), ("", "fr en"), ("*all*", "fr en"), ("", "en"))),
    ],
)
def test_the_direction_is_that_of_the_entries_that_are_used(write, name, content):
    corpus = read_corpus(write(name, content))
    assert (corpus.source, corpus.target, set(corpus.pairs)) == ("en", "fr", {("en", "fr")})


@pytest.mark.parametrize(
    ("rule", "forms", "expected"),
    [
        ("nplurals=1; plural=0;", ["x", ""], "xx"),
        ("nplurals=2; plural=(n > 1);", "xy", "xy"),
        ("nplurals=2; plural=(n == 1);", "yx", "xy"),
        ("nplurals=2; plural=(n != 1);", "x", "x"),
        ("nplurals=3; plural=(n==0 ? 0 : n==1 ? 1 : 2);", "oxy", "x"),
        ("nplurals=3; plural=(n==1 ? 0 : n<5 ? 1 : 2);", "xy", "x"),
        ("nplurals=4; plural=(n%100==1 ? 1 : n%100==2 ? 2 : n%100<5 ? 3 : 0);", "yxab", "x"),
        ("nplurals=6; plural=(n==1 ? 0 : n==0 ? 1 : n<6 ? n : 5);", "xoabcd", "x"),
        ("nplurals=INTEGER; plural=EXPRESSION;", "xy", "xy"),
        ("nplurals=2; plural=n/0;", "xy", "xy"),
    ],
)
def test_plural_forms_say_which_translation_is_the_singulars(write, rule, forms, expected):
    header = formats.po_header("lv").rstrip() + f'\n"Plural-Forms: {rule}\\n"\n\n'
    entry = 'msgid "cat"\nmsgid_plural "cats"\n'
    entry += "".join(f'msgstr[{n}] "{form}"\n' for n, form in enumerate(forms))
    corpus = read_corpus(write("a.po", header + entry))
    assert corpus.pairs == list(zip(["cat", "cats"], expected, strict=False))


def test_a_suggestion_in_xliff_counts_only_once_it_is_approved(write):
    def unit(target, attributes, approved=""):
        sides = f"<source>a</source><target {attributes}>{target}</target>"
        return f"<trans-unit {approved}>{sides}</trans-unit>"

    units = [
        unit("x", 'state-qualifier="mt-suggestion"'),
        unit("x", 'state="translated" state-qualifier="leveraged-mt"', 'approved="no"'),
        unit("x", 'state-qualifier="tm-suggestion"'),
        unit("x", 'state-qualifier="rejected-grammar"'),
        unit("甲", 'state-qualifier="mt-suggestion"', 'approved="yes"'),
        unit("乙", 'state="signed-off" state-qualifier="mt-suggestion"'),
        unit("丙", 'state="translated" state-qualifier="exact-match"'),
    ]
    content = formats.xliff_1_of([]).replace("<body>", "<body>" + "".join(units))
    corpus = read_corpus(write("a.xlf", content))
    assert ("".join(target for _, target in corpus.pairs), corpus.skipped.total()) == ("甲乙丙", 4)
    content = formats.xliff_2_of(formats.sides([("a", "x"), ("b", "y")]))
    for state in ("translated", "reviewed"):
        content = content.replace("<segment>", f'<segment state="{state}" subState="tool:mt">', 1)
    assert read_corpus(write("b.xlf", content)).pairs == [("b", "y")]
