"""The problem for example inputs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import _library as libsecant
from .._arrays import (
    can_have_gradient,
    dtype_name,
    is_complex,
    is_float_tensor,
    is_tensor,
    is_torch,
    secant_dtype,
    to_array,
)
from .._functions import Arguments, Function, positional_names
from .._mutates import mutated_names
from .._settings import UPSTREAM_GRADIENTS
from .._subject import copy_of
from .._torch_modules import module_of, named_tensors
from .._trees import leaves
from .domains import has_structure
from .problem import Problem, Sizes


def require_sweepable(tensor: Any) -> None:
    """Raises TypeError for a tensor that no signature can describe."""
    if is_complex(tensor) or len(tensor.shape) > libsecant.MAX_RANK:
        raise TypeError(f"check() takes real tensors of up to {libsecant.MAX_RANK} axes; gradcheck() takes the others")


def _is_drawn(leaf: Any) -> bool:
    """Returns whether the sweep draws a leaf of the arguments. Any other is passed as it is."""
    if not is_tensor(leaf) or 0 in leaf.shape:
        return False

    require_sweepable(leaf)
    return is_float_tensor(leaf) or (
        dtype_name(leaf) in ("bool", "int8", "uint8", "int32", "int64") and not has_structure(to_array(leaf))
    )


def main_dtype(tensors: Sequence[Any]) -> str:
    """Returns the dtype of a kernel with these tensors, which is that of the first that can have a gradient."""
    return next((str(secant_dtype(tensor)) for tensor in tensors if can_have_gradient(tensor)), "f32")


class ExampleProblem(Problem):
    """Passes the example's arguments, with a tensor of the signature in place of each that is drawn."""

    is_inferred = True

    def __init__(self, function: Function, examples: Arguments, mutates: tuple[str, ...]) -> None:
        super().__init__()
        self.examples = examples
        argument_names = positional_names(function, len(examples.positional))
        named = list(examples.named_leaves(argument_names))

        # For each leaf, its index among the inputs or None. A tensor that is passed twice is one input.
        self.tensors: list[Any] = []
        self.input_of_leaf = [self._add_input(name, leaf) if _is_drawn(leaf) else None for name, leaf in named]
        self.values = [np.array(to_array(tensor), order="C") for tensor in self.tensors]
        self.dtype = main_dtype([*self.tensors, *named_tensors(module_of(function)).values()])

        mutated = mutated_names(mutates, function, examples, argument_names, self.input_names)
        self.mutates = [str(index) for index, name in enumerate(self.input_names) if name in mutated]
        self.mutates += [word for word in mutates if word == UPSTREAM_GRADIENTS]
        self.mutated_inputs = [index for index, name in enumerate(self.input_names) if name in mutated]

        self.declares_gradients = any(is_torch(tensor) and tensor.requires_grad for tensor in self.tensors)
        self.demands_gradient = self.declares_gradients

        # How many tensors of floats the reference returns. The new values of the compared inputs come after those.
        self.returned_floats = 0

        # What `infer` finds: the part of the signature after each tensor's name.
        self.input_texts: list[str] = []
        self.output_texts: list[str] = []

    def _add_input(self, name: str, tensor: Any) -> int:
        for index, earlier in enumerate(self.tensors):
            if earlier is tensor:
                return index

        self.tensors.append(tensor)
        self.input_names.append(name)
        return len(self.tensors) - 1

    def arguments(self, function: Function, tensors: Sequence[Any], sizes: Sizes) -> Arguments:
        indices = iter(self.input_of_leaf)

        def replace(leaf: Any) -> Any:
            index = next(indices)
            return copy_of(leaf) if index is None else tensors[index]

        return self.examples.mapped(replace)

    def outputs(self, returned: Any, tensors: Sequence[Any]) -> Any:
        if not self.compared_inputs:
            return returned

        floats = list(filter(is_float_tensor, leaves(returned)))
        if len(floats) < self.returned_floats:
            return returned

        written = [tensors[index] for index in self.compared_inputs]
        others = [leaf for leaf in leaves(returned) if not is_float_tensor(leaf)]
        return [*floats[: self.returned_floats], *written, *floats[self.returned_floats :], *others]

    def signature(self, parameters: Sequence[str], constants: set[int]) -> str:
        inputs = [f"input_{k}{text}{':const' * (k in constants)}" for k, text in enumerate(self.input_texts)]
        outputs = [f"output_{k}{text}" for k, text in enumerate(self.output_texts)]
        return f"{', '.join([*inputs, *parameters])} -> {', '.join(outputs)}"

    def description(self) -> str:
        """Returns the signature with the user's names, and its limits."""
        inputs = ", ".join(name + text for name, text in zip(self.input_names, self.input_texts))
        outputs = ", ".join(name + text for name, text in zip(self.output_names, self.output_texts))
        return f"{inputs} -> {outputs}" + (f", with {', '.join(self.limits)}" if self.limits else "")
