#!/usr/bin/env python3
"""Triton kernels, in Triton's interpreter."""

import os

from harness import main, need
from python_helpers import BRIEFLY, with_torch

os.environ["TRITON_INTERPRET"] = "1"

# The interpreter takes milliseconds for each row, and the faults need only two.
TWO_ROWS = {**BRIEFLY, "shape": {"n": 2}, "budget": 2}


def softmax_with(fault):
    need("triton")
    kernel = need("triton_softmax").Softmax
    return lambda x: kernel.apply(x, fault)


def test_the_correct_kernel_passes():
    secant, _ = with_torch()
    assert secant.check(softmax_with(None), "softmax", **TWO_ROWS)


def test_each_latent_fault_is_found_unprompted():
    secant, torch = with_torch()
    everyday = torch.randn(2, 128)
    diagnoses = {
        "pads with 0": ("scale", "tail", "formula", "unknown"),
        "no maximum": ("nonfinite",),
        "fixed block": ("tail",),
        "strides of x": ("stride",),
        "strides of dy": ("stride",),
        "overwrites dy": ("input-modified",),
    }

    for fault, expected in diagnoses.items():
        assert torch.allclose(softmax_with(fault)(everyday), everyday.softmax(1))
        result = secant.check(softmax_with(fault), "softmax", **TWO_ROWS)
        assert result.diagnosis in expected, (fault, result)


def test_gradcheck_finds_the_faults_of_dy_at_an_everyday_input():
    secant, torch = with_torch()
    x = torch.randn(2, 128, requires_grad=True)
    options = {"reference": lambda x: x.softmax(1), "raise_exception": False}

    assert secant.gradcheck(softmax_with("strides of dy"), x, **options).diagnosis == "stride"
    assert secant.gradcheck(softmax_with("overwrites dy"), x, **options).diagnosis == "input-modified"
    assert secant.gradcheck(softmax_with("overwrites dy"), x, mutates="grad", **options)


def test_bfloat16_is_refused_at_the_first_call():
    secant, torch = with_torch()
    x = torch.randn(2, 8, dtype=torch.bfloat16, requires_grad=True)
    calls = []

    def counted(x):
        calls.append(x.dtype)
        return softmax_with(None)(x)

    softmax_with(None)
    for result in (
        secant.check(counted, "softmax", dtype=torch.bfloat16, raise_exception=False),
        secant.check(counted, (x,), raise_exception=False),
        secant.gradcheck(counted, x, False),
    ):
        assert result.verdict == "inconclusive" and "interpreter cannot compute in bfloat16" in result.message
    assert len(calls) <= 4


def test_each_configuration_of_autotune_is_tried():
    secant, torch = with_torch()
    triton = need("triton")
    tl = triton.language

    @triton.jit
    def double(x, y, n, stride, BLOCK: tl.constexpr):
        offsets = tl.program_id(0) * 64 + tl.arange(0, BLOCK)
        tl.store(y + offsets, 2 * tl.load(x + offsets * stride, offsets < n), offsets < n)

    def check(*blocks):
        tuned = triton.autotune([triton.Config({"BLOCK": block}) for block in blocks], key=["n"])(double)

        def function(x):
            y = torch.empty(len(x))
            tuned[(triton.cdiv(len(x), 64),)](x, y, len(x), x.stride(0))
            return y

        return secant.check(function, "x[n] -> y[n]", reference=lambda x: 2 * x, **BRIEFLY | {"budget": 1})

    assert check(64, 128)
    assert check(64, 32).verdict == "fail"


def test_the_usual_functions_of_libdevice_work_and_another_is_named():
    secant, _ = with_torch()
    need("triton")
    kernel = need("triton_softmax").through_libdevice
    options = {"reference": lambda x: (x * x).tanh(), **BRIEFLY}

    assert secant.check(lambda x: kernel(x, False), "x[8] -> y[8]", **options)
    assert "cannot run libdevice.j0" in secant.check(lambda x: kernel(x, True), "x[8] -> y[8]", **options).message


main()
