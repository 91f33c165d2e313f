"""Writes small files of each format, and reads real ones with their own libraries. Each writer returns its path."""

import io
import json
import struct
import zipfile
from pathlib import Path

from harness import need, report, results


def h5(path, attrs=None, **tensors):
    """Writes an HDF5 file with a dataset for each keyword, and with `attrs` as the attributes of its root."""
    with need("h5py").File(path, "w") as file:
        file.attrs.update(attrs or {})
        for name, value in tensors.items():
            file[name] = value
    return path


def safetensors(path, header, payload=b""):
    """Writes a safetensors file with any header, valid or not."""
    text = json.dumps(header).encode()
    Path(path).write_bytes(struct.pack("<Q", len(text)) + text + payload)
    return path


def raw_safetensors(path, dtype, shape, payload, name="x"):
    """Writes a safetensors file of one tensor, whose bytes need not fit its dtype and shape."""
    description = {"dtype": dtype, "shape": shape, "data_offsets": [0, len(payload)]}
    return safetensors(path, {name: description}, payload)


def raw_npy(path, descr, shape, padding=0):
    """Writes an npy file that claims any type and shape, and has four bytes of data. `padding` lengthens its header."""
    header = f"{{'descr': '{descr}', 'fortran_order': False, 'shape': {shape}}}".encode() + b" " * padding
    Path(path).write_bytes(b"\x93NUMPY\2\0" + struct.pack("<I", len(header)) + header + bytes(4))
    return path


def write_gguf(path, tensors, most_in_a_file=0, **metadata):
    """Writes a GGUF file of a Llama. Each tensor is an array and its type, which is None unless it is of blocks."""
    gguf = need("gguf")
    writer = gguf.GGUFWriter(path, "llama", split_max_tensors=most_in_a_file)
    for key, value in metadata.items():
        writer.add_key_value(key, value, gguf.GGUFValueType.get_type(value))
    for name, (values, kind) in tensors.items():
        writer.add_tensor(name, values, raw_dtype=kind)

    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def read_hdf5(source):
    """Returns the numeric datasets that h5py can read from a path or an open file, by name."""
    h5py = need("h5py")
    tensors = {}

    def visit(name, item):
        if not isinstance(item, h5py.Dataset) or item.external:
            return
        try:
            if item.dtype.base.kind in "biufc":
                tensors[name] = item[()]
        except (OSError, TypeError):
            pass  # h5py lacks its filter or its type

    with h5py.File(source) as file:
        file.visititems(visit)
    return tensors


def read(path):
    """Returns the numeric tensors of a file, by the names that Secant gives them."""
    numpy = need("numpy")
    if path.suffix == ".safetensors":
        return need("safetensors.numpy").load_file(path)
    if path.suffix == ".keras":
        return read_hdf5(io.BytesIO(zipfile.ZipFile(path).read("model.weights.h5")))
    if path.suffix == ".npy":
        return {"array": numpy.load(path)}
    if path.suffix == ".npz":
        return dict(numpy.load(path))
    return read_hdf5(path)


def assert_statistics(result, array):
    """Asserts that a result of `secant ls` has NumPy's statistics of an array, or of its magnitudes if complex."""
    numpy = need("numpy")
    array = numpy.asarray(array)
    values = abs(array.astype("c16")) if array.dtype.kind == "c" else array.astype("f8")
    assert result["shape"] == list(array.shape), result

    masks = {
        "nan": numpy.isnan(values),
        "posinf": numpy.isposinf(values),
        "neginf": numpy.isneginf(values),
        "zeros": values == 0,
    }
    for key, mask in masks.items():
        assert result[key] == mask.sum(), (key, result)

    finite = values[numpy.isfinite(values)]
    for key in ("min", "max", "mean", "std"):
        if finite.size:
            expected = getattr(finite, key)()
            assert abs(result[key] - expected) <= 1e-12 * abs(finite).max(), (key, result)
        else:
            assert result[key] == "nan"


def as_array(tensor):
    """Returns the values of an array or of PyTorch's tensor. Floats that NumPy lacks become float32."""
    if not hasattr(tensor, "detach"):
        return tensor

    tensor = tensor.detach().resolve_conj().resolve_neg()
    is_narrow = tensor.is_floating_point() and tensor.element_size() < 4
    return (tensor.float() if is_narrow else tensor).numpy()


def assert_holds(path, tensors):
    """Asserts that a checkpoint has these tensors and no others, with exactly their shapes and values."""
    numpy = need("numpy")
    numpy.savez("expected.npz", **{name: as_array(tensor).copy() for name, tensor in tensors.items()})
    assert set(results("diff", path, "expected.npz", "--nan-equal")) == set(tensors)


def attributes_of(path):
    """Returns the texts of all attributes, by names such as "group@key"."""
    listed = report("ls", path, "--attrs", "--quick")["results"]
    return {result["name"]: result["value"] for result in listed if "value" in result}
