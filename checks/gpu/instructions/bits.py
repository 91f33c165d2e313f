"""Logic, shifts, and fields of bits."""

from __future__ import annotations

import operator
from collections.abc import Iterator

from .case import Case, instruction, modelled
from .numbers import Integer, integer_types

SHIFTS = (0, 1, 15, 16, 31, 32, 33, 63, 64, 200)


def logic(type_name: str, letter: str, values: list[int]) -> Iterator[Case]:
    yield modelled(f"and.{type_name}", letter * 3, operator.and_, values, values)
    yield modelled(f"or.{type_name}", letter * 3, operator.or_, values, values)
    yield modelled(f"xor.{type_name}", letter * 3, operator.xor, values, values)
    yield modelled(f"not.{type_name}", letter * 2, operator.invert, values)


def of_plain_bits(kind: Integer) -> Iterator[Case]:
    edges = kind.edges()
    yield from logic(kind.name, kind.letter, edges)
    yield modelled(f"cnot.{kind.name}", kind.letter * 2, lambda a: a == 0, edges)
    yield modelled(f"shl.{kind.name}", kind.letter * 2 + "r", operator.lshift, edges, SHIFTS)
    if kind.bits == 16:
        return

    yield modelled(f"popc.{kind.name}", "r" + kind.letter, int.bit_count, edges)
    yield modelled(f"clz.{kind.name}", "r" + kind.letter, lambda a: kind.bits - a.bit_length(), edges)
    yield modelled(f"brev.{kind.name}", kind.letter * 2, lambda a: int(f"{a:0{kind.bits}b}"[::-1], 2), edges)

    def inserted(field: int, base: int, position: int, length: int) -> int:
        mask = ((1 << length) - 1) << position
        return base & ~mask | field << position & mask

    yield modelled(f"bfi.{kind.name}", kind.letter * 3 + "rr", inserted, edges[-2:], edges[-3:], SHIFTS, SHIFTS)


def of_numbers(kind: Integer) -> Iterator[Case]:
    edges = kind.edges()
    yield modelled(f"shr.{kind.name}", kind.letter * 2 + "r", operator.rshift, edges, SHIFTS)
    if kind.bits == 16:
        return

    def top_bit(a: int) -> int:
        """Returns the position of the highest bit that differs from the sign, or -1."""
        return max(a, ~a).bit_length() - 1

    def shift_to_top(a: int) -> int:
        return -1 if top_bit(a) < 0 else kind.bits - 1 - top_bit(a)

    def extracted(a: int, position: int, length: int) -> int:
        return Integer(f"{kind.name[0]}{length}").wrapped(a >> position) if length else 0

    yield modelled(f"bfind.{kind.name}", "r" + kind.letter, top_bit, edges)
    yield modelled(f"bfind.shiftamt.{kind.name}", "r" + kind.letter, shift_to_top, edges)
    yield modelled(f"bfe.{kind.name}", kind.letter * 2 + "rr", extracted, edges, SHIFTS, SHIFTS)


def funnel_shifts() -> Iterator[Case]:
    low = 0x89ABCDEF
    high = 0x01234567
    yield instruction("shf.l.wrap.b32", "rrrr", [(low, high, 4, 0x12345678), (low, high, 40, 0x23456789)])
    yield instruction("shf.l.clamp.b32", "rrrr", [(low, high, 0, high), (low, high, 40, low)])
    yield instruction("shf.r.wrap.b32", "rrrr", [(low, high, 4, 0x789ABCDE), (low, high, 32, low)])
    yield instruction("shf.r.clamp.b32", "rrrr", [(low, high, 8, 0x6789ABCD), (low, high, 40, high)])


def masks() -> Iterator[Case]:
    yield instruction("szext.wrap.s32", "rrr", [(0x180, 8, -128), (0x17F, 40, 127), (-1, 0, 0)])
    yield instruction("szext.clamp.u32", "rrr", [(0x180, 8, 0x80), (0x17F, 40, 0x17F)])
    yield instruction("bmsk.wrap.b32", "rrr", [(1, 2, 0b110), (33, 34, 0b110), (30, 8, 0xC0000000), (3, 0, 0)])
    yield instruction("bmsk.clamp.b32", "rrr", [(4, 40, 0xFFFFFFF0), (33, 2, 0)])

    odd = 0xAAAAAAAA
    yield instruction("fns.b32", "rrrr", [(odd, 3, 1, 3), (odd, 2, 2, 5), (odd, 2, -1, 1), (odd, 2, 0, -1)])

    # With these sources, the result is the table of truth itself.
    for table in (0x80, 0x96, 0xCA, 0x1B):
        code = f"lop3.b32 %r0, %r1, %r2, %r3, {table};"
        yield Case(code, "%r1 %r2 %r3", "%r0", [(0xF0F0F0F0, 0xCCCCCCCC, 0xAAAAAAAA, table * 0x01010101)])


def permutations() -> Iterator[Case]:
    """Byte k of the sources is 0xk0, so a result reads as the bytes that it took."""
    sources = (0x30201000, 0x70605040)
    results_of_mode = {
        "f4e": (0x30201000, 0x40302010, 0x50403020, 0x60504030),
        "b4e": (0x50607000, 0x60700010, 0x70001020, 0x00102030),
        "rc8": (0x00000000, 0x10101010, 0x20202020, 0x30303030),
        "ecl": (0x30201000, 0x30201010, 0x30202020, 0x30303030),
        "ecr": (0x00000000, 0x10101000, 0x20201000, 0x30201000),
        "rc16": (0x10001000, 0x30203020, 0x10001000, 0x30203020),
    }
    for mode, results in results_of_mode.items():
        yield instruction(f"prmt.b32.{mode}", "rrrr", [(*sources, *pair) for pair in enumerate(results)])

    spreading_signs = (0x00007F80, 0, 0x8901, 0xFF00807F)
    yield instruction("prmt.b32", "rrrr", [(*sources, 0x1746, 0x10704060), spreading_signs])


def cases() -> Iterator[Case]:
    yield from logic("pred", "p", [0, 1])
    for kind in integer_types("b16 b32 b64"):
        yield from of_plain_bits(kind)
    for kind in integer_types("u16 s16 u32 s32 u64 s64"):
        yield from of_numbers(kind)
    yield from funnel_shifts()
    yield from masks()
    yield from permutations()
