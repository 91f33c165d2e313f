#!/usr/bin/env python3
"""Kernels that are checked through files. PyTorch computes each op, so it also vouches for the references."""

from harness import ROOT, main, need, refuses, report, results, run, slow

ZOO = ROOT / "checks" / "zoo"

# train.t compares the updates among these with torch.optim, and tasks.t covers put_rows.
OPS_WITHOUT_GRADIENT = ("clip", "sgd", "momentum", "adam", "put_rows", "scan")

# These inputs are floats, but have no gradient.
CONSTANT_INPUTS = ("mask", "targets", "gain")

# The last arguments of torch.lstm and torch.gru: has_biases, num_layers, dropout, train, bidirectional, batch_first.
ONE_PLAIN_LAYER = (True, 1, 0.0, False, False, False)


def in_time_order(sequence, reverse):
    return sequence.flip(0) if reverse else sequence


def torch_gru(torch, inputs, reverse):
    weights = [inputs[name] for name in ("weight_ih", "weight_hh", "bias_ih", "bias_hh")]
    y, h = torch.gru(in_time_order(inputs["x"], reverse), inputs["h0"][None], weights, *ONE_PLAIN_LAYER)
    return {"y": in_time_order(y, reverse), "hn": h[0]}


def torch_lstm(torch, inputs, reverse):
    """Runs each batch row alone, since each may have a length of its own. Past that length, y is zero."""
    x = inputs["x"]  # [time, batch, features]
    steps, batch_rows, _ = x.shape
    unused_second_bias = 0 * inputs["bias"].detach()
    weights = [inputs["weight_ih"], inputs["weight_hh"], inputs["bias"], unused_second_bias]

    rows = []
    for row in range(batch_rows):
        length = int(inputs["lengths"][row]) if "lengths" in inputs else steps
        sequence = in_time_order(x[:length, row : row + 1], reverse)
        state = [inputs[name][None, row : row + 1] for name in ("h0", "c0")]
        y, h, c = torch.lstm(sequence, state, weights, *ONE_PLAIN_LAYER)
        padded_y = torch.nn.functional.pad(in_time_order(y, reverse), (0, 0, 0, 0, 0, steps - length))
        rows.append((padded_y, h, c))

    y, h, c = (torch.cat(parts, 1) for parts in zip(*rows, strict=True))
    return {"y": y, "hn": h[0], "cn": c[0]}


def torch_lstm_stack(torch, inputs, layers):
    """The tensors of layer k have the suffix _k."""
    outputs = {"y": inputs["x"]}
    for k in range(layers):
        suffix = f"_{k}"
        layer_inputs = {name.removesuffix(suffix): value for name, value in inputs.items() if name.endswith(suffix)}
        layer = torch_lstm(torch, layer_inputs | {"x": outputs["y"]}, reverse=False)
        outputs |= {"y": layer["y"], f"hn{suffix}": layer["hn"], f"cn{suffix}": layer["cn"]}
    return outputs


def torch_outputs(torch, op, inputs, attributes):
    """Returns the outputs of an op by name, as PyTorch computes them."""
    functional = torch.nn.functional
    x = inputs.get("x")
    weight = inputs.get("weight")
    bias = inputs.get("bias")

    match op:
        case "gru":
            return torch_gru(torch, inputs, attributes["reverse"])
        case "lstm" | "lstm_lengths":
            return torch_lstm(torch, inputs, attributes["reverse"])
        case _ if op.startswith("lstm_stack"):
            return torch_lstm_stack(torch, inputs, layers=int(op[-1]))
        case "embedding":
            return {"y": functional.embedding(inputs["ids"], weight)}
        case "linear":
            return {"y": functional.linear(x, weight, bias)}
        case "add_rows":
            return {"y": x + inputs["gain"][:, None] * inputs["z"]}
        case "matmul":
            return {"c": inputs["a"] @ inputs["b"]}
        case "softmax":
            return {"y": x.softmax(1)}
        case "log_softmax":
            return {"y": x.log_softmax(1)}
        case "layer_norm":
            return {"y": functional.layer_norm(x, x.shape[1:], weight, bias, attributes["eps"])}
        case "rms_norm":
            return {"y": functional.rms_norm(x, x.shape[1:], weight, attributes["eps"])}
        case "batch_norm":
            return {"y": functional.batch_norm(x, None, None, weight, bias, training=True, eps=attributes["eps"])}
        case "gelu":
            return {"y": functional.gelu(x, approximate="tanh" if attributes["approximate"] else "none")}
        case "attention":
            q, k, v = inputs["q"], inputs["k"], inputs["v"]
            return {"y": functional.scaled_dot_product_attention(q, k, v, is_causal=bool(attributes["causal"]))}
        case "cross_entropy":
            losses = functional.cross_entropy(inputs["logits"], inputs["targets"].long(), reduction="none")
            return {"loss": losses * inputs["mask"]}
        case "sigmoid_cross_entropy":
            losses = functional.binary_cross_entropy_with_logits(inputs["logits"], inputs["targets"], reduction="none")
            return {"loss": losses.sum(1) * inputs["mask"]}
        case "squared_error":
            return {"loss": functional.mse_loss(x, inputs["target"], reduction="none").sum(1)}
        case _:
            return {"y": getattr(functional, op)(x)}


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
        upstream_gradients = [torch.from_numpy(file["grad"][name][()]) for name in outputs]
        torch.autograd.backward(list(outputs.values()), upstream_gradients)

        gradients = {f"grad/{name}": value.grad for name, value in differentiable.items()}
        for name, value in (outputs | gradients).items():
            file[name] = spoil(name, value.detach().numpy())


def attribute_flags(signature):
    """Returns the flags for each value of the attribute in a signature such as "x[n] -> y[n]; eps=1e-5|0.01"."""
    attribute = signature.partition("; ")[2]
    if not attribute:
        return [[]]

    name, _, values = attribute.partition("=")
    return [["--attr", f"{name}={value}"] for value in values.split("|")]


def test_pytorch_agrees_with_every_reference_that_has_a_gradient():
    slow()
    for op, listing in results("check", "--list").items():
        if op in OPS_WITHOUT_GRADIENT:
            continue

        for dtype in ("f64", "f32"):
            for flags in attribute_flags(listing["signature"]):
                report("check", op, "--dtype", dtype, *flags, "--write-inputs", "case.h5")
                add_torch_results(op, "case.h5")
                judged = report("check", "--op", op, "case.h5")["results"]
                assert [(result["dtype"], result["verdict"]) for result in judged] == [(dtype, "pass")], (op, judged)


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
