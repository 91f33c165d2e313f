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


def past(cause, *words):
    refuses(cause, *words, preexec_fn=capped, timeout=60)


def sparse(path, start, size):
    Path(path).write_bytes(start)
    os.truncate(path, size)
    return path


def test_flags():
    page = (ROOT / "man" / "secant-limits.7.md").read_text()
    rows = re.findall(r"^\| `(\w+)` \| (`--.*`) \| ([\d,]+) \|$", page, re.MULTILINE)
    assert len(rows) > 8
    for command, flags, most in rows:
        for flag in re.findall(r"--[\w-]+", flags):
            past(f"to {most.replace(',', '')},", command, flag, int(most.replace(",", "")) + 1)


def test_devices_and_memory():
    past("at most 64 devices", "train", *small_run("--devices", ",".join(["cpu"] * 65)))
    past("cpu:256", "train", *small_run("--devices", "cpu:256"))
    past("too large for memory", "train", *small_run("--hidden", 65536, "--layers", 32))
    past("too large", "check", "linear", "--device", "cpu", "--shape", "n=1000000,i=1000000")


def test_signatures():
    def many(form, count, joint=","):
        return joint.join(form.format(k) for k in range(count))

    cases = {
        "128 tensors": many("x{}[n]", 128) + " -> y[n]",
        "16 dimensions": many("x{0}[d{0}]", 17) + " -> y[]",
        "8 axes": f"x[{many('n', 9)}] -> y[]",
        "4 terms": f"x[{many('n', 5, '+')}] -> y[]",
        "4 dimensions in a product": f"x[{many('n', 5, '*')}] -> y[]",
        "too large": f"x[{2**40 + 1}] -> y[]",
        "47 characters": "x" * 48 + "[] -> y[]",
        "16 attributes": "x[] -> y[]; " + many("a{}=1", 17),
        "8 values": "x[] -> y[]; a=" + many("{}", 9, "|"),
    }
    Path("k.c").write_text("""#include <secant/kernel.h>
static int f(const secant_call *c) { return !c; }
SECANT_KERNELS({.name = "k", .signature = TEXT, .dtype = SECANT_F32, .forward = f})
""")
    for cause, text in cases.items():
        subprocess.run(
            ["cc", "-shared", "-fPIC", f"-I{ROOT}/src/include", f'-DTEXT="{text}"', "k.c", "-o", "k.so"], check=True
        )
        past(cause, "check", "k.so")


def test_npy_and_safetensors():
    past("more than 32 axes", "ls", raw_npy("a.npy", "<f4", (1,) * 33))
    past("32 axes", "ls", raw_safetensors("a.st", "U8", [1] * 33, b"1"))
    past("larger than 1 MiB", "ls", raw_npy("a.npy", "<f4", (1,), padding=1 << 20))
    os.truncate(raw_npy("a.npy", f"|S{2**26 + 1}", (1,)), 2**27)
    past("too large", "show", "a.npy")
    past("100 MB", "ls", sparse("a.st", struct.pack("<Q", 10**8 + 1) + b'{"', 2 * 10**8))
    past("100 MB", "ls", sparse("index.json", b'{"weight_map": ' + b" " * 600, 2 * 10**8))
    Path("deep.json").write_text('{"a":' * 100000)
    past("JSON is not valid", "ls", "deep.json")


def test_hdf5():
    h5py, numpy = need("h5py"), need("numpy")
    past("nested more than 64", "ls", h5("a.h5", **{"g/" * 70 + "x": 1}))
    with h5py.File("a.h5", "w") as file:
        file.create_dataset("chunked", (10**7, 10**7), "f4", chunks=(1, 10))[0, 0] = 1
        file.create_dataset("wide", (1,), f"S{2**28 + 1}")
    past("its shape claims", "show", "a.h5", "chunked")
    past("too large", "show", "a.h5", "wide")
    with h5py.File("a.h5", "w", libver="latest") as file:
        file.attrs["large"] = numpy.zeros(2**26 + 1, "u1")
    past("64 MiB", "ls", "a.h5", "--attrs")


def test_suites():
    entry = "[{}]\nrun = devices\n"
    for cause, text in (
        ("4096 entries", "".join(map(entry.format, range(4097)))),
        ("200 bytes", entry.format("x" * 201)),
    ):
        Path("a.ini").write_text(text)
        past(cause, "nightly", "a.ini", "--out", "out")
    past("1 MiB", "nightly", "/dev/zero", "--out", "out")


def test_training_data():
    Path("a.csv").write_text("label,text\n" + "".join(f"c{k % 257},word {k}\n" for k in range(600)))
    past("more than 256 labels", "train", "--task", "sentiment", "--data", "a.csv")
    Path("a.csv").write_text("".join(f"c{k % 2},some words {k}" + ",x" * 63 + "\n" for k in range(40)))
    past("more than 64 columns", "train", "--task", "sentiment", "--data", "a.csv")
    Path("a.csv").write_text("".join(f"c{k % 2},{'x' * 70} " + "word " * 1100 + "\n" for k in range(20)))
    report("train", "--task", "sentiment", "--data", "a.csv", "--steps", 1, "--hidden", 2, "--batch", 2)


def test_data_that_unpacks_past_the_memory():
    if SANITIZERS:
        raise Skip("a sanitizer needs more memory than the cap")
    Path("a.gz").write_bytes(gzip.compress(bytes(1 << 24)) * 200)
    past("too large for memory", "train", "--data", "a.gz")


main()
