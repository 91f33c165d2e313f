"""Runs any PyTorch function with its sums taken in another way: term by term, or with a fault."""

from __future__ import annotations

import contextlib
import functools
import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from model_sample import Tensor
from torch._decomp import get_decompositions
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils._python_dispatch import TorchDispatchMode

aten = torch.ops.aten

BLOCK = 64  # the terms that a tiled kernel sums at once
LEAST_TERMS = 2 * BLOCK  # a shorter sum is left as it is

# These operators hide a sum, which PyTorch's own decompositions bring out.
DECOMPOSED = """
    _log_softmax _log_softmax_backward_data _safe_softmax _softmax _softmax_backward_data addmm addmv baddbmm
    binary_cross_entropy binary_cross_entropy_with_logits dot huber_loss linalg_vector_norm logsumexp mse_loss mv nansum
    native_batch_norm native_batch_norm_backward native_group_norm native_group_norm_backward native_layer_norm
    native_layer_norm_backward nll_loss_forward smooth_l1_loss soft_margin_loss
"""
DECOMPOSITIONS = get_decompositions([getattr(aten, name) for name in DECOMPOSED.split()])

# A summation takes the number of terms, and a function that returns the sum of a slice of them.
PartialSum = Callable[[slice], Tensor]
Summation = Callable[[int, PartialSum], Tensor]


def without_tail(terms: int, partial_sum: PartialSum) -> Tensor:
    """Loses the last block, which may be a partial one."""
    return partial_sum(slice((terms - 1) // BLOCK * BLOCK))


def with_narrow_partial_sums(dtype: torch.dtype, terms: int, partial_sum: PartialSum) -> Tensor:
    """Rounds the running sum to `dtype` after each block."""
    total = partial_sum(slice(BLOCK))
    for start in range(BLOCK, terms, BLOCK):
        total = total.to(dtype).to(total.dtype) + partial_sum(slice(start, start + BLOCK))
    return total


def sum_term_by_term(x: Tensor) -> Tensor:
    """Sums the last dimension in the tensor's own dtype, which torch.cumsum would not do."""
    running_sums = np.add.accumulate(x.detach().numpy(), axis=-1)
    return torch.from_numpy(running_sums[..., -1].copy())


def product_term_by_term(a: Tensor, b: Tensor) -> Tensor:
    """Multiplies a[..., m, k] by b[..., k, n]. The loop in Python is over k only if that is the cheaper way."""
    total = a.new_zeros(*a.shape[:-1], b.shape[-1])
    if total.numel() < a.shape[-1]:
        return sum_term_by_term(a.unsqueeze(-2) * b.mT.unsqueeze(-3))

    for column, row in zip(torch.split(a, 1, -1), torch.split(b.contiguous(), 1, -2), strict=True):
        total.addcmul_(column, row)
    return total


class Sums(TorchDispatchMode):
    """Takes each long sum by a summation, or term by term if there is none."""

    def __init__(self, summation: Summation | None) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.summation = summation

    def product(self, a: Tensor, b: Tensor) -> Tensor:
        if a.shape[-1] < LEAST_TERMS:
            return a @ b
        if self.summation is None:
            return product_term_by_term(a, b)
        return self.summation(a.shape[-1], lambda part: a[..., part] @ b[..., part, :])

    def sum(self, x: Tensor, dim: Any = None, keepdim: bool = False, dtype: None = None) -> Tensor:
        summed = sorted(axis % x.ndim for axis in dim or range(x.ndim))
        terms = math.prod(x.shape[axis] for axis in summed)
        if terms < LEAST_TERMS:
            return x.sum(summed, keepdim)

        kept = [axis for axis in range(x.ndim) if axis not in summed]
        rows = x.permute(*kept, *summed).flatten(len(kept))
        total = (
            self.summation(terms, lambda part: rows[..., part].sum(-1)) if self.summation else sum_term_by_term(rows)
        )
        if keepdim:
            return total.reshape([1 if axis in summed else length for axis, length in enumerate(x.shape)])
        return total

    def mean(self, x: Tensor, dim: Any = None, keepdim: bool = False, dtype: None = None) -> Tensor:
        total = self.sum(x, dim, keepdim)
        return total / (x.numel() // total.numel())

    def var(self, x: Tensor, dim: Any = None, correction: float | None = None, keepdim: bool = False) -> Tensor:
        squares = self.sum((x - self.mean(x, dim, keepdim=True)).square(), dim, keepdim)
        return squares / (x.numel() // squares.numel() - (1 if correction is None else correction))

    def std(self, x: Tensor, dim: Any = None, correction: float | None = None, keepdim: bool = False) -> Tensor:
        return self.var(x, dim, correction, keepdim).sqrt()

    def var_mean(self, x: Tensor, dim: Any = None, correction: float | None = None, keepdim: bool = False) -> Any:
        return self.var(x, dim, correction, keepdim), self.mean(x, dim, keepdim)

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        keywords = kwargs or {}
        if func in DECOMPOSITIONS:
            with self:
                return DECOMPOSITIONS[func](*args, **keywords)

        name = func.overloadpacket.__name__
        is_replaced = name in ("mm", "bmm", "sum", "mean", "var", "std", "var_mean")
        if not is_replaced or not args[0].is_floating_point() or args[0].numel() < LEAST_TERMS:
            return func(*args, **keywords)
        if name in ("mm", "bmm"):
            return self.product(*args)
        return getattr(self, name)(*args, **keywords)


@contextlib.contextmanager
def sums_taken(summation: Summation | None) -> Iterator[None]:
    """A context for Sums, in which the fused kernels of attention and of the LSTM are not used."""
    with torch.backends.mkldnn.flags(enabled=False), sdpa_kernel(SDPBackend.MATH), Sums(summation):
        yield


def narrow_partial_sums(dtype: torch.dtype) -> Summation:
    """Returns the summation with partial sums in a kernel's own 16 bits, or in f16 for a kernel in f32."""
    return functools.partial(with_narrow_partial_sums, torch.float16 if dtype == torch.float32 else dtype)
