"""secant.check."""

from __future__ import annotations

import contextlib
import math
import sys
import warnings
from collections.abc import Callable, Mapping
from typing import Any

from .. import _library as libsecant
from .. import _triton_emulation as triton_emulation
from .._arrays import SECANT_DTYPES, SIXTEEN_BITS, is_torch
from .._faults import CannotCheckError
from .._functions import Function, as_arguments, name_of
from .._models.interface import SavedCall, check_saved_call
from .._references import ReferenceChoice
from .._result import Result, inconclusive, title_of, together
from .._settings import conclude, listed, settings_from
from .._torch_modules import module_of, named_tensors
from .._triton import watching_interpreter
from .._widening import as_resolved_through, check_through_wider_dtype
from . import dtypes
from .choices import Choices
from .examples import ExampleProblem, main_dtype
from .inference import infer
from .observer import default_observer
from .problem import Problem
from .replay import Caller, parse_assignments
from .results import result_of
from .run import assignments, runs_in, sweep
from .subjects import Target
from .written import WrittenProblem

__tracebackhide__ = True

# The arguments of `check` that a replay repeats if they were given.
REPEATED_ARGUMENTS = ("reference", "op", "vjp", "kwargs", "mutates", "precision", "limits", "backward", "device")


def _as_text(given: Any) -> str | None:
    return assignments(given) if isinstance(given, Mapping) else ",".join(listed(given)) or None


def _device_for(device: Any, tensors: list[Any]) -> Any:
    """Returns the device that is asked for, or else that of the first of PyTorch's tensors."""
    if device == triton_emulation.DEVICE:
        return "cpu"
    return device or next((tensor.device for tensor in tensors if is_torch(tensor)), "cpu")


class _Check:
    """One call of `check`."""

    def __init__(
        self, target: Target, problem: Problem, choices: Choices, given: dict[str, Any], caller: Caller
    ) -> None:
        self.target = target
        self.problem = problem
        self.choices = choices
        self.given = given
        self.caller = caller

        is_anonymous = name_of(target.function) == "<lambda>"
        self.name = (is_anonymous and caller.variable_for(target.function)) or name_of(target.function)

    def _replay(self, dtype: str, found: libsecant.Result) -> str:
        caller = self.caller
        given = self.given
        words = [caller.expression_for(given["fn"], "fn", 0), caller.expression_for(given["signature"], "inputs", 1)]
        words += [
            f"{key}={caller.expression_for(given[key], key)}" for key in REPEATED_ARGUMENTS if given[key] is not None
        ]
        words.append(f"dtype={dtypes.dtype_expression(self.target.framework, dtype, caller.globals | caller.locals)}")

        # The library names the attributes that had several values.
        settled = [pair for pair in listed(self.choices.attributes) if "|" not in pair and "*" not in pair]
        case = {
            "shape": parse_assignments(libsecant.decoded(found.shape)),
            "attributes": ",".join(filter(None, [*settled, libsecant.decoded(found.attributes)])),
            "values": libsecant.decoded(found.values).replace("ordinary", ""),
            "layout": libsecant.decoded(found.layout).replace("packed", ""),
            "seed": found.seed,
            "thorough": bool(found.thorough),
            "surrogate_gradient": self.choices.surrogate_gradient,
        }
        words += [f"{key}={value!r}" for key, value in case.items() if value]
        return f"secant.check({', '.join(words)})"

    def _against(self, dtype: str, reference: ReferenceChoice | None) -> Result:
        outcome = sweep(self.target, self.problem, dtype, reference, self.choices)
        title = title_of(self.name, dtype, self.choices.settings.precision, outcome.found)
        inferred = self.problem.description() if isinstance(self.problem, ExampleProblem) else None
        return result_of(outcome, title, inferred, lambda found: self._replay(dtype, found))

    def _by_differences(self, dtype: str) -> Result:
        """Finite differences cannot tell how much a backward pass rounds by rights. Its operations in float64 can."""
        result = self._against(dtype, None)
        is_noisy = result.diagnosis == "precision" and dtype == "f32" and self.problem.op is None
        if not is_noisy or not runs_in(self.target, self.problem, "f64", self.choices):
            return result
        return as_resolved_through(self._against(dtype, ReferenceChoice(self.target.function)), "float64")

    def _through_wider_dtype(self, dtype: str) -> Result:
        # What the function cannot do in 16 bits is to be said before the time is spent on float32.
        runs_in(self.target, self.problem, dtype, self.choices)

        return check_through_wider_dtype(
            self.target.function,
            lambda wide: runs_in(self.target, self.problem, SECANT_DTYPES[wide], self.choices),
            lambda: self._by_differences("f32"),
            lambda reference: self._against(dtype, reference),
        )

    def in_dtype(self, dtype: str, reference: Function | None) -> Result:
        try:
            if reference is not None:
                return self._against(dtype, ReferenceChoice(reference))
            if dtype in SIXTEEN_BITS and self.problem.op is None:
                return self._through_wider_dtype(dtype)
            return self._by_differences(dtype)
        except CannotCheckError as error:
            return inconclusive(f"{self.name}  {dtype}", str(error))

    def in_each_dtype(self, wanted: list[str], reference: Function | None) -> Result:
        """Returns the weakest result. bfloat16 goes first, so that the user hears at once if it cannot be checked."""
        results = {}
        for dtype in sorted(wanted, key=lambda dtype: dtype != "bf16"):
            results[dtype] = self.in_dtype(dtype, reference)
            if results[dtype].cases == 0 and not results[dtype] and len(results) < len(wanted):
                warnings.warn(results[dtype].message, stacklevel=3)
        return together([results[dtype] for dtype in wanted])


