#!/usr/bin/env python3
"""Every GPU kernel passes on the emulator. The recurrent ones get their whole sweep with SECANT_TEST_ALL=1."""

from emulation import emulated, with_cudnn
from harness import EVERYTHING, main, report, results
from samples import TRAINED

RECURRENT = ["lstm", "lstm_lengths", "lstm_stack2", "lstm_stack3", "lstm_stack4"]
SHAPES = ["t=11,b=3,i=5,h=7", "t=1,b=1,i=1,h=1", "t=3,b=9,i=70,h=33"]
PART_OF_SWEEP = [] if EVERYTHING else ["--shape", "t=3,h=7"]


def check_recurrent(device, env):
    """Checks the recurrent ops on a device, and returns the pairs of op and dtype that it has."""
    selections = [[]] if EVERYTHING else [["--shape", shape, "--values", "ordinary"] for shape in SHAPES]
    for selection in selections:
        found = report("check", *RECURRENT, "--device", device, *selection, env=env, verdict=None)["results"]
        for result in found:
            # A few cases at one shape are too few to resolve bf16.
            may_be_inconclusive = bool(selection) and result["dtype"] == "bf16"
            assert result["verdict"] == "pass" or (may_be_inconclusive and result["verdict"] == "inconclusive"), result
            assert "emulated" in result["ran_on"]

    return {(result["name"], result["dtype"]) for result in found}


def test_emulated_the_gpu_has_every_op_of_the_cpu():
    ops = sorted(TRAINED - set(RECURRENT))
    found = report("check", *ops, "--device", "cuda:1", env=emulated())["results"]
    assert len(found) == 2 * len(ops)
    assert all(result["verdict"] == "pass" for result in found)


def test_emulated_own_lstms():
    assert len(check_recurrent("cuda:2", emulated())) == 2 * len(RECURRENT)
    report("check", "lstm_lengths", "--device", "cuda:0", "--dtype", "f32", *PART_OF_SWEEP, env=emulated())


def test_emulated_each_step_of_the_recipe():
    for steps in range(7):
        env = {**emulated(seed=steps), "SECANT_CUDA_RECIPE": str(steps)}
        arguments = ["--device", "cuda", "--dtype", "f64", "--shape", "t=7,b=2,i=3,h=5", "--values", "ordinary"]
        report("check", "lstm_lengths", "lstm_stack3", *arguments, env=env)


def test_emulated_cudnn():
    assert len(check_recurrent("cudnn:1", with_cudnn())) == 4 * len(RECURRENT)
    report("check", "lstm_stack2", "--device", "cudnn:0", "--dtype", "bf16", *PART_OF_SWEEP, env=with_cudnn())


def test_emulated_tf32_is_off_unless_asked_for():
    arguments = ["check", "lstm", "--device", "cudnn:0", "--dtype", "f32", "--shape", SHAPES[0]]
    off = results(*arguments, env={**with_cudnn(), "SECANT_TF32": ""})["lstm"]
    on = results(*arguments, env={**with_cudnn(), "SECANT_TF32": "1"})["lstm"]

    assert "TF32 off" in off["ran_on"]
    assert "TF32 on" in on["ran_on"]
    assert on["resolution"] > 100 * off["resolution"]


def test_emulated_what_cudnn_does_not_support_is_a_skip_with_its_reason():
    arguments = ["check", "lstm", "--device", "cudnn:0", "--dtype", "f32", "--shape", "t=65536,b=1,i=1,h=1"]
    found = results(*arguments, env=with_cudnn(), verdict="inconclusive")["lstm"]
    assert found["verdict"] == "skip"
    assert "65535 steps" in found["message"]


main()
