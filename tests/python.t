#!/usr/bin/env python3
"""The Python binding, on PyTorch, JAX and NumPy."""

import dataclasses
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

from harness import ROOT, main, need, report, results
from python_helpers import identity_with_gradient, raised, with_torch


def use_the_package(folder, env):
    """Makes one check in a new interpreter, with the package that is in `folder`."""
    code = "import numpy, secant; assert secant.gradcheck(numpy.exp, numpy.ones(3), vjp=lambda x, g: g * numpy.exp(x))"
    command = [sys.executable, "-B", "-c", code]
    return subprocess.run(command, env={**env, "PYTHONPATH": str(folder)}, capture_output=True, text=True, check=False)


def test_what_torchs_gradcheck_takes():
    secant, torch = with_torch()

    def function(a, pair, scale, index, nothing, empty):
        assert a.stride() == (1, 4)
        return (a * pair[0]).sin()[index] * scale, {"sum": pair[1].sum() + empty.sum()}, index, "text"

    for dtype in (torch.float64, torch.float32, torch.complex64):
        a = torch.randn(5, 4, dtype=dtype).T.requires_grad_()
        b = torch.randn(1, dtype=dtype, requires_grad=True)
        a_before = a.clone()
        b_before = b.clone()
        inputs = (a, [b.expand(5), a], 2.5, torch.tensor([0, 2, 2]), None, torch.empty(0, requires_grad=True))

        result = secant.gradcheck(function, inputs, eps=1e-6, atol=1e-4)
        assert result and result.verdict == "pass"
        assert result.resolution < (1e-9 if dtype == torch.float64 else 1e-2)
        assert torch.equal(a, a_before) and torch.equal(b, b_before)
        assert a.grad is None


def test_a_failure_says_where_and_why():
    secant, torch = with_torch()
    x = torch.randn(6, 9, requires_grad=True)
    loses_last_column = identity_with_gradient(torch, lambda g: g.index_fill(1, torch.tensor(8), 0))

    def function(weight):
        return loses_last_column(weight).tanh()

    result = secant.gradcheck(function, x, raise_exception=False)
    assert not result and result.verdict == "fail"
    assert (result.tensor, result.index[1], result.diagnosis) == ("weight", 8, "tail")
    assert "the gradient of weight is wrong" in str(raised(AssertionError, secant.gradcheck, function, x))

    assert secant.gradcheck(lambda x: x.detach().exp(), x, False).diagnosis == "zero"
    assert secant.gradcheck(lambda x: x.data.mul_(2) * x, x, False).diagnosis == "input-modified"
    assert secant.gradcheck(lambda x: torch.where(x > 0, x.sqrt(), x), x, False).diagnosis == "nonfinite"
    assert secant.gradcheck(lambda x: x + torch.rand_like(x), x, False).verdict == "inconclusive"


def test_a_report_has_the_users_names_whatever_they_are():
    secant, torch = with_torch()
    x = torch.randn(6, 9, requires_grad=True)
    doubled = identity_with_gradient(torch, lambda g: 2 * g)
    for key in ("with spaces, [brackets] and \u00e9", "long" * 30, "t0", "tensor_0_"):
        result = secant.gradcheck(lambda d, key=key: doubled(d[key]).sin(), {key: x}, False)
        heading, what, where, why = result.message.splitlines()
        assert result.tensor == f"d.{key}"
        assert heading == "FAIL  <lambda>  f32"
        assert what.startswith(f"      the gradient of d.{key} is wrong")
        assert where.startswith("      worst at [")
        assert why.startswith("      looks like: scale")


def test_advice_is_for_a_user_of_python():
    secant, torch = with_torch()
    x = torch.randn(8, 33).bfloat16().requires_grad_()

    def only_in_bf16(x):
        return x.bfloat16().tanh()

    result = secant.gradcheck(only_in_bf16, x, False)
    assert result.message.startswith("INCONCLUSIVE  only_in_bf16  bf16   the gradient of x ")
    assert result.message.endswith(", so pass reference=, or use a wider dtype")


def test_a_racy_gradient_fails_even_if_its_input_is_called_output():
    secant, torch = with_torch()
    racy = identity_with_gradient(torch, lambda g: g * (torch.rand_like(g) > 0.2))
    x = torch.randn(100, requires_grad=True)
    result = secant.gradcheck(lambda output: racy(output).sin(), x, False)
    assert (result.verdict, result.diagnosis) == ("fail", "nondeterministic")


