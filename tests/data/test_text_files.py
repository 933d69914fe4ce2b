import io
import os
import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from tf_transformer.data.formats.text_files import (
    MAX_LINE_CHARACTERS,
    Decoding,
    decode_text,
    line_batches,
)

LINES = ["我想跑步。", "", "Café “au lait” 🙂", "", "the end"]
FRENCH = "Le café est fermé.\nOù est la fenêtre ?\nÇa me plaît, à côté du château."


def decode_lines(stream, name, language=None, given=None):
    return (
        line for batch in line_batches(stream, name, Decoding([language], given)) for line in batch
    )


def lines_of(content, language=None, given=None):
    return list(decode_lines(io.BytesIO(content), "input", language, given))


class Trickle(io.BytesIO):
    """Gives one byte for each read, as a slow pipe may."""

    def read1(self, size=-1):
        return self.read(1)


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "gb18030"])
@pytest.mark.parametrize("final_ending", [False, True])
def test_encodings_and_endings_give_the_same_lines(ending, mark, encoding, final_ending):
    text = mark + ending.join(LINES) + ending * final_ending
    assert lines_of(text.encode(encoding), "zh") == LINES


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_a_read_may_end_anywhere(encoding, ending):
    content = (ending.join(LINES) + ending).encode(encoding)
    assert list(decode_lines(Trickle(content), "input")) == LINES


@pytest.mark.parametrize("inside", ["\u2028", "\u2029", "\f", "\v", "\x85", "\x1c", "\r"])
def test_other_separators_end_no_line(inside):
    assert lines_of(f"a{inside}b\nc\n".encode()) == [f"a{inside}b", "c"]


@pytest.mark.parametrize(
    ("content", "lines"),
    [(b"", []), (b"\xef\xbb\xbf", []), (b"\n", [""]), (b"a\n\n", ["a", ""]), (b"a\r\r\n", ["a"])],
)
def test_empty_lines_are_kept_and_none_is_invented(content, lines):
    assert lines_of(content) == lines


def test_a_line_from_a_pipe_comes_before_the_next_is_written():
    reading_end, writing_end = os.pipe()
    # The writer closes first, so that a reader that waits fails the test and does not hang it.
    with (
        os.fdopen(reading_end, "rb") as reader,
        ThreadPoolExecutor(1) as pool,
        os.fdopen(writing_end, "wb", buffering=0) as writer,
    ):
        lines = decode_lines(reader, "stdin")
        for line in ["", "a", "你好"]:
            writer.write(f"{line}\n".encode())
            assert pool.submit(next, lines).result(timeout=10) == line


def test_a_gb18030_line_that_is_also_valid_utf8_follows_its_neighbours():
    lines = ["目录", "我想跑步", "他们明天来"]
    assert "目录".encode("gb18030").decode("utf-8") != "目录"
    assert lines_of("\n".join(lines).encode("gb18030"), "zh-CN") == lines


def test_a_legacy_encoding_is_found_after_much_ascii():
    content = b"plain\n" * 20_000 + "Grüße – „Fuß“\n".encode("cp1252")
    assert lines_of(content, "de")[-1] == "Grüße – „Fuß“"


@pytest.mark.parametrize(
    ("text", "encoding", "language"),
    [
        ("Grüße", "cp1252", None),
        ("Привет, мир", "cp1251", "ru"),
        ("Привет, мир", "cp1251", "en"),
        ("我想跑步", "gb18030", "en"),
        ("我們明天會有客人", "big5", "zh"),
        ("私は走りたいです", "shift_jis", "en"),
        ("It’s a naïve café owner", "cp1252", "zh"),
        ("Où est la fenêtre ?", "mac_roman", "fr"),
        ("私は走りたいです。\n今日は暑いですね。", "euc_jp", "ja"),
        ("Grüße aus Köln.\nÜber die Brücke läuft ein Bär.", "cp850", "de"),
    ],
)
def test_an_encoding_that_the_language_does_not_settle_is_refused(
    text, encoding, language, refusal
):
    message = refusal(lines_of, f"ok\n{text}\n".encode(encoding), language)
    assert "line 2" in message and "--encoding" in message


def test_one_line_that_is_not_utf8_is_refused_after_the_lines_before_it(refusal):
    content = "the café is closed\n".encode() * 3 + "a café\n".encode("cp1252")
    lines = decode_lines(io.BytesIO(content), "input", "fr")
    assert [next(lines) for _ in range(3)] == ["the café is closed"] * 3
    assert "line 4" in refusal(next, lines)


