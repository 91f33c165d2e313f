"""secant.assert_close."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ._arrays import Array
from ._check import as_arguments, check_subject, name_of, precision_text
from ._kernel import Settings
from ._result import CheckError, Result
from ._subject import Function, Operand, Subject


class _ComputedSubject(Subject):
    """Outputs that were computed before the check, and stay the same whatever the inputs. They have no gradient."""

    is_computed = True

    def __init__(self, actual: Any, reference: Function, arguments: tuple[Any, ...]) -> None:
        super().__init__(reference, arguments)
        self.actual = actual

        # A signature needs an input, and a model may take nothing but token ids.
        if not self.inputs:
            self.inputs.append(Operand("unused", np.ones(1), has_gradient=False))

    def input_has_gradient(self, tensor: Any) -> bool:
        return False

    def output_has_gradient(self, index: int) -> bool:
        return False

    def forward(self, values: Sequence[Array]) -> list[tuple[str, Any]]:
        return self.take_outputs(self.actual)


def assert_close(actual: Any, reference_fn: Callable[..., Any], inputs: Any, *, precision: Any = None) -> Result:
    """Raises CheckError unless `actual` equals `reference_fn(*inputs)` within the error that rounding could cause.

    Args:
        actual: A tensor that was computed from the inputs, or several, which may be nested.
        reference_fn: The function that should give the same. It is called with the inputs in float64, and a few more
            times to measure the effect of rounding.
        inputs: A tuple or a list of its arguments, or a single argument.
        precision: The narrowest arithmetic that went into `actual`, as "bf16" for autocast, or its relative accuracy,
            as "1e-6".
    """
    subject = _ComputedSubject(actual, reference_fn, as_arguments(inputs))
    settings = Settings(precision=precision_text(precision))

    result = check_subject(subject, name_of(reference_fn), reference_fn, settings)
    if not result:
        raise CheckError(result)
    return result
