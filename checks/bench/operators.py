"""The checker beside torch's gradcheck on PyTorch's own operator samples: as they are, and with faults planted."""

from __future__ import annotations

import argparse
import functools
import itertools
import multiprocessing
import random
import warnings
from collections.abc import Iterator
from typing import Any

import torch
from common import CORES, describe_machine
from planted_faults import (
    CHECKERS,
    NO_FAULT,
    NOT_TRIED,
    SECANT_GRADCHECK,
    SLOW_GRADCHECK,
    Case,
    Checker,
    Function,
    Inputs,
    Judgement,
    judge,
    print_summary,
)
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._pytree import tree_flatten, tree_leaves, tree_unflatten

OPERATORS: list[Any] = op_db
DTYPES = {"f64": torch.float64, "f32": torch.float32}
SLOW_GRADCHECK_MAX_ELEMENTS = 500  # it takes two calls for each element


def dtypes_of(op: Any) -> list[str]:
    return [name for name, dtype in DTYPES.items() if dtype in op.supported_backward_dtypes("cpu")]


def applies_to_gradient_test(mark: Any) -> bool:
    """Returns whether one of an operator's DecorateInfo applies to PyTorch's gradient test in f64 on the CPU."""
    if getattr(mark, "cls_name", None) not in (None, "TestBwdGradients"):
        return False
    if getattr(mark, "test_name", "") not in (None, "test_fn_grad"):
        return False

    covers_f64 = not mark.dtypes or torch.float64 in mark.dtypes
    return bool(mark.active_if) and mark.device_type in (None, "cpu") and covers_f64


def is_exempt(op: Any) -> bool:
    """Returns whether PyTorch skips an operator in its own gradient test, or expects it to fail there.

    Random operators need no exemption, since PyTorch seeds them on each call.
    """
    marks = filter(applies_to_gradient_test, op.decorators)
    decorators = [repr(decorator) for mark in marks for decorator in mark.decorators]
    return any("skip" in decorator.lower() or "expectedFailure" in decorator for decorator in decorators)


def as_function(op: Any, sample: Any) -> tuple[Function, Inputs]:
    """Returns a sample as a function of its tensors that need a gradient, and those tensors.

    The function calls the operator as PyTorch's own gradient test does, with its wrapper for inputs of a special form.
    """
    leaves, structure = tree_flatten((sample.input, sample.args, sample.kwargs))
    places = [k for k, x in enumerate(leaves) if isinstance(x, torch.Tensor) and x.requires_grad and x.numel()]

    def function(*inputs: torch.Tensor) -> Any:
        replacements = dict(zip(places, inputs, strict=True))
        new_leaves = [replacements.get(k, leaf) for k, leaf in enumerate(leaves)]
        first, arguments, keywords = tree_unflatten(new_leaves, structure)
        return sample.output_process_fn_grad(op.gradcheck_wrapper(op.get_op(), first, *arguments, **keywords))

    return function, tuple(leaves[k] for k in places)


def is_checkable(function: Function, inputs: Inputs) -> bool:
    """Returns whether a function has inputs, all of them real and dense, and a result with a float in it."""
    if not inputs or any(x.layout != torch.strided or x.is_complex() for x in inputs):
        return False

    outputs = [y for y in tree_leaves(function(*inputs)) if isinstance(y, torch.Tensor)]
    return any(y.numel() and (y.is_floating_point() or y.is_complex()) for y in outputs)


def cases_of(op: Any, dtype: torch.dtype, seed: int) -> Iterator[Case]:
    """Yields the samples of an operator that can be checked, in an order that the seed decides."""
    torch.manual_seed(seed)
    generator = random.Random(f"{seed} {op.full_name}")
    samples = list(enumerate(op.sample_inputs("cpu", dtype, requires_grad=True)))
    generator.shuffle(samples)

    for number, sample in samples:
        function, inputs = as_function(op, sample)
        if is_checkable(function, inputs):
            yield Case(
                name=f"{op.full_name} {number}",
                function=function,
                inputs=inputs,
                faulty_input=generator.randrange(len(inputs)),
                lost_position=generator.random(),
            )


def checkers_for(case: Case, with_peers: bool) -> dict[str, Checker]:
    if not with_peers:
        return {SECANT_GRADCHECK: CHECKERS[SECANT_GRADCHECK]}

    checkers = dict(CHECKERS)
    if sum(x.numel() for x in case.inputs) > SLOW_GRADCHECK_MAX_ELEMENTS:
        del checkers[SLOW_GRADCHECK]
    return checkers


def judge_operator(index: int, options: argparse.Namespace) -> list[Judgement]:
    """Runs in a worker process, which finds the operator by its index in OPERATORS."""
    torch.set_num_threads(1)
    warnings.simplefilter("ignore")
    op = OPERATORS[index]

    judgements = []
    for dtype in dtypes_of(op):
        for case in itertools.islice(cases_of(op, DTYPES[dtype], options.seed), options.samples or None):
            faults = [] if options.correct_only else case.visible_faults()
            judgements += judge(checkers_for(case, with_peers=not options.no_peers), case, dtype, faults)
    return judgements


def choose_operators(options: argparse.Namespace) -> list[int]:
    """Prints the heading, and returns the indices in OPERATORS of those to judge."""
    usable = [k for k, op in enumerate(OPERATORS) if op.supports_autograd and dtypes_of(op)]
    kept = [k for k in usable if not is_exempt(OPERATORS[k])]
    exempt = len(usable) - len(kept)
    print(f"PyTorch {torch.__version__} on {describe_machine()}: {len(usable)} operators, {exempt} exempt\n")

    named = [k for k in kept if not options.only or OPERATORS[k].full_name in options.only]
    return random.Random(options.seed).sample(named, options.operators or len(named))


def print_secants_mistakes(judgements: list[Judgement]) -> None:
    for checker, dtype, case, fault, verdict in judgements:
        right_verdict = "pass" if fault == NO_FAULT else "fail"
        if checker == SECANT_GRADCHECK and verdict not in (right_verdict, NOT_TRIED):
            print(dtype, case, fault, verdict, sep="\t", flush=True)


def print_secants_alarms(judgements: list[Judgement]) -> None:
    alarms = [
        f"{case} in {dtype}"
        for checker, dtype, case, fault, verdict in judgements
        if checker == SECANT_GRADCHECK and fault == NO_FAULT and verdict == "fail"
    ]
    print("Secant's alarms:", ", ".join(sorted(alarms)) or "none")


def table_order(judgement: Judgement) -> tuple[int, int]:
    return list(DTYPES).index(judgement.dtype), list(CHECKERS).index(judgement.checker)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=2, help="of each operator, chosen by the seed; 0 for all")
    parser.add_argument("--operators", type=int, help="only so many, chosen by the seed")
    parser.add_argument("--only", nargs="+", help="only these operators")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--no-peers", action="store_true", help="run only Secant, and not torch's gradcheck")
    parser.add_argument("--correct-only", action="store_true", help="plant no faults")
    parser.add_argument("--list", action="store_true", help="print each case that Secant gets wrong or cannot judge")
    return parser.parse_args()


def main() -> None:
    options = parse_options()
    chosen = choose_operators(options)

    judgements: list[Judgement] = []
    with multiprocessing.get_context("fork").Pool(CORES) as pool:
        for of_one_operator in pool.imap_unordered(functools.partial(judge_operator, options=options), chosen):
            judgements += of_one_operator
            if options.list:
                print_secants_mistakes(of_one_operator)

    print_summary(sorted(judgements, key=table_order))
    print_secants_alarms(judgements)


if __name__ == "__main__":
    main()
