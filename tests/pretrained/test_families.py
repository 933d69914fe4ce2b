"""Every family and head against transformers, on small random models."""

import json

import keras
import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from tests.checkpoints import largest_difference, small_checkpoint
from tests.small_layers import assert_close, numpy
from tf_transformer import InputError
from tf_transformer.cli.main import main
from tf_transformer.pretrained import load_pretrained
from tf_transformer.pretrained.checkpoint import Checkpoint
from tf_transformer.pretrained.importing import load_model
from tf_transformer.search import greedy_search

TEXTS = ["the film was good", "who?", "bob lives in oslo, 12"]
HEADS = ["MaskedLM", "SequenceClassification", "TokenClassification", "QuestionAnswering"]
ENCODERS = ["Bert", "DistilBert", "Roberta", "Albert", "Electra"]
CASES = [(f"{family}For{head}", {}) for family in ENCODERS for head in HEADS] + [
    ("BertModel", {}),
    ("BertForPreTraining", {}),
    ("ElectraForPreTraining", {"embedding_size": 16}),
    ("GPT2LMHeadModel", {}),
    ("BartForConditionalGeneration", {}),
    ("T5ForConditionalGeneration", {"num_decoder_layers": 1}),
    (
        "T5ForConditionalGeneration",
        {"feed_forward_proj": "gated-gelu", "tie_word_embeddings": False},
    ),
]


@pytest.mark.parametrize(("architecture", "changes"), CASES, ids=str)
def test_logits_on_a_padded_batch(architecture, changes, tmp_path):
    theirs, tokenizer = small_checkpoint(architecture, tmp_path, **changes)
    assert largest_difference(load_model(Checkpoint(tmp_path)), theirs, tokenizer, TEXTS) < 1e-4


@pytest.mark.parametrize(
    "architecture", ["AlbertForMaskedLM", "GPT2LMHeadModel", "T5ForConditionalGeneration"]
)
def test_a_keras_file_keeps_every_option(architecture, tmp_path):
    small_checkpoint(architecture, tmp_path)
    model, ids = load_model(Checkpoint(tmp_path)), np.array([[0, 7, 8, -1]])
    model.save(tmp_path / "model.keras")
    inputs = (ids, ids) if "T5" in architecture else ids
    assert_close(keras.models.load_model(tmp_path / "model.keras")(inputs), model(inputs))


def test_prompts_of_different_lengths_continue_as_each_does_alone(tmp_path):
    import torch

    theirs, _ = small_checkpoint("GPT2LMHeadModel", tmp_path)
    model, prompts = load_model(Checkpoint(tmp_path)), np.array([[5, 0, 9], [-1, -1, 0]], "int32")
    limits = {"start_id": prompts[:, -1], "end_id": 999, "max_length": 5}
    found = numpy(greedy_search(model.step, model.start(prompts), **limits).ids)[:, 0]
    for prompt, written in zip(prompts, found, strict=True):
        ids = torch.tensor([[*prompt[prompt >= 0], *written]])
        assert theirs(ids).logits[0, -6:-1].argmax(-1).tolist() == written.tolist()


@pytest.mark.parametrize("architecture", ["BertModel", "T5ForConditionalGeneration"])
def test_shards_in_bfloat16(architecture, tmp_path):
    theirs, tokenizer = small_checkpoint(architecture, tmp_path / "whole")
    theirs.bfloat16().save_pretrained(tmp_path, max_shard_size="4KB")
    assert len(list(tmp_path.glob("*.safetensors"))) > 1
    ours = load_model(Checkpoint(tmp_path))
    assert largest_difference(ours, theirs.float(), tokenizer, TEXTS) < 1e-4


def test_of_alberts_two_word_biases_the_one_that_transformers_takes(tmp_path):
    theirs, tokenizer = small_checkpoint("AlbertForMaskedLM", tmp_path)
    other = np.arange(len(tokenizer), dtype="float32")
    both = {"predictions.decoder.bias": other, "predictions.bias": -other}
    with_weights(lambda weights: weights.update(both))(tmp_path)
    theirs = type(theirs).from_pretrained(tmp_path)
    assert largest_difference(load_model(Checkpoint(tmp_path)), theirs, tokenizer, TEXTS) < 1e-4


def with_config(**changes):
    def change(folder):
        path = folder / "config.json"
        path.write_text(json.dumps(json.loads(path.read_text()) | changes))

    return change


def with_weights(edit):
    def change(folder):
        weights = load_file(folder / "model.safetensors")
        edit(weights)
        save_file(weights, folder / "model.safetensors")

    return change


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (with_config(model_type="llama"), "is a 'llama' model: only gpt2, bert"),
        (with_config(architectures=["BertForMultipleChoice"]), "is not supported"),
        (with_config(position_embedding_type="relative_key"), "only 'absolute'"),
        (with_config(intermediate_size=25), "which its config is not for"),
        (with_config(intermediate_size=10**12), "a larger model than its weights"),
        (with_config(num_hidden_layers=10**9), "a larger model than its weights"),
        (with_config(hidden_size="wide"), "cannot import"),
        (with_weights(lambda w: w.pop("classifier.bias")), "lacks the weight classifier.bias"),
        (with_weights(lambda w: w.update(extra=np.ones(2))), "no place for, such as extra"),
        (lambda f: (f / "model.safetensors").rename(f / "pytorch_model.bin"), "is a pickle"),
        (lambda f: (f / "model.safetensors").write_bytes(b"cut"), "damaged"),
        (lambda f: (f / "config.json").write_text("{"), "damaged"),
        (lambda f: (f / "tokenizer.json").unlink(), "no whole wordpiece tokeniser"),
    ],
)
def test_a_checkpoint_that_cannot_be_used_gets_one_line(change, reason, tmp_path, capsys):
    small_checkpoint("BertForSequenceClassification", tmp_path / "in")
    change(tmp_path / "in")
    capsys.readouterr()
    assert main(["import", str(tmp_path / "in"), "--out", str(tmp_path / "out")]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert reason in line
    assert not (tmp_path / "out").exists()


def test_a_file_is_not_taken_for_a_name_on_the_hub(tmp_path):
    (tmp_path / "model.bin").touch()
    with pytest.raises(InputError, match="not a checkpoint's folder"):
        load_pretrained(tmp_path / "model.bin")