def test_a_write_to_an_input_is_seen_in_backward_too():
    secant, torch = with_torch()
    x = torch.randn(5, requires_grad=True)
    before = x.clone()

    def write_to_x(gradient):
        x.data.add_(1)
        return gradient

    result = secant.gradcheck(identity_with_gradient(torch, write_to_x), x, False)
    assert result.diagnosis == "input-modified" and "backward" in result.message
    assert torch.equal(x, before)


def test_an_older_library_is_refused():
    """The stand-in has the first release's header. Like that release, it zeroes the fields that it does not know."""
    need("numpy")
    Path("old.c").write_text("""
        #include <secant/secant.h>
        int secant_check_sized(const secant_kernel *kernel, size_t kernel_size, const secant_options *options,
                               size_t options_size, secant_result *result, size_t result_size) {
            memset(result, 0, result_size);
            result->verdict = kernel ? SECANT_PASS : SECANT_ERROR;
            return result->verdict;
        }
    """)
    subprocess.run(["cc", "-shared", "-fPIC", f"-I{ROOT}/tests/frozen", "old.c", "-o", "old.so"], check=True)

    done = use_the_package(ROOT / "src" / "python", {**os.environ, "SECANT_LIBRARY": str(Path("old.so").resolve())})
    last_line = done.stderr.splitlines()[-1]
    assert last_line.startswith("ImportError") and "old.so) is older than this Python package" in last_line


def test_inputs_that_other_checkers_get_wrong():
    secant, torch = with_torch()
    doubled = identity_with_gradient(torch, lambda g: 2 * g)
    cases = [
        (torch.relu, [0.0, 1.0, -1.0, 2.0, 3.0]),
        (torch.log, [1e-7, 2e-7]),
        (torch.square, [3e5, -2e5]),
        (lambda x: torch.cat([x * 0 + 1e6, 1e-3 * x]), [1.0, 2.0]),
        (lambda x: (x + 3).mean(), [0.0, 0.0]),
        (lambda x: x.amax(), [1.0, 1.0, 0.0]),
        (lambda x: torch.linalg.cholesky(x.reshape(2, 2) + x.reshape(2, 2).T), [1.0, 0.98, 0.98, 1.0]),
    ]
    for function, values in cases:
        x = torch.tensor(values, requires_grad=True)
        for seed in range(1, 9):
            assert secant.gradcheck(function, x, seed=seed).resolution > 0
            assert secant.gradcheck(lambda x, f=function: f(doubled(x)), x, False, seed=seed).verdict == "fail", values


def test_a_slope_that_rounding_hides_is_not_a_gradient_of_zero():
    secant, torch = with_torch()
    cross_entropy = torch.nn.functional.cross_entropy
    x = torch.randn(64, 1000)
    targets = torch.arange(64)
    with_hidden_slope = [
        (lambda x: cross_entropy(x, targets), x.bfloat16()),
        (lambda x: cross_entropy(x, targets[:8]), x[:8, :32].bfloat16()),
        (lambda x: x.logsumexp(0), x[0].bfloat16()),
        (lambda x: x.tanh().mean() + 1e4, x),
    ]
    for function, values in with_hidden_slope:
        for factor in (0, 2, -1):
            wrong = identity_with_gradient(torch, lambda g, factor=factor: factor * g)
            assert not secant.gradcheck(lambda x, f=function, w=wrong: f(w(x)), values.requires_grad_(), False)

    x = torch.randn(4, 6, requires_grad=True)
    with_zero_gradient = [
        torch.floor,
        torch.sign,
        lambda x: x.softmax(1).sum(),
        lambda x: (x - 5).relu(),
        lambda x: x.clamp(5),
        torch.nn.Sequential(torch.nn.Linear(6, 5), torch.nn.BatchNorm1d(5)),  # of the linear layer's bias
    ]
    for function in with_zero_gradient:
        secant.gradcheck(function, x)


