"""Running the file of a task or of an answer, with other values for its variables."""

from __future__ import annotations

import ast
import sys
import traceback
import types
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .._faults import described


class UserError(Exception):
    """The files or the flags cannot be used. The message is one line."""


def _assigned_names(statement: ast.stmt) -> list[str]:
    if not isinstance(statement, (ast.Assign, ast.AnnAssign)):
        return []
    return [node.id for node in ast.walk(statement) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)]


class Source:
    """A Python file."""

    def __init__(self, path: str) -> None:
        self.path = Path(path)
        try:
            self.tree = ast.parse(self.path.read_bytes(), path)
        except (OSError, SyntaxError, ValueError) as error:
            raise UserError(f"cannot read {path}: {described(error)}") from None

    def free_variables(self) -> list[str]:
        """Returns the variables that are given plain numbers at the top level. Any others follow from those."""
        names = []
        for statement in self.tree.body:
            nodes = ast.walk(statement)
            if not any(isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load) for node in nodes):
                names += _assigned_names(statement)
        return names

    def mentions(self, *words: str) -> bool:
        """Returns whether its code, without its comments, has any of some words."""
        code = ast.unparse(self.tree)
        return any(word in code for word in words)

    def error_for(self, error: BaseException, doing: str) -> UserError:
        """Returns the error for an exception, with the last line of this file that it passed."""
        lines = [
            frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(self.path)
        ]
        place = f"{self.path}:{lines[-1]}" if lines else str(self.path)
        return UserError(f"{place}: {doing} raised {described(error)}")

    def run(self, name: str, variables: Mapping[str, Any], inherited: Mapping[str, Any] | None = None) -> Any:
        """Returns the file as a module. Each of `variables` takes its value after every assignment to it."""
        body = []
        for statement in self.tree.body:
            body.append(statement)
            for variable in filter(variables.__contains__, _assigned_names(statement)):
                body += ast.parse(f"{variable} = {variables[variable]!r}").body

        module = types.ModuleType(name)
        vars(module).update(inherited or {}, __file__=str(self.path))
        sys.modules[name] = module
        exec(compile(ast.Module(body, type_ignores=[]), str(self.path), "exec", dont_inherit=True), vars(module))
        return module
