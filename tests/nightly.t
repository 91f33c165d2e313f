#!/usr/bin/env python3
"""Suites, their history and their reports."""

import json
import os
import re
import shutil
import signal
import subprocess
import time
import zlib
from pathlib import Path

from faulty_plugins import after_each_call, faulty_plugin
from harness import ROOT, SECANT, Skip, main, need, refuses, report, results, run, small_run

NAME_WITH_MARKUP = '<img src=x onerror=alert(1)> & "q" é'
CHECK_KERNEL = "run = check k.c --shape n=9,i=7,o=12"
ZERO_A_WEIGHT_GRADIENT = "((real *)c->din[1].data)[3] = 0;"
HISTORY = Path("out/history.jsonl")
LATEST_TAP = Path("out/results.tap")


def write_kernel(after_backward=""):
    """Writes k.c, a plug-in for `linear` that runs some C code after each backward call."""
    Path("k.c").unlink(missing_ok=True)
    faulty_plugin("k", "linear", *after_each_call("backward", after_backward))


def run_suite(suite=None, *flags, verdict="pass"):
    """Runs a suite, or with None the previous one again, and returns its results by name."""
    if suite:
        Path("suite.ini").write_text(suite)
    return results("nightly", "suite.ini", "--out", "out", *flags, verdict=verdict)


def run_suite_with_one_failure():
    write_kernel(ZERO_A_WEIGHT_GRADIENT)
    small_run()
    suite = f"""
        [{NAME_WITH_MARKUP}]
        {CHECK_KERNEL}
        [relu]
        run = check relu --device cpu
        [drift]
        run = compare ref cpu --free --task copy --hidden 8 --batch 4 --steps 30"""
    run_suite(suite, verdict="fail")


def exit_status(command, **options):
    return subprocess.run(command, capture_output=True, check=False, **options).returncode


def test_an_entry_that_passes_breaks_is_fixed_and_turns_flaky():
    changes = []
    seeds = set()
    for is_broken in (False, True, True, False, False, True):
        write_kernel(ZERO_A_WEIGHT_GRADIENT if is_broken else "")
        entry = run_suite(f"[mine]\n{CHECK_KERNEL}", verdict="fail" if is_broken else "pass")["mine"]
        changes.append(entry["change"])
        seeds.add(entry["seed"])
        assert exit_status(["prove", "-e", "cat", LATEST_TAP]) == (1 if is_broken else 0)

    assert changes == ["none", "new", "still", "fixed", "none", "flaky"]
    assert len(seeds) == 6

    assert entry["tensor"] == "weight"
    assert Path(entry["saved"]).exists()
    assert len(entry["trend"]) == 6
    assert exit_status(entry["replay"], shell=True, cwd="/") == 1

    latest = json.loads(Path("out/results.json").read_text())
    assert "HDF5" in latest["versions"]
    assert latest["devices"]
    assert latest["cpu"]

    repeated = run_suite(None, "--seed", latest["seed"], verdict="fail")["mine"]
    assert repeated["seed"] == entry["seed"]


def test_a_real_parser_reads_the_junit():
    run_suite_with_one_failure()
    (suite,) = need("junitparser").JUnitXml.fromfile("out/results.xml")
    assert (suite.tests, suite.failures) == (3, 1)
    assert [case.name for case in suite if case.result] == [NAME_WITH_MARKUP]


def test_a_bound_fraction_that_jumps_is_a_warning():
    write_kernel("for (int k = 0; k < 12; k++) ((real *)c->din[2].data)[k] *= 1 + ERROR;")

    def run_with_error(error):
        command = f"check k.c --shape n=200,i=7,o=12 --values ordinary --seed 1 -- -DERROR={error}"
        return run_suite(f"[mine]\nrun = {command}")["mine"]

    entry = run_with_error(0)
    assert "warning" not in entry
    first_run = HISTORY.read_text()

    # The error grows until it is warned of. Each try is compared with the first run alone.
    error = 1e-7
    while "warning" not in entry:
        HISTORY.write_text(first_run)
        entry = run_with_error(error)
        error *= 1.5

    assert "bound fraction jumped" in entry["warning"]
    assert entry["verdict"] == "pass"


def test_an_entry_that_did_not_run_does_not_pass():
    faulty_plugin("spins", "linear", *after_each_call("forward", "for (;;) continue;"))
    suite = """
        [absent]
        run = check --device cuda:200
        [required]
        run = check relu
        requires = cuda:200
        [missing]
        run = scan nothing.h5
        [slow]
        run = train --task copy --plugin spins.c
        timeout = 1.5
        [later]
        run = devices
        after = slow"""
    entries = run_suite(suite, "-j2", verdict="fail")

    assert [(name, entry["verdict"], entry.get("diagnosis")) for name, entry in entries.items()] == [
        ("absent", "skip", None),
        ("required", "fail", "absent"),
        ("missing", "fail", "error"),
        ("slow", "fail", "timeout"),
        ("later", "skip", None),
    ]
    run_suite("[absent]\nrun = check --device cuda:200", verdict="inconclusive")


