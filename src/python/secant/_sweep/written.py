"""The problem for a signature that the user wrote, or for a built-in op.

The library parses the signature. This module only finds the tensors in it, to name them and to add to them.
"""

from __future__ import annotations

import inspect
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from .. import _library as libsecant
from .._arrays import is_tensor
from .._functions import POSITIONAL, Arguments, Function, parameters_of
from .._torch_modules import module_of
from .._trees import leaves
from .problem import Problem, Sizes

TENSOR = re.compile(r"(?P<name>[^\s,\[\]]+)\s*\[(?P<extents>[^\]]*)\](?P<suffixes>[^,]*)")
INDEX_BOUND = re.compile(r"<=?\s*([A-Za-z_(]|\d+\s*\*)")
INTEGER_DTYPE = re.compile(r":\s*(i8|u8|i32|i64)")


class _Tensor(NamedTuple):
    name: str
    extents: list[str]
    suffixes: str


def _tensors_in(side: str) -> list[_Tensor]:
    return [
        _Tensor(match["name"], [extent.strip() for extent in match["extents"].split(",")], match["suffixes"])
        for match in TENSOR.finditer(side)
    ]


def _with_long_indices(inputs: str) -> str:
    """Gives indices and lengths the dtype that PyTorch's operations need, unless they state one."""

    def lengthen(tensor: re.Match[str]) -> str:
        is_plain_index = INDEX_BOUND.search(tensor["suffixes"]) and not INTEGER_DTYPE.search(tensor["suffixes"])
        return f"{tensor[0].rstrip()}:i64 " if is_plain_index else tensor[0]

    return TENSOR.sub(lengthen, inputs)


def _typed_like(value: float, default: object) -> bool | int | float:
    """Returns an attribute in the type of a parameter's default, or else as an int if it is a whole number."""
    if isinstance(default, bool):
        return bool(value)
    return int(value) if value.is_integer() and not isinstance(default, float) else value


class WrittenProblem(Problem):
    """Passes the inputs in the order of the signature, and each attribute as a keyword that the function takes."""

    def __init__(
        self, function: Function, signature: str | None, op: str | None, keywords: dict[str, Any], is_torch: bool
    ) -> None:
        super().__init__()
        self.op = op
        self.keywords = keywords
        self._parameters_of: dict[int, list[inspect.Parameter] | None] = {}

        # The library reports an op that it does not know, and a signature that is not valid.
        self.is_restated = signature is not None
        written = signature or libsecant.op_signature(op or "") or ""
        tensors, semicolon, attributes = written.partition(";")
        self.inputs_text, self.arrow, self.outputs_text = tensors.partition("->")
        self.attributes_text = semicolon + attributes if self.is_restated else ""
        self.attribute_names = re.findall(r"(\w+)\s*=", attributes)

        if is_torch and _with_long_indices(self.inputs_text) != self.inputs_text:
            self.inputs_text = _with_long_indices(self.inputs_text)
            self.is_restated = True

        inputs = _tensors_in(self.inputs_text)
        self.input_names = [tensor.name for tensor in inputs]
        self.output_names = [tensor.name for tensor in _tensors_in(self.outputs_text)]
        self.updated_in_place = [k for k, name in enumerate(self.input_names) if name in self.output_names]
        if ":saved" in self.outputs_text.replace(" ", ""):
            raise ValueError("a Python function keeps what its backward pass needs, so leave out the :saved outputs")

        if op and module_of(function) is not None:
            self._bind_parameters(module_of(function), inputs)

    def _bind_parameters(self, module: Any, inputs: list[_Tensor]) -> None:
        """Lets a module's parameters stand for the last inputs of the op, which fixes their dimensions."""
        parameters = dict(module.named_parameters())
        last_inputs = inputs[len(inputs) - len(parameters) :]
        ranks = [parameter.dim() for parameter in parameters.values()]
        if len(parameters) >= len(inputs) or ranks != [len(tensor.extents) for tensor in last_inputs]:
            raise TypeError(f"the module's parameters ({', '.join(parameters)}) are not the last inputs of {self.op}")

        self.bound_parameters = list(parameters)
        for tensor, parameter in zip(last_inputs, parameters.values()):
            self.limits += [f"{extent}={size}" for extent, size in zip(tensor.extents, parameter.shape)]

    def declare_mutated(self, words: Sequence[str]) -> None:
        """Takes names and positions. The library reports one that is no input's."""
        self.mutates = list(words)
        self.mutated_inputs = [k for k, name in enumerate(self.input_names) if name in words or str(k) in words]

    def attributes_among_keywords(self) -> dict[str, Any]:
        """Returns the user's keywords that are attributes too, and so must reach a built-in reference."""
        return {name: value for name, value in self.keywords.items() if name in self.attribute_names}

    def signature(self, parameters: Sequence[str], constants: set[int]) -> str | None:
        if not self.is_restated:
            return None

        inputs = ", ".join([self.inputs_text.rstrip(), *parameters]) + " " if parameters else self.inputs_text
        return inputs + self.arrow + self.outputs_text + self.attributes_text

    def arguments(self, function: Function, tensors: Sequence[Any], sizes: Sizes) -> Arguments:
        passed = len(self.input_names) - len(self.bound_parameters)
        return Arguments(tuple(tensors[:passed]), self.keywords | self._keywords_for(function, passed, sizes))

    def _keywords_for(self, function: Function, passed: int, sizes: Sizes) -> dict[str, Any]:
        """Returns the attributes that a function takes, and the dimensions that it cannot do without."""
        if id(function) not in self._parameters_of:
            self._parameters_of[id(function)] = parameters_of(function)
        parameters = self._parameters_of[id(function)]

        filled = [parameter for parameter in parameters or [] if parameter.kind in POSITIONAL][:passed]
        defaults = {parameter.name: parameter.default for parameter in parameters or [] if parameter not in filled}
        takes_any = any(parameter.kind == inspect.Parameter.VAR_KEYWORD for parameter in parameters or [])
        takes_all = takes_any or (parameters is None and self.op is None)

        keywords: dict[str, Any] = {
            name: _typed_like(value, defaults.get(name))
            for name, value in sizes.attributes.items()
            if name in defaults or takes_all
        }
        return keywords | {
            name: size for name, size in sizes.dims.items() if defaults.get(name) is inspect.Parameter.empty
        }

    def outputs(self, returned: Any, tensors: Sequence[Any]) -> Any:
        if not self.updated_in_place:
            return returned

        # A function may return what it has updated, or leave that in its arguments.
        results = [leaf for leaf in leaves(returned) if is_tensor(leaf)]
        if len(results) == len(self.output_names):
            return results

        inputs = dict(zip(self.input_names, tensors))
        others = iter(results)
        return [inputs[name] if name in inputs else next(others, None) for name in self.output_names]
