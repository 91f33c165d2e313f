#!/usr/bin/env python3
"""Each case of checks/bench/verdicts.py gets its right answers."""

import functools
import importlib
import os
import sys

from harness import ROOT, SANITIZERS, SECANT, Skip, main, need, slow

os.environ["SECANT"] = SECANT
sys.path.insert(0, str(ROOT / "checks" / "bench"))
verdicts = importlib.import_module("verdicts")

CASES = [case for rows in verdicts.TABLES.values() for row in rows for case in row.cases.split()]


def check_case(case):
    for package in verdicts.packages_of(case):
        need(package)
    if case == "plugins.missing_sanitizer_runtime" and SANITIZERS:
        raise Skip("this build has the sanitizers' runtime")
    slow()

    answers = verdicts.answers_of(case)
    assert answers

    wrong = [answer for answer in answers if not answer.is_right]
    assert not wrong, "".join(f"\n{answer.question}:\n{answer.report}" for answer in wrong)


for case in CASES:
    globals()[f"test_{case.replace('.', ': ')}"] = functools.partial(check_case, case)

main()
