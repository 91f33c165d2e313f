"""Any framework's tensors as NumPy arrays, and nested arguments as lists of leaves."""

from __future__ import annotations

import copy
import dataclasses
import sys
from collections.abc import Callable, Iterator, Sequence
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
    return str(getattr(tensor.dtype, "name", tensor.dtype)).removeprefix("torch.")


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


def widened(array: Array) -> Array:
    floats = (array.astype(np.uint32) << 16).view(np.float32) if array.dtype == np.uint16 else array
    return floats.astype(np.float64, copy=False)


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


def overlaps(shape: Sequence[int], strides: Sequence[int]) -> bool:
    """Whether two elements may lie at one address."""
    span = 0
    for stride, size in sorted((abs(stride), size) for stride, size in zip(strides, shape) if size > 1):
        if stride <= span:
            return True
        span += stride * (size - 1)
    return False


def laid_out(tensor: Any, model: Any) -> Any:
    """The tensor with the model's strides, which a kernel may get wrong."""
    if is_torch(model) and model.layout == sys.modules["torch"].strided and not model.is_contiguous():
        if not overlaps(model.shape, model.stride()):
            return model.new_empty_strided(model.shape, model.stride()).copy_(tensor)
        return model.detach() if model.equal(tensor) else tensor
    if isinstance(model, np.ndarray) and not model.flags.c_contiguous and not overlaps(model.shape, model.strides):
        reaches = [stride * (size - 1) for stride, size in zip(model.strides, model.shape)]
        memory = np.zeros(sum(map(abs, reaches)) + model.itemsize, np.uint8)
        array: Array = np.ndarray(model.shape, model.dtype, memory, -sum(r for r in reaches if r < 0), model.strides)
        array[...] = tensor
        return array
    return tensor


def _branches(tree: Any) -> tuple[dict[Any, Any], Callable[[dict[Any, Any]], Any]] | None:
    """What a container holds, and how to make another like it. The order of a dict's keys does not count."""
    if isinstance(tree, dict):
        return {key: tree[key] for key in sorted(tree, key=str)}, lambda new: {key: new[key] for key in tree}
    if isinstance(tree, (tuple, list)):
        make = getattr(tree, "_make", type(tree))
        return dict(enumerate(tree)), lambda new: make(list(new.values()))
    if dataclasses.is_dataclass(tree) and not isinstance(tree, type):
        return {field.name: getattr(tree, field.name) for field in dataclasses.fields(tree)}, lambda new: _with(
            tree, new
        )
    if "jax" in sys.modules and tree is not None:
        parts, form = sys.modules["jax"].tree_util.tree_flatten(tree)
        if any(map(is_jax, parts)) and parts[0] is not tree:
            return dict(enumerate(parts)), lambda new: form.unflatten(new.values())
    return None


def _with(record: Any, fields: dict[str, Any]) -> Any:
    changed = copy.copy(record)
    for name, value in fields.items():
        object.__setattr__(changed, name, value)
    return changed


def leaves(tree: Any, name: str) -> Iterator[tuple[str, Any]]:
    """What nested tuples, lists, dicts, dataclasses and JAX's trees hold, each named by its path."""
    found = None if is_tensor(tree) else _branches(tree)
    if found is None:
        yield name, tree
    else:
        for key, branch in found[0].items():
            yield from leaves(branch, f"{name}.{key}")


def mapped(tree: Any, change: Callable[[Any], Any]) -> Any:
    """The same nesting, with each leaf changed, in the order of `leaves`."""
    found = None if is_tensor(tree) else _branches(tree)
    return change(tree) if found is None else found[1]({key: mapped(part, change) for key, part in found[0].items()})
