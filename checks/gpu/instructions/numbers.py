"""PTX's types of numbers. Floats are rounded from exact fractions, so nothing here rests on the host's rounding."""

from __future__ import annotations

import math
from dataclasses import dataclass
from fractions import Fraction

from .case import LETTERS

# A float serves for the infinities, for NaN and for the two zeros.
Real = Fraction | float


@dataclass(frozen=True)
class Integer:
    """A type such as s32."""

    name: str

    @property
    def bits(self) -> int:
        return int(self.name[1:])

    @property
    def letter(self) -> str:
        return LETTERS[self.bits]

    @property
    def least(self) -> int:
        return -(1 << (self.bits - 1)) if self.name[0] == "s" else 0

    @property
    def most(self) -> int:
        return self.least + (1 << self.bits) - 1

    def wrapped(self, value: int) -> int:
        return (value - self.least) % (1 << self.bits) + self.least

    def clamped(self, value: int) -> int:
        return max(self.least, min(value, self.most))

    def edges(self) -> list[int]:
        """Returns values at which arithmetic carries, wraps or changes its sign."""
        top_bit = 1 << (self.bits - 1)
        return [self.wrapped(value) for value in (0, 1, 7, -1, -7, top_bit - 1, top_bit, 0x9E3779B97F4A7C15)]


def integer_types(names: str) -> list[Integer]:
    return [Integer(name) for name in names.split()]


def rounded_to_integer(value: Fraction, mode: str) -> int:
    """Rounds as rn, rna, rz, rm or rp does."""
    if mode == "rna":
        return math.trunc(value + Fraction(1 if value > 0 else -1, 2))
    return {"rn": round(value), "rz": math.trunc(value), "rm": math.floor(value), "rp": math.ceil(value)}[mode]


@dataclass(frozen=True)
class Float:
    """A binary format of IEEE 754's kind."""

    name: str
    exponent_bits: int
    fraction_bits: int

    @property
    def bits(self) -> int:
        return 1 + self.exponent_bits + self.fraction_bits

    @property
    def letter(self) -> str:
        return LETTERS[self.bits]

    @property
    def sign(self) -> int:
        return 1 << (self.bits - 1)

    @property
    def infinity(self) -> int:
        return self.sign - (1 << self.fraction_bits)

    @property
    def least_exponent(self) -> int:
        return 2 - (1 << (self.exponent_bits - 1))

    def value(self, bits: int) -> float:
        sign = -1 if bits & self.sign else 1
        magnitude = bits & (self.sign - 1)
        if magnitude >= self.infinity:
            return sign * math.inf if magnitude == self.infinity else math.nan

        binades = max((magnitude >> self.fraction_bits) - 1, 0)
        significand = magnitude - (binades << self.fraction_bits)
        return sign * math.ldexp(significand, binades + self.least_exponent - self.fraction_bits)

    def flushed(self, bits: int) -> int:
        """Returns zero for a subnormal number, with its sign."""
        return bits if bits & self.infinity else bits & self.sign

    def encode(self, value: Real, mode: str = "rn") -> int:
        if isinstance(value, float) and (value == 0 or math.isinf(value)):
            return (self.sign if math.copysign(1, value) < 0 else 0) | (self.infinity if value else 0)
        if value == 0:
            return 0

        exact = Fraction(value)
        exponent = exact.numerator.bit_length() - exact.denominator.bit_length()
        if abs(exact) < Fraction(2) ** exponent:
            exponent -= 1
        exponent = max(exponent, self.least_exponent)

        significand = abs(rounded_to_integer(exact / Fraction(2) ** (exponent - self.fraction_bits), mode))
        magnitude = ((exponent - self.least_exponent) << self.fraction_bits) + significand
        rounds_inwards = mode in ("rz", "rm" if exact > 0 else "rp")
        return (self.sign if exact < 0 else 0) | min(magnitude, self.infinity - rounds_inwards)

    def expect(self, value: Real, mode: str = "rn") -> int | AnyNaN:
        return AnyNaN(self) if isinstance(value, float) and math.isnan(value) else self.encode(value, mode)

    def edges(self) -> list[int]:
        """Returns zeros, numbers whose sums and products tie, a subnormal, the largest, an infinity and a NaN."""
        half_ulp = Fraction(1, 2 << self.fraction_bits)
        numbers: tuple[Real, ...] = (0.0, -0.0, 1.5, 1 + 2 * half_ulp, half_ulp, Fraction(-10, 3))
        return [*map(self.encode, numbers), 3, self.infinity - 1, self.sign | self.infinity, self.sign - 1]


F16 = Float("f16", 5, 10)
BF16 = Float("bf16", 8, 7)
TF32 = Float("tf32", 8, 10)
F32 = Float("f32", 8, 23)
F64 = Float("f64", 11, 52)

ROUNDINGS = ("rn", "rz", "rm", "rp")


@dataclass(frozen=True)
class AnyNaN:
    format: Float

    def matches(self, bits: int) -> bool:
        return math.isnan(self.format.value(bits))


@dataclass(frozen=True)
class Within:
    format: Float
    exact: float
    error: float

    def matches(self, bits: int) -> bool:
        return abs(self.format.value(bits) - self.exact) <= self.error


@dataclass(frozen=True)
class Halves:
    """Two results of 16 bits in one register."""

    low: int | AnyNaN | Within
    high: int | AnyNaN | Within

    def matches(self, bits: int) -> bool:
        pairs = ((self.low, bits & 0xFFFF), (self.high, bits >> 16))
        return all(half == want if isinstance(want, int) else want.matches(half) for want, half in pairs)
