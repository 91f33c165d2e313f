"""Finds the operation in which a NaN or an Inf began, by running a call again and following every operation."""

from __future__ import annotations

import bisect
import contextlib
import functools
import math
import os
import sys
import weakref
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from . import conditions
from .nesting import tensors_in

LIBRARY_FOLDERS = (os.path.dirname(torch.__file__) + os.sep, os.path.dirname(os.path.dirname(__file__)) + os.sep)

# Operations that put a constant somewhere, as a mask is made, and those whose results are not written yet.
FILLS = ("full", "fill", "where", "scalar_tensor", "lift_fresh", "pad", "tensor", "__setitem__", "index_put", "scatter")
UNWRITTEN = ("empty", "resize")


@dataclass
class Origin:
    """Where a value that is not finite began."""

    module: str | None  # None outside the model
    op: str
    direction: str
    source: str  # the user's file and line
    inputs: dict[str, torch.Tensor]
    result: torch.Tensor
    given: str | None = None  # the name of the weight or the input that had it already
    written: str | None = None  # the name of the weight or the state that a step wrote it to


def users_line() -> str:
    frame: Any = sys._getframe(1)
    while frame and frame.f_code.co_filename.startswith((*LIBRARY_FOLDERS, contextlib.__file__)):
        frame = frame.f_back
    return f"{frame.f_code.co_filename}:{frame.f_lineno}" if frame else "an unknown line"


def floats_in(tree: Any) -> list[torch.Tensor]:
    return [
        tensor
        for _, tensor in tensors_in(tree)
        if tensor.is_floating_point() and tensor.layout == torch.strided and tensor.numel()
    ]


def extremes(tensor: torch.Tensor) -> tuple[float, float]:
    """Both are NaN if any element is."""
    least, most = tensor.detach().aminmax()
    return float(least), float(most)


def is_finite(tensor: torch.Tensor) -> bool:
    return all(map(math.isfinite, extremes(tensor)))


def is_meant_as_mask(op: str, operands: Sequence[torch.Tensor], result: torch.Tensor) -> bool:
    """Returns whether the infinities in a result were put there, or passed on from a mask.

    The sum of two masks made of the most negative number counts as such.
    """
    least, most = extremes(result)
    if math.isnan(least):
        return False
    if any(word in op for word in FILLS):
        return True

    ranges = [(*extremes(operand), torch.finfo(operand.dtype).min / 2) for operand in operands]
    has_mask = any(low <= floor or high == math.inf for low, high, floor in ranges)
    return has_mask and (most < math.inf or any(math.isinf(low) or math.isinf(high) for low, high, _ in ranges))


class Follower(TorchDispatchMode):  # type: ignore[no-untyped-call]
    """Gives each tensor that is not finite the origin of the operand that made it so, or else its own operation.

    A value that is masked away again, as by torch.where, therefore is not blamed for a later one.
    """

    def __init__(self, model: torch.nn.Module, given: dict[str, torch.Tensor]) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.model = model
        self.names = {tensor.untyped_storage().data_ptr(): name for name, tensor in given.items()}
        self.origins: weakref.WeakKeyDictionary[Any, Origin] = weakref.WeakKeyDictionary()
        self.first: Origin | None = None
        self.modules = [""]

        # For autograd's nodes: the number of the last that each forward operation made, and where that was.
        self.node_numbers: list[int] = []
        self.node_places: list[tuple[str, str]] = []

    @contextlib.contextmanager
    def following_modules(self) -> Iterator[None]:
        def within(path: str, run: Any, *args: Any, **kwargs: Any) -> Any:
            self.modules.append(path)
            try:
                returned = run(*args, **kwargs)
                self._note_unseen_results(args, returned)
                return returned
            finally:
                self.modules.pop()

        with contextlib.ExitStack() as watched:
            for path, module in self.model.named_modules():
                watched.enter_context(
                    conditions.overriding(module, "_call_impl", functools.partial(within, path, module._call_impl))
                )
            yield

    def _note_unseen_results(self, args: Any, returned: Any) -> None:
        """A kernel of the user's own writes its results with no operation of PyTorch's."""
        with torch.utils._python_dispatch._disable_current_modes():
            for result in floats_in(returned):
                if self.origin_of(result) is None and not extremes(result)[1] < math.inf:
                    self._set_origin(result, self._new_origin("a kernel outside PyTorch", floats_in(args), result))

    def origin_of(self, tensor: torch.Tensor) -> Origin | None:
        return self.origins.get(tensor.untyped_storage())

    def _set_origin(self, tensor: torch.Tensor, origin: Origin) -> None:
        self.origins[tensor.untyped_storage()] = origin
        self.first = self.first or origin

    def _new_origin(self, op: str, operands: Sequence[torch.Tensor], result: torch.Tensor) -> Origin:
        inputs = {f"input{k}": operand.detach().to("cpu", copy=True) for k, operand in enumerate(operands)}
        origin = Origin(self.modules[-1], op, "forward", users_line(), inputs, result.detach().to("cpu", copy=True))

        node = torch._C._current_autograd_node()
        if node is not None and self.node_numbers:
            position = min(bisect.bisect_left(self.node_numbers, node._sequence_nr()), len(self.node_numbers) - 1)
            origin.module, origin.source = self.node_places[position]
            origin.direction = "backward"
            origin.op = f"{op} in {node.name().rpartition('::')[2]}"

        spoilt = (operand for operand in operands if not extremes(operand)[1] < math.inf)
        origin.given = next((self.names.get(operand.untyped_storage().data_ptr()) for operand in spoilt), None)
        return origin

    def _note_forward_place(self) -> None:
        number = torch.autograd._get_sequence_nr() - 1  # type: ignore[attr-defined]
        if torch._C._current_autograd_node() is None and self.node_numbers[-1:] != [number]:
            self.node_numbers.append(number)
            self.node_places.append((self.modules[-1], users_line()))

    def __torch_dispatch__(self, operation: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        self._note_forward_place()
        name = operation.overloadpacket.__name__
        operands = floats_in((args, kwargs))
        inherited = next(
            (self.origin_of(each) for each in operands if self.origin_of(each) and not is_finite(each)), None
        )
        before = [operand.clone() for operand in operands] if operation._schema.is_mutable else operands

        returned = operation(*args, **(kwargs or {}))
        if operation.is_view or any(word in name for word in UNWRITTEN):
            return returned

        for result in floats_in(returned):
            if is_finite(result):
                continue
            if inherited is not None:
                self._set_origin(result, inherited)
            elif not is_meant_as_mask(name, before, result) or any(
                not extremes(each)[1] < math.inf and each.untyped_storage().data_ptr() in self.names
                for each in operands
            ):
                self._set_origin(result, self._new_origin(name, before, result))
        return returned
