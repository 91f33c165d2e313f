#!/usr/bin/env python3
"""In every build of the zoo, each correct kernel passes, and each faulty one fails with its tensor and diagnosis."""

import importlib
import re
import sys
from pathlib import Path

from harness import EVERYTHING, ROOT, main, report

sys.path.insert(0, str(ROOT / "checks" / "bench"))
zoo = importlib.import_module("zoo")

SEED = 1
MOST_REPEATS = 6  # of an OCCASIONAL_MISS; at one miss in ten, seven in a row come once in ten million runs


def complaint(check, result):
    """Returns what is wrong with the result of a check, or None if it is what the zoo says."""
    kernel = check.kernel
    finding = zoo.finding_of(result)
    failed = result["verdict"] == "fail"

    if kernel.is_correct:
        wanted = "pass"
        is_as_wanted = result["verdict"] == "pass"
    elif check.seed in kernel.known_misses:
        miss = kernel.known_misses[check.seed]
        wanted = f"fail [{miss.tensor}] {miss.diagnosis}, as its KNOWN_MISS says"
        is_as_wanted = failed and finding == miss
    else:
        wanted = f"fail [{'|'.join(kernel.tensors)}] {'|'.join(kernel.diagnoses)}"
        is_as_wanted = failed and kernel.is_described_by(finding)

    if is_as_wanted:
        return None
    return f"{check}: got {result['verdict']} [{finding.tensor}] {finding.diagnosis}; expected {wanted}"


def repeated_while_misnamed(check, result):
    """Repeats the check of an OCCASIONAL_MISS while only its diagnosis is wrong, and returns the last result."""
    kernel = check.kernel
    for _ in range(MOST_REPEATS if kernel.is_missed_occasionally else 0):
        finding = zoo.finding_of(result)
        is_caught = result["verdict"] == "fail" and finding.tensor in kernel.tensors
        if not is_caught or kernel.is_described_by(finding):
            break
        result = zoo.run_check(check)
    return result


def more_flags(kernel):
    """Returns the flags that narrow a kernel's sweep, of which there are none if SECANT_TEST_ALL is set.

    Only the kernels that are about the sizes of real models get those. Finite differences take over a minute to sweep
    the shapes of the correct LSTMs, so the suite does that in f32 alone.
    """
    if EVERYTHING or kernel.library.stem == "model_sizes":
        return []

    is_correct_lstm = kernel.is_correct and kernel.name.startswith("lstm_")
    if is_correct_lstm and kernel.build == "f64, no reference":
        return ["--quick", "--shape", "t=5,b=3,i=5,h=9"]
    return ["--quick"]


def check_builds(*builds):
    """Checks every kernel of these builds at SEED, and at the seeds of its known misses."""
    kernels = zoo.compile_zoo(Path.cwd(), builds=builds)
    assert {kernel.is_correct for kernel in kernels} == {True, False}

    checks = []
    for kernel in kernels:
        seeds = sorted({SEED, *kernel.known_misses})
        checks += [zoo.Check(kernel, seed, more_flags(kernel)) for seed in seeds]

    complaints = [complaint(check, repeated_while_misnamed(check, result)) for check, result in zoo.run_checks(checks)]
    assert not any(complaints), "".join(f"\n{line}" for line in complaints if line)


def test_f32_with_references():
    check_builds("f32")


def test_f32_by_finite_differences_alone():
    check_builds("f32, no reference")


def test_f64_with_references():
    check_builds("f64")


def test_f64_by_finite_differences_alone():
    check_builds("f64, no reference")


def test_bf16_and_f16():
    check_builds("bf16", "f16")


def test_attention_that_flushes_its_probabilities_passes():
    flags = ["--kernel", "attention_flash", "--values", "saturating", "--shape", "b=17,t=17,d=17,s=33"]
    report("check", zoo.ZOO / "attention.c", *flags, "--", "-DFLUSH_TO_ZERO")


def test_every_entry_of_the_zoo_is_read():
    """The entries are read by a pattern, so a variant or a known miss that is written another way would go untested."""
    for source in sorted(zoo.ZOO.glob("*.c")):
        text = source.read_text()
        names = [name for _, name, _, _ in zoo.ENTRY.findall(text)]
        variants = re.search(r"typedef enum {(.*?)} \w+_variant;", text, re.DOTALL)[1]
        assert sorted(names) == sorted(re.findall(r"^    (\w+)", variants, re.MULTILINE)), source.name

        misses = zoo.KNOWN_MISS.findall(text)
        assert len(misses) == text.count("KNOWN_MISS("), source.name
        for name, builds, *_ in misses:
            assert set(builds.split("|")) <= set(zoo.builds_of(source)), name


main()
