"""What threads do together: shuffles, votes, matches, reductions and barriers."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Iterator
from functools import reduce
from itertools import product

from .case import Case

LANES = range(32)
ALL_LANES = 0xFFFFFFFF


def mask_of(lanes: Iterable[int]) -> int:
    return sum(1 << lane for lane in lanes)


def source_lane(mode: str, lane: int, operand: int, width: int) -> int | None:
    """Returns the lane that a shuffle reads, or None if that is out of range and the lane keeps its own value."""
    first = lane - lane % width
    source = {"up": lane - operand, "down": lane + operand, "bfly": lane ^ operand, "idx": first + operand % width}[
        mode
    ]
    is_in_range = source >= first if mode == "up" else source < first + width
    return source if is_in_range else None


def shuffles() -> Iterator[Case]:
    for mode, operand, width in product(("up", "down", "bfly", "idx"), (3, 9), (8, 32)):
        segments = (32 - width) << 8 | (0 if mode == "up" else 31)
        sources = [source_lane(mode, lane, operand, width) for lane in LANES]
        rows = [(100 + lane, 100 + (lane if at is None else at), at is not None) for lane, at in enumerate(sources)]
        yield Case(f"shfl.sync.{mode}.b32 %r0|%p0, %r1, {operand}, {segments}, -1;", "%r1", "%r0 %p0", rows)

    in_two_branches = """
        setp.lt.u32 %p0, %t, 16;
        @%p0 bra LOW;
        shfl.sync.idx.b32 %r0, %t, 20, 31, 0xFFFF0000;
        bra DONE;
    LOW:
        shfl.sync.idx.b32 %r0, %t, 5, 31, 0x0000FFFF;
    DONE:"""
    yield Case(in_two_branches, "", "%r0", [(5 if lane < 16 else 20,) for lane in LANES])


def votes() -> Iterator[Case]:
    """Each of three warps votes in another way."""
    ballots = (0, ALL_LANES, 0x00F00001)
    code = """
        vote.sync.all.pred %p1, %p0, -1;
        vote.sync.any.pred %p2, %p0, -1;
        vote.sync.uni.pred %p3, %p0, -1;
        vote.sync.ballot.b32 %r0, !%p0, -1;"""
    rows = [
        (ballot >> lane & 1, ballot == ALL_LANES, ballot != 0, ballot in (0, ALL_LANES), ~ballot)
        for ballot, lane in product(ballots, LANES)
    ]
    yield Case(code, "%p0", "%p1 %p2 %p3 %r0", rows)

    # The block's second warp has only 8 threads.
    yield Case("activemask.b32 %r0;", "", "%r0", [(ALL_LANES,)] * 32 + [(0xFF,)] * 8)


def matches() -> Iterator[Case]:
    by_third = [(lane % 3 << 40, mask_of(range(lane % 3, 32, 3))) for lane in LANES]
    yield Case("match.any.sync.b64 %r0, %d0, -1;", "%d0", "%r0", by_third)

    rows = [(7, ALL_LANES, True)] * 32 + [(lane // 31, 0, False) for lane in LANES]
    yield Case("match.all.sync.b32 %r0|%p0, %r1, -1;", "%r1", "%r0 %p0", rows)


def reductions() -> Iterator[Case]:
    values = [(lane * 2654435761) % 1000 - 300 for lane in LANES]
    combinations: dict[str, Callable[[int, int], int]] = {
        "add.s32": operator.add,
        "min.s32": min,
        "max.s32": max,
        "max.u32": lambda a, b: max(a % 2**32, b % 2**32),
        "and.b32": operator.and_,
        "or.b32": operator.or_,
        "xor.b32": operator.xor,
    }
    for name, combine in combinations.items():
        total = reduce(combine, values)
        yield Case(f"redux.sync.{name} %r0, %r1, -1;", "%r1", "%r0", [(value, total) for value in values])


def exchange(barrier: str, partner: int) -> Case:
    """Each thread reads what its partner wrote before the barrier."""
    code = f"""
        mad.lo.u32 %r1, %t, 4, %tile;
        st.shared.u32 [%r1], %t;
        {barrier};
        xor.b32 %r1, %t, {partner};
        mad.lo.u32 %r1, %r1, 4, %tile;
        ld.shared.u32 %r0, [%r1];"""
    return Case(code, "", "%r0", [(thread ^ partner,) for thread in range(128)])


def barriers(name: str) -> Iterator[Case]:
    yield exchange(f"{name}.sync 0", partner=77)
    yield exchange(f"shr.u32 %r2, %t, 6; add.u32 %r2, %r2, 1; {name}.sync %r2, 64", partner=33)

    counting = f"""
        {name}.red.popc.u32 %r0, 0, %p0;
        {name}.red.and.pred %p1, 0, %p0;
        {name}.red.or.pred %p2, 0, %p0;"""
    yield Case(counting, "%p0", "%r0 %p1 %p2", [(thread % 5 == 0, 20, False, True) for thread in range(96)])

    handing_over = f"""
        mov.u32 %r0, 0;
        setp.lt.u32 %p0, %t, 32;
        @%p0 bra CONSUME;
        mad.lo.u32 %r1, %t, 4, %tile;
        st.shared.u32 [%r1], %t;
        {name}.arrive 1, 64;
        bra DONE;
    CONSUME:
        {name}.sync 1, 64;
        ld.shared.u32 %r0, [%tile + 200];
    DONE:"""
    yield Case(handing_over, "", "%r0", [(50,)] * 32 + [(0,)] * 32)


def special_registers() -> Iterator[Case]:
    names = ("laneid", "ntid.x", "ntid.z", "nctaid.x", "ctaid.y", "lanemask_eq", "lanemask_lt", "lanemask_ge")
    code = " ".join(f"mov.u32 %r{number}, %{name};" for number, name in enumerate(names))
    rows = [(lane, 64, 1, 1, 0, 1 << lane, (1 << lane) - 1, -1 << lane) for lane in (*LANES, *LANES)]
    yield Case(code, "", " ".join(f"%r{number}" for number in range(len(names))), rows)


def cases() -> Iterator[Case]:
    yield from shuffles()
    yield from votes()
    yield from matches()
    yield from reductions()
    yield exchange("bar.warp.sync -1", partner=13)
    yield from barriers("bar")
    yield from barriers("barrier")
    yield from special_registers()
