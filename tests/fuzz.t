#!/usr/bin/env python3
"""The fuzz targets accept their seeds, and survive all that fuzzing has found."""

import subprocess

from fuzz.inputs import FINDINGS, SEEDS, write_inputs
from harness import BUILD, main

NOISE = b"\x01?]" * 9


def accepted(target, paths):
    """Returns those of the paths whose files the target accepts."""
    command = [BUILD / "tests/fuzz/replay", target, *paths]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, timeout=60).stdout.split()


def test_each_target_accepts_its_seeds_and_refuses_noise():
    for target, seeds in SEEDS.items():
        seed_paths = write_inputs(target, seeds, "seed")
        noise_paths = write_inputs(target, [NOISE], "noise")
        assert accepted(target, seed_paths + noise_paths) == seed_paths


def test_what_fuzzing_found_is_mended():
    for target, findings in FINDINGS.items():
        paths = write_inputs(target, [finding.content for finding in findings], "finding")
        valid_paths = [path for path, finding in zip(paths, findings, strict=True) if finding.is_valid]
        assert accepted(target, paths) == valid_paths


main()
