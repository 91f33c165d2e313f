"""Samples with the shapes of real models, for the operators and modules whose dimensions each have a meaning."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import torch
from model_sample import Function, Sample, Tensor, sample_of, sample_of_module
from model_twins import tiled_attention
from torch import nn
from torch.nn import functional

VOCABULARY = 50_000


def normal(*shape: int, scale: float = 1, mean: float = 0) -> Tensor:
    return (scale * torch.randn(shape) + mean).requires_grad_()


def weight(*shape: int) -> Tensor:
    """Returns a weight whose first dimension is the output's, scaled so that the output's variance is one."""
    return normal(*shape, scale=torch.Size(shape[1:]).numel() ** -0.5)


def gain(width: int) -> Tensor:
    return normal(width, scale=0.1, mean=1)


def indices(count: int, *shape: int) -> Tensor:
    return torch.randint(count, shape)


def tokens(count: int, length: int) -> Tensor:
    """Returns indices with the frequencies of words in a text, so that a few of them recur very often."""
    return torch.multinomial(1 / torch.arange(1.0, count + 1), length, replacement=True)


def call(function: Function, *arguments: Any, **keywords: Any) -> Sample:
    return sample_of(functools.partial(function, **keywords), *arguments)


def module(instance: nn.Module, *arguments: Any) -> Sample:
    return sample_of_module(instance, arguments, {})


def attention(heads: int, queries: int, keys: int, width: int, causal: bool) -> Sample:
    q, k, v = (normal(1, heads, length, width) for length in (queries, keys, keys))
    sample = call(functional.scaled_dot_product_attention, q, k, v, is_causal=causal)
    return sample._replace(tiled=tiled_attention(causal))


def layer_norm(rows: int, width: int) -> Sample:
    return call(functional.layer_norm, normal(rows, width, mean=0.5), (width,), gain(width), normal(width))


def batch_norm(*shape: int) -> Sample:
    channels = shape[1]
    x = normal(*shape, mean=1)
    return call(functional.batch_norm, x, None, None, gain(channels), normal(channels), training=True)


def cross_entropy(rows: int, classes: int, **keywords: Any) -> Sample:
    return call(functional.cross_entropy, normal(rows, classes, scale=2), indices(classes, rows), **keywords)


def ctc_loss(loss: Function) -> Sample:
    """PyTorch's gradient of this loss is right only after a log_softmax."""
    labels = 1 + indices(29, 4, 20)
    return sample_of(lambda logits: loss(logits.log_softmax(-1), labels, [100] * 4, [20] * 4), normal(100, 4, 30))


def resize(mode: str, *size: int) -> Sample:
    x = normal(1, 3, 100, 100) if len(size) == 2 else normal(2, 8, 1000)
    return call(functional.interpolate, x, size=size, mode=mode)


def encoder_layer(**keywords: Any) -> Sample:
    layer = nn.TransformerEncoderLayer(64, 4, 256, dropout=0, batch_first=True, **keywords)
    return module(layer, normal(2, 48, 64))


