#!/usr/bin/env python3
"""Synthetic gradients (DNI, decoupled neural interfaces): what holds exactly, and that the modules learn."""

from harness import main, need, refuses, report, results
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
        ("copy", "local", "layers"),
        ("sentiment", "local", "layers"),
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
        ("text", "--dni", "local", "--parallel", "layers"),
        ("copy", "--dni", "aux", "--dni-feedback", 0.3, "--devices", "cpu:0,cpu:1"),
        ("sentiment", "--dni", "on", "--dni-feedback", 0.3, "--update-probability", 0.6, "--parallel", "layers"),
    ]

    for task, *more in cases:
        train(task, "whole.h5", *more, "--steps", 130)
        train(task, "resumed.h5", *more, "--steps", 57)
        report("train", "--resume", "resumed.h5", "--steps", 130)
        report("diff", "whole.h5", "resumed.h5")


def tensors_of(path):
    torch = need("torch")
    tensors = {}
    with need("h5py").File(path) as file:
        file.visititems(lambda name, item: tensors.update({name: item[()]}) if hasattr(item, "shape") else None)
    return {name: torch.from_numpy(values) for name, values in tensors.items() if values.dtype == "float64"}


def final_h(x, h, c, weight_ih, weight_hh, bias):
    for step_input in x:
        i, f, g, o = (step_input @ weight_ih.T + h @ weight_hh.T + bias).chunk(4, 1)
        c = f.sigmoid() * c + i.sigmoid() * g.tanh()
        h = o.sigmoid() * c.tanh()
    return h


def test_feedback_is_the_gradient_of_the_modules_error_through_the_window_before():
    """Under plain SGD, a step shows its gradient. That of the module's hidden layer gives the error's gradient at h."""
    rows = 9
    plain = ["--layers", 1, "--optimizer", "sgd", "--clip", 0, "--lr", 0.5, "--dni", "on", "--dni-hidden", 40]
    train("text", "start.h5", *plain, "--hidden", 16, "--dni-feedback", 1, "--steps", 6)
    for weight in (1, 3):
        report("train", "--resume", "start.h5", "--steps", 7, "--dni-feedback", weight, "--out", f"{weight}.h5")
    start, once, thrice = map(tensors_of, ("start.h5", "1.h5", "3.h5"))

    names = [f"params/lstm0/{name}" for name in ("weight_ih", "weight_hh", "bias")]
    weights = [start[name].requires_grad_() for name in names]
    h = final_h(*(start[f"state/lstm0/previous_{name}"] for name in ("input", "h", "c")), *weights)
    assert h.shape == (rows, 16)

    # The gradient of hidden_weight is (the gradient of the preactivation)^T h, and h has full rank.
    hidden_weight = start["dni/time0/hidden_weight"]
    hidden_gradient = (hidden_weight - once["dni/time0/hidden_weight"]) / 0.5
    h.backward((hidden_gradient @ h.detach().pinverse()).T @ hidden_weight)

    for name, weight in zip(names, weights, strict=True):
        feedback = (once[name] - thrice[name]) / (2 * 0.5)
        assert (feedback - weight.grad).norm() < 1e-5 * weight.grad.norm(), name


def test_the_previous_window_is_the_one_that_led_to_the_state():
    train("text", "a.h5", "--layers", 2, "--dni", "on", "--dni-feedback", 1, "--lr", 0)
    tensors = tensors_of("a.h5")
    for layer in ("lstm0", "lstm1"):
        window = [tensors[f"state/{layer}/previous_{name}"] for name in ("input", "h", "c")]
        weights = [tensors[f"params/{layer}/{name}"] for name in ("weight_ih", "weight_hh", "bias")]
        assert (final_h(*window, *weights) - tensors[f"state/{layer}/h"]).abs().max() < 1e-14


def test_feedback_that_is_turned_on_waits_for_a_window_to_go_back_through():
    train("text", "start.h5", "--dni", "on", "--optimizer", "sgd")
    report("train", "--resume", "start.h5", "--steps", 21, "--dni-feedback", 1, "--out", "next.h5")
    report("diff", "start.h5", "next.h5", "dni")

    report("train", "--resume", "next.h5", "--steps", 22)
    report("diff", "start.h5", "next.h5", "dni", verdict="fail")


def test_check_and_compare_verify_the_feedback():
    train("copy", "a.h5", "--layers", 2, "--dni", "aux", "--dni-feedback", 3)
    assert list(results("check", "a.h5")) == ["model", "time0", "time1"]
    report("compare", "ref", "cpu:0,cpu:1", "--resume", "a.h5", "--steps", 24)

    # The module's kernel has the layer's weights among its inputs.
    report("check", "a.h5", "--kernel", "time1", "--write-inputs", "inputs.h5")
    assert "params/lstm1/weight_hh" in results("ls", "inputs.h5")


def test_a_local_module_trains_its_layer_whatever_is_above():
    train("text", "two.h5", "--dni", "local", "--layers", 2)
    train("text", "three.h5", "--dni", "local", "--parallel", "layers", "--devices", "cpu:0,cpu:1")
    report("diff", "two.h5", "three.h5", "params/embedding", "params/lstm0", "dni/layer0")

    train("text", "start.h5", "--dni", "local", "--steps", 0)
    moved = results("diff", "start.h5", "three.h5", "params", "dni", verdict="fail")
    assert all(result["mismatches"] for result in moved.values())
    report("compare", "ref", "cpu:0,cpu:1", "--resume", "three.h5", "--steps", 23)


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
    refuses("between layers", "train", *flags("text", "--dni", "local", "--dni-at", "both"))
    refuses("needs DNI through time", "train", *flags("text", "--dni-feedback", 0.1))


main()
