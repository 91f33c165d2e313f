"""TAP for the tests in Python, and helpers that run the command.

A test is a function named test_*, and runs in an empty folder of its own. A script ends with a call of main(), and
`tests/NAME.t WORD` runs only the tests whose names hold the word.
"""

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
PEER_PYTHON = os.environ.get("SECANT_PYTHON")  # a Python with PyTorch, JAX, h5py and safetensors
SANITIZERS = os.environ.get("SECANT_TEST_SANITIZERS", "").split()  # the compiler's flags, if the build has any
CC = ["cc", *SANITIZERS]  # for programs that link the library
EVERYTHING = bool(os.environ.get("SECANT_TEST_ALL"))
EXIT_STATUS_OF_VERDICT = {"pass": 0, "fail": 1, "error": 2, "inconclusive": 3}

# A folder of real files that other tools wrote. They are not distributed with Secant. Its subfolders are these, with
# the GitHub repository that has each file:
#   caffe        cifar10_quick_iter_4000.caffemodel.h5 (heroinlin/caffe_windows)
#   h5py         compound-dtype-complex.h5 (h5py/h5py)
#   hdfgroup     h5diff_{basic1,basic2,dset1,dset2,softlinks,extlink_src,extlink_trg}.h5 and
#                t{loop,filters,float16,float16_be}.h5 (brtnfld/hdf5); tbfloat16.h5 (scigolib/hdf5)
#   keras        simple_lstm_tf_keras_{1_model,2_model,2_weights}.h5 (deeplearning4j/dl4j-test-resources);
#                textgenrnn_weights.hdf5, and hacker_news.hdf5 as textgenrnn_hacker_news.hdf5 (minimaxir/textgenrnn);
#                lstm_model.keras as keras3_lstm_model.keras (CodeWithEugene/CodeAlpha_STOCK_PREDICTION)
#   matlab       v7.3/array.mat as array.mat (JuliaIO/MAT.jl)
#   npy          nans_inf.npy and data_float64_2x3_forder.npy (sbinet/npyio); py3-objarr.npy (numpy/numpy);
#                float16.npz (deeplearning4j/dl4j-test-resources)
#   safetensors  silero_vad_16k.safetensors (snakers4/silero-vad); multi_layer.safetensors (tracel-ai/burn)
#   text         tinyshakespeare/input.txt as tinyshakespeare.txt (karpathy/char-rnn);
#                rt-polarity.{pos,neg} (yoonkim/CNN_sentence)
DATA = os.environ.get("SECANT_TEST_DATA") and Path(os.environ["SECANT_TEST_DATA"]).resolve()

# The exit status of a script that ran to its end and reported failures. tap-status.sh tells it from a crash.
FAILURES_REPORTED = 10

os.environ["CUDA_VISIBLE_DEVICES"] = ""  # these tests give the same on any machine; make gpu-bundle is for a real GPU

# Start the script again under the Python that has the peers.
if PEER_PYTHON and os.path.abspath(PEER_PYTHON) != sys.executable:
    os.environ["SECANT_PYTHON"] = ""
    os.execv(PEER_PYTHON, [PEER_PYTHON, "-B", *sys.argv])


class Skip(Exception):
    """Skips the test that raises it. The argument is the reason."""


def need(module):
    """Imports a module, or skips the test. `./bootstrap test` counts the skips that have this reason."""
    try:
        return importlib.import_module(module)
    except ImportError:
        package = module.partition(".")[0]
        raise Skip(f"the Python package {package} is not installed") from None


def data(name):
    """Returns the path of a real file, or skips the test. `./bootstrap test` counts the skips that have this reason."""
    if not DATA:
        raise Skip("SECANT_TEST_DATA is not set")
    return DATA / name


def slow():
    """Skips the test under the sanitizers, unless SECANT_TEST_ALL is set."""
    if SANITIZERS and not EVERYTHING:
        raise Skip("it takes too long under the sanitizers")


