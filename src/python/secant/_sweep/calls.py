"""Reading the tensors and sizes of the library's calls, and writing results into them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import _library as libsecant
from .._arrays import HELD_AS_BITS, Array, array_on, converted, dtype_name, holds_floats, to_array, to_float64
from .._faults import CallError
from .._reference import Reference
from .._subject import Subject
from .problem import Sizes


class MisfitError(CallError):
    """What a function returned does not have the number, the shapes or the dtypes that the signature gives."""


def input_arrays(call: libsecant.Call) -> list[Array]:
    return [array_on(call.in_[k]) for k in range(call.inputs)]


def output_arrays(call: libsecant.Call) -> list[Array]:
    return [array_on(call.out[k]) for k in range(call.outputs)]


def upstream_arrays(call: libsecant.Call, float_count: int) -> list[Array | None]:
    """Returns the upstream gradient of each of so many outputs of floats, or None where the call has none."""
    douts = [call.dout[k] for k, output in enumerate(output_arrays(call)) if holds_floats(output)]
    arrays = [array_on(dout) if dout.data else None for dout in douts]
    return arrays + [None] * (float_count - len(arrays))


def sizes_of(call: libsecant.Call) -> Sizes:
    return Sizes(
        dims={libsecant.decoded(dim.name): int(dim.value) for dim in call.dim[: call.dims]},
        attributes={
            libsecant.decoded(attribute.name): attribute.value for attribute in call.attribute[: call.attributes]
        },
    )


def matched_outputs(source: Subject | Reference, arrays: Sequence[Array], names: Sequence[str]) -> list[Any]:
    """Returns a latest output for each array. Floats and integers each come in their own order."""
    floats = iter(source.latest_outputs)
    integers = (tensor for _, tensor in source.latest_integers)

    outputs = []
    for array, name in zip(arrays, names):
        output = next(floats if holds_floats(array) else integers, None)
        if output is None:
            raise MisfitError(f"returned no tensor of {'floats' if holds_floats(array) else 'integers'} for {name}")
        require_shape(output, array, name)
        outputs.append(output)
    return outputs


def require_shape(tensor: Any, array: Array, name: str) -> None:
    if tuple(tensor.shape) != array.shape:
        raise MisfitError(f"gave {name} the shape {list(tensor.shape)}, where {list(array.shape)} was expected")


def store(tensor: Any, array: Array, name: str) -> None:
    """Writes a function's result into an array. A wider dtype is rounded, and a narrower one is a fault."""
    values = to_array(tensor)
    if not holds_floats(array):
        limits = np.iinfo(array.dtype if array.dtype != bool else np.uint8)
        array[...] = values if values.dtype == array.dtype else np.clip(values.astype(np.int64), limits.min, limits.max)
        return

    expected = HELD_AS_BITS.get(array.dtype, array.dtype.name)
    if values.dtype != array.dtype and values.itemsize <= array.itemsize:
        raise MisfitError(f"gave {name} the dtype {dtype_name(tensor)}, where {expected} was expected")
    array[...] = values if values.dtype == array.dtype else to_array(converted(tensor, expected))


def store_expected(tensor: Any, array: Array) -> None:
    """Writes a reference's result into an array of float64 or of integers."""
    values = to_array(tensor)
    array[...] = to_float64(values) if holds_floats(values) else values
