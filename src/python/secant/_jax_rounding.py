"""Makes a JAX function in float64 err as a correct kernel might, by tracing it and running one primitive at a time.

The operands of each primitive are rounded, and a sum gets the error that it has when it is taken term by term, as in
_torch_rounding.py. What happens inside a factorisation, an FFT or a while loop is not seen.
"""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ._arrays import Array
from ._rounding import Rounder, as_rows

# Primitives that pick elements from a table, whose results are data even if the table is a constant.
LOOKUPS = {"gather"}

# Primitives that only move values.
MOVES = LOOKUPS | {
    "broadcast_in_dim",
    "concatenate",
    "convert_element_type",
    "dynamic_slice",
    "dynamic_update_slice",
    "pad",
    "reshape",
    "rev",
    "slice",
    "squeeze",
    "transpose",
}

# Primitives that only call a function, and the parameter that holds it.
CALLS = {
    "jit": "jaxpr",
    "pjit": "jaxpr",
    "closed_call": "call_jaxpr",
    "custom_jvp_call": "call_jaxpr",
    "custom_vjp_call": "call_jaxpr",
    "checkpoint": "jaxpr",
    "remat2": "jaxpr",
}


class _Value(NamedTuple):
    array: Any
    is_data: bool  # only data is rounded to the narrow type, and whatever meets it


def _is_real(array: Any) -> bool:
    return getattr(array, "dtype", None) in (np.float64, np.float32)


def _as_matrices(operand: Array, batch_axes: Sequence[int], summed_axes: Sequence[int]) -> Array:
    """Returns an operand of dot_general as [batch, other, summed]."""
    other_axes = [axis for axis in range(operand.ndim) if axis not in (*batch_axes, *summed_axes)]
    groups = (batch_axes, other_axes, summed_axes)
    shape = [math.prod(operand.shape[axis] for axis in group) for group in groups]
    return operand.transpose([*batch_axes, *other_axes, *summed_axes]).reshape(shape)


def _errors_of_dot(rounder: Rounder, operands: list[Array], result: Array, params: dict[str, Any]) -> Array:
    (left_summed, right_summed), (left_batch, right_batch) = params["dimension_numbers"]
    left = _as_matrices(operands[0], left_batch, left_summed)
    right = _as_matrices(operands[1], right_batch, right_summed).swapaxes(1, 2)
    return rounder.errors_of_products(left, right, result.reshape(left.shape[0], left.shape[1], right.shape[2]))


def _errors_of_sum(rounder: Rounder, operands: list[Array], result: Array, params: dict[str, Any]) -> Array:
    return rounder.errors_of_row_sums(as_rows(operands[0], params["axes"]))


def _errors_of_cumsum(rounder: Rounder, operands: list[Array], result: Array, params: dict[str, Any]) -> Array:
    if params["reverse"]:
        flipped = np.flip(operands[0], params["axis"])
        return np.flip(rounder.errors_of_cumulative_sums(flipped, params["axis"]), params["axis"])
    return rounder.errors_of_cumulative_sums(operands[0], params["axis"])


def _errors_of_convolution(rounder: Rounder, operands: list[Array], result: Array, params: dict[str, Any]) -> Array:
    filters = operands[1].shape[params["dimension_numbers"].rhs_spec[0]]
    return rounder.errors_of_scattered_products(operands, operands[1].size // filters, result)


SUMS: dict[str, Callable[[Rounder, list[Array], Array, dict[str, Any]], Array]] = {
    "dot_general": _errors_of_dot,
    "reduce_sum": _errors_of_sum,
    "cumsum": _errors_of_cumsum,
    "conv_general_dilated": _errors_of_convolution,
}


class _Interpreter:
    """Runs a jaxpr with a rounder's errors."""

    def __init__(self, rounder: Rounder) -> None:
        self.rounder = rounder
        self.jax = sys.modules["jax"]

    def run(self, closed: Any, arguments: Sequence[_Value]) -> list[_Value]:
        jaxpr = getattr(closed, "jaxpr", closed)
        values = dict(zip(jaxpr.invars, arguments))
        for variable, constant in zip(jaxpr.constvars, getattr(closed, "consts", ())):
            values[variable] = _Value(constant, is_data=False)

        def value_of(atom: Any) -> _Value:
            is_literal = hasattr(atom, "val")
            return _Value(atom.val, is_data=False) if is_literal else values[atom]

        for equation in jaxpr.eqns:
            values.update(zip(equation.outvars, self._apply(equation, [value_of(atom) for atom in equation.invars])))
        return [value_of(atom) for atom in jaxpr.outvars]

    def _apply(self, equation: Any, operands: list[_Value]) -> list[_Value]:
        name = equation.primitive.name
        if name in CALLS:
            return self.run(equation.params[CALLS[name]], operands)
        if name == "scan":
            return self._scan(equation.params, operands)

        has_data = name in LOOKUPS or any(operand.is_data for operand in operands)
        arrays = [operand.array if name in MOVES else self._rounded(operand.array, has_data) for operand in operands]
        returned = equation.primitive.bind(*arrays, **equation.params)
        results = list(returned) if equation.primitive.multiple_results else [returned]

        if name in SUMS and all(_is_real(array) and array.size for array in (*arrays, returned)):
            sums = np.atleast_1d(np.asarray(returned, np.float64))
            errors = SUMS[name](self.rounder, [np.asarray(a, np.float64) for a in arrays], sums, equation.params)
            results = [returned + errors.reshape(returned.shape).astype(returned.dtype)]
        return [_Value(result, has_data) for result in results]

    def _rounded(self, array: Any, has_data: bool) -> Any:
        if not _is_real(array):
            return array

        values = np.atleast_1d(np.asarray(array, np.float64))
        if has_data and self.rounder.storage > 0:
            values = self.rounder.stored(values)
        return self.jax.numpy.asarray(self.rounder.computed(values).reshape(np.shape(array)), array.dtype)

    def _scan(self, params: dict[str, Any], operands: list[_Value]) -> list[_Value]:
        """Runs a loop step by step, since a recurrence is where roundings pile up."""
        constants = operands[: params["num_consts"]]
        carried = operands[len(constants) : len(constants) + params["num_carry"]]
        scanned = operands[len(constants) + len(carried) :]
        order = slice(None, None, -1 if params["reverse"] else 1)

        of_each_step = []
        for step in range(params["length"])[order]:
            slices = [value._replace(array=value.array[step]) for value in scanned]
            results = self.run(params["jaxpr"], constants + carried + slices)
            carried = results[: len(carried)]
            of_each_step.append(results[len(carried) :])

        stacked = [
            _Value(self.jax.numpy.stack([value.array for value in column]), any(value.is_data for value in column))
            for column in zip(*of_each_step[order])
        ]
        return carried + stacked


def evaluate_with_rounding(
    function: Callable[..., Any], arguments: list[Any], is_data: list[bool], rounder: Rounder
) -> Any:
    """Returns `function(*arguments)`, with a rounder's errors. `is_data` has an entry for each argument."""
    jax = sys.modules["jax"]
    jaxpr, shapes = jax.make_jaxpr(function, return_shape=True)(*arguments)

    results = _Interpreter(rounder).run(jaxpr, list(map(_Value, arguments, is_data)))
    return jax.tree.unflatten(jax.tree.structure(shapes), [jax.numpy.asarray(value.array) for value in results])
