"""Makes a published model one of this package's translators, which every command then takes."""

from collections.abc import Collection
from dataclasses import replace
from functools import partial
from typing import Any

import langcodes
import numpy as np
from langcodes.data_dicts import MACROLANGUAGES

from tf_transformer.data.languages import canonical
from tf_transformer.errors import InputError
from tf_transformer.export.manifest import MAX_SOURCE_TOKENS, Manifest
from tf_transformer.pretrained.family import LanguagePair, Plan, WeightSource
from tf_transformer.pretrained.generation import with_ids
from tf_transformer.pretrained.renumbering import Renumbered
from tf_transformer.text.subwords import END_ID, PAD_ID, START_ID

# The output bias of an id that only copies a row. At -inf, label smoothing's loss would be too.
_NEVER = -100.0
_LENGTH_RATIO, _LONGEST_SOURCE = 3.0, 256


def translator_plan(plan: Plan, direction: LanguagePair) -> Plan:
    """The plan with its embeddings' rows in the order of our ids, and its languages built in."""
    source, target = direction.source_side, direction.target_side
    arguments = plan.arguments | {
        "input_vocab_size": len(source.rows),
        "target_vocab_size": len(target.rows),
        "pad_id": PAD_ID,
        "source_prefix": [source.ids[row] for row in direction.source_prefix],
        "target_prefix": [target.ids[row] for row in direction.target_prefix],
    }
    if arguments["tie_embeddings"] and source.rows != target.rows:
        raise InputError("separate_vocabs is not supported with share_encoder_decoder_embeddings")
    changes = {
        "source_embedding": partial(np.take, indices=source.rows, axis=0),
        "target_embedding": partial(np.take, indices=target.rows, axis=0),
        "output-kernel": partial(np.take, indices=target.rows, axis=1),
        "output-bias": partial(_bias, target),
    }
    sources = {
        name: _then(plan.sources[name], changes[name]) for name in plan.sources.keys() & changes
    }
    room = plan.max_length - len(direction.source_prefix)
    room = min(room, MAX_SOURCE_TOKENS) if plan.task == "translate" else MAX_SOURCE_TOKENS  # T5
    return replace(plan, arguments=arguments, max_length=room, sources=plan.sources | sources)


def translator_manifest(
    plan: Plan, direction: LanguagePair, generation: dict[str, Any]
) -> Manifest:
    """The manifest for what `translator_plan` gave."""
    own = with_ids(generation, direction.target_side.ids)
    first = plan.arguments["target_prefix"] or [START_ID]
    for name, expected in (("eos_token_id", END_ID), ("decoder_start_token_id", first[0])):
        if own.pop(name, expected) != expected:
            raise InputError(
                f"{name}={generation[name]} is not supported: it is not the model's own"
            )
    if direction.target_prefix:  # the forced token is the language's, which is built in
        own.pop("forced_bos_token_id", None)
    return Manifest(
        "translate",
        "Transformer",
        plan.arguments,
        max_length=plan.max_length,
        source=direction.source,
        target=direction.target,
        length_penalty=own["length_penalty"],
        length_ratio=_LENGTH_RATIO,
        longest_source=min(_LONGEST_SOURCE, plan.max_length),
        target_tokenizer=direction.source_side.model != direction.target_side.model,
        generation=own,
    )


def _bias(side: Renumbered, published: np.ndarray) -> np.ndarray:
    bias = np.full(len(side.rows), _NEVER, "float32")
    bias[list(side.ids.values())] = published[list(side.ids)]
    return bias


def _then(source: str | WeightSource, change: Any) -> WeightSource:
    first = WeightSource(source) if isinstance(source, str) else source
    return first._replace(change=lambda array: change(first.change(array)))


_MOST_DISTANCE = 5  # by CLDR's measure: another region, but no other script or language


def find_language(wanted: str, codes: Collection[str]) -> str | None:
    """`zh`, `Chinese` and `zh-CN` find `zho_Hans` or `cmn_Hans`, and `zh-TW` their `_Hant`."""
    if wanted in codes:
        return wanted
    valid = [code for code in sorted(codes) if langcodes.tag_is_valid(code)]
    # The first of equals wins. OPUS-MT's `cmn` is text in any script, unlike its `cmn_Hans`.
    valid.sort(key=lambda code: (langcodes.get(code).script is None, len(code)))
    if not langcodes.tag_is_valid(tag := canonical(wanted)):
        return None
    if closest := langcodes.closest_supported_match(tag, valid, _MOST_DISTANCE):
        return closest
    # CLDR does not take `kor_Hang` for Korean, nor `quy`, the one Quechua of NLLB, for `qu`.
    language = langcodes.get(tag)
    members = [
        code
        for code in valid
        if language.language in (own := langcodes.get(code).language, MACROLANGUAGES.get(str(own)))
    ]
    return members[0] if len(members) == 1 and language.script is None else None


def choose_language(model: str, side: str, wanted: str | None, codes: Collection[str]) -> str:
    """`find_language`, or a refusal that lists the codes."""
    if code := wanted and find_language(wanted, codes):
        return code
    cause = f"has no {side} language {wanted!r}" if wanted else "is multilingual"
    raise InputError(f"{model} {cause}: import it with --{side}, one of {' '.join(sorted(codes))}")
