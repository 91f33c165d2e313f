"""secant.assert_close."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ._arrays import Array, is_float_tensor, is_tensor, to_array, to_float64
from ._check import as_arguments, check_subject, name_of
from ._result import CheckError, Result, inconclusive
from ._subject import Function, Subject, float_outputs
from ._trees import leaves


class _ComputedSubject(Subject):
    """Outputs that were computed before the check, and stay the same whatever the inputs. They have no gradient."""

    def __init__(self, actual: Any, reference: Function, arguments: tuple[Any, ...]) -> None:
        super().__init__(reference, arguments)
        self.actual = actual

    def input_has_gradient(self, tensor: Any) -> bool:
        return False

    def output_has_gradient(self, index: int) -> bool:
        return False

    def forward(self, values: Sequence[Array]) -> list[tuple[str, Any]]:
        outputs = float_outputs(self.actual)
        self.latest_outputs = [tensor for _, tensor in outputs]
        return outputs


def _with_float_input(reference: Function, arguments: tuple[Any, ...]) -> tuple[Function, tuple[Any, ...]]:
    """Returns a reference and its arguments with at least one tensor of floats, since a signature needs an input."""
    if any(is_float_tensor(leaf) for leaf in leaves(arguments)):
        return reference, arguments

    def reference_with_unused_input(unused: Any) -> Any:
        return reference(*arguments)

    return reference_with_unused_input, (np.ones(1),)


def _exact_outputs(returned: Any) -> list[Array]:
    """Returns the values of the tensors that hold no floats, such as indices, in what a function returned."""
    return [to_array(leaf) for leaf in leaves(returned) if is_tensor(leaf) and not is_float_tensor(leaf)]


def _exact_outputs_agree(subject: _ComputedSubject, reference: Function) -> bool:
    """Returns whether the outputs that hold no floats, which the library does not see, equal the reference's."""
    actual = _exact_outputs(subject.actual)
    if not actual:
        return True

    values = [to_float64(to_array(operand.tensor)) for operand in subject.inputs]
    expected = _exact_outputs(subject.call_reference(reference, values))
    return len(actual) == len(expected) and all(np.array_equal(a, b) for a, b in zip(actual, expected))


def assert_close(actual: Any, reference_fn: Callable[..., Any], inputs: Any) -> Result:
    """Raises CheckError unless `actual` equals `reference_fn(*inputs)` within the error that rounding could cause.

    Args:
        actual: A tensor that was computed from the inputs, or several, which may be nested.
        reference_fn: The function that should give the same. It is called with the inputs in float64, and with small
            changes to them, which measure the effect of rounding.
        inputs: A tuple or a list of its arguments, or a single argument.
    """
    function_name = name_of(reference_fn)
    reference, arguments = _with_float_input(reference_fn, as_arguments(inputs))
    subject = _ComputedSubject(actual, reference, arguments)

    result = check_subject(subject, function_name, reference)
    if result and not _exact_outputs_agree(subject, reference):
        reason = "the outputs that are not floats differ from the reference's, which only a near tie would excuse"
        result = inconclusive(function_name, reason)

    if not result:
        raise CheckError(result)
    return result
