"""From a published checkpoint to a Keras model, or to a SavedModel that takes text."""

import os
import re
import sys
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

from tf_transformer.errors import InputError, printable
from tf_transformer.export.bundle import Bundle, create_model, load_weights, named_weights
from tf_transformer.export.manifest import Manifest
from tf_transformer.files import require_unused
from tf_transformer.pretrained.checkpoint import Checkpoint
from tf_transformer.pretrained.encoder_decoders import BART, M2M100, MARIAN
from tf_transformer.pretrained.encoders import ALBERT, BERT, DISTILBERT, ELECTRA, ROBERTA
from tf_transformer.pretrained.family import Family, Plan, converted
from tf_transformer.pretrained.generation import read_generation
from tf_transformer.pretrained.gpt2 import GPT2
from tf_transformer.pretrained.t5 import T5
from tf_transformer.pretrained.tokenizer_files import read_vocabulary, reading_tokenizer
from tf_transformer.pretrained.translator import translator_manifest, translator_plan
from tf_transformer.tasks.table import write_bundle
from tf_transformer.text.published import PublishedTokenizer
from tf_transformer.text.tokenizer import Tokenizer
from tf_transformer.text.vocabulary import Vocabulary

FAMILIES = {
    "gpt2": GPT2,
    "bert": BERT,
    "distilbert": DISTILBERT,
    "roberta": ROBERTA,
    "albert": ALBERT,
    "electra": ELECTRA,
    "t5": T5,
    "bart": BART,
    "marian": MARIAN,
    "m2m_100": M2M100,
}
_QUIET_MILLIONS = 20  # of weights: a smaller model shows no progress


def load_pretrained(
    name_or_folder: str | os.PathLike[str],
    *,
    source: str | None = None,
    target: str | None = None,
    revision: str | None = None,
) -> tuple[Any, Any]:
    """A checkpoint as a Keras model, and its tokeniser. Pad the model's ids with -1.

    The arguments are those of `import_model`. A translator's ids are those of `Tokenizer`, padded
    with 0. If each of its languages has a tokeniser, they come as a `(source, target)` pair.

    >>> import keras
    >>> from tf_transformer.pretrained import load_pretrained
    >>> model, tokenizer = load_pretrained("distilbert/distilgpt2")
    >>> logits = model(keras.ops.array(tokenizer.encode(["The United States of"])))
    >>> tokenizer.pieces([keras.ops.argmax(logits[0, -1])])
    ['ĠAmerica']
    """
    bundle = load_bundle(Checkpoint(name_or_folder, revision), source, target)
    pair = bundle.tokenizer, bundle.target_tokenizer
    return bundle.model, bundle.tokenizer if bundle.target_tokenizer is None else pair


def import_model(
    name_or_folder: str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    source: str | None = None,
    target: str | None = None,
    revision: str | None = None,
    verbose: bool = True,
) -> Path:
    """Writes a checkpoint as a SavedModel for its head's task, and returns the folder.

    Args:
        name_or_folder: A name on the Hugging Face hub, or a folder that `save_pretrained` wrote.
        out: A new folder.
        source, target: The languages of a multilingual translator. They also make T5 one.
        revision: A branch, a tag, a commit or a pull request on the hub, such as `"refs/pr/9"`.
        verbose: Shows the model card's licence on stderr, and a large model's progress.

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
    checkpoint = Checkpoint(name_or_folder, revision)
    began = time.monotonic()
    bundle = load_bundle(checkpoint, source, target)
    millions = bundle.model.count_params() / 1e6

    def begin(step: str) -> None:
        if verbose and millions > _QUIET_MILLIONS:
            print(f"{time.monotonic() - began:4.0f} s  {step}", file=sys.stderr)

    if verbose:
        print(printable(_licence_line(checkpoint)), file=sys.stderr)
    begin(f"read {millions:,.0f} million weights: the rest takes a minute or two")
    write_bundle(bundle, folder, begin)
    return folder


def _licence_line(checkpoint: Checkpoint) -> str:
    if (licence := checkpoint.licence()) is None:
        return f"licence: {checkpoint.name} has no model card that names one"
    is_restricted = "nc" in licence.lower().split("-")
    return f"licence: {licence}" + (", which allows no commercial use" if is_restricted else "")


def load_bundle(
    given: Checkpoint | str | os.PathLike[str], source: str | None = None, target: str | None = None
) -> Bundle:
    """The model, the tokeniser and the manifest of a checkpoint."""
    checkpoint = given if isinstance(given, Checkpoint) else Checkpoint(given)
    family = family_of(checkpoint)
    plan = _plan(checkpoint, family)
    if plan.task == "translate" or source or target:
        return _load_translator(checkpoint, family, plan, source, target)
    size = plan.arguments.get("vocab_size") or plan.arguments["input_vocab_size"]
    vocabulary, manifest = _within(read_vocabulary(checkpoint, family), size), _manifest(plan)
    if family is ROBERTA and (vocabulary.lower_case or vocabulary.form):  # it would move offsets
        raise InputError("a normaliser in tokenizer.json is not supported for RoBERTa")
    if plan.task == "generate":
        generation = read_generation(checkpoint, size, translates=False)
        manifest = replace(manifest, generation=generation)
        if (start := generation.pop("decoder_start_token_id", None)) is not None:
            vocabulary.roles["start"] = start
    return Bundle(load_model(checkpoint, plan), PublishedTokenizer(vocabulary), manifest)


def _within(vocabulary: Vocabulary, size: int) -> Vocabulary:
    """Without special tokens that the model has no rows for, as BART's summarisers have no mask."""
    if not {*range(size, len(vocabulary.pieces))} <= {*vocabulary.special}:
        raise InputError(f"the tokeniser has {len(vocabulary.pieces):,} pieces, the model {size:,}")
    roles = {role: row for role, row in vocabulary.roles.items() if row < size}
    return replace(vocabulary, pieces=vocabulary.pieces[:size], roles=roles)


def _load_translator(
    checkpoint: Checkpoint, family: Family, plan: Plan, source: str | None, target: str | None
) -> Bundle:
    if family.direction is None:
        raise InputError(
            "only Marian, M2M-100, NLLB and T5 translate: leave out the source and the target"
        )
    generation = read_generation(checkpoint, plan.arguments["target_vocab_size"], translates=True)
    with reading_tokenizer(checkpoint, family):
        direction = family.direction(checkpoint, source, target)
        tokenizer, other = Tokenizer(direction.source_side.model), direction.target_side.model
        target_tokenizer = None if other == tokenizer.model else Tokenizer(other)
    plan = translator_plan(plan, direction)
    manifest = translator_manifest(plan, direction, generation)
    return Bundle(load_model(checkpoint, plan), tokenizer, manifest, target_tokenizer)


def _manifest(plan: Plan) -> Manifest:
    architecture = "DecoderOnly" if plan.task == "generate" else "EncoderOnly"
    architecture = "Transformer" if "input_vocab_size" in plan.arguments else architecture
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


def load_model(checkpoint: Checkpoint, plan: Plan | None = None) -> Any:
    """The Keras model alone."""
    family = family_of(checkpoint)
    plan = plan or _plan(checkpoint, family)
    published = {_usual(name, family): array for name, array in checkpoint.weights().items()}
    try:
        # A config must not be able to claim far more memory than its file takes.
        if _fewest_weights(plan) > 2 * sum(array.size for array in published.values()):
            raise ValueError("its config.json is for a larger model than its weights")
        model = create_model(_manifest(plan))
    except (TypeError, ValueError) as error:
        raise InputError(f"cannot import {checkpoint.name}: {error}") from None
    shapes = {name: tuple(weight.shape) for name, weight in named_weights(model).items()}
    arrays = converted(shapes, plan.complete(published), plan)
    load_weights(model, arrays.__getitem__)
    return model


def _fewest_weights(plan: Plan) -> int:
    sizes = {name: size for name, size in plan.arguments.items() if isinstance(size, int)}
    width, blocks = (
        sizes.get("d_model", 0),
        1
        if "share_layers" in sizes
        else max(sizes.get("num_layers", 0), sizes.get("num_decoder_layers", 0)),
    )
    rows = max(sizes.get(f"{side}vocab_size", 0) for side in ("", "input_", "target_"))
    if not plan.arguments.get("input_vocab_size") or "embedding_norm" in sizes:  # learned positions
        rows += int(plan.max_length)
    heads = sizes.get("num_heads", 0) * sizes.get("key_dim", 0) or width
    return rows * sizes.get("embedding_dim", width) + blocks * width * (sizes.get("dff", 0) + heads)


def _usual(name: str, family: Family) -> str:
    name = name.removeprefix(f"{family.prefix}.")
    return re.sub(r"\.beta$", ".bias", re.sub(r"\.gamma$", ".weight", name))
