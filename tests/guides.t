#!/usr/bin/env python3
"""The guides and the README show what their commands really print.

A page is followed from top to bottom, as a reader would follow it. Three kinds of fenced block are acted on:

- A block after a sentence that ends in a file name and a colon, as in "Write this as `plugin.c`:", is that file.
- A `diff` block after such a sentence is a change to that file.
- In a `console` block, each line that starts with "$ " is run, and must print the lines below it.

With SECANT_REWRITE_GUIDES=1, output that is out of date is replaced in the pages. Reread the text around it afterwards.
"""

import os
import re
import shlex
import subprocess
import sys
from dataclasses import dataclass
from difflib import unified_diff
from pathlib import Path

from harness import BUILD, ROOT, SANITIZERS, SECANT, Skip, main, need

REWRITE = bool(os.environ.get("SECANT_REWRITE_GUIDES"))
KERNEL_GUIDE = ROOT / "man" / "secant-guide-kernel.7.md"
PYTORCH_SECTION = "FROM PYTORCH"

# The paths that the pages show in place of those of the test.
SHOWN_FOLDER = "/home/you/kernels"
SHOWN_COMMAND = "/usr/local/bin/secant"

# A replay repeats variables such as SECANT_ISA. They are removed, so that the guides can be tested under any of them.
REPLAYED_ENVIRONMENT = re.compile(r"\benv (SECANT_\w+=\S+ )+")

# What differs between two correct runs. Everything else must match to the character.
VARIABLE_PARTS = [
    r"\d{4}-\d\d-\d\dT\d\d-\d\d-\d\dZ(-\d+)?",  # the folder of a nightly run, with a suffix if two share a second
    r"\b\d+\.\d s\b",  # the duration of a nightly entry
    r"\b[\d.]+ steps/s",  # the speed of training
    r"(^step \d+/\d+ .*\n)+",  # progress lines, which come at intervals of time
    r"(?<=got )-?nan",  # the sign of a NaN that 0/0 gives, which depends on the architecture
]

# PyTorch's 16-bit kernels round differently on each kind of processor, so the figures of this guide are only examples.
MODEL_GUIDE = ROOT / "man" / "secant-guide-model.7.md"
FIGURES = r"-?\d+\.\d+(e[-+]\d+)?|\de[-+]\d+|\bexact\b|wrong in \d+|worst at \[.*?\]|\d+ of \d+ tensors"

BLOCK = re.compile(r"(?:`(?P<file>[\w.]+)`:\n\n)?^```(?P<language>\w*)\n(?P<body>.*?)^```$", re.DOTALL | re.MULTILINE)
COMMAND_AND_OUTPUT = re.compile(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)


@dataclass
class StaleOutput:
    command: str
    shown: str
    printed: str
    start: int  # the offset of `shown` in the page

    def __str__(self):
        lines = unified_diff(self.shown.splitlines(), self.printed.splitlines(), "shown", "printed", lineterm="")
        return "\n".join([f"$ {self.command}", *lines])


class Terminal:
    """Runs a reader's commands in the current folder, one after another."""

    def __init__(self):
        self.status = 0
        self.transcript = ""
        self.environment = {
            **os.environ,
            "PATH": f"{BUILD}:{os.environ['PATH']}",
            "LC_ALL": "C",
            "PYTHONPATH": str(ROOT / "src" / "python"),
            "PYTHONDONTWRITEBYTECODE": "1",
            "SECANT_LIBRARY": str(BUILD / ".libs" / "libsecant.so"),
        }

    def run(self, command):
        """Returns what the command prints on both streams. `$?` is the status of the command before it."""
        script = [
            f'python3() {{ {shlex.quote(sys.executable)} "$@"; }}',
            f"(exit {self.status})",
            command,
        ]
        done = subprocess.run(
            ["sh", "-c", "\n".join(script)],
            env=self.environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            check=False,
        )
        self.status = done.returncode

        printed = done.stdout.replace(SECANT, SHOWN_COMMAND).replace(os.getcwd(), SHOWN_FOLDER)
        printed = REPLAYED_ENVIRONMENT.sub("", printed)
        self.transcript += printed
        return printed


def masked(output, further_parts=()):
    for pattern in (*VARIABLE_PARTS, *further_parts):
        output = re.sub(pattern, "...", output, flags=re.MULTILINE)
    return output


def apply_change(path, change):
    """Applies a diff with no headers. The lines that it keeps or removes must occur in the file exactly once."""
    lines = change.splitlines()
    old = "".join(f"{line[1:]}\n" for line in lines if not line.startswith("+"))
    new = "".join(f"{line[1:]}\n" for line in lines if not line.startswith("-"))
    text = path.read_text()
    assert text.count(old) == 1, f"this change does not fit {path}:\n{change}"
    path.write_text(text.replace(old, new))


def section_at(text, offset):
    return re.findall(r"^# (.*)", text[:offset], re.MULTILINE)[-1]


