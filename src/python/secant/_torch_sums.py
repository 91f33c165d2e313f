"""PyTorch's operations that add up many terms, each with the error that it has when it is taken term by term.

A rule gets a call whose result has been computed, and adds that error to the result in place.
"""

from __future__ import annotations

import math
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ._arrays import Array
from ._rounding import RMS_ROUNDING, Rounder, as_rows


class SumCall(NamedTuple):
    rounder: Rounder
    arguments: list[Any]  # in the order of the operation's schema, with None for one that was left out
    result: Any


def float64_array(tensor: Any) -> Array:
    """Returns a real tensor's values on the host, in at least one axis. They may share its memory."""
    values: Array = np.atleast_1d(tensor.numpy(force=True))
    return values.astype(np.float64, copy=False)


def _add(tensor: Any, errors: Array) -> None:
    tensor += sys.modules["torch"].from_numpy(errors).to(tensor).reshape(tensor.shape)


def _terms_by_row(tensor: Any, axes: Any) -> Array:
    """Returns a matrix with a row for each element of a reduction over some axes. With none, it is over all."""
    values = float64_array(tensor)
    has_axes = isinstance(axes, (list, tuple)) and len(axes) > 0
    return as_rows(values, axes if has_axes else range(values.ndim))


def _relative_errors(rounder: Rounder, terms: Array) -> Array:
    """Returns the relative error of the sum of each row of terms that are not negative."""
    relative: Array = np.nan_to_num(rounder.errors_of_row_sums(terms) / terms.sum(axis=1), posinf=0, neginf=0)
    return relative


def _scale(tensor: Any, relative_errors: Array) -> None:
    _add(tensor, np.nan_to_num(float64_array(tensor).reshape(-1) * relative_errors, posinf=0, neginf=0))


def _sum(call: SumCall) -> None:
    terms = _terms_by_row(call.arguments[0], call.arguments[1])
    _add(call.result, call.rounder.errors_of_row_sums(terms))


def _mean(call: SumCall) -> None:
    terms = _terms_by_row(call.arguments[0], call.arguments[1])
    _add(call.result, call.rounder.errors_of_row_sums(terms) / terms.shape[1])


def _spread(power: float) -> Callable[[SumCall], None]:
    """Returns the rule for a power of the variance, which may come with the mean."""

    def rule(call: SumCall) -> None:
        terms = _terms_by_row(call.arguments[0], call.arguments[1])
        squares = (terms - terms.mean(axis=1, keepdims=True)) ** 2

        spread, mean = call.result if isinstance(call.result, tuple) else (call.result, None)
        _scale(spread, power * _relative_errors(call.rounder, squares))
        if mean is not None:
            _mean(call._replace(result=mean))

    return rule


def _vector_norm(call: SumCall) -> None:
    tensor, order, axes = call.arguments[:3]
    order = 2 if order is None else order
    if order != 0 and math.isfinite(order):
        _scale(call.result, _relative_errors(call.rounder, np.abs(_terms_by_row(tensor, axes)) ** order) / order)


def _cumsum(call: SumCall) -> None:
    tensor, axis = call.arguments[:2]
    _add(call.result, call.rounder.errors_of_cumulative_sums(float64_array(tensor), axis))


def _product(first_factor: int) -> Callable[[SumCall], None]:
    """Returns the rule for a product of matrices or vectors, whose factors start at a place among the arguments."""

    def rule(call: SumCall) -> None:
        left, right = map(float64_array, call.arguments[first_factor : first_factor + 2])
        left = left.reshape((1,) * (3 - left.ndim) + left.shape)
        right = right.reshape(left.shape[0], left.shape[2], -1) if right.ndim < 3 else right

        products = float64_array(call.result).reshape(left.shape[0], left.shape[1], right.shape[2])
        _add(call.result, call.rounder.errors_of_products(left, right, products))

    return rule


def _add_scattered(call: SumCall, sums: Any, factors: list[Any], length: int) -> None:
    if sums is not None:
        arrays = [float64_array(factor) for factor in factors]
        _add(sums, call.rounder.errors_of_scattered_products(arrays, length, float64_array(sums)))


