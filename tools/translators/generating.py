"""Has larger models write the text that the Chinese students learn from. All of it is generated.

GPT-2 writes English, since the corpora have little news and no letters. Our own teacher translates
between English and Chinese.
"""

import re
from collections.abc import Callable, Iterator
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np
import torch

from tools.translators import recipe
from tools.translators.texts import (
    HeldOut,
    Pair,
    read_lines,
    read_pairs,
    repeats_itself,
    straight,
    write_rows,
)

DEVICE, DTYPE = ("cuda", torch.bfloat16) if torch.cuda.is_available() else ("cpu", torch.float32)
WRITER = "openai-community/gpt2"
SENTENCES, TEXTS_AT_ONCE, TEXT_TOKENS = 450_000, 2048, 128
TEACHER_TOKENS_AT_ONCE = 400_000
# Left to itself, GPT-2 mostly writes about American politics, sport and video games.
OPENINGS = [
    *("", "(Reuters) -", "LONDON (AP) -", "BEIJING (Xinhua) -", "Police said", "Researchers have"),
    *("Dear customer,", "Dear colleagues,", "Hi everyone,", "Thank you for your", "Please"),
    *("How to", "Step 1:", "Directions:", "Safety instructions", "To set up your", "Symptoms"),
    *("Travel guide:", "Visitors", "The city of", "During the", "The species", "Scientists"),
    *("The company", "Last weekend, my", "The ancient", "Students", "The storm", "In the final,"),
    *("Hello, I am writing", "We are sorry", "Sorry for the", "Our next meeting", "Your account"),
    *("If you", "Make sure", "Do not", "Ingredients", "Before you", "Tips for", "Click", "Q: How"),
    *("The hotel", "Travellers should", "The island", "Winter in", "The train", "The museum"),
    *("Doctors", "Farmers", "Prices", "The court", "Workers at", "Astronomers", "The Roman Empire"),
    *("When I was", "My mother", "She opened the", "We bought a", "Children", "Many animals"),
]
SENTENCE = re.compile(r"[A-Z\"][A-Za-z\d,;:'\"()%$£°é .-]{15,220}[a-z\d)][.!?]\"?")
BETWEEN_SENTENCES = re.compile(
    r"\n+|(?:(?<=[a-z\d)]{3}[.!?])|(?<=[.!?]\"))(?<!Sen\.|Rep\.|Gov\.|Mrs\.|Gen\.) +(?=[A-Z\"])"
)
GENERAL = """hanzigraph open-english-dictionary cet4-examples mlqe-pe xquad storybooks mgsm
    multiwoz-zh crosswoz-en python-docs cataclysm-dda un tico-19 ud-pud paws-x django-docs
    xc-translate"""


def write_english(work: Path) -> None:
    from transformers import AutoModelForCausalLM, AutoTokenizer

    torch.manual_seed(0)
    tokenizer = AutoTokenizer.from_pretrained(WRITER)
    model = AutoModelForCausalLM.from_pretrained(WRITER, dtype=DTYPE).to(DEVICE)
    held_out, sentences, openings = HeldOut(work), {}, cycle(OPENINGS)
    while len(sentences) < SENTENCES:
        prompt = tokenizer(
            [tokenizer.bos_token + next(openings)] * TEXTS_AT_ONCE, return_tensors="pt"
        )
        ids = model.generate(
            **prompt.to(DEVICE),
            do_sample=True,
            top_k=100,
            max_length=TEXT_TOKENS,
            pad_token_id=tokenizer.eos_token_id,
        )
        for text in tokenizer.batch_decode(ids.tolist(), skip_special_tokens=True):
            for sentence in map(straight, BETWEEN_SENTENCES.split(text)):
                is_whole = SENTENCE.fullmatch(sentence) and sentence.count('"') % 2 == 0
                if is_whole and not repeats_itself(sentence) and sentence not in held_out:
                    sentences[sentence] = None
        print(f"{len(sentences):,} sentences", flush=True)
    write_rows(work / "english.txt", zip(sentences))


