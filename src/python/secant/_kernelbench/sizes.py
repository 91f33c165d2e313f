"""Cutting a task's sizes until it can be checked in float64, in seconds. Many tasks have gigabytes of inputs."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from .._trees import leaves
from .source import Source

# A task is cut if its inputs and parameters have more elements than this.
MOST_OWN_ELEMENTS = 1 << 20

# It is cut until those, and every tensor of its forward pass, have so many together.
CUT_ELEMENTS = 1 << 18

# No size is halved to below this. Smaller numbers are more often a filter's size or a stride.
LEAST_SIZE = 8


def _elements_in(tree: Any) -> int:
    return sum(leaf.numel() for leaf in leaves(tree) if isinstance(leaf, torch.Tensor))


class _ElementCounter(TorchDispatchMode):  # type: ignore[no-untyped-call]
    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.elements = 0

    def __torch_dispatch__(self, operation: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = operation(*args, **(kwargs or {}))
        self.elements += 0 if operation.is_view else _elements_in(result)
        return result


def _elements_of(task: Source, variables: Mapping[str, Any], *, with_forward: bool) -> int | None:
    """Returns the elements of a task, with no memory for them, or None if it does not run so."""
    try:
        with torch.device("meta"), torch.no_grad():
            module = task.run("task", variables)
            model = module.Model(*module.get_init_inputs())
            inputs = module.get_inputs()
            counter = _ElementCounter()
            if with_forward:
                with counter:
                    model(*inputs)
    except Exception:
        return None
    return _elements_in([inputs, list(model.parameters())]) + counter.elements


def _sizes_in(value: Any) -> list[int]:
    items = value if type(value) in (tuple, list) else [value]
    return list(items) if all(type(item) is int for item in items) else []


def _resized(value: Any, new_size: Mapping[int, int]) -> Any:
    if type(value) in (tuple, list):
        return type(value)(new_size[size] for size in value)
    return new_size[value]


class _Cut:
    """A new size for each of a task's own. Variables that have one size keep one."""

    def __init__(self, task: Source, chosen: Mapping[str, Any]) -> None:
        self.task = task
        self.chosen = chosen
        with torch.device("meta"):
            values = vars(task.run("task", chosen))

        self.own = {name: values[name] for name in task.free_variables() if name not in chosen and _sizes_in(values[name])}
        self.new_size = {size: size for value in self.own.values() for size in _sizes_in(value)}
        self.with_forward = _elements_of(task, chosen, with_forward=True) is not None
        self.elements = math.inf

    def variables(self, new_size: Mapping[int, int]) -> dict[str, Any]:
        """Returns those variables that some new sizes change."""
        resized = {name: _resized(value, new_size) for name, value in self.own.items()}
        return {name: value for name, value in resized.items() if value != self.own[name]}

    def _try(self, own_size: int, size: int) -> bool:
        """Takes a new size if the task runs with it."""
        new_size = self.new_size | {own_size: size}
        elements = _elements_of(self.task, {**self.chosen, **self.variables(new_size)}, with_forward=self.with_forward)
        if elements is not None:
            self.new_size, self.elements = new_size, elements
        return elements is not None

    def halve(self) -> None:
        """Halves the largest size that can be, again and again.

        One that would then equal another waits, since as many groups as channels would leave a norm nothing to do.
        """
        while self.elements > CUT_ELEMENTS:
            taken = set(self.new_size.values())
            in_order = sorted(self.new_size.items(), key=lambda sizes: (sizes[1] // 2 in taken, -sizes[1]))
            if not any(self._try(own, size // 2) for own, size in in_order if size >= 2 * LEAST_SIZE):
                return

    def keep_apart(self) -> None:
        """Moves sizes apart that have become equal, since equal sizes would be swept as one dimension."""
        for own, size in sorted(self.new_size.items()):
            taken = {other for other_own, other in self.new_size.items() if other_own < own}
            if size == own or size not in taken:
                continue

            for larger in range(size, 3 * size, size // 4):
                if larger not in self.new_size.values() and self._try(own, larger):
                    break


def cut_to_fit(task: Source, chosen: Mapping[str, Any]) -> dict[str, Any]:
    """Returns smaller values for some of a task's variables, other than those that the user chose."""
    if (_elements_of(task, chosen, with_forward=False) or 0) <= MOST_OWN_ELEMENTS:
        return {}

    cut = _Cut(task, chosen)
    cut.halve()
    cut.keep_apart()
    return cut.variables(cut.new_size)
