"""Secant's checker for PyTorch, Triton, JAX and NumPy code. secant-python(3) is the manual."""

from ._assert_close import assert_close
from ._gradcheck import gradcheck, gradgradcheck
from ._models.interface import compare, load_call, record, watch
from ._result import CheckError, Result
from ._save import save
from ._sweep.check import check

__all__ = [
    "CheckError",
    "Result",
    "assert_close",
    "check",
    "compare",
    "gradcheck",
    "gradgradcheck",
    "load_call",
    "record",
    "save",
    "watch",
]