def in_batches(
    translate: Callable[[np.ndarray], Any], sources: list[list[int]], tokens: int
) -> list[Any]:
    """The result for each source. `translate` takes padded ids of like lengths."""
    order = sorted(range(len(sources)), key=lambda index: -len(sources[index]))
    results, start = [None] * len(sources), 0
    while start < len(order):
        width = len(sources[order[start]])
        batch = order[start : start + max(1, tokens // max(width, 16))]
        ids = np.array([sources[index] + [0] * (width - len(sources[index])) for index in batch])
        for index, result in zip(batch, translate(ids), strict=True):
            results[index] = result
        start += len(batch)
        print(f"{start:,} of {len(order):,}", flush=True)
    return results


def english_of(work: Path, folder: str, names: str) -> list[str]:
    """The distinct English sentences of some sources, but not the longest."""
    pairs = (pair for name in names.split() for pair in read_pairs(work / folder / f"{name}.tsv"))
    return [*dict.fromkeys(english for english, _ in pairs if len(english) < 300)]


def is_plausible_chinese(english: str, chinese: str) -> bool:
    """Chinese may have more numbers than English, since it numbers its months."""
    if not english or not chinese or repeats_itself(english) or repeats_itself(chinese):
        return False
    return all(number in chinese for number in re.findall(r"\d*[1-9]", english))


def translate_by_teacher(work: Path) -> None:
    """Distillation for both students. For `zh-en`, the new English is also back-translation."""
    from sacrebleu import corpus_chrf

    from tf_transformer import Transformer
    from tf_transformer.export.bundle import load_weights
    from tf_transformer.search import greedy_search
    from tf_transformer.text.subwords import END_ID, START_ID, Subwords

    subwords = Subwords.read(work / "zh.model")
    policy = "mixed_bfloat16" if DEVICE == "cuda" else "float32"
    model = Transformer(**recipe.TEACHER.model_arguments(), dtype=policy)
    load_weights(model, np.load(work / "teacher.npz").__getitem__)

    @torch.no_grad()
    def search(padded: np.ndarray) -> Iterator[tuple[str, float]]:
        state = model.start(torch.tensor(padded, dtype=torch.int32, device=DEVICE))
        limits = {
            "start_id": START_ID,
            "end_id": END_ID,
            "max_length": int(1.5 * padded.shape[1]) + 6,
        }
        ids, scores = greedy_search(model.step, state, **limits, length_penalty=0.0)
        for row, score in zip(ids[:, 0].tolist(), scores[:, 0].tolist(), strict=True):
            length = row.index(END_ID) if END_ID in row else 0
            yield " ".join(subwords.decode([row[:length]])[0].split()), score / (length + 1)

    def translate(texts: list[str], drop: float) -> list[Pair]:
        """The pairs, less the share that the teacher is least sure of."""
        sources = [[*ids, END_ID] for ids in subwords.encode([*map(straight, texts)])]
        outputs, scores = zip(*in_batches(search, sources, TEACHER_TOKENS_AT_ONCE), strict=True)
        least, rows = np.quantile(scores, drop), zip(texts, outputs, scores, strict=True)
        return [(text, output) for text, output, score in rows if score >= least]

    def write(name: str, pairs: list[Pair]) -> None:
        write_rows(work / f"{name}.tsv", (pair for pair in pairs if is_plausible_chinese(*pair)))

    english, chinese, *_ = map(list, zip(*read_pairs(work / "dev.tsv")[1:], strict=True))
    for sources, references in (chinese, english), (english, chinese):
        outputs = [output for _, output in translate(sources, drop=0)]
        print(f"FLORES dev, from {sources[0][:9]}:", corpus_chrf(outputs, [references]), flush=True)

    write("for-en-zh/distilled", translate(english_of(work, "zh", GENERAL), drop=0.03))
    pairs = (pair for name in GENERAL.split() for pair in read_pairs(work / f"zh/{name}.tsv"))
    chinese = [*dict.fromkeys(text for _, text in pairs if len(text) < 120)]
    write("for-zh-en/distilled", [pair[::-1] for pair in translate(chinese, drop=0.03)])
    english = english_of(work, "fr", "tatoeba diabla mt-geneval") + read_lines(work / "english.txt")
    pairs = translate(english, drop=0.15)
    write("for-en-zh/generated", pairs)
    write("for-zh-en/generated", pairs)
