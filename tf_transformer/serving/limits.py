"""The server's limits, and the error for a refused request. docs/serving.md states each figure."""

MAX_BODY_BYTES = 1_000_000
MAX_BODY_SECONDS = 20
MAX_JSON_DEPTH = 16
MAX_SENTENCES = 256  # in a request
MAX_CHARACTERS = 2000  # in a sentence
MAX_COST = 4096  # of a sentence: its tokens × the beam size
MAX_WAITING = 2048  # sentences, in each of the two queues


class Refusal(Exception):
    """A request that is answered with `{"error": message}`."""

    def __init__(self, message: str, status: int = 400) -> None:
        super().__init__(message)
        self.status = status
