"""Makes T5 one of this package's translators, which every command for those then takes."""

from dataclasses import replace
from typing import Any

import numpy as np

from tf_transformer.errors import InputError
from tf_transformer.export.bundle import Bundle
from tf_transformer.export.manifest import Manifest
from tf_transformer.export.weights import load_weights, named_arrays
from tf_transformer.models import Transformer
from tf_transformer.text.pieces import sentencepiece_model
from tf_transformer.text.special_ids import END_ID, PAD_ID, START_ID, UNKNOWN_ID
from tf_transformer.text.tokenizer import Tokenizer

_NAMES = {"en": "English", "de": "German", "fr": "French", "ro": "Romanian"}
_T5_PAD = 0  # which is also what its decoder starts from


def as_translator(bundle: Bundle, source: str, target: str) -> Bundle:
    """The same model, with its special tokens moved to our ids, and its instruction built in."""
    if not isinstance(bundle.model, Transformer):
        raise InputError("only a T5 model translates: leave out the source and the target")
    names = [_NAMES.get(language, language) for language in (source, target)]
    if not all(name.istitle() for name in names):
        raise InputError(f"the languages must be {', '.join(_NAMES)}, or English names as Dutch")
    old = bundle.tokenizer.vocabulary
    moved = {
        PAD_ID: _T5_PAD,
        UNKNOWN_ID: old.roles["unknown"],
        START_ID: _T5_PAD,
        END_ID: old.roles["last"],
    }
    special = set(old.special)
    rows = [moved[index] for index in sorted(moved)]
    rows += [index for index in range(len(old.pieces)) if index not in special]
    pieces = [old.pieces[row] for row in rows]
    pieces[START_ID] = "<s>"
    scores = [old.scores[row] for row in rows]
    new = replace(
        old, pieces=pieces, scores=scores, special=[*moved], roles={"unknown": UNKNOWN_ID}
    )
    tokenizer = Tokenizer(sentencepiece_model(new))

    arguments: dict[str, Any] = bundle.manifest.model | {
        "input_vocab_size": len(rows),
        "target_vocab_size": len(rows),
        "pad_id": PAD_ID,
        "source_prefix": tokenizer.encode(["translate {} to {}:".format(*names)])[0],
    }
    arrays = named_arrays(bundle.model)
    for name, axis in (("source_embedding-embeddings", 0), ("output-kernel", 1)):
        if name in arrays:
            arrays[name] = np.take(arrays[name], rows, axis)
    model = Transformer(**arguments)
    load_weights(model, arrays.__getitem__)
    limits: dict[str, Any] = {"length_penalty": 0.6, "length_ratio": 3.0, "longest_source": 256}
    manifest = Manifest(
        "translate", "Transformer", arguments, source=source, target=target, **limits
    )
    return Bundle(model, tokenizer, manifest)
