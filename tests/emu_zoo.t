#!/usr/bin/env python3
"""On the emulator, the CUDA zoo's correct kernels pass, and each faulty one fails with its diagnosis and its lines."""

import re
from collections import defaultdict

from emulation import with_nvcc
from harness import EVERYTHING, ROOT, main, results

ZOO = ROOT / "checks" / "zoo" / "cuda"
CORRECT = re.compile(r"^    CORRECT\((\w+)\)", re.MULTILINE)
FAULTY = re.compile(r'^    FAULTY\((\w+), "(.*?)", "(.*?)"\)', re.MULTILINE)
ARROW = re.compile(r"/\* <- (.*?) \*/")

BUDGET = [] if EVERYTHING else ["--budget", 0.5]


def marked_lines(source):
    """Returns, for each fault, the lines that its report must name."""
    lines = defaultdict(set)
    for number, line in enumerate(source.read_text().splitlines(), 1):
        for name in " ".join(ARROW.findall(line)).split():
            lines[name].add(f"{source.name}:{number}")
    return lines


def judge(family):
    source = ZOO / f"{family}.cu"
    text = source.read_text()
    found = results(
        "check", source, "--device", "emu", *BUDGET, env=with_nvcc(), verdict="fail", whole_sweep=EVERYTHING
    )
    assert len(found) == len(CORRECT.findall(text)) + len(FAULTY.findall(text))

    for name in CORRECT.findall(text):
        assert found[name]["verdict"] == "pass", found[name]
        assert found[name]["emulated"]

    lines = marked_lines(source)
    for name, diagnosis, words in FAULTY.findall(text):
        result = found[name]
        assert result["verdict"] == "fail", result
        assert result["diagnosis"] == diagnosis, result
        assert words in result["message"], result
        assert {line.rpartition("/")[2] for line in result.get("lines", [])} == lines[name], result


def test_addresses():
    judge("addresses")


def test_launches():
    judge("launches")


def test_sums_in_a_block():
    judge("blocks")


def test_sums_over_blocks():
    judge("grids")


def test_cooperative_groups_and_cub():
    judge("libraries")


def test_tensor_cores():
    judge("products")


def test_layer_norm():
    judge("layer_norm")


main()
