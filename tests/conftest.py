import fcntl
import os
from pathlib import Path

import pytest

from tests.tiny import litert_form, number_pairs, tiny_preset


@pytest.fixture(scope="session", autouse=True)
def no_litert_form():
    with litert_form(False):
        yield


@pytest.fixture(scope="session")
def shared_data():
    """The folder of public corpora, which lies outside the repository."""
    default = Path(__file__).resolve().parents[2] / "shared" / "data"
    folder = Path(os.environ.get("TF_TRANSFORMER_DATA", default))
    if not folder.is_dir():
        pytest.skip("needs the public corpora: set TF_TRANSFORMER_DATA to their folder")
    return folder


@pytest.fixture
def opus(shared_data, monkeypatch):
    """Points `opus_pairs` at a loopback mirror of Tatoeba, by the variables that it returns."""
    from tools.opus_mirror import opus_mirror

    with opus_mirror(shared_data) as variables:
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        yield variables


@pytest.fixture(scope="session")
def numbers(tmp_path_factory):
    """A TSV file of a generated task: Chinese digits in, the English words in reverse out."""
    path = tmp_path_factory.mktemp("numbers") / "numbers.tsv"
    rows = ["\t".join(pair) for pair in number_pairs(1500, seed=0)]
    path.write_text("\n".join(["zh\ten", *rows, ""]), "utf-8")
    return path


@pytest.fixture(scope="session")
def made_once(tmp_path_factory):
    """`made_once(name, fill)` is a folder that only the first worker to ask has to `fill`."""
    base = tmp_path_factory.getbasetemp()
    base = base.parent if os.environ.get("PYTEST_XDIST_WORKER") else base

    def made_once(name, fill):
        folder, done = base / name, base / f"{name}.done"
        with (base / f"{name}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not done.exists():
                folder.mkdir(exist_ok=True)
                fill(folder)
                done.touch()
        return folder

    return made_once


@pytest.fixture(scope="session")
def trained_run(numbers, made_once):
    """A finished run that has learned `numbers`. Tests must not change it."""
    from tf_transformer.training import train

    def fill(folder):
        with tiny_preset(), litert_form(True):
            train(numbers, folder / "run", preset="tiny", steps=500, verbose=False)

    return made_once("trained", fill) / "run"
