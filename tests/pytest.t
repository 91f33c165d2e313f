#!/usr/bin/env python3
"""The plug-in for pytest. pip.t tests that it loads by itself."""

import os
import subprocess
import sys
from pathlib import Path

import python_helpers  # noqa: F401
from harness import ROOT, main, need

TESTS = """
import numpy as np
import secant

X = np.linspace(-1, 1, 9)

def test_right():
    secant.gradcheck(np.sin, X, vjp=lambda x, g: g * np.cos(x))

def test_wrong():
    secant.check(np.tanh, "tanh", vjp=lambda x, g: g, budget=0.1)

def test_unnoticed():
    secant.check(np.sign, "x[n] -> y[n]", dtype=np.float32, budget=0.1, raise_exception=False)
"""


def run_pytest(*flags):
    need("numpy")
    need("pytest")
    Path("test_mine.py").write_text(TESTS)

    command = [sys.executable, "-B", "-m", "pytest", "-p", "secant.pytest_plugin", "-p", "no:cacheprovider", *flags]
    env = {**os.environ, "PYTHONPATH": str(ROOT / "src" / "python"), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    return subprocess.run(command, env=env, capture_output=True, text=True, check=False).stdout


def test_a_failure_points_at_the_users_line_and_the_summary_lists_each_check():
    output = run_pytest()
    assert "test_mine.py:11: CheckError" in output and "src/python" not in output

    assert "test_mine.py::test_right: PASS  sin  f64   resolution" in output
    assert "test_mine.py::test_unnoticed: INCONCLUSIVE  sign" in output
    assert "checks: 1 passed, 1 failed, 1 inconclusive, with --secant-seed 1" in output


def test_the_seed_and_thoroughness_reach_the_checks():
    output = run_pytest("--secant-seed", "77", "--secant-thorough")
    assert "seed=77, thorough=True)" in output


main()
