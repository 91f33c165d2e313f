"""The checker with a reference, on PyTorch's operators and modules at the sizes of models, beside two other rules."""

from __future__ import annotations

import argparse
import functools
import hashlib
import itertools
import random
import textwrap
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import torch
from common import CORES, describe_machine, print_table
from model_case import FAULT_RATIO, GRADIENTS, VALUES, first_usable_case, storage_error
from model_checkers import CHECKERS, EXCEPTION, FAULT, NOT_TRIED, OUTLIER, SECANT, TWIN, Judgement, judge, judge_one
from model_faults import faults_that_count
from model_sample import DTYPES, Sample
from model_scaling import module_samples, operator_samples
from model_shapes import MODEL_SHAPES
from torch.testing._internal.common_methods_invocations import op_db
from torch.testing._internal.common_modules import module_db
from workers import run_isolated

HALVES = ("development", "held-out")
SUBJECTS = (VALUES, GRADIENTS)
CANDIDATES_TRIED = 6  # of the samples of one operator, for each dtype and subject


class Source(NamedTuple):
    """An entry of op_db or module_db, or a row of MODEL_SHAPES."""

    operator: str  # without its variant, so that all variants are in the same half
    name: str
    samples: Callable[[random.Random], Iterable[Sample]]
    subjects: Sequence[str] = SUBJECTS
    compiled_dtype: str = ""  # the dtype in which torch.compile is among its twins


class Record(NamedTuple):
    source: str
    shapes: str
    dtype: str
    subject: str
    judgement: Judgement

    def __str__(self) -> str:
        found = self.judgement
        return (
            f"{self.source} ({self.shapes}), {self.dtype} {self.subject}, {found.implementation}:"
            f" {found.outcome.verdict}; error {found.error:.1e}, correct error {found.correct_error:.1e},"
            f" resolution {found.outcome.resolution:.1e}"
        )


def short_name(name: str) -> str:
    return name.removeprefix("nn.functional.")


def half_of(operator: str) -> str:
    return HALVES[hashlib.sha256(operator.encode()).digest()[0] % 2]


def is_random(op: Any) -> bool:
    """Returns whether PyTorch seeds an operator on each call, or marks its output as not repeatable."""
    code = getattr(op.op, "__code__", None)
    is_seeded = code is not None and "wrapper_set_seed" in code.co_names
    return is_seeded or bool(op.has_nondeterministic_output)


def shaped_sources(half: str, options: argparse.Namespace) -> list[Source]:
    """Returns the rows of MODEL_SHAPES in one half, of which the seed chooses some for torch.compile."""

    def samples(make_sample: Callable[[], Sample], generator: random.Random) -> list[Sample]:
        return [make_sample()]

    sources = []
    rows_seen: Counter[str] = Counter()
    for operator, make_sample in MODEL_SHAPES:
        rows_seen[operator] += 1
        if half_of(operator) == half:
            name = f"{operator} #{rows_seen[operator]}"
            sources.append(Source(operator, name, functools.partial(samples, make_sample)))

    chosen = random.Random(options.seed).sample(range(len(sources)), min(options.compiled, len(sources)))
    for index, dtype in zip(chosen, itertools.cycle(DTYPES)):
        sources[index] = sources[index]._replace(compiled_dtype=dtype)
    return sources


def choose_sources(options: argparse.Namespace) -> list[Source]:
    """Prints the heading, and returns the sources to judge. The slow ones, from MODEL_SHAPES, come first."""
    sources = shaped_sources(options.half, options)
    shaped = {source.operator for source in sources}

    def is_wanted(entry: Any) -> bool:
        return half_of(short_name(entry.name)) == options.half and short_name(entry.name) not in shaped

    operators: list[Any] = [op for op in op_db if is_wanted(op)]
    for op in itertools.filterfalse(is_random, operators):
        samples = functools.partial(operator_samples, op)
        subjects = SUBJECTS if op.supports_autograd else [VALUES]
        sources.append(Source(short_name(op.name), short_name(op.full_name), samples, subjects))
    for info in filter(is_wanted, module_db):
        sources.append(Source(info.name, info.name, functools.partial(module_samples, info)))

    print(f"PyTorch {torch.__version__} on {describe_machine()}")
    print(f"The {options.half} half has {len(sources)} operators, modules and model shapes.")
    print(f"{sum(map(is_random, operators))} more are left out, being random or uninitialised.\n", flush=True)

    named = [source for source in sources if not options.only or {source.operator, source.name} & set(options.only)]
    chosen = random.Random(options.seed).sample(range(len(named)), min(options.operators or len(named), len(named)))
    return [named[index] for index in sorted(chosen)]


def judge_case(source: Source, dtype: str, subject: str, options: argparse.Namespace) -> list[Record]:
    """Judges one sample of a source. There are no records if it has none that is usable."""
    generator = random.Random(f"{options.seed} {source.name} {dtype} {subject}")
    torch.manual_seed(generator.getrandbits(32))
    case = first_usable_case(itertools.islice(source.samples(generator), CANDIDATES_TRIED), DTYPES[dtype], subject)
    if case is None:
        return []

    eager_is_correct = case.find_twins(with_compiler=dtype == source.compiled_dtype)
    faults = list(itertools.islice(faults_that_count(case, generator), options.faults))

    checkers = [checker for checker in CHECKERS if checker != SECANT or not options.peers_only]
    judgements = [judgement for checker in checkers for judgement in judge(checker, case, faults)]
    if not eager_is_correct:
        judgements.append(judge_one(SECANT, case, OUTLIER, case.eager, is_tried=not options.peers_only))
    return [Record(source.name, case.sample.describe(), dtype, subject, judgement) for judgement in judgements]


