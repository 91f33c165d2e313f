"""What the benchmarks share: running the command, and printing a table."""

from __future__ import annotations

import importlib
import json
import os
import platform
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
SECANT = os.environ.get("SECANT", str(ROOT / "build" / "secant"))


def secant(*words: object, env: dict[str, str] | None = None) -> dict[str, Any]:
    """Runs a command and returns its JSON report. A run that could not be made ends the benchmark."""
    command, *rest = map(str, words)
    done = subprocess.run(
        [SECANT, command, "--format", "json", *rest],
        capture_output=True,
        text=True,
        check=False,
        env={**os.environ, **(env or {})},
    )
    if done.returncode not in (0, 1, 3):
        raise SystemExit(done.stderr.strip())
    report: dict[str, Any] = json.loads(done.stdout)
    return report


def binding() -> Any:
    """The Python binding of this tree, on the library beside the command."""
    os.environ.setdefault("SECANT_LIBRARY", str(Path(SECANT).parent / ".libs" / "libsecant.so"))
    sys.path.insert(0, str(ROOT / "src" / "python"))
    return importlib.import_module("secant")


def measure(*words: object) -> tuple[float, float]:
    """Seconds and peak MiB. GNU time stands between, since a child counts the memory that it was forked with."""
    start = time.perf_counter()
    done = subprocess.run(
        ["/usr/bin/time", "-f", "%M", *map(str, words)],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        check=False,
    )
    if done.returncode > 1:
        raise SystemExit(done.stderr)
    return time.perf_counter() - start, int(done.stderr.split()[-1]) / 1024


def machine() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    names = [line.split(":", 1)[1].strip() for line in lines if line.startswith("model name")]
    return (
        f"{names[0] if names else platform.machine()}, {len(os.sched_getaffinity(0))} cores, {secant('devices')['isa']}"
    )


def table(heading: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """Prints a Markdown table."""
    cells = [list(heading), *([str(cell) for cell in row] for row in rows)]
    widths = [max(len(row[k]) for row in cells) for k in range(len(heading))]
    cells.insert(1, ["-" * width for width in widths])
    for row in cells:
        print("| " + " | ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)) + " |")
    print(flush=True)
