#!/usr/bin/env python3
"""The source keeps its layers: a folder uses only those above it, and no files depend on each other in a circle.

A unit is a source file together with its header. One unit depends on another if it includes that header, or if its
object code refers to a symbol that the other defines.
"""

import ctypes
import functools
import graphlib
import re
import subprocess
from collections import defaultdict
from pathlib import Path

from harness import BUILD, ROOT, main

# From the bottom up, as in secant-architecture(7). Folders in one row do not use each other.
LAYERS = [
    ["src/include"],
    ["src/core"],
    ["src/ops"],
    ["src/device"],
    ["src/emu/ptx"],
    ["src/emu/machine"],
    ["src/emu/isa"],
    ["src/emu/grid"],
    ["src/emu/runtime"],
    ["src/cpu", "src/emu"],
    ["src/verify/compare"],
    ["src/verify/case"],
    ["src/verify/exec"],
    ["src/verify/diagnose"],
    ["src/verify/checks"],
    ["src/verify/gradient"],
    ["src/verify"],
    ["src/store"],
    ["datasets"],
    ["src/train/graph"],
    ["src/train/model"],
    ["src/train/instrument"],
    ["src/train/state"],
    ["src/train/step"],
    ["src/train"],
    ["src/report"],
    ["src/run/common"],
    ["src/run/inspect", "src/run/diff", "src/run/import", "src/run/check", "src/run/train", "src/run/new"],
    ["src/run/nightly"],
    ["src/cli", "cuda"],
]
HEIGHTS = {folder: height for height, row in enumerate(LAYERS) for folder in row}
C_LIBRARY = ctypes.CDLL("libc.so.6")
INCLUDE = re.compile(r'^#include ["<]([\w/]+\.h)[">]', re.MULTILINE)


def unit_of(path, root):
    return str(path.relative_to(root).with_suffix(""))


def folder_of(unit):
    """The row's entry that a unit falls under: the deepest, where one folder lies inside another."""
    folders = [folder for folder in HEIGHTS if unit.startswith(folder + "/")]
    assert folders, f"{unit} is in no layer; add its folder to LAYERS"
    return max(folders, key=len)


def sources(root):
    paths = [path for folder in ("src", "datasets", "cuda") for path in (root / folder).rglob("*")]
    return [path for path in paths if path.suffix in (".c", ".h", ".cu") and "templates" not in path.parts]


def included_units(root):
    uses = defaultdict(set)
    for source in sources(root):
        for name in INCLUDE.findall(source.read_text()):
            for folder in (root, root / "src", root / "src" / "include"):
                if (folder / name).exists() and name != "config.h":
                    uses[unit_of(source, root)].add(unit_of(folder / name, root))
    return uses


def objects_of(source, root, build):
    """Automake puts a library's name and a hyphen before the name of a file that it compiles several times."""
    folder = build / source.parent.relative_to(root)
    patterns = [f"{where}{prefix}{source.stem}.o" for where in ("", ".libs/") for prefix in ("", "*-")]
    found = [path for pattern in patterns for path in folder.glob(pattern)]

    # The test of the thresholds has copies of some files, in which each of them defines every threshold.
    return [path for path in found if not path.name.startswith("tests_")]


def external_symbols(objects):
    """Returns the names that each object file defines, and those that it needs from elsewhere."""
    command = ["nm", "--extern-only", "--print-file-name", "--portability", *objects]
    listing = subprocess.run(command, capture_output=True, text=True, check=True).stdout

    defined = defaultdict(set)
    needed = defaultdict(set)
    for path, name, kind in re.findall(r"^(.*): (\S+) (\w)", listing, re.MULTILINE):
        names = needed if kind == "U" else defined
        names[Path(path)].add(name)
    return defined, needed


def called_units(root, build):
    unit_of_object = {}
    for source in sources(root):
        if source.suffix == ".c":
            unit_of_object.update(dict.fromkeys(objects_of(source, root, build), unit_of(source, root)))
    assert unit_of_object, f"there are no objects under {build}"

    defined, needed = external_symbols(unit_of_object)
    definer = {name: unit_of_object[path] for path, names in defined.items() for name in names}

    # The command stands in for some functions of the C library. To call one is to depend on that library.
    definer = {name: unit for name, unit in definer.items() if not hasattr(C_LIBRARY, name)}

    called = defaultdict(set)
    for path, names in needed.items():
        called[unit_of_object[path]] |= {definer[name] for name in names if name in definer}
    return called


@functools.cache
def dependencies(root, build):
    uses = included_units(root)
    for unit, called in called_units(root, build).items():
        uses[unit] |= called
    return {unit: used - {unit} for unit, used in uses.items()}


def circle_in(uses):
    try:
        graphlib.TopologicalSorter(uses).prepare()
    except graphlib.CycleError as error:
        return error.args[1][::-1]
    return []


def upward_arrows(uses):
    arrows = []
    for unit, used in sorted(uses.items()):
        for other in sorted(used):
            here, there = folder_of(unit), folder_of(other)
            if here != there and HEIGHTS[there] >= HEIGHTS[here]:
                arrows.append(f"{unit} -> {other}")
    return arrows


def planted_tree(files):
    """The dependencies of a small tree, which is written and compiled in the test's folder."""
    root = Path.cwd()
    for name, text in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)

    for source in root.rglob("*.c"):
        subprocess.run(["cc", "-Isrc", "-c", source, "-o", source.with_suffix(".o")], check=True)
    return dependencies(root, root)


def test_no_files_depend_on_each_other_in_a_circle():
    circle = circle_in(dependencies(ROOT, BUILD))
    assert not circle, " -> ".join(circle)


def test_no_folder_uses_one_that_comes_after_it():
    arrows = upward_arrows(dependencies(ROOT, BUILD))
    assert not arrows, "\n".join(arrows)


def test_a_planted_circle_is_found_though_no_header_shows_it():
    uses = planted_tree(
        {
            "src/core/ping.c": "int pong(void); int ping(void) { return pong(); }",
            "src/core/pong.c": "int ping(void); int pong(void) { return ping(); }",
        }
    )
    assert set(circle_in(uses)) == {"src/core/ping", "src/core/pong"}


def test_a_planted_include_of_a_later_folder_is_found():
    uses = planted_tree({"src/core/low.c": '#include "train/high.h"\nint low;', "src/train/high.h": ""})
    assert upward_arrows(uses) == ["src/core/low -> src/train/high"]


main()
