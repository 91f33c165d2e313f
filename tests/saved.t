#!/usr/bin/env python3
"""Kernels that are checked through files. PyTorch computes each op, so it also vouches for the references."""

from harness import ROOT, main, need, refuses, report, results, run, slow

ZOO = ROOT / "checks" / "zoo"


def recurrent(torch, kind, t, reverse):
    x, flip = t["x"], (lambda v: v.flip(0)) if reverse else (lambda v: v)
    if kind == "gru":
        weights = [t[name] for name in ("weight_ih", "weight_hh", "bias_ih", "bias_hh")]
        y, h = torch.gru(flip(x), t["h0"][None], weights, True, 1, 0.0, False, False, False)
        return {"y": flip(y), "hn": h[0]}
    weights, lanes = [t["weight_ih"], t["weight_hh"], t["bias"], 0 * t["bias"].detach()], []
    for b in range(x.shape[1]):
        length = int(t["lengths"][b]) if "lengths" in t else len(x)
        state = [t[name][None, b : b + 1] for name in ("h0", "c0")]
        y, h, c = torch.lstm(flip(x[:length, b : b + 1]), state, weights, True, 1, 0.0, False, False, False)
        lanes.append((torch.nn.functional.pad(flip(y), (0, 0, 0, 0, 0, len(x) - length)), h, c))
    y, h, c = (torch.cat(part, 1) for part in zip(*lanes, strict=True))
    return {"y": y, "hn": h[0], "cn": c[0]}


def stack(torch, layers, t):
    outputs = {"y": t["x"]}
    for k in range(layers):
        own = {name.removesuffix(f"_{k}"): value for name, value in t.items() if name.endswith(f"_{k}")}
        layer = recurrent(torch, "lstm", own | {"x": outputs["y"]}, False)
        outputs |= {"y": layer["y"], f"hn_{k}": layer["hn"], f"cn_{k}": layer["cn"]}
    return outputs


def compute(torch, op, t, a):
    f, x = torch.nn.functional, t.get("x")
    if op.startswith("lstm_stack"):
        return stack(torch, int(op[-1]), t)
    if op in ("lstm", "lstm_lengths", "gru"):
        return recurrent(torch, op, t, a["reverse"])
    bce = f.binary_cross_entropy_with_logits
    value = {
        "embedding": lambda: f.embedding(t["ids"], t["weight"]),
        "linear": lambda: f.linear(x, t["weight"], t["bias"]),
        "add_rows": lambda: x + t["gain"][:, None] * t["z"],
        "matmul": lambda: t["a"] @ t["b"],
        "softmax": lambda: x.softmax(1),
        "log_softmax": lambda: x.log_softmax(1),
        "layer_norm": lambda: f.layer_norm(x, x.shape[1:], t["weight"], t["bias"], a["eps"]),
        "rms_norm": lambda: f.rms_norm(x, x.shape[1:], t["weight"], a["eps"]),
        "batch_norm": lambda: f.batch_norm(x, None, None, t["weight"], t["bias"], True, eps=a["eps"]),
        "gelu": lambda: f.gelu(x, approximate="tanh" if a["approximate"] else "none"),
        "attention": lambda: f.scaled_dot_product_attention(t["q"], t["k"], t["v"], is_causal=bool(a["causal"])),
        "cross_entropy": lambda: f.cross_entropy(t["logits"], t["targets"].long(), reduction="none") * t["mask"],
        "squared_error": lambda: f.mse_loss(x, t["target"], reduction="none").sum(1),
        "sigmoid_cross_entropy": lambda: bce(t["logits"], t["targets"], reduction="none").sum(1) * t["mask"],
    }.get(op, lambda: getattr(f, op)(x))()
    return {"c" if op == "matmul" else "loss" if "entropy" in op or "error" in op else "y": value}


def answer(op, path, spoil=lambda name, value: value):
    """Adds PyTorch's outputs and gradients to a file of inputs."""
    torch, h5py = need("torch"), need("h5py")
    with h5py.File(path, "r+") as file:
        given = {name: torch.from_numpy(file[name][()]) for name in file if name != "grad"}
        free = {
            n: v.requires_grad_()
            for n, v in given.items()
            if v.is_floating_point() and n not in ("mask", "targets", "gain")
        }
        outputs = compute(torch, op, given, file.attrs)
        torch.autograd.backward(list(outputs.values()), [torch.from_numpy(file["grad"][name][()]) for name in outputs])
        for name, value in (outputs | {f"grad/{name}": value.grad for name, value in free.items()}).items():
            file[name] = spoil(name, value.detach().numpy())


def test_pytorch_agrees_with_every_reference_that_has_a_gradient():
    slow()
    for op, about in results("check", "--list").items():
        if op in ("clip", "sgd", "momentum", "adam", "put_rows", "scan"):
            continue  # these have none: train.t holds the updates against torch.optim, and tasks.t put_rows
        choices = about["signature"].partition("; ")[2]
        variants = [
            ["--attr", f"{choices.partition('=')[0]}={value}"] for value in choices.partition("=")[2].split("|")
        ]
        for dtype in ("f64", "f32"):
            for attribute in variants if choices else [[]]:
                report("check", op, "--dtype", dtype, *attribute, "--write-inputs", "case.h5")
                answer(op, "case.h5")
                found = report("check", "--op", op, "case.h5")["results"]
                assert [(r["dtype"], r["verdict"]) for r in found] == [(dtype, "pass")], (op, found)


def test_a_wrong_saved_gradient_is_located_and_named():
    report("check", "--op", "layer_norm", "--shape", "n=7,d=33", "--write-inputs", "case.h5")
    answer("layer_norm", "case.h5", lambda name, value: value / 7 if name == "grad/bias" else value)
    found = results("check", "--op", "layer_norm", "case.h5", verdict="fail")["layer_norm"]
    assert (found["tensor"], found["diagnosis"]) == ("bias", "scale") and "1/n" in found["message"]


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
    numpy.savez("inputs.npz", x=x)
    report("check", "--op", "tanh", "inputs.npz", verdict="inconclusive")
    numpy.savez("a.npz", x=x, y=x, **{"grad/x": x})
    refuses("not the upstream gradient", "check", "--op", "tanh", "a.npz")
    numpy.savez("a.npz", x=x, y=x.T)
    refuses("y in a.npz has the shape [4, 3], where the signature needs [3, 4]", "check", "--op", "tanh", "a.npz")
    numpy.savez("a.npz", ids=[0, 3], weight=x, y=x[:2])
    refuses("has 3 at element 1", "check", "--op", "embedding", "a.npz")
    refuses("lacks weight", "check", "--op", "rms_norm", "forward.npz")


def test_a_saved_failure_serves_as_inputs_and_as_evidence():
    words = ["check", ZOO / "softmax.c", "--kernel", "softmax_diagonal_only"]
    report(*words, "--save", "bad.h5", verdict="fail")
    assert set(results("ls", "bad.h5")) == {"x", "y", "grad/x", "grad/y", "expected/grad/x"}
    report(*words, "--inputs", "bad.h5", verdict="fail")
    report("check", ZOO / "softmax.c", "--kernel", "softmax_online", "--inputs", "bad.h5")
    assert results("check", "--op", "softmax", "bad.h5", verdict="fail")["softmax"]["tensor"] == "x"


def test_a_crash_leaves_its_inputs():
    assert run("check", ZOO / "contract.c", "--kernel", "null_pointer", "--save", "bad.h5").returncode == 1
    assert results("ls", "bad.h5")["x"]["shape"] == [1, 33]


main()
