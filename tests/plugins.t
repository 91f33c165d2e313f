#!/usr/bin/env python3
"""Plug-ins: writing, compiling and loading them, and reports of their failures."""

import os
import re
import shlex
import shutil
import signal
import subprocess
import xml.etree.ElementTree as ET
from pathlib import Path

from emulation import emulated
from harness import EVERYTHING, ROOT, Skip, main, refuses, report, results, run, slow

ZOO = ROOT / "checks" / "zoo"
INCLUDE = f"-I{ROOT}/src/include"
STRICT = ["-Wall", "-Wextra", "-Werror"]

# Building CUDA is slow. Between them, these ops have a workspace, integer inputs, several attributes, updates in
# place, a flag, and long double constants.
CUDA_OPS = ["lstm_lengths", "adam", "scan", "gelu"]


def example(name="square.c", *edits):
    """Writes the example of secant-kernel(3), and returns its name. An edit is a text and what replaces it."""
    manual = (ROOT / "man" / "secant-kernel.3.md").read_text()
    text = re.search(r"```c\n(.*?)```", manual, re.DOTALL)[1]
    for old, new in edits:
        assert old in text
        text = text.replace(old, new)

    Path(name).write_text(text)
    return name


def elementwise(y, dx):
    """Writes a plug-in from C expressions for an element of y and of dx, and returns its name."""
    Path("k.c").write_text(f"""#include <math.h>
#include <secant/kernel.h>
#define EACH for (int64_t i = 0, n = secant_count(call->in); i < n; i++)
#define AT(tensor) ((float *)call->tensor[0].data)[i]
static int forward(const secant_call *call) {{ EACH AT(out) = {y}; return 0; }}
static int backward(const secant_call *call) {{ EACH AT(din) = {dx}; return 0; }}
SECANT_KERNELS({{"k", "x[n,d] -> y[n,d]", .dtype = SECANT_F32, .forward = forward, .backward = backward}})
""")
    return "k.c"


def require(program):
    """Returns the name of a program, or skips the test."""
    if not shutil.which(program):
        raise Skip(f"{program} is not installed")
    return program


def build_with_nvcc(source):
    """Builds a.so, with every warning as an error."""
    flags = ["-shared", "-Xcompiler", "-fPIC", "-Werror", "all-warnings", INCLUDE]
    subprocess.run([require("nvcc"), *flags, source, "-o", "a.so"], check=True)


def ops_with_code():
    """Returns the built-in ops that `secant new` can start from, which are all but the fused ones."""
    return [op for op in results("check", "--list") if "stack" not in op]


def new_plug_ins(ops, suffix):
    """Writes my_OP.c or my_OP.cu for each op, and returns the files' names."""
    flags = ["--cuda"] if suffix == "cu" else []
    for op in ops:
        report("new", f"my_{op}", "--op", op, *flags)
    return [f"my_{op}.{suffix}" for op in ops]


def test_the_header_under_gcc_and_gxx():
    for name in ("square.c", "square.cpp"):
        assert results("check", example(name), "--", *STRICT)["square"]["resolution"] < 1e-3

    flags = ["-std=c11", "-pedantic", *STRICT, "-shared", "-fPIC", INCLUDE]
    subprocess.run(["cc", *flags, "square.c", "-o", "a.so"], check=True)
    report("check", "a.so")


def test_the_header_under_nvcc():
    slow()
    build_with_nvcc(example("square.cu"))
    report("check", "a.so")
    report("check", "square.cu")


def test_new_plug_ins_pass_as_they_are():
    slow()
    report("new", "plain")
    assert results("check", "plain.c", "--", *STRICT)["plain"]["reference"] == "own"

    ops = ops_with_code()
    found = results("check", *new_plug_ins(ops, "c"), "--", *STRICT)
    assert list(found) == [f"my_{op}" for op in ops]


def test_new_refuses_what_it_cannot_write():
    report("new", "plain")
    refuses("is there already", "new", "plain")
    refuses("fused op", "new", "stack", "--op", "lstm_stack2")
    refuses("did you mean softmax", "new", "typo", "--op", "softmx")
    assert os.listdir() == ["plain.c"]


