"""PyTorch functions of tensors of floats, which can be run in any dtype and given another backward pass."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch.utils._pytree import tree_flatten, tree_leaves, tree_unflatten

Tensor = torch.Tensor
Tensors = tuple[Tensor, ...]
Function = Callable[..., Any]

DTYPES = {"f32": torch.float32, "f16": torch.float16, "bf16": torch.bfloat16}


class Sample(NamedTuple):
    function: Function  # takes the inputs, and returns a tuple of tensors of floats
    inputs: Tensors  # in f32; those with a gradient have requires_grad
    tiled: Function | None = None  # for attention, the same function as a tiled kernel computes it

    def describe(self) -> str:
        shapes = ["x".join(map(str, x.shape)) or "scalar" for x in self.inputs]
        return ", ".join(shapes[:3])


class CountedCalls:
    """A function that counts its calls."""

    def __init__(self, function: Function) -> None:
        self.function = function
        self.calls = 0

    def __call__(self, *inputs: Tensor) -> Any:
        self.calls += 1
        return self.function(*inputs)


def is_float(leaf: object) -> bool:
    return isinstance(leaf, Tensor) and leaf.is_floating_point() and leaf.numel() > 0


def float_outputs(returned: Any) -> Tensors:
    """Returns the tensors of floats in what a function returned, with a complex number as two floats."""
    tensors = [leaf.to_dense() for leaf in tree_leaves(returned) if isinstance(leaf, Tensor)]
    real = [torch.view_as_real(y.resolve_conj()) if y.is_complex() else y for y in tensors]
    return tuple(y for y in real if is_float(y))


def sample_of(call: Function, *arguments: Any) -> Sample:
    """Returns `call(*arguments)` as a function of the tensors of floats among the arguments, which may be nested."""
    leaves, structure = tree_flatten(arguments)
    places = [k for k, leaf in enumerate(leaves) if is_float(leaf)]

    def function(*inputs: Tensor) -> Tensors:
        new_leaves = list(leaves)
        for k, x in zip(places, inputs, strict=True):
            # An input without a gradient may be written to, as a running mean is.
            new_leaves[k] = x if leaves[k].requires_grad else x.clone()
        return float_outputs(call(*tree_unflatten(new_leaves, structure)))

    return Sample(function, tuple(leaves[k] for k in places))


def sample_of_module(module: torch.nn.Module, arguments: Sequence[Any], keywords: dict[str, Any]) -> Sample:
    """Returns a module as a function of its arguments, its parameters and its buffers."""

    def call(arguments: Sequence[Any], keywords: dict[str, Any], state: dict[str, Tensor]) -> Any:
        return torch.func.functional_call(module, state, tuple(arguments), keywords)

    state = dict([*module.named_parameters(), *module.named_buffers()])
    return sample_of(call, arguments, keywords, state)


def converted(tensors: Sequence[Tensor], dtype: torch.dtype) -> Tensors:
    """Returns copies in another dtype. Each is a leaf of autograd's graph, and has a gradient if its original has."""
    return tuple(x.detach().to(dtype, copy=True).requires_grad_(x.requires_grad) for x in tensors)


def gradients_of(function: Function, inputs: Sequence[Tensor], upstream: Sequence[Tensor]) -> Tensors:
    """Returns the gradient of each input that has requires_grad. It is zero for one that the function does not use."""
    variables = [x.detach().requires_grad_(x.requires_grad) for x in inputs]
    with torch.enable_grad():
        outputs = function(*variables)

    wanted = [x for x in variables if x.requires_grad]
    douts = [dout.to(y.dtype) for y, dout in zip(outputs, upstream, strict=True)]
    gradients = torch.autograd.grad(outputs, wanted, douts, materialize_grads=True)
    return tuple(gradient.to_dense() for gradient in gradients)


def with_backward(forward: Function, backward: Callable[[Tensors, Tensors], Sequence[Tensor]]) -> Function:
    """Returns a function with a backward pass of its own, which takes and returns what gradients_of does."""

    class Kernel(torch.autograd.Function):
        @staticmethod
        def forward(ctx: Any, *inputs: Tensor) -> Tensors:
            ctx.save_for_backward(*inputs)
            return tuple(y.clone() for y in forward(*inputs))

        @staticmethod
        def backward(ctx: Any, *upstream: Any) -> Any:
            gradients = iter(backward(ctx.saved_tensors, upstream))
            return tuple(next(gradients) if needed else None for needed in ctx.needs_input_grad)

    return Kernel.apply


def with_changed_gradient(function: Function, place: int, change: Callable[[Tensor], Tensor]) -> Function:
    """Changes the gradient of the input at this place among the arguments."""
    identity = with_backward(lambda x: (x,), lambda inputs, upstream: [change(upstream[0].to_dense())])

    def faulty(*inputs: Tensor) -> Any:
        return function(*inputs[:place], *identity(inputs[place]), *inputs[place + 1 :])

    return faulty


def within(context: Callable[[], contextlib.AbstractContextManager[Any]], function: Function) -> Function:
    """Returns a function whose forward and backward passes both run in a context."""

    def forward(*inputs: Tensor) -> Any:
        with context():
            return function(*inputs)

    def backward(inputs: Tensors, upstream: Tensors) -> Tensors:
        with context():
            return gradients_of(function, inputs, upstream)

    return with_backward(forward, backward)
