"""Serves the library's calls of a kernel and of its reference."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from .. import _library as libsecant
from .._arrays import Array, array_on, to_array
from .._faults import CallError, DeclinedError, DeviceFault, described
from .._reference import CannotImitateError, Reference, require_wider
from . import calls
from .calls import MisfitError
from .subjects import SweptSubject


def served(run_pass: Callable[[libsecant.Call], None]) -> Callable[[libsecant.Call], int]:
    """Returns a function that runs a pass, and gives the library its status."""

    def serve(call: libsecant.Call) -> int:
        try:
            run_pass(call)
        except CannotImitateError:
            return libsecant.UNSUPPORTED
        except (CallError, DeviceFault) as error:
            return error.tell(call)
        return libsecant.SUCCESS

    return serve


def declining(run: Callable[..., Any], *arguments: Any) -> Any:
    """Calls the user's code. An exception hides nothing, so it only means that the case is not supported."""
    try:
        return run(*arguments)
    except (CannotImitateError, CallError):
        raise
    except Exception as error:
        raise DeclinedError(f"raised {described(error)}") from error


def _have_same_bits(first: Array, second: Array) -> bool:
    return first.tobytes() == second.tobytes()


class SweptKernel:
    """The four passes. The function works on copies, and what it writes to those is copied back for the library."""

    def __init__(self, subject: SweptSubject, reference: Reference | None, dtype: str) -> None:
        self.subject = subject
        self.problem = subject.problem
        self.reference = reference
        self.dtype = dtype

        self.defined_shapes: set[tuple[int, ...]] = set()

        # Of the latest forward pass, if the library looks for stray writes: each output, and what it held.
        self.outputs: list[tuple[Any, Array]] = []

    def forward(self, call: libsecant.Call) -> None:
        subject = self.subject
        subject.sizes = calls.sizes_of(call)
        subject.arena.start(call.fill)
        if self.problem.is_inferred:
            self._require_defined_shape(call)

        declining(subject.forward, calls.input_arrays(call))
        if call.checks_writes:
            subject.arena.check_canaries()
            self._copy_inputs_back(call)

        arrays = calls.output_arrays(call)
        outputs = self._outputs_for(arrays)
        for output, array, name in zip(outputs, arrays, self.problem.output_names):
            calls.store(output, array, name)
        self.outputs = [(output, to_array(output).copy()) for output in outputs if call.checks_writes]

    def _outputs_for(self, arrays: list[Array]) -> list[Any]:
        try:
            return calls.matched_outputs(self.subject, arrays, self.problem.output_names)
        except MisfitError as error:
            if self.problem.is_inferred and self.reference is None:
                raise DeclinedError(f"{error} from the example") from error
            raise

    def _require_defined_shape(self, call: libsecant.Call) -> None:
        """Declines a shape that the reference does not take, before a kernel with no checks of its own meets it."""
        shape = tuple(self.subject.sizes.dims.values())
        if self.reference is None or shape in self.defined_shapes:
            return

        try:
            declining(self.reference.forward, calls.input_arrays(call))
            calls.matched_outputs(self.reference, calls.output_arrays(call), self.problem.output_names)
        except CallError as error:
            raise DeclinedError(f"was not called, as the reference {error}") from error
        self.defined_shapes.add(shape)

    def backward(self, call: libsecant.Call) -> None:
        subject = self.subject
        arrays = calls.upstream_arrays(call, len(subject.latest_outputs))
        upstream = [
            None if array is None else subject.arena.lend(f"upstream gradient {k}", array, output)
            for k, (array, output) in enumerate(zip(arrays, subject.latest_outputs))
        ]

        gradients = declining(subject.backward, upstream)
        if call.checks_writes:
            subject.arena.check_canaries()
            self._copy_inputs_back(call)
            self._copy_outputs_back(call)
            for array, tensor in zip(arrays, upstream):
                if array is not None:
                    array[...] = to_array(tensor)

        for k, gradient in enumerate(gradients):
            if call.din[k].data:
                self._store_gradient(gradient, array_on(call.din[k]), f"the gradient of {subject.input_names[k]}")

    def _store_gradient(self, gradient: Any, array: Array, name: str) -> None:
        if gradient is None:
            array[...] = 0
            return

        calls.require_shape(gradient, array, name)
        calls.store(gradient, array, name)

    def _copy_inputs_back(self, call: libsecant.Call) -> None:
        for k, (array, tensor) in enumerate(zip(calls.input_arrays(call), self.subject.latest_inputs)):
            is_there = tuple(tensor.shape) == array.shape and self.subject.has_layouts
            if is_there and k not in self.problem.updated_in_place:
                array[...] = to_array(tensor)

    def _copy_outputs_back(self, call: libsecant.Call) -> None:
        """An output that backward has left alone stays as the library has it, which may have mended it."""
        for (output, held), array, name in zip(self.outputs, calls.output_arrays(call), self.problem.output_names):
            if not _have_same_bits(to_array(output), held):
                calls.store(output, array, name)

    def reference_forward(self, call: libsecant.Call) -> None:
        assert self.reference is not None
        self.subject.sizes = calls.sizes_of(call)
        declining(self.reference.forward, calls.input_arrays(call), call.rounding.contents if call.rounding else None)

        arrays = calls.output_arrays(call)
        try:
            outputs = calls.matched_outputs(self.reference, arrays, self.problem.output_names)
        except MisfitError as error:
            raise DeclinedError(str(error)) from error

        for output, array in zip(outputs, arrays):
            require_wider(output, self.dtype)
            calls.store_expected(output, array)

    def reference_backward(self, call: libsecant.Call) -> None:
        assert self.reference is not None
        upstream = calls.upstream_arrays(call, len(self.reference.latest_outputs))

        for k, gradient in enumerate(declining(self.reference.backward, upstream)):
            if call.din[k].data:
                calls.store_expected(np.zeros(()) if gradient is None else gradient, array_on(call.din[k]))
