import gettext
import io
import shutil
import subprocess

import pytest
from babel.messages.pofile import read_po

from tests.documents.translators import always, backwards, identity, run, segments, unruly, upper
from tf_transformer.documents.po.document import plural_forms, translate_po
from tf_transformer.errors import InputError

needs_gettext = pytest.mark.skipif(not shutil.which("msgfmt"), reason="needs GNU gettext")

TEMPLATE = r"""# SOME DESCRIPTIVE TITLE.
#, fuzzy
msgid ""
msgstr ""
"Project-Id-Version: PACKAGE VERSION\n"
"Language: \n"
"Content-Type: text/plain; charset=CHARSET\n"
"Plural-Forms: nplurals=INTEGER; plural=EXPRESSION;\n"

#, c-format
msgid "One file"
msgid_plural "%d files"
msgstr[0] ""
msgstr[1] ""

#, c-format
msgid ""
"\nCopied %-5s to %lu places, and it\n"
"took %.1f%% of %*d \033[1m\"days\"\a.\n"
msgstr ""

#, c-format
msgid "%s has %d"
msgstr ""

#, c-format
msgid "Read %<PRIu64> bytes from %s"
msgstr ""

#, python-format
msgid "%s owes %d and %.2f"
msgstr ""

#, python-format
msgid "Hello %(name)s, 100%% of %(count)d"
msgstr ""

#, python-brace-format
msgid "Set {{a}} to {value:>{width}} in {0}"
msgstr ""

#, java-format
msgid "It''s {0} of {1,number}"
msgstr ""

#, sh-format
msgid "Remove $file from ${folder}"
msgstr ""

#, qt-format
msgid "Page %1 of %2"
msgstr ""

msgid "50% off \\033"
msgstr ""
"""

FRENCH = r"""msgid ""
msgstr ""
"Language: fr_CA\n"
"MIME-Version: 1.0\n"
"Content-Type: text/plain; charset=utf-8\n"
"Content-Transfer-Encoding: 8bit\n"
"Plural-Forms: nplurals=3; plural=n < 2 ? 0 : "
"n % 1000000 ? 2 : 1;\n"

# A translator's   comment
#. A programmer's comment
#: a.py:1
<#, fuzzy
>#| msgid "Shut"
msgctxt "door"
msgid "Open"
msgstr "<OPEN>"

msgctxt "shop"
msgid "Open"
msgstr "Ouvert"

#, fuzzy
msgid "Close"
msgstr "Près"

#,< fuzzy,> python-format
msgid "%d cat"
msgid_plural "%d cats"
msgstr[0] "<%d CAT>"
msgstr[1] "<%d CATS"
msgstr[2] "%d CATS>"

#: old.py:1
#~| msgid "Older"
#~ msgid "Old"
#~ msgstr ""
""".replace("n < 2", "n == 1")


def before_and_after(text):
    """A catalogue without, and with, what is written in angle brackets."""
    parts = text.replace(">", "<").split("<")
    return "".join(parts[::2]), "".join(parts)


def compiled(catalogue):
    command = ["msgfmt", "--check", "--use-fuzzy", "--output-file=-", "-"]
    result = subprocess.run(command, input=catalogue.encode(), capture_output=True)
    assert result.returncode == 0, result.stderr.decode()
    return gettext.GNUTranslations(io.BytesIO(result.stdout))


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_only_empty_entries_change(newline):
    source, expected = before_and_after(FRENCH.replace("\n", newline))
    assert run(translate_po, source, upper) == expected
    assert run(translate_po, expected, always("other")) == expected


@needs_gettext
@pytest.mark.parametrize("target", ["fr", "zh", "ru", "ar", "is", "target"])
def test_msgfmt_accepts_a_translated_template(target):
    for translate in (identity, upper, backwards, unruly(0), unruly(1), unruly(2)):
        translation = run(translate_po, TEMPLATE, translate, target=target)
        assert compiled(translation).info()["language"] == target.replace("target", "")
        messages = list(read_po(io.StringIO(translation)))[1:]
        assert [message.fuzzy for message in messages] == [True] * 11


@needs_gettext
def test_messages_come_back_whole_from_the_compiled_catalogue():
    catalogue = compiled(run(translate_po, TEMPLATE, identity))
    messages = {
        key: text for key, text in vars(catalogue)["_catalog"].items() if isinstance(key, str)
    }
    del messages[""]
    assert len(messages) == 9  # Python leaves out the one with <PRIu64>
    assert list(messages) == list(messages.values())


@needs_gettext
@pytest.mark.parametrize(
    ("target", "expected"),
    [("fr", "ONE FILE"), ("zh", "%d FILES"), ("ru", "%d FILES"), ("ar", "ONE FILE")],
)
def test_the_singular_is_used_only_where_it_means_one(target, expected):
    catalogue = compiled(run(translate_po, TEMPLATE, upper, target=target))
    assert [catalogue.ngettext("One file", "", n) for n in (1, 21)] == [expected, "%d FILES"]


@needs_gettext
@pytest.mark.parametrize(
    "locale", ["fr", "de", "es", "it", "pt", "pt_BR", "ru", "pl", "cs", "ja", "lv", "he"]
)
def test_plural_forms_are_those_of_gettext(locale):
    command = [
        "msginit",
        "--no-translator",
        "--no-wrap",
        f"--locale={locale}",
        "-i",
        "-",
        "-o",
        "-",
    ]
    made = subprocess.run(command, input=TEMPLATE, capture_output=True, text=True, check=True)
    theirs, ours = (
        gettext.c2py(text.partition("; plural=")[2].partition(";")[0])
        for text in (made.stdout, plural_forms(locale).declaration)
    )
    assert list(map(ours, range(200))) == list(map(theirs, range(200)))


def test_directives_that_move_are_numbered_or_put_back():
    translation = run(translate_po, TEMPLATE, backwards)
    assert 'msgstr "%2$d has %1$s"' in translation
    assert 'msgstr "%s and %d owes %.2f"' in translation


def test_a_wrapped_message_is_translated_whole():
    assert 'Copied ◊ to ◊ places, and it took ◊% of ◊ \033[1m"days"\a.' in segments(
        translate_po, TEMPLATE
    )


@needs_gettext
def test_a_catalogue_without_a_header_gains_one():
    translation = run(translate_po, '# Note\nmsgid "Yes"\nmsgstr ""', always("Sí"), target="es-MX")
    catalogue = compiled(translation)
    assert (catalogue.gettext("Yes"), catalogue.info()["language"]) == ("Sí", "es_MX")


def test_two_languages_are_never_mixed():
    source, _ = before_and_after(FRENCH)
    with pytest.raises(InputError, match="holds translations into fr_CA"):
        run(translate_po, source, upper, target="zh")


@pytest.mark.parametrize("source", ['msgid "a\nmsgstr ""', 'msgid "a"\n', "Some text"])
def test_a_broken_catalogue_is_refused(source):
    with pytest.raises(InputError, match="not valid PO"):
        run(translate_po, source, upper)


@needs_gettext
def test_a_real_catalogue_keeps_its_translations(shared_data):
    source = (shared_data / "formats/wtforms.ru.po").read_text("utf-8")
    source = source.replace("Неправильное имя поля '%s'.", "")
    translation = run(translate_po, source, backwards, target="ru")
    compiled(translation)
    for old, new in zip(
        *(read_po(io.StringIO(text)) for text in (source, translation)), strict=True
    ):
        if any(old.string):
            assert (new.string, new.flags) == (old.string, old.flags)
        else:
            assert new.fuzzy and all(new.string)
