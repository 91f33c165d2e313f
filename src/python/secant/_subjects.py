"""A user's function in each framework, as a forward and a backward pass over NumPy arrays."""

from __future__ import annotations

import contextlib
import inspect
import sys
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ._arrays import Array, float_type, is_jax, is_tensor, is_torch, laid_out, leaves, like, mapped, overlaps, to_array
from ._library import TF32


class Slot(NamedTuple):
    """A tensor of floats that goes in or comes out."""

    name: str
    tensor: Any
    has_gradient: bool


def _argument_names(function: Callable[..., Any], count: int) -> list[str]:
    try:
        parameters = list(inspect.signature(getattr(function, "forward", function)).parameters.values())
    except (TypeError, ValueError):
        parameters = []
    names = [p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    return [names[k] if k < len(names) else f"input{k}" for k in range(count)]


def outputs_of(result: Any) -> list[tuple[str, Any]]:
    """The tensors of floats in what a function returned."""
    found = [(name, np.asarray(leaf) if isinstance(leaf, float) else leaf) for name, leaf in leaves(result, "output")]
    return [(name, leaf) for name, leaf in found if float_type(leaf)]


class Subject:
    """Calls a function on copies of its arguments. As it stands it serves NumPy, with the user's `vjp`."""

    flags = 0

    def __init__(
        self, function: Callable[..., Any], arguments: tuple[Any, ...], vjp: Callable[..., Any] | None
    ) -> None:
        self.function, self.arguments, self.vjp = function, arguments, vjp
        names = _argument_names(function, len(arguments))
        found = [pair for name, argument in zip(names, arguments) for pair in leaves(argument, name)]
        self.inputs: list[Slot] = []
        self.places = []  # for each float among the arguments; a variable of PyTorch that is passed twice is one input
        for name, leaf in (pair for pair in found if float_type(pair[1])):
            twins = [k for k, slot in enumerate(self.inputs) if slot.tensor is leaf and is_torch(leaf) and not vjp]
            self.places.append(twins[0] if twins else len(self.inputs))
            self.inputs += [] if twins else [Slot(name, leaf, self.has_gradient(leaf))]
        self.given: list[Any] = []
        self.results: list[Any] = []

    def has_gradient(self, tensor: Any) -> bool:
        return True

    def output_has_gradient(self, index: int) -> bool:
        return True

    def call(self, function: Callable[..., Any], floats: Sequence[Any]) -> Any:
        """Other tensors are copied too, since the function may write to them."""
        rest = (floats[k] for k in self.places)

        def change(leaf: Any) -> Any:
            if float_type(leaf):
                return next(rest)
            copied = leaf.clone() if is_torch(leaf) else leaf.copy() if isinstance(leaf, np.ndarray) else leaf
            return laid_out(copied, leaf)

        return function(*mapped(self.arguments, change))

    def place(self, values: Sequence[Array]) -> list[Any]:
        return [laid_out(like(value, slot.tensor), slot.tensor) for value, slot in zip(values, self.inputs)]

    def forward(self, values: Sequence[Array]) -> list[tuple[str, Any]]:
        self.given = self.place(values)
        named = outputs_of(self.call(self.function, self.given))
        self.results = [tensor for _, tensor in named]
        return named

    def backward(self, upstream: Sequence[Any]) -> Sequence[Any]:
        """The gradient of each input, or None for zeros. An upstream gradient of None is zeros too."""
        vjp = self.vjp
        assert vjp is not None
        seeds = [np.zeros_like(result) if seed is None else seed for seed, result in zip(upstream, self.results)]
        found = [leaf for _, leaf in leaves(self.call(lambda *given: vjp(*given, *seeds), self.given), "")]
        every = [leaf for _, leaf in leaves(self.arguments, "")]
        if len(found) == len(every):
            return [gradient for gradient, leaf in zip(found, every) if float_type(leaf)]
        if len(found) != len(self.inputs):
            raise TypeError(f"vjp returned {len(found)} gradients for {len(self.inputs)} arrays of floats")
        return found

    def reference(self, function: Callable[..., Any], values: Sequence[Array]) -> list[tuple[str, Any]]:
        with self.in_float64():
            return outputs_of(self.widely(function, [like(v, slot.tensor) for v, slot in zip(values, self.inputs)]))

    def widely(self, function: Callable[..., Any], floats: list[Any]) -> Any:
        """A module is called with all its own tensors in float64, and those among the inputs as they are given."""
        torch, passed = sys.modules.get("torch"), len(set(self.places))
        if not torch or not isinstance(function, torch.nn.Module):
            if passed < len(floats):
                raise TypeError("the reference of a module must be a module with the same parameters")
            return self.call(function, floats)
        own = [*function.named_parameters(), *function.named_buffers()]
        state = {name: t.detach().to(torch.float64 if t.is_floating_point() else t.dtype, copy=True) for name, t in own}
        state |= {slot.name: value for slot, value in zip(self.inputs[passed:], floats[passed:])}
        return self.call(lambda *given: torch.func.functional_call(function, state, given), floats)

    def in_float64(self) -> contextlib.AbstractContextManager[Any]:
        if not any(is_jax(slot.tensor) for slot in self.inputs):
            return contextlib.nullcontext()
        jax = sys.modules["jax"]
        return (jax.enable_x64 if hasattr(jax, "enable_x64") else jax.experimental.enable_x64)(True)  # type: ignore[no-any-return]

    def restore(self) -> None:
        """Leaves the user's tensors as they were."""


class JaxSubject(Subject):
    def backward(self, upstream: Sequence[Any]) -> Sequence[Any]:
        """JAX's complex gradients are the conjugates of the gradients by the two parts."""
        jax = sys.modules["jax"]
        results, pull = jax.vjp(lambda *given: [y for _, y in outputs_of(self.call(self.function, given))], *self.given)
        seeds = [jax.numpy.zeros_like(y) if seed is None else seed.conj() for seed, y in zip(upstream, results)]
        return [gradient.conj() for gradient in pull(seeds)]


class TorchSubject(Subject):
    """Tensors with a gradient are moved in place, as torch's gradcheck moves them, so that a function which reaches
    them through a closure or a module sees it, and strides and devices stay the user's."""

    def __init__(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> None:
        super().__init__(function, arguments, None)
        self.torch = sys.modules["torch"]
        module = getattr(function, "__self__", function)
        self.buffers = []
        if isinstance(module, self.torch.nn.Module):
            own = [(n, p) for n, p in module.named_parameters() if all(p is not slot.tensor for slot in self.inputs)]
            self.inputs += [Slot(name, parameter, True) for name, parameter in own if parameter.requires_grad]
            self.buffers = [(m, n, b, b.clone()) for m in module.modules() for n, b in m.named_buffers(recurse=False)]
        self.homes = self._homes()
        self.kept = [
            home.detach().clone() if home is slot.tensor else None for home, slot in zip(self.homes, self.inputs)
        ]
        on_gpu = any(is_torch(slot.tensor) and slot.tensor.is_cuda for slot in self.inputs)
        self.flags = TF32 * bool(
            on_gpu and (self.torch.backends.cuda.matmul.allow_tf32 or self.torch.backends.cudnn.allow_tf32)
        )

    def has_gradient(self, tensor: Any) -> bool:
        return bool(is_torch(tensor) and tensor.requires_grad)

    def output_has_gradient(self, index: int) -> bool:
        """If no output has one, the gradient is held to be zero."""
        return self.has_gradient(self.results[index]) or not any(map(self.has_gradient, self.results))

    def _homes(self) -> list[Any]:
        """A tensor that is no leaf, or that shares memory with itself or another, gets a stand-in."""
        homes: list[Any] = []
        storages = set()
        for slot in self.inputs:
            tensor = slot.tensor
            if not slot.has_gradient:
                homes.append(None)
                continue
            if tensor.layout != self.torch.strided:
                raise TypeError(
                    f"{slot.name} is sparse; pass its values, and build the sparse tensor inside the function"
                )
            storage = tensor.untyped_storage().data_ptr()
            is_shared = storage in storages and not isinstance(tensor, self.torch.nn.Parameter)
            is_folded = overlaps(tensor.shape, tensor.stride())
            if is_shared or is_folded or not tensor.is_leaf:
                strides = tensor.contiguous().stride() if is_folded else tensor.stride()
                tensor = tensor.new_empty_strided(tensor.shape, strides).requires_grad_()
            storages.add(storage)
            homes.append(tensor)
        return homes

    def place(self, values: Sequence[Array]) -> list[Any]:
        self._reset_buffers()
        given = [(like(value, slot.tensor), slot.tensor) for value, slot in zip(values, self.inputs)]
        return [
            laid_out(new, model) if home is None else (home.data.copy_(new), home)[1]
            for (new, model), home in zip(given, self.homes)
        ]

    def forward(self, values: Sequence[Array]) -> list[tuple[str, Any]]:
        with self.torch.enable_grad():
            return super().forward(values)

    def backward(self, upstream: Sequence[Any]) -> Sequence[Any]:
        pairs = [(y, seed) for y, seed in zip(self.results, upstream) if seed is not None and self.has_gradient(y)]
        if not pairs:
            return [None] * len(self.homes)
        with self.torch.enable_grad():
            results = [y.to_dense() for y, _ in pairs]
        moved = [home for home in self.homes if home is not None]
        found = iter(self.torch.autograd.grad(results, moved, [seed for _, seed in pairs], allow_unused=True))
        return [None if home is None else next(found) for home in self.homes]

    def _reset_buffers(self) -> None:
        for owner, name, buffer, kept in self.buffers:
            buffer.data.copy_(kept)
            setattr(owner, name, buffer)

    def restore(self) -> None:
        self._reset_buffers()
        for tensor, kept in zip(self.homes, self.kept):
            if kept is not None:
                tensor.data.copy_(kept)


def subject_of(function: Callable[..., Any], arguments: tuple[Any, ...], vjp: Callable[..., Any] | None) -> Subject:
    found = [leaf for _, leaf in leaves(arguments, "") if is_tensor(leaf)]
    if vjp:
        return Subject(function, arguments, vjp)
    if any(map(is_torch, found)) or ("torch" in sys.modules and isinstance(function, sys.modules["torch"].nn.Module)):
        return TorchSubject(function, arguments)
    probe = Subject(function, arguments, None)
    if not any(map(is_jax, found)) and not any(
        is_jax(y) for _, y in probe.forward([to_array(s.tensor) for s in probe.inputs])
    ):
        raise TypeError("a NumPy function needs vjp=, which takes the inputs and then the gradient of each output")
    as_jax = sys.modules["jax"].numpy.asarray
    return JaxSubject(function, mapped(arguments, lambda leaf: as_jax(leaf) if float_type(leaf) else leaf), None)
