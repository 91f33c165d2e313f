"""The errors that fused attention makes beyond those of its parts, since it never keeps its probabilities.

This module imports PyTorch, and is itself imported only once a user has passed a tensor of it.
"""

from __future__ import annotations

import weakref
from typing import Any

import torch

from ._rounding import Rounder
from ._torch_sums import float64_array

# The operations that scale or mask scores between their product and their softmax.
ADJUSTMENTS = {"mul", "div", "add", "masked_fill", "where"}
SOFTMAXES = {"_softmax", "_safe_softmax"}


class AttentionErrors:
    """Recognises attention by a softmax of matrix products."""

    def __init__(self, rounder: Rounder) -> None:
        self.rounder = rounder

        # The storages that hold such products, and those that hold them as they are or adjusted.
        self._products: weakref.WeakSet[Any] = weakref.WeakSet()
        self._scores: weakref.WeakSet[Any] = weakref.WeakSet()

    def add_errors(self, operation: Any, args: Any, result: Any) -> None:
        """Follows one operation of the reference, and may change its result."""
        name = operation.overloadpacket.__name__
        if name in ("mm", "bmm"):
            self._products.add(result.untyped_storage())
            self._scores.add(result.untyped_storage())
        elif name in ADJUSTMENTS and any(map(self._is_score, args)):
            self._scores.add(result.untyped_storage())
        elif name in SOFTMAXES and self._is_score(args[0]) and result.numel():
            self._add_errors_of_log_sums(result, *args[:2])
        elif name == "_softmax_backward_data" and args[0].untyped_storage() in self._products:
            self._add_errors_of_row_dots(result, *args[:3])

    def _is_score(self, value: Any) -> bool:
        is_dense = isinstance(value, torch.Tensor) and value.layout == torch.strided
        return is_dense and value.untyped_storage() in self._scores

    def _add_errors_of_log_sums(self, probabilities: Any, scores: Any, axis: int) -> None:
        """The probabilities are computed again from each row's log-sum-exp, whose rounding scales the whole row."""
        log_sums = float64_array(scores.logsumexp(axis, keepdim=True).nan_to_num(0, 0, 0))
        errors = torch.from_numpy(self.rounder.computed(log_sums) - log_sums).to(probabilities)

        # Beyond this the probabilities mean nothing anyway, and they must stay finite.
        probabilities *= errors.clamp(-1, 1).exp()

    def _add_errors_of_row_dots(self, gradient: Any, upstream: Any, probabilities: Any, axis: int) -> None:
        """The dot of each row's probabilities and upstream gradients is taken from the stored output.

        So that dot does not cancel with the upstream gradient even where one probability is 1.
        """
        sizes = upstream.square().mean(axis, keepdim=True).sqrt()
        errors = self.rounder.errors_like(float64_array(sizes)).reshape(sizes.shape)
        gradient += probabilities * torch.from_numpy(errors).to(gradient)
