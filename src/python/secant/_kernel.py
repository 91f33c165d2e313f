"""A subject as a kernel that libsecant can call. No exception may cross the library, so each is kept for later."""

from __future__ import annotations

import contextlib
import ctypes
import re
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from types import FrameType
from typing import Any

import numpy as np

from . import _library as c
from ._arrays import STORAGE, Array, float_type, like, to_array, widened
from ._subjects import Slot, Subject

# The checker looks for writes to the inputs in its first calls.
WATCHED_CALLS = 2


class Reshaped(Exception):
    """The outputs no longer have the shapes that they had at the user's inputs."""


def _shape(array: Array) -> tuple[int, ...]:
    return array.shape if array.ndim <= c.MAX_RANK else (array.size,)


class Kernel:
    """`inputs` and `outputs` are the places, among the subject's, of those that the checker is to see."""

    def __init__(
        self,
        subject: Subject,
        start: list[Array],
        inputs: Sequence[int],
        outputs: dict[int, Slot],
        reference: Callable[..., Any] | None,
    ) -> None:
        self.subject, self.inputs, self.outputs, self.reference = subject, inputs, outputs, reference
        self.start = start
        self.output_count = len(subject.results)
        self.slots = [*(subject.inputs[k] for k in inputs), *outputs.values()]
        self.names: dict[str, str] = {}
        self.error: BaseException | None = None
        self.is_inside = False
        self.calls = 0
        self.views: dict[tuple[int, int, str], Array] = {}
        self.shapes = [to_array(slot.tensor).shape for slot in self.slots]

    def _spec(self, slot: Slot) -> str:
        """A name that the signature's grammar does not allow is replaced, and `names` leads back from it."""
        is_plain = re.fullmatch(r"[A-Za-z_][\w./]*", slot.name, re.ASCII) and len(slot.name) <= c.LONGEST_NAME
        name = slot.name if is_plain and slot.name not in self.names else f"tensor_{len(self.names)}_"
        self.names[name] = slot.name
        shape = ",".join(map(str, _shape(to_array(slot.tensor))))
        return f"{name}[{shape}]:{float_type(slot.tensor)}{'' if slot.has_gradient else ':const'}"

    def _view(self, tensor: c.Tensor, k: int, dtype: str | None = None) -> Array:
        key = (tensor.data, k, dtype or "")
        if key not in self.views:
            kind = np.dtype(STORAGE[dtype or float_type(self.slots[k].tensor) or ""])
            memory = (ctypes.c_char * (kind.itemsize * int(np.prod(self.shapes[k])))).from_address(tensor.data)
            self.views[key] = np.frombuffer(memory, kind).reshape(self.shapes[k])
        return self.views[key]

    def _values(self, call: c.Call, dtype: str | None = None) -> list[Array]:
        values = list(self.start)
        for place, k in enumerate(self.inputs):
            values[k] = self._view(call.inputs[place], place, dtype)
        return values

    def _store(self, tensors: Any, first: int, values: Sequence[Any], dtype: str | None = None) -> None:
        for place, value in enumerate(values):
            if not tensors[place].data:
                continue
            view = self._view(tensors[place], first + place, dtype)
            array = None if value is None else to_array(value)
            if array is not None and (
                array.shape != view.shape or (array.dtype == np.uint16) != (view.dtype == np.uint16)
            ):
                slot = self.slots[first + place]
                raise Reshaped(
                    f"{slot.name} has the shape {view.shape} in {float_type(slot.tensor)}, "
                    f"and its counterpart {array.shape} in {float_type(value)}"
                )
            view[...] = 0 if array is None else array

    def _pick(self, results: list[tuple[str, Any]]) -> list[Any]:
        if len(results) != self.output_count:
            raise Reshaped(f"there are {len(results)} outputs of floats, and their counterpart has {self.output_count}")
        return [results[k][1] for k in self.outputs]

    def _show_writes(self, call: c.Call) -> None:
        self.calls += 1
        if self.calls <= WATCHED_CALLS and self.subject.given:
            given = [self.subject.given[k] if self.subject.inputs[k].has_gradient else None for k in self.inputs]
            for place, tensor in enumerate(given):
                if tensor is not None:
                    self._view(call.inputs[place], place)[...] = to_array(tensor)

    def _forward(self, call: c.Call, values: list[Array]) -> None:
        self._store(call.out, len(self.inputs), self._pick(self.subject.forward(values)))
        self._show_writes(call)

    def _backward(self, call: c.Call, values: list[Array]) -> None:
        upstream: list[Any] = [None] * len(self.subject.results)
        for place, (k, slot) in enumerate(self.outputs.items()):
            if slot.has_gradient:
                upstream[k] = like(self._view(call.dout[place], len(self.inputs) + place), slot.tensor)
        gradients = self.subject.backward(upstream)
        self._store(call.din, 0, [gradients[k] for k in self.inputs])
        self._show_writes(call)

    def _reference(self, call: c.Call, values: list[Array]) -> None:
        assert self.reference is not None
        results = self._pick(self.subject.reference(self.reference, [widened(value) for value in values]))
        if any(float_type(result) != "f64" for result in results):
            raise TypeError("the reference must compute in float64: it is given float64, and returned a narrower type")
        self._store(call.out, len(self.inputs), results, "f64")

    def _is_refusal(self, step: Callable[[c.Call, list[Array]], None], call: c.Call, values: list[Array]) -> bool:
        """Whether a step fails just because the inputs have moved out of the function's domain: it must fail again
        there, and work where they started."""
        if all(np.array_equal(widened(now), widened(then), equal_nan=True) for now, then in zip(values, self.start)):
            return False

        def works(at: list[Array]) -> bool:
            try:
                if step == self._backward:
                    self.subject.forward(at)
                step(call, at)
            except Exception:
                return False
            return True

        return not works(values) and works(self.start)

    def _callback(self, step: Callable[[c.Call, list[Array]], None]) -> Any:
        def serve(call: c.Call) -> int:
            values = self._values(call, "f64" if step == self._reference else None)
            try:
                step(call, values)
            except Exception:
                if not self._is_refusal(step, call, values):
                    raise
                return c.UNSUPPORTED
            return 0

        def guarded(pointer: Any) -> int:
            try:
                self.is_inside = True
                return c.STOP if self.error else serve(pointer.contents)
            except BaseException as error:
                self.is_inside = False
                self.error = error
                return c.STOP
            finally:
                self.is_inside = False

        return c.Function(guarded)

    @contextlib.contextmanager
    def _interrupts(self) -> Iterator[None]:
        """Ctrl-C between two calls would be raised as the next one starts, where nothing could catch it."""
        usual = signal.getsignal(signal.SIGINT)
        if not callable(usual) or threading.current_thread() is not threading.main_thread():
            yield
            return

        def handle(number: int, frame: FrameType | None) -> None:
            try:
                usual(number, frame)
            except BaseException as error:
                if self.is_inside:
                    raise
                self.error = self.error or error

        signal.signal(signal.SIGINT, handle)
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, usual)

    def check(self, seed: int, thorough: bool) -> c.Outcome:
        specs = [self._spec(slot) for slot in self.slots]
        count = len(self.inputs)
        signature = f"{', '.join(specs[:count])} -> {', '.join(specs[count:])}"
        self.dtype = max((float_type(slot.tensor) or "" for slot in self.slots), key=c.DTYPES.__getitem__)
        kernel = c.Kernel(
            signature=signature.encode(), dtype=c.DTYPES[self.dtype], forward=self._callback(self._forward)
        )
        kernel.flags = c.NONDETERMINISTIC | (self.subject.flags if self.dtype == "f32" else 0)
        if any(slot.has_gradient for slot in self.slots[:count]):
            kernel.backward = self._callback(self._backward)
        if self.reference:
            kernel.reference = self._callback(self._reference)
        tensors = (c.Tensor * count)()
        for tensor, k in zip(tensors, self.inputs):
            shape = _shape(self.start[k])
            tensor.data, tensor.rank = self.start[k].ctypes.data, len(shape)
            tensor.dtype = c.DTYPES[float_type(self.subject.inputs[k].tensor) or ""]
            tensor.shape[: len(shape)] = shape
        options, outcome = c.Options(inputs=tensors, input_count=count, thorough=thorough, seed=seed), c.Outcome()
        with self._interrupts(), np.errstate(all="ignore"):
            c.load().secant_check_sized(*(part for s in (kernel, options, outcome) for part in (s, ctypes.sizeof(s))))
        if isinstance(self.error, Reshaped):
            raise ValueError(str(self.error))
        if self.error:
            raise self.error
        return outcome
