#!/usr/bin/env python3
"""Kernels that are checked through files. PyTorch computes each op, so it also vouches for the references."""

import re

from harness import ROOT, main, need, refuses, report, results, run, slow
from torch_ops import CONSTANT_INPUTS, torch_outputs

ZOO = ROOT / "checks" / "zoo"

# train.t compares the updates among these with torch.optim, and tasks.t covers put_rows.
OPS_WITHOUT_GRADIENT = ("clip", "sgd", "momentum", "adam", "put_rows", "scan")


def add_torch_results(op, path, spoil=lambda name, value: value):
    """Adds PyTorch's outputs and gradients to a file of inputs. Each is passed through `spoil` first."""
    torch = need("torch")
    h5py = need("h5py")

    with h5py.File(path, "r+") as file:
        inputs = {name: torch.from_numpy(file[name][()]) for name in file if name != "grad"}
        differentiable = {
            name: value.requires_grad_()
            for name, value in inputs.items()
            if value.is_floating_point() and name not in CONSTANT_INPUTS
        }

        outputs = torch_outputs(torch, op, inputs, file.attrs)
        upstream_gradients = [torch.as_tensor(file["grad"][name][()]) for name in outputs]
        torch.autograd.backward(list(outputs.values()), upstream_gradients)

        gradients = {f"grad/{name}": value.grad for name, value in differentiable.items()}
        for name, value in (outputs | gradients).items():
            file[name] = spoil(name, value.detach().numpy())


def attribute_flags(signature):
    """Returns flags for the attributes of a signature such as "x[n] -> y[n]; eps=1e-5|0.01, causal=0|1".

    Each value comes once beside the others' defaults, and then all attributes take their second value, and their last.
    """
    choices = {name: values.split("|") for name, values in re.findall(r"(\w+)=([^,]+)", signature.partition("; ")[2])}
    settings = [{}, *({name: value} for name, values in choices.items() for value in values[1:])]
    if len(choices) > 1:
        settings += [{name: values[place] for name, values in choices.items()} for place in (1, -1)]
    return [[word for name, value in chosen.items() for word in ("--attr", f"{name}={value}")] for chosen in settings]


def test_pytorch_agrees_with_every_reference_that_has_a_gradient():
    slow()
    for op, listing in results("check", "--list").items():
        if op in OPS_WITHOUT_GRADIENT or op.startswith("scaled_mm"):
            continue

        shape = ["--shape", "h=6,g=2,t=7,s=9"] if op.startswith("grouped") else []
        for dtype in ("f64", "f32"):
            for flags in attribute_flags(listing["signature"]):
                report("check", op, "--dtype", dtype, *shape, *flags, "--write-inputs", "case.h5")
                add_torch_results(op, "case.h5")
                judged = report("check", "--op", op, "case.h5")["results"]
                assert [(result["dtype"], result["verdict"]) for result in judged] == [(dtype, "pass")], (op, judged)


def test_pytorch_agrees_with_the_scaled_products():
    torch = need("torch")
    save_file = need("safetensors.torch").save_file
    torch.manual_seed(1)

    def by_element(scales, rows, columns):
        return scales.repeat_interleave(rows, 0).repeat_interleave(columns, 1)[:, :300]

    for dtype in (torch.float8_e4m3fn, torch.float8_e5m2, torch.int8):
        a, b = ((30 * torch.randn(rows, 300)).clamp(-127, 127).to(dtype) for rows in (5, 140))
        for op, shapes, expand_a, expand_b in (
            ("scaled_mm", [(), ()], lambda s: s, lambda s: s),
            ("scaled_mm_rowwise", [(5,), (140,)], lambda s: s[:, None], lambda s: s[:, None]),
            (
                "scaled_mm_blockwise",
                [(5, 3), (2, 3)],
                lambda s: by_element(s, 1, 128),
                lambda s: by_element(s, 128, 128)[:140],
            ),
        ):
            scale_a, scale_b = (0.5 + torch.rand(shape) for shape in shapes)
            c = (a.float() * expand_a(scale_a)) @ (b.float() * expand_b(scale_b)).T
            inputs = {"a": a, "b": b, "scale_a": scale_a, "scale_b": scale_b}

            save_file(inputs | {"c": c}, "right.safetensors")
            save_file(inputs | {"c": c * 1.001}, "wrong.safetensors")
            report("check", "--op", op, "right.safetensors")
            assert results("check", "--op", op, "wrong.safetensors", verdict="fail")[op]["diagnosis"] == "scale"


