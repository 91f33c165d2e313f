"""A whole training step beside PyTorch's, at the same shape and thread count, in turns."""

from __future__ import annotations

import argparse
import os
import statistics
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import torch
from common import (
    EMBED,
    SYMBOLS,
    Shape,
    describe_machine,
    median_ratio,
    print_table,
    run_secant,
    steps_per_second,
    write_random_text,
)

ROUNDS = 9
SECONDS_PER_ROUND = 0.4  # of PyTorch; Secant takes as many steps
PAUSE_SECONDS = 0.25  # PyTorch's threads spin for a while after their work, which would slow Secant's turn

# For each way to train: Secant's flag, the weights' dtype, and the autocasts that PyTorch may choose the fastest from.
MODES: dict[str, tuple[str, torch.dtype, list[torch.dtype | None]]] = {
    "f32": ("--dtype=f32", torch.float32, [None]),
    "f64": ("--dtype=f64", torch.float64, [None]),
    "bf16": ("--precision=bf16", torch.float32, [None, torch.bfloat16]),
}
SHAPES = [
    Shape(5, 256, 256, 1),
    Shape(50, 1, 128, 1),
    Shape(50, 16, 128, 1),
    Shape(50, 32, 256, 2),
    Shape(100, 64, 512, 1),
]


class StepSeconds(NamedTuple):
    """The time of a step in each round."""

    secant: list[float]
    pytorch: list[float]


class TorchTrainer:
    """Secant's model and recipe in PyTorch: embedding, LSTM, linear head, cross-entropy, clipping and fused Adam."""

    def __init__(self, shape: Shape, dtype: torch.dtype, autocast: torch.dtype | None) -> None:
        self.autocast = autocast
        self.embedding = torch.nn.Embedding(SYMBOLS, EMBED, dtype=dtype)
        self.lstm = torch.nn.LSTM(EMBED, shape.hidden, shape.layers, dtype=dtype)
        self.head = torch.nn.Linear(shape.hidden, SYMBOLS, dtype=dtype)

        self.parameters = [*self.embedding.parameters(), *self.lstm.parameters(), *self.head.parameters()]
        self.optimizer = torch.optim.Adam(self.parameters, lr=0.002, fused=True)
        self.text = torch.randint(SYMBOLS, (shape.unroll + 1, shape.batch))
        self.state: tuple[torch.Tensor, ...] | None = None

    def step(self) -> None:
        with torch.autocast("cpu", dtype=self.autocast, enabled=self.autocast is not None):
            y, state = self.lstm(self.embedding(self.text[:-1]), self.state)
            loss = torch.nn.functional.cross_entropy(self.head(y).flatten(0, 1), self.text[1:].flatten())

        self.optimizer.zero_grad()
        torch.autograd.backward(loss)
        torch.nn.utils.clip_grad_norm_(self.parameters, 5.0)
        self.optimizer.step()
        self.state = tuple(part.detach() for part in state)

    def seconds_per_step(self, steps: int) -> float:
        start = time.perf_counter()
        for _ in range(steps):
            self.step()
        return (time.perf_counter() - start) / steps


def fastest_trainer(shape: Shape, mode: str) -> TorchTrainer:
    """A trainer's first step only warms it up."""
    _, dtype, autocasts = MODES[mode]
    trainers = [TorchTrainer(shape, dtype, autocast) for autocast in autocasts]
    for trainer in trainers:
        trainer.step()
    return min(trainers, key=lambda trainer: min(trainer.seconds_per_step(1) for _ in range(2)))


def time_in_turns(shape: Shape, dtype: str, threads: int, data_flags: list[str]) -> StepSeconds:
    torch.set_num_threads(threads)
    trainer = fastest_trainer(shape, dtype)
    steps = max(2, int(SECONDS_PER_ROUND / trainer.seconds_per_step(1)))
    flags = [*shape.flags(), f"--embed={EMBED}", MODES[dtype][0], f"--threads={threads}", f"--steps={steps}"]

    secant_seconds = []
    pytorch_seconds = []
    for _ in range(ROUNDS):
        secant_seconds.append(1 / steps_per_second(*data_flags, *flags))
        pytorch_seconds.append(trainer.seconds_per_step(steps))
        time.sleep(PAUSE_SECONDS)
    return StepSeconds(secant=secant_seconds, pytorch=pytorch_seconds)


def print_comparison(shapes: list[Shape], dtype: str, data_flags: list[str]) -> None:
    rows = []
    speedups = []
    for shape in shapes:
        for threads in (1, 2):
            seconds = time_in_turns(shape, dtype, threads, data_flags)
            speedup = median_ratio(seconds.pytorch, seconds.secant)
            speedups.append(speedup)

            milliseconds = (f"{1e3 * statistics.median(rounds):.2f}" for rounds in seconds)
            rows.append([tuple(shape), threads, *milliseconds, f"{speedup:.2f}"])

    print_table([f"{dtype}: T, B, H, layers", "Threads", "Secant, ms", "PyTorch, ms", "Times as fast"], rows)
    print(f"Geometric mean {statistics.geometric_mean(speedups):.2f}, least {min(speedups):.2f}\n", flush=True)


def print_final_losses(text: Path) -> None:
    rows = []
    for seed in (1, 2, 3):
        runs = [run_secant("train", "--data", text, f"--seed={seed}", MODES[mode][0]) for mode in ("f32", "bf16")]
        rows.append([seed, *(f"{run['valid_loss']:.4f}" for run in runs)])

    print(f"Tiny Shakespeare with the default flags; bf16 ran on {runs[-1]['ran_on']}\n")
    print_table(["Seed", "Validation loss in f32", "With bf16 products"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dtype", choices=list(MODES), help="only this one")
    parser.add_argument("--shape", action="append", help="T,B,H,LAYERS in place of the usual shapes")
    options = parser.parse_args()
    shapes = [Shape(*map(int, text.split(","))) for text in options.shape] if options.shape else SHAPES
    dtypes = [options.dtype] if options.dtype else list(MODES)

    print(f"Training on {describe_machine()}; PyTorch {torch.__version__}, oneDNN on\n")
    if not torch.backends.mkldnn.is_available():  # type: ignore[no-untyped-call]
        raise SystemExit("this PyTorch has no oneDNN")

    with tempfile.TemporaryDirectory() as folder:
        data_flags = write_random_text(Path(folder))
        for dtype in dtypes:
            print_comparison(shapes, dtype, data_flags)

    text = Path(os.environ.get("SECANT_TEST_DATA", "."), "text", "tinyshakespeare.txt")
    if "bf16" in dtypes and text.exists():
        print_final_losses(text)


if __name__ == "__main__":
    main()
