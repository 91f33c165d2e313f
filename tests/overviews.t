#!/usr/bin/env python3
"""What diff, ls and scan say of a whole model, and how they show that they are at work."""

import os
import pty
import subprocess

from harness import SECANT, main, need, preloaded, report, results, run

LAYERS = 12


def save_base_and_tuned():
    """The tuned model has its embedding and its first two layers frozen, layer 7 moved most, and a new head."""
    numpy = need("numpy")
    generator = numpy.random.default_rng(0)
    names = [f"layers.{k}.{kind}" for k in range(LAYERS) for kind in ("attn.weight", "mlp.weight", "mlp.bias")]
    base = {name: generator.normal(size=(30, 20)).astype("f4") for name in ["embed.weight", *names]}

    tuned = {"head.weight": numpy.ones((2, 20), "f4")}
    for name, values in base.items():
        is_frozen = name.startswith(("embed", "layers.0.", "layers.1."))
        step = 0.3 if name.startswith("layers.7.") else 0.01
        tuned[name] = values if is_frozen else values + step * generator.normal(size=values.shape).astype("f4")

    numpy.savez("base.npz", **base)
    numpy.savez("tuned.npz", **tuned)
    return base, tuned


def on_terminal(*arguments, env=None):
    """Returns all that a command writes to a terminal."""
    reader, writer = pty.openpty()
    command = subprocess.Popen([SECANT, *arguments], stdout=writer, stderr=writer, env=os.environ | (env or {}))
    os.close(writer)

    output = b""
    try:
        while piece := os.read(reader, 1 << 16):
            output += piece
    except OSError:
        pass  # the command has closed its end
    command.wait()
    return output.decode()


def test_diff_ends_with_the_overall_distance_and_cosine():
    numpy = need("numpy")
    base, tuned = save_base_and_tuned()
    a, b = (numpy.concatenate([model[name].ravel() for name in base]).astype("f8") for model in (tuned, base))

    compared = report("diff", "tuned.npz", "base.npz", verdict="fail")
    assert abs(compared["rel_l2"] / (numpy.linalg.norm(a - b) / numpy.linalg.norm(b)) - 1) < 1e-6
    assert abs(compared["cosine"] - a @ b / numpy.linalg.norm(a) / numpy.linalg.norm(b)) < 1e-8
    assert run("diff", "tuned.npz", "base.npz").stdout.splitlines()[-1].startswith("overall: relative distance 0.08")


def test_many_differences_lead_with_what_is_frozen_what_moved_and_what_is_new():
    save_base_and_tuned()
    text = run("diff", "tuned.npz", "base.npz").stdout
    lines = {line.partition(":")[0]: line for line in text.splitlines()}

    assert text.startswith("by layer") and "by kind" in text
    assert lines["moved most"].startswith("moved most: layers.7 (")
    assert "embed, layers.0, layers.1" in text
    assert lines["only in tuned.npz, 1 tensor"].endswith("head")
    assert text.count("FAIL") == 6


def test_the_summary_is_of_the_model_and_tells_of_nans():
    numpy = need("numpy")
    base, tuned = save_base_and_tuned()
    distance = report("diff", "tuned.npz", "base.npz", verdict="fail")["rel_l2"]

    numpy.savez("base.npz", **base, **{"optimizer/step": 1.0})
    numpy.savez("tuned.npz", **tuned, **{"optimizer/step": 1e6})
    assert report("diff", "tuned.npz", "base.npz", verdict="fail")["rel_l2"] == distance

    tuned["layers.3.mlp.bias"][:] = numpy.nan
    numpy.savez("tuned.npz", **tuned)
    lines = run("diff", "tuned.npz", "base.npz").stdout.splitlines()
    assert next(line for line in lines if "layers.3 " in line).endswith("1 not finite")
    assert "NaN or Inf" in lines[-1]


def test_a_wrappers_prefix_is_pointed_out():
    numpy = need("numpy")
    numpy.savez("a.npz", **{"module.w": [1.0]})
    numpy.savez("b.npz", w=[1.0])
    assert "--strip module." in report("diff", "a.npz", "b.npz", verdict="fail")["summary"]


def test_all_differences_are_in_the_json_and_behind_a_flag():
    save_base_and_tuned()
    compared = results("diff", "tuned.npz", "base.npz", verdict="fail")

    assert sum(result["verdict"] == "fail" for result in compared.values()) == 31
    assert run("diff", "tuned.npz", "base.npz", "--all").stdout.count("FAIL") == 31
    assert run("diff", "tuned.npz", "base.npz", "--format", "tap").stdout.count("not ok") == 31


def test_bars_are_drawn_only_on_a_terminal():
    save_base_and_tuned()
    assert "█" not in run("diff", "tuned.npz", "base.npz").stdout

    lines = on_terminal("diff", "tuned.npz", "base.npz").splitlines()
    assert "layers.7" in max(lines, key=lambda line: line.count("█"))


def test_ls_folds_a_tree_and_counts_its_parameters():
    base, _ = save_base_and_tuned()
    folded = results("ls", "base.npz", "--depth", 1)
    assert {name: (row["tensors"], row["values"]) for name, row in folded.items()} == {
        "embed": (1, 600),
        "layers": (3 * LAYERS, 3 * LAYERS * 600),
    }

    layer = results("ls", "base.npz", "--depth", 2)["layers.10"]
    assert layer["max"] == max(values.max() for name, values in base.items() if name.startswith("layers.10."))
    assert results("ls", "base.npz", "--depth", 2, "--quick")["layers.10"]["values"] == 1800


def test_a_long_read_shows_progress_only_on_a_terminal():
    need("numpy").save("a.npy", need("numpy").ones(1 << 21, "f4"))
    slow_disk = preloaded("""
        #include <sys/syscall.h>
        #include <unistd.h>
        ssize_t pread(int file, void *buffer, size_t size, off_t offset) {
            usleep(size / 3);
            return syscall(SYS_pread64, file, buffer, size, offset);
        }
    """)

    assert "%" in on_terminal("scan", "a.npy", env=slow_disk)
    assert run("scan", "a.npy", env=slow_disk).stderr == ""


main()
