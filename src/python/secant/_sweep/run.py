"""Has the library sweep one function in one dtype."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import re
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .. import _library as libsecant
from .. import _triton_emulation as triton_emulation
from .._arrays import ARRAY_DTYPES, HELD_AS_BITS, SIXTEEN_BITS, secant_dtype
from .._callbacks import CallbackGuard
from .._emulator import GPU_NAME
from .._functions import name_of
from .._jax_reference import float64_enabled
from .._reference import Reference
from .._references import ReferenceChoice, reference_for
from .._tf32 import without_tf32
from .._torch_modules import borrowed, departs_from_derivative, may_hold_copies, module_of, named_tensors
from .._triton import watching_interpreter
from .advice import advice_on
from .choices import Choices
from .gradients import GradientPlan
from .kernel import SweptKernel, served
from .parameters import parameters_to_draw
from .problem import Problem
from .subjects import Target, swept_subject
from .trial import Trial, TrialEnded, try_out

# The seconds that a sweep takes with no budget. Triton's interpreter needs milliseconds for each row, and its
# compiler a second for each specialisation.
USUAL_SECONDS = 7
INTERPRETED_SECONDS = 35
THOROUGH_FACTOR = 10

# The search for a case that the function serves ends after about so many seconds.
TRIAL_SECONDS = 2

# After 8 recompilations PyTorch would go on uncompiled, and the sweep would not be checking the compiled code.
RECOMPILE_LIMITS = ("recompile_limit", "accumulated_recompile_limit", "cache_size_limit")
MOST_RECOMPILATIONS = 10000


@dataclass
class Outcome:
    """What the library found, and what the adapter has to add."""

    found: libsecant.Result
    names: list[str]  # of the tensors of the signature
    further: list[libsecant.Result] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)  # on what was not checked
    notes: list[str] = field(default_factory=list)
    doubt: str | None = None  # why a pass would be inconclusive
    is_random: bool = False
    is_interpreted: bool = False
    has_backward: bool = False


def assignments(values: Mapping[str, Any]) -> str:
    """Returns a text such as "n=3,causal=0|1". A list stands for several values."""

    def text(value: Any) -> str:
        choices = value if isinstance(value, (list, tuple)) else [value]
        return "|".join(str(int(choice) if isinstance(choice, bool) else choice) for choice in choices)

    return ",".join(f"{name}={text(value)}" for name, value in values.items())


def framework_dtype_name(dtype: str) -> str:
    """Returns what the frameworks call one of Secant's dtypes."""
    return HELD_AS_BITS.get(ARRAY_DTYPES[dtype], ARRAY_DTYPES[dtype].name)


@contextlib.contextmanager
def _framework_set_for(target: Target, dtype: str) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        if target.framework == "jax" and dtype == "f64":
            stack.enter_context(float64_enabled())

        if target.framework == "torch" and "torch._dynamo" in sys.modules:
            config = sys.modules["torch._dynamo"].config
            limits = {name: MOST_RECOMPILATIONS for name in RECOMPILE_LIMITS if hasattr(config, name)}
            stack.enter_context(config.patch(limits))

        # The checker moves inputs to where they may overflow or give NaN, and judges that for itself.
        stack.enter_context(np.errstate(all="ignore"))
        yield


def module_in_dtype(module: Any, dtype: str) -> contextlib.AbstractContextManager[None]:
    """Lends a module to a check. If it has no tensor in the check's dtype, its narrowest ones are converted to that."""
    own_dtypes = {secant_dtype(tensor) for tensor in named_tensors(module).values()}
    narrowest = next((name for name in reversed(libsecant.DTYPES) if name in own_dtypes), None)
    converted = None if dtype in own_dtypes else narrowest

    def dtype_for(tensor: Any) -> Any:
        is_converted = converted and tensor.is_floating_point() and secant_dtype(tensor) == converted
        return getattr(sys.modules["torch"], framework_dtype_name(dtype)) if is_converted else tensor.dtype

    return borrowed(module, dtype_for)


