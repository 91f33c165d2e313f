#!/usr/bin/env python3
"""GGUF files, against the values of the gguf package."""

import struct
from pathlib import Path

from files import assert_holds, attributes_of, write_gguf
from harness import capped, main, need, refuses, report, results

QUANTISED_TYPES = [
    "Q4_0",
    "Q4_1",
    "Q5_0",
    "Q5_1",
    "Q8_0",
    "Q2_K",
    "Q3_K",
    "Q4_K",
    "Q5_K",
    "Q6_K",
    "IQ4_NL",
    "IQ4_XS",
    "TQ2_0",
    "MXFP4",
]


def quantised(values, type_name):
    """Returns what write_gguf takes for a tensor."""
    gguf = need("gguf")
    kind = gguf.GGMLQuantizationType[type_name]
    return gguf.quantize(values, kind), kind


def test_any_bytes_in_each_quantised_type_give_the_values_of_the_package():
    gguf = need("gguf")
    numpy = need("numpy")
    generator = numpy.random.default_rng(0)

    blocks = {}
    for name in QUANTISED_TYPES:
        kind = gguf.GGMLQuantizationType[name]
        _, block_bytes = gguf.GGML_QUANT_SIZES[kind]
        blocks[name] = (generator.integers(0, 256, (3, 40, 9 * block_bytes), dtype="u1"), kind)

    with numpy.errstate(all="ignore"):
        expected = {name: gguf.dequantize(*tensor) for name, tensor in blocks.items()}
    assert_holds(write_gguf("a.gguf", blocks), expected)
    assert results("ls", "a.gguf", "--quick")["Q4_K"]["dtype"] == "q4_k"


def test_plain_types_and_metadata():
    numpy = need("numpy")
    tensors = {
        dtype: numpy.arange(24).reshape(2, 3, 4).astype(dtype) for dtype in ["f2", "f4", "f8", "i1", "i2", "i4", "i8"]
    }
    write_gguf("a.gguf", {name: (values, None) for name, values in tensors.items()}, words=["a", "é"], rate=0.5)

    assert_holds("a.gguf", tensors)
    attributes = attributes_of("a.gguf")
    assert (attributes["@words"], attributes["@rate"]) == ('["a", "é"]', "0.5")


def test_diff_gives_the_quantisation_error_against_the_original():
    """The converter renames the tensors, and interleaves the two halves of each head's rows."""
    gguf = need("gguf")
    numpy = need("numpy")
    generator = numpy.random.default_rng(0)
    query, up = generator.normal(size=(2, 64, 64)).astype("f4")
    original = {"model.layers.0.self_attn.q_proj.weight": query, "model.layers.0.mlp.up_proj.weight": up}
    need("safetensors.numpy").save_file(original, "model.safetensors")

    interleaved = query.reshape(4, 2, 8, 64).swapaxes(1, 2).reshape(64, 64)
    converted = {"blk.0.attn_q.weight": quantised(interleaved, "Q8_0"), "blk.0.ffn_up.weight": quantised(up, "Q4_0")}
    write_gguf("a.gguf", converted, **{"llama.attention.head_count": 4})

    compared = results("diff", "a.gguf", "model.safetensors", verdict="fail")
    for (name, values), type_name in zip(original.items(), ("Q8_0", "Q4_0"), strict=True):
        error = gguf.dequantize(*quantised(values, type_name)) - values
        expected = numpy.linalg.norm(error) / numpy.linalg.norm(values)
        assert abs(compared[name]["rel_l2"] / expected - 1) < 1e-5


def test_scan_finds_a_scale_that_is_nan():
    numpy = need("numpy")
    blocks, kind = quantised(numpy.ones((4, 64), "f4"), "Q8_0")
    blocks[2, 34:36] = numpy.frombuffer(numpy.float16("nan").tobytes(), "u1")

    found = results("scan", write_gguf("a.gguf", {"x": (blocks, kind)}), verdict="fail")["x"]
    assert (found["nan"], found["index"]) == (32, [2, 32])


def test_a_split_file_is_one_checkpoint():
    numpy = need("numpy")
    tensors = {name: numpy.full(32, k, "f4") for k, name in enumerate("abc")}
    Path("split").mkdir()
    write_gguf("split/model.gguf", {name: (values, None) for name, values in tensors.items()}, most_in_a_file=2)

    assert_holds("split", tensors)
    Path("split/model-00002-of-00002.gguf").unlink()
    refuses("model-00002-of-00002.gguf", "ls", "split")


def test_a_type_that_is_not_read_is_named_and_hides_no_other():
    gguf = need("gguf")
    numpy = need("numpy")
    tensors = {"x": (numpy.zeros((1, 66), "u1"), gguf.GGMLQuantizationType.IQ2_XXS), "y": (numpy.ones(2, "f4"), None)}

    scanned = results("scan", write_gguf("a.gguf", tensors), verdict="error")
    assert "iq2_xxs" in scanned["x"]["message"]
    assert scanned["y"]["verdict"] == "pass"


def test_a_cut_or_lying_file_is_refused():
    numpy = need("numpy")
    whole = Path(write_gguf("a.gguf", {"x": (numpy.ones(1024, "f4"), None)})).read_bytes()
    report("scan", "a.gguf")

    for size in (10, 60, len(whole) - 1):
        Path("bad").write_bytes(whole[:size])
        refuses("truncated", "ls", "bad")

    def header(tensors, keys):
        return b"GGUF" + struct.pack("<IQQ", 3, tensors, keys)

    key = struct.pack("<Q", 1) + b"k"
    lies = {
        "over 262144 tensors": header(1 << 60, 0),
        "over 16384 items": header(0, 1 << 60),
        "truncated": header(0, 1) + key + struct.pack("<IIQ", 9, 0, 1 << 60),
        "over 8 levels": header(0, 1) + key + struct.pack("<I", 9) + struct.pack("<IQ", 9, 1) * 1000,
        "big-endian": b"GGUF" + struct.pack(">IQQ", 3, 0, 0),
    }
    for cause, content in lies.items():
        Path("bad").write_bytes(content)
        refuses(cause, "ls", "bad", preexec_fn=capped, timeout=60)


main()
