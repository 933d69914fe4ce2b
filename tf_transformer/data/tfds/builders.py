"""Finds and prepares a TFDS data set, quietly, and turns TFDS's failures into one line each."""

import atexit
import difflib
import functools
import io
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from pathlib import Path

import tensorflow_datasets as tfds
from absl import logging
from tensorflow_datasets.core import DatasetBuilder
from tensorflow_datasets.core.download import downloader
from tensorflow_datasets.core.registered import DatasetNotFoundError
from tensorflow_datasets.core.utils import gcs_utils, tqdm_utils
from tensorflow_datasets.core.utils.py_utils import temporary_assignment

from tf_transformer.data.practice.builder import PracticeZhEn
from tf_transformer.data.tfds.downloads import (
    ARCHIVED_COPIES,
    DOWNLOAD_ERRORS,
    cause_of,
    discard,
    fetch_archived_copy,
    summary,
)
from tf_transformer.data.tfds.opus import OpusPairs
from tf_transformer.data.tfds.spec import TfdsSpec
from tf_transformer.errors import InputError

# With TFDS's ten retries, a machine without a network waits for minutes before it is told.
_DOWNLOAD_RETRIES = 3
_CATALOGUE = "tensorflow_datasets."  # no other data set has a prepared copy


@contextmanager
def quiet_and_local(show_progress: bool = False) -> Iterator[None]:
    """Keeps TFDS from printing, and from looking in Google's cloud storage."""
    verbosity = logging.get_verbosity()
    logging.set_verbosity(logging.FATAL)
    try:
        with (
            temporary_assignment(gcs_utils, "_is_gcs_disabled", True),
            temporary_assignment(tqdm_utils, "_active", show_progress),
            redirect_stdout(io.StringIO()),
        ):
            yield
    finally:
        logging.set_verbosity(verbosity)


def find_builder(spec: TfdsSpec) -> DatasetBuilder:
    """The data set's builder, from its code or from prepared files. Nothing is downloaded yet."""
    is_practice = spec.name.partition(":")[0] == PracticeZhEn.name
    # TFDS reads the variable only once, when it is imported.
    data_dir = _scratch_folder() if is_practice else os.environ.get("TFDS_DATA_DIR") or None
    name, _, config = spec.name.partition(":")[0].partition("/")
    if name == OpusPairs.name and config:
        OpusPairs.get_builder_config(config)  # TFDS would put its own words before a refusal
    with quiet_and_local():
        try:
            return tfds.builder(spec.name, data_dir=data_dir)
        except DatasetNotFoundError:
            names = tfds.list_builders(with_community_datasets=False)
            close = difflib.get_close_matches(spec.name.partition("/")[0], names, n=1)
            hint = f"did you mean {close[0]}?" if close else "check the name and TFDS_DATA_DIR"
            raise InputError(f"TFDS has no data set {spec.name!r}: {hint}") from None
        except Exception as error:  # A wrong config or version raises all sorts.
            detail = _config_hint(spec) or summary(error)
            raise InputError(
                f"cannot open {spec}: check its config and version ({detail})"
            ) from error


def _config_hint(spec: TfdsSpec) -> str | None:
    """The configs most like the one asked for, if that one does not exist."""
    name, _, config = spec.name.partition(":")[0].partition("/")
    if not config or name not in tfds.list_builders(with_community_datasets=False):
        return None
    if name == OpusPairs.name:  # its configs are not listed
        return None
    configs = list(tfds.builder_cls(name).builder_configs)
    if config in configs:
        return None
    closest = difflib.get_close_matches(config, configs, n=15, cutoff=0)
    return f"configs include {', '.join(closest)}" if closest else "it has no configs"


def prepare(builder: DatasetBuilder, spec: TfdsSpec) -> None:
    """Downloads and builds the data set, unless that has been done."""
    with quiet_and_local():
        if builder.is_prepared():
            return
    # A real download can take an hour, and someone at a terminal should see it move.
    show_progress = sys.stderr.isatty() and not isinstance(builder, PracticeZhEn)
    manual = Path(builder.data_dir_root) / "downloads" / "manual"
    archives = {url: info.filename for url, info in (builder.url_infos or {}).items()}
    is_local = any(manual.glob("*")) and (
        not archives or any((manual / name).exists() for name in archives.values() if name)
    )
    try:
        if type(builder).__module__.startswith(_CATALOGUE) and not is_local:
            _fetch_prepared_copy(builder, show_progress)
        with (
            quiet_and_local(show_progress),
            temporary_assignment(downloader, "MAX_RETRIES", _DOWNLOAD_RETRIES),
        ):
            _build(builder, manual)
    except InputError:
        raise
    except ImportError as error:
        raise InputError(
            f"preparing {spec} needs another package ({summary(error)}): install it with pip"
        ) from error
    except Exception as error:  # The data set's own code runs here, and may raise anything.
        by_hand = "put the data set's archives, still packed and under their own names,"
        if len(archives) == 1:
            ((url, name),) = archives.items()
            by_hand = f"fetch {url} elsewhere and put it, still packed, as {name or 'it is'}"
        raise InputError(
            f"could not download and prepare {spec} ({summary(error)}): check the network and "
            f"that TFDS_DATA_DIR is writable, or {by_hand} in {manual}"
        ) from error


def _fetch_prepared_copy(builder: DatasetBuilder, show_progress: bool) -> None:
    """TFDS keeps some of its data sets ready in Google's cloud storage. If not, they are built."""
    with (
        quiet_and_local(show_progress),
        temporary_assignment(gcs_utils, "_is_gcs_disabled", False),
        suppress(Exception),  # whatever fails here, the data set's own host is tried next
    ):
        if gcs_utils.is_dataset_on_gcs(builder.info.full_name):
            builder.download_and_prepare()


def _build(builder: DatasetBuilder, manual: Path) -> None:
    """Builds from the data set's own host, or from an archived copy if that host fails."""
    config = tfds.download.DownloadConfig(try_download_gcs=False)
    try:
        builder.download_and_prepare(download_config=config)
    except DOWNLOAD_ERRORS as error:
        expected = builder.url_infos or {}
        url = next((url for url in expected if url in ARCHIVED_COPIES), None)
        # A file that the user has put there is never replaced.
        if url is None or (manual / expected[url].filename).exists():
            raise
        discard(manual.parent, url)
        try:
            fetch_archived_copy(url, expected[url], manual)
        except DOWNLOAD_ERRORS as second:
            raise OSError(
                f"{cause_of(error)}; for the archived copy, {cause_of(second)}"
            ) from second
        builder.download_and_prepare(download_config=config)


@functools.cache
def _scratch_folder() -> str:
    """Where the practice corpus is built: never read-only, never stale, never shared."""
    folder = tempfile.mkdtemp(prefix="tf-transformer-practice-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder
