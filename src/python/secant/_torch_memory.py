"""PyTorch's tensors on the buffers of an arena: the arguments of a function, and all that it allocates itself.

This module imports PyTorch, and is itself imported only once a user has passed a tensor of it.
"""

from __future__ import annotations

import contextlib
import sys
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from ._memory import BAND_BEFORE, Arena, Buffer

# Operations whose results hold whatever the memory held.
UNINITIALISED = {"empty", "empty_like", "empty_strided", "empty_permuted", "new_empty", "new_empty_strided"}

# Others whose results a kernel is often given to write to.
INITIALISED = {"zeros", "zeros_like", "new_zeros", "ones", "ones_like", "full", "full_like", "new_full", "clone"}


def tensor_on(buffer: Buffer, dtype: Any, device: Any) -> Any:
    """Returns a tensor on a buffer, or on a copy of it on a device. Its storage hides the canaries."""
    on_host = torch.from_numpy(buffer.bytes)
    memory = on_host.to(device)
    if memory is not on_host:
        buffer.fetch = lambda: on_host.copy_(memory)

    storage = memory.untyped_storage()[BAND_BEFORE : buffer.end]
    offset = buffer.misalignment // buffer.itemsize
    return torch.empty(0, dtype=dtype, device=device).set_(storage, offset, buffer.shape, buffer.strides)


class _AsIntermediate(torch.autograd.Function):
    """Makes a tensor the result of an operation on a leaf, with no copy."""

    @staticmethod
    def forward(ctx: Any, leaf: Any, holder: list[Any]) -> Any:
        return holder[0]

    @staticmethod
    def backward(ctx: Any, gradient: Any) -> tuple[Any, None]:
        return gradient, None


def tracked(tensor: Any) -> tuple[Any, Any]:
    """Returns a leaf that gets a tensor's gradient, and the tensor. As in a model, it can be written to in place."""
    leaf = tensor.data.requires_grad_()
    return leaf, _AsIntermediate.apply(leaf, [tensor])  # type: ignore[no-untyped-call]


def _is_plain(tensor: Any) -> bool:
    is_dense = type(tensor) is torch.Tensor and tensor.layout == torch.strided and not tensor.is_nested
    return bool(is_dense and not tensor.is_quantized and tensor.device.type in ("cpu", "cuda") and tensor.numel() > 0)


class AllocationMode(TorchDispatchMode):  # type: ignore[no-untyped-call]
    """Moves each new tensor to an arena, where it has canaries and starts out poisoned."""

    supports_higher_order_operators = True

    def __init__(self, arena: Arena) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.arena = arena

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        """PyTorch asks this once. Hiding a mode from its compiler would import that, which takes seconds."""
        return "torch._dynamo" in sys.modules

    @classmethod
    def ignore_compile_internals(cls) -> bool:
        """Under any other mode, a compiled function would run uncompiled."""
        return True

    def __torch_dispatch__(self, operation: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if not isinstance(operation, torch._ops.OpOverload):
            return operation(*args, **kwargs)
        if operation.namespace != "aten":
            return self._run_custom_op(operation, args, kwargs)

        result = operation(*args, **kwargs)
        if getattr(result, "dtype", None) in (torch.float16, torch.bfloat16):
            self.arena.has_seen_16_bits = True

        name = operation.overloadpacket.__name__
        makes_tensor = (name in UNINITIALISED or name in INITIALISED) and not operation._schema.is_mutable
        return self._moved_to_arena(name, result) if makes_tensor and _is_plain(result) else result

    def _run_custom_op(self, operation: Any, args: Any, kwargs: Any) -> Any:
        """Calls the kernel of an extension with this mode on, which is otherwise off inside an operation."""
        first_tensor = next((arg for arg in args if _is_plain(arg)), None)
        if first_tensor is None:
            return operation(*args, **kwargs)

        backend = torch._C.DispatchKey.CUDA if first_tensor.is_cuda else torch._C.DispatchKey.CPU
        with self:
            return operation.redispatch(torch._C.DispatchKeySet(backend), *args, **kwargs)

    def _moved_to_arena(self, name: str, tensor: Any) -> Any:
        is_float = tensor.is_floating_point() or tensor.is_complex()
        buffer = self.arena.allocate(name, tensor.shape, tensor.stride(), tensor.element_size(), is_float)
        moved = tensor_on(buffer, tensor.dtype, tensor.device)

        if name in INITIALISED:
            return moved.copy_(tensor)
        return moved.fill_(1) if self.arena.wants_ones(tensor.dtype == torch.bool) else moved


def allocating_in(arena: Arena) -> contextlib.AbstractContextManager[Any]:
    """Returns a context in which new tensors come from an arena, unless that would turn off PyTorch's compiler."""
    would_stop_compiler = "torch._dynamo" in sys.modules and not hasattr(TorchDispatchMode, "ignore_compile_internals")
    return contextlib.nullcontext() if would_stop_compiler else AllocationMode(arena)
