"""Reading files: time beside h5diff and beside the bare bytes, and memory on very many and very large tensors."""

from __future__ import annotations

import json
import os
import statistics
import struct
import tempfile
from pathlib import Path

import h5py  # type: ignore[import-untyped]
import numpy
from common import SECANT, machine, measure, table

GIB, ROUNDS = 1 << 30, 3


def side_by_side(*commands: list[object]) -> list[tuple[float, float]]:
    rounds = [[measure(*command) for command in commands] for _ in range(ROUNDS)]
    return [
        (statistics.median(run[0] for run in runs), max(run[1] for run in runs)) for runs in zip(*rounds, strict=True)
    ]


def block(nudge: float = 0) -> numpy.typing.NDArray[numpy.float32]:
    return numpy.random.default_rng(1).normal(size=(1024, 4096)).astype(numpy.float32) * numpy.float32(1 + nudge)


def write_hdf5(path: Path, size: int, nudge: float = 0, gzip: bool = False) -> Path:
    values = block(nudge)
    with h5py.File(path, "w") as file:
        more = {"chunks": (64, 4096), "compression": "gzip", "compression_opts": 1} if gzip else {}
        dataset = file.create_dataset("x", (size // values[0].nbytes, 4096), "f4", **more)
        for first in range(0, len(dataset), len(values)):
            dataset[first : first + len(values)] = values
    return path


def write_safetensors(path: Path, dtype: str, payload: bytes, repeats: int, tensors: int = 1) -> Path:
    size = len(payload) * repeats // tensors
    shape = [size // (4 if dtype == "F32" else 2)]
    header = json.dumps(
        {
            f"layer.{k}.w": {"dtype": dtype, "shape": shape, "data_offsets": [k * size, (k + 1) * size]}
            for k in range(tensors)
        }
    )
    with path.open("wb") as file:
        file.write(struct.pack("<Q", len(header)) + header.encode())
        for _ in range(repeats):
            file.write(payload)
    return path


def write_many(path: Path, tensors: int) -> Path:
    with h5py.File(path, "w") as file:
        for k in range(tensors):
            file[f"group{k % 100}/w{k}"] = numpy.arange(16, dtype="f4")
    return path


def diffs(folder: Path) -> None:
    rows: list[list[str]] = []
    for gzip in (False, True):
        a, b = (write_hdf5(folder / name, GIB, nudge, gzip) for name, nudge in (("a", 0), ("b", 1e-6)))
        os.sync()
        ours, theirs = side_by_side([SECANT, "diff", a, b, "--rtol", 1e-5], ["h5diff", "-p", 1e-5, a, b])
        runs = {"gzip chunks" if gzip else "contiguous": ours}
        if not gzip:
            runs["contiguous, with no tolerance"] = side_by_side([SECANT, "diff", a, b])[0]
        rows.extend(
            [
                name,
                f"{ours[0]:.2f}",
                f"{theirs[0]:.2f}",
                f"{theirs[0] / ours[0]:.1f}",
                f"{ours[1]:.0f}",
            ]
            for name, ours in runs.items()
        )
    table(["diff of 2 x 1 GiB", "Secant, s", "h5diff -p, s", "Times as fast", "Secant, MiB"], rows)


def scans(folder: Path) -> None:
    values, rows = block(), []
    payloads = {
        "F32": values.tobytes(),
        "F16": values.astype("f2").tobytes(),
        "BF16": values.view("u2")[:, 1::2].tobytes(),
    }
    for dtype, payload in payloads.items():
        path = write_safetensors(folder / "a", dtype, payload, GIB // len(payload))
        os.sync()
        bare, scan, ls = side_by_side(
            ["dd", f"if={path}", "of=/dev/null", "bs=256K"], [SECANT, "scan", path], [SECANT, "ls", path]
        )
        rows.append([dtype.lower(), f"{bare[0]:.2f}", f"{scan[0] / bare[0]:.1f}", f"{ls[0] / bare[0]:.1f}"])
    table(["1 GiB of", "Reading the bytes, s", "scan, times as long", "ls, times as long"], rows)


def scaling(folder: Path) -> None:
    path, rows = folder / "a", []
    files = {
        "HDF5, 10,000 tensors": lambda: write_many(path, 10_000),
        "HDF5, 100,000 tensors": lambda: write_many(path, 100_000),
        "safetensors, 10,000 tensors": lambda: write_safetensors(path, "F32", bytes(64), 10_000, 10_000),
        "safetensors, 100,000 tensors": lambda: write_safetensors(path, "F32", bytes(64), 100_000, 100_000),
        "HDF5, one of 0.4 GiB": lambda: write_hdf5(path, 26 << 24),
        "HDF5, one of 4 GiB": lambda: write_hdf5(path, 4 * GIB),
    }
    for name, write in files.items():
        write()  # type: ignore[no-untyped-call]
        os.sync()
        runs = side_by_side([SECANT, "ls", path], [SECANT, "scan", path], [SECANT, "diff", path, path])
        rows.append([name, *(f"{seconds:.2f} s, {memory:.0f} MiB" for seconds, memory in runs)])
    table(["File", "ls", "scan", "diff with itself"], rows)


def main() -> None:
    print(f"Files in the page cache, on {machine()}\n")
    with tempfile.TemporaryDirectory() as folder:
        for part in (diffs, scans, scaling):
            part(Path(folder))


if __name__ == "__main__":
    main()
