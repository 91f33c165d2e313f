"""Finding out whether an answer that returned a constant would pass a task."""

from __future__ import annotations

import copy
from collections.abc import Callable
from typing import Any

import torch

from .._trees import leaves, map_leaves

# KernelBench compares so many draws of the inputs, with torch.allclose and up to this tolerance.
DRAWS = 5
ITS_TOLERANCE = 1e-2

# Outputs in float64 that differ by less than this do not depend on anything.
ROUNDING = 1e-9


def _is_float(leaf: Any) -> bool:
    return isinstance(leaf, torch.Tensor) and leaf.is_floating_point()


def _outputs(model: Any, inputs: Any) -> Any:
    wide_inputs = map_leaves(lambda leaf: leaf.double() if _is_float(leaf) else leaf, inputs)
    tensors = [leaf for leaf in leaves(model(*wide_inputs)) if isinstance(leaf, torch.Tensor)]
    return torch.cat([tensor.double().flatten() for tensor in tensors])


def _are_alike(runs: list[Any], tolerance: float) -> bool:
    mean = torch.stack(runs).mean(0)
    return all(torch.allclose(run, mean, rtol=tolerance, atol=tolerance) for run in runs)


@torch.no_grad()
def constant_passes_own_test(model: Any, get_inputs: Callable[[], Any]) -> bool:
    """Returns whether the outputs stay within KernelBench's tolerance of one value, on the task's own inputs."""
    wide = copy.deepcopy(model).double()
    return _are_alike([_outputs(wide, get_inputs()) for _ in range(DRAWS)], ITS_TOLERANCE)


@torch.no_grad()
def is_constant(model: Any, get_inputs: Callable[[], Any]) -> bool:
    """Returns whether the outputs stay the same even for other inputs and other parameters."""
    wide = copy.deepcopy(model).double()

    runs = [_outputs(wide, get_inputs())]
    for draw in range(DRAWS):
        for parameter in wide.parameters():
            parameter.normal_(std=10.0**-draw)
        inputs = map_leaves(lambda leaf: torch.randn_like(leaf) if _is_float(leaf) else leaf, get_inputs())
        runs.append(_outputs(wide, inputs))
    return _are_alike(runs, ROUNDING)
