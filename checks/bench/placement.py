"""What a second thread gains in a short run, by how far apart the two cores are at that moment.

The host of a virtual machine moves its cores about. Two that share no cache take much longer to exchange a cache line.
"""

from __future__ import annotations

import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from common import CORES, ROOT, Shape, describe_machine, print_table, steps_per_second, write_random_text

ROUNDS = 100
PAUSE_SECONDS = 0.2  # idle cores are the likeliest to be moved
SHAPE = Shape(50, 16, 128, 1)
STEPS = 50
FAR_NANOSECONDS = 250  # a round trip takes about half of this through a shared cache, and about twice it without one


class Round(NamedTuple):
    round_trip_before: float
    round_trip_after: float
    speedup: float

    def placement(self) -> str:
        are_far = [trip > FAR_NANOSECONDS for trip in (self.round_trip_before, self.round_trip_after)]
        if all(are_far):
            return "Far apart"
        return "Moved meanwhile" if any(are_far) else "Close together"


def compile_probe(folder: Path) -> Path:
    program = folder / "round_trip"
    source = Path(__file__).with_name("round_trip.c")
    subprocess.run(["cc", "-O2", "-pthread", "-I", ROOT / "src", source, "-o", program], check=True)
    return program


def measure_round(probe: Path, flags: list[str]) -> Round:
    time.sleep(PAUSE_SECONDS)
    one_thread = steps_per_second(*flags, "--threads=1")

    before = float(subprocess.check_output(probe))
    two_threads = steps_per_second(*flags, "--threads=2")
    after = float(subprocess.check_output(probe))
    return Round(before, after, two_threads / one_thread)


def summarize(placement: str, rounds: list[Round]) -> list[object]:
    round_trip = statistics.median(each.round_trip_after for each in rounds)
    speedups = [each.speedup for each in rounds]
    return [placement, len(rounds), f"{round_trip:.0f}", f"{statistics.median(speedups):.2f}", f"{min(speedups):.2f}"]


def main() -> None:
    if CORES < 2:
        raise SystemExit("this benchmark needs two cores")
    print(f"{STEPS} steps of {tuple(SHAPE)} in f32 on {describe_machine()}\n")

    rounds_by_placement: dict[str, list[Round]] = {}
    with tempfile.TemporaryDirectory() as folder:
        probe = compile_probe(Path(folder))
        flags = [*write_random_text(Path(folder)), *SHAPE.flags(), f"--steps={STEPS}"]
        for _ in range(ROUNDS):
            measured = measure_round(probe, flags)
            rounds_by_placement.setdefault(measured.placement(), []).append(measured)

    rows = [summarize(placement, rounds) for placement, rounds in sorted(rounds_by_placement.items())]
    print_table(["The cores are", "Runs", "Round trip, ns", "Two threads over one", "Least"], rows)


if __name__ == "__main__":
    main()
