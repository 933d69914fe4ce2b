"""A task's model, with all that it needs to read text."""

from typing import Any, NamedTuple

from tf_transformer.export.manifest import TaskManifest
from tf_transformer.text.published import PublishedTokenizer


class Bundle(NamedTuple):
    model: Any  # an EncoderOnly, a DecoderOnly or a Transformer
    tokenizer: PublishedTokenizer
    manifest: TaskManifest
