"""The same weights in three engines. Each function returns `translate(texts) → texts`.

Imports are local, so that a process loads only the engine that it is timed on.
"""

import sys


def saved_model(folder, beam_size, length_penalty=1.0):
    from tf_transformer.export.threads import share_cores

    share_cores()  # as the `translate` command does
    import tensorflow as tf
    import tensorflow_text  # noqa: F401

    loaded = tf.saved_model.load(str(folder))
    search = loaded.signatures["greedy" if beam_size == 1 else "beam"]
    options = {"length_penalty": tf.constant(length_penalty)}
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

    def translate(texts):
        sources = [pieces.encode(text, out_type=str) for text in texts]
        results = engine.translate_batch(
            sources,
            beam_size=beam_size,
            max_batch_size=batch_size,
            max_decoding_length=2 * max(map(len, sources)) + 10,
        )
        return [pieces.decode(result.hypotheses[0]) for result in results]

    return translate


def uncached_loop(folder):
    """One sentence at a time, and the whole model again for each token, inside one graph."""
    import tensorflow as tf

    from tf_transformer.export.saved_model import read_bundle
    from tf_transformer.text.special_ids import END_ID, START_ID

    bundle = read_bundle(folder)
    model, tokenizer = bundle.model, bundle.tokenizer

    @tf.function(input_signature=[tf.TensorSpec((1, None), tf.int32)], autograph=False)
    def decode(source):
        def extend(target):
            token = tf.argmax(model((source, target))[:, -1:], -1, tf.int32)
            return (tf.concat([target, token], axis=1),)

        return tf.while_loop(
            lambda target: target[0, -1] != END_ID,
            extend,
            (tf.constant([[START_ID]]),),
            (tf.TensorShape((1, None)),),
            maximum_iterations=2 * tf.size(source) + 10,
        )[0]

    def translate(texts):
        sources = tokenizer.encode(texts)
        return tokenizer.decode([decode([[*ids, END_ID]])[0].numpy().tolist() for ids in sources])

    return translate


if __name__ == "__main__":  # for timing a process from its start to its first answer
    engine = {"saved_model": saved_model, "ctranslate2": ctranslate2}[sys.argv[1]]
    print(engine(sys.argv[2], 1)([sys.argv[3]])[0], flush=True)
