#!/usr/bin/env python3
"""The fuzz targets accept their seeds, and survive all that fuzzing has found."""

import subprocess

from fuzz.inputs import FINDINGS, SEEDS, write
from harness import BUILD, main


def accepted(target, paths):
    words = [BUILD / "tests/fuzz/replay", target, *paths]
    return subprocess.run(words, check=True, stdout=subprocess.PIPE, text=True, timeout=60).stdout.split()


def test_each_target_accepts_its_seeds_and_refuses_noise():
    for target, seeds in SEEDS.items():
        paths = write(target, seeds, "seed")
        assert accepted(target, paths + write(target, [b"\x01?]" * 9], "noise")) == paths


def test_what_fuzzing_found_is_mended():
    for target, findings in FINDINGS.items():
        paths = write(target, [content for content, _ in findings], "finding")
        assert accepted(target, paths) == [
            path for path, (_, is_valid) in zip(paths, findings, strict=True) if is_valid
        ]


main()
