"""Marian, M2M-100 and NLLB against transformers, on tiny checkpoints that it trained."""

import json
import random
import shutil

import numpy as np
import pytest

from tests.pretrained.test_published import AWKWARD
from tests.published_translators import encoded, load_peer, peer_translations
from tests.tiny import number_pairs
from tf_transformer import InputError, Translator
from tf_transformer.export.ctranslate2 import write_ctranslate2
from tf_transformer.export.runner import padded
from tf_transformer.pretrained import load_pretrained
from tf_transformer.pretrained.checkpoint import Checkpoint
from tf_transformer.pretrained.importing import family_of, load_bundle
from tf_transformer.pretrained.translator import find_language
from tf_transformer.translation.engine import Engine

TARGETS = {"marian": "fr", "marian-separate": "en", "m2m100": "fr", "nllb": "en"}
# The longer ones are beyond what the models learned, so that beams and limits matter.
TEXTS = [zh for zh, _ in number_pairs(30, seed=999) if len({*zh}) == len(zh)][:8]
TEXTS += ["一二三四五六" * n for n in (1, 2, 3)]
TEXTS += ["".join(random.Random(seed).choices("一二三四五六", k=8)) + "。" for seed in range(8)]
TEXTS += ["六 五，“四” 7 fox", "三"]


def direction_of(folder, target, source="zh"):
    checkpoint = Checkpoint(folder)
    return family_of(checkpoint).direction(checkpoint, source, target)


@pytest.fixture(scope="module", params=TARGETS)
def case(request, checkpoint):
    folder, target = checkpoint(request.param), TARGETS[request.param]
    return folder, target, load_bundle(folder, "zh", target)


def assert_same_ids(folder, target, bundle, texts):
    (_, theirs), direction = load_peer(folder), direction_of(folder, target)
    sides = bundle.tokenizer, bundle.output_tokenizer
    for text, in_graph in zip(texts, bundle.tokenizer.tokenize(texts).to_list(), strict=True):
        batch, options = encoded(theirs, [text], target, [text])
        source, labels = (side.encode([text])[0] for side in sides)
        assert sorted(in_graph) == sorted(source)  # rounding decides a tie, as of aa+a and a+aa
        source, labels = (
            [*bundle.model.source_prefix, *source, 3],
            [2] * bool(options) + [*labels, 3],
        )
        assert [direction.source_side.rows[n] for n in source] == batch["input_ids"][0].tolist()
        assert [direction.target_side.rows[n] for n in labels] == batch["labels"][0].tolist()


def test_the_ids_are_those_of_transformers(case):
    # Only for NLLB does transformers make a token of a final space, as its training never did.
    texts = [text.rstrip() if "nllb" in case[0].name else text for text in AWKWARD + TEXTS]
    assert_same_ids(*case, [*texts, "a 7 77 un deux, one two."])


def test_logits_on_a_padded_batch(case):
    folder, target, bundle = case
    (theirs, tokenizer), side = load_peer(folder), direction_of(folder, target).target_side
    answers = ["one 7 deux trois.", "six"]
    batch, options = encoded(tokenizer, TEXTS[-2:], target, answers)
    expected = theirs(**batch).logits.numpy()[:, bool(options) :]
    sources = padded([[*ids, 3] for ids in bundle.tokenizer.encode(TEXTS[-2:])])
    targets = padded([[2, *ids] for ids in bundle.output_tokenizer.encode(answers)])
    logits = np.array(bundle.model((sources, targets)))[targets > 0]
    np.testing.assert_allclose(
        logits[:, [*side.ids.values()]], expected[targets > 0][:, [*side.ids]], atol=1e-4
    )
    assert (np.delete(logits, [*side.ids.values()], 1) < -50).all()  # the ids that only copy a row


@pytest.mark.parametrize("case", ["marian-separate", "m2m100"], indirect=True)
def test_greedy_and_beam_output_is_that_of_transformers(case):
    folder, target, bundle = case
    ours = Translator(Engine(bundle))
    found = [ours.translate(TEXTS, size, split=False, raw=True) for size in (1, None)]
    assert found == [peer_translations(folder, TEXTS, target, **n) for n in ({"num_beams": 1}, {})]
    assert found[0] != found[1]
    assert len({*found[0]}) > 8


