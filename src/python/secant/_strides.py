"""Giving a copy of a tensor the strides of the original, since strides are something that a kernel may get wrong."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from ._arrays import Array, is_torch


def may_overlap(shape: Sequence[int], strides: Sequence[int]) -> bool:
    """Returns whether two elements may lie at one address, as they do in a broadcast tensor."""
    axes = sorted((abs(stride), size) for stride, size in zip(strides, shape) if size > 1)

    inner_span = 0
    for stride, size in axes:
        if stride <= inner_span:
            return True
        inner_span += stride * (size - 1)
    return False


def _with_torch_strides(tensor: Any, template: Any) -> Any:
    """Does the work of `with_strides_of` for a template of PyTorch."""
    if template.layout != sys.modules["torch"].strided or template.is_contiguous():
        return tensor
    if not may_overlap(template.shape, template.stride()):
        return template.new_empty_strided(template.shape, template.stride()).copy_(tensor)

    # Elements that overlap cannot take arbitrary values, so only the template's own values get its strides.
    return template.detach() if template.equal(tensor) else tensor


def _with_numpy_strides(tensor: Any, template: Array) -> Any:
    """Does the work of `with_strides_of` for a template of NumPy."""
    if template.flags.c_contiguous or may_overlap(template.shape, template.strides):
        return tensor

    # Spans are in bytes. An axis with a negative stride reaches back from the first element.
    spans = [stride * (size - 1) for stride, size in zip(template.strides, template.shape)]
    memory = np.zeros(sum(abs(span) for span in spans) + template.itemsize, np.uint8)
    first_element = sum(-span for span in spans if span < 0)

    strided: Array = np.ndarray(template.shape, template.dtype, memory, first_element, template.strides)
    strided[...] = tensor
    return strided


def with_strides_of(tensor: Any, template: Any) -> Any:
    """Returns a tensor's values with the template's strides, or the tensor itself where that cannot be done."""
    if is_torch(template):
        return _with_torch_strides(tensor, template)
    if isinstance(template, np.ndarray):
        return _with_numpy_strides(tensor, template)
    return tensor
