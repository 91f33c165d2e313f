#!/usr/bin/env python3
"""Several devices and MPI ranks give what one device gives."""

import os
import shutil
import signal
import subprocess
from pathlib import Path

from faulty_plugins import after_each_call, faulty_plugin
from harness import BUILD, SECANT, Skip, main, refuses, report, results
from samples import flags

# Each is a task and its flags. In copy and sentiment, the batch rows hold unequal numbers of targets.
RUNS = [
    ("text", "--dni", "aux"),
    ("copy", "--dni", "on", "--dni-at", "both", "--optimizer", "sgd"),
    ("sentiment", "--dni", "conditional"),
    ("rows", "--optimizer", "momentum"),
    ("sentiment", "--dni", "aux", "--dni-feedback", 0.5),
    ("copy", "--dni", "local"),
    ("images",),
    ("images", "--dni", "conditional", "--update-probability", 0.7),
]


def arguments(run, devices, *more):
    """Returns the arguments of a run on a number of CPU devices. The clip is so low that it is always at work."""
    names = ",".join(f"cpu:{index}" for index in range(devices))
    words = flags(*run, "--dtype", "f64", "--steps", 20, "--clip", 0.05, "--devices", names, *more)
    return [str(word) for word in words]


def train(run, devices, *more):
    return report("train", *arguments(run, devices, *more))


def assert_agree(a, b):
    """Two checkpoints may differ by the rounding of sums that were taken in another order."""
    report("diff", a, b, "--atol", 1e-10)


def mpi_train_command(ranks):
    """Returns the start of a command that trains under mpirun, or skips the test."""
    if not shutil.which("mpirun") or not (BUILD / ".libs" / "secant-mpi.so").exists():
        raise Skip("MPI is not installed")

    for variable in ("OMPI_ALLOW_RUN_AS_ROOT", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "OMPI_MCA_rmaps_base_oversubscribe"):
        os.environ[variable] = "1"
    return ["mpirun", "-n", str(ranks), SECANT, "train", "--format", "json"]


def is_rank_of_this_test(process_folder):
    """Whether the process of a folder in /proc is secant, running in this test's own folder."""
    try:
        return os.readlink(process_folder / "cwd") == os.getcwd() and os.readlink(process_folder / "exe") == SECANT
    except OSError:
        return False


def test_data_parallel_with_uneven_and_empty_shards():
    for run in RUNS:
        one = train(run, 1, "--out", "one.h5")
        for devices in (2, 3, 4):  # 9 batch rows as 5+4, 3+3+3 and 3+3+3+0
            many = train(run, devices, "--out", "many.h5")
            assert_agree("one.h5", "many.h5")
            assert abs(one["valid_loss"] - many["valid_loss"]) < 1e-9


def test_replicas_stay_identical_bit_for_bit():
    """Resuming gives every replica the weights of replica 0, so one that had drifted would show."""
    for run in RUNS:
        train(run, 3, "--dtype", "f32", "--out", "whole.h5")
        train(run, 3, "--dtype", "f32", "--steps", 11, "--out", "resumed.h5")
        report("train", "--resume", "resumed.h5", "--steps", 20)
        report("diff", "whole.h5", "resumed.h5")


def test_a_checkpoint_resumes_on_another_number_of_devices():
    for run in RUNS:
        train(run, 1, "--out", "one.h5")
        train(run, 3, "--steps", 7, "--out", "many.h5")
        report("train", "--resume", "many.h5", "--steps", 20, "--devices", "cpu:0,cpu:1")
        assert_agree("one.h5", "many.h5")


def test_layers_on_devices_give_the_same_bits():
    without_dni = ("text",)
    by_layers = ["--parallel", "layers", "--threads", 1]

    for run in (*RUNS, without_dni):
        same_spans = [] if "--dni" in run else ["--spans", 2]
        train(run, 1, *by_layers, *same_spans, "--devices", "cpu", "--out", "one.h5")
        for devices in (2, 3):
            train(run, devices, *by_layers, *same_spans, "--out", "many.h5")
            report("diff", "one.h5", "many.h5")

    # Without DNI, splitting the layers computes the same as splitting the batch.
    train(without_dni, 2, "--out", "by_data.h5")
    assert_agree("one.h5", "by_data.h5")

    refuses("one layer for each device", "train", *arguments(without_dni, 4, "--parallel", "layers"))
    refuses("mixes kinds", "train", *arguments(without_dni, 1, "--devices", "cpu,ref"))


def test_a_wavefront_has_the_exact_gradient():
    """Seven steps do not divide evenly, and a sentence may end in any span. The kernels of `ref` are not spanwise."""
    splits = [("cpu:0,cpu:1", 0), ("cpu:0,cpu:1", 3), ("cpu:0,cpu:1,cpu:2", 7), ("cpu", 64), ("ref,cpu:1", 3)]

    for task in ("text", "copy", "rows", "sentiment"):
        train((task,), 1, "--unroll", 7, "--out", "one.h5")
        for devices, spans in splits:
            split = ["--devices", devices, "--parallel", "layers", "--spans", spans]
            train((task,), 1, "--unroll", 7, *split, "--out", "many.h5")
            assert_agree("one.h5", "many.h5")

    refuses("--spans is for", "train", *arguments(("text",), 2, "--spans", 2))


