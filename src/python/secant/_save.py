"""Writing tensors for the command to read."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import Any

import numpy as np

from ._arrays import is_tensor, to_array, type_name

TYPES = {"bfloat16": "BF16", "bool": "BOOL", "complex64": "C64"}
TYPES |= {f"float{bits}": f"F{bits}" for bits in (16, 32, 64)}
TYPES |= {f"{sign}int{bits}": f"{sign.upper() or 'I'}{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)}


def _flatten(tensors: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat = {}
    for name, value in tensors.items():
        flat.update(_flatten(value, f"{prefix}{name}/") if isinstance(value, dict) else {f"{prefix}{name}": value})
    return flat


def save(path: str | os.PathLike[str], /, **tensors: Any) -> None:
    """Replaces `path` with a safetensors file. A dict is a group, so `grad={"x": dx}` gives grad/x."""
    header, blocks, size = {}, [], 0
    for name, given in _flatten(tensors).items():
        value = given if is_tensor(given) else np.asarray(given)
        if type_name(value) not in TYPES:
            raise TypeError(f"{name} is {'None' if given is None else type_name(value)}, which cannot be saved")
        array = to_array(value)
        blocks.append(array.astype(array.dtype.newbyteorder("<"), order="C", copy=False))
        header[name] = {
            "dtype": TYPES[type_name(value)],
            "shape": list(value.shape),
            "data_offsets": [size, size + array.nbytes],
        }
        size += array.nbytes
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    target = Path(path).resolve()
    partial = target.with_name(f".{target.name}.{os.getpid()}")
    try:
        with partial.open("wb") as file:
            file.write(len(text).to_bytes(8, "little") + text)
            for block in blocks:
                block.tofile(file)
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)
