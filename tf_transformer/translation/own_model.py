"""From a user's fitted Keras model and tokeniser to a translator."""

import json
from dataclasses import replace
from typing import Any

import keras
import numpy as np

from tf_transformer.errors import InputError
from tf_transformer.export.bundle import (
    Bundle,
    create_model,
    load_weights,
    named_arrays,
    named_weights,
)
from tf_transformer.export.manifest import MAX_SOURCE_TOKENS, Manifest
from tf_transformer.models import Recurrent, Transformer
from tf_transformer.positions import Learned
from tf_transformer.text.foreign import ForeignTokenizer
from tf_transformer.text.subwords import END_ID, PAD_ID, START_ID, UNKNOWN_ID
from tf_transformer.translation.adapter import Adapter, agree, require_ids

# The training data is not known here, so these leave room for most pairs of languages.
_LENGTH_RATIO, _LONGEST_SOURCE = 3.0, 128
_PROBE = np.array([[UNKNOWN_ID, END_ID]]), np.array([[START_ID, UNKNOWN_ID]])


def bundle_of(model: keras.Model, tokenizers: tuple[Any, Any], source: str, target: str) -> Bundle:
    """Refuses, in one line, a model that cannot translate. The tokenisers have our special ids."""
    if keras.backend.backend() != "tensorflow":
        raise InputError(
            "a translator is a TensorFlow graph: save the model, and load it with "
            "KERAS_BACKEND=tensorflow"
        )
    if not isinstance(model, keras.Model) or not model.built:
        raise InputError("the model must be a keras.Model that has been fitted")
    if not (isinstance(source, str) and isinstance(target, str)):
        raise InputError('source and target must name the languages, as "pt" and "en"')
    first, second = tokenizers
    is_foreign = isinstance(first, ForeignTokenizer)
    if not is_foreign and _has_own_steps(model):
        decoder, position = model, model.source_embedding.position
        longest = position.max_length if isinstance(position, Learned) else MAX_SOURCE_TOKENS
        longest -= len(model.source_prefix)
        require_ids("source", model.source_embedding.vocab_size, first.vocab_size)
        require_ids("target", model.target_embedding.vocab_size, second.vocab_size)
    else:
        decoder = Adapter(model, tokenizers)
        longest = decoder.max_source
    trained_on = first.sequence_length if is_foreign else 0
    manifest = Manifest(
        "translate",
        architecture=None,
        model={},
        tokenizer="foreign" if is_foreign else "sentencepiece",
        max_length=min(longest, MAX_SOURCE_TOKENS),
        source=source,
        target=target,
        length_ratio=_LENGTH_RATIO,
        longest_source=min(longest, trained_on or _LONGEST_SOURCE),
        target_tokenizer=second is not first,
    )
    target_tokenizer = second if manifest.target_tokenizer else None
    return Bundle(decoder, first, _with_architecture(manifest, decoder), target_tokenizer)


def _has_own_steps(model: keras.Model) -> bool:
    """Whether it is our model, and its `start` and `step` still compute what `call` does."""
    is_ours = type(model) is Transformer or type(model).call is Recurrent.call
    if not is_ours or model.source_embedding.pad_id != PAD_ID:
        return False
    source, target = _PROBE
    try:
        _, state = model.step(target[:, 0], model.start(source))
        cached = model.step(target[:, 1], state)[0]
    except (AttributeError, TypeError, ValueError):  # one of its layers was replaced
        return False
    return agree(cached, model(_PROBE, training=False)[:, 1], model)


def _with_architecture(manifest: Manifest, model: Any) -> Manifest:
    """Stores the class and its arguments, if they make a model that equals this one."""
    if type(model) not in (Transformer, Recurrent):
        return manifest
    config = {
        k: v
        for k, v in model.get_config().items()
        if k not in ("name", "dtype") and "trainable" not in k
    }
    try:
        arguments = json.loads(json.dumps(config))
        stored = replace(manifest, architecture=type(model).__name__, model=arguments)
        copy = create_model(stored)
    except (TypeError, ValueError):  # such as an activation that is the user's own function
        return manifest
    ours, theirs = (
        {n: (w.shape, w.dtype) for n, w in named_weights(m).items()} for m in (copy, model)
    )
    if ours != theirs:
        return manifest
    load_weights(copy, named_arrays(model).__getitem__)  # a part without weights may differ too
    is_equal = agree(copy(_PROBE, training=False), model(_PROBE, training=False), model)
    return stored if is_equal else manifest
