import csv
import io

import pytest

from tf_transformer.cli.main import main
from tf_transformer.data.formats.reading import Hints
from tf_transformer.data.languages import primary_code
from tf_transformer.data.parallel.corpus import read_corpus

PAIRS = [("I want to run.", "我想跑步。"), ("Thank you.", "谢谢你。"), ("Good night.", "晚安。")]
BODY = "".join(f"{english}\t{chinese}\n" for english, chinese in PAIRS)


def test_without_a_header_the_columns_are_taken_in_order_and_a_note_says_so(write):
    corpus = read_corpus(write("a.tsv", BODY))
    assert (corpus.pairs, corpus.source, corpus.target) == (PAIRS, "source", "target")
    (note,) = read_corpus(write("a.tsv", BODY), "en", "zh").notes
    assert "column 1 ('I want to run.') is read as en" in note


@pytest.mark.parametrize(
    "header",
    [
        "en\tzh",
        " EN \t ZH ",
        "en-US\tzh-CN",
        "en_GB\tzh_Hans_CN",
        "English\tChinese (Simplified)",
        "英文\t中文",
        "en_text\tzh_text",
        "sentence_eng\tsentence_cmn",
        "Source (en)\tTarget (zh)",
        "source_en\ttarget_zh",
        '"en"\t"zh"',
    ],
)
def test_a_header_chooses_the_columns(write, header):
    corpus = read_corpus(write("a.tsv", f"{header}\n{BODY}"), "zh", "en")
    assert corpus.pairs == [pair[::-1] for pair in PAIRS]
    assert (corpus.source, corpus.target, corpus.skipped) == ("zh", "en", {})


@pytest.mark.parametrize(
    ("given", "languages", "pair"),
    [
        ((None, None), ("en", "de"), ("Hi", "Hallo")),
        (("source", "target"), ("en", "de"), ("Hi", "Hallo")),
        (("de", None), ("de", "en"), ("Hallo", "Hi")),
        ((None, "en"), ("de", "en"), ("Hallo", "Hi")),
    ],
)
def test_languages_not_given_come_from_the_header(write, given, languages, pair):
    corpus = read_corpus(write("a.tsv", "id\tEnglish\turl\tDE\n1\tHi\tx\tHallo\n"), *given)
    assert ((corpus.source, corpus.target), corpus.pairs) == (languages, [pair])


@pytest.mark.parametrize("code", ["id", "yue"])
def test_unusual_codes_are_languages_beside_a_usual_one(write, code):
    corpus = read_corpus(write("a.tsv", f"en\t{code}\na\tb\n"))
    assert (corpus.target, corpus.pairs) == (code, [("a", "b")])


def test_a_header_may_name_roles(write):
    corpus = read_corpus(write("a.tsv", "n\tTarget\tsource_text\n1\tHallo\tHi\n"))
    assert corpus.pairs == [("Hi", "Hallo")]


def test_pairs_about_languages_are_not_a_header(write):
    pairs = [("German", "Deutsch"), ("it", "es"), ("so", "so")]
    assert read_corpus(write("a.tsv", "\n".join(map("\t".join, pairs))), "en", "de").pairs == pairs


def test_every_row_left_out_is_counted(write):
    text = f"Phrases\nSaved on\tMonday\n\nen\tzh\n{BODY}\t\nlonely\nno twin\t \nen\tzh\na\tb\tc\n"
    corpus = read_corpus(write("a.tsv", text))
    assert corpus.pairs == PAIRS
    assert corpus.skipped == {
        "above the header": 2,
        "empty line": 2,
        "too few columns": 1,
        "one side is empty": 1,
        "repeated header": 1,
        "more columns than the header": 1,
    }


def test_a_stray_tab_in_a_file_without_a_header_is_noted(write):
    assert "first on line 4" in read_corpus(write("a.tsv", BODY + "a\tb\tc\n")).notes[-1]


def test_bare_quotes_are_text(write):
    pairs = [
        ('"Look," she said.', "“看啊！”"),
        ("Me too.", '"我也要。"'),
        ('"It never closes.', '"开始'),
        ('It ends here."', '结束"'),
        ("Last column.", '"开始'),
        ('First column."', "结束"),
    ]
    assert read_corpus(write("a.tsv", "\n".join(map("\t".join, pairs)))).pairs == pairs


@pytest.mark.parametrize(
    "pairs",
    [
        [('"Yes."', '"是。"'), ('"It opens', "开"), ('and shuts."', "关"), *PAIRS],
        [("It opens", '"开'), ('and shuts."', "关"), *PAIRS],
    ],
)
def test_two_stray_quotes_join_no_rows_although_no_quote_is_bare(write, pairs):
    assert read_corpus(write("a.tsv", table(*pairs))).pairs == pairs


def test_a_title_that_lists_languages_does_not_make_a_tsv_a_csv(write):
    assert read_corpus(write("a.tsv", f"Phrases, English, Chinese\n{BODY}")).pairs == PAIRS


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
def test_a_spreadsheets_quotes_are_removed(write, quoting):
    pairs = [('"Look," she said.', '"看"'), ("a\tb", "甲"), ("two\n\nlines", "两\n行"), *PAIRS]
    saved = io.StringIO()
    csv.writer(saved, "excel-tab", quoting=quoting).writerows([("en", "zh"), *pairs])
    corpus = read_corpus(write("a.txt", saved.getvalue(), "utf-16"))
    assert corpus.pairs == [*pairs[:2], ("two lines", "两 行"), *PAIRS]
    assert not corpus.skipped


