"""The same weights in each engine. Each function returns `translate(texts) → texts`.

Imports are local, so that a process loads only the engine that it is timed on.
"""

import sys
import warnings
from functools import partial
from pathlib import Path

LENGTH_PENALTY = 1.0  # CTranslate2's default, and not every model's


def saved_model(folder, beam_size):
    from tf_transformer.process import share_cores

    share_cores()  # as the `translate` command does
    import tensorflow as tf
    import tensorflow_text  # noqa: F401

    loaded = tf.saved_model.load(str(folder))
    search = loaded.signatures["greedy" if beam_size == 1 else "beam"]
    options = {"length_penalty": tf.constant(LENGTH_PENALTY)}
    if beam_size > 1:
        options["beam_size"] = tf.constant(beam_size)

    def translate(texts, keep_alive=loaded):
        outputs = search(text=tf.constant(texts), **options)["translation"]
        return [text.decode() for text in outputs.numpy()]

    return translate


def ctranslate2(folder, beam_size, workers=1, threads=1, batch_size=64):
    sys.modules.setdefault("torch", None)  # only its converters want it, and it is slow to import
    import ctranslate2
    import sentencepiece

    pieces = sentencepiece.SentencePieceProcessor(f"{folder}/tokenizer.model")
    engine = ctranslate2.Translator(str(folder), inter_threads=workers, intra_threads=threads)
    has_shortlist = Path(folder, "vmap.txt").exists()

    def translate(texts):
        sources = [pieces.encode(text, out_type=str) for text in texts]
        results = engine.translate_batch(
            sources,
            beam_size=beam_size,
            max_batch_size=batch_size,
            use_vmap=has_shortlist,
            max_decoding_length=2 * max(map(len, sources)) + 10,
        )
        return [pieces.decode(result.hypotheses[0]) for result in results]

    return translate


def translator(folder, beam_size, raw=False):
    """What users call. It runs the LiteRT form, and with `raw` leaves out the text pipeline."""
    from tf_transformer import Translator

    warnings.simplefilter("ignore")
    options = {"beam_size": beam_size, "length_penalty": LENGTH_PENALTY, "split": not raw}
    return partial(Translator.load(folder).translate, raw=raw, **options)


def from_model(folder, beam_size, kind):
    """The `"Transformer"`, or its weights in a functional model: `"composed"` or `"uncached"`."""
    import keras

    from tf_transformer import Translator

    loaded = Translator.load(folder)
    model = loaded.model
    if kind != "Transformer":
        source, target = (keras.Input((None,), dtype="int32") for _ in range(2))
        context = model.encoder(model.source_embedding(source))
        head = keras.layers.Dense(model.target_vocab_size, use_bias=False)
        logits = head(model.decoder(model.target_embedding(target), context))
        head.kernel.assign(model.target_embedding.embeddings.numpy().T)
        model = keras.Model((source, target), logits)
    own = Translator.from_model(model, loaded.tokenizer)
    if kind == "uncached":
        own._engine.bundle.model.has_kv_cache = False
    warnings.simplefilter("ignore")
    return partial(own.translate, beam_size=beam_size, raw=True, split=False)


if __name__ == "__main__":  # the peer of the `translate` command: FOLDER WORKERS [TEXT]
    texts = sys.argv[3:] or sys.stdin.read().splitlines()
    print(*ctranslate2(sys.argv[1], 4, int(sys.argv[2]), batch_size=32)(texts), sep="\n")
