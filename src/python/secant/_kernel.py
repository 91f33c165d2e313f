"""A subject as a kernel that libsecant can call and check."""

from __future__ import annotations

import ctypes
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from . import _library as libsecant
from ._arrays import Array, holds_floats, is_jax, secant_dtype, to_array, to_float64
from ._callbacks import CallbackGuard
from ._faults import CallError, DeclinedError, described
from ._memory import Arena
from ._reference import CannotImitateError, Reference, require_wider
from ._settings import UPSTREAM_GRADIENTS, Settings
from ._signature import Signature, SignatureTensor
from ._subject import Subject
from ._tf32 import without_tf32

# A forward or a backward pass of the subject or of its reference: it takes the library's call, and an array of values
# for each of the subject's inputs.
Pass = Callable[[libsecant.Call, list[Array]], None]


def _store(value: Any, tensor: SignatureTensor, buffer: libsecant.Tensor) -> None:
    """Writes an output or a gradient into the library's buffer, if it has one. None stands for zeros."""
    if not buffer.data:
        return

    view = tensor.view(buffer)
    if value is None:
        view[...] = np.zeros((), view.dtype)
        return

    array = tensor.array_of(value)
    if array.shape != view.shape or not (array.dtype == view.dtype or view.dtype.kind == "f"):
        raise ValueError(
            f"{tensor.operand.name} has the shape {view.shape} in {tensor.dtype}, "
            f"and its counterpart {array.shape} in {secant_dtype(value) or 'integers'}"
        )
    view[...] = to_float64(array) if holds_floats(array) and array.dtype != view.dtype else array


