"""Checks the kernels of the liger-kernel package that is importable, and prints a line of JSON for each.

liger.py runs this once for each release. Each kernel is wrapped as its own modules call it, with no hint of any fault.
Each finding is then tried in plain PyTorch, so that a false alarm would show.
"""

from __future__ import annotations

import importlib
import importlib.util
import inspect
import json
import sys
import time
import types
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from common import import_binding

F = torch.nn.functional
ARGUMENTS = {"eps": 1e-5, "ignore_index": -100, "weight": None}

# In plain PyTorch, a result in float32 is wrong if it is off by more than this part of its largest element.
CLEARLY_WRONG = 1e-3
DRAWS = 5

Function = Callable[..., Any]


class Kernel(NamedTuple):
    module: str
    class_name: str
    signature: str
    reference: Function
    input_ranks: tuple[int, ...]  # of the inputs of floats: 2 for [n,d], and 1 for [d]
    by_design: str = ""  # what the package's own comments say that it overwrites


def rms_norm(x: Any, weight: Any) -> Any:
    return F.rms_norm(x, weight.shape, weight, 1e-5)


def layer_norm(x: Any, weight: Any, bias: Any) -> Any:
    return F.layer_norm(x, weight.shape, weight, bias, 1e-5)


def swiglu(gate: Any, up: Any) -> Any:
    return F.silu(gate) * up


def geglu(gate: Any, up: Any) -> Any:
    return F.gelu(gate, approximate="tanh") * up


def cross_entropy(logits: Any, targets: Any) -> Any:
    return F.cross_entropy(logits, targets)


def softmax(x: Any) -> Any:
    return x.softmax(-1)


GATED = "gate[n,d], up[n,d] -> y[n,d]"
LOSS = "logits[n,d], targets[n]<d -> loss[]"
KERNELS = [
    Kernel("rms_norm", "LigerRMSNormFunction", "x[n,d], weight[d] -> y[n,d]", rms_norm, (2, 1), "grad"),
    Kernel("layer_norm", "LigerLayerNormFunction", "x[n,d], weight[d], bias[d] -> y[n,d]", layer_norm, (2, 1, 1)),
    Kernel("swiglu", "LigerSiLUMulFunction", GATED, swiglu, (2, 2), "gate, up"),
    Kernel("geglu", "LigerGELUMulFunction", GATED, geglu, (2, 2), "gate, up"),
    Kernel("cross_entropy", "LigerCrossEntropyFunction", LOSS, cross_entropy, (2,), "logits"),
    Kernel("softmax", "LigerSoftmaxFunction", "x[n,d] -> y[n,d]", softmax, (2,)),
]


def function_of(kernel: Kernel) -> Function:
    """Returns a kernel's autograd function, with the default of each parameter that this release has."""
    function = getattr(importlib.import_module(f"liger_kernel.ops.{kernel.module}"), kernel.class_name)
    parameters = list(inspect.signature(function.forward).parameters.values())[1:]

    def call(*tensors: Any) -> Any:
        others = [ARGUMENTS.get(parameter.name, parameter.default) for parameter in parameters[len(tensors) :]]
        returned = function.apply(*tensors, *others)
        return returned[0] if isinstance(returned, tuple) else returned

    return call


def with_gaps(tensor: Any) -> Any:
    return torch.stack([tensor, 7 * tensor], -1)[..., 0]


def run_plainly(function: Function, inputs: list[Any], upstream: Any, lay_out: Function) -> tuple[list[Any], bool]:
    """Returns the output and the gradients, and whether the function overwrote any of its arguments."""
    leaves = [tensor.clone().requires_grad_(tensor.is_floating_point()) for tensor in inputs]
    arguments = [lay_out(leaf) if leaf.is_floating_point() else leaf for leaf in leaves]
    given_upstream = lay_out(upstream)

    output = function(*arguments)
    kept_output = output.detach().clone()
    gradients = torch.autograd.grad(output, [leaf for leaf in leaves if leaf.requires_grad], given_upstream)

    has_overwritten = not all(map(torch.equal, [*arguments, given_upstream], [*inputs, upstream]))
    return [kept_output, *gradients], has_overwritten


def is_confirmed(kernel: Kernel, function: Function, fault: Any) -> bool:
    """Returns whether plain PyTorch shows a fault at its shape too, on a few draws of ordinary values."""
    rows, columns = fault.shape["n"], fault.shape["d"]
    for _ in range(DRAWS):
        inputs = [torch.randn((rows, columns)[-rank:]) for rank in kernel.input_ranks]
        inputs += [torch.randint(columns, (rows,))] * (kernel.signature == LOSS)
        upstream = torch.randn(kernel.reference(*inputs).shape)

        got, has_overwritten = run_plainly(
            function, inputs, upstream, with_gaps if fault.diagnosis == "stride" else torch.clone
        )
        expected, _ = run_plainly(kernel.reference, inputs, upstream, torch.clone)
        is_wrong = any(
            not (a - b).abs().max() <= CLEARLY_WRONG * (1 + b.abs().max()) for a, b in zip(got, expected, strict=True)
        )
        if has_overwritten if fault.diagnosis == "input-modified" else is_wrong:
            return True
    return False


def findings(kernel: Kernel, function: Function, result: Any) -> list[dict[str, Any]]:
    return [
        {
            "what": fault.message.splitlines()[1].strip().partition(",")[0].partition(" in ")[0],
            "diagnosis": fault.diagnosis,
            "shape": fault.shape,
            "is_confirmed": is_confirmed(kernel, function, fault),
        }
        for fault in [result, *result.further]
        if fault.verdict == "fail"
    ]


def check(secant: Any, kernel: Kernel, budget: float) -> dict[str, Any]:
    function = function_of(kernel)
    options = {"reference": kernel.reference, "budget": budget, "raise_exception": False}

    start = time.perf_counter()
    unprompted = secant.check(function, kernel.signature, **options)
    seconds = time.perf_counter() - start
    declared = (
        secant.check(function, kernel.signature, mutates=kernel.by_design, **options) if kernel.by_design else None
    )

    return {
        "name": kernel.module,
        "seconds": seconds,
        "unprompted": {"verdict": unprompted.verdict, "findings": findings(kernel, function, unprompted)},
        "declared": None
        if declared is None
        else {"verdict": declared.verdict, "findings": findings(kernel, function, declared)},
    }


def check_each(secant: Any, budget: float) -> None:
    for kernel in KERNELS:
        if importlib.util.find_spec(f"liger_kernel.ops.{kernel.module}"):
            print(json.dumps(check(secant, kernel, budget)), flush=True)


def main() -> None:
    secant = import_binding()
    torch.set_num_threads(1)
    torch.manual_seed(0)

    # Old releases ask a GPU how many blocks to launch, even for tensors on the CPU.
    vars(torch.cuda)["get_device_properties"] = lambda device: types.SimpleNamespace(multi_processor_count=4)

    # The plain runs need the interpreter's stand-ins for libdevice too, which is imported with the first kernel.
    importlib.import_module("triton.runtime.interpreter")
    with importlib.import_module("secant._triton").watching_interpreter():
        check_each(secant, float(sys.argv[1]))


if __name__ == "__main__":
    main()
