"""What synthetic gradients (DNI) gain: on the Copy task, on real text, under label noise, and between layers."""

from __future__ import annotations

import argparse
import os
import statistics
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from common import CORES, Report, describe_machine, print_table, run_secant

SEEDS = (1, 2, 3)
TEXTS = Path(os.environ.get("SECANT_TEST_DATA", "."), "text")

# A run on real text is made in segments, each of which reads this many more bytes in each batch row.
TEXT_SEGMENTS = 8
SEGMENT_BYTES = 7500
TEXT_FLAGS = "--lr=0.003 --dni-scale=0.3"


class CurvePoint(NamedTuple):
    seconds: float  # of training so far
    valid_loss: float


def train(flags: str, *more_flags: object) -> Report:
    """Trains on one thread. `flags` is split at spaces."""
    return run_secant("train", "--threads=1", *flags.split(), *more_flags)


def train_each_seed(settings: Sequence[str]) -> dict[str, list[Report]]:
    """Trains with each string of flags at each seed, one run to a core. Returns the reports by those strings."""
    with ThreadPoolExecutor(CORES) as pool:
        runs = {flags: [pool.submit(train, f"{flags} --seed={seed}") for seed in SEEDS] for flags in settings}
    return {flags: [run.result() for run in runs[flags]] for flags in settings}


def print_copy_task() -> None:
    shared_flags = "--task=copy --bits=2 --lr=0.001 --dni-lr=0.0002 --dni-scale=0.3 --steps=20000"
    unrolls = range(2, 6)
    modes = ("off", "on", "aux")
    flags = {(unroll, mode): f"{shared_flags} --unroll={unroll} --dni={mode}" for unroll in unrolls for mode in modes}
    reports = train_each_seed(list(flags.values()))

    rows = []
    for unroll in unrolls:
        cells = [", ".join(str(report["solved_length"]) for report in reports[flags[unroll, mode]]) for mode in modes]
        rows.append([unroll, *cells])

    print(f"The length solved by each seed, with {shared_flags}\n")
    print_table(["Unroll", "Truncated BPTT", "DNI", "DNI with aux"], rows)


def learning_curve(unroll: int, mode: str, seed: int) -> list[CurvePoint]:
    """Trains on Tiny Shakespeare, resuming from a checkpoint for each segment, and validates after each."""
    settings = f"{TEXT_FLAGS} --unroll={unroll} --dni={mode} --seed={seed}".split()
    points = []
    seconds = 0.0
    with tempfile.TemporaryDirectory() as folder:
        checkpoint = Path(folder, "model.h5")
        begin = ["--data", TEXTS / "tinyshakespeare.txt", *settings, "--out", checkpoint]
        resume = ["--resume", checkpoint]

        for segment in range(1, TEXT_SEGMENTS + 1):
            last_step = segment * SEGMENT_BYTES // unroll
            report = train(f"--steps={last_step}", *(begin if segment == 1 else resume))
            seconds += SEGMENT_BYTES / unroll / report["steps_per_second"]
            points.append(CurvePoint(seconds, report["valid_loss"]))
    return points


def mean_curve(curves: Sequence[list[CurvePoint]]) -> list[CurvePoint]:
    return [
        CurvePoint(
            seconds=statistics.mean(point.seconds for point in points),
            valid_loss=statistics.mean(point.valid_loss for point in points),
        )
        for points in zip(*curves, strict=True)
    ]


def print_real_text() -> None:
    settings = {"20, truncated": (20, "off"), "5, truncated": (5, "off"), "5, DNI": (5, "on")}

    # The settings take turns, so that a slow spell of the machine does not fall on one of them.
    with ThreadPoolExecutor(CORES) as pool:
        runs = {
            (name, seed): pool.submit(learning_curve, unroll, mode, seed)
            for seed in SEEDS
            for name, (unroll, mode) in settings.items()
        }
    curves = {name: mean_curve([runs[name, seed].result() for seed in SEEDS]) for name in settings}

    # The goal is the worst final loss, which every setting reaches.
    goal = max(curve[-1].valid_loss for curve in curves.values())
    rows = []
    for name, curve in curves.items():
        final = curve[-1]
        at_goal = next(point for point in curve if point.valid_loss <= goal)
        rows.append([name, f"{final.valid_loss:.3f}", f"{final.seconds:.1f}", f"{at_goal.seconds:.1f}"])

    total_bytes = TEXT_SEGMENTS * SEGMENT_BYTES
    print(f"Tiny Shakespeare, {total_bytes} bytes in each of 32 batch rows, with {TEXT_FLAGS}; means over the seeds\n")
    print_table(["Unroll", "Final validation loss", "Seconds in all", f"Seconds to {goal:.3f}"], rows)


def print_label_noise() -> None:
    shared_flags = (
        "--task=rows --hidden=32 --batch=50 --unroll=2 --lr=0.002 --steps=14000 --fidelity --fidelity-every=101"
    )
    gradients = ("--dni=off", "--dni=on --dni-scale=0.1", "--dni=conditional --dni-scale=0.5")
    flags = {
        (noise, gradient): f"{shared_flags} --label-noise={noise} {gradient}"
        for noise in (0, 0.2, 0.5)
        for gradient in gradients
    }
    reports = train_each_seed(list(flags.values()))

    keys = ("valid_accuracy", "cosine", "norm_ratio", "sign_agreement")
    rows = []
    for (noise, gradient), setting in flags.items():
        means = [statistics.mean(float(report[key]) for report in reports[setting]) for key in keys]
        rows.append([noise, gradient, *(f"{mean:.3f}" for mean in means)])

    print(f"Fashion-MNIST by rows, with {shared_flags}; means over the seeds\n")
    print_table(["Label noise", "Gradient", "Accuracy", "Cosine", "Norm ratio", "Sign agreement"], rows)


def print_accuracy() -> None:
    settings = [f"--task=images --steps=1500 {dni}" for dni in ("", "--dni=conditional", "--dni=on")]
    settings.append(f"--task=sentiment --steps=600 --data={TEXTS}/rt-polarity")

    rows = []
    for flags, reports in train_each_seed(settings).items():
        flags_without_path = flags.split(" --data")[0]
        rows.append([flags_without_path, ", ".join(f"{report['valid_accuracy']:.3f}" for report in reports)])
    print_table(["Flags", "Validation accuracy of each seed"], rows)


def main() -> None:
    parts = {"copy": print_copy_task, "text": print_real_text, "noise": print_label_noise, "accuracy": print_accuracy}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"some of {', '.join(parts)}")
    chosen = parser.parse_args().parts or list(parts)

    needs_texts = "text" in chosen or "accuracy" in chosen
    if needs_texts and not TEXTS.is_dir():
        raise SystemExit("set SECANT_TEST_DATA to a folder with text/tinyshakespeare.txt and text/rt-polarity.*")

    print(f"Synthetic gradients on {describe_machine()}\n")
    for name in chosen:
        parts[name]()


if __name__ == "__main__":
    main()
