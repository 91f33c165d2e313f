"""Finds how the sizes of a function's outputs follow from its dimensions, as the extents of a signature."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from typing import NamedTuple

from .free_dims import Dim, Measure, reach_of, sizes_of_axes

# A size for each dimension.
Point = tuple[int, ...]

# Below so many steps, an output may lose an axis to `squeeze`.
MOST_IRREGULAR_STEPS = 3


class Extent(NamedTuple):
    """A formula for one axis of one output."""

    text: str
    value: Callable[[Point], int]


def _plus(text: str, constant: int) -> str:
    return f"{text}{constant:+d}" if constant else text


def _times(factor: int, text: str) -> str:
    return text if factor == 1 else f"{factor}*{text}"


class _Fit:
    """The outputs' sizes at each point that has been tried. An axis is numbered through all the outputs."""

    def __init__(self, dims: Sequence[Dim], measure: Measure) -> None:
        self.dims = dims
        self.measure = measure
        self.origin = tuple(dim.size for dim in dims)
        self.ranks = [len(shape) for shape in measure(sizes_of_axes(dims, self.origin)) or []]
        self.measured: dict[Point, list[int] | None] = {}

    def sizes_at(self, point: Point) -> list[int] | None:
        if point not in self.measured:
            shapes = self.measure(sizes_of_axes(self.dims, point))
            is_alike = shapes is not None and [len(shape) for shape in shapes] == self.ranks
            self.measured[point] = [size for shape in shapes or [] for size in shape] if is_alike else None
        return self.measured[point]

    def moved(self, d: int, size: int) -> Point:
        return (*self.origin[:d], size, *self.origin[d + 1 :])

    def far_size(self, d: int) -> int:
        dim = self.dims[d]
        far = dim.size + reach_of(dim.axes) * dim.step
        return far if dim.allows(far) else max(dim.least, dim.most or 0, key=lambda size: abs(size - dim.size))

    def size_of(self, axis: int, point: Point) -> int:
        sizes = self.sizes_at(point)
        return sizes[axis] if sizes else 0

    def dims_of(self, axis: int) -> list[int]:
        """Returns the dimensions that an axis depends on."""
        at_origin = self.size_of(axis, self.origin)
        return [d for d in range(len(self.dims)) if self.size_of(axis, self.moved(d, self.far_size(d))) != at_origin]

    def _product(self, axis: int, used: list[int]) -> Extent:
        """Fits  a * m * n * n / b,  as from a flattened tensor."""
        at_origin = self.size_of(axis, self.origin)
        factors = []
        for d in used:
            growth = max(self.size_of(axis, self.moved(d, self.far_size(d))), 1) / at_origin
            factors += [d] * round(math.log(growth, self.far_size(d) / self.origin[d]))

        ratio = Fraction(at_origin, math.prod(self.origin[d] for d in factors))
        text = _times(ratio.numerator, "*".join(self.dims[d].name for d in factors)) if factors else str(at_origin)
        return Extent(
            text if ratio.denominator == 1 else f"{text}/{ratio.denominator}",
            lambda point: math.floor(ratio * math.prod(point[d] for d in factors)),
        )

    def _sum(self, axis: int, used: list[int]) -> Extent:
        """Fits  a * m + b * n + c,  as from a concatenation or a convolution."""
        at_origin = self.size_of(axis, self.origin)
        slopes = {
            d: (self.size_of(axis, self.moved(d, self.far_size(d))) - at_origin) // (self.far_size(d) - self.origin[d])
            for d in used
        }
        constant = at_origin - sum(slope * self.origin[d] for d, slope in slopes.items())

        terms = sorted(slopes.items(), key=lambda term: -term[1])
        text = "+".join(_times(slope, self.dims[d].name) for d, slope in terms).replace("+-", "-")
        return Extent(_plus(text, constant), lambda point: constant + sum(slopes[d] * point[d] for d in used))

    def _staircase(self, axis: int, d: int) -> Iterator[Extent]:
        """Fits  a * ((n + b) / c) + e,  as from a stride."""
        dim = self.dims[d]
        sizes = [dim.size + steps * dim.step for steps in range(2 * reach_of(dim.axes))]
        jumps = (
            after
            for before, after in zip(sizes, filter(dim.allows, sizes[1:]))
            if self.size_of(axis, self.moved(d, after)) != self.size_of(axis, self.moved(d, before))
        )
        first, second = next(jumps, 0), next(jumps, 0)
        if not second:
            return

        period = second - first
        offset = -first % period
        rise = self.size_of(axis, self.moved(d, second)) - self.size_of(axis, self.moved(d, first))
        constant = self.size_of(axis, self.moved(d, first)) - rise * ((first + offset) // period)

        stairs = f"({_plus(dim.name, offset)})/{period}" if offset else f"{dim.name}/{period}"
        text = _plus(stairs if rise == 1 else f"{rise}*({stairs})", constant)
        yield Extent(text, lambda point: rise * ((point[d] + offset) // period) + constant)

    def _candidates(self, axis: int, used: list[int]) -> Iterator[Extent]:
        yield self._product(axis, used)
        if used:
            yield self._sum(axis, used)
        if len(used) == 1:
            yield from self._staircase(axis, used[0])

    def extent_of(self, axis: int) -> Extent | None:
        """Returns a formula that gives an axis at every point that has been tried, and at a few more."""
        if self.size_of(axis, self.origin) == 0:
            return None
        used = self.dims_of(axis)
        for steps in (1, 2, 3):
            stepped = [dim.size + steps * dim.step for dim in self.dims]
            self.sizes_at(tuple(size if dim.allows(size) else dim.size for dim, size in zip(self.dims, stepped)))

        for extent in self._candidates(axis, used):
            is_valid = not extent.text.startswith(("-", "0")) and "+0*" not in extent.text
            if is_valid and all(extent.value(point) == sizes[axis] for point, sizes in self.measured.items() if sizes):
                return extent
        return None

    def raise_least_sizes(self, extents: Sequence[Extent]) -> None:
        for d, dim in enumerate(self.dims):
            for _ in range(MOST_IRREGULAR_STEPS):
                point = self.moved(d, dim.least)
                if dim.least < min(dim.size, dim.example) and self.sizes_at(point) != [
                    extent.value(point) for extent in extents
                ]:
                    dim.least += dim.step


def fit_extents(dims: list[Dim], measure: Measure) -> list[list[str]] | None:
    """Returns the extents of each output, or None if one is empty. A dimension that no formula fits is removed."""
    while True:
        fit = _Fit(dims, measure)
        extents = [fit.extent_of(axis) for axis in range(sum(fit.ranks))]
        fitted = [extent for extent in extents if extent is not None]
        if fit.ranks and len(fitted) == len(extents):
            break
        if not dims:
            return None

        involved = fit.dims_of(extents.index(None)) if fit.ranks else []
        del dims[involved[-1] if involved else -1]

    fit.raise_least_sizes(fitted)
    texts = (extent.text for extent in fitted)
    return [[next(texts) for _ in range(rank)] for rank in fit.ranks]
