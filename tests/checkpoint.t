#!/usr/bin/env python3
"""Checkpoints have their documented layout, a run resumes from one exactly, and an edit of one is found."""

import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

from harness import SECANT, main, need, refuses, report, results, run, small_run


def train(*flags):
    return report("train", *small_run(*flags))


def start_endless_run(*flags, stderr):
    """Returns the process of a run that only a signal will end."""
    arguments = [str(word) for word in small_run("--steps", 10**8, *flags)]
    return subprocess.Popen([SECANT, "train", *arguments], stdout=subprocess.PIPE, stderr=stderr)


def test_layout():
    h5py = need("h5py")
    train("--steps", 4, "--layers", 2, "--out", "a.h5")

    symbols = sorted(set(Path("text.txt").read_bytes()))
    shapes = {
        "embedding/weight": (len(symbols), 7),
        "lstm0/weight_ih": (80, 7),
        "lstm0/bias": (80,),
        "lstm1/weight_ih": (80, 20),
        "lstm1/weight_hh": (80, 20),
        "head/weight": (len(symbols), 20),
    }

    with h5py.File("a.h5") as file:
        assert file.attrs["secant_format"] == 1
        assert file.attrs["step"] == 4
        assert json.loads(file.attrs["config"])["hidden"] == 20
        assert {name: file["params"][name].shape for name in shapes} == shapes
        assert file["vocabulary"].dtype == "uint8"
        assert list(file["vocabulary"]) == symbols


def test_resume_is_exact():
    for more in ([], ["--optimizer", "momentum", "--layers", 2], ["--optimizer", "sgd", "--devices", "ref"]):
        train(*more, "--steps", 600, "--save-every", 250, "--out", "s%04d.h5")
        uninterrupted = Path("s0600.h5").read_bytes()
        os.remove("s0600.h5")

        assert report("train", "--resume", "s0250.h5")["steps"] == 600
        assert Path("s0600.h5").read_bytes() == uninterrupted


def test_resume_from_elsewhere_goes_on_in_its_own_file():
    train("--steps", 9, "--out", "whole.h5")
    train("--steps", 4, "--out", "part.h5")

    os.mkdir("away")
    shutil.move("part.h5", "away/moved.h5")
    report("train", "--resume", "moved.h5", "--steps", 9, cwd="away")
    report("diff", "whole.h5", "away/moved.h5")


def test_resume_refuses_what_does_not_fit():
    train("--steps", 4, "--out", "a.h5")
    refuses("which has --hidden 20", "train", "--resume", "a.h5", "--hidden", 21)
    refuses("before step 4", "train", "--resume", "a.h5", "--steps", 3)

    Path("text.txt").write_text(Path("text.txt").read_text()[::-1])
    refuses("is not the data", "train", "--resume", "a.h5")


def test_a_signal_saves_and_stops():
    for signal_number, more in ((signal.SIGINT, ["--out", "a.h5"]), (signal.SIGTERM, [])):
        process = start_endless_run("--format", "json", *more, stderr=subprocess.PIPE)
        process.stderr.readline()  # a line of progress, so training is under way
        process.send_signal(signal_number)
        stopped = json.loads(process.communicate()[0])
        assert process.returncode == 128 + signal_number

        steps = stopped["steps"] + 5
        report("train", "--resume", stopped["checkpoint"], "--steps", steps)
        train("--steps", steps, "--out", "whole.h5")
        report("diff", stopped["checkpoint"], "whole.h5")


def test_a_signal_saves_though_the_reader_of_the_output_is_gone():
    process = start_endless_run("--out", "a.h5", stderr=subprocess.STDOUT)
    process.stdout.readline()
    process.stdout.close()

    process.send_signal(signal.SIGINT)
    assert process.wait() == 128 + signal.SIGINT
    report("scan", "a.h5")


def test_resume_writes_only_its_own_series():
    os.mkdir("d10")
    os.mkdir("d20")
    train("--steps", 20, "--save-every", 10, "--out", "d%d/a.h5")
    last = Path("d20/a.h5").read_bytes()

    # A copy under another name has left the series.
    shutil.copy("d10/a.h5", "best.h5")
    assert report("train", "--resume", "best.h5", "--lr", 0.5)["checkpoint"] == "best.h5"

    assert report("train", "--resume", "d10/a.h5")["checkpoint"] == "d20/a.h5"
    assert Path("d20/a.h5").read_bytes() == last

    refuses("d5/a.h5: its folder", "train", *small_run("--steps", 20, "--save-every", 5, "--out", "d%d/a.h5"))


def test_weights_that_are_not_finite_are_not_saved():
    train("--steps", 1, "--out", "a.h5")
    report("train", "--resume", "a.h5", "--lr", 1e39, "--steps", 2, verdict="fail")
    report("scan", "a.h5")


def test_an_edit_of_a_tensor_is_found():
    h5py = need("h5py")
    name = "params/lstm0/weight_hh"
    train("--steps", 3, "--out", "original.h5")
    shutil.copy("original.h5", "edited.h5")
    with h5py.File("edited.h5", "r+") as file:
        file[name][14, 8] = float("nan")

    scanned = results("scan", "edited.h5", verdict="fail")[name]
    assert (scanned["nan"], scanned["index"]) == (1, [14, 8])
    assert "checksum" in scanned["message"]

    assert results("ls", "edited.h5")[name]["nan"] == 1
    assert results("diff", "edited.h5", "original.h5", verdict="fail")[name]["index"] == [14, 8]
    assert "checksum mismatch" in run("show", "edited.h5", name, "0").stdout

    exported = run("show", "edited.h5", name, "--csv")
    assert "checksum mismatch" in exported.stderr
    assert len(exported.stdout.splitlines()) == 80

    assert run("check", "edited.h5").returncode == 1
    refuses(f"{name}: checksum mismatch", "train", "--resume", "edited.h5")


def test_an_edit_of_an_attribute_is_found():
    h5py = need("h5py")
    train("--steps", 3, "--out", "a.h5")
    with h5py.File("a.h5", "r+") as file:
        file.attrs["step"] = 2

    assert results("scan", "a.h5", verdict="fail")["/"]["diagnosis"] == "checksum"


main()
