"""Faults to plant in one module of a model from the transformers package."""

from __future__ import annotations

import copy
import random
import re
from collections.abc import Callable
from typing import Any, NamedTuple

import torch

Plant = Callable[[Any], None]

F32 = (torch.float32,)
F16 = (torch.float16,)
ANY = (torch.float32, torch.bfloat16, torch.float16)

NORMS = "LayerNorm|RMSNorm|BatchNorm2d"
PRODUCTS = "Linear|Conv2d"
ACTIVATIONS = "Activation|ReLU"
MASKED_ATTENTION = "LlamaAttention|MixtralAttention|BertSelfAttention|BartAttention"
ATTENTION = f"{MASKED_ATTENTION}|ViTAttention"
ROTATING_ATTENTION = "LlamaAttention|MixtralAttention"
BLOCKS = "MLP|MoeBlock|Experts|BertOutput|BertIntermediate|BasicLayer"


class Fault(NamedTuple):
    kind: str
    name: str
    classes: str  # a regular expression for the end of the names of those that can have it
    dtypes: tuple[torch.dtype, ...]  # of the models in which it is more than a rounding
    plant: Plant


def _changing_call(change: Callable[..., Any]) -> Plant:
    """`change` gets the module's forward function, and then the arguments."""

    def plant(module: Any) -> None:
        forward = module.forward
        module.forward = lambda *args, **kwargs: change(forward, *args, **kwargs)

    return plant


def _changing_input(change: Callable[[Any], Any]) -> Plant:
    return _changing_call(lambda forward, x, *args, **kwargs: forward(change(x), *args, **kwargs))


def _changing_output(change: Callable[[Any], Any]) -> Plant:
    return _changing_call(lambda forward, *args, **kwargs: change(forward(*args, **kwargs)))


def _changing_keyword(name: str, change: Callable[[Any], Any]) -> Plant:
    return _changing_call(lambda forward, *args, **kwargs: forward(*args, **kwargs | {name: change(kwargs[name])}))


def _setting_eps(eps: float) -> Plant:
    return lambda module: setattr(module, "eps" if hasattr(module, "eps") else "variance_epsilon", eps)


def _with_gradient_times(factor: Callable[[Any], Any]) -> Callable[[Any], Any]:
    def change(x: Any) -> Any:
        y = x.clone()
        if y.requires_grad:
            y.register_hook(lambda gradient: gradient * factor(gradient))
        return y

    return change


def _without_last_column(gradient: Any) -> Any:
    return torch.arange(gradient.shape[-1]) < gradient.shape[-1] - 1


def _shifted(mask: Any) -> Any:
    return None if mask is None else mask.roll(1, -1)


def _through(dtype: torch.dtype) -> Callable[[Any], Any]:
    return lambda x: x.to(dtype).to(x.dtype)


FAULTS = [
    Fault("eps", "an eps of 1e-3", NORMS, F32, _setting_eps(1e-3)),
    Fault("eps", "an eps of 0.1", NORMS, ANY, _setting_eps(0.1)),
    Fault("scale", "an output 5% too large", f"{PRODUCTS}|{NORMS}", ANY, _changing_output(lambda y: y * 1.05)),
    Fault("scale", "a block's output 5% too small", BLOCKS, ANY, _changing_output(lambda y: y * 0.95)),
    Fault("scale", "scores 10% too large", ATTENTION, ANY, lambda m: setattr(m, "scaling", m.scaling * 1.1)),
    Fault("mask", "no mask", MASKED_ATTENTION, ANY, _changing_keyword("attention_mask", lambda _: None)),
    Fault("mask", "a mask off by one", MASKED_ATTENTION, ANY, _changing_keyword("attention_mask", _shifted)),
    Fault(
        "rotation",
        "a rotation the other way",
        ROTATING_ATTENTION,
        ANY,
        _changing_keyword("position_embeddings", lambda pair: (pair[0], -pair[1])),
    ),
    Fault("rotation", "cos and sin swapped", "RotaryEmbedding", ANY, _changing_output(lambda pair: pair[::-1])),
    Fault("dtype", "an input in bf16", f"{PRODUCTS}|{NORMS}", F32, _changing_input(_through(torch.bfloat16))),
    Fault("dtype", "an output in f16", f"{ACTIVATIONS}|{BLOCKS}", F32, _changing_output(_through(torch.float16))),
    Fault(
        "backward",
        "gradients 5% too large",
        f"{PRODUCTS}|{NORMS}|{ACTIVATIONS}",
        ANY,
        _changing_output(_with_gradient_times(lambda _: 1.05)),
    ),
    Fault(
        "backward",
        "a gradient without its last column",
        f"{NORMS}|{ACTIVATIONS}",
        ANY,
        _changing_input(_with_gradient_times(_without_last_column)),
    ),
    Fault("backward", "a detached input", NORMS, ANY, _changing_input(torch.detach)),
    Fault(
        "overflow",
        "a product that overflows",
        f"{PRODUCTS}|{NORMS}",
        F16,
        _changing_output(lambda y: y * 1024 * 1024 / 1024 / 1024),
    ),
]


class Planted(NamedTuple):
    candidate: Any
    path: str
    dtype: torch.dtype


def places_for(fault: Fault, model: Any, called: set[str]) -> list[str]:
    """Returns the paths of the modules that can have a fault."""
    return [
        path
        for path, module in model.named_modules()
        if path in called and re.search(f"({fault.classes})$", type(module).__name__)
    ]


def planted(fault: Fault, model: Any, paths: list[str], generator: random.Random) -> Planted:
    """Returns a copy of the model in one of the fault's dtypes, with the fault in one of the modules."""
    dtype = generator.choice(fault.dtypes)
    path = generator.choice(paths)

    candidate = copy.deepcopy(model).to(dtype)
    fault.plant(candidate.get_submodule(path))
    return Planted(candidate, path, dtype)
