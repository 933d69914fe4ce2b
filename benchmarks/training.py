"""Target tokens per second on the same Multi30k batches, and the share of the matmul rate."""

from dataclasses import replace
from functools import partial

import numpy as np

from benchmarks.harness import THREADS, multi30k, race
from tf_transformer.training.recipes import PRESETS, adapt

BATCHES = 10


def make_batches(recipe, pairs):
    """Packed rows for us, and for the peers, which take no segment ids, buckets by length."""
    from tf_transformer.data.parallel.batching import training_batches
    from tf_transformer.data.parallel.buckets import plan_buckets, plan_packing
    from tf_transformer.data.parallel.examples import Examples
    from tf_transformer.text.tokenizer import Tokenizer

    tokenizer = Tokenizer.learn([text for pair in pairs for text in pair], recipe.vocab_size)
    examples = Examples.in_memory(pairs, tokenizer)
    settings = examples.lengths, recipe.batch_shapes, recipe.batch_tokens
    return [
        list(training_batches(examples, plan, seed=0).take(BATCHES).as_numpy_iterator())
        for plan in (plan_packing(*settings, recipe.max_tokens), plan_buckets(*settings))
    ]


def fitting(model, batches):
    import tensorflow as tf

    ids = tf.TensorSpec((None, None), tf.int32)
    signature = tf.nest.map_structure(lambda _: ids, batches[0])
    dataset = tf.data.Dataset.from_generator(lambda: batches, output_signature=signature)
    dataset = dataset.apply(tf.data.experimental.assert_cardinality(len(batches))).cache()
    return lambda: model.fit(dataset, shuffle=False, verbose=0).history["loss"][0]


def ours(recipe, batches):
    from tf_transformer.export.manifest import Manifest
    from tf_transformer.training.loss import SmoothedCrossentropy
    from tf_transformer.training.stepping import compiled_model

    loss = SmoothedCrossentropy(recipe.label_smoothing)
    manifest = Manifest("translate", "Transformer", recipe.model_arguments(recipe.vocab_size))
    return fitting(compiled_model(recipe, manifest, loss), batches)


def keras_hub(recipe, batches, jit_compile, policy="float32"):
    import keras
    from keras_nlp import layers

    from tf_transformer.training.loss import SmoothedCrossentropy

    keras.config.set_dtype_policy(policy)
    table = keras.layers.ReversibleEmbedding(
        recipe.vocab_size,
        recipe.d_model,
        embeddings_initializer=keras.initializers.RandomNormal(stddev=recipe.d_model**-0.5),
    )

    def embed(ids):
        x = table(ids) * recipe.d_model**0.5
        return keras.layers.Dropout(recipe.dropout_rate)(x + layers.SinePositionEncoding()(x))

    source, target = (keras.Input((None,), dtype="int32") for _ in range(2))
    real_source = keras.ops.not_equal(source, 0)
    options = {"dropout": recipe.dropout_rate, "normalize_first": True}
    context, x = embed(source), embed(target)
    for _ in range(recipe.num_layers):
        context = layers.TransformerEncoder(recipe.dff, recipe.num_heads, **options)(
            context, real_source
        )
    context = keras.layers.LayerNormalization()(context)
    for _ in range(recipe.num_layers):
        block = layers.TransformerDecoder(recipe.dff, recipe.num_heads, **options)
        x = block(x, context, encoder_padding_mask=real_source)
    model = keras.Model((source, target), table(keras.layers.LayerNormalization()(x), reverse=True))
    # Our model has no dropout on attention weights, so the peer is spared it too.
    for layer in model._flatten_layers():
        if isinstance(layer, keras.layers.MultiHeadAttention):
            layer._dropout = layer._dropout_layer.rate = 0.0
    smoothed = SmoothedCrossentropy(recipe.label_smoothing)

    def loss(labels, logits):
        losses = smoothed.call(labels, keras.ops.cast(logits, "float32"))
        return losses * keras.ops.cast(labels != 0, "float32")

    model.compile(keras.optimizers.Adam(1e-4), loss, jit_compile=jit_compile)
    return fitting(model, batches)