def test_bytes_stand_for_fp8_and_a_shape_names_its_attributes():
    numpy = need("numpy")
    one, minus_two = 0x38, 0xC0
    scales = {"scale_a": numpy.float32(1), "scale_b": numpy.float32(3)}
    numpy.savez("a.npz", a=numpy.uint8([[one]]), b=numpy.uint8([[minus_two]]), c=numpy.float32([[-6]]), **scales)
    report("check", "--op", "scaled_mm", "a.npz")

    numpy.savez("a.npz", x=numpy.ones((1, 4, 5)), weight=numpy.ones((2, 2, 3)), bias=numpy.ones(2))
    refuses("at groups=1; --attr sets others", "check", "--op", "conv1d", "a.npz")


def test_a_wrong_saved_gradient_is_located_and_named():
    report("check", "--op", "layer_norm", "--shape", "n=7,d=33", "--write-inputs", "case.h5")
    add_torch_results("layer_norm", "case.h5", lambda name, value: value / 7 if name == "grad/bias" else value)

    failure = results("check", "--op", "layer_norm", "case.h5", verdict="fail")["layer_norm"]
    assert (failure["tensor"], failure["diagnosis"]) == ("bias", "scale")
    assert "1/n" in failure["message"]


def test_a_masked_or_huge_element_excuses_no_other():
    numpy = need("numpy")
    x = numpy.random.default_rng(1).normal(size=(8, 8)).astype("f4")
    for mask in (-1e9, -numpy.inf):
        x[:, -1] = mask
        y = x - numpy.log(numpy.exp(x).sum(1, keepdims=True))

        numpy.savez("a.npz", x=x, y=y)
        report("check", "--op", "log_softmax", "a.npz")

        numpy.savez("a.npz", x=x, y=y + numpy.float32(0.01))
        report("check", "--op", "log_softmax", "a.npz", verdict="fail")


def test_what_a_file_lacks_is_not_passed():
    numpy = need("numpy")
    x = numpy.linspace(-2, 2, 12, dtype="f4").reshape(3, 4)

    numpy.savez("forward.npz", x=x, y=numpy.tanh(x))
    assert results("check", "--op", "tanh", "forward.npz")["grad/x"]["verdict"] == "skip"
    refuses("lacks weight", "check", "--op", "rms_norm", "forward.npz")

    numpy.savez("inputs.npz", x=x)
    report("check", "--op", "tanh", "inputs.npz", verdict="inconclusive")

    numpy.savez("a.npz", x=x, y=x, **{"grad/x": x})
    refuses("not the upstream gradient", "check", "--op", "tanh", "a.npz")

    numpy.savez("a.npz", x=x, y=x.T)
    refuses("y in a.npz has the shape [4, 3], where the signature needs [3, 4]", "check", "--op", "tanh", "a.npz")

    numpy.savez("a.npz", ids=[0, 3], weight=x, y=x[:2])
    refuses("has 3 at element 1", "check", "--op", "embedding", "a.npz")


def test_a_saved_failure_serves_as_inputs_and_as_evidence():
    check_faulty = ["check", ZOO / "softmax.c", "--kernel", "softmax_diagonal_only"]
    check_correct = ["check", ZOO / "softmax.c", "--kernel", "softmax_online"]

    report(*check_faulty, "--save", "bad.h5", verdict="fail")
    assert set(results("ls", "bad.h5")) == {"x", "y", "grad/x", "grad/y", "expected/grad/x"}

    report(*check_faulty, "--inputs", "bad.h5", verdict="fail")
    report(*check_correct, "--inputs", "bad.h5")
    assert results("check", "--op", "softmax", "bad.h5", verdict="fail")["softmax"]["tensor"] == "x"


def test_a_crash_leaves_its_inputs():
    assert run("check", ZOO / "contract.c", "--kernel", "null_pointer", "--save", "bad.h5").returncode == 1
    assert results("ls", "bad.h5")["x"]["shape"] == [1, 33]


main()
