"""libsecant's public interface, as <secant/secant.h> declares it, and finding the library."""

from __future__ import annotations

import functools
import os
import shutil
from collections.abc import Iterator
from ctypes import (
    CDLL,
    CFUNCTYPE,
    POINTER,
    Structure,
    c_char,
    c_char_p,
    c_double,
    c_int,
    c_int32,
    c_int64,
    c_size_t,
    c_uint32,
    c_uint64,
    c_void_p,
)
from pathlib import Path

SONAME = "libsecant.so.0"
MAX_RANK, MAX_TENSORS, LONGEST_NAME = 8, 128, 47
DTYPES = {"f64": 1, "f32": 2, "f16": 3, "bf16": 4}
UNSUPPORTED, STOP = -4242, -4243
NONDETERMINISTIC, TF32 = 1 << 4, 1 << 5
VERDICTS = ("pass", "fail", "error", "inconclusive")


class Tensor(Structure):
    _fields_ = (
        ("data", c_void_p),
        ("dtype", c_int32),
        ("rank", c_int32),
        ("shape", c_int64 * MAX_RANK),
        ("stride", c_int64 * MAX_RANK),
    )


class Call(Structure):
    """The fields up to the last that the binding reads."""

    _fields_ = (("size", c_uint64), *((name, POINTER(Tensor)) for name in ("inputs", "out", "dout", "din")))


Function = CFUNCTYPE(c_int, POINTER(Call))


class Kernel(Structure):
    _fields_ = (
        *((name, c_char_p) for name in ("name", "signature", "op")),
        ("dtype", c_int32),
        *((name, Function) for name in ("forward", "backward", "reference")),
        ("flags", c_uint32),
        *((name, c_char_p) for name in ("device", "attributes", "limits")),
        *((name, c_void_p) for name in ("workspace", "prepare", "destroy", "user")),
    )


class Options(Structure):
    _fields_ = (
        *((name, c_char_p) for name in ("shape", "attributes", "values", "layout")),
        ("inputs", POINTER(Tensor)),
        ("input_count", c_int32),
        ("thorough", c_int32),
        ("seed", c_uint64),
    )


class Outcome(Structure):
    _fields_ = (
        ("verdict", c_int32),
        ("rank", c_int32),
        ("resolution", c_double),
        ("cases", c_int64),
        ("index", c_int64 * MAX_RANK),
        ("tensor", c_char * 64),
        ("diagnosis", c_char * 32),
        ("message", c_char * 2048),
    )


def _places() -> Iterator[str]:
    """Under the prefix of this package, then under that of the command, then wherever the loader looks."""
    command = shutil.which("secant")
    near = [*Path(__file__).resolve().parents[2:6], *(Path(command).resolve().parents[:2] if command else ())]
    for folder in near:
        for part in (".", "lib", "lib64", ".libs", "build/.libs"):
            if (folder / part / SONAME).exists():
                yield str(folder / part / SONAME)
    yield SONAME


@functools.cache
def load() -> CDLL:
    named = os.environ.get("SECANT_LIBRARY")
    place = named or next(_places())
    try:
        library = CDLL(place)
        library.secant_check_sized.argtypes = [
            part for t in (Kernel, Options, Outcome) for part in (POINTER(t), c_size_t)
        ]
    except (OSError, AttributeError) as error:
        raise ImportError(
            f"Secant's C library cannot be loaded ({error}). Build it in Secant's source tree with ./bootstrap build, "
            f"then run make -C build install, or set SECANT_LIBRARY to the path of {SONAME}."
        ) from None
    return library
