#!/usr/bin/env python3
"""The emulator's instructions give what the PTX manual says. The cases are in checks/gpu/instructions."""

import ctypes
import dataclasses
import functools
import subprocess
import sys
from pathlib import Path

import python_helpers  # noqa: F401
from emulation import nvcc
from harness import BUILD, ROOT, main, need

sys.path.insert(0, str(ROOT / "checks" / "gpu"))

from instructions import all_cases, matrices, reals
from instructions.case import KERNEL_NAME, KernelError, first_mistake, instruction, outputs_on, ptx_of
from instructions.numbers import F32

cases = functools.cache(all_cases)


class Emulator:
    def __init__(self):
        self.binding = need("secant._emulator")
        self.faults = need("secant._faults")

    def run(self, ptx, threads, memory):
        buffer = ctypes.create_string_buffer(memory, len(memory))
        tensor = self.binding.Tensor(ctypes.addressof(buffer), len(memory), b"memory", 1)
        shape = self.binding.Shape(grid=(1, 1, 1), block=(threads, 1, 1))

        module = self.binding.Module(ptx)
        try:
            module.run(KERNEL_NAME, shape, [self.binding.Argument(tensor.data, 0)], [tensor])
        except (self.faults.DeviceFault, self.faults.CannotCheckError) as error:
            raise KernelError(str(error)) from error
        finally:
            module.close()
        return buffer.raw


def test_every_case_gives_the_manuals_values():
    emulator = Emulator()
    mistakes = [mistake for case in cases() if (mistake := first_mistake(case, emulator))]
    assert not mistakes, "\n".join(mistakes)


def test_a_wrong_value_and_a_missing_trap_are_noticed():
    wrong = instruction("add.u32", "rrr", [(1, 2, 3), (2, 2, 5)])
    assert "gave thread 1 %r0 = 0x4, not 0x5, for %r1 = 0x2, %r2 = 0x2" in first_mistake(wrong, Emulator())
    assert "did not trap" in first_mistake(dataclasses.replace(wrong, traps=True), Emulator())


def unused_opcodes(chosen_cases):
    paths = [Path(f"{number}.ptx") for number in range(len(chosen_cases))]
    for path, case in zip(paths, chosen_cases, strict=True):
        path.write_text(ptx_of(case))
    return subprocess.check_output([BUILD / "tests/emu_coverage", *paths], text=True).splitlines()


def test_every_opcode_has_a_case():
    assert unused_opcodes(cases()) == []
    assert unused_opcodes([case for case in cases() if "popc.b" not in case.code]) == ["popc"]


def test_nvidias_assembler_takes_every_case():
    header, _, _ = ptx_of(cases()[0]).partition(".visible")
    kernels = [ptx_of(case).removeprefix(header.strip()) for case in cases()]
    Path("all.ptx").write_text(header + "".join(text.replace(KERNEL_NAME, f"k{n}") for n, text in enumerate(kernels)))
    subprocess.run([Path(nvcc()).with_name("ptxas"), "-O0", "-arch=sm_80", "all.ptx"], check=True)


def test_approximations_use_their_allowance_and_repeat():
    for case in reals.approximations():
        outputs = outputs_on(Emulator(), case)
        assert outputs == outputs_on(Emulator(), case)

        pairs = zip(outputs, case.rows, strict=True)
        shares = [abs(F32.value(bits) - within.exact) / within.error for (bits,), (*_, within) in pairs]
        assert max(shares) > 0.6, case.code


def test_tf32_drops_the_last_bits_of_its_factors():
    exact = matrices.mma("m16n8k8", "tf32", "f32")
    low_bits = 0x1FFF
    rows = [[row[0] | low_bits, *row[1:]] for row in exact.rows]
    assert first_mistake(dataclasses.replace(exact, rows=rows), Emulator()) is None


def test_an_instruction_that_it_lacks_is_named():
    lacking = instruction("vabsdiff4.u32.u32.u32", "rrrr", [(1, 2, 3, None)])
    assert "lacks" in first_mistake(lacking, Emulator()).partition("failed")[2]


main()
