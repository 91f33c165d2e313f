#!/usr/bin/env python3
"""The manual describes the product as it is: its pages are complete, and their examples run.

tests/guides.t compares the output that the guides and the README show.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from files import h5, raw_safetensors
from harness import BUILD, CC, ROOT, Skip, main, need, run, small_run

README = ROOT / "README.md"
PAGES = sorted((ROOT / "man").glob("*.md"))


def page_text(name):
    return (ROOT / "man" / name).read_text()


def example(page, language, index=0):
    """Returns the body of one of a page's fenced blocks in that language."""
    return re.findall(f"```{language}\n(.*?)```", page_text(page), re.DOTALL)[index]


def shell(script):
    """Runs a script as a user would who has `secant` on the PATH, with the test's folder as the home folder."""
    environment = {**os.environ, "PATH": f"{BUILD}:{os.environ['PATH']}", "HOME": os.getcwd(), "MAKEFLAGS": ""}
    return subprocess.run(script, shell=True, env=environment, capture_output=True, text=True, check=False)


def test_each_command_has_a_page_with_all_its_flags():
    overview = page_text("secant.1.md")
    for command in re.findall(r"^  (\w+)", run("--help").stdout, re.MULTILINE):
        page = page_text(f"secant-{command}.1.md")
        flags = re.findall(r"^  (--[\w-]+)", run(command, "--help").stdout, re.MULTILINE)
        assert not [flag for flag in flags if flag not in page + overview], command
        assert f"`{command}`" in overview, command
        assert f"secant-{command}.1.md" in README.read_text(), command


def test_each_page_is_installed_and_listed_in_the_readme():
    installed = page_text("local.mk").split()
    for page in PAGES:
        assert f"man/{page.stem}" in installed, page.name
        assert f"(man/{page.name})" in README.read_text(), page.name


def test_each_page_that_is_cited_exists():
    names = {page.name for page in PAGES}
    for page in [README, *PAGES]:
        for name, section in re.findall(r"\b((?:lib)?secant[\w-]*)\((\d)\)", page.read_text()):
            assert f"{name}.{section}.md" in names, (page.name, name)


def test_each_page_renders_with_no_markdown_left_over():
    if not shutil.which("lowdown"):
        raise Skip("lowdown is not installed")
    for page in PAGES:
        rendered = subprocess.run(["lowdown", "-s", "-Tman", page], capture_output=True, text=True, check=True).stdout
        assert re.search(r"^\.SH\sNAME$", rendered, re.MULTILINE), page.name
        assert "```" not in rendered, f"{page.name} has a broken fenced block"
        assert not re.search(r"\| ?-{3}", rendered), f"{page.name} has a broken table"


def test_the_readmes_commands_run():
    small_run()
    Path("text.txt").rename("book.txt")
    lines = re.findall(r"^secant (.*)", README.read_text(), re.MULTILINE)
    assert lines
    for line in lines:
        expected_status = 1 if "exits with 1" in line else 0
        assert run(*shlex.split(line, comments=True)).returncode == expected_status, line


def test_the_replay_in_the_readmes_report_gives_the_same_failure():
    shown = re.search(r"^FAIL.*?replay: secant (.*?)\n", README.read_text(), re.DOTALL | re.MULTILINE)
    replayed = run(*shlex.split(shown[1]), cwd=ROOT).stdout
    assert replayed.splitlines()[1] == shown[0].splitlines()[1]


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
    Path("main.c").write_text(f"""#include <stdio.h>
#include <secant/secant.h>
#include "kernel.c"
int main(void) {{
const secant_kernel kernel = *secant_plugin.kernels;
{example("libsecant.3.md", "c", 1)}
return result.verdict;
}}
""")
    flags = [f"-I{ROOT}/src/include", f"-L{BUILD}/.libs", f"-Wl,-rpath,{BUILD}/.libs", "-lsecant", "-lm"]
    subprocess.run([*CC, "main.c", *flags], check=True)
    subprocess.run(["./a.out"], check=True)


def command_of_cron_line(page):
    """Returns what follows the five fields of time."""
    return example(page, "cron").split(maxsplit=5)[5]


def write_project_of_the_nightly_page(folder):
    """The page's suite names a project's kernels, its library and its tests."""
    for subfolder in ("src", "tests"):
        (folder / subfolder).mkdir(parents=True)
    shell(f"cd {folder}/src && secant new mine --op relu")
    build = f"{shlex.join(CC)} -shared -fPIC -I{ROOT}/src/include src/mine.c -lm -o libkernels.so"
    (folder / "Makefile").write_text(f"libkernels.so:\n\t{build}\n")
    (folder / "tests/test_sum.py").write_text("def test_sum(): assert sum([1, 2]) == 3")
    (folder / "nightly.ini").write_text(example("secant-nightly.1.md", "ini"))


def test_the_nightly_pages_suite_runs_from_cron_systemd_and_actions():
    need("pytest")
    os.environ["SECANT_PYTHON"] = sys.executable
    page = "secant-nightly.1.md"
    for folder in (Path("kernels"), Path()):
        write_project_of_the_nightly_page(folder)
    Path("runs/latest").mkdir(parents=True)
    need("numpy").save("runs/latest/step1.npy", [1.0])

    systemd = re.search("ExecStart=(.*)", example(page, "systemd"))[1].replace("%h", "$HOME")
    actions = re.search("run: (.*)", example(page, "yaml"))[1]

    assert shell(command_of_cron_line(page)).stdout == ""
    assert shell(systemd).returncode == 0
    assert shell(actions).returncode == 0
    assert len(Path("nightly/history.jsonl").read_text().splitlines()) == 3


def test_the_nightly_guides_cron_line_prints_only_when_the_run_fails():
    command = command_of_cron_line("secant-guide-nightly.7.md").replace("/usr/local/bin/", "")
    Path("kernels").mkdir()

    Path("kernels/nightly.ini").write_text("[passes]\nrun = devices cpu\n")
    assert shell(command).stdout == ""
    assert Path("kernels/nightly/history.jsonl").exists()

    Path("kernels/nightly.ini").write_text("[fails]\nrun = scan absent.h5\n")
    assert "FAIL" in shell(command).stdout


def test_a_check_in_automake_ctest_and_meson():
    if not all(map(shutil.which, ("cmake", "meson"))):
        raise Skip("cmake and meson are not installed")
    page = "secant-nightly.1.md"
    Path("configure.ac").write_text("""AC_INIT([a], [1])
AC_REQUIRE_AUX_FILE([tap-driver.sh])
AM_INIT_AUTOMAKE([foreign])
AC_PROG_AWK
AC_CONFIG_FILES([Makefile])
AC_OUTPUT
""")
    Path("Makefile.am").write_text(example(page, "automake"))
    cmake_preamble = "cmake_minimum_required(VERSION 3.13)\nproject(a NONE)\n"
    Path("CMakeLists.txt").write_text(cmake_preamble + example(page, "cmake"))
    Path("meson.build").write_text("project('a')\n" + example(page, "meson"))
    assert shell("secant new mine && autoreconf -i && ./configure && cmake -B c && meson setup m").returncode == 0

    test_commands = ("make check", "ctest --test-dir c", "meson test -C m")
    for command in test_commands:
        assert shell(command).returncode == 0, command

    plugin = Path("mine.c")
    plugin.write_text(plugin.read_text().replace("(1 - t * t)", "(1 - t)"))
    for command in test_commands:
        assert shell(command).returncode != 0, command


main()
