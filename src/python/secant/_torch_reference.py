"""A reference that is written in PyTorch."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Iterator, Sequence
from typing import Any

from . import _library as libsecant
from ._arrays import Array, is_torch, is_torch_module, to_array, to_tensor
from ._reference import CannotImitateError, Reference
from ._rounding import Rounder
from ._subject import Function, Subject


def _float64_state(module: Any) -> dict[str, Any]:
    """Returns copies of a module's parameters and buffers, with the floats in float64."""
    state = {}
    for name, tensor in [*module.named_parameters(), *module.named_buffers()]:
        dtype = sys.modules["torch"].float64 if tensor.is_floating_point() else tensor.dtype
        state[name] = tensor.detach().to(dtype, copy=True)
    return state


def _requires_grad(tensor: Any) -> bool:
    return bool(is_torch(tensor) and tensor.requires_grad)


@contextlib.contextmanager
def _without_fused_attention(torch: Any) -> Iterator[None]:
    """Has attention computed in its parts, so that its scores and probabilities round as they do in a kernel."""
    from torch.nn.attention import SDPBackend, sdpa_kernel

    had_fast_path = torch.backends.mha.get_fastpath_enabled()
    torch.backends.mha.set_fastpath_enabled(False)
    try:
        with sdpa_kernel(SDPBackend.MATH):
            yield
    finally:
        torch.backends.mha.set_fastpath_enabled(had_fast_path)


class TorchReference(Reference):
    """Takes its gradients from autograd, and imitates rounding with a dispatch mode."""

    imitates_rounding = True

    def __init__(self, subject: Subject, function: Function) -> None:
        super().__init__(subject, function)
        self.torch = sys.modules["torch"]

        # Of the latest forward pass: the leaf of each input that has a gradient, by its index, and the rounding mode.
        self.variables: dict[int, Any] = {}
        self.mode: Any = None

    def output_has_gradient(self, index: int) -> bool:
        return self.has_backward and index < len(self.latest_outputs) and _requires_grad(self.latest_outputs[index])

    def forward(self, values: Sequence[Array], rounding: libsecant.Rounding | None = None) -> None:
        self.latest_outputs = []
        with self.torch.enable_grad() if self.has_backward else contextlib.nullcontext():
            inputs = self._tracked(self._float64_inputs(values))
            state = self._state_of_module(inputs)

            self.mode = None
            if rounding is not None:
                from ._torch_rounding import RoundingMode

                self.mode = RoundingMode(Rounder(rounding))
                self.mode.mark_as_data(tensor for tensor, is_narrow in zip(inputs, self._is_narrow()) if is_narrow)
                self.mode.mark_as_data(state[name] for name in self._names_of_parameters())

            with self._rounding():
                self._take_outputs(self._call(inputs, state))

        # The reference may have left PyTorch for NumPy. One that only moves values about still has sums in backward.
        if self.mode is not None and self.mode.operations == 0 and not any(map(_requires_grad, self.latest_outputs)):
            raise CannotImitateError

    def backward(self, upstream: Sequence[Array | None]) -> Sequence[Any]:
        pairs = [(out, dout) for out, dout in zip(self.latest_outputs, upstream) if dout is not None]
        outputs = [out for out, _ in pairs if _requires_grad(out)]
        douts = [to_tensor(dout, out).to(out.dtype) for out, dout in pairs if _requires_grad(out)]
        if not outputs:
            return [None] * len(self.subject.inputs)

        if self.mode is not None:
            self.mode.mark_as_data(douts)
        with self._rounding():
            gradients = self.torch.autograd.grad(outputs, list(self.variables.values()), douts, allow_unused=True)

        gradient_of_input = dict(zip(self.variables, gradients))
        return [gradient_of_input.get(index) for index in range(len(self.subject.inputs))]

    def _can_differentiate(self) -> bool:
        gradients = self.backward([to_array(output) for output in self.latest_outputs])
        return any(gradient is not None for gradient in gradients)

    @contextlib.contextmanager
    def _rounding(self) -> Iterator[None]:
        """Surrounds a pass. The reference has run without the mode, so an exception under it is the mode's failure."""
        if self.mode is None:
            yield
            return

        try:
            with _without_fused_attention(self.torch), self.mode:
                yield
        except Exception as error:
            raise CannotImitateError from error

    def _tracked(self, inputs: list[Any]) -> list[Any]:
        """Returns the inputs, of which autograd tracks those with a gradient. They can be written to."""
        self.variables = {}
        for index, operand in enumerate(self.subject.inputs):
            if self.has_backward and operand.has_gradient:
                self.variables[index] = inputs[index].requires_grad_()
                inputs[index] = inputs[index].clone()
        return inputs

    def _names_of_parameters(self) -> list[str]:
        if not is_torch_module(self.function):
            return []
        module: Any = self.function
        return [name for name, _ in module.named_parameters()]

    def _state_of_module(self, inputs: Sequence[Any]) -> dict[str, Any]:
        """Returns a module's tensors in float64, with its parameters from the end of `inputs`."""
        first_parameter = len(set(self.subject.input_of_leaf))
        operands = list(zip(self.subject.inputs, inputs))[first_parameter:]
        parameters = {operand.name: tensor for operand, tensor in operands if operand.has_gradient}

        if is_torch_module(self.function):
            return _float64_state(self.function) | parameters
        if parameters:
            raise TypeError("the reference of a module must be a module with the same parameters")
        return {}

    def _call(self, inputs: Sequence[Any], state: dict[str, Any]) -> Any:
        if not is_torch_module(self.function):
            return self.subject.call(self.function, inputs)
        return self.subject.call(lambda *args: self.torch.func.functional_call(self.function, state, args), inputs)
