"""The checker on the fault zoo, with default flags: which faults it catches, how it names them, and its false alarms.

tests/zoo.t imports this file to build the zoo, and to read what each kernel's report should say.
"""

from __future__ import annotations

import argparse
import re
import subprocess
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from common import ROOT, Report, describe_machine, print_table, run_secant

ZOO = ROOT / "checks" / "zoo"
CHECKS_AT_ONCE = 2
SEED_SPACING = 1000  # between the seeds of one correct kernel

# The macros of zoo.h, as the zoo's files use them.
ENTRY = re.compile(r'^    (CORRECT|FAULTY|NEEDS_REFERENCE)\((\w+)(?:, "([^"]*)", "([^"]*)")?', re.MULTILINE)
KNOWN_MISS = re.compile(r'^KNOWN_MISS\((\w+), "([^"]*)", (\d+), "([^"]*)", "([^"]*)"\);', re.MULTILINE)
OCCASIONAL_MISS = re.compile(r"^OCCASIONAL_MISS\((\w+)\);", re.MULTILINE)

# The compiler's flags for each way to build the zoo.
BUILDS = {
    "f32": [],
    "f64": ["-DREAL=double"],
    "f32, no reference": ["-DNO_REFERENCE"],
    "f64, no reference": ["-DNO_REFERENCE", "-DREAL=double"],
    "bf16": ["-DBF16"],
    "f16": ["-DF16"],
}

# The key of each count, and its heading in the table.
COLUMNS = {
    "faulty": "Faulty",
    "caught": "Caught",
    "named": "Named rightly",
    "correct": "Correct checks",
    "cases": "Cases",
    "alarms": "False alarms",
    "passes": "Passes",
}


class Finding(NamedTuple):
    """What a report says of a fault. A part that the report leaves out is empty."""

    tensor: str
    diagnosis: str


class Kernel(NamedTuple):
    """One kernel of the zoo in one build, with what its report should say."""

    name: str
    build: str
    library: Path
    is_correct: bool
    tensors: list[str]  # of a faulty kernel: the report should name one of these,
    diagnoses: list[str]  # and one of these
    known_misses: dict[int, Finding]  # by seed, the wrong findings that the checker is known to report
    is_missed_occasionally: bool  # whether its diagnosis depends on the timing of threads

    def is_described_by(self, finding: Finding) -> bool:
        return finding.tensor in self.tensors and finding.diagnosis in self.diagnoses


class Check(NamedTuple):
    kernel: Kernel
    seed: int
    more_flags: Sequence[str] = ()

    def __str__(self) -> str:
        return f"{self.kernel.name} ({self.kernel.build}, seed {self.seed})"


def finding_of(result: Report) -> Finding:
    return Finding(result.get("tensor") or "", result.get("diagnosis") or "")


def builds_of(source: Path) -> list[str]:
    """Returns the builds that apply to a file of the zoo."""
    if source.stem == "half":
        return ["bf16", "f16"]
    if source.stem == "model_sizes":
        return ["f32"]
    if '#include "any_dtype.h"' in source.read_text():
        return ["f32", "bf16", "f16"]

    # A file that names no built-in op is the same with and without references, and is counted once.
    with_references = ["f32", "f64"] if "OP(" in source.read_text() else []
    return [*with_references, "f32, no reference", "f64, no reference"]


def known_misses_of(source_text: str, name: str, build: str) -> dict[int, Finding]:
    return {
        int(seed): Finding(tensor, diagnosis)
        for kernel, builds, seed, tensor, diagnosis in KNOWN_MISS.findall(source_text)
        if kernel == name and build in builds.split("|")
    }


def compile_family(source: Path, build: str, folder: Path) -> Iterator[Kernel]:
    """Compiles one file of the zoo into `folder`, and yields the kernels that can be judged in this build."""
    flags = BUILDS[build]
    library = folder / f"{source.stem}{''.join(flags)}.so"
    compiler = ["cc", "-O2", "-shared", "-fPIC", f"-I{ROOT}/src/include", *flags]
    subprocess.run([*compiler, source, "-lm", "-o", library], check=True)

    text = source.read_text()
    for macro, name, tensors, diagnoses in ENTRY.findall(text):
        if macro == "NEEDS_REFERENCE" and "-DNO_REFERENCE" in flags:
            continue
        yield Kernel(
            name=name,
            build=build,
            library=library,
            is_correct=macro == "CORRECT",
            tensors=tensors.split("|"),
            diagnoses=diagnoses.split("|"),
            known_misses=known_misses_of(text, name, build),
            is_missed_occasionally=name in OCCASIONAL_MISS.findall(text),
        )


