#!/usr/bin/env python3
"""What `make install` leaves, and programs that are built against it."""

import os
import subprocess
from pathlib import Path

from harness import BUILD, SANITIZERS, main


def output(*words, **more):
    return subprocess.run(words, check=True, stdout=subprocess.PIPE, text=True, **more).stdout


def test_the_library_links_nothing_that_its_host_may_have():
    library = BUILD / ".libs" / "libsecant.so"
    assert not [word for word in ("hdf5", "openblas", "gomp", "jansson") if word in output("readelf", "-d", library)]


def test_c_and_cxx_programs_build_through_pkg_config():
    clean = {name: value for name, value in os.environ.items() if not name.startswith("MAKE")}
    output("make", "-s", "-C", BUILD, "install", f"DESTDIR={Path.cwd()}/root", env=clean, stderr=subprocess.DEVNULL)
    found = next(Path("root").resolve().rglob("secant.pc"))
    assert output(next(Path("root").rglob("bin/secant")), "--version").startswith("secant ")
    env = {**clean, "PKG_CONFIG_PATH": str(found.parent), "LD_LIBRARY_PATH": str(found.parents[1])}
    flags = output(
        "pkg-config", f"--define-variable=prefix={found.parents[2]}", "--cflags", "--libs", "secant", env=env
    )
    Path("main.c").write_text("#include <secant/secant.h>\nint main(void) { return secant_check(0, 0, 0) != 2; }\n")
    for compiler in ("cc", "c++"):
        output(compiler, *SANITIZERS, "-Wall", "-Wextra", "-Werror", "main.c", *flags.split())
        output("./a.out", env=env)


main()
