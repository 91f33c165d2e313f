"""Cutting a task's sizes until it can be checked in float64, in seconds. Many tasks have gigabytes of inputs."""

from __future__ import annotations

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


def _halved(value: Any, size: int) -> Any:
    if type(value) in (tuple, list):
        return type(value)(_halved(item, size) for item in value)
    return value // 2 if value == size else value


def cut_to_fit(task: Source, chosen: Mapping[str, Any]) -> dict[str, Any]:
    """Returns smaller values for some of a task's variables, other than those that the user chose.

    The largest size is halved wherever it occurs, again and again, as long as the task still runs.
    """
    if (_elements_of(task, chosen, with_forward=False) or 0) <= MOST_OWN_ELEMENTS:
        return {}

    with torch.device("meta"):
        module = task.run("task", chosen)
    names = [name for name in task.free_variables() if name not in chosen and _sizes_in(getattr(module, name))]
    own = {name: getattr(module, name) for name in names}

    with_forward = _elements_of(task, chosen, with_forward=True) is not None
    variables = own
    needed_sizes: set[int] = set()
    while True:
        sizes = {size for value in variables.values() for size in _sizes_in(value) if size >= 2 * LEAST_SIZE}
        if not sizes - needed_sizes:
            break

        largest = max(sizes - needed_sizes)
        smaller = {name: _halved(value, largest) for name, value in variables.items()}
        elements = _elements_of(task, {**chosen, **smaller}, with_forward=with_forward)
        if elements is None:
            needed_sizes.add(largest)
            continue

        variables = smaller
        if elements <= CUT_ELEMENTS:
            break
    return {name: value for name, value in variables.items() if value != own[name]}
