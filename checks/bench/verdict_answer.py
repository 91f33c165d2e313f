"""What a case of verdicts.py yields: whether the checker gave the right answer to one question."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple, Protocol


class Outcome(Protocol):
    """A result of the Python binding, or of the command."""

    @property
    def verdict(self) -> str: ...

    @property
    def message(self) -> str: ...


class Answer(NamedTuple):
    question: str
    is_right: bool
    report: str  # what the checker said


Answers = Iterator[Answer]


def passes(name: str, outcome: Outcome) -> Answer:
    return Answer(f"{name} must pass", outcome.verdict == "pass", outcome.message)


def fails(name: str, outcome: Outcome) -> Answer:
    return Answer(f"{name} must fail", outcome.verdict == "fail", outcome.message)


def does_not_fail(name: str, outcome: Outcome) -> Answer:
    return Answer(f"{name} must not fail", outcome.verdict in ("pass", "inconclusive"), outcome.message)


def says(name: str, outcome: Outcome, pattern: str) -> Answer:
    is_said = re.search(pattern, outcome.message) is not None
    return Answer(f"the report on {name} must match {pattern}", is_said, outcome.message)
