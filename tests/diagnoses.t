#!/usr/bin/env python3
"""A diagnosis is given only with its evidence, and a kernel is not blamed for Secant's own faults."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import BUILD, CC, ROOT, SANITIZERS, Skip, main, need, preloaded, refuses, report, run

KERNELS = ROOT / "tests" / "diagnosed_kernels.c"
FOLDER = tempfile.TemporaryDirectory()
PLUGIN = Path(FOLDER.name) / "kernels.so"


def plugin():
    if not PLUGIN.exists():
        compiler = [*CC, "-O2", "-shared", "-fPIC", f"-I{ROOT}/src/include"]
        subprocess.run([*compiler, KERNELS, "-lm", "-o", PLUGIN], check=True)
    return PLUGIN


def failure_of(kernel, *flags):
    return report("check", plugin(), "--kernel", kernel, *flags, verdict="fail")["results"][0]


def assert_diagnosed(failure, diagnosis, words=""):
    assert failure["diagnosis"] == diagnosis and words in failure["message"], failure["message"]


def failure_of_saved(op, tensors):
    """Judges tensors that PyTorch has computed, as `secant check --op` does those of another program."""
    save_file = need("safetensors.torch").save_file
    save_file({name: tensor.detach().contiguous().clone() for name, tensor in tensors.items()}, "case.safetensors")
    return report("check", "--op", op, "case.safetensors", verdict="fail")["results"][0]


def seeded_torch():
    torch = need("torch")
    torch.set_num_threads(1)
    torch.manual_seed(0)
    return torch


def test_a_wrong_eps_is_named_with_its_value():
    assert_diagnosed(failure_of("smaller_eps"), "formula", "y is what rms_norm gives if eps is 1e-06")


def test_one_row_does_not_tell_a_wrong_eps_from_a_factor():
    assert_diagnosed(failure_of("smaller_eps", "--shape", "n=1,d=9", "--values", "ordinary"), "scale")


def test_a_wrong_eps_against_the_authors_reference_is_a_factor_for_each_row():
    assert_diagnosed(failure_of("own_eps"), "scale", "each row is off by a factor of its own")


def test_a_systematic_error_is_not_called_precision():
    for kernel in ("wrong_constant", "polynomial", "table"):
        assert_diagnosed(failure_of(kernel), "unknown", "the error is systematic")


def test_rounding_is_called_precision():
    for kernel in ("half_input", "half_result"):
        assert_diagnosed(failure_of(kernel), "precision", "changes erratically")


def test_timestep_needs_a_recurrence():
    assert_diagnosed(failure_of("recurrent_rows"), "timestep", "time steps 1 to")
    assert_diagnosed(failure_of("independent_rows"), "unknown")


def test_a_place_is_left_out_of_a_sum_only_if_it_should_count():
    assert_diagnosed(failure_of("last_row_lost"), "tail", "the last place along n is left out")
    assert "left out" not in failure_of("last_row_masked")["message"]


def test_a_race_that_strikes_in_all_the_first_runs_is_not_taken_for_a_wrong_value():
    for kernel in ("seldom_right", "seldom_right_with_atomics"):
        assert_diagnosed(failure_of(kernel), "nondeterministic")


def test_a_race_that_follows_the_prefill_for_a_few_runs_is_not_blamed_on_memory():
    for kernel in ("wrong_in_spells", "nan_in_spells"):
        assert_diagnosed(failure_of(kernel), "nondeterministic")


def test_mistakes_in_saved_norms_are_named():
    torch = seeded_torch()
    x, dy = torch.randn(2, 16, 24)
    weight, bias = torch.randn(2, 24)
    inputs = {"x": x, "weight": weight, "bias": bias}
    centred = x - x.mean(-1, keepdim=True)
    variance = x.var(-1, correction=0, keepdim=True)
    roots = {
        "the variance is divided by d - 1": (x.var(-1, keepdim=True) + 1e-5).sqrt(),
        "eps is 0.001": (variance + 1e-3).sqrt(),
    }
    for words, root in roots.items():
        failure = failure_of_saved("layer_norm", {**inputs, "y": weight * centred / root + bias})
        assert_diagnosed(failure, "formula", words)

    x.requires_grad_()
    y = weight * (x - x.mean(-1, keepdim=True)) / (variance + 1e-5).sqrt() + bias
    y.backward(dy)
    failure = failure_of_saved("layer_norm", {**inputs, "y": y, "grad/y": dy, "grad/x": x.grad})
    assert_diagnosed(failure, "formula", "backward leaves out the term u mean(weight dy u)")


def test_mistakes_in_saved_attention_are_named():
    torch = seeded_torch()
    attention = torch.nn.functional.scaled_dot_product_attention
    q = torch.randn(2, 5, 8).bfloat16()
    k, v = torch.randn(2, 2, 9, 8).bfloat16()
    inputs = {"q": q, "k": k, "v": v, "causal": torch.tensor(1.0)}
    everything = torch.ones(5, 9, dtype=torch.bool)
    mistakes = {
        "also sees key t + 1": attention(q, k, v, everything.tril(1)),
        "aligned to the bottom right": attention(q, k, v, everything.tril(4)),
        "the causal mask is left out": attention(q, k, v),
        "divided by d, in place of sqrt d": attention(q, k, v, is_causal=True, scale=1 / 8),
    }
    for words, y in mistakes.items():
        assert_diagnosed(failure_of_saved("attention", {**inputs, "y": y}), "formula", words)


def test_mistakes_that_the_inputs_cannot_tell_apart_are_not_named():
    torch = seeded_torch()
    q = torch.randn(2, 5, 8)
    k, v = torch.randn(2, 2, 6, 8)
    y = torch.nn.functional.scaled_dot_product_attention(q, k, v, torch.ones(5, 6, dtype=torch.bool).tril(1))

    failure = failure_of_saved("attention", {"q": q, "k": k, "v": v, "causal": torch.tensor(1.0), "y": y})
    assert_diagnosed(failure, "unknown", "cannot tell 2 mistakes apart")


def test_pytorchs_other_optimizers_are_named():
    torch = seeded_torch()
    start, grad, velocity = torch.randn(3, 40)
    settings = {
        "Nesterov": {"nesterov": True},
        "a weight decay is added to the gradient, with a factor of 0.05": {"weight_decay": 0.05},
        "multiplied by 1 - momentum": {"dampening": 0.9},
    }
    for words, options in settings.items():
        param = start.clone()
        param.grad = grad
        optimizer = torch.optim.SGD([param], lr=0.1, momentum=0.9, **options)
        optimizer.state[param]["momentum_buffer"] = new_velocity = velocity.clone()
        optimizer.step()

        tensors = {"param": start, "grad": grad, "velocity": velocity, "out/param": param, "out/velocity": new_velocity}
        assert_diagnosed(failure_of_saved("momentum", tensors), "formula", words)


def test_saved_noise_is_told_from_a_saved_approximation():
    torch = seeded_torch()
    x = torch.randn(8, 64).clamp(-2, 2)
    pade = x * (105 + 10 * x**2) / (105 + 45 * x**2 + x**4)

    assert_diagnosed(failure_of_saved("tanh", {"x": x, "y": x.tanh().half().float()}), "precision")
    assert_diagnosed(failure_of_saved("tanh", {"x": x, "y": pade}), "unknown", "the error is systematic")


def test_a_failure_on_the_users_inputs_takes_few_calls():
    if SANITIZERS:
        raise Skip("Python cannot load a library with a sanitizer")
    torch = seeded_torch()
    os.environ["SECANT_LIBRARY"] = str(BUILD / ".libs" / "libsecant.so")
    sys.path.insert(0, str(ROOT / "src" / "python"))
    calls = []

    def reference(*inputs):
        total = sum(x[:, None, None] for x in inputs) * torch.ones(3, 4, dtype=inputs[0].dtype)
        return total.sin(), total.cos(), total.tanh()

    def kernel(*inputs):
        calls.append("forward")
        outputs = reference(*(x + (x - x.detach()) * x.detach().abs() for x in inputs))
        if outputs[0].requires_grad:
            outputs[0].register_hook(lambda _: calls.append("backward"))
        return outputs

    inputs = tuple(torch.randn(7, requires_grad=True) for _ in range(6))
    assert need("secant").gradcheck(kernel, inputs, False, reference=reference).verdict == "fail"
    assert len(calls) <= 100, len(calls)


def test_an_input_of_a_built_in_op_may_be_constant():
    report("check", plugin(), "--kernel", "constant_input")


def test_a_crash_in_secants_own_code_is_an_error():
    if SANITIZERS:
        raise Skip("a sanitizer must be the first library")

    # Only the built-in reference calls this function.
    env = preloaded("double erfc(double x) { __builtin_trap(); }")
    run("new", "mine", "--op", "gelu")
    refuses("Secant's own code crashed with signal", "check", "mine.c", env=env)


def test_a_kernel_that_is_shown_to_damage_the_checker_is_blamed():
    if SANITIZERS:
        raise Skip("a sanitizer reports the crash itself")
    assert_diagnosed(failure_of("damages_checker"), "crash", "the kernel damages memory outside its tensors")


def test_a_plug_in_that_ends_the_process_as_it_loads_is_an_error_with_its_own_words():
    Path("quits.h").write_text(
        "#include <stdio.h>\n#include <stdlib.h>\n"
        '__attribute__((constructor)) static void quit(void) { fputs("no licence\\nat all\\n", stderr); exit(1); }\n'
    )
    cause = "it cannot be loaded: loading it ended the process with exit status 1: no licence"
    refuses(cause, "check", KERNELS, "--", "-include", "quits.h")


def test_what_a_plug_in_prints_as_it_loads_is_shown():
    Path("greets.h").write_text(
        '#include <stdio.h>\n__attribute__((constructor)) static void greet(void) { fputs("hello\\n", stderr); }\n'
    )
    done = run("check", KERNELS, "--kernel", "constant_input", "--shape", "n=2,d=2", "--", "-include", "greets.h")
    assert (done.returncode, done.stderr) == (0, "hello\n"), done.stderr


main()
