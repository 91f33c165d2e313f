"""Whether an error of three times the stated resolution fails, what a failure costs, and what a large check costs."""

from __future__ import annotations

import argparse
import functools
import itertools
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import torch
from common import describe_machine, import_binding, print_table
from model_sample import DTYPES, CountedCalls, Function, Tensor, with_changed_gradient
from model_twins import f32_inside
from torch.nn import functional

secant = import_binding()

MULTIPLE = 3  # of the stated resolution
SHAPES = [(4, 24), (16, 300), (8, 4096)]
PRODUCT_SIZE = 2048
PRODUCT_REPEATS = 3

VALUES = "values, with a reference"
GRADIENTS = "gradients, with a reference"
DIFFERENCES = "gradients, without"
MANNERS = (VALUES, GRADIENTS, DIFFERENCES)


@functools.cache
def fixed_normal(*shape: int) -> Tensor:
    """Returns the same values for a shape on every call. They are exact in every dtype."""
    return torch.randn(shape, generator=torch.Generator().manual_seed(len(shape))).half().bfloat16().double()


def project(x: Tensor) -> Tensor:
    return x @ fixed_normal(x.shape[-1], 32).to(x.dtype)


def attention(x: Tensor) -> Tensor:
    heads = x.view(len(x), 4, -1).transpose(0, 1)
    return functional.scaled_dot_product_attention(heads, heads.roll(1, 0), heads.roll(2, 0), is_causal=True)


# Each is a function of one matrix.
FUNCTIONS: dict[str, Function] = {
    "tanh": torch.tanh,
    "gelu": functional.gelu,
    "relu": torch.relu,
    "swiglu": lambda x: functional.silu(x.chunk(2, -1)[0]) * x.chunk(2, -1)[1],
    "sum": lambda x: x.sum(-1),
    "norm": torch.linalg.vector_norm,
    "cumsum": lambda x: x.cumsum(-1),
    "softmax": lambda x: x.softmax(-1),
    "cross_entropy": lambda x: functional.cross_entropy(x, torch.arange(len(x))),
    "layer_norm": lambda x: functional.layer_norm(x, x.shape[-1:]),
    "matmul": project,
    "conv1d": lambda x: functional.conv1d(x, fixed_normal(4, len(x), 3).to(x.dtype)),
    "attention": attention,
    "max_pool1d": lambda x: functional.max_pool1d(x, 3),
    "sort": lambda x: x.sort().values,
    "interpolate": lambda x: functional.interpolate(x[None], scale_factor=1.3, mode="linear"),
}


def with_factor(error: float, x: Tensor) -> Tensor:
    return (x.double() * (1 + error)).to(x.dtype)


def with_noise(error: float, x: Tensor) -> Tensor:
    """Gives each element a relative error from a fixed pattern, scaled so that the relative L2 error is `error`."""
    wide = x.double()
    noise = wide * fixed_normal(x.numel()).view(x.shape)
    if not noise.any():
        return x
    return torch.add(wide, noise, alpha=error * float(wide.norm() / noise.norm())).to(x.dtype)


FAULTS = {"factor": with_factor, "noise": with_noise}


class Checked(NamedTuple):
    result: Any
    calls: int


class Trial(NamedTuple):
    """A correct kernel and, if that passed, the same with each of FAULTS."""

    manner: str
    dtype: str
    correct: Checked
    faulty: dict[str, Checked]


def check(function: Function, x: Tensor, manner: str, change: Callable[[Tensor], Tensor]) -> Checked:
    """Checks a kernel that computes in f32, and changes its output or its gradient before that is rounded."""
    if manner == VALUES:
        (actual,) = f32_inside(lambda x: (change(function(x)),))(x)
        try:
            return Checked(secant.assert_close(actual, function, x), 1)
        except secant.CheckError as error:
            return Checked(error.result, 1)

    kernel = CountedCalls(f32_inside(with_changed_gradient(lambda x: (function(x),), 0, change)))
    reference = function if manner == GRADIENTS else None
    result = secant.gradcheck(kernel, x.clone().requires_grad_(), False, reference=reference)
    return Checked(result, kernel.calls)


def run_trials(options: argparse.Namespace) -> Iterator[Trial]:
    """Gives each function each dtype, with a shape in turn, and prints the faults that do not fail."""
    for (number, name), dtype in itertools.product(enumerate(options.only), DTYPES):
        turn = options.seed + number + list(DTYPES).index(dtype)
        shape = SHAPES[turn % len(SHAPES)]
        x = torch.randn(shape).to(DTYPES[dtype])

        for manner in MANNERS:
            correct = check(FUNCTIONS[name], x, manner, torch.clone)
            error = MULTIPLE * correct.result.resolution
            changes = {fault: functools.partial(plant, error) for fault, plant in FAULTS.items() if correct.result}
            faulty = {fault: check(FUNCTIONS[name], x, manner, change) for fault, change in changes.items()}

            title = f"{name} {shape} {dtype}, {manner}"
            if correct.result.verdict == "fail":
                print(f"{title}: the correct kernel fails", flush=True)
            for fault, checked in faulty.items():
                if checked.result.verdict != "fail":
                    print(f"{title}: {fault} of {error:.1e}: {checked.result.verdict}", flush=True)
            yield Trial(manner, dtype, correct, faulty)