def test_only_a_kernel_that_lacks_its_device_is_skipped():
    faulty_plugin("gpu", "relu", (".attributes", '.device = "cuda", .attributes'))
    (kernel,) = report("check", "gpu.c", verdict="inconclusive")["results"]
    assert (kernel["verdict"], kernel["cause"]) == ("skip", "absent")

    suite = """
        [no-gpu]
        run = check gpu.c
        [wrong-device]
        run = check gpu.c --device cpu"""
    entries = run_suite(suite, verdict="inconclusive")
    assert entries["no-gpu"]["verdict"] == "skip"
    assert entries["wrong-device"]["verdict"] == "inconclusive"


def test_known_failures():
    suite = f"""
        [mine]
        {CHECK_KERNEL}
        known = the tail
        [other]
        run = devices cpu"""

    write_kernel(ZERO_A_WEIGHT_GRADIENT)
    assert run_suite(suite)["mine"]["verdict"] == "skip"
    assert "not ok 1 - mine # TODO the tail" in LATEST_TAP.read_text()

    write_kernel()
    assert "now passes" in run_suite()["mine"]["warning"]

    # The key does not excuse an entry that cannot run.
    run_suite(suite.replace("k.c", "gone.c"), verdict="fail")

    # A suite that cannot run replaces the latest report.
    run_suite("[mistake]", verdict="error")
    assert LATEST_TAP.read_text().startswith("Bail out!")


def test_training_entries():
    train = "train " + " ".join(map(str, small_run("--steps", 30)))
    report(*train.split(), "--out", "golden.h5")

    # This plug-in spoils the state in the first call of each process, so a resumed run differs from a straight one.
    forgets = faulty_plugin(
        "forgets", "lstm", *after_each_call("forward", "if (calls == 1) *(real *)c->out[2].data = 0;")
    )
    suite = f"""
        [good]
        run = {train} --out $OUT/model.h5
        golden = golden.h5
        loss = 4
        resume = 11
        [scan]
        after = good
        run = scan $OUT/model.h5
        [loss]
        run = {train}
        loss = 0.1
        [golden]
        run = {train} --lr 0.0021
        golden = golden.h5 --atol 1e-6
        [resume]
        run = {train} --plugin {forgets}
        resume = 11"""
    entries = run_suite(suite, "-j", 3, verdict="fail")

    assert [entry["verdict"] for entry in entries.values()] == ["pass", "pass", "fail", "fail", "fail"]
    assert entries["loss"]["diagnosis"] == "loss"
    assert entries["golden"]["heat"]
    assert "resumed run" in entries["resume"]["message"]


def test_a_mistake_is_reported_before_anything_runs():
    # Each text follows two good lines, and each message starts with its line.
    mistakes = {
        "[b]\nrun = chek": "4: there is no command chek; did you mean check",
        "[b]\n\nrun = check --thorugh": "5: check has no flag --thorugh",
        "[b]\nrun = compare ref cdua:0": "4: device cdua:0 is absent",
        "[b]\nrun = check\ntimout = 3": "5: there is no key 'timout'; did you mean timeout",
        "[b]\nrun = check\ntimeout = soon": "5: timeout",
        "[b]\n[c]\nrun = check": "3: [b] has no run",
        "[A]\nrun = check": "3: [A] is already at line 1",
        "run = check": "3: run is already set at line 2",
        "[b]\nrun = check 'x": "4: a quote is not closed",
        "[b]\nloss = 2\nrun = check": "4: loss is only for an entry that runs train",
        "[b]\nrun = check\nafter = c": "5: no entry above this one is named c",
        "[b]\nrun = check rleu": "4: no built-in op is named rleu",
        "[b]\nrun = train --task copy --out g.h5\ngolden = ./g.h5": "5: --out would overwrite",
        "[b\nrun = check": "3: an entry's line is [NAME]",
    }
    for text, message in mistakes.items():
        Path("suite.ini").write_text(f"[a]\nrun = devices\n{text}\n")
        refuses(f"suite.ini:{message}", "nightly", "suite.ini", "--out", "out")

    assert not Path("out").exists()


def test_a_suite_as_people_save_it():
    Path("my folder").mkdir()
    report("train", *small_run("--steps", 1, "--out", "my folder/a #1.h5"))
    lines = [
        " ; note",
        "[ One ]  # why",
        "\tRUN:secant  Scan \\",
        " ; none \\",
        ' "a #1.h5"',
        "  TimeOut=30 ; s",
        "",
    ]
    for encoding in ("utf-8-sig", "utf-16"):
        Path("my folder/s.ini").write_bytes("\r\n".join(lines).encode(encoding))
        assert list(results("nightly", "my folder/s.ini", "--out", "out")) == ["One"]


