#!/usr/bin/env python3
"""Nightly runs of a project: its repository, its Python tests, its builds and its files."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from harness import ROOT, SANITIZERS, SECANT, Skip, main, need, refuses, report, results

PYTHON = {"SECANT_PYTHON": sys.executable}

KERNEL = """
#include <secant/kernel.h>

static int forward(const secant_call *call) {{
    const float *x = call->in[0].data;
    float *y = call->out[0].data;
    for (int64_t i = 0; i < secant_count(&call->in[0]); i++) y[i] = x[i] < 0 ? {negative} : x[i];
    return 0;
}}

SECANT_KERNELS({{.name = "mine", .op = "relu", .dtype = SECANT_F32, .forward = forward}})
"""

TESTS = """
import numpy, secant

def cube(x):
    return {cube_factor} * x**3

def test_cube():
    secant.check(cube, "x[m,n] -> y[m,n]", reference=lambda x: x**3, dtype=numpy.float32, shape="m=3,n=4", quick=True)

def test_plain():
    assert {plain}
"""

SUITE = f"""
[kernel]
build = cc -shared -fPIC -I{ROOT}/src/include kernel.c -o kernel.so
run = check kernel.so --quick --shape n=3,d=9

[python]
run = pytest -q test_*.py

[checkpoints]
run = scan $RUN_FOLDER/step*.npy
"""


def write_kernel(negative="0", path="kernel.c"):
    Path(path).write_text(KERNEL.format(negative=negative))


def write_tests(cube_factor=1.0, plain=True):
    need("pytest")
    if SANITIZERS:
        raise Skip("Python would have to be started under the sanitizers")
    Path("test_cube.py").write_text(TESTS.format(cube_factor=cube_factor, plain=plain))


def git(*arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    return subprocess.run(["git", *identity, *arguments], capture_output=True, text=True, check=True).stdout.strip()


def commit():
    """Commits all sources, with a change of its own that does no harm."""
    with open("notes.txt", "a") as notes:
        notes.write("more\n")
    git("add", "*.*")
    git("commit", "-m", "A change")
    return git("rev-parse", "HEAD")


def night(*flags, verdict="pass", suite=None, env=None):
    if suite:
        Path("suite.ini").write_text(suite)
    return results("nightly", "suite.ini", "--out", "out", *flags, verdict=verdict, env=PYTHON | (env or {}))


def shell(line, env=None):
    environment = os.environ | PYTHON | (env or {})
    return subprocess.run(line, shell=True, cwd="/", env=environment, capture_output=True, text=True, check=False)


def commit_found_by(entry, env):
    done = shell(entry["bisect"], env)
    git("bisect", "reset")
    return re.search(r"(\w{40}) is the first bad commit", done.stdout + done.stderr).group(1)


def test_five_nights_of_a_repository():
    numpy = need("numpy")
    if not shutil.which("git"):
        raise Skip("git is not installed")

    Path("run").mkdir()
    env = {"RUN_FOLDER": str(Path("run").resolve())}
    git("init")
    Path(".gitignore").write_text("out\nrun\n*.so\n")
    Path("suite.ini").write_text(SUITE)

    def next_night(number, verdict, weight=1.0):
        numpy.save(f"run/step{500 * number}.npy", [weight, 2.0])
        return night("-j", 2, verdict=verdict, env=env)

    write_kernel()
    write_tests()
    commit()
    next_night(1, "pass")
    good = commit()
    assert [check["trend"] for check in next_night(2, "pass")["python"]["checks"]] == [["pass", "pass"]] * 2

    # The kernel and a test break in different commits of one day.
    commit()
    write_kernel(negative="0.01f * x[i]")
    broke_kernel = commit()
    commit()
    write_tests(cube_factor=1.01)
    broke_test = commit()
    bad = commit()

    entries = next_night(3, "fail")
    for name, planted in (("kernel", broke_kernel), ("python", broke_test)):
        entry = entries[name]
        assert (entry["change"], entry["cause"], entry["last_good"], entry["first_bad"]) == ("new", "code", good, bad)
        assert entry["heat"]["rows"]
        assert commit_found_by(entry, env) == planted
    assert (entries["python"]["diagnosis"], entries["python"]["tensor"]) == ("scale", "y")
    assert shell(entries["python"]["replay"]).returncode == 1

    for page in ("report.html", "summary.md"):
        assert f"last good: {good[:12]}; first bad: {bad[:12]}" in Path("out", page).read_text()

    # A second test breaks in an entry that fails already, and the run blows up.
    write_tests(cube_factor=1.01, plain=False)
    broke_plain = commit()
    commit()
    entries = next_night(4, "fail", weight=numpy.nan)
    assert (entries["kernel"]["change"], entries["kernel"]["first_bad"]) == ("still", bad)
    assert entries["python"]["new_check"] == "test_cube.py::test_plain"
    assert commit_found_by(entries["python"], env) == broke_plain
    assert re.search("first bad checkpoint is .*step2000.npy.*good one .*step1500", entries["checkpoints"]["message"])

    write_kernel()
    write_tests()
    commit()
    os.remove("run/step2000.npy")
    assert [entry["change"] for entry in next_night(5, "pass").values()] == ["fixed"] * 3
    assert git("status", "--porcelain") == ""


def start_repository():
    if not shutil.which("git"):
        raise Skip("git is not installed")
    git("init")
    Path(".gitignore").write_text("out\n*.npy\n")


def test_a_cause_outside_git_is_laid_on_no_commit():
    numpy = need("numpy")
    start_repository()
    Path("suite.ini").write_text("[data]\nrun = scan data.npy")
    numpy.save("data.npy", [1.0])
    commit()
    night()

    commit()
    commit()
    numpy.save("data.npy", [numpy.nan])
    done = shell(night(verdict="fail")["data"]["bisect"])
    assert done.returncode == 1
    assert "first bad commit" not in done.stdout + done.stderr
    assert "outside git" in done.stdout


SEEDED_TEST = """
def test_rare(request):
    seed = request.config.getoption("secant_seed")
    assert str(seed) not in open("bad_seeds").read().split()
