"""secant.gradcheck."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from typing import Any

from ._arrays import is_jax, is_torch, is_torch_module, to_array
from ._check import as_arguments, check_subject, name_of, precision_text
from ._jax_subject import JaxSubject
from ._kernel import Settings
from ._result import CheckError, Result
from ._subject import Function, Subject
from ._torch_subject import TorchSubject
from ._trees import leaves
from ._vjp_subject import VjpSubject

# Options of torch.autograd.gradcheck that are accepted in silence, since there is no step or tolerance to set here.
IGNORED_OPTIONS = {
    "eps",
    "atol",
    "rtol",
    "nondet_tol",
    "fast_mode",
    "check_undefined_grad",
    "check_grad_dtypes",
    "masked",
}

# Its options that ask for a check which Secant does not make.
UNSUPPORTED_OPTIONS = {"check_forward_ad", "check_batched_grad", "check_batched_forward_grad"}


def _accept_torch_options(options: dict[str, Any]) -> None:
    """Warns gradcheck's caller of an option that has no effect, and raises TypeError for one that makes no sense."""
    for name, value in options.items():
        asks_for_reverse_mode = name == "check_backward_ad" and value
        if name in IGNORED_OPTIONS or asks_for_reverse_mode:
            continue

        if name not in UNSUPPORTED_OPTIONS:
            raise TypeError(f"gradcheck() does not take {name}={value!r}")
        if value:
            warnings.warn(f"Secant checks reverse mode only, so {name} is not checked", stacklevel=3)


def _returns_jax_arrays(function: Function, arguments: tuple[Any, ...]) -> bool:
    """Calls a function to find out whether it is written in JAX, which also accepts NumPy's arrays."""
    subject = Subject(function, arguments)
    outputs = subject.forward([to_array(operand.tensor) for operand in subject.inputs])
    return any(is_jax(output) for _, output in outputs)


def _subject_for(function: Function, arguments: tuple[Any, ...], vjp: Function | None) -> Subject:
    """Returns the subject of the function's framework."""
    if vjp is not None:
        return VjpSubject(function, arguments, vjp)

    argument_leaves = leaves(arguments)
    if any(is_torch(leaf) for leaf in argument_leaves) or is_torch_module(function):
        return TorchSubject(function, arguments)
    if any(is_jax(leaf) for leaf in argument_leaves) or _returns_jax_arrays(function, arguments):
        return JaxSubject(function, arguments)
    raise TypeError("a NumPy function needs vjp=, which takes the inputs and then the gradient of each output")


def gradcheck(
    fn: Callable[..., Any],
    inputs: Any,
    raise_exception: bool = True,
    *,
    reference: Callable[..., Any] | None = None,
    vjp: Callable[..., Any] | None = None,
    seed: int = 1,
    thorough: bool = False,
    precision: Any = None,
    **torch_options: Any,
) -> Result:
    """Checks the gradient of `fn(*inputs)` at those inputs, against a reference or by finite differences.

    Args:
        fn: A function in PyTorch, JAX or NumPy, or a torch.nn.Module, whose parameters are checked too.
        inputs: A tuple or a list of its arguments, or a single argument. Each may be nested.
        raise_exception: Whether any verdict but a pass raises CheckError, which is an AssertionError.
        reference: The same function for float64 inputs. With it, the values of the outputs are checked too, and
            each element of a gradient is compared with the reference's autograd.
        vjp: The backward pass of a NumPy function: `vjp(*inputs, *output_gradients)` returns the inputs' gradients.
        seed: The seed of the random directions and upstream gradients.
        thorough: Whether to try more of those, and to check a small Jacobian element by element.
        precision: The narrowest arithmetic inside `fn`, as "bf16" for autocast, or its relative accuracy, as "1e-6".
        torch_options: The options of torch.autograd.gradcheck, which are accepted so that existing calls keep working.
    """
    _accept_torch_options(torch_options)
    subject = _subject_for(fn, as_arguments(inputs), vjp)
    if not any(operand.has_gradient for operand in subject.inputs):
        raise ValueError("gradcheck needs a tensor of floats among the inputs; in PyTorch, one with requires_grad=True")

    result = check_subject(subject, name_of(fn), reference, Settings(seed, thorough, precision_text(precision)))
    if raise_exception and not result:
        raise CheckError(result)
    return result
