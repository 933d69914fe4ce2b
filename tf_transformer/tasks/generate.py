"""Generating text: GPT continues a prompt, and T5 or BART answers or summarises it."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import tensorflow as tf

from tf_transformer.data.labelled.task_files import Row, TaskFile
from tf_transformer.export.bundle import Bundle
from tf_transformer.export.manifest import MAX_BEAM_SIZE, MAX_NEW_TOKENS, OWN_LENGTH
from tf_transformer.export.runner import Runner
from tf_transformer.models import DecoderOnly
from tf_transformer.positions import Learned
from tf_transformer.search import Hypotheses, beam_search, sample_search
from tf_transformer.search.graph_control import ExportControlFlow
from tf_transformer.search.rules import Rules, ranking_of
from tf_transformer.tasks.task import IGNORED, Example, Task, at_most, checked, over_texts, padded
from tf_transformer.tasks.words import split_at_masks
from tf_transformer.text.published import PAD, PublishedTokenizer

MOST_SOURCE_TOKENS = 2048  # T5 has no limit of its own
_TRAINING_BLOCK = 256
_WHOLE, _REAL = tf.TensorSpec([], tf.int32), tf.TensorSpec([], tf.float32)


class Generate(Task):
    metric, batch_rows, most_validation_rows = "perplexity", 4, 200

    def signatures(self, bundle: Bundle) -> dict[str, Any]:
        seeds, manifest = tf.TensorSpec([None], tf.int32), bundle.manifest
        own = manifest.generation

        @over_texts(
            "text", seed=seeds, max_new_tokens=_WHOLE, temperature=_REAL, top_k=_WHOLE, top_p=_REAL
        )
        def sample(
            text: Any, seed: Any, max_new_tokens: Any, temperature: Any, top_k: Any, top_p: Any
        ) -> dict[str, tf.Tensor]:
            allowed = (temperature >= 0) & (top_k >= 0) & (top_p > 0) & (top_p <= 1)
            message = "temperature and top_k must be at least 0, and top_p above 0 and at most 1"
            seed = checked(seed, tf.size(seed) == tf.size(text), "each text needs a seed")
            settings = {"temperature": temperature, "top_k": top_k, "top_p": top_p, "seed": seed}
            search = partial(sample_search, **settings)
            return _generate(bundle, checked(text, allowed, message), max_new_tokens, search)

        @over_texts("text", max_new_tokens=_WHOLE, beam_size=_WHOLE)
        def beam(text: Any, max_new_tokens: Any, beam_size: Any) -> dict[str, tf.Tensor]:
            allowed = (beam_size >= 1) & (beam_size <= MAX_BEAM_SIZE)
            beam_size = checked(beam_size, allowed, f"beam_size must be 1 to {MAX_BEAM_SIZE}")
            ranked = {"length_penalty": own.get("length_penalty", 1.0), "_ranking": ranking_of(own)}
            search = partial(beam_search, beam_size=beam_size, **ranked)
            return _generate(bundle, text, max_new_tokens, search)

        @over_texts("text")
        def by_default(text: tf.Tensor) -> dict[str, tf.Tensor]:
            if manifest.beam_size > 1:
                return beam(text, manifest.new_tokens, manifest.beam_size)
            drawing = own.get("temperature", 0.0), own.get("top_k", 0), own.get("top_p", 1.0)
            return sample(text, tf.zeros_like(text, tf.int32), manifest.new_tokens, *drawing)

        return {"serving_default": by_default, "sample": sample, "beam": beam}

    def read(self, file: TaskFile) -> list[Row]:
        return file.lines()

    def examples(
        self, bundle: Bundle, rows: list[Row], size: int = _TRAINING_BLOCK
    ) -> list[Example]:
        """The text in blocks, in which every token but the very first is predicted once."""
        (ids,) = bundle.tokenizer.encode(["".join(row["text"] for row in rows)])
        ids = ids[::-1] if bundle.manifest.backward else ids
        size = min(size, bundle.manifest.max_length)
        blocks = (ids[first : first + size + 1] for first in range(0, len(ids) - 1, size))
        return [Example((block[:-1],), block[1:]) for block in blocks]

    def score(self, runner: Runner, rows: list[Row]) -> dict[str, float]:
        blocks = self.examples(runner.bundle, rows, runner.manifest.max_length)
        total = log_likelihoods(runner.bundle.model, blocks, rows_at_once=1).sum()
        return {"perplexity": math.exp(-total / max(1, sum(len(b.labels) for b in blocks)))}


class Summarize(Generate):
    metric, learning_rate, batch_rows, most_validation_rows = "rouge1", 3e-4, 8, 100

    def read(self, file: TaskFile) -> list[Row]:
        return file.summaries()

    def examples(self, bundle: Bundle, rows: list[Row], size: int = 0) -> list[Example]:
        last = _end_id(bundle)
        room = bundle.manifest.max_length - bundle.tokenizer.frame_length
        sources = bundle.tokenizer.encode([bundle.manifest.prefix + row["text"] for row in rows])
        targets = bundle.tokenizer.encode([row["summaries"][0] for row in rows])
        pairs = zip(sources, targets, strict=True)
        return [continuation(bundle, s[:room], [*t[:room], last]) for s, t in pairs]

    def score(self, runner: Runner, rows: list[Row]) -> dict[str, float]:
        outputs = runner.run("serving_default", [{"text": row["text"]} for row in rows])
        summaries = [output["output"] for output in outputs]
        return rouge(summaries, [row["summaries"] for row in rows])


def _generate(
    bundle: Bundle, text: tf.Tensor, most: tf.Tensor, search: Callable[..., Hypotheses]
) -> dict[str, tf.Tensor]:
    model, tokenizer, manifest = bundle.model, bundle.tokenizer, bundle.manifest
    end_id, rules, lengths = _end_id(bundle), Rules(manifest.generation), 1
    is_input_cut = False
    is_own = (most == OWN_LENGTH) & (manifest.new_tokens == OWN_LENGTH)
    message = f"max_new_tokens must be 1 to {MAX_NEW_TOKENS}"
    most = checked(most, is_own | (most >= 1) & (most <= MAX_NEW_TOKENS), message)
    if continues := isinstance(model, DecoderOnly):
        prompt = tokenizer.tokenize(manifest.prefix + text)
        prompt = tf.reverse(prompt, [1]) if manifest.backward else prompt
        lengths = tf.cast(prompt.row_lengths(), tf.int32)
        room = manifest.max_length - tf.maximum(lengths, 1)
        prompt = at_most(prompt, manifest.max_length - 1)
        ids = tf.pad(tf.reverse(prompt, [1]).to_tensor(PAD), [[0, 0], [0, 1]], constant_values=PAD)
        ids = tf.reverse(ids, [1])  # padded at the front
        start_id = tf.where(lengths > 0, ids[:, -1], tokenizer.id_of("last"))  # ends the last text
    else:
        prompt = _with_blanks(tokenizer, manifest.prefix + text)
        if manifest.task == "summarize" and tokenizer.vocabulary.kind == "subwords":
            is_input_cut = prompt.row_lengths() >= manifest.max_length
            prompt = prompt[:, : manifest.max_length - 1]  # later positions were never trained
        room, longest = MAX_NEW_TOKENS, MOST_SOURCE_TOKENS
        if isinstance(position := model.source_embedding.position, Learned):
            room = position.max_length
            longest = room - tokenizer.frame_length
        ids, start_id = tokenizer.frame(at_most(prompt, longest))[0], _start_id(tokenizer)
    if (own_most := rules.count("max", lengths)) is not None:
        most = tf.where(is_own, tf.clip_by_value(own_most, 1, MAX_NEW_TOKENS), most)
    limit = tf.zeros_like(text, tf.int32) + tf.minimum(most, room)
    step, state = model.step, model.start(ids)
    if manifest.generation:
        step, state = rules.wrap(step, state, end_id, end_id, limit, ids if continues else None)
    limits = {"start_id": start_id, "end_id": end_id, "max_length": limit}
    found = search(step, state, **limits, control=ExportControlFlow())
    ids = found.ids[:, 0]
    # The zeros after an output's end could be tokens, so its length decides.
    ended = tf.cumsum(tf.cast(ids == end_id, tf.int32), axis=1) > 0
    generated = ~ended & (tf.range(tf.shape(ids)[1]) < limit[:, None])
    ids, truncated = tf.where(generated, ids, PAD), ~tf.reduce_any(ended, axis=1)
    if "forced_eos_token_id" in manifest.generation:
        truncated |= tf.reduce_sum(tf.cast(generated, tf.int32), 1) == limit - 1
    return {
        "output": tokenizer.detokenize(tf.reverse(ids, [1]) if manifest.backward else ids),
        "score": found.scores[:, 0],
        "truncated": truncated | is_input_cut,
    }


def _end_id(bundle: Bundle) -> int:
    return bundle.manifest.generation.get("eos_token_id", bundle.tokenizer.id_of("last"))


def _start_id(tokenizer: PublishedTokenizer) -> int:
    return tokenizer.vocabulary.roles.get("start", 0)  # T5's decoder starts with its padding


def _with_blanks(tokenizer: PublishedTokenizer, text: tf.Tensor) -> tf.RaggedTensor:
    """Ids, with each `[MASK]` as what hid a span in pretraining: a mask, or the next sentinel."""
    roles = tokenizer.vocabulary.roles
    if "mask" not in roles:
        return tokenizer.tokenize(text)
    parts = split_at_masks(tokenizer, text)
    numbers = tf.cast(tf.ragged.range(parts.row_lengths()).values, tf.int32)
    blanks = tf.fill(tf.shape(numbers), roles["mask"])
    if "sentinel" in roles:
        blanks = tf.minimum(roles["sentinel"] + numbers - 1, len(tokenizer.vocabulary.pieces) - 1)
    before = tf.ragged.boolean_mask(blanks[:, None], numbers[:, None] > 0)
    joined = tf.concat([before, tokenizer.tokenize(parts.values)], 1)
    return parts.with_values(joined).merge_dims(1, 2)


def continuation(bundle: Bundle, prompt: list[int], answer: list[int]) -> Example:
    """The example in which only the answer's tokens are predicted."""
    last = bundle.tokenizer.id_of("last")
    if not isinstance(bundle.model, DecoderOnly):
        if (first := bundle.tokenizer.vocabulary.roles.get("first")) is not None:
            prompt, answer = [first, *prompt], [first, *answer]  # as BART was trained
        return Example(([*prompt, last], [_start_id(bundle.tokenizer), *answer[:-1]]), answer)
    if bundle.manifest.backward:
        prompt, answer = prompt[::-1], answer[::-1]
    prompt = prompt or [last]
    return Example(([*prompt, *answer[:-1]],), [IGNORED] * (len(prompt) - 1) + answer)


