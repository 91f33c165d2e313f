"""Checks the kernels of the liger-kernel package that is importable, and prints a line of JSON for each.

liger.py runs this once for each release. Each kernel is wrapped as its own modules call it, with no hint of any fault.
"""

from __future__ import annotations

import importlib
import inspect
import json
import sys
import time
import types
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import torch
from common import import_binding

F = torch.nn.functional
EPS = 1e-5
IGNORED = -100


class Kernel(NamedTuple):
    name: str
    function: Callable[..., Any]
    signature: str
    reference: Callable[..., Any] | None = None


def applied(module: str, class_name: str, **values: Any) -> Callable[..., Any]:
    """Returns an autograd function, with values for the parameters that this release has, and defaults for the rest."""
    function = getattr(importlib.import_module(f"liger_kernel.ops.{module}"), class_name)
    parameters = list(inspect.signature(function.forward).parameters.values())[1:]

    def call(*tensors: Any) -> Any:
        others = [values.get(parameter.name, parameter.default) for parameter in parameters[len(tensors) :]]
        returned = function.apply(*tensors, *others)
        return returned[0] if module == "cross_entropy" and isinstance(returned, tuple) else returned

    return call


def cross_entropy(logits: Any, targets: Any) -> Any:
    return F.cross_entropy(logits, targets, ignore_index=IGNORED)


def geglu(gate: Any, up: Any) -> Any:
    return F.gelu(gate, approximate="tanh") * up


def kernels() -> Iterator[Kernel]:
    """Yields the kernels that this release has."""
    loss = "logits[n,v], targets[n]<v:ignores(-100) -> loss[]"
    table = [
        ("rms_norm", "LigerRMSNormFunction", "rms_norm", None),
        ("layer_norm", "LigerLayerNormFunction", "layer_norm", None),
        ("swiglu", "LigerSiLUMulFunction", "swiglu", None),
        ("geglu", "LigerGELUMulFunction", "gate[n,d], up[n,d] -> y[n,d]", geglu),
        ("cross_entropy", "LigerCrossEntropyFunction", loss, cross_entropy),
        ("softmax", "LigerSoftmaxFunction", "softmax", None),
    ]
    for module, class_name, signature, reference in table:
        if importlib.util.find_spec(f"liger_kernel.ops.{module}"):
            function = applied(module, class_name, eps=EPS, ignore_index=IGNORED, weight=None)
            yield Kernel(module, function, signature, reference)


def main() -> None:
    secant = import_binding()
    torch.set_num_threads(1)

    # Old releases ask a GPU how many blocks to launch, even for tensors on the CPU.
    vars(torch.cuda)["get_device_properties"] = lambda device: types.SimpleNamespace(multi_processor_count=4)

    for kernel in kernels():
        start = time.perf_counter()
        result = secant.check(
            kernel.function, kernel.signature, reference=kernel.reference, budget=float(sys.argv[1]), raise_exception=False
        )
        findings = [fault.message for fault in [result, *result.further] if fault.verdict == "fail"]
        line = {"name": kernel.name, "verdict": result.verdict, "message": result.message, "findings": findings}
        print(json.dumps(line | {"seconds": time.perf_counter() - start}), flush=True)


if __name__ == "__main__":
    main()
