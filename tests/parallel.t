#!/usr/bin/env python3
"""Several devices and ranks give what one device gives."""

import os
import shutil
import signal
import subprocess
from pathlib import Path

from harness import BUILD, SECANT, Skip, main, refuses, report
from samples import flags

# Lanes hold unequal numbers of targets in copy and sentiment, and the clip is always at work.
RUNS = [
    ("text", "--dni", "aux"),
    ("copy", "--dni", "on", "--dni-at", "both", "--optimizer", "sgd"),
    ("sentiment", "--dni", "conditional"),
    ("rows", "--optimizer", "momentum"),
    ("images",),
    ("images", "--dni", "conditional", "--update-probability", 0.7),
]


def words(run, devices, *more):
    names = ",".join(f"cpu:{k}" for k in range(devices))
    return [str(w) for w in flags(*run, "--dtype", "f64", "--steps", 20, "--clip", 0.05, "--devices", names, *more)]


def agree(a, b):
    report("diff", a, b, "--atol", 1e-10)


def test_data_parallel_with_uneven_and_empty_shards():
    for run in RUNS:
        one = report("train", *words(run, 1, "--out", "1.h5"))
        for devices in (2, 3, 4):  # 9 lanes as 5+4, 3+3+3 and 3+3+3+0
            many = report("train", *words(run, devices, "--out", "n.h5"))
            agree("1.h5", "n.h5")
            assert abs(one["valid_loss"] - many["valid_loss"]) < 1e-9


def test_replicas_stay_identical_bit_for_bit():
    """Resuming gives every replica the first one's weights, so one that had drifted would show."""
    for run in RUNS:
        report("train", *words(run, 3, "--dtype", "f32", "--out", "whole.h5"))
        report("train", *words(run, 3, "--dtype", "f32", "--steps", 11, "--out", "part.h5"))
        report("train", "--resume", "part.h5", "--steps", 20)
        report("diff", "whole.h5", "part.h5")


def test_a_checkpoint_resumes_on_another_number_of_devices():
    for run in RUNS:
        report("train", *words(run, 1, "--out", "1.h5"))
        report("train", *words(run, 3, "--steps", 7, "--out", "n.h5"))
        report("train", "--resume", "n.h5", "--steps", 20, "--devices", "cpu:0,cpu:1")
        agree("1.h5", "n.h5")


def test_layers_on_devices_give_the_same_bits():
    for run in (*RUNS, ("text",)):
        report("train", *words(run, 1, "--parallel", "layers", "--devices", "cpu", "--threads", 1, "--out", "1.h5"))
        for devices in (2, 3):
            report("train", *words(run, devices, "--parallel", "layers", "--threads", 1, "--out", "n.h5"))
            report("diff", "1.h5", "n.h5")
    report("train", *words(run, 2, "--out", "data.h5"))
    agree("1.h5", "data.h5")
    refuses("one layer for each device", "train", *words(run, 4, "--parallel", "layers"))
    refuses("mixes kinds", "train", *words(run, 1, "--devices", "cpu,ref"))


def mpirun(ranks):
    if not shutil.which("mpirun") or not (BUILD / ".libs" / "secant-mpi.so").exists():
        raise Skip("MPI is not installed")
    os.environ.update(
        OMPI_ALLOW_RUN_AS_ROOT="1", OMPI_ALLOW_RUN_AS_ROOT_CONFIRM="1", OMPI_MCA_rmaps_base_oversubscribe="1"
    )
    return ["mpirun", "-n", str(ranks), SECANT, "train", "--format", "json"]


def test_mpi_ranks():
    for run, ranks, devices in [*((run, 2, 1) for run in RUNS), (RUNS[-1], 2, 2), (RUNS[0], 4, 1)]:
        report("train", *words(run, 1, "--out", "1.h5"))
        done = subprocess.run(
            [*mpirun(ranks), *words(run, devices, "--out", "n.h5")],
            capture_output=True,
            text=True,
            check=False,
            timeout=120,
        )
        assert done.returncode == 0 and done.stdout.count('"schema"') == 1, done.stderr
        agree("1.h5", "n.h5")


def test_a_rank_that_dies_ends_the_job_and_leaves_the_checkpoint_whole():
    report("train", *words(RUNS[0], 1, "--out", "a.h5"))
    job = subprocess.Popen(
        [*mpirun(2), "--resume", "a.h5", "--steps", "100000000", "--save-every", "1"],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
    )
    while not job.stderr.readline().startswith(b"step "):
        assert job.poll() is None
    ranks = [path.parent.name for path in Path("/proc").glob("[0-9]*/cwd") if is_rank(path)]
    os.kill(int(max(ranks, key=int)), signal.SIGKILL)
    job.communicate(timeout=120)
    assert job.returncode != 0
    report("scan", "a.h5")


def is_rank(cwd):
    try:
        return os.readlink(cwd) == os.getcwd() and os.readlink(cwd.with_name("exe")) == SECANT
    except OSError:
        return False


main()
