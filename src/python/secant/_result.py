"""The result of a check, and its wording for a user of Python."""

from __future__ import annotations

import math
import textwrap
from dataclasses import dataclass

from . import _library as libsecant
from ._signature import Signature

# The lines under a failure's heading start where its title does, after "FAIL  ".
INDENT = " " * 6


@dataclass(frozen=True)
class Result:
    """What a check found. It is true only for a pass.

    `verdict` is "pass", "fail" or "inconclusive", and `resolution` is the relative error that would just have failed.
    `worst_resolution` is that of the output or gradient and the case in which it was coarsest.
    A failure also has the name of the wrong `tensor`, the `index` of its worst element, and a `diagnosis`.
    """

    verdict: str
    resolution: float
    message: str
    tensor: str | None = None
    index: tuple[int, ...] | None = None
    diagnosis: str | None = None
    worst_resolution: float = math.inf

    def __bool__(self) -> bool:
        return self.verdict == "pass"

    def __str__(self) -> str:
        return self.message


class CheckError(AssertionError):
    """A check did not pass. Its `result` says more."""

    def __init__(self, result: Result) -> None:
        super().__init__(result)
        self.result = result


def inconclusive(title: str, reason: str, resolution: float = math.inf) -> Result:
    """Returns the result of a check that could neither pass nor fail."""
    return Result("inconclusive", resolution, f"INCONCLUSIVE  {title}   {reason}")


def _text(field: bytes) -> str:
    """Returns a string of the library's, which may have been cut off inside a character."""
    return field.decode(errors="replace")


def _failure(found: libsecant.Result, signature: Signature, title: str) -> Result:
    """Returns the result for what the library calls a failure."""
    summary = _text(found.summary)
    diagnosis = _text(found.diagnosis)

    # An output that changes from call to call more likely comes from dropout than from a fault.
    is_output = found.position != libsecant.NO_POSITION and not found.is_gradient
    if diagnosis == "nondeterministic" and is_output:
        advice = "seed the function inside, or put the module in eval(); else it is a race"
        return inconclusive(title, f"{summary}: {advice}")

    report = textwrap.indent(f"{summary}\n{_text(found.details)}", INDENT)
    return Result(
        verdict="fail",
        resolution=found.resolution,
        message=f"FAIL  {title}\n{report}",
        tensor=None if found.position == libsecant.NO_POSITION else signature.names()[found.position],
        index=tuple(found.index[: found.rank]),
        diagnosis=diagnosis,
        worst_resolution=found.worst_resolution,
    )


def result_from_library(
    found: libsecant.Result, signature: Signature, function_name: str, precision: str | None
) -> Result:
    """Returns the result for what the library found, or raises RuntimeError if it could not make the check."""
    if found.verdict == libsecant.Verdict.ERROR:
        raise RuntimeError(f"Secant could not check {function_name}: {_text(found.message)}")

    title = f"{function_name}  {signature.dtype}"
    if precision and found.verdict != libsecant.Verdict.PASS:
        title += f" at the declared precision {precision}"
    if found.verdict == libsecant.Verdict.FAIL:
        return _failure(found, signature, title)

    summary = _text(found.summary)
    if found.verdict == libsecant.Verdict.PASS:
        return Result("pass", found.resolution, f"PASS  {title}   {summary}", worst_resolution=found.worst_resolution)

    if found.reason == libsecant.REASON_NEEDS_REFERENCE:
        summary += ", so pass reference=, or use a wider dtype"
    return inconclusive(title, summary, found.resolution)
