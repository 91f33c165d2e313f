"""The checker beside torch's gradcheck on PyTorch's own operator samples: as they are, and with faults planted."""

from __future__ import annotations

import argparse
import collections
import functools
import multiprocessing
import os
import random
import warnings
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import torch
from common import binding, machine, table
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._pytree import tree_flatten, tree_unflatten

secant = binding()
OPERATORS: list[Any] = op_db
DTYPES = {"f64": torch.float64, "f32": torch.float32}
FAULTS = ("zero", "doubled", "1% off", "last row lost", "one element lost")
SLOW_ELEMENTS = 500  # slow gradcheck takes two calls an element, so it gets no larger case
Function = Callable[..., Any]


def spoilt(gradient: Any, fault: str, pick: float) -> Any:
    """`pick`, from 0 to 1, says which element is lost. It serves PyTorch and JAX alike."""
    if fault in FAULTS[:3]:
        return gradient * {"zero": 0, "doubled": 2, "1% off": 1.01}[fault]
    kept = torch.ones(tuple(gradient.shape), dtype=torch.int8)
    if fault == "last row lost":
        torch.atleast_1d(kept)[-1] = 0  # type: ignore[no-untyped-call]
    else:
        kept.view(-1)[int(pick * kept.numel())] = 0
    return gradient * (kept if isinstance(gradient, torch.Tensor) else kept.numpy())


class Planted(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: torch.Tensor, fault: str, pick: float) -> torch.Tensor:
        ctx.fault = fault, pick
        return x.view_as(x)

    @staticmethod
    def backward(ctx: Any, *gradients: Any) -> Any:
        return spoilt(gradients[0].to_dense(), *ctx.fault), None, None


class Case(NamedTuple):
    name: str
    function: Function
    inputs: tuple[torch.Tensor, ...]
    target: int  # the input whose gradient gets the faults
    pick: float

    def with_fault(self, fault: str) -> Function:
        plant: Function = Planted.apply
        return lambda *xs: self.function(
            *(plant(x, fault, self.pick) if k == self.target else x for k, x in enumerate(xs))
        )

    def faults(self, least: float = 1) -> list[str]:
        """Those that change the gradient by more than a hundred roundings of its largest element, or of `least`."""
        results = [
            y.to_dense() for y in tree_flatten(self.function(*self.inputs))[0] if getattr(y, "requires_grad", False)
        ]
        seeds = [torch.randn_like(y) for y in results]
        (gradient,) = (
            torch.autograd.grad(results, self.inputs[self.target], seeds, allow_unused=True) if results else (None,)
        )
        if gradient is None:
            return []
        gradient = gradient.to_dense().nan_to_num(0, 0, 0)
        noise = 100 * torch.finfo(gradient.dtype).eps * max(float(gradient.abs().max()), least)
        return [fault for fault in FAULTS if (spoilt(gradient, fault, self.pick) - gradient).abs().max() > noise]


def dtypes_of(op: Any) -> list[str]:
    return [name for name, dtype in DTYPES.items() if dtype in op.supported_backward_dtypes("cpu")]


def is_exempt(op: Any) -> bool:
    """Whether PyTorch marks it as failing its own gradient test. It seeds the random ones, so they need no excuse."""
    marks = [m for m in op.decorators if getattr(m, "cls_name", None) in (None, "TestBwdGradients")]
    failing = [
        m
        for m in marks
        if getattr(m, "test_name", "") in (None, "test_fn_grad") and m.active_if and m.device_type in (None, "cpu")
    ]
    return any(
        "skip" in repr(d).lower() or "expectedFailure" in repr(d)
        for m in failing
        if not m.dtypes or torch.float64 in m.dtypes
        for d in m.decorators
    )


def cases(op: Any, dtype: torch.dtype, most: int, seed: int) -> Iterator[Case]:
    """The samples as PyTorch's own gradient test calls them, with its wrapper for inputs of a special form."""
    torch.manual_seed(seed)
    chance = random.Random(f"{seed} {op.full_name}")
    samples = list(enumerate(op.sample_inputs("cpu", dtype, requires_grad=True)))
    chance.shuffle(samples)
    for number, sample in samples:
        parts, form = tree_flatten((sample.input, sample.args, sample.kwargs))
        places = [k for k, p in enumerate(parts) if isinstance(p, torch.Tensor) and p.requires_grad and p.numel()]

        def function(
            *inputs: torch.Tensor, parts: Any = parts, form: Any = form, places: Any = places, sample: Any = sample
        ) -> Any:
            given = dict(zip(places, inputs, strict=True))
            first, rest, named = tree_unflatten([given.get(k, p) for k, p in enumerate(parts)], form)
            return sample.output_process_fn_grad(op.gradcheck_wrapper(op.get_op(), first, *rest, **named))

        inputs = tuple(parts[k] for k in places)
        if not inputs or any(x.layout != torch.strided or x.is_complex() for x in inputs):
            continue
        results = [y for y in tree_flatten(function(*inputs))[0] if isinstance(y, torch.Tensor)]
        if any(y.numel() and (y.is_floating_point() or y.is_complex()) for y in results):
            yield Case(f"{op.full_name} {number}", function, inputs, chance.randrange(len(inputs)), chance.random())
            if not (most := most - 1):
                return


