"""How much faster a model trains with its layers split over two CPU devices, and whether it computes the same."""

from __future__ import annotations

import statistics
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from common import Shape, describe_machine, median_ratio, print_table, run_secant, steps_per_second, write_random_text

ROUNDS = 9

# Each shape, with the number of steps to time.
STEPS_OF_SHAPE = {Shape(50, 32, 256, 4): 8, Shape(100, 32, 128, 4): 12, Shape(100, 64, 512, 4): 2}
ONE_DEVICE = ["--threads=1"]
TWO_DEVICES = ["--threads=1", "--parallel=layers", "--devices=cpu:0,cpu:1"]
WAYS = ["One, own products", "Two separate runs", "Two in turns", "Two as a wavefront"]


def largest_difference(folder: Path, flags: list[str]) -> float:
    """Trains in f64 on one device and on two, and compares the weights."""
    paths = [folder / "one.h5", folder / "two.h5"]
    for path, devices in zip(paths, (ONE_DEVICE, TWO_DEVICES), strict=True):
        path.unlink(missing_ok=True)
        run_secant("train", *flags, *devices, "--dtype=f64", "--out", path)
    return max(float(result["max_abs"]) for result in run_secant("diff", *paths, "params")["results"])


def speed_of_independent_pair(flags: list[str]) -> float:
    """Returns twice the speed of the slower of two separate runs at once. No split can expect more of two cores."""
    with ThreadPoolExecutor() as threads:
        runs = [threads.submit(steps_per_second, *flags, *ONE_DEVICE) for _ in range(2)]
    return 2 * min(run.result() for run in runs)


def time_each_way(flags: list[str]) -> list[float]:
    """Returns the speed on one device, and then that of each of WAYS."""
    one_without_blas = steps_per_second(*flags, *ONE_DEVICE, SECANT_PRODUCTS="own")
    pair = speed_of_independent_pair(flags)
    one = steps_per_second(*flags, *ONE_DEVICE)
    wavefront = steps_per_second(*flags, *TWO_DEVICES)
    in_turns = steps_per_second(*flags, *TWO_DEVICES, "--spans=1")
    return [one, one_without_blas, pair, in_turns, wavefront]


def main() -> None:
    print(f"Split layers in f32 on {describe_machine()}\n")
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        data_flags = write_random_text(Path(folder))
        for shape, steps in STEPS_OF_SHAPE.items():
            flags = [*data_flags, *shape.flags(), f"--steps={steps}"]
            rounds = [time_each_way(flags) for _ in range(ROUNDS)]
            one, *others = zip(*rounds, strict=True)

            milliseconds = f"{1e3 / statistics.median(one):.0f}"
            speedups = (f"{median_ratio(speeds, one):.2f}" for speeds in others)
            rows.append([tuple(shape), milliseconds, *speedups, f"{largest_difference(Path(folder), flags):.0e}"])

    print_table(["T, B, H, layers", "One device, ms", *WAYS, "Difference in f64"], rows)


if __name__ == "__main__":
    main()
