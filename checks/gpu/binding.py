"""usage: binding.py cuda|emu

Tries the Python package on a GPU: correct functions must pass, and those with a planted fault must fail. With `emu`,
the tensors are on the CPU, and only Triton's kernels are on the emulator.
"""

from __future__ import annotations

import importlib
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

FAILED = 1
INCONCLUSIVE = 3

try:
    import secant
    import torch
except ImportError as error:
    print(error)
    sys.exit(INCONCLUSIVE)

Trial = tuple[str, str, Callable[[], Any]]  # a title, the verdict that it must get, and the check


def torch_trials(device: str, seconds: float) -> list[Trial]:
    check = partial(secant.check, device=device, budget=seconds, raise_exception=False)
    convolution = torch.nn.Conv2d(8, 16, 3, device=device)
    images = torch.randn(2, 8, 9, 9, device=device)
    x = torch.randn(5, 7, device=device, requires_grad=True)

    return [
        ("tanh", "pass", lambda: check(torch.tanh, "tanh")),
        ("tanh with an error of 0.1%", "fail", lambda: check(lambda x: 1.001 * x.tanh(), "tanh")),
        ("a product in f32", "pass", lambda: check(torch.matmul, "matmul")),
        ("a softmax in bf16", "pass", lambda: check(lambda x: x.softmax(1), "softmax", dtype=torch.bfloat16)),
        ("a convolution, which would use TF32", "pass", lambda: check(convolution, (images,))),
        ("gradcheck", "pass", lambda: secant.gradcheck(torch.sin, x, raise_exception=False)),
    ]


def triton_trials(device: str, seconds: float) -> list[Trial]:
    softmax = importlib.import_module("triton_softmax").Softmax
    matmul = importlib.import_module("triton_matmul").matmul
    check = partial(secant.check, device=device, budget=seconds, raise_exception=False)

    def check_softmax(fault: str | None) -> Any:
        return check(lambda x: softmax.apply(x, fault), "softmax", dtype=torch.bfloat16, shape={"d": 63})

    return [
        ("Triton's softmax", "pass", lambda: check_softmax(None)),
        ("Triton's softmax, padded with 0", "fail", lambda: check_softmax("pads with 0")),
        ("Triton's product in TF32", "pass", lambda: check(matmul, "matmul", precision="tf32", shape={"k": 40})),
    ]


def count_surprises(trials: list[Trial]) -> int:
    surprises = 0
    for title, verdict, check in trials:
        result = check()
        print(f"{title} must {verdict}\n{result}")
        surprises += result.verdict != verdict
    return surprises


def main() -> int:
    device = sys.argv[1]
    if device == "cuda" and not torch.cuda.is_available():
        print("PyTorch has no GPU")
        return INCONCLUSIVE

    tensors_device, seconds = ("cuda", 10) if device == "cuda" else ("cpu", 0.25)
    surprises = count_surprises(torch_trials(tensors_device, seconds))
    try:
        surprises += count_surprises(triton_trials(device, seconds))
    except ImportError as error:
        print(error)
        return FAILED if surprises else INCONCLUSIVE

    print(f"{surprises} verdicts were not as they must be")
    return FAILED if surprises else 0


sys.exit(main())
