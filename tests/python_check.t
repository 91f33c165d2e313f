#!/usr/bin/env python3
"""secant.check: the sweep of a Python function that has a signature or an op, and its contract."""

import ctypes
import os
import pty
import subprocess
import sys

from harness import ROOT, main, need
from python_helpers import BRIEFLY, identity_with_gradient, raised, with_backward, with_torch

ROWS = "x[m,n] -> y[m,n]"


def softmax(x):
    return x.softmax(-1)


def test_a_correct_function_passes_in_each_dtype():
    secant, torch = with_torch()
    result = secant.check(softmax, ROWS, reference=softmax, dtype=[torch.float32, torch.bfloat16], **BRIEFLY)

    assert result and result.unsupported == 0
    assert 1e-3 < result.resolution < 0.1
    assert "PASS  softmax  f32" in result.message and "PASS  softmax  bf16" in result.message


def test_a_failure_is_shrunk_and_its_replay_fails_alike():
    secant, torch = with_torch()

    def loses_tail(x):
        y = x.tanh()
        return torch.cat([y[:, :16], 0 * y[:, 16:]], 1)

    result = secant.check(loses_tail, ROWS, reference=torch.tanh, raise_exception=False, budget=1)
    assert (result.tensor, result.diagnosis, result.shape) == ("y", "tail", {"m": 1, "n": 17})
    assert [(fault.tensor, fault.shape) for fault in result.further] == [("x", {"m": 1, "n": 17})]

    names = {"secant": secant, "torch": torch, "loses_tail": loses_tail}
    replayed = raised(secant.CheckError, eval, result.replay, names).result
    assert (replayed.shape, replayed.index) == (result.shape, result.index)


def test_an_op_brings_its_reference_and_passes_attributes():
    secant, torch = with_torch()
    rms_norm = torch.nn.functional.rms_norm
    seen = set()

    def norm(x, weight, eps=None):
        seen.add(eps)
        return rms_norm(x, weight.shape, weight, eps)

    assert secant.check(norm, "rms_norm", dtype=torch.float16, attributes={"eps": [1e-6, 0.1]}, **BRIEFLY)
    assert seen == {1e-6, 0.1}
    assert secant.check(norm, "rms_norm", kwargs={"eps": 0.5}, **BRIEFLY)

    wrong = secant.check(lambda x, weight: rms_norm(x, weight.shape, weight, 1e-3), "rms_norm", **BRIEFLY)
    assert wrong.diagnosis == "formula" and "eps" in wrong.message
    assert secant.check(torch.nn.RMSNorm(24, eps=1e-5), "rms_norm", **BRIEFLY)


def test_indices_are_long_and_an_op_may_work_in_place():
    secant, _ = with_torch()
    assert secant.check(
        lambda ids, weight: weight.gather(0, ids[:, None].expand(-1, weight.shape[1])), "embedding", **BRIEFLY
    )

    def sgd(param, grad, lr):
        param.sub_(grad, alpha=lr)

    assert secant.check(sgd, "sgd", **BRIEFLY)
    assert secant.check(lambda param, grad, lr: param - lr * grad, "sgd", **BRIEFLY)
    assert secant.check(lambda param, grad, lr: None, "sgd", **BRIEFLY).verdict == "fail"


def test_every_kind_of_view_reaches_the_function():
    secant, torch = with_torch()
    views = {
        "transposed": lambda x: x.stride(0) == 1 and min(x.shape) > 1,
        "gaps": lambda x: x.stride(1) in (2, 3) and x.stride(0) > 3,
        "pitched": lambda x: x.stride(1) == 1 and x.stride(0) > x.shape[1],
        "zero stride": lambda x: 0 in x.stride(),
        "unaligned": lambda x: x.data_ptr() % 64 != 0,
    }

    for name, is_view in views.items():

        def twice_on_views(tensor, is_view=is_view):
            return tensor * (2 if is_view(tensor) else 1)

        of_input = with_backward(torch, twice_on_views, lambda x, g: g)
        of_upstream = with_backward(torch, torch.clone, lambda x, g, change=twice_on_views: change(g))
        for function in (of_input, of_upstream):
            result = secant.check(function, ROWS, reference=torch.clone, shape={"m": 5, "n": 19}, **BRIEFLY)
            assert result.diagnosis == ("alignment" if name == "unaligned" else "stride"), (name, result)


