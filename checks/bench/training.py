"""A whole training step beside PyTorch's, at the same shape and thread count, in interleaved rounds."""

from __future__ import annotations

import argparse
import random
import statistics
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import torch
from common import machine, secant, table

SYMBOLS, EMBED, ROUNDS, SECONDS = 65, 64, 5, 0.4


class Shape(NamedTuple):
    unroll: int
    batch: int
    hidden: int
    layers: int


SHAPES = [
    Shape(5, 256, 256, 1),
    Shape(50, 1, 128, 1),
    Shape(50, 16, 128, 1),
    Shape(50, 32, 256, 2),
    Shape(100, 64, 512, 1),
]


class Peer:
    """The same model and recipe: embedding, LSTM, head, cross-entropy, clipping and fused Adam."""

    def __init__(self, shape: Shape, dtype: torch.dtype) -> None:
        self.embedding = torch.nn.Embedding(SYMBOLS, EMBED, dtype=dtype)
        self.lstm = torch.nn.LSTM(EMBED, shape.hidden, shape.layers, dtype=dtype)
        self.head = torch.nn.Linear(shape.hidden, SYMBOLS, dtype=dtype)
        self.params = [p for part in (self.embedding, self.lstm, self.head) for p in part.parameters()]
        self.optimizer = torch.optim.Adam(self.params, lr=0.002, fused=True)
        self.text = torch.randint(SYMBOLS, (shape.unroll + 1, shape.batch))
        self.state: tuple[torch.Tensor, ...] | None = None

    def step(self) -> None:
        y, state = self.lstm(self.embedding(self.text[:-1]), self.state)
        loss = torch.nn.functional.cross_entropy(self.head(y).flatten(0, 1), self.text[1:].flatten())
        self.optimizer.zero_grad()
        torch.autograd.backward(loss)
        torch.nn.utils.clip_grad_norm_(self.params, 5.0)
        self.optimizer.step()
        self.state = tuple(part.detach() for part in state)

    def seconds(self, steps: int) -> float:
        start = time.perf_counter()
        for _ in range(steps):
            self.step()
        return (time.perf_counter() - start) / steps


def measure(shape: Shape, dtype: str, threads: int, data: Path) -> tuple[float, float]:
    """The median seconds of a step: ours, then PyTorch's."""
    torch.set_num_threads(threads)
    peer = Peer(shape, torch.float32 if dtype == "f32" else torch.float64)
    peer.seconds(1)
    steps = max(2, int(SECONDS / peer.seconds(1)))
    flags = [f"--{name}={value}" for name, value in shape._asdict().items()]
    flags += [f"--embed={EMBED}", f"--dtype={dtype}", f"--threads={threads}", f"--steps={steps}"]
    ours, theirs = [], []
    for _ in range(ROUNDS):
        ours.append(1 / secant("train", "--data", data, "--valid", data.with_name("valid"), *flags)["steps_per_second"])
        theirs.append(peer.seconds(steps))
        time.sleep(0.25)  # PyTorch's threads spin for a while after their work
    return statistics.median(ours), statistics.median(theirs)


def compare(shapes: list[Shape], dtype: str, data: Path) -> None:
    rows, ratios = [], []
    for shape in shapes:
        for threads in (1, 2):
            ours, theirs = measure(shape, dtype, threads, data)
            ratios.append(theirs / ours)
            rows.append([tuple(shape), threads, f"{1e3 * ours:.2f}", f"{1e3 * theirs:.2f}", f"{ratios[-1]:.2f}"])
    table([f"{dtype}: T, B, H, layers", "Threads", "Secant, ms", "PyTorch, ms", "Times as fast"], rows)
    print(f"Geometric mean {statistics.geometric_mean(ratios):.2f}, least {min(ratios):.2f}\n", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dtype", choices=["f32", "f64"], help="only this one")
    parser.add_argument("--shape", action="append", help="T,B,H,LAYERS in place of the usual shapes")
    options = parser.parse_args()
    shapes = [Shape(*map(int, text.split(","))) for text in options.shape] if options.shape else SHAPES
    print(f"Training on {machine()}; PyTorch {torch.__version__}, oneDNN on\n")
    if not torch.backends.mkldnn.is_available():  # type: ignore[no-untyped-call]
        raise SystemExit("this PyTorch has no oneDNN")
    with tempfile.TemporaryDirectory() as folder:
        data = Path(folder) / "text"
        data.write_bytes(bytes(random.Random(0).choices(range(32, 32 + SYMBOLS), k=1_000_000)))
        data.with_name("valid").write_bytes(b"!!")
        for dtype in [options.dtype] if options.dtype else ["f32", "f64"]:
            compare(shapes, dtype, data)


if __name__ == "__main__":
    main()
