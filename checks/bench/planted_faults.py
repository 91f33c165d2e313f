"""What operators.py and gradients.py share: planting a fault in a gradient, and counting which checkers catch it."""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from common import import_binding, print_table
from torch.utils._pytree import tree_leaves

secant = import_binding()

Function = Callable[..., Any]
Inputs = tuple[torch.Tensor, ...]

FACTOR_OF_FAULT = {"zero": 0, "doubled": 2, "1% off": 1.01}
FAULTS = (*FACTOR_OF_FAULT, "last row lost", "one element lost")
NO_FAULT = ""

# A fault that changes the gradient by less than this many rounding errors is not planted.
LEAST_ROUNDINGS = 100

# The verdict on a fault that was not planted, because the checker did not pass the case without it.
NOT_TRIED = "not tried"

SECANT_GRADCHECK = "Secant"
SLOW_GRADCHECK = "gradcheck, slow"
FAST_GRADCHECK = "gradcheck, fast"


def apply_fault(gradient: Any, fault: str, lost_position: float) -> Any:
    """Returns a gradient of PyTorch or of JAX with a fault. `lost_position`, from 0 to 1, picks a lost element."""
    if fault in FACTOR_OF_FAULT:
        return gradient * FACTOR_OF_FAULT[fault]

    mask = torch.ones(tuple(gradient.shape), dtype=torch.int8)
    if fault == "last row lost":
        torch.atleast_1d(mask)[-1] = 0  # type: ignore[no-untyped-call]
    else:
        mask.view(-1)[int(lost_position * mask.numel())] = 0
    return gradient * (mask if isinstance(gradient, torch.Tensor) else mask.numpy())


class FaultyIdentity(torch.autograd.Function):
    """The identity, with a fault in its backward."""

    @staticmethod
    def forward(ctx: Any, x: torch.Tensor, fault: str, lost_position: float) -> torch.Tensor:
        ctx.fault = fault
        ctx.lost_position = lost_position
        return x.view_as(x)

    @staticmethod
    def backward(ctx: Any, *gradients: Any) -> Any:
        return apply_fault(gradients[0].to_dense(), ctx.fault, ctx.lost_position), None, None


class Case(NamedTuple):
    """A function of PyTorch tensors with its inputs, and the place where faults are planted."""

    name: str
    function: Function
    inputs: Inputs
    faulty_input: int  # the index of the input whose gradient gets the faults
    lost_position: float  # as for apply_fault

    def with_fault(self, fault: str) -> Function:
        """Returns the function with a fault in its gradient, or as it is for NO_FAULT."""
        if fault == NO_FAULT:
            return self.function

        def faulty_function(*inputs: torch.Tensor) -> Any:
            plant: Function = FaultyIdentity.apply
            planted = list(inputs)
            planted[self.faulty_input] = plant(inputs[self.faulty_input], fault, self.lost_position)
            return self.function(*planted)

        return faulty_function

    def random_gradient(self) -> torch.Tensor | None:
        """Returns the gradient of the faulty input for a random upstream gradient, or None if it has none."""
        results = tree_leaves(self.function(*self.inputs))
        outputs = [y.to_dense() for y in results if getattr(y, "requires_grad", False)]
        if not outputs:
            return None

        upstream = [torch.randn_like(y) for y in outputs]
        (gradient,) = torch.autograd.grad(outputs, self.inputs[self.faulty_input], upstream, allow_unused=True)
        return None if gradient is None else gradient.to_dense().nan_to_num(0, 0, 0)

    def visible_faults(self, least_scale: float = 1) -> list[str]:
        """Returns the faults that exceed the rounding of the gradient's largest element, or of `least_scale`."""
        gradient = self.random_gradient()
        if gradient is None:
            return []

        scale = max(float(gradient.abs().max()), least_scale)
        noise = LEAST_ROUNDINGS * torch.finfo(gradient.dtype).eps * scale
        changes = {fault: apply_fault(gradient, fault, self.lost_position) - gradient for fault in FAULTS}
        return [fault for fault, change in changes.items() if change.abs().max() > noise]


def secant_verdict(case: Case, fault: str) -> str:
    return str(secant.gradcheck(case.with_fault(fault), case.inputs, raise_exception=False).verdict)


def torch_verdict(case: Case, fault: str, fast: bool) -> str:
    copies = tuple(x.detach().clone().requires_grad_() for x in case.inputs)
    try:
        passed = torch.autograd.gradcheck(case.with_fault(fault), copies, raise_exception=False, fast_mode=fast)
    except (RuntimeError, ValueError):
        return "fail"
    return "pass" if passed else "fail"


# A checker returns its verdict on a case with a fault, or with NO_FAULT.
Checker = Callable[[Case, str], str]
CHECKERS: dict[str, Checker] = {
    SECANT_GRADCHECK: secant_verdict,
    SLOW_GRADCHECK: functools.partial(torch_verdict, fast=False),
    FAST_GRADCHECK: functools.partial(torch_verdict, fast=True),
}


class Judgement(NamedTuple):
    """What one checker said of one case with one fault, or with NO_FAULT."""

    checker: str
    dtype: str
    case: str
    fault: str
    verdict: str


def judge(checkers: dict[str, Checker], case: Case, dtype: str, faults: Sequence[str]) -> list[Judgement]:
    """Has each checker judge a case as it is, and then with each fault.

    A fault can count as caught only if the checker passed the case without it.
    """
    judgements = []
    for name, checker in checkers.items():
        verdict_without_fault = checker(case, NO_FAULT)
        judgements.append(Judgement(name, dtype, case.name, NO_FAULT, verdict_without_fault))
        for fault in faults:
            verdict = checker(case, fault) if verdict_without_fault == "pass" else NOT_TRIED
            judgements.append(Judgement(name, dtype, case.name, fault, verdict))
    return judgements


def summary_cells(judgements: Sequence[Judgement]) -> list[object]:
    on_correct = Counter(judgement.verdict for judgement in judgements if judgement.fault == NO_FAULT)
    on_faulty = Counter(judgement.verdict for judgement in judgements if judgement.fault != NO_FAULT)
    inconclusive = on_correct["inconclusive"]
    caught = on_faulty["fail"]
    return [
        on_correct.total(),
        on_correct["fail"],
        f"{inconclusive} ({inconclusive / on_correct.total():.1%})",
        on_faulty.total(),
        f"{caught} ({caught / max(on_faulty.total(), 1):.1%})",
    ]


def print_summary(judgements: Sequence[Judgement]) -> None:
    """Prints a row for each checker and dtype, in the order in which they first appear."""
    groups: dict[tuple[str, str], list[Judgement]] = {}
    for judgement in judgements:
        groups.setdefault((judgement.checker, judgement.dtype), []).append(judgement)

    rows = [[checker, dtype, *summary_cells(group)] for (checker, dtype), group in groups.items()]
    print_table(["Checker", "Dtype", "Correct", "Alarms", "Inconclusive", "Faults", "Caught"], rows)