class Kernel:
    """Serves the library's calls by running the subject, which must have made a forward pass on `original_values`.

    Those are the user's values of all the subject's inputs. An input that is not in the signature keeps them.
    """

    def __init__(
        self, subject: Subject, signature: Signature, original_values: list[Array], reference: Reference | None
    ) -> None:
        self.subject = subject
        self.signature = signature
        self.original_values = original_values
        self.reference = reference
        self.float_count = len(subject.latest_outputs)
        self.arena = Arena()

    def check(self, settings: Settings) -> libsecant.Result:
        """Has the library check the kernel at the original values. An exception in the subject is raised from here."""
        guard = CallbackGuard()
        descriptor = self._descriptor(guard, settings)
        options = self._options(settings)

        # The arrays must last as long as the options that point to them.
        if self.subject.is_computed:
            tensors = self.signature.outputs
            outputs = zip(tensors, self._latest_outputs(self.subject))
            arrays = [np.ascontiguousarray(tensor.array_of(output)) for tensor, output in outputs]
            options.outputs = (libsecant.Tensor * len(arrays))(*map(SignatureTensor.describe, tensors, arrays))

        # The checker moves inputs to where they may overflow or give NaN, and judges that for itself.
        with guard.raising_afterwards(), np.errstate(all="ignore"), without_tf32(settings.precision):
            return libsecant.check(descriptor, options)

    def _descriptor(self, guard: CallbackGuard, settings: Settings) -> libsecant.Kernel:
        """Returns the secant_kernel. No framework promises the order of its sums, so it is nondeterministic."""
        descriptor = libsecant.Kernel(
            signature=self.signature.text().encode(),
            dtype=libsecant.DTYPES[self.signature.dtype],
            flags=libsecant.NONDETERMINISTIC,
            forward=guard.wrap(lambda call: self._serve(self._forward, call)),
            precision=libsecant.encoded(settings.precision),
            mutates=libsecant.encoded(self._mutated(settings)),
        )

        has_gradient = any(tensor.operand.has_gradient for tensor in self.signature.inputs)
        if has_gradient:
            descriptor.backward = guard.wrap(lambda call: self._serve(self._backward, call))
        if has_gradient and self._can_stride_upstream():
            descriptor.flags |= libsecant.STRIDED | libsecant.VIEWS
        if self.reference is None:
            return descriptor

        descriptor.reference = guard.wrap(lambda call: self._serve(self._reference_forward, call))
        if has_gradient and self.reference.has_backward:
            descriptor.reference_backward = guard.wrap(lambda call: self._serve(self._reference_backward, call))
        if self.reference.imitates_rounding:
            descriptor.flags |= libsecant.IMITATES_ROUNDING
        return descriptor

    def _mutated(self, settings: Settings) -> str:
        """Returns the descriptor's `mutates`, which has positions in the signature."""
        words = [str(k) for k, tensor in enumerate(self.signature.inputs) if tensor.index in self.subject.mutated]
        return ", ".join(words + [word for word in settings.mutates if word == UPSTREAM_GRADIENTS])

    def _can_stride_upstream(self) -> bool:
        """Returns whether upstream gradients have strides to get wrong. The inputs always keep the user's."""
        outputs = [tensor for tensor in self.signature.outputs if tensor.operand.has_gradient]
        has_strides = any(math.prod(tensor.shape) > 1 and not is_jax(tensor.operand.tensor) for tensor in outputs)
        is_laid_out = all(tensor.takes_any_strides() for tensor in self.signature.tensors)
        return has_strides and is_laid_out and self.subject.takes_strided_upstream

    def _options(self, settings: Settings) -> libsecant.Options:
        """Returns the secant_options, with the user's inputs and the names of all tensors."""
        inputs = [tensor.describe(self.original_values[tensor.index]) for tensor in self.signature.inputs]
        names = [name.encode(errors="backslashreplace") for name in self.signature.names()]
        return libsecant.Options(
            inputs=(libsecant.Tensor * len(inputs))(*inputs),
            input_count=len(inputs),
            thorough=settings.thorough,
            seed=settings.seed,
            names=(ctypes.c_char_p * len(names))(*names),
        )

    def _serve(self, run_pass: Pass, call: libsecant.Call) -> int:
        """Runs a pass for a call, and returns the kernel's status."""
        values = list(self.original_values)
        for k, tensor in enumerate(self.signature.inputs):
            values[tensor.index] = tensor.view(call.in_[k])

        try:
            run_pass(call, values)
        except CannotImitateError:
            return libsecant.UNSUPPORTED
        except CallError as error:
            return error.tell(call)
        except Exception:
            if self._is_outside_domain(run_pass, call, values):
                return libsecant.UNSUPPORTED
            raise
        return libsecant.SUCCESS

    def _is_outside_domain(self, run_pass: Pass, call: libsecant.Call, values: list[Array]) -> bool:
        """Returns whether a pass raised only because the checker moved the inputs out of the function's domain.

        It must raise again at those values, and work at the original ones.
        """
        is_unmoved = all(
            np.array_equal(to_float64(moved), to_float64(original), equal_nan=True)
            for moved, original in zip(values, self.original_values)
        )
        if is_unmoved:
            return False
        return not self._works(run_pass, call, values) and self._works(run_pass, call, self.original_values)

    def _works(self, run_pass: Pass, call: libsecant.Call, values: list[Array]) -> bool:
        """Returns whether a pass runs without an exception."""
        try:
            if run_pass == self._backward:
                self.subject.forward(values)
            if run_pass == self._reference_backward:
                self._reference_forward(call, values)
            run_pass(call, values)
        except Exception:
            return False
        return True

    def _forward(self, call: libsecant.Call, values: list[Array]) -> None:
        """Fills the call's outputs from the user's function."""
        self.subject.forward(values)
        outputs = self._latest_outputs(self.subject)
        for k, tensor in enumerate(self.signature.outputs):
            _store(outputs[k], tensor, call.out[k])

        self._copy_inputs_back(call)

    def _backward(self, call: libsecant.Call, values: list[Array]) -> None:
        """Fills the call's gradients. The subject already has `values`, from the forward pass just before."""
        arrays = self._upstream(call)
        self.arena.start(call.fill)
        upstream = [
            None if array is None else self.arena.lend(f"the gradient of output {index}", array, output)
            for index, (array, output) in enumerate(zip(arrays, self.subject.latest_outputs))
        ]

        gradients = self._gradients(upstream, arrays)
        for k, tensor in enumerate(self.signature.inputs):
            _store(gradients[tensor.index], tensor, call.din[k])
        if not call.checks_writes:
            return

        self.arena.check_canaries()
        self._copy_inputs_back(call)
        for array, lent in zip(arrays, upstream):
            if array is not None:
                array[...] = to_array(lent)

    def _gradients(self, upstream: list[Any], arrays: list[Array | None]) -> Sequence[Any]:
        """Runs the subject's backward pass. It may refuse strided gradients, since an exception hides nothing."""
        try:
            return self.subject.backward(upstream)
        except Exception as error:
            if all(array is None or array.flags.c_contiguous for array in arrays):
                raise
            raise DeclinedError(f"raised {described(error)}") from error

    def _reference_forward(self, call: libsecant.Call, values: list[Array]) -> None:
        """Fills the call's float64 outputs from the user's reference."""
        assert self.reference is not None
        self.reference.forward(values, call.rounding.contents if call.rounding else None)

        outputs = self._latest_outputs(self.reference)
        for k, tensor in enumerate(self.signature.outputs):
            require_wider(outputs[k], tensor.dtype)
            _store(outputs[k], tensor, call.out[k])

    def _reference_backward(self, call: libsecant.Call, values: list[Array]) -> None:
        """Fills the call's float64 gradients from the reference's autograd."""
        assert self.reference is not None
        gradients = self.reference.backward(self._upstream(call))
        for k, tensor in enumerate(self.signature.inputs):
            _store(gradients[tensor.index], tensor, call.din[k])

    def _upstream(self, call: libsecant.Call) -> list[Array | None]:
        """Returns the call's upstream gradient for each output of floats, or None where it has none."""
        upstream: list[Array | None] = [None] * self.float_count
        for k, tensor in enumerate(self.signature.outputs):
            if tensor.operand.has_gradient:
                upstream[tensor.index] = tensor.view(call.dout[k])
        return upstream

    def _latest_outputs(self, source: Subject | Reference) -> Sequence[Any]:
        """Returns those of the latest outputs that the library is to see. Integers are numbered after the floats."""
        floats = source.latest_outputs
        if len(floats) != self.float_count:
            raise ValueError(f"there are {len(floats)} outputs of floats, and their counterpart has {self.float_count}")

        outputs = floats + [tensor for _, tensor in source.latest_integers]
        return [outputs[tensor.index] for tensor in self.signature.outputs]

    def _copy_inputs_back(self, call: libsecant.Call) -> None:
        """Lets the checker see whether the function wrote to an input with a gradient, which it had only a copy of."""
        if not call.checks_writes:
            return

        for k, tensor in enumerate(self.signature.inputs):
            if tensor.operand.has_gradient:
                tensor.view(call.in_[k])[...] = to_array(self.subject.latest_inputs[tensor.index])
