"""secant.assert_close."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from ._arrays import Array
from ._functions import Arguments, Function, as_arguments, name_of
from ._given_inputs import check_subject
from ._references import ReferenceChoice
from ._result import Result
from ._settings import Settings, conclude, settings_from
from ._subject import Operand, Subject

__tracebackhide__ = True


class _ComputedSubject(Subject):
    """Outputs that were computed before the check, and stay the same whatever the inputs. They have no gradient."""

    is_computed = True

    def __init__(self, actual: Any, reference: Function, arguments: Arguments) -> None:
        super().__init__(reference, arguments)
        self.actual = actual
        self.module = None  # the reference keeps its own parameters

        # A signature needs an input, and a model may take nothing but token ids.
        if not self.inputs:
            self.inputs.append(Operand("unused", np.ones(1), has_gradient=False))

    def input_has_gradient(self, name: str, tensor: Any) -> bool:
        return False

    def output_has_gradient(self, index: int) -> bool:
        return False

    def forward(self, values: Sequence[Array]) -> list[tuple[str, Any]]:
        return self.take_outputs(self.actual)


class _NamedSubject(_ComputedSubject):
    """Its outputs are a dict, whose keys are their whole names."""

    def take_outputs(self, returned: Any) -> list[tuple[str, Any]]:
        outputs = [(name.removeprefix("output."), tensor) for name, tensor in super().take_outputs(returned)]
        self.latest_integers = [(name.removeprefix("output."), tensor) for name, tensor in self.latest_integers]
        return outputs


def judge_computed(
    actual: dict[str, Any], reference: Function, inputs: dict[str, Any], title: str, precision: str | None, seed: int
) -> Result:
    """Returns the result for tensors that should equal `reference(inputs)`, which has the same keys."""
    subject = _NamedSubject(actual, reference, Arguments((inputs,), {}))
    return check_subject(subject, title, ReferenceChoice(reference), Settings(seed=seed, precision=precision))


def assert_close(
    actual: Any,
    reference_fn: Callable[..., Any],
    inputs: Any,
    *,
    precision: Any = None,
    kwargs: Mapping[str, Any] | None = None,
) -> Result:
    """Raises CheckError unless `actual` equals `reference_fn(*inputs)` within the error that rounding could cause.

    Args:
        actual: A tensor that was computed from the inputs, or several, which may be nested.
        reference_fn: The function that should give the same. It is called with the inputs in float64, and a few more
            times to measure the effect of rounding.
        inputs: A tuple or a list of its arguments, or a single argument.
        precision: The narrowest arithmetic that went into `actual`, as "bf16" for autocast, or its relative accuracy,
            as "1e-6".
        kwargs: The keyword arguments of `reference_fn`.
    """
    subject = _ComputedSubject(actual, reference_fn, as_arguments(inputs, kwargs))
    settings = settings_from(seed=None, thorough=False, precision=precision)

    result = check_subject(subject, name_of(reference_fn), ReferenceChoice(reference_fn), settings)
    return conclude(result, raise_exception=True)
