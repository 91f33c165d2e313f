"""Conversions between any framework's tensors and NumPy arrays.

In this package a "tensor" belongs to PyTorch, JAX or NumPy, and an "array" holds a tensor's values as libsecant sees
them. NumPy has no bfloat16, so an array holds that as its bits, in uint16. It holds fp8 as a record of one byte,
which is named after the type, and a complex number as a last axis of two, since libsecant has only real numbers.

PyTorch and JAX are looked up in sys.modules and never imported: a user who has such tensors has already imported them.
"""

from __future__ import annotations

import ctypes
import functools
import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _library as libsecant

Array = NDArray[Any]

# From the frameworks' names of dtypes to Secant's.
SECANT_DTYPES = {
    "float64": "f64",
    "float32": "f32",
    "float16": "f16",
    "bfloat16": "bf16",
    "float8_e4m3fn": "f8e4m3",
    "float8_e5m2": "f8e5m2",
    "complex128": "f64",
    "complex64": "f32",
}

# From Secant's names of dtypes to the dtypes of the arrays that hold them.
ARRAY_DTYPES: dict[str, np.dtype[Any]] = {
    "f64": np.dtype("float64"),
    "f32": np.dtype("float32"),
    "f16": np.dtype("float16"),
    "bf16": np.dtype("uint16"),
    "f8e4m3": np.dtype([("f8e4m3", "uint8")]),
    "f8e5m2": np.dtype([("f8e5m2", "uint8")]),
    "i8": np.dtype("int8"),
    "u8": np.dtype("uint8"),
    "i32": np.dtype("int32"),
    "i64": np.dtype("int64"),
    "bool": np.dtype("bool"),
}

# For the floats that NumPy lacks: from the dtypes of the arrays that hold them to the frameworks' names.
HELD_AS_BITS = {
    ARRAY_DTYPES["bf16"]: "bfloat16",
    ARRAY_DTYPES["f8e4m3"]: "float8_e4m3fn",
    ARRAY_DTYPES["f8e5m2"]: "float8_e5m2",
}

# From the library's numbers of dtypes to their names.
DTYPE_NAMES = {number: name for name, number in libsecant.TENSOR_DTYPES.items()}

SIXTEEN_BITS = ("f16", "bf16")
EIGHT_BITS = ("f8e4m3", "f8e5m2")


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
        raise TypeError(f"Secant checks float64, float32, float16, bfloat16, float8_e4m3fn and float8_e5m2, not {name}")
    return name in SECANT_DTYPES


def secant_dtype(value: object) -> str | None:
    """Returns Secant's name for the dtype of a tensor of floats, and None for anything else."""
    if not is_float_tensor(value):
        return None
    return SECANT_DTYPES[dtype_name(value)]


def can_have_gradient(value: object) -> bool:
    """Returns whether a value is a tensor of floats other than fp8, which is quantised data."""
    return secant_dtype(value) not in (None, *EIGHT_BITS)


def is_complex(tensor: Any) -> bool:
    """Returns whether a tensor holds complex numbers."""
    return dtype_name(tensor).startswith("complex")


def holds_floats(array: Array) -> bool:
    """Returns whether an array holds floats, and not integers or truth values."""
    return array.dtype.kind == "f" or array.dtype in HELD_AS_BITS


def _torch_to_numpy(tensor: Any) -> Array:
    """Returns a PyTorch tensor's values on the host, and the bits of those that NumPy has no dtype for."""
    torch = sys.modules["torch"]
    dense = tensor.detach().to_dense().resolve_neg()
    if dtype_name(dense) in HELD_AS_BITS.values():
        dense = dense.view(torch.int16 if dense.dtype.itemsize == 2 else torch.uint8)

    array: Array = dense.numpy(force=True)
    return array


