"""What the adapter tells the library about a call that did not simply succeed."""

from __future__ import annotations

import traceback

from . import _library as libsecant


class CallError(Exception):
    """Ends a call with a status, and a text that follows the name of its pass, as "wrote past the end of y" does."""

    status = libsecant.FAILURE
    diagnosis = "error"

    def tell(self, call: libsecant.Call) -> int:
        """Writes the text into the call's note, and returns the status."""
        note = call.note.contents
        note.text = str(self).encode(errors="backslashreplace")[: libsecant.Note.text.size - 1].replace(b"\0", b"?")
        note.diagnosis = self.diagnosis.encode()
        return self.status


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
