#!/usr/bin/env python3
"""Input past each limit of secant-limits(7) is refused by name, within 1 GiB of memory."""

import gzip
import os
import re
import struct
import subprocess
from pathlib import Path

from files import h5, raw_npy, raw_safetensors
from harness import ROOT, SANITIZERS, Skip, capped, main, need, refuses, report, small_run

# A row of the manual's table of flags: the command, its flags, and their largest value.
FLAG_LIMIT_ROW = re.compile(r"^\| `(\w+)` \| (`--.*`) \| ([\d,]+) \|$", re.MULTILINE)

# A plug-in whose signature is the macro TEXT.
PLUGIN_SOURCE = """#include <secant/kernel.h>
static int forward(const secant_call *call) { return !call; }
SECANT_KERNELS({.name = "k", .signature = TEXT, .dtype = SECANT_F32, .forward = forward})
"""


def refuses_cheaply(cause, *arguments):
    """Asserts that the command is refused for that cause, within 1 GiB and a minute."""
    refuses(cause, *arguments, preexec_fn=capped, timeout=60)


def sparse_file(path, start, size):
    """Writes a file of `size` bytes that is `start` and then a hole, and returns its path."""
    Path(path).write_bytes(start)
    os.truncate(path, size)
    return path


def numbered(template, count, separator=","):
    """Joins `count` copies of a template, each formatted with its index."""
    return separator.join(template.format(k) for k in range(count))


def test_flags():
    rows = FLAG_LIMIT_ROW.findall((ROOT / "man" / "secant-limits.7.md").read_text())
    assert len(rows) > 8

    for command, flags, limit_text in rows:
        limit = int(limit_text.replace(",", ""))
        for flag in re.findall(r"--[\w-]+", flags):
            refuses_cheaply(f"to {limit},", command, flag, limit + 1)


def test_devices_and_memory():
    refuses_cheaply("at most 64 devices", "train", *small_run("--devices", ",".join(["cpu"] * 65)))
    refuses_cheaply("cpu:256", "train", *small_run("--devices", "cpu:256"))
    refuses_cheaply("too large for memory", "train", *small_run("--hidden", 65536, "--layers", 32))
    refuses_cheaply("too large", "check", "linear", "--device", "cpu", "--shape", "n=1000000,i=1000000")


def test_signatures():
    signature_of_cause = {
        "128 tensors": numbered("x{}[n]", 128) + " -> y[n]",
        "16 dimensions": numbered("x{0}[d{0}]", 17) + " -> y[]",
        "8 axes": f"x[{numbered('n', 9)}] -> y[]",
        "24 operands": f"x[{numbered('n', 25, '+')}] -> y[]",
        "12 numbers": f"x[{numbered('1', 13, '+')}] -> y[]",
        "8 open parentheses": f"x[{'(' * 9}n{')' * 9}] -> y[]",
        "too large": f"x[{2**40 + 1}] -> y[]",
        "47 characters": "x" * 48 + "[] -> y[]",
        "16 attributes": "x[] -> y[]; " + numbered("a{}=1", 17),
        "8 values": "x[] -> y[]; a=" + numbered("{}", 9, "|"),
    }
    Path("k.c").write_text(PLUGIN_SOURCE)

    for cause, signature in signature_of_cause.items():
        compile_command = ["cc", "-shared", "-fPIC", f"-I{ROOT}/src/include", f'-DTEXT="{signature}"', "k.c"]
        subprocess.run([*compile_command, "-o", "k.so"], check=True)
        refuses_cheaply(cause, "check", "k.so")


def test_npy():
    refuses_cheaply("more than 32 axes", "ls", raw_npy("a.npy", "<f4", (1,) * 33))
    refuses_cheaply("larger than 1 MiB", "ls", raw_npy("a.npy", "<f4", (1,), padding=1 << 20))

    raw_npy("long_string.npy", f"|S{2**26 + 1}", (1,))
    os.truncate("long_string.npy", 2**27)
    refuses_cheaply("too large", "show", "long_string.npy")


def test_safetensors():
    refuses_cheaply("32 axes", "ls", raw_safetensors("a.st", "U8", [1] * 33, b"1"))
    refuses_cheaply("100 MB", "ls", sparse_file("a.st", struct.pack("<Q", 10**8 + 1) + b'{"', 2 * 10**8))
    refuses_cheaply("100 MB", "ls", sparse_file("index.json", b'{"weight_map": ' + b" " * 600, 2 * 10**8))

    Path("deep.json").write_text('{"a":' * 100000)
    refuses_cheaply("JSON is not valid", "ls", "deep.json")


def test_hdf5():
    h5py = need("h5py")
    numpy = need("numpy")
    refuses_cheaply("nested more than 64", "ls", h5("a.h5", **{"g/" * 70 + "x": 1}))

    with h5py.File("a.h5", "w") as file:
        file.create_dataset("chunked", (10**7, 10**7), "f4", chunks=(1, 10))[0, 0] = 1
        file.create_dataset("wide", (1,), f"S{2**28 + 1}")
    refuses_cheaply("its shape claims", "show", "a.h5", "chunked")
    refuses_cheaply("too large", "show", "a.h5", "wide")

    with h5py.File("a.h5", "w", libver="latest") as file:
        file.attrs["large"] = numpy.zeros(2**26 + 1, "u1")
    refuses_cheaply("64 MiB", "ls", "a.h5", "--attrs")


def test_suites():
    entry = "[{}]\nrun = devices\n"
    Path("many.ini").write_text(numbered(entry, 4097, ""))
    refuses_cheaply("4096 entries", "nightly", "many.ini", "--out", "out")

    Path("long_name.ini").write_text(entry.format("x" * 201))
    refuses_cheaply("200 bytes", "nightly", "long_name.ini", "--out", "out")

    refuses_cheaply("1 MiB", "nightly", "/dev/zero", "--out", "out")


def test_training_data():
    train_on_table = ["train", "--task", "sentiment", "--data", "a.csv"]
    table = Path("a.csv")

    table.write_text("label,text\n" + "".join(f"c{k % 257},word {k}\n" for k in range(600)))
    refuses_cheaply("more than 256 labels", *train_on_table)

    table.write_text("".join(f"c{k % 2},some words {k}" + ",x" * 63 + "\n" for k in range(40)))
    refuses_cheaply("more than 64 columns", *train_on_table)

    # A word or a text that is too long is cut, and not refused.
    table.write_text("".join(f"c{k % 2},{'x' * 70} " + "word " * 1100 + "\n" for k in range(20)))
    report(*train_on_table, "--steps", 1, "--hidden", 2, "--batch", 2)


def test_data_that_unpacks_past_the_memory():
    if SANITIZERS:
        raise Skip("a sanitizer needs more memory than the cap")

    Path("a.gz").write_bytes(gzip.compress(bytes(1 << 24)) * 200)
    refuses_cheaply("too large for memory", "train", "--data", "a.gz")


main()
