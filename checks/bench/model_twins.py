"""Other correct implementations of a PyTorch function, which round differently from its eager kernel."""

from __future__ import annotations

import contextlib
import functools
import math
from collections.abc import Iterator
from typing import Any

import torch
from model_sample import Function, Tensor, Tensors, with_backward, within
from model_sums import BLOCK, Summation, sums_taken
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

SIXTEEN_BITS = (torch.float16, torch.bfloat16)


def widened(x: Tensor) -> Tensor:
    return x.float() if x.dtype in SIXTEEN_BITS else x


def f32_inside(function: Function) -> Function:
    """Computes a function of 16-bit tensors in f32, and rounds only its results."""

    def twin(*inputs: Tensor) -> Tensors:
        return tuple(y.to(inputs[0].dtype) for y in function(*map(widened, inputs)))

    return twin


class WideOperators(TorchDispatchMode):  # type: ignore[no-untyped-call]
    """Computes each operator in f32 and rounds its result. Further results, such as a saved mean, stay in f32."""

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        keywords = kwargs or {}
        narrow = [x.dtype for x in tree_leaves(args) if isinstance(x, Tensor) and x.dtype in SIXTEEN_BITS]
        if not narrow or func.is_view or func._schema.is_mutable or keywords.get("dtype"):
            return func(*args, **keywords)

        def rounded(y: Any) -> Any:
            return y.to(narrow[0]) if isinstance(y, Tensor) and y.dtype == torch.float32 else y

        result = func(*tree_map_only(Tensor, widened, args), **tree_map_only(Tensor, widened, keywords))
        if isinstance(result, tuple):
            return (rounded(result[0]), *result[1:])
        return rounded(result)


def f32_inside_each_operator(function: Function) -> Function:
    """Stores the intermediate tensors in 16 bits, as a chain of sound kernels does."""

    @contextlib.contextmanager
    def context() -> Iterator[None]:
        with torch.backends.mkldnn.flags(enabled=False), WideOperators():  # type: ignore[no-untyped-call]
            yield

    def rounded(*inputs: Tensor) -> Tensors:
        return tuple(y.to(inputs[0].dtype) for y in function(*inputs))

    return within(context, rounded)


def with_sums(function: Function, summation: Summation | None) -> Function:
    """Computes in f32, with each long sum taken by a summation, or term by term if there is none."""
    return f32_inside(within(functools.partial(sums_taken, summation), function))


def score_tiles(q: Tensor, k: Tensor, causal: bool) -> Iterator[tuple[slice, Tensor]]:
    """Yields each tile of keys with its scores, in f32."""
    for start in range(0, k.shape[-2], BLOCK):
        tile = slice(start, start + BLOCK)
        scores = q.float() @ k[..., tile, :].float().mT / math.sqrt(q.shape[-1])
        if causal:
            is_future = torch.arange(k.shape[-2])[tile] > torch.arange(q.shape[-2])[:, None]
            scores = scores.masked_fill(is_future, -math.inf)
        yield tile, scores


def attention_forward(q: Tensor, k: Tensor, v: Tensor, causal: bool) -> tuple[Tensor, Tensor]:
    """Returns the output, and the log of each softmax's denominator. Probabilities are rounded to the inputs' dtype."""
    largest = torch.full((*q.shape[:-1], 1), -math.inf)
    denominator = torch.zeros_like(largest)
    numerator = torch.zeros(q.shape)

    for tile, scores in score_tiles(q, k, causal):
        new_largest = torch.maximum(largest, scores.amax(-1, keepdim=True))
        rescale = (largest - new_largest).exp()
        p = (scores - new_largest).exp()
        denominator = rescale * denominator + p.sum(-1, keepdim=True)
        numerator = rescale * numerator + p.to(q.dtype).float() @ v[..., tile, :].float()
        largest = new_largest
    return (numerator / denominator).to(q.dtype), largest + denominator.log()


def attention_backward(inputs: Tensors, upstream: Tensors, causal: bool) -> Tensors:
    """Recomputes the probabilities tile by tile. They and the scores' gradients are rounded to the inputs' dtype."""
    q, k, v = inputs
    y, log_denominator = attention_forward(q, k, v, causal)
    dy = upstream[0].float()
    mean_dp = (dy * y.float()).sum(-1, keepdim=True)
    dq, dk, dv = (torch.zeros(x.shape) for x in inputs)

    for tile, scores in score_tiles(q, k, causal):
        p = (scores - log_denominator).exp()
        dp = dy @ v[..., tile, :].float().mT
        dscores = (p * (dp - mean_dp)).to(q.dtype).float() / math.sqrt(q.shape[-1])
        dq += dscores @ k[..., tile, :].float()
        dk[..., tile, :] = dscores.mT @ q.float()
        dv[..., tile, :] = p.to(q.dtype).float().mT @ dy
    return dq.to(q.dtype), dk.to(q.dtype), dv.to(q.dtype)


def tiled_attention(causal: bool) -> Function:
    """Returns attention with an online softmax, as FlashAttention computes it."""

    def forward(q: Tensor, k: Tensor, v: Tensor) -> Tensors:
        return attention_forward(q, k, v, causal)[:1]

    return with_backward(forward, functools.partial(attention_backward, causal=causal))
