"""Compares a trace of a candidate with a trusted model, call by call."""

from __future__ import annotations

import dataclasses
import os
import tempfile
from collections.abc import Mapping
from typing import Any, NamedTuple

import torch

from .._functions import Arguments
from .._result import Result, with_lines
from . import conditions
from .interface import SavedCall
from .judge import Judgement, judge_own_code
from .matching import Correspondence, Match
from .nesting import replaced_arguments
from .own_code import OwnCode
from .trace import MOST_NAMED, Trace, joined, listed, shown
from .tracer import RunSettings, trace_run
from .weights import wrong_weights
from .whole_model import judge_whole_model, notes_on_weights


class Comparison(NamedTuple):
    judgements: list[Judgement]  # of the calls, in the order in which they ended
    weights: list[Judgement]  # of those that differ
    matches: list[Match]  # for each of `judgements`
    notes: list[str]
    whole: list[Judgement]  # of the models as wholes, where they do not pass


def _notes_on_structure(matches: list[Match]) -> list[str]:
    compiled = [shown(call.path) for match in matches for call in match.own_calls() if call.is_compiled]
    merged = [call.path for match in matches for call in match.own_calls() if call is not match.own]

    return [
        *listed("could not look into what is compiled", compiled),
        *listed("judged with their parents, for lack of counterparts", merged),
    ]


def compare_traces(
    model: torch.nn.Module,
    trusted: Trace,
    own: Trace,
    mapping: Mapping[str, str | None],
    precision: object,
    seed: int,
    prefix: str = "",
) -> Comparison:
    """`trusted` is a trace of `model`. Reports put `prefix` before the paths of the calls."""
    correspondence = Correspondence(own, trusted, mapping)
    matches = list(correspondence.match().with_descendants())

    with (
        torch.inference_mode(False),
        conditions.leaving_no_mark(model),
        conditions.autocasting(torch.device("cpu"), None),
    ):
        weights = list(wrong_weights(correspondence, seed))
        judgements = [
            judge_own_code(OwnCode(match, model, correspondence), joined(prefix, match.own.path), precision, seed)
            for match in matches
        ]

    notes = [*own.notes, *_notes_on_structure(matches), *notes_on_weights(correspondence)]
    return Comparison(judgements, weights, matches, notes, judge_whole_model(correspondence))


def trace_trusted(
    model: torch.nn.Module, arguments: Arguments, settings: RunSettings, *, as_given: bool = False
) -> Trace:
    return trace_run(model, arguments, settings._replace(autocast=None), as_given=as_given, is_trusted=True)


def _located(judgement: Judgement) -> Result:
    assert judgement.result is not None
    direction = "backward" if judgement.is_backward else "forward"
    return dataclasses.replace(judgement.result, module=judgement.path, op=judgement.kind, direction=direction)


def failures_in(comparison: Comparison) -> list[Judgement]:
    """Returns them from the first that happened. Weights come before any call."""
    judgements = comparison.judgements + comparison.whole
    failed = [each for each in judgements if each.result is not None and each.result.verdict == "fail"]
    return comparison.weights + sorted(failed, key=lambda judgement: judgement.moment)


def _warning_of_stock_sums(comparison: Comparison) -> list[str]:
    sums = [(error, each.path, name) for each in comparison.judgements for name, error in each.stock_sums.items()]
    if not sums:
        return []

    error, path, name = max(sums)
    return [
        f"warning: PyTorch's own kernels sum in 16 bits, and take {len(sums)} gradients of weights past the bound; "
        f"the worst is {name} of {shown(path)}, off by {error:.1e}"
    ]


def _module_notes(comparison: Comparison) -> list[str]:
    notes = [f"{shown(judgement.path)}: {note}" for judgement in comparison.judgements for note in judgement.notes]
    more = [f"and {len(notes) - MOST_NAMED} more such notes"] if len(notes) > MOST_NAMED else []
    return [*comparison.notes, *_warning_of_stock_sums(comparison), *notes[:MOST_NAMED], *more]


def _failure(comparison: Comparison) -> Result:
    first, *further = map(_located, failures_in(comparison))
    heading, newline, rest = first.message.partition("\n")
    message = heading + ("" if first.diagnosis == "weights" else f"   {first.direction}") + newline + rest

    result = dataclasses.replace(first, message=message, further=further)
    return with_lines(result, [*listed("also wrong", [shown(each.module) for each in further]), *comparison.notes])


