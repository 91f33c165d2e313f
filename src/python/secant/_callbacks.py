"""Python functions that libsecant calls. No exception can pass through C, so one is held until the library returns."""

from __future__ import annotations

import contextlib
import signal
import threading
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any

from . import _library as libsecant


class CallbackGuard:
    """Stops a check at the first exception in any of its callbacks, and raises that exception afterwards."""

    def __init__(self) -> None:
        self.error: BaseException | None = None
        self.is_in_callback = False

    def wrap(self, function: Callable[[libsecant.Call], int]) -> Any:
        """Returns a secant_function that calls a Python function."""

        def callback(call_pointer: Any) -> int:
            try:
                self.is_in_callback = True
                if self.error is not None:
                    return libsecant.STOP
                return function(call_pointer.contents)
            except BaseException as error:
                # Nothing would catch a Ctrl-C that was raised in this clause.
                self.is_in_callback = False
                self.error = error
                return libsecant.STOP
            finally:
                self.is_in_callback = False

        return libsecant.Function(callback)

    def wrap_listener(self, listener: Callable[[libsecant.Case], None]) -> Any:
        """Returns an `on_case` that calls a Python function. An exception there stops the next call of the kernel."""

        def callback(_: Any, case_pointer: Any) -> None:
            try:
                listener(case_pointer.contents)
            except BaseException as error:
                self.error = self.error or error

        return libsecant.CaseListener(callback)

    @contextlib.contextmanager
    def raising_afterwards(self) -> Iterator[None]:
        """Surrounds a call of the library, and raises the exception that stopped it, if one did."""
        with self._holding_interrupts():
            yield

        if self.error is not None:
            raise self.error

    @contextlib.contextmanager
    def _holding_interrupts(self) -> Iterator[None]:
        """Holds a Ctrl-C that arrives between callbacks.

        Python would raise it on entering the next callback, before the `try` that could catch it.
        """
        usual_handler = signal.getsignal(signal.SIGINT)
        if not callable(usual_handler) or threading.current_thread() is not threading.main_thread():
            yield
            return

        def handler(number: int, frame: FrameType | None) -> None:
            try:
                usual_handler(number, frame)
            except BaseException as error:
                if self.is_in_callback:
                    raise
                if self.error is None:
                    self.error = error

        signal.signal(signal.SIGINT, handler)
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, usual_handler)
