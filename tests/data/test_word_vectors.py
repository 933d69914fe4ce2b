import gzip
import pickle
import struct
import zipfile

import numpy as np
import pytest

from tf_transformer import InputError
from tf_transformer.data import read_word_vectors

ROWS = {
    "the": [0.5, -1, 2],
    "Paris": [1, 2, 3],
    "paris": [4, 5, 6],
    "猫": [7, 8, 9],
    "3": [0, 1, 0],
}
VOCABULARY = ["", "[UNK]", "▁The", "Paris", "猫", "emu", "3"]
TEXT = "".join(f"{word} {' '.join(map(str, row))}\n" for word, row in ROWS.items())


def binary(after_row):
    rows = (
        f"{word} ".encode() + struct.pack("<3f", *row) + after_row for word, row in ROWS.items()
    )
    return b"5 3\n" + b"".join(rows)


FILES = {
    "glove": TEXT.encode(),
    "word2vec": f"5 3\n{TEXT}".replace("\n", " \n").encode(),
    "windows": f"5 3\n{TEXT}".replace("\n", "\r\n").encode("utf-8-sig"),
    "utf-16": f"5 3\n{TEXT}".encode("utf-16"),
    "tabs": f"5 3\n{TEXT}".replace(" ", "\t").encode(),
    "spaces in a word": (TEXT + ". . . 1 1 1\n\nthe 9 9 9").encode(),
    "binary from C": binary(b"\n"),
    "binary from gensim": binary(b""),
    "gzip": gzip.compress(binary(b"")),
}


@pytest.mark.parametrize("kind", FILES)
def test_every_layout_gives_the_same_table_and_report(kind, tmp_path):
    (tmp_path / "vectors").write_bytes(FILES[kind])
    vectors = read_word_vectors(tmp_path / "vectors", VOCABULARY)
    expected = [[0, 0, 0], *(ROWS[word] for word in ("the", "Paris", "猫", "3"))]
    assert vectors.table[[0, 2, 3, 4, 6]].tolist() == expected
    assert vectors.table[5].std() > 0
    assert str(vectors) == (
        "4 of 5 words (80.0%) have a vector of 3 numbers, 1 of them by their lower case; "
        "missing: 'emu'"
    )


def test_a_zip_of_several_sizes_needs_one_named(tmp_path):
    with zipfile.ZipFile(tmp_path / "glove.zip", "w") as archive:
        archive.writestr("3d.txt", TEXT)
        archive.writestr("1d.txt", "the 1\n")
    with pytest.raises(InputError, match=r"holds 3d\.txt, 1d\.txt: name one"):
        read_word_vectors(tmp_path / "glove.zip", VOCABULARY)
    assert read_word_vectors(tmp_path / "glove.zip" / "3d.txt", VOCABULARY).coverage == 0.8


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b"", "not a GloVe or word2vec file"),
        (b"Some notes on the vectors\n", "not a GloVe or word2vec file"),
        (binary(b"")[:-3], "cut off at word 5 of 5"),
        (f"6 3\n{TEXT}".encode(), "5 words, not the 6"),
        (TEXT.encode() + b"emu 1 2\n", "line 6, has 2 numbers, not 3"),
        (TEXT.encode() + b"emu 1.5 2 3 4\n", "line 6, has more than 3 numbers"),
        (TEXT.encode() + b"emu 1 nan 1e99\n", "line 6, holds something that is not a finite"),
        (b"1 99999999\nthe \0\0", "the limit is"),
        (pickle.dumps(ROWS), "is a pickle"),
        (b"ein 1 2\n", "none of the vocabulary's words"),
    ],
)
def test_a_bad_file_gets_one_line(content, reason, tmp_path):
    (tmp_path / "vectors").write_bytes(content)
    with pytest.raises(InputError, match=reason):
        read_word_vectors(tmp_path / "vectors", VOCABULARY)


@pytest.mark.parametrize(("name", "header"), [("glove.txt", 0), ("word2vec.txt", 1)])
def test_real_text_files_equal_numpys_reading(name, header, shared_data):
    path = shared_data / "word-vectors" / name
    cells = np.loadtxt(path, str, comments=None, skiprows=header, encoding="utf-8")
    vectors = read_word_vectors(path, ["", *cells[:, 0]])
    np.testing.assert_array_equal(vectors.table[1:], cells[:, 1:].astype("float32"))


def test_a_real_binary_file(shared_data):
    path = shared_data / "word-vectors" / "word2vec.bin"
    vectors = read_word_vectors(path, ["", "the", "government"])
    assert vectors.coverage == 1
    assert tuple(vectors.table[1]) == struct.unpack_from(
        "<10f", path.read_bytes(), len("2747 10\nthe ")
    )
