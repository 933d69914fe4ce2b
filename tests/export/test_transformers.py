"""The export for Hugging Face's transformers, as that library itself loads and runs it."""

import numpy as np
import pytest

from tests.small_layers import DFF, HEADS, WIDTH, randomised
from tests.tiny import number_pairs
from tf_transformer import InputError, Transformer, Translator
from tf_transformer.cli.main import main
from tf_transformer.text import Tokenizer

transformers, torch = map(pytest.importorskip, ("transformers", "torch"))
TEXTS = {
    "en-fr": ["Where’s the  “station”? ", "Ｈe typed </s> and «\xa0cafe\u0301\xa0» 🍜，too…"],
    "zh-en": ["我想跑步", "他們在3：45到了,你呢?", "這是 Tom 的書. 好！"],
}


def loaded(folder):
    model, report = transformers.AutoModelForSeq2SeqLM.from_pretrained(
        folder, output_loading_info=True
    )
    assert not any(report.values())
    return model, transformers.AutoTokenizer.from_pretrained(folder)


@pytest.mark.parametrize("name", TEXTS)
def test_greedy_output_is_our_raw_output(name, tmp_path):
    assert main(["export", name, "--format", "transformers", "--out", str(tmp_path / "hf")]) == 0
    (model, tokenizer), ours, texts = loaded(tmp_path / "hf"), Translator.load(name), TEXTS[name]
    shown = [text.strip() for text in ours._texts.normalize(texts)]
    assert tokenizer(texts).input_ids == [[*ids, 3] for ids in ours.tokenizer.encode(shown)]
    ids = model.generate(**tokenizer(texts, padding=True, return_tensors="pt"))
    expected = ours.translate(texts, 1, raw=True, split=False)
    assert tokenizer.batch_decode(ids, skip_special_tokens=True) == expected


@pytest.fixture(scope="module")
def tokenizer():
    return Tokenizer.learn([text for pair in number_pairs(200, 0) for text in pair], 300)


def translator(tokenizer, **options):
    options = {"norm_first": True, "tie_embeddings": True} | options
    return Translator.from_model(
        randomised(Transformer(2, WIDTH, HEADS, DFF, 310, 310, **options)), tokenizer
    )


def test_other_options_give_the_same_logits(tokenizer, tmp_path):
    options = {"position": "learned", "activation": "gelu_tanh", "use_bias": False}
    ours = translator(tokenizer, **options, output_bias=True, share_layers=True)
    ours.export(tmp_path / "hf", "transformers")
    source, target = np.array([[270, 280, 3]]), np.array([[2, 275]])
    theirs = loaded(tmp_path / "hf")[0](
        torch.tensor(source), decoder_input_ids=torch.tensor(target)
    )
    expected = ours.model((source, target))[..., : tokenizer.vocab_size]
    np.testing.assert_allclose(theirs.logits.detach(), expected, atol=1e-4)


@pytest.mark.parametrize(
    "options", [{"norm_first": False}, {"position": "rotary"}, {"tie_embeddings": False}], ids=str
)
def test_the_rest_is_refused_by_name(options, tokenizer, tmp_path):
    with pytest.raises(InputError, match=f"supports only {next(iter(options))}"):
        translator(tokenizer, **options).export(tmp_path / "hf", "transformers")
    assert not any(tmp_path.iterdir())