def run(*arguments, env=None, whole_sweep=False, **options):
    """Runs secant and captures its output. `env` adds to the environment, and `options` go to subprocess.run.

    The sizes of real models take seconds for each kernel, so `check` gets --quick unless `whole_sweep` is set.
    """
    arguments = [argument if isinstance(argument, bytes) else str(argument) for argument in arguments]
    if arguments[:1] == ["check"] and not whole_sweep:
        arguments.insert(1, "--quick")

    return subprocess.run(
        [SECANT, *arguments],
        capture_output=True,
        text=True,
        errors="replace",
        env={**os.environ, **(env or {})},
        check=False,
        **options,
    )


def refuse_constant(name):
    """For json.loads, which would otherwise accept NaN and Infinity."""
    raise AssertionError(f"{name} is not JSON")


def report(command, *arguments, verdict="pass", **options):
    """Returns the JSON report of a command, which must reach `verdict` (any, if None) and exit accordingly."""
    done = run(command, "--format", "json", *arguments, **options)
    parsed = json.loads(done.stdout, parse_constant=refuse_constant)

    assert (parsed["schema"], parsed["command"]) == (1, command)
    assert verdict in (None, parsed["verdict"]), done.stdout[:3000] + done.stderr
    assert done.returncode == EXIT_STATUS_OF_VERDICT[parsed["verdict"]], done.stderr
    return parsed


def results(*arguments, **options):
    """Takes the arguments of report(), and returns that report's results by name."""
    return {result["name"]: result for result in report(*arguments, **options)["results"]}


def refuses(cause, *arguments, **options):
    """Asserts that the command exits with 2, and prints one line, with `cause`, beside training's progress."""
    done = run(*arguments, **options)
    lines = [line for line in done.stderr.splitlines() if not line.startswith("step ")]

    details = (arguments, done.returncode, done.stderr)
    assert done.returncode == EXIT_STATUS_OF_VERDICT["error"], details
    assert len(lines) == 1 and cause in lines[0], details


def capped():
    """For `preexec_fn`: limits memory to 1 GiB. A sanitizer reserves terabytes, so under one there is no limit."""
    if not SANITIZERS:
        resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))


def preloaded(source):
    """Compiles C source, and returns the environment of a run in which its functions replace those of the libraries."""
    Path("preload.c").write_text(source)
    subprocess.run(["cc", "-shared", "-fPIC", "preload.c", "-o", "preload.so"], check=True)
    return {"LD_PRELOAD": "./preload.so"}


def small_run(*more_flags):
    """Writes text.txt, and returns the flags of a quick training run on it."""
    Path("text.txt").write_text("".join(f"line {k} says {k * k % 97} and ends.\n" for k in range(600)))
    return ["--data", "text.txt", "--hidden", 20, "--embed", 7, "--batch", 5, "--unroll", 6, *more_flags]


def run_test(number, name, test):
    """Runs one test in an empty folder, and prints its line of TAP. Returns False if it failed."""
    title = name.removeprefix("test_").replace("_", " ")
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        try:
            test()
            print(f"ok {number} - {title}")
        except Skip as reason:
            print(f"ok {number} - {title} # SKIP {reason}")
        except (Exception, SystemExit):
            print(f"not ok {number} - {title}")
            for line in traceback.format_exc().splitlines():
                print(f"# {line}")
            return False
        finally:
            os.chdir("/")
            sys.stdout.flush()
    return True


def main():
    """Runs the script's tests. The exit status is 0 only if there were some, and none failed."""
    word = sys.argv[1] if len(sys.argv) > 1 else ""
    definitions = vars(sys.modules["__main__"])
    names = [name for name in definitions if name.startswith("test_") and word in name]
    if not names:
        sys.exit(f"{sys.argv[0]}: no test has '{word}' in its name")

    print(f"1..{len(names)}", flush=True)
    passed = [run_test(number, name, definitions[name]) for number, name in enumerate(names, 1)]
    sys.exit(0 if all(passed) else FAILURES_REPORTED)
