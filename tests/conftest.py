import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def shared_data():
    """The folder of public corpora, which lies outside the repository."""
    default = Path(__file__).resolve().parents[2] / "shared" / "data"
    folder = Path(os.environ.get("TF_TRANSFORMER_DATA", default))
    if not folder.is_dir():
        pytest.skip("needs the public corpora: set TF_TRANSFORMER_DATA to their folder")
    return folder
