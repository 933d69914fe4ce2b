import os
import re
import shutil
from dataclasses import replace
from unittest import mock

import numpy as np
import pytest

from tests.fresh_process import run_python
from tests.tiny import number_pairs
from tf_transformer import InputError, Translator
from tf_transformer.export.bundle import Bundle
from tf_transformer.export.folders import find_saved_model
from tf_transformer.export.manifest import Manifest
from tf_transformer.export.runner import SavedRunner
from tf_transformer.export.saved_model import read_bundle
from tf_transformer.tasks.table import write_bundle
from tf_transformer.text import Tokenizer
from tf_transformer.translation.engine import Engine, LiteRTEngine, Output


@pytest.fixture(scope="module")
def translator(trained_run):
    return Translator.load(trained_run)


@pytest.mark.parametrize("beam_size", [1, 4])
def test_it_translates_what_it_learned(translator, beam_size):
    sources, targets = zip(*number_pairs(50, seed=2), strict=True)
    assert np.mean(np.array(translator.translate(sources, beam_size)) == targets) >= 0.9


def test_paragraphs_lines_and_blanks_keep_their_places(translator):
    texts = ["一二。三四五。", "", "  ", "一二。\n\n六五。"]
    assert translator.translate(texts) == [
        "two one. five four three.",
        "",
        "  ",
        "two one.\n\nfive six.",
    ]
    assert translator.translate("一二。") == "two one."
    assert translator.translate([]) == []


@pytest.mark.parametrize("raw", [True, False])
@pytest.mark.parametrize("split", [True, False])
def test_all_of_an_endless_sentence_reaches_the_model(trained_run, split, raw):
    text, asked = "一二三，四五六" * 500, []

    def copy(self, requests, search):
        asked.extend(request.text for request in requests)
        return [[Output(request.text)] for request in requests]

    with mock.patch.object(LiteRTEngine, "search", copy):
        translator = Translator.load(trained_run)
        assert re.sub(r"\W", "", translator.translate(text, split=split, raw=raw)) == text.replace(
            "，", ""
        )
    assert max(map(translator.tokenizer.count, asked)) < (32 if split else 1024)


@pytest.mark.parametrize(
    ("source", "target", "corpus", "is_raw"),
    [
        ("en", "fr", "one 1", False),
        ("source", "target", "one 1", False),
        ("source", "target", "1 2", True),
        ("digits", "words", "one 1", True),
        ("en", "en", "one 1", True),
    ],
)
def test_a_model_that_does_not_translate_gets_text_as_it_is(source, target, corpus, is_raw):
    manifest = Manifest("translate", None, {}, source=source, target=target)
    engine = Engine(Bundle(None, Tokenizer.learn([corpus], 300), manifest))
    with mock.patch.object(engine, "search", lambda asked, _: [[Output("x")]] * len(asked)):
        translator = Translator(engine)
        assert translator.translate("1 2") == ("x" if is_raw else "1 2")


def test_an_output_that_never_ends_gives_a_warning(trained_run, tmp_path):
    bundle = read_bundle(find_saved_model(trained_run))
    model, tokenizer, manifest = bundle.model, bundle.tokenizer, bundle.manifest
    # With no ratio the limit is ten tokens, and a model that always writes one byte meets it.
    model.decoder.norm.gamma.assign(np.zeros(32))
    table = model.source_embedding.embeddings.numpy()
    table[tokenizer.encode(["\n"])[0][-1]] = 100
    model.source_embedding.embeddings.assign(table)
    model.decoder.norm.beta.assign(np.ones(32))
    write_bundle(replace(bundle, manifest=replace(manifest, length_ratio=0.0)), tmp_path / "stuck")
    with pytest.warns(UserWarning, match="一二。.*length limit"):
        assert "\n" not in Translator.load(tmp_path / "stuck").translate("一二。", raw=True)


def test_attention_has_a_row_for_each_output_piece(translator):
    translation, source, target, weights = translator.attention("一二三。")
    assert translation == "three two one."
    assert "".join(target) == "threetwoone.</s>"
    assert weights.shape == (1, 2, len(target), len(source))
    np.testing.assert_allclose(weights.sum(-1), 1, rtol=1e-5)


@pytest.mark.parametrize(
    ("texts", "options", "cause"),
    [
        ([None], {}, "must be strings"),
        (["a\ud800"], {}, "character 2"),
        (["a"], {"beam_size": 0}, "beam size"),
        (["a"], {"beam_size": 2.5}, "beam size"),
        (["a"], {"length_penalty": float("nan")}, "length penalty"),
        (["a"], {"no_repeat_ngram_size": -1}, "no_repeat_ngram_size"),
        (["a"], {"target_prefix": ["a", "b"]}, "one target prefix"),
        (["a"], {"glossary": {"a": "b"}, "raw": True}, "glossary"),
    ],
)
def test_bad_arguments_are_named(translator, texts, options, cause):
    with pytest.raises(InputError, match=cause):
        translator.translate(texts, **options)


@pytest.mark.parametrize(
    "name",
    [
        "saved_model.pb",
        "variables/variables.index",
        "variables/variables.data-00000-of-00001",
        "assets.extra/translator.json",
        "assets.extra/tokenizer.model",
        "assets.extra/translator.tflite",
    ],
)
def test_a_half_copied_model_is_called_damaged(trained_run, tmp_path, name):
    folder = shutil.copytree(find_saved_model(trained_run), tmp_path / "model")
    os.truncate(folder / name, 50)
    with pytest.raises(InputError, match="damaged"):
        Translator.load(folder).translate("一。")  # which reads only what LiteRT needs
        _ = SavedRunner(folder).signatures


@pytest.mark.parametrize("name", ["translator.tflite", "tokenizer.model"])
def test_a_file_that_would_load_and_answer_wrongly_is_refused(trained_run, tmp_path, name):
    folder = shutil.copytree(find_saved_model(trained_run), tmp_path / "model")
    path = folder / "assets.extra" / name
    data = bytearray(path.read_bytes())
    data[len(data) // 2 : len(data) // 2 + 64] = bytes(range(64))
    path.write_bytes(Tokenizer.learn(["other"], 300).model if name == "tokenizer.model" else data)
    with pytest.raises(InputError, match=f"{name} is damaged, or belongs to another model"):
        Translator.load(folder)


@pytest.mark.end_to_end
def test_a_forked_worker_translates_and_refuses_at_once_what_would_hang(trained_run):
    program = f"""
import multiprocessing
from tf_transformer import Translator
translator = Translator.load({str(trained_run)!r})
def work(method):
    return getattr(translator, method)(*["一二。", "two one."][: 1 + (method == "score")])
work("score")
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(pool.apply_async(work, ["translate"]).get(60))
    pool.apply_async(work, ["score"], error_callback=print).wait(60)
"""
    translation, error = run_python("-c", program).stdout.splitlines()
    assert translation == "two one." and "forked" in error


def test_the_highest_version_is_found(tmp_path):
    for version in ("2", "10", "notes"):
        (tmp_path / version).mkdir()
        (tmp_path / version / "saved_model.pb").touch()
    assert find_saved_model(tmp_path) == tmp_path / "10"
