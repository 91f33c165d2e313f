"""What a check costs: the default sweep beside a quick one, and the memory for a large shape beside its tensors'."""

from __future__ import annotations

import argparse
import json
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

from common import ROOT, SECANT, Report, describe_machine, print_table, run_secant

OPS = ["softmax", "layer_norm", "linear", "attention", "grouped_attention_lengths", "conv2d"]
HALF = ROOT / "checks" / "zoo" / "half.c"
GIB = 2**30


class Cost(NamedTuple):
    result: Report
    seconds: float
    peak_bytes: int


def measure(*arguments: object) -> Cost:
    """Runs a check under GNU time, which gives the peak of its largest process."""
    command = ["/usr/bin/time", "--format=%e %M", SECANT, "check", "--format=json", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    seconds, kibibytes = done.stderr.split()[-2:]
    return Cost(json.loads(done.stdout)["results"][0], float(seconds), 1024 * int(kibibytes))


def write_plugin(folder: Path, op: str | None) -> Path:
    path = folder / f"{op or 'example'}.c"
    run_secant("new", path, *(["--op", op] if op else []))
    return path


def print_default_checks(plugins: list[Path]) -> None:
    rows = []
    for plugin in plugins:
        quick = measure(plugin, "--quick")
        whole = measure(plugin)
        times = [f"{quick.seconds:.1f} s", f"{whole.seconds:.1f} s", f"{whole.seconds / quick.seconds:.1f}"]
        rows.append([plugin.stem, whole.result["verdict"], whole.result["cases"], *times])
    print_table(["Plug-in", "Verdict", "Cases", "Quick", "Default", "Ratio"], rows)


def row_of_large_case(name: str, element_bytes: int, rows: int, *arguments: object) -> list[object]:
    """Each of these kernels has an input and an output of the whole shape, and their gradients."""
    cost = measure(*arguments, f"--shape=n={rows},d=4096", "--values=ordinary")
    elements = 2 * rows * 4096
    of_tensors = 2 * elements * element_bytes
    memory = [
        f"{cost.peak_bytes / GIB:.2f} GiB",
        f"{cost.peak_bytes / elements:.1f}",
        f"{cost.peak_bytes / of_tensors:.2f}",
    ]
    return [name, rows, cost.result["verdict"], f"{cost.seconds:.0f} s", *memory]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--no-huge", action="store_true", help="leave out the shape that needs 10 GiB")
    options = parser.parse_args()

    print(f"The cost of a check on {describe_machine()}\n")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        print_default_checks([write_plugin(folder, op) for op in [None, *OPS]])

        rows = [
            row_of_large_case("example, f32", 4, 4096, folder / "example.c"),
            row_of_large_case("layer_norm, f32", 4, 4096, folder / "layer_norm.c", "--attr=eps=1e-5"),
        ]
        if not options.no_huge:
            rows.append(row_of_large_case("softmax, bf16", 2, 525000, HALF, "--kernel=half_softmax"))
        print_table(
            ["Kernel", "Rows of 4,096", "Verdict", "Time", "Peak", "Bytes an element", "Over its tensors"], rows
        )


if __name__ == "__main__":
    main()
