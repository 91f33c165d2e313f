#!/usr/bin/env python3
"""Training and sampling work, and the same model in PyTorch gives the same losses and the same steps."""

import gzip
import math
from pathlib import Path

from harness import data, main, need, refuses, report, results, run, slow, small_run

# The batch and the window of small_run().
BATCH = 5
UNROLL = 6

# Validation cuts its text into batch rows of about this many bytes.
VALIDATION_ROW_LENGTH = 4096


def training_length(text):
    """Without --valid, a run trains on nine tenths of the text, and validates on the rest."""
    return len(text) * 9 // 10


def read_checkpoint(path):
    """Returns a checkpoint's parameters by name, as PyTorch tensors, and its vocabulary."""
    torch = need("torch")
    h5py = need("h5py")
    params = {}

    def collect(name, item):
        if isinstance(item, h5py.Dataset):
            params[name] = torch.tensor(item[()])

    with h5py.File(path) as file:
        file["params"].visititems(collect)
        return params, bytes(file["vocabulary"][()])


class TorchModel:
    """The text model of a checkpoint, built from PyTorch's own LSTM. `params` has the checkpoint's names."""

    def __init__(self, path):
        torch = need("torch")
        self.params, self.vocabulary = read_checkpoint(path)

        embedding = self.params["embedding/weight"]
        hidden = self.params["head/weight"].shape[1]
        layers = sum(name.endswith("weight_hh") for name in self.params)
        self.lstm = torch.nn.LSTM(embedding.shape[1], hidden, layers, dtype=embedding.dtype)

        # Secant has one bias where PyTorch has two.
        for layer in range(layers):
            for ours, theirs in (("weight_ih", "weight_ih"), ("weight_hh", "weight_hh"), ("bias", "bias_ih")):
                parameter = getattr(self.lstm, f"{theirs}_l{layer}")
                parameter.data = self.params[f"lstm{layer}/{ours}"]
                self.params[f"lstm{layer}/{ours}"] = parameter
            getattr(self.lstm, f"bias_hh_l{layer}").data.zero_()

        for parameter in self.params.values():
            parameter.requires_grad_()

    def forward(self, batch_rows, state=None):
        """Returns the mean loss of predicting each next byte of the batch rows, and the final state."""
        torch = need("torch")
        symbols = torch.tensor([[self.vocabulary.index(byte) for byte in row] for row in batch_rows]).T

        y, state = self.lstm(self.params["embedding/weight"][symbols[:-1]], state)
        logits = y @ self.params["head/weight"].T + self.params["head/bias"]
        return torch.nn.functional.cross_entropy(logits.flatten(0, 1), symbols[1:].flatten()), state

    def loss(self, text):
        """Returns the mean loss of one sequence."""
        with need("torch").no_grad():
            return float(self.forward([text])[0])


def train_in_pytorch(model, optimizer, steps, clip):
    """Takes the steps that small_run() takes on text.txt, with truncated backpropagation through time."""
    text = Path("text.txt").read_bytes()
    row_length = (training_length(text) - 1) // BATCH
    state = None

    for step in range(steps):
        starts = [row * row_length + step * UNROLL for row in range(BATCH)]
        loss, state = model.forward([text[start : start + UNROLL + 1] for start in starts], state)
        state = tuple(part.detach() for part in state)

        optimizer.zero_grad()
        loss.backward()

        norm = math.sqrt(sum(float(parameter.grad.square().sum()) for parameter in model.params.values()))
        for parameter in model.params.values():
            parameter.grad *= min(1, clip / norm)
        optimizer.step()


def train_on_shakespeare():
    flags = "--task text --hidden 128 --layers 1 --unroll 32 --batch 32 --steps 600 --optimizer adam --lr 0.005"
    return report("train", *flags.split(), "--data", data("text/tinyshakespeare.txt"), "--out", "model.h5")


def validation_loss(*flags, **options):
    return report("train", *small_run(*flags), **options)["valid_loss"]


def test_learns_shakespeare():
    slow()
    assert train_on_shakespeare()["valid_loss"] < 2.1
    assert results("check", "model.h5")["model"]["resolution"] < 1e-3


