"""Secant's checker for PyTorch, Triton, JAX and NumPy code. secant-python(3) is the manual."""

from ._assert_close import assert_close
from ._gradcheck import gradcheck, gradgradcheck
from ._result import CheckError, Result
from ._save import save
from ._sweep.check import check

__all__ = ["CheckError", "Result", "assert_close", "check", "gradcheck", "gradgradcheck", "save"]
