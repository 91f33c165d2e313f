#!/usr/bin/env python3
"""The manual tells of the product as it is."""

import re
import shlex
from pathlib import Path

from harness import ROOT, main, run, small_run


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


main()
