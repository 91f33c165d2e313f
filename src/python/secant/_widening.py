"""Checking a 16-bit function that has no reference, through itself in a wider dtype.

16 bits are too few for finite differences. So those check the gradient in float32, and the function in a wider dtype is
then the reference of the 16-bit one.
"""

from __future__ import annotations

from collections.abc import Callable

from ._functions import Function
from ._references import ReferenceChoice
from ._result import Result, with_remark


def as_resolved_through(result: Result, dtype: str) -> Result:
    """Returns a result which says that the function was its own reference, so that its values were not checked."""
    remark = f"resolved through the same function in a wider dtype ({dtype})"
    return with_remark(result, f"{remark}, so gradient only, as there is no reference" if result else remark)


def check_through_wider_dtype(
    function: Function,
    runs_in: Callable[[str], bool],
    check_in_float32: Callable[[], Result],
    check_against: Callable[[ReferenceChoice | None], Result],
) -> Result:
    """Returns the result for a function, which is that of finite differences in 16 bits if it cannot be widened.

    `runs_in` tells whether the function takes a dtype such as "float32", and is then not seen to use 16 bits.
    """
    if not runs_in("float32"):
        return check_against(None)

    # Noise in float32 means that the function keeps 16 bits inside, whatever it is given.
    wide = check_in_float32()
    if wide.verdict == "inconclusive" or wide.diagnosis == "precision":
        return check_against(None)
    if not wide:
        return with_remark(wide, "widened from 16 bits; if it keeps those inside all the same, pass reference=")

    dtype = "float64" if runs_in("float64") else "float32"
    result = check_against(ReferenceChoice(function, dtype))

    # No operation inside a Triton kernel or an extension can be followed, so what one stores in 16 bits shows only when
    # the rounding is measured from outside.
    if result.verdict == "fail":
        result = check_against(ReferenceChoice(function, dtype, is_followed=False))

    return as_resolved_through(result, dtype)
