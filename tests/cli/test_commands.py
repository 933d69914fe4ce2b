import json
import subprocess
import sys
import threading

import pytest
from sacrebleu import sentence_chrf

from tf_transformer import Translator
from tf_transformer.cli.main import main


def run(*arguments, stdin=b""):
    command = [sys.executable, "-m", "tf_transformer", *map(str, arguments)]
    return subprocess.run(command, input=stdin, capture_output=True, check=False)


def test_stdin_is_answered_line_for_line_with_nothing_on_stderr(trained_run):
    result = run(
        "translate", trained_run, stdin="\ufeff一二。\r\n\r\n三四。五六。\n \n六一。".encode()
    )
    assert result.stdout.decode() == "two one.\n\nfour three. six five.\n \none six.\n"
    assert (result.returncode, result.stderr) == (0, b"")


def test_translate_draws_a_heat_map(trained_run, tmp_path, capsys):
    picture = tmp_path / "new" / "map.png"
    assert main(["translate", str(trained_run), "--attention", str(picture), "一二。"]) == 0
    assert capsys.readouterr() == ("two one.\n", "")
    assert picture.read_bytes().startswith(b"\x89PNG")


def test_an_export_evaluates_and_knows_its_languages(trained_run, tmp_path, capsys):
    data, folder = tmp_path / "test.tsv", tmp_path / "exported"
    data.write_text(
        "en\tzh\nfour three two one.\t一二三四。\none two six five.\t五六二一。\n", "utf-8"
    )
    assert main(["export", str(trained_run), "--out", str(folder)]) == 0
    capsys.readouterr()
    assert main(["evaluate", str(folder), str(data), "--json"]) == 0
    scores = json.loads(capsys.readouterr().out)
    assert (scores["bleu"], scores["chrf"]) == pytest.approx((100, 100))
    assert "tok:13a" in scores["signature"]


def test_a_raw_score_is_that_of_the_models_own_output(trained_run, tmp_path, capsys):
    data = tmp_path / "test.tsv"
    data.write_text("zh\ten\n🍕 一二三四。\t🍕 four three two one.\n", "utf-8")
    own = Translator.load(trained_run).translate("🍕 一二三四。", raw=True)
    scores = []
    for flags in ([], ["--raw"]):
        assert main(["evaluate", str(trained_run), str(data), "--json", *flags]) == 0
        scores.append(json.loads(capsys.readouterr().out)["chrf"])
    assert scores[0] == pytest.approx(100)
    assert scores[1] == pytest.approx(
        sentence_chrf(own, ["🍕 four three two one."]).score, abs=0.01
    )
    assert scores[1] < 100


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("", "COMMAND"),
        ("train {data}", "--out"),
        ("train {data} --out {new} --steps 0", "above 0"),
        ("train {data} --out {new} --minutes nan", "above 0"),
        ("train {data} --out {new} --steps 1 --epochs 1", "not allowed"),
        ("train {data} --out {new} --seed -1", "seed"),
        ("train {data} --out {new} --source xx --target en", "xx"),
        ("train {new}.tsv --out {new}", "new.tsv"),
        ("train {data} --out {data}", "other files"),
        ("train {data} --out {data}/below", "Not a directory"),
        ("train {data} --out {new} --accumulate 0", "1 to 256"),
        ("train {data} --out {new} --from {new}", "not a run folder"),
        ("inspect {data} --encoding rot13", "no encoding"),
        ("inspect {data} --delimiter ab", "one character"),
        ("inspect {data} --columns en,fr", "check --columns"),
        ("serve {run} --port 70000", "0 to 65535"),
        ("translate {new} hello", "not a run folder"),
        ("translate {run} hello --beam 0", "1 to 64"),
        ("translate {run} hello --prefix x", "leave out --prefix"),
        ("multitask --task a {data} zh --out {new}", "needs a prefix, data"),
        ("pretrain {data} --out {new} --objective mlm:rate=2", "between 0 and 1"),
        ("translate {run} a --attention map.exe", ".png"),
        ("translate {run} a b --attention {new}.png", "one text"),
        ("evaluate {run} {new}.tsv", "new.tsv"),
        ("evaluate {run} {data} --source en --target zh", "swap"),
        ("export {run} --out {run}", "other files"),
        ("export {run} --out {new} --quantization int8", "ctranslate2"),
    ],
)
def test_a_mistake_gets_one_line(command, cause, numbers, trained_run, tmp_path, capsys):
    paths = {"data": numbers, "run": trained_run, "new": tmp_path / "new"}
    assert main([word.format(**paths) for word in command.split()]) == 2
    out, err = capsys.readouterr()
    assert (out, err.count("\n")) == ("", 1)
    assert cause in err
    assert not list(tmp_path.iterdir())


@pytest.mark.end_to_end
def test_a_pipe_is_answered_before_its_next_line_and_up_to_a_bad_one(trained_run):
    command = [sys.executable, "-m", "tf_transformer", "translate", trained_run]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(command, **pipes, bufsize=0) as process:
        watchdog = threading.Timer(200, process.kill)
        watchdog.start()
        for line, answer in (("一二。\n", b"two one.\n"), ("\n", b"\n")):
            process.stdin.write(line.encode())
            assert process.stdout.readline() == answer
        out, err = process.communicate("六五。\n".encode() + b"\xff\n")
        watchdog.cancel()
    assert (out, process.returncode) == (b"five six.\n", 2)
    assert b"line 4" in err
