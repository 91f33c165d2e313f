"""Triton's kernels, compiled to PTX as for an A100, and run on the emulator.

Triton takes its GPU from a driver. This one takes the place of CUDA's, so Triton specialises and compiles each kernel
just as it would for the real thing.
"""

from __future__ import annotations

import contextlib
import functools
import importlib
import os
import struct
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from . import _emulator as emulator
from ._faults import CannotCheckError, DeviceFault
from ._memory import Arena
from ._triton import taking_configurations_in_turn

DEVICE = "emu"

NOT_COMPILED = "Triton interprets its kernels under TRITON_INTERPRET=1, so unset that for the device emu"
NOTHING_EMULATED = "no Triton kernel was launched, so nothing ran on the emulator"

# How the struct module packs each of Triton's floats. A bf16 is the upper half of an fp32.
FLOAT_FORMATS = {"fp64": "<d", "fp32": "<f", "f32": "<f", "fp16": "<e", "bf16": "<f"}

# Triton cuts the names of its files to this.
LONGEST_FILE_NAME = 150


@dataclass
class Emulation:
    """The state of a check on the emulator."""

    launches: int = 0
    arena: Arena = field(default_factory=Arena)  # of the pass that runs
    ignores_faults: bool = False
    coarse_instruction: str = ""  # the latest remark on one


_running: list[Emulation] = []


def current() -> Emulation | None:
    """Returns the emulation that is going on, if there is one."""
    return _running[-1] if _running else None


@contextlib.contextmanager
def ignoring_faults() -> Iterator[None]:
    """Lets a kernel just end at a fault, for calls that only ask which shapes a function takes."""
    emulation = current() or Emulation()
    emulation.ignores_faults = True
    try:
        yield
    finally:
        emulation.ignores_faults = False


def _scalar_bits(kind: str, value: Any) -> int:
    if kind not in FLOAT_FORMATS:
        return int(value) % 2**64

    try:
        packed = struct.pack(FLOAT_FORMATS[kind], value)
    except OverflowError:
        packed = struct.pack(FLOAT_FORMATS[kind], value * float("inf"))
    return int.from_bytes(packed[2:] if kind == "bf16" else packed, "little")


def _flattened(name: str, kind: Any, value: Any) -> Iterator[tuple[str, str, Any]]:
    """Yields the name, the type and the value of each parameter that an argument becomes."""
    if isinstance(kind, tuple):
        for position, (item_kind, item) in enumerate(zip(kind, value)):
            yield from _flattened(f"{name}[{position}]", item_kind, item)
    elif kind.startswith("tensordesc"):
        raise CannotCheckError(f"the emulator lacks descriptors of tensors that the host makes, such as {name}")
    elif kind != "constexpr":
        yield name, kind, value


class _Memory:
    """The storages that a launch may reach: those of its arguments, and those of the pass that it is part of."""

    def __init__(self, arena: Arena) -> None:
        self.buffers = {buffer.storage_address(): buffer for buffer in arena.buffers}
        self.tensors: dict[int, emulator.Tensor] = {}

    def _add(self, address: int, size: int, name: str, item_bytes: int) -> int:
        if address not in self.tensors:
            self.tensors[address] = emulator.Tensor(address, size, name.encode(errors="replace"), item_bytes)
        return list(self.tensors).index(address)

    def argument_for(self, parameter: str, value: Any) -> emulator.Argument:
        """Returns the argument for a pointer. triton.reinterpret wraps a tensor, which is then its `base`."""
        if not hasattr(value, "data_ptr"):
            return emulator.Argument(int(value or 0))

        tensor = getattr(value, "base", value)
        storage = tensor.untyped_storage()
        if tensor.device.type != "cpu":
            raise CannotCheckError(f"the emulator takes tensors on the CPU, and {parameter} is on {tensor.device}")
        if storage.nbytes() == 0:
            return emulator.Argument(0)

        buffer = self.buffers.get(storage.data_ptr())
        name = f"{parameter} ({buffer.name})" if buffer and buffer.name != parameter else parameter
        position = self._add(storage.data_ptr(), storage.nbytes(), name, tensor.element_size())
        return emulator.Argument(value.data_ptr(), position)

    def all_tensors(self) -> list[emulator.Tensor]:
        """Returns the arguments' storages and then the others, which a table of pointers may lead to."""
        for address, buffer in self.buffers.items():
            self._add(address, buffer.storage_size(), buffer.name, buffer.itemsize)
        return list(self.tensors.values())


