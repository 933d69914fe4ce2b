"""Ctrl-C and SIGTERM: acknowledged at once, and obeyed after the step, once the run is saved."""

import signal
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from tf_transformer.training.console import Console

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
