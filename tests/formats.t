#!/usr/bin/env python3
"""Every format and type gives the statistics that its own library gives."""

import json
import os
import shutil
from pathlib import Path

from files import assert_holds, assert_statistics, h5, raw_npy, raw_safetensors, read
from harness import data, main, need, refuses, report, results, run

UTF8_MARK = b"\xef\xbb\xbf"


def test_real_files():
    folders = ("caffe", "h5py", "hdfgroup", "keras", "matlab", "npy", "safetensors")
    paths = [path for folder in folders for path in sorted(data(folder).iterdir())]
    paths = [path for path in paths if "objarr" not in path.name]  # a pickle

    compared = 0
    for path in paths:
        needs_missing_filter = path.name == "tfilters.h5"
        listed = results("ls", path, verdict="error" if needs_missing_filter else "pass")
        for name, array in read(path).items():
            assert_statistics(listed[name], array)
            compared += 1

    print(f"# {compared} tensors in {len(paths)} files")
    assert compared > 200


def test_real_pairs():
    keras = data("keras")
    hdfgroup = data("hdfgroup")
    report("diff", hdfgroup / "tfloat16.h5", hdfgroup / "tfloat16_be.h5")

    model_and_weights = [keras / f"simple_lstm_tf_keras_2_{part}.h5" for part in ("model", "weights")]
    assert len(results("diff", *model_and_weights, "--strip", "model_weights", "--ignore", "optimizer_weights")) == 5

    base_and_tuned = [keras / f"textgenrnn_{part}.hdf5" for part in ("weights", "hacker_news")]
    compared = report("diff", *base_and_tuned, verdict="fail")["results"]
    distances = [result["rel_l2"] for result in compared if "rel_l2" in result]
    assert distances == sorted(distances, reverse=True)
    assert 0.06 < distances[-1] < distances[0] < 0.5


def test_real_files_with_parts_that_cannot_be_read():
    hdfgroup = data("hdfgroup")
    listed = results("ls", hdfgroup / "tfilters.h5", verdict="error")
    assert "filter 405" in listed["myfilter"]["message"]
    assert listed["external"]["verdict"] == "skip"

    compared = results("diff", hdfgroup / "h5diff_dset1.h5", hdfgroup / "h5diff_dset2.h5", verdict="fail")
    assert compared["refreg"]["verdict"] == "fail"  # references to regions

    refuses("pickle", "ls", data("npy/py3-objarr.npy"))


