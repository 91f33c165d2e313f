#!/usr/bin/env python3
"""Every format and type gives the statistics that its own library gives."""

import json
import os
import pickle
import shutil
import zipfile
from pathlib import Path

from files import assert_statistics, h5, raw_safetensors, read
from harness import data, main, need, refuses, report, results, run


def test_real_files():
    folders = ("caffe", "h5py", "hdfgroup", "keras", "matlab", "npy", "safetensors")
    paths = [path for folder in folders for path in sorted(data(folder).iterdir()) if "objarr" not in path.name]
    compared = 0
    for path in paths:
        found = results("ls", path, verdict="error" if path.name == "tfilters.h5" else "pass")
        for name, array in read(path).items():
            assert_statistics(found[name], array)
            compared += 1
    print(f"# {compared} tensors in {len(paths)} files")
    assert compared > 200


def test_real_pairs():
    keras, hdf = data("keras"), data("hdfgroup")
    report("diff", hdf / "tfloat16.h5", hdf / "tfloat16_be.h5")
    pair = [keras / f"simple_lstm_tf_keras_2_{part}.h5" for part in ("model", "weights")]
    assert len(results("diff", *pair, "--strip", "model_weights", "--ignore", "optimizer_weights")) == 5
    pair = [keras / f"textgenrnn_{part}.hdf5" for part in ("weights", "hacker_news")]
    distances = [r["rel_l2"] for r in report("diff", *pair, verdict="fail")["results"] if "rel_l2" in r]
    assert distances == sorted(distances, reverse=True) and 0.06 < distances[-1] < distances[0] < 0.5
    found = results("ls", hdf / "tfilters.h5", verdict="error")
    assert "filter 405" in found["myfilter"]["message"] and found["external"]["verdict"] == "skip"
    assert (
        results("diff", hdf / "h5diff_dset1.h5", hdf / "h5diff_dset2.h5", verdict="fail")["refreg"]["verdict"]
        == "inconclusive"
    )
    refuses("pickle", "ls", data("npy/py3-objarr.npy"))


