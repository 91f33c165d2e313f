"""Small data sets for the tasks, and the flags of a quick run of each."""

import gzip
import random
import struct
from pathlib import Path

from harness import small_run

# The ops that training uses.
TRAINED = {"embedding", "linear", "lstm", "lstm_lengths", "cross_entropy", "clip", "sgd", "momentum", "adam"}
TRAINED |= {"batch_norm", "relu", "squared_error", "sigmoid_cross_entropy", "add_rows", "put_rows", "scan"}


def idx(path, shape, values):
    raw = struct.pack(f">HBB{len(shape)}I", 0, 8, len(shape), *shape) + bytes(values)
    Path(path).write_bytes(gzip.compress(raw) if path.endswith(".gz") else raw)


def images(name="train", count=200, suffix=""):
    """A class is the column that is bright in the first row."""
    chance = random.Random(count)
    labels = [chance.randrange(3) for _ in range(count)]
    pixels = [255 * (k == label) if k < 4 else chance.randrange(64) for label in labels for k in range(5 * 4)]
    idx(f"{name}-images-idx3-ubyte{suffix}", (count, 5, 4), pixels)
    idx(f"{name}-labels-idx1-ubyte{suffix}", (count,), labels)
    return f"{name}-images-idx3-ubyte{suffix}"


def reviews():
    chance, words = random.Random(1), {"neg": ["dull", "naïve"], "pos": ["fine", "great"]}
    filler = ["a", "film,", "with", "the", '"cast"', "it's", "café;"]
    return [
        (label, " ".join([*chance.choices(filler, k=chance.randrange(9)), chance.choice(words[label])]))
        for label in ["neg", "pos"] * 40
    ]


def review_files():
    for name in ("neg", "pos"):
        Path(f"reviews.{name}").write_text("".join(f"{text}\n" for label, text in reviews() if label == name))
    return "reviews"


def flags(task, *more):
    sizes = ["--task", task, "--hidden", 9, "--embed", 5, "--layers", 3, "--batch", 9, "--lr", 0.01]
    if task == "text":
        return small_run(*sizes, *more)
    if task in ("copy", "repeat-copy"):
        return [*sizes, "--bits", 2, "--unroll", 7, *more]
    return [*sizes, "--data", review_files() if task == "sentiment" else images(), "--unroll", 3, *more]