def follow(text, wanted, further_parts):
    """Follows those sections of a page whose heading `wanted` accepts, and returns the outputs that are out of date."""
    terminal = Terminal()
    stale = []
    commands_run = 0
    for block in BLOCK.finditer(text):
        if not wanted(section_at(text, block.start())):
            continue

        if block["language"] == "console":
            for step in COMMAND_AND_OUTPUT.finditer(text, block.start("body"), block.end("body")):
                command, shown = step.groups()
                is_replay = "--kernel" in command and "--seed" in command
                assert not is_replay or f"{command}\n" in terminal.transcript, f"no report gave this replay: {command}"

                printed = terminal.run(command)
                commands_run += 1
                if masked(printed, further_parts) != masked(shown, further_parts):
                    stale.append(StaleOutput(command, shown, printed, step.start(2)))
        elif block["language"] == "diff":
            assert block["file"], f"no file is named for this change:\n{block['body']}"
            apply_change(Path(block["file"]), block["body"])
        elif block["file"]:
            Path(block["file"]).write_text(block["body"])

    assert commands_run > 0
    return stale


def check_page(page, wanted=lambda heading: True, rewrite=REWRITE):
    text = page.read_text()
    stale = follow(text, wanted, [FIGURES, " +"] if page == MODEL_GUIDE else [])
    if not stale:
        return

    advice = f"{page.name} is out of date; SECANT_REWRITE_GUIDES=1 rewrites its output"
    assert rewrite, "\n".join([advice, *map(str, stale)])
    for output in reversed(stale):  # from the end, so that the earlier offsets stay right
        text = text[: output.start] + output.printed + text[output.start + len(output.shown) :]
    page.write_text(text)


def complaint_about(page):
    """Returns the message with which checking a page fails, or None if it passes."""
    try:
        check_page(page, rewrite=False)
    except AssertionError as error:
        return str(error)
    return None


def test_the_kernel_guide():
    check_page(KERNEL_GUIDE, lambda heading: heading != PYTORCH_SECTION)


def test_the_kernel_guides_section_on_pytorch():
    if SANITIZERS:
        raise Skip("Python cannot load a library that was built with a sanitizer")
    need("torch")
    check_page(KERNEL_GUIDE, lambda heading: heading == PYTORCH_SECTION)


def test_the_model_guide():
    if SANITIZERS:
        raise Skip("Python cannot load a library that was built with a sanitizer")
    need("torch")
    check_page(MODEL_GUIDE)


def test_the_nightly_guide():
    check_page(ROOT / "man" / "secant-guide-nightly.7.md")


def test_the_checkpoints_guide():
    check_page(ROOT / "man" / "secant-guide-checkpoints.7.md")


def test_the_readme():
    Path("checks").symlink_to(ROOT / "checks")
    check_page(ROOT / "README.md")


def test_stale_output_fails_and_rewriting_restores_it():
    """Plants faults in a copy of the first part of a real guide."""
    guide = (ROOT / "man" / "secant-guide-checkpoints.7.md").read_text()
    correct = guide[: guide.index("# ARE THESE TWO FILES THE SAME?")]
    page = Path("page.md")
    page.write_text(correct)
    assert complaint_about(page) is None

    faults = {
        "a wrong digit": ("[2, 3]\n", "[2, 4]\n"),
        "a wrong exit status": ("$ echo $?\n1\n", "$ echo $?\n0\n"),
        "a missing line": ("$ echo $?\n1\n", "$ echo $?\n"),
        "an extra line": ("$ python3 make_files.py\n", "$ python3 make_files.py\ndone\n"),
    }
    for fault, (right, wrong) in faults.items():
        assert right in correct, fault
        page.write_text(correct.replace(right, wrong))
        assert "is out of date" in (complaint_about(page) or ""), fault

        check_page(page, rewrite=True)
        assert page.read_text() == correct, fault


def test_a_change_or_a_replay_that_does_not_fit_fails():
    page = Path("page.md")
    page.write_text("# A\n\nWrite `a.c`:\n\n```c\nint a;\n```\n\nChange `a.c`:\n\n```diff\n-int b;\n+int c;\n```\n")
    assert "does not fit" in complaint_about(page)

    page.write_text("# A\n\n```console\n$ secant check a.c --kernel a --seed 1\n```\n")
    assert "no report gave this replay" in complaint_about(page)


def test_masking_hides_times_and_keeps_results():
    assert masked("PASS  learns   1.7 s\n") == masked("PASS  learns   12.0 s\n")
    assert masked("PASS  learns   1.7 s\n") != masked("FAIL  learns   1.7 s\n")
    assert masked("step 200: train loss 2.4866, 167.3 steps/s\n") == masked(
        "step 200: train loss 2.4866, 9.5 steps/s\n"
    )
    assert masked("step 200: train loss 2.4866, 167.3 steps/s\n") != masked(
        "step 200: train loss 2.4867, 9.5 steps/s\n"
    )


main()
