"""The tensor cores. The matrices hold small whole numbers, so that every sum is exact in any order."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import product

from .case import Case
from .numbers import BF16, F16, F32, F64

Matrix = list[list[int]]

LANES = range(32)
FLOATS = {"f16": F16, "bf16": BF16, "tf32": F32, "f32": F32, "f64": F64}

# Where the cases of wmma keep their four matrices among the data.
MATRIX_BYTES = 2048


def bits_of(type_name: str) -> int:
    return int(re.sub(r"\D", "", type_name))


def letter_of(type_name: str) -> str:
    return "d" if type_name == "f64" else "r"


def per_register(type_name: str) -> int:
    return max(32 // bits_of(type_name), 1)


def pack(values: Sequence[int], type_name: str) -> int:
    bits = bits_of(type_name)
    encoded = [FLOATS[type_name].encode(float(x)) if type_name in FLOATS else x % (1 << bits) for x in values]
    return sum(element << position * bits for position, element in enumerate(encoded))


def transposed(matrix: Matrix) -> Matrix:
    return [list(column) for column in zip(*matrix, strict=True)]


def operands_for(shape: str, type_name: str) -> tuple[Matrix, Matrix, Matrix, Matrix]:
    """Returns A, B, C and A B + C."""
    m, n, k = map(int, re.findall(r"\d+", shape))
    least = 0 if type_name[0] == "u" else -3

    def filled(rows: int, columns: int, salt: int) -> Matrix:
        return [[least + (31 * i * i + 17 * j + i * j + salt) % 101 % 7 for j in range(columns)] for i in range(rows)]

    a = filled(m, k, 1)
    b = filled(k, n, 2)
    c = filled(m, n, 3)
    d = [[c[i][j] + sum(a[i][p] * b[p][j] for p in range(k)) for j in range(n)] for i in range(m)]
    return a, b, c, d


def fragment(matrix: Matrix, lane: int, run: int, type_name: str) -> list[int]:
    """Returns a lane's registers, as the manual's figures lay them out.

    Four lanes share a row, and each has a run of its columns. Then come the rows 8 further down, and then the next
    columns.
    """
    group, position = divmod(lane, 4)
    values = [
        matrix[row][column + offset]
        for column in range(position * run, len(matrix[0]), 4 * run)
        for row in range(group, len(matrix), 8)
        for offset in range(run)
    ]
    count = per_register(type_name)
    return [pack(values[first : first + count], type_name) for first in range(0, len(values), count)]


def name_registers(letter: str, counts: Sequence[int]) -> list[list[str]]:
    """Returns lists of registers with these lengths, none of which is in two."""
    numbers = iter(range(sum(counts)))
    return [[f"%{letter}{next(numbers)}" for _ in range(count)] for count in counts]


def vector(registers: Sequence[str]) -> str:
    return "{" + ", ".join(registers) + "}"


def mma(shape: str, factor: str, total: str) -> Case:
    a, b, c, d = operands_for(shape, factor)
    run = per_register(factor)
    layouts = ((a, run, factor), (transposed(b), run, factor), (c, 2, total), (d, 2, total))
    fragments = [[fragment(matrix, lane, length, kind) for matrix, length, kind in layouts] for lane in LANES]
    of_a, of_b, of_c, of_d = name_registers(letter_of(factor), [len(part) for part in fragments[0]])

    mnemonic = f"mma.sync.aligned.{shape}.row.col.{total}.{factor}.{factor}.{total}"
    code = f"{mnemonic} {vector(of_d)}, {vector(of_a)}, {vector(of_b)}, {vector(of_c)};"
    rows = [[word for part in parts for word in part] for parts in fragments]
    return Case(code, " ".join(of_a + of_b + of_c), " ".join(of_d), rows)


def stored(matrix: Matrix, type_name: str, layout: str) -> bytes:
    lines = matrix if layout == "row" else transposed(matrix)
    return pack([x for line in lines for x in line], type_name).to_bytes(MATRIX_BYTES, "little")


def wmma_registers(matrix: Matrix, type_name: str) -> int:
    return len(matrix) * len(matrix[0]) // len(LANES) // per_register(type_name)


def wmma(shape: str, factor: str, total: str, layout: str) -> Case:
    """Its fragments are opaque, so the matrices go through memory. Each thread then reads a part of the result."""
    a, b, c, d = operands_for(shape, factor)
    factor_counts = [8, 8] if factor == "f16" else [wmma_registers(matrix, factor) for matrix in (a, b)]
    count = wmma_registers(d, total)
    of_a, of_b, of_c, of_d = name_registers(letter_of(factor), [*factor_counts, count, count])

    types = f"{total}.{total}" if factor == "f16" else f"{total}.{factor}.{factor}.{total}"
    word_bytes = max(bits_of(total), 32) // 8
    code = f"""
        wmma.load.a.sync.aligned.{layout}.{shape}.global.{factor} {vector(of_a)}, [%data];
        wmma.load.b.sync.aligned.row.{shape}.global.{factor} {vector(of_b)}, [%data + {MATRIX_BYTES}];
        wmma.load.c.sync.aligned.{layout}.{shape}.{total} {vector(of_c)}, [%data + {2 * MATRIX_BYTES}];
        wmma.mma.sync.aligned.{layout}.row.{shape}.{types}
            {vector(of_d)}, {vector(of_a)}, {vector(of_b)}, {vector(of_c)};
        wmma.store.d.sync.aligned.row.{shape}.shared.{total} [%tile], {vector(of_d)}, {len(d[0])};
        bar.sync 0;
        mad.lo.u32 %tile, %t, {count * word_bytes}, %tile;"""
    code += "".join(f"ld.shared.b{8 * word_bytes} {name}, [%tile + {k * word_bytes}];" for k, name in enumerate(of_c))

    result = stored(d, total, "row")
    words = [int.from_bytes(result[at : at + word_bytes], "little") for at in range(0, len(result), word_bytes)]
    rows = [words[lane * count : (lane + 1) * count] for lane in LANES]
    data = stored(a, factor, layout) + stored(b, factor, "row") + stored(c, total, layout)
    return Case(code, "", " ".join(of_c), rows, data)


def square(number: int) -> Matrix:
    """Returns one of the 8 by 8 matrices in which the numbers from 0 on stand in order."""
    return [[64 * number + 8 * row + column for column in range(8)] for row in range(8)]


def ldmatrix(count: int, modifier: str) -> Case:
    """Each lane writes one row to shared memory, and gives its address."""
    (results,) = name_registers("r", [count])
    code = f"""
        mad.lo.u32 %r8, %t, 16, %tile;
        st.shared.v4.b32 [%r8], {{%r4, %r5, %r6, %r7}};
        bar.sync 0;
        ldmatrix.sync.aligned.m8n8.x{count}{modifier}.shared.b16 {vector(results)}, [%r8];"""

    matrices = [transposed(square(number)) if modifier else square(number) for number in range(count)]
    rows = []
    for lane in LANES:
        own_row = [pack([first, first + 1], "u16") for first in range(8 * lane, 8 * lane + 8, 2)]
        rows.append([*own_row, *(fragment(matrix, lane, 2, "u16")[0] for matrix in matrices)])
    return Case(code, "%r4 %r5 %r6 %r7", " ".join(results), rows)


def movmatrix() -> Case:
    rows = [fragment(square(0), lane, 2, "u16") + fragment(transposed(square(0)), lane, 2, "u16") for lane in LANES]
    return Case("movmatrix.sync.aligned.m8n8.trans.b16 %r0, %r1;", "%r1", "%r0", rows)


def cases() -> Iterator[Case]:
    shapes_of_mma = {
        ("f16", "f16"): "m16n8k8 m16n8k16",
        ("f16", "f32"): "m16n8k8 m16n8k16",
        ("bf16", "f32"): "m16n8k8 m16n8k16",
        ("tf32", "f32"): "m16n8k4 m16n8k8",
        ("f64", "f64"): "m8n8k4",
        ("s8", "s32"): "m8n8k16 m16n8k16 m16n8k32",
        ("u8", "s32"): "m16n8k32",
        ("s4", "s32"): "m8n8k32 m16n8k32 m16n8k64",
    }
    for types, shapes in shapes_of_mma.items():
        yield from (mma(shape, *types) for shape in shapes.split())

    shapes_of_wmma = {
        ("f16", "f16"): "m16n16k16",
        ("f16", "f32"): "m16n16k16 m8n32k16 m32n8k16",
        ("bf16", "f32"): "m16n16k16 m8n32k16",
        ("tf32", "f32"): "m16n16k8",
        ("f64", "f64"): "m8n8k4",
        ("s8", "s32"): "m16n16k16",
    }
    for (factor, total), shapes in shapes_of_wmma.items():
        yield from (wmma(shape, factor, total, layout) for shape, layout in product(shapes.split(), ("row", "col")))

    yield from (ldmatrix(count, modifier) for count, modifier in product((1, 2, 4), ("", ".trans")))
    yield movmatrix()
