"""Checking a subject at the user's own inputs: what gradcheck and assert_close have in common."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from . import _library as libsecant
from ._arrays import Array, can_have_gradient, to_array
from ._faults import CannotCheckError
from ._kernel import Kernel
from ._reference import Reference
from ._references import ReferenceChoice, reference_for
from ._result import (
    Result,
    inconclusive,
    is_unrepeatable_output,
    result_from_library,
    title_of,
    weakest,
    with_lines,
    with_remark,
)
from ._settings import Settings
from ._signature import Signature, SignatureTensor
from ._subject import Operand, Subject
from ._triton import watching_interpreter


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


def _result(found: libsecant.Result, signature: Signature, function_name: str, settings: Settings) -> Result:
    """Returns the result for what the library found, or raises RuntimeError if it could not make the check."""
    if found.verdict == libsecant.Verdict.ERROR:
        raise RuntimeError(f"Secant could not check {function_name}: {libsecant.decoded(found.message)}")
    title = title_of(function_name, signature.dtype, settings.precision, found)

    # An output that changes from call to call more likely comes from dropout than from a fault.
    if is_unrepeatable_output(found):
        advice = "seed the function inside, or put the module in eval(); else it is a race"
        return inconclusive(title, f"{libsecant.decoded(found.summary)}: {advice}")
    return result_from_library(found, title, signature.names())


def _output_operands(subject: Subject, floats: list[tuple[str, Any]], reference: Reference | None) -> list[Operand]:
    """Returns the outputs of floats, and after them those of integers, if the reference has them too.

    An output takes an upstream gradient if it does in the reference, even if the function has detached it.
    """
    operands = []
    for index, (name, tensor) in enumerate(floats):
        has_true_gradient = reference is not None and reference.output_has_gradient(index)
        has_gradient = subject.output_has_gradient(index) or has_true_gradient
        operands.append(Operand(name, tensor, has_gradient and can_have_gradient(tensor)))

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
    return with_remark(result, f"not checked: {', '.join(notes)}")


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
        result = _result(found, signature, function_name, settings)
        if result.verdict == "fail":
            return result
        results.append(result)
    return weakest(results)


def _check(subject: Subject, function_name: str, choice: ReferenceChoice | None, settings: Settings) -> Result:
    """Does the work of `check_subject`, and may leave the user's tensors changed."""
    # A subject that is called has its tensors written to, so their values need a copy.
    keep = np.asarray if subject.is_computed else np.array
    original_values: list[Array] = [keep(to_array(operand.tensor), order="C") for operand in subject.inputs]
    floats = subject.forward(original_values)

    reference = None
    if choice is not None:
        reference = reference_for(subject, choice)
        reference.try_out(original_values)

    outputs = _output_operands(subject, floats, reference)
    if subject.is_computed and len(outputs) < len(floats) + len(subject.latest_integers):
        return inconclusive(function_name, "the reference does not have the same outputs of integers")

    result = _check_signatures(subject, function_name, original_values, outputs, reference, settings)
    if result.verdict == "fail" and reference is not None:
        return with_lines(result, [reference.note()])
    return _with_unchecked_named(result, subject, outputs, has_reference=reference is not None)


def check_subject(
    subject: Subject, function_name: str, reference: ReferenceChoice | None, settings: Settings
) -> Result:
    """Checks a subject at the user's inputs, and leaves the user's tensors as they were."""
    # A missing library is reported before the user's function runs.
    libsecant.load()

    try:
        with watching_interpreter():
            return _check(subject, function_name, reference, settings)
    except CannotCheckError as error:
        return inconclusive(function_name, str(error))
    finally:
        subject.restore()