"""


def test_a_case_that_a_new_seed_found_is_kept_until_it_passes():
    write_tests()
    Path("test_rare.py").write_text(SEEDED_TEST)
    Path("bad_seeds").write_text("")
    bad_seed = night("--seed", 2, suite="[rare]\nrun = pytest test_rare.py")["rare"]["seed"]
    shutil.rmtree("out")

    Path("bad_seeds").write_text(str(bad_seed))
    night("--seed", 1, "--label", "v1")
    found = night("--seed", 2, "--label", "v2", verdict="fail")["rare"]
    assert (found["cause"], found["last_good"], found["first_bad"]) == ("seed", "v1", "v2")

    kept = night("--seed", 3, "--label", "v3", verdict="fail")["rare"]
    assert (kept["change"], kept["checks"][0]["verdict"]) == ("still", "fail")
    assert f"--secant-seed {bad_seed}" in kept["replay"]

    # The code breaks for every seed, while the old fault is still there.
    Path("test_rare.py").write_text(SEEDED_TEST + "    assert False")
    broken = night("--seed", 5, "--label", "v4", verdict="fail")["rare"]
    assert (broken["cause"], broken["last_good"], broken["first_bad"]) == ("code", "v3", "v4")

    Path("test_rare.py").write_text(SEEDED_TEST)
    Path("bad_seeds").write_text("")
    assert night("--seed", 4)["rare"]["change"] == "fixed"
    assert '"kept"' not in Path("out/history.jsonl").read_text().splitlines()[-1]


def test_pytest_that_checks_nothing_does_not_pass():
    write_tests()
    Path("test_broken.py").write_text("import absent_module")
    Path("test_skipped.py").write_text("import pytest\ndef test_a(): pytest.skip('no reason')")
    Path("test_crash.py").write_text("import os\ndef test_a(): os.abort()")
    Path("test_exit.py").write_text("import pytest\ndef test_a(): pass\ndef test_b(): pytest.exit('', returncode=0)")
    names = ("broken", "skipped", "crash", "missing", "exit")
    suite = "".join(f"[{name}]\nrun = pytest test_{name}.py\n" for name in names)

    entries = night(verdict="fail", suite=suite + "[none]\nrun = pytest test_cube.py -k nothing")
    assert [entry["verdict"] for entry in entries.values()] == ["fail", "inconclusive", "fail", "fail", "fail", "fail"]
    assert "absent_module" in entries["broken"]["message"]


def test_a_test_that_is_added_is_new_and_one_that_is_skipped_is_not_fixed():
    write_tests()
    Path("tests").mkdir()
    Path("own_module.py").write_text("")
    failing = "import own_module, pytest\ndef test_good(): pass\ndef test_old(): assert False\n"
    Path("tests/test_own.py").write_text(failing)
    night(verdict="fail", suite="[own]\nrun = pytest tests")

    Path("tests/test_own.py").write_text(failing + "def test_added(): assert False")
    assert night(verdict="fail")["own"]["new_check"] == "tests/test_own.py::test_added"

    Path("tests/test_own.py").write_text(failing.replace("assert False", "pytest.skip()"))
    entry = night()["own"]
    assert entry["change"] == "none"
    assert "test_old failed the last time, and was not judged" in entry["warning"]


def test_a_build_on_a_full_disk_is_no_failure():
    Path("suite.ini").write_text("[full]\nbuild = cp suite.ini /dev/full\nrun = devices")
    done = shell(f"cd '{Path.cwd()}' && LC_ALL=C {SECANT} nightly suite.ini --out out")
    assert done.returncode == 2
    assert "full could not be judged" in done.stderr


def test_a_python_target_of_check():
    need("torch")
    write_tests()
    model = "import torch\nclass Model{}(torch.nn.Module):\n    def forward(self, x): return {} * x.tanh()\n"
    inputs = "def get_inputs(): return [torch.randn(3, 4)]\ndef get_init_inputs(): return []\n"
    Path("task.py").write_text(model.format("", 1) + inputs)
    Path("answer.py").write_text(model.format("New", 1.01))

    entry = night(verdict="fail", suite="[answer]\nrun = check task.py answer.py --quick")["answer"]
    assert entry["diagnosis"] == "scale"
    assert entry["heat"]["rows"]


def test_globs_and_variables_stand_for_files_but_not_for_tensors():
    numpy = need("numpy")
    Path("home/my data").mkdir(parents=True)
    for name in ("a", "b"):
        numpy.savez(f"home/my data/{name}.npz", weight=[1.0], bias=[numpy.inf])
    Path("weighty").write_text("A glob of tensors would match this file.")

    suite = """
        [home]
        run = scan "~/my data/*.npz" --allow-inf b*
        [variable]
        run = diff ${DATA}/a.* $DATA/b.npz w*
        [nothing]
        run = scan *.h5
        [several]
        run = ls $DATA/*.npz
        [unset]
        run = scan $NOT_SET/a.npz"""
    env = {"HOME": str(Path("home").resolve()), "DATA": "home/my data"}
    entries = night(verdict="fail", suite=suite, env=env)

    assert [entry["verdict"] for entry in entries.values()] == ["pass", "pass", "fail", "fail", "fail"]
    assert entries["nothing"]["message"] == "no file matches *.h5"
    assert "matches 2 files" in entries["several"]["message"]
    assert "NOT_SET" in entries["unset"]["message"]


def test_missing_files_are_reported_before_anything_runs():
    Path("suite.ini").write_text("[a]\nrun = devices\n[b]\nrun = check gone.c\n[c]\nrun = scan $OUT/later.h5")
    done = subprocess.run(
        [SECANT, "nightly", "suite.ini", "--out", "out"],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    )
    assert done.stdout.splitlines()[0] == "secant: warning: suite.ini:3: [b]: gone.c does not exist"
    assert done.stdout.count("secant: warning") == 1


def test_an_entry_expands_over_files_devices_and_dtypes():
    write_kernel(path="good.c")
    write_kernel(negative="x[i]", path="wrong.c")
    suite = """
        [plug-in]
        files = *.c
        run = check --quick --shape n=2,d=3
        [built-in]
        devices = cpu, cuda:200
        dtypes = f32 f64
        build = sh -c 'echo built >> builds'
        run = check relu --quick --shape n=2,d=3
        [last]
        after = plug-in
        run = devices
        [none]
        files = *.cu
        run = check $FILE"""
    entries = night("-j", 2, verdict="fail", suite=suite)

    assert {name: entry["verdict"] for name, entry in entries.items()} == {
        "plug-in good.c": "pass",
        "plug-in wrong.c": "fail",
        "built-in cpu f32": "pass",
        "built-in cpu f64": "pass",
        "built-in cuda:200 f32": "skip",
        "built-in cuda:200 f64": "skip",
        "last": "skip",
        "none": "fail",
    }
    assert entries["built-in cpu f64"]["checks"][0]["dtype"] == "f64"
    assert Path("builds").read_text() == "built\n"


def test_a_build_that_fails_does_not_check_last_nights_library():
    write_kernel()
    suite = SUITE.partition("[python]")[0] + "known = nothing excuses this"
    night(suite=suite)

    write_kernel(negative="undeclared")
    entry = night(verdict="fail")["kernel"]
    assert entry["diagnosis"] == "build"
    assert "undeclared" in entry["message"]


def test_only_and_keep():
    suite = "[first]\nrun = devices\n[other]\nrun = devices\n[second]\nafter = first\nrun = devices"
    assert list(night("--only", "sec*", suite=suite)) == ["first", "second"]
    refuses("matches no entry", "nightly", "suite.ini", "--out", "elsewhere", "--only", "third")

    Path("out/runs/notes").mkdir()
    for _ in range(3):
        latest = report("nightly", "suite.ini", "--out", "out", "--keep", 2)["run"]
    assert len(os.listdir("out/runs")) == 3
    assert {"notes", latest} < set(os.listdir("out/runs"))
    assert len(Path("out/history.jsonl").read_text().splitlines()) == 4


def test_the_report_has_counts_that_add_up_and_links_that_work():
    write_kernel(negative="x[i]")
    suite = """
        [passes]
        run = devices
        [known]
        run = check kernel.c --quick
        known = a leak
        [a *bold* <b> | `name`]
        run = check kernel.c --quick
        [absent]
        run = check --device cuda:200"""
    night(verdict="fail", suite=suite)

    latest = json.loads(Path("out/results.json").read_text())
    assert latest["counts"] == {"pass": 1, "fail": 1, "inconclusive": 0, "known": 1, "skip": 1}
    assert latest["summary"].startswith("1 passed, 1 failed, 1 known to fail, 1 skipped; 1 new\n")

    for folder in (Path("out"), Path("out/runs", latest["run"])):
        links = re.findall('href="([^"]+)"', (folder / "report.html").read_text())
        assert any(link.endswith("failure.h5") for link in links)
        assert all((folder / link).exists() for link in links)

    markup = [line for line in Path("out/summary.md").read_text().splitlines() if not line.startswith("    ")]
    assert "| known | known failure |" in "\n".join(markup)
    assert not any(sign in line for line in markup for sign in "*<`")


def test_a_replay_overwrites_nothing():
    suite = "[learns]\nrun = train --task copy --hidden 4 --batch 2 --steps 2 --out=$OUT/model.h5\nloss = 0.001"
    entry = night(verdict="fail", suite=suite)["learns"]
    before = {path: path.stat().st_mtime_ns for path in Path().rglob("*")}

    Path("scratch").mkdir()
    assert shell(entry["replay"], {"TMPDIR": str(Path("scratch").resolve())}).returncode == 0
    assert len(list(Path("scratch").rglob("model.h5"))) == 1
    assert all(path.stat().st_mtime_ns == time for path, time in before.items())


main()
