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

from harness import ROOT, SECANT, Skip, main, need, refuses, report, results, run, small_run
from stand_ins import ending, stand_in

HOSTILE = '<img src=x onerror=alert(1)> & "q" é'
KERNEL = "run = check k.c --shape n=9,i=7,o=12"


def kernel(code=""):
    Path("k.c").unlink(missing_ok=True)
    stand_in("k", "linear", *ending("backward", code))


def night(suite=None, *words, verdict="pass"):
    if suite:
        Path("suite.ini").write_text(suite)
    return results("nightly", "suite.ini", "--out", "out", *words, verdict=verdict)


def broken_night():
    kernel("((real *)c->din[1].data)[3] = 0;")
    small_run()
    suite = f"""[{HOSTILE}]\n{KERNEL}\n[relu]\nrun = check relu --device cpu
        [drift]\nrun = compare ref cpu --free --task copy --hidden 8 --batch 4 --steps 30"""
    return night(suite, verdict="fail")


def test_green_broken_mended_and_flaky():
    changes, seeds = [], set()
    for is_broken in (False, True, True, False, False, True):
        kernel("((real *)c->din[1].data)[3] = 0;" * is_broken)
        found = night(f"[mine]\n{KERNEL}", verdict="fail" if is_broken else "pass")["mine"]
        changes.append(found["change"])
        seeds.add(found["seed"])
        assert (
            subprocess.run(["prove", "-e", "cat", "out/results.tap"], capture_output=True, check=False).returncode
            == is_broken
        )
    assert changes == ["none", "new", "still", "fixed", "none", "flaky"] and len(seeds) == 6
    assert found["tensor"] == "weight" and Path(found["saved"]).exists() and len(found["trend"]) == 6
    assert subprocess.run(found["replay"], shell=True, cwd="/", capture_output=True, check=False).returncode == 1
    record = json.loads(Path("out/results.json").read_text())
    assert "HDF5" in record["versions"] and record["devices"] and record["cpu"]
    assert night(None, "--seed", record["seed"], verdict="fail")["mine"]["seed"] == found["seed"]


def test_a_real_parser_reads_the_junit():
    broken_night()
    (suite,) = need("junitparser").JUnitXml.fromfile("out/results.xml")
    assert (suite.tests, suite.failures) == (3, 1) and [case.name for case in suite if case.result] == [HOSTILE]


def test_a_share_that_jumps_is_a_warning():
    off = "for (int k = 0; k < 12; k++) ((real *)c->din[2].data)[k] *= 1 + OFF;"
    kernel(off)
    suite = "[mine]\nrun = check k.c --shape n=200,i=7,o=12 --values ordinary --seed 1 -- -DOFF="
    assert "warning" not in night(suite + "0")["mine"]
    size = 1e-7
    while "warning" not in (found := night(f"{suite}{size}")["mine"]):
        history = Path("out/history.jsonl")
        history.write_text(history.read_text().splitlines()[0] + "\n")
        size *= 1.5
    assert "jumped" in found["warning"] and found["verdict"] == "pass"


def test_what_did_not_run_is_not_green():
    stand_in("spins", "linear", *ending("forward", "for (;;) continue;"))
    found = night(
        """[absent]\nrun = check --device cuda:200
        [required]\nrun = check relu\nrequires = cuda:200
        [missing]\nrun = scan nothing.h5
        [slow]\nrun = train --task copy --plugin spins.c\ntimeout = 1.5
        [later]\nrun = devices\nafter = slow""",
        "-j2",
        verdict="fail",
    )
    assert [(r["verdict"], r.get("diagnosis")) for r in found.values()] == [
        ("skip", None),
        ("fail", "absent"),
        ("fail", "error"),
        ("fail", "timeout"),
        ("skip", None),
    ]
    night("[absent]\nrun = check --device cuda:200", verdict="inconclusive")


def test_known_failures():
    kernel("((real *)c->din[1].data)[3] = 0;")
    suite = f"[mine]\n{KERNEL}\nknown = the tail\n[other]\nrun = devices cpu"
    assert (
        night(suite)["mine"]["verdict"] == "skip"
        and "not ok 1 - mine # TODO the tail" in Path("out/results.tap").read_text()
    )
    kernel()
    assert "now passes" in night()["mine"]["warning"]
    night(suite.replace("k.c", "gone.c"), verdict="fail")
    night("[mistake]", verdict="error")
    assert Path("out/results.tap").read_text().startswith("Bail out!")


