"""What the NaN guard costs: training with it and without, in interleaved rounds."""

from __future__ import annotations

import statistics

from common import ROOT, machine, secant, table

ROUNDS = 15
SHAPES = [(50, 1, 128, 600), (50, 16, 128, 80), (5, 256, 256, 15)]


def main() -> None:
    print(f"The NaN guard on {machine()}, one thread\n")
    rows = []
    for unroll, batch, hidden, steps in SHAPES:
        for clip in (5, 0):
            flags = ["--data", str(ROOT / "README.md"), "--valid", __file__, f"--unroll={unroll}", f"--batch={batch}"]
            flags += [f"--hidden={hidden}", f"--steps={steps}", f"--clip={clip}", "--threads=1"]
            ratios = []
            for turn in range(ROUNDS):
                order = ("on", "off") if turn % 2 else ("off", "on")
                speed = {state: secant("train", *flags, "--guard", state)["steps_per_second"] for state in order}
                ratios.append(speed["off"] / speed["on"])
            rows.append([(unroll, batch, hidden), clip, f"{100 * (statistics.median(ratios) - 1):.1f}%"])
    table(["T, B, H", "--clip", "The guard's cost"], rows)


if __name__ == "__main__":
    main()