def compile_zoo(folder: Path, families: str = "*", builds: Sequence[str] = tuple(BUILDS)) -> list[Kernel]:
    """Compiles the files that match the glob `families` into `folder`, and returns their kernels in each build."""
    kernels: list[Kernel] = []
    for source in sorted(ZOO.glob(f"{families}.c")):
        for build in builds_of(source):
            if build in builds:
                kernels += compile_family(source, build, folder)
    return kernels


def run_check(check: Check) -> Report:
    flags = ["--kernel", check.kernel.name, "--seed", check.seed, *check.more_flags]
    result: Report = run_secant("check", check.kernel.library, *flags)["results"][0]
    return result


def run_checks(checks: Sequence[Check]) -> Iterator[tuple[Check, Report]]:
    """Yields each check with its result, in order."""
    with ThreadPoolExecutor(CHECKS_AT_ONCE) as pool:
        yield from zip(checks, pool.map(run_check, checks), strict=True)


def counts_of(kernel: Kernel, result: Report) -> Counter[str]:
    """Returns what one result adds to each of COLUMNS."""
    failed = result["verdict"] == "fail"
    if kernel.is_correct:
        return Counter(correct=1, cases=result["cases"], alarms=failed, passes=result["verdict"] == "pass")
    return Counter(faulty=1, caught=failed, named=kernel.is_described_by(finding_of(result)))


def tally(checks: Sequence[Check]) -> dict[str, Counter[str]]:
    """Runs the checks, prints those that go wrong, and returns the counts of each build and of "all"."""
    totals: dict[str, Counter[str]] = {build: Counter() for build in (*BUILDS, "all")}
    for check, result in run_checks(checks):
        counts = counts_of(check.kernel, result)
        totals[check.kernel.build].update(counts)
        totals["all"].update(counts)
        if not (counts["passes"] or counts["named"]):
            print(f"{check}: {result['verdict']}", *finding_of(result), flush=True)
    return totals


def print_detection_table(kernels: Sequence[Kernel], first_seed: int, seeds_if_correct: int) -> None:
    checks = []
    for kernel in kernels:
        seeds = seeds_if_correct if kernel.is_correct else 1
        checks += [Check(kernel, first_seed + SEED_SPACING * k) for k in range(seeds)]
    totals = tally(checks)

    faulty = {kernel.name for kernel in kernels if not kernel.is_correct}
    correct = {kernel.name for kernel in kernels if kernel.is_correct}
    print(f"\n{len(faulty)} faulty and {len(correct)} correct kernels, each built in several ways\n")
    rows = [[build, *(int(counts[key]) for key in COLUMNS)] for build, counts in totals.items() if counts]
    print_table(["Build", *COLUMNS.values()], rows)


def print_cost_of_large_lstm() -> None:
    shape = "t=16,b=4,i=354,h=354"
    flags = ["--kernel=lstm_plain", f"--shape={shape}", "--values=ordinary", "--", "-DNO_REFERENCE"]
    lstm = run_secant("check", ZOO / "lstm.c", *flags)["results"][0]
    print(f"An LSTM of a million parameters ({shape}), by finite differences alone: {lstm['verdict']},")
    print(f"resolution {lstm['resolution']:.0e}, {lstm['forwards']} forward and {lstm['backwards']} backward passes.\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--families", default="*", help="a glob of the zoo's files")
    parser.add_argument("--seeds", type=int, default=2, help="how often each correct kernel is checked")
    parser.add_argument("--first-seed", type=int, default=1)
    options = parser.parse_args()

    print(f"The fault zoo on {describe_machine()}\n")
    with tempfile.TemporaryDirectory() as folder:
        kernels = compile_zoo(Path(folder), options.families)
        print_detection_table(kernels, options.first_seed, options.seeds)
        if options.families == "*":
            print_cost_of_large_lstm()


if __name__ == "__main__":
    main()
