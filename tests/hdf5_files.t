#!/usr/bin/env python3
"""HDF5 files that are compressed by other filters, still being written, or newer than the library."""

import signal
import subprocess
import sys

from files import assert_holds, h5
from harness import main, need, refuses, report, results, run

WRITER = """
import sys, h5py, numpy
file = h5py.File("a.h5", "w", libver=("v110", "v110") if sys.argv[1] != "plain" else None)
file.create_dataset("loss", data=[1, 2, numpy.nan], maxshape=(None,))
if sys.argv[1] == "swmr":
    file.swmr_mode = True
file.flush()
print(flush=True)
sys.stdin.read()
"""


def test_lzf():
    numpy = need("numpy")
    generator = numpy.random.default_rng(0)
    tensors = {"steps": numpy.arange(100_000).reshape(100, -1) // 7, "noise": generator.normal(size=(50, 70))}

    with need("h5py").File("a.h5", "w") as file:
        for name, values in tensors.items():
            file.create_dataset(name, data=values, compression="lzf", shuffle=name == "steps")
    assert_holds("a.h5", tensors)


def test_a_missing_filter_says_where_plug_ins_are_looked_for():
    plugins = need("hdf5plugin")
    values = need("numpy").arange(10_000.0) % 17
    with need("h5py").File("a.h5", "w") as file:
        file.create_dataset("zstd", data=values, compression=plugins.Zstd())
        file.create_dataset("blosc", data=values, compression=plugins.Blosc())
    h5("plain.h5", zstd=values, blosc=values)

    refuses("HDF5_PLUGIN_PATH", "scan", "a.h5", env={"HDF5_PLUGIN_PATH": "."})
    report("diff", "a.h5", "plain.h5", env={"HDF5_PLUGIN_PATH": plugins.PLUGIN_PATH})


def test_a_file_is_read_while_it_is_written_and_after_its_writer_has_died():
    need("h5py")
    for mode in ("plain", "marked", "swmr"):
        command = [sys.executable, "-c", WRITER, mode]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as writer:
            writer.stdout.readline()
            assert results("scan", "a.h5", verdict="fail")["loss"]["index"] == [2]
            writer.send_signal(signal.SIGKILL)

        assert results("scan", "a.h5", verdict="fail")["loss"]["index"] == [2]
        assert ("for writing" in run("scan", "a.h5").stdout) == (mode != "plain")


def test_a_file_of_a_newer_library_is_read_or_called_so():
    values = need("numpy").arange(100.0)
    with need("h5py").File("a.h5", "w", libver="latest") as file:
        file.create_dataset("x", data=values, compression="gzip")

    if run("ls", "a.h5").returncode == 0:
        assert_holds("a.h5", {"x": values})
    else:
        refuses("written by a newer HDF5", "ls", "a.h5")


def test_references_to_regions_are_compared():
    h5py = need("h5py")
    for path, end in (("a.h5", 3), ("same.h5", 3), ("other.h5", 4)):
        with h5py.File(h5(path, x=range(10)), "r+") as file:
            file.create_dataset("region", (1,), h5py.regionref_dtype)[0] = file["x"].regionref[1:end]

    report("diff", "a.h5", "same.h5")
    assert results("diff", "a.h5", "other.h5", verdict="fail")["region"]["verdict"] == "fail"


main()
