#!/usr/bin/env python3
"""Every faulty kernel of the zoo fails and every honest one passes; the benchmark covers the other builds."""

import importlib
import sys
from pathlib import Path

from harness import ROOT, main

sys.path.insert(0, str(ROOT / "checks" / "bench"))
zoo = importlib.import_module("zoo")


def judge(*builds):
    counts = zoo.tally([(entry, 1) for entry in zoo.entries(Path.cwd(), builds=builds)])["all"]
    assert counts["caught"] == counts["faulty"] > 0 and counts["passes"] == counts["honest"] > 0
    return counts


def test_with_references():
    counts = judge("f32", "bf16", "f16")
    assert counts["named"] >= 0.9 * counts["faulty"]


def test_by_finite_differences_alone():
    counts = judge("f32, no reference")
    assert counts["named"] >= 0.9 * counts["faulty"]


main()
