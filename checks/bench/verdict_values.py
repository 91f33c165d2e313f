"""The cases of verdicts.py for assert_close, in PyTorch."""

from __future__ import annotations

import copy
import functools
from typing import Any

import torch
from common import import_binding
from model_sample import Function, Tensor
from model_sums import sum_term_by_term
from torch import nn
from torch.nn import functional
from verdict_answer import Answers, fails, passes, says

secant = import_binding()

VOCABULARY = 50_257


def compare(actual: Any, reference: Function, *inputs: Any, **options: Any) -> Any:
    """Returns the result of assert_close, whatever its verdict."""
    try:
        return secant.assert_close(actual, reference, inputs, **options)
    except secant.CheckError as error:
        return error.result


def lost_tails() -> Answers:
    whole_blocks = 49_152
    logits = torch.randn(16, VOCABULARY)
    targets = torch.randint(whole_blocks, (16,))
    loss = functional.cross_entropy
    yield passes("a loss", compare(loss(logits, targets), loss, logits, targets))
    yield fails("it without 1,105 logits", compare(loss(logits[:, :whole_blocks], targets), loss, logits, targets))

    x = torch.rand(1 << 20)
    yield passes("a sum of 2^20 terms", compare(x.sum(), torch.sum, x))
    yield passes("it term by term", compare(sum_term_by_term(x), torch.sum, x))
    yield fails("it without 1,024 terms", compare(x[:-1024].sum(), torch.sum, x))


def product_with_f16_partial_sums(a: Tensor, b: Tensor) -> Tensor:
    total = torch.zeros(len(a), b.shape[1], dtype=torch.float16)
    for a_block, b_block in zip(torch.split(a, 128, 1), torch.split(b, 128, 0), strict=True):
        total = (total + a_block.float() @ b_block.float()).half()
    return total


def sixteen_bit_errors() -> Answers:
    inputs = (torch.randn(16, VOCABULARY).bfloat16(), torch.randint(VOCABULARY, (16,)))
    loss = functional.cross_entropy(inputs[0].float(), inputs[1])
    yield passes("a bf16 loss", compare(loss.bfloat16(), functional.cross_entropy, *inputs))
    yield fails("it 5% too large", compare((1.05 * loss).bfloat16(), functional.cross_entropy, *inputs))

    a = torch.randn(64, 512).bfloat16()
    b = torch.randn(512, 64).bfloat16()
    yield passes("an f32 product of bf16 factors", compare(a.float() @ b.float(), torch.matmul, a, b))
    yield fails("it 2% too large", compare(1.02 * (a.float() @ b.float()), torch.matmul, a, b))

    a = torch.randn(128, 4096).half()
    b = torch.randn(4096, 128).half()
    yield passes("an f16 product", compare((a.float() @ b.float()).half(), torch.matmul, a, b))
    yield fails("it with f16 partial sums", compare(product_with_f16_partial_sums(a, b), torch.matmul, a, b))

    targets = torch.randint(1000, (64,))
    confident = torch.randn(64, 1000).scatter(1, targets[:, None], 22).bfloat16()
    losses = functools.partial(functional.cross_entropy, reduction="none")
    yield passes("tiny bf16 losses", compare(losses(confident, targets), losses, confident, targets))
    yield fails("those plus 0.01", compare(losses(confident, targets) + 0.01, losses, confident, targets))


