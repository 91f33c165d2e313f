"""When synthetic gradients (DNI) save time or memory: what each method needs to reach a goal, at its best rate."""

from __future__ import annotations

import argparse
import gzip
import math
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from common import CORES, SECANT, cost_of, describe_machine, print_table, run_secant

SEEDS = (1, 2, 3)
TUNING_SEED = 4

# The search for a rate starts with the middle three, and goes outwards for as long as that gains.
RATES = (0.0003, 0.001, 0.003, 0.01, 0.03)
SMALL_RATE = 0.0003

# A run is validated each time it has grown by this factor.
GROWTH = 1.25

DICTIONARY = Path("/usr/share/dictd/gcide.dict.dz")  # of Debian's dict-gcide
TRAINING_BYTES = 12_000_000
VALIDATION_BYTES = 30_000
SLOW_LINK_MBPS = 40


class Task(NamedTuple):
    flags: str
    unroll: int  # the short one
    key: str  # of the report
    goal: float
    first_inputs: int  # of each batch row, before the first validation
    seconds: float  # after which a run is given up

    def shortfall(self, value: float) -> float:
        return value - self.goal if self.key == "valid_loss" else self.goal - value


class Outcome(NamedTuple):
    """The better of two is the lesser."""

    seconds: float  # infinite if the goal was not reached
    shortfall: float
    last_loss: float


