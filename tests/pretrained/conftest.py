from functools import partial

import pytest

from tests.published_translators import train_checkpoint


@pytest.fixture(scope="session")
def checkpoint(made_once):
    """`checkpoint(kind)` is the folder of a tiny published translator. Tests must not change it."""
    return lambda kind: made_once(kind, partial(train_checkpoint, kind))
