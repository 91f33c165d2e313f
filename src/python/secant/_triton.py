"""Kernels that run in Triton's interpreter, under TRITON_INTERPRET=1."""

from __future__ import annotations

import contextlib
import sys
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ._arrays import dtype_name, is_torch
from ._faults import CannotCheckError
from ._libdevice import standing_in_for_libdevice
from ._trees import leaves

NO_BF16 = (
    "Triton's interpreter cannot compute in bfloat16: it does arithmetic on the bits, and truncates where a GPU rounds;"
    ' check bfloat16 on a GPU, or with device="emu" and without TRITON_INTERPRET'
)


@dataclass
class Launches:
    """How many kernels the interpreter has run."""

    count: int = 0


@contextlib.contextmanager
def taking_configurations_in_turn() -> Iterator[None]:
    """Stands in for the timing of triton.autotune. The shapes pick a configuration, so a replay gets the same one."""
    autotuner = sys.modules["triton.runtime.autotuner"].Autotuner
    run = autotuner.run

    def run_untimed(self: Any, *args: Any, **kwargs: Any) -> Any:
        self.nargs = dict(zip(self.arg_names, args))
        allowed = self.prune_configs(kwargs)
        shapes = [tuple(leaf.shape) for leaf in leaves((args, kwargs)) if is_torch(leaf)]

        configurations = self.configs
        self.configs = [allowed[zlib.crc32(repr(shapes).encode()) % len(allowed)]]
        try:
            return run(self, *args, **kwargs)
        finally:
            self.configs = configurations

    autotuner.run = run_untimed
    try:
        yield
    finally:
        autotuner.run = run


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
        with taking_configurations_in_turn():
            yield launches
    finally:
        executor.__call__ = launch
