"""Writes small files as PyTorch and llama.cpp do, with neither of them, for the fuzz targets to start from."""

import io
import pickle
import struct
import zipfile

LEGACY_MAGIC = 0x1950A86A20F9469CFC6C
LEGACY_VERSION = 1001
STORAGE = struct.pack("<12f", *range(12))


def plain(value):
    """Returns the opcodes that push a plain value. Bytes are taken for opcodes already."""
    return value if isinstance(value, bytes) else pickle.dumps(value, 2)[2:-1]


def named(name):
    module, _, member = name.rpartition(".")
    return pickle.GLOBAL + f"{module}\n{member}\n".encode()


def as_tuple(*items):
    return pickle.MARK + b"".join(map(plain, items)) + pickle.TUPLE


def as_dict(*pairs):
    return pickle.EMPTY_DICT + pickle.MARK + b"".join(plain(item) for pair in pairs for item in pair) + pickle.SETITEMS


def call(name, *arguments):
    return named(name) + as_tuple(*arguments) + pickle.REDUCE


def instance(name, **attributes):
    return named(name) + pickle.EMPTY_TUPLE + pickle.NEWOBJ + as_dict(*attributes.items()) + pickle.BUILD


def whole(opcodes):
    return pickle.PROTO + b"\2" + opcodes + pickle.STOP


def tensor(offset, shape, strides):
    storage = as_tuple("storage", named("torch.FloatStorage"), "0", "cpu", 12, None) + pickle.BINPERSID
    return call("torch._utils._rebuild_tensor_v2", storage, offset, shape, strides, False, {})


def array():
    dtype = call("numpy.dtype", "i2", False, True) + plain((3, "<", None, None, None, -1, -1, 0)) + pickle.BUILD
    empty = call("numpy.core.multiarray._reconstruct", named("numpy.ndarray"), (0,), "b")
    return empty + as_tuple(1, (2,), dtype, False, call("_codecs.encode", "a\xffcd", "latin1")) + pickle.BUILD


def checkpoint():
    model = call("collections.OrderedDict") + plain("w") + tensor(1, (2, 3), (1, 2)) + pickle.SETITEM
    holder = instance("some.Class", weight=call("torch._utils._rebuild_parameter", tensor(0, (12,), (1,)), True, {}))
    return whole(as_dict(("model", model), (5, holder), ("array", array()), ("rest", [1.5, 1 << 70, "é", {2}])))


def zipped(content, compression=zipfile.ZIP_STORED):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", compression) as archive:
        archive.writestr(zipfile.ZipInfo("a/data.pkl"), content, compression)
        archive.writestr(zipfile.ZipInfo("a/data/0"), STORAGE, compression)
    return file.getvalue()


def legacy():
    preamble = b"".join(pickle.dumps(value, 2) for value in (LEGACY_MAGIC, LEGACY_VERSION, {"little_endian": True}))
    return preamble + checkpoint() + pickle.dumps(["0"], 2) + struct.pack("<q", 12) + STORAGE


def distributed():
    """Returns the metadata of a tensor in two equal chunks, followed by the archive of that chunk."""
    start = 1500
    archive = zipped(whole(tensor(0, (2, 3), (3, 1))))
    offsets = [call("torch.Size", (row, 0)) for row in (0, 2)]

    chunks = [instance("m.ChunkStorageMetadata", offsets=first, sizes=call("torch.Size", (2, 3))) for first in offsets]
    description = instance(
        "m.TensorStorageMetadata",
        properties=instance("m.TensorProperties", dtype=named("torch.float32")),
        size=call("torch.Size", (4, 3)),
        chunks=as_tuple(*chunks),
    )

    place = instance("m.StorageInfo", relative_path="shard", offset=start, length=len(archive))
    metadata = instance(
        "m.Metadata",
        state_dict_metadata=as_dict(("a.b", description)),
        planner_data={"a.b": ("a", "b")},
        storage_data=as_dict(*[(instance("m.MetadataIndex", fqn="a.b", offset=first), place) for first in offsets]),
    )
    return whole(metadata).ljust(start) + archive


def gguf(type_number):
    """Returns a file with a list of strings, a number, and one tensor of 256 elements."""

    def text(word):
        return struct.pack("<Q", len(word)) + word.encode()

    header = b"GGUF" + struct.pack("<IQQ", 3, 1, 2)
    header += text("words") + struct.pack("<IIQ", 9, 8, 2) + text("a") + text("bc")
    header += text("general.alignment") + struct.pack("<II", 4, 8)
    header += text("x") + struct.pack("<IQQIQ", 2, 256, 1, type_number, 0)
    return header + bytes(range(256)) * 3
