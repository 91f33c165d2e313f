"""Secant's checker for PyTorch, JAX and NumPy code. secant-python(3) is the manual."""

from ._assert_close import assert_close
from ._gradcheck import gradcheck
from ._result import CheckError, Result
from ._save import save

__all__ = ["CheckError", "Result", "assert_close", "gradcheck", "save"]
