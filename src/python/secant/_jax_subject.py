"""A function written in JAX."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import Any

from ._arrays import is_float_tensor
from ._functions import Arguments, Function
from ._subject import Subject, float_outputs


def jax_gradients(subject: Subject, function: Function, inputs: Sequence[Any], upstream: Sequence[Any]) -> list[Any]:
    """Returns the gradient of each of a subject's inputs that has one, and None for the others."""
    jax = sys.modules["jax"]
    variables = {index: inputs[index] for index, operand in enumerate(subject.inputs) if operand.has_gradient}

    def of_variables(tensors: dict[int, Any]) -> list[Any]:
        all_inputs = [tensors.get(index, tensor) for index, tensor in enumerate(inputs)]
        return [tensor for _, tensor in float_outputs(subject.call(function, all_inputs))]

    outputs, pullback = jax.vjp(of_variables, variables)

    # JAX's gradient of a complex number is the conjugate of the gradients of its real and imaginary parts.
    douts = [
        jax.numpy.zeros_like(out) if dout is None else dout.conj().astype(out.dtype)
        for out, dout in zip(outputs, upstream)
    ]
    (gradients,) = pullback(douts)
    return [gradients[index].conj() if index in gradients else None for index in range(len(inputs))]


class JaxSubject(Subject):
    """Takes its gradients from jax.vjp. NumPy's arrays of floats among the arguments become JAX's."""

    def __init__(self, function: Function, arguments: Arguments) -> None:
        self.jax = sys.modules["jax"]

        def to_jax(leaf: Any) -> Any:
            return self.jax.numpy.asarray(leaf) if is_float_tensor(leaf) else leaf

        super().__init__(function, arguments.mapped(to_jax))

    def backward(self, upstream: Sequence[Any]) -> Sequence[Any]:
        return jax_gradients(self, self.function, self.latest_inputs, upstream)
