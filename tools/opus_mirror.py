"""A mirror of OPUS on loopback, so that the default corpus is fetched as written but offline."""

import shutil
import tempfile
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

ARCHIVE = "OPUS-Tatoeba/v2023-04-12/moses/cmn-en.txt"


class QuietFiles(SimpleHTTPRequestHandler):
    def log_message(self, *arguments):
        pass


@contextmanager
def opus_mirror(data):
    """Serves `data/opus-tatoeba` as OPUS's archive. Yields the environment variables to use it."""
    with tempfile.TemporaryDirectory() as scratch:
        shutil.make_archive(str(Path(scratch, "host", ARCHIVE)), "zip", Path(data, "opus-tatoeba"))
        files = partial(QuietFiles, directory=Path(scratch, "host"))
        with ThreadingHTTPServer(("127.0.0.1", 0), files) as server:
            threading.Thread(target=server.serve_forever, daemon=True).start()
            try:
                yield {
                    "TF_TRANSFORMER_OPUS_MIRROR": f"http://127.0.0.1:{server.server_port}",
                    "TFDS_DATA_DIR": str(Path(scratch, "tfds")),
                    "no_proxy": "127.0.0.1",
                }
            finally:
                server.shutdown()
