"""Tests of PTX instructions, against values that follow from the PTX manual.

tests/emu_instructions.t runs them on the emulator. The GPU bundle runs them on a card, where a failure means that the
emulator and these tests share a misreading of the manual. They need nothing but Python's standard library.
"""

from . import bits, comparisons, control, conversions, integers, matrices, memory, reals, warps
from .case import Case


def all_cases() -> list[Case]:
    """Returns the cases. That of `trap` is the last, since a card runs nothing after it."""
    families = (integers, bits, reals, comparisons, conversions, memory, warps, matrices, control)
    return [case for family in families for case in family.cases()]
