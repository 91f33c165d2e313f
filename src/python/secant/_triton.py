"""Kernels that run in Triton's interpreter, under TRITON_INTERPRET=1."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ._arrays import dtype_name, is_torch
from ._faults import CannotCheckError
from ._libdevice import standing_in_for_libdevice
from ._trees import leaves

NO_BF16 = (
    "Triton's interpreter cannot compute in bfloat16: it does arithmetic on the bits, and truncates where a GPU rounds;"
    " check float16 and float32 here, and bfloat16 on a GPU"
)


@dataclass
class Launches:
    """How many kernels the interpreter has run."""

    count: int = 0


@contextlib.contextmanager
def watching_interpreter() -> Iterator[Launches]:
    """Counts the interpreter's launches, and ends the check at one that it would get wrong.

    Triton imports its interpreter when it defines a kernel for it.
    """
    launches = Launches()
    if "triton.runtime.interpreter" not in sys.modules:
        yield launches
        return

    executor = sys.modules["triton.runtime.interpreter"].GridExecutor
    launch = executor.__call__

    def watched_launch(self: Any, *args: Any, **kwargs: Any) -> Any:
        launches.count += 1
        if any(is_torch(leaf) and dtype_name(leaf) == "bfloat16" for leaf in leaves((args, kwargs))):
            raise CannotCheckError(NO_BF16)
        with standing_in_for_libdevice(self.fn):
            return launch(self, *args, **kwargs)

    executor.__call__ = watched_launch
    try:
        yield launches
    finally:
        executor.__call__ = launch


def advice_on(reason: str) -> str | None:
    """Returns what to make of an exception from Triton that may only mean that there is no GPU."""
    if "InterpreterError" in reason:
        return "that may be a limit of Triton's interpreter, in which a float argument stays a float of Python's"
    if "triton" not in sys.modules or "active driver" not in reason:
        return None
    return (
        "with no GPU, set TRITON_INTERPRET=1 before Triton is imported; its interpreter cannot time the configurations"
        " of triton.autotune, so leave that one"
    )
