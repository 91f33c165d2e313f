"""How far rounding alone moves each tensor of a run, measured on the model itself and on its own device."""

from __future__ import annotations

import math

import torch

from .._functions import Arguments
from .record_file import crossings_of
from .trace import Trace
from .tracer import RunSettings, trace_run

DISTURBED_RUNS = 3

# A 16-bit module rounds once, at its end. A wider one also errs in each of its sums and functions.
ROUNDINGS_OF_WIDE_TYPES = 8


class _Disturbance:
    """Moves each element at random by up to the spacing of its dtype, and leaves its gradient and any mask alone."""

    def __init__(self, seed: int) -> None:
        self.generator = torch.Generator().manual_seed(seed)

    def __call__(self, tensor: torch.Tensor, autocast: torch.dtype | None) -> torch.Tensor:
        dtype = autocast or tensor.dtype
        spacing = torch.finfo(dtype).eps * (ROUNDINGS_OF_WIDE_TYPES if dtype.itemsize > 2 else 1)
        relative = (2 * torch.rand(tensor.shape, generator=self.generator) - 1).to(tensor.device) * spacing

        values = tensor.detach()
        is_ordinary = values.abs() < torch.finfo(tensor.dtype).max / 2
        return tensor + torch.where(is_ordinary, values * relative, 0).to(tensor.dtype)


def measure_noise(
    model: torch.nn.Module, arguments: Arguments, settings: RunSettings, trace: Trace
) -> dict[str, float]:
    """Returns for each label of a tensor of floats the largest L2 norm by which a disturbed run differs."""
    usual = {label: tensor for _, label, tensor in crossings_of(trace) if tensor.is_floating_point()}
    noise = dict.fromkeys(usual, 0.0)

    for run in range(DISTURBED_RUNS):
        disturbed = trace_run(model, arguments, settings._replace(disturbance=_Disturbance(run)))
        for _, label, tensor in crossings_of(disturbed):
            if label not in usual:
                continue

            # Where the rows that an expert gets have changed, nothing can be said.
            is_alike = tensor.shape == usual[label].shape
            wide = torch.promote_types(tensor.dtype, torch.float32)
            distance = float((tensor.to(wide) - usual[label]).nan_to_num(0, 0, 0).norm()) if is_alike else math.inf
            noise[label] = max(noise[label], distance)
    return noise
