"""A function or a module written in PyTorch."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

from ._arrays import Array, is_torch, is_torch_module, to_tensor
from ._strides import may_overlap, with_strides_of
from ._subject import Function, Operand, Subject


class _SavedBuffer(NamedTuple):
    """A module's buffer, such as a running mean, which a forward pass may change or replace."""

    module: Any
    name: str
    buffer: Any
    values: Any


def _requires_grad(tensor: Any) -> bool:
    """Returns whether autograd tracks a tensor, which may be of any framework."""
    return bool(is_torch(tensor) and tensor.requires_grad)


def _variable_for(operand: Operand, storages_in_use: set[int]) -> Any:
    """Returns the tensor that is to hold an input's values and get its gradient, and adds to `storages_in_use`.

    That is the user's own tensor, unless it is no leaf of autograd's graph or shares memory with itself or another.
    """
    torch = sys.modules["torch"]
    tensor = operand.tensor
    if tensor.layout != torch.strided:
        raise TypeError(f"{operand.name} is sparse; pass its values, and build the sparse tensor inside the function")

    # Parameters may be separate parts of one storage, as an LSTM's are on a GPU.
    storage = tensor.untyped_storage().data_ptr()
    shares_storage = storage in storages_in_use and not isinstance(tensor, torch.nn.Parameter)
    storages_in_use.add(storage)

    overlaps_itself = may_overlap(tensor.shape, tensor.stride())
    if tensor.is_leaf and not shares_storage and not overlaps_itself:
        return tensor

    strides = tensor.contiguous().stride() if overlaps_itself else tensor.stride()
    return tensor.new_empty_strided(tensor.shape, strides).requires_grad_()


class TorchSubject(Subject):
    """Takes its gradients from autograd.

    An input with a gradient is changed in place, as torch.autograd.gradcheck does it. So a function that reaches the
    tensor through a closure or a module sees the change, and strides and devices stay the user's.
    """

    def __init__(self, function: Function, arguments: tuple[Any, ...]) -> None:
        super().__init__(function, arguments)
        self.torch = sys.modules["torch"]

        self.saved_buffers: list[_SavedBuffer] = []
        owner = getattr(function, "__self__", function)
        if is_torch_module(owner):
            self._add_parameters(owner)
            self._save_buffers(owner)

        # By index in `inputs`: the variable of each input that has a gradient, and what the user's own ones held.
        self.variables: dict[int, Any] = {}
        self.saved_values: dict[int, Any] = {}
        self._choose_variables()

        is_on_gpu = any(is_torch(operand.tensor) and operand.tensor.is_cuda for operand in self.inputs)
        backends = self.torch.backends
        self.may_use_tf32 = is_on_gpu and bool(backends.cuda.matmul.allow_tf32 or backends.cudnn.allow_tf32)

    def _add_parameters(self, module: Any) -> None:
        """Appends to the inputs each trainable parameter that is not among the arguments."""
        for name, parameter in module.named_parameters():
            is_argument = any(parameter is operand.tensor for operand in self.inputs)
            if parameter.requires_grad and not is_argument:
                self.inputs.append(Operand(name, parameter, has_gradient=True))

    def _save_buffers(self, module: Any) -> None:
        """Remembers the buffers of a module and of all modules inside it."""
        for submodule in module.modules():
            for name, buffer in submodule.named_buffers(recurse=False):
                self.saved_buffers.append(_SavedBuffer(submodule, name, buffer, buffer.clone()))

    def _restore_buffers(self) -> None:
        """Puts each buffer back in its module, with the values that it had before the check."""
        for saved in self.saved_buffers:
            saved.buffer.data.copy_(saved.values)
            setattr(saved.module, saved.name, saved.buffer)

    def _choose_variables(self) -> None:
        """Fills `variables` and `saved_values`."""
        storages_in_use: set[int] = set()
        for index, operand in enumerate(self.inputs):
            if not operand.has_gradient:
                continue

            self.variables[index] = _variable_for(operand, storages_in_use)
            if self.variables[index] is operand.tensor:
                self.saved_values[index] = operand.tensor.detach().clone()

    def input_has_gradient(self, tensor: Any) -> bool:
        return _requires_grad(tensor)

    def output_has_gradient(self, index: int) -> bool:
        # If autograd tracks no output at all, the function claims that every gradient is zero, and that is checked.
        tracks_any_output = any(_requires_grad(output) for output in self.latest_outputs)
        return _requires_grad(self.latest_outputs[index]) or not tracks_any_output

    def make_inputs(self, values: Sequence[Array]) -> list[Any]:
        inputs = []
        for index, operand in enumerate(self.inputs):
            tensor = to_tensor(values[index], operand.tensor)
            if index in self.variables:
                self.variables[index].data.copy_(tensor)
                inputs.append(self.variables[index])
            else:
                inputs.append(with_strides_of(tensor, operand.tensor))
        return inputs

    def forward(self, values: Sequence[Array]) -> list[tuple[str, Any]]:
        self._restore_buffers()
        with self.torch.enable_grad():
            return super().forward(values)

    def backward(self, upstream: Sequence[Any]) -> Sequence[Any]:
        outputs = []
        douts = []
        with self.torch.enable_grad():
            for output, dout in zip(self.latest_outputs, upstream):
                if dout is not None and _requires_grad(output):
                    outputs.append(output.to_dense())
                    douts.append(dout)
        if not outputs:
            return [None] * len(self.inputs)

        gradients = self.torch.autograd.grad(outputs, list(self.variables.values()), douts, allow_unused=True)
        gradient_of_input = dict(zip(self.variables, gradients))
        return [gradient_of_input.get(index) for index in range(len(self.inputs))]

    def restore(self) -> None:
        self._restore_buffers()
        for index, values in self.saved_values.items():
            self.variables[index].data.copy_(values)