def test_no_nan_in_a_gradient_passes():
    secant, torch = with_torch()
    x = torch.tensor([0.0, 1, 2, 3], requires_grad=True)
    mask = torch.tensor([0, -torch.inf, 0, 0])
    with_nan = identity_with_gradient(torch, lambda g: g.index_fill(0, torch.tensor(2), torch.nan))

    def masked_softmax(x, mask):
        return (with_nan(x) + mask).softmax(0)

    assert secant.gradcheck(lambda x: torch.where(x == 0, 1, x.sin() / x), x, False).diagnosis == "nonfinite"
    assert secant.gradcheck(masked_softmax, (x, mask), False, reference=masked_softmax).verdict == "fail"
    assert not secant.gradcheck(lambda x: (with_nan(x) - 0.5).sqrt(), x, False)
    assert secant.gradcheck(torch.sqrt, x)  # its gradient at 0 is rightly infinite


def test_the_middle_of_three_tied_elements_is_no_fault():
    secant, torch = with_torch()
    doubled = identity_with_gradient(torch, lambda g: 2 * g)
    for dtype in (torch.float32, torch.float64):
        x = torch.tensor([1, 1, 1, 1, 1, 3, 0.3, 0.2, -1], dtype=dtype, requires_grad=True)
        assert secant.gradcheck(lambda x: x.sort().values, x, False).verdict == "pass"
        assert secant.gradcheck(torch.median, x[2:6].detach().requires_grad_(), False).verdict == "pass"
        assert secant.gradcheck(lambda x: doubled(x).sort().values, x, False).verdict == "fail"

    x = torch.randn(2, 4096).bfloat16().requires_grad_()
    assert secant.gradcheck(lambda x: x.sort().values, x, False).verdict != "fail"


def test_a_pass_that_rests_on_sums_over_ties_says_so():
    secant, torch = with_torch()
    tied = torch.full((6, 9), 1.5, requires_grad=True)
    distinct = torch.arange(54.0).reshape(6, 9).requires_grad_()

    assert "only the sum" in secant.gradcheck(lambda x: x.sort().values, tied).message
    assert "only the sum" in secant.gradcheck(lambda x: x.amax(1), tied).message
    assert "only the sum" not in secant.gradcheck(lambda x: x.sort().values, distinct).message
    assert "only the sum" not in secant.gradcheck(torch.sin, tied).message


def test_a_racy_backward_fails_and_dropout_is_inconclusive():
    secant, torch = with_torch()
    racy = identity_with_gradient(torch, lambda g: g * (torch.rand_like(g) > 0.001))
    for dtype in (torch.float32, torch.float64):
        x = torch.randn(10000, dtype=dtype, requires_grad=True)
        assert secant.gradcheck(lambda x: racy(x).sin(), x, False).diagnosis == "nondeterministic"
        assert "seed the function" in secant.gradcheck(lambda x: torch.dropout(x[:50], 0.1, True), x, False).message


def test_the_function_sees_the_users_strides():
    secant, torch = with_torch()
    x = torch.randn(5, 4, requires_grad=True)
    weight = torch.randn(4, 5).T

    def ignores_strides(x, weight):
        return x * weight.as_strided(weight.shape, (4, 1))

    assert not secant.gradcheck(ignores_strides, (x, weight), False, reference=torch.mul)
    secant.gradcheck(torch.sin, torch.randn(10).unfold(0, 3, 1).requires_grad_())

    view = need("numpy").arange(24.0).reshape(4, 6)[::-2, ::2]
    secant.gradcheck(lambda a: a * (a.strides == view.strides), view, vjp=lambda a, g: g)


def test_dicts_are_matched_by_key_and_dataclasses_are_opened():
    secant, torch = with_torch()
    x = torch.randn(5, 4, requires_grad=True)

    def reference(x):
        return {"c": x.cos(), "s": x.sin()}

    secant.assert_close({"s": x.sin(), "c": x.cos()}, reference, x)
    raised(AssertionError, secant.assert_close, {"s": x.cos(), "c": x.sin()}, reference, x)
    raised(ValueError, secant.assert_close, x.sin(), lambda x: (x.sin(), x.cos()), x)

    record = dataclasses.make_dataclass("Record", ["w"], frozen=True)
    doubled = identity_with_gradient(torch, lambda g: 2 * g)
    assert secant.gradcheck(lambda r: record(doubled(r.w)), record(x), False).tensor == "r.w"


def test_assert_close_with_integers():
    secant, torch = with_torch()
    x = torch.randn(5, 4, requires_grad=True)
    secant.assert_close(x.max(1), lambda x: x.max(1), x)
    raised(AssertionError, secant.assert_close, (x.amax(1), x.argmin(1)), lambda x: tuple(x.max(1)), x)
    secant.assert_close(torch.arange(5).sqrt(), lambda n: n.double().sqrt(), torch.arange(5))


