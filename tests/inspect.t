#!/usr/bin/env python3
"""ls, show and scan."""

import csv
import io
import os
import pty
import subprocess
import xml.etree.ElementTree as ET

from files import h5, raw_safetensors
from harness import SECANT, main, need, refuses, report, results, run, small_run

INF, NAN = float("inf"), float("nan")


def on_terminal(*words):
    ours, theirs = pty.openpty()
    subprocess.run([SECANT, *words], stdout=theirs, check=False)
    return os.read(ours, 1 << 16).decode()


def test_ls_selects_sorts_and_totals():
    path = h5("a.h5", {"note": "hello"}, **{f"layer/{k}/w": [float(k), NAN] for k in (10, 2, 1)}, other=[1, 2, 9])
    assert list(results("ls", path)) == ["layer/1/w", "layer/2/w", "layer/10/w", "other"]
    assert list(results("ls", path, "*/1*")) == ["layer/1/w", "layer/10/w"]
    assert "min" not in results("ls", path, "--quick")["other"]
    assert results("ls", path, "--attrs")["@note"]["value"] == "hello"
    lines = run("ls", path).stdout.splitlines()
    assert len({len(line) for line in lines[:-1]}) == 1 and lines[-1] == "4 tensors, 9 values, 72 bytes, 3 NaN, 0 Inf"
    assert "histogram" in on_terminal("ls", path) and "histogram" not in lines[0]


def test_slices_are_numpys():
    numpy = need("numpy")
    x = numpy.arange(4 * 5 * 9000, dtype="i4").reshape(4, 5, 9000)
    numpy.savez_compressed("a.npz", x=x)
    texts = [
        "1",
        "-1, 2, 3",
        "..., 0",
        "1:3, ..., ::-4100",
        "::-1, 4:0:-2, 5",
        " :, :, 8990: ",
        "2:2",
        "-9:9, 1, :3,",
        "0, 0, ::-1",
    ]
    for path in (h5("a.h5", x=x), "a.npz"):
        for text in texts:
            assert results("show", path, "x", f"[{text}]")["x"]["values"] == eval(f"x[{text}]").tolist(), text
    assert results("show", "a.h5", "/x", "-1,-1,-2:")["x"]["min"] == x.size - 2
    for text, cause in (
        ("[4]", "outside axis 0"),
        ("[0,0,0,0]", "only 3 axes"),
        ("[::0]", "cannot be 0"),
        ("[1", "brackets"),
        ("a", "expected"),
    ):
        refuses(cause, "show", "a.h5", "x", text)
    refuses("did you mean x", "show", "a.h5", "y")


def test_show_shortens_only_what_is_long_and_csv_is_exact():
    numpy = need("numpy")
    x = numpy.random.default_rng(1).normal(size=(40, 30)).astype("f4")
    path = h5("a.h5", x=x, words=["=1+1", 'a "b", c'])
    assert "..." in run("show", path, "x").stdout and "###" in run("show", path, "x").stdout
    assert "..." not in run("show", path, "x", "--all").stdout + run("show", path, "x", ":10").stdout
    assert (numpy.loadtxt(io.StringIO(run("show", path, "x", "--csv").stdout), "f4", delimiter=",") == x).all()
    assert list(csv.reader(io.StringIO(run("show", path, "words", "--csv").stdout))) == [["'=1+1"], ['a "b", c']]


def test_show_of_a_checkpoint():
    report("train", *small_run("--steps", 200, "--out", "a.h5"))
    text = run("show", "a.h5").stdout
    assert ["hidden", "20"] in map(str.split, text.splitlines()) and text.count("*") == 70
    assert report("show", "a.h5")["config"]["embed"] == 7


def test_scan_counts_locates_and_allows():
    path = h5("a.h5", mask=[[0, -INF], [-INF, 0]], bad=[1, INF, NAN, NAN], good=[1.0])
    found = results("scan", path, verdict="fail")
    assert [found["bad"][key] for key in ("nan", "posinf", "index")] == [2, 1, [1]] and found["mask"]["index"] == [0, 1]
    found = results("scan", path, "--allow-inf", "bad", "--allow-neginf", "mask", verdict="fail")
    assert (found["bad"]["index"], found["mask"]["verdict"]) == ([2], "pass")
    report("scan", h5("b.h5", mask=[INF]), "--allow-neginf", "mask", verdict="fail")


def test_scan_warns():
    with need("h5py").File(h5("a.h5", zero=[0.0, 0.0], large=[65520.0], fits=[65519.0]), "r+") as file:
        file.create_dataset("vast", (10**7, 10**7), "f4", chunks=(1, 10))
    found = {name: result.get("warning", "") for name, result in results("scan", "a.h5").items()}
    assert (
        "all zero" in found["zero"]
        and "f16" in found["large"]
        and "never written" in found["vast"]
        and not found["fits"]
    )


def test_scan_names_the_first_bad_file_of_a_series():
    paths = [h5(f"step{k}.h5", early=[NAN if k >= 20 else 1], late=[NAN if k >= 100 else 1]) for k in (100, 20, 5)]
    found = report("scan", *paths, verdict="fail")
    assert found["first_bad"] == "step20.h5" and "step20.h5: early\n" in found["summary"]
    assert "step5.h5" in {result["file"] for result in report("scan", "absent.h5", *paths, verdict="error")["results"]}


def test_names_from_files_stay_text():
    name = 'x\x1b[2J\nok 2 # SKIP <a>&"\u202e'
    path = raw_safetensors("a.st", "F32", [1], b"\xff" * 4, name)
    assert list(results("scan", path, verdict="fail")) == [name]
    for text in (run("scan", path).stdout, run("ls", path).stdout, run("show", path).stdout, on_terminal("ls", path)):
        assert "\x1b[2J" not in text and "\u202e" not in text and "\nok 2" not in text
    tap = [line for line in run("scan", path, "--format", "tap").stdout.splitlines() if not line.startswith("#")]
    assert len(tap) == 2 and " # " not in tap[0]
    assert '<a>&"' in ET.fromstring(run("scan", path, "--format", "junit").stdout).find(".//testcase").get("name")


main()
