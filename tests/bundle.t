#!/usr/bin/env python3
"""The GPU bundle runs from another folder."""

import os
import shlex
import subprocess
from pathlib import Path

from harness import BUILD, ROOT, main
from simulator import with_cudnn, with_nccl

SIZE_LIMIT = 50 << 20
HOST_LIBRARIES = {"libc", "libm", "libresolv", "libstdc++", "libgcc_s"}
SHORT_SUITE = "[gpu]\nrun = compare cpu cuda:0,cuda:1 --task copy --hidden 4 --steps 2\nrequires = cuda:0"

# Two batch sizes, each with cuDNN and with eight lengths of the LSTM's recipe.
BENCHMARK_ROWS = 18


def pack_and_move(env):
    """Packs the bundle, moves it to a folder with a space in its name, and returns that."""
    make = ["make", "-s", "-C", BUILD, "gpu-bundle", f"BUNDLE={os.getcwd()}/packed"]
    subprocess.run(make, env=env, check=True, capture_output=True)
    return Path("packed").rename("another folder").resolve()


def libraries_from_outside(bundle):
    """The libraries that the bundle's command takes from the host."""
    ldd = subprocess.check_output(["ldd", bundle / "bin/secant"], env={"LD_LIBRARY_PATH": bundle / "lib"}, text=True)
    outside = [line for line in ldd.splitlines() if "=>" in line and str(bundle) not in line]
    return {line.split(".so")[0].strip() for line in outside}


def run_in_simulator(bundle, env):
    """Runs the bundle with a short suite, and with its plug-in built for the simulator."""
    Path("short.ini").write_text(SHORT_SUITE)
    compile_plug_in = [*shlex.split(env["NVCC"]), "-shared", ROOT / "checks/gpu/plugin.cu", "-o", "plugin.so"]
    subprocess.run(compile_plug_in, env=env, check=True)

    command = [bundle / "run", "results", "short.ini"]
    env = {**env, "SECANT_BUNDLE_PLUGIN": "plugin.so"}
    return subprocess.run(command, env=env, capture_output=True, text=True, check=False)


def test_simulated_the_bundle_runs_after_it_has_moved():
    env = {**os.environ, **with_cudnn(), **with_nccl(), "MAKEFLAGS": ""}
    bundle = pack_and_move(env)
    assert sum(file.stat().st_size for file in bundle.rglob("*")) < SIZE_LIMIT
    assert libraries_from_outside(bundle) <= HOST_LIBRARIES

    without_gpu = subprocess.run([bundle / "run"], capture_output=True, text=True, check=False)
    assert without_gpu.returncode == 2
    assert "cuda:0 is absent" in without_gpu.stderr
    assert "without CUDA" not in without_gpu.stderr

    done = run_in_simulator(bundle, env)
    assert done.returncode in (0, 3) and "FAILED" not in done.stdout, done.stdout + done.stderr
    assert done.returncode == 0 or done.stdout.endswith("not proved: compute-sanitizer\n")
    assert Path("results/benchmark.txt").read_text().count("a simulated GPU is not timed") == BENCHMARK_ROWS


main()
