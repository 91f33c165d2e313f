#!/usr/bin/env python3
"""The device emu as a user meets it: its runtime, what it says of itself, and what it lacks."""

from pathlib import Path

from emulation import with_nvcc
from harness import ROOT, main, report, results, run

ON_EMU = ["--device", "emu", "--shape", "n=3,d=50", "--values", "ordinary"]
FIRST_STATEMENT = "    if (i < count) y[i] ="
LAUNCH = "    forward_kernel<<<"


def plug_in(name, before=FIRST_STATEMENT, code=""):
    """Has `secant new` write a CUDA plug-in, and puts a line of code into it. Returns the file, and that line."""
    report("new", name, "--cuda")
    source = Path(f"{name}.cu")
    head, anchor, tail = source.read_text().replace("<math.h>", "<cstdio>").partition(before)
    source.write_text(f"{head}{code}\n{anchor}{tail}")

    line = head.count("\n") + 1
    return source.name, f"{source.name}:{line}"


def test_the_runtime_agrees_with_the_toolkits_headers():
    report("check", ROOT / "tests/emu_runtime.cu", "--device", "emu", "--shape", "n=200", env=with_nvcc())


def test_with_no_gpu_the_skip_names_the_flag():
    source, _ = plug_in("own")
    done = run("check", source, env=with_nvcc())
    assert done.returncode == 3
    assert "--device emu" in done.stdout


def test_printf_prints_and_each_result_says_that_it_was_emulated():
    source, _ = plug_in(
        "own", code='if (i == 7) printf("%s %d of %lld, %.1f\\n", "thread", int(i), (long long)count, 0.5);'
    )
    done = run("check", source, *ON_EMU, env=with_nvcc())
    assert done.returncode == 0
    assert "an emulated sm_80 GPU" in done.stdout
    assert "thread 7 of 150, 0.5\n" in done.stderr


def test_what_it_lacks_is_an_error_with_its_line():
    lacking = {
        "instruction": (FIRST_STATEMENT, 'asm volatile("pmevent 1;");', "pmevent"),
        "call": (LAUNCH, "cudaDestroyTextureObject(0);", "cudaDestroyTextureObject"),
    }
    for name, (before, code, culprit) in lacking.items():
        source, line = plug_in(name, before, code)
        done = run("check", source, *ON_EMU, env=with_nvcc())

        output = done.stdout + done.stderr
        assert done.returncode == 2, output
        assert culprit in output and line in output, output


def test_returning_before_a_barrier_is_a_warning_and_going_round_it_a_fault():
    returns, _ = plug_in("returns", code="if (i >= count) return; __syncthreads();")
    goes_round, line = plug_in("round", code="if (i < count) __syncthreads();")
    done = run("check", returns, *ON_EMU, env=with_nvcc())
    assert done.returncode == 0
    assert "some threads return before the barrier" in done.stdout

    found = results("check", goes_round, *ON_EMU, env=with_nvcc(), verdict="fail")["round"]
    assert found["diagnosis"] == "barrier"
    assert line in found["message"]


def test_what_orders_shared_memory_and_what_does_not():
    exchange = "{{ __shared__ {} int s[THREADS]; s[threadIdx.x] = i; {}; if (s[threadIdx.x ^ {}] < 0) y[0] = 0; }}"
    verdicts = {
        "syncwarp": (exchange.format("", "__syncwarp()", 1), "pass"),
        "shuffle": (exchange.format("", "__shfl_sync(~0U, 0, 0)", 1), "fail"),
        "volatiles": (exchange.format("volatile", "", 32), "fail"),
    }
    sources = [plug_in(name, code=code)[0] for name, (code, _) in verdicts.items()]
    found = results("check", *sources, *ON_EMU, env=with_nvcc(), verdict="fail")

    for name, (_, verdict) in verdicts.items():
        assert found[name]["verdict"] == verdict, found[name]
        assert verdict == "pass" or found[name]["diagnosis"] == "race"


def test_a_shared_array_is_aligned_only_as_the_assembler_aligns_it():
    code = (
        "{{ __shared__ float first[{}]; __shared__ float second[8]; if (i == 0) {{"
        " ((float4 *)second)[count / 999] = *(float4 *)x; first[count % 3] = x[0]; }} __syncthreads();"
        " if (i == 0 && first[count % 3] + second[count % 4] > 1e9) y[0] = 0; }}"
    )
    sources = [plug_in(name, code=code.format(size))[0] for name, size in (("four", 4), ("five", 5))]
    found = results("check", *sources, *ON_EMU, env=with_nvcc(), verdict="fail")
    assert found["four"]["verdict"] == "pass"
    assert found["five"]["diagnosis"] == "alignment"


def test_a_wait_that_changes_memory_lets_the_others_run():
    code = (
        "{ __shared__ int flag, spins; if (threadIdx.x == 0) flag = spins = 0; __syncthreads();"
        " if (threadIdx.x == 99) atomicExch(&flag, 1); while (atomicOr(&flag, 0) == 0) atomicAdd(&spins, 1); }"
    )
    report("check", plug_in("waits", code=code)[0], *ON_EMU, env=with_nvcc())


def test_a_race_is_found_under_every_schedule():
    zoo = ROOT / "checks/zoo/cuda/blocks.cu"
    for seed in range(4):
        arguments = ["--device", "emu", "--kernel", "shuffles_without_barrier", "--shape", "n=1,d=128"]
        (found,) = report("check", zoo, *arguments, env=with_nvcc(seed=seed), verdict="fail")["results"]
        assert found["diagnosis"] == "race"
        assert len(set(found["lines"])) == 2


def test_a_kernel_that_never_ends_is_a_hang_with_its_line():
    source, line = plug_in("spins", code="while (*(const volatile float *)x != 12345) {}")
    found = results("check", source, *ON_EMU, "--timeout", 0.3, env=with_nvcc(), verdict="fail")["spins"]
    assert found["diagnosis"] == "timeout"
    assert line in found["message"]


main()
