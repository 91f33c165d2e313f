#!/usr/bin/env python3
"""secant.record writes a run, which scan, diff and secant.compare read."""

import copy
from pathlib import Path

from harness import ROOT, main, need, refuses, report
from python_helpers import identity_with_gradient, raised, with_torch

QUIETLY = {"print_table": False, "raise_exception": False}


def with_record():
    """Writes a correct run as trusted.h5."""
    secant, torch = with_torch()
    models = need("small_models")
    model, x = models.decoder()
    secant.record("trusted.h5", model, x)
    return secant, torch, models, model, x


def test_scan_passes_masks_and_names_the_first_bad_tensor_of_the_run():
    secant, _, models, model, x = with_record()
    report("scan", "trusted.h5")

    secant.record("nan.h5", models.with_fault(model, "blocks.1.norm", lambda y: y.log()), x)
    assert report("scan", "nan.h5", verdict="fail")["first_bad"].endswith("blocks.1.norm/out/output")


def test_diff_passes_other_dtypes():
    secant, torch, _, model, x = with_record()

    for dtype in (torch.float64, torch.float16, torch.bfloat16):
        secant.record("other.h5", copy.deepcopy(model).to(dtype), x)
        report("diff", "trusted.h5", "other.h5")

    secant.record("other.h5", model, x, autocast=torch.bfloat16)
    report("diff", "trusted.h5", "other.h5")


def test_diff_names_the_first_module_that_diverges():
    secant, torch, models, model, x = with_record()
    faults = [
        ("forward", torch.float32, lambda y: y * 1.0001),
        ("forward", torch.bfloat16, lambda y: y * 1.1),
        ("backward", torch.float32, identity_with_gradient(torch, lambda g: g * 1.001)),
    ]

    for direction, dtype, change in faults:
        secant.record("wrong.h5", models.with_fault(model, "blocks.0.mlp.0", change, dtype), x)
        found = report("diff", "trusted.h5", "wrong.h5", verdict="fail")
        assert (found["module"], found["direction"]) == ("blocks.0.mlp.0", direction)


def test_diff_does_not_pass_records_of_other_inputs_or_models():
    secant, torch, _, model, x = with_record()

    secant.record("other.h5", model, x + 1)
    assert report("diff", "trusted.h5", "other.h5", verdict="fail")["first_bad"] == "(the model)/in/x"

    secant.record("other.h5", torch.nn.Tanh(), x)
    refuses("few tensors in common", "diff", "trusted.h5", "other.h5")


def test_compare_takes_a_record_as_its_candidate():
    secant, torch, models, model, x = with_record()
    assert secant.compare(model, "trusted.h5", **QUIETLY)

    secant.record("wrong.h5", models.with_fault(model, "blocks.1.mlp.3", lambda y: y * 1.05, torch.bfloat16), x)
    result = secant.compare(model, Path("wrong.h5"), **QUIETLY)
    assert result.module == "blocks.1.mlp.3" and not result.further


def test_a_record_that_cannot_be_written_or_read_says_why_and_loses_nothing():
    secant, torch, _, model, x = with_record()
    before = Path("trusted.h5").read_bytes()

    raised(TypeError, secant.record, "trusted.h5", torch.nn.Identity(), x.to(torch.complex64), backward=False)
    assert Path("trusted.h5").read_bytes() == before
    assert "nowhere" in str(raised(OSError, secant.record, "nowhere/run.h5", model, x))

    Path("cut.h5").write_bytes(before[: len(before) // 2])
    assert "cut.h5" in str(raised(OSError, secant.compare, model, "cut.h5"))


def test_a_record_of_format_1_is_still_a_candidate():
    secant, torch = with_torch()
    path = ROOT / "tests" / "frozen" / "record.h5"
    model = torch.nn.Sequential(torch.nn.Linear(4, 3), torch.nn.Tanh())
    model.load_state_dict({"0.weight": torch.linspace(-1, 1, 12).view(3, 4), "0.bias": torch.ones(3)})
    assert secant.compare(model, path, print_table=False)

    model[1] = torch.nn.Sigmoid()
    assert secant.compare(model, path, print_table=False, raise_exception=False).module == "1"


main()