class _Sweep:
    """The descriptor and the options of one check, as they follow from the trial."""

    def __init__(
        self, target: Target, problem: Problem, dtype: str, reference: ReferenceChoice | None, choices: Choices
    ) -> None:
        self.target = target
        self.problem = problem
        self.dtype = dtype
        self.choice = reference
        self.choices = choices

        module = None if problem.op else module_of(target.function)
        room = libsecant.MAX_TENSORS - len(problem.input_names) - len(problem.output_names)
        self.parameters, self.notes = parameters_to_draw(module, reference and module_of(reference.function), room)
        self.subject = swept_subject(target, problem, self.parameters)
        self.names = self.subject.input_names + problem.output_names
        self.gradients = GradientPlan(self.subject, choices)

    def run(self) -> Outcome:
        emulation = triton_emulation.current()
        if emulation is None:
            return self._run(is_emulated=False)

        launches_before = emulation.launches
        outcome = self._run(is_emulated=True)
        if emulation.launches == launches_before:
            outcome.doubt = triton_emulation.NOTHING_EMULATED
        else:
            outcome.notes.insert(0, f"ran on: {GPU_NAME}")

        if emulation.coarse_instruction and libsecant.decoded(outcome.found.diagnosis) == "precision":
            outcome.notes.append(emulation.coarse_instruction)
        return outcome

    def _run(self, is_emulated: bool) -> Outcome:
        with watching_interpreter() as launches:
            trial = self.trial()
            if isinstance(trial, libsecant.Result):
                advice = advice_on(libsecant.decoded(trial.declined), self.target.device)
                return Outcome(trial, self.names, notes=[advice] if advice else [])

            reference = self._reference(trial)
            self.gradients.settle(trial, reference)
            outcome = self._sweep(reference, is_interpreted=is_emulated or launches.count > 0)

        outcome.remarks = self.gradients.remarks + self._remarks_on_outputs(trial)
        note = reference.note() if reference else None
        outcome.notes = self.notes + ([note] if note else [])
        if outcome.found.verdict == libsecant.Verdict.FAIL:
            outcome.notes += self._hints_for_failure()

        outcome.doubt = self.gradients.doubt
        outcome.has_backward = self.gradients.has_backward
        outcome.is_interpreted = is_emulated or launches.count > 0
        outcome.is_random = trial.is_random
        return outcome

    def _remarks_on_outputs(self, trial: Trial) -> list[str]:
        unchecked = [f"what it writes to {name}" for name in self.problem.unchecked_writes()]
        if trial.unchecked_outputs:
            unchecked.append(f"{trial.unchecked_outputs} more of its outputs")
        return [f"not checked: {part}" for part in unchecked]

    def trial(self) -> Trial | libsecant.Result:
        """Returns the trial, or the library's result if the function serves no case."""
        guard = CallbackGuard()
        forward = served(functools.partial(try_out, self.subject, self.choices.may_lack_backward))
        descriptor = self._descriptor(guard.wrap(forward), guard.wrap(lambda call: libsecant.UNSUPPORTED))

        options = self._options(guard)
        options.quick = True
        options.time_limit = TRIAL_SECONDS
        try:
            return self._call_library(guard, descriptor, options)
        except TrialEnded as ended:
            return ended.trial

    def _reference(self, trial: Trial) -> Reference | None:
        if self.choice is None:
            return None

        reference = reference_for(self.subject, self.choice)
        with contextlib.suppress(Exception):
            reference.try_out(trial.values)
        return reference

    def _hints_for_failure(self) -> list[str]:
        """Returns what about a module could explain a failure that is no fault of its arithmetic."""
        module = self.subject.module
        hints = []
        if self.parameters and may_hold_copies(module):
            hints.append("parameters are drawn afresh and written in place, so a copy made in __init__ is out of date")
        if self.choice is None and departs_from_derivative(module):
            hints.append(
                "an embedding's padding_idx makes its gradient no derivative, so pass the module as reference="
            )
        return hints

    def _sweep(self, reference: Reference | None, is_interpreted: bool) -> Outcome:
        guard = CallbackGuard()
        kernel = SweptKernel(self.subject, reference, self.dtype)
        descriptor = self._descriptor(guard.wrap(served(kernel.forward)), guard.wrap(served(kernel.backward)))

        if reference is not None:
            reference.has_backward = reference.has_backward and self.gradients.has_backward
            descriptor.reference = guard.wrap(served(kernel.reference_forward))
            if reference.has_backward:
                descriptor.reference_backward = guard.wrap(served(kernel.reference_backward))
            if self.choices.surrogate_gradient or departs_from_derivative(module_of(reference.function)):
                descriptor.flags |= libsecant.SURROGATE_GRADIENT
            if reference.imitates_rounding:
                descriptor.flags |= libsecant.IMITATES_ROUNDING

        further = []
        options = self._options(guard)
        options.on_further_fault = libsecant.FaultListener(
            lambda _, fault: further.append(libsecant.Result.from_buffer_copy(fault.contents))
        )
        options.values = libsecant.encoded(self.choices.values)
        options.layout = libsecant.encoded(self.choices.layout)
        options.budget = self.choices.budget or 0
        options.time_limit = self._time_limit(is_interpreted)
        return Outcome(self._call_library(guard, descriptor, options), self.names, further)

    def _time_limit(self, is_interpreted: bool) -> float:
        seconds = INTERPRETED_SECONDS if is_interpreted else USUAL_SECONDS
        return self.choices.budget or seconds * (THOROUGH_FACTOR if self.choices.settings.thorough else 1)

    def _descriptor(self, forward: Any, backward: Any) -> libsecant.Kernel:
        """Returns the secant_kernel. No framework promises the order of its sums, so it is nondeterministic."""
        problem = self.problem
        parameters = [parameter.declaration(position) for position, parameter in enumerate(self.parameters)]
        descriptor = libsecant.Kernel(
            signature=libsecant.encoded(problem.signature(parameters, self.gradients.constants)),
            op=libsecant.encoded(problem.op),
            dtype=libsecant.DTYPES[self.dtype],
            forward=forward,
            flags=libsecant.NONDETERMINISTIC | libsecant.DECLINES,
            attributes=libsecant.encoded(self.choices.attributes),
            limits=libsecant.encoded(", ".join(filter(None, [*problem.limits, self.choices.limits]))),
            precision=libsecant.encoded(self.choices.settings.precision),
            mutates=libsecant.encoded(", ".join(problem.mutates)),
        )

        if self.gradients.has_backward:
            descriptor.backward = backward
        if self.subject.has_layouts:
            descriptor.flags |= libsecant.STRIDED | libsecant.UNALIGNED | libsecant.VIEWS
        return descriptor

    def _options(self, guard: CallbackGuard) -> libsecant.Options:
        title = f"{name_of(self.target.function)}  {self.dtype}"
        names = [libsecant.encoded(name) for name in self.names] + [None] * libsecant.MAX_TENSORS
        return libsecant.Options(
            shape=libsecant.encoded(self.choices.shape),
            example=libsecant.encoded(assignments(self.problem.example)),
            thorough=self.choices.settings.thorough,
            seed=self.choices.settings.seed,
            quick=self.choices.quick,
            names=(ctypes.c_char_p * len(names))(*names),
            on_case=guard.wrap_listener(functools.partial(self.target.observer.start_case, title)),
        )

    def _call_library(
        self, guard: CallbackGuard, descriptor: libsecant.Kernel, options: libsecant.Options
    ) -> libsecant.Result:
        with guard.raising_afterwards(), without_tf32(self.choices.settings.precision):
            found = libsecant.check(descriptor, options)

        if found.verdict == libsecant.Verdict.ERROR:
            message = re.sub(r"^--(\w+) ", r"\1= ", libsecant.decoded(found.message))
            raise ValueError(f"Secant cannot check {name_of(self.target.function)}: {message}")
        return found


def sweep(target: Target, problem: Problem, dtype: str, reference: ReferenceChoice | None, choices: Choices) -> Outcome:
    """Checks a function, and leaves its module as it was. It may raise CannotCheckError."""
    try:
        with _framework_set_for(target, dtype), module_in_dtype(module_of(target.function), dtype):
            return _Sweep(target, problem, dtype, reference, choices).run()
    finally:
        target.observer.finish()


def runs_in(target: Target, problem: Problem, dtype: str, choices: Choices) -> bool:
    """Returns whether a function serves some case in a wide dtype, with no 16-bit tensor inside or out."""
    with _framework_set_for(target, dtype), module_in_dtype(module_of(target.function), dtype), watching_interpreter():
        attempt = _Sweep(target, problem, dtype, None, choices)
        has_run = isinstance(attempt.trial(), Trial) and not attempt.subject.arena.has_seen_16_bits
        return has_run and not any(secant_dtype(output) in SIXTEEN_BITS for output in attempt.subject.latest_outputs)