def test_training_entries():
    train = "train " + " ".join(map(str, small_run("--steps", 30)))
    report(*train.split(), "--out", "golden.h5")
    forgets = stand_in("forgets", "lstm", *ending("forward", "if (calls == 1) *(real *)c->out[2].data = 0;"))
    found = night(
        f"""[good]\nrun = {train} --out $OUT/model.h5\ngolden = golden.h5\nloss = 4\nresume = 11
        [scan]\nafter = good\nrun = scan $OUT/model.h5
        [loss]\nrun = {train}\nloss = 0.1
        [golden]\nrun = {train} --lr 0.0021\ngolden = golden.h5 --atol 1e-6
        [resume]\nrun = {train} --plugin {forgets}\nresume = 11""",
        "-j",
        3,
        verdict="fail",
    )
    assert [r["verdict"] for r in found.values()] == ["pass", "pass", "fail", "fail", "fail"]
    assert (
        found["loss"]["diagnosis"] == "loss" and found["golden"]["heat"] and "resumed run" in found["resume"]["message"]
    )


def test_a_mistake_is_reported_before_anything_runs():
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
    for text, cause in mistakes.items():
        Path("suite.ini").write_text(f"[a]\nrun = devices\n{text}\n")
        refuses(f"suite.ini:{cause}", "nightly", "suite.ini", "--out", "out")
    assert not Path("out").exists()


def test_a_suite_as_people_save_it():
    Path("my folder").mkdir()
    report("train", *small_run("--steps", 1, "--out", "my folder/a #1.h5"))
    text = ' ; note\n[ One ]  # why\n\tRUN:secant  Scan \\\n ; none \\\n "a #1.h5"\n  TimeOut=30 ; s\n'
    for encoding in ("utf-8-sig", "utf-16"):
        Path("my folder/s.ini").write_bytes(text.replace("\n", "\r\n").encode(encoding))
        assert list(results("nightly", "my folder/s.ini", "--out", "out")) == ["One"]


def test_the_history_outlives_kills_and_runs_at_once():
    night("[a]\nrun = devices cpu")
    history = Path("out/history.jsonl")
    history.write_text(history.read_text() + '{"format":1,"run":"cut sho')
    words = [SECANT, "nightly", "suite.ini", "--out", "out"]
    assert [p.wait() for p in [subprocess.Popen(words, stdout=subprocess.DEVNULL) for _ in range(6)]] == [0] * 6
    assert len(night()["a"]["trend"]) == 8 and "1 damaged line" in Path("out/results.tap").read_text()
    Path("suite.ini").write_text("[a]\nrun = train --task copy --steps 1000000 --out $OUT/at-work.h5 --save-every 5")
    for number, status in ((signal.SIGKILL, -9), (signal.SIGTERM, 143)):
        before, seen = history.read_text(), len(list(Path().glob("out/runs/*/at-work.h5")))
        process = subprocess.Popen(words, stdout=subprocess.DEVNULL)
        while len(list(Path().glob("out/runs/*/at-work.h5"))) == seen:
            time.sleep(0.02)
        (child,) = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
        process.send_signal(number)
        assert process.wait() == status and history.read_text() == before
        while Path(f"/proc/{child}/exe").exists():
            time.sleep(0.02)
    history.write_text('{"format":2}\n')
    refuses("history format 2", *words[1:])


def test_the_report_in_a_browser():
    browser = shutil.which("chromium")
    if not browser:
        raise Skip("chromium is not installed")
    broken_night()
    words = [
        browser,
        "--headless",
        "--no-sandbox",
        "--disable-gpu",
        "--user-data-dir=profile",
        "--host-resolver-rules=MAP * ~NOTFOUND",
    ]
    page = Path("out/report.html").resolve().as_uri()
    dom = subprocess.run([*words, "--dump-dom", page], capture_output=True, text=True, check=True, timeout=100).stdout
    assert "&lt;img src=x" in dom and not re.search("<(img|script|link)", dom)
    parts = [
        "<h2>Failures",
        'class="heat"',
        'class="replay"',
        "<h2>Entries",
        'id="grid"',
        "drift of B from A",
        "<h2>Record",
    ]
    assert [dom.index(part) for part in parts] == sorted(dom.index(part) for part in parts)
    for scheme, is_dark in ((1, False), (0, True)):
        shot = [f"--blink-settings=preferredColorScheme={scheme}", f"--screenshot={os.getcwd()}/page.png", page]
        subprocess.run([*words, *shot], capture_output=True, check=True, timeout=100)
        red = zlib.decompressobj().decompress(Path("page.png").read_bytes().split(b"IDAT")[1], 2)[1]
        assert (red < 64) == is_dark


def test_the_shipped_suites():
    for name in ("full", "gpu"):
        text = (ROOT / "checks" / "suites" / f"{name}.ini").read_text()
        Path("suite.ini").write_text(f"{text}[last]\n")
        refuses("[last] has no run", "nightly", "suite.ini", "--out", "out")
    done = run("nightly", "--out", "out", "--format", "tap")
    assert done.returncode == 0 and "cuda-kernels # SKIP device cuda:0 is absent" in done.stdout, done.stdout


def test_a_whole_value_may_be_quoted():
    Path("a.ini").write_text("[a]\nrun = \"check relu --device ref\"\ntimeout = '60'\n")
    report("nightly", "a.ini", "--out", "out")


main()
