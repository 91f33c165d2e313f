"""The subject of a check: a user's function with its arguments, as a forward and a backward pass over arrays.

This is the part that all frameworks share. Each framework has a subclass, which supplies the backward pass.
"""

from __future__ import annotations

import contextlib
import inspect
import sys
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ._arrays import Array, is_float_tensor, is_jax, is_torch, is_torch_module, to_tensor
from ._strides import with_strides_of
from ._trees import map_leaves, named_leaves

Function = Callable[..., Any]


class Operand(NamedTuple):
    """A tensor of floats that goes into the function, or comes out of it."""

    name: str
    tensor: Any
    has_gradient: bool


def float_outputs(returned: Any) -> list[tuple[str, Any]]:
    """Returns the tensors of floats in what a function returned, with their names. A Python float counts as one."""
    outputs = []
    for name, leaf in named_leaves(returned, "output"):
        value = np.asarray(leaf) if isinstance(leaf, float) else leaf
        if is_float_tensor(value):
            outputs.append((name, value))
    return outputs


def _argument_names(function: Function, count: int) -> list[str]:
    """Returns the names of a function's first positional parameters, with "input0" and so on where it has none."""
    try:
        parameters = list(inspect.signature(getattr(function, "forward", function)).parameters.values())
    except (TypeError, ValueError):
        parameters = []

    positional = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)
    names = [parameter.name for parameter in parameters if parameter.kind in positional]
    return [names[k] if k < len(names) else f"input{k}" for k in range(count)]


def _copy_of(leaf: Any) -> Any:
    """Returns a copy of a tensor that can be written to, with its strides, and any other leaf as it is."""
    if is_torch(leaf):
        return with_strides_of(leaf.clone(), leaf)
    if isinstance(leaf, np.ndarray):
        return with_strides_of(leaf.copy(), leaf)
    return leaf


def _float64_state(module: Any) -> dict[str, Any]:
    """Returns copies of a PyTorch module's parameters and buffers, with the floats in float64."""
    state = {}
    for name, tensor in [*module.named_parameters(), *module.named_buffers()]:
        dtype = sys.modules["torch"].float64 if tensor.is_floating_point() else tensor.dtype
        state[name] = tensor.detach().to(dtype, copy=True)
    return state


class Subject:
    """Calls a user's function with other values in its tensors of floats."""

    # Whether a tensor of PyTorch that is passed twice is one input. Autograd gives it one gradient.
    merges_repeated_tensors = True

    def __init__(self, function: Function, arguments: tuple[Any, ...]) -> None:
        self.function = function
        self.arguments = arguments
        self.may_use_tf32 = False

        # The tensors of floats among the arguments. A subclass may append a module's parameters.
        self.inputs: list[Operand] = []

        # For each leaf of the arguments that is a tensor of floats, its index in `inputs`.
        self.input_of_leaf: list[int] = []

        # The tensors of floats that the latest forward pass was given, and those that it returned.
        self.latest_inputs: list[Any] = []
        self.latest_outputs: list[Any] = []

        for argument, argument_name in zip(arguments, _argument_names(function, len(arguments))):
            for name, leaf in named_leaves(argument, argument_name):
                if is_float_tensor(leaf):
                    self.input_of_leaf.append(self._add_input(name, leaf))

    def _add_input(self, name: str, tensor: Any) -> int:
        """Makes a tensor an input unless it already is one, and returns its index."""
        if self.merges_repeated_tensors and is_torch(tensor):
            for index, operand in enumerate(self.inputs):
                if operand.tensor is tensor:
                    return index

        self.inputs.append(Operand(name, tensor, self.input_has_gradient(tensor)))
        return len(self.inputs) - 1

    def input_has_gradient(self, tensor: Any) -> bool:
        """Returns whether the gradient of a tensor of floats among the arguments is to be checked."""
        return True

    def output_has_gradient(self, index: int) -> bool:
        """Returns whether one of `latest_outputs` takes an upstream gradient."""
        return True

    def call(self, function: Function, inputs: Sequence[Any]) -> Any:
        """Calls a function on the user's arguments, with a tensor from `inputs` in place of each tensor of floats.

        The other tensors are copied, since the function may write to them.
        """
        replacements = (inputs[index] for index in self.input_of_leaf)

        def replace(leaf: Any) -> Any:
            return next(replacements) if is_float_tensor(leaf) else _copy_of(leaf)

        return function(*map_leaves(replace, self.arguments))

    def make_inputs(self, values: Sequence[Array]) -> list[Any]:
        """Returns the tensors for a forward pass: the values of each input, with the strides of the user's tensor."""
        return [
            with_strides_of(to_tensor(array, operand.tensor), operand.tensor)
            for array, operand in zip(values, self.inputs)
        ]

    def forward(self, values: Sequence[Array]) -> list[tuple[str, Any]]:
        """Runs the function with an array of values for each input, and returns its tensors of floats with names."""
        self.latest_inputs = self.make_inputs(values)
        outputs = float_outputs(self.call(self.function, self.latest_inputs))
        self.latest_outputs = [tensor for _, tensor in outputs]
        return outputs

    def backward(self, upstream: Sequence[Any]) -> Sequence[Any]:
        """Returns the gradient of each input at the latest forward pass, given the upstream gradient of each output.

        In both lists, None stands for zeros.
        """
        raise NotImplementedError

    def restore(self) -> None:
        """Leaves the user's tensors as they were before the check."""

    def call_reference(self, reference: Function, values: Sequence[Array]) -> Any:
        """Calls a reference with a float64 array of values for each input, and returns whatever it returns."""
        with self._float64_enabled():
            inputs = [to_tensor(array, operand.tensor) for array, operand in zip(values, self.inputs)]
            return self.call(self._with_parameters(reference, inputs), inputs)

    def _with_parameters(self, reference: Function, inputs: Sequence[Any]) -> Function:
        """Returns a reference that uses the parameters among `inputs`. A module's other tensors become float64."""
        first_parameter = len(set(self.input_of_leaf))
        parameters = {self.inputs[k].name: inputs[k] for k in range(first_parameter, len(inputs))}

        if not is_torch_module(reference):
            if parameters:
                raise TypeError("the reference of a module must be a module with the same parameters")
            return reference

        state = _float64_state(reference) | parameters
        return lambda *arguments: sys.modules["torch"].func.functional_call(reference, state, arguments)

    def _float64_enabled(self) -> contextlib.AbstractContextManager[Any]:
        """Returns a context in which float64 can be used. Outside one, JAX silently narrows it to float32."""
        if not any(is_jax(operand.tensor) for operand in self.inputs):
            return contextlib.nullcontext()

        jax = sys.modules["jax"]
        enable_x64 = jax.enable_x64 if hasattr(jax, "enable_x64") else jax.experimental.enable_x64
        context: contextlib.AbstractContextManager[Any] = enable_x64(True)
        return context
