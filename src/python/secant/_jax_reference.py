"""A reference that is written in JAX."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Callable, Sequence
from typing import Any

from . import _library as libsecant
from ._arrays import Array, to_tensor
from ._functions import Function
from ._jax_rounding import evaluate_with_rounding
from ._jax_subject import jax_gradients
from ._reference import CannotImitateError, Reference
from ._rounding import Rounder
from ._subject import Subject, float_outputs, integer_outputs


def float64_enabled() -> contextlib.AbstractContextManager[Any]:
    """Returns a context in which float64 can be used. Outside one, JAX silently narrows it to float32."""
    jax = sys.modules["jax"]
    enable_x64 = jax.enable_x64 if hasattr(jax, "enable_x64") else jax.experimental.enable_x64
    context: contextlib.AbstractContextManager[Any] = enable_x64(True)
    return context


class JaxReference(Reference):
    """Takes its gradients from jax.vjp, and imitates rounding by tracing the function and running it step by step."""

    imitates_rounding = True

    def __init__(self, subject: Subject, function: Function) -> None:
        super().__init__(subject, function)
        self.jax = sys.modules["jax"]

        # Of the latest forward pass.
        self.inputs: list[Any] = []
        self.rounding: libsecant.Rounding | None = None

    def forward(self, values: Sequence[Array], rounding: libsecant.Rounding | None = None) -> None:
        self.rounding = rounding
        with float64_enabled():
            self.inputs = self._wide_inputs(values)
            self.latest_outputs, integers = self._run(self._outputs, self.inputs, self._is_narrow())
        self.latest_integers = [("output", tensor) for tensor in integers]

    def backward(self, upstream: Sequence[Array | None]) -> Sequence[Any]:
        count = len(self.inputs)

        def gradients(*arguments: Any) -> list[Any]:
            return jax_gradients(self.subject, self.function, arguments[:count], arguments[count:])

        with float64_enabled():
            douts = [
                self.jax.numpy.zeros_like(out) if dout is None else to_tensor(dout, out).astype(out.dtype)
                for out, dout in zip(self.latest_outputs, upstream)
            ]
            results: Sequence[Any] = self._run(gradients, self.inputs + douts, self._is_narrow() + [True] * len(douts))
        return results

    def _can_differentiate(self) -> bool:
        self.backward([None] * len(self.latest_outputs))
        return True

    def _outputs(self, *inputs: Any) -> tuple[list[Any], list[Any]]:
        """Returns the reference's tensors of floats, and its other tensors."""
        returned = self.subject.call(self.function, inputs)
        return [tensor for _, tensor in float_outputs(returned)], [tensor for _, tensor in integer_outputs(returned)]

    def _run(self, function: Callable[..., Any], arguments: list[Any], is_data: list[bool]) -> Any:
        """Calls a function, which errs if the latest forward pass was asked to. Not every function can be traced."""
        if self.rounding is None:
            return function(*arguments)

        try:
            return evaluate_with_rounding(function, arguments, is_data, Rounder(self.rounding))
        except Exception as error:
            raise CannotImitateError from error