def _written_problem(
    fn: Function, text: str, op: str | None, keywords: dict[str, Any], framework: str
) -> WrittenProblem:
    if "[" in text or "->" in text:
        return WrittenProblem(fn, text, op, keywords, framework == "torch")
    if op is not None:
        raise TypeError(f"with op={op!r}, the second argument must be a signature that restates it")
    return WrittenProblem(fn, None, text.strip(), keywords, framework == "torch")


def _on_device(device: Any) -> contextlib.AbstractContextManager[Any]:
    return triton_emulation.emulating() if device == triton_emulation.DEVICE else contextlib.nullcontext()


def check(
    fn: Callable[..., Any],
    signature: Any,
    *,
    reference: Callable[..., Any] | None = None,
    dtype: Any = None,
    op: str | None = None,
    vjp: Callable[..., Any] | None = None,
    kwargs: Mapping[str, Any] | None = None,
    mutates: Any = None,
    precision: Any = None,
    limits: Any = None,
    backward: bool | None = None,
    surrogate_gradient: bool = False,
    device: Any = None,
    shape: Any = None,
    attributes: Any = None,
    values: Any = None,
    layout: str | None = None,
    seed: int | None = None,
    thorough: bool = False,
    quick: bool = False,
    budget: float | None = None,
    raise_exception: bool = True,
) -> Result:
    """Checks the values, the gradients and the use of memory of `fn`, at many shapes, values and layouts.

    Args:
        fn: A function in PyTorch, Triton, JAX or NumPy, or a torch.nn.Module, whose parameters are drawn afresh.
        signature: A signature such as "x[m,n], w[n] -> y[m,n]", the name of a built-in op, example inputs,
            or what `load_call` gives.
        reference: The same function for float64 inputs. Without one, or an op, only the gradients can be checked.
        dtype: One dtype or a list, which also tell the framework. It is that of the examples, or else float32.
        op: The built-in op that a signature restates.
        vjp: The backward pass of a NumPy function: `vjp(*inputs, *output_gradients)` returns the inputs' gradients.
        kwargs: The keyword arguments of `fn` and of `reference`.
        mutates: The inputs that `fn` overwrites by design, by name or position, and "grad" for upstream gradients.
        precision: The narrowest arithmetic inside `fn`, as "bf16" for autocast, or its relative accuracy, as "1e-6".
        limits: The sizes that `fn` serves, as "n%16, k<=n".
        backward: True demands a backward pass, and False leaves it out. Otherwise it is checked if there is one.
        surrogate_gradient: Whether the reference's autograd defines the gradient, as for a straight-through estimator.
        device: PyTorch's device. It is that of the examples or of the module, or else the CPU. With "emu",
            Triton's kernels are compiled, and run on an emulated GPU with tensors on the CPU.
        shape: The dimensions to fix, as {"n": 513}.
        attributes: The values of attributes to try, as {"eps": 1e-6, "causal": [0, 1]}.
        values: The kinds of values to try, as "ordinary,tiny", or to leave out, as "-large".
        layout: The one layout to try, as "transposed".
        seed: The seed of the values. It is 1, unless pytest was given another.
        thorough: Whether to try more shapes and seeds, for ten times as long.
        quick: Whether to leave out the sizes of real models, and to stop at the first fault.
        budget: About how many seconds each dtype is to take.
        raise_exception: Whether any verdict but a pass raises CheckError, which is an AssertionError.
    """
    given = dict(locals())
    libsecant.load()
    if not callable(fn):
        raise TypeError(f"check() takes a function or a module first, not {type(fn).__name__}")
    if isinstance(signature, SavedCall):
        return conclude(check_saved_call(fn, signature, reference, precision, seed), raise_exception)
    if surrogate_gradient and reference is None:
        raise TypeError("surrogate_gradient= needs the reference= whose autograd defines the gradient")
    if budget is not None and not 0 < budget < math.inf:
        raise ValueError(f"budget= takes a number of seconds above 0, not {budget!r}")

    examples = as_arguments(() if isinstance(signature, str) else signature, kwargs)
    tensors = [*examples.leaves(), *named_tensors(module_of(fn)).values()]
    framework = dtypes.framework_for(fn, examples.leaves(), dtypes.as_list(dtype), vjp is not None)
    wanted = list(dict.fromkeys(map(dtypes.kernel_dtype, dtypes.as_list(dtype)))) or [main_dtype(tensors)]
    target = Target(fn, framework, _device_for(device, tensors), vjp, default_observer())
    settings = settings_from(seed, thorough, precision, mutates)

    problem: Problem
    attribute_texts = [_as_text(attributes)]
    if isinstance(signature, str):
        problem = _written_problem(fn, signature, op, examples.keywords, framework)
        problem.declare_mutated(settings.mutates)
        attribute_texts.append(assignments(problem.attributes_among_keywords()))
    else:
        problem = ExampleProblem(fn, examples, settings.mutates)
        try:
            with _on_device(device), triton_emulation.ignoring_faults(), watching_interpreter():
                infer(problem, target, reference, {})
        except CannotCheckError as error:
            return conclude(inconclusive(name_of(fn), str(error)), raise_exception)

    choices = Choices(
        settings=settings,
        shape=_as_text(shape),
        attributes=",".join(filter(None, attribute_texts)),
        limits=_as_text(limits),
        values=_as_text(values),
        layout=layout,
        budget=budget,
        quick=quick,
        backward=backward,
        surrogate_gradient=surrogate_gradient,
    )
    with _on_device(device):
        result = _Check(target, problem, choices, given, Caller(sys._getframe(1))).in_each_dtype(wanted, reference)
    return conclude(result, raise_exception)
