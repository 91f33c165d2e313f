#!/usr/bin/env python3
"""Signals, full disks, killed runs, and files that are in the way."""

import json
import os
import resource
import signal
import subprocess
import time
from pathlib import Path

from harness import SECANT, main, preloaded, refuses, report, results, run

TRAIN = ["train", "--task", "copy", "--hidden", "8", "--batch", "2", "--unroll", "3"]
FOR_EVER = ["--steps", "1000000000"]


def start(*arguments, env=None, **options):
    environment = os.environ | (env or {})
    return subprocess.Popen(
        [SECANT, *arguments], stdout=subprocess.PIPE, stderr=subprocess.PIPE, env=environment, **options
    )


def start_training(*flags, **options):
    """Returns a trainer that has taken its first step."""
    trainer = start(*TRAIN, *FOR_EVER, *flags, **options)
    assert trainer.stderr.readline().startswith(b"step ")
    return trainer


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def temporary_files():
    return list(Path().rglob(".secant-*"))


def test_each_signal_to_stop_saves_training():
    for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGXCPU):
        trainer = start_training("--out", f"{number}.h5")
        trainer.send_signal(number)
        assert trainer.wait(60) == 128 + number
        report("scan", f"{number}.h5")


def test_each_signal_to_stop_leaves_a_nightly_run_its_report():
    Path("suite.ini").write_text(f"[slow]\nrun = {' '.join(TRAIN + FOR_EVER)}")
    for number in (signal.SIGHUP, signal.SIGUSR1, signal.SIGXCPU):
        out = Path(f"out{number}")
        night = start("nightly", "suite.ini", "--out", out)
        wait_until(lambda out=out: list(out.glob("runs/*/01-slow/run.log")))
        night.send_signal(number)

        assert night.wait(60) == 128 + number
        (own_report,) = out.glob("runs/*/results.json")
        assert json.loads(own_report.read_text())["verdict"] == "inconclusive"


def test_under_nohup_a_hang_up_stops_nothing():
    trainer = start_training("--out", "a.h5", preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN))
    trainer.send_signal(signal.SIGHUP)
    trainer.send_signal(signal.SIGTERM)
    assert trainer.wait(60) == 128 + signal.SIGTERM


STUCK_DISK = """
#include <fcntl.h>
#include <unistd.h>
int fsync(int descriptor) {
    close(creat("stuck", 0600));
    for (;;) pause();
}
"""


def test_a_second_signal_ends_a_process_that_is_stuck():
    trainer = start_training("--out", "a.h5", env=preloaded(STUCK_DISK))
    trainer.send_signal(signal.SIGTERM)
    wait_until(Path("stuck").exists)

    time.sleep(0.1)
    trainer.send_signal(signal.SIGINT)
    assert trainer.wait(60) == -signal.SIGINT


def test_temporary_files_of_killed_runs_do_not_pile_up():
    stuck_disk = preloaded(STUCK_DISK)
    for _ in range(3):
        Path("stuck").unlink(missing_ok=True)
        trainer = start(*TRAIN, *FOR_EVER, "--out", "a.h5", "--save-every", "1", env=stuck_disk)
        wait_until(Path("stuck").exists)

        # Another command in the folder leaves the files of a run that lives.
        in_use = temporary_files()
        report(*TRAIN, "--steps", 1, "--out", "b.h5")
        assert sorted(temporary_files()) == sorted(in_use)
        trainer.kill()
        trainer.wait()
        assert sum(path.stat().st_size > 0 for path in temporary_files()) == 1

    report(*TRAIN, "--steps", 1, "--out", "a.h5")
    assert temporary_files() == []


def test_the_build_folder_of_a_killed_check_is_removed_by_the_next():
    run("new", "mine", "--op", "relu")
    Path("scratch").mkdir()
    Path("slow-cc").write_text("#!/bin/sh\ntouch compiling\nexec sleep 5\n")
    Path("slow-cc").chmod(0o755)

    check = start("check", "mine.c", env={"TMPDIR": "scratch", "CC": "./slow-cc"})
    wait_until(Path("compiling").exists)
    check.kill()
    check.wait()
    assert len(os.listdir("scratch")) == 1

    report("check", "mine.c", "--shape", "n=1,d=1", env={"TMPDIR": "scratch"})
    assert os.listdir("scratch") == []


def test_a_second_trainer_on_the_same_file_is_refused():
    trainer = start_training("--out", "a.h5")
    refuses("another run is writing it", *TRAIN, "--steps", 1, "--out", Path("a.h5").resolve())

    trainer.terminate()
    trainer.wait(60)
    report(*TRAIN, "--steps", 1, "--out", "a.h5")


def test_out_warns_of_a_longer_run_and_keeps_what_is_no_checkpoint():
    def warning(steps, path):
        return results(*TRAIN, "--steps", steps, "--out", path)["train"].get("warning", "")

    assert [warning(5, "a.h5"), warning(5, "a.h5"), warning(9, "a.h5")] == ["", "", ""]
    assert "a longer run, of 9 steps" in warning(2, "a.h5")

    # A run that goes on says so at once, since it may be killed.
    warning(9, "a.h5")
    command = [SECANT, *map(str, TRAIN), "--steps", "4", "--save-every", "2", "--out", "a.h5"]
    assert "a longer run" in subprocess.run(command, capture_output=True, text=True, check=True).stderr

    for kept in ("model.safetensors.kept", "model.safetensors.kept-2"):
        Path("model.safetensors").write_text(kept)
        assert kept in warning(1, "model.safetensors")
        assert Path(kept).read_text() == kept
    report("scan", "model.safetensors")


def test_a_long_validation_shows_its_progress():
    Path("text.txt").write_text("some words " * 20_000)
    hasty_clock = preloaded("""
        #include <time.h>
        int clock_gettime(clockid_t clock, struct timespec *now) {
            static long seconds;
            *now = (struct timespec){.tv_sec = seconds += 3};
            return 0;
        }
    """)

    arguments = ["train", "--data", "text.txt", "--hidden", 4, "--steps", 1, "--threads", 1]
    assert run(*arguments, env=hasty_clock).stderr.endswith("validating 100%\n")


def test_a_night_that_cannot_write_leaves_no_green_results():
    Path("suite.ini").write_text("[a]\nrun = devices")

    for room in (0, 300, 1500):
        report("nightly", "suite.ini", "--out", "out")

        def nearly_full(room=room):
            resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

        assert run("nightly", "suite.ini", "--out", "out", preexec_fn=nearly_full).returncode == 2
        latest = {path.name: path.read_text() for path in Path("out").glob("*.*") if path.name != "history.jsonl"}
        assert "Bail out!" in latest.get("results.tap", "Bail out!")
        assert json.loads(latest.get("results.json", '{"verdict": "error"}'))["verdict"] == "error"
        assert not any("nightly: pass" in text for text in latest.values())


# The commands would inherit an ignored hang-up, if the suite itself ran under nohup.
signal.signal(signal.SIGHUP, signal.SIG_DFL)
main()