def test_new_plug_ins_hold_nothing_of_the_checker():
    ops = ops_with_code()
    for source in new_plug_ins(ops, "c") + new_plug_ins(ops, "cu"):
        text = Path(source).read_text()
        assert not re.search(r"may_round|noise|secant new:|\bsec_|\bOP\(|#include \"", text), source
        assert max(len(line) for line in text.splitlines()) <= 120, source


def test_new_plug_ins_hold_no_unused_function():
    """Unlike gcc, clang also warns of a static inline function that is not used."""
    ops = ops_with_code()
    check_only = ["-fsyntax-only", *STRICT, "-Wunused", INCLUDE]
    subprocess.run([require("clang"), *check_only, *new_plug_ins(ops, "c")], check=True)

    # For this purpose, CUDA is C++ with a few more words.
    Path("cuda.h").write_text("""#define __host__
#define __device__
#define __global__
int cudaGetLastError();
""")
    sources = new_plug_ins(ops, "cu")
    for source in map(Path, sources):
        source.write_text(re.sub("<<<.*>>>", "", source.read_text()))
    subprocess.run([require("clang++"), *check_only, "-include", "cuda.h", "-x", "c++", *sources], check=True)


def test_new_cuda_plug_ins_compile_and_are_skipped_here():
    slow()
    report("new", "plain", "--cuda")
    for source in ["plain.cu", *new_plug_ins(ops_with_code() if EVERYTHING else CUDA_OPS, "cu")]:
        build_with_nvcc(source)
        assert "absent" in results("check", "a.so", verdict="inconclusive")[Path(source).stem]["message"]


def test_new_cuda_plug_ins_pass_on_the_emulator():
    slow()
    env = emulated()

    # tests/gpu_faults.t checks a recurrent op, at one shape, since its sweep takes long.
    ops = ops_with_code() if EVERYTHING else [op for op in CUDA_OPS if op != "lstm_lengths"]
    found = results("check", *new_plug_ins(ops, "cu"), env=env)
    assert [result["verdict"] for result in found.values()] == ["pass"] * len(ops)


def test_only_a_kernel_that_passes_is_timed():
    report("new", "mine", "--op", "linear")
    found = results("check", "mine.c", "--bench", "--shape", "n=40")["mine"]
    assert found["timed_at"].startswith("n=40 ")
    assert found["backward_ms"] > 0
    assert found["built_in_forward_ms"] > 0

    source = Path("mine.c")
    source.write_text(source.read_text().replace("dbias[o] +=", "dbias[o] ="))
    assert "forward_ms" not in results("check", "mine.c", "--bench", verdict="fail")["mine"]


def test_the_shape_that_is_timed_is_checked():
    source = elementwise("2 * AT(in)", "(n > 200000 ? 3 : 2) * AT(dout)")
    report("check", source)
    assert results("check", source, "--bench", verdict="fail")["k"]["diagnosis"] == "scale"


def test_a_staircase_raises_no_alarm():
    for y in ("floorf(AT(in))", "roundf(AT(in) * 64) / 64"):
        assert report("check", elementwise(y, "0"), verdict=None)["verdict"] in ("pass", "inconclusive")

    # A gradient of zero where the function does have a slope is still a fault.
    report("check", elementwise("AT(in)", "fabsf(AT(in)) < 100 ? AT(dout) : 0"), verdict="fail")
    report("check", elementwise("fmaxf(AT(in) - 10, 0)", "0"), verdict="fail")


def test_flags_reach_the_compiler_and_its_errors_the_user():
    source = example("a.c", ("2 * x", "FACTOR * x"))
    report("check", source, "--", "-DFACTOR=2")
    assert results("check", source, "--", "-DFACTOR=4", verdict="fail")["square"]["diagnosis"] == "scale"

    done = run("check", source)
    assert done.returncode == 2
    assert "FACTOR" in done.stderr
    assert "did not compile" in done.stderr
    assert not done.stdout


