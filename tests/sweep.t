#!/usr/bin/env python3
"""Where the sweep goes: its values, its large cases, and how it goes on after a failure.

tests/zoo.t has the faults that need the sizes of real models.
"""

import os
import pty
import shlex
import subprocess
from pathlib import Path

from harness import ROOT, SECANT, capped, main, refuses, report, run, slow

SOURCE = ROOT / "tests" / "swept_kernels.c"
LIBRARY = "./kernels.so"


def build():
    if not Path(LIBRARY).exists():
        subprocess.run(
            ["cc", "-O1", "-shared", "-fPIC", f"-I{ROOT}/src/include", SOURCE, "-lm", "-o", LIBRARY], check=True
        )
    return LIBRARY


def check(kernel, *flags, **options):
    return report("check", build(), "--kernel", kernel, *flags, **options)["results"][0]


def failure(kernel, *flags, **options):
    return check(kernel, *flags, verdict="fail", **options)


def faults_of(result):
    return [(fault["tensor"], fault["diagnosis"]) for fault in [result, *result["further"]]]


def test_the_default_sweep_says_that_it_covered_the_sizes_of_models():
    slow()
    result = check("softmax", whole_sweep=True)
    assert min(result["covered"].values()) > 65536
    assert result["largest_tensor"] > 2**20
    assert "warning" not in result
    assert check("softmax", whole_sweep=True) == result
    assert check("softmax")["largest_tensor"] < 2**20

    text = run("check", LIBRARY, "--kernel", "softmax", "--shape", "n=3,d=5").stdout
    assert "covered: n up to 3, d up to 5, and a tensor of 15 elements" in text


def test_masked_logits_fail_if_declared_and_otherwise_give_a_warning():
    assert "declare :logits" in check("masked_start")["warning"]
    assert "--values masked" in failure("masked_start_declared")["replay"]
    assert "warning" not in check("masked_start", "--values", "-masked")


def test_an_empty_sequence_fails_if_the_signature_or_the_reference_takes_one():
    check("mean")
    assert "warning" not in check("never_empty")
    assert "a length of 0" in check("empty_undefined")["warning"]
    for kernel in ("empty_declared", "empty_in_reference"):
        assert "--values empty" in failure(kernel)["replay"]


def test_upstream_gradients_are_tiny_and_scaled():
    slow()
    check("affine")
    assert "--values tiny-grad" in failure("drops")["replay"]
    assert "--values scaled-grad" in failure("clamps")["replay"]


def test_values_take_a_list_and_exclusions():
    slow()
    check("drops", "--values", "-tiny-grad,-large")
    check("drops", "--values", "ordinary,scaled-grad")
    failure("drops", "--values", "ordinary,tiny-grad")
    assert check("affine", "--values", "ordinary")["cases"] < check("affine", "--values", "ordinary,ties")["cases"]
    refuses("huge", "check", LIBRARY, "--values", "ordinary,huge")


def test_a_result_that_shares_a_buffer():
    check("two_steps")
    result = failure("two_steps_over_output")
    assert (result["tensor"], result["diagnosis"]) == ("x", "aliasing")
    assert "grad/x=y" in result["message"]


def test_only_what_is_declared_may_be_overwritten():
    check("mutates")
    result = failure("mutates_more")
    assert (result["tensor"], result["diagnosis"]) == ("y", "input-modified")


def test_one_gradient_accumulates():
    check("accumulates")
    assert faults_of(failure("does_not_accumulate")) == [("weight", "accumulation")]


def test_each_distinct_fault_is_reported():
    result = failure("four_faults", whole_sweep=True)
    assert faults_of(result)[:2] == [("y", "input-modified"), ("y", "unknown")]
    assert sorted(faults_of(result)[2:]) == [("bias", "scale"), ("x", "sign")]
    assert run(*shlex.split(result["further"][2]["replay"])[1:]).returncode == 1
    assert run("check", LIBRARY, "--kernel", "four_faults", whole_sweep=True).stdout.count("also at") == 3

    assert faults_of(failure("four_faults")) == [("y", "input-modified")]
    assert failure("only_forward", whole_sweep=True)["further"] == []


def test_a_fault_at_extreme_values_hides_none_on_ordinary_ones():
    slow()
    assert "--values" in failure("low_start")["replay"]

    result = failure("low_start", whole_sweep=True)
    assert "--values" not in result["replay"]
    assert [(fault["tensor"], fault["values"]) for fault in result["further"]] == [("y", "large")]


def test_logits_never_become_positive_infinity():
    check("refuses_inf")


def test_a_budget_goes_on_to_further_cases():
    """Only that there are more cases is asserted, since their number depends on the machine."""
    slow()
    flags = ["--shape", "n=2", "--values", "ordinary"]
    assert check("add_place", *flags, "--budget", 2)["cases"] > check("add_place", *flags)["cases"]

    check("overruns", "--shape", "d=1001")
    assert failure("overruns", "--shape", "d=1001", "--budget", 600)["diagnosis"] == "overrun"


def test_a_large_case_takes_little_more_memory_than_its_tensors():
    """At 128 bytes for each element, this shape would need 4 GiB."""
    slow()
    flags = ["--shape", "n=4099,d=4096", "--values", "ordinary"]
    check("affine", *flags, preexec_fn=capped)

    result = failure("wraps", *flags, preexec_fn=capped)
    assert result["tensor"] == "y"
    assert result["index"][0] >= 1024


def test_a_weights_gradient_has_the_last_rows_of_a_large_case():
    assert failure("short_sum", "--shape", "n=1025,d=1024", "--values", "ordinary")["tensor"] == "weight"


def test_a_weights_gradient_has_each_row_of_a_large_case():
    slow()
    assert failure("loses_row", "--shape", "n=1025,d=512", "--values", "ordinary")["tensor"] == "weight"


def test_a_reference_that_treats_late_rows_otherwise_is_not_taken_for_independent():
    assert failure("forgets_late_rows", "--shape", "n=4000,d=64", "--values", "ordinary")["index"][0] >= 2048


def test_rows_that_depend_on_their_place_are_not_taken_for_independent():
    check("add_place", "--shape", "n=200000,d=2", "--values", "ordinary")


def test_only_a_terminal_shows_progress():
    command = [SECANT, "check", build(), "--kernel", "mean", "--quick"]
    assert subprocess.run(command, capture_output=True, check=True).stderr == b""

    screen, terminal = pty.openpty()
    subprocess.run(command, stdout=subprocess.DEVNULL, stderr=terminal, check=True)
    shown = os.read(screen, 1 << 16).decode()
    assert "0%  mean  f32  b=5 t=19" in shown
    assert shown.endswith("\r\033[K")


main()
