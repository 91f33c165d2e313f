#!/usr/bin/env python3
"""Every GPU kernel passes in the simulator. The recurrent ones get their whole sweep with SECANT_TEST_ALL=1."""

from harness import EVERYTHING, main, report, results
from samples import TRAINED
from simulator import simulated, with_cudnn

RECURRENT = ["lstm", "lstm_lengths", "lstm_stack2", "lstm_stack3", "lstm_stack4"]
SHAPES = ["t=11,b=3,i=5,h=7", "t=1,b=1,i=1,h=1", "t=3,b=9,i=70,h=33"]
PART = [] if EVERYTHING else ["--shape", "t=3,h=7"]


def check_recurrent(device, env):
    shapes = [[]] if EVERYTHING else [["--shape", s, "--values", "ordinary"] for s in SHAPES]
    for shape in shapes:
        found = report("check", *RECURRENT, "--device", device, *shape, env=env, verdict=None)["results"]
        for r in found:  # a few cases at one shape are too few to resolve bf16
            assert r["verdict"] == "pass" or (shape and (r["dtype"], r["verdict"]) == ("bf16", "inconclusive")), r
            assert "simulated" in r["ran_on"]
    return {(r["name"], r["dtype"]) for r in found}


def test_simulated_the_gpu_has_every_op_of_the_cpu():
    found = report("check", *sorted(TRAINED - set(RECURRENT)), "--device", "cuda:1", env=simulated())["results"]
    assert len(found) == 2 * len(TRAINED - set(RECURRENT)) and all(r["verdict"] == "pass" for r in found)


def test_simulated_own_lstms():
    assert len(check_recurrent("cuda:2", simulated())) == 2 * len(RECURRENT)
    report("check", "lstm_lengths", "--device", "cuda:0", "--dtype", "f32", *PART, env=simulated())


def test_simulated_each_step_of_the_recipe():
    for steps in range(7):
        env = {**simulated(seed=steps), "SECANT_CUDA_RECIPE": str(steps)}
        words = ["--device", "cuda", "--dtype", "f64", "--shape", "t=7,b=2,i=3,h=5", "--values", "ordinary"]
        report("check", "lstm_lengths", "lstm_stack3", *words, env=env)


def test_simulated_cudnn():
    assert len(check_recurrent("cudnn:1", with_cudnn())) == 4 * len(RECURRENT)
    report("check", "lstm_stack2", "--device", "cudnn:0", "--dtype", "bf16", *PART, env=with_cudnn())


def test_simulated_tf32_is_off_unless_asked_for():
    words = ["check", "lstm", "--device", "cudnn:0", "--dtype", "f32", "--shape", SHAPES[0]]
    off, on = (results(*words, env={**with_cudnn(), "SECANT_TF32": asked})["lstm"] for asked in ("", "1"))
    assert "TF32 off" in off["ran_on"] and "TF32 on" in on["ran_on"] and on["resolution"] > 100 * off["resolution"]


def test_simulated_what_cudnn_does_not_support_is_a_skip_with_its_reason():
    words = ["check", "lstm", "--device", "cudnn:0", "--dtype", "f32", "--shape", "t=65536,b=1,i=1,h=1"]
    found = results(*words, env=with_cudnn(), verdict="inconclusive")["lstm"]
    assert found["verdict"] == "skip" and "65535 steps" in found["message"]


main()