def run_to_goal(task: Task, flags: str, rate: float, seed: int, **variables: str) -> Outcome:
    """Trains in growing stretches. Only their training counts, and the time of the goal is interpolated."""
    module_rate = rate if "local" in flags or "conditional" in flags else rate / 5
    words = f"--threads=1 {task.flags} {flags} --lr={rate} --dni-lr={module_rate} --seed={seed}".split()
    unroll = int(next(word for word in words if word.startswith("--unroll=")).partition("=")[2])

    seconds = 0.0
    steps = 0
    shortfall = math.inf
    with tempfile.TemporaryDirectory() as folder:
        checkpoint = f"{folder}/model.h5"
        while seconds < task.seconds:
            last_step = max(int(steps * GROWTH), task.first_inputs // unroll)
            start = ["--resume", checkpoint] if steps else [*words, "--out", checkpoint]
            report = run_secant("train", *start, f"--steps={last_step}", **variables)
            if report["verdict"] != "pass":
                return Outcome(math.inf, math.inf, math.inf)

            stretch = (last_step - steps) / report["steps_per_second"]
            before, shortfall = shortfall, task.shortfall(report[task.key])
            seconds += stretch
            steps = last_step
            if shortfall <= 0:
                return Outcome(seconds + stretch * shortfall / (before - shortfall), 0, 0)
    return Outcome(math.inf, shortfall, report["train_loss"])


def best_rate(task: Task, flags: str) -> float:
    outcomes = {rate: run_to_goal(task, flags, rate, TUNING_SEED) for rate in RATES[1:-1]}
    for inner, outer in ((RATES[1], RATES[0]), (RATES[-2], RATES[-1])):
        if outcomes[inner] == min(outcomes.values()):
            outcomes[outer] = run_to_goal(task, flags, outer, TUNING_SEED)
    return min(outcomes, key=outcomes.__getitem__)


def times_of_seeds(task: Task, flags: str, rate: float, **variables: str) -> str:
    seconds = [run_to_goal(task, flags, rate, seed, **variables).seconds for seed in SEEDS]
    return ", ".join(f"{each:.1f}" if math.isfinite(each) else "-" for each in seconds)


def peak_mib(task: Task, flags: str) -> str:
    return f"{cost_of(SECANT, 'train', '--threads=1', '--steps=3', *task.flags.split(), *flags.split()).peak_mib:.0f}"


def methods_through_time(unroll: int) -> dict[str, str]:
    dni = f"--unroll={unroll} --dni=on"
    return {
        f"Truncated at {unroll}": f"--unroll={unroll}",
        f"Truncated at {2 * unroll}": f"--unroll={2 * unroll}",
        "Truncated at 20": "--unroll=20",
        "DNI": f"{dni} --dni-scale=0.3",
        "DNI with feedback": f"{dni} --dni-scale=0.3 --dni-feedback=0.1",
        "Feedback alone": f"{dni} --dni-scale=0 --dni-feedback=0.1",
    }


def print_goal(title: str, task: Task) -> None:
    print(f"{title}: seconds to a {task.key} of {task.goal:g}; - is given up after {task.seconds:g} s\n")


def print_through_time(title: str, task: Task, rate: float | None = None) -> None:
    def row(name: str, flags: str) -> list[object]:
        own_rate = rate or best_rate(task, flags)
        return [name, own_rate, times_of_seeds(task, flags, own_rate), peak_mib(task, flags)]

    methods = methods_through_time(task.unroll)
    with ThreadPoolExecutor(CORES) as pool:
        rows = list(pool.map(row, methods, methods.values()))

    print_goal(title, task)
    print_table(["Method", "Rate", "Seconds, by seed", "MiB"], rows)


def print_split_layers(task: Task) -> None:
    """These runs take both cores, so they go one at a time."""
    split = f"--unroll={task.unroll} --parallel=layers --devices=cpu:0,cpu:1"
    methods = {
        "One device": f"--unroll={task.unroll}",
        "Wavefront": split,
        "DNI, plain": f"{split} --dni=on --dni-at=layers",
        "DNI, conditional": f"{split} --dni=conditional --dni-at=layers",
        "DNI, local": f"{split} --dni=local",
    }

    rows = []
    for name, flags in methods.items():
        rate = best_rate(task, flags)
        with_slow_link = ""
        if "--devices" in flags:
            with_slow_link = times_of_seeds(task, flags, rate, SECANT_LINK_MBPS=str(SLOW_LINK_MBPS))
        rows.append([name, rate, times_of_seeds(task, flags, rate), with_slow_link, peak_mib(task, flags)])

    print_goal("Text, two layers", task)
    print_table(["Method", "Rate", "Seconds, by seed", f"With a link of {SLOW_LINK_MBPS} MB/s", "MiB"], rows)


def print_memory(task: Task) -> None:
    large = task._replace(flags=f"{task.flags} --hidden=1024 --batch=256")
    rows = [[name, peak_mib(large, flags)] for name, flags in methods_through_time(task.unroll).items()]
    print_table(["Text, 1,024 units, batch 256", "MiB"], rows)


def write_text(folder: Path) -> str:
    """Returns the flags that name it."""
    if not DICTIONARY.exists():
        raise SystemExit("this benchmark needs Debian's package dict-gcide")

    with gzip.open(DICTIONARY) as dictionary:
        (folder / "text").write_bytes(dictionary.read(TRAINING_BYTES))
        (folder / "valid").write_bytes(dictionary.read(VALIDATION_BYTES))
    return f"--data={folder}/text --valid={folder}/valid"


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        data = write_text(Path(folder))
        copy = Task("--task=copy --bits=4", 3, "solved_length", 3, first_inputs=3000, seconds=12)
        repeat_copy = Task("--task=repeat-copy --bits=4", 3, "solved_repeats", 2, first_inputs=3000, seconds=12)
        rows = Task("--task=rows --hidden=64", 4, "valid_loss", 0.6, first_inputs=2000, seconds=5)
        text = Task(data, 5, "valid_loss", 1.6, first_inputs=2000, seconds=8)
        two_layers = Task(f"{data} --layers=2", 20, "valid_loss", 1.68, first_inputs=3000, seconds=6)

        parts = {
            "copy": lambda: print_through_time("Copy", copy),
            "repeat-copy": lambda: print_through_time("Repeat Copy", repeat_copy),
            "rows": lambda: print_through_time("Image rows", rows),
            "text": lambda: print_through_time("Text", text),
            "small-rate": lambda: print_through_time("Text", text._replace(goal=1.75, seconds=12), SMALL_RATE),
            "layers": lambda: print_split_layers(two_layers),
            "memory": lambda: print_memory(text),
        }
        parser = argparse.ArgumentParser(description=__doc__)
        parser.add_argument("parts", nargs="*", help=f"some of {', '.join(parts)}")
        chosen = parser.parse_args().parts or list(parts)

        print(f"Time to a goal on {describe_machine()}\n")
        for name in chosen:
            parts[name]()


if __name__ == "__main__":
    main()
