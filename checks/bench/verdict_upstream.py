"""The cases of verdicts.py that are faults of PyTorch 2.13 on the CPU.

Each measures PyTorch's error beside that of a sound implementation, so its answer stays right when PyTorch is mended.
"""

from __future__ import annotations

import functools
from typing import Any

import torch
from model_case import FAULT_RATIO, GRADIENTS, Case
from model_checkers import secant_verdict
from model_sample import Function, sample_of
from model_twins import f32_inside
from torch.nn import functional
from verdict_answer import Answers, does_not_fail, fails, passes, says
from verdict_gradients import check, layer_norm
from verdict_values import compare

# Up to this many times the sound implementation's error, PyTorch must pass. From FAULT_RATIO on it must fail.
SOUND_RATIO = 2
MUCH_WORSE_RATIO = 50


def beside_a_sound_twin(name: str, case: Case, sound: Function) -> Answers:
    twin = case.run("sound", sound)
    yield passes(f"the sound twin of {name}", secant_verdict(case, twin))

    ratio = max(error / sound_error for error, sound_error in zip(case.eager.errors, twin.errors, strict=True))
    title = f"{name}, with {ratio:.1f} times that error,"
    if ratio > FAULT_RATIO:
        yield fails(title, secant_verdict(case, case.eager))
    elif ratio <= SOUND_RATIO:
        yield passes(title, secant_verdict(case, case.eager))


def gradient_in_16_bits(name: str, dtype: torch.dtype, function: Function, *arguments: Any) -> Answers:
    case = Case(sample_of(function, *arguments), dtype, GRADIENTS)
    yield from beside_a_sound_twin(f"{name} in {dtype}", case, f32_inside(case.function))


def layer_norm_weight() -> Answers:
    """The gradients of the weight and the bias are summed over the rows in 16 bits."""
    for dtype, rows in ((torch.bfloat16, 4096), (torch.float16, 4096), (torch.float16, 32768)):
        weight, bias = (torch.randn(32, requires_grad=True) for _ in range(2))
        arguments = (torch.randn(rows, 32), (32,), weight, bias)
        yield from gradient_in_16_bits(f"layer_norm of {rows} rows", dtype, functional.layer_norm, *arguments)


def embedding() -> Answers:
    """The gradients of a token's occurrences are summed in 16 bits."""
    arguments = (torch.randint(4, (4096,)), torch.randn(4, 16, requires_grad=True))
    yield from gradient_in_16_bits("embedding", torch.bfloat16, functional.embedding, *arguments)


def batch_norm_channels_last() -> Answers:
    """In this layout the statistics are summed term by term, which is no fault. But the report must give its cost."""
    normalise = functools.partial(functional.batch_norm, running_mean=None, running_var=None, training=True)
    x = 3 + torch.randn(16, 16, 64, 64)
    expected = normalise(x.double())
    contiguous = normalise(x)
    channels_last = normalise(x.contiguous(memory_format=torch.channels_last))

    yield says("the contiguous layout", compare(contiguous, normalise, x), r"^PASS(?!.*is off by)")
    if torch.dist(channels_last, expected) > MUCH_WORSE_RATIO * torch.dist(contiguous, expected):
        yield says("channels_last", compare(channels_last, normalise, x), "is off by .* term by term")


def layer_norm_of_width_one() -> Answers:
    """The output is constant, and the gradient is what is left of two huge terms that should cancel."""
    x = torch.full((4, 1), 1e6, requires_grad=True)
    (gradient,) = torch.autograd.grad(layer_norm(x), x, torch.randn(4, 1))
    largest = float(gradient.abs().max())

    expectation = fails if largest > 1 else does_not_fail
    yield expectation(f"PyTorch's gradient of {largest:.3g}", check(layer_norm, x))
