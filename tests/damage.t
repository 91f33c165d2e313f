#!/usr/bin/env python3
"""Files that are cut short, corrupt, or claim too much."""

import random
import struct
from pathlib import Path

from files import h5, raw_npy, raw_safetensors, safetensors
from harness import capped, main, need, preloaded, refuses, results, run, slow


def samples():
    numpy = need("numpy")
    x = numpy.arange(300, dtype="f4").reshape(20, 15)
    numpy.save("a.npy", x)
    numpy.savez_compressed("a.npz", x=x, y=x.T)
    return [
        h5("a.h5", {"note": "text"}, x=x, **{"g/y": ["a", "bc"]}),
        "a.npy",
        raw_safetensors("a.st", "F32", [300], x.tobytes()),
        "a.npz",
    ]


def test_a_truncated_file_is_called_so_with_both_sizes():
    for name in samples():
        whole = Path(name).read_bytes()
        Path("cut").write_bytes(whole[:-200])
        needed = "at least" if name == "a.npz" else len(whole)
        refuses(f"truncated: it has {len(whole) - 200} bytes, and should have {needed}", "ls", "cut")
        Path("cut").write_bytes(whole[:20])
        refuses("truncated", "ls", "cut")


def test_claims_are_refused_before_allocation():
    tensor = {"dtype": "U8", "shape": [4], "data_offsets": [0, 4]}
    Path("long.st").write_bytes(struct.pack("<Q", 1 << 39) + b'{"a": 1}')
    refuses("truncated", "ls", "long.st", preexec_fn=capped)
    refuses("should have", "ls", raw_npy("a.npy", "<f4", (10**6, 10**6)), preexec_fn=capped)
    refuses("than can be counted", "ls", raw_npy("a.npy", "<f4", (10**12, 10**12)))
    refuses("claims 4000000000000 bytes", "ls", raw_safetensors("a.st", "F32", [10**12], b"1234"), preexec_fn=capped)
    refuses("overlap", "ls", safetensors("a.st", {"a": tensor, "b": tensor}, b"1234"))


def test_one_unreadable_dataset_hides_no_other():
    numpy, h5py = need("numpy"), need("h5py")
    with h5py.File(h5("a.h5", z=[1.0]), "r+") as file:
        at = file.create_dataset("a", data=numpy.arange(1000), compression="gzip").id.get_chunk_info(0).byte_offset
    with open("a.h5", "r+b") as file:
        file.seek(at + 5)
        file.write(b"\xff" * 50)
    for words in (["ls", "a.h5"], ["scan", "a.h5"], ["diff", "a.h5", "a.h5"]):
        found = results(*words, verdict="error")
        assert "cannot be read" in found["a"]["message"] and found["z"]["verdict"] == "pass"


def test_a_flipped_byte_in_an_archive_fails_its_crc():
    numpy = need("numpy")
    numpy.savez("a.npz", x=numpy.full(100, 6.0))
    Path("a.npz").write_bytes(Path("a.npz").read_bytes().replace(struct.pack("d", 6), struct.pack("d", 7), 1))
    refuses("CRC", "scan", "a.npz")


def test_a_crash_or_hang_inside_hdf5_is_a_message():
    slow()
    h5("a.h5", x=[1.0])
    for body, word in (("__builtin_trap();", "crashed"), ("for (volatile int k = 0;; k = !k) {}", "hung")):
        done = run("scan", "a.h5", "--format", "json", env=preloaded(f"int H5Dread(void) {{ {body} }}\n"), timeout=120)
        assert done.returncode == 2 and f"HDF5 library {word}" in done.stderr and '"verdict": "error"' in done.stdout


def test_random_damage_never_ends_in_a_signal():
    chance = random.Random(1)
    for name in samples():
        whole = Path(name).read_bytes()
        for _ in range(100):
            bad = bytearray(whole)
            for _ in range(3):
                bad[chance.randrange(len(bad) if name in ("a.h5", "a.npz") else 128)] = chance.randrange(256)
            Path("bad").write_bytes(bad)
            assert run("diff", "bad", name, timeout=120, preexec_fn=capped).returncode in (0, 1, 2, 3)


main()
