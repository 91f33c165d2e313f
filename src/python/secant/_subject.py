"""The subject of a check: a user's function with its arguments, as a forward and a backward pass over arrays.

This is the part that all frameworks share. Each framework has a subclass, which supplies the backward pass.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ._arrays import Array, can_have_gradient, is_float_tensor, is_tensor, is_torch, to_tensor
from ._functions import Arguments, Function, released_names
from ._strides import with_strides_of
from ._torch_modules import module_of
from ._trees import named_leaves


class Operand(NamedTuple):
    """A tensor of floats that goes into the function, or any tensor that comes out of it."""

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


def integer_outputs(returned: Any) -> list[tuple[str, Any]]:
    """Returns the other tensors in what a function returned, such as indices and masks, with their names."""
    leaves = named_leaves(returned, "output")
    return [(name, leaf) for name, leaf in leaves if is_tensor(leaf) and not is_float_tensor(leaf)]


def copy_of(leaf: Any) -> Any:
    """Returns a copy of a tensor that can be written to, with its strides, and any other leaf as it is."""
    if is_torch(leaf):
        return with_strides_of(leaf.clone(), leaf)
    if isinstance(leaf, np.ndarray):
        return with_strides_of(leaf.copy(), leaf)
    return leaf


class Subject:
    """Calls a user's function with other values in its tensors of floats."""

    # Whether a tensor of PyTorch that is passed twice is one input. Autograd gives it one gradient.
    merges_repeated_tensors = True

    # Whether the outputs were computed before the check, so that there is no function to call.
    is_computed = False

    # Whether the backward pass hands the upstream gradients to the user's code as they are.
    takes_strided_upstream = True

    def __init__(self, function: Function, arguments: Arguments) -> None:
        self.function = function
        self.arguments = arguments
        self.module = module_of(function)

        # The tensors of floats among the arguments. A subclass may append a module's parameters.
        self.inputs: list[Operand] = []

        # For each tensor of the module that is among them: its name there, and its index in `inputs`.
        self.parameters: dict[str, int] = {}

        # The same for a tensor that only the reference has.
        self.reference_parameters: dict[str, int] = {}

        # The indices of the inputs that the function overwrites by design.
        self.mutated: set[int] = set()

        # For each leaf of the arguments that is a tensor of floats, its index in `inputs`.
        self.input_of_leaf: list[int] = []

        # The tensors of floats that the latest forward pass was given, and those that it returned.
        self.latest_inputs: list[Any] = []
        self.latest_outputs: list[Any] = []

        # The other tensors that it returned, with their names.
        self.latest_integers: list[tuple[str, Any]] = []

        for name, leaf in arguments.named_leaves(released_names(function, len(arguments.positional))):
            if is_float_tensor(leaf):
                self.input_of_leaf.append(self._add_input(name, leaf))

    def _add_input(self, name: str, tensor: Any) -> int:
        """Makes a tensor an input unless it already is one, and returns its index."""
        if self.merges_repeated_tensors and is_torch(tensor):
            for index, operand in enumerate(self.inputs):
                if operand.tensor is tensor:
                    return index

        self.inputs.append(Operand(name, tensor, can_have_gradient(tensor) and self.input_has_gradient(name, tensor)))
        return len(self.inputs) - 1

    def input_has_gradient(self, name: str, tensor: Any) -> bool:
        """Returns whether the gradient of a tensor of floats among the arguments is to be checked."""
        return True

    def output_has_gradient(self, index: int) -> bool:
        """Returns whether one of `latest_outputs` takes an upstream gradient."""
        return True

    def arguments_for(self, inputs: Sequence[Any]) -> Arguments:
        """Returns the user's arguments, with a tensor from `inputs` in place of each tensor of floats.

        The other tensors are copied, since the function may write to them.
        """
        replacements = (inputs[index] for index in self.input_of_leaf)

        def replace(leaf: Any) -> Any:
            return next(replacements) if is_float_tensor(leaf) else copy_of(leaf)

        return self.arguments.mapped(replace)

    def call(self, function: Function, inputs: Sequence[Any], state: dict[str, Any] | None = None) -> Any:
        """Calls a function on those arguments. For a module, `state` takes the place of its own tensors."""
        return self.arguments_for(inputs).given_to(function, state)

    def make_inputs(self, values: Sequence[Array]) -> list[Any]:
        """Returns the tensors for a forward pass: the values of each input, with the strides of the user's tensor."""
        return [
            with_strides_of(to_tensor(array, operand.tensor), operand.tensor)
            for array, operand in zip(values, self.inputs)
        ]

    def forward(self, values: Sequence[Array]) -> list[tuple[str, Any]]:
        """Runs the function with an array of values for each input, and returns its tensors of floats with names."""
        self.latest_inputs = self.make_inputs(values)
        return self.take_outputs(self.call(self.function, self.latest_inputs))

    def take_outputs(self, returned: Any) -> list[tuple[str, Any]]:
        """Makes what a function returned the latest outputs, and returns its tensors of floats with names."""
        outputs = float_outputs(returned)
        self.latest_outputs = [tensor for _, tensor in outputs]
        self.latest_integers = integer_outputs(returned)
        return outputs

    def backward(self, upstream: Sequence[Any]) -> Sequence[Any]:
        """Returns the gradient of each input at the latest forward pass, given the upstream gradient of each output.

        In both lists, None stands for zeros.
        """
        raise NotImplementedError

    def restore(self) -> None:
        """Leaves the user's tensors as they were before the check."""