@functools.cache
def _module_for(cache_key: str, name: str) -> emulator.Module:
    """Where a block is smaller than its warps, several threads compute each element."""
    cache = importlib.import_module("triton.runtime.cache").get_cache_manager(cache_key)
    path = cache.get_file(f"{name[:LONGEST_FILE_NAME]}.ptx")
    if path is None:
        raise CannotCheckError(f"Triton has not kept the PTX of {name}")
    return emulator.Module(Path(path).read_text(), has_redundant_threads=True)


class _Launcher:
    """Launches one compiled kernel."""

    def __init__(self, source: Any, metadata: Any) -> None:
        if getattr(metadata, "global_scratch_size", 0):
            raise CannotCheckError(f"the emulator lacks the scratch memory that {metadata.name} needs")

        self.signature = source.signature
        self.metadata = metadata
        self.module = _module_for(metadata.hash, source.name)

    def _arguments(self, values: Iterable[Any], memory: _Memory) -> list[emulator.Argument]:
        return [
            memory.argument_for(name, value) if kind.startswith("*") else emulator.Argument(_scalar_bits(kind, value))
            for (parameter, declared), given in zip(self.signature.items(), values)
            for name, kind, value in _flattened(parameter, declared, given)
        ]

    def __call__(self, x: int, y: int, z: int, *rest: Any) -> None:
        """Takes the grid, then what only CUDA's launcher needs, and then the kernel's arguments."""
        emulation = current()
        assert emulation is not None
        if x * y * z <= 0:
            return

        metadata = self.metadata
        is_cooperative = getattr(metadata, "launch_cooperative_grid", False)
        shape = emulator.Shape(
            (x, y, z), (metadata.num_warps * emulator.WARP_SIZE, 1, 1), metadata.shared, is_cooperative
        )
        memory = _Memory(emulation.arena)
        arguments = self._arguments(rest[len(rest) - len(self.signature) :], memory)

        emulation.launches += 1
        try:
            run = self.module.run(metadata.name, shape, arguments, memory.all_tensors())
            emulation.coarse_instruction = run.coarse_instruction or emulation.coarse_instruction
        except DeviceFault:
            if not emulation.ignores_faults:
                raise


class _Driver:
    """What Triton, and code that sizes its grid by the GPU, ask of a driver and of its `utils`."""

    launcher_cls = _Launcher

    def __init__(self) -> None:
        self.utils = self

    def get_current_device(self) -> str:
        return DEVICE

    def get_current_stream(self, device: Any = None) -> int:
        return 0

    def get_current_target(self) -> Any:
        target = importlib.import_module("triton.backends.compiler").GPUTarget
        return target("cuda", emulator.ARCHITECTURE, emulator.WARP_SIZE)

    def get_active_torch_device(self) -> Any:
        return sys.modules["torch"].device("cpu")

    def get_benchmarker(self) -> None:
        """Nothing is timed."""

    def get_device_properties(self, device: Any) -> dict[str, int]:
        return {
            "max_shared_mem": emulator.MOST_SHARED_BYTES,
            "max_num_regs": 65536,
            "multiprocessor_count": emulator.MULTIPROCESSORS,
            "warpSize": emulator.WARP_SIZE,
        }

    def load_binary(self, *binary: Any) -> tuple[None, None, int, int, int]:
        """Returns a module, a function, the registers, the spills and the most threads. Triton would try to unload a
        module once this driver has gone, so there is none."""
        return None, None, 32, 0, 1024


@contextlib.contextmanager
def emulating() -> Iterator[Emulation]:
    """Has Triton launch its kernels on the emulator."""
    if os.environ.get("TRITON_INTERPRET") == "1":
        raise ValueError(NOT_COMPILED)

    drivers = importlib.import_module("triton.runtime").driver
    usual_driver = drivers._active
    drivers.set_active(_Driver())
    _running.append(Emulation())
    try:
        with taking_configurations_in_turn():
            yield _running[-1]
    finally:
        _running.pop()
        drivers.set_active(usual_driver)
