"""What synthetic gradients gain: on Copy, on real text, under label noise, and between layers."""

from __future__ import annotations

import argparse
import os
import statistics
import tempfile
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from common import machine, secant, table

SEEDS = (1, 2, 3)
DATA = Path(os.environ.get("SECANT_TEST_DATA", "."), "text")


def train(flags: str, *more: object) -> dict[str, Any]:
    return secant("train", "--threads=1", *flags.split(), *more)


def each(work: Callable[[Any], Any], items: Iterable[Any]) -> list[Any]:
    """One run on each core."""
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return list(pool.map(work, items))


def grid(settings: list[str], seeds: tuple[int, ...] = SEEDS) -> list[list[dict[str, Any]]]:
    runs = each(train, [f"{flags} --seed={seed}" for flags in settings for seed in seeds])
    return [runs[at : at + len(seeds)] for at in range(0, len(runs), len(seeds))]


def mean(runs: list[dict[str, Any]], key: str) -> float:
    return statistics.mean(float(run[key]) for run in runs)


def copy() -> None:
    common, kinds = (
        "--task=copy --bits=2 --lr=0.001 --dni-lr=0.0002 --dni-scale=0.3 --steps=20000",
        ("off", "on", "aux"),
    )
    runs = iter(grid([f"{common} --unroll={unroll} --dni={kind}" for unroll in range(2, 6) for kind in kinds]))
    rows = [
        [unroll, *(", ".join(str(run["solved_length"]) for run in next(runs)) for _ in kinds)] for unroll in range(2, 6)
    ]
    print(f"The length solved by each seed, with {common}\n")
    table(["Unroll", "Truncated BPTT", "DNI", "DNI with aux"], rows)


def text() -> None:
    """Each run is resumed in equal parts of the same text, and validated after each."""
    parts, part, common = 8, 7500, "--lr=0.003 --dni-scale=0.3"
    settings = {"20, truncated": (20, "off"), "5, truncated": (5, "off"), "5, DNI": (5, "on")}

    def curve(job: tuple[int, str, int]) -> list[tuple[float, float]]:
        (unroll, kind, seed), seconds, points = job, 0.0, []
        with tempfile.TemporaryDirectory() as folder:
            start = [
                "--data",
                DATA / "tinyshakespeare.txt",
                *f"{common} --unroll={unroll} --dni={kind} --seed={seed}".split(),
            ]
            for k in range(1, parts + 1):
                run = train(
                    f"--steps={k * part // unroll}", *([*start, "--out"] if k == 1 else ["--resume"]), f"{folder}/a.h5"
                )
                seconds += part / unroll / run["steps_per_second"]
                points.append((seconds, run["valid_loss"]))
        return points

    curves = each(curve, [(*setting, seed) for seed in SEEDS for setting in settings.values()])
    means = [
        [
            tuple(map(statistics.mean, zip(*point, strict=True)))
            for point in zip(*curves[k :: len(settings)], strict=True)
        ]
        for k in range(len(settings))
    ]
    goal, rows = max(points[-1][1] for points in means), []
    for name, points in zip(settings, means, strict=True):
        rows.append(
            [
                name,
                f"{points[-1][1]:.3f}",
                f"{points[-1][0]:.1f}",
                f"{next(s for s, loss in points if loss <= goal):.1f}",
            ]
        )
    print(f"Tiny Shakespeare, {parts * part} bytes in each of 32 lanes, with {common}; means over the seeds\n")
    table(["Unroll", "Final validation loss", "Seconds in all", f"Seconds to {goal:.3f}"], rows)


def noise() -> None:
    common = "--task=rows --hidden=32 --batch=50 --unroll=2 --lr=0.002 --steps=14000 --fidelity --fidelity-every=101"
    kinds, levels = ("--dni=off", "--dni=on --dni-scale=0.1", "--dni=conditional --dni-scale=0.5"), (0, 0.2, 0.5)
    runs, keys = (
        iter(grid([f"{common} --label-noise={p} {kind}" for p in levels for kind in kinds])),
        ("valid_accuracy", "cosine", "norm_ratio", "sign_agreement"),
    )
    rows = [
        [p, kind, *(f"{mean(found, key):.3f}" for key in keys)]
        for p in levels
        for kind in kinds
        for found in [next(runs)]
    ]
    print(f"Fashion-MNIST by rows, with {common}; means over the seeds\n")
    table(["Label noise", "Gradient", "Accuracy", "Cosine", "Norm ratio", "Sign agreement"], rows)


def accuracy() -> None:
    settings = [f"--task=images --steps=1500 {more}" for more in ("", "--dni=conditional", "--dni=on")]
    settings.append(f"--task=sentiment --steps=600 --data={DATA}/rt-polarity")
    rows = [
        [flags.split(" --data")[0], ", ".join(f"{run['valid_accuracy']:.3f}" for run in runs)]
        for flags, runs in zip(settings, grid(settings), strict=True)
    ]
    table(["Flags", "Validation accuracy of each seed"], rows)


def main() -> None:
    parts = {part.__name__: part for part in (copy, text, noise, accuracy)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"some of {', '.join(parts)}")
    chosen = parser.parse_args().parts or parts
    if not DATA.is_dir() and {"text", "accuracy"} & set(chosen):
        raise SystemExit("set SECANT_TEST_DATA to a folder with text/tinyshakespeare.txt and text/rt-polarity.*")
    print(f"Synthetic gradients on {machine()}\n")
    for name in chosen:
        parts[name]()


if __name__ == "__main__":
    main()
