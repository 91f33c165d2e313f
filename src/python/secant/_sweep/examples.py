"""The problem for example inputs, whose signature is inferred by calling the function on variations of them."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .. import _library as libsecant
from .._arrays import (
    ARRAY_DTYPES,
    EIGHT_BITS,
    Array,
    can_have_gradient,
    converted,
    dtype_name,
    holds_floats,
    is_complex,
    is_float_tensor,
    is_tensor,
    is_torch,
    secant_dtype,
    to_array,
    to_tensor,
)
from .._faults import CannotCheckError
from .._functions import Arguments, Function, positional_names
from .._mutates import mutated_names
from .._references import ReferenceChoice, reference_for
from .._settings import UPSTREAM_GRADIENTS
from .._subject import copy_of
from .._torch_modules import module_of, named_tensors
from .domains import Integers, float_domain, has_structure, integer_domain
from .extents import fit_extents
from .free_dims import Axis, Dim, find_dims, sizes_of_axes
from .probe import Probe, Shapes
from .problem import Problem, Sizes
from .subjects import SweptSubject, Target, swept_subject

DIM_NAMES = "mnkdhwpq"

# From the dtypes of arrays to Secant's names.
DTYPE_OF_ARRAY = {dtype: name for name, dtype in ARRAY_DTYPES.items()}


def _is_drawn(leaf: Any) -> bool:
    """Returns whether the sweep draws a leaf of the arguments. Any other is passed as it is."""
    if not is_tensor(leaf) or 0 in leaf.shape:
        return False
    if is_complex(leaf) or len(leaf.shape) > libsecant.MAX_RANK:
        raise TypeError(f"check() takes real tensors of up to {libsecant.MAX_RANK} axes; gradcheck() takes the others")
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

        self.declares_gradients = any(is_torch(tensor) and tensor.requires_grad for tensor in self.tensors)
        self.demands_gradient = self.declares_gradients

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

    def signature(self, parameters: Sequence[str], constants: set[int]) -> str:
        inputs = [f"input_{k}{text}{':const' * (k in constants)}" for k, text in enumerate(self.input_texts)]
        outputs = [f"output_{k}{text}" for k, text in enumerate(self.output_texts)]
        return f"{', '.join([*inputs, *parameters])} -> {', '.join(outputs)}"

    def description(self) -> str:
        """Returns the signature with the user's names, and its limits."""
        inputs = ", ".join(name + text for name, text in zip(self.input_names, self.input_texts))
        outputs = ", ".join(name + text for name, text in zip(self.output_names, self.output_texts))
        return f"{inputs} -> {outputs}" + (f", with {', '.join(self.limits)}" if self.limits else "")


