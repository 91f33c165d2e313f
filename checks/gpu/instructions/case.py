"""A case is some lines of PTX that one block runs, with each thread's inputs and the outputs that it must give.

A register's letter gives its width: %p0 is a predicate, and %h0, %r0 and %d0 have 16, 32 and 64 bits. The code may also
read %t, its thread's index; %data, the address of the case's data; and %tile, the address of `tile` in shared memory.
"""

from __future__ import annotations

import struct
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, Protocol

KERNEL_NAME = "run_case"
WIDTHS = {"p": 1, "h": 16, "r": 32, "d": 64}
LETTERS = {8: "h", 16: "h", 32: "r", 64: "d"}

# The case's data comes first in memory, and then a row of 64-bit words for each thread.
DATA_BYTES = 8192
WORD_BYTES = 8

KERNEL = """.version 8.1
.target sm_80
.address_size 64
{declarations}
.visible .entry {name}(.param .u64 memory) .maxntid 1024, 1, 1
{{
    .reg .pred %p<8>;
    .reg .b16 %h<8>;
    .reg .b32 %r<32>, %t, %tile;
    .reg .b64 %d<8>, %data, %row, %word;
    .shared .align 128 .b8 tile[4096];

    mov.u32 %t, %tid.x;
    mov.u32 %tile, tile;
    ld.param.u64 %data, [memory];
    mad.wide.u32 %row, %t, {row_bytes}, %data;
    {loads}
    {code}
    {stores}
    ret;
}}
"""


class Matcher(Protocol):
    """An output that the manual leaves some freedom."""

    def matches(self, bits: int) -> bool: ...


# The bits of an output, of which a negative number gives the two's complement; or None if they are unspecified.
Expected = int | Matcher | None


@dataclass
class Case:
    """`inputs` and `outputs` list registers. A row has one thread's value for each of the first, then of the second."""

    code: str
    inputs: str
    outputs: str
    rows: Sequence[Sequence[Any]]
    data: bytes = b""
    declarations: str = ""
    traps: bool = False


class KernelError(Exception):
    """A kernel did not run to its end."""


class Machine(Protocol):
    def run(self, ptx: str, threads: int, memory: bytes) -> bytes:
        """Runs one block of the kernel on a copy of the memory, and returns that copy."""


def instruction(mnemonic: str, letters: str, rows: Iterable[Sequence[Any]]) -> Case:
    """Returns the case of one instruction. `letters` has a letter for its destination, and one for each source."""
    registers = [f"%{letter}{position}" for position, letter in enumerate(letters)]
    return Case(f"{mnemonic} {', '.join(registers)};", " ".join(registers[1:]), registers[0], list(rows))


def modelled(mnemonic: str, letters: str, model: Callable[..., Expected], *values: Iterable[int]) -> Case:
    """Returns the case of one instruction, on every combination of some values for each source."""
    return instruction(mnemonic, letters, [(*sources, model(*sources)) for sources in product(*values)])


def _load(register: str, offset: int) -> str:
    if register[1] == "p":
        return f"ld.global.b64 %word, [%row + {offset}]; setp.ne.b64 {register}, %word, 0;"
    return f"ld.global.b{WIDTHS[register[1]]} {register}, [%row + {offset}];"


def _store(register: str, offset: int) -> str:
    if register[1] == "p":
        return f"selp.b64 %word, 1, 0, {register}; st.global.b64 [%row + {offset}], %word;"
    return f"st.global.b{WIDTHS[register[1]]} [%row + {offset}], {register};"


def ptx_of(case: Case) -> str:
    inputs = case.inputs.split()
    outputs = case.outputs.split()
    offsets = [DATA_BYTES + WORD_BYTES * word for word in range(len(inputs) + len(outputs))]
    return KERNEL.format(
        name=KERNEL_NAME,
        declarations=case.declarations,
        row_bytes=WORD_BYTES * len(offsets),
        loads="\n".join(map(_load, inputs, offsets)),
        code=case.code,
        stores="\n".join(map(_store, outputs, offsets[len(inputs) :])),
    )


def outputs_on(machine: Machine, case: Case) -> list[tuple[int, ...]]:
    """Runs a case, and returns each thread's outputs."""
    inputs = len(case.inputs.split())
    outputs = len(case.outputs.split())
    row_format = struct.Struct(f"<{inputs + outputs}Q")
    rows = [row_format.pack(*(value % 2**64 for value in row[:inputs]), *[0] * outputs) for row in case.rows]

    memory = machine.run(ptx_of(case), len(rows), case.data.ljust(DATA_BYTES, b"\0") + b"".join(rows))
    return [words[inputs:] for words in row_format.iter_unpack(memory[DATA_BYTES:])]


def _in_width(value: Any, register: str) -> Any:
    return value % 2 ** WIDTHS[register[1]] if isinstance(value, int) else value


def _agrees(bits: int, expected: Expected) -> bool:
    if isinstance(expected, int):
        return bits == expected
    return expected is None or expected.matches(bits)


def first_mistake(case: Case, machine: Machine) -> str | None:
    """Runs a case, and describes its first wrong output if it has one."""
    title = " ".join(case.code.split())[:200]
    try:
        outputs = outputs_on(machine, case)
    except KernelError as error:
        return None if case.traps else f"{title} failed: {error}"
    if case.traps:
        return f"{title} did not trap"

    inputs = case.inputs.split()
    for thread, (row, got) in enumerate(zip(case.rows, outputs, strict=True)):
        for register, bits, value in zip(case.outputs.split(), got, row[len(inputs) :], strict=True):
            expected = _in_width(value, register)
            if not _agrees(bits, expected):
                given = ", ".join(f"{name} = {_in_width(row[k], name):#x}" for k, name in enumerate(inputs))
                wanted = hex(expected) if isinstance(expected, int) else expected
                return f"{title} gave thread {thread} {register} = {bits:#x}, not {wanted}, for {given or 'no inputs'}"
    return None
