"""What follows a failed download: naming its cause, clearing it away, and trying a copy."""

import re
import shutil
import tempfile
from pathlib import Path

import tensorflow as tf
import tensorflow_datasets as tfds
from tensorflow_datasets.core.download.checksums import UrlInfo
from tensorflow_datasets.core.download.download_manager import NonMatchingChecksumError
from tensorflow_datasets.core.download.resource import get_dl_fname
from tensorflow_datasets.core.download.util import DownloadError

# The errors of requests are OSErrors. TensorFlow's come from a mirror that is a folder.
DOWNLOAD_ERRORS = (OSError, DownloadError, NonMatchingChecksumError, tf.errors.OpError)

_TED = "http://www.phontron.com/data/qi18naacl-dataset.tar.gz"
# TED's one host has been down for months at a time.
ARCHIVED_COPIES = {_TED: f"https://web.archive.org/web/20240301220426if_/{_TED}"}


def summary(error: Exception, most_characters: int = 300) -> str:
    """An error's message on one line of bounded length."""
    text = " ".join(str(error).split()) or type(error).__name__
    return text if len(text) <= most_characters else text[:most_characters] + "…"


def cause_of(error: Exception) -> str:
    """Why a download failed, in a few words where the error is a common one."""
    if isinstance(error, NonMatchingChecksumError):
        return "the file does not have TFDS's checksum"
    if status := re.search(r"(?:HTTP code:|too many) (\d{3})", str(error)):
        return f"the server answered HTTP {status[1]}"
    if "Connection broken" in str(error):
        return "the download was cut off"
    if re.search("NewConnectionError|NameResolutionError|ConnectTimeoutError", str(error)):
        return "the host cannot be reached"
    return summary(error)


def discard(downloads: Path, url: str) -> None:
    """Deletes what TFDS has kept of an unverified download: the file, its record, partial files."""
    for path in list(Path(downloads).glob(f"*/{get_dl_fname(url)}*")):
        if path.is_dir():
            shutil.rmtree(path, ignore_errors=True)
        else:
            path.unlink(missing_ok=True)


def fetch_archived_copy(url: str, expected: UrlInfo, manual: Path) -> None:
    """Puts the copy of `url` where TFDS looks first, if it has the original's checksum."""
    copy = ARCHIVED_COPIES[url]
    manual.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=manual.parent) as scratch:
        manager = tfds.download.DownloadManager(download_dir=scratch, url_infos={copy: expected})
        Path(manager.download(copy)).replace(manual / expected.filename)
