"""From a corpus to a run that is ready to fit: settings, tokeniser and examples."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from tf_transformer.data.batching import Examples, tokenize_pairs
from tf_transformer.data.corpus import Corpus
from tf_transformer.errors import InputError
from tf_transformer.export.manifest import OUTPUT_MARGIN, Manifest
from tf_transformer.text.tokenizer import Tokenizer
from tf_transformer.training.recipes import Recipe, with_budget_of
from tf_transformer.training.run_folder import RunFolder, Settings


class Prepared(NamedTuple):
    """A run's fixed parts."""

    settings: Settings
    tokenizer: Tokenizer
    examples: Examples


def identify(corpus: Corpus, valid: Corpus, preset: str, seed: int) -> dict[str, Any]:
    """What must not change between a run and its resumption. The budget may."""
    return {
        "languages": [corpus.source, corpus.target],
        "training data": _digest(corpus.pairs),
        "validation data": _digest(valid.pairs),
        "preset": preset,
        "seed": seed,
    }


def _digest(pairs: Sequence[tuple[str, str]]) -> str:
    digest = hashlib.sha256()
    for pair in pairs:
        digest.update(json.dumps(pair).encode())
    return digest.hexdigest()


def begin(run: RunFolder, corpus: Corpus, identity: dict[str, Any], recipe: Recipe) -> Prepared:
    """Learns the tokeniser and writes a new run's settings."""
    tokenizer = Tokenizer.learn([text for pair in corpus.pairs for text in pair], recipe.vocab_size)
    examples = _examples(corpus, tokenizer, recipe)
    source_lengths, target_lengths = examples.lengths.T
    ratio = np.quantile((target_lengths - OUTPUT_MARGIN) / source_lengths, 0.999)
    manifest = Manifest(
        corpus.source,
        corpus.target,
        recipe.model_arguments(tokenizer.vocab_size),
        recipe.length_penalty,
        length_ratio=round(max(2.0, float(ratio)), 2),
        longest_source=max(32, int(np.quantile(source_lengths, 0.9999))),
    )
    settings = Settings(identity, recipe, manifest)
    run.create(settings, tokenizer.model)
    return Prepared(settings, tokenizer, examples)


def resume(run: RunFolder, corpus: Corpus, identity: dict[str, Any], recipe: Recipe) -> Prepared:
    """Reads an existing run, unless the command asks for a different one.

    A short trial that is given a long budget takes on the dropout and batching of `recipe`.
    """
    settings = run.read_settings()
    if changed := [name for name in identity if identity[name] != settings.identity.get(name)]:
        raise InputError(
            f"the run in {run.path} differs in {' and '.join(changed)}: "
            "repeat its command to resume it, or choose a new folder"
        )
    tokenizer = Tokenizer.read(run.tokenizer_file)
    settings = replace(settings, recipe=with_budget_of(settings.recipe, recipe))
    return Prepared(settings, tokenizer, _examples(corpus, tokenizer, settings.recipe))


def _examples(corpus: Corpus, tokenizer: Tokenizer, recipe: Recipe) -> Examples:
    examples = tokenize_pairs(corpus.pairs, tokenizer).no_longer_than(recipe.max_tokens)
    if not len(examples.lengths):
        raise InputError(f"every pair is over {recipe.max_tokens} tokens: put a sentence on a line")
    return examples
