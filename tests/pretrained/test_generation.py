"""A checkpoint's generation_config gives the output that it gives in transformers."""

import random

import numpy as np
import pytest
from keras import ops

from tests.checkpoints import peer, small_checkpoint
from tf_transformer import InputError, Predictor
from tf_transformer.pretrained.checkpoint import Checkpoint
from tf_transformer.pretrained.generation import read_generation
from tf_transformer.pretrained.importing import load_bundle
from tf_transformer.search import State, beam_search
from tf_transformer.search.rules import Rules
from tf_transformer.tasks.generate import continuation
from tf_transformer.tasks.table import LiveRunner

torch = pytest.importorskip("torch")
TEXTS = ["the film was good", "who?", "bob lives in oslo, 12"]
CHOICES = {
    "num_beams": [2, 3, 5],
    "length_penalty": [0.0, 0.7, 2.0],
    "early_stopping": [False, True, "never"],
    "renormalize_logits": [False, True],
    "no_repeat_ngram_size": [0, 2, 3],
    "min_length": [0, 4],
    "max_length": [6, 9],
    "bad_words_ids": [None, [[4], [2]]],
    "suppress_tokens": [None, [5]],
    "forced_bos_token_id": [None, 0],
    "forced_eos_token_id": [None, 2],
}


@pytest.mark.parametrize("seed", range(12))
def test_any_mix_of_settings_finds_the_same_beams(seed, tmp_path):
    """Our search runs their model, whose vocabulary is so small that outputs end and repeat."""
    transformers, chance = peer(), random.Random(seed)
    torch.manual_seed(seed)
    sizes = {"d_model": 16, "encoder_ffn_dim": 8, "decoder_ffn_dim": 8, "init_std": 0.35}
    config = transformers.BartConfig(vocab_size=8, encoder_layers=1, decoder_layers=1, **sizes)
    model = transformers.BartForConditionalGeneration(config).eval().requires_grad_(False)
    model.generation_config.update(**{name: chance.choice(some) for name, some in CHOICES.items()})
    model.save_pretrained(tmp_path)
    settings, sources = read_generation(Checkpoint(tmp_path), 8, False), torch.randint(3, 8, (4, 5))

    def step(tokens, state):
        rows, history = map(np.array, state.per_hypothesis)
        history = np.hstack([history, np.array(tokens)[:, None]])
        logits = model(sources[rows], decoder_input_ids=torch.tensor(history)).logits[:, -1]
        return ops.array(logits.numpy()), State((), (ops.array(rows), ops.array(history)))

    rules, state = Rules(settings), State((), (ops.arange(4), ops.zeros((4, 0), "int32")))
    found = beam_search(
        *rules.wrap(step, state, 2, 2, rules.count("max")),
        start_id=2,
        end_id=2,
        max_length=rules.count("max"),
        beam_size=settings["num_beams"],
        length_penalty=settings["length_penalty"],
        _ranking=rules,
    )
    expected = model.generate(sources, return_dict_in_generate=True, output_scores=True)
    np.testing.assert_allclose(np.array(found.scores)[:, 0], expected.sequences_scores, rtol=1e-4)
    for own, theirs in zip(
        np.array(found.ids)[:, 0].tolist(), expected.sequences.tolist(), strict=True
    ):
        length = own.index(2) + 1 if 2 in own else len(own)
        assert own[:length] == theirs[1 : length + 1]


def with_settings(architecture, folder, **settings):
    theirs, tokenizer = small_checkpoint(architecture, folder, spread=0.6)
    theirs.generation_config.update(**settings)
    theirs.save_pretrained(folder)
    return load_bundle(folder), theirs, tokenizer


def test_bart_summarises_as_its_checkpoint_says(tmp_path):
    settings = {"num_beams": 3, "no_repeat_ngram_size": 2, "forced_bos_token_id": 0}
    bundle, theirs, tokenizer = with_settings(
        "BartForConditionalGeneration", tmp_path, max_length=9, **settings
    )
    ours, batch = Predictor(LiveRunner(bundle)), tokenizer(TEXTS, padding=True, return_tensors="pt")

    def expected(**options):
        return tokenizer.batch_decode(theirs.generate(**batch, **options), skip_special_tokens=True)

    assert ours.generate(TEXTS) == [each["output"] for each in ours.predict(TEXTS)] == expected()
    assert ours.generate(TEXTS, 12, beam_size=1) == expected(max_new_tokens=12, num_beams=1)
    assert ours.predict(TEXTS[0])["truncated"]
    with pytest.raises(InputError, match="more than 46 tokens"):
        ours.generate("x" * 47)
    (source, start), labels = continuation(bundle, *[[*bundle.tokenizer.encode(["who?"])[0]]] * 2)
    assert (source, start[0], labels) == (tokenizer("who?")["input_ids"], 2, source[:-1])


def test_gpt2_counts_its_prompt_and_ends_where_its_checkpoint_says(tmp_path):
    settings = {"max_length": 26, "no_repeat_ngram_size": 1}
    _, theirs, tokenizer = with_settings("GPT2LMHeadModel", tmp_path, **settings)
    batches = [tokenizer(text, return_tensors="pt") for text in TEXTS]
    end_id = int(theirs.generate(**batches[1])[0, 9])
    bundle, theirs, _ = with_settings("GPT2LMHeadModel", tmp_path, eos_token_id=end_id, **settings)
    outputs = [theirs.generate(**b)[0, b["input_ids"].shape[1] :].tolist() for b in batches]
    expected = [tokenizer.decode([n for n in ids if n != end_id], True) for ids in outputs]
    assert Predictor(LiveRunner(bundle)).generate(TEXTS) == expected
