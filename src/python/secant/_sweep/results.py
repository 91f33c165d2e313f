"""Turns the outcome of a sweep into the result that the user gets."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable

from .. import _library as libsecant
from .._library import decoded
from .._result import Result, inconclusive, is_unrepeatable_output, result_from_library, with_lines, with_remark
from .replay import parse_assignments
from .run import Outcome

RANDOM_FUNCTION = "it draws random numbers, so seed it inside, or put the module in eval()"

# Returns the line that replays a failure.
Replayer = Callable[[libsecant.Result], str]


def is_random_function(outcome: Outcome) -> bool:
    """Returns whether an output changed from call to call for a good reason."""
    return outcome.is_random and is_unrepeatable_output(outcome.found)


def _fault(found: libsecant.Result, title: str, names: list[str], replay: Replayer) -> Result:
    result = result_from_library(found, title, names)
    if found.headline:
        result = with_remark(result, decoded(found.headline))

    result = dataclasses.replace(result, shape=parse_assignments(decoded(found.shape)), replay=replay(found))
    return with_lines(result, [f"replay: {result.replay}"])


def result_of(outcome: Outcome, title: str, inferred: str | None, replay: Replayer) -> Result:
    """Returns the result. `inferred` is the signature, if the user did not write it."""
    found = outcome.found
    if is_random_function(outcome):
        return inconclusive(title, f"{decoded(found.summary)}: {RANDOM_FUNCTION}")

    warnings = [f"warning: {line}" for line in decoded(found.warnings).splitlines()]
    lines = [inferred and f"inferred: {inferred}", *outcome.notes, *warnings]
    if found.verdict == libsecant.Verdict.FAIL:
        further = [_fault(fault, title, outcome.names, replay) for fault in outcome.further]
        result = dataclasses.replace(_fault(found, title, outcome.names, replay), further=further)
        return with_lines(result, [decoded(found.further), *lines])

    result = result_from_library(found, title, outcome.names)
    if result and outcome.doubt:
        doubtful = inconclusive(title, outcome.doubt, result.resolution)
        return with_lines(dataclasses.replace(doubtful, cases=result.cases), lines)

    for remark in outcome.remarks:
        result = with_remark(result, remark)
    return with_lines(result, [f"covered: {decoded(found.covered)}" if result else None, *lines])
