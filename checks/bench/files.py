"""Reading files: the time beside h5diff, dd and PyTorch, and the memory on very many and very large tensors."""

from __future__ import annotations

import functools
import json
import os
import statistics
import struct
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import h5py  # type: ignore[import-untyped]
import numpy
import torch
from common import SECANT, Cost, cost_of, describe_machine, print_table

GIB = 1 << 30
ROUNDS = 3

# A large tensor repeats one block of float32.
BLOCK_ROWS = 1024
BLOCK_COLUMNS = 4096
BLOCK_BYTES = 4 * BLOCK_ROWS * BLOCK_COLUMNS

SMALL_TENSOR_ELEMENTS = 16
ELEMENT_BYTES = {"F64": 8, "F32": 4, "F16": 2, "BF16": 2, "F8_E4M3": 1, "F8_E5M2": 1}

# These print their own time, so that starting Python and importing PyTorch are not counted.
TORCH_LS = """
for tensor in torch.load(sys.argv[1]).values():
    finite = tensor.isfinite()
    print(tensor.min(), tensor.max(), tensor.mean(), tensor.std(), tensor.count_nonzero(), finite.count_nonzero())
"""
TORCH_DIFF = """
a, b = torch.load(sys.argv[1]), torch.load(sys.argv[2])
for name in a:
    error = a[name] - b[name]
    product = a[name].flatten() @ b[name].flatten()
    print(error.count_nonzero(), error.abs().max(), error.norm() / b[name].norm(), product)
"""


def costs_in_turns(*commands: list[object]) -> list[Cost]:
    """Runs the commands in turns, and returns the median time and the largest memory of each."""
    rounds = [[cost_of(*command) for command in commands] for _ in range(ROUNDS)]
    return [
        Cost(seconds=statistics.median(cost.seconds for cost in costs), peak_mib=max(cost.peak_mib for cost in costs))
        for costs in zip(*rounds, strict=True)
    ]


def random_block() -> numpy.typing.NDArray[numpy.float32]:
    """Returns the same normal numbers on every call."""
    return numpy.random.default_rng(1).normal(size=(BLOCK_ROWS, BLOCK_COLUMNS)).astype(numpy.float32)


def write_large_hdf5(path: Path, size: int, factor: float = 1, gzip: bool = False) -> None:
    """Writes one tensor of `size` bytes, which repeats the random block times `factor`."""
    block = random_block() * numpy.float32(factor)
    rows = size // block[0].nbytes
    storage = {"chunks": (64, BLOCK_COLUMNS), "compression": "gzip", "compression_opts": 1} if gzip else {}

    with h5py.File(path, "w") as file:
        dataset = file.create_dataset("x", (rows, BLOCK_COLUMNS), "f4", **storage)
        for first_row in range(0, rows, BLOCK_ROWS):
            dataset[first_row : first_row + BLOCK_ROWS] = block


