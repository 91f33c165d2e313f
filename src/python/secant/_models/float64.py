"""Running a module's code in float64, whatever dtypes it asks for."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from . import conditions

NARROW_FLOATS = (torch.float32, torch.float16, torch.bfloat16)
NARROWING_METHODS = {"float": torch.float32, "half": torch.float16, "bfloat16": torch.bfloat16}

# A mask's most negative number is moved up to this, where it can still be rounded, and added to another.
LOWEST = -1e30


def widened(tensor: torch.Tensor) -> torch.Tensor:
    own = tensor.detach().to("cpu", torch.float64 if tensor.is_floating_point() else tensor.dtype, copy=True)
    return own.clamp_(min=LOWEST) if own.is_floating_point() and own.ndim > 0 and tensor.dtype != torch.float16 else own


def _grouped_product(rows: torch.Tensor, matrices: torch.Tensor, offs: torch.Tensor, **options: Any) -> torch.Tensor:
    """The experts' product, which PyTorch lacks in float64. Each matrix has the rows up to its offset."""
    *groups, rest = rows.tensor_split(offs.tolist())
    products = [group @ matrix for group, matrix in zip(groups, matrices)]
    return torch.cat([*products, rest.new_zeros(len(rest), matrices.shape[-1])])


@dataclass
class Habits:
    """What the trusted code has been seen to do, and how its masked rows are to be treated."""

    casts: set[torch.dtype] = field(default_factory=set)  # the dtypes that it asks for by name

    # Its softmax spreads evenly over a row that is all masked, as padding on the left makes one. SDPA gives zeros.
    has_masked_rows: bool = False
    is_to_clear_masked_rows: bool = False


class _InFloat64(TorchFunctionMode):
    """Keeps a module's own casts, and the tensors that it has beside its parameters, from narrowing anything."""

    def __init__(self, habits: Habits) -> None:
        super().__init__()
        self.habits = habits

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = getattr(function, "__name__", "")
        if name == "__get__":
            return self._wide(function(*args)) if function == torch.Tensor.dtype.__get__ else function(*args)  # type: ignore[attr-defined]

        self.habits.casts.update(value for value in (*args, *(kwargs or {}).values()) if isinstance(value, torch.dtype))
        if name in NARROWING_METHODS:
            self.habits.casts.add(NARROWING_METHODS[name])
            function = torch.Tensor.double
        if name == "_grouped_mm" and (args[0].ndim, args[1].ndim) == (2, 3) and (kwargs or {}).get("bias") is None:
            function = _grouped_product

        wide_kwargs = {key: self._wide(value) for key, value in (kwargs or {}).items()}
        result = function(*map(self._wide, args), **wide_kwargs)
        return self._after_softmax(args[0], result) if name == "softmax" and args else result

    def _after_softmax(self, scores: torch.Tensor, weights: torch.Tensor) -> torch.Tensor:
        is_in_use = (scores > LOWEST / 2).any(-1, keepdim=True)
        if is_in_use.all():
            return weights

        self.habits.has_masked_rows = True
        return weights.where(is_in_use, 0) if self.habits.is_to_clear_masked_rows else weights

    def _wide(self, value: Any) -> Any:
        if isinstance(value, torch.dtype):
            return torch.float64 if value in NARROW_FLOATS else value
        if isinstance(value, torch.Tensor) and (value.dtype in NARROW_FLOATS or not value.is_cpu):
            return widened(value)
        return type(value)(map(self._wide, value)) if type(value) in (list, tuple) else value


@contextlib.contextmanager
def in_float64(habits: Habits) -> Iterator[None]:
    before = torch.get_default_dtype()
    torch.set_default_dtype(torch.float64)
    try:
        with conditions.WithoutDropout(), _InFloat64(habits):
            yield
    finally:
        torch.set_default_dtype(before)
