#!/usr/bin/env python3
"""Synthetic gradients: what holds exactly, and that they learn."""

from harness import main, refuses, report, results
from samples import flags


def train(task, out, *more):
    return report("train", *flags(task, "--dtype", "f64", "--steps", 20, *more, "--out", out))


def test_a_zero_module_gives_truncated_bptt():
    for task, kind in (("text", "on"), ("copy", "aux"), ("rows", "conditional"), ("sentiment", "on")):
        train(task, "plain.h5", "--clip", 0.1)
        train(task, "zero.h5", "--clip", 0.1, "--dni", kind, "--dni-lr", 0)
        report("diff", "plain.h5", "zero.h5", "params", "history")
        train(task, "live.h5", "--clip", 0.1, "--dni", kind)
        report("diff", "plain.h5", "live.h5", "params", verdict="fail")


def test_a_zero_module_between_layers_leaves_those_below_it_still():
    for task in ("images", "text"):
        for steps in (0, 5):
            train(task, f"{steps}.h5", "--dni", "on", "--dni-at", "layers", "--dni-lr", 0, "--steps", steps)
        moved = {
            name.split("/")[1]
            for name, r in results("diff", "0.h5", "5.h5", "params", verdict="fail").items()
            if r["mismatches"]
        }
        assert moved == {"head", "dense2" if task == "images" else "lstm2"}


def test_check_verifies_the_surrogate_and_each_module():
    cases = [
        ("text", "aux", "both"),
        ("sentiment", "conditional", "both"),
        ("copy", "on", "time"),
        ("images", "on", "layers"),
    ]
    for task, kind, where in cases:
        train(task, "a.h5", "--dni", kind, "--dni-at", where, "--layers", 2)
        modules = {"both": ["time0", "layer0", "time1"], "time": ["time0", "time1"], "layers": ["layer0"]}[where]
        assert list(results("check", "a.h5")) == ["model", *modules]
        report("check", "a.h5", "--dtype", "f32")


def test_resume_is_exact():
    cases = [
        ("repeat-copy", "--dni", "aux"),
        ("rows", "--dni", "on", "--label-noise", 0.2),
        ("sentiment", "--dni", "conditional", "--parallel", "layers"),
    ]
    for task, *more in (
        *cases,
        ("images", "--dni", "conditional", "--update-probability", 0.6, "--parallel", "layers"),
    ):
        train(task, "whole.h5", *more, "--steps", 130)
        train(task, "part.h5", *more, "--steps", 57)
        report("train", "--resume", "part.h5", "--steps", 130)
        report("diff", "whole.h5", "part.h5")


def test_layers_update_with_their_probability():
    def updates(*more):
        train("images", "a.h5", "--update-probability", 0.5, "--steps", 400, *more)
        return results("show", "a.h5", "optimizer/updates")["optimizer/updates"]["values"][:3]

    assert all(160 < count < 240 for count in updates("--dni", "on"))
    assert all(abs(count - mean) < 40 for count, mean in zip(updates(), (50, 100, 200), strict=True))


def test_fidelity():
    probe = ["--fidelity", "--fidelity-every", 3]
    whole = train("rows", "a.h5", "--unroll", 5, "--clip", 0.01, *probe)
    assert all(abs(whole[key] - 1) < 1e-9 for key in ("cosine", "norm_ratio", "sign_agreement", "truncated_cosine"))
    plain = train("text", "a.h5", *probe)
    assert plain["probes"] == 6 and abs(plain["cosine"] - plain["truncated_cosine"]) < 1e-9 and plain["cosine"] < 0.999
    train("text", "b.h5")
    report("diff", "a.h5", "b.h5")
    learnt = train("rows", "a.h5", "--layers", 1, "--steps", 600, "--dni", "conditional", "--dni-scale", 1, *probe)
    assert (
        learnt["cosine"] > learnt["truncated_cosine"] and learnt["sign_agreement"] > learnt["truncated_sign_agreement"]
    )


def test_what_does_not_go_together():
    refuses("needs labels", "train", *flags("copy", "--dni", "conditional"))
    refuses("has no time", "train", *flags("images", "--dni", "on", "--dni-at", "time"))
    refuses("--layers 2 or more", "train", *flags("images", "--dni", "on", "--layers", 1))
    refuses("through time", "train", *flags("images", "--dni", "aux"))


main()
