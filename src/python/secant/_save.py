"""secant.save, which writes tensors for the command to read.

A safetensors file holds the length of its header, the header in JSON, and then the values of each tensor. All numbers
are little-endian.
"""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import Any

import numpy as np

from ._arrays import Array, dtype_name, is_tensor, to_array

SAFETENSORS_DTYPES = {
    "bool": "BOOL",
    "int8": "I8",
    "int16": "I16",
    "int32": "I32",
    "int64": "I64",
    "uint8": "U8",
    "uint16": "U16",
    "uint32": "U32",
    "uint64": "U64",
    "bfloat16": "BF16",
    "float8_e4m3fn": "F8_E4M3",
    "float8_e5m2": "F8_E5M2",
    "float16": "F16",
    "float32": "F32",
    "float64": "F64",
    "complex64": "C64",
}

HEADER_LENGTH_BYTES = 8
DATA_ALIGNMENT = 8  # bytes; the header is padded with spaces to a multiple of this


def _flatten(group: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """Returns the values in nested dicts by their paths, such as "grad/x"."""
    flat = {}
    for name, value in group.items():
        if isinstance(value, dict):
            flat.update(_flatten(value, f"{prefix}{name}/"))
        else:
            flat[f"{prefix}{name}"] = value
    return flat


def _as_tensor(name: str, value: Any) -> Any:
    """Returns a tensor, a number or a list as a tensor, or raises TypeError if the format cannot hold it."""
    if value is None:
        raise TypeError(f"{name} is None, which cannot be saved")

    tensor = value if is_tensor(value) else np.asarray(value)
    if dtype_name(tensor) not in SAFETENSORS_DTYPES:
        raise TypeError(f"{name} is {dtype_name(tensor)}, which cannot be saved")
    return tensor


def _encode(values: dict[str, Any]) -> tuple[bytes, list[Array]]:
    """Returns a file's header, and the arrays that follow it."""
    entries = {}
    arrays = []
    offset = 0
    for name, value in values.items():
        tensor = _as_tensor(name, value)
        array = to_array(tensor)
        arrays.append(array.astype(array.dtype.newbyteorder("<"), order="C", copy=False))
        entries[name] = {
            "dtype": SAFETENSORS_DTYPES[dtype_name(tensor)],
            "shape": list(tensor.shape),
            "data_offsets": [offset, offset + array.nbytes],
        }
        offset += array.nbytes

    header = json.dumps(entries).encode()
    padding = b" " * (-len(header) % DATA_ALIGNMENT)
    return header + padding, arrays


def save(path: str | os.PathLike[str], /, **tensors: Any) -> None:
    """Replaces `path` with a safetensors file. A dict is a group, so `grad={"x": dx}` writes grad/x."""
    header, arrays = _encode(_flatten(tensors))

    # The file gets its name only when it is complete, so that nothing ever reads half of it.
    target = Path(path).resolve()
    temporary = target.with_name(f".{target.name}.{os.getpid()}")
    try:
        with temporary.open("wb") as file:
            file.write(len(header).to_bytes(HEADER_LENGTH_BYTES, "little"))
            file.write(header)
            for array in arrays:
                array.tofile(file)
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)
