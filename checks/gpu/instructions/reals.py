"""Arithmetic of floats: that which is rounded correctly, and that which is approximate."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from fractions import Fraction
from itertools import product

from .case import Case, instruction, modelled
from .numbers import BF16, F16, F32, F64, ROUNDINGS, AnyNaN, Float, Halves, Real, Within


def exact_fma(mode: str, a: float, b: float, c: float) -> Real:
    if not (math.isfinite(a) and math.isfinite(b)):
        return a * b + c
    if not math.isfinite(c):
        return c

    total = Fraction(a) * Fraction(b) + Fraction(c)
    if total != 0:
        return total

    # Zeros of one sign keep it. Any other zero is negative only when it is rounded down.
    if math.copysign(1, a * b) == math.copysign(1, c):
        return c
    return -0.0 if mode == "rm" else 0.0


def exact_product(a: float, b: float) -> Real:
    return Fraction(a) * Fraction(b) if a and b and math.isfinite(a) and math.isfinite(b) else a * b


def exact_quotient(a: float, b: float) -> Real:
    if b == 0:
        return a * math.copysign(math.inf, b)
    return Fraction(a) / Fraction(b) if a and math.isfinite(a) and math.isfinite(b) else a / b


def close_root(a: float) -> Real:
    """Returns a number that every format rounds as it does the square root."""
    if not 0 < a < math.inf:
        return math.nan if a < 0 else a

    scale = 2**700
    square = int(Fraction(a) * scale**2)
    root = math.isqrt(square)
    return Fraction(2 * root + (root * root != square), 2 * scale)


def extreme(choose: Callable[..., float], keeps_nan: bool, a: float, b: float) -> float:
    numbers = [x for x in (a, b) if not math.isnan(x)]
    if len(numbers) < (2 if keeps_nan else 1):
        return math.nan
    return choose(numbers, key=lambda x: (x, math.copysign(1, x)))


def finished(kind: Float, words: list[str], exact: Real) -> int | AnyNaN | Within:
    """Returns what the words of a mnemonic make of an exact result."""
    is_clamped_to_zero = not exact > 0 if "sat" in words else "relu" in words and exact <= 0
    if is_clamped_to_zero:
        return Within(kind, 0, 0)

    mode = next((word for word in words if word in ROUNDINGS), "rn")
    result = kind.expect(min(exact, 1.0) if "sat" in words else exact, mode)
    return kind.flushed(result) if "ftz" in words and isinstance(result, int) else result


def packed(case: Case) -> Case:
    """Returns the case of a 16-bit instruction's packed form, in which each thread has two of the rows."""
    rows = []
    for (*lows, low), (*highs, high) in zip(case.rows, reversed(case.rows), strict=True):
        rows.append((*(a | b << 16 for a, b in zip(lows, highs, strict=True)), Halves(low, high)))
    return instruction(case.code.split()[0] + "x2", "r" * len(rows[0]), rows)


def on_edges(name: str, kind: Float, model: Callable[..., Real], sources: int) -> Iterator[Case]:
    words = name.split(".")

    def expected(*bits: int) -> int | AnyNaN | Within:
        values = [kind.value(kind.flushed(source) if "ftz" in words else source) for source in bits]
        return finished(kind, words, model(*values))

    edges = [kind.edges(), kind.edges(), kind.edges()[1::2]][:sources]
    case = modelled(f"{name}.{kind.name}", kind.letter * (sources + 1), expected, *edges)
    yield case
    if kind.bits == 16:
        yield packed(case)


def rounded(kind: Float, mode: str, more: str, names: str) -> Iterator[Case]:
    models: dict[str, tuple[Callable[..., Real], int]] = {
        "add": (lambda a, b: exact_fma(mode, a, 1, b), 2),
        "sub": (lambda a, b: exact_fma(mode, b, -1, a), 2),
        "mul": (exact_product, 2),
        "fma": (lambda a, b, c: exact_fma(mode, a, b, c), 3),
        "mad": (lambda a, b, c: exact_fma(mode, a, b, c), 3),
        "div": (exact_quotient, 2),
        "rcp": (lambda a: exact_quotient(1, a), 1),
        "sqrt": (close_root, 1),
    }
    for name in names.split():
        yield from on_edges(f"{name}.{mode}{more}", kind, *models[name])


def signs_and_extremes(kind: Float) -> Iterator[Case]:
    yield from on_edges("abs", kind, abs, 1)
    yield from on_edges("neg", kind, lambda a: -a, 1)
    yield from on_edges("min", kind, lambda a, b: extreme(min, False, a, b), 2)
    yield from on_edges("max", kind, lambda a, b: extreme(max, False, a, b), 2)
    if kind is not F64:
        yield from on_edges("min.NaN", kind, lambda a, b: extreme(min, True, a, b), 2)
        yield from on_edges("max.NaN", kind, lambda a, b: extreme(max, True, a, b), 2)
    if kind.bits > 16:
        yield from on_edges("copysign", kind, lambda a, b: math.copysign(b, a), 2)


