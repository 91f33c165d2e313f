"""The two checks, and their result."""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from . import _library as c
from ._arrays import Array, float_type, is_tensor, leaves, like, to_array, widened
from ._kernel import Kernel
from ._subjects import Slot, Subject, outputs_of, subject_of

# torch's gradcheck takes these. Here there is no step or tolerance to set, and only reverse mode is checked.
IGNORED = {"eps", "atol", "rtol", "nondet_tol", "fast_mode", "check_undefined_grad", "check_grad_dtypes", "masked"}
UNCHECKED = {"check_forward_ad", "check_batched_grad", "check_batched_forward_grad"}


@dataclass(frozen=True)
class Result:
    """True only on a pass. `resolution` is the relative error that would just have failed."""

    verdict: str
    resolution: float
    message: str
    tensor: str | None = None
    index: tuple[int, ...] | None = None
    diagnosis: str | None = None

    def __bool__(self) -> bool:
        return self.verdict == "pass"

    def __str__(self) -> str:
        return self.message


class CheckError(AssertionError):
    """A check that did not pass; its `result` says more."""

    def __init__(self, result: Result) -> None:
        super().__init__(result)
        self.result = result


def _result(kernel: Kernel, outcome: c.Outcome, title: str) -> Result:
    verdict, text = c.VERDICTS[outcome.verdict], outcome.message.decode(errors="replace")
    for alias, name in kernel.names.items():
        text = text.replace(alias, name)
    if verdict == "error":
        raise RuntimeError(f"Secant could not check {title}: {text}")
    head = f"{verdict.upper()}  {title}  {kernel.dtype}"
    if verdict != "fail":
        text = text.replace("give the kernel an .op or a .reference", "pass reference=, or use a wider dtype")
        return Result(verdict, outcome.resolution, f"{head}   {text}")
    message = "\n      ".join([head, *text.splitlines()[1:-1]])
    tensor = kernel.names.get(outcome.tensor.decode())
    if outcome.diagnosis == b"nondeterministic" and any(slot.name == tensor for slot in kernel.outputs.values()):
        text = (
            f"{text.splitlines()[1].strip()}: seed the function inside, or put the module in eval(); else it is a race"
        )
        return Result("inconclusive", math.inf, f"INCONCLUSIVE  {title}  {kernel.dtype}   {text}")
    return Result(
        verdict, outcome.resolution, message, tensor, tuple(outcome.index[: outcome.rank]), outcome.diagnosis.decode()
    )


def _run(subject: Subject, title: str, reference: Callable[..., Any] | None, seed: int, thorough: bool) -> Result:
    """Inputs beyond what one signature holds are checked in turns. Without a reference, only what has a gradient
    matters."""
    c.load()
    start = [to_array(slot.tensor).copy() for slot in subject.inputs]
    try:
        named = subject.forward(start)
        slots = [Slot(name, tensor, subject.output_has_gradient(k)) for k, (name, tensor) in enumerate(named)]
        outputs = {k: s for k, s in enumerate(slots) if _counts(s, reference)}
        inputs = [k for k, slot in enumerate(subject.inputs) if _counts(slot, reference)]
        room = c.MAX_TENSORS - len(outputs)
        if not inputs or not outputs:
            return Result(
                "inconclusive",
                math.inf,
                f"INCONCLUSIVE  {title}   it has no {'output' if inputs else 'input'} with elements to check",
            )
        if room < 1:
            raise ValueError(f"{title} has {len(outputs)} outputs, and Secant takes {c.MAX_TENSORS - 1}")
        results = []
        for first in range(0, len(inputs), room):
            kernel = Kernel(subject, start, inputs[first : first + room], outputs, reference)
            results.append(_result(kernel, kernel.check(seed, thorough), title))
            if results[-1].verdict == "fail":
                return results[-1]
        return max(results, key=lambda result: (not result, result.resolution))
    finally:
        subject.restore()


def _counts(slot: Slot, reference: Callable[..., Any] | None) -> bool:
    return math.prod(slot.tensor.shape) > 0 and (slot.has_gradient or reference is not None)


def _arguments(inputs: Any) -> tuple[Any, ...]:
    return tuple(inputs) if isinstance(inputs, (tuple, list)) else (inputs,)


def _title(function: object) -> str:
    owner = getattr(function, "__self__", None)
    return str(getattr(owner if isinstance(owner, type) else function, "__name__", type(function).__name__))


def gradcheck(
    fn: Callable[..., Any],
    inputs: Any,
    raise_exception: bool = True,
    *,
    reference: Callable[..., Any] | None = None,
    vjp: Callable[..., Any] | None = None,
    seed: int = 1,
    thorough: bool = False,
    **torch_options: Any,
) -> Result:
    """Checks the gradient of `fn` at `inputs` by finite differences, and with a float64 `reference` its values too.

    With `raise_exception`, anything but a pass raises CheckError, an AssertionError.
    """
    for name, value in torch_options.items():
        if name not in IGNORED | UNCHECKED and (name, value) != ("check_backward_ad", True):
            raise TypeError(f"gradcheck() does not take {name}={value!r}")
        if name in UNCHECKED and value:
            warnings.warn(f"Secant checks reverse mode only, so {name} is not checked", stacklevel=2)
    subject = subject_of(fn, _arguments(inputs), vjp)
    if not any(slot.has_gradient for slot in subject.inputs):
        raise ValueError("gradcheck needs a tensor of floats among the inputs; in PyTorch, one with requires_grad=True")
    result = _run(subject, _title(fn), reference, seed, thorough)
    if raise_exception and not result:
        raise CheckError(result)
    return result


class _Computed(Subject):
    """Values that are already there, whatever the inputs."""

    def has_gradient(self, tensor: Any) -> bool:
        return False

    def output_has_gradient(self, index: int) -> bool:
        return False

    def forward(self, values: Sequence[Array]) -> list[tuple[str, Any]]:
        return outputs_of(self.actual)

    actual: Any


def _whole_numbers(outputs: Any) -> list[tuple[str, Array]]:
    return [
        (name, to_array(leaf)) for name, leaf in leaves(outputs, "output") if is_tensor(leaf) and not float_type(leaf)
    ]


def assert_close(actual: Any, reference_fn: Callable[..., Any], inputs: Any) -> Result:
    """Raises CheckError unless `actual` is `reference_fn(*inputs)` within what honest rounding is measured to cause.

    The reference gets the inputs in float64.
    """
    arguments, title = _arguments(inputs), _title(reference_fn)
    if any(float_type(leaf) for _, leaf in leaves(arguments, "")):
        subject, reference = _Computed(reference_fn, arguments, None), reference_fn
    else:  # a signature needs an input
        subject, reference = _Computed(reference_fn, (np.ones(1),), None), lambda _: reference_fn(*arguments)
    subject.actual, subject.results = actual, outputs_of(actual)
    result = _run(subject, title, reference, 1, False)
    if result and (wholes := _whole_numbers(actual)):
        wide = [like(widened(to_array(slot.tensor)), slot.tensor) for slot in subject.inputs]
        with subject.in_float64():
            expected = _whole_numbers(subject.widely(reference, wide))
        if len(wholes) != len(expected) or not all(np.array_equal(a[1], b[1]) for a, b in zip(wholes, expected)):
            text = "the outputs that are not floats differ from the reference's, which only a near tie would excuse"
            result = Result("inconclusive", math.inf, f"INCONCLUSIVE  {title}   {text}")
    if not result:
        raise CheckError(result)
    return result
