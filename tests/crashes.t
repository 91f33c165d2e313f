#!/usr/bin/env python3
"""Kills, full disks and failing allocations lose no checkpoint, and a damaged one never reads as valid."""

import os
import random
import re
import resource
import signal
import subprocess
import time
from pathlib import Path

from harness import SANITIZERS, SECANT, Skip, main, preloaded, refuses, report, run, small_run

# Each run is slow under the sanitizers, so they get a tenth of the trials.
KILLS = 20 if SANITIZERS else 200
DAMAGED_FILES = 100 if SANITIZERS else 1000

TAKE_SECOND_STEP = ["train", "--resume", "a.h5", "--steps", 2]

FAILING_FSYNC = """
#include <errno.h>

int fsync(int descriptor) {
    errno = ENOSPC;
    return -1;
}
"""

# From the allocation with the number $FIRST on, $COUNT of them fail. With neither set, it prints how many there were.
FAILING_ALLOCATOR = """
#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *old, size_t size);
void *__libc_memalign(size_t alignment, size_t size);

static _Atomic long allocations;
static long first_failure;
static long failures;

__attribute__((constructor)) static void read_environment(void) {
    if (!getenv("FIRST")) return;
    first_failure = atol(getenv("FIRST"));
    failures = atol(getenv("COUNT"));
}

__attribute__((destructor)) static void print_allocations(void) {
    if (failures == 0) fprintf(stderr, "%ld\\n", allocations);
}

static bool next_fails(void) {
    const long number = allocations++;
    if (number < first_failure || number - first_failure >= failures) return false;
    errno = ENOMEM;
    return true;
}

void *malloc(size_t size) { return next_fails() ? NULL : __libc_malloc(size); }
void *calloc(size_t count, size_t size) { return next_fails() ? NULL : __libc_calloc(count, size); }
void *realloc(void *old, size_t size) { return next_fails() ? NULL : __libc_realloc(old, size); }
void *aligned_alloc(size_t alignment, size_t size) { return next_fails() ? NULL : __libc_memalign(alignment, size); }
"""


def write_first_checkpoint():
    """Trains one step into a.h5, and returns that file's bytes."""
    report("train", *small_run("--steps", 1, "--threads", 1, "--out", "a.h5"))
    return Path("a.h5").read_bytes()


def command_that_saves_every_step(*flags):
    return [SECANT, "train", *(str(word) for word in small_run("--save-every", 1, *flags))]


def limit_file_size():
    resource.setrlimit(resource.RLIMIT_FSIZE, (20000, 20000))


def test_a_failed_write_leaves_the_old_checkpoint():
    before = write_first_checkpoint()
    refuses("cannot write a.h5", *TAKE_SECOND_STEP, preexec_fn=limit_file_size)

    assert Path("a.h5").read_bytes() == before
    assert sorted(os.listdir()) == ["a.h5", "text.txt"]


def test_a_disk_that_is_full_only_at_the_sync_leaves_the_old_checkpoint():
    before = write_first_checkpoint()
    refuses("No space left", *TAKE_SECOND_STEP, env=preloaded(FAILING_FSYNC))
    assert Path("a.h5").read_bytes() == before


def test_a_disk_that_fills_up_keeps_what_was_saved():
    Path("disk").mkdir()
    shell_with_own_mounts = ["unshare", "-rm", "sh", "-c"]
    mount = "mount -t tmpfs -o size=400k none disk"
    if subprocess.run([*shell_with_own_mounts, mount], capture_output=True, check=False).returncode != 0:
        raise Skip("a small file system cannot be mounted here")

    # The mount ends with the shell, so the shell copies the files out.
    script = f'{mount}; "$@"; cp -r disk kept'
    training = command_that_saves_every_step("--out", "disk/%d.h5")
    done = subprocess.run([*shell_with_own_mounts, script, "sh", *training], capture_output=True, check=True)
    assert b"No space left" in done.stderr

    kept = sorted(os.listdir("kept"))
    assert len(kept) > 1
    assert kept == [f"{step}.h5" for step in range(1, len(kept) + 1)]
    report("scan", *kept, cwd="kept")


def test_kills_while_saving_lose_nothing():
    training = command_that_saves_every_step("--out", "a.h5", "--steps", 1000000)
    generator = random.Random(1)
    write_first_checkpoint()

    for _ in range(KILLS):
        last_written = os.stat("a.h5").st_mtime_ns
        process = subprocess.Popen(training, stderr=subprocess.DEVNULL)
        while os.stat("a.h5").st_mtime_ns == last_written and process.poll() is None:
            time.sleep(0.001)

        time.sleep(generator.random() / 100)
        process.kill()
        assert process.wait() == -signal.SIGKILL
        report("scan", "a.h5")

    if not SANITIZERS:
        assert list(Path().glob(".secant-*.tmp")), "no kill came while a file was being written"


def test_failing_allocations_leave_the_old_checkpoint_or_the_new():
    if SANITIZERS:
        raise Skip("a sanitizer has its own allocator")

    old = write_first_checkpoint()
    env = preloaded(FAILING_ALLOCATOR)
    allocations = int(run(*TAKE_SECOND_STEP, env=env).stderr.split()[-1])
    Path("a.h5").rename("new.h5")

    generator = random.Random(1)
    seen = set()
    for _ in range(300):
        Path("a.h5").write_bytes(old)
        failing = {"FIRST": str(generator.randrange(allocations)), "COUNT": generator.choice(["1", "1000000"])}
        done = run(*TAKE_SECOND_STEP, env={**env, **failing}, timeout=60)

        if Path("a.h5").read_bytes() == old:
            seen.add("old")
            assert done.returncode != 0, failing
        else:
            seen.add("new")
            assert run("diff", "a.h5", "new.h5").returncode == 0, failing
            assert run("scan", "a.h5").returncode == 0, failing

    assert seen == {"old", "new"}


def with_flipped_bit(contents, generator):
    damaged = bytearray(contents)
    damaged[generator.randrange(len(damaged))] ^= 1 << generator.randrange(8)
    return damaged


def truncated(contents, generator):
    return contents[: generator.randrange(len(contents))]


def test_damage_never_reads_as_a_valid_checkpoint():
    intact = write_first_checkpoint()
    generator = random.Random(1)
    readers = ["scan", "sample", "train --steps 2 --out c.h5 --resume", "ls", "import --out c.h5"]

    for trial in range(DAMAGED_FILES):
        damage = truncated if trial % 4 == 0 else with_flipped_bit
        Path("b.h5").write_bytes(damage(intact, generator))

        done = run(*readers[trial % len(readers)].split(), "b.h5", timeout=60)
        assert done.returncode in (0, 1, 2), (trial, done.stderr)
        assert "HDF5 library" not in done.stderr, (trial, done.stderr)

        # If the reader saw nothing wrong, the bit must have lain in unused space.
        if done.returncode == 0 and not re.search("warning: .*checksum mismatch", done.stdout):
            report("diff", "a.h5", "b.h5")

    Path("b.h5").write_bytes(intact[:-100])
    refuses(f"truncated: it has {len(intact) - 100} bytes, and should have {len(intact)}", "scan", "b.h5")


main()
