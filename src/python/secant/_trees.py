"""Walking nested arguments and results.

A tree is made of tuples, lists, dicts, dataclasses and JAX's pytrees. Anything else in it is a leaf.
"""

from __future__ import annotations

import copy
import dataclasses
import sys
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from ._arrays import is_jax, is_tensor

Children = dict[Any, Any]


class _Container(NamedTuple):
    """One level of a tree: its children by key, and a function that makes a container like it from other children."""

    children: Children
    rebuild: Callable[[Children], Any]


def _open_dict(tree: dict[Any, Any]) -> _Container:
    """Opens a dict with its keys sorted, so that a function and its reference may order them differently."""

    def rebuild(children: Children) -> Any:
        return {key: children[key] for key in tree}

    return _Container({key: tree[key] for key in sorted(tree, key=str)}, rebuild)


def _open_sequence(tree: tuple[Any, ...] | list[Any]) -> _Container:
    """Opens a list, a tuple or a named tuple."""
    make: Callable[[list[Any]], Any] = getattr(tree, "_make", type(tree))

    def rebuild(children: Children) -> Any:
        return make(list(children.values()))

    return _Container(dict(enumerate(tree)), rebuild)


def _open_dataclass(tree: Any) -> _Container:
    """Opens an instance of a dataclass, which may be frozen."""

    def rebuild(children: Children) -> Any:
        changed = copy.copy(tree)
        for name, value in children.items():
            object.__setattr__(changed, name, value)
        return changed

    return _Container({field.name: getattr(tree, field.name) for field in dataclasses.fields(tree)}, rebuild)


def _open_pytree(tree: Any) -> _Container | None:
    """Opens an object whose class is registered with JAX, if it holds any of JAX's arrays."""
    parts, structure = sys.modules["jax"].tree_util.tree_flatten(tree)
    if not any(is_jax(part) for part in parts) or parts[0] is tree:
        return None

    def rebuild(children: Children) -> Any:
        return structure.unflatten(children.values())

    return _Container(dict(enumerate(parts)), rebuild)


def _open(tree: Any) -> _Container | None:
    """Returns the top level of a tree, or None for a leaf."""
    if tree is None or is_tensor(tree):
        return None
    if isinstance(tree, dict):
        return _open_dict(tree)
    if isinstance(tree, (tuple, list)):
        return _open_sequence(tree)
    if dataclasses.is_dataclass(tree) and not isinstance(tree, type):
        return _open_dataclass(tree)
    if "jax" in sys.modules:
        return _open_pytree(tree)
    return None


def named_leaves(tree: Any, name: str) -> Iterator[tuple[str, Any]]:
    """Yields each leaf of a tree with its path from `name`, such as "params.layers.0"."""
    container = _open(tree)
    if container is None:
        yield name, tree
        return

    for key, child in container.children.items():
        yield from named_leaves(child, f"{name}.{key}")


def leaves(tree: Any) -> list[Any]:
    """Returns the leaves of a tree, in the order of `named_leaves`."""
    return [leaf for _, leaf in named_leaves(tree, "")]


def map_leaves(change: Callable[[Any], Any], tree: Any) -> Any:
    """Returns a tree with the same nesting, and `change(leaf)` for each leaf, called in the order of `leaves`."""
    container = _open(tree)
    if container is None:
        return change(tree)
    return container.rebuild({key: map_leaves(change, child) for key, child in container.children.items()})