def test_the_header_settles_a_legacy_encoding(write):
    corpus = read_corpus(write("a.tsv", f"en\tzh\n{BODY}", "gb18030"))
    assert corpus.pairs == PAIRS
    assert "read as GB18030" in corpus.notes[0]


@pytest.mark.parametrize(
    ("text", "languages", "expected"),
    [
        (
            f"en\tzh\n{BODY}",
            ("en", "de"),
            "no language 'de': choose --source and --target from en, zh",
        ),
        (f"en\tzh\n{BODY}", ("en", "EN"), "both 'en'"),
        ("en\tde\tfr\na\tb\tc\n", (), "has the languages en, de, fr"),
        ("en\tzh-CN\tzh-TW\na\tb\tc\n", ("en", "zh"), "zh-cn and zh-tw"),
        ("zh\tnote\n你好\tinformal\n", ("zh", "en"), "'zh', 'note', which do not name two"),
        ("eng\tfin\nHi\tHei\n", ("en", "es"), "'eng', 'fin', which do not name two"),
        ("Hi, you\nWell, bye\n", (), "give --delimiter"),
        ("1\tHi\tHallo\n2\tBye\tTschüss\n", (), "column 1 holds numbers"),
        ("", (), "no sentence pairs"),
        ("en\tde\nHi\t\n", (), "no sentence pairs (skipped one side is empty: 1)"),
    ],
)
def test_mistakes_are_named(write, refusal, text, languages, expected):
    assert expected in refusal(read_corpus, write("a.tsv", text), *languages)


def test_tatoeba_keeps_every_row_and_every_quote(shared_data):
    path = shared_data / "tatoeba-zh-en" / "train.tsv"
    rows = [line.split("\t") for line in path.read_text("utf-8").split("\n")[1:-1]]
    corpus = read_corpus(str(path), "zh", "en")
    assert corpus.pairs == [(chinese.strip(), english.strip()) for english, chinese, _ in rows]
    assert len(corpus.pairs) == 26_763


REST = [("house", "casa"), ("cat", "gato")]


def table(*rows):
    return "".join("\t".join(row) + "\n" for row in rows)


@pytest.mark.parametrize(
    ("first", "languages"),
    [
        (("and", "en"), ("en", "nl")),
        (("and", "en"), ()),
        (("en", "and"), ("nl", "en")),
        (("is", "es"), ("en", "es")),
        (("Is", "Es"), ("en",)),
        (("es", "it"), ("de", "en")),
        (("in", "en"), ("en", "es")),
        (("he", "el"), ("en", "es")),
        (("no", "no"), ("es", "it")),
        (("to", "de"), ()),
        (("German", "allemand"), ("en", "fr")),
        (("English notes", "French fries"), ()),
    ],
)
@pytest.mark.parametrize("columns", [None, "1,2"])
def test_a_glossarys_word_that_looks_like_a_code_is_no_header(write, first, languages, columns):
    for rows in ([first, *REST], [*REST, first]):
        path = write("a.tsv", table(*rows))
        assert read_corpus(path, *languages, hints=Hints.parse(columns=columns)).pairs == rows


@pytest.mark.parametrize(
    ("first", "languages"),
    [(("et", "en"), ("fr", "nl")), (("when", "da"), ("en", "da")), (("it", "fr"), ("en", "fr"))],
)
def test_a_row_that_may_be_a_pair_or_a_wrong_header_names_the_flag(
    write, refusal, first, languages
):
    path = write("a.tsv", table(first, *REST))
    assert "--no-header" in refusal(read_corpus, path, *languages)
    assert read_corpus(path, *languages, hints=Hints(header=False)).pairs == [first, *REST]


@pytest.mark.parametrize("columns", [None, "1,2"])
def test_the_header_flags_are_never_overruled(write, columns, capsys):
    def printed(first, flag):
        path = write("a.csv", table(first, *REST).replace("\t", ","))
        assert main(["inspect", path, "--tsv", flag, *["--columns", "1,2"] * bool(columns)]) == 0
        return capsys.readouterr().out

    assert printed(("question", "answer"), "--header") == table(*REST)
    assert printed(("en", "es"), "--no-header") == table(("en", "es"), *REST)


@pytest.mark.parametrize(
    ("header", "languages"),
    [
        (("English (UK)", "French (CA)"), ("en", "fr")),
        (("English", "Chinese (zh-TW)"), ("en", "zh-tw")),
        (("Swahili", "Allemand"), ("sw", "de")),
        (("English", "Cantonese"), ("en", "yue")),
        (("eng_Latn", "fin_Latn"), ("en-latn", "fin-latn")),
        (("eng", "fin"), ("en", "fin")),
        (("is", "es"), ("is", "es")),
    ],
)
def test_languages_are_known_by_any_code_or_name(write, header, languages):
    path = write("a.tsv", table((*header, "Pinyin", "Label"), *REST))
    corpus = read_corpus(path)
    assert (corpus.pairs, corpus.source, corpus.target) == (REST, *languages)
    backwards = map(primary_code, languages[::-1])
    assert read_corpus(path, *backwards).pairs == [pair[::-1] for pair in REST]
