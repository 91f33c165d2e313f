"""What no single call shows: whether the two models take, give and train the same things at all."""

from __future__ import annotations

import collections
import math
from collections.abc import Iterator

import torch

from .._result import Result, inconclusive, with_lines
from .judge import Judgement
from .matching import Correspondence, paired_places
from .trace import WITHOUT_DROPOUT, Trace, Value, listed, shown


def _is_among(value: Value, others: list[Value]) -> bool:
    """A wrapper may cast a tensor."""
    tensor = value.tensor
    return any(other.tensor.shape == tensor.shape and other.tensor.to(tensor.dtype).equal(tensor) for other in others)


def _wrapper_changes_data(traces: Correspondence) -> bool:
    outer, inner = traces.own.root, traces.root
    if outer is inner:
        return False

    passes_inputs_on = all(_is_among(value, [*outer.inputs.values()]) for value in inner.inputs.values())
    passes_outputs_on = all(_is_among(value, [*inner.outputs.values()]) for value in outer.outputs.values())
    return not (passes_inputs_on and passes_outputs_on)


def _described(tensor: torch.Tensor) -> str:
    return f"{'floats' if tensor.is_floating_point() else 'integers'} of shape {list(tensor.shape)}"


def _wrong_outputs(traces: Correspondence, title: str) -> Iterator[Result]:
    own, trusted = traces.root.outputs, traces.trusted.root.outputs
    pairs = paired_places(own, trusted)
    for place, value in trusted.items():
        got = _described(own[pairs[place]].tensor) if place in pairs else "nothing"
        if got != _described(value.tensor):
            failure = Result("fail", math.inf, f"FAIL  {title}", tensor=place.name, diagnosis="shape")
            yield with_lines(failure, [f"{place.name} should be {_described(value.tensor)}, and is {got}"])


def _doubts(traces: Correspondence) -> Iterator[str]:
    if _wrapper_changes_data(traces):
        yield f"the code round {traces.root.path} changes its inputs or outputs, and has no counterpart"

    has_dropout = [WITHOUT_DROPOUT in trace.notes for trace in (traces.own, traces.trusted)]
    if has_dropout[0] != has_dropout[1]:
        yield f"only the {'candidate' if has_dropout[0] else 'trusted model'} has dropout; is one of them in eval()?"

    outputs = traces.root.outputs
    paired = {outputs[place] for place in paired_places(outputs, traces.trusted.root.outputs).values()}
    for place, value in outputs.items():
        if value not in paired and value.gradient is not None:
            yield f"{place.name} has no counterpart, so the gradients cannot be judged; leave it out of a loss="


def judge_whole_model(traces: Correspondence) -> list[Judgement]:
    """Returns a judgement for each way in which the models cannot be the same, or cannot be told to be."""
    root = traces.root
    title = f"{shown(root.path)} ({root.kind})"
    results = [*_wrong_outputs(traces, title), *(inconclusive(title, doubt) for doubt in _doubts(traces))]

    ended = max((value.moment for value in root.outputs.values()), default=0)
    return [Judgement(root.path, root.kind, result, moment=ended + 1) for result in results]


def _tied_names(trace: Trace) -> set[str]:
    uses = collections.Counter(tensor.data_ptr() for tensor in trace.parameters.values())
    return {name for name, tensor in trace.parameters.items() if uses[tensor.data_ptr()] > 1}


def notes_on_weights(traces: Correspondence) -> list[str]:
    """Says which weights the comparison has left out, or which would be trained otherwise."""
    own_names = {trusted: own for trusted, own in traces.weights.items() if own in traces.own.parameters}
    unpaired = [name for name in traces.own.parameters if name not in own_names.values()]

    tied, tied_in_trusted = _tied_names(traces.own), _tied_names(traces.trusted)
    tied_in_one = [own for trusted, own in own_names.items() if (own in tied) != (trusted in tied_in_trusted)]

    trained, trained_in_trusted = (
        {name for call in trace.root.with_descendants() for name in call.parameter_gradients}
        for trace in (traces.own, traces.trusted)
    )
    frozen = [own for trusted, own in own_names.items() if trusted in trained_in_trusted and own not in trained | tied]

    return [
        *listed("not compared, for lack of counterparts", unpaired),
        *listed("tied in only one of the models", sorted(tied_in_one)),
        *listed("not trained in the candidate", sorted(frozen) if trained else []),
    ]