def test_every_type_in_every_container():
    numpy, h5py = need("numpy"), need("h5py")
    base = numpy.random.default_rng(1).normal(size=(37, 11, 9)) * 50
    for code in ("?", "i1", "u1", ">i2", "u2", "i4", ">u4", "i8", ">u8", "f2", ">f2", "f4", ">f8", "c8", ">c16", "g"):
        array = (abs(base) + 1j * base if "c" in code else base if "f" in code else abs(base) // 2).astype(code)
        numpy.save("c.npy", array)
        numpy.save("f.npy", numpy.asfortranarray(array))
        numpy.savez_compressed("z.npz", array=numpy.asfortranarray(array))
        with h5py.File("a.h5", "w", userblock_size=1024) as file:
            file.create_dataset("array", data=array, chunks=(5, 4, 9), compression="gzip", shuffle=True)
        for name in ("c.npy", "f.npy", "z.npz", "a.h5"):
            assert_statistics(results("ls", name)["array"], array)
            report("diff", "c.npy", name)


def test_large_tensors_that_are_stored_in_different_orders():
    numpy, h5py = need("numpy"), need("h5py")
    array = numpy.random.default_rng(1).normal(size=(1500, 1300)).astype("f4")
    numpy.savez_compressed("z.npz", x=numpy.asfortranarray(array))
    array[1400, 2], array[3, 1200] = numpy.nan, numpy.nan
    with h5py.File("a.h5", "w") as file:
        file.create_dataset("x", data=array, chunks=(1500, 7), compression="gzip")
    assert results("scan", "a.h5", verdict="fail")["x"]["index"] == [3, 1200]
    for other in ("a.h5", h5("b.h5", x=array)):
        assert results("diff", "z.npz", other, verdict="fail")["x"]["mismatches"] == 2


def test_narrow_floats():
    torch, numpy, h5py = need("torch"), need("numpy"), need("h5py")
    kinds = {"BF16": torch.bfloat16, "F8_E4M3": torch.float8_e4m3fn, "F8_E5M2": torch.float8_e5m2}
    for name, dtype in kinds.items():
        bits = numpy.arange(256**dtype.itemsize, dtype=f"u{dtype.itemsize}")
        numpy.save("wide.npy", torch.from_numpy(bits).view(dtype).double().numpy())
        found = results("diff", raw_safetensors("a.st", name, [len(bits)], bits.tobytes()), "wide.npy", "--nan-equal")
        assert found["x"]["max_abs"] == 0
    opaque = numpy.array([0x3F80, 0xC040, 0x7FC0], "u2").view("V2")
    numpy.save("v.npy", opaque)
    report("scan", "v.npy", verdict="inconclusive")
    with h5py.File(h5("k.h5", array=opaque), "r+") as file:
        file["array"].attrs["dtype"] = "bfloat16"
    for words in (["v.npy", "--opaque", "bf16"], ["k.h5"]):
        assert_statistics(results("ls", *words)["array"], [1, -3, numpy.nan])


def test_extreme_values_keep_their_statistics():
    numpy = need("numpy")
    found = results(
        "ls",
        h5(
            "a.h5",
            huge=[1.5e308, 1.7e308] * 40,
            tiny=[1e-200, 3e-200] * 40,
            offset=1e9 + numpy.arange(5000) % 2,
            wide=numpy.array([2**64 - 1, 2**64 - 2] * 40, "u8"),
        ),
    )
    for name, std in (("huge", 1e307), ("tiny", 1e-200), ("offset", 0.5), ("wide", 0.5)):
        assert abs(found[name]["std"] / std - 1) < (1e-6 if name != "wide" else 1), found[name]
    assert (found["wide"]["min"], found["wide"]["max"]) == (2**64 - 2, 2**64 - 1)


def test_shards_are_read_through_their_index():
    numpy, save = need("numpy"), need("safetensors.numpy").save_file
    tensors = {f"layer.{k}": numpy.full((2, k), k, "f4") for k in (1, 2, 10)}
    os.mkdir("model")
    save(tensors, "whole.safetensors")
    for name, tensor in tensors.items():
        save({name: tensor}, f"model/{name}.safetensors")
    index = {"metadata": {"total_size": 104}, "weight_map": {name: f"{name}.safetensors" for name in tensors}}
    Path("model/index.json").write_bytes(b"\xef\xbb\xbf" + json.dumps(index, indent=2).replace("\n", "\r\n").encode())
    assert list(results("ls", "model/index.json")) == list(tensors)
    report("diff", "model/index.json", "whole.safetensors")
    os.remove("model/layer.2.safetensors")
    found = results("scan", "model/index.json", verdict="error")
    assert "layer.2.safetensors: No such file" in found["layer.2"]["message"] and found["layer.10"]["max"] == 10
    Path("model/index.json").write_text(json.dumps({"weight_map": {"layer.1": "../whole.safetensors"}}))
    refuses("only --follow", "scan", "model/index.json")
    report("scan", "model/index.json", "--follow")


def test_content_decides_not_the_name():
    shutil.copy(h5("a.h5", x=[1.0]), "weights.npz")
    assert results("ls", "weights.npz")["x"]["dtype"] == "f64"


def test_pickles_are_declined_with_a_hint():
    Path("old.pt").write_bytes(pickle.dumps({}, 2))
    with zipfile.ZipFile("new.pt", "w") as archive:
        archive.writestr("new/data.pkl", pickle.dumps({}))
    for name in ("old.pt", "new.pt"):
        refuses("save_file", "ls", name)


def test_what_lies_in_other_files_is_followed_only_on_request():
    h5py = need("h5py")
    os.mkdir("there")
    h5("there/other.h5", x=[1.0, float("nan")])
    Path("there/raw").write_bytes(b"\xff" * 8)
    layout = h5py.VirtualLayout((2,), "f8")
    layout[:] = h5py.VirtualSource("other.h5", "x", (2,))
    with h5py.File("there/a.h5", "w") as file:
        file["link"] = h5py.ExternalLink("other.h5", "/x")
        file["loop"] = h5py.ExternalLink("a.h5", "/")
        file.create_dataset("stored", (2,), "f4", external=[("raw", 0, 8)])
        file.create_virtual_dataset("virtual", layout)
    assert {r["verdict"] for r in results("scan", "there/a.h5", verdict="inconclusive").values()} == {"inconclusive"}
    assert run("diff", "there/a.h5", "there/a.h5").returncode == 3
    found = results("scan", "there/a.h5", "--follow", verdict="fail")
    assert {name: result["nan"] for name, result in found.items()} == {"link": 1, "stored": 2, "virtual": 1}
    os.remove("there/other.h5")
    Path("there/raw").write_bytes(b"1234")
    found = results("scan", "there/a.h5", "--follow", verdict="error")
    assert "missing" in found["virtual"]["message"] and "truncated" in found["stored"]["message"]


def test_short_unicode_strings_are_not_integers():
    numpy = need("numpy")
    for word in ("a", "ab", "abcd", "abcdefgh"):
        numpy.save("a.npy", [word, "é"])
        assert results("ls", "a.npy")["array"]["dtype"] == "unicode" and word in run("show", "a.npy").stdout


main()
