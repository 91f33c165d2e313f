"""Checking a subject: what gradcheck and assert_close have in common."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from . import _library as libsecant
from ._arrays import Array, is_jax, is_torch, to_array
from ._jax_reference import JaxReference
from ._kernel import Kernel, Settings
from ._reference import Reference
from ._result import Result, inconclusive, result_from_library
from ._signature import Signature, SignatureTensor
from ._subject import Function, Operand, Subject
from ._torch_reference import TorchReference
from ._trees import leaves

DECLARABLE_DTYPES = {"float32": "f32", "float16": "f16", "bfloat16": "bf16", "float8_e4m3fn": "f8e4m3"}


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


def precision_text(precision: object) -> str | None:
    """Returns a declared precision as the library reads it. It may also be a number, or a dtype of any framework."""
    if precision is None:
        return None

    name = str(getattr(precision, "__name__", precision)).removeprefix("torch.")
    return DECLARABLE_DTYPES.get(name, name)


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


def _reference_for(subject: Subject, function: Function) -> Reference:
    """Returns the reference in the framework of the user's tensors."""
    tensors = leaves(subject.arguments) + [operand.tensor for operand in subject.inputs] + subject.latest_outputs
    if any(is_torch(tensor) for tensor in tensors):
        return TorchReference(subject, function)
    if any(is_jax(tensor) for tensor in tensors):
        return JaxReference(subject, function)
    return Reference(subject, function)


def _output_operands(subject: Subject, floats: list[tuple[str, Any]], reference: Reference | None) -> list[Operand]:
    """Returns the outputs of floats, and after them those of integers, if the reference has them too.

    An output takes an upstream gradient if it does in the reference, even if the function has detached it.
    """
    operands = []
    for index, (name, tensor) in enumerate(floats):
        has_true_gradient = reference is not None and reference.output_has_gradient(index)
        operands.append(Operand(name, tensor, subject.output_has_gradient(index) or has_true_gradient))

    if reference is not None and len(reference.latest_integers) == len(subject.latest_integers):
        operands += [Operand(name, tensor, has_gradient=False) for name, tensor in subject.latest_integers]
    return operands


def _with_unchecked_named(result: Result, subject: Subject, outputs: list[Operand], has_reference: bool) -> Result:
    """Returns a pass that names the outputs which were left out, so that it does not seem to vouch for them."""
    if has_reference:
        checked = {operand.name for operand in outputs}
        notes = [f"{name} is not in the reference" for name, _ in subject.latest_integers if name not in checked]
    else:
        notes = [f"{operand.name} has no gradient" for operand in outputs if not operand.has_gradient]

    if not result or not notes:
        return result
    return dataclasses.replace(result, message=f"{result.message}; not checked: {', '.join(notes)}")


def _check_signatures(
    subject: Subject,
    function_name: str,
    original_values: list[Array],
    output_operands: list[Operand],
    reference: Reference | None,
    settings: Settings,
) -> Result:
    """Has the library check every input, in as many calls as that takes."""
    inputs = _tensors_to_check(subject.inputs, has_reference=reference is not None)
    outputs = _tensors_to_check(output_operands, has_reference=reference is not None)
    if not inputs:
        return inconclusive(function_name, "it has no input with elements to check")
    if not outputs:
        return inconclusive(function_name, "it has no output with elements to check")

    results = []
    for signature in _signatures(inputs, outputs, function_name):
        found = Kernel(subject, signature, original_values, reference).check(settings)
        result = result_from_library(found, signature, function_name, settings.precision)
        if result.verdict == "fail":
            return result
        results.append(result)
    return _weakest(results)


def _check(subject: Subject, function_name: str, reference_function: Function | None, settings: Settings) -> Result:
    """Does the work of `check_subject`, and may leave the user's tensors changed."""
    # A subject that is called has its tensors written to, so their values need a copy.
    keep = np.asarray if subject.is_computed else np.array
    original_values: list[Array] = [keep(to_array(operand.tensor), order="C") for operand in subject.inputs]
    floats = subject.forward(original_values)

    reference = None
    if reference_function is not None:
        reference = _reference_for(subject, reference_function)
        reference.try_out(original_values)

    outputs = _output_operands(subject, floats, reference)
    if subject.is_computed and len(outputs) < len(floats) + len(subject.latest_integers):
        return inconclusive(function_name, "the reference does not have the same outputs of integers")

    result = _check_signatures(subject, function_name, original_values, outputs, reference, settings)
    return _with_unchecked_named(result, subject, outputs, has_reference=reference is not None)


def check_subject(subject: Subject, function_name: str, reference: Function | None, settings: Settings) -> Result:
    """Checks a subject at the user's inputs, and leaves the user's tensors as they were."""
    # A missing library is reported before the user's function runs.
    libsecant.load()

    try:
        return _check(subject, function_name, reference, settings)
    finally:
        subject.restore()