class DecoderLayer(nn.Module):
    """Causal attention and a gated feed-forward network, each after an RMS norm."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.attention_norm = nn.RMSNorm(width, eps=1e-5)
        self.attention = nn.MultiheadAttention(width, width // 64, bias=False)
        self.feed_forward_norm = nn.RMSNorm(width, eps=1e-5)
        self.up = nn.Linear(width, 4 * width, bias=False)
        self.down = nn.Linear(2 * width, width, bias=False)
        nn.init.normal_(self.down.weight, std=2 * (2 * width) ** -0.5)

    def forward(self, x: Tensor) -> Any:
        is_future = torch.ones(len(x), len(x), dtype=torch.bool).triu(1)
        normed = self.attention_norm(x)
        x = x + self.attention(normed, normed, normed, attn_mask=is_future, need_weights=False)[0]

        gate, value = self.up(self.feed_forward_norm(x)).chunk(2, -1)
        return x + self.down(functional.silu(gate) * value)


def make_outlying(token: Tensor) -> None:
    """Trained models keep a few huge activations in their first token, which outweigh all the rest."""
    token.data[:2] = torch.tensor([3000, -800])


def layer_with_an_outlying_token() -> Answers:
    layer = DecoderLayer(192).bfloat16().requires_grad_(False)
    wide = copy.deepcopy(layer).double()
    x = torch.randn(17, 192).bfloat16()
    make_outlying(x[0])
    yield passes("a bf16 layer", compare(layer(x), lambda x: wide(x), x))

    layer.down.weight.data *= 1.1
    yield fails("it with one weight 10% too large", compare(layer(x), lambda x: wide(x), x))


def model_of_token_ids() -> Answers:
    embedding = nn.Embedding(2000, 128)
    make_outlying(embedding.weight[0])
    head = [nn.RMSNorm(128, eps=1e-5), nn.Linear(128, 2000, bias=False)]
    original = nn.Sequential(embedding, *(DecoderLayer(128) for _ in range(6)), *head).requires_grad_(False)
    ids = torch.cat([torch.tensor([0]), torch.randint(1, 2000, (16,))])

    # The reference is a function, so the checker sees none of the parameters.
    wide = copy.deepcopy(original).double()
    for dtype, fault in ((torch.float32, 1.001), (torch.bfloat16, 1.1)):
        logits = copy.deepcopy(original).to(dtype)(ids)
        yield passes(f"the model in {dtype}", compare(logits, lambda ids: wide(ids), ids))
        yield fails(f"its logits times {fault}", compare(fault * logits, lambda ids: wide(ids), ids))


def indices() -> Answers:
    def argmax(x: Tensor) -> Tensor:
        return x.argmax(-1)

    def top_two(x: Tensor) -> tuple[Tensor, ...]:
        return tuple(x.topk(2))

    x = torch.randn(4, 8)
    yield passes("argmax", compare(argmax(x), argmax, x))
    yield fails("argmin in its place", compare(x.argmin(-1), argmax, x))

    values, places = top_two(x)
    yield passes("topk", compare((values, places), top_two, x))
    yield fails("topk with indices of zero", compare((values, torch.zeros_like(places)), top_two, x))


def rope(x: Tensor) -> Tensor:
    first, second = x.chunk(2, -1)
    positions, pairs = first.shape[-2:]
    frequencies = 10000 ** -(torch.arange(pairs, dtype=x.dtype) / pairs)
    angles = torch.outer(torch.arange(positions, dtype=x.dtype), frequencies)
    return torch.cat([first * angles.cos() - second * angles.sin(), first * angles.sin() + second * angles.cos()], -1)


def rounded_intermediates() -> Answers:
    resize = functools.partial(functional.interpolate, size=(224, 224), mode="bilinear")
    image = torch.randn(1, 3, 300, 300)
    yield passes("bilinear interpolation", compare(resize(image), resize, image))
    yield fails("it with aligned corners", compare(resize(image, align_corners=True), resize, image))

    for positions in (128, 512, 2048):
        x = torch.randn(2, positions, 64)
        yield passes(f"RoPE of {positions} positions", compare(rope(x), rope, x))
        yield fails("it 0.1% too large", compare(1.001 * rope(x), rope, x))


def adamw_step(gain: Tensor, shift: Tensor, x: Tensor, microbatches: int = 1, rate: float = 1e-3) -> Tensor:
    """The shift moves all logits alike, so its true gradient is zero, and AdamW magnifies what rounding leaves."""
    parameters = [gain.clone().requires_grad_(), shift.clone().requires_grad_()]
    optimizer = torch.optim.AdamW(parameters, rate)

    for batch in x.chunk(microbatches):
        logits = batch * parameters[0] + parameters[1].sum()
        loss = functional.cross_entropy(logits, torch.zeros(len(batch), dtype=torch.long), reduction="sum")
        torch.autograd.backward(loss / len(x))

    optimizer.step()
    return torch.stack(parameters).detach()


def zero_results() -> Answers:
    def centred_sums(x: Tensor) -> Tensor:
        return (x - x.mean(-1, keepdim=True)).sum(-1)

    x = torch.randn(8, 64)
    yield passes("sums of centred rows", compare(centred_sums(x), centred_sums, x))
    yield fails("those plus 0.001", compare(centred_sums(x) + 0.001, centred_sums, x))

    inputs = (0.02 * torch.randn(64), 0.02 * torch.randn(64), x)
    yield passes("a step of AdamW in four parts", compare(adamw_step(*inputs, microbatches=4), adamw_step, *inputs))
    yield fails("one at twice the rate", compare(adamw_step(*inputs, rate=2e-3), adamw_step, *inputs))


def needs_declaration(name: str, actual: Tensor, precision: str, reference: Function, *inputs: Tensor) -> Answers:
    """An approximation fails with advice unless it is declared. Then it passes, and a far larger error does not."""
    undeclared = compare(actual, reference, *inputs)
    yield fails(f"{name}, undeclared,", undeclared)
    yield says(name, undeclared, 'declare the precision "')

    declared = compare(actual, reference, *inputs, precision=precision)
    yield passes(f"{name} at {precision}", declared)
    yield says(name, declared, precision)

    too_large = actual * (1 + 30 * float(precision))
    yield fails("30 times the declared error", compare(too_large, reference, *inputs, precision=precision))


def lookup_table() -> Answers:
    spacing = 1 / 16
    table = functional.gelu(torch.arange(-8, 8 + spacing, spacing))
    x = torch.randn(64, 64)

    place = (x + 8) / spacing
    below = place.floor().long()
    interpolated = torch.lerp(table[below], table[below + 1], place - below)
    yield from needs_declaration("GELU from a table", interpolated, "1e-3", functional.gelu, x)


def iterative_solver() -> Answers:
    a = torch.eye(128, dtype=torch.float64) + torch.randn(128, 128, dtype=torch.float64) / 32
    b = torch.randn(128, 8, dtype=torch.float64)

    x = torch.zeros_like(b)
    while torch.dist(a @ x, b) > 1e-9 * b.norm():
        x += b - a @ x
    yield from needs_declaration("Richardson's iteration", x, "1e-9", torch.linalg.solve, a, b)
