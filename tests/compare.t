#!/usr/bin/env python3
"""`secant compare` and `train --verify-every` trace a planted fault to its step and op, and raise no false alarm.

The faults are planted in small_run(), which has 5 batch rows, windows of 6 time steps and 20 hidden units.
"""

import shlex

from emulation import emulated, planted, with_cudnn
from faulty_plugins import after_each_call, faulty_plugin
from harness import data, main, refuses, report, run, slow, small_run
from samples import flags


def only_failure(*arguments, **options):
    """Runs a command that must fail, and returns its one failing result."""
    all_results = report(*arguments, verdict="fail", **options)["results"]
    (failure,) = [result for result in all_results if result["verdict"] == "fail"]
    return failure


def fields(result, *keys):
    return tuple(result[key] for key in keys)


def result_names(parsed_report):
    return {result["name"] for result in parsed_report["results"]}


def late_fault():
    """Writes an LSTM plug-in whose gradient of weight_hh[2, 3] is wrong from its 14th backward call on."""
    return faulty_plugin(
        "late", "lstm", *after_each_call("backward", "if (calls >= 14) ((real *)c->din[4].data)[2 * 20 + 3] *= 1.5f;")
    )


def test_a_fault_that_appears_only_after_some_steps():
    command = ["compare", "ref", "cpu", *small_run("--layers", 2, "--plugin", late_fault())]

    failure = only_failure(*command)
    assert fields(failure, "step", "layer", "op", "pass", "side") == (7, "lstm0", "lstm", "backward", "B")
    assert fields(failure, "tensor", "index") == ("weight_hh", [2, 3])

    replayed = run(*shlex.split(failure["replay"])[1:])
    assert replayed.returncode == 1
    assert "[2, 3]" in replayed.stdout

    report(*command, "--steps", 6)


def test_a_fault_in_one_replica():
    """Replica 1 gets 2 of the 5 batch rows, so only its head has 12 rows."""
    code = "if (c->in[0].shape[0] == 12) *(real *)c->out[0].data += 0.01f;"
    plugin = faulty_plugin("short", "linear", *after_each_call("forward", code))

    failure = only_failure("compare", "cpu", "cpu:0,cpu:1", *small_run("--plugin", plugin))
    assert fields(failure, "step", "layer", "op", "time_step") == (1, "head", "linear", 0)
    assert fields(failure, "replica", "device") == (1, "cpu:1")


def test_a_fault_in_the_update():
    plugin = faulty_plugin("adam", "adam", ("/ (1 - decayed1)", "/ (1 - decayed1 * (step < 4))"))
    failure = only_failure("compare", "ref", "cpu", *small_run("--plugin", plugin))
    assert fields(failure, "step", "op") == (4, "adam")


def test_a_fault_in_a_row_of_a_sparse_table_that_is_in_use_or_not():
    in_use = "((real *)c->out[0].data)[*(const int32_t *)c->in[1].data * c->in[0].shape[1]] += 1;"
    plugin = faulty_plugin("in_use", "put_rows", *after_each_call("forward", in_use))
    failure = only_failure("compare", "ref", "cpu", *flags("sentiment", "--plugin", plugin))
    assert fields(failure, "step", "op", "tensor") == (1, "put_rows", "table")

    # With one word in a window, that is seldom the word of the first row.
    plugin = faulty_plugin("unused", "put_rows", *after_each_call("forward", "*(real *)c->out[0].data += 1;"))
    failure = only_failure(
        "compare", "ref", "cpu", *flags("sentiment", "--plugin", plugin, "--batch", 1, "--unroll", 1)
    )
    assert "rows that no index names" in failure["message"]


def test_a_fault_in_the_sum_over_gpus():
    env = planted("sum/peer_sum.cu", "total[i] += term[i];", "total[i] += term[i] * (i != 5);")
    failure = only_failure("compare", "cpu", "cuda:0,cuda:0", *small_run(), env=env)
    assert fields(failure, "step", "op", "tensor", "index") == (1, "all-reduce", "params/embedding/weight", [0, 5])


def test_a_fault_in_a_copy_between_gpus():
    """The copy of a recurrent state, 5 by 20 floats, drops its last element."""
    right = "copy_bytes(stream->stream, to, from, bytes);"
    wrong = "copy_bytes(stream->stream, to, from, bytes == 4 * 5 * 20 ? bytes - 4 : bytes);"
    env = planted("runtime.cu", right, wrong)
    assert only_failure("compare", "ref", "cuda:0", *small_run("--steps", 3), env=env)["step"] <= 2


def test_no_false_alarm_on_any_task_or_schedule():
    runs = [
        ("ref", "cpu", "text", "--dni", "aux"),
        ("cpu", "ref", "rows", "--optimizer", "momentum"),
        ("ref", "cpu:0,cpu:1,cpu:2,cpu:3", "images"),
        ("cpu:0,cpu:1", "cpu", "images", "--dni", "conditional", "--update-probability", 0.7),
        ("ref", "cpu:0,cpu:1", "sentiment", "--dni", "conditional", "--dtype", "f64"),
        ("ref", "cpu:0,cpu:1", "copy", "--dni", "on", "--parallel", "layers", "--optimizer", "sgd"),
    ]

    for side_a, side_b, *task in runs:
        compared = report("compare", side_a, side_b, *flags(*task, "--steps", 40, "--clip", 0.05))
        assert compared["steps"] == 40
        assert {"linear", "clip", "reduced gradients"} <= result_names(compared)


