#!/usr/bin/env python3
"""The manual tells of the product as it is."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from files import h5, raw_safetensors
from harness import BUILD, CC, ROOT, Skip, main, need, run, small_run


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


def test_the_check_and_diff_pages_examples():
    numpy = need("numpy")
    need("torch")
    Path("run_my_kernel.py").write_text("""import sys, h5py, torch
with h5py.File(sys.argv[1], "r+") as file:
    given = {name: torch.tensor(file[name][()], requires_grad=True) for name in ("x", "weight", "bias")}
    y = torch.layer_norm(given["x"], [513], given["weight"], given["bias"], file.attrs["eps"])
    y.backward(torch.tensor(file["grad/y"][()]))
    file.update({"y": y.detach().numpy(), **{f"grad/{name}": value.grad.numpy() for name, value in given.items()}})
""")
    h5("model.h5", **{"model_weights/w": [1.0], "optimizer_weights/m": [2.0]})
    h5("weights.h5", w=[1.0])
    raw_safetensors("a.safetensors", "F32", [1], bytes(4), "bias")
    numpy.savez("b.npz", bias=numpy.full(1, 5e-8, "f4"))
    for page in ("secant-check.1.md", "secant-diff.1.md"):
        done = shell("set -e\n" + example(page, "sh").replace("python3", sys.executable))
        assert done.returncode == 0, done.stdout + done.stderr


def test_the_librarys_example():
    Path("kernel.c").write_text(example("secant-kernel.3.md", "c"))
    start = '#include <stdio.h>\n#include <secant/secant.h>\n#include "kernel.c"\nint main(void) {\n'
    body = "const secant_kernel kernel = *secant_plugin.kernels;\n" + example("libsecant.3.md", "c", 1)
    Path("main.c").write_text(f"{start}{body}return result.verdict;\n}}\n")
    flags = [f"-I{ROOT}/src/include", f"-L{BUILD}/.libs", f"-Wl,-rpath,{BUILD}/.libs", "-lsecant", "-lm"]
    subprocess.run([*CC, "main.c", *flags], check=True)
    subprocess.run(["./a.out"], check=True)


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
