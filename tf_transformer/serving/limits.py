"""The server's limits, and the error for a refused request. docs/serving.md states each figure."""

from dataclasses import dataclass, field
from typing import Any

# A sentence's cost is its tokens × the beam size.
MAX_COST = 4096
MAX_JSON_DEPTH = 16
MAX_HEADER_BYTES = 100_000  # with the URL, in which some clients send their text


def _flag(default: int, explanation: str) -> Any:
    return field(default=default, metadata={"help": explanation})


@dataclass(frozen=True)
class Limits:
    """The limits that `serve` has a flag for."""

    max_body_bytes: int = _flag(1_000_000, "in a request, after inflating")
    max_texts: int = _flag(256, "in a request")
    max_tokens: int = _flag(131_072, "in a request, each counted once for every beam")
    max_characters: int = _flag(2000, "in a text that is not split into sentences")
    max_waiting: int = _flag(2048, "sentences in each of the two queues")
    max_connections: int = _flag(1000, "open on each port")
    send_seconds: int = _flag(20, "to send a request's headers, and again its body")
    idle_seconds: int = _flag(75, "between requests")  # longer than proxies keep a connection

    def require_few_texts(self, count: int) -> None:
        if count > self.max_texts:
            raise Refusal(f"a request takes at most {self.max_texts:,} texts, not {count:,}")

    def require_few_tokens(self, cost: int) -> None:
        if cost > self.max_tokens:
            message = f"a request takes at most {self.max_tokens:,} tokens × beams"
            raise Refusal(f"{message}: send this one in parts", 413)


class Refusal(Exception):
    """A request that gets an error message. `status` is HTTP's, which gRPC maps to its own."""

    def __init__(self, message: str, status: int = 400) -> None:
        super().__init__(message)
        self.status = status
