"""Moves, loads and stores, atomics, and asynchronous copies."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from itertools import product

from .case import Case, Expected, instruction
from .numbers import F16, F32, F64, Float, Integer, integer_types

# Byte k of this is 0x80 + k, so each number in it is negative if it has a sign.
DATA = bytes(range(0x80, 0x100))


def word_at(offset: int, size: int = 4, is_signed: bool = False) -> int:
    return int.from_bytes(DATA[offset : offset + size], "little", signed=is_signed)


def moves() -> Iterator[Case]:
    for name, letter in (("pred", "p"), ("b16", "h"), ("u32", "r"), ("f64", "d")):
        yield instruction(f"mov.{name}", letter * 2, [(0, 0), (-1, -1)])

    yield Case("mov.b32 %r0, {%h0, %h1};", "%h0 %h1", "%r0", [(0x1122, 0x3344, 0x33441122)])
    yield Case("mov.b64 {%r0, %r1}, %d0;", "%d0", "%r0 %r1", [(0x1122334455667788, 0x55667788, 0x11223344)])

    literals = "mov.f32 %r0, 0f3FC00000; mov.f32 %r1, 1.5; mov.u32 %r2, 0x1F; mov.s32 %r3, -017; mov.f64 %d0, 0.1;"
    yield Case(literals, "", "%r0 %r1 %r2 %r3 %d0", [(0x3FC00000, 0x3FC00000, 31, -15, 0x3FB999999999999A)])


def loads() -> Iterator[Case]:
    for kind in integer_types("u8 s8 u16 s16 u32 s32 u64"):
        expected = word_at(8, kind.bits // 8, kind.least < 0)
        yield Case(f"ld.global.{kind.name} %d0, [%data + 8];", "", "%d0", [(expected,)], DATA)

    for name in ("ld", "ld.global.nc", "ld.volatile.global", "ld.acquire.gpu.global", "ld.global.cs", "ldu.global"):
        yield Case(f"{name}.b32 %r0, [%data + 4];", "", "%r0", [(word_at(4),)], DATA)

    vector = "ld.global.v4.b32 {%r0, %r1, %r2, %r3}, [%data + 16];"
    yield Case(vector, "", "%r0 %r1 %r2 %r3", [[word_at(offset) for offset in range(16, 32, 4)]], DATA)

    with_hints = """
        prefetch.global.L2 [%data];
        prefetchu.L1 [%data];
        createpolicy.fractional.L2::evict_last.b64 %d0, 1.0;
        ld.global.L2::cache_hint.b32 %r0, [%data], %d0;"""
    yield Case(with_hints, "", "%r0", [(word_at(0),)], DATA)


def spaces() -> Iterator[Case]:
    stores = """
        st.global.v2.b16 [%data], {%h0, %h1};
        st.global.b8 [%data + 5], %h0;
        ld.global.b64 %d0, [%data];"""
    yield Case(stores, "%h0 %h1", "%d0", [(0x1122, 0x3344, 0x8786228433441122)], DATA)

    through_generic_address = """
        cvta.shared.u64 %d0, tile;
        st.b32 [%d0 + 8], %r1;
        cvta.to.shared.u64 %d1, %d0;
        ld.shared.b32 %r0, [%d1 + 8];
        isspacep.shared %p0, %d0;
        isspacep.global %p1, %d0;
        isspacep.global %p2, %data;"""
    yield Case(through_generic_address, "%r1", "%r0 %p0 %p1 %p2", [(77, 77, True, False, True)])

    own_array = """{
        .local .align 4 .b32 own[4];
        st.local.b32 [own + 12], %t;
        cvta.local.u64 %d0, own;
        bar.sync 0;
        ld.b32 %r0, [%d0 + 12];
        isspacep.local %p0, %d0;
    }"""
    yield Case(own_array, "", "%r0 %p0", [(thread, True) for thread in range(40)])

    variables = ".const .u32 table[3] = {10, 20, 30}; .global .f32 scale = 0.5;"
    reading = "ld.const.u32 %r0, [table + 8]; ld.global.f32 %r1, [scale];"
    yield Case(reading, "", "%r0 %r1", [(30, F32.encode(0.5))], declarations=variables)


def atomic(name: str, letter: str, values: list[int], model: Callable[[int, int], Expected]) -> Iterator[Case]:
    """Each thread has a cell of its own, in global and then in shared memory."""
    bits = {"h": 16, "r": 32, "d": 64}[letter]
    old, operand, returned, new = (f"%{letter}{number}" for number in range(4))
    cells = {"global": "mad.wide.u32 %d7, %t, 8, %data;", "shared": "mad.lo.u32 %r7, %t, 8, %tile;"}

    for space, find_cell in cells.items():
        cell = "[%d7]" if space == "global" else "[%r7]"
        before = f"{find_cell} st.{space}.b{bits} {cell}, {old};"
        after = f"ld.{space}.b{bits} {new}, {cell};"
        pairs = list(product(values, values))

        code = f"{before} atom.{space}.{name} {returned}, {cell}, {operand}; {after}"
        yield Case(code, f"{old} {operand}", f"{returned} {new}", [(a, b, a, model(a, b)) for a, b in pairs])
        if not name.startswith("exch"):
            code = f"{before} red.{space}.{name} {cell}, {operand}; {after}"
            yield Case(code, f"{old} {operand}", new, [(a, b, model(a, b)) for a, b in pairs])


def atomic_sum(name: str, kind: Float) -> Iterator[Case]:
    values = [kind.encode(value) for value in (0.5, -3.25, 7.0)]
    yield from atomic(name, kind.letter, values, lambda a, b: kind.encode(kind.value(a) + kind.value(b)))


def atomics() -> Iterator[Case]:
    models: dict[str, Callable[[int, int], int]] = {
        "add.u32": operator.add,
        "add.u64": operator.add,
        "min.s32": min,
        "min.u64": min,
        "max.u32": max,
        "max.s64": max,
        "and.b32": operator.and_,
        "or.b64": operator.or_,
        "xor.b32": operator.xor,
        "exch.b32": lambda old, new: new,
        "inc.u32": lambda old, limit: 0 if old >= limit else old + 1,
        "dec.u32": lambda old, limit: limit if old == 0 or old > limit else old - 1,
    }
    for name, model in models.items():
        kind = Integer(name.split(".")[1])
        yield from atomic(name, kind.letter, kind.edges(), model)

    yield from atomic_sum("add.f32", F32)
    yield from atomic_sum("add.f64", F64)
    yield from atomic_sum("add.noftz.f16", F16)
    yield from atomic("add.noftz.f16x2", "r", [0x40003C00], lambda a, b: 0x44004000)

    swap = "mad.wide.u32 %d0, %t, 4, %data; atom.cas.b32 %r0, [%d0], %r1, 9; ld.b32 %r2, [%d0];"
    yield Case(swap, "%r1", "%r0 %r2", [(word_at(0), word_at(0), 9), (0, word_at(4), word_at(4))], DATA)

    contended = "red.global.add.u32 [%data], %t; membar.gl; fence.acq_rel.gpu; bar.sync 0; ld.global.u32 %r0, [%data];"
    yield Case(contended, "", "%r0", [(sum(range(100)),)] * 100)


def asynchronous_copies() -> Iterator[Case]:
    in_groups = """
        cp.async.cg.shared.global [%tile], [%data + 16], 16;
        cp.async.commit_group;
        cp.async.ca.shared.global [%tile + 16], [%data], 8, 3;
        cp.async.commit_group;
        cp.async.wait_group 1;
        ld.shared.b32 %r0, [%tile + 12];
        cp.async.wait_all;
        ld.shared.b64 %d0, [%tile + 16];"""
    yield Case(in_groups, "", "%r0 %d0", [(word_at(28), word_at(0, size=3))], DATA)

    # Each thread copies a word, and reads its neighbour's once all have arrived.
    through_barrier = """
        setp.eq.u32 %p0, %t, 0;
        @%p0 mbarrier.init.shared.b64 [%tile + 256], 32;
        bar.sync 0;
        mad.lo.u32 %r1, %t, 4, %tile;
        mad.wide.u32 %d1, %t, 4, %data;
        cp.async.ca.shared.global [%r1], [%d1], 4;
        cp.async.mbarrier.arrive.shared.b64 [%tile + 256];
        mbarrier.arrive.shared.b64 %d0, [%tile + 256];
    WAIT:
        mbarrier.test_wait.shared.b64 %p1, [%tile + 256], %d0;
        @!%p1 bra WAIT;
        xor.b32 %r1, %r1, 4;
        ld.shared.b32 %r0, [%r1];"""
    yield Case(through_barrier, "", "%r0", [(word_at(4 * (thread ^ 1)),) for thread in range(32)], DATA)


def barriers_in_memory() -> Iterator[Case]:
    """After the drop, the second phase needs only four arrivals."""
    phases = """
        mbarrier.init.shared.b64 [%tile], 5;
        mbarrier.arrive.noComplete.shared.b64 %d0, [%tile], 3;
        mbarrier.arrive.noComplete.shared.b64 %d0, [%tile], 1;
        mbarrier.pending_count.b64 %r0, %d0;
        mbarrier.test_wait.parity.shared.b64 %p0, [%tile], 0;
        mbarrier.arrive_drop.shared.b64 %d0, [%tile];
        mbarrier.test_wait.shared.b64 %p1, [%tile], %d0;
        mbarrier.arrive.noComplete.shared.b64 %d0, [%tile], 3;
        mbarrier.arrive.shared.b64 %d0, [%tile];
        mbarrier.test_wait.parity.shared.b64 %p2, [%tile], 1;
        mbarrier.inval.shared.b64 [%tile];"""
    yield Case(phases, "", "%r0 %p0 %p1 %p2", [(2, False, True, True)])


def cases() -> Iterator[Case]:
    yield from moves()
    yield from loads()
    yield from spaces()
    yield from atomics()
    yield from asynchronous_copies()
    yield from barriers_in_memory()
