"""The package as pip installs it, used from outside the checkout."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The committed tree, which pip builds into a wheel on its way."""
    if not (ROOT / ".git").exists():
        pytest.skip("needs a git checkout")
    folder = tmp_path_factory.mktemp("installed")
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps"]
    subprocess.run([*pip, "--target", folder, f"git+{ROOT.as_uri()}"], check=True)
    return folder


def run(installed, folder, *arguments):
    result = subprocess.run(
        [installed / "bin" / "tf-transformer", *arguments],
        cwd=folder,
        env=os.environ | {"PYTHONPATH": str(installed)},
        capture_output=True,
        encoding="utf-8",
        check=False,
    )
    assert result.returncode == 0, result.stderr
    return result


@pytest.mark.end_to_end
def test_every_committed_file_is_installed(installed):
    command = ["git", "ls-tree", "-r", "--name-only", "HEAD", "tf_transformer", "saved_models"]
    for name in subprocess.check_output(command, cwd=ROOT, text=True).splitlines():
        assert (installed / "tf_transformer" / name.removeprefix("tf_transformer/")).is_file()


@pytest.mark.end_to_end
def test_a_shipped_translator_answers(installed, tmp_path):
    result = run(installed, tmp_path, "translate", "zh-en", "我想跑步")
    assert (result.stdout, result.stderr) == ("I want to run.\n", "")


def test_the_demo_runs_to_its_end(installed, tmp_path):
    result = run(installed, tmp_path, "demo", "--steps", "2")
    for expected in ("generates", "BLEU", "我想跑步 →", "tf-transformer train tfds:"):
        assert expected in result.stdout
    assert "Warning" not in result.stderr
    assert (tmp_path / "runs/demo/attention.png").is_file()