def pytorch(recipe, batches):
    import torch
    from torch import nn

    torch.set_num_threads(THREADS)
    sizes = (recipe.d_model, recipe.num_heads, recipe.num_layers, recipe.num_layers, recipe.dff)
    body = nn.Transformer(*sizes, recipe.dropout_rate, batch_first=True, norm_first=True)
    for module in body.modules():  # the dropouts that our model does not have
        if isinstance(module, nn.MultiheadAttention):
            module.dropout = 0.0
        if isinstance(module, nn.TransformerEncoderLayer | nn.TransformerDecoderLayer):
            module.dropout = nn.Identity()
    table = nn.Parameter(torch.randn(recipe.vocab_size, recipe.d_model) * recipe.d_model**-0.5)
    angles = torch.arange(recipe.max_tokens)[:, None] / 10000 ** torch.arange(
        0, 1, 2 / recipe.d_model
    )
    waves = torch.stack([angles.sin(), angles.cos()], -1).flatten(1)
    optimizer = torch.optim.Adam([table, *body.parameters()], 1e-4, fused=True)

    def embed(ids):
        x = nn.functional.embedding(ids, table) * recipe.d_model**0.5 + waves[: ids.shape[1]]
        return nn.functional.dropout(x, recipe.dropout_rate)

    def work():
        for inputs, labels in batches:
            source, target, labels = (torch.tensor(ids).long() for ids in (*inputs, labels))
            x = body(
                embed(source),
                embed(target),
                tgt_mask=body.generate_square_subsequent_mask(target.shape[1]),
                tgt_is_causal=True,
                src_key_padding_mask=source == 0,
                memory_key_padding_mask=source == 0,
            )
            real = labels != 0
            loss = nn.functional.cross_entropy(
                x[real] @ table.T, labels[real], label_smoothing=recipe.label_smoothing
            )
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        return loss.item()

    return work


def matmul(size=2048, repeats=5):
    matrix = np.random.default_rng(0).random((size, size), "float32")

    def work():
        for _ in range(repeats):
            matrix @ matrix
        return repeats * 2 * size**3

    return work


def useful_flops(recipe, batches):
    """The forward and backward matmuls of real tokens. Padding and the optimiser do not count."""
    d, total = recipe.d_model, 0
    for (source, _), labels in batches:
        s, t = np.count_nonzero(source, axis=1), np.count_nonzero(labels, axis=1)
        dense = s * (6 * d * d + 2 * d * recipe.dff) + t * (6 * d * d + 2 * d * recipe.dff)
        attention = 2 * d * (s * s + t * t + s * t)
        total += 6 * np.sum(recipe.num_layers * (dense + attention) + t * d * recipe.vocab_size)
    return int(total)


def tokens_in(batches):
    return sum(np.count_nonzero(labels) for _, labels in batches)


def measure(_workspace):
    pairs = multi30k("train")
    preset, budget = PRESETS["cpu"]
    recipe = replace(adapt(preset, pairs, budget), precision="auto")  # as `train` with no flags
    packed, batches = make_batches(recipe, pairs)
    contenders = {
        "ours": partial(ours, recipe, packed),
        "ours, `--precision float32`": partial(ours, replace(recipe, precision="float32"), packed),
        "KerasHub, graph": partial(keras_hub, recipe, batches, False),
        "KerasHub, XLA": partial(keras_hub, recipe, batches, True),
        "KerasHub, XLA, bfloat16": partial(keras_hub, recipe, batches, True, "mixed_bfloat16"),
        "torch.nn.Transformer": partial(pytorch, recipe, batches),
    }
    results = race(contenders | {"matmul": matmul}, rounds=5)
    peak = results.pop("matmul")
    rates = {}
    for name, result in results.items():
        tokens = tokens_in(packed if name.startswith("ours") else batches)
        rates[name] = {"rate": round(tokens / result["seconds"]), "peak_mb": result["peak_mb"]}
    flops = useful_flops(recipe, batches) / tokens_in(batches)  # for each target token
    return {
        "rates": rates,
        "matmul_gflops": round(peak["outputs"][0] / peak["seconds"] / 1e9, 1),
        "our_gflops": round(flops * rates["ours"]["rate"] / 1e9, 1),
    }