def _convolution(call: SumCall) -> None:
    image, weight = call.arguments[:2]
    _add_scattered(call, call.result, [image, weight], weight.numel() // call.result.shape[1])


def _convolution_backward(call: SumCall) -> None:
    upstream, image, weight = call.arguments[:3]
    of_image, of_weight, of_bias = call.result
    positions = upstream.numel() // upstream.shape[1]

    _add_scattered(call, of_image, [upstream, weight], weight.numel() // image.shape[1])
    _add_scattered(call, of_weight, [upstream, image], positions)
    _add_scattered(call, of_bias, [upstream], positions)


def scatters(name: str, arguments: Any) -> bool:
    """Returns whether a call is of one of the SCATTERS. A convolution is that only if it is transposed."""
    transposed = 6
    return bool(arguments[transposed]) if name == "convolution" else name in SCATTERS


def add_errors_of_overlaps(
    rounder: Rounder, operation: Callable[..., Any], arguments: Any, place: int, result: Any
) -> None:
    """Gives each term that is scattered onto another one rounding of the narrow type.

    A kernel may add such terms straight into its narrow result, as atomics do. For a few terms that errs about as much.
    For many it errs far more, and is a fault. The terms are the argument at a place, and with random signs they add up
    to the size of their errors.
    """
    terms = arguments[place]
    signs = sys.modules["torch"].from_numpy(rounder.random.choice([-1.0, 1.0], size=terms.numel())).to(terms)
    with_signs = operation(*arguments[:place], terms * signs.reshape(terms.shape), *arguments[place + 1 :])

    if isinstance(result, tuple):
        result, with_signs = result[0], with_signs[0]
    if result is not None:
        has_overlap = ~with_signs.abs().isclose(result.abs(), atol=0) & with_signs.isfinite()
        result += with_signs.where(has_overlap, 0) * (RMS_ROUNDING * rounder.storage)


# Sums of products, which cost the most, and so are computed in float32 where the kernel is.
PRODUCTS: dict[str, Callable[[SumCall], None]] = {
    "mm": _product(0),
    "bmm": _product(0),
    "mv": _product(0),
    "dot": _product(0),
    "vdot": _product(0),
    "addmm": _product(1),
    "baddbmm": _product(1),
    "addmv": _product(1),
    "convolution": _convolution,
    "convolution_backward": _convolution_backward,
}

REDUCTIONS: dict[str, Callable[[SumCall], None]] = {
    "sum": _sum,
    "mean": _mean,
    "var": _spread(1),
    "var_mean": _spread(1),
    "std": _spread(0.5),
    "std_mean": _spread(0.5),
    "linalg_vector_norm": _vector_norm,
    "cumsum": _cumsum,
}

# Operations that add the elements of one argument into their first result, each with the place of that argument.
SCATTERS = {
    "index_add": 3,
    "index_put": 2,
    "put": 2,
    "scatter_add": 3,
    **dict.fromkeys(
        ["col2im", "convolution", "convolution_backward", "embedding_dense_backward", "unfold_backward"], 0
    ),
    **{f"{kind}_pad{rank}d_backward": 0 for kind in ("reflection", "replication") for rank in (1, 2, 3)},
    **{f"{kind}_pool{rank}d": 0 for kind in ("avg", "_adaptive_avg") for rank in (2, 3)},
    **{f"max_pool{rank}d_with_indices_backward": 0 for rank in (2, 3)},
    **{f"{kind}_pool{rank}d_backward": 0 for kind in ("avg", "_adaptive_avg", "adaptive_max") for rank in (2, 3)},
    **{f"upsample_{kind}_backward": 0 for kind in ("linear1d", "bilinear2d", "bicubic2d", "trilinear3d")},
    **{f"upsample_nearest{rank}d_backward": 0 for rank in (1, 2, 3)},
    **{f"grid_sampler_{rank}d_backward": 0 for rank in (2, 3)},
}

# Operations with such sums inside them, which PyTorch can express in simpler ones.
FUSED = {
    "_softmax",
    "_safe_softmax",
    "_log_softmax",
    "_softmax_backward_data",
    "_log_softmax_backward_data",
    "logsumexp",
    "native_layer_norm",
    "native_layer_norm_backward",
    "native_group_norm",
    "native_group_norm_backward",
    "native_batch_norm",
    "_native_batch_norm_legit",
    "native_batch_norm_backward",
    "_fused_rms_norm",
    "_fused_rms_norm_backward",
    "nll_loss_forward",
    "nll_loss2d_forward",
    "mse_loss",
    "smooth_l1_loss",
    "huber_loss",
    "soft_margin_loss",
    "binary_cross_entropy",
    "binary_cross_entropy_with_logits",
    "nansum",
    "trace",
    "dist",
}
