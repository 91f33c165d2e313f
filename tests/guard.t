#!/usr/bin/env python3
"""With --guard, a NaN or an Inf is traced to the op that first made it, and the last good checkpoint is spared.

The faults are planted in small_run(), which has 5 batch rows, windows of 6 time steps, embeddings of 7 and 20 hidden
units.
"""

import shlex
from pathlib import Path

from emulation import emulated
from faulty_plugins import after_each_call, faulty_plugin
from harness import main, report, results, run, small_run

OVERFLOWING_SGD = ["--optimizer", "sgd", "--lr", 1e300]


def traced(*flags, **options):
    """Runs training that must stop at a value that is not finite, and returns the finding."""
    finding = results("train", *small_run("--steps", 20, *flags), verdict="fail", **options)["train"]

    assert finding["diagnosis"] == "nonfinite"
    assert "its inputs: " in finding["message"]
    assert Path(finding["saved"]).exists()
    return finding


def place_of(finding):
    return tuple(finding[key] for key in ("step", "layer", "op", "pass", "tensor", "index"))


def faulty(op, function, code):
    """Returns the flags that replace an op with a plug-in, which runs the C `code` after each call of `function`."""
    return ["--plugin", faulty_plugin(f"faulty_{op}", op, *after_each_call(function, code))]


def test_an_overflow_in_the_forward_pass():
    """exp(100) in a step's embedding only saturates the gates above it, so the loss stays finite."""
    code = "if (calls == 6) ((real *)c->out[0].data)[17 * 7 + 2] = exp(100.f);"
    finding = traced(*faulty("embedding", "forward", code), "--out", "model.h5", "--save-every", 1)

    assert place_of(finding) == (6, "embedding", "embedding", "forward", "y", [17, 2])
    assert finding["time_step"] == 3
    assert "1 +Inf" in finding["message"]
    assert "replay of the step is finite" in finding["message"]
    assert run(*shlex.split(finding["replay"])[1:]).returncode == 1

    assert report("train", "--resume", "model.h5", "--steps", 5)["steps"] == 5
    report("scan", "model.h5")


def test_a_nan_in_one_replicas_backward_pass():
    """Only replica 1 has 2 batch rows, and only the lowest layer has 7 inputs."""
    code = "if (calls >= 8 && c->in[0].shape[1] == 2 && c->in[0].shape[2] == 7) ((real *)c->din[5].data)[9] = NAN;"
    finding = traced(*faulty("lstm", "backward", code), "--layers", 2, "--devices", "cpu:0,cpu:1")

    assert place_of(finding) == (4, "lstm0", "lstm", "backward", "bias", [9])
    assert finding["replica"] == 1


def test_with_layers_on_devices():
    code = "if (calls >= 5 && c->in[0].shape[2] == 20) ((real *)c->out[0].data)[300] = NAN;"
    pipelined = ["--layers", 2, "--devices", "cpu:0,cpu:1", "--parallel", "layers", "--dni", "on"]
    finding = traced(*faulty("lstm", "forward", code), *pipelined)

    assert place_of(finding) == (5, "lstm1", "lstm", "forward", "y", [3, 0, 0])
    assert finding["time_step"] == 3


def test_in_one_span_of_a_wavefront():
    """Each step has three calls of the upper layer, of 1, 2 and 3 time steps."""
    wavefront = ["--layers", 2, "--devices", "cpu:0,cpu:1", "--parallel", "layers", "--spans", 3]
    in_upper_layer = "static int upper; upper += c->in[0].shape[2] == 20; if (c->in[0].shape[2] == 20 && upper >= 9)"
    finding = traced(*faulty("lstm", "forward", f"{in_upper_layer} ((real *)c->out[0].data)[100] = NAN;"), *wavefront)

    assert place_of(finding) == (3, "lstm1", "lstm", "forward", "y", [1, 0, 0])
    assert finding["time_step"] == 4


