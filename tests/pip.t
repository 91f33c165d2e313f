#!/usr/bin/env python3
"""Installing the Python package: with pip, which builds the library and the command, and with make."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from harness import BUILD, ROOT, main, need

CHECK = "import numpy, secant; assert secant.gradcheck(numpy.exp, numpy.ones(3), vjp=lambda x, g: g * numpy.exp(x))"
PIP = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
NOTHING_FETCHED = ["--no-deps", "--no-build-isolation"]

# Nothing here leads to this build.
CLEAN = {name: value for name, value in os.environ.items() if not name.startswith(("SECANT", "MAKE", "PYTHON"))}
CLEAN["PATH"] = "/usr/bin:/bin"


def run(command, **more_env):
    return subprocess.run(command, env=CLEAN | more_env, capture_output=True, text=True, check=False)


def copy_of_sources():
    """Returns a copy of the tree, since pip writes into the one that it builds."""
    need("numpy")
    need("setuptools")
    shutil.copytree(ROOT, "tree", ignore=shutil.ignore_patterns("build", "_build", ".git", "autom4te.cache"))
    return Path("tree").resolve()


def test_one_install_gives_the_library_the_command_and_the_plugin_for_pytest():
    need("pytest")
    tree = copy_of_sources()
    built = run([*PIP, "wheel", *NOTHING_FETCHED, tree], CFLAGS="-O0")
    assert built.returncode == 0, built.stderr

    (wheel,) = Path().glob("secant-*-py3-none-linux_*.whl")
    assert run([*PIP, "install", "--no-deps", "--target", "site", wheel]).returncode == 0
    shutil.rmtree(tree)

    assert run([sys.executable, "-c", CHECK], PYTHONPATH="site").returncode == 0
    assert "PASS  relu" in run(["site/bin/secant", "check", "relu", "--quick"], PYTHONPATH="site").stdout
    assert "--secant-seed" in run([sys.executable, "-m", "pytest", "--help"], PYTHONPATH="site").stdout

    chosen = run([sys.executable, "-c", CHECK], PYTHONPATH="site", SECANT_LIBRARY="/no/such/library")
    assert "ImportError" in chosen.stderr and "./bootstrap build" in chosen.stderr


def test_a_missing_system_package_is_named():
    tree = copy_of_sources()
    built = run([*PIP, "wheel", *NOTHING_FETCHED, tree], PKG_CONFIG_LIBDIR="/no/such/folder")
    assert built.returncode != 0 and "as Debian names them: libgsl-dev libhdf5-dev" in built.stdout + built.stderr


def test_make_install_gives_a_package_that_finds_its_library():
    need("numpy")
    installed = run(["make", "-s", "-C", BUILD, "install", f"DESTDIR={Path.cwd()}/root"], PATH=os.environ["PATH"])
    assert installed.returncode == 0, installed.stderr

    packages = next(Path("root").resolve().rglob("py.typed")).parents[1]
    assert run([sys.executable, "-B", "-c", CHECK], PYTHONPATH=str(packages)).returncode == 0


main()
