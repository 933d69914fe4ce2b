"""Checks every real checkpoint against transformers: token ids, logits and generated text.

`python -m benchmarks.published [NAME...]` prints a table, and fails if a row does.
"""

import gc
import json
import os
import sys

from benchmarks.harness import DATA

NAMES = (
    "openai-community/gpt2",
    "distilbert/distilgpt2",
    "google-bert/bert-base-uncased",
    "google-bert/bert-base-multilingual-cased",
    "distilbert/distilbert-base-uncased",
    "distilbert/distilbert-base-uncased-finetuned-sst-2-english",
    "distilbert/distilbert-base-cased-distilled-squad",
    "dslim/bert-base-NER",
    "FacebookAI/roberta-base",
    "albert/albert-base-v2",
    "google-t5/t5-small",
    "google/flan-t5-small",
    "facebook/bart-base",
    "facebook/bart-large-cnn",
)
PROMPTS = ["The Eiffel Tower is", "translate English to German: The house by the lake is old."]
NEW_TOKENS = 20


def same_text(bundle, theirs, tokenizer):
    """Greedily and with beam 4. A model with a length of its own also reads an article."""
    from tf_transformer import Predictor
    from tf_transformer.tasks.table import LiveRunner

    ours = Predictor(LiveRunner(bundle))
    cases = [(prompt, NEW_TOKENS, beams) for prompt in PROMPTS for beams in (1, 4)]
    if "max_length" in bundle.manifest.generation:
        articles = json.loads(next((DATA / "xquad").glob("*.json")).read_bytes())["data"]
        cases.append((articles[0]["paragraphs"][0]["context"], None, None))
    for prompt, most, beams in cases:
        batch = tokenizer(prompt, return_tensors="pt")
        options = {"max_new_tokens": most, "num_beams": beams} if most else {}
        ids = theirs.generate(**batch, **options)[0]
        written = ids if theirs.config.is_encoder_decoder else ids[batch["input_ids"].shape[1] :]
        found = ours.generate(prompt, most, beam_size=beams)
        if found != (expected := tokenizer.decode(written, skip_special_tokens=True)):
            print(repr(found), repr(expected), sep="\n", file=sys.stderr)
            return False
    return True


def check(name):
    from tests.checkpoints import largest_difference, peer
    from tests.pretrained.test_published import different_ids, real_sentences
    from tf_transformer.pretrained.importing import load_bundle

    transformers, bundle, texts = peer(), load_bundle(name), real_sentences(DATA)
    architecture = transformers.AutoConfig.from_pretrained(name).architectures[0]
    architecture = architecture.replace("BartModel", "BartForConditionalGeneration")
    theirs = getattr(transformers, architecture).from_pretrained(name)
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    different = different_ids(bundle.tokenizer, tokenizer, texts)
    difference = largest_difference(bundle.model, theirs, tokenizer, texts[::199])
    generates = bundle.manifest.task == "generate"
    text = ("same" if same_text(bundle, theirs, tokenizer) else "differs") if generates else ""
    cells = [
        name,
        bundle.manifest.task,
        f"{len(texts) - len(different):,}",
        f"{difference:.1e}",
        text,
    ]
    print("|", " | ".join(cells), "|", flush=True)
    print(*different[:3], sep="\n", end="", file=sys.stderr)
    return not different and difference < 1e-3 and text != "differs"


def main():
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    print("| checkpoint | task | same ids, of 1,000 | largest logit difference | generated text |")
    print("| --- " * 5 + "|")
    failed = 0
    for name in sys.argv[1:] or NAMES:
        failed += not check(name)
        gc.collect()
    return failed


if __name__ == "__main__":
    sys.exit(main())
