"""The dtypes that the user asks for, which also tell the framework."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import Any

from .. import _library as libsecant
from .._arrays import EIGHT_BITS, SECANT_DTYPES, is_jax, is_tensor, is_torch
from .._torch_modules import module_of
from .run import framework_dtype_name

# The modules in which a line of Python finds each framework's dtypes.
DTYPE_MODULES = {"torch": "torch", "jax": "jax.numpy", "numpy": "numpy"}


def as_list(dtype: Any) -> list[Any]:
    """Returns the dtypes in `dtype=`."""
    if dtype is None:
        return []
    if not isinstance(dtype, (list, tuple)):
        return [dtype]
    if not dtype:
        raise ValueError("dtype= lists no dtype to check")
    return list(dtype)


def kernel_dtype(dtype: Any) -> str:
    """Returns Secant's name for a dtype of any framework, or for its name."""
    name = str(getattr(dtype, "__name__", dtype)).removeprefix("torch.")
    known = name if name.startswith("complex") else SECANT_DTYPES.get(name, name)
    if known in EIGHT_BITS:
        raise TypeError(f"{name} is the dtype of single tensors, so give it in the signature, as in x[m,n]:{known}")
    if known not in libsecant.DTYPES:
        raise TypeError(f"dtype= takes float64, float32, float16 and bfloat16, not {name}")
    return known


def _framework_of_dtype(dtype: Any) -> str | None:
    if isinstance(dtype, str):
        return None
    package = type(dtype).__module__.partition(".")[0]
    return package if package in ("torch", "jax") else "numpy"


def _framework_of_tensors(tensors: Sequence[Any]) -> str | None:
    if any(map(is_torch, tensors)):
        return "torch"
    if any(map(is_jax, tensors)):
        return "jax"
    return "numpy" if any(map(is_tensor, tensors)) else None


def framework_for(function: Any, examples: Sequence[Any], dtypes: Sequence[Any], has_vjp: bool) -> str:
    """Returns the framework of the examples, of the dtypes, of the function, or else the first that is imported."""
    of_dtypes = set(filter(None, map(_framework_of_dtype, dtypes)))
    if len(of_dtypes) > 1:
        raise TypeError(f"dtype= mixes the dtypes of {' and '.join(sorted(of_dtypes))}")

    of_tensors = _framework_of_tensors(examples)
    if module_of(function) is not None:
        return "torch"
    if of_tensors not in (None, "numpy"):
        return str(of_tensors)
    if of_dtypes or of_tensors or has_vjp:
        return of_dtypes.pop() if of_dtypes else "numpy"
    return next((name for name in ("torch", "jax") if name in sys.modules), "numpy")


def dtype_expression(framework: str, dtype: str, variables: dict[str, Any]) -> str:
    """Returns an expression for a dtype, through the caller's own name for its module, such as `jnp`."""
    module = sys.modules[DTYPE_MODULES[framework]]
    module_name = next((name for name, value in variables.items() if value is module), DTYPE_MODULES[framework])
    return f"{module_name}.{framework_dtype_name(dtype)}"
