"""What a run tells its user, on stderr."""

import sys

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
