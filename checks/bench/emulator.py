"""The emulator's speed on the CUDA zoo, with all its checks on, and the time of a layer norm's default check."""

from __future__ import annotations

import importlib
import os
import re
import statistics
import struct
import subprocess
import time
from typing import Any, NamedTuple

import numpy as np
from common import ROOT, describe_machine, import_binding, print_table, run_secant

ZOO = ROOT / "checks" / "zoo" / "cuda"
NVCC = os.environ.get("NVCC", "/usr/local/cuda/bin/nvcc")
ROUNDS = 7

THREADS = 128
ROWS = 512
WIDTH = 1024
ELEMENTS = ROWS * WIDTH
EPS_BITS = int.from_bytes(struct.pack("<f", 1e-5), "little")


class Floats(NamedTuple):
    """An argument that points at so many random numbers."""

    size: int


class Launch(NamedTuple):
    title: str
    family: str
    kernel: str  # a pattern for its mangled name
    blocks: int
    arguments: list[Floats | int]


MATRIX = Floats(ELEMENTS)
ROW = Floats(WIDTH)
MOMENTS = Floats(2 * ROWS)
FIRST_VARIANT = "IL7variant0E"

LAUNCHES = [
    Launch(
        "An elementwise map", "addresses", f"scalars{FIRST_VARIANT}", ELEMENTS // THREADS, [MATRIX, MATRIX, ELEMENTS]
    ),
    Launch("A sum in shared memory", "blocks", f"by_tree{FIRST_VARIANT}", ROWS, [MATRIX, Floats(ROWS), WIDTH]),
    Launch(
        "A layer norm, forward",
        "layer_norm",
        f"normalise{FIRST_VARIANT}",
        ROWS,
        [MATRIX, ROW, ROW, MATRIX, MOMENTS, WIDTH, EPS_BITS],
    ),
    Launch(
        "Its gradient of x",
        "layer_norm",
        f"input_gradient{FIRST_VARIANT}",
        ROWS,
        [MATRIX, ROW, MATRIX, MOMENTS, MATRIX, WIDTH],
    ),
    Launch(
        "Its gradients of the parameters",
        "layer_norm",
        "parameter_gradientsIf",
        WIDTH // THREADS,
        [MATRIX, MATRIX, MOMENTS, ROW, ROW, ROWS, WIDTH],
    ),
]


def ptx_of(family: str) -> str:
    flags = ["-std=c++17", "-O2", "-arch=sm_80", "-lineinfo", f"-I{ROOT}/src/include"]
    return subprocess.check_output([NVCC, *flags, "-ptx", ZOO / f"{family}.cu", "-o", "/dev/stdout"], text=True)


def millions_per_second(emulator: Any, launch: Launch) -> float:
    ptx = ptx_of(launch.family)
    name = re.findall(rf"\.entry (\w*{launch.kernel}\w*)", ptx)[0]
    module = emulator.Module(ptx)
    shape = emulator.Shape((launch.blocks, 1, 1), (THREADS, 1, 1), shared_bytes=4 * THREADS)

    random = np.random.default_rng(0)
    speeds = []
    for _ in range(ROUNDS):
        arrays: list[Any] = []
        arguments = []
        for given in launch.arguments:
            if isinstance(given, Floats):
                arrays.append(random.standard_normal(given.size, np.float32))
                arguments.append(emulator.Argument(arrays[-1].ctypes.data, len(arrays) - 1))
            else:
                arguments.append(emulator.Argument(given))
        tensors = [emulator.Tensor(array.ctypes.data, array.nbytes, b"", array.itemsize) for array in arrays]

        start = time.perf_counter()
        run = module.run(name, shape, arguments, tensors)
        speeds.append(run.thread_instructions / (time.perf_counter() - start) / 1e6)
    return float(statistics.median(speeds))


def timed_check(title: str, *arguments: object) -> tuple[float, list[object]]:
    start = time.perf_counter()
    (result,) = run_secant("check", *arguments)["results"]
    seconds = time.perf_counter() - start
    return seconds, [title, result["verdict"], result["cases"], f"{result['largest_tensor']:,}", f"{seconds:.1f}"]


def main() -> None:
    print(f"The emulator on {describe_machine()}, one thread\n")
    import_binding()
    emulator = importlib.import_module("secant._emulator")
    rows = [[launch.title, f"{millions_per_second(emulator, launch):.0f}"] for launch in LAUNCHES]
    print_table(["Kernel", "Million thread-instructions a second"], rows)

    os.environ["NVCC"] = NVCC
    checks = [
        timed_check("In C on the CPU, f32", ZOO.parent / "norm.c", "--kernel", "norm_two_pass"),
        timed_check("`emu`, f32", ZOO / "layer_norm.cu", "--device", "emu", "--kernel", "in_f32"),
        timed_check("`emu`, bf16", ZOO / "layer_norm.cu", "--device", "emu", "--kernel", "in_bf16"),
    ]
    peer_seconds = checks[0][0]
    heading = ["A layer norm's default check", "Verdict", "Cases", "Largest tensor", "Seconds", "Ratio"]
    print_table(heading, [[*row, f"{seconds / peer_seconds:.1f}"] for seconds, row in checks])


if __name__ == "__main__":
    main()
