"""Any corpus and language pair of OPUS. Importing this module registers `opus_pairs`."""

import hashlib
import os
import re
import zipfile
from array import array
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import compress, zip_longest
from pathlib import Path

import numpy as np
import tensorflow_datasets as tfds

from tf_transformer.data.formats.files import is_zip, zip_members
from tf_transformer.data.formats.reading import Pair
from tf_transformer.data.languages import in_script
from tf_transformer.data.linked_pairs import first_linked_pair, folded
from tf_transformer.data.tfds.downloads import DOWNLOAD_ERRORS, cause_of, discard
from tf_transformer.errors import InputError

Examples = Iterator[tuple[int, dict[str, str]]]

_HOST = "https://object.pouta.csc.fi"
_MIRROR = "TF_TRANSFORMER_OPUS_MIRROR"
# OPUS's spelling of each corpus, its version, and its code for Mandarin.
_CORPORA = {
    "globalvoices": ("GlobalVoices", "v2018q4", "zhs"),
    "news-commentary": ("News-Commentary", "v16", "zh"),
    "tatoeba": ("Tatoeba", "v2023-04-12", "cmn"),
    "ted2020": ("TED2020", "v1", "zh_cn"),
}
_SCRIPTS = ("zh", "zh_hans", "zh_hant")  # any other code is OPUS's own, and is not converted
_LANGUAGE = r"([a-z]{2,3}(?:_\w+)?)"
_NAME = re.compile(rf"(.+?)(?:\.(v\d.*))?\.{_LANGUAGE}-{_LANGUAGE}")


@dataclass(eq=False, kw_only=True)
class OpusConfig(tfds.core.BuilderConfig):
    archive: str  # its path on the host
    languages: Pair  # the source and the target
    labels: dict[str, str]  # those two by OPUS's codes, in the archive's order
    mandarin: str


def parse_config(name: str) -> OpusConfig:
    """The config that `CORPUS[.VERSION].SOURCE-TARGET` stands for."""
    if not (parts := _NAME.fullmatch(name)):
        raise InputError(
            f"opus_pairs/{name} names no corpus and language pair: write "
            "opus_pairs/CORPUS.SOURCE-TARGET with lower-case codes, as in opus_pairs/tatoeba.zh-en"
        )
    corpus, version, source, target = parts.groups()
    corpus, usual_version, mandarin = _CORPORA.get(corpus.lower(), (corpus, None, "zh"))
    if not (version := version or usual_version):
        raise InputError(
            f"opus_pairs knows no version of {corpus}: choose from {', '.join(_CORPORA)}, or write "
            f"opus_pairs/{corpus}.VERSION.{source}-{target} with OPUS's version, such as v1"
        )
    labels = {mandarin if each.lower() in _SCRIPTS else each: each for each in (source, target)}
    if len(labels) == 1:
        raise InputError(f"opus_pairs/{name} names one language twice: choose two")
    return OpusConfig(
        name=f"{corpus}.{version}.{source}-{target}",
        archive=f"OPUS-{corpus}/{version}/moses/{'-'.join(sorted(labels))}.txt.zip",
        languages=(source, target),
        labels=dict(sorted(labels.items())),
        mandarin=mandarin,
    )


