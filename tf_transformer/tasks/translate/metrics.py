"""BLEU and chrF, by sacreBLEU."""

import re
from collections.abc import Sequence
from typing import Any

from sacrebleu.metrics import BLEU, CHRF

_HAN = re.compile("[\u3400-\u9fff]")


def bleu_metric(references: Sequence[str], tokenize: str | None = None) -> BLEU:
    """BLEU with the Chinese tokeniser if most references are Chinese, and `13a` otherwise."""
    if tokenize is None:
        chinese = sum(1 for reference in references if _HAN.search(reference))
        tokenize = "zh" if 2 * chinese > len(references) else "13a"
    return BLEU(tokenize=tokenize, force=True, references=[references])


def score(
    translations: Sequence[str], references: Sequence[str], tokenize: str | None = None
) -> dict[str, Any]:
    """Both scores, with the signatures that say how they were computed."""
    bleu, chrf = bleu_metric(references, tokenize), CHRF(references=[references])
    return {
        "bleu": bleu.corpus_score(translations, None).score,
        "chrf": chrf.corpus_score(translations, None).score,
        "signature": str(bleu.get_signature()),
        "chrf_signature": str(chrf.get_signature()),
        "sentences": len(references),
    }
