"""What secant.check finds in the Triton kernels of liger-kernel, in old releases and the newest, with no GPU."""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from common import CORES, print_table

# An empty one stands for the newest.
RELEASES = ["0.1.1", "0.3.1", ""]


def install(release: str, folder: Path) -> str:
    """Installs a release into a folder, and returns its number."""
    requirement = f"liger-kernel=={release}" if release else "liger-kernel"
    command = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", str(folder), requirement]
    subprocess.run(command, check=True, stderr=subprocess.DEVNULL)
    return next(folder.glob("liger_kernel-*.dist-info")).stem.partition("-")[2]


def check_release(release: str, budget: float) -> list[dict[str, Any]]:
    with tempfile.TemporaryDirectory() as folder:
        number = install(release, Path(folder))
        command = [sys.executable, "-B", str(Path(__file__).with_name("liger_kernels.py")), str(budget)]
        output = subprocess.check_output(command, env={**os.environ, "TRITON_INTERPRET": "1", "PYTHONPATH": folder})
    return [json.loads(line) | {"release": number} for line in output.splitlines()]


def described(check: dict[str, Any] | None) -> str:
    if check is None:
        return ""

    def of_finding(finding: dict[str, Any]) -> str:
        shape = " ".join(f"{name}={size}" for name, size in finding["shape"].items())
        return (
            f"{finding['what']} ({finding['diagnosis']}, {shape}{'' if finding['is_confirmed'] else ', NOT CONFIRMED'})"
        )

    return "; ".join(map(of_finding, check["findings"])) or str(check["verdict"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--budget", type=float, default=5, help="seconds for each check")
    parser.add_argument("--releases", nargs="+", default=RELEASES)
    arguments = parser.parse_args()

    with ThreadPoolExecutor(CORES) as pool:
        rows = [
            row for rows in pool.map(lambda r: check_release(r, arguments.budget), arguments.releases) for row in rows
        ]

    print_table(
        ["Release", "Kernel", "Found unprompted", "Seconds", "With what it overwrites by design declared"],
        [
            [
                row["release"],
                row["name"],
                described(row["unprompted"]),
                f"{row['seconds']:.0f}",
                described(row["declared"]),
            ]
            for row in rows
        ],
    )
    found = [
        finding
        for row in rows
        for key in ("unprompted", "declared")
        for finding in (row[key] or {}).get("findings", [])
    ]
    false_alarms = sum(not finding["is_confirmed"] for finding in found)
    print(f"{len(found)} findings, of which plain PyTorch does not confirm {false_alarms}")


if __name__ == "__main__":
    main()
