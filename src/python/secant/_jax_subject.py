"""A function written in JAX."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import Any

from ._arrays import is_float_tensor
from ._subject import Function, Subject, float_outputs
from ._trees import map_leaves


class JaxSubject(Subject):
    """Takes its gradients from jax.vjp. NumPy's arrays of floats among the arguments become JAX's."""

    def __init__(self, function: Function, arguments: tuple[Any, ...]) -> None:
        self.jax = sys.modules["jax"]

        def to_jax(leaf: Any) -> Any:
            return self.jax.numpy.asarray(leaf) if is_float_tensor(leaf) else leaf

        super().__init__(function, map_leaves(to_jax, arguments))

    def backward(self, upstream: Sequence[Any]) -> Sequence[Any]:
        def flat_function(*inputs: Any) -> list[Any]:
            return [tensor for _, tensor in float_outputs(self.call(self.function, inputs))]

        outputs, pullback = self.jax.vjp(flat_function, *self.latest_inputs)

        # JAX's gradient of a complex number is the conjugate of the gradients of its real and imaginary parts.
        douts = [
            self.jax.numpy.zeros_like(out) if dout is None else dout.conj() for out, dout in zip(outputs, upstream)
        ]
        return [gradient.conj() for gradient in pullback(douts)]
