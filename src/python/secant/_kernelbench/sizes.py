"""Cutting a task's sizes until it can be checked in float64, in seconds. Many tasks have gigabytes of inputs."""

from __future__ import annotations

import collections
from collections.abc import Mapping
from typing import Any, NamedTuple

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from .._trees import leaves
from .source import Source, UserError

# A task is cut if its inputs and parameters have more elements than this.
MOST_OWN_ELEMENTS = 1 << 20

# It is cut until those, and every tensor of its forward pass, have so many together.
CUT_ELEMENTS = 1 << 18

# With more than these, each case would take minutes and gigabytes.
MOST_ELEMENTS = 1 << 27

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


class _Size(NamedTuple):
    """Some numbers among a task's variables that are equal, and are cut together."""

    places: tuple[tuple[str, int], ...]  # a variable's name, and a position in it
    own: int


class _Cut:
    """A new value for each of a task's sizes."""

    def __init__(self, task: Source, chosen: Mapping[str, Any]) -> None:
        self.task = task
        self.chosen = chosen
        with torch.device("meta"):
            values = vars(task.run("task", chosen))
        self.own = {name: values[name] for name in task.free_variables() if name not in chosen and name in values}

        places = collections.defaultdict(list)
        for name, value in self.own.items():
            for position, size in enumerate(_sizes_in(value)):
                places[size].append((name, position))
        self.sizes = {_Size(tuple(of_size), size): size for size, of_size in places.items()}

        self.with_forward = _elements_of(task, chosen, with_forward=True) is not None
        self.elements = _elements_of(task, chosen, with_forward=self.with_forward) or 0

    def variables(self, sizes: Mapping[_Size, int]) -> dict[str, Any]:
        """Returns those variables that some new sizes change."""
        at_place = {place: value for size, value in sizes.items() for place in size.places}
        changed = {}
        for name, value in self.own.items():
            numbers = [at_place[name, position] for position in range(len(_sizes_in(value)))]
            if numbers != _sizes_in(value):
                changed[name] = numbers[0] if isinstance(value, int) else type(value)(numbers)
        return changed

    def _try(self, size: _Size, value: int) -> bool:
        """Takes a new value if the task runs with it."""
        sizes = self.sizes | {size: value}
        elements = _elements_of(self.task, {**self.chosen, **self.variables(sizes)}, with_forward=self.with_forward)
        if elements is not None:
            self.sizes, self.elements = sizes, elements
        return elements is not None

    def halve(self) -> None:
        """Halves the largest size that can be, again and again.

        One that would then equal another waits, since as many groups as channels would leave a norm nothing to do.
        """
        while self.elements > CUT_ELEMENTS:
            taken = set(self.sizes.values())
            in_order = sorted(self.sizes.items(), key=lambda item: (item[1] // 2 in taken, -item[1]))
            if not any(self._try(size, value // 2) for size, value in in_order if value >= 2 * LEAST_SIZE):
                return

    def separate(self) -> None:
        """Lets numbers that are still large be cut singly, since they may be equal by chance."""
        for size, value in list(self.sizes.items()):
            if value >= 2 * LEAST_SIZE:
                del self.sizes[size]
                self.sizes |= {_Size((place,), size.own): value for place in size.places}

    def keep_apart(self) -> None:
        """Moves sizes apart that have become equal, since equal sizes would be swept as one dimension."""
        for size, value in sorted(self.sizes.items(), key=lambda item: item[0].own):
            taken = {other_value for other, other_value in self.sizes.items() if other.own < size.own}
            if value == size.own or value not in taken:
                continue

            for larger in range(value, 3 * value, value // 4):
                if larger not in self.sizes.values() and self._try(size, larger):
                    break


def cut_to_fit(task: Source, chosen: Mapping[str, Any]) -> dict[str, Any]:
    """Returns smaller values for some of a task's variables, other than those that the user chose."""
    if (_elements_of(task, chosen, with_forward=False) or 0) <= MOST_OWN_ELEMENTS:
        return {}

    cut = _Cut(task, chosen)
    cut.halve()
    cut.separate()
    cut.halve()
    cut.keep_apart()

    if cut.elements > MOST_ELEMENTS:
        raise UserError(f"{task.path} is too large to check: even when cut, its tensors have {cut.elements:,} elements")
    return cut.variables(cut.sizes)
