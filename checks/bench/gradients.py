"""The checker beside JAX's check_grads and torch's gradcheck on nine hard ops, and its time beside gradcheck's."""

from __future__ import annotations

import functools
import statistics
import time
import warnings
from collections.abc import Callable
from typing import Any

import jax
import jax.test_util
import numpy
import torch
from common import binding, machine, table
from common import secant as run
from operators import CHECKERS, FAULTS, Case, Row, spoilt, tabulate

secant = binding()
Function = Callable[..., Any]


def lstm(np: Any, x: Any, weight: Any) -> Any:
    h = c = x[0] * 0
    for step in x:
        i, f, g, o = (np.concatenate([step, h]) @ weight).reshape(4, -1)
        c = c / (1 + np.exp(-f)) + np.tanh(g) / (1 + np.exp(-i))
        h = np.tanh(c) / (1 + np.exp(-o))
    return h, c


def layer_norm(np: Any, x: Any, _: Any) -> Any:
    centred = x - x.mean(1)[:, None]
    return centred / np.sqrt((centred * centred).mean(1)[:, None] + 1e-5)


def softmax(np: Any, x: Any, _: Any) -> Any:
    return np.exp(x) / np.exp(x).sum(1)[:, None]


# Each is a function of a framework, x[4, width] and a weight, and what to make of normal numbers for x.
OPS: dict[str, tuple[Function, Function]] = {
    "LSTM": (lstm, lambda x: x),
    "layer norm": (layer_norm, lambda x: x),
    "softmax": (softmax, lambda x: x),
    "ReLU net": (lambda np, x, w: (x @ w[: x.shape[1]]).clip(0) @ w.T, lambda x: x),
    "mean cross-entropy": (lambda np, x, w: -np.log(softmax(np, x, w)[:, 0]).mean(), lambda x: x),
    "log near 1e-7": (lambda np, x, _: np.log(x), lambda x: 1e-7 * (1 + abs(x))),
    "squares near 3e5": (lambda np, x, _: x * x, lambda x: 3e5 + x),
    "outputs near 1e-7": (lambda np, x, _: 1e-7 * np.tanh(x), lambda x: x),
    "max with ties": (lambda np, x, _: np.amax(x, 1), lambda x: numpy.where(numpy.arange(4)[:, None], x, 1)),
}


def jaxs(function: Function, x: Any, fault: str, pick: float) -> str:
    plant = jax.custom_vjp(lambda x: x)
    plant.defvjp(lambda x: (x, None), lambda _, g: (spoilt(g, fault, pick) if fault else g,))
    try:
        jax.test_util.check_grads(lambda x: function(plant(jax.numpy.asarray(x))), (x,), order=1, modes=["rev"])  # type: ignore[no-untyped-call]
    except AssertionError:
        return "fail"
    return "pass"


def try_op(name: str, dtype: str, width: int, seed: int) -> list[Row]:
    """Slow gradcheck gets the narrow cases only."""
    chance, rows = numpy.random.default_rng(seed), []
    function, shaped = OPS[name]
    x = shaped(chance.normal(size=(4, width))).astype(f"float{dtype[1:]}")
    weight = (chance.normal(size=(2 * width, 4 * width)) / width**0.5).astype(x.dtype)
    on_torch = functools.partial(lambda w, x: function(torch, x, w), torch.tensor(weight))
    case = Case(name, on_torch, (torch.tensor(x, requires_grad=True),), 0, chance.random())
    checkers: dict[str, Callable[[str], str]] = {
        title: functools.partial(
            lambda check, fault: check(case.with_fault(fault) if fault else on_torch, case.inputs), check
        )
        for title, check in CHECKERS.items()
        if width == 8 or "slow" not in title
    }
    checkers["JAX check_grads"] = lambda fault: jaxs(lambda x: function(jax.numpy, x, weight), x, fault, case.pick)
    faults = [fault for fault in FAULTS if fault in case.faults(least=0)]
    for title, check in checkers.items():
        rows.append((title, dtype, name, "", twin := check("")))
        rows += [(title, dtype, name, fault, check(fault) if twin == "pass" else "no twin") for fault in faults]
    return rows


def race() -> None:
    """Both check every input and weight of the same function, on one thread."""
    model = torch.nn.LSTM(64, 64, dtype=torch.float64)
    inputs = (torch.randn(8, 4, 64, dtype=torch.float64, requires_grad=True), *model.parameters())

    def seconds(check: Function) -> float:
        start = time.perf_counter()
        if not check(lambda x, *_: (lambda y, state: (y, *state))(*model(x)), inputs):
            raise SystemExit("a right LSTM did not pass")
        return time.perf_counter() - start

    def command() -> float:
        start = time.perf_counter()
        run(
            "check",
            "lstm",
            "--device=cpu",
            "--dtype=f64",
            "--shape=t=8,b=4,i=64,h=64",
            "--values=ordinary",
            "--attr=reverse=0",
            "--threads=1",
        )
        return time.perf_counter() - start

    ours = [(seconds(secant.gradcheck), command()) for _ in range(3)]
    theirs = seconds(torch.autograd.gradcheck)
    ours += [(seconds(secant.gradcheck), command()) for _ in range(2)]
    medians = [statistics.median(times) for times in zip(*ours, strict=True)]
    rows = [
        [name, f"{own:.3f}", f"{theirs:.1f}", f"{theirs / own:.0f}"]
        for name, own in zip(("secant.gradcheck, on torch's LSTM", "secant check lstm"), medians, strict=True)
    ]
    table(["LSTM, T=8, B=4, H=64, f64", "Seconds", "Full gradcheck, s", "Times as fast"], rows)


def main() -> None:
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    jax.config.update("jax_enable_x64", True)  # type: ignore[no-untyped-call]
    print(f"PyTorch {torch.__version__} and JAX {jax.__version__} on {machine()}\n")
    sizes = [(8, 1), (8, 2), (128, 3), (128, 4), (128, 5)]
    tabulate([row for dtype in ("f64", "f32") for name in OPS for size in sizes for row in try_op(name, dtype, *size)])
    race()


if __name__ == "__main__":
    main()
