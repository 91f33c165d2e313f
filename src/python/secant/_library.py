"""Finding and calling libsecant. The constants and structs repeat <secant/kernel.h> and <secant/secant.h>."""

from __future__ import annotations

import ctypes
import enum
import functools
import os
import shutil
from ctypes import POINTER, c_char, c_char_p, c_double, c_int, c_int32, c_int64, c_size_t, c_uint32, c_uint64, c_void_p
from pathlib import Path

SONAME = "libsecant.so.0"
HOW_TO_BUILD = (
    "Build it in Secant's source tree with ./bootstrap build, "
    f"then run make -C build install, or set SECANT_LIBRARY to the path of {SONAME}."
)

MAX_RANK = 8
MAX_TENSORS = 128  # in one signature

# From the most precise to the least.
DTYPES = {"f64": 1, "f32": 2, "f16": 3, "bf16": 4}
INTEGER_DTYPE = 5  # i32

# What a kernel's functions return.
SUCCESS = 0
UNSUPPORTED = -4242
STOP = -4243

# A kernel's flags.
NONDETERMINISTIC = 1 << 4
TF32 = 1 << 5
IMITATES_ROUNDING = 1 << 6

# A result's reason for being inconclusive, and its position if it names no tensor.
REASON_NEEDS_REFERENCE = 2
NO_POSITION = -1


class Verdict(enum.IntEnum):
    """A result's verdict."""

    PASS = 0
    FAIL = 1
    ERROR = 2
    INCONCLUSIVE = 3


class Tensor(ctypes.Structure):
    """secant_tensor."""

    _fields_ = (
        ("data", c_void_p),
        ("dtype", c_int32),
        ("rank", c_int32),
        ("shape", c_int64 * MAX_RANK),
        ("stride", c_int64 * MAX_RANK),
    )


class Rounding(ctypes.Structure):
    """secant_rounding."""

    _fields_ = (
        ("seed", c_uint64),
        ("arithmetic", c_double),
        ("sums", c_double),
        ("storage", c_double),
        ("underflow", c_double),
        ("widening", c_double),
    )


class Call(ctypes.Structure):
    """secant_call. Its member `in` is `in_` here, since Python reserves the word."""

    _fields_ = (
        ("size", c_uint64),
        ("in_", POINTER(Tensor)),
        ("out", POINTER(Tensor)),
        ("dout", POINTER(Tensor)),
        ("din", POINTER(Tensor)),
        ("rows", POINTER(Tensor)),
        ("attribute", c_void_p),
        ("inputs", c_int32),
        ("outputs", c_int32),
        ("attributes", c_int32),
        ("stream", c_void_p),
        ("workspace", c_void_p),
        ("workspace_size", c_uint64),
        ("state", c_void_p),
        ("user", c_void_p),
        ("checks_writes", c_uint32),
        ("rounding", POINTER(Rounding)),
    )


# secant_function.
Function = ctypes.CFUNCTYPE(c_int, POINTER(Call))


class Kernel(ctypes.Structure):
    """secant_kernel."""

    _fields_ = (
        ("name", c_char_p),
        ("signature", c_char_p),
        ("op", c_char_p),
        ("dtype", c_int32),
        ("forward", Function),
        ("backward", Function),
        ("reference", Function),
        ("flags", c_uint32),
        ("device", c_char_p),
        ("attributes", c_char_p),
        ("limits", c_char_p),
        ("workspace", c_void_p),
        ("prepare", c_void_p),
        ("destroy", c_void_p),
        ("user", c_void_p),
        ("precision", c_char_p),
        ("reference_f32", Function),
        ("reference_backward", Function),
    )


class Options(ctypes.Structure):
    """secant_options."""

    _fields_ = (
        ("shape", c_char_p),
        ("attributes", c_char_p),
        ("values", c_char_p),
        ("layout", c_char_p),
        ("inputs", POINTER(Tensor)),
        ("input_count", c_int32),
        ("thorough", c_int32),
        ("seed", c_uint64),
        ("names", POINTER(c_char_p)),
        ("outputs", POINTER(Tensor)),
    )


class Result(ctypes.Structure):
    """secant_result."""

    _fields_ = (
        ("verdict", c_int32),
        ("rank", c_int32),
        ("resolution", c_double),
        ("cases", c_int64),
        ("index", c_int64 * MAX_RANK),
        ("tensor", c_char * 64),
        ("diagnosis", c_char * 32),
        ("message", c_char * 2048),
        ("reason", c_int32),
        ("position", c_int32),
        ("is_gradient", c_int32),
        ("summary", c_char * 512),
        ("details", c_char * 1024),
        ("worst_resolution", c_double),
    )


def _find_library() -> str:
    """Returns the library's path under this package's prefix or the command's, or else its bare name for the loader."""
    # The prefix is up to three folders above the one that holds the package, as from PREFIX/lib/python3/site-packages.
    prefixes = list(Path(__file__).resolve().parents)[2:6]
    command = shutil.which("secant")
    if command:
        prefixes += list(Path(command).resolve().parents)[:2]

    for prefix in prefixes:
        for folder in (".", "lib", "lib64", ".libs", "build/.libs"):
            path = prefix / folder / SONAME
            if path.exists():
                return str(path)
    return SONAME


def _call_check(library: ctypes.CDLL, kernel: Kernel | None, options: Options) -> Result:
    """Does what the header's inline secant_check does, which is to add the sizes of the structs."""
    result = Result()
    library.secant_check_sized(
        kernel, ctypes.sizeof(Kernel), options, ctypes.sizeof(Options), result, ctypes.sizeof(Result)
    )
    return result


def _is_recent_enough(library: ctypes.CDLL) -> bool:
    """Returns whether a library has the newest fields of the structs above.

    A check of no kernel is an error, with infinite resolutions. A library from before `worst_resolution` leaves that
    field zero.
    """
    return bool(_call_check(library, None, Options()).worst_resolution > 0)


@functools.cache
def load() -> ctypes.CDLL:
    """Returns the library, or raises ImportError with advice if there is none that this package can use."""
    path = os.environ.get("SECANT_LIBRARY") or _find_library()
    try:
        library = ctypes.CDLL(path)
        check_sized = library.secant_check_sized
    except (OSError, AttributeError) as error:
        raise ImportError(f"Secant's C library cannot be loaded ({error}). {HOW_TO_BUILD}") from None

    check_sized.argtypes = [POINTER(Kernel), c_size_t, POINTER(Options), c_size_t, POINTER(Result), c_size_t]
    if not _is_recent_enough(library):
        raise ImportError(f"Secant's C library ({path}) is older than this Python package. {HOW_TO_BUILD}")
    return library


def check(kernel: Kernel, options: Options) -> Result:
    """Runs secant_check."""
    return _call_check(load(), kernel, options)
