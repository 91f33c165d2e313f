"""The checkers that models.py compares, and what each says of the implementations of one case."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from common import import_binding
from model_case import GRADIENTS, Case, Implementation, largest_errors

secant = import_binding()

SECANT = "Secant"

# What an implementation is. An eager kernel is an outlier if its error would count as a fault.
TWIN = "twin"
FAULT = "fault"
OUTLIER = "outlier"

EXCEPTION = "exception"
NOT_TRIED = "not tried"  # the verdict on a fault if the checker did not pass the implementation without it


class Outcome(NamedTuple):
    verdict: str
    message: str = ""
    resolution: float = math.nan


class Judgement(NamedTuple):
    """What one checker said of one implementation."""

    checker: str
    kind: str  # TWIN, FAULT or OUTLIER
    implementation: str
    outcome: Outcome
    error: float  # relative, of the result that is furthest beyond its correct error
    correct_error: float  # of the same result
    seconds: float


def secant_verdict(case: Case, implementation: Implementation) -> Outcome:
    try:
        if case.subject == GRADIENTS:
            result = secant.gradcheck(implementation.function, case.inputs, False, reference=case.function)
        else:
            result = secant.assert_close(implementation.results, case.function, case.inputs)
    except secant.CheckError as error:
        result = error.result
    except Exception as error:
        return Outcome(EXCEPTION, f"{type(error).__name__}: {error}")
    return Outcome(result.verdict, result.message, result.resolution)


def torch_verdict(case: Case, implementation: Implementation) -> Outcome:
    """Uses the default tolerances of the dtype, and the true results rounded to it."""
    try:
        torch.testing.assert_close(implementation.results, tuple(true.to(case.dtype) for true in case.truth))
    except AssertionError:
        return Outcome("fail")
    return Outcome("pass")


def twice_eager_verdict(case: Case, implementation: Implementation) -> Outcome:
    """Passes if the largest error in each result is at most twice that of the eager kernel."""
    for result, eager, true in zip(implementation.results, case.eager.results, case.truth, strict=True):
        is_within = (result - true).abs().max() <= 2 * (eager - true).abs().max()
        if not is_within:
            return Outcome("fail")
    return Outcome("pass")


CHECKERS: dict[str, Callable[[Case, Implementation], Outcome]] = {
    SECANT: secant_verdict,
    "torch.testing": torch_verdict,
    "twice eager's error": twice_eager_verdict,
}


def telling_errors(case: Case, implementation: Implementation) -> tuple[float, float]:
    """Returns the relative error of the result that is furthest beyond its correct error, and that correct error."""
    pairs = zip(case.relative(implementation.errors), case.relative(largest_errors(case.twins)), strict=True)
    return max(pairs, key=lambda pair: (pair[0] / (pair[1] or math.ulp(1)), pair[0]))


def judge_one(checker: str, case: Case, kind: str, implementation: Implementation, is_tried: bool = True) -> Judgement:
    start = time.process_time()
    outcome = CHECKERS[checker](case, implementation) if is_tried else Outcome(NOT_TRIED)
    seconds = time.process_time() - start
    return Judgement(checker, kind, implementation.name, outcome, *telling_errors(case, implementation), seconds)


def judge(checker: str, case: Case, faults: Sequence[Implementation]) -> list[Judgement]:
    """Judges a case's twins, and then the faults that were planted in the first of them."""
    of_twins = [judge_one(checker, case, TWIN, twin) for twin in case.twins]
    passed_without_fault = of_twins[0].outcome.verdict == "pass"
    return of_twins + [judge_one(checker, case, FAULT, fault, is_tried=passed_without_fault) for fault in faults]
