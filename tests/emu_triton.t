#!/usr/bin/env python3
"""Triton's kernels, compiled to PTX and run on the emulator."""

import os

from harness import main, need
from python_helpers import BRIEFLY, with_torch

os.environ["TRITON_CACHE_DIR"] = "triton-cache"
os.environ["TRITON_DEFAULT_FP_FUSION"] = "1"

# Each new size of a block is compiled anew.
ON_EMU = {**BRIEFLY, "device": "emu", "shape": {"d": 63}}
SMALL_PRODUCT = {**ON_EMU, "shape": {"m": 19, "k": 40, "n": 33}}


def kernels(module):
    need("triton")
    return need(module)


def test_a_softmax_in_bfloat16_passes_and_a_faulty_one_fails():
    secant, torch = with_torch()
    softmax = kernels("triton_softmax").Softmax

    result = secant.check(lambda x: softmax.apply(x, None), "softmax", dtype=torch.bfloat16, **ON_EMU)
    assert result, result
    assert "an emulated sm_80 GPU" in str(result)

    faulty = secant.check(lambda x: softmax.apply(x, "pads with 0"), "softmax", dtype=torch.bfloat16, **ON_EMU)
    assert faulty.verdict == "fail", faulty


def test_the_loads_of_threads_that_store_nothing_are_no_race():
    secant, torch = with_torch()
    logarithm = kernels("triton_softmax").logarithm_in_place
    assert secant.check(logarithm, "x[d]>0 -> y[d]", reference=torch.log, **ON_EMU)


def test_a_product_on_the_tensor_cores():
    secant, torch = with_torch()
    matmul = kernels("triton_matmul").matmul
    assert secant.check(matmul, "matmul", dtype=torch.bfloat16, **SMALL_PRODUCT)
    assert secant.check(matmul, "matmul", precision="tf32", **SMALL_PRODUCT)

    undeclared = secant.check(matmul, "matmul", **SMALL_PRODUCT)
    assert undeclared.diagnosis == "precision"
    assert 'declare the precision "tf32"' in str(undeclared)


def test_a_load_with_too_wide_a_mask_names_its_line():
    secant, torch = with_torch()
    matmul = kernels("triton_matmul").matmul
    result = secant.check(lambda a, b: matmul(a, b, masks_rows=False), "matmul", dtype=torch.float16, **SMALL_PRODUCT)
    assert result.diagnosis == "overrun"
    assert "past the end of a at triton_matmul.py:" in str(result)


def test_a_function_with_no_kernel_is_no_pass():
    secant, _ = with_torch()
    need("triton")
    result = secant.check(lambda x: x.softmax(1), "softmax", **ON_EMU)
    assert result.verdict == "inconclusive"
    assert "no Triton kernel was launched" in str(result)


main()
