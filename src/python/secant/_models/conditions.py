"""The conditions under which a model is run to be traced, and putting it back as it was."""

from __future__ import annotations

import contextlib
import functools
import sys
from collections.abc import Callable, Iterator
from typing import Any

import torch
import torch.utils.checkpoint
from torch.overrides import TorchFunctionMode

from .._torch_modules import SavedBuffers, keeping_attributes

DROPOUTS = {"dropout", "dropout1d", "dropout2d", "dropout3d", "alpha_dropout", "feature_alpha_dropout"}

# For functions with a dropout inside: the name and the position of its probability.
DROPOUT_ARGUMENTS = {
    "scaled_dot_product_attention": ("dropout_p", 4),
    "multi_head_attention_forward": ("dropout_p", 10),
    "lstm": ("dropout", 5),
    "gru": ("dropout", 5),
}

_ABSENT = object()


@contextlib.contextmanager
def overriding(owner: Any, name: str, value: Any) -> Iterator[None]:
    """Gives an object, a class or a module another attribute for a while."""
    before = vars(owner).get(name, _ABSENT)
    setter = object.__setattr__ if isinstance(owner, torch.nn.Module) else setattr
    setter(owner, name, value)
    try:
        yield
    finally:
        if before is _ABSENT:
            delattr(owner, name)
        else:
            setter(owner, name, before)


@contextlib.contextmanager
def with_entry(registry: dict[str, Any], name: str, value: Any) -> Iterator[None]:
    """Replaces one of a module's parameters or buffers for a while."""
    before = registry[name]
    registry[name] = value
    try:
        yield
    finally:
        registry[name] = before


class WithoutDropout(TorchFunctionMode):
    """No two devices or back ends drop the same elements, so none are dropped."""

    def __init__(self) -> None:
        super().__init__()
        self.has_acted = False

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        name = getattr(function, "__name__", "")
        if name in DROPOUTS:
            self.has_acted = self.has_acted or bool(kwargs.get("training", True) and kwargs.get("p", 1))
            return args[0]

        keyword, position = DROPOUT_ARGUMENTS.get(name, ("", len(args)))
        if kwargs.get(keyword):
            self.has_acted = True
            kwargs = kwargs | {keyword: 0.0}
        elif position < len(args) and isinstance(args[position], float) and args[position] > 0:
            self.has_acted = True
            args = (*args[:position], 0.0, *args[position + 1 :])
        return function(*args, **kwargs)


def _call_once(function: Callable[..., Any], preserves_random_state: bool, *args: Any) -> Any:
    return function(*args)


def _recompute_nothing(*args: Any, **kwargs: Any) -> Iterator[None]:
    yield


@contextlib.contextmanager
def without_checkpointing() -> Iterator[None]:
    """Has activation checkpointing keep its activations, so that each module is called once, with autograd on."""
    checkpoint = torch.utils.checkpoint
    with (
        overriding(checkpoint.CheckpointFunction, "apply", staticmethod(_call_once)),
        overriding(checkpoint, "_checkpoint_without_reentrant_generator", _recompute_nothing),
    ):
        yield


@contextlib.contextmanager
def without_nested_tensors(model: torch.nn.Module) -> Iterator[None]:
    """PyTorch's encoder would pass those between its layers, which cannot be traced, and give zeros for padding."""
    with contextlib.ExitStack() as changes:
        for module in model.modules():
            if isinstance(module, torch.nn.TransformerEncoder):
                changes.enter_context(overriding(module, "use_nested_tensor", False))
        yield


@contextlib.contextmanager
def intercepting(module: torch.nn.Module, call: Callable[..., Any]) -> Iterator[None]:
    """Has `call(run, *args, **kwargs)` take a module's calls for a while, except those that are being compiled.

    It changes the module's class, so that a copy or a pickle that is made meanwhile has no trace of it.
    """
    if module._compiled_call_impl is not None:
        with overriding(module, "_compiled_call_impl", functools.partial(call, module._compiled_call_impl)):
            yield
        return

    usual: Callable[..., Any] = type(module)._call_impl

    def dispatch(self: torch.nn.Module, *args: Any, **kwargs: Any) -> Any:
        if torch.compiler.is_compiling() or self is not module:
            return usual(self, *args, **kwargs)
        return call(functools.partial(usual, self), *args, **kwargs)

    with overriding(type(module), "_call_impl", dispatch):
        yield


@contextlib.contextmanager
def leaving_no_mark(model: torch.nn.Module) -> Iterator[None]:
    """Restores a model's buffers and plain attributes, and the state of the random numbers."""
    buffers = SavedBuffers(model)
    gpus = {tensor.device.index for tensor in model.parameters() if tensor.is_cuda}
    try:
        with torch.random.fork_rng(gpus), keeping_attributes(model):
            yield
    finally:
        buffers.restore()


def random_state(device: torch.device) -> torch.Tensor:
    return torch.cuda.get_rng_state(device) if device.type == "cuda" else torch.get_rng_state()


def device_of(model: torch.nn.Module) -> torch.device:
    return next((tensor.device for tensor in (*model.parameters(), *model.buffers())), torch.device("cpu"))


def autocast_dtype(device: torch.device) -> torch.dtype | None:
    """Returns the dtype of the autocast that is on, or None."""
    return torch.get_autocast_dtype(device.type) if torch.is_autocast_enabled(device.type) else None


def autocasting(device: torch.device, dtype: torch.dtype | None) -> contextlib.AbstractContextManager[Any]:
    """Turns autocast on, or with None off."""
    return torch.autocast(device.type, dtype=dtype, enabled=dtype is not None)


def is_compiled(module: torch.nn.Module) -> bool:
    has_compiled_forward = hasattr(vars(module).get("forward"), "_torchdynamo_orig_callable")
    is_wrapper = "_orig_mod" in module._modules or isinstance(module, torch.jit.ScriptModule)
    return is_wrapper or has_compiled_forward or module._compiled_call_impl is not None


def entry_point_of(module: torch.nn.Module) -> str:
    """Returns the name of the method through which each call of a module goes, with its hooks."""
    return "_call_impl" if module._compiled_call_impl is None else "_compiled_call_impl"


def set_random_state(device: torch.device, state: torch.Tensor) -> None:
    if device.type == "cuda":
        torch.cuda.set_rng_state(state, device)
    else:
        torch.set_rng_state(state)


def without_compiling() -> contextlib.AbstractContextManager[Any]:
    """Importing the compiler takes seconds, and without it nothing is compiled."""
    return torch.compiler.set_stance("force_eager") if "torch._dynamo" in sys.modules else contextlib.nullcontext()
