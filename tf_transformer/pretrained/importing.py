"""From a published checkpoint to a Keras model, or to a SavedModel that takes text."""

import os
import re
from pathlib import Path
from typing import Any

from tf_transformer.errors import InputError
from tf_transformer.export.bundle import Bundle, create_model
from tf_transformer.export.manifest import Manifest
from tf_transformer.export.weights import load_weights, named_weights
from tf_transformer.files import require_unused
from tf_transformer.pretrained.albert import ALBERT
from tf_transformer.pretrained.bert import BERT
from tf_transformer.pretrained.checkpoint import Checkpoint
from tf_transformer.pretrained.distilbert import DISTILBERT
from tf_transformer.pretrained.electra import ELECTRA
from tf_transformer.pretrained.family import Family, Plan, converted
from tf_transformer.pretrained.gpt2 import GPT2
from tf_transformer.pretrained.roberta import ROBERTA
from tf_transformer.pretrained.t5 import T5
from tf_transformer.pretrained.tokenizer_files import read_vocabulary
from tf_transformer.pretrained.translator import as_translator
from tf_transformer.tasks.live import write_bundle
from tf_transformer.text.published import PublishedTokenizer

FAMILIES = {
    "gpt2": GPT2,
    "bert": BERT,
    "distilbert": DISTILBERT,
    "roberta": ROBERTA,
    "albert": ALBERT,
    "electra": ELECTRA,
    "t5": T5,
}
_ARCHITECTURES = {"gpt2": "DecoderOnly", "t5": "Transformer"}


def load_pretrained(name_or_folder: str | os.PathLike[str]) -> tuple[Any, PublishedTokenizer]:
    """A checkpoint as a Keras model, and its tokeniser. Pad the model's ids with -1.

    >>> import keras
    >>> from tf_transformer.pretrained import load_pretrained
    >>> model, tokenizer = load_pretrained("distilbert/distilgpt2")
    >>> logits = model(keras.ops.array(tokenizer.encode(["The United States of"])))
    >>> tokenizer.pieces([keras.ops.argmax(logits[0, -1])])
    ['ĠAmerica']
    """
    bundle = load_bundle(name_or_folder)
    return bundle.model, bundle.tokenizer


def import_model(
    name_or_folder: str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    source: str | None = None,
    target: str | None = None,
) -> Path:
    """Writes a checkpoint as a SavedModel for its head's task, and returns the folder.

    Args:
        name_or_folder: A name on the Hugging Face hub, or a folder that `save_pretrained` wrote.
        out: A new folder.
        source, target: Makes a T5 model a translator between these, for `Translator`.

    >>> import tempfile
    >>> from pathlib import Path
    >>> from tf_transformer import Predictor
    >>> from tf_transformer.pretrained import import_model
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     name = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
    ...     Predictor.load(import_model(name, Path(folder, "model"))).predict("Superb!")["label"]
    'POSITIVE'
    """
    folder = Path(out).expanduser()
    require_unused(folder)
    if (source is None) != (target is None):
        raise InputError("a translator needs both a source and a target")
    bundle = load_bundle(name_or_folder)
    write_bundle(as_translator(bundle, source, target) if source and target else bundle, folder)
    return folder


def load_bundle(name_or_folder: str | os.PathLike[str]) -> Bundle:
    """The model, the tokeniser and the manifest of a checkpoint."""
    checkpoint = Checkpoint(name_or_folder)
    family = family_of(checkpoint)
    plan = _plan(checkpoint, family)
    vocabulary = read_vocabulary(checkpoint, family)
    size = plan.arguments.get("vocab_size") or plan.arguments["input_vocab_size"]
    if len(vocabulary.pieces) > size:
        raise InputError(f"the tokeniser has {len(vocabulary.pieces):,} pieces, the model {size:,}")
    return Bundle(
        load_model(checkpoint), PublishedTokenizer(vocabulary), _manifest(checkpoint, plan)
    )


def _manifest(checkpoint: Checkpoint, plan: Plan) -> Manifest:
    architecture = _ARCHITECTURES.get(checkpoint.config["model_type"], "EncoderOnly")
    return Manifest(
        plan.task, architecture, plan.arguments, "vocabulary", 0, plan.max_length, plan.labels
    )


def family_of(checkpoint: Checkpoint) -> Family:
    kind = checkpoint.config.get("model_type")
    if not isinstance(kind, str) or kind not in FAMILIES:
        raise InputError(
            f"{checkpoint.name} is a {kind!r} model: only {', '.join(FAMILIES)} are supported"
        )
    return FAMILIES[kind]


def _plan(checkpoint: Checkpoint, family: Family) -> Plan:
    try:
        return family.plan(checkpoint.config, checkpoint.config["architectures"][0])
    except KeyError as error:
        raise InputError(f"the config.json of {checkpoint.name} lacks {error}") from None
    except (TypeError, ValueError, IndexError, AttributeError) as error:
        raise InputError(f"cannot import {checkpoint.name}: {error}") from None


def load_model(checkpoint: Checkpoint) -> Any:
    """The Keras model alone."""
    family = family_of(checkpoint)
    plan = _plan(checkpoint, family)
    published = {_usual(name, family): array for name, array in checkpoint.weights().items()}
    try:
        # A config must not be able to claim more memory than its file takes.
        if _fewest_weights(plan) > sum(array.size for array in published.values()):
            raise ValueError("its config.json is for a larger model than its weights")
        model = create_model(_manifest(checkpoint, plan))
    except (TypeError, ValueError) as error:
        raise InputError(f"cannot import {checkpoint.name}: {error}") from None
    shapes = {name: tuple(weight.shape) for name, weight in named_weights(model).items()}
    arrays = converted(shapes, published, plan)
    load_weights(model, lambda name: arrays[name].astype("float32"))
    return model


def _fewest_weights(plan: Plan) -> int:
    sizes = {name: size for name, size in plan.arguments.items() if isinstance(size, int)}
    width, blocks = (
        sizes.get("d_model", 0),
        1 if "share_layers" in sizes else sizes.get("num_layers", 0),
    )
    rows = sizes.get("input_vocab_size") or sizes.get("vocab_size", 0) + int(plan.max_length)
    heads = sizes.get("num_heads", 0) * sizes.get("key_dim", 0) or width
    return rows * sizes.get("embedding_dim", width) + blocks * width * (sizes.get("dff", 0) + heads)


def _usual(name: str, family: Family) -> str:
    name = name.removeprefix(f"{family.prefix}.")
    return re.sub(r"\.beta$", ".bias", re.sub(r"\.gamma$", ".weight", name))