class OpusPairs(tfds.core.GeneratorBasedBuilder):
    """Sentence pairs from one archive of OPUS, in three splits that share no sentence."""

    VERSION = tfds.core.Version("1.0.0")
    BUILDER_CONFIGS = (parse_config("tatoeba.zh-en"),)  # the default

    @classmethod
    def get_builder_config(cls, name: str, version: object = None) -> OpusConfig:
        """TFDS looks up every config here, so one that is not listed can be made from its name."""
        config = parse_config(name)
        return cls.builder_configs.get(config.name, config)

    def _info(self) -> tfds.core.DatasetInfo:
        return tfds.core.DatasetInfo(
            builder=self,
            description="Sentence pairs from OPUS (Tiedemann 2012), under their corpus's licence.",
            homepage="https://opus.nlpl.eu",
            features=tfds.features.Translation(languages=self.builder_config.languages),
            supervised_keys=self.builder_config.languages,
        )

    def _split_generators(self, dl_manager: tfds.download.DownloadManager) -> dict[str, Examples]:
        host = os.environ.get(_MIRROR) or _HOST
        url = f"{host.rstrip('/')}/{self.builder_config.archive}"
        try:
            archive = Path(dl_manager.download(url))
            splits = self._choose_rows(archive)
        except (*DOWNLOAD_ERRORS, InputError) as error:
            # TFDS has no checksum for it, and would keep a bad download for ever.
            discard(dl_manager.download_dir, url)
            raise InputError(
                f"cannot use {url} ({cause_of(error)}): check the corpus, its version and its "
                f"codes at opus.nlpl.eu, try again, or name a mirror in {_MIRROR}"
            ) from error
        return {name: self._generate_examples(archive, rows) for name, rows in splits.items()}

    def _generate_examples(self, archive: Path, rows: np.ndarray) -> Examples:
        for pair in compress(_read_pairs(archive, list(self.builder_config.labels)), rows):
            example = self._example(pair)
            # TFDS orders examples by their keys, so the order too depends only on the content.
            yield _digest(*example.values()), example

    def _example(self, pair: Pair) -> dict[str, str]:
        sides = zip(self.builder_config.labels.values(), pair, strict=True)
        return {
            label: in_script(text, label) if label.lower() in _SCRIPTS else text
            for label, text in sides
        }

    def _choose_rows(self, archive: Path) -> dict[str, np.ndarray]:
        """A mask over the archive's pairs for each split. Only digests are held in memory."""
        codes, keys, examples = list(self.builder_config.labels), array("q"), array("q")
        for pair in _read_pairs(archive, codes):
            examples.append(_digest(*self._example(pair).values()))
            for code, text in zip(codes, pair, strict=True):
                # Sentences are the same if either script makes them so, whichever is asked for.
                is_mandarin = code == self.builder_config.mandarin
                forms = [in_script(text, to) for to in ("zh", "zh_hant")] if is_mandarin else [text]
                keys.extend(_digest(folded(form)) for form in forms)
        if not examples:
            raise InputError("it holds no sentence pairs")
        is_first = np.zeros(len(examples), bool)
        is_first[np.unique(examples, return_index=True)[1]] = True
        splits = _split(np.array(keys).reshape(len(examples), -1))
        return {name: rows & is_first for name, rows in splits.items()}


def _split(keys: np.ndarray) -> dict[str, np.ndarray]:
    """Masks `(pairs,)` from the sentences' keys `(pairs, n)`. Linked pairs stay together."""
    _, group, sizes = np.unique(first_linked_pair(keys), return_inverse=True, return_counts=True)
    least = np.full(len(sizes), np.iinfo("int64").max)
    np.minimum.at(least, group, keys.min(axis=1))
    # Large groups tend to have a lower least key, but its last bits are as good as random.
    order = np.lexsort((least, least % 2**32))
    size = max(1, min(1000, len(keys) // 20))
    # One sentence's many translations should not make up much of a held-out set.
    order = order[sizes[order] <= max(1, size // 10)]
    test = order[np.cumsum(sizes[order]) <= size]
    order = order[len(test) :]
    validation = order[np.cumsum(sizes[order]) <= size]
    in_validation, in_test = np.isin(group, validation), np.isin(group, test)
    splits = {"train": ~(in_validation | in_test), "validation": in_validation, "test": in_test}
    if not all(rows.any() for rows in splits.values()):
        raise InputError("it has too few unrelated pairs for three splits")
    return splits


def _read_pairs(archive: Path, codes: list[str]) -> Iterator[Pair]:
    """Yields the trimmed pairs, less those with a side that is empty or is not UTF-8."""
    if not is_zip(archive):
        raise InputError("it is not a zip, and may be an HTML error page")
    if not zipfile.is_zipfile(archive):
        raise InputError("the download was cut off")
    members = {str(file.member).rpartition(".")[2]: file for file in zip_members(archive)}
    if missing := [code for code in codes if code not in members]:
        raise InputError(f"it has no file that ends in .{missing[0]}")
    with members[codes[0]].open() as first, members[codes[1]].open() as second:
        for one, other in zip_longest(first, second):
            if one is None or other is None:
                raise InputError("its two files have different numbers of lines")
            try:
                pair = one.decode().strip(), other.decode().strip()
            except UnicodeDecodeError:
                continue
            if all(pair):
                yield pair


def _digest(*texts: str) -> int:
    """63 bits that, unlike `hash`, are the same in every process."""
    return int.from_bytes(hashlib.sha256("\n".join(texts).encode()).digest()[:8], "big") >> 1
