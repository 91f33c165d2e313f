"""What a user can do about an exception that a function raises on every case."""

from __future__ import annotations

import re
import sys

INTERPRETER_LIMIT = "that may be a limit of Triton's interpreter, in which a float argument stays a float of Python's"


def advice_on(exception: str, device: object) -> str | None:
    """Returns a line for an exception, given as text, that need not mean a fault."""
    if "InterpreterError" in exception:
        return INTERPRETER_LIMIT
    if "triton" in sys.modules and "active driver" in exception:
        return 'with no GPU, pass device="emu", or set TRITON_INTERPRET=1 before Triton is imported'
    if str(device) == "cpu" and re.search("cuda|nvidia", exception, re.IGNORECASE):
        return "it seems to need a GPU, and was given tensors on the CPU"
    if "jax" in sys.modules and re.search(r"Argument 'tensor\(|not a valid JAX type", exception):
        return "it was given PyTorch's tensors; for JAX's, pass dtype=jax.numpy.float32"
    return None
