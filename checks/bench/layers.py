"""How much faster a model trains with its layers split over two CPU devices, and whether it computes the same."""

from __future__ import annotations

import statistics
import tempfile
from pathlib import Path

from common import Shape, describe_machine, print_table, run_secant, steps_per_second, write_random_text

ROUNDS = 5

# Each shape, with the number of steps to time.
STEPS_OF_SHAPE = {Shape(50, 32, 256, 4): 8, Shape(100, 32, 128, 4): 12, Shape(100, 64, 512, 4): 2}
ONE_DEVICE = ["--threads=1"]
TWO_DEVICES = ["--threads=1", "--parallel=layers", "--devices=cpu:0,cpu:1"]


def largest_difference(folder: Path, flags: list[str]) -> float:
    """Trains in f64 on one device and on two, and compares the weights."""
    paths = [folder / "one.h5", folder / "two.h5"]
    for path, devices in zip(paths, (ONE_DEVICE, TWO_DEVICES), strict=True):
        path.unlink(missing_ok=True)
        run_secant("train", *flags, *devices, "--dtype=f64", "--out", path)
    return max(float(result["max_abs"]) for result in run_secant("diff", *paths, "params")["results"])


def time_each_way(flags: list[str]) -> list[float]:
    """Returns the speed on one device, on one with the wavefront's micro-kernel, in turns and as a wavefront."""
    one = steps_per_second(*flags, *ONE_DEVICE)
    one_without_blas = steps_per_second(*flags, *ONE_DEVICE, SECANT_PRODUCTS="own")
    in_turns = steps_per_second(*flags, *TWO_DEVICES, "--spans=1")
    return [one, one_without_blas, in_turns, steps_per_second(*flags, *TWO_DEVICES)]


def main() -> None:
    print(f"Split layers in f32 on {describe_machine()}\n")
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        data_flags = write_random_text(Path(folder))
        for shape, steps in STEPS_OF_SHAPE.items():
            flags = [*data_flags, *shape.flags(), f"--steps={steps}"]
            rounds = [time_each_way(flags) for _ in range(ROUNDS)]
            one, *others = map(statistics.median, zip(*rounds, strict=True))

            speedups = (f"{speed / one:.2f}" for speed in others)
            rows.append([tuple(shape), f"{1e3 / one:.0f}", *speedups, f"{largest_difference(Path(folder), flags):.0e}"])

    ways = ["One, own products", "Two in turns", "Two as a wavefront"]
    print_table(["T, B, H, layers", "One device, ms", *ways, "Difference in f64"], rows)


if __name__ == "__main__":
    main()
