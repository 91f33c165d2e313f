#!/usr/bin/env python3
"""Mistakes get one line and exit 2, and every format stays well formed."""

import os
import pty
import shutil
import signal
import subprocess
import xml.etree.ElementTree as ET
from pathlib import Path

from harness import ROOT, SECANT, Skip, main, refuses, report, run, small_run


def test_bad_data():
    Path("empty").touch()
    Path("short").write_text("too short")
    refuses("No such file", "train", "--data", "missing")
    refuses("is empty", "train", "--data", "empty")
    refuses("too short", "train", "--data", "short")
    refuses("a folder", "train", "--data", ".")
    refuses("needs --data", "train")
    refuses("is empty", "train", *small_run("--valid", "empty"))


def test_the_length_that_a_short_file_is_told_suffices():
    Path("short").write_text("x")
    needed = int(run("train", "--data", "short", "--batch", 3, "--unroll", 7).stderr.split()[-1])
    for size, status in ((needed, 0), (needed - 1, 2)):
        Path("short").write_text("ab" * (size // 2) + "a" * (size % 2))
        assert run("train", "--data", "short", "--batch", 3, "--unroll", 7, "--steps", 2).returncode == status


def test_an_unwritable_output_is_found_before_training():
    for out, cause in (("no/a.h5", "does not exist"), (".", "a folder"), ("/dev/full", "not a regular file")):
        refuses(cause, "train", *small_run("--steps", 10**9, "--out", out), timeout=60)
    refuses("overwrite the data", "train", *small_run("--out", "text.txt"))


def test_bad_flags():
    refuses("did you mean --hidden", "train", "--hiden", 3)
    refuses("did you mean train", "trian")
    refuses("a command must come first")
    for flag, value in (("hidden", 0), ("hidden", "1.5"), ("steps", -1), ("lr", "nan"), ("lr", "0,1"), ("clip", -1)):
        refuses(f"--{flag} takes", "train", f"--{flag}", value)
    refuses("sgd, momentum or adam", "train", "--optimizer", "lion")
    refuses("--lr needs a value", "train", "--lr")
    refuses("does not take 'extra'", "train", "extra")
    refuses("needs A B", "diff", "one")
    refuses("cuda:7 is absent", "train", *small_run("--devices", "cuda:7"))
    refuses("f32 or f64, not f16", "train", *small_run("--dtype", "f16"))
    refuses("too large for memory", "train", *small_run("--hidden", 65536, "--layers", 32))
    refuses("SECANT_ISA=z80", "check", "linear", env={"SECANT_ISA": "z80"})
    refuses("no dimension q", "check", "linear", "--shape", "q=3")
    refuses("did you mean lstm", "check", "lsmt")


def test_an_error_is_json_too():
    assert "--nope" in report("ls", "--nope", verdict="error")["message"]


def test_nothing_checked_is_not_a_pass():
    report("check", "linear", "--dtype", "bf16", verdict="inconclusive")
    assert run("check", "linear", "--dtype", "bf16", "--exit-zero").returncode == 0


def test_help():
    for command in [line.split()[0] for line in run("--help").stdout.splitlines() if line.startswith("  ")]:
        done = run(command, "--help")
        assert done.returncode == 0 and "--format" in done.stdout


def test_prove_accepts_the_tap():
    if not shutil.which("prove"):
        raise Skip("prove is not installed")
    for name, more in (("good", "--steps=1"), ("bad", "--steps=2")):
        report("train", *small_run(more, "--out", f"{name}.h5"))
        Path("out.tap").write_text(run("diff", "good.h5", f"{name}.h5", "--format", "tap").stdout)
        proved = subprocess.run(["prove", "-e", "cat", "out.tap"], capture_output=True, text=True, check=False)
        assert (proved.returncode == 0) == (name == "good") and "Parse errors" not in proved.stdout


def test_a_strange_name_stays_text():
    name = b'a\x1b[31m<&"\xff\n# SKIP.txt'
    for style in ("text", "tap", "json", "junit"):
        done = run("ls", name, "--format", style)
        assert "\x1b" not in done.stdout + done.stderr and done.stderr.count("\n") == 1
    assert ET.fromstring(done.stdout).find("testsuite").get("errors") == "1"
    flags = small_run("--steps", 1, "--out", "a.h5")
    os.rename("text.txt", name)
    report("train", *flags, "--data", name)
    report("train", "--resume", "a.h5", "--steps", 2)


def test_a_closed_pipe_ends_a_command_quietly():
    report("train", *small_run("--steps", 1, "--out", "a.h5"))
    for words in (["ls", "a.h5"], ["sample", "a.h5", "--length", "10000"], ["check", "linear", "--device", "cpu"]):
        for ignores in (False, True):  # as under systemd
            reader, writer = os.pipe()
            os.close(reader)
            done = subprocess.run(
                [SECANT, *words], stdout=writer, stderr=subprocess.PIPE, restore_signals=not ignores, check=False
            )
            os.close(writer)
            assert (done.returncode, done.stderr) == (-signal.SIGPIPE, b""), words


def test_colour_is_for_terminals_and_no_color_turns_it_off():
    def printed(**env):
        ours, theirs = pty.openpty()
        words = [SECANT, "check", "relu", "--device", "ref"]
        subprocess.run(words, stdout=theirs, env={**os.environ, "TERM": "xterm", "NO_COLOR": "", **env}, check=True)
        return os.read(ours, 1000)

    assert b"\x1b[32mPASS" in printed() and b"\x1b" not in printed(NO_COLOR="1") + printed(TERM="dumb")
    assert "\x1b" not in run("check", "relu", "--device", "ref", env={"TERM": "xterm"}).stdout


def test_bash_completion():
    def complete(*words):
        script = """. "$0"; COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
            _secant "$1" "${@: -1}" "${@: -2:1}"; echo "${COMPREPLY[*]}" """
        return subprocess.check_output(
            ["bash", "-c", script, ROOT / "src/cli/secant.bash", SECANT, *words], text=True
        ).split()

    Path("softer.c").touch()
    assert complete("s") == ["sample", "show", "scan"]
    assert complete("train", "--opt") == ["--optimizer"]
    assert (
        complete("train", "--optimizer", "") == complete("train", "--optimizer", "=", "") == ["sgd", "momentum", "adam"]
    )
    assert complete("check", "sof") == ["softmax", "softer.c"] and complete("new", "a", "--op", "sof") == ["softmax"]
    assert complete("check", "--values", "s") == ["saturating"]
    assert complete("compare", "ref", "cp") == ["cpu"]
    assert complete("ls", "") == complete("train", "--out", "") == []  # bash then offers files


def test_results_that_cannot_be_written_are_an_error():
    with open("/dev/full", "w") as full:
        assert subprocess.run([SECANT, "devices"], stdout=full, stderr=subprocess.PIPE, check=False).returncode == 2


main()