def test_what_cannot_be_checked_is_named():
    refuses("expected ',' or '->' at column 8", "check", example("a.c", ("] ->", "]")))
    refuses("did you mean softmax", "check", example("a.c", ('.signature = "x[n,d] -> y[n,d]"', '.op = "softmx"')))
    refuses("too large for memory", "check", example(), "--shape", "n=1000000,d=1000000")
    refuses("too large for memory", "check", example(), "--shape", "n=1e15,d=1e15")
    refuses("no kernel named cube", "check", example(), "--kernel", "cube")

    Path("empty.c").write_text("int nothing;\n")
    refuses("has no kernels", "check", "empty.c")

    Path("newer.c").write_text("#include <secant/kernel.h>\nconst secant_plugin_info secant_plugin = {99, 8, 1, 0};\n")
    refuses("newer ABI 99", "check", "newer.c")

    Path("junk.so").write_text("not a library")
    refuses("cannot be loaded", "check", "junk.so")


def test_a_crash_while_loading_is_an_error():
    constructor = "__attribute__((constructor)) static void f(void) { __builtin_trap(); }\n"
    source = example("a.c", ("static int forward", constructor + "static int forward"))
    refuses("a.c: it cannot be loaded: loading it crashed with signal", "check", source)


def test_the_run_goes_on_after_crashes_hangs_and_prints():
    found = results("check", ZOO / "contract.c", "--timeout", 1, verdict="fail")
    for name in ("null_pointer", "aborts", "exits"):
        assert found[name]["diagnosis"] == "crash"
    assert found["hangs"]["diagnosis"] == "timeout"
    assert found["null_pointer"]["case"] == "n=1 d=33"
    assert found["hangs"]["case"] == "n=1 d=17"
    assert found["even_widths_only"]["unsupported"] > 0
    assert list(found)[-1] == "returns_error"

    done = run("check", ZOO / "contract.c", "--kernel", "talkative", "--format", "tap")
    assert "own print" in done.stderr
    assert "not ok" not in done.stdout


def test_replays_fail_the_same_way():
    folder = "a zoo's"  # which the replay has to quote
    shutil.copytree(ZOO, folder)

    for family, name in (("lstm", "lstm_hh_tail_lost"), ("softmax", "softmax_no_max"), ("contract", "packed_upstream")):
        first = results("check", f"{folder}/{family}.c", "--kernel", name, "--", "-DREAL=double", verdict="fail")[name]
        again = results(*shlex.split(first["replay"])[1:], verdict="fail")[name]
        for key in ("tensor", "index", "case"):
            assert again[key] == first[key], (name, key)


def test_a_failure_is_shrunk_located_and_related_to_the_shape():
    found = results("check", ZOO / "lstm.c", "--kernel", "lstm_hh_tail_lost", verdict="fail")["lstm_hh_tail_lost"]
    assert (found["case"], found["tensor"], found["index"][1]) == ("t=1 b=1 i=1 h=9", "weight_hh", 8)

    found = results("check", ZOO / "norm.c", "--kernel", "norm_dbias_mean", verdict="fail")["norm_dbias_mean"]
    assert "which at this shape is 1/n" in found["message"]

    done = run("check", ZOO / "norm.c", "--kernel", "norm_dbias_mean", "--format", "junit")
    assert ET.fromstring(done.stdout).find(".//failure").get("type") == "scale"


def test_an_element_that_is_quiet_by_chance_is_as_noisy_as_its_row():
    case = ["--shape", "n=63,d=2", "--values", "negative", "--seed", "1076"]
    assert report("check", ZOO / "norm.c", "--kernel", "norm_welford", *case, verdict=None)["verdict"] != "fail"


def test_one_wrong_entry_of_a_large_jacobian():
    source = example("a.c", ("2 * x[i] * dy[i]", "2 * x[i] * dy[i] + (i == 617 ? dy[203] : 0)"))
    assert results("check", source, "--shape", "n=1,d=1000", verdict="fail")["square"]["index"] == [0, 617]