@pytest.mark.parametrize("language", [None, "fr", "zh", "ja"])
def test_valid_utf8_is_read_as_utf8_however_short_or_odd(language):
    generator = random.Random(0)
    for _ in range(500):
        highest = generator.choice([0x7F, 0xFF, 0x7FF, 0xD7FF, 0x10FFFF])
        points = [generator.randint(1, highest) for _ in range(generator.choice([1, 2, 5, 50]))]
        content = "".join(map(chr, points)).encode(errors="ignore")
        assert decode_text(content, "input", Decoding([language])) == content.decode()


def test_text_that_begins_as_utf7s_mark_does_is_text():
    assert lines_of("+/v8 café".encode()) == ["+/v8 café"]


@pytest.mark.parametrize(
    ("words", "encoding", "language"),
    [
        ("é où été ÉTÉ l’œuf", "cp1252", "fr"),
        ("好 你好 汤姆", "gbk", "zh"),
    ],
)
def test_one_word_in_a_code_page_is_read_and_shown_in_a_note(words, encoding, language):
    for word in words.split():
        known = Decoding([language])
        assert list(line_batches(io.BytesIO(word.encode(encoding)), "input", known)) == [[word]]
        assert word in known.notes[0]


@pytest.mark.parametrize(
    "content",
    [b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x01", bytes(100), b"one\ntwo\0\nthree\nfour\n"],
)
def test_binary_input_is_refused(content, refusal):
    assert "binary" in refusal(lines_of, content)


def test_cut_off_utf16_is_refused(refusal):
    assert "not valid UTF-16" in refusal(lines_of, "hello\n".encode("utf-16")[:-1])


def test_an_overlong_line_is_refused_before_it_is_read_whole(refusal):
    assert len(lines_of(b"x" * MAX_LINE_CHARACTERS)[0]) == MAX_LINE_CHARACTERS
    stream = io.BytesIO(b"a\n" + b"x" * (5 * MAX_LINE_CHARACTERS))
    assert "line 2, has more than" in refusal(list, decode_lines(stream, "input"))
    assert stream.tell() < 2 * MAX_LINE_CHARACTERS


@pytest.mark.parametrize(
    ("text", "encoding", "language"),
    [
        (FRENCH, "cp1252", "French"),
        ("私は走りたいです。\n今日は暑いですね。", "cp932", "ja"),
        ("안녕하세요.\n오늘은 날씨가 좋습니다.", "cp949", "ko"),
    ],
)
def test_a_languages_own_code_page_needs_no_flag(text, encoding, language):
    assert decode_text(text.encode(encoding), "input", Decoding([language])) == text


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("什么", "gbk"),  # these three are valid UTF-8 too
        ("Ã©", "latin-1"),
        ("Рё", "cp1251"),
        ("こんにちは", "iso2022_jp"),  # this one is ASCII
        ("你好", "utf-16-be"),  # and this one has no NUL
        ("a\nb", "utf-32-le"),
    ],
)
def test_the_encoding_that_is_given_is_never_overruled(text, encoding):
    assert decode_text(text.encode(encoding), "input", Decoding(["zh"], encoding, "utf-8")) == text


def test_text_that_is_not_in_the_given_encoding_is_refused(refusal):
    content = "ok\n我想跑步\n".encode("gb18030")
    assert "line 2, is not valid utf-8" in refusal(lines_of, content, "zh", "utf-8")


@pytest.mark.parametrize("saved", ["utf-16", "utf-16-le", "utf-16-be"])
def test_utf16_may_be_given_without_its_byte_order(saved):
    assert lines_of("\n".join(LINES).encode(saved), None, "utf-16") == LINES


@pytest.mark.parametrize("encoding", ["utf-8", "gb18030", "utf-16-le"])
@pytest.mark.parametrize("between", ["", " ", "\n"])
def test_a_character_may_straddle_two_reads(encoding, between):
    for shift in range(4):
        text = "x" * shift + (f"我想跑步，他们明天来我家吃晚饭。{between}" * 5 + "🙂") * 700 + "\n"
        text = "en zh\n" * ("16" in encoding) + text
        assert decode_text(text.encode(encoding), "input", Decoding(["zh"])) == text
