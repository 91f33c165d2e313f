"""A reference that is written in PyTorch."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Iterator, Sequence
from typing import Any

from . import _library as libsecant
from ._arrays import Array, is_torch, to_array, to_tensor
from ._functions import Function
from ._reference import CannotImitateError, Reference
from ._rounding import Rounder
from ._subject import Subject
from ._torch_modules import module_of, named_tensors, paired_names, pairing_note
from ._torch_subject import backward_through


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
        self.module = module_of(function)

        # From the names of the subject's tensors to those of the reference's.
        self.pairs = paired_names(subject.module, self.module)
        if subject.parameters and self.module is None:
            raise TypeError("the reference of a module must be a module too, so that it can be given the parameters")

        # Of the latest forward pass: the leaf of each input that has a gradient, by its index, and the rounding mode.
        self.variables: dict[int, Any] = {}
        self.mode: Any = None

    def note(self) -> str | None:
        return pairing_note(self.pairs)

    def output_has_gradient(self, index: int) -> bool:
        return self.has_backward and index < len(self.latest_outputs) and _requires_grad(self.latest_outputs[index])

    def forward(self, values: Sequence[Array], rounding: libsecant.Rounding | None = None) -> None:
        self.latest_outputs = []
        with self.torch.enable_grad() if self.has_backward else contextlib.nullcontext():
            inputs = self._tracked(self._wide_inputs(values))
            state = self._state_of_module(inputs)

            self.mode = None
            if rounding is not None:
                from ._torch_rounding import RoundingMode

                self.mode = RoundingMode(Rounder(rounding))
                self.mode.mark_as_data(tensor for tensor, is_narrow in zip(inputs, self._is_narrow()) if is_narrow)
                self.mode.mark_as_data(state[name] for name in self._names_of_parameters())

            with self._rounding():
                self._take_outputs(self.subject.call(self.function, inputs, state))

        # The reference may have left PyTorch for NumPy. One that only moves values about still has sums in backward.
        if self.mode is not None and self.mode.operations == 0 and not any(map(_requires_grad, self.latest_outputs)):
            raise CannotImitateError

    def backward(self, upstream: Sequence[Array | None]) -> Sequence[Any]:
        douts = [
            None if dout is None else to_tensor(dout, out).to(out.dtype)
            for out, dout in zip(self.latest_outputs, upstream)
            if is_torch(out)
        ]
        if self.mode is not None:
            self.mode.mark_as_data(douts)

        with self._rounding():
            gradient_of_input = backward_through(list(filter(is_torch, self.latest_outputs)), douts, self.variables)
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
        return [] if self.module is None else [name for name, _ in self.module.named_parameters()]

    def _widened(self, tensor: Any) -> Any:
        dtype = getattr(self.torch, self.dtype) if tensor.is_floating_point() else tensor.dtype
        return tensor.detach().to(dtype, copy=True)

    def _state_of_module(self, inputs: Sequence[Any]) -> dict[str, Any]:
        """Returns a module's tensors, widened. Each has the values of its counterpart in the subject, if any."""
        subject = self.subject
        state = {name: inputs[index] for name, index in subject.reference_parameters.items()}
        for name, tensor in named_tensors(subject.module).items():
            if name in subject.parameters and name in self.pairs:
                state[self.pairs[name]] = inputs[subject.parameters[name]]
            elif name in self.pairs and isinstance(tensor, self.torch.nn.Parameter):
                state[self.pairs[name]] = self._widened(tensor)

        return {
            name: state[name].view(own.shape) if name in state else self._widened(own)
            for name, own in named_tensors(self.module).items()
        }
