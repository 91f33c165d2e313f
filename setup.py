"""Builds libsecant and the command with the Autotools, and puts them into the Python package, for pip."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from setuptools import Distribution, setup
from setuptools.command.bdist_wheel import bdist_wheel
from setuptools.command.build_ext import build_ext

ROOT = Path(__file__).resolve().parent
SOURCES = ("configure.ac", "Makefile.am", "checks", "cuda", "datasets", "man", "src", "tests")

# What the build needs, each with the Debian package that has it.
PROGRAMS = {
    "make": "make",
    "autoconf": "autoconf",
    "automake": "automake",
    "libtoolize": "libtool",
    "pkg-config": "pkg-config",
}
LIBRARIES = {
    "gsl": "libgsl-dev",
    "hdf5": "libhdf5-dev",
    "openblas": "libopenblas-dev",
    "jansson": "libjansson-dev",
    "libxxhash": "libxxhash-dev",
    "libzip": "libzip-dev",
    "libdeflate": "libdeflate-dev",
    "liblzf": "liblzf-dev",
    "zlib": "zlib1g-dev",
}
HEADERS = {"stdio.h": "libc6-dev", "csv.h": "libcsv-dev"}

LINES_OF_FAILURE = 30


def _succeeds(command: str, given: str = "") -> bool:
    return subprocess.run(command, shell=True, input=given.encode(), capture_output=True, check=False).returncode == 0


def missing_packages() -> list[str]:
    """Returns the Debian packages that the build lacks. Without the tool to look for one, it counts as missing."""
    compiler = os.environ.get("CC", "cc")
    missing = [] if _succeeds(f"{compiler} --version") else ["gcc"]
    missing += [package for program, package in PROGRAMS.items() if not shutil.which(program)]
    missing += [package for module, package in LIBRARIES.items() if not _succeeds(f"pkg-config --exists {module}")]

    preprocess = f"{compiler} $CPPFLAGS -E -"
    return missing + [
        package for header, package in HEADERS.items() if not _succeeds(preprocess, f"#include <{header}>")
    ]


def _run(command: list[str], folder: Path) -> None:
    done = subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, check=False)
    if done.returncode != 0:
        last_lines = done.stdout.decode(errors="replace").splitlines()[-LINES_OF_FAILURE:]
        sys.exit("\n".join([*last_lines, f"error: Secant's build failed in: {' '.join(command)}"]))


def _build_in(tree: Path) -> Path:
    """Builds a copy of the sources, so that the user's tree stays as it is. Returns the folder of the build."""
    for name in SOURCES:
        copy = shutil.copytree if (ROOT / name).is_dir() else shutil.copy2
        copy(ROOT / name, tree / name)

    build = tree / "build"
    build.mkdir()
    suites = [f"suites/{suite.name}" for suite in (tree / "checks" / "suites").glob("*.ini")]

    _run(["autoreconf", "--install"], tree)
    _run(["../configure", "--without-mpi", "--without-cuda", "--disable-dependency-tracking"], build)
    _run(["make", f"-j{len(os.sched_getaffinity(0))}", "secant", "libsecant.la", "secant-emu.la", *suites], build)
    return build


class BuildNative(build_ext):
    """Fills the package's folder `_native`, where the package and the `secant` script look."""

    def run(self) -> None:
        missing = missing_packages()
        if missing:
            sys.exit(f"error: building Secant needs these packages, as Debian names them: {' '.join(missing)}")

        package = ROOT / "src" / "python" if self.editable_mode or self.inplace else Path(self.build_lib)
        native = package / "secant" / "_native"
        native.mkdir(parents=True, exist_ok=True)

        with tempfile.TemporaryDirectory() as tree:
            build = _build_in(Path(tree))
            shutil.copy(build / "secant", native)
            shutil.copy(build / ".libs" / "libsecant.so.0", native)
            shutil.copy(build / ".libs" / "secant-emu.so", native)
            shutil.copytree(build / "suites", native / "suites", dirs_exist_ok=True)


class NativeDistribution(Distribution):
    def has_ext_modules(self) -> bool:
        return True


class WheelForAnyPython(bdist_wheel):
    """The library is loaded with ctypes, so a wheel suits one platform and every Python."""

    def get_tag(self) -> tuple[str, str, str]:
        return "py3", "none", super().get_tag()[2]


setup(
    distclass=NativeDistribution,
    cmdclass={"build_ext": BuildNative, "bdist_wheel": WheelForAnyPython},
    options={"build": {"build_base": "build/pip"}},
)