def test_ctranslate2_gives_the_same_greedy_output(case, tmp_path):
    ctranslate2, sentencepiece = map(pytest.importorskip, ("ctranslate2", "sentencepiece"))
    folder, target, bundle = case
    write_ctranslate2(bundle, tmp_path, "float32")
    source, output = (
        sentencepiece.SentencePieceProcessor(model_proto=each.model)
        for each in (bundle.tokenizer, bundle.output_tokenizer)
    )
    prefix = json.loads((tmp_path / "languages.json").read_bytes()).get("target_prefix", [])
    results = ctranslate2.Translator(str(tmp_path)).translate_batch(
        source.encode(TEXTS[:8], out_type=str), [prefix] * 8, beam_size=1
    )
    found = [output.decode(result.hypotheses[0]) for result in results]
    assert found == peer_translations(folder, TEXTS[:8], target, num_beams=1)


def test_added_tokens_cut_a_text_as_in_transformers(checkpoint, tmp_path):
    model, tokenizer = load_peer(checkpoint("marian"))
    tokenizer.add_tokens(["<b>", "ưở"])
    model.resize_token_embeddings(len(tokenizer), mean_resizing=False)
    for part in (model, tokenizer):
        part.save_pretrained(tmp_path)
    texts = ["一<b>二。", "one <b> two", "<b><b>ưở.", "ｔhe fưởx"]
    assert_same_ids(tmp_path, "en", load_bundle(tmp_path, "zh", "en"), texts)


def test_languages_come_from_the_checkpoint_where_it_has_one_pair(checkpoint):
    manifest = load_bundle(checkpoint("marian-separate")).manifest
    assert (manifest.source, manifest.target) == ("zh", "en")


@pytest.mark.parametrize(
    ("wanted", "code"),
    [
        ("zh", "cmn_Hans"),
        ("zho", "cmn_Hans"),
        ("zh-TW", "cmn_Hant"),
        ("yue", "yue_Hant"),
        ("Arabic", "arb_Arab"),
        ("pt-BR", "por"),
        ("ROMANCE", None),
        ("gl", None),
        ("zh-Hans", "cmn_Hans"),
        ("cmn", "cmn"),
        ("ko", "kor_Hang"),
        ("ko-Latn", None),
        ("ps", "pbt_Arab"),
        ("ff", "fuv_Latn"),
        ("Quechua", "quy_Latn"),
    ],
)
def test_a_language_is_found_however_it_is_written(wanted, code):
    codes = ["yue_Hant", "cmn_Hant", "cmn_Hans", "cmn_Latn", "ary_Arab", "arb_Arab", "por", "spa"]
    codes += ["cmn", "kor_Hang", "pbt_Arab", "fuv_Latn", "quy_Latn"]
    assert find_language(wanted, codes) == code


@pytest.mark.parametrize(
    ("kind", "languages", "changes", "reason"),
    [
        ("marian", {}, {}, "is multilingual: import it with --target, one of eng fra"),
        ("marian", {"target": "de"}, {}, "has no target language 'de'"),
        ("marian-separate", {"source": "en"}, {}, "translates zho → eng, not en"),
        ("m2m100", {"target": "fr"}, {}, "with --source, one of af am"),
        ("marian-separate", {}, {"repetition_penalty": 1.2}, "repetition_penalty=1.2"),
        ("marian-separate", {}, {"bad_words_ids": [[5, 6]]}, "bad_words_ids"),
        ("marian-separate", {}, {"eos_token_id": [0, 5]}, "eos_token_id"),
        ("marian-separate", {}, {"decoder_start_token_id": 9}, "decoder_start_token_id"),
        ("marian-separate", {}, {"do_sample": True, "num_beams": 1}, "do_sample"),
        ("marian-separate", {}, {"num_beams": "many"}, "num_beams"),
    ],
)
def test_what_cannot_be_honoured_is_named(checkpoint, tmp_path, kind, languages, changes, reason):
    path = shutil.copytree(checkpoint(kind), tmp_path / "model") / "generation_config.json"
    path.write_text(json.dumps(json.loads(path.read_bytes()) | changes))
    with pytest.raises(InputError, match=reason):
        load_pretrained(path.parent, **languages)
