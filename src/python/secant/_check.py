"""Checking a subject: what gradcheck and assert_close have in common."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from . import _library as libsecant
from ._arrays import to_array
from ._kernel import Kernel
from ._result import Result, inconclusive, result_from_library
from ._signature import Signature, SignatureTensor
from ._subject import Function, Operand, Subject


def as_arguments(inputs: Any) -> tuple[Any, ...]:
    """Returns a function's arguments, from a tuple or a list of them or from a single one."""
    if isinstance(inputs, (tuple, list)):
        return tuple(inputs)
    return (inputs,)


def name_of(function: object) -> str:
    """Returns what a report calls a function. A class method, such as an autograd.Function's apply, is its class."""
    owner = getattr(function, "__self__", None)
    named = owner if isinstance(owner, type) else function
    return str(getattr(named, "__name__", type(function).__name__))


def _tensors_to_check(operands: Sequence[Operand], has_reference: bool) -> list[SignatureTensor]:
    """Returns the operands that the library is to see. Without a reference, only those with a gradient matter."""
    tensors = []
    for index, operand in enumerate(operands):
        has_elements = math.prod(operand.tensor.shape) > 0
        if has_elements and (operand.has_gradient or has_reference):
            tensors.append(SignatureTensor(operand, index))
    return tensors


def _signatures(inputs: list[SignatureTensor], outputs: list[SignatureTensor], function_name: str) -> list[Signature]:
    """Divides the inputs among as many signatures as they need, each with all the outputs."""
    most_inputs = libsecant.MAX_TENSORS - len(outputs)
    if most_inputs < 1:
        raise ValueError(f"{function_name} has {len(outputs)} outputs, and Secant takes {libsecant.MAX_TENSORS - 1}")
    return [Signature(inputs[first : first + most_inputs], outputs) for first in range(0, len(inputs), most_inputs)]


def _weakest(results: list[Result]) -> Result:
    """Returns the result with the worst resolution, among the inconclusive ones if there are any."""
    not_passed = [result for result in results if not result]
    return max(not_passed or results, key=lambda result: result.resolution)


def _check(subject: Subject, function_name: str, reference: Function | None, seed: int, thorough: bool) -> Result:
    """Does the work of `check_subject`, and may leave the user's tensors changed."""
    original_values = [to_array(operand.tensor).copy() for operand in subject.inputs]
    output_operands = [
        Operand(name, tensor, subject.output_has_gradient(index))
        for index, (name, tensor) in enumerate(subject.forward(original_values))
    ]

    inputs = _tensors_to_check(subject.inputs, has_reference=reference is not None)
    outputs = _tensors_to_check(output_operands, has_reference=reference is not None)
    if not inputs:
        return inconclusive(function_name, "it has no input with elements to check")
    if not outputs:
        return inconclusive(function_name, "it has no output with elements to check")

    results = []
    for signature in _signatures(inputs, outputs, function_name):
        found = Kernel(subject, signature, original_values, reference).check(seed, thorough)
        result = result_from_library(found, signature, function_name)
        if result.verdict == "fail":
            return result
        results.append(result)
    return _weakest(results)


def check_subject(
    subject: Subject, function_name: str, reference: Function | None, *, seed: int = 1, thorough: bool = False
) -> Result:
    """Checks a subject at the user's inputs, and leaves the user's tensors as they were."""
    # A missing library is reported before the user's function runs.
    libsecant.load()

    try:
        return _check(subject, function_name, reference, seed, thorough)
    finally:
        subject.restore()