class _Inference:
    """Fills in the signature of one problem."""

    def __init__(self, problem: ExampleProblem, probe: Probe) -> None:
        self.problem = problem
        self.probe = probe
        self.values = problem.values
        self.integers: dict[int, Integers] = {}

    def _fixed_sizes(self) -> set[int]:
        """Returns the sizes that the function is also told in another way: as a number, or by a tensor that is kept."""
        sizes = set()
        for leaf, index in zip(self.problem.examples.leaves(), self.problem.input_of_leaf):
            if isinstance(leaf, int) and leaf > 1:
                sizes.add(leaf)
            elif index is None and is_tensor(leaf) and 0 not in leaf.shape:
                largest = int(to_array(leaf).max())
                sizes |= {*leaf.shape, *(size - 1 for size in leaf.shape), largest, largest + 1}
        return sizes

    def _resized(self, sizes: Mapping[Axis, int]) -> list[Array]:
        """Returns the examples' values, repeated or cut to other sizes. Each index stays below its bound."""
        resized = []
        for index, values in enumerate(self.values):
            shape = [sizes.get(Axis(index, number), size) for number, size in enumerate(values.shape)]
            array = np.resize(values, shape)

            bound = self.integers[index].bound if index in self.integers else None
            bounds = [size for axis, size in sizes.items() if self.values[axis.input].shape[axis.number] == bound]
            resized.append(np.minimum(array, min(bounds) - 1, dtype=np.int64).astype(array.dtype) if bounds else array)
        return resized

    def _measure(self, sizes: dict[Axis, int]) -> Shapes | None:
        return self.probe.shapes(self._resized(sizes))

    def _is_defined_with(self, others: list[Array], index: int, values: Array) -> bool:
        tensor = self.problem.tensors[index]
        if holds_floats(others[index]):
            values = to_array(converted(to_tensor(values.astype(np.float32), tensor), dtype_name(tensor)))
        return self.probe.is_defined_at([*others[:index], values, *others[index + 1 :]])

    def _find_integers(self) -> None:
        sizes = sorted({size for values in self.values for size in values.shape})
        for index, values in enumerate(self.values):
            if values.dtype.kind in "iu":
                self.integers[index] = integer_domain(
                    values,
                    sizes,
                    lambda trial, index=index: self._is_defined_with(self.values, index, trial),  # type: ignore[misc]
                )

    def _integer_suffix(self, index: int, dims: list[Dim]) -> str:
        """Returns the range of an input. Where that is not known to follow a dimension, no dimension falls below it."""
        integers = self.integers[index]
        ignores = "" if integers.ignored is None else f":ignores({integers.ignored})"

        indexed = [dim for dim in dims if dim.example == integers.bound]
        axes_of_that_size = sum(values.shape.count(integers.bound) for values in self.values)
        if len(indexed) == 1 and len(indexed[0].axes) == axes_of_that_size:
            return f"<{indexed[0].name}{ignores}"

        for dim in dims:
            if dim.example > integers.most > 1 or dim.example == integers.bound:
                dim.least = max(dim.least, -(-(integers.most + 1) // dim.step) * dim.step)
        return f"<({integers.bound}){ignores}" if integers.bound else f">={integers.least}<={integers.most}"

    def _input_text(self, index: int, dims: list[Dim], small: list[Array]) -> str:
        problem = self.problem
        values = self.values[index]
        names = {axis: dim.name for dim in dims for axis in dim.axes}
        extents = ",".join(names.get(Axis(index, number), str(size)) for number, size in enumerate(values.shape))

        dtype = DTYPE_OF_ARRAY[values.dtype]
        text = f"[{extents}]" + ("" if dtype == problem.dtype else f":{dtype}")
        if index in self.integers:
            return text + self._integer_suffix(index, dims)
        if dtype in ("bool", *EIGHT_BITS):
            return text + ":mask" * (dtype == "bool")

        is_constant = problem.declares_gradients and not problem.tensors[index].requires_grad
        domain = float_domain(values, small[index].shape, lambda trial: self._is_defined_with(small, index, trial))
        return text + domain + ":const" * is_constant

    def _output_text(self, extents: list[str], output: Any) -> str:
        dtype = secant_dtype(output) or ("bool" if dtype_name(output) == "bool" else "i64")
        return f"[{','.join(extents)}]" + ("" if dtype == self.problem.dtype else f":{dtype}")

    def run(self, outputs: list[tuple[str, Any]], names_of_sizes: Mapping[int, str]) -> None:
        problem = self.problem
        self._find_integers()
        dims = find_dims([values.shape for values in self.values], self._fixed_sizes(), self._measure)

        spare_names = (name for name in DIM_NAMES + DIM_NAMES.upper() if name not in names_of_sizes.values())
        for dim in dims:
            is_alone = sum(other.example == dim.example for other in dims) == 1
            dim.name = names_of_sizes[dim.example] if is_alone and dim.example in names_of_sizes else next(spare_names)

        extents = fit_extents(dims, self._measure)
        if extents is None:
            raise CannotCheckError("it has no output with elements to check, or one that is empty")

        small = self._resized(sizes_of_axes(dims, [dim.size for dim in dims]))
        problem.input_texts = [self._input_text(index, dims, small) for index in range(len(self.values))]
        problem.output_texts = [self._output_text(of_one, output) for of_one, (_, output) in zip(extents, outputs)]
        problem.output_names = [name for name, _ in outputs[: len(extents)]]
        problem.limits = list(itertools.chain.from_iterable(dim.limits() for dim in dims))
        problem.example = {dim.name: dim.example for dim in dims}


def _run_example(subject: SweptSubject, values: list[Array]) -> list[tuple[str, Any]]:
    """Returns the outputs of floats, and then those of integers, with their names."""
    outputs = subject.forward(values) + subject.latest_integers
    if any(is_complex(output) or len(output.shape) > libsecant.MAX_RANK for _, output in outputs):
        raise TypeError(f"check() takes real tensors of up to {libsecant.MAX_RANK} axes; gradcheck() takes the others")
    return outputs


def infer(
    problem: ExampleProblem, target: Target, reference: Function | None, names_of_sizes: Mapping[int, str]
) -> None:
    """Gives a problem its signature. The target's outputs give the dtypes. An exception on the example is raised."""
    if not problem.tensors:
        raise ValueError("check() needs a tensor among the example inputs, other than sorted integers")

    subject = swept_subject(target, problem)
    subject.describe_inputs(problem.values, [False] * len(problem.values))
    try:
        outputs = _run_example(subject, problem.values)

        wide = None if reference is None else reference_for(subject, ReferenceChoice(reference))
        if wide is not None:
            wide.forward(problem.values)
        _Inference(problem, Probe(subject, wide)).run(outputs, names_of_sizes)
    finally:
        subject.restore()
