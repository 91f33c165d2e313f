#!/usr/bin/env python3
"""secant check TASK.py ANSWER.py."""

import os
import shlex
import sys
import xml.etree.ElementTree as ET
from pathlib import Path

from harness import main, need, refuses, report, run

os.environ["SECANT_PYTHON"] = sys.executable
BRIEFLY = ["--budget", "0.25", "--threads", "1"]

TASK = """
import torch
from torch import nn

batch_size = 4
features = 12

class Model(nn.Module):
    def __init__(self, features):
        super().__init__()
        self.norm = nn.LayerNorm(features)

    def forward(self, x):
        return {output}

def get_inputs():
    return [torch.rand(batch_size, features)]

def get_init_inputs():
    return [features]
"""

ANSWER = """
import ctypes, os, time, torch

class ModelNew(torch.nn.Module):
    def __init__(self, features):
        super().__init__()
        self.gain = torch.nn.Parameter(torch.ones(features))
        self.shift = torch.nn.Parameter(torch.zeros(features))
        print("an answer may print")

    def normalised(self, x):
        return torch.nn.functional.layer_norm(x, self.gain.shape)

    def forward(self, x):
        {before}
        return {output}
"""

RIGHT = "self.normalised(x.relu()) * self.gain + self.shift"


def write_task(output="self.norm(x.relu())", text=TASK):
    need("torch")
    Path("task.py").write_text(text.format(output=output))


def write_answer(name, output=RIGHT, before="pass"):
    Path(name).write_text(ANSWER.format(output=output, before=before))
    return name


def judged(*arguments, verdict):
    return report("check", "task.py", *arguments, *BRIEFLY, verdict=verdict)["results"]


def test_a_right_answer_passes_forward_and_backward_at_sizes_that_are_cut_to_fit():
    write_task(text=TASK.replace("batch_size = 4", "batch_size = 2**31"))
    (result,) = judged(write_answer("answer.py"), verdict="pass")

    assert result["backward"] and result["resolution"] < 1e-4
    assert result["signature"] == "x[batch_size,12] -> output[batch_size,12]"
    assert "cut to fit" in result["warning"] and not result["constant_passes"]


def test_answers_that_pass_on_the_tasks_own_inputs_fail():
    write_task()
    no_weights = write_answer("no_weights.py", "self.normalised(x.relu())")
    no_relu = write_answer("no relu.py", "self.normalised(x) * self.gain + self.shift")
    one_size = write_answer("one_size.py", f"({RIGHT}) * (len(x) <= 128)")

    results = judged(no_weights, no_relu, one_size, verdict="fail")
    assert [(result["verdict"], result["tensor"]) for result in results] == [("fail", "output")] * 3
    assert results[2]["case"] == "batch_size=129"

    replayed = run(*shlex.split(results[1]["replay"])[1:], "--format", "junit")
    assert replayed.returncode == 1
    assert "output is wrong" in ET.fromstring(replayed.stdout).find(".//failure").text


def test_a_crash_and_a_hang_are_findings_with_their_case():
    write_task()
    crashes = write_answer("crashes.py", before="len(x) == 1 and ctypes.string_at(0)")
    hangs = write_answer("hangs.py", before="len(x) == 5 and time.sleep(100)")

    crash, hang = judged(crashes, hangs, "--timeout", "1.5", verdict="fail")
    assert (crash["diagnosis"], crash["case"]) == ("crash", "batch_size=1")
    assert "forward crashed" in crash["message"] and "--shape batch_size=1" in crash["replay"]
    assert (hang["diagnosis"], hang["case"]) == ("timeout", "batch_size=5")


def test_an_answer_with_no_backward_pass_is_judged_forward():
    write_task()
    done = run("check", "task.py", write_answer("answer.py", f"({RIGHT}).detach()"), "--format", "tap", *BRIEFLY)
    assert done.returncode == 0 and done.stdout.startswith("ok 1 - answer.py") and "forward only" in done.stdout


def test_an_answer_that_was_not_really_checked_is_inconclusive():
    write_task()
    fallback = write_answer("fallback.py", before="if x.is_cuda: return x")
    needs_gpu = write_answer("needs_gpu.py", before="assert x.is_cuda")
    replaces = write_answer("replaces.py")
    Path(replaces).write_text(Path(replaces).read_text() + "\ntorch.layer_norm = lambda x, *more: x\n")

    results = judged(fallback, needs_gpu, replaces, "--device", "cpu", verdict="inconclusive")
    for result, cause in zip(results, ["only its fallback", "need a GPU", "replaces torch.layer_norm"], strict=True):
        assert cause in result["message"]


def test_a_task_that_a_constant_would_pass_is_called_so():
    write_task("self.norm(x).softmax(1).sum(1)")
    (result,) = judged(write_answer("answer.py", "torch.ones(len(x))"), verdict="inconclusive")
    assert result["constant_passes"] and "a constant would pass this task" in result["message"]

    write_task("x / 1000")
    (result,) = judged(write_answer("answer.py", "0 * x"), verdict="fail")
    assert "a constant would pass this task's own test" in result["warning"]


def test_bad_files_get_one_line():
    write_task()
    Path("broken.py").write_text("class ModelNew(:\n")
    refuses("give two Python files", "check", "task.py")
    refuses("cannot read absent.py", "check", "task.py", "absent.py")
    refuses("takes none of", "check", "task.py", "task.py", "--bench")
    refuses("broken.py: SyntaxError", "check", "task.py", "broken.py")
    refuses("task.py defines no ModelNew", "check", "task.py", "task.py")
    refuses("set SECANT_PYTHON", "check", "task.py", "task.py", env={"SECANT_PYTHON": "/no/such/python"})


main()