def test_memory_that_is_never_written_shows():
    secant, torch = with_torch()

    @torch.library.custom_op("secant_tests::all_but_last", mutates_args=(), schema="(Tensor x) -> Tensor")
    def inside_an_op(x):
        return all_but_last(x)

    def all_but_last(x):
        y = x.new_empty(x.shape)
        y[:, :-1] = 0
        return y

    def adds_to_garbage(x):
        return torch.empty_like(x).add_(x)

    for function in (all_but_last, inside_an_op):
        result = secant.check(function, ROWS, reference=torch.zeros_like, backward=False, **BRIEFLY)
        assert result.diagnosis == "unwritten", result
    assert secant.check(adds_to_garbage, ROWS, reference=torch.clone, **BRIEFLY).diagnosis == "accumulation"


def test_a_write_past_a_tensor_is_caught_by_its_canaries():
    secant, torch = with_torch()

    def past_the_end(tensor):
        ctypes.c_float.from_address(tensor.data_ptr() + 4 * tensor.numel()).value = 1

    def past_output(x):
        y = torch.zeros(x.shape).copy_(x)
        past_the_end(y)
        return y

    result = secant.check(past_output, ROWS, reference=torch.clone, **BRIEFLY)
    assert result.diagnosis == "overrun" and "forward wrote 1 element past the end of a tensor" in result.message

    result = secant.check(lambda x: (past_the_end(x), x + 0)[1], ROWS, reference=torch.clone, **BRIEFLY)
    assert "past the end of x" in result.message


def test_overwriting_is_a_finding_unless_it_is_declared():
    secant, torch = with_torch()
    reuses_upstream = with_backward(torch, torch.sin, lambda x, g: g.mul_(x.cos()))
    reuses_input = with_backward(torch, torch.sin, lambda x, g: x.data.copy_(g * x.cos()).clone())

    for function, mutates in ((reuses_upstream, "grad"), (reuses_input, "x"), (torch.sin_, 0)):
        assert secant.check(function, ROWS, reference=torch.sin, **BRIEFLY).diagnosis == "input-modified"
        assert secant.check(function, ROWS, reference=torch.sin, mutates=[mutates], **BRIEFLY)

    spoils_output = with_backward(
        torch, lambda x: kept.append(x.sin()) or kept[-1], lambda x, g: kept[-1].data.copy_(g * x.cos()).clone()
    )
    kept = []
    assert "backward changed y" in secant.check(spoils_output, ROWS, reference=torch.sin, **BRIEFLY).message


def test_a_cached_answer_fails():
    secant, _ = with_torch()
    keys = {(lambda x: x.shape): ["stale"], (lambda x: (x.shape, x.data_ptr())): ["stale", "unknown"]}
    for key_of, diagnoses in keys.items():
        answers = {}

        def cached(x, answers=answers, key_of=key_of):
            return answers.setdefault(key_of(x), softmax(x).detach()).clone()

        result = secant.check(cached, "softmax", **BRIEFLY)
        assert result.verdict == "fail" and result.diagnosis in diagnoses


def test_an_exception_is_counted_and_shown_and_the_sweep_finds_sizes_that_are_served():
    secant, _ = with_torch()

    def picky(x, fault=0):
        assert x.is_contiguous(), "only contiguous tensors"
        if x.shape[1] % 16:
            raise ValueError("only multiples of 16")
        return softmax(x) * (1 + fault * (len(x) == 129))

    result = secant.check(picky, "softmax", **BRIEFLY)
    assert result and result.unsupported >= 5
    assert "forward raised ValueError: only multiples of 16" in result.message
    assert "layout gaps: forward raised AssertionError: only contiguous tensors" in result.message
    assert secant.check(picky, "softmax", kwargs={"fault": 1}, **BRIEFLY).shape == {"n": 129, "d": 16}


def test_a_check_in_which_too_little_ran_is_inconclusive():
    secant, _ = with_torch()

    def one_shape(x):
        assert x.shape == (16, 16)
        return softmax(x)

    result = secant.check(one_shape, "softmax", **BRIEFLY)
    assert result.verdict == "inconclusive" and "too little ran" in result.message
    assert secant.check(one_shape, "softmax", limits="n=16, d=16", **BRIEFLY)

    result = secant.check(lambda x: x.no_such_method(), "softmax", **BRIEFLY)
    assert result.verdict == "inconclusive" and "AttributeError" in result.message


def test_a_function_with_no_backward_pass_says_so():
    secant, torch = with_torch()

    def through_numpy(x):
        return torch.from_numpy(x.numpy()).tanh()

    for function in (through_numpy, lambda x: x.detach().tanh()):
        result = secant.check(function, "tanh", **BRIEFLY)
        assert result and "forward only" in result.message
    assert secant.check(lambda x: x.detach().tanh(), "tanh", backward=True, **BRIEFLY).diagnosis == "zero"


def test_results_of_another_shape_or_a_narrower_dtype_fail():
    secant, torch = with_torch()
    assert "the shape [1], where [1, 1]" in secant.check(lambda x: x.tanh().flatten(), "tanh", **BRIEFLY).message
    assert "the dtype float16" in secant.check(lambda x: x.tanh().half(), "tanh", **BRIEFLY).message
    assert secant.check(lambda x: x.float().tanh(), "tanh", dtype=torch.float16, **BRIEFLY)


