#!/usr/bin/env python3
"""What was written against a release, or stored with one, goes on working. Files in tests/frozen are never edited."""

import json
import re
import shlex
import shutil
import subprocess
from pathlib import Path

from harness import BUILD, CC, ROOT, SANITIZERS, Skip, main, need, refuses, report, results, run


def thaw():
    shutil.copytree(ROOT / "tests" / "frozen", ".", dirs_exist_ok=True, copy_function=shutil.copyfile)
    for folder in (".", "nightly"):
        Path(folder).chmod(0o700)


def test_checkpoints_of_format_1_open_and_resume_to_the_same_weights():
    thaw()
    for task, data in (("text", ["--data", "suite.ini"]), ("copy", [])):
        report("scan", f"{task}-4.h5")
        report("check", f"{task}-4.h5")
        report("train", "--resume", f"{task}-4.h5", *data, "--steps", 8, "--out", "resumed.h5")
        # These are in f64, and a later release may round otherwise.
        report("diff", "resumed.h5", f"{task}-8.h5", "--rtol", 1e-9, "--atol", 1e-12, "--ignore-attr", "*")
    assert len(run("sample", "text-8.h5", "--length", 20).stdout) >= 20


def test_a_checkpoint_with_dni_feedback_resumes_to_the_same_weights():
    thaw()
    report("train", "--resume", "feedback-4.h5", "--steps", 8, "--out", "resumed.h5")
    report("diff", "resumed.h5", "feedback-8.h5", "--rtol", 1e-9, "--atol", 1e-12, "--ignore-attr", "*")


def test_a_record_of_format_1_is_scanned_and_compared():
    thaw()
    report("scan", "record.h5")
    assert "recorded noise" in report("diff", "record.h5", "record.h5")["summary"]


def test_a_history_of_format_1_is_carried_on():
    thaw()
    before = Path("nightly/history.jsonl").read_text()
    shutil.copy("copy-4.h5", "other.h5")
    found = results("nightly", "suite.ini", "--out", "nightly")
    assert {name: r["change"] for name, r in found.items()} == {"passes": "none", "learns": "none", "differs": "fixed"}
    assert [point["verdict"] for point in found["differs"]["trend"]] == ["pass", "fail", "pass"]
    assert Path("nightly/history.jsonl").read_text().startswith(before)


def test_a_newer_history_and_abi_are_refused_by_name():
    thaw()
    Path("nightly/history.jsonl").write_text('{"format": 2}\n')
    refuses("history format 2", "nightly", "suite.ini", "--out", "nightly")
    header = Path("secant/kernel.h")
    header.write_text(header.read_text().replace("SECANT_ABI 1", "SECANT_ABI 2"))
    subprocess.run(["cc", "-shared", "-fPIC", "-I.", "plugin.c", "-lm", "-o", "plugin.so"], check=True)
    refuses("ABI 2", "check", "plugin.so")


def test_a_newer_checkpoint_is_refused_by_name():
    thaw()
    with need("h5py").File("text-4.h5", "r+") as file:
        file.attrs["secant_format"] = 2
    for words in ("train --resume", "sample", "check", "show", "ls", "scan", "import --out b.h5"):
        refuses("checkpoint format 2", *words.split(), "text-4.h5")


def test_a_plug_in_of_abi_1_loads_and_still_compiles():
    thaw()
    subprocess.run(["cc", "-shared", "-fPIC", "-I.", "plugin.c", "-lm", "-o", "plugin.so"], check=True)
    for target in ("plugin.so", "plugin.c"):
        found = results("check", target, verdict="fail")
        assert (found["right"]["verdict"], found["wrong"]["tensor"]) == ("pass", "y")


def test_a_program_runs_with_the_old_headers_and_the_new():
    thaw()
    library = [f"-L{BUILD}/.libs", f"-Wl,-rpath,{BUILD}/.libs", "-l:libsecant.so.0", "-lm"]
    for headers in (".", ROOT / "src" / "include"):
        subprocess.run([*CC, f"-I{headers}", "program.c", "plugin.c", *library], check=True)
        subprocess.run(["./a.out"], check=True)


def test_the_library_exports_the_listed_symbols_and_no_others():
    if SANITIZERS:
        raise Skip("a sanitizer adds symbols of its own")
    listed = subprocess.check_output(["nm", "-D", "--defined-only", BUILD / ".libs" / "libsecant.so"], text=True)
    promised = {name for path in (ROOT / "tests" / "frozen").glob("symbols*.txt") for name in path.read_text().split()}
    assert {line.split()[-1] for line in listed.splitlines()} == promised


def test_no_flag_is_gone():
    for path in (ROOT / "tests" / "frozen").glob("flags*.json"):
        for command, flags in json.loads(path.read_text()).items():
            assert set(flags.split()) <= set(re.findall(r"--[\w-]+", run(command, "--help").stdout)), command


def test_exit_statuses_and_json_keys_stay():
    thaw()
    for line, promised in json.loads(Path("keys.json").read_text()).items():
        command, *words = shlex.split(line)
        done = run(command, "--format", "json", *words)
        top = json.loads(done.stdout)
        assert done.returncode == promised["exit"] and set(promised["top"].split()) <= set(top), line
        assert set(promised["results"].split()) <= {key for result in top["results"] for key in result}, line


main()
