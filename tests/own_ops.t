#!/usr/bin/env python3
"""An op of the author's own: its adapter from `secant new --signature`, and saved tensors held to its reference."""

import re
import shlex
import subprocess
from pathlib import Path

from harness import ROOT, main, need, refuses, report, results, run

SIGNATURE = "x[n,d], weight[d] -> y[n,d]; eps=1e-5|0.01"

RMS_NORM = """
for (int64_t row = 0; row < n; row++) {
    real squares = 0;
    for (int64_t k = 0; k < d; k++) squares += x[row * d + k] * x[row * d + k];
    for (int64_t k = 0; k < d; k++) y[row * d + k] = weight[k] * x[row * d + k] / sqrt(squares / (real)d + (real)eps);
}
return 0;
"""

PLACEHOLDER = re.compile(r"/\* In place of these lines.*?return SECANT_UNSUPPORTED;", re.DOTALL)


def fill_in(path, *bodies):
    """Replaces the placeholders of an adapter in turn. None leaves one as it is."""
    remaining = iter(bodies)
    Path(path).write_text(PLACEHOLDER.sub(lambda match: next(remaining) or match[0], Path(path).read_text()))


def write_reference():
    report("new", "norm", "--signature", SIGNATURE)
    fill_in("norm.c", None, None, RMS_NORM)


def test_an_adapter_passes_only_once_it_is_filled_in():
    report("new", "norm", "--signature", "x[n,d]:const, weight[d]:const -> y[n,d]; eps=1e-5")
    assert results("check", "norm.c", verdict="inconclusive")["norm"]["verdict"] == "skip"

    fill_in("norm.c", "typedef float real;" + RMS_NORM, None)
    assert "the reference" in results("check", "norm.c", verdict="inconclusive")["norm"]["message"]

    fill_in("norm.c", RMS_NORM)
    assert results("check", "norm.c")["norm"]["reference"] == "own"


def test_an_adapter_compiles_cleanly_whatever_the_names_and_dtypes():
    signature = (
        "uint8_t[M_PI], call[int,I]:i8, a.b/c[do]:f8e4m3, x[x], grad_x[x]:sparse(I), real[]:bool, ids[I]:i64<do, p[I]\n"
        "-> p[I], new[int]:u8, y[x]:f16, stats[x]:f32:saved; class=1, y=2.5"
    )
    report("new", "awkward", "--signature", signature, "--dtype", "bf16")
    flags = ["-Wall", "-Wextra", "-Werror", "-fsyntax-only", f"-I{ROOT}/src/include", "awkward.c"]
    subprocess.run(["cc", "-std=c11", *flags], check=True)
    subprocess.run(["c++", "-x", "c++", "-std=c++20", *flags], check=True)

    result = results("check", "awkward.c", verdict="inconclusive")["awkward"]
    assert (result["verdict"], result["dtype"]) == ("skip", "bf16")


def test_new_refuses_a_bad_signature_and_repeats_a_warning():
    refuses("column 6", "new", "bad", "--signature", "x[n] y[n]")
    refuses("not both", "new", "bad", "--signature", SIGNATURE, "--op", "relu")
    refuses("goes with --signature", "new", "bad", "--dtype", "f16")
    assert not Path("bad.c").exists()
    assert "pos is a float" in run("new", "doubtful", "--signature", "pos[n]<4096 -> y[n]").stdout


def save_results(path, dtype, spoil=lambda name, value: value):
    torch = need("torch")
    torch.manual_seed(1)
    x, weight, dy = (torch.randn(shape).to(getattr(torch, dtype)) for shape in ([37, 513], [513], [37, 513]))

    y = torch.nn.functional.rms_norm(x.requires_grad_(), [513], weight.requires_grad_(), 1e-5)
    y.backward(dy)
    tensors = {"x": x, "weight": weight, "y": y, "grad/y": dy, "grad/x": x.grad, "grad/weight": weight.grad}
    need("safetensors.torch").save_file({name: spoil(name, value.detach()) for name, value in tensors.items()}, path)


def test_saved_tensors_are_held_to_a_plugins_reference():
    write_reference()
    for dtype, most_resolution in {"float64": 1e-3, "float32": 1e-3, "float16": 0.01, "bfloat16": 0.05}.items():
        save_results("right.safetensors", dtype)
        result = results("check", "--op", "norm.c", "right.safetensors")["norm"]
        assert result["reference"] == "own"
        assert result["resolution"] < most_resolution, result

    save_results("right.safetensors", "float32")
    report("check", "--op", "norm.c", "right.safetensors", "--attr", "eps=0.01", verdict="fail")


def test_each_wrong_saved_result_is_found_and_located():
    def spoil(name, value):
        if name == "grad/x":
            value[20, 300] += 1
        return value * {"y": 1.001, "grad/weight": 2}.get(name, 1)

    write_reference()
    save_results("wrong.safetensors", "float32", spoil)
    result = results("check", "--op", "norm.c", "wrong.safetensors", verdict="fail", whole_sweep=True)["norm"]

    faults = [result, *result["further"]]
    assert [(fault["tensor"], fault["diagnosis"]) for fault in faults] == [
        ("y", "scale"),
        ("x", "unknown"),
        ("weight", "scale"),
    ]
    assert faults[1]["index"] == [20, 300]
    assert run(*shlex.split(result["replay"])[1:]).returncode == 1


def test_a_plugin_needs_only_a_reference_to_judge_files():
    numpy = need("numpy")
    Path("ops.c").write_text("""#include <secant/access.h>
static int twice(const secant_call *call) {
    for (int64_t i = 0; i < secant_dim(call, "n"); i++) secant_out_f64(call, 0)[i] = 2 * secant_in_i8(call, 0)[i];
    return 0;
}
SECANT_KERNELS({.name = "twice", .signature = "q[n]:i8 -> y[n]", .reference = twice},
               {.name = "other", .op = "relu"}, {.name = "bare", .signature = "x[n] -> y[n]"})
""")
    numpy.savez("case.npz", q=numpy.int8([-128, 127]), y=numpy.float32([-256, 254]))

    report("check", "--op", "ops.c", "--kernel", "twice", "case.npz")
    report("check", "--op", "ops.c", "--kernel", "twice", "--write-inputs", "inputs.h5")
    refuses("choose one with --kernel", "check", "--op", "ops.c", "case.npz")
    refuses("no kernel named bare with a .reference", "check", "--op", "ops.c", "--kernel", "bare", "case.npz")
    refuses("cannot read absent.c", "check", "--op", "absent.c", "case.npz")


main()
