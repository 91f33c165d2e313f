"""Keeps a GPU from taking products of float32 in TF32 during a check.

PyTorch's convolutions and all of JAX's products do that by default. A check that allowed for it would let an error of
1% pass in any function, whether or not that has a product.
"""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Iterator
from typing import Any


@contextlib.contextmanager
def _set(owner: Any, name: str, value: Any) -> Iterator[None]:
    """Sets one of PyTorch's switches, unless this version lacks it, or refuses to read it beside a newer one."""
    try:
        usual = getattr(owner, name)
    except (AttributeError, RuntimeError):
        yield
        return

    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, usual)


def _turn_off_in_torch(stack: contextlib.ExitStack) -> None:
    """Setting an older switch changes the newer ones, so those are put back last."""
    backends = sys.modules["torch"].backends
    newer = [backends.cuda.matmul, getattr(backends.cudnn, "conv", None), getattr(backends.cudnn, "rnn", None)]
    newer = [owner for owner in newer if hasattr(owner, "fp32_precision")]
    for owner in newer:
        stack.callback(setattr, owner, "fp32_precision", owner.fp32_precision)

    for owner in (backends.cuda.matmul, backends.cudnn):
        stack.enter_context(_set(owner, "allow_tf32", False))
    for owner in newer:
        owner.fp32_precision = "ieee"


@contextlib.contextmanager
def without_tf32(declared_precision: str | None) -> Iterator[None]:
    """Turns TF32 off on any GPU, unless the function has been declared to be less exact anyway."""
    torch = sys.modules.get("torch")
    jax = sys.modules.get("jax")

    with contextlib.ExitStack() as stack:
        if declared_precision is None and torch and torch.cuda.is_available():
            _turn_off_in_torch(stack)
        if declared_precision is None and jax:
            stack.enter_context(jax.default_matmul_precision("highest"))
        yield
