"""Any framework's tensors as NumPy arrays, and nested arguments as lists of leaves."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

# NumPy has no bf16, so that is held as its bits. A complex number is held as a last axis of two.
Array = NDArray[Any]
STORAGE = {"f64": "float64", "f32": "float32", "f16": "float16", "bf16": "uint16"}
FLOATS = {
    "float64": "f64",
    "float32": "f32",
    "float16": "f16",
    "bfloat16": "bf16",
    "complex128": "f64",
    "complex64": "f32",
}


def is_torch(value: object) -> bool:
    return "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor)


def is_jax(value: object) -> bool:
    return "jax" in sys.modules and isinstance(value, sys.modules["jax"].Array)


def is_tensor(value: object) -> bool:
    return isinstance(value, (np.ndarray, np.generic)) or is_torch(value) or is_jax(value)


def type_name(tensor: Any) -> str:
    return str(tensor.dtype).removeprefix("torch.") if is_torch(tensor) else str(np.dtype(tensor.dtype).name)


def float_type(value: Any) -> str | None:
    """Secant's name for the dtype of a tensor of floats."""
    name = type_name(value) if is_tensor(value) else ""
    if name not in FLOATS and name.startswith(("float", "complex")):
        raise TypeError(f"Secant checks float64, float32, float16 and bfloat16, not {name}")
    return FLOATS.get(name)


def to_array(value: Any) -> Array:
    """The values on the host, perhaps in the tensor's own memory."""
    if is_torch(value):
        torch = sys.modules["torch"]
        value = value.detach().to_dense().resolve_neg()
        is_bits = value.dtype == torch.bfloat16
        array = (value.view(torch.int16) if is_bits else value).numpy(force=True)
    else:
        array = np.asarray(value)
        is_bits = array.dtype.name == "bfloat16"
    if array.dtype.kind == "c":
        return np.stack([array.real, array.imag], axis=-1)
    return array.view(np.uint16) if is_bits else array  # type: ignore[no-any-return]


def like(array: Array, model: Any) -> Any:
    """A copy of the array as a tensor of the model's framework, shape and device. Its precision is the array's."""
    array = np.array(array).reshape(-1)
    if type_name(model).startswith("complex"):
        array = array.view(np.result_type(array, np.complex64))
    is_bits = array.dtype == np.uint16
    if is_torch(model):
        torch = sys.modules["torch"]
        tensor = torch.from_numpy(array.view(np.int16)).view(torch.bfloat16) if is_bits else torch.from_numpy(array)
        return tensor.reshape(model.shape).to(model.device)
    array = (array.view(model.dtype) if is_bits else array).reshape(model.shape)
    return sys.modules["jax"].numpy.asarray(array) if is_jax(model) else array


def leaves(tree: Any, name: str) -> Iterator[tuple[str, Any]]:
    """What nested tuples, lists and dicts hold, each named by its path."""
    if isinstance(tree, (dict, tuple, list)):
        for key, branch in tree.items() if isinstance(tree, dict) else enumerate(tree):
            yield from leaves(branch, f"{name}.{key}")
    else:
        yield name, tree


def mapped(tree: Any, change: Callable[[Any], Any]) -> Any:
    """The same nesting, with each leaf changed, in the order of `leaves`."""
    if isinstance(tree, dict):
        return {key: mapped(branch, change) for key, branch in tree.items()}
    if not isinstance(tree, (tuple, list)):
        return change(tree)
    branches = [mapped(branch, change) for branch in tree]
    return type(tree)(*branches) if hasattr(tree, "_fields") else type(tree)(branches)
