"""Comparisons, classes of floats, and selections."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product

from .case import Case, instruction, modelled
from .numbers import F16, F32, F64, Float, integer_types

ORDERED: dict[str, Callable[[float, float], bool]] = {
    "eq": operator.eq,
    "ne": operator.ne,
    "lt": operator.lt,
    "le": operator.le,
    "gt": operator.gt,
    "ge": operator.ge,
}
UNSIGNED = {"lo": operator.lt, "ls": operator.le, "hi": operator.gt, "hs": operator.ge}

ONE = F32.encode(1.0)
TWO = F32.encode(2.0)


def of_integers() -> Iterator[Case]:
    for kind in integer_types("u16 s16 u32 s32 u64 s64"):
        relations = ORDERED if kind.least < 0 else ORDERED | UNSIGNED
        for name, relation in relations.items():
            yield modelled(f"setp.{name}.{kind.name}", "p" + kind.letter * 2, relation, kind.edges(), kind.edges())


def float_relation(kind: Float, name: str, a_bits: int, b_bits: int) -> bool:
    a = kind.value(a_bits)
    b = kind.value(b_bits)
    if math.isnan(a) or math.isnan(b):
        return name == "nan" or name.endswith("u")
    if name in ("num", "nan"):
        return name == "num"
    return ORDERED[name.removesuffix("u")](a, b)


def of_floats() -> Iterator[Case]:
    names = [*ORDERED, *(name + "u" for name in ORDERED), "num", "nan"]
    for kind, name in product((F16, F32, F64), names):
        relation = partial(float_relation, kind, name)
        yield modelled(f"setp.{name}.{kind.name}", "p" + kind.letter * 2, relation, kind.edges(), kind.edges())

    subnormal = 3
    yield instruction("setp.eq.ftz.f32", "prr", [(subnormal, 0, True)])


def with_two_results() -> Iterator[Case]:
    for name, combine in (("and", operator.and_), ("or", operator.or_), ("xor", operator.xor)):
        sources = product((1, 3), (False, True))
        rows = [(a, c, combine(a < 2, not c), combine(a >= 2, not c)) for a, c in sources]
        yield Case(f"setp.lt.{name}.s32 %p0|%p1, %r1, 2, !%p2;", "%r1 %p2", "%p0 %p1", rows)

    one_below_two = 0x40003C00
    two_below_one = 0x3C004000
    rows_of_halves = [(one_below_two, two_below_one, True, False)]
    yield Case("setp.lt.f16x2 %p0|%p1, %r1, %r2;", "%r1 %r2", "%p0 %p1", rows_of_halves)
    yield instruction("set.lt.f16x2.f16x2", "rrr", [(one_below_two, two_below_one, 0x00003C00)])
    yield instruction("set.gt.u32.f16x2", "rrr", [(one_below_two, two_below_one, 0xFFFF0000)])


def as_numbers() -> Iterator[Case]:
    yield instruction("set.lt.u32.f32", "rrr", [(ONE, TWO, 0xFFFFFFFF), (TWO, ONE, 0)])
    yield instruction("set.lt.f32.s32", "rrr", [(-1, 0, ONE), (0, -1, 0)])
    yield instruction("set.eq.f16.f16", "hhh", [(0x8000, 0, 0x3C00), (1, 0, 0)])
    yield instruction("set.lt.and.s32.s32", "rrrp", [(1, 2, True, -1), (1, 2, False, 0)])


def selections() -> Iterator[Case]:
    for kind in integer_types("b16 b32 b64"):
        yield instruction(f"selp.{kind.name}", kind.letter * 3 + "p", [(5, -6, True, 5), (5, -6, False, -6)])

    yield instruction("slct.u32.s32", "rrrr", [(5, 6, 0, 5), (5, 6, 9, 5), (5, 6, -1, 6)])
    yield instruction("slct.u32.f32", "rrrr", [(5, 6, F32.sign, 5), (5, 6, F32.sign | 1, 6), (5, 6, F32.sign - 1, 6)])


def classes(kind: Float) -> Iterator[Case]:
    """The manual counts zero as normal."""
    members = {
        "zero": 0,
        "subnormal": 1,
        "normal": kind.encode(-2.5),
        "infinite": kind.infinity,
        "nan": kind.sign - 1,
    }
    true_of_test = {
        "finite": "zero subnormal normal",
        "infinite": "infinite",
        "number": "zero subnormal normal infinite",
        "notanumber": "nan",
        "normal": "zero normal",
        "subnormal": "subnormal",
    }
    for test, true_of in true_of_test.items():
        rows = [(bits, name in true_of.split()) for name, bits in members.items()]
        yield instruction(f"testp.{test}.{kind.name}", "p" + kind.letter, rows)


def cases() -> Iterator[Case]:
    yield from of_integers()
    yield from of_floats()
    yield from with_two_results()
    yield from as_numbers()
    yield from selections()
    yield from classes(F32)
    yield from classes(F64)
