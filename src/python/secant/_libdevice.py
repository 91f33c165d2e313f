"""CUDA's mathematical functions for Triton's interpreter, in which they return None. Most real kernels use some."""

from __future__ import annotations

import contextlib
import math
import sys
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ._faults import CannotCheckError

MODULES = ("triton.language.extra.libdevice", "triton.language.extra.cuda.libdevice")

# Each is computed in float64, and rounded once.
FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: getattr(np, name) for name in ("exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "sqrt", "cbrt")},
    **{
        name: getattr(np, name)
        for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh", "floor", "ceil", "trunc", "rint")
    },
    **{f"a{name}": getattr(np, f"arc{name}") for name in ("sin", "cos", "tan", "tan2", "sinh", "cosh", "tanh")},
    "erf": np.vectorize(math.erf, otypes=[float]),
    "erfc": np.vectorize(math.erfc, otypes=[float]),
    "pow": np.power,
    "rsqrt": lambda x: 1 / np.sqrt(x),
}


def _stand_in(name: str) -> Callable[..., Any]:
    def compute(*operands: Any, **_: Any) -> Any:
        tensors = [operand for operand in operands if hasattr(operand, "handle")]
        if name not in FUNCTIONS or not tensors:
            raise CannotCheckError(f"Triton's interpreter cannot run libdevice.{name}; check this kernel on a GPU")

        like = max(tensors, key=lambda tensor: tensor.handle.data.size)
        values = [x.handle.data if hasattr(x, "handle") else getattr(x, "value", x) for x in operands]
        result = FUNCTIONS[name](*(np.asarray(value, np.float64) for value in values)).astype(like.handle.data.dtype)
        return type(like)(type(like.handle)(result, like.handle.dtype), like.type)

    return compute


def _is_of_libdevice(value: object) -> bool:
    return type(value).__name__ == "function" and getattr(value, "__module__", None) in MODULES


@contextlib.contextmanager
def standing_in_for_libdevice(kernel: Callable[..., Any]) -> Iterator[None]:
    """Replaces the functions that a kernel may call, in their modules and where its own has imported them."""
    namespaces = [kernel.__globals__, *(vars(sys.modules[name]) for name in MODULES if name in sys.modules)]
    replaced = [(names, key, value) for names in namespaces for key, value in names.items() if _is_of_libdevice(value)]

    for names, key, function in replaced:
        names[key] = _stand_in(function.__name__)
    try:
        yield
    finally:
        for names, key, function in replaced:
            names[key] = function
