"""Finds which values an example input stands for, as the suffixes of a signature."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from .._arrays import Array, to_float64

# Returns whether the function is defined with other values in one input.
IsDefined = Callable[[Array], bool]

# A value that ordinary inputs reach, and that lies outside the usual narrow domains.
WIDE_VALUE = 2.5
NARROW_VALUE = 0.9


class Integers(NamedTuple):
    """The values of an input of integers."""

    least: int
    most: int
    bound: int | None = None  # the size of the axis that they are indices of, in the example
    ignored: int | None = None


def has_structure(example: Array) -> bool:
    """Returns whether integers are offsets, a permutation or the like, which random values would not be."""
    flat = example.reshape(-1).astype(np.int64)
    if example.dtype == bool or flat.size < 3 or flat.min() == flat.max():
        return False

    is_sorted = example.ndim == 1 and bool((np.diff(flat) >= 0).all())
    rows = np.sort(example.reshape(-1, example.shape[-1]), axis=-1)
    return is_sorted or (example.shape[-1] > 2 and bool((rows == np.arange(example.shape[-1])).all()))


def integer_domain(example: Array, sizes: Sequence[int], is_defined: IsDefined) -> Integers:
    """Returns the example's range, or else the size that the function takes every index below and no other."""
    negatives = np.unique(example[example < 0])
    ignored = int(negatives[0]) if len(negatives) == 1 else None
    least, most = int(example.min()), int(example.max())

    for size in sorted(size for size in sizes if size > most and len(negatives) <= 1):
        fits_dtype = size <= np.iinfo(example.dtype).max
        if fits_dtype and is_defined(np.full_like(example, size - 1)) and not is_defined(np.full_like(example, size)):
            return Integers(0, size - 1, bound=size, ignored=ignored)
    return Integers(least, most)


def _ranges(shape: tuple[int, ...]) -> Iterator[tuple[str, list[Array]]]:
    """Yields each domain, from the widest, with values that try its ends."""
    fractions = np.resize(np.linspace(1, 0.1, 7), shape)
    signs = np.resize([1, -1], shape)
    yield "", [WIDE_VALUE * fractions * signs, -WIDE_VALUE * fractions * signs]
    yield ">0", [WIDE_VALUE * fractions]
    yield ">-1<1.0", [NARROW_VALUE * fractions * signs, -NARROW_VALUE * fractions * signs]
    yield ">0<1.0", [NARROW_VALUE * fractions]
    yield ">1", [1 + WIDE_VALUE * fractions]


def float_domain(example: Array, shape: tuple[int, ...], is_defined: IsDefined) -> str:
    """Returns the widest domain in which the function gives no NaN, on values of a shape.

    So an example from `rand` gets negative values too.
    """
    values = to_float64(example)
    if set(np.unique(values)) == {0, 1}:
        return ":mask"
    if np.isneginf(values).any():
        return ":logits"

    defined = (suffix for suffix, trials in _ranges(shape) if all(map(is_defined, trials)))
    return next(defined, "")
