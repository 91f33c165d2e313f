"""Finding and replacing the tensors in a module's arguments and results, with their containers' own classes."""

from __future__ import annotations

import copy
import dataclasses
import inspect
import types
from collections.abc import Callable
from typing import Any, NamedTuple

import torch

from .._functions import Arguments, positional_names

# Is given a tensor's path, such as ".logits" or ".0.1", and the tensor.
Change = Callable[[str, torch.Tensor], Any]

# How far into an object, such as a cache of keys and values, tensors are looked for.
MOST_OBJECT_DEPTH = 6


class Place(NamedTuple):
    """Where a tensor stands in a call. The places of two modules may agree in name, or else in position."""

    name: str
    position: str


def _items(tree: Any) -> dict[Any, Any] | None:
    if isinstance(tree, dict):
        return dict(tree.items())
    if isinstance(tree, (tuple, list)):
        return dict(enumerate(tree))
    if dataclasses.is_dataclass(tree) and not isinstance(tree, type):
        return {field.name: getattr(tree, field.name, None) for field in dataclasses.fields(tree)}
    return None


def _with_items(tree: Any, items: dict[Any, Any], *, in_place: bool) -> Any:
    if isinstance(tree, tuple):
        return getattr(tree, "_make", type(tree))(items.values())

    changed = tree if in_place else copy.copy(tree)
    for key, item in items.items():
        if isinstance(tree, (dict, list)):
            changed[key] = item
        else:
            object.__setattr__(changed, key, item)
    return changed


def replaced(tree: Any, change: Change, path: str = "", *, in_place: bool = False) -> Any:
    """Returns a tree with each tensor changed. A container in which nothing changes stays the same object."""
    if isinstance(tree, torch.Tensor):
        return change(path, tree)

    items = _items(tree)
    if items is None:
        return tree

    changed = {key: replaced(item, change, f"{path}.{key}", in_place=in_place) for key, item in items.items()}
    is_same = all(changed[key] is item for key, item in items.items())
    return tree if is_same else _with_items(tree, changed, in_place=in_place)


def tensors_in(tree: Any) -> list[tuple[str, torch.Tensor]]:
    found = []

    def note(path: str, tensor: torch.Tensor) -> torch.Tensor:
        found.append((path, tensor))
        return tensor

    replaced(tree, note)
    return found


def _holds_state(value: Any) -> bool:
    is_code = callable(value) or isinstance(value, types.ModuleType)
    return not is_code and isinstance(getattr(value, "__dict__", None), dict)


def copied(tree: Any, change: Callable[[torch.Tensor], Any], depth: int = 0) -> Any:
    """Returns a copy that a call can alter freely. It also opens other objects, and changes the tensors in those."""
    if isinstance(tree, torch.Tensor):
        return change(tree)

    items = _items(tree)
    if items is not None:
        return _with_items(tree, {key: copied(item, change, depth) for key, item in items.items()}, in_place=False)
    if depth == MOST_OBJECT_DEPTH or not _holds_state(tree):
        return tree

    duplicate = copy.copy(tree)
    if duplicate is not tree:
        vars(duplicate).update(copied(vars(tree), change, depth + 1))
    return duplicate


def named_arguments(module: Any, arguments: Arguments) -> dict[str, Any]:
    names = positional_names(module, len(arguments.positional))
    return dict(zip(names, arguments.positional)) | dict(arguments.keywords)


def held_in_objects(tree: Any, path: str = "", depth: int = 0) -> dict[str, torch.Tensor]:
    """Returns, by their paths, the tensors that `copied` finds and `tensors_in` does not."""
    if isinstance(tree, torch.Tensor):
        return {path[1:]: tree} if depth > 0 else {}

    items = _items(tree)
    if items is None and depth < MOST_OBJECT_DEPTH and _holds_state(tree):
        return held_in_objects(vars(tree), path, depth + 1)

    held: dict[str, torch.Tensor] = {}
    for key, item in (items or {}).items():
        held |= held_in_objects(item, f"{path}.{key}", depth)
    return held


def replaced_arguments(
    module: Any, arguments: Arguments, change: Callable[[Place, torch.Tensor], Any], *, in_place: bool = False
) -> Arguments:
    """Does what `replaced` does, for the arguments of a module's call."""
    names = positional_names(module, len(arguments.positional) + len(arguments.keywords))

    def replaced_one(argument: Any, name: str, position: object) -> Any:
        return replaced(
            argument, lambda path, tensor: change(Place(name + path, f"{position}{path}"), tensor), in_place=in_place
        )

    positional = tuple(replaced_one(argument, names[k], k) for k, argument in enumerate(arguments.positional))
    keywords = {
        name: replaced_one(argument, name, names.index(name) if name in names else name)
        for name, argument in arguments.keywords.items()
    }
    return Arguments(positional, keywords)


def replaced_results(returned: Any, change: Callable[[Place, torch.Tensor], Any]) -> Any:
    """Does what `replaced` does, for what a module returns. A lone tensor has the position of a tuple's first."""
    return replaced(returned, lambda path, tensor: change(Place(f"output{path}", f"output{path or '.0'}"), tensor))


def call_arguments(inputs: Any, kwargs: Any) -> Arguments:
    """Returns a model's arguments from a tuple of them, a single one, or a mapping of keywords as a tokenizer gives."""
    if hasattr(inputs, "keys") and inspect.isroutine(inputs.keys):
        return Arguments((), {**inputs, **(kwargs or {})})
    return Arguments(tuple(inputs) if isinstance(inputs, (tuple, list)) else (inputs,), dict(kwargs or {}))
