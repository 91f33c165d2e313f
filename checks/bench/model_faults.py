"""Faults for models.py to plant in one output or one gradient of a correct implementation."""

from __future__ import annotations

import functools
import random
from collections.abc import Callable, Iterator
from typing import Any

import torch
from model_case import FAULT_RATIO, GRADIENTS, Case, Implementation, largest_errors, storage_error
from model_sample import Function, Tensor, Tensors, gradients_of, with_backward, with_changed_gradient
from model_sums import BLOCK, narrow_partial_sums, without_tail
from model_twins import with_sums

Change = Callable[[Tensor], Tensor]

NOISE_RATIO = 2 * FAULT_RATIO  # planted noise is this many times the correct error, or the rounding of storage
NARROWER_DTYPE = {torch.float32: torch.float16, torch.float16: torch.bfloat16, torch.bfloat16: torch.float8_e4m3fn}


def scaled(factor: float, x: Tensor, index: Any = ...) -> Tensor:
    """Multiplies a tensor, or a part of it as a matrix whose rows are the last dimension."""
    matrix = x.double().reshape(-1, x.shape[-1] if x.ndim else 1).clone()
    matrix[index] *= factor
    return matrix.reshape(x.shape).to(x.dtype)


def without_tail_block(x: Tensor) -> Tensor:
    flat = x.flatten().clone()
    flat[(len(flat) - 1) // BLOCK * BLOCK :] = 0
    return flat.reshape(x.shape)


def with_noise(level: float, x: Tensor) -> Tensor:
    """Gives each element a relative error, which is the same on every call."""
    pattern = torch.randn(x.shape, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    return (x * (1 + level * pattern)).to(x.dtype)


def rounded_narrower(x: Tensor) -> Tensor:
    narrower = NARROWER_DTYPE[x.dtype]
    largest = torch.finfo(narrower).max
    return x.float().clamp(-largest, largest).to(narrower).to(x.dtype)


def changes_for(result: Tensor, correct_error: float, generator: random.Random) -> dict[str, Change]:
    """Returns the faults that apply to a result, given the relative error of the correct implementations."""
    changes: dict[str, Change] = {
        "1% too large": functools.partial(scaled, 1.01),
        "0.1% too large": functools.partial(scaled, 1.001),
        "0.01% too large": functools.partial(scaled, 1.0001),
        "noise": functools.partial(with_noise, NOISE_RATIO * max(correct_error, storage_error(result.dtype))),
        "rounded narrower": rounded_narrower,
    }
    if result.numel() > BLOCK:
        changes["tail block lost"] = without_tail_block
    if result.numel() > 1:
        changes["last column lost"] = functools.partial(scaled, 0, index=(..., -1))

    rows = result.shape[:-1].numel()
    if rows > 1:
        changes["last row lost"] = functools.partial(scaled, 0, index=-1)
        changes["one row 2% off"] = functools.partial(scaled, 1.02, index=generator.randrange(rows))
    return changes


def with_changed_result(case: Case, function: Function, index: int, change: Change) -> Function:
    if case.subject == GRADIENTS:
        places = [k for k, x in enumerate(case.inputs) if x.requires_grad]
        return with_changed_gradient(function, places[index], change)

    def faulty(*inputs: Tensor) -> Tensors:
        outputs = function(*inputs)
        return (*outputs[:index], change(outputs[index]), *outputs[index + 1 :])

    return faulty


def with_result_from(case: Case, function: Function, index: int, other: Function) -> Function:
    """Takes one output or one gradient from another implementation."""

    def spliced(results: Tensors, other_results: Tensors) -> Tensors:
        return (*results[:index], other_results[index], *results[index + 1 :])

    def backward(inputs: Tensors, upstream: Tensors) -> Tensors:
        return spliced(gradients_of(function, inputs, upstream), gradients_of(other, inputs, upstream))

    if case.subject == GRADIENTS:
        return with_backward(function, backward)
    return lambda *inputs: spliced(function(*inputs), other(*inputs))


def faults_that_count(case: Case, generator: random.Random) -> Iterator[Implementation]:
    """Yields the case's first twin with faults whose error is over FAULT_RATIO times the correct one, in any order."""
    base = case.twins[0]
    index = generator.randrange(len(base.results))
    correct_errors = largest_errors(case.twins)

    changes = changes_for(base.results[index], case.relative(correct_errors)[index], generator)
    faulty = {name: with_changed_result(case, base.function, index, change) for name, change in changes.items()}
    if case.has_long_sum:
        summations = {"tail of a sum lost": without_tail, "16-bit partial sums": narrow_partial_sums(case.dtype)}
        for name, summation in summations.items():
            faulty[name] = with_result_from(case, base.function, index, with_sums(case.function, summation))

    for name in generator.sample(list(faulty), len(faulty)):
        fault = case.run(name, faulty[name])
        if fault.errors[index] > FAULT_RATIO * correct_errors[index]:
            yield fault
