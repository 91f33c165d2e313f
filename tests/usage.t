#!/usr/bin/env python3
"""The command line. A mistake gets one line and exit status 2, and every format stays well formed."""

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
    train = ["train", "--data", "short", "--batch", 3, "--unroll", 7]
    Path("short").write_text("x")
    needed = int(run(*train).stderr.split()[-1])

    for size, status in ((needed, 0), (needed - 1, 2)):
        Path("short").write_text(("ab" * size)[:size])
        assert run(*train, "--steps", 2).returncode == status


def test_an_unwritable_output_is_found_before_training():
    for out, cause in (("no/a.h5", "does not exist"), (".", "a folder"), ("/dev/full", "not a regular file")):
        refuses(cause, "train", *small_run("--steps", 10**9, "--out", out), timeout=60)
    refuses("overwrite the data", "train", *small_run("--out", "text.txt"))


def test_bad_names_and_operands():
    refuses("did you mean --hidden", "train", "--hiden", 3)
    refuses("did you mean train", "trian")
    refuses("did you mean lstm", "check", "lsmt")
    refuses("a command must come first")
    refuses("does not take 'extra'", "train", "extra")
    refuses("needs A B", "diff", "one")


def test_bad_flags():
    for flag, value in (("hidden", 0), ("hidden", "1.5"), ("steps", -1), ("lr", "nan"), ("lr", "0,1"), ("clip", -1)):
        refuses(f"--{flag} takes", "train", f"--{flag}", value)

    refuses("sgd, momentum or adam", "train", "--optimizer", "lion")
    refuses("--lr needs a value", "train", "--lr")
    refuses("cuda:7 is absent", "train", *small_run("--devices", "cuda:7"))
    refuses("f32 or f64, not f16", "train", *small_run("--dtype", "f16"))
    refuses("too large for memory", "train", *small_run("--hidden", 65536, "--layers", 32))
    refuses("SECANT_ISA=z80", "check", "linear", env={"SECANT_ISA": "z80"})
    refuses("no dimension q", "check", "linear", "--shape", "q=3")


def test_an_error_is_json_too():
    assert "--nope" in report("ls", "--nope", verdict="error")["message"]


def test_nothing_checked_is_not_a_pass():
    report("check", "linear", "--dtype", "bf16", verdict="inconclusive")
    assert run("check", "linear", "--dtype", "bf16", "--exit-zero").returncode == 0


def test_help():
    usage = run("--help").stdout
    commands = [line.split()[0] for line in usage.splitlines() if line.startswith("  ")]
    for command in commands:
        done = run(command, "--help")
        assert done.returncode == 0
        assert "--format" in done.stdout


def test_prove_accepts_the_tap():
    if not shutil.which("prove"):
        raise Skip("prove is not installed")

    for checkpoint, steps, should_pass in (("same.h5", 1, True), ("other.h5", 2, False)):
        report("train", *small_run(f"--steps={steps}", "--out", checkpoint))
        Path("out.tap").write_text(run("diff", "same.h5", checkpoint, "--format", "tap").stdout)

        proved = subprocess.run(["prove", "-e", "cat", "out.tap"], capture_output=True, text=True, check=False)
        assert (proved.returncode == 0) == should_pass
        assert "Parse errors" not in proved.stdout


def test_a_strange_name_stays_text():
    name = b'a\x1b[31m<&"\xff\n# SKIP.txt'
    outcomes = {form: run("ls", name, "--format", form) for form in ("text", "tap", "json", "junit")}
    for done in outcomes.values():
        assert "\x1b" not in done.stdout + done.stderr
        assert done.stderr.count("\n") == 1
    assert ET.fromstring(outcomes["junit"].stdout).find("testsuite").get("errors") == "1"

    # The name also survives being stored in a checkpoint.
    flags = small_run("--steps", 1, "--out", "a.h5")
    os.rename("text.txt", name)
    report("train", *flags, "--data", name)
    report("train", "--resume", "a.h5", "--steps", 2)


def run_into_closed_pipe(arguments, inherits_ignored_sigpipe):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run(
        [SECANT, *arguments],
        stdout=writer,
        stderr=subprocess.PIPE,
        restore_signals=not inherits_ignored_sigpipe,
        check=False,
    )
    os.close(writer)
    return done


def test_a_closed_pipe_ends_a_command_quietly():
    report("train", *small_run("--steps", 1, "--out", "a.h5"))
    for arguments in (["ls", "a.h5"], ["sample", "a.h5", "--length", "10000"], ["check", "linear", "--device", "cpu"]):
        # Under systemd, a process starts with SIGPIPE ignored.
        for inherits_ignored_sigpipe in (False, True):
            done = run_into_closed_pipe(arguments, inherits_ignored_sigpipe)
            assert (done.returncode, done.stderr) == (-signal.SIGPIPE, b""), arguments


def test_colour_is_for_terminals_and_no_color_turns_it_off():
    arguments = ["check", "relu", "--device", "ref"]

    def output_on_terminal(**variables):
        reader, terminal = pty.openpty()
        environment = {**os.environ, "TERM": "xterm", "NO_COLOR": "", **variables}
        subprocess.run([SECANT, *arguments], stdout=terminal, env=environment, check=True)
        return os.read(reader, 1000)

    assert b"\x1b[32mPASS" in output_on_terminal()
    assert b"\x1b" not in output_on_terminal(NO_COLOR="1")
    assert b"\x1b" not in output_on_terminal(TERM="dumb")
    assert "\x1b" not in run(*arguments, env={"TERM": "xterm"}).stdout


def completions(*words):
    """Returns what bash offers for the last of the words that follow `secant`."""
    script = """
        . "$0"
        COMP_WORDS=("$@")
        COMP_CWORD=$(($# - 1))
        _secant "$1" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
        echo "${COMPREPLY[*]}"
    """
    command = ["bash", "-c", script, ROOT / "src/cli/secant.bash", SECANT, *words]
    return subprocess.check_output(command, text=True).split()


def test_bash_completion():
    Path("softer.c").touch()

    assert completions("s") == ["sample", "show", "scan"]
    assert completions("train", "--opt") == ["--optimizer"]
    assert completions("train", "--optimizer", "") == ["sgd", "momentum", "adam"]
    assert completions("train", "--optimizer", "=", "") == ["sgd", "momentum", "adam"]
    assert completions("check", "sof") == ["softmax", "softer.c"]
    assert completions("new", "a", "--op", "sof") == ["softmax"]
    assert completions("check", "--values", "s") == ["saturating", "scaled-grad"]
    assert completions("compare", "ref", "cp") == ["cpu"]

    # With no completions, bash offers files.
    assert completions("ls", "") == []
    assert completions("train", "--out", "") == []


def test_results_that_cannot_be_written_are_an_error():
    with open("/dev/full", "w") as full:
        done = subprocess.run([SECANT, "devices"], stdout=full, stderr=subprocess.PIPE, check=False)
    assert done.returncode == 2


main()
