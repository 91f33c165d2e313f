"""The tensors of a subject that libsecant sees in one check, and their description in its terms."""

from __future__ import annotations

import math
from typing import Any

from . import _library as libsecant
from ._arrays import Array, array_on, fits_int32, secant_dtype, to_array, to_int32
from ._subject import Operand


class SignatureTensor:
    """An input or an output of the signature. `index` is its place among the subject's inputs, or among its outputs."""

    def __init__(self, operand: Operand, index: int) -> None:
        self.operand = operand
        self.index = index
        self.dtype = secant_dtype(operand.tensor) or "i32"
        self.has_long_integers = self.dtype == "i32" and not fits_int32(operand.tensor)
        self.shape: tuple[int, ...] = self.array_of(operand.tensor).shape

    def array_of(self, tensor: Any) -> Array:
        """Returns the values of this tensor or of a counterpart, as the library takes them."""
        if self.dtype == "i32":
            return to_int32(tensor, in_halves=self.has_long_integers)
        return to_array(tensor)

    def declared_shape(self) -> tuple[int, ...]:
        """Returns the shape that the library is told, which is a vector's if there are too many axes."""
        if len(self.shape) > libsecant.MAX_RANK:
            return (math.prod(self.shape),)
        return self.shape

    def declaration(self, position: int) -> str:
        """Returns this tensor's part of the signature, such as "t0[8,16]:f32".

        A signature cannot hold every name that Python can, so the real names go in secant_options.names.
        """
        sizes = ",".join(str(size) for size in self.declared_shape())
        suffix = "" if self.operand.has_gradient or self.dtype == "i32" else ":const"
        return f"t{position}[{sizes}]:{self.dtype}{suffix}"

    def describe(self, values: Array) -> libsecant.Tensor:
        """Returns a secant_tensor on a contiguous array of this tensor's values."""
        shape = self.declared_shape()
        dtype = libsecant.TENSOR_DTYPES[self.dtype]
        tensor = libsecant.Tensor(data=values.ctypes.data, dtype=dtype, rank=len(shape))
        tensor.shape[: len(shape)] = shape
        return tensor

    def view(self, buffer: libsecant.Tensor) -> Array:
        """Returns an array on the library's buffer for this tensor or its gradient."""
        array = array_on(buffer)
        return array if array.shape == self.shape else array.reshape(self.shape)

    def takes_any_strides(self) -> bool:
        """Returns whether the library's strides are those of the user's tensor, which has the same axes."""
        return self.declared_shape() == tuple(self.operand.tensor.shape)


class Signature:
    """The tensors of one check. A "position" counts the inputs and then the outputs, as in libsecant."""

    def __init__(self, inputs: list[SignatureTensor], outputs: list[SignatureTensor]) -> None:
        self.inputs = inputs
        self.outputs = outputs
        self.tensors = inputs + outputs

        # The kernel's dtype is the least precise among its tensors.
        dtypes = [tensor.dtype for tensor in self.tensors if tensor.dtype in libsecant.DTYPES]
        self.dtype = max(dtypes, key=libsecant.DTYPES.__getitem__, default="f32")

    def text(self) -> str:
        """Returns the signature in the grammar of secant-kernel(3)."""
        declarations = [tensor.declaration(position) for position, tensor in enumerate(self.tensors)]
        inputs = ", ".join(declarations[: len(self.inputs)])
        outputs = ", ".join(declarations[len(self.inputs) :])
        return f"{inputs} -> {outputs}"

    def names(self) -> list[str]:
        """Returns the name that the user knows each tensor by, in order of position."""
        return [tensor.operand.name for tensor in self.tensors]
