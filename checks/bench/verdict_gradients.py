"""The cases of verdicts.py for gradcheck, in PyTorch."""

from __future__ import annotations

import functools
import math
from typing import Any

import torch
from common import import_binding
from model_sample import CountedCalls, Function, Tensor, Tensors, with_backward, with_changed_gradient
from torch import nn
from torch.nn import functional
from verdict_answer import Answer, Answers, does_not_fail, fails, passes, says

secant = import_binding()

VOCABULARY = 50_257
MOST_CALLS_WITH_A_REFERENCE = 100
MOST_PASSES_WITHOUT_A_REFERENCE = 5  # what a failure may cost, as a multiple of a pass


def check(function: Function, *inputs: Tensor, **options: Any) -> Any:
    return secant.gradcheck(function, [x.requires_grad_() for x in inputs], False, **options)


def with_scaled_gradient(function: Function, factor: float) -> Function:
    return with_changed_gradient(function, 0, lambda gradient: (factor * gradient.double()).to(gradient.dtype))


def without_last_columns(function: Function, count: int) -> Function:
    return with_changed_gradient(function, 0, lambda gradient: functional.pad(gradient[..., :-count], (0, count)))


def layer_norm(x: Tensor) -> Tensor:
    return functional.layer_norm(x, x.shape[-1:])


def garbage() -> Answers:
    def multiply_bit_patterns(inputs: Tensors, upstream: Tensors) -> Tensors:
        slope = 1 - inputs[0].tanh().square()
        bits = slope.view(torch.int16) * upstream[0].contiguous().view(torch.int16)
        return (bits.view(slope.dtype).nan_to_num(0, 0, 0),)

    faulty = with_backward(lambda x: (x.tanh(),), multiply_bit_patterns)
    for dtype in (torch.float32, torch.bfloat16):
        x = torch.randn(8, 64).to(dtype)
        yield passes(f"tanh in {dtype}", check(torch.tanh, x, reference=torch.tanh))
        yield does_not_fail("it without a reference", check(torch.tanh, x))
        for seed in (1, 2, 3):
            yield fails(f"garbage in {dtype} at seed {seed}", check(faulty, x, reference=torch.tanh, seed=seed))
            yield fails("it without a reference", check(faulty, x, seed=seed))


def small_errors() -> Answers:
    def twins(name: str, function: Function, faulty: Function, x: Tensor) -> Answers:
        yield passes(f"the correct twin of {name}", check(function, x, reference=function))
        yield fails(name, check(faulty, x, reference=function))

    yield from twins("4% in bf16", layer_norm, with_scaled_gradient(layer_norm, 1.04), torch.randn(8, 512).bfloat16())
    yield from twins("a lost column", layer_norm, without_last_columns(layer_norm, 1), torch.randn(32, 4096).bfloat16())

    weight = torch.randn(512, 32)

    def project(x: Tensor) -> Tensor:
        return x @ weight.to(x.dtype)

    rounded = with_changed_gradient(project, 0, lambda gradient: gradient.half().float())
    yield from twins("f32 rounded to f16", project, rounded, torch.randn(32, 512))

    loss = functools.partial(functional.cross_entropy, target=torch.randint(50_000, (8,)))
    for dtype in (torch.float32, torch.bfloat16):
        logits = torch.randn(8, VOCABULARY).to(dtype)
        yield from twins(f"81 lost logits in {dtype}", loss, without_last_columns(loss, 81), logits)


def detached_output() -> Answers:
    def add_and_norm(x: Tensor, residual: Tensor) -> Tensors:
        total = x + residual
        return layer_norm(total), total

    def detached(x: Tensor, residual: Tensor) -> Tensors:
        normed, total = add_and_norm(x, residual)
        return normed.detach(), total

    inputs = (torch.randn(8, 64), torch.randn(8, 64))
    yield passes("both outputs", check(add_and_norm, *inputs, reference=add_and_norm))
    yield fails("a detached output", check(detached, *inputs, reference=add_and_norm))
    yield says("it without a reference", check(detached, *inputs), "FAIL|no gradient|(is|was) detached")


