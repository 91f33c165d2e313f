#!/usr/bin/env python3
"""The GPU bundle runs from another folder."""

import os
import shlex
import subprocess
from pathlib import Path

from harness import BUILD, ROOT, main
from simulator import with_cudnn, with_nccl


def test_simulated_the_bundle_runs_after_it_has_moved():
    env = {**os.environ, **with_cudnn(), **with_nccl(), "MAKEFLAGS": ""}
    subprocess.run(
        ["make", "-s", "-C", BUILD, "gpu-bundle", f"BUNDLE={os.getcwd()}/packed"],
        env=env,
        check=True,
        capture_output=True,
    )
    tree = Path("packed").rename("another folder").resolve()
    assert sum(file.stat().st_size for file in tree.rglob("*")) < 50 << 20
    linked = subprocess.check_output(["ldd", tree / "bin/secant"], env={"LD_LIBRARY_PATH": tree / "lib"}, text=True)
    outside = {line.split(".so")[0].strip() for line in linked.splitlines() if "=>" in line and str(tree) not in line}
    assert outside <= {"libc", "libm", "libresolv", "libstdc++", "libgcc_s"}
    alone = subprocess.run([tree / "run"], capture_output=True, text=True, check=False)
    assert alone.returncode == 2 and "cuda:0 is absent" in alone.stderr and "without CUDA" not in alone.stderr
    Path("short.ini").write_text(
        "[gpu]\nrun = compare cpu cuda:0,cuda:1 --task copy --hidden 4 --steps 2\nrequires = cuda:0"
    )
    compiler = [*shlex.split(env["NVCC"]), "-shared", ROOT / "checks/gpu/plugin.cu", "-o", "plugin.so"]
    subprocess.run(compiler, env=env, check=True)
    env["SECANT_BUNDLE_PLUGIN"] = "plugin.so"
    done = subprocess.run([tree / "run", "results", "short.ini"], env=env, capture_output=True, text=True, check=False)
    assert done.returncode in (0, 3) and "FAILED" not in done.stdout, done.stdout + done.stderr
    assert done.returncode == 0 or done.stdout.endswith("not proved: compute-sanitizer\n")
    assert Path("results/benchmark.txt").read_text().count("a simulated GPU is not timed") == 18


main()
