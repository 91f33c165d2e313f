"""secant.compare, secant.record, secant.watch and secant.load_call."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import math
import os
import pickle
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Union

from .. import _library as libsecant
from .._arrays import is_torch_module
from .._functions import Arguments, name_of
from .._result import Result, with_lines
from .._settings import conclude, test_run
from .._sweep.replay import Caller

if TYPE_CHECKING:
    from .comparison import Comparison

__tracebackhide__ = True

FilePath = Union[str, "os.PathLike[str]"]


class SavedCall(NamedTuple):
    """One call of a module, which `secant.check` takes in place of a signature."""

    arguments: Arguments
    trusted_arguments: Arguments
    upstream: dict[str, Any] | None  # by the output's name; None for random ones
    autocast: str | None


def load_call(path: FilePath) -> SavedCall:
    """Reads a call that `compare` or `watch` saved. It is a pickle, so read only those that you made yourself."""
    import torch

    return SavedCall(**torch.load(path, weights_only=False))


def _require_module(value: Any, what: str) -> None:
    libsecant.load()
    if not is_torch_module(value):
        raise TypeError(f"{what} must be a torch.nn.Module, not {type(value).__name__}")


def check_saved_call(module: Any, call: SavedCall, reference: Any, precision: Any, seed: int | None) -> Result:
    """Does the work of `secant.check` for a saved call."""
    from .comparison import compare_call, result_of

    _require_module(module, "what a saved call is checked with")
    _require_module(reference, "reference=")
    comparison = compare_call(module, reference, call, precision, test_run.seed if seed is None else seed)
    return result_of(comparison, name_of(module))


def _with_replay(
    result: Result, comparison: Comparison, models: dict[str, Any], save: FilePath | None, caller: Caller
) -> Result:
    """Saves the first wrong call, and adds the line that makes it again."""
    from .comparison import failures_in, save_to, saved_call_of

    first = failures_in(comparison)[0]
    match = next(
        (match for match, judgement in zip(comparison.matches, comparison.judgements) if judgement is first), None
    )
    if match is None:
        return result

    paths = {"candidate": match.own.path, "trusted": match.trusted.path}
    call = saved_call_of(match, *(models[role].get_submodule(path) for role, path in paths.items()))
    try:
        saved = save_to(call._asdict(), save, "secant-call-")
    except (OSError, RuntimeError, TypeError, AttributeError, pickle.PicklingError) as error:
        return with_lines(result, [f"the call could not be saved: {error}"])

    own, trusted = (
        f"{caller.variable_for(models[role]) or role}.get_submodule({path!r})" for role, path in paths.items()
    )
    replay = f"secant.check({own}, secant.load_call({saved!r}), reference={trusted})"
    return with_lines(dataclasses.replace(result, saved=saved, replay=replay), [f"replay: {replay}"])


def compare(
    trusted: Any,
    candidate: Any,
    inputs: Any = (),
    *,
    kwargs: Mapping[str, Any] | None = None,
    mapping: Mapping[str, str | None] | None = None,
    autocast: Any = None,
    precision: Any = None,
    backward: bool = True,
    loss: Callable[[Any], Any] | None = None,
    seed: int | None = None,
    save: FilePath | None = None,
    html: FilePath | None = None,
    print_table: bool = True,
    raise_exception: bool = True,
) -> Result:
    """Judges each module of `candidate` on its own, on the inputs that it got, against `trusted` in float64.

    Args:
        trusted: The model that is taken to be right.
        candidate: The same on another device or back end, in another dtype, patched or compiled; or a record's path.
        inputs: A tuple of the models' arguments, a single one, or a mapping of keywords. A record has its own.
        kwargs: Further keyword arguments.
        mapping: From paths in the candidate to those in the trusted model, where they differ; or to None for a module
            that is to be judged with its parent.
        autocast: The dtype of an autocast for the candidate. One that is on at the call counts too, for it alone.
        precision: The narrowest arithmetic inside the candidate's modules, where no dtype shows it, as "tf32".
        backward: Whether to check the gradients too.
        loss: Turns the candidate's output into a number. Without it, each output gets a random upstream gradient.
        seed: The seed of those. It is 1, unless pytest was given another.
        save: The file for the first wrong call. It is a new temporary one by default.
        html: A file for a page with the table and plots of it.
        print_table: Whether to print each call's error and share of the bound.
        raise_exception: Whether any verdict but a pass raises CheckError.
    """
    from . import conditions, table
    from .comparison import arguments_in, compare_traces, result_of, trace_trusted
    from .nesting import call_arguments
    from .record_file import read_record
    from .tracer import RunSettings, trace_run

    _require_module(trusted, "the trusted model")
    seed = test_run.seed if seed is None else seed
    settings = RunSettings(backward=backward, loss=loss, seed=seed)
    arguments = call_arguments(inputs, kwargs)

    is_record = isinstance(candidate, (str, os.PathLike))
    if is_record:
        own = read_record(candidate)
        arguments = arguments if arguments.positional or arguments.keywords else arguments_in(own)
    else:
        _require_module(candidate, "the candidate")
        autocast = autocast or conditions.autocast_dtype(conditions.device_of(candidate))
        own = trace_run(candidate, arguments, settings._replace(autocast=autocast))

    comparison = compare_traces(
        trusted, trace_trusted(trusted, arguments, settings), own, mapping or {}, precision, seed
    )
    result = result_of(comparison, own.root.kind)
    if result.verdict == "fail" and not is_record:
        models = {"candidate": candidate, "trusted": trusted}
        result = _with_replay(result, comparison, models, save, Caller(sys._getframe(1)))

    result = dataclasses.replace(result, table=table.as_text(comparison.judgements))
    if print_table:
        print(result.table, result.message, sep="\n")
    if html is not None:
        Path(html).write_text(table.as_page(comparison.judgements, result.message), encoding="utf-8")
    return conclude(result, raise_exception)


def record(
    path: FilePath,
    model: Any,
    inputs: Any = (),
    *,
    kwargs: Mapping[str, Any] | None = None,
    autocast: Any = None,
    backward: bool = True,
    loss: Callable[[Any], Any] | None = None,
    seed: int | None = None,
    raise_exception: bool = True,
) -> Result:
    """Runs a model, and writes its weights and each module's inputs, outputs and gradients to an HDF5 file.

    It runs the model three more times, to see how far rounding moves each tensor. The arguments are as for `compare`.
    The result passes once the file is written, whatever is in it.
    """
    from . import conditions
    from .nesting import call_arguments
    from .noise import measure_noise
    from .record_file import write_record
    from .tracer import RunSettings, trace_run

    _require_module(model, "the model")
    autocast = autocast or conditions.autocast_dtype(conditions.device_of(model))
    settings = RunSettings(
        backward=backward, loss=loss, autocast=autocast, seed=test_run.seed if seed is None else seed
    )
    arguments = call_arguments(inputs, kwargs)

    trace = trace_run(model, arguments, settings)
    write_record(path, trace, measure_noise(model, arguments, settings, trace))

    calls = len(list(trace.root.with_descendants()))
    message = f"recorded {calls} calls of {trace.root.kind} in {os.fspath(path)}; none was judged"
    result = Result("pass", math.inf, message, cases=calls, saved=os.fspath(path))
    return conclude(with_lines(result, trace.notes), raise_exception)


@dataclasses.dataclass
class Watch:
    """What `with secant.watch(model) as watch` gives. Its `result` is set at the first failure, or at the end."""

    result: Result | None = None


@contextlib.contextmanager
def watch(
    model: Any,
    *,
    verify: str | type | Sequence[str | type] = (),
    reference: Any = None,
    every: int = 100,
    save: FilePath | None = None,
    raise_exception: bool = True,
) -> Iterator[Watch]:
    """Around a training loop: raises CheckError at the first NaN or Inf, forward, backward or in an optimiser's step.

    Args:
        model: The model that is trained.
        verify: Modules whose first and every `every`-th call are also verified: classes, or globs of paths.
        reference: A model with the same paths, whose code is trusted. By default, their own code runs in float64.
        every: The calls of a module from one verification to the next.
        save: The file for the inputs of the operation that fails. It is a new temporary one by default.
        raise_exception: Whether a failure raises. Otherwise it is only kept as the `result`, and watching ends.
    """
    from .conditions import intercepting
    from .probes import RangeProbe, Verifier, chosen_modules
    from .watcher import Watcher

    _require_module(model, "the model")
    if every < 1:
        raise ValueError(f"every= takes a whole number from 1 up, not {every!r}")

    outcome = Watch()
    watcher = Watcher(model, save, functools.partial(setattr, outcome, "result"), raise_exception=raise_exception)
    verifier = Verifier(model if reference is None else reference, every, watcher.fail, watcher.aside)

    with contextlib.ExitStack() as changes:
        for path, module in chosen_modules(model, [verify] if isinstance(verify, (str, type)) else verify).items():
            changes.enter_context(intercepting(module, functools.partial(verifier.around_call, path, module)))
        changes.enter_context(watcher.watching(RangeProbe(model).around_call))
        yield outcome

    if outcome.result is None:
        outcome.result = watcher.result_without_failure(verifier.verified)