def test_spanwise_calls_have_the_bits_of_whole_ones():
    """The kept weights are cut into several blocks each way. A thread takes columns of a short span's product, and rows
    of a long one's."""
    wide = ["--hidden", 150, "--embed", 530, "--layers", 2, "--unroll", 40, "--batch", 7, "--steps", 1, "--threads", 2]
    kinds = [("text", "--dtype", "f64"), ("text", "--precision", "bf16"), ("sentiment", "--dtype", "f32")]

    for tier in report("devices")["isa_tiers"].split():
        env = {"SECANT_ISA": tier, "SECANT_PRODUCTS": "own"}
        for task, *arithmetic in kinds:
            training = flags(task, *wide, *arithmetic)
            report("train", *training, "--out", "whole.h5", env=env)
            for spans in (2, 9):
                report("train", *training, "--parallel", "layers", "--spans", spans, "--out", "spans.h5", env=env)
                report("diff", "whole.h5", "spans.h5")


def test_the_number_of_spans_changes_no_bit_with_the_blas():
    training = flags("copy", "--hidden", 200, "--unroll", 20, "--batch", 1, "--steps", 3, "--parallel", "layers")
    for spans in (2, 10):
        report("train", *training, "--spans", spans, "--out", f"{spans}.h5", env={"SECANT_PRODUCTS": "blas"})
    report("diff", "2.h5", "10.h5")


def test_the_sides_of_a_comparison_make_the_same_calls():
    def calls(*sides):
        training = flags("sentiment", "--parallel", "layers", "--spans", 3, "--steps", 1)
        return results("compare", *sides, *training)["lstm_lengths"]["calls"]

    spanwise = calls("ref", "cpu:0,cpu:1")
    assert calls("cpu", "ref") == 3 * spanwise
    assert calls("cpu:0,cpu:1", "ref") == 3 * spanwise


def test_a_plug_in_that_is_wrong_only_between_spans_fails_a_comparison():
    """It spoils the gradient of c0 only if that of cn is not zero, which it is at the end of a window."""
    code = "if (((const real *)c->dout[2].data)[0] != 0) ((real *)c->din[2].data)[0] += 1;"
    plug_in = faulty_plugin("between_spans", "lstm", *after_each_call("backward", code))
    training = flags("text", "--parallel", "layers", "--steps", 1, "--plugin", plug_in)

    report("compare", "ref", "cpu", *training, "--spans", 1)
    report("compare", "cpu", "cpu:0,cpu:1", *training, "--spans", 3, verdict="fail")
    report("compare", "cpu:0,cpu:1", "cpu", *training, "--spans", 3, verdict="fail")


def test_a_wavefront_resumes_exactly_and_can_be_compared():
    wavefront = ["--parallel", "layers", "--spans", 5, "--unroll", 12, "--dtype", "f32"]
    train(("sentiment",), 3, *wavefront, "--out", "whole.h5")
    train(("sentiment",), 3, *wavefront, "--steps", 11, "--out", "resumed.h5")
    report("compare", "ref", "cpu:0,cpu:1", "--resume", "resumed.h5", "--steps", 13)

    report("train", "--resume", "resumed.h5", "--steps", 20, "--parallel", "layers")
    report("diff", "whole.h5", "resumed.h5")
    report("train", "--resume", "resumed.h5", "--steps", 21, "--parallel", "data")


def test_a_profile_shows_how_long_each_device_waits():
    """At 0.1 MB/s, the 3,888 bytes that cross in each direction take 39 ms. That is a least time, on any machine."""
    flags = arguments(("text",), 2, "--parallel", "layers", "--steps", 8, "--valid", "short.txt", "--profile")
    Path("short.txt").write_text("aaa")
    times = report("train", *flags, env={"SECANT_LINK_MBPS": "0.1"})["device_times"]

    assert [time["device"] for time in times] == ["cpu:0", "cpu:1"]
    assert all(time["busy_ms"] > 0 and time["busy_ms"] + time["idle_ms"] > 77 for time in times)
    assert results("train", *flags)["update"]["device"] == "cpu:0,cpu:1"
    refuses("at least 0.001", "train", *flags, env={"SECANT_LINK_MBPS": "1e-9"})


def test_mpi_ranks():
    jobs = [(run, 2, 1) for run in RUNS] + [(RUNS[-1], 2, 2), (RUNS[0], 4, 1)]

    for run, ranks, devices in jobs:
        train(run, 1, "--out", "one.h5")
        command = [*mpi_train_command(ranks), *arguments(run, devices, "--out", "many.h5")]
        done = subprocess.run(command, capture_output=True, text=True, check=False, timeout=120)

        assert done.returncode == 0, done.stderr
        assert done.stdout.count('"schema"') == 1, "only one rank is to report"
        assert_agree("one.h5", "many.h5")


def test_a_rank_that_dies_ends_the_job_and_leaves_the_checkpoint_whole():
    train(RUNS[0], 1, "--out", "a.h5")
    command = [*mpi_train_command(2), "--resume", "a.h5", "--steps", "100000000", "--save-every", "1"]
    job = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    while not job.stderr.readline().startswith(b"step "):
        assert job.poll() is None

    ranks = [int(folder.name) for folder in Path("/proc").glob("[0-9]*") if is_rank_of_this_test(folder)]
    os.kill(max(ranks), signal.SIGKILL)
    job.communicate(timeout=120)

    assert job.returncode != 0
    report("scan", "a.h5")


main()