def ours(function: Function, inputs: tuple[torch.Tensor, ...]) -> str:
    result = secant.gradcheck(function, inputs, raise_exception=False)
    return str(result.verdict)


def torchs(function: Function, inputs: tuple[torch.Tensor, ...], fast: bool) -> str:
    copies = tuple(x.detach().clone().requires_grad_() for x in inputs)
    try:
        return "pass" if torch.autograd.gradcheck(function, copies, raise_exception=False, fast_mode=fast) else "fail"
    except (RuntimeError, ValueError):
        return "fail"


CHECKERS: dict[str, Callable[[Function, tuple[torch.Tensor, ...]], str]] = {
    "Secant": ours,
    "gradcheck, slow": functools.partial(torchs, fast=False),
    "gradcheck, fast": functools.partial(torchs, fast=True),
}
Row = tuple[str, str, str, str, str]  # the checker, the dtype, the case, the fault or "", and the verdict


def try_op(index: int, options: argparse.Namespace) -> list[Row]:
    """A fault counts as caught only where the correct twin passed."""
    torch.set_num_threads(1)
    warnings.simplefilter("ignore")
    rows = []
    for name in dtypes_of(OPERATORS[index]):
        for case in cases(OPERATORS[index], DTYPES[name], options.samples, options.seed):
            faults = [] if options.correct_only else case.faults()
            for checker in list(CHECKERS)[: 1 if options.no_peers else None]:
                if "slow" in checker and sum(x.numel() for x in case.inputs) > SLOW_ELEMENTS:
                    continue
                twin = CHECKERS[checker](case.function, case.inputs)
                rows.append((checker, name, case.name, "", twin))
                for fault in faults:
                    verdict = CHECKERS[checker](case.with_fault(fault), case.inputs) if twin == "pass" else "no twin"
                    rows.append((checker, name, case.name, fault, verdict))
    return rows


def tabulate(rows: list[Row]) -> None:
    lines = []
    for checker, dtype in dict.fromkeys(row[:2] for row in rows):
        count = collections.Counter((bool(row[3]), row[4]) for row in rows if row[:2] == (checker, dtype))
        correct, faulty = (sum(n for key, n in count.items() if key[0] == is_faulty) for is_faulty in (False, True))
        open_, caught = count[False, "inconclusive"], count[True, "fail"]
        lines.append(
            [
                checker,
                dtype,
                correct,
                count[False, "fail"],
                f"{open_} ({open_ / correct:.1%})",
                faulty,
                f"{caught} ({caught / max(faulty, 1):.1%})",
            ]
        )
    table(["Checker", "Dtype", "Correct", "Alarms", "Inconclusive", "Faults", "Caught"], lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=2, help="of each operator, chosen by the seed")
    parser.add_argument("--operators", type=int, help="only so many, chosen by the seed")
    parser.add_argument("--only", nargs="+", help="only these operators")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--no-peers", action="store_true")
    parser.add_argument("--correct-only", action="store_true")
    parser.add_argument("--list", action="store_true", help="print each case that Secant gets wrong or leaves open")
    options = parser.parse_args()
    usable = [k for k in range(len(OPERATORS)) if OPERATORS[k].supports_autograd and dtypes_of(OPERATORS[k])]
    kept = [k for k in usable if not is_exempt(OPERATORS[k])]
    print(f"PyTorch {torch.__version__} on {machine()}: {len(usable)} operators, {len(usable) - len(kept)} exempt\n")
    chosen = [k for k in kept if not options.only or OPERATORS[k].full_name in options.only]
    chosen = random.Random(options.seed).sample(chosen, options.operators or len(chosen))
    rows: list[Row] = []
    with multiprocessing.get_context("fork").Pool(len(os.sched_getaffinity(0))) as pool:
        for found in pool.imap_unordered(functools.partial(try_op, options=options), chosen):
            rows += found
            for row in found if options.list else ():
                if row[0] == "Secant" and row[4] not in ("no twin", "fail" if row[3] else "pass"):
                    print(*row[1:], sep="\t", flush=True)
    tabulate(sorted(rows, key=lambda row: (row[1] != "f64", list(CHECKERS).index(row[0]))))
    alarms = sorted(f"{row[2]} in {row[1]}" for row in rows if (row[0], *row[3:]) == ("Secant", "", "fail"))
    print("Secant's alarms:", ", ".join(alarms) or "none")


if __name__ == "__main__":
    main()
