#!/usr/bin/env python3
"""When memory runs out, each command either gives its usual answer, or exits with 2 and says so."""

import itertools
import json
import os
import random
import resource
import shutil
import struct
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from files import h5, raw_safetensors
from fuzz import checkpoints
from harness import EVERYTHING, ROOT, SANITIZERS, SECANT, Skip, main, report, run

MEGABYTE = 1 << 20
TRAINING = "--task copy --hidden 8 --batch 2 --unroll 3 --steps 2"

# Each command, with the exit status that it has when memory suffices. They run in a subfolder of the files.
COMMANDS = {
    "devices": 0,
    "new mine --op relu": 0,
    "ls ../model.h5 --attrs": 0,
    "ls ../a.pt": 0,
    "show ../a.gguf x": 0,
    "scan ../model.h5 ../nan.safetensors": 1,
    "diff ../model.h5 ../model.h5": 0,
    "diff ../lstm.h5 ../a.pt": 1,
    "import ../lstm.h5 --out a.h5": 0,
    f"train {TRAINING} --out a.h5": 0,
    "train --task sentiment --data ../table.csv --hidden 4 --embed 4 --layers 1 --batch 2 --steps 2": 0,
    "train --resume ../model.h5 --steps 4 --out a.h5 --verify-every 2": 0,
    "sample ../text.h5 --length 5": 0,
    f"compare ref cpu {TRAINING}": 0,
    "check linear --device cpu --dtype f32 --shape n=3,i=4,o=5 --quick --values ordinary": 0,
    "check lstm --device ref --shape t=2,b=2,i=2,h=2 --quick --values ordinary": 0,
    "check ../allocating.so --shape n=5 --quick": 0,
    "check ../model.h5 --quick --shape t=2,b=2": 0,
    "nightly ../suite.ini --out out": 0,
}

LARGE_COMMANDS = {
    "--version": 0,
    "check linear --device cpu --dtype f32 --shape n=64,i=128,o=128 --timeout 5 --quick --values ordinary": 0,
    "train --task copy --hidden 1024 --layers 2 --batch 16 --unroll 4 --steps 1": 0,
}

# A correct kernel, whose scratch memory may be refused.
ALLOCATING_KERNEL = """
#include <secant/kernel.h>
#include <stdlib.h>

static int forward(const secant_call *call) {
    const float *x = call->in[0].data;
    float *y = call->out[0].data;
    volatile float *scratch = malloc(1 << 26);
    if (!scratch) return 1;

    for (int64_t i = 0; i < secant_count(&call->in[0]); i++) {
        scratch[i] = x[i] < 0 ? 0 : x[i];
        y[i] = scratch[i];
    }
    free((void *)scratch);
    return 0;
}

SECANT_KERNELS({.name = "allocating", .op = "relu", .dtype = SECANT_F32, .forward = forward})
"""


def write_files():
    if SANITIZERS:
        raise Skip("the sanitizers have an allocator of their own")

    Path("text.txt").write_text("a few words " * 100)
    Path("table.csv").write_text("text,label\n" + "good film,1\nbad film,0\n" * 10)
    Path("suite.ini").write_text("[a]\nrun = scan model.h5\n")
    Path("a.pt").write_bytes(checkpoints.zipped(checkpoints.checkpoint()))
    Path("a.gguf").write_bytes(checkpoints.gguf(8))
    raw_safetensors("nan.safetensors", "F32", [1], struct.pack("f", float("nan")))
    h5("lstm.h5", weight_ih=[[1.0]] * 4, weight_hh=[[1.0]] * 4)

    report("train", *TRAINING.split(), "--out", "model.h5")
    report("train", "--data", "text.txt", "--hidden", 4, "--batch", 2, "--steps", 1, "--out", "text.h5")
    compiler = ["cc", "-shared", "-fPIC", "-D_GNU_SOURCE", f"-I{ROOT}/src/include"]
    subprocess.run([*compiler, "-xc", "-", "-o", "allocating.so"], input=ALLOCATING_KERNEL, text=True, check=True)
    subprocess.run([*compiler, ROOT / "tests/failing_allocator.c", "-o", "allocator.so"], check=True)


def judge(done, usual_status):
    """Returns what is wrong with the way in which a command ended, or None."""
    says_why = any(cause in done.stderr.lower() for cause in ("memory", "cannot start"))
    if done.returncode == usual_status or (done.returncode == 2 and says_why):
        return None
    return f"exit {done.returncode}: {(done.stdout[-300:] + done.stderr[-300:])!r}"


