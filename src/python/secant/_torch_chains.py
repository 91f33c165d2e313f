"""PyTorch's operations that a 16-bit kernel may compute as a chain of simpler ones, keeping each link in 16 bits.

They are those in which rounding a link does more than rounding the arguments would: a quotient that is then cut to an
integer, a product that is then an exponent, or a sigmoid that is then taken from 1.

This module imports PyTorch, and is itself imported only once a user has passed a tensor of it.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch

aten = torch.ops.aten

MEAN_REDUCTION = 1  # in ATen's numbering


def _divide(dividend: Any, divisor: Any, *, rounding_mode: str | None) -> Any:
    quotient = dividend / divisor
    if rounding_mode is None:
        return quotient
    return quotient.trunc() if rounding_mode == "trunc" else quotient.floor()


def _glu_backward(upstream: Any, x: Any, axis: int) -> Any:
    values, gates = x.chunk(2, axis)
    sigmoid = gates.sigmoid()
    return torch.cat([upstream * sigmoid, upstream * values * sigmoid * (1 - sigmoid)], axis)


def _soft_margin_loss_backward(upstream: Any, x: Any, target: Any, reduction: int) -> Any:
    gradient = -upstream * target * (-target * x).sigmoid()
    return gradient / x.numel() if reduction == MEAN_REDUCTION else gradient


CHAINS: dict[Any, Callable[..., Any]] = {
    aten.div.Tensor_mode: _divide,
    aten.div.Scalar_mode: _divide,
    aten.glu_backward.default: _glu_backward,
    aten.soft_margin_loss_backward.default: _soft_margin_loss_backward,
}
