"""Integer arithmetic."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from fractions import Fraction
from functools import partial
from itertools import product

from .case import LETTERS, Case, instruction, modelled
from .numbers import Integer, integer_types

S32 = Integer("s32")


def quotient(a: int, b: int) -> int:
    return math.trunc(Fraction(a, b))


def of_one_type(kind: Integer) -> Iterator[Case]:
    edges = kind.edges()
    letter = kind.letter
    binary: dict[str, Callable[[int, int], int]] = {
        "add": lambda a, b: a + b,
        "sub": lambda a, b: a - b,
        "mul.lo": lambda a, b: a * b,
        "mul.hi": lambda a, b: a * b >> kind.bits,
        "min": min,
        "max": max,
    }
    ternary: dict[str, Callable[[int, int, int], int]] = {
        "mad.lo": lambda a, b, c: a * b + c,
        "mad.hi": lambda a, b, c: (a * b >> kind.bits) + c,
        "sad": lambda a, b, c: abs(a - b) + c,
    }
    for name, of_two in binary.items():
        yield modelled(f"{name}.{kind.name}", letter * 3, of_two, edges, edges)
    for name, of_three in ternary.items():
        yield modelled(f"{name}.{kind.name}", letter * 4, of_three, edges, edges, edges[:4])

    # The manual leaves open what a division gives that is by zero or that overflows.
    divisors = [divisor for divisor in edges if divisor not in (0, -1)]
    yield modelled(f"div.{kind.name}", letter * 3, quotient, edges, divisors)
    yield modelled(f"rem.{kind.name}", letter * 3, lambda a, b: a - b * quotient(a, b), edges, divisors)

    if kind.least < 0:
        yield modelled(f"abs.{kind.name}", letter * 2, abs, edges)
        yield modelled(f"neg.{kind.name}", letter * 2, lambda a: -a, edges)
    if kind.bits < 64:
        wide = LETTERS[2 * kind.bits]
        yield modelled(f"mul.wide.{kind.name}", wide + letter * 2, lambda a, b: a * b, edges, edges)
        yield modelled(f"mad.wide.{kind.name}", wide + letter * 2 + wide, ternary["mad.lo"], edges, edges, [5, -5])


def saturating() -> Iterator[Case]:
    edges = S32.edges()
    yield modelled("add.sat.s32", "rrr", lambda a, b: S32.clamped(a + b), edges, edges)
    yield modelled("sub.sat.s32", "rrr", lambda a, b: S32.clamped(a - b), edges, edges)
    yield modelled("mad.hi.sat.s32", "rrrr", lambda a, b, c: S32.clamped((a * b >> 32) + c), edges, edges, edges)


def product_of_24_bits(shift: int, a: int, b: int, addend: int = 0) -> int:
    return (a * b >> shift) + addend


def of_24_bits() -> Iterator[Case]:
    for sign, (half, shift) in product("us", [("lo", 0), ("hi", 16)]):
        edges = Integer(f"{sign}24").edges()
        model = partial(product_of_24_bits, shift)
        yield modelled(f"mul24.{half}.{sign}32", "rrr", model, edges, edges)
        yield modelled(f"mad24.{half}.{sign}32", "rrrr", model, edges, edges, [0, 9, -9])


def dot_products() -> Iterator[Case]:
    yield instruction("dp4a.u32.u32", "rrrr", [(0xFF030201, 0x02060504, 100, 100 + 4 + 10 + 18 + 510)])
    yield instruction("dp4a.s32.u32", "rrrr", [(0xFF030201, 0x80060504, 100, 100 + 4 + 10 + 18 - 128)])
    yield instruction("dp4a.s32.s32", "rrrr", [(0xFF030201, 0x80060504, -1, -1 + 4 + 10 + 18 + 128)])
    yield instruction("dp2a.lo.u32.u32", "rrrr", [(0xFFFF0002, 0x07060503, 1, 1 + 2 * 3 + 65535 * 5)])
    yield instruction("dp2a.hi.s32.s32", "rrrr", [(0xFFFF0002, 0x07FE0503, 1, 1 + 2 * -2 + -1 * 7)])


def with_carries(kind: Integer) -> Iterator[Case]:
    """Each case computes a number of three words, from the least significant one."""
    sources = " ".join(f"%{kind.letter}{number}" for number in range(4))
    results = " ".join(f"%{kind.letter}{number}" for number in range(4, 7))
    word = 1 << kind.bits
    chains: dict[str, Callable[[int, int, int, int], int]] = {
        "add.cc# @4, @0, @2; addc.cc# @5, @1, @3; addc# @6, 0, 0;": lambda a, b, c, d: a + c + (b + d) * word,
        "sub.cc# @4, @0, @2; subc.cc# @5, @1, @3; subc# @6, 0, 0;": lambda a, b, c, d: a - c + (b - d) * word,
        "mad.lo.cc# @4, @0, @1, @2; madc.hi.cc# @5, @0, @1, @3; addc# @6, 0, 0;": (
            lambda a, b, c, d: a * b + c + d * word
        ),
        "mad.hi.cc# @4, @0, @1, @2; madc.lo.cc# @5, @0, @1, @3; addc# @6, 0, 0;": (
            lambda a, b, c, d: a * b // word + c + (a * b % word + d) * word
        ),
    }
    for chain, model in chains.items():
        code = chain.replace("#", f".{kind.name}").replace("@", f"%{kind.letter}")
        totals = {words: model(*words) for words in product([0, 1, word // 2 + 3, word - 1], repeat=4)}
        rows = [(*words, total, total >> kind.bits, total >> 2 * kind.bits) for words, total in totals.items()]
        yield Case(code, sources, results, rows)


def cases() -> Iterator[Case]:
    for kind in integer_types("u16 s16 u32 s32 u64 s64"):
        yield from of_one_type(kind)
    yield from saturating()
    yield from of_24_bits()
    yield from dot_products()
    for kind in integer_types("u32 u64"):
        yield from with_carries(kind)
