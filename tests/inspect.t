#!/usr/bin/env python3
"""The commands that look into files: ls, show and scan."""

import csv
import io
import os
import pty
import subprocess
import xml.etree.ElementTree as ET

from files import h5, raw_safetensors
from harness import SECANT, main, need, refuses, report, results, run, small_run

INF = float("inf")
NAN = float("nan")


def output_on_terminal(*words):
    """What a command prints when its standard output is a terminal."""
    controller, terminal = pty.openpty()
    subprocess.run([SECANT, *words], stdout=terminal, check=False)
    return os.read(controller, 1 << 16).decode()


def test_ls_selects_sorts_and_totals():
    layers = {f"layer/{number}/w": [float(number), NAN] for number in (10, 2, 1)}
    path = h5("a.h5", {"note": "hello"}, **layers, other=[1, 2, 9])

    assert list(results("ls", path)) == ["layer/1/w", "layer/2/w", "layer/10/w", "other"]
    assert list(results("ls", path, "*/1*")) == ["layer/1/w", "layer/10/w"]
    assert "min" not in results("ls", path, "--quick")["other"]
    assert results("ls", path, "--attrs")["@note"]["value"] == "hello"

    heading, *rows, totals = run("ls", path).stdout.splitlines()
    assert all(len(row) == len(heading) for row in rows)
    assert totals == "4 tensors, 9 values, 72 bytes, 3 NaN, 0 Inf"
    assert "histogram" not in heading
    assert "histogram" in output_on_terminal("ls", path)


def test_slices_are_numpys():
    numpy = need("numpy")
    x = numpy.arange(4 * 5 * 9000, dtype="i4").reshape(4, 5, 9000)
    h5("a.h5", x=x)
    numpy.savez_compressed("a.npz", x=x)

    slices = [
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
    for path in ("a.h5", "a.npz"):
        for text in slices:
            expected = eval(f"x[{text}]").tolist()
            assert results("show", path, "x", f"[{text}]")["x"]["values"] == expected, text
    assert results("show", "a.h5", "/x", "-1,-1,-2:")["x"]["min"] == x.size - 2

    causes = {
        "[4]": "outside axis 0",
        "[0,0,0,0]": "only 3 axes",
        "[::0]": "cannot be 0",
        "[1": "brackets",
        "a": "expected",
    }
    for text, cause in causes.items():
        refuses(cause, "show", "a.h5", "x", text)
    refuses("did you mean x", "show", "a.h5", "y")


def test_show_shortens_only_what_is_long_and_csv_is_exact():
    numpy = need("numpy")
    x = numpy.random.default_rng(1).normal(size=(40, 30)).astype("f4")
    path = h5("a.h5", x=x, words=["=1+1", 'a "b", c'])

    shortened = run("show", path, "x").stdout
    assert "..." in shortened
    assert "###" in shortened, "there is no histogram"
    assert "..." not in run("show", path, "x", "--all").stdout
    assert "..." not in run("show", path, "x", ":10").stdout

    numbers = io.StringIO(run("show", path, "x", "--csv").stdout)
    assert (numpy.loadtxt(numbers, "f4", delimiter=",") == x).all()

    words = io.StringIO(run("show", path, "words", "--csv").stdout)
    assert list(csv.reader(words)) == [["'=1+1"], ['a "b", c']]


def test_show_of_a_checkpoint():
    report("train", *small_run("--steps", 200, "--out", "a.h5"))

    text = run("show", "a.h5").stdout
    assert ["hidden", "20"] in [line.split() for line in text.splitlines()]
    assert text.count("*") == 70, "each column of the loss curve has one star"
    assert report("show", "a.h5")["config"]["embed"] == 7


def test_scan_counts_locates_and_allows():
    path = h5("a.h5", mask=[[0, -INF], [-INF, 0]], bad=[1, INF, NAN, NAN], good=[1.0])

    found = results("scan", path, verdict="fail")
    assert found["bad"]["nan"] == 2
    assert found["bad"]["posinf"] == 1
    assert found["bad"]["index"] == [1]
    assert found["mask"]["index"] == [0, 1]

    found = results("scan", path, "--allow-inf", "bad", "--allow-neginf", "mask", verdict="fail")
    assert found["bad"]["index"] == [2]
    assert found["mask"]["verdict"] == "pass"

    report("scan", h5("b.h5", mask=[INF]), "--allow-neginf", "mask", verdict="fail")


def test_scan_warns():
    path = h5("a.h5", zero=[0.0, 0.0], large=[65520.0], fits=[65519.0])
    with need("h5py").File(path, "r+") as file:
        file.create_dataset("vast", (10**7, 10**7), "f4", chunks=(1, 10))

    warnings = {name: result.get("warning", "") for name, result in results("scan", path).items()}
    assert "all zero" in warnings["zero"]
    assert "f16" in warnings["large"]
    assert "never written" in warnings["vast"]
    assert not warnings["fits"]


def test_scan_names_the_first_bad_file_of_a_series():
    paths = [
        h5("step100.h5", early=[NAN], late=[NAN]),
        h5("step20.h5", early=[NAN], late=[1]),
        h5("step5.h5", early=[1], late=[1]),
    ]

    found = report("scan", *paths, verdict="fail")
    assert found["first_bad"] == "step20.h5"
    assert "step20.h5: early\n" in found["summary"]

    after_an_error = report("scan", "absent.h5", *paths, verdict="error")
    assert "step5.h5" in {result["file"] for result in after_an_error["results"]}


def test_names_from_files_stay_text():
    clear_screen = "\x1b[2J"
    right_to_left = "\u202e"
    name = f'x{clear_screen}\nok 2 # SKIP <a>&"{right_to_left}'
    path = raw_safetensors("a.st", "F32", [1], b"\xff" * 4, name)
    assert list(results("scan", path, verdict="fail")) == [name]

    outputs = [run(command, path).stdout for command in ("scan", "ls", "show")]
    for text in [*outputs, output_on_terminal("ls", path)]:
        assert clear_screen not in text
        assert right_to_left not in text
        assert "\nok 2" not in text

    tap = run("scan", path, "--format", "tap").stdout.splitlines()
    test_and_plan = [line for line in tap if not line.startswith("#")]
    assert len(test_and_plan) == 2
    assert " # " not in test_and_plan[0]

    junit = ET.fromstring(run("scan", path, "--format", "junit").stdout)
    assert '<a>&"' in junit.find(".//testcase").get("name")


main()
