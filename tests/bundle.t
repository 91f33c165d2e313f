#!/usr/bin/env python3
"""The GPU bundle runs from another folder, with the emulator in the place of a card."""

import functools
import os
import shlex
import subprocess
import sys
import tarfile
import tempfile
import time
from pathlib import Path

from emulation import SIM, with_cudnn, with_nccl
from harness import BUILD, ROOT, main, need

SIZE_LIMIT = 50 << 20
HOST_LIBRARIES = {"libc", "libm", "libresolv", "libstdc++", "libgcc_s"}
SHORT_SUITE = "[gpu]\nrun = compare cpu cuda:0,cuda:1 --task copy --hidden 4 --steps 2\nrequires = cuda:0"

# Two batch sizes, each with cuDNN twice, with eight lengths of the LSTM's recipe, and with TF32.
BENCHMARK_ROWS = 22

SCRATCH = tempfile.TemporaryDirectory()


def emulator_environment():
    """The stand-in for the driver is in the folder of the test, and the plug-in is compiled for the emulator."""
    if not Path("libcuda.so.1").exists():
        Path("libcuda.so.1").symlink_to(SIM / "libsecant-sim.so")

    plug_in = str(ROOT / "checks/gpu/plugin.cu")
    return {
        **os.environ,
        **with_cudnn(),
        **with_nccl(),
        "SECANT_BUNDLE_PLUGIN": plug_in,
        "LD_LIBRARY_PATH": os.getcwd(),
    }


@functools.cache
def bundle():
    """Packs the bundle, moves it to a folder with a space in its name, and returns that."""
    with_cudnn()  # skips if there is none
    packed = Path(SCRATCH.name, "packed")
    make = ["make", "-s", "-C", BUILD, "gpu-bundle", f"BUNDLE={packed}"]
    subprocess.run(make, env={**os.environ, "MAKEFLAGS": ""}, check=True, capture_output=True)
    return packed.rename(packed.with_name("another folder"))


def run_bundle(*arguments, **variables):
    env = {**emulator_environment(), **variables}
    return subprocess.run([bundle() / "run", *arguments], env=env, capture_output=True, text=True, check=False)


def archived(name):
    with tarfile.open("results.tar.gz") as archive:
        return archive.extractfile(f"results/{name}").read().decode()


def libraries_from_outside(program, **env):
    ldd = subprocess.check_output(["ldd", bundle() / program], env=env, text=True)
    outside = [line for line in ldd.splitlines() if "=>" in line and str(bundle()) not in line]
    return {line.split(".so")[0].strip() for line in outside}


def test_it_is_small_and_whole():
    assert sum(file.stat().st_size for file in bundle().rglob("*")) < SIZE_LIMIT
    assert libraries_from_outside("bin/secant", LD_LIBRARY_PATH=bundle() / "lib") <= HOST_LIBRARIES
    assert (
        libraries_from_outside("lib/binding/libsecant.so", LD_LIBRARY_PATH=bundle() / "lib/binding") <= HOST_LIBRARIES
    )


def test_with_no_gpu_or_an_unknown_part_it_says_so():
    without_gpu = subprocess.run([bundle() / "run"], capture_output=True, text=True, check=False)
    assert without_gpu.returncode == 2
    assert "cuda:0 is absent" in without_gpu.stderr
    assert "without CUDA" not in without_gpu.stderr

    unknown = run_bundle("--parts", "nccl,speed")
    assert unknown.returncode == 2
    assert "no part speed" in unknown.stderr


def test_every_part_runs():
    Path("short.ini").write_text(SHORT_SUITE)
    done = run_bundle("results", "short.ini")
    outcomes = archived("outcomes.txt").splitlines()

    # These need a real card.
    not_passed = {line for line in outcomes if not line.startswith("passed")}
    assert not_passed <= {"unproved binding", "unproved sanitizer"}, done.stdout + done.stderr
    assert done.returncode == 3

    assert " 0 failed, on an emulated GPU" in archived("instructions-on-card.txt")
    assert "NCCL on one rank" in archived("with-nccl.txt")
    assert "TF32 on" in archived("tf32-cudnn.txt")
    assert archived("benchmark.txt").count("an emulated GPU is not timed") == BENCHMARK_ROWS


def test_a_failure_and_a_lack_of_time_have_their_own_statuses():
    failing = run_bundle("--parts", "nccl", SECANT_SIM_NCCL_FAILS="1")
    assert failing.returncode == 1
    assert "FAILED: with-nccl" in failing.stdout

    late = run_bundle("--parts", "sweeps", "results", SECANT_PART_SECONDS="1")
    assert late.returncode == 3
    assert late.stdout.endswith("not proved: sweeps\n"), late.stdout
    assert "[cuda-lstm]" in archived("sweeps.ini") and "compare" not in archived("sweeps.ini")


def test_the_last_words_of_a_late_part_come_before_the_summary():
    """The part's shell ends at once on the signal, and its program a second later."""
    program = """trap 'sleep 1; echo "last words" | tee "$out/last.txt"; exit' TERM; sleep 60"""
    (bundle() / "share/secant/gpu/parts/slow.sh").write_text(f"sh -c {shlex.quote(program)}\ntrue\n")

    late = run_bundle("--parts", "slow", "results", SECANT_PART_SECONDS="1")
    assert late.stdout.endswith("not proved: slow\n"), late.stdout
    assert archived("last.txt") == "last words\n"


def test_it_leaves_its_archive_when_it_is_cut_short():
    command = [bundle() / "run", "--parts", "nccl,sweeps,tf32", "results"]
    with subprocess.Popen(command, env=emulator_environment(), stdout=subprocess.PIPE, text=True) as running:
        while not list(Path("results").glob("sweeps/runs/*/*")) and running.poll() is None:
            time.sleep(0.05)
        running.terminate()
        output = running.stdout.read()

    assert running.returncode == 3
    assert output.endswith("not proved: sweeps (cut short), tf32 (cut short)\n"), output
    assert "passed nccl" in archived("outcomes.txt")


def test_its_python_programs_run_on_the_cpu_and_the_emulator():
    need("triton")
    scripts = bundle() / "share/secant/gpu"
    env = {
        **os.environ,
        "PYTHONPATH": str(bundle() / "lib/python"),
        "SECANT_LIBRARY": str(bundle() / "lib/binding/libsecant.so"),
        "TRITON_CACHE_DIR": "triton-cache",
    }
    subprocess.run([sys.executable, scripts / "binding.py", "emu"], env=env, check=True, capture_output=True)

    times = subprocess.check_output([sys.executable, scripts / "torch_lstm.py", "cpu", "3", "2", "4", "f32"], text=True)
    forward, backward, both = map(float, times.split())
    assert 0 < forward < both and 0 < backward < both


main()
