#!/usr/bin/env python3
"""--precision bf16: the products are those of rounded factors, and all else about training holds."""

import random
import shlex

from emulation import emulated, with_cudnn
from faulty_plugins import after_each_call, faulty_plugin
from harness import main, need, refuses, report, results, small_run
from samples import flags, idx

BF16 = ["--precision", "bf16"]
MIXED_KERNELS = ["--device", "cpu", "--dtype", "f32", *BF16]

# The sums have one factor, a whole pair of vectors, and tails with and without partners, in every tier.
SHAPES = ["t=2,b=1,i=1,h=1", "t=3,b=9,i=32,h=8", "t=2,b=7,i=45,h=35", "t=2,b=13,i=19,h=57"]


def tiers():
    return [{"SECANT_ISA": tier} for tier in report("devices")["isa_tiers"].split()]


def test_the_kernels_pass_in_every_tier():
    for env in tiers():
        found = report("check", "linear", *MIXED_KERNELS, env=env)["results"]
        assert "bf16 products" in found[0]["ran_on"]
        for shape in SHAPES:
            report("check", "lstm", "lstm_lengths", *MIXED_KERNELS, "--shape", shape, env=env)


def test_threads_that_divide_the_batch_or_the_weights():
    for shape in ("t=3,b=33,i=30,h=40", "t=3,b=7,i=5,h=200"):
        selection = ["--dtype", "f32", "--shape", shape, "--values", "ordinary"]
        report("check", "lstm_lengths", "--device", "cpu:0", "--threads", 3, *selection, *BF16)


def test_a_step_is_that_of_rounded_factors_and_sums_in_f32():
    """bf16's bound would hide a small mistake, so this follows the rounding itself. The sum is longer than a block."""
    torch = need("torch")
    h5py = need("h5py")
    training = small_run("--hidden", 37, "--embed", 531, "--unroll", 1, "--lr", 0, "--dni", "on", "--dni-feedback", 1)

    for env in tiers():
        report("train", *training, *BF16, "--steps", 3, "--out", "a.h5", env=env)
        with h5py.File("a.h5") as file:
            names = ("previous_input", "previous_h", "previous_c", "c")
            x, h, c, got = (torch.from_numpy(file[f"state/lstm0/{name}"][()]) for name in names)
            weights = {name: torch.from_numpy(item[()]) for name, item in file["params/lstm0"].items()}

        def product(a, b):
            return a.bfloat16().double() @ b.bfloat16().double().T

        i, f, g, _ = (product(x[0], weights["weight_ih"]) + product(h, weights["weight_hh"]) + weights["bias"]).chunk(
            4, 1
        )
        assert (f.sigmoid() * c + i.sigmoid() * g.tanh() - got).abs().max() < 1e-5


def test_it_resumes_exactly_on_several_devices():
    for task, split in (("text", "data"), ("sentiment", "layers"), ("images", "data")):
        training = flags(task, *BF16, "--devices", "cpu:0,cpu:1", "--parallel", split)
        report("train", *training, "--steps", 20, "--out", "whole.h5")
        report("train", *training, "--steps", 9, "--out", "resumed.h5")
        report("train", "--resume", "resumed.h5", "--steps", 20)
        report("diff", "whole.h5", "resumed.h5")

        report("train", *training, "--precision", "full", "--steps", 20, "--out", "full.h5")
        report("diff", "whole.h5", "full.h5", "params", verdict="fail")


def test_rounding_across_the_kink_of_a_relu_is_no_fault():
    generator = random.Random(0)
    idx("train-images-idx3-ubyte", (300, 28, 28), [generator.randrange(256) for _ in range(300 * 28 * 28)])
    idx("train-labels-idx1-ubyte", (300,), [generator.randrange(10) for _ in range(300)])
    training = ["--task", "images", "--data", "train-images-idx3-ubyte", "--hidden", 32, "--steps", 10]
    report("train", *training, "--out", "a.h5")

    checks = [results("check", "a.h5", *BF16, "--seed", seed, verdict=None)["model"] for seed in range(1, 61)]

    verdicts = {check["verdict"] for check in checks}
    assert "pass" in verdicts
    assert "fail" not in verdicts