def detection_cells(trials: Sequence[Trial]) -> list[object]:
    passed = [trial for trial in trials if trial.correct.result]
    if not passed:
        return [len(trials), 0, "", *("" for _ in FAULTS)]

    resolution = statistics.median(trial.correct.result.resolution for trial in passed)
    failures = [sum(trial.faulty[fault].result.verdict == "fail" for trial in passed) for fault in FAULTS]
    return [len(trials), len(passed), f"{resolution:.0e}", *(f"{n} ({n / len(passed):.1%})" for n in failures)]


def print_detection(trials: Sequence[Trial]) -> None:
    rows: list[list[object]] = []
    for manner, dtype in itertools.product(MANNERS, DTYPES):
        group = [trial for trial in trials if (trial.manner, trial.dtype) == (manner, dtype)]
        rows.append([manner, dtype, *detection_cells(group)])
    rows.append(["all", "all", *detection_cells(trials)])

    print()
    print_table(["Check", "Dtype", "Kernels", "Passed", "Median resolution", "Factor fails", "Noise fails"], rows)


def print_calls(trials: Sequence[Trial]) -> None:
    rows = []
    for manner in (GRADIENTS, DIFFERENCES):
        pairs = [
            (trial.correct.calls, faulty.calls)
            for trial in trials
            for faulty in trial.faulty.values()
            if trial.manner == manner and faulty.result.verdict == "fail"
        ]
        if pairs:
            ratios = [failure / passing for passing, failure in pairs]
            columns = [*zip(*pairs, strict=True), ratios]
            rows.append([manner, *(f"{statistics.median(column):.4g}, {max(column):.4g}" for column in columns)])
    print_table(["Calls of the kernel: median, most", "A pass", "A failure", "Their ratio"], rows)


def large_product(size: int) -> tuple[Tensor, Tensor, Tensor]:
    a = torch.randn(size, size)
    b = torch.randn(size, size)
    return a, b, a @ b


def secant_comparison(a: Tensor, b: Tensor, c: Tensor) -> None:
    secant.assert_close(c, torch.matmul, (a, b))


def plain_comparison(a: Tensor, b: Tensor, c: Tensor) -> None:
    torch.testing.assert_close(c.double(), a.double() @ b.double(), rtol=1e-3, atol=1e-3)


def memory_bytes(field: str) -> int:
    kib = re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0]
    return 1024 * int(kib)


def print_peak_memory() -> None:
    """Prints what the check adds to the process. A small check comes first, to load what any check loads."""
    secant_comparison(*large_product(64))
    tensors = large_product(PRODUCT_SIZE)
    before = memory_bytes("VmRSS")
    secant_comparison(*tensors)

    per_element = (memory_bytes("VmHWM") - before) / sum(x.numel() for x in tensors)
    print(f"At its peak it takes {per_element:.1f} bytes for each element of the three tensors, beside their own 4.\n")


def print_cost_of_large_product() -> None:
    secant_comparison(*large_product(64))
    tensors = large_product(PRODUCT_SIZE)

    seconds: dict[Function, list[float]] = {plain_comparison: [], secant_comparison: []}
    for _, comparison in itertools.product(range(PRODUCT_REPEATS), seconds):
        start = time.perf_counter()
        comparison(*tensors)
        seconds[comparison].append(time.perf_counter() - start)

    plain, checked = map(statistics.median, seconds.values())
    print(f"assert_close of an f32 product of {PRODUCT_SIZE} cubed takes {checked:.2f} s on one thread.")
    print(f"That is {checked / plain:.1f} times a plain comparison with its float64 reference.", flush=True)
    subprocess.run([sys.executable, "-B", __file__, "--parts", "memory"], check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=["trials", "cost", "memory"], default=["trials", "cost"])
    parser.add_argument("--only", nargs="+", choices=FUNCTIONS, default=list(FUNCTIONS), help="only these functions")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    torch.set_num_threads(1)
    torch.manual_seed(options.seed)

    # The peak is that of the whole process, so this comes before anything else.
    if "memory" in options.parts:
        print_peak_memory()
    if "trials" in options.parts:
        print(f"Errors of {MULTIPLE} times the stated resolution, on {describe_machine()}\n")
        trials = list(run_trials(options))
        print_detection(trials)
        print_calls(trials)
    if "cost" in options.parts:
        print_cost_of_large_product()


if __name__ == "__main__":
    main()
