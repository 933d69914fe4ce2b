"""From a corpus to a run that is ready to fit: settings, tokeniser and examples."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from tf_transformer.data.parallel.corpus import Corpus
from tf_transformer.data.parallel.examples import Examples, write_examples
from tf_transformer.data.parallel.stored_pairs import StoredPairs
from tf_transformer.errors import InputError
from tf_transformer.export.manifest import OUTPUT_MARGIN, Manifest
from tf_transformer.files import replacing
from tf_transformer.text.tokenizer import Tokenizer
from tf_transformer.training.recipes import Recipe, with_budget_of
from tf_transformer.training.run_folder.fingerprint import digest, require_same
from tf_transformer.training.run_folder.folder import RunFolder, Settings
from tf_transformer.training.translation.start import Start

_PAIRS_TO_LEARN_SUBWORDS_FROM = 200_000


class Plan(NamedTuple):
    """What a command asks for."""

    corpus: Corpus[StoredPairs]
    identity: dict[str, Any]  # what must not change between a run and its resumption
    recipe: Recipe
    start: Start | None
    prefixes: list[str]


class Prepared(NamedTuple):
    """A run's fixed parts."""

    settings: Settings
    tokenizer: Tokenizer
    examples: Examples


def identify(corpus: Corpus, valid: Corpus, **choices: Any) -> dict[str, Any]:
    """A run's identity. The budget is no part of it. A choice that was not made is None."""
    return {
        "languages": [corpus.source, corpus.target],
        "training data": digest(corpus.pairs),
        "validation data": digest(valid.pairs),
        **choices,
    }


def begin(run: RunFolder, plan: Plan, files: ExitStack, say: Callable[[str], None]) -> Prepared:
    """Learns the tokeniser and writes a new run. The examples stay open until `files` closes."""
    corpus, identity, recipe, start, prefixes = plan
    if start:
        tokenizer = start.tokenizer
    else:
        sample = corpus.pairs.sample(_PAIRS_TO_LEARN_SUBWORDS_FROM)
        tokenizer = Tokenizer.learn([text for pair in sample for text in pair], recipe.vocab_size)
    with run.creating() as finish:
        examples = _tokenize(run, corpus, tokenizer, recipe, files, say)
        source_lengths, target_lengths = examples.lengths.T
        ratio = np.quantile((target_lengths - OUTPUT_MARGIN) / source_lengths, 0.999)
        least_ratio = start.manifest.length_ratio if start else 2.0
        least_source = start.manifest.longest_source if start else 32
        manifest = Manifest(
            corpus.source,
            corpus.target,
            recipe.model_arguments(tokenizer.vocab_size),
            recipe.length_penalty,
            length_ratio=round(max(least_ratio, float(ratio)), 2),
            longest_source=max(least_source, int(np.quantile(source_lengths, 0.9999))),
            prefixes=prefixes,
        )
        settings = Settings(identity, recipe, manifest)
        finish(settings, tokenizer.model)
    return Prepared(settings, tokenizer, examples)


def resume(run: RunFolder, plan: Plan, files: ExitStack, say: Callable[[str], None]) -> Prepared:
    """Reads an existing run, unless the command asks for a different one.

    A short trial that is given a long budget takes on the dropout and batching of the new recipe.
    """
    settings = run.read_settings()
    require_same(run, settings, plan.identity)
    tokenizer = Tokenizer.read(run.tokenizer_file)
    settings = replace(settings, recipe=with_budget_of(settings.recipe, plan.recipe))
    try:
        examples = Examples(files.enter_context(run.examples_file.open("rb")))
    except (FileNotFoundError, ValueError):  # the file only saves time, so it is made again
        examples = _tokenize(run, plan.corpus, tokenizer, settings.recipe, files, say)
    return Prepared(settings, tokenizer, examples)


def _tokenize(
    run: RunFolder,
    corpus: Corpus,
    tokenizer: Tokenizer,
    recipe: Recipe,
    files: ExitStack,
    say: Callable[[str], None],
) -> Examples:
    say(f"tokenising {len(corpus.pairs):,} pairs")
    with replacing(run.examples_file) as file:
        write_examples(corpus.pairs, tokenizer, file, recipe.max_tokens)
    examples = Examples(files.enter_context(run.examples_file.open("rb")))
    if not len(examples.lengths):
        raise InputError(f"every pair is over {recipe.max_tokens} tokens: put a sentence on a line")
    return examples
