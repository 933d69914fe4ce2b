"""The practice corpus as a TFDS data set. Importing this module registers `practice_zh_en`."""

from collections.abc import Iterator

import tensorflow_datasets as tfds

from tf_transformer.data.formats.reading import Pair
from tf_transformer.data.practice.grammar import generate_splits

Examples = Iterator[tuple[int, dict[str, str]]]


class PracticeZhEn(tfds.core.GeneratorBasedBuilder):
    """Chinese→English sentences generated from a small grammar."""

    VERSION = tfds.core.Version("1.0.0")

    def _info(self) -> tfds.core.DatasetInfo:
        return tfds.core.DatasetInfo(
            builder=self,
            description=(
                "Chinese→English practice sentences, generated from a small grammar. They show "
                "that a model learns reordering and agreement, not how it does on real text."
            ),
            features=tfds.features.Translation(languages=("zh", "en")),
            supervised_keys=("zh", "en"),
        )

    def _split_generators(self, dl_manager: tfds.download.DownloadManager) -> dict[str, Examples]:
        return {name: self._generate_examples(pairs) for name, pairs in generate_splits().items()}

    def _generate_examples(self, pairs: list[Pair]) -> Examples:
        for key, (chinese, english) in enumerate(pairs):
            yield key, {"zh": chinese, "en": english}
