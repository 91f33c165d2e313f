"""The parameters and buffers of PyTorch's modules: keeping them safe, and pairing them with a reference's."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Callable, Iterator
from typing import Any

from ._arrays import is_torch_module

# What torch.compile puts into the names of the module that it wraps.
COMPILED_PREFIX = "_orig_mod."

# The attributes in which PyTorch keeps what a module has registered.
REGISTRIES = ("_parameters", "_buffers", "_modules")


def module_of(function: Any) -> Any:
    """Returns the module that a function is, or is a method of, or None."""
    owner = getattr(function, "__self__", function)
    return owner if is_torch_module(owner) else None


def named_tensors(module: Any) -> dict[str, Any]:
    """Returns a module's parameters and then its buffers. None has none."""
    if module is None:
        return {}
    return dict([*module.named_parameters(), *module.named_buffers()])


def plain_name(name: str) -> str:
    """Returns the name that a tensor has in the module as it was written."""
    return name.replace(COMPILED_PREFIX, "")


class _SavedAttributes:
    """The attributes of one module without its children, and the items of those that are plain lists or dicts."""

    def __init__(self, module: Any) -> None:
        self.module = module
        self.kind = type(module)
        self.attributes = dict(vars(module))

        own = [value for name, value in self.attributes.items() if name not in REGISTRIES]
        self.lists = [(value, value.copy()) for value in own if type(value) is list]
        self.dicts = [(value, value.copy()) for value in own if type(value) is dict]

    def restore(self) -> None:
        # A lazy module changes its class when it makes its parameters, and must stay as it is then.
        if type(self.module) is not self.kind:
            return

        for container, items in self.lists:
            container[:] = items
        for mapping, entries in [*self.dicts, (vars(self.module), self.attributes)]:
            mapping.clear()
            mapping.update(entries)


@contextlib.contextmanager
def keeping_attributes(module: Any) -> Iterator[None]:
    """Undoes what forward passes do to a module's plain attributes, such as a table that they cache."""
    saved = [] if module is None else list(map(_SavedAttributes, module.modules()))
    try:
        yield
    finally:
        for attributes in saved:
            attributes.restore()


def may_hold_copies(module: Any) -> bool:
    """Returns whether a module has tensors beside its parameters, which may have been computed from those."""
    tensor = sys.modules["torch"].Tensor
    has_own_class = (part for part in module.modules() if not type(part).__module__.startswith("torch."))
    return any(
        isinstance(value, tensor) for part in has_own_class for value in [*vars(part).values(), *part._buffers.values()]
    )


def departs_from_derivative(module: Any) -> bool:
    """Returns whether a module has an embedding whose gradient PyTorch defines as something else."""
    if module is None:
        return False

    nn = sys.modules["torch"].nn
    embeddings = [part for part in module.modules() if isinstance(part, (nn.Embedding, nn.EmbeddingBag))]
    return any(embedding.padding_idx is not None or embedding.scale_grad_by_freq for embedding in embeddings)


def call_with_state(function: Any, state: dict[str, Any], args: Any, kwargs: dict[str, Any]) -> Any:
    """Calls a module, or a method of one, with other tensors in place of its own."""
    torch = sys.modules["torch"]
    with keeping_attributes(module_of(function)):
        if is_torch_module(function):
            return torch.func.functional_call(function, state, tuple(args), kwargs)

        holder = torch.nn.ModuleDict({"owner": function.__self__})
        holder.forward = function
        owned_state = {f"owner.{name}": tensor for name, tensor in state.items()}
        return torch.func.functional_call(holder, owned_state, tuple(args), kwargs)


class SavedBuffers:
    """A module's buffers, such as running means, which a forward pass may change or replace."""

    def __init__(self, module: Any) -> None:
        submodules = [] if module is None else module.modules()
        self._saved = [
            (submodule, name, buffer, buffer.clone())
            for submodule in submodules
            for name, buffer in submodule.named_buffers(recurse=False)
        ]

    def restore(self) -> None:
        """Puts each buffer back in its module, with the values that it had."""
        for submodule, name, buffer, values in self._saved:
            buffer.data.copy_(values)
            setattr(submodule, name, buffer)


@contextlib.contextmanager
def borrowed(module: Any, dtype_for: Callable[[Any], Any]) -> Iterator[None]:
    """Lends a module's tensors to a check, each in the dtype that a function gives, and then restores them.

    A tensor that keeps its dtype also keeps its memory, so that views of it follow the values that it is given.
    """
    buffers = SavedBuffers(module)
    saved = [(tensor, tensor.data, tensor.data.clone()) for tensor in named_tensors(module).values()]
    try:
        for tensor, data, _ in saved:
            tensor.data = data.to(dtype_for(tensor))
        with keeping_attributes(module):
            yield
    finally:
        for tensor, data, values in saved:
            tensor.data = data.copy_(values)
        buffers.restore()


def _squeezed(tensor: Any) -> list[int]:
    return [size for size in tensor.shape if size != 1]


def _have_same_values(own: Any, other: Any) -> bool:
    return bool(own.detach().flatten().equal(other.detach().to(own.device, own.dtype).flatten()))


def _last_word(name: str) -> str:
    return name.rpartition(".")[2]


def paired_names(module: Any, reference: Any) -> dict[str, str]:
    """Returns, for the name of each of a module's tensors that has one, the name of its counterpart in a reference.

    Tensors of one shape are paired by name. The rest are paired in their order: first those with the same values, then
    those whose names end alike, and then any two parameters. Parameters with the same values may differ in shape.
    """
    own = named_tensors(module)
    other = named_tensors(reference)
    parameter = sys.modules["torch"].nn.Parameter

    def end_alike(name: str, other_name: str) -> bool:
        return _last_word(name) == _last_word(other_name)

    def are_parameters(name: str, other_name: str) -> bool:
        return isinstance(own[name], parameter) and isinstance(other[other_name], parameter)

    def fit(name: str, other_name: str) -> bool:
        if _squeezed(own[name]) == _squeezed(other[other_name]):
            return True
        is_as_large = own[name].numel() == other[other_name].numel()
        return is_as_large and are_parameters(name, other_name) and _have_same_values(own[name], other[other_name])

    rules: list[Callable[[str, str], bool]] = [
        lambda name, other_name: plain_name(name) == plain_name(other_name),
        lambda name, other_name: end_alike(name, other_name) and _have_same_values(own[name], other[other_name]),
        lambda name, other_name: are_parameters(name, other_name) and _have_same_values(own[name], other[other_name]),
        end_alike,
        are_parameters,
    ]

    pairs: dict[str, str] = {}
    unpaired = list(other)
    for rule in rules:
        for name in (name for name in own if name not in pairs):
            fitting = (key for key in unpaired if fit(name, key) and rule(name, key))
            counterpart = next(fitting, None)
            if counterpart is not None:
                pairs[name] = counterpart
                unpaired.remove(counterpart)
    return pairs


def pairing_note(pairs: dict[str, str]) -> str | None:
    """Returns a line on the tensors that were paired though their names differ, since that may have gone wrong."""
    renamed = [
        f"{plain_name(own)} for {plain_name(other)}"
        for own, other in pairs.items()
        if plain_name(own) != plain_name(other)
    ]
    return f"paired with the reference's tensors by shape and order: {', '.join(renamed)}" if renamed else None