# By the name in op_db or module_db, without the prefix of nn.functional. An operator may have several rows.
MODEL_SHAPES: list[tuple[str, Callable[[], Sample]]] = [
    # Products
    ("matmul", lambda: call(torch.matmul, normal(2, 48, 768), normal(768, 96))),
    ("matmul", lambda: call(torch.matmul, normal(4, VOCABULARY, scale=0.1, mean=0.2), normal(VOCABULARY, 4))),
    ("mm", lambda: call(torch.mm, normal(32, 4096), normal(4096, 32))),
    ("mm", lambda: call(torch.mm, normal(1024, 32), normal(32, 1024))),
    ("bmm", lambda: call(torch.bmm, normal(4, 100, 64), normal(4, 64, 100))),
    ("addmm", lambda: call(torch.addmm, normal(128), normal(64, 1000), normal(1000, 128, scale=0.03))),
    ("baddbmm", lambda: call(torch.baddbmm, normal(4, 32, 32), normal(4, 32, 300), normal(4, 300, 32), alpha=0.125)),
    ("mv", lambda: call(torch.mv, normal(64, 3072), normal(3072))),
    ("dot", lambda: call(torch.dot, normal(VOCABULARY, mean=1), normal(VOCABULARY, mean=1))),
    ("einsum", lambda: call(torch.einsum, "thd,shd->hts", normal(70, 4, 128), normal(70, 4, 128))),
    ("linear", lambda: call(functional.linear, normal(32, 768), weight(256, 768), normal(256))),
    ("nn.Linear", lambda: module(nn.Linear(32, 16), normal(8192, 32))),
    # Convolutions and pooling
    ("conv1d", lambda: call(functional.conv1d, normal(2, 64, 300), weight(64, 1, 4), normal(64), groups=64)),
    ("conv2d", lambda: call(functional.conv2d, normal(2, 32, 14, 14), weight(32, 32, 3, 3), normal(32), padding=1)),
    ("conv2d", lambda: call(functional.conv2d, normal(1, 3, 64, 64), weight(16, 3, 7, 7), stride=2, padding=3)),
    ("conv3d", lambda: call(functional.conv3d, normal(1, 8, 8, 12, 12), weight(8, 8, 3, 3, 3), normal(8))),
    ("conv_transpose1d", lambda: call(functional.conv_transpose1d, normal(2, 32, 200), weight(32, 16, 8), stride=4)),
    ("conv_transpose2d", lambda: call(functional.conv_transpose2d, normal(2, 16, 16, 16), weight(16, 8, 4, 4))),
    ("conv_transpose3d", lambda: call(functional.conv_transpose3d, normal(1, 8, 8, 8, 8), weight(8, 8, 2, 2, 2))),
    ("max_pool2d", lambda: call(functional.max_pool2d, normal(2, 8, 56, 56), 3, stride=2, padding=1)),
    ("avg_pool2d", lambda: call(functional.avg_pool2d, normal(2, 8, 56, 56), 3, stride=2, padding=1)),
    ("adaptive_avg_pool2d", lambda: call(functional.adaptive_avg_pool2d, normal(2, 8, 56, 56, mean=1), 1)),
    # Norms
    ("layer_norm", lambda: layer_norm(16, 4096)),
    ("layer_norm", lambda: layer_norm(4096, 32)),
    ("nn.LayerNorm", lambda: module(nn.LayerNorm(1024), normal(1024, 1024))),
    ("rms_norm", lambda: call(functional.rms_norm, normal(16, 4096), (4096,), gain(4096), eps=1e-6)),
    ("nn.RMSNorm", lambda: module(nn.RMSNorm(576, eps=1e-5), normal(100, 576))),
    ("group_norm", lambda: call(functional.group_norm, normal(2, 32, 24, 24), 8, gain(32), normal(32))),
    ("batch_norm", lambda: batch_norm(8, 8, 28, 28)),
    ("batch_norm", lambda: batch_norm(1000, 48)),
    # Softmax and losses
    ("softmax", lambda: call(torch.softmax, normal(4, VOCABULARY, scale=2), -1)),
    ("softmax", lambda: call(torch.softmax, normal(4, 100, 100), -1)),
    ("log_softmax", lambda: call(torch.log_softmax, normal(4, VOCABULARY, scale=2), -1)),
    ("logsumexp", lambda: call(torch.logsumexp, normal(4, VOCABULARY, scale=2), -1)),
    ("cross_entropy", lambda: cross_entropy(16, VOCABULARY)),
    ("cross_entropy", lambda: cross_entropy(64, 1000, reduction="none", label_smoothing=0.1)),
    ("nn.CrossEntropyLoss", lambda: module(nn.CrossEntropyLoss(), normal(4096, 10), indices(10, 4096))),
    ("mse_loss", lambda: call(functional.mse_loss, normal(50, 1000), normal(50, 1000))),
    ("nll_loss", lambda: call(functional.nll_loss, normal(2048, 30, mean=-4), indices(30, 2048))),
    ("ctc_loss", lambda: ctc_loss(functional.ctc_loss)),
    ("nn.CTCLoss", lambda: ctc_loss(nn.CTCLoss(reduction="none"))),
    # Indexing and scans
    ("embedding", lambda: call(functional.embedding, tokens(500, 2048), normal(500, 32))),
    ("embedding_bag", lambda: call(functional.embedding_bag, tokens(500, 4096).view(16, 256), normal(500, 32))),
    ("nn.Embedding", lambda: module(nn.Embedding(VOCABULARY, 4), tokens(VOCABULARY, 4096))),
    ("index_add", lambda: call(torch.index_add, normal(100, 16), 0, tokens(100, 4096), normal(4096, 16))),
    ("index_select", lambda: call(torch.index_select, normal(300, 32), 0, tokens(300, 2000))),
    ("scatter_add", lambda: call(torch.scatter_add, normal(8, 50), 1, indices(50, 8, 5000), normal(8, 5000))),
    ("gather", lambda: call(torch.gather, normal(64, 500), 1, indices(500, 64, 1000))),
    ("cumsum", lambda: call(torch.cumsum, normal(2, VOCABULARY, mean=1), -1)),
    ("cumsum", lambda: call(torch.cumsum, normal(512, 64), 0)),
    # Interpolation
    ("interpolate", lambda: resize("linear", 1601)),
    ("interpolate", lambda: resize("bilinear", 75, 75)),
    ("interpolate", lambda: resize("bicubic", 131, 131)),
    # Attention and recurrent layers
    ("scaled_dot_product_attention", lambda: attention(2, 200, 200, 64, causal=True)),
    ("scaled_dot_product_attention", lambda: attention(1, 8, 2048, 64, causal=False)),
    ("nn.MultiheadAttention", lambda: module(nn.MultiheadAttention(64, 4), *(normal(80, 2, 64) for _ in range(3)))),
    ("nn.TransformerEncoderLayer", lambda: encoder_layer()),
    ("nn.TransformerEncoderLayer", lambda: encoder_layer(activation="gelu", norm_first=True)),
    ("nn.LSTM", lambda: module(nn.LSTM(32, 64), normal(16, 8, 32))),
    ("nn.GRU", lambda: module(nn.GRU(32, 64), normal(16, 8, 32))),
]
