#!/usr/bin/env python3
"""The emulator catches what is planted in the GPU module, and the checker what is planted in a CUDA plug-in."""

from pathlib import Path

from emulation import emulated, planted, with_cudnn
from harness import main, report, results, run, small_run

SMALL_LSTM = ["--device", "cuda:0", "--dtype", "f32", "--shape", "t=9,b=3,i=5,h=7"]


def test_a_removed_barrier():
    env = planted("transpose.h", "__syncthreads();", "", unit="lstm/schedule.cu")
    found = results("check", "lstm", *SMALL_LSTM, env=env, verdict="fail")["lstm"]
    assert found["diagnosis"] == "race"
    assert all("transpose.h:" in line for line in found["lines"])

    env = planted("launch.h", "__syncthreads(); /* all partial sums are written */", "", unit="dense.cu")
    found = results("check", "batch_norm", "--device", "cuda:0", env=env, verdict="fail")["batch_norm"]
    assert found["diagnosis"] == "race"


def test_a_removed_event_wait():
    for_layer_below = "make_wait(input, plan.recurrent_stream(layer - 1));"
    for_layer_above = "make_wait(recurrent, plan.input_stream(layer + 1));"
    for wait in (for_layer_below, for_layer_above):
        report("check", "lstm_stack2", *SMALL_LSTM, env=planted("lstm/schedule.cu", wait, ";"), verdict="fail")


def test_a_removed_wait_between_gpus():
    arguments = small_run("--steps", 8, "--devices", "cuda:0,cuda:0")
    without_wait = planted("sum/peer_sum.cu", "make_wait(root, shares[d].stream);", "")

    report("train", *arguments, "--out", "right.h5", env=emulated())
    report("train", *arguments, "--out", "wrong.h5", env=without_wait)
    report("diff", "right.h5", "wrong.h5", "--atol", 1e-4, verdict="fail")


def test_a_pointer_from_the_wrong_device():
    copy = "copy_bytes(root->stream, term, shares[d].data, bytes);"
    env = planted("sum/peer_sum.cu", copy, "term = static_cast<real *>(shares[d].data);")

    done = run("train", *small_run("--steps", 2, "--devices", "cuda:0,cuda:1"), env={**env, "SECANT_SIM_HIDE": "nccl"})
    assert done.returncode == 1
    assert "that memory is on another GPU" in done.stdout
    assert "peer_sum.cu:" in done.stdout


def test_cudnns_rules():
    with_cudnn()  # skips if there is none
    arguments = ["check", "lstm", *SMALL_LSTM, "--device", "cudnn:0"]

    uncleared = planted("cudnn/lstm.cu", "clear_bytes(pass.stream, pass.dweights, network.weight_bytes);", "")
    report(*arguments, env=uncleared, verdict="fail")

    f32_in_half_precision = planted(
        "cudnn/network.cu", "CUDNN_DATA_DOUBLE : CUDNN_DATA_FLOAT", "type : CUDNN_DATA_HALF"
    )
    refused = run(*arguments, env=f32_in_half_precision)
    assert refused.returncode == 3
    assert "cudnnSetRNNDescriptor_v8 gave CUDNN_STATUS_NOT_SUPPORTED" in refused.stdout


def new_plug_in(name, right="", wrong=""):
    """Has `secant new` write a CUDA plug-in, replaces the text `right` in it, and returns the file's name."""
    report("new", name, "--cuda")
    source = Path(f"{name}.cu")
    text = source.read_text()
    assert right in text

    source.write_text(text.replace(right, wrong, 1))
    return source.name


def test_new_plug_ins_pass_with_the_runtime_alone():
    report("new", "cell", "--cuda", "--op", "lstm_lengths")
    env = emulated(hide="cublas")
    assert results("check", new_plug_in("own"), env=env)["own"]["device"] == "cuda:0"
    report("check", "cell.cu", "--shape", "t=4,b=3,i=2,h=5", "--device", "cuda:2", env=env)


def test_faults_in_plug_ins():
    # For each plug-in: the right text, the wrong one, and the diagnosis.
    faults = {
        "past": ("if (i < count) y[i] = x[i]", "if (i <= count) y[i] = x[i % count]", "overrun"),
        "wild": ("dx[i] = dy[i]", "dx[i + (count > 200 ? 1LL << 30 : 0)] = dy[i]", "overrun"),
        "host": ("(const float *)call->dout[0].data", "(const float *)call->dout", "crash"),
        "large": ("blocks(count), THREADS,", "blocks(count), 2048,", "error"),
        "spoils": ("if (i < count) y[i] =", "if (i < count) y[i] = ((float *)x)[i] =", "input-modified"),
        "wrong": ("(1 - s)", "(1 + s)", "unknown"),
    }
    files = [new_plug_in(name, right, wrong) for name, (right, wrong, _) in faults.items()]

    # The right one comes last, to show that the checker recovers from the faults.
    found = results("check", *files, new_plug_in("after"), "--budget", 1, env=emulated(), verdict="fail")
    for name, (_, _, diagnosis) in faults.items():
        assert found[name].get("diagnosis") == diagnosis, found[name]
    assert "past the end of the gradient of x at wild.cu:" in found["wild"]["message"]
    assert found["after"]["verdict"] == "pass"


main()
