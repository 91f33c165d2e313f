#!/usr/bin/env python3
"""The manual tells of the product as it is."""

import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

from harness import BUILD, ROOT, Skip, main, run, small_run


def test_each_command_has_a_page_with_all_its_flags():
    general = (ROOT / "man" / "secant.1.md").read_text()
    for command in re.findall(r"^  (\w+)", run("--help").stdout, re.MULTILINE):
        page = (ROOT / "man" / f"secant-{command}.1.md").read_text()
        flags = re.findall(r"^  (--[\w-]+)", run(command, "--help").stdout, re.MULTILINE)
        assert not [flag for flag in flags if flag not in page + general], command
        assert f"`{command}`" in general and f"secant-{command}.1.md" in (ROOT / "README.md").read_text()


def test_the_readmes_commands_run():
    small_run()
    Path("text.txt").rename("book.txt")
    lines = re.findall(r"^secant (.*)", (ROOT / "README.md").read_text(), re.MULTILINE)
    assert lines
    for line in lines:
        assert run(*shlex.split(line, comments=True)).returncode == ("exits with 1" in line), line


def test_the_readmes_report_is_a_real_one():
    shown = re.search(r"```\n(FAIL.*?replay: secant (.*?)\n)```", (ROOT / "README.md").read_text(), re.DOTALL)
    lines = run(*shlex.split(shown[2]), cwd=ROOT).stdout.splitlines()
    assert lines[1] == shown[1].splitlines()[1]


def example(page, language, index=0):
    return re.findall(f"```{language}\n(.*?)```", (ROOT / "man" / page).read_text(), re.DOTALL)[index]


def shell(line, **more):
    env = {**os.environ, "PATH": f"{BUILD}:{os.environ['PATH']}", "HOME": os.getcwd(), "MAKEFLAGS": ""}
    return subprocess.run(line, shell=True, env=env, capture_output=True, text=True, check=False, **more)


def test_the_nightly_pages_suite_runs_from_cron_systemd_and_actions():
    Path("kernels").mkdir()
    for name in ("kernels/nightly.ini", "nightly.ini"):
        Path(name).write_text(example("secant-nightly.1.md", "ini"))
    cron = example("secant-nightly.1.md", "cron").split(maxsplit=5)[5]
    systemd = re.search("ExecStart=(.*)", example("secant-nightly.1.md", "systemd"))[1].replace("%h", "$HOME")
    actions = re.search("run: (.*)", example("secant-nightly.1.md", "yaml"))[1]
    assert shell(cron).stdout == "" and all(shell(line).returncode == 0 for line in (systemd, actions))
    assert len(Path("nightly/history.jsonl").read_text().splitlines()) == 3


def test_a_check_in_automake_ctest_and_meson():
    if not all(map(shutil.which, ("cmake", "meson"))):
        raise Skip("cmake and meson are not installed")
    page = "secant-nightly.1.md"
    lines = ["AC_INIT([a], [1])", "AC_REQUIRE_AUX_FILE([tap-driver.sh])", "AM_INIT_AUTOMAKE([foreign])", "AC_PROG_AWK"]
    Path("configure.ac").write_text("\n".join([*lines, "AC_CONFIG_FILES([Makefile])", "AC_OUTPUT", ""]))
    Path("Makefile.am").write_text(example(page, "automake"))
    Path("CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.13)\nproject(a NONE)\n" + example(page, "cmake")
    )
    Path("meson.build").write_text("project('a')\n" + example(page, "meson"))
    assert shell("secant new mine && autoreconf -i && ./configure && cmake -B c && meson setup m").returncode == 0
    for is_wrong in (False, True):
        assert [shell(line).returncode != 0 for line in ("make check", "ctest --test-dir c", "meson test -C m")] == [
            is_wrong
        ] * 3
        Path("mine.c").write_text(Path("mine.c").read_text().replace("(1 - t * t)", "(1 - t)"))


main()
