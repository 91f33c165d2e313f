"""Runs PTX on the emulator, secant-emu.so, in this process's own memory. The structs mirror src/emu/direct.h."""

from __future__ import annotations

import ctypes
import functools
import threading
from collections.abc import Sequence
from ctypes import POINTER, c_char, c_char_p, c_double, c_int32, c_int64, c_uint32, c_uint64, c_void_p
from enum import IntEnum
from pathlib import Path
from typing import NamedTuple

from . import _library as libsecant
from ._faults import CannotCheckError, DeviceFault

GPU_NAME = "an emulated sm_80 GPU"
ARCHITECTURE = 80
MULTIPROCESSORS = 8
MOST_SHARED_BYTES = 163 * 1024
WARP_SIZE = 32

# A block that runs for longer has hung.
BLOCK_SECONDS = 60

NO_TENSOR = -1


class Outcome(IntEnum):
    """sec_emulator_outcome."""

    SILENT = 0
    REFUSED = 1
    FOUND = 2
    GAVE_UP = 3


class Report(ctypes.Structure):
    """sec_emulator_report."""

    _fields_ = (
        ("outcome", c_int32),
        ("tag", c_int32),
        ("element", c_int64),
        ("diagnosis", c_char * 32),
        ("what", c_char * 400),
        ("why", c_char * 400),
        ("source", c_char * 256 * 2),
    )


class Tensor(ctypes.Structure):
    """sec_emulated_tensor."""

    _fields_ = (
        ("data", c_void_p),
        ("bytes", c_uint64),
        ("name", c_char_p),
        ("item_bytes", c_int32),
        ("tag", c_int32),
        ("is_read_only", c_int32),
    )


class _Launch(ctypes.Structure):
    """secant_emu_launch."""

    _fields_ = (
        ("kernel", c_char_p),
        ("grid", c_uint32 * 3),
        ("block", c_uint32 * 3),
        ("shared_bytes", c_int64),
        ("is_cooperative", c_int32),
        ("has_redundant_threads", c_int32),
        ("block_seconds", c_double),
        ("argument", POINTER(c_uint64)),
        ("tensor_of_argument", POINTER(c_int32)),
        ("arguments", c_int64),
        ("tensor", POINTER(Tensor)),
        ("tensors", c_int64),
        ("thread_instructions", c_int64),
        ("warning", c_char * 400),
        ("coarse_instruction", c_char * 400),
    )


class Argument(NamedTuple):
    """The bits of a kernel's argument, and for a pointer the position of its tensor."""

    bits: int
    tensor: int = NO_TENSOR


class Shape(NamedTuple):
    """What stands between <<< and >>>."""

    grid: tuple[int, int, int]
    block: tuple[int, int, int]
    shared_bytes: int = 0
    is_cooperative: bool = False


class Run(NamedTuple):
    """What there is to say of a launch that went well."""

    thread_instructions: int
    coarse_instruction: str  # a remark on one that keeps only a part of an f32, or ""


@functools.cache
def _load() -> ctypes.CDLL:
    """Returns the emulator, which lies beside the library or in its folder of modules."""
    folder = Path(libsecant.path()).parent
    candidates = [folder / "secant-emu.so", folder / "secant" / "secant-emu.so"]
    path = next((path for path in candidates if path.exists()), None)
    if path is None:
        raise ImportError(f"Secant's emulator, secant-emu.so, is not in {folder}. {libsecant.HOW_TO_BUILD}")

    emulator = ctypes.CDLL(str(path))
    emulator.secant_emu_load.argtypes = [c_char_p, POINTER(Report)]
    emulator.secant_emu_load.restype = c_void_p
    emulator.secant_emu_unload.argtypes = [c_void_p]
    emulator.secant_emu_run.argtypes = [c_void_p, POINTER(_Launch), POINTER(Report)]
    return emulator


def _error_for(report: Report) -> BaseException:
    what = libsecant.decoded(report.what)
    if report.outcome == Outcome.GAVE_UP:
        return CannotCheckError(what)
    if report.outcome == Outcome.REFUSED:
        return RuntimeError(f"the GPU refuses a call that {what}")
    return DeviceFault(what, libsecant.decoded(report.diagnosis), libsecant.decoded(report.why))


# The emulator serves one thread at a time.
_in_emulator = threading.Lock()


class Module:
    """PTX that has been parsed. `has_redundant_threads` is as in src/emu/machine/state.h."""

    def __init__(self, ptx: str, has_redundant_threads: bool = False) -> None:
        self.has_redundant_threads = has_redundant_threads

        report = Report()
        with _in_emulator:
            self._handle = _load().secant_emu_load(ptx.encode(), report)
        if not self._handle:
            raise _error_for(report)

    def close(self) -> None:
        """Releases the module."""
        with _in_emulator:
            _load().secant_emu_unload(self._handle)
        self._handle = None

    def run(self, kernel: str, shape: Shape, arguments: Sequence[Argument], tensors: Sequence[Tensor]) -> Run:
        """Runs a kernel. Arguments that are left out are zeros."""
        count = len(arguments)
        launch = _Launch(
            kernel=kernel.encode(),
            grid=tuple(min(size, 2**32 - 1) for size in shape.grid),
            block=shape.block,
            shared_bytes=shape.shared_bytes,
            is_cooperative=shape.is_cooperative,
            has_redundant_threads=self.has_redundant_threads,
            block_seconds=BLOCK_SECONDS,
            argument=(c_uint64 * count)(*(argument.bits for argument in arguments)),
            tensor_of_argument=(c_int32 * count)(*(argument.tensor for argument in arguments)),
            arguments=count,
            tensor=(Tensor * len(tensors))(*tensors),
            tensors=len(tensors),
        )

        report = Report()
        with _in_emulator:
            outcome = _load().secant_emu_run(self._handle, launch, report)
        if outcome != Outcome.SILENT:
            raise _error_for(report)
        return Run(launch.thread_instructions, libsecant.decoded(launch.coarse_instruction))
