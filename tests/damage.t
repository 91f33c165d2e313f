#!/usr/bin/env python3
"""Files that are cut short, corrupt, or claim too much."""

import random
import struct
from pathlib import Path

from files import h5, raw_npy, raw_safetensors, safetensors
from harness import capped, main, need, preloaded, refuses, results, run, slow


def write_one_file_of_each_format():
    numpy = need("numpy")
    x = numpy.arange(300, dtype="f4").reshape(20, 15)
    h5("a.h5", {"note": "text"}, x=x, **{"g/y": ["a", "bc"]})
    numpy.save("a.npy", x)
    raw_safetensors("a.st", "F32", [300], x.tobytes())
    numpy.savez_compressed("a.npz", x=x, y=x.T)
    return ["a.h5", "a.npy", "a.st", "a.npz"]


def test_a_truncated_file_is_called_so_with_both_sizes():
    for path in write_one_file_of_each_format():
        whole = Path(path).read_bytes()

        # An archive has lost its directory, so only a lower bound on its size is known.
        needed = "at least" if path == "a.npz" else len(whole)
        Path("cut").write_bytes(whole[:-200])
        refuses(f"truncated: it has {len(whole) - 200} bytes, and should have {needed}", "ls", "cut")

        Path("cut").write_bytes(whole[:20])
        refuses("truncated", "ls", "cut")


def test_claims_are_refused_before_allocation():
    Path("long.st").write_bytes(struct.pack("<Q", 1 << 39) + b'{"a": 1}')
    refuses("truncated", "ls", "long.st", preexec_fn=capped)
    refuses("should have", "ls", raw_npy("a.npy", "<f4", (10**6, 10**6)), preexec_fn=capped)
    refuses("than can be counted", "ls", raw_npy("a.npy", "<f4", (10**12, 10**12)))
    refuses("claims 4000000000000 bytes", "ls", raw_safetensors("a.st", "F32", [10**12], b"1234"), preexec_fn=capped)

    tensor = {"dtype": "U8", "shape": [4], "data_offsets": [0, 4]}
    refuses("overlap", "ls", safetensors("a.st", {"a": tensor, "b": tensor}, b"1234"))


def test_one_unreadable_dataset_hides_no_other():
    numpy = need("numpy")
    h5py = need("h5py")
    with h5py.File(h5("a.h5", z=[1.0]), "r+") as file:
        dataset = file.create_dataset("a", data=numpy.arange(1000), compression="gzip")
        chunk_offset = dataset.id.get_chunk_info(0).byte_offset
    with open("a.h5", "r+b") as file:
        file.seek(chunk_offset + 5)
        file.write(b"\xff" * 50)

    for command in (["ls", "a.h5"], ["scan", "a.h5"], ["diff", "a.h5", "a.h5"]):
        by_name = results(*command, verdict="error")
        assert "cannot be read" in by_name["a"]["message"]
        assert by_name["z"]["verdict"] == "pass"


def test_a_flipped_byte_in_an_archive_fails_its_crc():
    numpy = need("numpy")
    numpy.savez("a.npz", x=numpy.full(100, 6.0))
    archive = Path("a.npz")
    archive.write_bytes(archive.read_bytes().replace(struct.pack("d", 6), struct.pack("d", 7), 1))
    refuses("CRC", "scan", "a.npz")


def test_a_crash_or_hang_inside_hdf5_is_a_message():
    slow()
    h5("a.h5", x=[1.0])
    faults = {"crashed": "__builtin_trap();", "hung": "for (volatile int k = 0;; k = !k) {}"}

    for outcome, statement in faults.items():
        faulty_library = preloaded(f"int H5Dread(void) {{ {statement} }}\n")
        done = run("scan", "a.h5", "--format", "json", env=faulty_library, timeout=120)
        assert done.returncode == 2
        assert f"HDF5 library {outcome}" in done.stderr
        assert '"verdict": "error"' in done.stdout


def test_random_damage_never_ends_in_a_signal():
    generator = random.Random(1)
    for path in write_one_file_of_each_format():
        whole = Path(path).read_bytes()

        # In npy and safetensors only the header has any structure to damage.
        damaged_span = len(whole) if path in ("a.h5", "a.npz") else 128
        for _ in range(100):
            damaged = bytearray(whole)
            for _ in range(3):
                byte = generator.randrange(256)
                damaged[generator.randrange(damaged_span)] = byte
            Path("bad").write_bytes(damaged)
            assert run("diff", "bad", path, timeout=120, preexec_fn=capped).returncode in (0, 1, 2, 3)


main()
