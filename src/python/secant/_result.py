"""The result of a check, and its wording for a user of Python."""

from __future__ import annotations

import dataclasses
import math
import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from . import _library as libsecant
from ._library import decoded

# The lines under a failure's heading start where its title does, after "FAIL  ".
INDENT = " " * 6


@dataclass(frozen=True)
class Result:
    """What a check found. It is true only for a pass.

    `verdict` is "pass", "fail" or "inconclusive", and `resolution` is the relative error that would just have failed.
    `worst_resolution` is that of the output or gradient and the case in which it was coarsest.
    A failure also has the name of the wrong `tensor`, the `index` of its worst element, and a `diagnosis`.
    From `check` it has the smallest `shape` that fails, a line of Python to `replay` that, and the `further` faults.
    From `compare` and `watch` it has the path of the `module`, the `op`, the `direction`, and the `saved` file.
    """

    verdict: str
    resolution: float
    message: str
    tensor: str | None = None
    index: tuple[int, ...] | None = None
    diagnosis: str | None = None
    worst_resolution: float = math.inf
    shape: dict[str, int] | None = field(default=None, hash=False)
    replay: str | None = None
    further: list[Result] = field(default_factory=list, hash=False)
    cases: int = 0
    unsupported: int = 0
    bound_fraction: float = 0
    module: str | None = None
    op: str | None = None
    direction: str | None = None
    source: str | None = None
    saved: str | None = None
    table: str | None = field(default=None, repr=False)
    heat: dict[str, Any] | None = field(default=None, hash=False, repr=False)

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


def with_lines(result: Result, lines: Iterable[str | None]) -> Result:
    """Returns a result with further lines under its message. Those that are empty are left out."""
    added = "".join(f"\n{textwrap.indent(line, INDENT)}" for line in lines if line)
    return dataclasses.replace(result, message=result.message + added)


def with_remark(result: Result, remark: str) -> Result:
    """Returns a result with a remark at the end of its first line."""
    heading, newline, rest = result.message.partition("\n")
    separator = "   " if result.verdict == "fail" and "   " not in heading else "; "
    return dataclasses.replace(result, message=f"{heading}{separator}{remark}{newline}{rest}")


def weakest(results: Sequence[Result]) -> Result:
    """Returns the first failure, or else the result with the worst resolution, an inconclusive one if there is any."""
    failures = [result for result in results if result.verdict == "fail"]
    not_passed = [result for result in results if not result]
    return failures[0] if failures else max(not_passed or results, key=lambda result: result.resolution)


def together(results: Sequence[Result]) -> Result:
    """Returns the weakest of several results, with the messages of all, and its own first."""
    first = weakest(results)
    messages = [first.message, *(result.message for result in results if result is not first)]
    return dataclasses.replace(first, message="\n".join(messages))


def title_of(function_name: str, dtype: str, precision: str | None, found: libsecant.Result) -> str:
    """Returns what a result's first line calls the check. The library repeats a declared precision for a pass."""
    repeats_precision = precision and found.verdict != libsecant.Verdict.PASS
    return f"{function_name}  {dtype}" + (f" at the declared precision {precision}" if repeats_precision else "")


def is_unrepeatable_output(found: libsecant.Result) -> bool:
    """Returns whether the library found that an output changes from call to call."""
    is_output = found.position != libsecant.NO_POSITION and not found.is_gradient
    return is_output and found.diagnosis == b"nondeterministic"


def heat_of(found: libsecant.Result, names: Sequence[str]) -> dict[str, Any] | None:
    """Returns the map of where a tensor is wrong, as a nightly report has it."""
    if not found.heat_map or found.position == libsecant.NO_POSITION:
        return None

    return {
        "tensor": ("grad/" if found.is_gradient else "") + names[found.position],
        "shape": decoded(found.tensor_shape),
        "largest": found.largest_error,
        "rows": decoded(found.heat_map).split(),
    }


def _failure(found: libsecant.Result, title: str, names: Sequence[str]) -> Result:
    report = textwrap.indent(f"{decoded(found.summary)}\n{decoded(found.details)}", INDENT)
    return Result(
        verdict="fail",
        resolution=found.resolution,
        message=f"FAIL  {title}\n{report}",
        tensor=None if found.position == libsecant.NO_POSITION else names[found.position],
        index=tuple(found.index[: found.rank]),
        diagnosis=decoded(found.diagnosis),
        worst_resolution=found.worst_resolution,
        bound_fraction=found.bound_fraction,
        heat=heat_of(found, names),
    )


def _not_judged(found: libsecant.Result, title: str) -> Result:
    reason = decoded(found.summary)
    is_narrow = title.endswith("16")
    if found.reason == libsecant.REASON_NEEDS_REFERENCE:
        reason += ", so pass reference=, or use a wider dtype" if is_narrow else ", so pass reference="
    if found.reason == libsecant.REASON_TOO_SLOW:
        reason += ", so pass a larger budget="
    if found.cases == 0 and found.declined:
        reason = "no case ran"
    return inconclusive(title, reason, found.resolution)


def result_from_library(found: libsecant.Result, title: str, names: Sequence[str]) -> Result:
    """Returns the result for what the library found, given the name of each tensor of the signature."""
    if found.verdict == libsecant.Verdict.FAIL:
        result = _failure(found, title, names)
    elif found.verdict == libsecant.Verdict.PASS:
        message = f"PASS  {title}   {decoded(found.summary)}"
        result = Result(
            "pass",
            found.resolution,
            message,
            worst_resolution=found.worst_resolution,
            bound_fraction=found.bound_fraction,
        )
    else:
        result = _not_judged(found, title)

    result = dataclasses.replace(result, cases=found.cases, unsupported=found.unsupported)
    return result if result.verdict == "fail" else with_lines(result, [decoded(found.declined)])
