"""Small data sets for the tasks, and the flags of a quick run of each."""

import gzip
import random
import struct
from pathlib import Path

from harness import small_run

# The ops that training uses.
TRAINED = {"embedding", "linear", "lstm", "lstm_lengths", "cross_entropy", "clip", "sgd", "momentum", "adam"}
TRAINED |= {"batch_norm", "relu", "squared_error", "sigmoid_cross_entropy", "add_rows", "put_rows", "scan"}

IDX_UNSIGNED_BYTE = 8
IMAGE_HEIGHT = 5
IMAGE_WIDTH = 4


def idx(path, shape, values):
    """Writes an IDX file of unsigned bytes, which is gzipped if its name ends in .gz."""
    content = struct.pack(f">HBB{len(shape)}I", 0, IDX_UNSIGNED_BYTE, len(shape), *shape) + bytes(values)
    Path(path).write_bytes(gzip.compress(content) if path.endswith(".gz") else content)


def images(name="train", count=200, suffix=""):
    """Writes images of three classes and their labels, and returns the images' path.

    The class is the column that is bright in the first row. The other rows are dim noise.
    """
    generator = random.Random(count)
    labels = [generator.randrange(3) for _ in range(count)]
    pixels = []
    for label in labels:
        pixels += [255 if column == label else 0 for column in range(IMAGE_WIDTH)]
        pixels += [generator.randrange(64) for _ in range((IMAGE_HEIGHT - 1) * IMAGE_WIDTH)]

    images_path = f"{name}-images-idx3-ubyte{suffix}"
    idx(images_path, (count, IMAGE_HEIGHT, IMAGE_WIDTH), pixels)
    idx(f"{name}-labels-idx1-ubyte{suffix}", (count,), labels)
    return images_path


def reviews():
    """Returns 80 pairs of a label and a text. Only the last word of a text tells its label."""
    generator = random.Random(1)
    telling_words = {"neg": ["dull", "naïve"], "pos": ["fine", "great"]}
    filler = ["a", "film,", "with", "the", '"cast"', "it's", "café;"]

    pairs = []
    for label in ["neg", "pos"] * 40:
        words = generator.choices(filler, k=generator.randrange(9))
        words.append(generator.choice(telling_words[label]))
        pairs.append((label, " ".join(words)))
    return pairs


def review_files():
    """Writes the reviews to reviews.neg and reviews.pos, and returns the name that the two share."""
    for name in ("neg", "pos"):
        Path(f"reviews.{name}").write_text("".join(f"{text}\n" for label, text in reviews() if label == name))
    return "reviews"


def flags(task, *more):
    """Writes the data of a task, and returns the flags of a quick run on it, followed by `more`."""
    common = ["--task", task, "--hidden", 9, "--embed", 5, "--layers", 3, "--batch", 9, "--lr", 0.01]
    if task == "text":
        return small_run(*common, *more)
    if task in ("copy", "repeat-copy"):
        return [*common, "--bits", 2, "--unroll", 7, *more]

    location = review_files() if task == "sentiment" else images()
    return [*common, "--data", location, "--unroll", 3, *more]
