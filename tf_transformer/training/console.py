"""What a run tells its user, on stderr, and how it takes Ctrl-C."""

import signal
import socket
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from tqdm import tqdm

from tf_transformer.errors import printable

_BAR = "{percentage:3.0f}%|{bar:20}| {remaining} left, {desc}"


class Console:
    """Messages, a progress bar and sample translations. Silent unless `verbose`."""

    def __init__(self, verbose: bool) -> None:
        self.verbose = verbose
        self._bar: tqdm | None = None

    def say(self, message: str) -> None:
        """Prints a line above the bar."""
        if self.verbose:
            self._print(message)

    def warn(self, message: str) -> None:
        """Prints a line even when silent."""
        self._print(f"warning: {message}")

    def _print(self, message: str) -> None:
        if self._bar is not None:
            self._bar.clear()
        print(printable(message), file=sys.stderr)

    def show_progress(self, spent: float, status: str) -> None:
        """Moves the bar to `spent`, from 0 to 1."""
        spent = min(spent, 1 - 1e-9)  # rounding must not carry the bar past its total
        if self._bar is None:
            self._bar = tqdm(
                total=1.0,
                initial=spent,
                desc=status,
                bar_format=_BAR,
                disable=not self.verbose,
                smoothing=0.05 if sys.stderr.isatty() else 0.7,
                miniters=0,
                mininterval=0.5 if sys.stderr.isatty() else 30,  # a log file needs few lines
                maxinterval=60,
            )
        self._bar.set_description_str(status, refresh=False)
        self._bar.update(spent - self._bar.n)

    def close(self) -> None:
        """Leaves the bar as it stands."""
        if self._bar is not None:
            self._bar.close()
            self._bar = None


_SIGNALS = (signal.SIGINT, signal.SIGTERM)


@contextmanager
def deferred_interrupts(console: Console) -> Iterator[threading.Event]:
    """Gives an event that either signal sets, in place of stopping the program."""
    interrupted = threading.Event()
    if threading.current_thread() is not threading.main_thread():  # which alone gets signals
        yield interrupted
        return

    # A Python handler waits while TensorFlow compiles. The wake-up socket is written at once.
    def acknowledge() -> None:
        while number := reader.recv(1):
            if number[0] in _SIGNALS:
                console.say("stopping: the run is saved as soon as this step ends")

    reader, writer = socket.socketpair()
    writer.setblocking(False)
    watcher = threading.Thread(target=acknowledge, daemon=True)
    watcher.start()
    earlier_socket = signal.set_wakeup_fd(writer.fileno())
    earlier = {number: signal.signal(number, lambda *_: interrupted.set()) for number in _SIGNALS}
    try:
        yield interrupted
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
        signal.set_wakeup_fd(earlier_socket)
        writer.close()
        watcher.join()
        reader.close()
