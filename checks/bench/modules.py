"""secant.compare and secant.watch on models from transformers: false alarms, planted faults, time and memory."""

from __future__ import annotations

import argparse
import collections
import contextlib
import copy
import itertools
import random
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import module_faults
import torch
import transformer_models
from common import cost_of, describe_machine, import_binding, print_table

secant = import_binding()

LARGE_MODEL = "SmolLM2-135M"
FAULT_COUNT = 100
BATCH_FACTORS = (1, 8)
TIMED_ROUNDS = 5
SECONDS_PER_ROUND = 2


def _with_sdpa(model: Any) -> Any:
    candidate = copy.deepcopy(model)
    candidate.set_attn_implementation("sdpa")
    return candidate


# Each returns a correct candidate and the options of its comparison.
VARIANTS: dict[str, Callable[[Any], tuple[Any, dict[str, Any]]]] = {
    "bf16": lambda model: (copy.deepcopy(model).bfloat16(), {}),
    "f16": lambda model: (copy.deepcopy(model).half(), {}),
    "autocast": lambda model: (model, {"autocast": torch.bfloat16}),
    "SDPA": lambda model: (_with_sdpa(model), {}),
    "compile": lambda model: (torch.compile(copy.deepcopy(model)), {}),
}


def compared(model: Any, candidate: Any, inputs: Any, **options: Any) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        saved = Path(folder) / "call.pt"
        return secant.compare(model, candidate, inputs, save=saved, print_table=False, raise_exception=False, **options)


def false_alarms(names: list[str]) -> None:
    rows = []
    for name in names:
        model, inputs = transformer_models.make(name)
        row = [name]
        for variant, make in VARIANTS.items():
            if variant == "SDPA" and not model._supports_sdpa:
                row.append("no attention")
                continue

            candidate, options = make(model)
            result = compared(model, candidate, inputs, **options)
            row.append(f"{result.verdict} {result.bound_fraction:.2f}" + ", warning" * ("warning:" in result.message))
            if not result:
                print(result.message, flush=True)
        rows.append(row)

    print("Correct candidates: the verdict, and the largest share of a bound\n")
    print_table(["Model", *VARIANTS], rows)


def _called_modules(model: Any, inputs: Any) -> set[str]:
    called: set[str] = set()
    with contextlib.ExitStack() as hooks:
        for path, module in model.named_modules():
            hooks.enter_context(module.register_forward_hook(lambda *_, path=path: called.add(path)))
        model(**inputs)
    return called


def planted_faults(names: list[str], seed: int) -> None:
    """Goes round all pairs of a model and a fault that it can have, in a random order."""
    pairs = []
    for name in names:
        subject = transformer_models.make(name)
        called = _called_modules(*subject)
        places = [(fault, module_faults.places_for(fault, subject.model, called)) for fault in module_faults.FAULTS]
        pairs += [(name, subject, fault, paths) for fault, paths in places if paths]

    generator = random.Random(seed)
    generator.shuffle(pairs)
    counts: dict[str, collections.Counter[str]] = collections.defaultdict(collections.Counter)
    for name, (model, inputs), fault, paths in itertools.islice(itertools.cycle(pairs), FAULT_COUNT):
        candidate, path, dtype = module_faults.planted(fault, model, paths, generator)
        result = compared(model, candidate, inputs)

        is_traced = result.verdict == "fail" and result.module == path
        for kind in (fault.kind, "all"):
            counts[kind].update(planted=1, traced=is_traced, alone=is_traced and not result.further)
        if not is_traced or result.further:
            print(f"{fault.name} in {path} of {name}, {dtype}:\n{result.message}", flush=True)

    rows = [[kind, count["planted"], count["traced"], count["alone"]] for kind, count in sorted(counts.items())]
    print_table(["Fault", "Planted", "Traced to their module", "With no other module named"], rows)


def large_model(work: str) -> None:
    """Runs in a process of its own, whose time and memory are measured."""
    model, inputs = transformer_models.make(LARGE_MODEL)
    candidate = copy.deepcopy(model).bfloat16()
    if work == "compare" and not compared(model, candidate, inputs):
        sys.exit(2)
    if work == "run":
        for each in (model, candidate):
            each(**inputs).logits.sum().backward()


def cost() -> None:
    works = {"load": "Load both models", "run": "Run each forward and backward", "compare": "Compare them"}
    costs = {title: cost_of(sys.executable, "-B", __file__, "--large", work) for work, title in works.items()}
    rows = [[title, f"{each.seconds:.1f}", f"{each.peak_mib:.0f}"] for title, each in costs.items()]
    print_table([f"{LARGE_MODEL}, f32 and bf16, 64 tokens", "Seconds, with loading", "Peak MiB"], rows)


def _step_seconds(model: Any, inputs: Any, optimizer: Any) -> float:
    start = time.perf_counter()
    optimizer.zero_grad()
    model(**inputs).logits.square().mean().backward()
    optimizer.step()
    return time.perf_counter() - start


def _cost_of_watching(model: Any, inputs: Any) -> list[str]:
    """Each round's first watched step also measures all modules' ranges, as every 25th does."""
    optimizer = torch.optim.AdamW(model.train().parameters(), lr=1e-5)
    _step_seconds(model, inputs, optimizer)
    steps = max(1, int(SECONDS_PER_ROUND / _step_seconds(model, inputs, optimizer)))

    plain = []
    ratios = []
    for _ in range(TIMED_ROUNDS):
        plain.append(statistics.mean(_step_seconds(model, inputs, optimizer) for _ in range(steps)))
        with secant.watch(model):
            ratios.append(statistics.mean(_step_seconds(model, inputs, optimizer) for _ in range(steps)) / plain[-1])
    return [f"{1000 * statistics.median(plain):.0f}", f"{statistics.median(ratios):.2f}"]


def watching(names: list[str]) -> None:
    rows = []
    for name, factor in itertools.product(names, BATCH_FACTORS):
        model, inputs = transformer_models.make(name)
        batch = {key: torch.cat([tensor] * factor) for key, tensor in inputs.items()}
        rows.append([name, tuple(next(iter(batch.values())).shape), *_cost_of_watching(model, batch)])
    print_table(["Training with AdamW", "Input", "ms a step", "Watched over plain"], rows)


def main() -> None:
    parts = ["alarms", "faults", "cost", "watch"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--models", nargs="+", default=list(transformer_models.MAKERS))
    parser.add_argument("--seed", type=int, default=1, help="chooses the planted faults' modules and dtypes")
    parser.add_argument("--large", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.large:
        large_model(arguments.large)
        return

    print(describe_machine(), end="\n\n")
    if "alarms" in arguments.parts:
        false_alarms(arguments.models)
    if "faults" in arguments.parts:
        planted_faults([name for name in arguments.models if name != LARGE_MODEL], arguments.seed)
    if "cost" in arguments.parts:
        cost()
    if "watch" in arguments.parts:
        watching([name for name in arguments.models if name in ("Llama", "ResNet-18", LARGE_MODEL)])


if __name__ == "__main__":
    main()
