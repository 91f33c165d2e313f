"""A function or a module written in PyTorch."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import Any

from ._arrays import Array, is_torch, to_tensor
from ._functions import Arguments, Function
from ._strides import may_overlap, with_strides_of
from ._subject import Operand, Subject
from ._torch_modules import SavedBuffers, plain_name


def _requires_grad(tensor: Any) -> bool:
    """Returns whether autograd tracks a tensor, which may be of any framework."""
    return bool(is_torch(tensor) and tensor.requires_grad)


def backward_through(outputs: Sequence[Any], upstream: Sequence[Any], variables: dict[int, Any]) -> dict[int, Any]:
    """Returns the gradient of each variable, from those outputs that autograd tracks and that have an upstream one."""
    from ._torch_autograd import gradients_of

    pairs = [(out, dout) for out, dout in zip(outputs, upstream) if dout is not None and _requires_grad(out)]
    with sys.modules["torch"].enable_grad():
        dense_outputs = [out.to_dense() for out, _ in pairs]
    return gradients_of(variables, dense_outputs, [dout for _, dout in pairs])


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

    def __init__(self, function: Function, arguments: Arguments) -> None:
        super().__init__(function, arguments)
        self.torch = sys.modules["torch"]

        self.buffers = SavedBuffers(self.module)
        if self.module is not None:
            self._add_parameters(self.module)

        # By index in `inputs`: the variable of each input that has a gradient, and what the user's own ones held.
        self.variables: dict[int, Any] = {}
        self.saved_values: dict[int, Any] = {}
        self._choose_variables()

    def _add_parameters(self, module: Any) -> None:
        """Appends to the inputs each trainable parameter that is not among the arguments."""
        for name, parameter in module.named_parameters():
            is_argument = any(parameter is operand.tensor for operand in self.inputs)
            if parameter.requires_grad and not is_argument:
                self.parameters[name] = len(self.inputs)
                self.inputs.append(Operand(plain_name(name), parameter, has_gradient=True))

    def _choose_variables(self) -> None:
        """Fills `variables` and `saved_values`."""
        storages_in_use: set[int] = set()
        for index, operand in enumerate(self.inputs):
            if not operand.has_gradient:
                continue

            self.variables[index] = _variable_for(operand, storages_in_use)
            if self.variables[index] is operand.tensor:
                self.saved_values[index] = operand.tensor.detach().clone()

    def input_has_gradient(self, name: str, tensor: Any) -> bool:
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

                # Autograd lets nothing write to a leaf.
                inputs.append(self.variables[index].clone() if index in self.mutated else self.variables[index])
            else:
                inputs.append(with_strides_of(tensor, operand.tensor))
        return inputs

    def forward(self, values: Sequence[Array]) -> list[tuple[str, Any]]:
        self.buffers.restore()
        with self.torch.enable_grad():
            return super().forward(values)

    def backward(self, upstream: Sequence[Any]) -> Sequence[Any]:
        gradient_of_input = backward_through(self.latest_outputs, upstream, self.variables)
        return [gradient_of_input.get(index) for index in range(len(self.inputs))]

    def restore(self) -> None:
        self.buffers.restore()
        for index, values in self.saved_values.items():
            self.variables[index].data.copy_(values)
