"""Small PyTorch models, and ways to plant a fault in one of their modules. Import it only where PyTorch is there."""

import copy

import torch
from torch import nn

WIDTH = 32


class Norm(nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = nn.Parameter(1 + 0.2 * torch.randn(WIDTH))
        self.eps = 1e-6

    def forward(self, x):
        wide = x.float()
        return self.weight * (wide * torch.rsqrt(wide.square().mean(-1, keepdim=True) + self.eps)).to(x.dtype)


class Attention(nn.Module):
    def __init__(self):
        super().__init__()
        self.qkv = nn.Linear(WIDTH, 3 * WIDTH)
        self.scale = WIDTH**-0.5

    def forward(self, x, *, mask=None):
        q, k, v = self.qkv(x).chunk(3, -1)
        scores = q @ k.mT * self.scale
        weights = (scores if mask is None else scores + mask).softmax(-1)
        return {"mixed": weights @ v, "weights": (weights,)}


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm = Norm()
        self.attention = Attention()
        self.mlp = nn.Sequential(nn.Linear(WIDTH, 48), nn.ReLU(inplace=True), nn.Dropout(0.2), nn.Linear(48, WIDTH))

    def forward(self, x, mask):
        x = x + self.attention(self.norm(x), mask=mask)["mixed"]
        return x + self.mlp(self.norm(x))


class Decoder(nn.Module):
    """It has keywords, nested outputs, a mask of -Inf, an operation in place, dropout, and a shared norm."""

    def __init__(self):
        super().__init__()
        self.blocks = nn.ModuleList(Block() for _ in range(2))
        self.head = nn.Linear(WIDTH, 10)
        self.checkpoints = False

    def forward(self, x):
        mask = torch.full((x.shape[1],) * 2, -torch.inf, dtype=x.dtype).triu(1)
        for block in self.blocks:
            if self.checkpoints:
                x = torch.utils.checkpoint.checkpoint(block, x, mask, use_reentrant=False)
            else:
                x = block(x, mask)
        return self.head(x)


def decoder():
    """Returns a model and an input for it."""
    torch.manual_seed(0)
    return Decoder().eval(), torch.randn(2, 9, WIDTH)


def change_output(module, change):
    forward = module.forward
    module.forward = lambda *args, **kwargs: change(forward(*args, **kwargs))


def with_fault(model, path, change, dtype=torch.float32):
    """Returns a copy of a model, in which one module's output is changed."""
    candidate = copy.deepcopy(model).to(dtype)
    change_output(candidate.get_submodule(path), change)
    return candidate
