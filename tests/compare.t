#!/usr/bin/env python3
"""compare and --verify-every trace a planted fault to its step and op, and raise no false alarm."""

import shlex

from harness import data, main, refuses, report, run, slow, small_run
from samples import flags
from simulator import planted, simulated, with_cudnn
from stand_ins import ending, stand_in

LATE = ending("backward", "if (calls >= 14) ((real *)c->din[4].data)[2 * 20 + 3] *= 1.5f;")


def parting(*words, **more):
    (found,) = [r for r in report(*words, verdict="fail", **more)["results"] if r["verdict"] == "fail"]
    return found


def where(found, *keys):
    return tuple(found[key] for key in keys)


def test_a_fault_that_appears_only_after_some_steps():
    late = stand_in("late", "lstm", *LATE)
    found = parting("compare", "ref", "cpu", *small_run("--layers", 2, "--plugin", late))
    assert where(found, "step", "layer", "op", "pass", "side") == (7, "lstm0", "lstm", "backward", "B")
    assert where(found, "tensor", "index") == ("weight_hh", [2, 3])
    again = run(*shlex.split(found["replay"])[1:])
    assert again.returncode == 1 and "[2, 3]" in again.stdout
    report("compare", "ref", "cpu", *small_run("--layers", 2, "--plugin", late, "--steps", 6))


def test_a_fault_in_one_replica():
    short = stand_in(
        "short", "linear", *ending("forward", "if (c->in[0].shape[0] == 12) *(real *)c->out[0].data += 0.01f;")
    )
    found = parting("compare", "cpu", "cpu:0,cpu:1", *small_run("--plugin", short))
    assert where(found, "step", "layer", "op", "replica", "device", "time_step") == (1, "head", "linear", 1, "cpu:1", 0)


def test_a_fault_in_the_update():
    adam = stand_in("adam", "adam", ("/ (1 - decayed1)", "/ (1 - decayed1 * (step < 4))"))
    assert where(parting("compare", "ref", "cpu", *small_run("--plugin", adam)), "step", "op") == (4, "adam")


def test_a_fault_in_the_sum_over_gpus():
    env = planted("all_reduce.cu", "sum[i] += term[i];", "sum[i] += term[i] * (i != 5);")
    found = parting("compare", "cpu", "cuda:0,cuda:0", *small_run(), env=env)
    assert where(found, "step", "op", "tensor", "index") == (1, "all-reduce", "params/embedding/weight", [0, 5])


def test_a_fault_in_a_copy_between_gpus():
    right = "{ copy(s->stream, to, from, bytes); }"
    env = planted("runtime.cu", right, "{ copy(s->stream, to, from, bytes == 4 * 5 * 20 ? bytes - 4 : bytes); }")
    words = small_run("--steps", 3)
    assert parting("compare", "ref", "cuda:0", *words, env=env)["step"] <= 2


def test_no_false_alarm_on_any_task_or_schedule():
    runs = [
        ("ref", "cpu", "text", "--dni", "aux"),
        ("cpu", "ref", "rows", "--optimizer", "momentum"),
        ("ref", "cpu:0,cpu:1,cpu:2,cpu:3", "images"),
        ("cpu:0,cpu:1", "cpu", "images", "--dni", "conditional", "--update-probability", 0.7),
        ("ref", "cpu:0,cpu:1", "sentiment", "--dni", "conditional", "--dtype", "f64"),
        ("ref", "cpu:0,cpu:1", "copy", "--dni", "on", "--parallel", "layers", "--optimizer", "sgd"),
    ]
    for a, b, *task in runs:
        found = report("compare", a, b, *flags(*task, "--steps", 40, "--clip", 0.05))
        assert found["steps"] == 40 and {"linear", "clip", "reduced gradients"} <= {r["name"] for r in found["results"]}


def test_simulated_fused_kernels_are_judged():
    for a, b, env in (("ref", "cuda:0,cuda:1", simulated()), ("cudnn:0", "cpu", with_cudnn())):
        found = report("compare", a, b, *flags("text", "--steps", 5), env=env)["results"]
        assert "lstm_stack3" in [r["name"] for r in found]


def test_no_false_alarm_in_a_thousand_steps_on_real_text():
    slow()
    (text,) = data("text").glob("*shakespeare*")
    report(
        "compare",
        "ref",
        "cpu",
        "--data",
        text,
        "--hidden",
        16,
        "--embed",
        8,
        "--batch",
        4,
        "--unroll",
        8,
        "--steps",
        1000,
    )


