#!/usr/bin/env python3
"""Plug-ins: writing, compiling and loading them, and reports of their failures."""

import os
import re
import shlex
import shutil
import subprocess
import xml.etree.ElementTree as ET
from pathlib import Path

from harness import ROOT, Skip, main, refuses, report, results, run, slow

ZOO = ROOT / "checks" / "zoo"
INCLUDE = f"-I{ROOT}/src/include"
STRICT = ["-Wall", "-Wextra", "-Werror"]


def example(name="square.c", *edits):
    text = re.search(r"```c\n(.*?)```", (ROOT / "man" / "secant-kernel.3.md").read_text(), re.DOTALL)[1]
    for old, new in edits:
        assert old in text
        text = text.replace(old, new)
    Path(name).write_text(text)
    return name


def nvcc():
    if not shutil.which("nvcc"):
        raise Skip("nvcc is not installed")
    return ["nvcc", "-shared", "-Xcompiler", "-fPIC", "-Werror", "all-warnings", INCLUDE]


def test_the_header_under_gcc_and_gxx():
    for name in ("square.c", "square.cpp"):
        assert results("check", example(name), "--", *STRICT)["square"]["resolution"] < 1e-3
    subprocess.run(
        ["cc", "-std=c11", "-pedantic", *STRICT, "-shared", "-fPIC", INCLUDE, "square.c", "-o", "a.so"], check=True
    )
    report("check", "a.so")


def test_the_header_under_nvcc():
    slow()
    subprocess.run([*nvcc(), example("square.cu"), "-o", "a.so"], check=True)
    report("check", "a.so")
    report("check", "square.cu")


def test_new_plug_ins_pass_as_they_are():
    slow()
    report("new", "plain")
    assert results("check", "plain.c", "--", *STRICT)["plain"]["reference"] == "own"
    refuses("is there already", "new", "plain")
    ops = [op for op in results("check", "--list") if "stack" not in op]
    refuses("fused op", "new", "stack", "--op", "lstm_stack2")
    for op in ops:
        report("new", f"my_{op}", "--op", op)
    found = results("check", *(f"my_{op}.c" for op in ops), "--", *STRICT)
    assert list(found) == [f"my_{op}" for op in ops]


def test_new_cuda_plug_ins_compile_and_are_skipped_here():
    slow()
    for name, more in (("plain", []), ("recurrent", ["--op", "lstm_lengths"]), ("update", ["--op", "adam"])):
        report("new", name, "--cuda", *more)
        subprocess.run([*nvcc(), f"{name}.cu", "-o", "a.so"], check=True)
        assert "absent" in results("check", "a.so", verdict="inconclusive")[name]["message"]


def test_only_a_kernel_that_passes_is_timed():
    report("new", "mine", "--op", "linear")
    found = results("check", "mine.c", "--bench", "--shape", "n=40")["mine"]
    assert found["timed_at"].startswith("n=40 ") and found["backward_ms"] > 0 and found["built_in_forward_ms"] > 0
    Path("mine.c").write_text(Path("mine.c").read_text().replace("dbias[o] +=", "dbias[o] ="))
    assert "forward_ms" not in results("check", "mine.c", "--bench", verdict="fail")["mine"]


def elementwise(y, dx):
    Path("k.c").write_text(f"""#include <math.h>
#include <secant/kernel.h>
#define EACH for (int64_t i = 0, n = secant_count(c->in); i < n; i++)
#define AT(tensor) ((float *)c->tensor[0].data)[i]
static int forward(const secant_call *c) {{ EACH AT(out) = {y}; return 0; }}
static int backward(const secant_call *c) {{ EACH AT(din) = {dx}; return 0; }}
SECANT_KERNELS({{"k", "x[n,d] -> y[n,d]", .dtype = SECANT_F32, .forward = forward, .backward = backward}})
""")
    return "k.c"


def test_the_shape_that_is_timed_is_checked():
    source = elementwise("2 * AT(in)", "(n > 200000 ? 3 : 2) * AT(dout)")
    report("check", source)
    assert results("check", source, "--bench", verdict="fail")["k"]["diagnosis"] == "scale"