def test_sixteen_bits_with_no_reference_are_resolved_through_a_wider_dtype():
    secant, torch = with_torch()
    result = secant.check(torch.tanh, ROWS, dtype=torch.bfloat16, **BRIEFLY)
    assert result and "in a wider dtype" in result.message and "gradient only" in result.message

    too_steep = identity_with_gradient(torch, lambda g: 1.05 * g)
    assert secant.check(lambda x: too_steep(x).tanh(), ROWS, dtype=torch.bfloat16, **BRIEFLY).diagnosis == "scale"


def test_a_surrogate_gradient_must_be_declared():
    secant, _ = with_torch()

    def straight_through(x):
        return x + (x.tanh() - x).detach()

    assert secant.check(straight_through, ROWS, reference=straight_through, **BRIEFLY).verdict == "fail"

    declared = {"reference": straight_through, "surrogate_gradient": True, "values": "ordinary", **BRIEFLY}
    assert secant.check(straight_through, ROWS, **declared)
    assert secant.check(lambda x: x.tanh(), ROWS, **declared).tensor == "x"


def test_fp8_tensors_in_a_signature():
    secant, torch = with_torch()

    def product(a, b, scale_a, scale_b):
        assert a.dtype == torch.float8_e4m3fn
        return (a.float() @ b.float().T) * scale_a * scale_b

    assert secant.check(product, "scaled_mm", **BRIEFLY)
    assert "x[m,n]:f8e4m3" in str(raised(TypeError, secant.check, product, "scaled_mm", dtype=torch.float8_e4m3fn))


def test_numpy_and_jax():
    secant = need("secant")
    numpy = need("numpy")
    assert secant.check(numpy.tanh, "tanh", vjp=lambda x, g: g / numpy.cosh(x) ** 2, dtype=numpy.float32, **BRIEFLY)
    assert secant.check(numpy.tanh, "tanh", vjp=lambda x, g: g, dtype=numpy.float32, **BRIEFLY).tensor == "x"
    assert secant.check(lambda x: numpy.empty_like(x), "relu", dtype=numpy.float64, **BRIEFLY).diagnosis == "unwritten"

    jax = need("jax")
    at_one_shape = {"dtype": jax.numpy.float32, "shape": {"n": 5, "v": 7}, **BRIEFLY}

    def pick(x, ids):
        return jax.numpy.take_along_axis(jax.nn.log_softmax(x), ids[:, None], 1)[:, 0]

    assert secant.check(pick, "x[n,v], ids[n]<v -> y[n]", reference=pick, **at_one_shape)
    wrong = secant.check(lambda x, ids: pick(x, ids % 6), "x[n,v], ids[n]<v -> y[n]", reference=pick, **at_one_shape)
    assert wrong.verdict == "fail" and "dtype=jax.numpy.float32" in wrong.replay


def test_a_mistake_in_the_arguments_gets_a_plain_message():
    secant, torch = with_torch()
    assert "did you mean softmax?" in str(raised(ValueError, secant.check, softmax, "softmx"))
    assert "column" in str(raised(ValueError, secant.check, softmax, "x[m,n] -> y[m,"))
    assert "no dimension q" in str(raised(ValueError, secant.check, softmax, "softmax", shape={"q": 3}))
    assert "not int32" in str(raised(TypeError, secant.check, softmax, "softmax", dtype=torch.int32))
    assert "budget" in str(raised(ValueError, secant.check, softmax, "softmax", budget=0))


def test_a_terminal_shows_progress():
    need("numpy")
    code = "import numpy, secant; secant.check(numpy.tanh, 'tanh', dtype=numpy.float32, budget=0.3)"
    command = [sys.executable, "-B", "-c", code]
    env = {**os.environ, "PYTHONPATH": str(ROOT / "src" / "python")}

    terminal, its_device = pty.openpty()
    subprocess.run(command, stderr=its_device, env=env, check=True)
    shown = os.read(terminal, 4096)
    assert b"%  tanh  f32  n=" in shown and shown.endswith(b"\r\033[K")
    assert subprocess.run(command, capture_output=True, env=env, check=True).stderr == b""


def test_fused_attention_passes_at_large_scores():
    secant, torch = with_torch()
    attention = torch.nn.functional.scaled_dot_product_attention
    signature = "q[1,1,n,d], k[1,1,n,d], v[1,1,n,d] -> o[1,1,n,d]"
    assert secant.check(attention, signature, reference=attention, values="ordinary,negative,saturating", **BRIEFLY)


main()
