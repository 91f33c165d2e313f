"""What the NaN guard costs: training with it and without it, in turns."""

from __future__ import annotations

import statistics

from common import ROOT, describe_machine, print_table, steps_per_second

ROUNDS = 15

# Each unroll, batch and hidden size, with the number of steps to time.
STEPS_OF_SHAPE = {(50, 1, 128): 600, (50, 16, 128): 80, (5, 256, 256): 15}


def guard_overhead(flags: list[str]) -> float:
    """Returns the median fraction by which the guard lengthens a step. Each kind of run goes first in turn."""
    slowdowns = []
    for round_number in range(ROUNDS):
        order = ("on", "off") if round_number % 2 else ("off", "on")
        speed = {guard: steps_per_second(*flags, "--guard", guard) for guard in order}
        slowdowns.append(speed["off"] / speed["on"])
    return statistics.median(slowdowns) - 1


def main() -> None:
    print(f"The NaN guard on {describe_machine()}, one thread\n")
    any_text = ["--data", str(ROOT / "README.md"), "--valid", __file__]

    rows = []
    for (unroll, batch, hidden), steps in STEPS_OF_SHAPE.items():
        sizes = [f"--unroll={unroll}", f"--batch={batch}", f"--hidden={hidden}", f"--steps={steps}"]
        for clip in (5, 0):
            overhead = guard_overhead([*any_text, *sizes, f"--clip={clip}", "--threads=1"])
            rows.append([(unroll, batch, hidden), clip, f"{overhead:.1%}"])
    print_table(["T, B, H", "--clip", "The guard's cost"], rows)


if __name__ == "__main__":
    main()