def test_a_staircase_raises_no_alarm():
    for y in ("floorf(AT(in))", "roundf(AT(in) * 64) / 64"):
        assert report("check", elementwise(y, "0"), verdict=None)["verdict"] in ("pass", "inconclusive")
    report("check", elementwise("AT(in)", "fabsf(AT(in)) < 100 ? AT(dout) : 0"), verdict="fail")
    report("check", elementwise("fmaxf(AT(in) - 10, 0)", "0"), verdict="fail")


def test_flags_reach_the_compiler_and_its_errors_the_user():
    name = example("a.c", ("2 * x", "FACTOR * x"))
    report("check", name, "--", "-DFACTOR=2")
    assert results("check", name, "--", "-DFACTOR=4", verdict="fail")["square"]["diagnosis"] == "scale"
    done = run("check", name)
    assert done.returncode == 2 and "FACTOR" in done.stderr and "did not compile" in done.stderr and not done.stdout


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


def test_a_crash_while_loading_is_a_finding():
    name = example(
        "a.c",
        (
            "static int forward",
            "__attribute__((constructor)) static void f(void) { __builtin_trap(); }\nstatic int forward",
        ),
    )
    assert results("check", name, verdict="fail")["a.c"]["diagnosis"] == "crash"


def test_the_run_goes_on_after_crashes_hangs_and_prints():
    found = results("check", ZOO / "contract.c", "--timeout", 1, verdict="fail")
    assert [found[name]["diagnosis"] for name in ("null_pointer", "aborts", "exits", "hangs")] == ["crash"] * 3 + [
        "timeout"
    ]
    assert (found["null_pointer"]["case"], found["hangs"]["case"]) == ("n=1 d=33", "n=1 d=17")
    assert found["even_widths_only"]["unsupported"] > 0 and list(found)[-1] == "returns_error"
    done = run("check", ZOO / "contract.c", "--kernel", "talkative", "--format", "tap")
    assert "own print" in done.stderr and "not ok" not in done.stdout


def test_replays_fail_the_same_way():
    shutil.copytree(ZOO, "a zoo's")
    for family, name in (("lstm", "lstm_hh_tail_lost"), ("softmax", "softmax_no_max"), ("contract", "packed_upstream")):
        first = results("check", f"a zoo's/{family}.c", "--kernel", name, "--", "-DREAL=double", verdict="fail")[name]
        again = results(*shlex.split(first["replay"])[1:], verdict="fail")[name]
        assert [again[key] for key in ("tensor", "index", "case")] == [
            first[key] for key in ("tensor", "index", "case")
        ]


def test_a_failure_is_shrunk_located_and_related_to_the_shape():
    found = results("check", ZOO / "lstm.c", "--kernel", "lstm_hh_tail_lost", verdict="fail")["lstm_hh_tail_lost"]
    assert (found["case"], found["tensor"], found["index"][1]) == ("t=1 b=1 i=1 h=9", "weight_hh", 8)
    found = results("check", ZOO / "norm.c", "--kernel", "norm_dbias_mean", verdict="fail")["norm_dbias_mean"]
    assert "which is 1/n" in found["message"]
    done = run("check", ZOO / "norm.c", "--kernel", "norm_dbias_mean", "--format", "junit")
    assert ET.fromstring(done.stdout).find(".//failure").get("type") == "scale"


def test_one_wrong_entry_of_a_large_jacobian():
    name = example("a.c", ("2 * x[i] * dy[i]", "2 * x[i] * dy[i] + (i == 617 ? dy[203] : 0)"))
    assert results("check", name, "--shape", "n=1,d=1000", verdict="fail")["square"]["index"] == [0, 617]


def test_sixteen_bits_with_no_reference_are_inconclusive():
    Path("a.c").write_text((ZOO / "half.c").read_text().replace(".reference = silu_reference", ".flags = 0"))
    found = results("check", "a.c", "--kernel", "half_silu", "--", f"-I{ZOO}", verdict=None)["half_silu"]
    assert found["verdict"] == "inconclusive" and ".reference" in found["message"]


def test_no_isolate_runs_in_the_process():
    report("check", example(), "--no-isolate", "--thorough", "--shape", "n=2,d=3")
    done = run("check", ZOO / "contract.c", "--kernel", "aborts", "--no-isolate", env={"TMPDIR": os.getcwd()})
    assert done.returncode == -6


main()
