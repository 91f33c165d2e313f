#!/usr/bin/env python3
"""Kills, full disks and failing allocations lose no checkpoint, and damage never reads as a valid one."""

import os
import random
import re
import resource
import subprocess
import time
from pathlib import Path

from harness import SANITIZERS, SECANT, Skip, main, preloaded, refuses, report, run, small_run

SHARE = 10 if SANITIZERS else 1
RESUME = ["train", "--resume", "a.h5", "--steps", 2]

# From the allocation FIRST on, COUNT of them fail. With neither, it prints how many there were.
FAILING_ALLOCATOR = """
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_realloc(void *, size_t);
void *__libc_memalign(size_t, size_t);
static _Atomic long calls;
static long first, count;
__attribute__((constructor)) static void start(void) {
    if (getenv("FIRST")) first = atol(getenv("FIRST")), count = atol(getenv("COUNT"));
}
__attribute__((destructor)) static void end(void) { if (!count) fprintf(stderr, "%ld\\n", calls); }
static int fails(void) { long call = calls++; return call >= first && call - first < count && (errno = ENOMEM); }
void *malloc(size_t size) { return fails() ? NULL : __libc_malloc(size); }
void *calloc(size_t n, size_t size) { return fails() ? NULL : __libc_calloc(n, size); }
void *realloc(void *old, size_t size) { return fails() ? NULL : __libc_realloc(old, size); }
void *aligned_alloc(size_t line, size_t size) { return fails() ? NULL : __libc_memalign(line, size); }
"""


def first_checkpoint():
    report("train", *small_run("--steps", 1, "--threads", 1, "--out", "a.h5"))
    return Path("a.h5").read_bytes()


def test_a_failed_write_leaves_the_old_checkpoint():
    before = first_checkpoint()
    refuses("cannot write a.h5", *RESUME, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (20000,) * 2))
    assert Path("a.h5").read_bytes() == before and sorted(os.listdir()) == ["a.h5", "text.txt"]


def test_a_disk_that_is_full_only_at_the_sync_leaves_the_old_checkpoint():
    before = first_checkpoint()
    refuses("No space left", *RESUME, env=preloaded("#include <errno.h>\nint fsync() { errno = ENOSPC; return -1; }\n"))
    assert Path("a.h5").read_bytes() == before


def test_a_disk_that_fills_up_keeps_what_was_saved():
    Path("disk").mkdir()
    mounted = ["unshare", "-rm", "sh", "-c"]
    mount = "mount -t tmpfs -o size=400k none disk"
    if subprocess.run([*mounted, mount], capture_output=True, check=False).returncode:
        raise Skip("a small file system cannot be mounted here")
    words = [SECANT, "train", *map(str, small_run("--save-every", 1, "--out", "disk/%d.h5"))]
    done = subprocess.run([*mounted, f'{mount}; "$@"; cp -r disk kept', "sh", *words], capture_output=True, check=True)
    kept = sorted(os.listdir("kept"))
    assert b"No space left" in done.stderr and len(kept) > 1 and kept == [f"{k + 1}.h5" for k in range(len(kept))]
    report("scan", *kept, cwd="kept")


def test_kills_while_saving_lose_nothing():
    flags, chance = [str(word) for word in small_run("--save-every", 1, "--out", "a.h5")], random.Random(1)
    first_checkpoint()
    for _ in range(200 // SHARE):
        written = os.stat("a.h5").st_mtime_ns
        process = subprocess.Popen([SECANT, "train", *flags, "--steps", "1000000"], stderr=subprocess.DEVNULL)
        while os.stat("a.h5").st_mtime_ns == written and process.poll() is None:
            time.sleep(0.001)
        time.sleep(chance.random() / 100)
        process.kill()
        assert process.wait() == -9
        report("scan", "a.h5")
    assert SANITIZERS or list(Path().glob(".secant-*.tmp")), "no kill came while a file was being written"


def test_failing_allocations_leave_the_old_checkpoint_or_the_new():
    if SANITIZERS:
        raise Skip("a sanitizer has its own allocator")
    before, env, chance = first_checkpoint(), preloaded(FAILING_ALLOCATOR), random.Random(1)
    calls = int(run(*RESUME, env=env).stderr.split()[-1])
    Path("a.h5").rename("new.h5")
    outcomes = set()
    for _ in range(300):
        Path("a.h5").write_bytes(before)
        failing = {"FIRST": str(chance.randrange(calls)), "COUNT": chance.choice(["1", "1000000"])}
        done = run(*RESUME, env={**env, **failing}, timeout=60)
        is_old = Path("a.h5").read_bytes() == before
        assert done.returncode if is_old else run("diff", "a.h5", "new.h5").returncode == 0, failing
        assert is_old or run("scan", "a.h5").returncode == 0, failing
        outcomes.add(is_old)
    assert outcomes == {False, True}


def test_damage_never_reads_as_a_valid_checkpoint():
    good, chance = first_checkpoint(), random.Random(1)
    readers = ["scan", "sample", "train --steps 2 --out c.h5 --resume", "ls", "import --out c.h5"]
    for turn in range(1000 // SHARE):
        bad = bytearray(good)
        if turn % 4:
            bad[chance.randrange(len(bad))] ^= 1 << chance.randrange(8)
        else:
            del bad[chance.randrange(len(bad)) :]
        Path("b.h5").write_bytes(bad)
        done = run(*readers[turn % len(readers)].split(), "b.h5", timeout=60)
        assert done.returncode in (0, 1, 2) and "HDF5 library" not in done.stderr, (turn, done.stderr)
        if done.returncode == 0 and not re.search("warning: .*checksum mismatch", done.stdout):
            report("diff", "a.h5", "b.h5")  # the bit lay in unused space
    Path("b.h5").write_bytes(good[:-100])
    refuses(f"truncated: it has {len(good) - 100} bytes, and should have {len(good)}", "scan", "b.h5")


main()