def run_in_folder(folder, command, prefix=(), env=None):
    Path(folder).mkdir()
    Path(folder, "counter").write_bytes(bytes(8))
    done = subprocess.run(
        [*prefix, SECANT, *command.split()],
        cwd=folder,
        env=os.environ | (env or {}),
        capture_output=True,
        text=True,
        errors="replace",
        timeout=120,
        check=False,
    )

    (allocations,) = struct.unpack("q", Path(folder, "counter").read_bytes())
    shutil.rmtree(folder)
    return done, allocations


def assert_none_wrong(try_one, trials):
    with ThreadPoolExecutor(2) as pool:
        complaints = list(pool.map(try_one, range(len(trials)), trials))

    wrong = [f"{trial}: {complaint}" for trial, complaint in zip(trials, complaints, strict=True) if complaint]
    assert not wrong, f"{len(wrong)} of {len(trials)}\n" + "\n".join(wrong[:60])


def test_under_caps_from_100_mb_to_1_gb():
    write_files()
    commands = COMMANDS | LARGE_COMMANDS
    caps = range(100, 1001, 10) if EVERYTHING else (100, 120, 150, 200, 250, 300, 400, 500, 600, 1000)

    def try_one(number, trial):
        command, megabytes = trial
        done, _ = run_in_folder(f"run{number}", command, prefix=["prlimit", f"--as={megabytes * MEGABYTE}"])
        return judge(done, commands[command])

    assert_none_wrong(try_one, [(command, cap) for command in commands for cap in caps])


def test_a_command_that_needs_no_blas_works_in_200_mb():
    write_files()

    def capped():
        resource.setrlimit(resource.RLIMIT_AS, (200 * MEGABYTE, 200 * MEGABYTE))

    assert run("--version", preexec_fn=capped, timeout=60).returncode == 0
    report("scan", "model.h5", preexec_fn=capped, timeout=60)
    report("train", *TRAINING.split(), preexec_fn=capped, timeout=60, env={"SECANT_PRODUCTS": "own"})


def test_a_large_sparse_embedding_is_compared_and_checked_in_the_rows_in_use():
    """The table takes 12 MB, and each side has it and two moments. Copied whole for each call, it took over 700 MB."""
    write_files()
    words = ["".join(letters) for letters in itertools.product("abcdefghijklmno", repeat=4)]
    lines = [" ".join(words[first : first + 50]) for first in range(0, len(words), 50)]
    for label in ("pos", "neg"):
        Path(f"large.{label}").write_text("\n".join(lines * 2))
    training = ["--task", "sentiment", "--data", "large.*", "--hidden", 4, "--layers", 1, "--batch", 2, "--unroll", 4]
    report("train", *training, "--steps", 1, "--out", "large.h5")

    def capped_at(megabytes):
        return lambda: resource.setrlimit(resource.RLIMIT_DATA, (megabytes * MEGABYTE, megabytes * MEGABYTE))

    own_products = {"SECANT_PRODUCTS": "own"}
    report(
        "compare", "cpu", "cpu", *training, "--steps", 2, "--threads", 1, preexec_fn=capped_at(200), env=own_products
    )
    (checked,) = report("check", "large.h5", "--threads", 1, preexec_fn=capped_at(100), env=own_products)["results"]
    assert checked["rows_left_out"] > 40_000


def test_a_thousand_failed_allocations():
    """An answer that has the usual status must also have the usual verdicts, so that nothing was passed unchecked."""
    write_files()
    trial_count = 20_000 if EVERYTHING else 1000

    def with_failure(folder, command, number):
        env = {"SECANT_TEST_FAILURE": str(number)}
        env["LD_PRELOAD"] = str(Path("allocator.so").resolve())
        env["SECANT_TEST_COUNTER"] = str(Path(folder, "counter").resolve())
        return run_in_folder(folder, f"{command} --format json", env=env)

    def verdicts(done):
        return [(result["name"], result["verdict"]) for result in json.loads(done.stdout)["results"]]

    usual = {command: with_failure("usual", command, 0) for command in COMMANDS}
    assert [done.returncode for done, _ in usual.values()] == list(COMMANDS.values())

    def try_one(number, trial):
        command, failure = trial
        done, _ = with_failure(f"run{number}", command, failure)
        if done.returncode == COMMANDS[command] and verdicts(done) != verdicts(usual[command][0]):
            return f"other results: {done.stdout[-400:]!r}"
        return judge(done, COMMANDS[command])

    generator = random.Random(0)
    commands = generator.choices(list(COMMANDS), k=trial_count)
    assert_none_wrong(try_one, [(command, generator.randint(1, usual[command][1])) for command in commands])


main()
