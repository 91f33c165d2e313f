"""The user's reference, as a forward and perhaps a backward pass in float64.

This is the part that all frameworks share, and all that NumPy needs: libsecant measures the rounding of such a
reference from outside. PyTorch and JAX have subclasses, which add autograd and imitate rounding themselves.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from . import _library as libsecant
from ._arrays import EIGHT_BITS, SIXTEEN_BITS, Array, holds_floats, secant_dtype, to_float64, to_tensor
from ._functions import Function
from ._subject import Subject, float_outputs, integer_outputs


class CannotImitateError(Exception):
    """The operations of a reference cannot be followed, so it cannot be made to round as a kernel would."""


def require_wider(expected: Any, kernel_dtype: str) -> None:
    """Raises TypeError unless a reference's output is in float64, or at least wider than the kernel's."""
    dtype = secant_dtype(expected)
    is_wider = dtype == "f32" and kernel_dtype in SIXTEEN_BITS + EIGHT_BITS
    is_quantised = dtype in EIGHT_BITS and dtype == kernel_dtype
    if dtype not in (None, "f64") and not is_wider and not is_quantised:
        raise TypeError(
            "the reference must compute in float64: it is given float64, and returned a narrower type."
            " If its own code casts to float32, cast its result back to accept that rounding"
        )


class Reference:
    """Calls a reference on a subject's arguments, with float64 in place of its tensors of floats."""

    imitates_rounding = False

    def __init__(self, subject: Subject, function: Function) -> None:
        self.subject = subject
        self.function = function
        self.has_backward = False

        # What its floats are given in. A 16-bit function that is its own reference may reach only float32.
        self.dtype = "float64"

        # What the latest forward pass returned, as in a subject.
        self.latest_outputs: list[Any] = []
        self.latest_integers: list[tuple[str, Any]] = []

    def try_out(self, values: Sequence[Array]) -> None:
        """Finds out what a check must know beforehand: whether autograd works, and which outputs there are.

        A reference may be costly, so it is not called if neither matters.
        """
        if any(operand.has_gradient for operand in self.subject.inputs):
            self.has_backward = True
            try:
                self.forward(values)
                self.has_backward = self._can_differentiate()
            except Exception:
                self.has_backward = False

        if self.subject.latest_integers and not self.has_backward:
            self.forward(values)

    def note(self) -> str | None:
        """Returns a line on how the reference was called, if that could explain a failure."""
        return None

    def output_has_gradient(self, index: int) -> bool:
        """Returns whether autograd is known to track one of `latest_outputs`."""
        return False

    def forward(self, values: Sequence[Array], rounding: libsecant.Rounding | None = None) -> None:
        """Runs the reference with an array of values for each input: exactly, or erring as a kernel might."""
        self._take_outputs(self.subject.call(self.function, self._wide_inputs(values)))

    def backward(self, upstream: Sequence[Array | None]) -> Sequence[Any]:
        """Does what a subject's `backward` does, given arrays, and rounds as the latest forward pass did."""
        raise NotImplementedError

    def _can_differentiate(self) -> bool:
        """Returns whether `backward` works after the latest forward pass, or raises what it raises."""
        return False

    def _wide_inputs(self, values: Sequence[Array]) -> list[Any]:
        arrays = [
            to_float64(array).astype(self.dtype, copy=False) if holds_floats(array) else array for array in values
        ]
        return [to_tensor(array, operand.tensor) for array, operand in zip(arrays, self.subject.inputs)]

    def _take_outputs(self, returned: Any) -> None:
        self.latest_outputs = [tensor for _, tensor in float_outputs(returned)]
        self.latest_integers = integer_outputs(returned)

    def _is_narrow(self) -> list[bool]:
        """Returns for each input whether it is data, which a kernel that keeps narrow values would keep narrow.

        Beside 16-bit inputs, a wider one is taken to be wide for a reason, as the frequencies of a rotation are.
        """
        has_16_bits = [secant_dtype(operand.tensor) in SIXTEEN_BITS for operand in self.subject.inputs]
        return has_16_bits if any(has_16_bits) else [True] * len(has_16_bits)