def test_rounding_a_saturated_gate_into_its_active_range_is_no_fault():
    """Such a gate has a gradient where the reference has none. That is rare, and these two cases have one."""
    for shape, seed in (("t=2,b=3,i=19,h=13", 3), ("t=511,b=2,i=3,h=2", 121)):
        case = ["--shape", shape, "--seed", seed, "--values", "large", "--attr", "reverse=0"]
        report("check", "lstm", *MIXED_KERNELS, *case, verdict="inconclusive")


def test_check_and_compare_hold_only_the_products_to_bf16():
    report("train", *small_run(*BF16, "--steps", 5, "--out", "a.h5"))
    assert results("check", "a.h5")["model"]["resolution"] < 1e-3
    assert "bf16 products" in results("check", "a.h5", *BF16)["model"]["ran_on"]

    compared = results("compare", "ref", "cpu:0,cpu:1", "--resume", "a.h5", "--steps", 8)
    assert compared["cross_entropy"]["resolution"] < 1e-4 < compared["linear"]["resolution"]
    report("compare", "ref", "cpu", "--resume", "a.h5", "--steps", 25, "--free")


def test_a_plug_in_takes_the_place_of_a_mixed_kernel():
    trained = report(
        "train", *small_run(*BF16, "--steps", 3, "--verify-every", 1, "--plugin", faulty_plugin("own", "lstm"))
    )
    assert "lstm=own.c" in trained["kernels"]


def test_kernels_with_no_products_keep_their_own_precision():
    found = report("check", "linear", "relu", "--device", "cpu", "--quick", *BF16)["results"]
    coarse = {(result["name"], result["dtype"]) for result in found if result["resolution"] > 1e-4}
    assert len(found) == 4
    assert coarse == {("linear", "f32")}


def test_the_replay_of_a_call_has_its_declared_precision():
    declared = (".dtype = ", '.precision = "bf16", .dtype = ')
    rounded = ("return 0;", "for (int k = 0; k < 9; k++) ((real *)call->out[0].data)[k] *= 1.001f;\nreturn 0;")
    doubled = after_each_call("backward", "*(real *)c->din[2].data = 2 * *(real *)c->din[2].data + 1;")
    plugin = faulty_plugin("coarse", "linear", declared, rounded, *doubled)

    training = small_run("--steps", 1, "--verify-every", 1, "--plugin", plugin)
    failure = results("train", *training, verdict="fail")["train"]
    replayed = report(*shlex.split(failure["replay"])[1:], verdict="fail")["results"][0]
    assert "gradient of bias" in failure["message"]
    assert replayed["message"].startswith("the gradient of bias")


def test_it_is_for_f32():
    refuses("for training in f32", "train", *small_run(*BF16, "--dtype", "f64"))
    refuses("for training in f32", "train", *small_run(*BF16, "--devices", "ref"))


def check_on_gpus(kind, env):
    for task, split in (("text", "layers"), ("sentiment", "data")):
        training = flags(task, *BF16, "--steps", 2, "--parallel", split)
        compared = report("compare", "ref", f"{kind}:0,{kind}:1", *training, env=env)
        assert "bf16 products" in compared["summary"]

        # Its error is that of bf16, and far above that of f32.
        recurrent = [result for result in compared["results"] if result["name"].startswith("lstm")]
        assert recurrent and all(result["share"] > 0.01 and result["resolution"] > 1e-3 for result in recurrent)


def test_emulated_through_cublas():
    check_on_gpus("cuda", emulated(hide="nccl"))


def test_emulated_through_cudnn():
    check_on_gpus("cudnn", with_cudnn(hide="nccl"))


main()
