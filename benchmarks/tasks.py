"""Published models on public tasks, through our SavedModels and through transformers.

`python -m benchmarks.tasks [PART...]` prints each part's figures. Imports stay in the workspace.
"""

import json
import math
import os
import sys
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.harness import DATA, THREADS, multi30k, race

WORKSPACE = Path("runs/benchmarks/published")
SENTIMENT = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
SQUAD = "distilbert/distilbert-base-cased-distilled-squad"
GPT2, FLAN = "openai-community/gpt2", "google/flan-t5-small"
EVERY_NTH_QUESTION, PERPLEXITY_LINES, FEW_SHOT_ROWS, NEW_TOKENS = 4, 80, 100, 32


def ours(name):
    from tf_transformer import Predictor
    from tf_transformer.pretrained import import_model

    if not (WORKSPACE / name).exists():
        import_model(name, WORKSPACE / name)
    return Predictor.load(WORKSPACE / name)


def theirs(name, head):
    import torch
    import transformers

    torch.set_num_threads(THREADS)
    torch.set_grad_enabled(False)
    model = getattr(transformers, f"AutoModelFor{head}").from_pretrained(name)
    return model, transformers.AutoTokenizer.from_pretrained(name)


def rows_of(path, kind):
    from tf_transformer.data.labelled.task_files import TaskFile

    return getattr(TaskFile(DATA / path), kind)()


def their_classifier(texts):
    model, tokenizer = theirs(SENTIMENT, "SequenceClassification")
    order = np.argsort([len(text) for text in texts])

    def work():
        labels = np.zeros(len(texts), int)
        for batch in np.array_split(order, math.ceil(len(order) / 32)):
            inputs = tokenizer([texts[n] for n in batch], padding=True, return_tensors="pt")
            labels[batch] = (
                model(inputs["input_ids"], inputs["attention_mask"]).logits.argmax(-1).numpy()
            )
        return labels

    return work


def sentiment():
    rows = rows_of("sst2/dev.tsv", "labelled_texts")
    right = their_classifier([row["text"] for row in rows])() == [int(row["label"]) for row in rows]
    return {
        "ours": ours(SENTIMENT).evaluate(DATA / "sst2/dev.tsv"),
        "transformers": 100 * right.mean(),
    }


def squad():
    import torch

    from tf_transformer.tasks.answer import squad_scores

    rows = rows_of("xquad/xquad.en.json", "questions")[::EVERY_NTH_QUESTION]
    model, tokenizer = theirs(SQUAD, "QuestionAnswering")
    windows = {"truncation": "only_second", "max_length": 384, "stride": 128}

    def answer(row):
        best = (-np.inf, "")
        for window in tokenizer(
            row["question"], row["context"], **windows, return_overflowing_tokens=True
        ).encodings:
            opens, closes = (
                side[0].numpy() for side in model(torch.tensor([window.ids])).to_tuple()
            )
            inside = [n for n, part in enumerate(window.sequence_ids) if part == 1]
            scores = np.add.outer(opens[inside], closes[inside])
            first, last = np.indices(scores.shape)
            scores[(last < first) | (last >= first + 30)] = -np.inf
            a, b = (
                window.offsets[inside[n]] for n in np.unravel_index(scores.argmax(), scores.shape)
            )
            best = max(best, (scores.max(), row["context"][a[0] : b[1]]))
        return best[1]

    found = ours(SQUAD).predict([(row["question"], row["context"]) for row in rows])
    answers = {"ours": [each["answer"] for each in found], "transformers": [*map(answer, rows)]}
    return {name: squad_scores(answers[name], [row["answers"] for row in rows]) for name in answers}


def perplexity():
    import torch

    text = "".join(row["text"] for row in rows_of("wikitext2/test.txt", "lines")[:PERPLEXITY_LINES])
    predictor, (model, tokenizer) = ours(GPT2), theirs(GPT2, "CausalLM")
    (WORKSPACE / "wikitext.txt").write_text(text, "utf-8")
    ids, total = torch.tensor(tokenizer(text)["input_ids"]), 0.0
    for inputs, labels in zip(ids[:-1].split(1024), ids[1:].split(1024), strict=True):
        total += float(
            torch.nn.functional.cross_entropy(
                model(inputs[None]).logits[0], labels, reduction="sum"
            )
        )
    found = predictor.evaluate(WORKSPACE / "wikitext.txt")["perplexity"]
    return {"tokens": len(ids), "ours": found, "transformers": math.exp(total / (len(ids) - 1))}


def few_shot():
    rows, words = (
        rows_of("sst2/dev.tsv", "labelled_texts")[:FEW_SHOT_ROWS],
        [" negative", " positive"],
    )
    training = [r for r in rows_of("sst2/train.tsv", "labelled_texts") if 30 < len(r["text"]) < 60]
    examples = [
        [row for row in training if row["label"] == label][n] for n in (0, 1) for label in "10"
    ]
    form, results = "Review: {text}\nIs it positive or negative? It is", {}
    for name in (FLAN, GPT2):
        predictor = ours(name)
        for shots in (0, 1, 4):
            shown = "".join(
                f"{form.format(**r)}{words[int(r['label'])]}\n\n" for r in examples[:shots]
            )
            found = predictor.choose([shown + form.format(**row) for row in rows], words)
            right = [
                word == words[int(row["label"])] for word, row in zip(found, rows, strict=True)
            ]
            results[f"{name}, {shots}"] = round(100 * float(np.mean(right)), 1)
    return results


def first_sentence():
    """The baseline for summaries, on the first 200 abstracts of SciTLDR's `dev`."""
    from tf_transformer.tasks.generate import rouge

    rows = [*map(json.loads, (DATA / "scitldr/dev.jsonl").read_text("utf-8").splitlines()[:200])]
    return rouge([row["source"][0] for row in rows], [row["target"] for row in rows])


def our_classifier(texts):
    return partial(ours(SENTIMENT).predict, texts)


def our_writer(prompts):
    return partial(ours(GPT2).generate, prompts, NEW_TOKENS)


def their_writer(prompts):
    model, tokenizer = theirs(GPT2, "CausalLM")
    tokenizer.pad_token, tokenizer.padding_side = tokenizer.eos_token, "left"

    def work():
        inputs = tokenizer(prompts, padding=True, return_tensors="pt")
        ids = model.generate(**inputs, max_new_tokens=NEW_TOKENS, do_sample=False)
        return tokenizer.batch_decode(ids, skip_special_tokens=True)

    return work


def speed():
    texts = [row["text"] for row in rows_of("sst2/dev.tsv", "labelled_texts")[:192]]
    prompts = [source for source, _ in multi30k("valid")[:8]]
    works = {
        "DistilBERT, 192 sentences": (our_classifier, their_classifier, texts),
        "GPT-2, 1 prompt": (our_writer, their_writer, prompts[:1]),
        "GPT-2, 8 prompts": (our_writer, their_writer, prompts),
    }
    results = {}
    for name, (own, peer, inputs) in works.items():
        timed = race(
            {"ours": partial(own, inputs), "transformers": partial(peer, inputs)}, rounds=3
        )
        results[name] = {
            who: (round(row["seconds"], 2), row["peak_mb"]) for who, row in timed.items()
        }
    return results


if __name__ == "__main__":
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    parts = {
        part.__name__: part
        for part in (sentiment, squad, perplexity, few_shot, first_sentence, speed)
    }
    for name in sys.argv[1:] or parts:
        print(name, parts[name](), flush=True)
