"""Each built-in op as PyTorch computes it."""

# These inputs are floats, but have no gradient.
CONSTANT_INPUTS = ("mask", "targets", "gain")

# The last arguments of torch.lstm and torch.gru: has_biases, num_layers, dropout, train, bidirectional, batch_first.
ONE_PLAIN_LAYER = (True, 1, 0.0, False, False, False)

# In the order of PyTorch's arguments.
WINDOW_ATTRIBUTES = ("size", "stride", "pad", "dilation", "groups")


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


def torch_rope(torch, x, positions, attributes):
    """Multiplies each pair, as a complex number, by exp(i angle)."""
    pairs = x.shape[-1] // 2
    frequencies = float(attributes["theta"]) ** (-torch.arange(pairs, dtype=x.dtype) / pairs)
    angles = torch.outer(positions.to(x.dtype), frequencies)[:, None]
    turn = torch.polar(torch.ones_like(angles), angles)

    if attributes["interleaved"]:
        return torch.view_as_real(torch.view_as_complex(x.unflatten(-1, (pairs, 2))) * turn).flatten(-2)
    turned = torch.complex(*x.chunk(2, -1)) * turn
    return torch.cat([turned.real, turned.imag], -1)


def torch_grouped_attention(torch, inputs, attributes):
    q, k, v = inputs["q"], inputs["k"], inputs["v"]
    queries, keys = q.shape[2], k.shape[2]
    lengths = inputs.get("lengths", torch.tensor([keys]))[:, None, None, None]

    positions = torch.arange(queries)[:, None] + (lengths - queries if attributes["from_end"] else 0)
    distances = positions - torch.arange(keys)
    is_seen = (torch.arange(keys) < lengths) & ((distances >= 0) | (not attributes["causal"]))
    if attributes["window"]:
        is_seen &= distances.abs() < attributes["window"]
    return torch.nn.functional.scaled_dot_product_attention(q, k, v, attn_mask=is_seen, enable_gqa=True)


def torch_sliding_window(function, op, inputs, attributes):
    whole = {name: int(attributes[name]) for name in WINDOW_ATTRIBUTES if name in attributes}
    if op.startswith("conv"):
        return function(inputs["x"], inputs["weight"], inputs["bias"], *whole.values())
    if op.startswith("max"):
        return function(inputs["x"], *whole.values())
    return function(inputs["x"], *whole.values(), count_include_pad=bool(attributes["count_include_pad"]))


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
        case _ if op.startswith("grouped_attention"):
            return {"y": torch_grouped_attention(torch, inputs, attributes)}
        case _ if op.startswith(("conv", "max_pool", "avg_pool")):
            return {"y": torch_sliding_window(getattr(functional, op), op, inputs, attributes)}
        case "rope":
            return {"y": torch_rope(torch, x, inputs["positions"], attributes)}
        case "swiglu":
            return {"y": functional.silu(inputs["gate"]) * inputs["up"]}
        case "geglu":
            activation = functional.gelu(inputs["gate"], approximate="tanh" if attributes["approximate"] else "none")
            return {"y": activation * inputs["up"]}
        case "linear_cross_entropy":
            options = {
                "ignore_index": int(attributes["ignore_index"]),
                "reduction": "mean" if attributes["mean"] else "sum",
            }
            return {"loss": functional.cross_entropy(x @ weight.T, inputs["targets"].long(), **options)}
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
