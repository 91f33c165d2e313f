"""The checker beside JAX's check_grads and torch's gradcheck on nine hard ops, and its time beside gradcheck's."""

from __future__ import annotations

import functools
import statistics
import time
import warnings
from typing import Any, NamedTuple

import jax
import jax.test_util
import numpy
import torch
from common import describe_machine, print_table, run_secant
from planted_faults import (
    CHECKERS,
    NO_FAULT,
    SLOW_GRADCHECK,
    Case,
    Function,
    Inputs,
    Judgement,
    apply_fault,
    judge,
    print_summary,
    secant,
)

DTYPES = {"f64": numpy.float64, "f32": numpy.float32}
ROWS = 4
NARROW = 8  # the only width that slow gradcheck gets
WIDE = 128
WIDTH_OF_SEED = {1: NARROW, 2: NARROW, 3: WIDE, 4: WIDE, 5: WIDE}


# Each op is a function of `np`, which is torch or jax.numpy, of x[ROWS, width], and of weight[2 width, 4 width].


def lstm(np: Any, x: Any, weight: Any) -> Any:
    h = x[0] * 0
    c = h
    for step in x:
        i, f, g, o = (np.concatenate([step, h]) @ weight).reshape(4, -1)
        c = c / (1 + np.exp(-f)) + np.tanh(g) / (1 + np.exp(-i))
        h = np.tanh(c) / (1 + np.exp(-o))
    return h, c


def layer_norm(np: Any, x: Any, weight: Any) -> Any:
    centred = x - x.mean(1)[:, None]
    return centred / np.sqrt((centred * centred).mean(1)[:, None] + 1e-5)


def softmax(np: Any, x: Any, weight: Any) -> Any:
    return np.exp(x) / np.exp(x).sum(1)[:, None]


def relu_net(np: Any, x: Any, weight: Any) -> Any:
    width = x.shape[1]
    return (x @ weight[:width]).clip(0) @ weight.T


def mean_cross_entropy(np: Any, x: Any, weight: Any) -> Any:
    """The label of every row is 0."""
    return -np.log(softmax(np, x, weight)[:, 0]).mean()


def with_first_row_tied(x: Any) -> Any:
    tied = x.copy()
    tied[0] = 1
    return tied


class Op(NamedTuple):
    function: Function
    input_from_normal: Function = lambda x: x  # makes x from an array of normal numbers


OPS = {
    "LSTM": Op(lstm),
    "layer norm": Op(layer_norm),
    "softmax": Op(softmax),
    "ReLU net": Op(relu_net),
    "mean cross-entropy": Op(mean_cross_entropy),
    "log near 1e-7": Op(lambda np, x, weight: np.log(x), input_from_normal=lambda x: 1e-7 * (1 + abs(x))),
    "squares near 3e5": Op(lambda np, x, weight: x * x, input_from_normal=lambda x: 3e5 + x),
    "outputs near 1e-7": Op(lambda np, x, weight: 1e-7 * np.tanh(x)),
    "max with ties": Op(lambda np, x, weight: np.amax(x, 1), input_from_normal=with_first_row_tied),
}


def jax_verdict(op: Op, x: Any, weight: Any, case: Case, fault: str) -> str:
    """Returns the verdict of check_grads on the op in JAX, with the fault planted as in `case`."""

    def backward(_: None, gradient: Any) -> tuple[Any]:
        return (gradient if fault == NO_FAULT else apply_fault(gradient, fault, case.lost_position),)

    faulty_identity = jax.custom_vjp(lambda x: x)
    faulty_identity.defvjp(lambda x: (x, None), backward)

    def function(x: Any) -> Any:
        return op.function(jax.numpy, faulty_identity(jax.numpy.asarray(x)), weight)

    try:
        jax.test_util.check_grads(function, (x,), order=1, modes=["rev"])  # type: ignore[no-untyped-call]
    except AssertionError:
        return "fail"
    return "pass"


def judge_op(name: str, dtype: str, width: int, seed: int) -> list[Judgement]:
    op = OPS[name]
    generator = numpy.random.default_rng(seed)
    x = op.input_from_normal(generator.normal(size=(ROWS, width))).astype(DTYPES[dtype])
    weight = (generator.normal(size=(2 * width, 4 * width)) / width**0.5).astype(DTYPES[dtype])

    torch_weight = torch.tensor(weight)
    case = Case(
        name=name,
        function=lambda x: op.function(torch, x, torch_weight),
        inputs=(torch.tensor(x, requires_grad=True),),
        faulty_input=0,
        lost_position=generator.random(),
    )

    checkers = dict(CHECKERS)
    checkers["JAX check_grads"] = functools.partial(jax_verdict, op, x, weight)
    if width != NARROW:
        del checkers[SLOW_GRADCHECK]
    return judge(checkers, case, dtype, case.visible_faults(least_scale=0))


def seconds_of_gradcheck(gradcheck: Function, model: torch.nn.LSTM, inputs: Inputs) -> float:
    """Times a gradcheck of an LSTM. The inputs are x, and then the model's own parameters, which it reads in place."""

    def function(x: torch.Tensor, *parameters: torch.Tensor) -> Inputs:
        y, (hn, cn) = model(x)
        return y, hn, cn

    start = time.perf_counter()
    if not gradcheck(function, inputs):
        raise SystemExit("a correct LSTM did not pass")
    return time.perf_counter() - start


def seconds_of_command() -> float:
    """Times `secant check` on the built-in LSTM, at the shape of print_speed."""
    flags = "--device=cpu --dtype=f64 --shape=t=8,b=4,i=64,h=64 --values=ordinary --attr=reverse=0 --threads=1"
    start = time.perf_counter()
    run_secant("check", "lstm", *flags.split())
    return time.perf_counter() - start


def print_speed() -> None:
    """Secant and torch both check every input and weight of the same function, on one thread."""
    model = torch.nn.LSTM(64, 64, dtype=torch.float64)
    inputs = (torch.randn(8, 4, 64, dtype=torch.float64, requires_grad=True), *model.parameters())
    binding_seconds = []
    command_seconds = []

    def time_secant(rounds: int) -> None:
        for _ in range(rounds):
            binding_seconds.append(seconds_of_gradcheck(secant.gradcheck, model, inputs))
            command_seconds.append(seconds_of_command())

    # Torch's gradcheck is slow enough to run once, so Secant's rounds lie on both sides of it.
    time_secant(rounds=3)
    torch_seconds = seconds_of_gradcheck(torch.autograd.gradcheck, model, inputs)
    time_secant(rounds=2)

    medians = {
        "secant.gradcheck, on torch's LSTM": statistics.median(binding_seconds),
        "secant check lstm": statistics.median(command_seconds),
    }
    rows = [
        [name, f"{seconds:.3f}", f"{torch_seconds:.1f}", f"{torch_seconds / seconds:.0f}"]
        for name, seconds in medians.items()
    ]
    print_table(["LSTM, T=8, B=4, H=64, f64", "Seconds", "Full gradcheck, s", "Times as fast"], rows)


def main() -> None:
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    jax.config.update("jax_enable_x64", True)  # type: ignore[no-untyped-call]
    print(f"PyTorch {torch.__version__} and JAX {jax.__version__} on {describe_machine()}\n")

    judgements = []
    for dtype in DTYPES:
        for name in OPS:
            for seed, width in WIDTH_OF_SEED.items():
                judgements += judge_op(name, dtype, width, seed)
    print_summary(judgements)
    print_speed()


if __name__ == "__main__":
    main()
