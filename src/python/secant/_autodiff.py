"""The transformations of PyTorch and of JAX, in one form: on functions from a dict of tensors to a list of them."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

from ._arrays import is_torch

Named = dict[str, Any]
FlatFunction = Callable[[Named], list[Any]]


def _torch_vjp(function: FlatFunction, primals: Named, douts: list[Any]) -> Named:
    torch = sys.modules["torch"]
    is_differentiated_again = any(tensor.requires_grad for tensor in [*primals.values(), *douts])

    with torch.enable_grad():
        variables = {name: x if x.requires_grad else x.detach().requires_grad_() for name, x in primals.items()}
        pairs = [(out, dout) for out, dout in zip(function(variables), douts) if out.requires_grad]
        if not pairs:
            return {name: torch.zeros_like(x) for name, x in primals.items()}

        gradients = torch.autograd.grad(
            [out for out, _ in pairs],
            list(variables.values()),
            [dout.to(out.dtype) for out, dout in pairs],
            create_graph=is_differentiated_again,
            allow_unused=True,
        )
    return {name: torch.zeros_like(x) if dx is None else dx for (name, x), dx in zip(primals.items(), gradients)}


def vjp(function: FlatFunction, primals: Named, douts: list[Any]) -> Named:
    """Returns the gradient of each primal, which can itself be differentiated."""
    if any(map(is_torch, primals.values())):
        return _torch_vjp(function, primals, douts)

    # JAX's gradient of a complex number is the conjugate of the gradients of its real and imaginary parts.
    outputs, pullback = sys.modules["jax"].vjp(function, primals)
    (gradients,) = pullback([dout.conj().astype(out.dtype) for out, dout in zip(outputs, douts)])
    return {name: gradient.conj() for name, gradient in gradients.items()}


def _torch_jvp(function: FlatFunction, primals: Named, tangents: Named) -> list[Any]:
    torch = sys.modules["torch"]
    forward_ad = torch.autograd.forward_ad

    with forward_ad.dual_level():
        # They are tracked, since the function may be a backward pass, and detaching them there would lose the tangents.
        duals = {name: forward_ad.make_dual(x.detach().requires_grad_(), tangents[name]) for name, x in primals.items()}
        outputs = [forward_ad.unpack_dual(output) for output in function(duals)]
        return [torch.zeros_like(primal) if tangent is None else tangent for primal, tangent in outputs]


def jvp(function: FlatFunction, primals: Named, tangents: Named) -> list[Any]:
    """Returns the tangent of each output, by forward mode."""
    if any(map(is_torch, primals.values())):
        return _torch_jvp(function, primals, tangents)
    return list(sys.modules["jax"].jvp(function, (primals,), (tangents,))[1])


def in_a_batch(function: Callable[[list[Any]], list[Any]], vectors: list[Any]) -> list[Any]:
    """Returns `function(vectors)` as the middle member of a batch, whose other members are multiples of them."""
    if not any(map(is_torch, vectors)):
        jax = sys.modules["jax"]
        batches = [jax.numpy.stack([-3 * vector, vector, 2 * vector]) for vector in vectors]
        return [batch[1] for batch in jax.vmap(function)(batches)]

    # This is the vmap of is_grads_batched and of torch.autograd.functional. An autograd.Function needs no rule for it.
    torch = sys.modules["torch"]
    batched = torch._vmap_internals._vmap(lambda *members: tuple(function(list(members))))
    return [batch[1] for batch in batched(*(torch.stack([-3 * vector, vector, 2 * vector]) for vector in vectors))]
