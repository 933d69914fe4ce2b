import pytest
import sacrebleu

from tf_transformer.tasks.translate.metrics import score


@pytest.mark.parametrize(
    ("translation", "reference", "tokenizer"),
    [
        ("我今天想去公园跑步。", "我明天想去公园跑步。", "zh"),
        ("I want to run, she said.", "I want to swim, she said.", "13a"),
    ],
)
def test_scores_are_sacrebleus_with_the_right_tokeniser(translation, reference, tokenizer):
    scores = score([translation], [reference])
    bleu = sacrebleu.corpus_bleu([translation], [[reference]], tokenize=tokenizer)
    assert scores["bleu"] == bleu.score > 0
    assert scores["chrf"] == sacrebleu.corpus_chrf([translation], [[reference]]).score
    assert f"tok:{tokenizer}" in scores["signature"]
    assert "nc:6" in scores["chrf_signature"]