def test_sixteen_bits_with_no_reference_are_inconclusive():
    Path("a.c").write_text((ZOO / "half.c").read_text().replace(".reference = silu_reference", ".flags = 0"))
    found = results("check", "a.c", "--kernel", "half_silu", "--", f"-I{ZOO}", verdict=None)["half_silu"]
    assert found["verdict"] == "inconclusive"
    assert ".reference" in found["message"]


def test_no_isolate_runs_in_the_process():
    report("check", example(), "--no-isolate", "--thorough", "--shape", "n=2,d=3")

    done = run("check", ZOO / "contract.c", "--kernel", "aborts", "--no-isolate", env={"TMPDIR": os.getcwd()})
    assert done.returncode == -signal.SIGABRT


def overflowing_pair(softplus_slope):
    """Writes a plug-in for z = exp(w), which truly overflows, and y = softplus(x). Returns its name."""
    Path("pair.c").write_text(f"""#include <math.h>
#include <secant/kernel.h>
#define EACH for (int64_t i = 0, n = secant_count(call->in); i < n; i++)
#define AT(tensor) ((float *)call->tensor.data)[i]
static int forward(const secant_call *call) {{
    EACH AT(out[0]) = expf(AT(in[0]));
    EACH AT(out[1]) = fmaxf(AT(in[1]), 0) + log1pf(expf(-fabsf(AT(in[1]))));
    return 0;
}}
static int backward(const secant_call *call) {{
    EACH AT(din[0]) = AT(dout[0]) * AT(out[0]);
    EACH {{
        const float x = AT(in[1]);
        AT(din[1]) = AT(dout[1]) * ({softplus_slope});
    }}
    return 0;
}}
SECANT_KERNELS({{"k", "w[n], x[n] -> z[n], y[n]", .dtype = SECANT_F32, .forward = forward, .backward = backward}})
""")
    return "pair.c"


def test_a_true_inf_in_one_result_hides_no_nan_in_another():
    report("check", overflowing_pair("1 / (1 + expf(-x))"))

    result = results("check", overflowing_pair("expf(x) / (1 + expf(x))"), verdict="fail")["k"]
    assert (result["tensor"], result["diagnosis"]) == ("x", "nonfinite")


def test_zero_times_infinity_at_a_pole_is_no_finding():
    reciprocal = elementwise("1 / AT(in)", "-AT(dout) * AT(out) * AT(out)")
    report("check", reciprocal, "--values", "zeros", verdict="inconclusive")


def strided_accumulator(adds):
    """Writes a plug-in for y = 2 x, whose backward adds to dx where the C condition `adds` holds. Returns its name."""
    Path("strided.c").write_text(f"""#include <secant/kernel.h>
#define EACH for (int64_t i = 0; i < call->in->shape[0]; i++)
#define AT(tensor) ((float *)call->tensor->data)[i * call->tensor->stride[0]]
static int forward(const secant_call *call) {{ EACH AT(out) = 2 * AT(in); return 0; }}
static int backward(const secant_call *call) {{ EACH AT(din) = ({adds} ? AT(din) : 0) + 2 * AT(dout); return 0; }}
SECANT_KERNELS({{"k", "x[n] -> y[n]", .dtype = SECANT_F32, .forward = forward, .backward = backward,
                .flags = SECANT_STRIDED | SECANT_ACCUMULATES}})
""")
    return "strided.c"


def test_promises_are_tested_in_every_layout():
    report("check", strided_accumulator("1"))

    result = results("check", strided_accumulator("call->din->stride[0] == 1"), verdict="fail")["k"]
    assert (result["tensor"], result["diagnosis"]) == ("x", "stride")
    assert "is not added to what the buffer held" in result["message"]


def test_an_inconclusive_check_names_the_cases_that_it_had():
    result = results("check", strided_accumulator("1"), "--layout", "gaps", verdict="inconclusive")["k"]
    assert "is the same in the layout gaps as when packed" in result["message"]

    sine = elementwise("sinf(1e3f * AT(in))", "AT(dout) * 1e3f * cosf(1e3f * AT(in))")
    result = results("check", sine, "--values", "large", "--shape", "n=5,d=19", verdict="inconclusive")["k"]
    assert "of 4 large cases" in result["message"]


main()
