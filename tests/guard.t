#!/usr/bin/env python3
"""The NaN guard names the first op that made the value, and spares the last good checkpoint."""

import shlex
from pathlib import Path

from harness import main, report, results, run, small_run
from simulator import simulated
from stand_ins import ending, stand_in


def caught(*words, **more):
    found = results("train", *small_run("--steps", 20, *words), verdict="fail", **more)["train"]
    assert found["diagnosis"] == "nonfinite" and "its inputs: " in found["message"] and Path(found["saved"]).exists()
    return found


def where(found):
    return found["step"], found["layer"], found["op"], found["pass"], found["tensor"], found["index"]


def test_an_overflow_in_the_forward_pass():
    """exp(100) in a step's embedding only saturates the gates above it, so the loss stays finite."""
    overflows = stand_in(
        "a", "embedding", *ending("forward", "if (calls == 6) ((real *)c->out[0].data)[17 * 7 + 2] = exp(100.f);")
    )
    found = caught("--plugin", overflows, "--out", "model.h5", "--save-every", 1)
    assert where(found) == (6, "embedding", "embedding", "forward", "y", [17, 2]) and found["time_step"] == 3
    assert "1 +Inf" in found["message"] and "replay of the step is finite" in found["message"]
    assert run(*shlex.split(found["replay"])[1:]).returncode == 1
    assert report("train", "--resume", "model.h5", "--steps", 5)["steps"] == 5
    report("scan", "model.h5")


def test_a_nan_in_one_replicas_backward_pass():
    code = "if (calls >= 8 && c->in[0].shape[1] == 2 && c->in[0].shape[2] == 7) ((real *)c->din[5].data)[9] = NAN;"
    spoils = stand_in("a", "lstm", *ending("backward", code))
    found = caught("--plugin", spoils, "--layers", 2, "--devices", "cpu:0,cpu:1")
    assert where(found) == (4, "lstm0", "lstm", "backward", "bias", [9]) and found["replica"] == 1


def test_with_layers_on_devices():
    spoils = stand_in(
        "a",
        "lstm",
        *ending("forward", "if (calls >= 5 && c->in[0].shape[2] == 20) ((real *)c->out[0].data)[300] = NAN;"),
    )
    found = caught("--plugin", spoils, "--layers", 2, "--devices", "cpu:0,cpu:1", "--parallel", "layers", "--dni", "on")
    assert where(found) == (5, "lstm1", "lstm", "forward", "y", [3, 0, 0]) and found["time_step"] == 3


def test_an_update_that_overflows():
    found = caught("--optimizer", "sgd", "--lr", 1e300)
    assert where(found)[:3] == (1, "embedding", "sgd") and "which was not applied" in found["message"]
    spoils = stand_in("a", "adam", *ending("forward", "if (step_is_3(c)) ((real *)c->out[2].data)[1] = INFINITY;"))
    found = caught("--plugin", spoils, "--", '-Dstep_is_3(c)=(secant_attr(c, "step") == 3)')
    assert where(found) == (3, "embedding", "adam", "forward", "v", [1])


def test_in_the_carried_state_and_in_a_clip():
    state = stand_in("a", "lstm", *ending("forward", "if (calls == 5) ((real *)c->out[2].data)[21] = INFINITY;"))
    assert where(caught("--plugin", state)) == (5, "lstm0", "lstm", "forward", "cn", [1, 1])
    clip = stand_in("b", "clip", *ending("forward", "if (calls == 8) *(real *)c->out[0].data = NAN;"))
    assert where(caught("--plugin", clip)) == (3, "lstm0", "clip", "forward", "grad", [0])


def test_a_true_overflow_is_not_blamed_on_the_kernel():
    found = caught("--optimizer", "sgd", "--lr", 3e38, "--clip", 0)
    assert found["step"] > 1 and "no fault of the kernel" in found["message"]


def test_a_legal_minus_infinity_passes_and_a_fully_masked_row_does_not():
    """No target is a symbol that only the validation text has."""
    Path("valid.txt").write_text("line 1 says 1 and ends.\n" * 9 + "~")
    code = """const int64_t V = c->out[0].shape[1];
        for (int64_t n = 0; calls < 10 && n < c->out[0].shape[0]; n++)
            ((real *)c->out[0].data)[n * V + V - 1] = -INFINITY;
        for (int64_t v = 0; calls == ALL && v < V; v++) ((real *)c->out[0].data)[11 * V + v] = -INFINITY;"""
    masks = ["--valid", "valid.txt", "--plugin", stand_in("a", "linear", *ending("forward", code)), "--"]
    report("train", *small_run("--steps", 20, *masks, "-DALL=0"))
    found = caught(*masks, "-DALL=4")
    assert (
        where(found) == (4, "loss", "cross_entropy", "forward", "loss", [11])
        and "head made logits of -Inf" in found["message"]
    )


def test_it_can_be_turned_off():
    found = results(
        "train", *small_run("--steps", 9, "--optimizer", "sgd", "--lr", 1e300, "--guard", "off"), verdict="fail"
    )
    assert "validation loss" in found["train"]["message"]


def test_simulated_on_a_gpu_and_in_a_fused_kernel():
    on_gpu = ["--layers", 3, "--devices", "cuda:0"]
    assert where(caught(*on_gpu, "--optimizer", "sgd", "--lr", 1e300, env=simulated()))[:3] == (1, "embedding", "sgd")
    huge = stand_in(
        "a", "linear", *ending("backward", "for (int k = 0; k < 600; k++) ((real *)c->din[0].data)[k] = 3e38f;")
    )
    found = caught(*on_gpu, "--plugin", huge, env=simulated())
    assert where(found)[:4] == (1, "lstm2", "lstm_stack3", "backward")


main()