def test_a_module_as_its_own_reference():
    secant, torch = with_torch()
    x = torch.randn(3, 4, requires_grad=True)
    model = torch.nn.Sequential(torch.nn.Linear(4, 4), torch.nn.Linear(4, 4))
    model[1].weight = model[0].weight
    model.register_buffer("calls", torch.zeros(()), persistent=False)
    model.register_forward_hook(lambda module, *_: setattr(module, "calls", module.calls + 1))

    for is_frozen in (False, True):
        secant.gradcheck(model.requires_grad_(not is_frozen), x, reference=model)
        assert model.calls == 0
    secant.assert_close(model(x), model, x)


def test_a_modules_parameters():
    secant, torch = with_torch()
    model = torch.nn.Sequential(
        torch.nn.Linear(3, 4), torch.nn.BatchNorm1d(4), torch.nn.Tanh(), torch.nn.Linear(4, 2)
    ).double()
    before = {name: value.clone() for name, value in model.state_dict().items()}
    x = torch.randn(9, 3).double()

    assert secant.gradcheck(model, x)
    assert all(torch.equal(value, before[name]) for name, value in model.state_dict().items())

    model[3].bias.register_hook(lambda g: -g)
    result = secant.gradcheck(model, x, False)
    assert (result.tensor, result.diagnosis) == ("3.bias", "sign") and "3.bias" in result.message
    assert not secant.gradcheck(lambda *_: model(x), tuple(model.parameters()), False)

    # These are more parameters than one signature holds.
    many = torch.nn.Sequential(*(torch.nn.PReLU(init=1.01) for _ in range(130))).double()
    many[129].weight.register_hook(lambda g: 2 * g)
    assert secant.gradcheck(many, -torch.ones(2).double(), False).tensor == "129.weight"


def test_a_reference_resolves_sixteen_bits_and_sees_a_wrong_forward():
    secant, torch = with_torch()
    off = identity_with_gradient(torch, lambda g: 1.3 * g)
    for dtype in (torch.bfloat16, torch.float16, torch.float32):
        x = torch.randn(8, 33).to(dtype).requires_grad_()
        assert secant.gradcheck(torch.tanh, x, False).verdict != "fail"
        assert secant.gradcheck(torch.tanh, x, reference=torch.tanh)
        assert secant.gradcheck(lambda x: off(x).tanh(), x, False, reference=torch.tanh).verdict == "fail"
        assert secant.gradcheck(torch.sin, x, False, reference=torch.tanh).tensor == "output"
        layer = torch.nn.Linear(33, 5).to(dtype)
        assert secant.gradcheck(layer, x, reference=layer)


def test_exceptions_and_ctrl_c_arrive_intact():
    secant, torch = with_torch()
    x = torch.randn(5, requires_grad=True)
    before = x.clone()
    mine = LookupError("mine")
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job starts with it ignored

    def throw():
        raise mine

    def press_ctrl_c():
        signal.raise_signal(signal.SIGINT)

    for kind, act in ((LookupError, throw), (KeyboardInterrupt, press_ctrl_c)):
        for fails_at_call in (lambda n: n == 1, lambda n: n == 20, lambda n: n >= 20):
            calls = []

            def function(x, calls=calls, fails_at_call=fails_at_call, act=act):
                calls.append(0)
                if fails_at_call(len(calls)):
                    act()
                return x.sin()

            error = raised(kind, secant.gradcheck, function, x)
            assert error is mine or kind is KeyboardInterrupt
            assert torch.equal(x, before)
            assert len(calls) < 25

    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_jax():
    jax = need("jax")
    secant = need("secant")
    x = jax.random.normal(jax.random.key(0), (4, 7))
    params = {"w": x.T / 3, "b": x[0, :4]}
    assert secant.gradcheck(jax.jit(lambda params, x: jax.nn.softmax(x @ params["w"] + params["b"])), (params, x))
    assert secant.gradcheck(jax.numpy.fft.fft, x + 1j * x[::-1])
    assert secant.gradcheck(jax.numpy.tanh, x.astype("bfloat16"), reference=jax.numpy.tanh)

    wrong = jax.custom_vjp(jax.numpy.sin)
    wrong.defvjp(lambda x: (jax.numpy.sin(x), x), lambda x, g: (1.01 * g * jax.numpy.cos(x),))
    result = secant.gradcheck(lambda params: wrong(params["w"]) + params["b"], (params,), False)
    assert (result.tensor, result.diagnosis) == ("params.w", "scale")