def test_from_a_checkpoint():
    report("train", *small_run("--layers", 2, "--steps", 30, "--out", "model.h5"))
    assert report("compare", "ref", "cpu", "--resume", "model.h5")["steps"] == 50
    late = stand_in("late", "lstm", *LATE)
    assert parting("compare", "ref", "cpu", "--resume", "model.h5", "--plugin", late)["step"] == 37


def test_running_free_tells_chaos_from_a_bug():
    words = ["compare", "ref", "cpu", "--free", *small_run("--steps", 60, "--layers", 2)]
    calm = report(*words)
    assert len(calm["drift"]) == len(calm["nudge_drift"]) == 60 and "one-ULP nudge" in run(*words).stdout
    assert report(*words, "--optimizer", "sgd", "--lr", 30, "--steps", 300)["drift"][-1][1] > 1e-3
    wrong = stand_in("wrong", "lstm", ("dc[j] = dc_after * f;", "dc[j] = dc_after * f * 0.99f;"))
    assert parting(*words, "--plugin", wrong)["op"] == "lstm"


def test_verify_every():
    late = stand_in("late", "lstm", *LATE)
    words = ["train", *small_run("--plugin", late, "--verify-every", 5, "--out", "model.h5", "--save-every", 10)]
    assert where(parting(*words, "--steps", 30), "step", "op", "kernel") == (15, "lstm", "late.c")
    assert report("train", "--resume", "model.h5", "--steps", 10)["steps"] == 10
    passed = report(*words, "--steps", 12)
    assert "lstm=late.c" in passed["kernels"] and [r["calls"] for r in passed["results"] if r["name"] == "lstm"] == [3]


def test_plug_ins_that_need_casts_or_copies():
    words = small_run("--steps", 10, "--layers", 2)
    plain = report("train", *words)["train_loss"]
    wide = stand_in("wide", "lstm", ("typedef float", "typedef double"), ("SECANT_F32", "SECANT_F64"))
    adds = stand_in(
        "adds", "embedding", ("clear(&call->din[1]);", ""), (".attributes", ".flags = SECANT_ACCUMULATES, .attributes")
    )
    both = [*words, "--plugin", wide, "--plugin", adds]
    assert abs(report("train", *both)["train_loss"] - plain) < 1e-5
    report("compare", "ref", "cpu:0,cpu:1", *both)
    report("new", "gpu", "--cuda", "--op", "linear")
    found = report("train", *both, "--plugin", "gpu.cu", "--devices", "cuda:0", env=simulated())
    assert abs(found["train_loss"] - plain) < 1e-5 and "linear=gpu.cu" in found["kernels"]


def test_a_plug_in_that_crashes_or_fails_is_a_finding():
    for name, code in (
        ("crashes", "*(volatile int *)0 = 1;"),
        ("fails", "return 7;"),
        ("exits", "{ void exit(int); exit(0); }"),
    ):
        plug_in = stand_in(name, "lstm", *ending("forward", f"if (calls == 3) {code}"))
        for devices in ("cpu", "cpu:0"):
            found = parting("train", *small_run("--plugin", plug_in, "--devices", devices))
            assert where(found, "diagnosis", "step", "op") == ("error" if name == "fails" else "crash", 3, "lstm")


def test_a_plug_in_that_comes_to_write_where_it_should_not():
    faults = {
        "input-modified": "((real *)c->in[4].data)[3] += 0.5f;",
        "overrun": "((real *)c->out[1].data)[5 * 20] = 0;",
    }
    for diagnosis, code in faults.items():
        words = small_run("--plugin", stand_in(diagnosis[:5], "lstm", *ending("forward", f"if (calls >= 5) {code}")))
        for command in (["compare", "cpu", "cpu"], ["train", "--verify-every", 5]):
            assert where(parting(*command, *words), "step", "pass", "diagnosis") == (5, "forward", diagnosis)


def test_a_plug_in_that_would_check_nothing_is_refused():
    report("new", "own")
    refuses("no kernel with an .op", "train", *small_run("--plugin", "own.c"))
    refuses("the model has no gru", "train", *small_run("--plugin", stand_in("gru", "gru")))
    limited = stand_in("limited", "lstm", ('.attributes = "*"', '.attributes = "*", .limits = "h%8"'))
    refuses("h=20 is outside its limits", "compare", "ref", "cpu", *small_run("--plugin", limited))
    refuses("does not take --out", "compare", "ref", "cpu", *small_run("--out", "a.h5"))
    refuses("no step to compare", "compare", "ref", "cpu", *small_run("--steps", 0))


main()