def test_a_whole_value_may_be_quoted():
    Path("a.ini").write_text("[a]\nrun = \"check relu --device ref\"\ntimeout = '60'\n")
    report("nightly", "a.ini", "--out", "out")


def start_nightly():
    return subprocess.Popen([SECANT, "nightly", "suite.ini", "--out", "out"], stdout=subprocess.DEVNULL)


def wait_until(condition):
    while not condition():
        time.sleep(0.02)


def test_the_history_outlives_a_cut_line_and_runs_at_once():
    run_suite("[a]\nrun = devices cpu")
    HISTORY.write_text(HISTORY.read_text() + '{"format":1,"run":"cut sho')

    processes = [start_nightly() for _ in range(6)]
    assert [process.wait() for process in processes] == [0] * 6

    assert len(run_suite()["a"]["trend"]) == 8
    assert "1 damaged line" in LATEST_TAP.read_text()


def kill_while_training(signal_number):
    """Sends a signal to a nightly run once its entry has saved a checkpoint, and returns the run's exit status.

    It also waits for the entry's process to be gone.
    """

    def checkpoints():
        return len(list(Path().glob("out/runs/*/at-work.h5")))

    earlier = checkpoints()
    process = start_nightly()
    wait_until(lambda: checkpoints() > earlier)
    (child,) = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()

    process.send_signal(signal_number)
    status = process.wait()
    wait_until(lambda: not Path(f"/proc/{child}/exe").exists())
    return status


def test_a_killed_run_leaves_the_history_as_it_was():
    run_suite("[a]\nrun = devices cpu")
    before = HISTORY.read_text()
    Path("suite.ini").write_text("[a]\nrun = train --task copy --steps 1000000 --out $OUT/at-work.h5 --save-every 5")

    for signal_number, status in ((signal.SIGKILL, -9), (signal.SIGTERM, 143)):
        assert kill_while_training(signal_number) == status
        assert HISTORY.read_text() == before


def test_a_history_in_a_newer_format_is_refused():
    run_suite("[a]\nrun = devices cpu")
    HISTORY.write_text('{"format":2}\n')
    refuses("history format 2", "nightly", "suite.ini", "--out", "out")


def open_report_in_browser(browser, *flags):
    """Returns what a headless browser, which cannot reach the network, prints for the latest report."""
    command = [
        browser,
        "--headless",
        "--no-sandbox",
        "--disable-gpu",
        "--user-data-dir=profile",
        "--host-resolver-rules=MAP * ~NOTFOUND",
        *flags,
        Path("out/report.html").resolve().as_uri(),
    ]
    return subprocess.run(command, capture_output=True, text=True, check=True, timeout=100).stdout


def red_of_first_pixel(png):
    """The compressed data of a PNG starts with the first row's filter byte, and then its first pixel."""
    compressed = png.read_bytes().split(b"IDAT")[1]
    return zlib.decompressobj().decompress(compressed, 2)[1]


def test_the_report_in_a_browser():
    browser = shutil.which("chromium")
    if not browser:
        raise Skip("chromium is not installed")
    run_suite_with_one_failure()

    page = open_report_in_browser(browser, "--dump-dom")
    assert "&lt;img src=x" in page
    assert not re.search("<(img|script|link)", page)

    parts_in_order = [
        "<h2>Failures",
        'class="heat"',
        'class="replay"',
        "<h2>Entries",
        'id="grid"',
        "drift of B from A",
        "<h2>Record",
    ]
    positions = [page.index(part) for part in parts_in_order]
    assert positions == sorted(positions)

    for scheme, is_dark in ((1, False), (0, True)):
        open_report_in_browser(
            browser, f"--blink-settings=preferredColorScheme={scheme}", f"--screenshot={os.getcwd()}/page.png"
        )
        assert (red_of_first_pixel(Path("page.png")) < 64) == is_dark


def test_the_shipped_suites():
    # The long suites are only parsed: a mistake that is added at the end must be the first that is found.
    for name in ("full", "gpu"):
        text = (ROOT / "checks" / "suites" / f"{name}.ini").read_text()
        Path("suite.ini").write_text(f"{text}[last]\n")
        refuses("[last] has no run", "nightly", "suite.ini", "--out", "out")

    quick = run("nightly", "--out", "out", "--format", "tap")
    assert quick.returncode == 0, quick.stdout
    assert "cuda-kernels # SKIP device cuda:0 is absent" in quick.stdout, quick.stdout


main()