def log_likelihoods(model: Any, examples: list[Example], rows_at_once: int) -> np.ndarray:
    """The sum over each example's labels."""

    @tf.function(reduce_retracing=True, autograph=False)
    def of_batch(inputs: Any, labels: tf.Tensor) -> tf.Tensor:
        counted = labels != IGNORED
        if isinstance(model, DecoderOnly):  # the output layer is dear, so only where it is needed
            logits = model.embedding.logits(model.hidden_states(inputs)[counted])
        else:
            logits = model(inputs)[counted]
        losses = tf.nn.sparse_softmax_cross_entropy_with_logits(labels[counted], logits)
        return -tf.math.unsorted_segment_sum(losses, tf.where(counted)[:, 0], tf.shape(labels)[0])

    batches = [
        padded(examples[n : n + rows_at_once]) for n in range(0, len(examples), rows_at_once)
    ]
    if not batches:
        return np.zeros(0)
    ids = tf.TensorSpec([None, None], tf.int32)
    traced = of_batch.get_concrete_function(*tf.nest.map_structure(lambda _: ids, batches[0]))
    return np.concatenate([traced(*tf.nest.map_structure(tf.constant, b)) for b in batches])


def rouge(summaries: list[str], references: list[list[str]]) -> dict[str, float]:
    """Mean F-measures with stemming (Lin 2004), each against its best reference."""
    from rouge_score.rouge_scorer import RougeScorer

    scorer = RougeScorer(["rouge1", "rouge2", "rougeL"], use_stemmer=True)
    scores = [scorer.score_multi(r, s) for s, r in zip(summaries, references, strict=True)]
    return {name: 100 * float(np.mean([s[name].fmeasure for s in scores])) for name in scores[0]}
