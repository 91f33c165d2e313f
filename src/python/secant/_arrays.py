"""Conversions between any framework's tensors and NumPy arrays.

In this package a "tensor" belongs to PyTorch, JAX or NumPy, and an "array" holds a tensor's values as libsecant sees
them. NumPy has no bfloat16, so an array holds that as its bits, in uint16. It holds a complex number as a last axis of
two, since libsecant has only real numbers.

PyTorch and JAX are looked up in sys.modules and never imported: a user who has such tensors has already imported them.
"""

from __future__ import annotations

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

# From the frameworks' names of dtypes to Secant's.
SECANT_DTYPES = {
    "float64": "f64",
    "float32": "f32",
    "float16": "f16",
    "bfloat16": "bf16",
    "complex128": "f64",
    "complex64": "f32",
}

# From Secant's names of dtypes to the dtypes of the arrays that hold them.
ARRAY_DTYPES = {"f64": "float64", "f32": "float32", "f16": "float16", "bf16": "uint16", "i32": "int32"}


def is_torch(value: object) -> bool:
    """Returns whether a value is a tensor of PyTorch."""
    return "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor)


def is_torch_module(value: object) -> bool:
    """Returns whether a value is a torch.nn.Module."""
    return "torch" in sys.modules and isinstance(value, sys.modules["torch"].nn.Module)


def is_jax(value: object) -> bool:
    """Returns whether a value is an array of JAX."""
    return "jax" in sys.modules and isinstance(value, sys.modules["jax"].Array)


def is_tensor(value: object) -> bool:
    """Returns whether a value is a tensor of any framework."""
    return isinstance(value, (np.ndarray, np.generic)) or is_torch(value) or is_jax(value)


def dtype_name(tensor: Any) -> str:
    """Returns the name of a tensor's dtype as NumPy spells it, such as "float32"."""
    name = getattr(tensor.dtype, "name", tensor.dtype)
    return str(name).removeprefix("torch.")


def is_float_tensor(value: object) -> bool:
    """Returns whether a value is a tensor of real or complex floats.

    Floats that Secant cannot check raise TypeError, since passing over them would look like a successful check.
    """
    if not is_tensor(value):
        return False

    name = dtype_name(value)
    if name not in SECANT_DTYPES and name.startswith(("float", "complex")):
        raise TypeError(f"Secant checks float64, float32, float16 and bfloat16, not {name}")
    return name in SECANT_DTYPES


def secant_dtype(value: object) -> str | None:
    """Returns Secant's name for the dtype of a tensor of floats, and None for anything else."""
    if not is_float_tensor(value):
        return None
    return SECANT_DTYPES[dtype_name(value)]


def holds_bf16(array: Array) -> bool:
    """Returns whether an array of floats holds the bits of bfloat16 values."""
    return bool(array.dtype == np.uint16)


def _torch_to_numpy(tensor: Any) -> Array:
    """Returns a PyTorch tensor's values on the host, with bfloat16 as its bits."""
    torch = sys.modules["torch"]
    dense = tensor.detach().to_dense().resolve_neg()
    if dense.dtype == torch.bfloat16:
        bits: Array = dense.view(torch.int16).numpy(force=True)
        return bits.view(np.uint16)

    array: Array = dense.numpy(force=True)
    return array


def to_array(tensor: Any) -> Array:
    """Returns a tensor's values as an array, which may share the tensor's memory."""
    array = _torch_to_numpy(tensor) if is_torch(tensor) else np.asarray(tensor)
    if array.dtype.kind == "c":
        return np.stack([array.real, array.imag], axis=-1)
    if array.dtype.name == "bfloat16":
        return array.view(np.uint16)
    return array


def to_float64(array: Array) -> Array:
    """Returns the values of an array of floats in float64, which holds them all exactly."""
    if holds_bf16(array):
        array = (array.astype(np.uint32) << 16).view(np.float32)
    return array.astype(np.float64, copy=False)


def fits_int32(tensor: Any) -> bool:
    """Returns whether libsecant's one type of integer holds all of a tensor's integers or truth values."""
    array = to_array(tensor)
    return bool(np.array_equal(array, array.astype(np.int32)))


def to_int32(tensor: Any, *, in_halves: bool) -> Array:
    """Returns a tensor's integers in int32: clipped to its range, or with their two halves as a last axis."""
    integers = to_array(tensor).astype(np.int64)
    if in_halves:
        return np.stack([integers >> 32, integers], axis=-1).astype(np.int32)

    limits = np.iinfo(np.int32)
    return np.asarray(np.clip(integers, limits.min, limits.max), dtype=np.int32)


def _numpy_to_torch(array: Array) -> Any:
    """Returns a PyTorch tensor on an array's memory."""
    torch = sys.modules["torch"]
    if holds_bf16(array):
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(array)


def to_tensor(array: Array, template: Any) -> Any:
    """Returns a copy of an array as a contiguous tensor with the template's framework, shape and device.

    The precision stays that of the array, so that a reference can be given float64.
    """
    elements = np.array(array).reshape(-1)
    if dtype_name(template).startswith("complex"):
        elements = elements.view(np.result_type(elements, np.complex64))

    if is_torch(template):
        return _numpy_to_torch(elements).reshape(template.shape).to(template.device)

    if holds_bf16(elements):
        elements = elements.view(template.dtype)
    shaped = elements.reshape(template.shape)
    return sys.modules["jax"].numpy.asarray(shaped) if is_jax(template) else shaped
