"""One call of the function before the sweep, to find out what it can do."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from .. import _library as libsecant
from .._arrays import Array, can_have_gradient, to_array
from .._faults import DeclinedError, described
from . import calls
from .kernel import declining
from .subjects import SweptSubject


@dataclass
class Trial:
    """What a call at the first shape that the function served has shown."""

    values: list[Array]
    why_no_backward: str | None = None
    unreached: set[int] = field(default_factory=set)  # the inputs to which the backward pass gave no gradient
    has_upstream: bool = False  # some output of the signature takes a gradient
    is_random: bool = False
    unchecked_outputs: int = 0  # that it returned beside those of the signature


class TrialEnded(BaseException):
    """Stops the library, which has found a shape that the function serves."""

    def __init__(self, trial: Trial) -> None:
        self.trial = trial


def _forward_alone(subject: SweptSubject, values: list[Array], error: Exception) -> str:
    """Code such as `x.numpy()` works only on tensors that autograd does not track."""
    subject.describe_inputs(values, [False] * len(values))
    declining(subject.forward, values)
    return f"with gradients it raised {described(error)}"


def _says_there_is_no_backward(error: Exception) -> bool:
    """PyTorch raises a RuntimeError for a custom op that has no backward pass registered."""
    return isinstance(error, NotImplementedError) or "no autograd formula" in str(error)


def _try_backward(subject: SweptSubject, trial: Trial, may_lack_backward: bool) -> None:
    def upstream_for(k: int, output: Any) -> Any:
        return subject.arena.lend(f"upstream gradient {k}", to_array(output).copy(), output)

    upstream = [
        upstream_for(k, out) if can_have_gradient(out) else None for k, out in enumerate(subject.latest_outputs)
    ]
    try:
        gradients = subject.backward(upstream)
    except Exception as error:
        if not may_lack_backward and not _says_there_is_no_backward(error):
            raise DeclinedError(f"ran, and backward raised {described(error)}") from error
        trial.why_no_backward = f"backward raised {described(error)}"
        return

    trial.unreached = {k for k, operand in enumerate(subject.inputs) if operand.has_gradient and gradients[k] is None}


def try_out(subject: SweptSubject, may_lack_backward: bool, call: libsecant.Call) -> None:
    """Stands in for a kernel's forward pass. It declines a case, or else raises TrialEnded."""
    values = [array.copy() for array in calls.input_arrays(call)]
    has_gradient = [bool(call.din[k].data) for k in range(call.inputs)]
    subject.sizes = calls.sizes_of(call)
    subject.describe_inputs(values, has_gradient)

    trial = Trial(values)
    random_state = subject.random_state()
    try:
        subject.forward(values)
    except Exception as error:
        if not any(has_gradient):
            raise DeclinedError(f"raised {described(error)}") from error
        trial.why_no_backward = _forward_alone(subject, values, error)

    trial.is_random = subject.random_state() != random_state
    returned_count = len(subject.latest_outputs) + len(subject.latest_integers)
    trial.unchecked_outputs = max(0, returned_count - call.outputs)

    trial.has_upstream = any(call.dout[k].data for k in range(call.outputs))
    if any(has_gradient) and trial.has_upstream and trial.why_no_backward is None:
        trial.why_no_backward = subject.why_no_backward()
        if trial.why_no_backward is None:
            _try_backward(subject, trial, may_lack_backward)

    subject.describe_inputs(values, has_gradient)
    raise TrialEnded(trial)
