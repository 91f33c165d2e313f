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
    "Install Secant with pip, which builds it. Or build it in the source tree with ./bootstrap build, "
    f"and then run make -C build install, or set SECANT_LIBRARY to the path of {SONAME}."
)

MAX_RANK = 8
MAX_TENSORS = 128  # in one signature

# From the most precise to the least.
DTYPES = {"f64": 1, "f32": 2, "f16": 3, "bf16": 4}

# Those, and the dtypes that only a tensor can have.
TENSOR_DTYPES = {**DTYPES, "i32": 5, "i8": 6, "u8": 7, "i64": 8, "bool": 9, "f8e4m3": 10, "f8e5m2": 11}

# What a kernel's functions return.
SUCCESS = 0
FAILURE = 1
UNSUPPORTED = -4242
STOP = -4243

# A kernel's flags.
STRIDED = 1 << 1
UNALIGNED = 1 << 2
NONDETERMINISTIC = 1 << 4
IMITATES_ROUNDING = 1 << 6
VIEWS = 1 << 7
DECLINES = 1 << 8
SURROGATE_GRADIENT = 1 << 9

# A result's reason for being inconclusive, and its position if it names no tensor.
REASON_NEEDS_REFERENCE = 2
REASON_TOO_SLOW = 4
NO_POSITION = -1


class Verdict(enum.IntEnum):
    """A result's verdict."""

    PASS = 0
    FAIL = 1
    ERROR = 2
    INCONCLUSIVE = 3


class Fill(enum.IntEnum):
    """What memory holds before a call."""

    NAN = 0
    ZEROS = 1
    ONES = 2


class Attribute(ctypes.Structure):
    """secant_attribute."""

    _fields_ = (("name", c_char_p), ("value", c_double))


class Note(ctypes.Structure):
    """secant_note."""

    _fields_ = (("text", c_char * 400), ("diagnosis", c_char * 32), ("why", c_char * 400))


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
        ("to_nearest", c_uint64),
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
        ("attribute", POINTER(Attribute)),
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
        ("dim", POINTER(Attribute)),
        ("dims", c_int32),
        ("note", POINTER(Note)),
        ("fill", c_uint32),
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
        ("mutates", c_char_p),
        ("aliases", c_char_p),
    )


class Case(ctypes.Structure):
    """secant_case."""

    _fields_ = (
        ("shape", c_char_p),
        ("attributes", c_char_p),
        ("values", c_char_p),
        ("layout", c_char_p),
        ("seed", c_uint64),
        ("fraction_done", c_double),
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
        ("further", c_char * 2048),
        ("warnings", c_char * 2048),
        ("covered", c_char * 512),
        ("unsupported", c_int64),
        ("left_out", c_int64),
        ("declined", c_char * 2048),
        ("headline", c_char * 1024),
        ("shape", c_char * 1024),
        ("attributes", c_char * 1024),
        ("values", c_char * 32),
        ("layout", c_char * 32),
        ("seed", c_uint64),
        ("thorough", c_int64),
        ("bound_fraction", c_double),
        ("heat_map", c_char * 2088),
        ("largest_error", c_double),
        ("tensor_shape", c_char * 128),
    )


CaseListener = ctypes.CFUNCTYPE(None, c_void_p, POINTER(Case))
FaultListener = ctypes.CFUNCTYPE(None, c_void_p, POINTER(Result))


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
        ("budget", c_double),
        ("quick", c_int64),
        ("time_limit", c_double),
        ("example", c_char_p),
        ("on_case", CaseListener),
        ("on_further_fault", FaultListener),
        ("user", c_void_p),
    )


def decoded(field: bytes) -> str:
    """Returns a string of the library's, which may have been cut off inside a character."""
    return field.decode(errors="replace")


def encoded(text: str | None) -> bytes | None:
    """Returns a string for the library, which takes NULL for an empty one."""
    return text.encode(errors="backslashreplace") if text else None


def _find_library() -> str:
    """Returns the library's path: from a wheel, under this package's prefix or the command's, or for the loader."""
    package = Path(__file__).resolve().parent

    # The prefix is up to three folders above the one that holds the package, as from PREFIX/lib/python3/site-packages.
    prefixes = [package / "_native", *list(package.parents)[1:5]]
    command = shutil.which("secant")
    if command:
        prefixes += list(Path(command).resolve().parents)[:2]

    for prefix in prefixes:
        for folder in (".", "lib", "lib64", ".libs", "build/.libs"):
            candidate = prefix / folder / SONAME
            if candidate.exists():
                return str(candidate)
    return SONAME


def path() -> str:
    """Returns where the library is loaded from."""
    return os.environ.get("SECANT_LIBRARY") or _find_library()


def find_command() -> str:
    """Returns the library's own command: in a wheel, under its prefix or in its build tree; or on the PATH."""
    folders = list(Path(path()).resolve().parents)[:2]
    beside = [str(folder / place) for folder in folders for place in ("bin", ".")]
    command = shutil.which("secant", path=os.pathsep.join(beside)) or shutil.which("secant")
    if command is None:
        raise OSError("records are written and read by the command secant, which is not on the PATH")
    return command


@functools.cache
def load() -> ctypes.CDLL:
    """Returns the library, or raises ImportError with advice if there is none that this package can use."""
    try:
        library = ctypes.CDLL(path())
        check_sized = library.secant_check_sized
    except (OSError, AttributeError) as error:
        raise ImportError(f"Secant's C library cannot be loaded ({error}). {HOW_TO_BUILD}") from None

    # This function is as new as the newest fields of the structs above.
    if not hasattr(library, "secant_op_signature"):
        raise ImportError(f"Secant's C library ({path()}) is older than this Python package. {HOW_TO_BUILD}")

    check_sized.argtypes = [POINTER(Kernel), c_size_t, POINTER(Options), c_size_t, POINTER(Result), c_size_t]
    library.secant_op_signature.restype = c_char_p
    return library


def check(kernel: Kernel, options: Options) -> Result:
    """Does what the header's inline secant_check does, which is to add the sizes of the structs."""
    result = Result()
    load().secant_check_sized(
        kernel, ctypes.sizeof(Kernel), options, ctypes.sizeof(Options), result, ctypes.sizeof(Result)
    )
    return result


def op_signature(op: str) -> str | None:
    """Returns the signature of a built-in op, or None if there is no such op."""
    signature = load().secant_op_signature(encoded(op))
    return decoded(signature) if signature else None