def write_safetensors(path: Path, dtype: str, payload: bytes, repeats: int, tensors: int = 1) -> None:
    """Writes the payload `repeats` times, as the data of `tensors` tensors of equal size."""
    tensor_bytes = len(payload) * repeats // tensors
    shape = [tensor_bytes // ELEMENT_BYTES[dtype]]
    entries = {
        f"layer.{k}.w": {"dtype": dtype, "shape": shape, "data_offsets": [k * tensor_bytes, (k + 1) * tensor_bytes]}
        for k in range(tensors)
    }
    header = json.dumps(entries).encode()

    with path.open("wb") as file:
        file.write(struct.pack("<Q", len(header)) + header)
        for _ in range(repeats):
            file.write(payload)


def write_many_in_hdf5(path: Path, tensors: int) -> None:
    with h5py.File(path, "w") as file:
        for k in range(tensors):
            file[f"group{k % 100}/w{k}"] = numpy.arange(SMALL_TENSOR_ELEMENTS, dtype="f4")


def write_many_in_safetensors(path: Path, tensors: int) -> None:
    zeros = bytes(SMALL_TENSOR_ELEMENTS * ELEMENT_BYTES["F32"])
    write_safetensors(path, "F32", zeros, repeats=tensors, tensors=tensors)


def speed_row(name: str, secant: Cost, peer_seconds: float) -> list[str]:
    speedup = peer_seconds / secant.seconds
    return [name, f"{secant.seconds:.2f}", f"{peer_seconds:.2f}", f"{speedup:.1f}", f"{secant.peak_mib:.0f}"]


def print_diff_speed(folder: Path) -> None:
    """The files differ everywhere, by a tenth of the tolerance. Without that, h5diff would print every value."""
    a = folder / "a"
    b = folder / "b"
    tolerance = 1e-5

    rows = []
    for name, gzip in (("contiguous", False), ("gzip chunks", True)):
        write_large_hdf5(a, GIB, gzip=gzip)
        write_large_hdf5(b, GIB, factor=1 + 1e-6, gzip=gzip)
        os.sync()

        secant, h5diff = costs_in_turns([SECANT, "diff", a, b, "--rtol", tolerance], ["h5diff", "-p", tolerance, a, b])
        rows.append(speed_row(name, secant, h5diff.seconds))
        if not gzip:
            (exact,) = costs_in_turns([SECANT, "diff", a, b])
            rows.append(speed_row("contiguous, with no tolerance", exact, h5diff.seconds))
    print_table(["diff of 2 x 1 GiB", "Secant, s", "h5diff, s", "Times as fast", "Secant, MiB"], rows)


def print_scan_speed(folder: Path) -> None:
    path = folder / "a"
    block = random_block()
    payloads = {
        "F64": block.astype("f8").tobytes(),
        "F32": block.tobytes(),
        "F16": block.astype("f2").tobytes(),
        "BF16": block.view("u2")[:, 1::2].tobytes(),  # the upper half of each float32
        "F8_E4M3": (block.view("u1")[:, ::4] & 0xF7).tobytes(),  # any code but NaN
        "F8_E5M2": block.astype("f2").view("u1")[:, 1::2].tobytes(),
    }

    rows = []
    for dtype, payload in payloads.items():
        write_safetensors(path, dtype, payload, repeats=GIB // len(payload))
        os.sync()

        dd, scan, ls = costs_in_turns(
            ["dd", f"if={path}", "of=/dev/null", "bs=256K"], [SECANT, "scan", path], [SECANT, "ls", path]
        )
        slowdowns = [f"{cost.seconds / dd.seconds:.1f}" for cost in (scan, ls)]
        rows.append([dtype.lower(), f"{dd.seconds:.2f}", *slowdowns])
    print_table(["1 GiB of", "Reading the bytes, s", "scan, times as long", "ls, times as long"], rows)


def write_torch(path: Path, size: int, factor: float = 1) -> None:
    """Writes a state dict of `size` bytes, each of whose tensors is the random block times `factor`."""
    block = torch.from_numpy(random_block())
    torch.save({f"layer.{k}.w": block * factor for k in range(size // BLOCK_BYTES)}, path)


def seconds_in_torch(code: str, *paths: Path) -> float:
    program = f"import sys, time, torch\nstart = time.perf_counter()\n{code}\nprint(time.perf_counter() - start)"
    outputs = [subprocess.check_output([sys.executable, "-c", program, *paths]) for _ in range(ROUNDS)]
    return statistics.median(float(output.split()[-1]) for output in outputs)


def print_torch_speed(folder: Path) -> None:
    a = folder / "a"
    b = folder / "b"

    rows = []
    for name, size in (("0.2 GiB", 13 * BLOCK_BYTES), ("2 GiB", 130 * BLOCK_BYTES)):
        write_torch(a, size)
        write_torch(b, size, factor=1.01)
        os.sync()

        for command, code, paths in (("ls", TORCH_LS, [a]), ("diff", TORCH_DIFF, [a, b])):
            (secant,) = costs_in_turns([SECANT, command, *paths])
            rows.append(speed_row(f"{command}, {name}", secant, seconds_in_torch(code, *paths)))
    print_table([".pt files", "Secant, s", "PyTorch, s", "Times as fast", "Secant, MiB"], rows)


def print_scaling(folder: Path) -> None:
    path = folder / "a"
    writers: dict[str, Callable[[Path], None]] = {
        "HDF5, 10,000 tensors": functools.partial(write_many_in_hdf5, tensors=10_000),
        "HDF5, 100,000 tensors": functools.partial(write_many_in_hdf5, tensors=100_000),
        "safetensors, 10,000 tensors": functools.partial(write_many_in_safetensors, tensors=10_000),
        "safetensors, 100,000 tensors": functools.partial(write_many_in_safetensors, tensors=100_000),
        "HDF5, one of 0.4 GiB": functools.partial(write_large_hdf5, size=26 * BLOCK_BYTES),
        "HDF5, one of 4 GiB": functools.partial(write_large_hdf5, size=4 * GIB),
    }

    rows = []
    for name, write in writers.items():
        write(path)
        os.sync()

        costs = costs_in_turns([SECANT, "ls", path], [SECANT, "scan", path], [SECANT, "diff", path, path])
        rows.append([name, *(f"{cost.seconds:.2f} s, {cost.peak_mib:.0f} MiB" for cost in costs)])
    print_table(["File", "ls", "scan", "diff with itself"], rows)


def main() -> None:
    print(f"Files in the page cache, on {describe_machine()}\n")
    with tempfile.TemporaryDirectory() as folder:
        print_diff_speed(Path(folder))
        print_scan_speed(Path(folder))
        print_torch_speed(Path(folder))
        print_scaling(Path(folder))


if __name__ == "__main__":
    main()
