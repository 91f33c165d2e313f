#!/usr/bin/env python3
"""Checkpoints: their layout, exact resumption, and that an edit is found."""

import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

from harness import SECANT, main, need, refuses, report, results, run, small_run


def test_layout():
    h5py = need("h5py")
    report("train", *small_run("--steps", 4, "--layers", 2, "--out", "a.h5"))
    symbols = sorted(set(Path("text.txt").read_bytes()))
    shapes = {"embedding/weight": (len(symbols), 7), "lstm0/weight_ih": (80, 7), "lstm1/weight_ih": (80, 20)}
    shapes |= {"lstm1/weight_hh": (80, 20), "lstm0/bias": (80,), "head/weight": (len(symbols), 20)}
    with h5py.File("a.h5") as file:
        assert (file.attrs["secant_format"], file.attrs["step"]) == (1, 4)
        assert json.loads(file.attrs["config"])["hidden"] == 20
        assert {name: file["params"][name].shape for name in shapes} == shapes
        assert file["vocabulary"].dtype == "uint8" and list(file["vocabulary"]) == symbols


def test_resume_is_exact():
    for more in ([], ["--optimizer", "momentum", "--layers", 2], ["--optimizer", "sgd", "--devices", "ref"]):
        report("train", *small_run(*more, "--steps", 600, "--save-every", 250, "--out", "s%04d.h5"))
        whole = Path("s0600.h5").read_bytes()
        os.remove("s0600.h5")
        assert report("train", "--resume", "s0250.h5")["steps"] == 600
        assert Path("s0600.h5").read_bytes() == whole


def test_resume_from_elsewhere_goes_on_in_its_own_file():
    report("train", *small_run("--steps", 9, "--out", "whole.h5"))
    report("train", *small_run("--steps", 4, "--out", "part.h5"))
    os.mkdir("away")
    shutil.move("part.h5", "away/moved.h5")
    report("train", "--resume", "moved.h5", "--steps", 9, cwd="away")
    report("diff", "whole.h5", "away/moved.h5")


def test_resume_refuses_what_does_not_fit():
    report("train", *small_run("--steps", 4, "--out", "a.h5"))
    refuses("which has --hidden 20", "train", "--resume", "a.h5", "--hidden", 21)
    refuses("before step 4", "train", "--resume", "a.h5", "--steps", 3)
    Path("text.txt").write_text(Path("text.txt").read_text()[::-1])
    refuses("is not the data", "train", "--resume", "a.h5")


def test_a_signal_saves_and_stops():
    for number, more in ((signal.SIGINT, ["--out", "a.h5"]), (signal.SIGTERM, [])):
        words = [SECANT, "train", "--format", "json", *map(str, small_run("--steps", 10**8, *more))]
        process = subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        process.stderr.readline()
        process.send_signal(number)
        stopped = json.loads(process.communicate()[0])
        assert process.returncode == 128 + number
        report("train", "--resume", stopped["checkpoint"], "--steps", stopped["steps"] + 5)
        report("train", *small_run("--steps", stopped["steps"] + 5, "--out", "whole.h5"))
        report("diff", stopped["checkpoint"], "whole.h5")


def test_a_signal_saves_though_the_reader_of_the_output_is_gone():
    words = [SECANT, "train", *map(str, small_run("--steps", 10**8, "--out", "a.h5"))]
    process = subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    process.stdout.readline()
    process.stdout.close()
    process.send_signal(signal.SIGINT)
    assert process.wait() == 130
    report("scan", "a.h5")


def test_resume_writes_only_its_own_series():
    for step in (10, 20):
        os.mkdir(f"d{step}")
    report("train", *small_run("--steps", 20, "--save-every", 10, "--out", "d%d/a.h5"))
    last = Path("d20/a.h5").read_bytes()
    shutil.copy("d10/a.h5", "best.h5")
    assert report("train", "--resume", "best.h5", "--lr", 0.5)["checkpoint"] == "best.h5"
    assert report("train", "--resume", "d10/a.h5")["checkpoint"] == "d20/a.h5"
    assert Path("d20/a.h5").read_bytes() == last
    refuses("d5/a.h5: its folder", "train", *small_run("--steps", 20, "--save-every", 5, "--out", "d%d/a.h5"))


def test_weights_that_are_not_finite_are_not_saved():
    report("train", *small_run("--steps", 1, "--out", "a.h5"))
    report("train", "--resume", "a.h5", "--lr", 1e39, "--steps", 2, verdict="fail")
    report("scan", "a.h5")


def test_an_edit_is_found():
    h5py = need("h5py")
    report("train", *small_run("--steps", 3, "--out", "a.h5"))
    shutil.copy("a.h5", "b.h5")
    with h5py.File("a.h5", "r+") as file:
        file["params/lstm0/weight_hh"][14, 8] = float("nan")
    found = results("scan", "a.h5", verdict="fail")["params/lstm0/weight_hh"]
    assert (found["nan"], found["index"]) == (1, [14, 8]) and "checksum" in found["message"]
    assert results("ls", "a.h5")["params/lstm0/weight_hh"]["nan"] == 1
    assert results("diff", "a.h5", "b.h5", verdict="fail")["params/lstm0/weight_hh"]["index"] == [14, 8]
    assert "checksum mismatch" in run("show", "a.h5", "params/lstm0/weight_hh", "0").stdout
    exported = run("show", "a.h5", "params/lstm0/weight_hh", "--csv")
    assert "checksum mismatch" in exported.stderr and len(exported.stdout.splitlines()) == 80
    assert run("check", "a.h5").returncode == 1
    refuses("params/lstm0/weight_hh: checksum mismatch", "train", "--resume", "a.h5")
    with h5py.File("b.h5", "r+") as file:
        file.attrs["step"] = 2
    assert results("scan", "b.h5", verdict="fail")["/"]["diagnosis"] == "checksum"


main()
