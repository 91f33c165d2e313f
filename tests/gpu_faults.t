#!/usr/bin/env python3
"""The simulator catches what is planted in the GPU module, and the checker what is planted in a CUDA plug-in."""

from pathlib import Path

from harness import main, report, results, run, small_run
from simulator import planted, simulated, with_cudnn

LSTM = ["--device", "cuda:0", "--dtype", "f32", "--shape", "t=9,b=3,i=5,h=7"]


def test_a_removed_barrier():
    env = planted("lstm_cell.h", "__syncthreads();", "", "lstm.cu")
    report("check", "lstm", *LSTM, env=env, verdict="fail")
    env = planted("launch.h", "__syncthreads();", "", "dense.cu")
    report("check", "batch_norm", "--device", "cuda:0", env=env, verdict="fail")


def test_a_removed_event_wait():
    for wait in ("follow(input, recurrent_lane(l - 1));", "follow(recurrent, input_lane(l + 1));"):
        report("check", "lstm_stack2", *LSTM, env=planted("lstm.cu", wait, ";"), verdict="fail")


def test_a_removed_wait_between_gpus():
    words = small_run("--steps", 8, "--devices", "cuda:0,cuda:0")
    report("train", *words, "--out", "right.h5", env=simulated())
    report("train", *words, "--out", "wrong.h5", env=planted("all_reduce.cu", "follow(root, shares[d].stream);", ""))
    report("diff", "right.h5", "wrong.h5", "--atol", 1e-4, verdict="fail")


def test_a_pointer_from_the_wrong_device():
    copied = "copy(root->stream, term, shares[d].data, bytes);"
    env = planted("all_reduce.cu", copied, "term = static_cast<real *>(shares[d].data);")
    done = run("train", *small_run("--steps", 2, "--devices", "cuda:0,cuda:1"), env={**env, "SECANT_SIM_HIDE": "nccl"})
    assert done.returncode == 1 and "another GPU" in done.stderr and "illegal memory access" in done.stdout


def test_cudnns_rules():
    with_cudnn()
    words = ["check", "lstm", *LSTM, "--device", "cudnn:0"]
    report(*words, env=planted("cudnn_lstm.cu", "clear(p.stream, p.dweights, r.weight_bytes);", ""), verdict="fail")
    refused = run(
        *words, env=planted("cudnn_lstm.cu", "CUDNN_DATA_DOUBLE : CUDNN_DATA_FLOAT", "type : CUDNN_DATA_HALF")
    )
    assert refused.returncode == 3 and "cudnnSetRNNDescriptor_v8 gave CUDNN_STATUS_NOT_SUPPORTED" in refused.stdout


def plug_in(name, right="", wrong=""):
    report("new", name, "--cuda")
    text = Path(f"{name}.cu").read_text()
    assert right in text
    Path(f"{name}.cu").write_text(text.replace(right, wrong, 1))
    return f"{name}.cu"


def test_new_plug_ins_pass_with_the_runtime_alone():
    report("new", "cell", "--cuda", "--op", "lstm_lengths")
    env = simulated(hide="cublas")
    assert results("check", plug_in("own"), env=env)["own"]["device"] == "cuda:0"
    report("check", "cell.cu", "--shape", "t=4,b=3,i=2,h=5", "--device", "cuda:2", env=env)


def test_faults_in_plug_ins():
    faults = {
        "past": ("if (i < count) y[i] = x[i]", "if (i <= count) y[i] = x[i % count]", "overrun"),
        "wild": ("dx[i] = dy[i]", "dx[i + (count > 200 ? 1LL << 30 : 0)] = dy[i]", "crash"),
        "host": ("(const float *)call->dout[0].data", "(const float *)call->dout", "crash"),
        "large": ("blocks(count), THREADS,", "blocks(count), 2048,", "error"),
        "spoils": ("if (i < count) y[i] =", "if (i < count) y[i] = ((float *)x)[i] =", "input-modified"),
        "wrong": ("(1 - s)", "(1 + s)", "unknown"),
    }
    files = [plug_in(name, right, wrong) for name, (right, wrong, _) in faults.items()]
    found = results("check", *files, plug_in("after"), env=simulated(), verdict="fail")
    for name, (_, _, diagnosis) in faults.items():
        assert found[name].get("diagnosis") == diagnosis, found[name]
    assert "illegal memory access" in found["wild"]["message"] and found["after"]["verdict"] == "pass"


main()
