#!/usr/bin/env python3
"""The built-in kernels pass, on every tier that this machine can run."""

from harness import EVERYTHING, Skip, main, report, results, slow
from samples import TRAINED

WORST_RESOLUTION = {"f32": 1e-4, "f64": 1e-12}


def check_all(ops, recurrent_ops, *arguments, **options):
    """Checks some ops, and returns their results.

    The whole sweep of the recurrent ones is slow, so unless SECANT_TEST_ALL is set they keep t at 3 and h at 35. That
    gives whole vectors and a tail in any tier.
    """
    found = report("check", *sorted(set(ops) - set(recurrent_ops)), *arguments, **options)["results"]
    if recurrent_ops:
        fixed_sizes = [] if EVERYTHING else ["--shape", "h=35,t=3"]
        found += report("check", *recurrent_ops, *arguments, *fixed_sizes, **options)["results"]
    return found


def check_tier(tier):
    slow()
    if tier not in report("devices")["isa_tiers"].split():
        raise Skip(f"this machine cannot run {tier}")

    env = {"SECANT_ISA": tier, "SECANT_PRODUCTS": "own"}
    assert report("devices", env=env)["isa"] == tier

    found = check_all(TRAINED, ["lstm", "lstm_lengths"], "--device", "cpu", env=env)
    checked = {(result["name"], result["dtype"]) for result in found}
    assert checked >= {(op, dtype) for op in TRAINED for dtype in ("f32", "f64")}
    for result in found:
        assert result["verdict"] == "pass"
        assert result["resolution"] < WORST_RESOLUTION[result["dtype"]]


def test_baseline():
    check_tier("baseline")


def test_avx2():
    check_tier("avx2")


def test_avx512():
    check_tier("avx512")


def test_neon():
    check_tier("neon")


def test_the_whole_sweep_of_the_lstm():
    slow()
    report("check", "lstm", "--device", "cpu", "--dtype", "f32")
    report("check", "lstm_lengths", "--device", "cpu", "--dtype", "f64", "--shape", "h=13")


def test_products_through_the_blas():
    slow()
    report("check", "linear", "--device", "cpu", env={"SECANT_PRODUCTS": "blas"})
    report("check", "lstm", "--device", "cpu", "--shape", "h=70", env={"SECANT_PRODUCTS": "blas"})


def test_more_threads_than_cores():
    slow()
    for shape in ("t=3,b=33,i=300,h=40", "t=3,b=7,i=5,h=200"):
        report("check", "lstm_lengths", "--device", "cpu:0", "--threads", 5, "--shape", shape, "--values", "ordinary")


def test_an_input_with_few_distinct_rows():
    for shape in ("t=9,b=40,i=33,h=70", "t=5,b=2,i=1,h=3"):
        report("check", "lstm", "--device", "cpu", "--threads", 3, "--shape", shape, "--values", "repeated")


def test_the_references_pass_finite_differences():
    slow()
    ops = set(results("check", "--list"))
    found = check_all(ops, [op for op in ops if op.startswith(("lstm", "gru"))], "--device", "ref")
    assert {result["name"] for result in found} == ops


def test_the_fast_blas_supplies_the_products():
    assert "gslcblas" not in report("devices")["blas"]


main()
