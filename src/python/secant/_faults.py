"""What the adapter tells the library about a call that did not simply succeed."""

from __future__ import annotations

import traceback
from typing import Any

from . import _library as libsecant


def _fitted(text: str, field: Any) -> bytes:
    return text.encode(errors="backslashreplace")[: field.size - 1].replace(b"\0", b"?")


def _write_note(call: libsecant.Call, text: str, diagnosis: str, why: str = "") -> None:
    note = call.note.contents
    note.text = _fitted(text, libsecant.Note.text)
    note.diagnosis = diagnosis.encode()
    note.why = _fitted(why, libsecant.Note.why)


class CallError(Exception):
    """Ends a call with a status, and a text that follows the name of its pass, as "wrote past the end of y" does."""

    status = libsecant.FAILURE
    diagnosis = "error"

    def tell(self, call: libsecant.Call) -> int:
        """Writes the text into the call's note, and returns the status."""
        _write_note(call, str(self), self.diagnosis)
        return self.status


class DeviceFault(BaseException):
    """The emulator has seen a fault in a kernel. It is raised inside the user's code, which must not catch it."""

    def __init__(self, what: str, diagnosis: str, why: str) -> None:
        super().__init__(what)
        self.diagnosis = diagnosis
        self.why = why

    def tell(self, call: libsecant.Call) -> int:
        """Writes the fault into the call's note, and returns the status."""
        _write_note(call, str(self), self.diagnosis, self.why)
        return libsecant.FAILURE


class OverrunError(CallError):
    """The function wrote outside its tensors."""

    diagnosis = "overrun"


class DeclinedError(CallError):
    """The function, or its reference, does not serve a case."""

    status = libsecant.UNSUPPORTED


class CannotCheckError(BaseException):
    """Ends a whole check as inconclusive. It is raised inside the user's code, which must not catch it."""


def described(error: BaseException) -> str:
    """Returns an exception's type and the first line of its message, or else the assertion that failed."""
    lines = str(error).strip().splitlines()
    if not lines and isinstance(error, AssertionError) and error.__traceback__:
        lines = (traceback.extract_tb(error.__traceback__)[-1].line or "").splitlines()
    return type(error).__name__ + (f": {lines[0]}" if lines else "")