def judge_source(source: Source, options: argparse.Namespace) -> list[Record]:
    cases = itertools.product(options.dtypes, [subject for subject in options.subjects if subject in source.subjects])
    return [record for dtype, subject in cases for record in judge_case(source, dtype, subject, options)]


def select(records: Iterable[Record], checker: str, kind: str) -> list[Record]:
    return [record for record in records if (record.judgement.checker, record.judgement.kind) == (checker, kind)]


def print_mistakes(records: Sequence[Record]) -> None:
    for kind, right_verdict in ((TWIN, "pass"), (FAULT, "fail")):
        for record in select(records, SECANT, kind):
            outcome = record.judgement.outcome
            if outcome.verdict not in (right_verdict, NOT_TRIED):
                print(f"{kind.upper()} {record}\n{textwrap.indent(outcome.message, '    ')}", flush=True)


def is_beyond_storage(record: Record) -> bool:
    """An operator that only moves values has no error at all, so the slightest change is FAULT_RATIO times that."""
    return record.judgement.error > FAULT_RATIO * storage_error(DTYPES[record.dtype])


def fault_cells(faults: Sequence[Record]) -> list[object]:
    caught = sum(record.judgement.outcome.verdict == "fail" for record in faults)
    return [len(faults), f"{caught / max(len(faults), 1):.1%}"]


def summary_cells(records: Sequence[Record], checker: str) -> list[object]:
    on_twins = Counter(record.judgement.outcome.verdict for record in select(records, checker, TWIN))
    faults = select(records, checker, FAULT)
    larger = list(filter(is_beyond_storage, faults))
    return [on_twins.total(), on_twins["fail"], on_twins["inconclusive"], *fault_cells(faults), *fault_cells(larger)]


def print_summary(records: Sequence[Record], options: argparse.Namespace) -> None:
    rows: list[list[object]] = []
    for checker in CHECKERS:
        for dtype, subject in itertools.product(options.dtypes, options.subjects):
            group = [record for record in records if (record.dtype, record.subject) == (dtype, subject)]
            rows.append([checker, dtype, subject, *summary_cells(group, checker)])
        rows.append([checker, "all", "both", *summary_cells(records, checker)])

    print()
    of_twins = ["Twins", "False alarms", "Inconclusive"]
    print_table(["Checker", "Dtype", "Of", *of_twins, "Faults", "Caught", "Beyond storage", "Caught"], rows)
    print("Twins with equal results count once. A fault is caught only if the same kernel passes without it.\n")


def print_by_implementation(records: Sequence[Record]) -> None:
    """Prints Secant's verdicts on each kind of twin and of fault."""
    verdicts: dict[tuple[str, str], Counter[str]] = {}
    for kind in (TWIN, FAULT):
        for record in sorted(select(records, SECANT, kind), key=lambda record: record.judgement.implementation):
            verdicts.setdefault((kind, record.judgement.implementation), Counter())[
                record.judgement.outcome.verdict
            ] += 1

    words = ["pass", "fail", "inconclusive", NOT_TRIED, EXCEPTION]
    rows = [[name, kind, *(counts[word] for word in words)] for (kind, name), counts in verdicts.items()]
    print_table(["Secant on", "Kind", *(word.capitalize() for word in words)], rows)


def print_list(title: str, entries: Sequence[object]) -> None:
    print(f"{title}: {len(entries)}")
    for line in sorted(map(str, entries)):
        print(f"    {line}")


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--half", choices=HALVES, default="held-out")
    parser.add_argument("--operators", type=int, help="only so many, chosen by the seed")
    parser.add_argument("--only", nargs="+", help="only these operators of the half, such as sum or nn.GRU")
    parser.add_argument("--dtypes", nargs="+", choices=DTYPES, default=list(DTYPES))
    parser.add_argument("--subjects", nargs="+", choices=SUBJECTS, default=SUBJECTS)
    parser.add_argument("--faults", type=int, default=2, help="how many are planted in each case")
    parser.add_argument("--compiled", type=int, default=12, help="how many model shapes get a twin by torch.compile")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--cores", type=int, default=CORES)
    parser.add_argument("--peers-only", action="store_true", help="run only the two other rules, and not Secant")
    parser.add_argument("--list", action="store_true", help="print each case that Secant gets wrong or cannot judge")
    return parser.parse_args()


def main() -> None:
    options = parse_options()
    torch.set_num_threads(1)
    warnings.simplefilter("ignore")
    sources = choose_sources(options)

    records: list[Record] = []
    crashed = []
    for source, found in run_isolated(functools.partial(judge_source, options=options), sources, options.cores):
        if found is None:
            crashed.append(source.name)
        records += found or []
        if options.list:
            print_mistakes(found or [])

    print_summary(records, options)
    print_by_implementation(records)

    judged = {record.source for record in records}
    without_sample = [source.name for source in sources if source.name not in {*judged, *crashed}]
    seconds = sum(record.judgement.seconds for record in records if record.judgement.checker == SECANT)
    print(f"{len(judged)} were judged, for which Secant took {seconds:.0f} s of CPU time.")
    print(f"{len(without_sample)} have no sample of floats that can be enlarged.")
    if options.list:
        print(textwrap.fill(", ".join(sorted(without_sample)), 120, initial_indent="    ", subsequent_indent="    "))

    raised = [record for record in records if record.judgement.outcome.verdict == EXCEPTION]
    print_list("Exceptions in Secant", [f"{record}: {record.judgement.outcome.message}" for record in raised])
    print_list("Operators whose process died", crashed)
    print_list("Eager kernels that are not counted as correct, with Secant's verdict", select(records, SECANT, OUTLIER))


if __name__ == "__main__":
    main()
