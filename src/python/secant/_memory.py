"""The memory that a function under test works on.

The library's own buffers end at pages that fault, which would take the interpreter down. So the function gets copies,
with the same strides and alignment, between wide bands of canaries.
"""

from __future__ import annotations

import contextlib
import functools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from ._arrays import Array, holds_floats, is_complex, is_jax, is_torch, numpy_dtype, to_tensor, torch_dtype
from ._faults import OverrunError
from ._library import Fill

# In bytes. A kernel that takes one tensor's strides for another's can reach three times past its size.
ALIGNMENT = 64
BAND_BEFORE = 4096
LEAST_BAND_AFTER = 32768
MOST_BAND_FOR_STRIDES = 1 << 22
SIZES_FOR_STRIDES = 3

# Bytes that memory is filled with. They are the library's.
NAN_BYTE = 0xFF
READ_CANARY = 0x3D
WRITE_CANARY = 0x3C
INTEGER_FILL_BYTE = 0x80


class Buffer:
    """The bytes of one tensor, and the canaries around and between its elements. Strides count elements."""

    def __init__(self, shape: Sequence[int], strides: Sequence[int], itemsize: int, misalignment: int = 0) -> None:
        self.shape = tuple(shape)
        self.strides = tuple(strides)
        self.itemsize = itemsize
        self.misalignment = misalignment  # bytes from a boundary of ALIGNMENT to the first element
        self.name = ""
        self.canary = 0

        packed_size = itemsize * math.prod(shape)
        self.start = BAND_BEFORE + misalignment
        self.end = self.start + itemsize * (1 + sum(stride * (size - 1) for stride, size in zip(strides, shape)))
        band_after = LEAST_BAND_AFTER + min(SIZES_FOR_STRIDES * packed_size, MOST_BAND_FOR_STRIDES)

        memory = np.empty(max(self.end, self.start + packed_size) + band_after + ALIGNMENT, np.uint8)
        self.bytes = memory[-memory.ctypes.data % ALIGNMENT :]

        # Brings `bytes` up to date, if the tensor lives on a device.
        self.fetch: Callable[[], object] = lambda: None

    def storage_address(self) -> int:
        """Returns the address at which a tensor's storage on this buffer begins."""
        return int(self.bytes.ctypes.data) + BAND_BEFORE

    def storage_size(self) -> int:
        """Returns the bytes of that storage."""
        return self.end - BAND_BEFORE

    def elements(self, dtype: np.dtype[Any]) -> Array:
        """Returns an array on the elements."""
        return np.ndarray(self.shape, dtype, self.bytes, self.start, [step * self.itemsize for step in self.strides])

    def fill(self, canary: int, element_byte: int | None = None) -> None:
        """Sets every byte to a canary, and then those of the elements to another, if one is given."""
        self.canary = canary
        self.bytes.fill(canary)
        if element_byte is not None:
            self._element_bytes(self.bytes)[...] = element_byte

    def _element_bytes(self, memory: Array) -> Array:
        strides = [step * self.itemsize for step in self.strides]
        return np.ndarray((*self.shape, self.itemsize), np.uint8, memory, self.start, [*strides, 1])

    def find_stray_write(self) -> str | None:
        """Returns where the first changed canary lies, as "3 elements past the end of", or None."""
        self.fetch()
        is_changed = self.bytes != self.canary
        if self.end - self.start == self.itemsize * math.prod(self.shape) and 0 not in self.strides:
            is_changed[self.start : self.end] = False
        else:
            self._element_bytes(is_changed)[...] = 0
        if not is_changed.any():
            return None

        offset = int(is_changed.argmax())
        if self.start <= offset < self.end:
            return "between the strided elements of"

        is_before = offset < self.start
        distance = ((self.start - 1 - offset) if is_before else (offset - self.end)) // self.itemsize + 1
        return f"{distance} element{'s' * (distance != 1)} {'before the start' if is_before else 'past the end'} of"


