#!/usr/bin/env python3
"""Training, sampling, and the same model in PyTorch."""

import gzip
import math
from pathlib import Path

from harness import data, main, need, refuses, report, results, run, slow, small_run


def torch_model(path):
    torch, h5py = need("torch"), need("h5py")
    with h5py.File(path) as file:
        params = {}
        file["params"].visititems(lambda n, d: params.update({n: torch.tensor(d[()])}) if hasattr(d, "shape") else None)
        vocabulary = bytes(file["vocabulary"][()])
    layers = sum(name.endswith("weight_hh") for name in params)
    weight = params["embedding/weight"]
    lstm = torch.nn.LSTM(weight.shape[1], params["head/weight"].shape[1], layers, dtype=weight.dtype)
    for k in range(layers):
        for ours, theirs in (("weight_ih", "weight_ih"), ("weight_hh", "weight_hh"), ("bias", "bias_ih")):
            getattr(lstm, f"{theirs}_l{k}").data = params[f"lstm{k}/{ours}"]
            params[f"lstm{k}/{ours}"] = getattr(lstm, f"{theirs}_l{k}")
        getattr(lstm, f"bias_hh_l{k}").data.zero_()

    def loss(rows, state=None):
        """`rows` are lanes of bytes."""
        ids = torch.tensor([[vocabulary.index(byte) for byte in row] for row in rows]).T
        y, state = lstm(weight[ids[:-1]], state)
        logits = y @ params["head/weight"].T + params["head/bias"]
        return torch.nn.functional.cross_entropy(logits.flatten(0, 1), ids[1:].flatten()), state

    return {name: param.requires_grad_() for name, param in params.items()}, loss


def shakespeare():
    flags = "--task text --hidden 128 --layers 1 --unroll 32 --batch 32 --steps 600 --optimizer adam --lr 0.005"
    return report("train", *flags.split(), "--data", data("text/tinyshakespeare.txt"), "--out", "model.h5")


def test_learns_shakespeare():
    slow()
    assert shakespeare()["valid_loss"] < 2.1
    assert results("check", "model.h5")["model"]["resolution"] < 1e-3


def test_pytorch_finds_the_same_loss_on_shakespeare():
    slow()
    torch, ours = need("torch"), shakespeare()["valid_loss"]
    text = data("text/tinyshakespeare.txt").read_bytes()
    valid = text[len(text) * 9 // 10 :]
    lane = math.ceil((len(valid) - 1) / (len(valid) // 4096))
    loss = torch_model("model.h5")[1]
    with torch.no_grad():
        lanes = [valid[at : at + lane + 1] for at in range(0, len(valid) - 1, lane)]
        theirs = sum(float(loss([row])[0]) * (len(row) - 1) for row in lanes) / (len(valid) - 1)
        print(f"# ours {ours:.7f}, PyTorch {theirs:.7f}, and {float(loss([valid])[0]):.7f} as one sequence")
    assert abs(ours - theirs) < 1e-5


def test_each_optimizer_takes_the_steps_that_pytorch_takes():
    torch = need("torch")
    rules = {
        "sgd": lambda p: torch.optim.SGD(p, 0.05),
        "momentum": lambda p: torch.optim.SGD(p, 0.05, momentum=0.9),
        "adam": lambda p: torch.optim.Adam(p, 0.05),
    }
    for name, rule in rules.items():
        flags = small_run("--dtype", "f64", "--layers", 2, "--optimizer", name, "--lr", 0.05, "--clip", 0.3)
        for steps in (0, 8):
            report("train", *flags, "--steps", steps, "--out", "%d.h5")
        text = Path("text.txt").read_bytes()
        lane = (len(text) * 9 // 10 - 1) // 5
        params, loss = torch_model("0.h5")
        optimizer, state = rule(params.values()), None
        for step in range(8):
            optimizer.zero_grad()
            value, state = loss([text[b * lane + 6 * step :][:7] for b in range(5)], state)
            value.backward()
            norm = math.sqrt(sum(float(p.grad.square().sum()) for p in params.values()))
            for param in params.values():
                param.grad *= min(1, 0.3 / norm)
            optimizer.step()
            state = tuple(part.detach() for part in state)
        for key, ours in torch_model("8.h5")[0].items():
            assert (ours - params[key]).abs().max() < 1e-9, (name, key)


def test_ref_and_cpu_agree():
    for device in ("ref", "cpu", "cpu:0"):
        report("train", *small_run("--steps", 10, "--dtype", "f64", "--devices", device, "--out", f"{device}.h5"))
        report("diff", "ref.h5", f"{device}.h5", "--atol", 1e-11)


def test_clip_0_is_off():
    for clip in (0, 1e9, 0.01):
        report("train", *small_run("--steps", 5, "--optimizer", "sgd", "--clip", clip, "--out", f"{clip}.h5"))
    report("diff", "0.h5", f"{1e9}.h5", "params")
    report("diff", "0.h5", "0.01.h5", "params", verdict="fail")


def test_valid_names_the_validation_text():
    usual = report("train", *small_run("--steps", 20))["valid_loss"]
    text = Path("text.txt").read_text()
    cut = len(text) * 9 // 10
    for name, part in (("head", text[:cut]), ("tail", text[cut:]), ("mirrored", text[cut:][::-1])):
        Path(name).write_text(part)
    assert report("train", *small_run("--steps", 20, "--data", "head", "--valid", "tail"))["valid_loss"] == usual
    assert report("train", *small_run("--steps", 20, "--data", "head", "--valid", "mirrored"))["valid_loss"] > usual


def test_gzipped_and_piped_text_read_like_the_plain_file():
    plain = report("train", *small_run("--steps", 3))["valid_loss"]
    Path("text.gz").write_bytes(gzip.compress(Path("text.txt").read_bytes()))
    assert report("train", *small_run("--steps", 3, "--data", "text.gz"))["valid_loss"] == plain
    piped = report("train", *small_run("--steps", 3, "--data", "/dev/stdin"), input=Path("text.txt").read_text())
    assert piped["valid_loss"] == plain


def test_progress_and_profile():
    done = run("train", *small_run("--steps", 3))
    assert "step 3/3  loss " in done.stderr and "steps/s" in done.stderr and "left" in done.stderr
    ops = results("train", *small_run("--steps", 3, "--profile", "--layers", 2))
    assert list(ops) == ["embedding", "lstm0", "lstm1", "head", "loss", "clip", "update"]
    assert ops["lstm1"]["backward_ms"] > 0


def test_a_loss_that_is_not_finite_is_a_finding_and_spares_the_checkpoint():
    flags = small_run("--optimizer", "sgd", "--clip", 0, "--out", "model.h5")
    report("train", *flags, "--steps", 1)
    before = Path("model.h5").read_bytes()
    assert "not finite" in results("train", *flags, "--lr", 1e38, verdict="fail")["train"]["message"]
    assert Path("model.h5").read_bytes() == before


def test_samples():
    report("train", *small_run("--steps", 400, "--lr", 0.02, "--out", "model.h5"))
    texts = [run("sample", "model.h5", "--length", 200, "--seed", seed).stdout for seed in (1, 1, 2)]
    assert len(texts[0]) == 200 and texts[0] == texts[1] != texts[2]
    greedy = report("sample", "model.h5", "--prime", "line 12 sa", "--length", 3, "--temperature", 0)
    assert greedy["text"] == "line 12 says "
    refuses("0x51", "sample", "model.h5", "--prime", "Q")


main()
