#!/usr/bin/env python3
"""secant.watch stops a training loop at the first NaN or Inf, and says where that began."""

import copy
import warnings
from pathlib import Path

from harness import main, need
from python_helpers import raised, with_torch


def with_decoder():
    secant, torch = with_torch()
    models = need("small_models")
    model, x = models.decoder()
    return secant, torch, models, model.train(), x


def train(torch, model, x, steps=3, loss=None, optimizer=None):
    optimizer = optimizer or torch.optim.SGD(model.parameters(), lr=0.01)
    for _ in range(steps):
        optimizer.zero_grad()
        (loss or torch.square)(model(x)).mean().backward()
        optimizer.step()


def failure_of(secant, torch, model, x, watching=None, **training):
    with secant.watch(model, raise_exception=False, save="inputs.pt", **watching or {}) as watch:
        train(torch, model, x, **training)
    assert watch.result.verdict == "fail", watch.result.message
    return watch.result


def line_of(result):
    path, _, number = result.source.rpartition(":")
    return Path(path).read_text().splitlines()[int(number) - 1]


def test_a_healthy_run_with_a_mask_and_dropout_is_not_changed():
    secant, torch, _, model, x = with_decoder()
    twin = copy.deepcopy(model)

    torch.manual_seed(1)
    with secant.watch(model, verify="blocks.0.norm", every=2) as watch:
        train(torch, model, x)
    torch.manual_seed(1)
    train(torch, twin, x)

    assert watch.result and "3 calls and 3 steps; 3 calls of modules were verified" in watch.result.message
    assert all(a.equal(b) for a, b in zip(model.parameters(), twin.parameters(), strict=True))


def test_a_forward_nan_has_its_module_op_line_and_inputs():
    secant, torch, models, model, x = with_decoder()
    models.change_output(model.blocks[1].norm, lambda y: y.log())

    result = failure_of(secant, torch, model, x)
    assert (result.module, result.op, result.direction) == ("blocks.1.norm", "log", "forward")
    assert "y.log()" in line_of(result) and "input0: float32 [2, 9, 32], from -" in result.message
    assert torch.load(result.saved)["input0"][result.index] < 0

    def watched_call():
        with secant.watch(model, save="inputs.pt"):
            model(x)

    raised(secant.CheckError, watched_call)


def test_a_backward_nan_is_traced_to_the_forward_line():
    secant, torch, models, model, x = with_decoder()
    models.change_output(model.blocks[0].mlp[0], lambda y: (y * y.gt(0)).sqrt())
    model.blocks[0].mlp[1].inplace = False

    result = failure_of(secant, torch, model, x)
    assert (result.module, result.direction) == ("blocks.0.mlp.0", "backward")
    assert "SqrtBackward" in result.op and ".sqrt()" in line_of(result)


def test_a_nan_in_the_loss_or_the_input_is_not_the_models():
    secant, torch, _, model, x = with_decoder()

    result = failure_of(secant, torch, copy.deepcopy(model), x, loss=torch.log)
    assert (result.module, result.op) == (None, "log")

    x[1, 2, 3] = torch.nan
    assert "the input" in failure_of(secant, torch, model, x).tensor


def test_a_nan_of_the_optimisers_step_is_the_steps():
    secant, torch, _, model, x = with_decoder()
    model.half()

    result = failure_of(secant, torch, model, x.half(), optimizer=torch.optim.Adam(model.parameters()))
    assert (result.op, result.direction) == ("Adam.step", "step")


def test_overflow_that_a_scaler_handles_is_legal():
    secant, torch, _, model, x = with_decoder()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    scaler = torch.amp.GradScaler("cpu", init_scale=2.0**24)

    with secant.watch(model) as watch:
        for _ in range(12):
            optimizer.zero_grad()
            with torch.autocast("cpu", torch.float16):
                loss = model(x).float().square().mean()
            scaler.scale(loss).backward()
            scaler.step(optimizer)
            scaler.update()

    assert watch.result and scaler.get_scale() < 2.0**24


def test_a_module_close_to_overflowing_f16_is_warned_of_once():
    secant, torch, models, model, x = with_decoder()
    models.change_output(model.blocks[0].mlp[0], lambda y: y * 3e4)

    with warnings.catch_warnings(record=True) as caught, secant.watch(model), torch.no_grad():
        warnings.simplefilter("always")
        model(x)
        model(x)

    assert sum("output of blocks.0.mlp.0 reaches" in str(warning.message) for warning in caught) == 1


def test_a_verified_module_fails_at_the_first_check_after_it_goes_wrong():
    secant, torch, models, model, x = with_decoder()
    reference = copy.deepcopy(model)
    trained = model.head.weight.detach().clone()
    models.change_output(model.head, lambda y: y if model.head.weight.equal(trained) else y * 1.01)

    result = failure_of(secant, torch, model, x, {"verify": "head", "reference": reference, "every": 2})
    assert result.module == "head" and "in call 3 of head" in result.message


def test_a_model_that_is_never_called_does_not_pass():
    secant, _, _, model, x = with_decoder()

    with secant.watch(model) as watch:
        model.head(x)
    assert watch.result.verdict == "inconclusive"


def test_a_copy_that_is_made_meanwhile_is_not_watched():
    secant, torch = with_torch()
    model = torch.nn.Sequential(torch.nn.Linear(2, 2))
    with secant.watch(model, verify="0"):
        model(torch.ones(1, 2))
        best = copy.deepcopy(model)
        torch.save(model, "model.pt")

    assert best(torch.full((1, 2), torch.nan)).isnan().all()
    assert b"secant" not in Path("model.pt").read_bytes()


def test_running_statistics_that_overflow():
    secant, torch = with_torch()
    model = torch.nn.Sequential(torch.nn.BatchNorm1d(2)).half()
    with secant.watch(model, save="nan.pt", raise_exception=False) as watch:
        model(torch.tensor([[3000.0, 1], [-3000, 2]]).half())
    assert (watch.result.module, watch.result.tensor) == ("0", "running_var")


main()
