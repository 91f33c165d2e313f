"""A user's function: its name, its parameters, and the arguments that it is to be called with."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from ._arrays import is_torch_module
from ._torch_modules import call_with_state
from ._trees import leaves, map_leaves, named_leaves

Function = Callable[..., Any]

POSITIONAL = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)


def _autograd_class(function: object) -> Any:
    """Returns the torch.autograd.Function whose `apply` a function is, or None."""
    owner = getattr(function, "__self__", None)
    return owner if isinstance(owner, type) and hasattr(owner, "setup_context") else None


def _uncompiled(function: Any) -> Any:
    return getattr(function, "_orig_mod", function) if is_torch_module(function) else function


def name_of(function: object) -> str:
    """Returns what a report calls a function. A class method, such as an autograd.Function's apply, is its class."""
    owner = getattr(function, "__self__", None)
    named = owner if isinstance(owner, type) else _uncompiled(function)
    return str(getattr(named, "__name__", type(named).__name__))


def parameters_of(function: Function) -> list[inspect.Parameter] | None:
    """Returns the parameters that a caller of a function fills, or None if Python cannot tell."""
    owner = _autograd_class(function)
    written = owner or _uncompiled(function)
    try:
        parameters = list(inspect.signature(getattr(written, "forward", written)).parameters.values())
    except (TypeError, ValueError):
        return None

    takes_context = owner is not None and "setup_context" not in vars(owner)
    return parameters[1:] if takes_context else parameters


def positional_names(function: Function, count: int) -> list[str]:
    """Returns the names of a function's first positional parameters, with "input0" and so on where it has none."""
    names = [parameter.name for parameter in parameters_of(function) or [] if parameter.kind in POSITIONAL]
    return [names[k] if k < len(names) else f"input{k}" for k in range(count)]


def released_names(function: Function, count: int) -> list[str]:
    """Returns the same as `gradcheck` has always given them, with "input0" for a function that wraps another."""
    is_wrapper = _autograd_class(function) is not None or _uncompiled(function) is not function
    return [f"input{k}" for k in range(count)] if is_wrapper else positional_names(function, count)


class Arguments(NamedTuple):
    """The arguments of a call. Each may be nested."""

    positional: tuple[Any, ...]
    keywords: dict[str, Any]

    def leaves(self) -> list[Any]:
        return leaves((self.positional, self.keywords))

    def named_leaves(self, names: Sequence[str]) -> Iterator[tuple[str, Any]]:
        """Yields the leaves in that order, each with its path from a keyword or from one of `names`."""
        for name, argument in zip(names, self.positional):
            yield from named_leaves(argument, name)
        for path, leaf in named_leaves(self.keywords, ""):
            yield path.removeprefix("."), leaf

    def mapped(self, change: Callable[[Any], Any]) -> Arguments:
        """Returns the same arguments with `change(leaf)` for each leaf, called in that order."""
        return Arguments(*map_leaves(change, (self.positional, self.keywords)))

    def given_to(self, function: Function, state: dict[str, Any] | None = None) -> Any:
        """Calls a function. For a module, `state` takes the place of its own tensors."""
        if state:
            return call_with_state(function, state, self.positional, self.keywords)
        if not self.keywords or _autograd_class(function) is None:
            return function(*self.positional, **self.keywords)

        # An autograd.Function takes no keywords.
        bound = inspect.Signature(parameters_of(function)).bind(*self.positional, **self.keywords)
        bound.apply_defaults()
        return function(*bound.args)


def as_arguments(inputs: Any, keywords: Mapping[str, Any] | None = None) -> Arguments:
    """Returns a function's arguments, from a tuple or a list of them or from a single one."""
    positional = tuple(inputs) if isinstance(inputs, (tuple, list)) else (inputs,)
    return Arguments(positional, dict(keywords or {}))
