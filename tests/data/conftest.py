import pytest

from tf_transformer.errors import InputError


@pytest.fixture
def write(tmp_path):
    """Writes a file byte for byte, and returns its path as DATA."""

    def write(name, content, encoding="utf-8"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
        return str(path)

    return write


@pytest.fixture
def refusal():
    """Makes a call that must fail with a one-line InputError, and returns that line."""

    def refusal(function, *arguments):
        with pytest.raises(InputError) as caught:
            function(*arguments)
        (line,) = str(caught.value).splitlines()
        return line

    return refusal