def as_type(values, type_code):
    """Makes real values into an array of one of NumPy's types, within that type's range."""
    if "c" in type_code:
        return (abs(values) + 1j * values).astype(type_code)
    if "f" in type_code:
        return values.astype(type_code)
    return (abs(values) // 2).astype(type_code)


def test_every_type_in_every_container():
    numpy = need("numpy")
    h5py = need("h5py")
    values = numpy.random.default_rng(1).normal(size=(37, 11, 9)) * 50
    type_codes = ("?", "i1", "u1", ">i2", "u2", "i4", ">u4", "i8", ">u8", "f2", ">f2", "f4", ">f8", "c8", ">c16", "g")

    for type_code in type_codes:
        array = as_type(values, type_code)
        numpy.save("c.npy", array)
        numpy.save("f.npy", numpy.asfortranarray(array))
        numpy.savez_compressed("z.npz", array=numpy.asfortranarray(array))
        with h5py.File("a.h5", "w", userblock_size=1024) as file:
            file.create_dataset("array", data=array, chunks=(5, 4, 9), compression="gzip", shuffle=True)

        for path in ("c.npy", "f.npy", "z.npz", "a.h5"):
            assert_statistics(results("ls", path)["array"], array)
            report("diff", "c.npy", path)


def test_large_tensors_that_are_stored_in_different_orders():
    numpy = need("numpy")
    h5py = need("h5py")
    array = numpy.random.default_rng(1).normal(size=(1500, 1300)).astype("f4")
    numpy.savez_compressed("z.npz", x=numpy.asfortranarray(array))

    # The NaN that is first in row-major order lies in the later chunk.
    array[1400, 2] = numpy.nan
    array[3, 1200] = numpy.nan
    with h5py.File("a.h5", "w") as file:
        file.create_dataset("x", data=array, chunks=(1500, 7), compression="gzip")

    assert results("scan", "a.h5", verdict="fail")["x"]["index"] == [3, 1200]
    for other in ("a.h5", h5("b.h5", x=array)):
        assert results("diff", "z.npz", other, verdict="fail")["x"]["mismatches"] == 2


def test_every_value_of_the_narrow_floats():
    torch = need("torch")
    numpy = need("numpy")
    dtypes = {"BF16": torch.bfloat16, "F8_E4M3": torch.float8_e4m3fn, "F8_E5M2": torch.float8_e5m2}

    for name, dtype in dtypes.items():
        bits = numpy.arange(256**dtype.itemsize, dtype=f"u{dtype.itemsize}")
        raw_safetensors("narrow.st", name, [len(bits)], bits.tobytes())
        numpy.save("wide.npy", torch.from_numpy(bits).view(dtype).double().numpy())
        assert results("diff", "narrow.st", "wide.npy", "--nan-equal")["x"]["max_abs"] == 0


def test_opaque_bytes_are_floats_once_their_type_is_named():
    numpy = need("numpy")
    h5py = need("h5py")
    values = [1, -3, numpy.nan]
    as_bf16 = numpy.array([0x3F80, 0xC040, 0x7FC0], "u2").view("V2")

    numpy.save("opaque.npy", as_bf16)
    report("scan", "opaque.npy", verdict="inconclusive")
    assert_statistics(results("ls", "opaque.npy", "--opaque", "bf16")["array"], values)

    with h5py.File(h5("keras.h5", array=as_bf16), "r+") as file:
        file["array"].attrs["dtype"] = "bfloat16"
    assert_statistics(results("ls", "keras.h5")["array"], values)


def test_extreme_values_keep_their_statistics():
    numpy = need("numpy")
    h5(
        "a.h5",
        huge=[1.5e308, 1.7e308] * 40,
        tiny=[1e-200, 3e-200] * 40,
        offset=1e9 + numpy.arange(5000) % 2,
        wide=numpy.array([2**64 - 1, 2**64 - 2] * 40, "u8"),
    )
    listed = results("ls", "a.h5")

    for name, std, tolerance in (
        ("huge", 1e307, 1e-6),
        ("tiny", 1e-200, 1e-6),
        ("offset", 0.5, 1e-6),
        ("wide", 0.5, 1),
    ):
        assert abs(listed[name]["std"] / std - 1) < tolerance, listed[name]
    assert (listed["wide"]["min"], listed["wide"]["max"]) == (2**64 - 2, 2**64 - 1)


def test_shards_are_read_through_their_index():
    numpy = need("numpy")
    save_file = need("safetensors.numpy").save_file
    tensors = {f"layer.{k}": numpy.full((2, k), k, "f4") for k in (1, 2, 10)}
    save_file(tensors, "whole.safetensors")

    os.mkdir("model")
    for name, tensor in tensors.items():
        save_file({name: tensor}, f"model/{name}.safetensors")
    index = {"metadata": {"total_size": 104}, "weight_map": {name: f"{name}.safetensors" for name in tensors}}
    as_windows_saves_it = UTF8_MARK + json.dumps(index, indent=2).replace("\n", "\r\n").encode()
    Path("model/index.json").write_bytes(as_windows_saves_it)
    assert list(results("ls", "model/index.json")) == list(tensors)
    report("diff", "model/index.json", "whole.safetensors")

    os.remove("model/layer.2.safetensors")
    scanned = results("scan", "model/index.json", verdict="error")
    assert "layer.2.safetensors: No such file" in scanned["layer.2"]["message"]
    assert scanned["layer.10"]["max"] == 10

    Path("model/index.json").write_text(json.dumps({"weight_map": {"layer.1": "../whole.safetensors"}}))
    refuses("only --follow", "scan", "model/index.json")
    report("scan", "model/index.json", "--follow")


def test_content_decides_not_the_name():
    shutil.copy(h5("a.h5", x=[1.0]), "weights.npz")
    assert results("ls", "weights.npz")["x"]["dtype"] == "f64"


def test_formats_that_are_not_read_are_named():
    onnx = need("onnx")
    onnx.save(onnx.helper.make_model(onnx.helper.make_graph([], "empty", [], []), producer_name="test"), "model.onnx")
    shutil.copy("model.onnx", "weights")
    for path in ("model.onnx", "weights", "."):
        refuses("an ONNX model", "ls", path)

    starts = {"TensorFlow Lite": b"\x1c\0\0\0TFL3", "gzipped": b"\x1f\x8b\x08", "a web page": b"<!DOCTYPE html>"}
    for cause, start in starts.items():
        Path("weights").write_bytes(start + bytes(100))
        refuses(cause, "ls", "weights")


def test_every_code_of_the_rarer_float8_types():
    torch = need("torch")
    codes = torch.arange(256, dtype=torch.uint8)
    for name in ("float8_e4m3fnuz", "float8_e5m2fnuz", "float8_e8m0fnu"):
        tensors = {"x": codes.view(getattr(torch, name))}
        need("safetensors.torch").save_file(tensors, "a.safetensors")

        assert_holds("a.safetensors", tensors)
        found = results("scan", "a.safetensors", verdict="fail")["x"]
        assert (found["nan"], found["index"]) == (1, [255 if name == "float8_e8m0fnu" else 128])


def test_four_bit_floats_come_two_to_a_byte():
    magnitudes = [0, 0.5, 1, 1.5, 2, 3, 4, 6]
    values = need("numpy").array(magnitudes + [-0.0] + [-m for m in magnitudes[1:]], "f4").reshape(2, 8)
    packed = bytes(low | (low + 1) << 4 for low in range(0, 16, 2))
    assert_holds(raw_safetensors("a.safetensors", "F4", [2, 8], packed), {"x": values})

    torch = need("torch")
    torch.save({"x": torch.tensor(list(packed), dtype=torch.uint8).view(2, 4).view(torch.float4_e2m1fn_x2)}, "a.pt")
    assert_holds("a.pt", {"x": values})


def test_what_lies_in_other_files_is_followed_only_on_request():
    h5py = need("h5py")
    os.mkdir("there")
    h5("there/other.h5", x=[1.0, float("nan")])
    Path("there/raw").write_bytes(b"\xff" * 8)  # two NaNs in f32
    layout = h5py.VirtualLayout((2,), "f8")
    layout[:] = h5py.VirtualSource("other.h5", "x", (2,))
    with h5py.File("there/a.h5", "w") as file:
        file["link"] = h5py.ExternalLink("other.h5", "/x")
        file["loop"] = h5py.ExternalLink("a.h5", "/")
        file.create_dataset("stored", (2,), "f4", external=[("raw", 0, 8)])
        file.create_virtual_dataset("virtual", layout)

    unfollowed = results("scan", "there/a.h5", verdict="inconclusive")
    assert {result["verdict"] for result in unfollowed.values()} == {"inconclusive"}
    assert run("diff", "there/a.h5", "there/a.h5").returncode == 3

    followed = results("scan", "there/a.h5", "--follow", verdict="fail")
    assert {name: result["nan"] for name, result in followed.items()} == {"link": 1, "stored": 2, "virtual": 1}

    os.remove("there/other.h5")
    Path("there/raw").write_bytes(b"1234")
    broken = results("scan", "there/a.h5", "--follow", verdict="error")
    assert "missing" in broken["virtual"]["message"]
    assert "truncated" in broken["stored"]["message"]


def test_short_unicode_strings_are_not_integers():
    numpy = need("numpy")
    for word in ("a", "ab", "abcd", "abcdefgh"):
        numpy.save("a.npy", [word, "é"])
        assert results("ls", "a.npy")["array"]["dtype"] == "unicode"
        assert word in run("show", "a.npy").stdout


def test_a_unicode_type_of_no_size_is_not_read_past_its_elements():
    # The elements' size is then taken from the data, and is here less than one character.
    path = Path(raw_npy("a.npy", "<U0", (4,)))
    path.write_bytes(path.read_bytes()[:-4] + b"wxyz")
    assert '["w", "x", "y", "z"]' in run("show", path).stdout


main()
