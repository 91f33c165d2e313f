"""A function whose backward pass the user supplies, as one written in NumPy must."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ._arrays import is_float_tensor
from ._functions import Arguments, Function
from ._subject import Subject
from ._trees import leaves

NEEDS_VJP = "a NumPy function needs vjp=, which takes the inputs and then the gradient of each output"


def gradients_from_vjp(vjp: Function, arguments: Arguments, douts: Sequence[Any]) -> list[Any]:
    """Returns a gradient for each tensor of floats among the arguments."""
    gradients = leaves(vjp(*arguments.positional, *douts, **arguments.keywords))
    is_float = [is_float_tensor(leaf) for leaf in arguments.leaves()]

    # A vjp may return something for every argument, or only for the tensors of floats.
    is_for_every_argument = len(gradients) in (len(is_float), len(leaves(arguments.positional)))
    if is_for_every_argument and not any(is_float[len(gradients) :]):
        return [gradient for gradient, is_wanted in zip(gradients, is_float) if is_wanted]
    if len(gradients) != sum(is_float):
        raise TypeError(f"vjp returned {len(gradients)} gradients for {sum(is_float)} arrays of floats")
    return gradients


class VjpSubject(Subject):
    """Takes its gradients from `vjp(*arguments, *upstream_gradients)`."""

    merges_repeated_tensors = False

    def __init__(self, function: Function, arguments: Arguments, vjp: Function) -> None:
        super().__init__(function, arguments)
        self.vjp = vjp

    def backward(self, upstream: Sequence[Any]) -> Sequence[Any]:
        douts = [np.zeros_like(out) if dout is None else dout for out, dout in zip(self.latest_outputs, upstream)]
        return gradients_from_vjp(self.vjp, self.arguments_for(self.latest_inputs), douts)
