"""secant.gradcheck and secant.gradgradcheck."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from ._derived import Derivation
from ._functions import as_arguments, name_of
from ._result import Result, together
from ._settings import conclude, settings_from
from ._subjects import check_at_inputs, subject_for

__tracebackhide__ = True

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
    "gen_non_contig_grad_outputs",
}

# Its options, and those of torch.autograd.gradgradcheck, that ask for what Secant always checks.
REQUIRED_OPTIONS = {"check_backward_ad", "check_rev_over_rev"}


def _accept_torch_options(function_name: str, options: dict[str, Any]) -> None:
    """Raises TypeError for an option that makes no sense here."""
    for name, value in options.items():
        if name in REQUIRED_OPTIONS and not value:
            raise TypeError(
                f"{function_name}() does not take {name}={value!r}: the other modes are held to reverse mode"
            )
        if name not in IGNORED_OPTIONS | REQUIRED_OPTIONS:
            raise TypeError(f"{function_name}() does not take {name}={value!r}")


def gradcheck(
    fn: Callable[..., Any],
    inputs: Any,
    raise_exception: bool = True,
    *,
    reference: Callable[..., Any] | None = None,
    vjp: Callable[..., Any] | None = None,
    seed: int | None = None,
    thorough: bool = False,
    precision: Any = None,
    mutates: Any = None,
    kwargs: Mapping[str, Any] | None = None,
    check_forward_ad: bool = False,
    check_batched_grad: bool = False,
    check_batched_forward_grad: bool = False,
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
        seed: The seed of the random directions and upstream gradients. It is 1, unless pytest was given another.
        thorough: Whether to try more of those, and to check a small Jacobian element by element.
        precision: The narrowest arithmetic inside `fn`, as "bf16" for autocast, or its relative accuracy, as "1e-6".
        mutates: The arguments that `fn` overwrites by design, by name or position, and "grad" for upstream gradients.
        kwargs: The keyword arguments of `fn` and of `reference`.
        check_forward_ad: Whether to check forward mode too.
        check_batched_grad: Whether to check the backward pass under vmap too.
        check_batched_forward_grad: Whether to check forward mode under vmap too.
        torch_options: The options of torch.autograd.gradcheck, which are accepted so that existing calls keep working.
    """
    _accept_torch_options("gradcheck", torch_options)
    arguments = as_arguments(inputs, kwargs)
    settings = settings_from(seed, thorough, precision, mutates)
    result = check_at_inputs(lambda given: subject_for(fn, given, vjp), arguments, name_of(fn), reference, settings)

    if result and (check_forward_ad or check_batched_grad or check_batched_forward_grad):
        derivation = Derivation(subject_for(fn, arguments, vjp), name_of(fn), reference, settings)
        modes = derivation.check_modes(check_forward_ad, check_batched_grad, check_batched_forward_grad)
        result = together([result, *modes])
    return conclude(result, raise_exception)


def gradgradcheck(
    fn: Callable[..., Any],
    inputs: Any,
    grad_outputs: Any = None,
    *,
    raise_exception: bool = True,
    reference: Callable[..., Any] | None = None,
    seed: int | None = None,
    thorough: bool = False,
    precision: Any = None,
    kwargs: Mapping[str, Any] | None = None,
    check_fwd_over_rev: bool = False,
    check_batched_grad: bool = False,
    **torch_options: Any,
) -> Result:
    """Checks the gradient of the backward pass of `fn`, with respect to the inputs and the upstream gradients.

    Args:
        grad_outputs: The upstream gradient of each output of floats. They are drawn at random if there are none.
        check_fwd_over_rev: Whether to check forward mode through the backward pass too.

    The other arguments are those of `gradcheck`.
    """
    _accept_torch_options("gradgradcheck", torch_options)
    settings = settings_from(seed, thorough, precision)
    derivation = Derivation(subject_for(fn, as_arguments(inputs, kwargs)), name_of(fn), reference, settings)

    upstream = None if grad_outputs is None else as_arguments(grad_outputs).positional
    of_backward = derivation.of_backward_pass(upstream)
    results = [of_backward.check_reverse_mode()]
    if results[0]:
        results += of_backward.check_modes(check_fwd_over_rev, check_batched_grad, batched_forward=False)
    return conclude(together(results), raise_exception)
