"""Branches, calls, and the ends of threads."""

from __future__ import annotations

import math
from collections.abc import Iterator

from .case import Case

FACTORIAL = """
.func (.param .b32 result) factorial(.param .b32 n)
{
    .reg .b32 %n, %rest;
    .reg .pred %is_last;
    ld.param.b32 %n, [n];
    mov.u32 %rest, 1;
    setp.le.u32 %is_last, %n, 1;
    @%is_last bra MULTIPLY;
    {
        .param .b32 argument;
        .param .b32 returned;
        sub.u32 %rest, %n, 1;
        st.param.b32 [argument], %rest;
        call (returned), factorial, (argument);
        ld.param.b32 %rest, [returned];
    }
MULTIPLY:
    mul.lo.u32 %rest, %rest, %n;
    st.param.b32 [result], %rest;
    ret;
}"""

WRITERS = "".join(
    f"""
.func write_{value}(.param .b64 place)
{{
    .reg .b64 %place;
    ld.param.b64 %place, [place];
    st.u32 [%place], {value};
    ret;
}}"""
    for value in (5, 6)
)


def branches() -> Iterator[Case]:
    triangle = """
        mov.u32 %r0, 0;
        mov.u32 %r1, %t;
    LOOP:
        add.u32 %r0, %r0, %r1;
        sub.u32 %r1, %r1, 1;
        setp.gt.s32 %p0, %r1, 0;
        @%p0 bra LOOP;"""
    yield Case(triangle, "", "%r0", [(thread * (thread + 1) // 2,) for thread in range(70)])

    switch = """
        mov.u32 %r0, 0;
    TARGETS: .branchtargets FIRST, SECOND, THIRD;
        brx.idx %r1, TARGETS;
    FIRST:
        add.u32 %r0, %r0, 100;
    SECOND:
        add.u32 %r0, %r0, 10;
    THIRD:
        add.u32 %r0, %r0, 1;"""
    yield Case(switch, "%r1", "%r0", [(2, 1), (0, 111), (1, 11)])


def calls() -> Iterator[Case]:
    recursion = """{
        .param .b32 argument;
        .param .b32 returned;
        st.param.b32 [argument], %r1;
        call (returned), factorial, (argument);
        ld.param.b32 %r0, [returned];
    }"""
    yield Case(recursion, "%r1", "%r0", [(n, math.factorial(n)) for n in range(1, 9)], declarations=FACTORIAL)

    through_pointer = """{
        .param .b64 argument;
        mov.u64 %d1, write_5;
        @%p0 mov.u64 %d1, write_6;
        mad.wide.u32 %d0, %t, 4, %data;
        st.param.b64 [argument], %d0;
    WRITER: .callprototype _ (.param .b64 _);
        call %d1, (argument), WRITER;
        ld.u32 %r0, [%d0];
    }"""
    yield Case(through_pointer, "%p0", "%r0", [(False, 5), (True, 6), (False, 5)], declarations=WRITERS)


def cases() -> Iterator[Case]:
    yield from branches()
    yield from calls()

    passing_time = "mov.u64 %d0, %clock64; nanosleep.u32 100; mov.u64 %d1, %clock64; setp.gt.u64 %p0, %d1, %d0;"
    yield Case(passing_time, "", "%p0", [(True,)])

    # A thread that has exited stores no output.
    yield Case("mov.u32 %r0, 9; @%p0 exit;", "%p0", "%r0", [(True, 0), (False, 9)])
    yield Case("mov.u32 %r0, 9; trap;", "", "%r0", [(None,)], traps=True)
