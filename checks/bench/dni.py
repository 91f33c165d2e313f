"""What synthetic gradients (DNI) gain: on the Copy task, under label noise, and between layers."""

from __future__ import annotations

import argparse
import os
import statistics
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from common import CORES, Report, describe_machine, print_table, run_secant

SEEDS = (1, 2, 3)
TEXTS = Path(os.environ.get("SECANT_TEST_DATA", "."), "text")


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


def print_feedback() -> None:
    shared_flags = "--task=copy --bits=4 --unroll=3 --dni-lr=0.0004 --dni-scale=0.3 --steps=40000"
    methods = ("--dni=off", "--dni=on", "--dni=on --dni-feedback=0.1")
    reports = train_each_seed([f"{shared_flags} {method}" for method in methods])

    lengths = [", ".join(str(report["solved_length"]) for report in seeds) for seeds in reports.values()]
    print(f"The length solved by each seed, with {shared_flags}\n")
    print_table(["Truncated BPTT", "DNI", "DNI with feedback"], [lengths])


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
    settings = [f"--task=images --steps=1500 --dni={dni}" for dni in ("off", "local", "conditional", "on")]
    settings.append(f"--task=sentiment --steps=600 --data={TEXTS}/rt-polarity")

    rows = []
    for flags, reports in train_each_seed(settings).items():
        flags_without_path = flags.split(" --data")[0]
        rows.append([flags_without_path, ", ".join(f"{report['valid_accuracy']:.3f}" for report in reports)])
    print_table(["Flags", "Validation accuracy of each seed"], rows)


def main() -> None:
    parts = {
        "copy": print_copy_task,
        "feedback": print_feedback,
        "noise": print_label_noise,
        "accuracy": print_accuracy,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"some of {', '.join(parts)}")
    chosen = parser.parse_args().parts or list(parts)

    needs_texts = "accuracy" in chosen
    if needs_texts and not TEXTS.is_dir():
        raise SystemExit("set SECANT_TEST_DATA to a folder with text/rt-polarity.*")

    print(f"Synthetic gradients on {describe_machine()}\n")
    for name in chosen:
        parts[name]()


if __name__ == "__main__":
    main()
