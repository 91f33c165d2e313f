#!/usr/bin/env python3
"""The suite's machinery, on planted tests: exit statuses, what `make check` counts, and bootstrap's summary."""

import os
import re
import shutil
import subprocess
from collections import Counter
from pathlib import Path

from harness import BUILD, ROOT, main

PASSES = "pass"
FAILS = "assert False"
SKIPS = "raise Skip('for a reason of its own')"
CRASHES = "os.kill(os.getpid(), signal.SIGKILL)"
CRASHES_AT_EXIT = "atexit.register(os.kill, os.getpid(), signal.SIGKILL)"


def execute(*command, **variables):
    """Runs a command outside any make that runs this script, with no real files, and with `variables` set."""
    environment = {**os.environ, "MAKEFLAGS": "", "PYTHONPATH": str(ROOT / "tests"), "SECANT_TEST_DATA": ""}
    return subprocess.run(command, env=environment | variables, capture_output=True, text=True, check=False)


def write_executable(name, text):
    path = Path(name).resolve()
    path.write_text(text)
    path.chmod(0o755)
    return path


def python_script(*bodies):
    """Writes a script whose tests test_0, test_1 and so on have these bodies."""
    lines = ["#!/usr/bin/env python3", "import atexit, os, signal, sys", "from harness import Skip, data, main, need"]
    lines += [f"def test_{number}(): {body}" for number, body in enumerate(bodies)]
    return write_executable("planted.t", "\n".join([*lines, "main()\n"]))


def c_program(statements):
    """Compiles a test whose main has these statements, and then returns tap_done()."""
    header = '#define TAP_MESSAGE "none"\n#include "tap.h"\n#include <signal.h>\n'
    Path("planted.c").write_text(f"{header}int main(void) {{ {statements} return tap_done(); }}\n")
    includes = [f"-I{ROOT / folder}" for folder in ("tests", "src", "src/include")]
    subprocess.run(["cc", *includes, "planted.c", "-o", "planted.t"], check=True)
    return Path("planted.t").resolve()


def counted_by_make(test):
    """Runs a test by the rule that `make check` uses, and returns how many results of each kind that records."""
    done = execute("make", "-s", "-C", BUILD, "-o", "Makefile", test.with_suffix(".log"))
    assert done.returncode == 0, done.stdout + done.stderr
    return Counter(re.findall(r"^:test-result: (\w+)", test.with_suffix(".trs").read_text(), re.MULTILINE))


def test_passes_and_skips_exit_with_zero():
    script = python_script(PASSES, SKIPS)
    assert execute(script).returncode == 0
    assert counted_by_make(script) == {"PASS": 1, "SKIP": 1}


def test_failures_exit_non_zero_and_count_once_each():
    script = python_script(FAILS, PASSES, "sys.exit(0)", PASSES)
    assert execute(script).returncode != 0
    assert counted_by_make(script) == {"PASS": 2, "FAIL": 2}


def test_a_filter_chooses_tests_and_must_match_one():
    script = python_script(PASSES, FAILS)
    assert execute(script, "0").returncode == 0
    assert execute(script, "1").returncode != 0

    done = execute(script, "absent")
    assert done.returncode != 0
    assert "no test has 'absent' in its name" in done.stderr


def test_a_crash_counts_once():
    assert counted_by_make(python_script(PASSES, CRASHES, PASSES)) == {"PASS": 1, "ERROR": 1}


def test_a_crash_after_the_last_test_counts():
    assert counted_by_make(python_script(FAILS, CRASHES_AT_EXIT)) == {"PASS": 1, "FAIL": 1, "ERROR": 1}


def test_a_script_that_stops_early_with_zero_counts():
    assert counted_by_make(python_script(PASSES, "os._exit(0)")) == {"PASS": 1, "ERROR": 1}


def test_a_script_that_cannot_start_or_has_no_tests_counts_once():
    assert counted_by_make(python_script("not Python at all")) == {"ERROR": 1}
    assert counted_by_make(python_script()) == {"ERROR": 1}


def test_c_programs_exit_and_count_in_the_same_way():
    program = c_program('OK(true, "a");')
    assert execute(program).returncode == 0
    assert counted_by_make(program) == {"PASS": 1}

    for statements, expected in {
        'OK(false, "a"); OK(true, "b");': {"PASS": 1, "FAIL": 1},
        'OK(true, "a"); raise(SIGKILL);': {"PASS": 1, "ERROR": 1},
        "": {"ERROR": 1},
    }.items():
        program = c_program(statements)
        assert execute(program).returncode != 0, statements
        assert counted_by_make(program) == expected, statements


def bootstrap_test(script):
    """Runs a copy of `./bootstrap test` in a mock tree, whose suite is one script and whose packages are all there."""
    counts = counted_by_make(script)
    totals = "".join(f"# {kind}: {count}\n" for kind, count in counts.items())
    Path("build").mkdir(exist_ok=True)
    Path("build/whole.log").write_text(f"{totals}.. contents\n{script.with_suffix('.log').read_text()}")
    Path("build/Makefile").write_text(f"all:\ncheck:\n\tcp whole.log test-suite.log; exit {counts['FAIL']}\n")
    Path("configure").touch()
    write_executable("dpkg-query", "#!/bin/sh\necho install ok installed\n")

    shutil.copy(ROOT / "bootstrap", ".")
    return execute("./bootstrap", "test", PATH=f"{Path.cwd()}:{os.environ['PATH']}")


def test_bootstrap_says_in_one_line_what_was_skipped_and_how_to_get_it():
    needs = ["need('no_torch')", "need('no_h5py')", "need('no_torch.nn')", "data('text')"]
    done = bootstrap_test(python_script(PASSES, SKIPS, *needs))
    advice, totals = done.stdout.splitlines()

    assert done.returncode == 0
    assert re.match(r"Skipped 3 for want of Python packages \(no_torch, no_h5py\).*\.ci/run.*SECANT_PYTHON", advice)
    assert re.search(r"; 1 for want of real files.*SECANT_TEST_DATA", advice)
    assert totals == "1 passed, 0 failed, 5 skipped"


def test_bootstrap_prints_only_the_totals_when_nothing_is_missing():
    done = bootstrap_test(python_script(PASSES, SKIPS, FAILS))
    assert done.returncode != 0
    assert done.stdout == "1 passed, 1 failed, 1 skipped\n"


main()
