"""A function whose backward pass the user supplies, as one written in NumPy must."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ._arrays import is_float_tensor
from ._subject import Function, Subject
from ._trees import leaves


class VjpSubject(Subject):
    """Takes its gradients from `vjp(*arguments, *upstream_gradients)`."""

    merges_repeated_tensors = False

    def __init__(self, function: Function, arguments: tuple[Any, ...], vjp: Function) -> None:
        super().__init__(function, arguments)
        self.vjp = vjp

    def backward(self, upstream: Sequence[Any]) -> Sequence[Any]:
        douts = [np.zeros_like(out) if dout is None else dout for out, dout in zip(self.latest_outputs, upstream)]
        returned = self.call(lambda *arguments: self.vjp(*arguments, *douts), self.latest_inputs)
        gradients = leaves(returned)

        # A vjp may return something for every argument, or only for the tensors of floats.
        argument_leaves = leaves(self.arguments)
        if len(gradients) == len(argument_leaves):
            return [gradient for gradient, leaf in zip(gradients, argument_leaves) if is_float_tensor(leaf)]
        if len(gradients) != len(self.inputs):
            raise TypeError(f"vjp returned {len(gradients)} gradients for {len(self.inputs)} arrays of floats")
        return gradients
