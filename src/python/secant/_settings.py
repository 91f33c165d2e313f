"""What the user chose about a check, and what a test run chose for all of them."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ._result import CheckError, Result

__tracebackhide__ = True

DECLARABLE_DTYPES = {"float32": "f32", "float16": "f16", "bfloat16": "bf16", "float8_e4m3fn": "f8e4m3"}

# In `mutates`, this stands for every upstream gradient.
UPSTREAM_GRADIENTS = "grad"


@dataclass
class TestRun:
    """The defaults of every check, and who is to hear of each result."""

    seed: int = 1
    thorough: bool = False
    listeners: list[Callable[[Result], None]] = field(default_factory=list)


test_run = TestRun()


class Settings(NamedTuple):
    """The choices that every kind of check has."""

    seed: int = 1
    thorough: bool = False
    precision: str | None = None
    mutates: tuple[str, ...] = ()  # names, positions as digits, and UPSTREAM_GRADIENTS


def precision_text(precision: object) -> str | None:
    """Returns a declared precision as the library reads it. It may also be a number, or a dtype of any framework."""
    if precision is None:
        return None

    name = str(getattr(precision, "__name__", precision)).removeprefix("torch.")
    return DECLARABLE_DTYPES.get(name, name)


def listed(words: Any) -> tuple[str, ...]:
    """Returns the words of a text with commas, of a sequence, or of one number. None has none."""
    if words is None:
        return ()

    items = words.split(",") if isinstance(words, str) else words
    texts = map(str, items if isinstance(items, Iterable) else [items])
    return tuple(text.strip() for text in texts if text.strip())


def settings_from(seed: int | None, thorough: bool, precision: Any, mutates: Any = None) -> Settings:
    """Returns the settings for a function's arguments. A seed of None is the test run's."""
    return Settings(
        seed=test_run.seed if seed is None else seed,
        thorough=thorough or test_run.thorough,
        precision=precision_text(precision),
        mutates=listed(mutates),
    )


def conclude(result: Result, raise_exception: bool) -> Result:
    """Hands a result to the test run's listeners, and then to the user."""
    for listener in test_run.listeners:
        listener(result)

    if raise_exception and not result:
        raise CheckError(result)
    return result
