"""What the tests of the Python package have in common. Importing this makes the package in this tree importable."""

import os
import sys

from harness import BUILD, ROOT, need

os.environ["SECANT_LIBRARY"] = str(BUILD / ".libs" / "libsecant.so")
sys.path.insert(0, str(ROOT / "src" / "python"))

# With these, `secant.check` runs only the cases that every check needs, and stops at the first fault.
BRIEFLY = {"budget": 0.25, "quick": True, "raise_exception": False}


def with_torch():
    """Returns the package and PyTorch, which is seeded, or skips the test."""
    torch = need("torch")
    torch.manual_seed(0)
    torch.set_num_threads(1)
    return need("secant"), torch


def closeness(actual, reference, inputs, **more):
    """Returns the result of assert_close, whatever its verdict."""
    secant = need("secant")
    try:
        return secant.assert_close(actual, reference, inputs, **more)
    except secant.CheckError as error:
        return error.result


def raised(kind, function, *arguments, **more):
    """Returns the exception that a call must raise."""
    try:
        function(*arguments, **more)
    except kind as error:
        return error
    raise AssertionError(f"{kind} was not raised")


def identity_with_gradient(torch, change):
    """Returns an identity function with a planted fault: its backward pass is `change(upstream_gradient)`."""

    class Identity(torch.autograd.Function):
        forward = staticmethod(lambda ctx, x: x.clone())
        backward = staticmethod(lambda ctx, g: change(g.clone()))

    return Identity.apply


def with_backward(torch, forward, backward):
    """Returns a function of one tensor whose gradient is `backward(x, upstream_gradient)`, with no copy of either."""

    class Custom(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(x)
            return forward(x)

        @staticmethod
        def backward(ctx, upstream):
            return backward(*ctx.saved_tensors, upstream)

    return Custom.apply
