"""The errors of one imagined kernel, for a reference in float64 to commit. It is arithmetic on NumPy's arrays only.

Values are rounded to a grid with a type's spacing, but stretched by a random factor. Like real rounding, that keeps
ties and order, errs alike on equal values, and leaves alone what it has rounded before. Unlike it, each seed gives
other errors, even in constants such as the angles of a rotation.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from . import _library as libsecant
from ._arrays import Array

FLOAT64_EPS = 2.0**-52
FLOAT32_EPS = 2.0**-23

# Stretching rounds too, so a grid must drop this many bits to leave its own points alone.
LEAST_DROPPED_BITS = 3

# A number that needs no finer spacing than this, such as a position or one half, is exact in any arithmetic.
SHORT_SPACING = 2.0**-15

# The library moves each input by a few roundings of float32. One that was exact in a narrow type still counts as that.
EXACT_WITHIN = 2.0**-18

# A result in float32 below this may have passed through a factor that underflowed, as the slope of a far sigmoid does.
NEAR_UNDERFLOW = 1e-30

# An odd number whose bits have no pattern, so that a product with it overflows into what looks like a random number.
HASH_FACTOR = 0x5851F42D4C957F2D

# The root mean square error of rounding to nearest, in units of the relative spacing.
RMS_ROUNDING = 0.21

# A shorter sum errs by no more than its terms do.
SHORTEST_SUM = 16

# So many of an operation's sums are really taken term by term, with at most so many terms in all.
MOST_SAMPLED_SUMS = 32
MOST_SAMPLED_TERMS = 1 << 17


def _dropped_bits(spacing: float) -> int:
    """Returns how many bits of a float64 a type with a relative spacing lacks."""
    return round(math.log2(spacing / FLOAT64_EPS))


def _is_exact(values: Array, spacing: float, within: float = 0.0) -> Array:
    """Returns for each value whether a type with a relative spacing holds it, to within a relative distance."""
    slack = int(within / FLOAT64_EPS)
    dropped = values.view(np.int64) + slack
    dropped &= (1 << _dropped_bits(spacing)) - 1
    return dropped <= 2 * slack


def as_rows(values: Array, axes: Sequence[int]) -> Array:
    """Returns a matrix with a row of terms for each element of a reduction over some axes."""
    length = math.prod(values.shape[axis] for axis in axes)
    last_axes = range(values.ndim - len(axes), values.ndim)
    return np.moveaxis(values, axes, last_axes).reshape(-1, length)


class SumError(NamedTuple):
    """How sums err when they are taken term by term, relative to their size: the root of sum**2 + sum of terms**2."""

    bias: float  # away from zero
    scatter: float


class Rounder:
    """Commits the errors that a secant_rounding asks for."""

    def __init__(self, rounding: libsecant.Rounding) -> None:
        pair, is_mirrored = divmod(rounding.seed, 2)
        self.random = np.random.default_rng(pair)
        self.direction = -1 if is_mirrored else 1
        self.to_nearest = bool(rounding.to_nearest)
        self.stretch = 1.0 if self.to_nearest else self.random.uniform(0.75, 1.5)

        self.arithmetic = rounding.arithmetic
        self.sums = rounding.sums
        self.storage = rounding.storage
        self.underflow = rounding.underflow
        self.widening = rounding.widening

    @property
    def computes_in_float32(self) -> bool:
        return bool(self.arithmetic >= FLOAT32_EPS)

    def _to_grid(self, values: Array, spacing: float) -> Array:
        bits = max(_dropped_bits(spacing * self.widening), LEAST_DROPPED_BITS)
        stretched = values * self.stretch

        pattern = stretched.view(np.int64)
        pattern += (1 << (bits - 1)) - 1 + (pattern >> bits & 1) if self.to_nearest else 1 << (bits - 1)
        pattern &= -1 << bits

        stretched /= self.stretch
        return stretched

    def _scattered(self, values: Array) -> Array:
        """Moves each value by a quarter to a half of the widened spacing, alike only if they are all but equal.

        Two close values nearly always share a point of a grid. The wider runs must show what happens when they do not.
        A run and its mirror image move each value to both sides, so one of them crosses any jump that is near.
        """
        hashed = ((values * self.stretch).view(np.int64) >> _dropped_bits(SHORT_SPACING)) * HASH_FACTOR
        spacings = np.copysign(0.25, hashed) + hashed * 2.0**-65
        scattered: Array = values * (1 + spacings * (self.direction * self.storage * self.widening))
        return scattered

    def computed(self, values: Array) -> Array:
        """Returns float64 values, in at least one axis, as an operation in the kernel's arithmetic might give them."""
        if self.to_nearest:
            return np.where(np.abs(values) < NEAR_UNDERFLOW * self.computes_in_float32, 0.0, values)

        rounded = self._to_grid(values, 2 * self.arithmetic)
        np.copyto(rounded, values, where=_is_exact(values, SHORT_SPACING))
        return rounded

    def stored(self, values: Array) -> Array:
        """Returns float64 values, in at least one axis, as they might be after passing through the narrow type."""
        is_exact = _is_exact(values, self.storage, 0.0 if self.to_nearest else EXACT_WITHIN)
        if is_exact.all():
            return values

        rounded = self._scattered(values) if self.widening > 1 else self._to_grid(values, self.storage)
        is_subnormal = np.abs(values) < self.underflow / self.storage
        if is_subnormal.any():
            spacing = self.underflow / self.stretch
            rounded[is_subnormal] = np.round(values[is_subnormal] / spacing) * spacing

        np.copyto(rounded, values, where=is_exact)
        return rounded

    def errors_like(self, sizes: Array) -> Array:
        """Returns an error for each of some values that a kernel computes in a way of its own, at these sizes."""
        spacing = 0.0 if self.to_nearest else self.arithmetic + RMS_ROUNDING * self.storage
        return sizes * spacing * self.random.standard_normal(sizes.shape)

    def _choose(self, choices: int, terms: int) -> Array:
        """Returns random positions among `choices`, one for each sum of so many terms that is to be sampled."""
        count = min(MOST_SAMPLED_SUMS, max(1, MOST_SAMPLED_TERMS // terms))
        return self.random.integers(choices, size=count)

    def _partial_sum_errors(self, terms: Array, stretch: float = 1.0) -> Array:
        """Returns the error of each partial sum along the rows, if the stretched terms are added one by one."""
        _, exponents = np.frexp(np.abs(terms).max(axis=1, keepdims=True))
        scale = np.ldexp(stretch, -exponents)
        narrow = (terms * scale).astype(np.float32)

        errors = np.cumsum(narrow, axis=1) - np.cumsum(narrow, axis=1, dtype=np.float64)
        scaled: Array = np.nan_to_num(errors / scale, posinf=0, neginf=0) * (self.sums / FLOAT32_EPS)
        return scaled

    def _measure_sums(self, terms: Array) -> SumError:
        """Adds up each row of sampled terms one by one, forwards and backwards, and returns how that errs.

        A few sums may be nearly exact by luck, so the scatter is at least that of rounding each partial sum at random.
        """
        both_ways = np.concatenate([terms, terms[:, ::-1]])
        partial_sums = np.cumsum(both_ways, axis=1)
        sums = partial_sums[:, -1]
        signed_sizes = np.copysign(np.hypot(sums, np.linalg.norm(both_ways, axis=1)), sums)

        real = self._partial_sum_errors(both_ways)[:, -1] / signed_sizes
        rounded_sums = np.where(both_ways != 0, partial_sums, 0)
        at_random = RMS_ROUNDING * self.sums * np.linalg.norm(rounded_sums, axis=1) / signed_sizes

        is_known = np.isfinite(real + at_random)
        if not is_known.any():
            return SumError(0.0, 0.0)
        least_scatter = np.sqrt(np.mean(at_random[is_known] ** 2))
        return SumError(float(real[is_known].mean()), float(max(real[is_known].std(), least_scatter)))

    def _errors_of_sums(self, error: SumError, sums: Array, sums_of_squares: Array | float) -> Array:
        """Returns an error for each of an operation's sums. One that is zero, or not finite, has none."""
        errors: Array = sums * sums
        errors += sums_of_squares
        np.sqrt(errors, out=errors)
        np.copysign(errors, sums, out=errors)

        # Numbers that are spread evenly over a width of sqrt(12) have a standard deviation of 1.
        width = error.scatter * math.sqrt(12)
        relative = self.random.random(sums.shape, dtype=np.float32)
        relative *= width
        relative += error.bias - width / 2
        errors *= relative

        errors[(sums == 0) | ~np.isfinite(errors)] = 0
        return errors

    def errors_of_row_sums(self, terms: Array) -> Array:
        """Returns an error for the sum of each row of a matrix."""
        rows, length = terms.shape
        if length < SHORTEST_SUM or rows == 0:
            return np.zeros(rows)

        error = self._measure_sums(terms[self._choose(rows, length)])
        return self._errors_of_sums(error, terms.sum(axis=1), np.einsum("ij,ij->i", terms, terms))

    def errors_of_cumulative_sums(self, terms: Array, axis: int) -> Array:
        """Returns an error for each element of a cumulative sum along an axis."""
        along_last = np.moveaxis(terms, axis, -1)
        errors = self._partial_sum_errors(along_last.reshape(-1, along_last.shape[-1]), self.stretch)
        return np.moveaxis(errors.reshape(along_last.shape), -1, axis)

    def errors_of_products(self, left: Array, right: Array, products: Array) -> Array:
        """Returns an error for each element of `left @ right`, where all three are stacks of matrices."""
        batch, rows, length = left.shape
        if length < SHORTEST_SUM or products.size == 0:
            return np.zeros(products.shape)

        matrix = self._choose(batch, length)
        row = self._choose(rows, length)
        column = self._choose(right.shape[2], length)
        error = self._measure_sums(left[matrix, row, :] * right[matrix, :, column])

        of_rows = np.einsum("bik,bik->bi", left, left) / length
        of_columns = np.einsum("bkj,bkj->bj", right, right)
        return self._errors_of_sums(error, products, of_rows[:, :, None] * of_columns[:, None, :])

    def errors_of_scattered_products(self, factors: list[Array], length: int, sums: Array) -> Array:
        """Returns an error for each of some sums whose terms are products of elements from anywhere in the factors.

        It serves a convolution, where the elements that really meet are not worth finding.
        """
        if length < SHORTEST_SUM or sums.size == 0:
            return np.zeros(sums.shape)

        terms = np.ones((len(self._choose(1, length)), length))
        for factor in factors:
            terms *= factor.flat[self.random.integers(factor.size, size=terms.shape)]

        return self._errors_of_sums(self._measure_sums(terms), sums, float(np.mean(terms**2)) * length)