def test_numpy_with_its_vjp():
    numpy = need("numpy")
    secant = need("secant")
    a, b = numpy.random.default_rng(0).normal(size=(2, 5, 5)).astype("f4")
    assert secant.gradcheck(lambda a, b, k: k * a @ b, (a, b.T, 2), vjp=lambda a, b, k, g: (k * g @ b.T, k * a.T @ g))

    result = secant.gradcheck(numpy.matmul, (a, b), False, vjp=lambda a, b, g: (g @ b.T, g.T @ a))
    assert result.diagnosis == "transposed"

    assert "vjp=" in str(raised(TypeError, secant.gradcheck, numpy.sin, a))
    assert "shape" in str(raised(ValueError, secant.gradcheck, numpy.sin, a, vjp=lambda a, g: g[0]))


def test_assert_close():
    secant, torch = with_torch()
    for dtype, off in ((torch.float32, 1.0005), (torch.bfloat16, 1.2)):
        a = torch.randn(17, 300).to(dtype)
        b = torch.randn(300, 9).to(dtype)
        assert secant.assert_close(a @ b, torch.matmul, (a, b))

        error = raised(AssertionError, secant.assert_close, a @ b * off, torch.matmul, (a, b))
        assert error.result.diagnosis == "scale"

    x = torch.randn(3, 200)
    raised(AssertionError, secant.assert_close, torch.zeros_like(x), lambda x: x.softmax(1), x)
    raised(AssertionError, secant.assert_close, x * torch.nan, lambda x: x, x)


def test_save():
    secant, torch = with_torch()
    x = torch.randn(9, 4).T.bfloat16().requires_grad_()
    y = x.softmax(1)
    dy = torch.randn(4, 9).bfloat16()
    (dx,) = torch.autograd.grad(y, x, dy)

    secant.save("a.h5", x=x, y=y, grad={"x": dx, "y": dy}, path=3)
    report("check", "--op", "softmax", "a.h5")

    secant.save("b.h5", x=x, y=y, grad={"x": -dx, "y": dy}, path=3)
    assert results("check", "--op", "softmax", "b.h5", verdict="fail")["softmax"]["diagnosis"] == "sign"
    assert results("diff", "a.h5", "b.h5", verdict="fail")["grad/x"]["mismatches"]


def test_the_manuals_example():
    with_torch()
    page = (ROOT / "man" / "secant-python.3.md").read_text()
    example = page.split("```python")[1].split("```")[0]
    exec(example, {})


def test_pytorchs_hardsigmoid_has_a_float32_constant_in_its_float64_gradient():
    """The one alarm on PyTorch's operators. Once PyTorch mends it, Secant must pass it."""
    secant, torch = with_torch()
    x = torch.tensor([0.5], dtype=torch.float64, requires_grad=True)
    (gradient,) = torch.autograd.grad(torch.nn.functional.hardsigmoid(x), x)
    assert bool(secant.gradcheck(torch.nn.functional.hardsigmoid, x, False)) == (abs(gradient.item() - 1 / 6) < 1e-15)


def test_a_sample_of_pytorchs_operators():
    need("torch")
    need("expecttest")
    words = [
        sys.executable,
        "-B",
        ROOT / "checks/bench/operators.py",
        "--no-peers",
        "--operators",
        "25",
        "--samples",
        "1",
    ]
    *lines, alarms = subprocess.check_output(words, text=True).splitlines()
    rows = [line.split("|") for line in lines if line.startswith("| Secant")]
    assert len(rows) == 2 and re.fullmatch(r"Secant's alarms: (none|nn.functional.hardsigmoid \d in f64)", alarms)
    assert sum(int(row[5].split()[0]) for row in rows) <= 0.03 * sum(int(row[3]) for row in rows)
    for row, least in zip(rows, (0.99, 0.95), strict=True):
        untried = 5 * int(row[4])  # faults are not planted in a gradient that is truly wrong already
        assert int(row[7].split()[0]) >= least * (int(row[6]) - untried), row


main()
