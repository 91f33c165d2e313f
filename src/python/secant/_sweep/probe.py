"""Runs a function at other shapes and values than its examples have, to learn what it takes."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from .._arrays import Array, to_array, to_float64
from .._reference import Reference
from .subjects import SweptSubject

# The shape of each output.
Shapes = list[tuple[int, ...]]


class Probe:
    """Asks the reference if there is one, since a kernel may not check its arguments."""

    def __init__(self, subject: SweptSubject, reference: Reference | None) -> None:
        self.source = reference or subject

    def shapes(self, values: Sequence[Array]) -> Shapes | None:
        """Returns the shapes of the floats and then of the integers that it returns, or None if it raises."""
        try:
            self.source.forward(values)
        except Exception:
            return None

        outputs = self.source.latest_outputs + [tensor for _, tensor in self.source.latest_integers]
        return [tuple(output.shape) for output in outputs]

    def is_defined_at(self, values: Sequence[Array]) -> bool:
        """Returns whether it neither raises nor gives NaN."""
        if self.shapes(values) is None:
            return False
        return not any(np.isnan(to_float64(to_array(output))).any() for output in self.source.latest_outputs)
