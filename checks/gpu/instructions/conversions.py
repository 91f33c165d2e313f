"""The instruction cvt."""

from __future__ import annotations

import math
from collections.abc import Iterator
from fractions import Fraction
from functools import partial
from itertools import product

from .case import Case, Expected, instruction, modelled
from .numbers import BF16, F16, F32, F64, ROUNDINGS, TF32, Float, Halves, Integer, integer_types, rounded_to_integer

TF32_SHIFT = F32.fraction_bits - TF32.fraction_bits


def samples(kind: Float) -> list[int]:
    """Returns the format's edges, and numbers at which a narrower type ties, underflows or overflows."""
    ties = [1 + odd * 2.0 ** -(narrow.fraction_bits + 1) for narrow in (BF16, F16, F32) for odd in (1, 3)]
    magnitudes = [*ties, 0.5, 2.5, 2.7, 3.5, 300.0, 65520.0, 3e9, 1e19, 1e39, 2.0**-25, 1e-7, 1e-40]
    return [*kind.edges(), *(kind.encode(sign * magnitude) for magnitude in magnitudes for sign in (1, -1))]


def between_integers() -> Iterator[Case]:
    """A result of 8 bits fills its register of 16 as its sign asks."""
    for to, source in product(integer_types("u8 s8 u16 s16 u32 s32 u64 s64"), repeat=2):
        letters = to.letter + source.letter
        yield modelled(f"cvt.{to.name}.{source.name}", letters, to.wrapped, source.edges())
        if source.least < to.least or source.most > to.most:
            yield modelled(f"cvt.sat.{to.name}.{source.name}", letters, to.clamped, source.edges())


def from_integer(to: Float, mode: str, value: int) -> int:
    return to.encode(Fraction(value), mode)


def to_integer(to: Integer, source: Float, mode: str, bits: int) -> int:
    value = source.value(bits)
    if math.isnan(value):
        return 1 << (to.bits - 1) if source is F64 or to.bits == 64 else 0
    if math.isinf(value):
        return to.most if value > 0 else to.least
    return to.clamped(rounded_to_integer(Fraction(value), mode))


def between_integers_and_floats() -> Iterator[Case]:
    for integer, kind, mode in product(integer_types("s32 u32 s64 u64"), (F16, F32, F64), ROUNDINGS):
        widened = partial(from_integer, kind, mode)
        narrowed = partial(to_integer, integer, kind, mode)
        yield modelled(f"cvt.{mode}.{kind.name}.{integer.name}", kind.letter + integer.letter, widened, integer.edges())
        yield modelled(f"cvt.{mode}i.{integer.name}.{kind.name}", integer.letter + kind.letter, narrowed, samples(kind))

    yield instruction("cvt.rni.s8.f32", "hr", [(F32.encode(-300.0), -128), (F32.encode(126.5), 126)])
    yield instruction("cvt.rzi.u16.f32", "hr", [(F32.encode(-3.0), 0), (F32.encode(1e9), 0xFFFF)])


def to_whole_number(kind: Float, mode: str, bits: int) -> Expected:
    value = kind.value(bits)
    if not math.isfinite(value):
        return kind.expect(value)
    return kind.encode(math.copysign(rounded_to_integer(Fraction(value), mode), value))


def to_format(to: Float, source: Float, mode: str, bits: int) -> Expected:
    return to.expect(source.value(bits), mode)


def between_floats() -> Iterator[Case]:
    for kind, mode in product((F16, F32, F64), ROUNDINGS):
        whole = partial(to_whole_number, kind, mode)
        yield modelled(f"cvt.{mode}i.{kind.name}.{kind.name}", kind.letter * 2, whole, samples(kind))

    narrowings = [(to, source, mode) for to, source in ((F32, F64), (F16, F64), (F16, F32)) for mode in ROUNDINGS]
    for to, source, mode in (*narrowings, (BF16, F32, "rn"), (BF16, F32, "rz")):
        narrowed = partial(to_format, to, source, mode)
        yield modelled(f"cvt.{mode}.{to.name}.{source.name}", to.letter + source.letter, narrowed, samples(source))

    for to, source in ((F64, F32), (F64, F16), (F32, F16), (F32, BF16)):
        widened = partial(to_format, to, source, "rn")
        yield modelled(f"cvt.{to.name}.{source.name}", to.letter + source.letter, widened, samples(source))


def with_modifiers() -> Iterator[Case]:
    nan = F32.sign - 1
    yield instruction("cvt.sat.f32.f32", "rr", [(F32.encode(2.0), F32.encode(1.0)), (F32.encode(-2.0), 0), (nan, 0)])
    yield instruction("cvt.ftz.f64.f32", "dr", [(3, 0), (F32.sign | 3, F64.sign)])
    yield instruction("cvt.rn.relu.f16.f32", "hr", [(F32.encode(-2.0), 0), (F32.encode(2.0), 0x4000)])
    yield instruction("cvt.rn.satfinite.f16.f32", "hr", [(F32.encode(1e6), 0x7BFF), (F32.sign | F32.infinity, 0xFBFF)])

    finite = [bits for bits in samples(F32) if abs(F32.value(bits)) < 1e38]
    yield modelled("cvt.rna.tf32.f32", "rr", lambda bits: TF32.encode(F32.value(bits), "rna") << TF32_SHIFT, finite)


def to_pair(kind: Float, mode: str, high: int, low: int) -> Halves:
    return Halves(kind.expect(F32.value(low), mode), kind.expect(F32.value(high), mode))


def into_pairs() -> Iterator[Case]:
    for kind, mode in product((F16, BF16), ("rn", "rz")):
        yield modelled(f"cvt.{mode}.{kind.name}x2.f32", "rrr", partial(to_pair, kind, mode), samples(F32), F32.edges())

    yield instruction("cvt.pack.sat.s16.s32", "rrr", [(70000, -70000, 0x7FFF8000), (1, -2, 0x0001FFFE)])
    yield instruction("cvt.pack.sat.u16.s32", "rrr", [(70000, -5, 0xFFFF0000)])
    yield instruction("cvt.pack.sat.u8.s32.b32", "rrrr", [(300, 2, 0x1234ABCD, 0xABCDFF02)])
    yield instruction("cvt.pack.sat.s4.s32.b32", "rrrr", [(9, -9, 0x1234ABCD, 0x34ABCD78)])


def cases() -> Iterator[Case]:
    yield from between_integers()
    yield from between_integers_and_floats()
    yield from between_floats()
    yield from with_modifiers()
    yield from into_pairs()
