"""Infers the signature for example inputs, by calling the function on variations of them."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from .._arrays import (
    ARRAY_DTYPES,
    EIGHT_BITS,
    Array,
    converted,
    dtype_name,
    holds_floats,
    is_tensor,
    secant_dtype,
    to_array,
    to_float64,
    to_tensor,
)
from .._faults import CannotCheckError, described
from .._functions import Function
from .._reference import Reference
from .._references import ReferenceChoice, reference_for
from .._torch_modules import keeping_attributes
from .domains import Integers, float_domain, integer_domain
from .examples import ExampleProblem, require_sweepable
from .extents import fit_extents
from .free_dims import Axis, Dim, find_dims, sizes_of_axes
from .probe import Probe, Shapes
from .subjects import SweptSubject, Target, swept_subject

DIM_NAMES = "mnkdhwpq"

# The standard deviation of values that any usual clamp changes.
WIDE_SCALE = 1000

# From the dtypes of arrays to Secant's names.
DTYPE_OF_ARRAY = {dtype: name for name, dtype in ARRAY_DTYPES.items()}


class _Output(NamedTuple):
    name: str
    dtype: str
    is_constant: bool = False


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
            if not holds_floats(values) and values.dtype != bool:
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

    def _output_text(self, extents: list[str], output: _Output) -> str:
        dtype = "" if output.dtype == self.problem.dtype else f":{output.dtype}"
        return f"[{','.join(extents)}]{dtype}" + ":const" * output.is_constant

    def run(self, outputs: list[_Output], names_of_sizes: Mapping[int, str]) -> None:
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
        problem.output_texts = [self._output_text(of_one, output) for of_one, output in zip(extents, outputs)]
        problem.output_names = [output.name for output in outputs]
        problem.limits = list(itertools.chain.from_iterable(dim.limits() for dim in dims))
        problem.example = {dim.name: dim.example for dim in dims}


def _dtype_of_output(tensor: Any) -> str:
    require_sweepable(tensor)
    return secant_dtype(tensor) or ("bool" if dtype_name(tensor) == "bool" else "i64")


def _changed_by(reference: Reference, problem: ExampleProblem, values: list[Array]) -> set[int]:
    """Returns which of the compared inputs the reference changes, when it is given some values."""
    reference.forward(values)
    left = zip(problem.compared_inputs, reference.latest_outputs[problem.returned_floats :])
    return {k for k, tensor in left if not np.array_equal(to_array(tensor), to_float64(values[k]), equal_nan=True)}


def _settle_compared_inputs(reference: Reference, problem: ExampleProblem) -> None:
    """Has each input of floats compared that `mutates` declares, if the reference overwrites it too."""
    problem.returned_floats = len(reference.latest_outputs)
    problem.compared_inputs = [index for index in problem.mutated_inputs if holds_floats(problem.values[index])]
    if not problem.compared_inputs:
        return

    # A clamp, or a step with a gradient of zero, leaves the example as it was. The reference may refuse other values.
    generator = np.random.default_rng(1)
    scattered = [
        generator.normal(0, WIDE_SCALE, values.shape) if holds_floats(values) else values for values in problem.values
    ]
    changed = _changed_by(reference, problem, problem.values)
    with contextlib.suppress(Exception):
        changed |= _changed_by(reference, problem, scattered)
    problem.compared_inputs = sorted(changed)


def _as_many(outputs: list[_Output], dtypes: list[str], first_number: int) -> list[_Output]:
    """Returns one output for each of the reference's, so that one which the function leaves out is missed."""
    missing = [_Output(f"output{first_number + k}", dtype) for k, dtype in enumerate(dtypes)]
    return outputs[: len(dtypes)] + missing[len(outputs) :]


def _outputs_of_example(subject: SweptSubject, reference: Reference | None, problem: ExampleProblem) -> list[_Output]:
    """Returns the outputs of floats, and then those of integers. It sets which inputs are among them."""
    floats = [_Output(name, _dtype_of_output(tensor)) for name, tensor in subject.forward(problem.values)]
    integers = [_Output(name, _dtype_of_output(tensor)) for name, tensor in subject.latest_integers]
    if reference is None:
        return floats + integers

    try:
        reference.forward(problem.values)
    except Exception as error:
        raise TypeError(f"the reference is given the example in float64, and raised {described(error)}") from error

    floats = _as_many(floats, [problem.dtype] * len(reference.latest_outputs), 0)
    integers = _as_many(integers, [_dtype_of_output(tensor) for _, tensor in reference.latest_integers], len(floats))

    # Autograd does not see what a kernel writes, so the new values of an input take no upstream gradient.
    _settle_compared_inputs(reference, problem)
    for index in problem.compared_inputs:
        dtype = DTYPE_OF_ARRAY[problem.values[index].dtype]
        floats.append(_Output(f"the new {problem.input_names[index]}", dtype, is_constant=True))
    return floats + integers


def infer(
    problem: ExampleProblem, target: Target, reference: Function | None, names_of_sizes: Mapping[int, str]
) -> None:
    """Gives a problem its signature. The target's outputs give the dtypes. An exception on the example is raised."""
    if not problem.tensors:
        raise ValueError("check() needs a tensor among the example inputs, other than sorted integers")

    subject = swept_subject(target, problem)
    subject.describe_inputs(problem.values, [False] * len(problem.values))
    wide = None if reference is None else reference_for(subject, ReferenceChoice(reference))
    try:
        with keeping_attributes(subject.module):
            outputs = _outputs_of_example(subject, wide, problem)
            if not outputs:
                raise TypeError("it returns no tensor; to check what it overwrites, give a reference= that does so too")
            _Inference(problem, Probe(subject, wide)).run(outputs, names_of_sizes)
    finally:
        subject.restore()
