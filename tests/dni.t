#!/usr/bin/env python3
"""Synthetic gradients (DNI, decoupled neural interfaces): what holds exactly, and that the modules learn."""

from harness import main, refuses, report, results
from samples import flags


def train(task, out, *more):
    return report("train", *flags(task, "--dtype", "f64", "--steps", 20, *more, "--out", out))


def test_a_zero_module_gives_truncated_bptt():
    """A module starts by predicting zero, and with --dni-lr 0 it stays so."""
    for task, kind in (("text", "on"), ("copy", "aux"), ("rows", "conditional"), ("sentiment", "on")):
        train(task, "truncated.h5", "--clip", 0.1)

        train(task, "zero.h5", "--clip", 0.1, "--dni", kind, "--dni-lr", 0)
        report("diff", "truncated.h5", "zero.h5", "params", "history")

        train(task, "learning.h5", "--clip", 0.1, "--dni", kind)
        report("diff", "truncated.h5", "learning.h5", "params", verdict="fail")


def test_a_zero_module_between_layers_leaves_those_below_it_still():
    for task, top_layer in (("images", "dense2"), ("text", "lstm2")):
        for steps in (0, 5):
            train(task, f"{steps}.h5", "--dni", "on", "--dni-at", "layers", "--dni-lr", 0, "--steps", steps)

        differences = results("diff", "0.h5", "5.h5", "params", verdict="fail")
        moved = {name.split("/")[1] for name, result in differences.items() if result["mismatches"]}
        assert moved == {"head", top_layer}


def test_check_verifies_the_surrogate_and_each_module():
    modules_at = {"both": ["time0", "layer0", "time1"], "time": ["time0", "time1"], "layers": ["layer0"]}
    cases = [
        ("text", "aux", "both"),
        ("sentiment", "conditional", "both"),
        ("copy", "on", "time"),
        ("images", "on", "layers"),
    ]

    for task, kind, place in cases:
        train(task, "a.h5", "--dni", kind, "--dni-at", place, "--layers", 2)
        assert list(results("check", "a.h5")) == ["model", *modules_at[place]]
        report("check", "a.h5", "--dtype", "f32")


def test_resume_is_exact():
    cases = [
        ("repeat-copy", "--dni", "aux"),
        ("rows", "--dni", "on", "--label-noise", 0.2),
        ("sentiment", "--dni", "conditional", "--parallel", "layers"),
        ("images", "--dni", "conditional", "--update-probability", 0.6, "--parallel", "layers"),
    ]

    for task, *more in cases:
        train(task, "whole.h5", *more, "--steps", 130)
        train(task, "resumed.h5", *more, "--steps", 57)
        report("train", "--resume", "resumed.h5", "--steps", 130)
        report("diff", "whole.h5", "resumed.h5")


def test_layers_update_with_their_probability():
    def updates_of_each_layer(*more):
        train("images", "a.h5", "--update-probability", 0.5, "--steps", 400, *more)
        return results("show", "a.h5", "optimizer/updates")["optimizer/updates"]["values"][:3]

    for count in updates_of_each_layer("--dni", "on"):
        assert 160 < count < 240

    # Without DNI, a layer has a gradient only if all layers above it ran too.
    for count, mean in zip(updates_of_each_layer(), (50, 100, 200), strict=True):
        assert abs(count - mean) < 40


PROBING = ["--fidelity", "--fidelity-every", 3]


def test_fidelity_is_perfect_if_a_window_holds_a_whole_sequence():
    fidelity = train("rows", "a.h5", "--unroll", 5, "--clip", 0.01, *PROBING)
    for key in ("cosine", "norm_ratio", "sign_agreement", "truncated_cosine"):
        assert abs(fidelity[key] - 1) < 1e-9, key


def test_fidelity_without_dni_is_that_of_truncation_and_leaves_training_alone():
    fidelity = train("text", "probed.h5", *PROBING)
    assert fidelity["probes"] == 6
    assert abs(fidelity["cosine"] - fidelity["truncated_cosine"]) < 1e-9
    assert fidelity["cosine"] < 0.999

    train("text", "unprobed.h5")
    report("diff", "probed.h5", "unprobed.h5")


def test_fidelity_of_a_trained_module_beats_truncation():
    fidelity = train("rows", "a.h5", "--layers", 1, "--steps", 600, "--dni", "conditional", "--dni-scale", 1, *PROBING)
    assert fidelity["cosine"] > fidelity["truncated_cosine"]
    assert fidelity["sign_agreement"] > fidelity["truncated_sign_agreement"]


def test_what_does_not_go_together():
    refuses("needs labels", "train", *flags("copy", "--dni", "conditional"))
    refuses("has no time", "train", *flags("images", "--dni", "on", "--dni-at", "time"))
    refuses("--layers 2 or more", "train", *flags("images", "--dni", "on", "--layers", 1))
    refuses("through time", "train", *flags("images", "--dni", "aux"))


main()