def test_emulated_fused_kernels_are_judged():
    for side_a, side_b, env in (("ref", "cuda:0,cuda:1", emulated()), ("cudnn:0", "cpu", with_cudnn())):
        compared = report("compare", side_a, side_b, *flags("text", "--steps", 5), env=env)
        assert "lstm_stack3" in result_names(compared)


def test_no_false_alarm_in_a_thousand_steps_on_real_text():
    slow()
    (text,) = data("text").glob("*shakespeare*")
    sizes = ["--hidden", 16, "--embed", 8, "--batch", 4, "--unroll", 8]
    report("compare", "ref", "cpu", "--data", text, *sizes, "--steps", 1000)


def test_from_a_checkpoint():
    report("train", *small_run("--layers", 2, "--steps", 30, "--out", "model.h5"))
    command = ["compare", "ref", "cpu", "--resume", "model.h5"]

    assert report(*command)["steps"] == 50
    assert only_failure(*command, "--plugin", late_fault())["step"] == 37


def test_running_free_tells_chaos_from_a_bug():
    command = ["compare", "ref", "cpu", "--free", *small_run("--steps", 60, "--layers", 2)]

    calm = report(*command)
    assert len(calm["drift"]) == len(calm["nudge_drift"]) == 60
    assert "one-ULP nudge" in run(*command).stdout

    chaotic = report(*command, "--optimizer", "sgd", "--lr", 30, "--steps", 300)
    _, final_drift = chaotic["drift"][-1]
    assert final_drift > 1e-3

    plugin = faulty_plugin("wrong", "lstm", ("dc[j] = dc_after * f;", "dc[j] = dc_after * f * 0.99f;"))
    assert only_failure(*command, "--plugin", plugin)["op"] == "lstm"


def test_verify_every():
    saving = ["--out", "model.h5", "--save-every", 10]
    command = ["train", *small_run("--plugin", late_fault(), "--verify-every", 5, *saving)]

    failure = only_failure(*command, "--steps", 30)
    assert fields(failure, "step", "op", "kernel") == (15, "lstm", "late.c")
    assert report("train", "--resume", "model.h5", "--steps", 10)["steps"] == 10

    # Steps 5 and 10 are verified, and so is the last.
    passed = report(*command, "--steps", 12)
    assert "lstm=late.c" in passed["kernels"]
    assert [result["calls"] for result in passed["results"] if result["name"] == "lstm"] == [3]


def test_plug_ins_that_need_casts_or_copies():
    training = small_run("--steps", 10, "--layers", 2)
    usual_loss = report("train", *training)["train_loss"]

    in_f64 = faulty_plugin("wide", "lstm", ("typedef float", "typedef double"), ("SECANT_F32", "SECANT_F64"))
    no_clearing = ("clear(&call->din[1]);", "")
    declares_it = (".attributes", ".flags = SECANT_ACCUMULATES, .attributes")
    accumulating = faulty_plugin("adds", "embedding", no_clearing, declares_it)
    with_plugins = [*training, "--plugin", in_f64, "--plugin", accumulating]

    assert abs(report("train", *with_plugins)["train_loss"] - usual_loss) < 1e-5
    report("compare", "ref", "cpu:0,cpu:1", *with_plugins)

    report("new", "gpu", "--cuda", "--op", "linear")
    on_gpu = report("train", *with_plugins, "--plugin", "gpu.cu", "--devices", "cuda:0", env=emulated())
    assert abs(on_gpu["train_loss"] - usual_loss) < 1e-5
    assert "linear=gpu.cu" in on_gpu["kernels"]


def test_a_plug_in_that_crashes_or_fails_is_a_finding():
    faults = [
        ("crashes", "*(volatile int *)0 = 1;", "crash"),
        ("fails", "return 7;", "error"),
        ("exits", "{ void exit(int); exit(0); }", "crash"),
    ]

    for name, code, diagnosis in faults:
        plugin = faulty_plugin(name, "lstm", *after_each_call("forward", f"if (calls == 3) {code}"))
        for devices in ("cpu", "cpu:0"):
            failure = only_failure("train", *small_run("--plugin", plugin, "--devices", devices))
            assert fields(failure, "diagnosis", "step", "op") == (diagnosis, 3, "lstm")


def test_a_plug_in_that_comes_to_write_where_it_should_not():
    faults = [
        ("modifies", "((real *)c->in[4].data)[3] += 0.5f;", "input-modified"),
        ("overruns", "((real *)c->out[1].data)[5 * 20] = 0;", "overrun"),
    ]

    for name, code, diagnosis in faults:
        plugin = faulty_plugin(name, "lstm", *after_each_call("forward", f"if (calls >= 5) {code}"))
        for command in (["compare", "cpu", "cpu"], ["train", "--verify-every", 5]):
            failure = only_failure(*command, *small_run("--plugin", plugin))
            assert fields(failure, "step", "pass", "diagnosis") == (5, "forward", diagnosis)


def test_a_run_that_would_check_nothing_is_refused():
    report("new", "own")
    refuses("no kernel with an .op", "train", *small_run("--plugin", "own.c"))
    refuses("the model has no gru", "train", *small_run("--plugin", faulty_plugin("gru", "gru")))

    limited = faulty_plugin("limited", "lstm", ('.attributes = "*"', '.attributes = "*", .limits = "h%8"'))
    refuses("h=20 is outside its limits", "compare", "ref", "cpu", *small_run("--plugin", limited))

    refuses("does not take --out", "compare", "ref", "cpu", *small_run("--out", "a.h5"))
    refuses("no step to compare", "compare", "ref", "cpu", *small_run("--steps", 0))


main()
