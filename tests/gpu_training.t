#!/usr/bin/env python3
"""Training on emulated GPUs gives what the reference gives."""

import shutil
import subprocess

from emulation import emulated, with_cudnn, with_nccl
from harness import BUILD, SECANT, Skip, main, refuses, report
from samples import flags

# A task, and its further flags.
RUNS = [
    ("text", "--layers", 6),
    ("text", "--dni", "aux"),
    ("copy", "--dni", "on", "--dni-at", "both", "--optimizer", "sgd"),
    ("sentiment", "--dni", "conditional"),
    ("rows", "--optimizer", "momentum"),
    ("images",),
]


def train_flags(run, *more):
    """The flags of a few steps in f64, with a limit so low that clipping takes effect."""
    return [str(word) for word in flags(*run, "--dtype", "f64", "--steps", 8, "--clip", 0.05, *more)]


def matches_ref(run, devices, env, *more):
    """Asserts that a run on some GPUs ends as it does on the reference, and returns the GPUs' report."""
    expected = report("train", *train_flags(run, "--devices", "ref", "--out", "ref.h5", *more))
    got = report("train", *train_flags(run, "--devices", devices, "--out", "gpu.h5", *more), env=env)

    report("diff", "ref.h5", "gpu.h5", "--atol", 1e-10)
    assert abs(got["valid_loss"] - expected["valid_loss"]) < 1e-9
    assert "emulated" in got["ran_on"]
    return got


def test_emulated_one_two_and_three_gpus():
    for seed, run in enumerate(RUNS):
        for devices in ("cuda:1", "cuda:0,cuda:1", "cuda:2,cuda:0,cuda:1"):
            got = matches_ref(run, devices, with_nccl(seed=seed))
            assert ("NCCL" in got["ran_on"]) == ("," in devices)


def test_emulated_peer_copies_serve_without_nccl_and_for_a_gpu_named_twice():
    for run in RUNS:
        assert "peer copies" in matches_ref(run, "cuda:0,cuda:1,cuda:2", emulated(hide="nccl"))["ran_on"]
    assert "peer copies" in matches_ref(RUNS[0], "cuda:0,cuda:0", emulated(gpus=1))["ran_on"]


def test_emulated_layers_on_gpus():
    for seed, run in enumerate(RUNS):
        for devices in ("cuda:0,cuda:1", "cuda:2,cuda:1,cuda:0"):
            matches_ref(run, devices, emulated(seed=seed), "--parallel", "layers")


def test_emulated_layers_are_fused_four_at_a_time():
    kernels = matches_ref(RUNS[0], "cuda:0", emulated())["kernels"]
    assert "lstm_stack4=cuda" in kernels and "lstm_stack2=cuda" in kernels
    report("check", "gpu.h5", "--device", "cuda:0", env=emulated())


def test_emulated_cudnn_serves_the_lstm_and_the_rest_falls_back():
    for run in RUNS[:5]:  # 9 batch rows on 4 devices leave the last with none
        kernels = matches_ref(run, "cudnn:0,cudnn:1,cudnn:2,cudnn:3", with_cudnn(gpus=4))["kernels"]
        assert all(pair.endswith("=cudnn") == pair.startswith("lstm") for pair in kernels.split(", "))


def test_emulated_f32_repeats_bit_for_bit_in_any_order_and_resumes():
    run = train_flags(RUNS[0], "--dtype", "f32", "--devices", "cuda:0,cuda:1")
    report("train", *run, "--out", "whole.h5", env=emulated(seed=1))
    report("train", *run, "--steps", 3, "--out", "part.h5", env=emulated(seed=2))
    report("train", "--resume", "part.h5", "--steps", 8, env=emulated(seed=3))
    report("diff", "whole.h5", "part.h5")


def test_emulated_each_mpi_rank_takes_a_gpu():
    if not shutil.which("mpirun") or not (BUILD / ".libs" / "secant-mpi.so").exists():
        raise Skip("MPI is not installed")

    report("train", *train_flags(RUNS[0], "--devices", "ref", "--out", "ref.h5"))
    variables = [f"{name}={value}" for name, value in emulated().items()]
    mpirun = ["mpirun", "--allow-run-as-root", "--oversubscribe", "-n", "2", "env", *variables, SECANT, "train"]
    subprocess.run(
        [*mpirun, *train_flags(RUNS[0], "--devices", "cuda", "--out", "gpu.h5")], check=True, capture_output=True
    )
    report("diff", "ref.h5", "gpu.h5", "--atol", 1e-10)

    # Ranks beyond the three GPUs wrap round.
    env = {**emulated(), "OMPI_COMM_WORLD_LOCAL_RANK": "4"}
    assert report("check", "relu", "--device", "cuda", env=env)["results"][0]["device"] == "cuda:1"


def test_emulated_what_is_missing_or_fails_gives_one_line():
    train = ["train", *train_flags(RUNS[0])]
    refuses("no CUDA-capable device", *train, "--devices", "cuda:0", env=emulated(gpus=0))
    refuses("cuda:3 is absent: this machine has 3 GPUs", *train, "--devices", "cuda:3", env=emulated())
    refuses("out of memory on cuda:0", *train, "--devices", "cuda:0", env=emulated(memory=40))
    refuses("out of memory on cuda:0", "check", "lstm", "--dtype", "f32", "--device", "cuda:0", env=emulated(memory=40))
    refuses("cuBLAS 1", *train, "--devices", "cuda:0", env=emulated(hide="cublas"))
    refuses("cudnn:0 is absent", *train, "--devices", "cudnn:0", env=emulated(hide="cudnn"))
    refuses("mixes CPUs and GPUs", *train, "--devices", "cuda:0,cpu", "--parallel", "layers", env=emulated())
    refuses("through NCCL failed", *train, "--devices", "cuda:0,cuda:1", env=with_nccl(nccl_fails=20))


main()
