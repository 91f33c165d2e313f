"""Finds the dimensions of example inputs: which axes can change their size together, and within what limits."""

from __future__ import annotations

import collections
import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from .probe import Shapes

MOST_DIMS = 8

# A dimension is first tried at these sizes. If it takes both, it needs to be no multiple of anything.
SMALL_SIZES = (13, 14)

# Otherwise these are the numbers that it may need to be a multiple of.
STEPS = (1, 2, 3, 4, 6, 8, 12, 16, 32, 64, 128, 256)

# How many steps a dimension is grown to see what it does, if it sizes one axis of a tensor, two, or more. One that
# takes so many more than its example has is taken to have no upper limit.
REACH_BY_AXES = (37, 23, 9)


class Axis(NamedTuple):
    """One axis of one input."""

    input: int
    number: int


def reach_of(axes: Sequence[Axis]) -> int:
    """Returns the steps by which some axes can be grown without making a tensor huge."""
    most_in_one_input = max(collections.Counter(axis.input for axis in axes).values())
    return REACH_BY_AXES[min(most_in_one_input, len(REACH_BY_AXES)) - 1]


@dataclass
class Dim:
    """Axes that have one size."""

    axes: tuple[Axis, ...]
    example: int
    step: int = 1
    least: int = 1
    most: int | None = None
    size: int = 0  # a small one that it takes, at which other dimensions are tried
    name: str = ""

    def allows(self, size: int) -> bool:
        return size >= self.least and (self.most is None or size <= self.most)

    def limits(self) -> list[str]:
        """Returns its part of the descriptor's `limits`."""
        multiple = [f"{self.name}%{self.step}"] * (self.step > 1)
        least = [f"{self.name}>={self.least}"] * (self.least > self.step)
        return multiple + least + [f"{self.name}<={self.most}"] * (self.most is not None)


# Runs the function with other sizes for some axes, and returns the shapes of its outputs, or None if it raises.
Measure = Callable[[dict[Axis, int]], "Shapes | None"]


def sizes_of_axes(dims: Sequence[Dim], sizes: Sequence[int]) -> dict[Axis, int]:
    return {axis: size for dim, size in zip(dims, sizes) for axis in dim.axes}


def _last_taken(takes: Callable[[int], bool], taken: int, refused: int, step: int) -> int:
    """Bisects between two multiples of a step, and returns the size next to those that are refused."""
    while abs(taken - refused) > step:
        middle = (taken + refused) // (2 * step) * step
        if takes(middle):
            taken = middle
        else:
            refused = middle
    return taken


def _step_and_size(takes: Callable[[int], bool], example: int) -> tuple[int, int] | None:
    """Returns the least step by which a size can change twice, and a size that is taken, or None."""
    if all(map(takes, SMALL_SIZES)):
        return 1, SMALL_SIZES[0]

    for step in (step for step in STEPS if example % step == 0):
        for direction in (-1, 1):
            sizes = (example + direction * step, example + 2 * direction * step)
            if min(sizes) > 0 and all(map(takes, sizes)):
                return step, example
    return None


def _as_dim(axes: tuple[Axis, ...], example: int, found: Sequence[Dim], measure: Measure) -> Dim | None:
    """Returns the dimension of some axes, or None if they cannot change together."""
    others = sizes_of_axes(found, [dim.size for dim in found])

    def takes(size: int) -> bool:
        return size == example or measure(others | dict.fromkeys(axes, size)) is not None

    step_and_size = _step_and_size(takes, example)
    if step_and_size is None:
        return None

    step, taken = step_and_size
    least = step if takes(step) else _last_taken(takes, taken, step, step)
    beyond = max(example, taken) + reach_of(axes) * step
    most = None if takes(beyond) else _last_taken(takes, max(example, taken), beyond, step)

    # At the least size, a batch norm may have too few values for the other dimensions to shrink too.
    return Dim(axes, example, step, least, most, size=min(least + 3 * step, most or beyond))


def _parts(axes: tuple[Axis, ...]) -> Iterator[tuple[Axis, ...]]:
    """Yields the sets of axes that may be one dimension, from the largest. Sizes may be equal by chance."""
    numbers = sorted({axis.number for axis in axes})
    parts = [
        tuple(axis for axis in axes if axis.number in chosen)
        for count in range(len(numbers), 0, -1)
        for chosen in itertools.combinations(numbers, count)
    ]
    pairs = list(itertools.combinations(axes, 2)) if len(axes) <= 6 else []
    yield from dict.fromkeys([*parts, *pairs, *((axis,) for axis in axes)])


def find_dims(shapes: Sequence[tuple[int, ...]], fixed_sizes: set[int], measure: Measure) -> list[Dim]:
    """Returns the dimensions of inputs with these shapes. An axis of 1 is taken to broadcast, unless it comes first."""
    groups: dict[int, list[Axis]] = {}
    for index, shape in enumerate(shapes):
        for number, size in enumerate(shape):
            is_batch = number == 0 and len(shape) == len(shapes[0]) and shapes[0][0] == 1
            if size not in fixed_sizes and (size > 1 or is_batch):
                groups.setdefault(size, []).append(Axis(index, number))

    # The largest go first, which makes the later calls cheap.
    found: list[Dim] = []
    for size in sorted(groups, reverse=True):
        for part in _parts(tuple(groups[size])):
            is_free = not any(axis in dim.axes for dim in found for axis in part)
            dim = _as_dim(part, size, found, measure) if is_free and len(found) < MOST_DIMS else None
            if dim is not None:
                found.append(dim)
    return sorted(found, key=lambda dim: dim.axes)
