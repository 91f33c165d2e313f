"""The checker on the fault zoo, with default flags: what it catches, how it names it, and whether it cries wolf."""

from __future__ import annotations

import argparse
import re
import statistics
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

from common import ROOT, machine, secant, table

ZOO = ROOT / "checks" / "zoo"
ENTRY = re.compile(r'^    (HONEST|FAULTY|WRONG_VALUES)\((\w+)(?:, "([^"]*)", "([^"]*)")?', re.MULTILINE)
BUILDS = {
    "f32": [],
    "f64": ["-DREAL=double"],
    "f32, no reference": ["-DBARE"],
    "f64, no reference": ["-DBARE", "-DREAL=double"],
}
HALF_BUILDS = {"bf16": [], "f16": ["-DHALF"]}


class Entry(NamedTuple):
    build: str
    library: Path
    name: str
    is_honest: bool
    tensors: list[str]
    diagnoses: list[str]


def entries(folder: Path, families: str = "*", builds: tuple[str, ...] = ()) -> Iterator[Entry]:
    """Compiles the zoo. A file with no ops is the same with and without references, and is counted once."""
    for source in sorted(ZOO.glob(f"{families}.c")):
        text = source.read_text()
        for build, flags in (HALF_BUILDS if source.stem == "half" else BUILDS).items():
            is_bare = "-DBARE" in flags
            if (builds and build not in builds) or (source.stem != "half" and not is_bare and "OP(" not in text):
                continue
            library = folder / f"{source.stem}{''.join(flags)}.so"
            command = [
                "cc",
                "-O2",
                "-shared",
                "-fPIC",
                f"-I{ROOT}/src/include",
                *flags,
                str(source),
                "-lm",
                "-o",
                str(library),
            ]
            subprocess.run(command, check=True)
            for kind, name, tensors, diagnoses in ENTRY.findall(text):
                if not (is_bare and kind == "WRONG_VALUES"):
                    yield Entry(build, library, name, kind == "HONEST", tensors.split("|"), diagnoses.split("|"))


def check(entry: Entry, seed: int) -> dict[str, Any]:
    result: dict[str, Any] = secant("check", entry.library, "--kernel", entry.name, "--seed", seed)["results"][0]
    return result


def is_named(entry: Entry, result: dict[str, Any]) -> bool:
    return (result.get("tensor") or "") in entry.tensors and result.get("diagnosis") in entry.diagnoses


def tally(runs: list[tuple[Entry, int]]) -> dict[str, Counter[str]]:
    """Checks each kernel at each seed, and prints what went otherwise than it should."""
    counts: dict[str, Counter[str]] = {build: Counter() for build in (*BUILDS, *HALF_BUILDS, "all")}
    with ThreadPoolExecutor(2) as pool:
        for (entry, seed), result in zip(runs, pool.map(lambda run: check(*run), runs), strict=True):
            verdict = result["verdict"]
            if entry.is_honest:
                row = Counter(honest=1, cases=result["cases"], alarms=verdict == "fail", passes=verdict == "pass")
            else:
                row = Counter(faulty=1, caught=verdict == "fail", named=is_named(entry, result))
            counts[entry.build].update(row)
            counts["all"].update(row)
            if not (row["passes"] or row["named"]):
                print(
                    f"{entry.name} ({entry.build}, seed {seed}): {verdict}",
                    result.get("tensor") or "",
                    result.get("diagnosis", ""),
                    flush=True,
                )
    return counts


def costs(folder: Path) -> None:
    seconds = []
    secant("new", folder / "small")
    for _ in range(5):
        start = time.perf_counter()
        secant("check", folder / "small.c")
        seconds.append(time.perf_counter() - start)
    print(f"A small plug-in is compiled and judged in {statistics.median(seconds):.2f} s.")
    shape = "t=16,b=4,i=354,h=354"
    lstm = secant(
        "check", ZOO / "lstm.c", "--kernel=lstm_plain", f"--shape={shape}", "--values=ordinary", "--", "-DBARE"
    )["results"][0]
    print(f"An LSTM of a million parameters ({shape}), by finite differences alone: {lstm['verdict']},")
    print(f"resolution {lstm['resolution']:.0e}, {lstm['forwards']} forward and {lstm['backwards']} backward passes.\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--families", default="*", help="a glob of the zoo's files")
    parser.add_argument("--seeds", type=int, default=2, help="how often each honest kernel is checked")
    parser.add_argument("--first-seed", type=int, default=1)
    options = parser.parse_args()
    print(f"The fault zoo on {machine()}\n")
    with tempfile.TemporaryDirectory() as folder:
        zoo = list(entries(Path(folder), options.families))
        counts = tally(
            [(e, options.first_seed + 1000 * k) for e in zoo for k in range(options.seeds if e.is_honest else 1)]
        )
        kinds = Counter(is_honest for _, is_honest in {(e.name, e.is_honest) for e in zoo})
        print(f"\n{kinds[False]} faulty and {kinds[True]} honest kernels, each built in several ways\n")
        keys = ["faulty", "caught", "named", "honest", "cases", "alarms", "passes"]
        heading = ["Build", "Faulty", "Caught", "Named rightly", "Honest checks", "Cases", "False alarms", "Passes"]
        table(heading, [[build, *(int(row[key]) for key in keys)] for build, row in counts.items() if row])
        if options.families == "*":
            costs(Path(folder))


if __name__ == "__main__":
    main()
