"""What a new user gets: the wheel with no extras, in a venv of its own, used as the README says."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from huggingface_hub.constants import HF_HUB_CACHE

from tests import readme
from tests.checkpoints import require_hub
from tests.fresh_process import ROOT
from tests.serving.client import Client


class NewUser:
    """Runs the programs of a venv, in a folder that is far from the checkout."""

    def __init__(self, venv, folder):
        self.venv, self.folder = venv, folder
        ours = ("PYTHON", "TF_", "KERAS_", "XLA_")  # these could hide what a user would meet
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
        self.environment = inherited | {
            "TFDS_DATA_DIR": str(folder / ".tfds"),
            "XDG_CACHE_HOME": str(folder / ".cache"),
            "HF_HUB_CACHE": HF_HUB_CACHE,  # the one cache that stays, to download a model once
        }

    def start(self, program, *arguments):
        return subprocess.Popen(
            [self.venv / "bin" / program, *arguments],
            cwd=self.folder,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
        )

    def run(self, program, *arguments):
        """The stdout and stderr of a program that has succeeded."""
        with self.start(program, *arguments) as process:
            try:
                out, log = process.communicate(timeout=1200)
            finally:
                process.kill()
        assert process.returncode == 0, log[-3000:]
        assert "Warning:" not in log
        return out, log


def files_of_a_clone():
    """The working tree's files, without those that git ignores."""
    if not (ROOT / ".git").exists():
        pytest.skip("needs a git checkout")
    command = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    names = subprocess.check_output(command, cwd=ROOT, text=True).split("\0")
    return [name for name in names if (ROOT / name).is_file()]


@pytest.fixture(scope="module")
def venv(made_once):
    """Has what `pip install .` gives today: the newest releases that setup.cfg allows."""

    def install(folder):
        for name in files_of_a_clone():
            (folder / "clone" / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / "clone" / name)

        def uv(*arguments):
            subprocess.run([sys.executable, "-m", "uv", "-q", *arguments], cwd=folder, check=True)

        uv("venv", "--python", sys.executable, "venv")
        uv("build", "--wheel", "--python", "venv", "--out-dir", ".", "clone")
        uv("pip", "install", "--python", "venv", *folder.glob("*.whl"))
        shutil.rmtree(folder / "clone")

    return made_once("plain-install", install) / "venv"


@pytest.mark.end_to_end
def test_every_file_of_the_package_is_installed(venv):
    (package,) = venv.glob("lib/*/site-packages/tf_transformer")
    names = [name for name in files_of_a_clone() if re.match("tf_transformer/|saved_models/", name)]
    names = [name.removeprefix("tf_transformer/") for name in names]
    assert [name for name in names if not (package / name).is_file()] == []


@pytest.mark.end_to_end
def test_the_readme_works_from_top_to_bottom(venv, tmp_path, subtests, opus):
    require_hub("openai-community/gpt2")
    user = NewUser(venv, tmp_path)
    readme.write_files(tmp_path)
    user.environment |= opus
    for language, text in readme.examples():
        with subtests.test(text.partition("\n")[0]):
            if language == "python":
                (tmp_path / "example.py").write_text(readme.brief_program(text), "utf-8")
                user.run("python", "example.py")
            else:
                follow(user, text)


def follow(user, line):
    """Does what one line of a shell block says, and checks the result."""
    match readme.words_of(line):
        case ["pip", "install", "."]:
            pass  # the `venv` fixture has done it
        case ["make", "demo"]:
            follow(user, "tf-transformer demo")
        case ["make", target]:  # these install extras, and CI runs the tests and notebooks anyway
            subprocess.run(["make", "--dry-run", target], cwd=ROOT, check=True)
        case ["tf-transformer", "serve", model, *others]:
            ask_a_server(user, model, others)
        case ["tf-transformer", *arguments]:
            out, log = user.run("tf-transformer", *readme.brief_command(arguments))
            check_result(user.folder, arguments, line.partition(" # ")[2], out, log)
        case _:
            pytest.fail(f"no test knows how to run the README's `{line}`")


def check_result(folder, arguments, comment, out, log):
    if "--out" in arguments:
        result = folder / arguments[arguments.index("--out") + 1]
        assert any(result.iterdir()) if result.is_dir() else result.read_bytes()
    else:
        assert out
    if arguments[:2] == ["translate", "zh-en"]:  # the first command: its comment is its output
        assert (out.strip(), log) == (comment.partition("(")[0].strip(), "")
    if arguments[0] == "demo":
        for expected in ("generates", "BLEU", "我想跑步 →", "tf-transformer train tfds:"):
            assert expected in out
        assert (folder / "runs/demo/attention.png").is_file()


def ask_a_server(user, model, others, text="我想跑步"):
    with user.start("tf-transformer", "serve", model, *others, "--port", "0") as process:
        try:
            url = process.stdout.readline()
            assert url.startswith("http://127.0.0.1:"), url or process.stderr.read()
            client = Client(int(url.rpartition(":")[2]))
            path = f"/v1/models/{Path(model).name}:predict"
            status, answer = client.ask(path, {"instances": [text]})
            assert status == 200, answer
            assert answer["predictions"][0]["translation"]
            process.terminate()
            assert process.wait(120) == 0
        finally:
            process.kill()
    return answer["predictions"][0]["translation"]


def test_the_chinese_readme_has_the_same_commands_and_flags():
    def outline(page):
        lines = (readme.words_of(text) for kind, text in readme.examples(page) if kind == "sh")
        return [words[:2] + [word for word in words if word.startswith("--")] for words in lines]

    assert outline("README.zh.md") == outline("README.md") != []


def test_every_budget_becomes_two_steps():
    command = ["train", "my pairs.tsv", "--minutes", "30", "--out", "a", "--epochs=2"]
    assert readme.brief_command(command) == ["train", "my pairs.tsv", "--out", "a", "--steps", "2"]
    assert readme.brief_program("model.fit(x, epochs=9)\ntrain(x, minutes=5)").splitlines() == [
        "model.fit(x, steps_per_epoch=2, epochs=1)",
        "train(x, steps=2)",
    ]