def to_array(tensor: Any) -> Array:
    """Returns a tensor's values as an array, which may share the tensor's memory."""
    array = _torch_to_numpy(tensor) if is_torch(tensor) else np.asarray(tensor)
    if array.dtype.kind == "c":
        return np.stack([array.real, array.imag], axis=-1)

    name = dtype_name(tensor if is_torch(tensor) else array)
    return array.view(ARRAY_DTYPES[SECANT_DTYPES[name]]) if name in HELD_AS_BITS.values() else array


def _from_f8e4m3(array: Array) -> Array:
    """Read as a float16, whose exponent has a bias of 15 instead of 7, such a value comes out 2^8 times too small."""
    bits = array.view(np.uint8).astype(np.uint16)
    magnitude = bits & 0x7F
    halves = np.asarray((bits & 0x80) << 8 | magnitude << 7, np.uint16).view(np.float16)
    return np.where(magnitude == 0x7F, np.nan, halves.astype(np.float64) * 2**8)


def to_float64(array: Array) -> Array:
    """Returns the values of an array of floats in float64, which holds them all exactly."""
    if array.dtype == ARRAY_DTYPES["bf16"]:
        array = np.asarray(array.astype(np.uint32) << 16, np.uint32).view(np.float32)
    elif array.dtype == ARRAY_DTYPES["f8e5m2"]:
        array = np.asarray(array.view(np.uint8).astype(np.uint16) << 8, np.uint16).view(np.float16)
    elif array.dtype == ARRAY_DTYPES["f8e4m3"]:
        array = _from_f8e4m3(array)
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


def torch_dtype(array: Array) -> Any:
    """Returns PyTorch's dtype for what an array holds."""
    return getattr(sys.modules["torch"], HELD_AS_BITS.get(array.dtype, array.dtype.name))


def numpy_dtype(array: Array) -> np.dtype[Any]:
    """Returns the same for NumPy and JAX. NumPy knows the narrow floats by name once ml_dtypes has been imported."""
    return np.dtype(HELD_AS_BITS.get(array.dtype, array.dtype))


def _numpy_to_torch(array: Array) -> Any:
    """Returns a PyTorch tensor on an array's memory."""
    torch = sys.modules["torch"]
    if array.dtype not in HELD_AS_BITS:
        return torch.from_numpy(array)
    return torch.from_numpy(array.view(f"int{8 * array.itemsize}")).view(torch_dtype(array))


def to_tensor(array: Array, template: Any) -> Any:
    """Returns a copy of an array as a contiguous tensor with the template's framework and device.

    The precision stays that of the array, so that a reference can be given float64.
    """
    elements = np.array(array, order="C")
    if is_complex(template):
        elements = elements.view(np.result_type(elements, np.complex64)).reshape(elements.shape[:-1])

    if is_torch(template):
        return _numpy_to_torch(elements).to(template.device)

    elements = elements.view(numpy_dtype(elements))
    return sys.modules["jax"].numpy.asarray(elements) if is_jax(template) else elements


def converted(tensor: Any, dtype: str) -> Any:
    """Returns a tensor with the dtype of a name such as "float32", in its own framework."""
    return tensor.to(getattr(sys.modules["torch"], dtype)) if is_torch(tensor) else tensor.astype(dtype)


@functools.lru_cache(maxsize=1024)
def _array_described_by(description: bytes) -> Array:
    tensor = libsecant.Tensor.from_buffer_copy(description)
    dtype = ARRAY_DTYPES[DTYPE_NAMES[tensor.dtype]]
    shape = tensor.shape[: tensor.rank]
    strides = [stride * dtype.itemsize for stride in tensor.stride[: tensor.rank]]

    span = dtype.itemsize + sum(stride * (size - 1) for stride, size in zip(strides, shape))
    return np.ndarray(shape, dtype, memoryview((ctypes.c_char * span).from_address(tensor.data)), 0, strides)


def array_on(tensor: libsecant.Tensor) -> Array:
    """Returns an array on the memory of a tensor of a call. A check makes hundreds of calls on the same few."""
    return _array_described_by(bytes(tensor))
