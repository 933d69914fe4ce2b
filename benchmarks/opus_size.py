"""Times a translator of OPUS-MT's size against transformers on PyTorch, with beam 4.

`python -m benchmarks.opus_size FOLDER` builds a Marian checkpoint there, if there is none, and
imports it. Its weights are random, so every output is made to have the same number of tokens.
"""

import argparse
import json
import os
import warnings
from functools import partial
from pathlib import Path

from benchmarks.harness import DATA, THREADS, multi30k, race

VOCABULARY, NEW_TOKENS, BEAMS = 65_001, 24, 4
CASES = {"one sentence at a time": (4, 1), "a batch of 32": (32, 32)}  # sentences, and in a call


def build(folder):
    import sentencepiece

    from tests.checkpoints import peer

    transformers, pieces = peer(), ["</s>", "<unk>"]
    import torch

    folder.mkdir(parents=True)
    paths = [str(folder / name) for name in ("source.spm", "target.spm", "vocab.json")]
    for path, texts in zip(paths, zip(*multi30k("train"), strict=True), strict=False):
        with Path(path).open("wb") as file:
            sentencepiece.SentencePieceTrainer.train(
                sentence_iterator=iter(texts), model_writer=file, vocab_size=6000, minloglevel=2
            )
        pieces += sentencepiece.SentencePieceProcessor(path).id_to_piece([*range(3, 6000)])
    pieces = [*dict.fromkeys(pieces)]
    pieces += [*(f"▁w{n}" for n in range(VOCABULARY - 1 - len(pieces))), "<pad>"]
    Path(paths[2]).write_text(json.dumps({piece: n for n, piece in enumerate(pieces)}))
    transformers.MarianTokenizer(*paths, source_lang="en", target_lang="de").save_pretrained(folder)
    sizes = {"layers": 6, "attention_heads": 8, "ffn_dim": 2048}
    config = transformers.MarianConfig(
        vocab_size=VOCABULARY,
        d_model=512,
        activation_function="swish",
        scale_embedding=True,
        max_position_embeddings=512,
        **dict.fromkeys(["pad_token_id", "decoder_start_token_id"], VOCABULARY - 1),
        **{f"{s}_{name}": n for s in ("encoder", "decoder") for name, n in sizes.items()},
    )
    torch.manual_seed(0)
    model = transformers.MarianMTModel(config)
    model.generation_config.update(
        bad_words_ids=[[VOCABULARY - 1]],
        renormalize_logits=True,
        num_beams=BEAMS,
        **dict.fromkeys(["min_length", "max_length"], NEW_TOKENS + 1),
    )
    model.save_pretrained(folder)


def batches(case):
    count, size = CASES[case]
    rows = (DATA / "multi30k/valid.en").read_text("utf-8").splitlines()[:count]
    return [rows[first : first + size] for first in range(0, count, size)]


def ours(folder, case):
    from tf_transformer import Translator

    warnings.simplefilter("ignore")  # that every output meets its limit
    translate = partial(Translator.load(folder).translate, split=False, raw=True)
    return lambda: [text for batch in batches(case) for text in translate(batch)]


def theirs(folder, case):
    import torch
    import transformers

    torch.set_num_threads(THREADS)
    model = transformers.MarianMTModel.from_pretrained(folder)
    tokenizer = transformers.MarianTokenizer.from_pretrained(folder)

    def translate(batch):
        ids = model.generate(**tokenizer(batch, padding=True, return_tensors="pt"))
        return tokenizer.batch_decode(ids, skip_special_tokens=True)

    return lambda: [text for batch in batches(case) for text in translate(batch)]


def main():
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rounds", type=int, default=3, help="0 only builds the models")
    arguments = parser.parse_args()
    checkpoint, imported = (arguments.folder / name for name in ("checkpoint", "imported"))
    if not checkpoint.exists():
        build(checkpoint)
    if not imported.exists():
        from tf_transformer.pretrained import import_model

        import_model(checkpoint, imported, verbose=False)
    print("| beam 4 | ours, s | transformers, s | ratio | same output | our peak MB | theirs |")
    for case in CASES if arguments.rounds else ():
        contenders = {"ours": partial(ours, imported, case)}
        contenders["transformers"] = partial(theirs, checkpoint, case)
        a, b = race(contenders, arguments.rounds).values()
        same = sum(x == y for x, y in zip(a["outputs"][0], b["outputs"][0], strict=True))
        times = f"{a['seconds']:.2f} | {b['seconds']:.2f} | {b['seconds'] / a['seconds']:.2f}×"
        print(
            f"| {case} | {times} | {same} of {CASES[case][0]} | {a['peak_mb']} | {b['peak_mb']} |"
        )


if __name__ == "__main__":
    main()