def flat_forward() -> Answers:
    """At -19, expm1 rounds to -1 in f32, so a slope that is taken from the output is zero."""

    def forward(x: Tensor) -> Tensors:
        return (x.expm1(),)

    from_input = with_backward(forward, lambda inputs, upstream: [upstream[0] * inputs[0].exp()])
    from_output = with_backward(forward, lambda inputs, upstream: [upstream[0] * (inputs[0].expm1() + 1)])
    x = torch.tensor([-19.0])
    yield passes("the slope exp(x)", check(from_input, x, reference=torch.expm1))
    yield fails("the slope y + 1", check(from_output, x, reference=torch.expm1))


def three_times_the_resolution() -> Answers:
    cases: list[tuple[str, Function, Tensor]] = [
        ("max_pool1d", lambda x: functional.max_pool1d(x, 3), torch.randn(4, 4, 300)),
        ("sort", lambda x: x.sort().values, torch.randn(6000)),
    ]
    for name, function, x in cases:
        for manner, reference in (("with a reference", function), ("without", None)):
            correct = check(function, x, reference=reference)
            yield passes(f"{name} {manner}", correct)
            if correct:
                factor = 1 + 3 * correct.resolution
                faulty = with_scaled_gradient(function, factor)
                yield fails(f"{name} {manner}, times {factor},", check(faulty, x, reference=reference))


def key_bias() -> Answers:
    """A bias on the keys moves all of a query's scores alike, so its true gradient is zero."""

    def attention(bias: Tensor, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        return (q @ (k + bias).T / math.sqrt(len(bias))).softmax(-1) @ v

    inputs = (torch.randn(32), torch.randn(16, 32), torch.randn(24, 32), torch.randn(24, 32))
    faulty = with_changed_gradient(attention, 0, lambda gradient: gradient + 0.001)
    yield passes("attention with a key bias", check(attention, *inputs, reference=attention))
    yield fails("that gradient plus 0.001", check(faulty, *inputs, reference=attention))


def autocast() -> Answers:
    weights = [nn.init.xavier_normal_(torch.empty(64, 64)) for _ in range(2)]

    def block(x: Tensor) -> Tensor:
        return x + functional.gelu(x @ weights[0].to(x.dtype)) @ weights[1].to(x.dtype)

    def mixed(x: Tensor) -> Tensor:
        with torch.autocast("cpu", torch.bfloat16):
            return block(x)

    x = torch.randn(8, 64)
    undeclared = check(mixed, x, reference=block)
    yield fails("undeclared autocast", undeclared)
    yield says("it", undeclared, 'declare the precision "bf16"')

    declared = check(mixed, x, reference=block, precision="bf16")
    yield passes("declared autocast", declared)
    yield says("it", declared, "bf16")
    yield does_not_fail("it without a reference", check(mixed, x, precision="bf16"))
    yield fails("it 10% off", check(with_scaled_gradient(mixed, 1.1), x, reference=block, precision="bf16"))


def constant_output() -> Answers:
    """The layer norm of a single element is zero, whatever the element."""
    x = torch.full((4, 1), 1e6)
    right = with_changed_gradient(layer_norm, 0, torch.zeros_like)
    wrong = with_backward(lambda x: (layer_norm(x),), lambda inputs, upstream: [20 * upstream[0]])
    for manner, reference in (("with a reference", layer_norm), ("without", None)):
        yield does_not_fail(f"a zero gradient {manner}", check(right, x, reference=reference))
        yield fails(f"a large gradient {manner}", check(wrong, x, reference=reference))


def tie() -> Answers:
    result = check(torch.maximum, torch.ones(1), torch.ones(1))
    yield does_not_fail("max(1, 1)", result)
    yield says("it", result, r"^PASS|\btie[sd]?\b")


def cost_of_a_failure() -> Answers:
    softmax = functools.partial(torch.softmax, dim=-1)
    x = torch.randn(4, 128)

    for manner, reference in (("with a reference", softmax), ("without", None)):
        correct = CountedCalls(softmax)
        faulty = CountedCalls(with_scaled_gradient(softmax, 1.02))
        yield passes(f"softmax {manner}", check(correct, x, reference=reference))
        yield fails(f"2% {manner}", check(faulty, x, reference=reference))

        most = MOST_CALLS_WITH_A_REFERENCE if reference else MOST_PASSES_WITHOUT_A_REFERENCE * correct.calls
        yield Answer(f"that failure may take {most} calls", faulty.calls <= most, f"it took {faulty.calls}")