def result_of(comparison: Comparison, title: str) -> Result:
    """It passes only if every call does."""
    if failures_in(comparison):
        return _failure(comparison)

    if comparison.whole:
        return with_lines(_located(comparison.whole[0]), _module_notes(comparison))

    doubtful = [judgement for judgement in comparison.judgements if not judgement.result]
    if doubtful:
        first = doubtful[0]
        reason = Result("inconclusive", float("inf"), f"INCONCLUSIVE  {first.path or title}   it got a NaN or an Inf")
        result = _located(first if first.result is not None else dataclasses.replace(first, result=reason))
        counts = f"{len(doubtful)} of {len(comparison.judgements)} calls could not be judged, and the others pass"
        return with_lines(result, [counts, *_module_notes(comparison)])

    results = [judgement.result for judgement in comparison.judgements if judgement.result]
    resolutions = sorted(result.resolution for result in results if result.resolution > 0) or [0.0]
    has_backward = any(judgement.backward_error is not None for judgement in comparison.judgements)
    directions = "forward and backward" if has_backward else "forward only"
    calls = "1 call" if len(results) == 1 else f"{len(results)} calls"
    if any(note.startswith("not checked") for each in comparison.judgements for note in each.notes):
        directions += ", but for what is listed below"
    median = resolutions[len(resolutions) // 2]

    passed = Result(
        "pass",
        median,
        f"PASS  {title}   {calls}, {directions}; resolution {median:.0e}, at worst {resolutions[-1]:.0e}",
        worst_resolution=resolutions[-1],
        bound_fraction=max(result.bound_fraction for result in results),
        cases=len(results),
    )
    return with_lines(passed, _module_notes(comparison))


def saved_call_of(match: Match, module: torch.nn.Module, trusted_module: torch.nn.Module) -> SavedCall:
    """Returns all that it takes to make a call again. The trusted module gets the candidate's tensors where it can."""
    own = match.own

    def as_given(place: Any, tensor: torch.Tensor) -> torch.Tensor:
        is_tracked = place in own.inputs and own.inputs[place].requires_grad
        return tracked[id(own.inputs[place])] if is_tracked else tensor

    def for_trusted(place: Any, tensor: torch.Tensor) -> torch.Tensor:
        if place not in match.inputs:
            return tensor
        value = own.inputs[match.inputs[place]]
        return value.tensor.to(tensor.dtype, copy=True).requires_grad_(value.requires_grad)

    assert own.arguments is not None and match.trusted.arguments is not None
    tracked = {id(value): value.tensor.clone().requires_grad_() for value in own.inputs.values() if value.requires_grad}
    upstream = {value: place.name for place, value in reversed(own.outputs.items()) if value.gradient is not None}
    gradients = {name: value.gradient for value, name in upstream.items()}
    has_cut_the_graph = not gradients and bool(tracked or own.parameter_gradients)
    return SavedCall(
        arguments=replaced_arguments(module, own.arguments, as_given),
        trusted_arguments=replaced_arguments(trusted_module, match.trusted.arguments, for_trusted),
        upstream=None if has_cut_the_graph else gradients,
        autocast=own.autocast,
    )


def save_to(content: Any, path: str | os.PathLike[str] | None, prefix: str) -> str:
    """Saves with torch.save, and returns the path. With None it is a new temporary file."""
    if path is None:
        descriptor, path = tempfile.mkstemp(prefix=prefix, suffix=".pt")
        os.close(descriptor)
    torch.save(content, path)
    return os.fspath(path)


def compare_call(
    module: torch.nn.Module, trusted: torch.nn.Module, call: SavedCall, precision: object, seed: int, prefix: str = ""
) -> Comparison:
    """Makes a saved call again. `prefix` is the path of the module in its model."""
    autocast = getattr(torch, call.autocast) if call.autocast else None
    settings = RunSettings(backward=call.upstream != {}, upstream=call.upstream, autocast=autocast, seed=seed)

    own = trace_run(module, call.arguments, settings, as_given=True)
    trusted_trace = trace_trusted(trusted, call.trusted_arguments, settings, as_given=True)

    # Inside a model, a module may well lack an output that its caller does not use.
    return compare_traces(trusted, trusted_trace, own, {}, precision, seed, prefix)._replace(whole=[])


def arguments_in(record: Trace) -> Arguments:
    """Returns the arguments of a recorded run, which has only those that are tensors."""
    inputs = record.root.inputs
    nested = [place.name for place in inputs if "." in place.name]
    if nested:
        raise ValueError(f"the recorded run had the nested argument {nested[0]}, so give compare() its inputs")

    unnamed = [value.tensor for place, value in inputs.items() if place.name == f"input{place.position}"]
    named = {place.name: value.tensor for place, value in inputs.items() if place.name != f"input{place.position}"}
    return Arguments(tuple(unnamed), named)
