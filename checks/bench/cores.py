"""How well training uses one core and two, beside a pure FMA loop, and what ten times the size costs."""

from __future__ import annotations

import random
import statistics
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

from common import (
    EMBED,
    ROOT,
    SECANT,
    SYMBOLS,
    Shape,
    cost_of,
    describe_machine,
    print_table,
    run_secant,
    steps_per_second,
    write_random_text,
)

ROUNDS = 5
GROWTH_ROUNDS = 3

# Each shape, with the number of steps to time.
STEPS_OF_SHAPE = {Shape(50, 32, 256, 2): 16, Shape(100, 64, 512, 1): 6}

# The flags that compile peak.c for the instruction set that Secant uses.
PEAK_FLAGS = {"avx512": ["-mavx512f", "-DVECTOR_BYTES=64"], "avx2": ["-mavx2", "-mfma", "-DVECTOR_BYTES=32"]}


class Rates(NamedTuple):
    """The figures of one round. The rates are on one core, and each speed-up is that of two cores over one."""

    peak_gflops: float
    lstm_gflops: float
    fma_loop_speedup: float
    two_threads_speedup: float
    two_devices_speedup: float


def compile_fma_loop(folder: Path) -> Path:
    program = folder / "peak"
    flags = PEAK_FLAGS.get(run_secant("devices", "cpu")["isa"], [])
    source = Path(__file__).with_name("peak.c")
    subprocess.run(["cc", "-O2", "-ffp-contract=fast", *flags, "-I", ROOT / "src", source, "-o", program], check=True)
    return program


def peak_gflops(fma_loop: Path, cores: int) -> float:
    processes = [subprocess.Popen([fma_loop], stdout=subprocess.PIPE) for _ in range(cores)]
    return sum(float(process.communicate()[0]) for process in processes)


def lstm_flops(shape: Shape) -> int:
    """Returns the floating-point operations of the LSTM layers' matrix products in one training step.

    Each weight matrix is in three products: one in forward, and two in backward. Only work that is done counts: two
    of the three with the first layer's input weights are taken over the symbols, and not over the tokens.
    """
    tokens = shape.unroll * shape.batch
    square_matrices = 2 * shape.layers - 1  # all but the first layer's input weights
    terms_per_gate_unit = 3 * square_matrices * tokens * shape.hidden + (tokens + 2 * SYMBOLS) * EMBED
    return 2 * 4 * shape.hidden * terms_per_gate_unit


def measure_round(fma_loop: Path, flags: list[str], flops: int) -> Rates:
    one_core_peak = peak_gflops(fma_loop, cores=1)
    profile = run_secant("train", *flags, "--threads=1", "--profile")["results"]
    lstm_ms = sum(kernel["forward_ms"] + kernel["backward_ms"] for kernel in profile if kernel["op"] == "lstm")

    one_thread = steps_per_second(*flags, "--threads=1")
    two_threads = steps_per_second(*flags, "--threads=2")
    two_devices = steps_per_second(*flags, "--threads=1", "--devices=cpu:0,cpu:1")
    return Rates(
        peak_gflops=one_core_peak,
        lstm_gflops=flops / lstm_ms / 1e6,
        fma_loop_speedup=peak_gflops(fma_loop, cores=2) / one_core_peak,
        two_threads_speedup=two_threads / one_thread,
        two_devices_speedup=two_devices / one_thread,
    )


def print_use_of_cores(folder: Path, data_flags: list[str]) -> None:
    fma_loop = compile_fma_loop(folder)
    rows = []
    for shape, steps in STEPS_OF_SHAPE.items():
        flags = [*data_flags, *shape.flags(), f"--steps={steps}"]
        rounds = [measure_round(fma_loop, flags, lstm_flops(shape)) for _ in range(ROUNDS)]
        median = Rates(*map(statistics.median, zip(*rounds, strict=True)))

        speedups = (median.two_threads_speedup, median.two_devices_speedup)
        rows.append(
            [
                tuple(shape),
                f"{median.peak_gflops:.0f}",
                f"{median.lstm_gflops:.0f} ({median.lstm_gflops / median.peak_gflops:.0%})",
                f"{median.fma_loop_speedup:.2f}",
                *(f"{speedup:.2f} ({speedup / median.fma_loop_speedup:.0%})" for speedup in speedups),
            ]
        )

    print_table(
        ["T, B, H, layers", "FMA peak, GFLOP/s", "LSTM, GFLOP/s", "Two cores: FMA loop", "Two threads", "Two devices"],
        rows,
    )


def write_sentiment_task(folder: Path, vocabulary: int) -> list[str]:
    """Writes 5,000 sentences of 20 random words for each label, and returns the flags that train on them."""
    generator = random.Random(vocabulary)
    for label in ("neg", "pos"):
        sentences = (" ".join(f"w{generator.randrange(vocabulary)}" for _ in range(20)) for _ in range(5000))
        (folder / f"{vocabulary}.{label}").write_text("\n".join(sentences))
    return ["--task=sentiment", "--layers=1", "--steps=100", f"--data={folder}/{vocabulary}"]


def print_growth(folder: Path, data_flags: list[str]) -> None:
    small_and_large_flags = {
        "Sequence length, 100 to 1,000": [[*data_flags, "--steps=12", f"--unroll={n}"] for n in (100, 1000)],
        "Batch, 32 to 320": [[*data_flags, "--steps=30", f"--batch={n}"] for n in (32, 320)],
        "Vocabulary, 2,000 to 20,000": [write_sentiment_task(folder, n) for n in (2000, 20000)],
    }

    rows = []
    for name, (small, large) in small_and_large_flags.items():
        slowdowns = [
            steps_per_second(*small, "--threads=1") / steps_per_second(*large, "--threads=1")
            for _ in range(GROWTH_ROUNDS)
        ]
        small_mib = cost_of(SECANT, "train", *small, "--threads=1").peak_mib
        large_mib = cost_of(SECANT, "train", *large, "--threads=1").peak_mib
        rows.append([name, f"{statistics.median(slowdowns):.1f}", f"{small_mib:.0f} to {large_mib:.0f}"])
    print_table(["Ten times the", "A step, times as long", "MiB"], rows)


def main() -> None:
    print(f"Training in f32 on {describe_machine()}\n")
    with tempfile.TemporaryDirectory() as folder:
        data_flags = write_random_text(Path(folder))
        print_use_of_cores(Path(folder), data_flags)
        print_growth(Path(folder), data_flags)


if __name__ == "__main__":
    main()
