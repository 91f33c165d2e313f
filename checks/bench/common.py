"""What the benchmarks share: running and timing commands, the training text, and printing a table."""

from __future__ import annotations

import importlib
import json
import os
import platform
import random
import statistics
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

ROOT = Path(__file__).resolve().parents[2]
SECANT = os.environ.get("SECANT", str(ROOT / "build" / "secant"))
CORES = len(os.sched_getaffinity(0))
EXIT_STATUSES_WITH_A_VERDICT = (0, 1, 3)  # pass, fail and inconclusive

SYMBOLS = 65  # the distinct bytes of the random text, as many as Tiny Shakespeare has
EMBED = 64  # the width of the embedding that `secant train` uses by default

Report = dict[str, Any]


class Shape(NamedTuple):
    """The sizes of an LSTM's training step. The fields are named as the flags of `secant train`."""

    unroll: int
    batch: int
    hidden: int
    layers: int

    def flags(self) -> list[str]:
        return [f"--{name}={value}" for name, value in self._asdict().items()]


class Cost(NamedTuple):
    seconds: float
    peak_mib: float


def run_secant(command: str, *arguments: object, **variables: str) -> Report:
    """Runs a command of secant, with some more environment variables, and returns its JSON report.

    A command that could not run ends the benchmark.
    """
    words = [SECANT, command, "--format", "json", *map(str, arguments)]
    done = subprocess.run(words, env={**os.environ, **variables}, capture_output=True, text=True, check=False)
    if done.returncode not in EXIT_STATUSES_WITH_A_VERDICT:
        raise SystemExit(done.stderr.strip())

    report: Report = json.loads(done.stdout)
    return report


def steps_per_second(*flags: object, **variables: str) -> float:
    """Trains with these flags, and returns the speed."""
    return float(run_secant("train", *flags, **variables)["steps_per_second"])


def median_ratio(numerators: Sequence[float], denominators: Sequence[float]) -> float:
    """Divides each round's two timings, and returns the median.

    A shared machine's speed can double between rounds, so only timings that were taken together are compared.
    """
    return statistics.median(a / b for a, b in zip(numerators, denominators, strict=True))


def import_binding() -> Any:
    """Imports the Python binding of this tree, on the library beside the command."""
    os.environ.setdefault("SECANT_LIBRARY", str(Path(SECANT).parent / ".libs" / "libsecant.so"))
    sys.path.insert(0, str(ROOT / "src" / "python"))
    return importlib.import_module("secant")


def cost_of(*command: object) -> Cost:
    """Runs any command, and returns its time and peak memory.

    GNU time starts it, since a child of this process would count the memory that it was forked with.
    """
    start = time.perf_counter()
    done = subprocess.run(
        ["/usr/bin/time", "-f", "%M", *map(str, command)],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        check=False,
    )
    seconds = time.perf_counter() - start
    if done.returncode > 1:  # 1 only says that two files differ
        raise SystemExit(done.stderr)

    peak_kib = int(done.stderr.split()[-1])
    return Cost(seconds, peak_kib / 1024)


def write_random_text(folder: Path) -> list[str]:
    """Writes a megabyte of text, and a validation text too short to cost anything. Returns the flags that name them."""
    alphabet = range(ord(" "), ord(" ") + SYMBOLS)
    (folder / "text").write_bytes(bytes(random.Random(0).choices(alphabet, k=1_000_000)))
    (folder / "valid").write_bytes(b"!!")
    return [f"--data={folder}/text", f"--valid={folder}/valid"]


def describe_machine() -> str:
    """Returns the processor's name, its number of cores, and the instruction set that Secant uses on it."""
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    names = [line.split(":", 1)[1].strip() for line in lines if line.startswith("model name")]
    processor = names[0] if names else platform.machine()
    return f"{processor}, {CORES} cores, {run_secant('devices')['isa']}"


def print_table(heading: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """Prints a table in Markdown."""
    body = [[str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(heading, *body, strict=True)]
    rule = ["-" * width for width in widths]

    for row in (heading, rule, *body):
        cells = [cell.ljust(width) for cell, width in zip(row, widths, strict=True)]
        print(f"| {' | '.join(cells)} |")
    print(flush=True)
