"""A line of Python that repeats one case, in the words of the code that called `check`."""

from __future__ import annotations

import ast
import contextlib
import functools
import inspect
import linecache
from collections.abc import Iterator
from types import FrameType
from typing import Any

from .._functions import name_of

LITERALS = (str, int, float, bool, type(None))


def _is_literal(value: Any) -> bool:
    if isinstance(value, dict):
        return _is_literal([*value, *value.values()])
    return all(map(_is_literal, value)) if isinstance(value, (list, tuple)) else isinstance(value, LITERALS)


class Caller:
    """The frame that called `check`, as it was then."""

    def __init__(self, frame: FrameType) -> None:
        self.file_name = frame.f_code.co_filename
        self.line = frame.f_lineno
        self.globals = frame.f_globals
        self.locals = dict(frame.f_locals)

    def _variables(self) -> Iterator[tuple[str, Any]]:
        """Yields the global variables first, since a local one may be a mere parameter such as `fn`."""
        yield from ((name, value) for name, value in list(self.globals.items()) if name not in self.locals)
        yield from self.locals.items()

    def variable_for(self, value: Any) -> str | None:
        """Returns the name of a variable that holds a value, or None."""
        names = [name for name, held in self._variables() if held is value and name.isidentifier() and name != "_"]
        own_name = getattr(value, "__name__", None)
        return own_name if own_name in names else next(iter(names), None)

    @functools.cached_property
    def _call(self) -> ast.Call | None:
        """The call of `check` in the caller's source, if that can be read and has only one at the line."""
        with contextlib.suppress(SyntaxError, ValueError):
            tree = ast.parse("".join(linecache.getlines(self.file_name, self.globals)))
            calls = [
                node
                for node in ast.walk(tree)
                if isinstance(node, ast.Call)
                and ast.unparse(node.func).rpartition(".")[2] == "check"
                and node.lineno <= self.line <= (node.end_lineno or 0)
            ]
            if len(calls) == 1:
                return calls[0]
        return None

    def _source_of(self, position: int | None, keyword: str) -> str | None:
        if self._call is None:
            return None

        positional = self._call.args
        if position is not None and position < len(positional):
            is_plain = not any(isinstance(argument, ast.Starred) for argument in positional[: position + 1])
            return ast.unparse(positional[position]) if is_plain else None
        return next((ast.unparse(given.value) for given in self._call.keywords if given.arg == keyword), None)

    def expression_for(self, value: Any, keyword: str, position: int | None = None) -> str:
        """Returns an expression for an argument: a literal, a variable, its own source, or else its name."""
        if _is_literal(value):
            return repr(value)

        owner = getattr(value, "__self__", None)
        if owner is not None and not inspect.ismodule(owner) and self.variable_for(owner):
            return f"{self.variable_for(owner)}.{value.__name__}"

        fallback = name_of(value) if callable(value) and name_of(value).isidentifier() else keyword
        return self.variable_for(value) or self._source_of(position, keyword) or fallback


def parse_assignments(text: str) -> dict[str, Any]:
    """Returns the numbers in a text of the library's, such as "n=3,eps=1e-06"."""
    pairs = (pair.split("=") for pair in text.split(",") if pair)
    return {name: ast.literal_eval(number) for name, number in pairs}
