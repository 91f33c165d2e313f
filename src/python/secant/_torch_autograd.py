"""Taking gradients with PyTorch's autograd, so that no tensor's `.grad` is changed.

This module imports PyTorch, and is itself imported only once a user has passed a tensor of it.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from ._trees import leaves as leaves_of


def _nodes(outputs: Sequence[Any]) -> Iterator[Any]:
    """Yields each node of autograd's graph once."""
    waiting = [output.grad_fn for output in outputs]
    seen = set()
    while waiting:
        node = waiting.pop()
        if node is not None and node not in seen:
            seen.add(node)
            waiting += [earlier for earlier, _ in node.next_functions]
            yield node


class _GradientKeeper(TorchDispatchMode):  # type: ignore[no-untyped-call]
    """Takes `.grad` off each leaf that a backward pass may reach, to put it back afterwards.

    The leaves inside a reentrant checkpoint are in no graph until backward computes it again, so they are taken from
    the operations that it runs.
    """

    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.kept: dict[Any, Any] = {}

    def keep(self, tensors: Sequence[Any]) -> None:
        for tensor in tensors:
            if isinstance(tensor, torch.Tensor) and tensor.is_leaf and tensor.requires_grad and tensor not in self.kept:
                self.kept[tensor] = tensor.grad
                tensor.grad = None

    def put_back(self) -> None:
        for tensor, gradient in self.kept.items():
            tensor.grad = gradient

    def __torch_dispatch__(self, operation: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        self.keep(leaves_of(args))
        return operation(*args, **(kwargs or {}))


def _through_reentrant_checkpoint(outputs: Sequence[Any], leaves: Sequence[Any], douts: Sequence[Any]) -> list[Any]:
    """Such a checkpoint refuses torch.autograd.grad, so this reads the gradients that `backward` leaves."""
    keeper = _GradientKeeper()
    try:
        keeper.keep([*leaves, *(getattr(node, "variable", None) for node in _nodes(outputs))])
        with keeper:
            torch.autograd.backward(outputs, douts)
        return [leaf.grad for leaf in leaves]
    finally:
        keeper.put_back()


def gradients_of(variables: dict[int, Any], outputs: Sequence[Any], douts: Sequence[Any]) -> dict[int, Any]:
    """Returns the gradient of each leaf, by its key. It is None for a leaf that no output depends on."""
    if not outputs or not variables:
        return {}

    leaves = list(variables.values())
    if any(node.name() == "CheckpointFunctionBackward" for node in _nodes(outputs)):
        return dict(zip(variables, _through_reentrant_checkpoint(outputs, leaves, douts)))
    return dict(zip(variables, torch.autograd.grad(outputs, leaves, douts, allow_unused=True)))
