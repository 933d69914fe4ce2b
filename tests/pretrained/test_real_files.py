"""The published configs and tokenisers, with few and random weights, against transformers."""

import shutil
from unittest import mock

import numpy as np
import pytest

from tests.pretrained.test_translators import direction_of
from tests.published_translators import encoded, load_peer
from tf_transformer.export import litert
from tf_transformer.export.bundle import Bundle, create_model
from tf_transformer.export.interpreters import Interpreters
from tf_transformer.export.manifest import Manifest
from tf_transformer.pretrained.importing import load_bundle
from tf_transformer.search import greedy_search
from tf_transformer.translation.decoding import litert_signatures


def with_random_weights(published, folder, width):
    import torch
    import transformers

    shutil.copytree(published, folder, copy_function=shutil.copyfile, dirs_exist_ok=True)
    folder.chmod(0o700)
    sizes = {"layers": 1, "attention_heads": 2, "ffn_dim": 2 * width}
    sizes = {f"{side}_{name}": sizes[name] for side in ("encoder", "decoder") for name in sizes}
    config = transformers.AutoConfig.from_pretrained(folder, d_model=width, init_std=0.1, **sizes)
    torch.manual_seed(0)
    transformers.AutoModelForSeq2SeqLM.from_config(config).save_pretrained(folder)
    return folder


@pytest.mark.parametrize(
    ("name", "source", "target"),
    [
        ("m2m100_418M", "zh", "fr"),
        ("opus-mt-zh-en", "zh", "en"),
        ("opus-mt-tc-big-en-pt", "en", "por"),
    ],
)
def test_real_text_gets_the_ids_and_logits_of_transformers(
    shared_data, tmp_path, name, source, target
):
    folder = with_random_weights(shared_data / "published" / name, tmp_path, 8)
    bundle, (model, tokenizer) = load_bundle(folder, source, target), load_peer(folder)
    direction = direction_of(folder, target, source)
    rows = (shared_data / "flores200/dev.tsv").read_text("utf-8").splitlines()[1:101]
    for text in (row.split("\t")[source == "zh"] for row in rows):
        ids = [*bundle.model.source_prefix, *bundle.tokenizer.encode([text])[0], 3]
        typed = f">>por<< {text}" if target == "por" else text
        batch = (
            encoded(tokenizer, [typed], target)[0]
            if "m2m" in name
            else tokenizer([typed], return_tensors="pt")
        )
        assert [direction.source_side.rows[n] for n in ids] == batch["input_ids"][0].tolist()
    side, start = direction.target_side, [*bundle.model.target_prefix, 2]
    expected = model(
        **batch, decoder_input_ids=batch["input_ids"].new([[side.rows[n] for n in start]])
    )
    logits = np.array(
        bundle.model((np.array([ids[len(direction.source_prefix) :]]), np.array([[2]])))
    )
    np.testing.assert_allclose(
        logits[0, -1, [*side.ids.values()]], expected.logits[0, -1, [*side.ids]], atol=1e-4
    )


def test_a_large_model_gets_its_matrices_after_the_conversion(shared_data, tmp_path, capfd):
    folder = with_random_weights(shared_data / "published/opus-mt-zh-en", tmp_path / "model", 256)
    bundle, file = load_bundle(folder), tmp_path / "translator.tflite"
    with mock.patch.object(litert, "LARGE_WEIGHTS", 0):
        parts = list(litert.convert(bundle, litert_signatures))
    assert len(parts) > 10
    file.write_bytes(b"".join(parts))
    assert file.stat().st_size < 4.1 * bundle.model.count_params()

    capfd.readouterr()
    source, penalty = np.array([[55, 600, 700, 3]], "int32"), np.array(0, "float32")
    found = Interpreters(file).run("greedy", source_ids=source, length_penalty=penalty)
    assert "unaligned" not in capfd.readouterr().err
    target = np.array([[2, *found["ids"][0, 0, :5]]], "int32")
    logits, attention = bundle.model((source, target), return_attention_scores=True)
    assert np.argmax(logits[0, :-1], -1).tolist() == target[0, 1:].tolist()
    weights = Interpreters(file).run("attention", source_ids=source, target_ids=target)["weights"]
    np.testing.assert_allclose(weights, attention["cross"], atol=1e-4)


def test_a_factor_that_the_converter_folds_into_a_kernel_is_kept(tmp_path):
    sizes = {"num_layers": 1, "d_model": 288, "num_heads": 3, "dff": 512, "use_bias": False}
    sizes |= {"input_vocab_size": 300, "target_vocab_size": 300, "norm_first": True}
    manifest = Manifest("translate", "Transformer", sizes)
    bundle = Bundle(model := create_model(manifest), mock.Mock(vocab_size=300), manifest)
    with (
        mock.patch.object(litert, "LARGE_WEIGHTS", 0),
        mock.patch.object(litert, "with_matrices", wraps=litert.with_matrices) as spy,
    ):
        parts = list(litert.convert(bundle, without_beam))
    assert len(parts) > 10
    assert litert.with_matrices(*spy.call_args.args, factors=[1.0]) is None  # an unknown factor

    (file := tmp_path / "translator.tflite").write_bytes(b"".join(parts))
    source, penalty = np.array([[55, 60, 70, 3]], "int32"), np.array(0, "float32")
    found = Interpreters(file).run("greedy", source_ids=source, length_penalty=penalty)
    bounds = {"start_id": 2, "end_id": 3, "max_length": 18, "length_penalty": 0.0}
    expected = greedy_search(model.step, model.start(source), **bounds)
    np.testing.assert_allclose(found["scores"], expected.scores, rtol=1e-4)


def without_beam(*arguments):
    """The converter folds in `greedy`, but not in `attention`. A beam would only take time."""
    greedy, _, attention = litert_signatures(*arguments)
    return [greedy, attention]
