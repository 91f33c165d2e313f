"""Decides which gradients a sweep checks, from what the user asked for and what the trial has shown."""

from __future__ import annotations

import numpy as np

from .._reference import Reference
from .._vjp_subject import NEEDS_VJP
from .choices import Choices
from .subjects import SweptSubject
from .trial import Trial


def _lost_gradients(trial: Trial, reference: Reference | None) -> list[int]:
    """Returns the inputs to which the backward pass gave no gradient, though the reference's does."""
    if reference is None or not reference.has_backward or not trial.unreached:
        return []

    reference.forward(trial.values)
    gradients = reference.backward([np.ones(tuple(output.shape)) for output in reference.latest_outputs])
    return [index for index in sorted(trial.unreached) if gradients[index] is not None]


class GradientPlan:
    """Until it is settled, it has every gradient that the function might give."""

    def __init__(self, subject: SweptSubject, choices: Choices) -> None:
        self.subject = subject
        self.problem = subject.problem
        self.choices = choices

        # The built-in ops that work in place are optimisers and the like, which have no gradient.
        is_update = self.problem.op is not None and bool(self.problem.updated_in_place)
        self.has_backward = not is_update if choices.backward is None else choices.backward

        self.constants: set[int] = set()  # the inputs that turned out to have no gradient
        self.remarks: list[str] = []  # on what is not checked
        self.doubt: str | None = None  # why a pass would be inconclusive

    def settle(self, trial: Trial, reference: Reference | None) -> None:
        """Tells the subject which of its inputs' gradients are checked."""
        lost = _lost_gradients(trial, reference)
        self._settle_backward(trial, lost)
        if self.has_backward and not self.problem.declares_gradients and not self.choices.backward:
            self._settle_constants(trial, lost)

        has_gradient = [
            self.has_backward and trial.has_upstream and operand.has_gradient and index not in self.constants
            for index, operand in enumerate(self.subject.inputs)
        ]
        self.subject.describe_inputs(trial.values, has_gradient)
        self.has_backward = any(has_gradient)

    def _settle_backward(self, trial: Trial, lost: list[int]) -> None:
        """Decides whether there is a backward pass to check. One that is demanded and missing gives zeros."""
        why_none = trial.why_no_backward
        if why_none is None and self.choices.may_lack_backward and lost:
            why_none = "autograd does not reach all its inputs and parameters"

        is_demanded = self.choices.backward or self.problem.demands_gradient
        if why_none and is_demanded and self.subject.target.framework == "numpy":
            raise TypeError(NEEDS_VJP)

        if not self.has_backward or (why_none and not is_demanded):
            self.has_backward = False
            self.remarks.append(f"forward only, since {why_none}" if why_none else "forward only")

    def _settle_constants(self, trial: Trial, lost: list[int]) -> None:
        """Takes the inputs that autograd misses to have no gradient, as the user has not said which have one."""
        names = self.problem.input_names
        self.constants = {index for index in trial.unreached if index < len(names)}
        self.remarks += [f"not checked: {names[index]} has no gradient" for index in sorted(self.constants)]

        in_doubt = ", ".join(names[index] for index in lost if index in self.constants)
        if in_doubt:
            self.doubt = (
                f"it gives no gradient to {in_doubt}, and the reference does; set requires_grad on just those examples"
                " that are to have one"
            )