def test_pytorch_finds_the_same_loss_on_shakespeare():
    slow()
    need("torch")
    ours = train_on_shakespeare()["valid_loss"]

    text = data("text/tinyshakespeare.txt").read_bytes()
    valid = text[training_length(text) :]
    targets = len(valid) - 1
    row_length = math.ceil(targets / (len(valid) // VALIDATION_ROW_LENGTH))
    batch_rows = [valid[start : start + row_length + 1] for start in range(0, targets, row_length)]

    model = TorchModel("model.h5")
    theirs = sum(model.loss(row) * (len(row) - 1) for row in batch_rows) / targets
    print(f"# ours {ours:.7f}, PyTorch {theirs:.7f}, and {model.loss(valid):.7f} as one sequence")
    assert abs(ours - theirs) < 1e-5


def test_each_optimizer_takes_the_steps_that_pytorch_takes():
    torch = need("torch")
    lr = 0.05
    clip = 0.3
    optimizers = {
        "sgd": lambda params: torch.optim.SGD(params, lr),
        "momentum": lambda params: torch.optim.SGD(params, lr, momentum=0.9),
        "adam": lambda params: torch.optim.Adam(params, lr),
    }

    for name, make_optimizer in optimizers.items():
        flags = small_run("--dtype", "f64", "--layers", 2, "--optimizer", name, "--lr", lr, "--clip", clip)
        for steps in (0, 8):
            report("train", *flags, "--steps", steps, "--out", "%d.h5")

        model = TorchModel("0.h5")
        train_in_pytorch(model, make_optimizer(model.params.values()), 8, clip)

        for key, ours in TorchModel("8.h5").params.items():
            assert (ours - model.params[key]).abs().max() < 1e-9, (name, key)


def test_ref_and_cpu_agree():
    for device in ("ref", "cpu", "cpu:0"):
        report("train", *small_run("--steps", 10, "--dtype", "f64", "--devices", device, "--out", f"{device}.h5"))
        report("diff", "ref.h5", f"{device}.h5", "--atol", 1e-11)


def test_clip_0_is_off():
    for name, clip in (("off", 0), ("loose", 1e9), ("tight", 0.01)):
        report("train", *small_run("--steps", 5, "--optimizer", "sgd", "--clip", clip, "--out", f"{name}.h5"))

    report("diff", "off.h5", "loose.h5", "params")
    report("diff", "off.h5", "tight.h5", "params", verdict="fail")


def test_valid_names_the_validation_text():
    usual = validation_loss("--steps", 20)

    text = Path("text.txt").read_text()
    cut = training_length(text)
    Path("head").write_text(text[:cut])
    Path("tail").write_text(text[cut:])
    Path("mirrored").write_text(text[cut:][::-1])

    assert validation_loss("--steps", 20, "--data", "head", "--valid", "tail") == usual
    assert validation_loss("--steps", 20, "--data", "head", "--valid", "mirrored") > usual


def test_gzipped_and_piped_text_read_like_the_plain_file():
    plain = validation_loss("--steps", 3)
    text = Path("text.txt").read_text()

    Path("text.gz").write_bytes(gzip.compress(text.encode()))
    assert validation_loss("--steps", 3, "--data", "text.gz") == plain
    assert validation_loss("--steps", 3, "--data", "/dev/stdin", input=text) == plain


def test_progress_and_profile():
    progress = run("train", *small_run("--steps", 3)).stderr
    assert "step 3/3  loss " in progress
    assert "steps/s" in progress
    assert "left" in progress

    profile = results("train", *small_run("--steps", 3, "--profile", "--layers", 2))
    assert list(profile) == ["embedding", "lstm0", "lstm1", "head", "loss", "clip", "update"]
    assert profile["lstm1"]["backward_ms"] > 0


def test_a_loss_that_is_not_finite_is_a_finding_and_spares_the_checkpoint():
    flags = small_run("--optimizer", "sgd", "--clip", 0, "--out", "model.h5")
    report("train", *flags, "--steps", 1)
    before = Path("model.h5").read_bytes()

    finding = results("train", *flags, "--lr", 1e38, verdict="fail")["train"]
    assert "not finite" in finding["message"]
    assert Path("model.h5").read_bytes() == before


def test_samples():
    report("train", *small_run("--steps", 400, "--lr", 0.02, "--out", "model.h5"))

    first, same_seed, other_seed = (run("sample", "model.h5", "--length", 200, "--seed", s).stdout for s in (1, 1, 2))
    assert len(first) == 200
    assert first == same_seed
    assert first != other_seed

    greedy = report("sample", "model.h5", "--prime", "line 12 sa", "--length", 3, "--temperature", 0)
    assert greedy["text"] == "line 12 says "
    refuses("0x51", "sample", "model.h5", "--prime", "Q")


def test_a_plot_shows_runs_by_the_data_that_they_have_read():
    report("train", *small_run("--steps", 100, "--unroll", 3, "--lr", 0, "--out", "still.h5"))
    summary = report("train", *small_run("--steps", 100, "--lr", 0.03, "--plot-with", "still.h5"))["summary"]
    rows = [line.partition("|")[2] for line in summary.splitlines() if "|" in line]

    # The run that does not learn stays at the top, and has read half as much.
    assert "o" in rows[0] and "o" not in rows[-1] and "*" in rows[-1]
    assert max(row.rfind("o") for row in rows) == 31
    assert max(row.rfind("*") for row in rows) == 63
    refuses("absent.h5", "train", *small_run("--plot-with", "absent.h5"))


main()
