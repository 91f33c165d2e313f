"""Writing small files of each format, and reading real ones with their own libraries."""

import io
import json
import struct
import zipfile
from pathlib import Path

from harness import need


def h5(path, attrs=None, **tensors):
    with need("h5py").File(path, "w") as file:
        file.attrs.update(attrs or {})
        for name, value in tensors.items():
            file[name] = value
    return path


def safetensors(path, header, payload=b""):
    text = json.dumps(header).encode()
    Path(path).write_bytes(struct.pack("<Q", len(text)) + text + payload)
    return path


def raw_safetensors(path, dtype, shape, payload, name="x"):
    return safetensors(path, {name: {"dtype": dtype, "shape": shape, "data_offsets": [0, len(payload)]}}, payload)


def raw_npy(path, descr, shape, padding=0):
    header = f"{{'descr': '{descr}', 'fortran_order': False, 'shape': {shape}}}".encode() + b" " * padding
    Path(path).write_bytes(b"\x93NUMPY\2\0" + struct.pack("<I", len(header)) + header + bytes(4))
    return path


def read_hdf5(source):
    h5py, found = need("h5py"), {}

    def visit(name, item):
        if isinstance(item, h5py.Dataset) and not item.external:
            try:
                if item.dtype.base.kind in "biufc":
                    found[name] = item[()]
            except (OSError, TypeError):
                pass  # h5py cannot read it either

    with h5py.File(source) as file:
        file.visititems(visit)
    return found


def read(path):
    """The numeric tensors of a file, by the names that Secant gives them."""
    numpy = need("numpy")
    if path.suffix == ".safetensors":
        return need("safetensors.numpy").load_file(path)
    if path.suffix == ".keras":
        return read_hdf5(io.BytesIO(zipfile.ZipFile(path).read("model.weights.h5")))
    if path.suffix in (".npy", ".npz"):
        return {"array": numpy.load(path)} if path.suffix == ".npy" else dict(numpy.load(path))
    return read_hdf5(path)


def assert_statistics(result, array):
    numpy = need("numpy")
    array = numpy.asarray(array)
    values = abs(array.astype("c16")) if array.dtype.kind == "c" else array.astype("f8")
    finite = values[numpy.isfinite(values)]
    assert result["shape"] == list(array.shape), result
    counts = [numpy.isnan(values), numpy.isposinf(values), numpy.isneginf(values), values == 0]
    assert [result[key] for key in ("nan", "posinf", "neginf", "zeros")] == [count.sum() for count in counts], result
    for key in ("min", "max", "mean", "std"):
        if finite.size:
            assert abs(result[key] - getattr(finite, key)()) <= 1e-12 * abs(finite).max(), (key, result)
        else:
            assert result[key] == "nan"
