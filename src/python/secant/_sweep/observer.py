"""Who is told how far a check has come."""

from __future__ import annotations

import shutil
import sys
import time

from .. import _library as libsecant

ERASE_LINE = "\r\033[K"
REDRAW_SECONDS = 0.2


class Observer:
    """Hears of each case and each call, and does nothing."""

    def start_case(self, title: str, case: libsecant.Case) -> None:
        """A case is about to run."""

    def enter(self, phase: str) -> None:
        """The code that runs next is the function's "forward" or "backward", or that of the "checker"."""

    def finish(self) -> None:
        """The sweep is over."""


class TerminalProgress(Observer):
    """Redraws one line on standard error."""

    def __init__(self) -> None:
        self.drawn_at: float | None = None

    def start_case(self, title: str, case: libsecant.Case) -> None:
        if self.drawn_at is not None and time.monotonic() - self.drawn_at < REDRAW_SECONDS:
            return

        shape = libsecant.decoded(case.shape).replace(",", " ")
        line = "".join(filter(str.isprintable, f"{case.fraction_done:4.0%}  {title}  {shape}"))

        # A line that wrapped could not be drawn over.
        print(ERASE_LINE + line[: shutil.get_terminal_size().columns - 1], end="", file=sys.stderr, flush=True)
        self.drawn_at = time.monotonic()

    def finish(self) -> None:
        if self.drawn_at is not None:
            print(ERASE_LINE, end="", file=sys.stderr, flush=True)
        self.drawn_at = None


def default_observer() -> Observer:
    """Returns one that shows progress if standard error is a terminal."""
    return TerminalProgress() if sys.stderr and sys.stderr.isatty() else Observer()