class Arena:
    """The buffers of one forward pass, and of the backward pass that follows it."""

    def __init__(self) -> None:
        self.fill = Fill.NAN
        self.buffers: list[Buffer] = []
        self.has_seen_16_bits = False  # among the results of PyTorch's operations

        # An argument keeps its address from call to call, so that a cache that goes by addresses shows.
        self._of_argument: dict[str, Buffer] = {}

    def start(self, fill: int) -> None:
        """Forgets the buffers of earlier calls."""
        self.fill = Fill(fill)
        self.buffers = []

    def lend(self, name: str, values: Array, template: Any) -> Any:
        """Returns a tensor of the template's framework, with the values, strides and alignment of an array."""
        if is_jax(template) or is_complex(template):
            return to_tensor(values, template)

        buffer = self._buffer_like(name, values)

        # An index that is read by mistake must not lead far astray.
        finite_canary = READ_CANARY if holds_floats(values) else 0
        buffer.fill(finite_canary if self.fill == Fill.ZEROS else NAN_BYTE)
        buffer.elements(values.dtype)[...] = values
        self.buffers.append(buffer)

        if not is_torch(template):
            return buffer.elements(numpy_dtype(values))

        from ._torch_memory import tensor_on

        return tensor_on(buffer, torch_dtype(values), template.device)

    def _buffer_like(self, name: str, values: Array) -> Buffer:
        strides = tuple(stride // values.itemsize for stride in values.strides)
        geometry = (values.shape, strides, values.itemsize, values.ctypes.data % ALIGNMENT)

        buffer = self._of_argument.get(name)
        if buffer is None or (buffer.shape, buffer.strides, buffer.itemsize, buffer.misalignment) != geometry:
            buffer = Buffer(*geometry)
            buffer.name = name
            self._of_argument[name] = buffer
        return buffer

    def allocate(
        self, maker: str, shape: Sequence[int], strides: Sequence[int], itemsize: int, is_float: bool
    ) -> Buffer:
        """Returns a buffer for a tensor that the function has asked for. It holds NaN or zeros, as `fill` says."""
        buffer = Buffer(shape, strides, itemsize)
        buffer.name = f"a tensor of the shape {list(shape)} from {maker}"

        poison = NAN_BYTE if is_float else INTEGER_FILL_BYTE
        buffer.fill(WRITE_CANARY if self.fill == Fill.ZEROS else NAN_BYTE, poison if self.fill == Fill.NAN else 0)
        self.buffers.append(buffer)
        return buffer

    def wants_ones(self, holds_truth_values: bool) -> bool:
        """Returns whether the caller is to fill a new tensor with ones. No other byte is a valid truth value."""
        return self.fill == Fill.ONES or (holds_truth_values and self.fill == Fill.NAN)

    def check_canaries(self) -> None:
        """Raises OverrunError if the function has written outside a tensor."""
        for buffer in self.buffers:
            place = buffer.find_stray_write()
            if place:
                raise OverrunError(f"wrote {place} {buffer.name}")


@contextlib.contextmanager
def poisoning_numpy(arena: Arena) -> Iterator[None]:
    """Fills what numpy.empty and numpy.empty_like return, so that an element which is never written shows."""

    def poisoned(make: Callable[..., Array], *args: Any, **kwargs: Any) -> Array:
        array = make(*args, **kwargs)
        if arena.wants_ones(array.dtype == bool) and array.dtype.kind in "biufc":
            array.fill(1)
        elif array.dtype.kind in "biufc" and array.flags.forc:
            poison = NAN_BYTE if array.dtype.kind in "fc" else INTEGER_FILL_BYTE
            array.ravel("K").view(np.uint8).fill(poison if arena.fill == Fill.NAN else 0)
        return array

    makers: dict[str, Callable[..., Array]] = {"empty": np.empty, "empty_like": np.empty_like}
    vars(np).update({name: functools.partial(poisoned, make) for name, make in makers.items()})
    try:
        yield
    finally:
        vars(np).update(makers)
