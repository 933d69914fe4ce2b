"""Uses a SavedModel as someone without this package would, and prints what it saw as JSON."""

import json
import sys

if __name__ == "__main__":
    sys.modules["tf_transformer"] = None  # an import of it now fails
    import tensorflow as tf
    import tensorflow_text  # noqa: F401

    folder, texts = sys.argv[1], json.loads(sys.argv[2])
    loaded = tf.saved_model.load(folder)
    served = loaded.signatures["serving_default"](text=tf.constant(texts))
    seen = {
        "outputs": sorted(served),
        "signature": [text.decode() for text in served["translation"].numpy()],
        "scores": served["score"].numpy().tolist(),
        "batch": [text.decode() for text in loaded(texts).numpy()],
        "one": loaded(texts[0]).numpy().decode(),
    }
    with tf.compat.v1.Session(graph=tf.Graph()) as session:
        meta_graph = tf.compat.v1.saved_model.load(session, ["serve"], folder)
        signature = meta_graph.signature_def["serving_default"]
        feed = {signature.inputs["text"].name: texts}
        outputs = session.run(signature.outputs["translation"].name, feed)
        seen["session"] = [text.decode() for text in outputs]
    print(json.dumps(seen))
