"""TAP for the tests in Python. A test is a function named test_*, and runs in an empty folder of its own."""

import importlib
import json
import os
import resource
import subprocess
import sys
import tempfile
import traceback
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
SECANT = str(Path(os.environ.get("SECANT", ROOT / "build" / "secant")).resolve())
BUILD = Path(SECANT).parent
PEERS = os.environ.get("SECANT_PYTHON")
DATA = os.environ.get("SECANT_TEST_DATA") and Path(os.environ["SECANT_TEST_DATA"]).resolve()
SANITIZERS = os.environ.get("SECANT_TEST_SANITIZERS", "").split()  # the flags, if the build has any
CC = ["cc", *SANITIZERS]  # for programs that link the library
EVERYTHING = bool(os.environ.get("SECANT_TEST_ALL"))
STATUS = {"pass": 0, "fail": 1, "error": 2, "inconclusive": 3}

os.environ["CUDA_VISIBLE_DEVICES"] = ""  # these tests give the same on any machine; make gpu-bundle is for a real GPU

if PEERS and os.path.abspath(PEERS) != sys.executable:
    os.environ["SECANT_PYTHON"] = ""
    os.execv(PEERS, [PEERS, "-B", *sys.argv])


class Skip(Exception):
    pass


def need(module):
    try:
        return importlib.import_module(module)
    except ImportError:
        raise Skip(f"{module} is not installed") from None


def slow():
    if SANITIZERS and not EVERYTHING:
        raise Skip("it takes too long under the sanitizers")


def data(name):
    if not DATA:
        raise Skip("SECANT_TEST_DATA is not set")
    return DATA / name


def run(*words, env=None, **more):
    environment = {**os.environ, **(env or {})}
    words = [word if isinstance(word, bytes) else str(word) for word in words]
    return subprocess.run(
        [SECANT, *words], capture_output=True, text=True, errors="replace", env=environment, check=False, **more
    )


def refuse_constant(name):
    raise AssertionError(f"{name} is not JSON")


def report(command, *words, verdict="pass", **more):
    """The JSON of a command, which must reach `verdict` and exit accordingly."""
    done = run(command, "--format", "json", *words, **more)
    parsed = json.loads(done.stdout, parse_constant=refuse_constant)
    assert (parsed["schema"], parsed["command"]) == (1, command)
    assert verdict in (None, parsed["verdict"]), done.stdout[:3000] + done.stderr
    assert done.returncode == STATUS[parsed["verdict"]], done.stderr
    return parsed


def results(*words, **more):
    return {result["name"]: result for result in report(*words, **more)["results"]}


def refuses(cause, *words, **more):
    """The command exits with 2, and one line names the cause."""
    done = run(*words, **more)
    lines = [line for line in done.stderr.splitlines() if not line.startswith("step ")]
    assert done.returncode == 2 and len(lines) == 1 and cause in lines[0], (words, done.returncode, done.stderr)


def capped():
    """For `preexec_fn`: 1 GiB of memory. A sanitizer reserves terabytes, so under one there is no cap."""
    if not SANITIZERS:
        resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))


def preloaded(source):
    """The environment of a run in which this C stands in for the libraries' functions."""
    Path("preload.c").write_text(source)
    subprocess.run(["cc", "-shared", "-fPIC", "preload.c", "-o", "preload.so"], check=True)
    return {"LD_PRELOAD": "./preload.so"}


def small_run(*words):
    """The flags of a quick training run, on text that is written here."""
    Path("text.txt").write_text("".join(f"line {k} says {k * k % 97} and ends.\n" for k in range(600)))
    return ["--data", "text.txt", "--hidden", 20, "--embed", 7, "--batch", 5, "--unroll", 6, *words]


def main():
    tests = [(name, test) for name, test in vars(sys.modules["__main__"]).items() if name.startswith("test_")]
    tests = [(name, test) for name, test in tests if len(sys.argv) < 2 or sys.argv[1] in name]
    print(f"1..{len(tests)}")
    for number, (name, test) in enumerate(tests, 1):
        title = f"{number} - {name[5:].replace('_', ' ')}"
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            try:
                test()
                print(f"ok {title}")
            except Skip as reason:
                print(f"ok {title} # SKIP {reason}")
            except Exception:
                print(f"not ok {title}")
                print("".join(f"# {line}\n" for line in traceback.format_exc().splitlines()), end="")
            os.chdir("/")
        sys.stdout.flush()
