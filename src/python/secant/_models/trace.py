"""What one run of a model did: each call of a module, with the tensors and gradients that crossed its boundary."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import torch

from .._functions import Arguments
from .nesting import Place

# A report names so many further failures, and has so many notes on single modules.
MOST_NAMED = 5

WITHOUT_DROPOUT = "dropout was turned off"


@dataclass(eq=False)
class Value:
    """A tensor as it crossed a boundary. A moment counts such crossings, forward and then backward."""

    tensor: torch.Tensor
    moment: int
    requires_grad: bool = False
    gradient: torch.Tensor | None = None  # the part that flowed through this one crossing
    gradient_moment: int = 0
    overwritten: torch.Tensor | None = None  # what the call left in an input that it wrote to


@dataclass(eq=False)
class Call:
    """One call of a module. A tensor that was passed or returned twice is one value in two places."""

    path: str
    kind: str  # the module's class
    inputs: dict[Place, Value] = field(default_factory=dict)
    outputs: dict[Place, Value] = field(default_factory=dict)
    parameter_gradients: dict[str, Value] = field(default_factory=dict)  # by the parameter's name in the model
    children: list[Call] = field(default_factory=list)

    autocast: str | None = None  # its dtype, if it was on
    draws_random_numbers: bool = False
    is_compiled: bool = False  # so its children are not seen
    alters_containers: bool = False  # it added to a list or a dict among its arguments, or took from one

    # What it wrote to objects among its arguments, such as a cache. A trace from a file lacks this.
    stored: dict[str, torch.Tensor] = field(default_factory=dict)
    settings: dict[str, object] = field(default_factory=dict)  # its arguments that are numbers, by name

    # With all that is no tensor. A trace from a file has neither.
    arguments: Arguments | None = None
    returned: Any = None

    def with_descendants(self) -> Iterator[Call]:
        yield self
        for child in self.children:
            yield from child.with_descendants()


@dataclass
class Trace:
    root: Call
    parameters: dict[str, torch.Tensor]  # a tied one has each of its names
    buffers: dict[str, torch.Tensor]  # as they were before the run
    notes: list[str] = field(default_factory=list)
    later_buffers: dict[str, torch.Tensor] | None = None  # as the run left them; None in a trace from a file


def owner_of(name: str) -> str:
    """Returns the path of the module that has a parameter, a buffer or a child."""
    return name.rpartition(".")[0]


def joined(path: str, name: str) -> str:
    return f"{path}.{name}" if path and name else path or name


def is_within(path: str, ancestor: str) -> bool:
    return not ancestor or path == ancestor or path.startswith(f"{ancestor}.")


def printable(text: str) -> str:
    return "".join(character if character.isprintable() else "?" for character in text)


def shown(path: str | None) -> str:
    """Returns what a report calls the module at a path."""
    return printable(path or "the model")


def listed(remark: str, names: list[str]) -> list[str]:
    """Returns a line with a remark and the first few of some names, or no line if there are none."""
    distinct = list(dict.fromkeys(names))
    more = f", and {len(distinct) - MOST_NAMED} more" if len(distinct) > MOST_NAMED else ""
    return [f"{remark}: {', '.join(distinct[:MOST_NAMED])}{more}"] if distinct else []