def test_a_pipeline_reports_no_loss_for_the_step_that_failed():
    """A pipeline has counted a step before it sees that step's loss."""
    pipelined = ["--layers", 2, "--devices", "cpu:0,cpu:1", "--parallel", "layers", "--dni", "on"]
    code = "if (calls >= 5 && c->in[0].shape[2] == 20) ((real *)c->out[0].data)[300] = NAN;"
    training = small_run(*faulty("lstm", "forward", code), *pipelined)

    before = report("train", *training, "--steps", 4, verdict=None)  # its validation meets the fault
    failed = report("train", *training, "--steps", 20, verdict="fail")
    assert failed["loss_curve"] == before["loss_curve"]
    assert failed["train_loss"] == before["train_loss"]


def test_an_update_that_overflows():
    finding = traced(*OVERFLOWING_SGD)
    assert place_of(finding)[:3] == (1, "embedding", "sgd")
    assert "which was not applied" in finding["message"]

    # The macro also shows that flags after -- reach the compiler.
    code = "if (step_is_3(c)) ((real *)c->out[2].data)[1] = INFINITY;"
    finding = traced(*faulty("adam", "forward", code), "--", '-Dstep_is_3(c)=(secant_attr(c, "step") == 3)')
    assert place_of(finding) == (3, "embedding", "adam", "forward", "v", [1])


def test_in_the_carried_state():
    finding = traced(*faulty("lstm", "forward", "if (calls == 5) ((real *)c->out[2].data)[21] = INFINITY;"))
    assert place_of(finding) == (5, "lstm0", "lstm", "forward", "cn", [1, 1])


def test_in_a_clip():
    finding = traced(*faulty("clip", "forward", "if (calls == 8) *(real *)c->out[0].data = NAN;"))
    assert place_of(finding) == (3, "lstm0", "clip", "forward", "grad", [0])


def test_a_true_overflow_is_not_blamed_on_the_kernel():
    finding = traced("--optimizer", "sgd", "--lr", 3e38, "--clip", 0)
    assert finding["step"] > 1
    assert "no fault of the kernel" in finding["message"]


def test_a_legal_minus_infinity_passes_and_a_fully_masked_row_does_not():
    """The head masks the last symbol. Only the validation text has that one, so it is no target in training."""
    Path("valid.txt").write_text("line 1 says 1 and ends.\n" * 9 + "~")
    code = """real *logits = c->out[0].data;
        const int64_t rows = c->out[0].shape[0];
        const int64_t symbols = c->out[0].shape[1];
        if (calls < 10)
            for (int64_t n = 0; n < rows; n++) logits[n * symbols + symbols - 1] = -INFINITY;
        if (calls == CALL_THAT_MASKS_A_ROW)
            for (int64_t v = 0; v < symbols; v++) logits[11 * symbols + v] = -INFINITY;"""
    masking = ["--valid", "valid.txt", *faulty("linear", "forward", code)]

    report("train", *small_run("--steps", 20, *masking, "--", "-DCALL_THAT_MASKS_A_ROW=0"))

    finding = traced(*masking, "--", "-DCALL_THAT_MASKS_A_ROW=4")
    assert place_of(finding) == (4, "loss", "cross_entropy", "forward", "loss", [11])
    assert "head made logits of -Inf" in finding["message"]


def test_it_can_be_turned_off():
    finding = results("train", *small_run("--steps", 9, *OVERFLOWING_SGD, "--guard", "off"), verdict="fail")["train"]
    assert "validation loss" in finding["message"]


def test_emulated_on_a_gpu_and_in_a_fused_kernel():
    on_gpu = ["--layers", 3, "--devices", "cuda:0"]

    finding = traced(*on_gpu, *OVERFLOWING_SGD, env=emulated())
    assert place_of(finding)[:3] == (1, "embedding", "sgd")

    # The head's gradient is finite, but so large that the LSTM's overflows.
    code = "for (int k = 0; k < 600; k++) ((real *)c->din[0].data)[k] = 3e38f;"
    finding = traced(*on_gpu, *faulty("linear", "backward", code), env=emulated())
    assert place_of(finding)[:4] == (1, "lstm2", "lstm_stack3", "backward")


main()
