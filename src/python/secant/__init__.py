"""Secant's checker for PyTorch, JAX and NumPy code. secant-python(3) is the manual."""

from ._check import CheckError, Result, assert_close, gradcheck
from ._save import save

__all__ = ["CheckError", "Result", "assert_close", "gradcheck", "save"]