def correctly_rounded() -> Iterator[Case]:
    everything = "add sub mul fma mad div rcp sqrt"
    for kind, mode in product((F32, F64), ROUNDINGS):
        yield from rounded(kind, mode, "", everything)
    yield from rounded(F32, "rn", ".ftz", everything)
    yield from rounded(F32, "rn", ".sat", "add mul fma")

    for more in ("", ".ftz", ".sat"):
        yield from rounded(F16, "rn", more, "add sub mul fma")
    yield from rounded(F16, "rn", ".relu", "fma")
    yield from rounded(BF16, "rn", "", "fma")
    yield from rounded(BF16, "rn", ".relu", "fma")

    for kind in (F16, BF16, F32, F64):
        yield from signs_and_extremes(kind)


def spread(first: float, last: float) -> list[float]:
    return [first + (last - first) * k / 199 for k in range(200)]


def ulp_in_f32(x: float) -> float:
    return math.ulp(x) * 2.0 ** (F64.fraction_bits - F32.fraction_bits)


def approximate(
    name: str, kind: Float, exact: Callable[[float], float], error: Callable[[float], float], values: list[float]
) -> Case:
    """`error` gives the most that the manual allows, for an exact result."""

    def expected(bits: int) -> Within:
        result = exact(kind.value(bits))
        return Within(kind, result, error(result))

    return modelled(f"{name}.{kind.name}", kind.letter * 2, expected, map(kind.encode, values))


def approximations() -> Iterator[Case]:
    positive = spread(0.01, 90)
    signed = spread(-6, 6)
    yield approximate("rcp.approx", F32, lambda x: 1 / x, ulp_in_f32, positive)
    yield approximate("sqrt.approx", F32, math.sqrt, lambda y: y * 2**-23, positive)
    yield approximate("rsqrt.approx", F32, lambda x: 1 / math.sqrt(x), lambda y: y * 2**-22.9, positive)
    yield approximate("ex2.approx", F32, lambda x: 2**x, lambda y: 2 * ulp_in_f32(y), signed)
    yield approximate("lg2.approx", F32, math.log2, lambda y: 2**-22 * max(1, abs(y)), positive)
    yield approximate("sin.approx", F32, math.sin, lambda y: 2**-20.5, signed)
    yield approximate("cos.approx", F32, math.cos, lambda y: 2**-20.5, signed)
    yield approximate("tanh.approx", F32, math.tanh, lambda y: abs(y) * 2**-11, signed)

    def close_quotient(a: int, b: int) -> Within:
        exact = F32.value(a) / F32.value(b)
        return Within(F32, exact, 2 * ulp_in_f32(exact))

    for name in ("div.approx.f32", "div.full.f32"):
        yield modelled(name, "rrr", close_quotient, map(F32.encode, signed[::9]), map(F32.encode, positive[::9]))


def approximations_in_other_types() -> Iterator[Case]:
    signed = spread(-6, 6)
    for case in (
        approximate("ex2.approx", F16, lambda x: 2**x, lambda y: y * 2**-9.9, signed),
        approximate("tanh.approx", F16, math.tanh, lambda y: 2**-10.987, signed),
    ):
        yield case
        yield packed(case)

    # The manual states no error for these. The first two use and give only 20 bits of a fraction.
    positive = spread(0.01, 90)
    yield approximate("rcp.approx.ftz", F64, lambda x: 1 / x, lambda y: y * 2**-18, positive)
    yield approximate("rsqrt.approx.ftz", F64, lambda x: 1 / math.sqrt(x), lambda y: y * 2**-18, positive)
    yield approximate("rsqrt.approx", F64, lambda x: 1 / math.sqrt(x), lambda y: y * 2**-50, positive)


def special_values_of_approximations() -> Iterator[Case]:
    inf = math.inf
    nan = math.nan
    sources = (-inf, -0.0, 0.0, inf, nan)
    results_of_name = {
        "rcp": (-0.0, -inf, inf, 0.0, nan),
        "sqrt": (nan, -0.0, 0.0, inf, nan),
        "rsqrt": (nan, -inf, inf, 0.0, nan),
        "ex2": (0.0, 1.0, 1.0, inf, nan),
        "lg2": (nan, -inf, -inf, inf, nan),
        "sin": (nan, -0.0, 0.0, nan, nan),
        "cos": (nan, 1.0, 1.0, nan, nan),
        "tanh": (-1.0, -0.0, 0.0, 1.0, nan),
    }
    for name, results in results_of_name.items():
        bits = [F32.sign - 1 if math.isnan(source) else F32.encode(source) for source in sources]
        yield instruction(f"{name}.approx.f32", "rr", zip(bits, map(F32.expect, results), strict=True))

    yield instruction("ex2.approx.ftz.f32", "rr", [(F32.encode(-130.0), 0)])
    yield instruction("div.approx.f32", "rrr", [(F32.encode(2.0**100), F32.encode(2.0**127), 0)])


def cases() -> Iterator[Case]:
    yield from correctly_rounded()
    yield from approximations()
    yield from approximations_in_other_types()
    yield from special_values_of_approximations()
