#!/usr/bin/env python3
"""What `diff` calls equal, and how it explains what is not."""

from files import h5
from harness import main, need, refuses, report, results

INF, NAN = float("inf"), float("nan")


def compare(a, b, *flags, verdict="fail"):
    return results("diff", h5("a.h5", lstm=a), h5("b.h5", lstm=b), *flags, verdict=verdict)["lstm"]


def test_what_h5diff_passes():
    numpy = need("numpy")
    assert compare(numpy.zeros((2, 3)), numpy.zeros((3, 2)))["diagnosis"] in ("shape", "transposed")
    assert compare([1, 2], [1.0, 3.0])["index"] == [1]
    assert compare([INF], [1.0], "--rtol", 0.1)["max_abs"] == "inf"
    compare([1.0], [INF], "--rtol", 0.1)
    compare([INF], [-INF], "--rtol", 0.1, "--ulps", 1e30)
    compare([1e-20], [5e-20], "--rtol", 0.1)
    assert compare([NAN], [NAN])["diagnosis"] == "nonfinite"
    with need("h5py").File("a.h5", "w") as file:
        file.create_dataset("x", (3,), "f8")
    assert results("diff", "a.h5", h5("b.h5", x=[0.0] * 3), verdict="fail")["x"]["diagnosis"] == "unwritten"


def test_what_is_equal():
    compare([0.0, INF, -INF], [-0.0, INF, -INF], verdict="pass")
    compare([NAN, 1], [NAN, 1], "--nan-equal", verdict="pass")
    compare([NAN, 1], [1, NAN], "--nan-equal")
    compare([1, 2], [1.0, 2.0], verdict="pass")


def test_integers_are_exact():
    numpy = need("numpy")
    assert compare([2**62 + 1] * 9, [2**62] * 9, "--rtol", 0.1)["max_abs"] == 1
    compare([2**53 + 1], [2.0**53])
    compare(numpy.array([2**64 - 1], "u8"), numpy.array([-1], "i8"))


def test_one_rounding_to_the_narrower_type_is_allowed():
    numpy = need("numpy")
    wide = numpy.random.default_rng(1).normal(size=3000) * numpy.logspace(-9, 3, 3000)
    for dtype in ("f4", "f2"):
        narrow = wide.astype(dtype)
        assert compare(wide, narrow, verdict="pass")["max_ulps"] <= 0.5
        narrow[2500] = numpy.nextafter(narrow[2500], narrow.dtype.type(INF))
        assert compare(narrow, wide)["index"] == [2500]
    compare([1e5], numpy.array([INF], "f2"))


def test_figures_and_tolerances():
    numpy = need("numpy")
    b = numpy.linspace(1, 2, 5000, dtype="f4").reshape(50, 100)
    a = b.copy()
    a[3, 4] += 2**-22
    a[40, 7] += 2**-20
    found = compare(a, b)
    assert [found[key] for key in ("mismatches", "max_abs", "max_ulps", "index")] == [2, 2**-20, 8, [40, 7]]
    assert abs(found["rel_l2"] / (numpy.linalg.norm(a.astype("f8") - b) / numpy.linalg.norm(b.astype("f8"))) - 1) < 1e-9
    assert compare(a, b, "--ulps", 7)["mismatches"] == 1
    for flags in (["--ulps", 8], ["--atol", 6e-7, "--rtol", 3e-7], ["--rtol", "ls*=1e-6", "--rtol", 0]):
        compare(a, b, *flags, verdict="pass")
    compare(a, b, "--rtol", "other=1")
    assert compare(numpy.float32([1e-45]), numpy.float32([-1e-45]))["max_ulps"] == 2
    refuses("--atol takes", "diff", "a.h5", "b.h5", "--atol", "-1")


def test_diagnoses():
    numpy = need("numpy")
    x = numpy.random.default_rng(1).normal(size=(32, 32)).astype("f4")
    bf16 = ((x.view("u4") + 0x7FFF + (x.view("u4") >> 16 & 1)) & 0xFFFF0000).view("f4")
    gates = numpy.concatenate([x[:8], x[16:24], x[8:16], x[24:]])
    cases = [
        (x.T, "transposed", "swapped"),
        (x * numpy.float32(0.3), "scale", "0.3 times"),
        (-x, "sign", ""),
        (0 * x, "zero", ""),
    ]
    cases += [(gates, "gate", "0, 2, 1, 3"), (bf16, "precision", "rounding b.h5 to bf16"), (x[::-1], "unknown", "")]
    for other, diagnosis, words in cases:
        found = compare(other, x)
        assert found["diagnosis"] == diagnosis and words in found["message"], found
    assert compare(x[:5].T, x[:5])["diagnosis"] == "transposed"


def test_missing_and_renamed_tensors():
    a, b = (
        h5("a.h5", **{"module/fc/w": [1.0, 2], "same": 1}),
        h5("b.h5", **{"dense/w": [1.0, 2], "same": 1, "extra": [7.0, 8]}),
    )
    found = results("diff", a, b, verdict="fail")
    assert "only in b.h5" in found["extra"]["message"] and "renamed? dense/w" in found["module/fc/w"]["message"]
    report("diff", a, b, "--strip", "module/", "--rename", "fc=dense", "--ignore", "extra")
    report("diff", a, b, "same")
    report("diff", a, b, "--ignore", "*", verdict="inconclusive")
    refuses("nothing in a.h5 or b.h5 matches", "diff", a, b, "typo")
    refuses("would both be named", "diff", a, b, "--rename", "extra=same")


def test_attributes():
    numpy = need("numpy")
    a = h5("a.h5", {"time": "noon", "names": numpy.array([b"a", b"b"])}, x=1)
    b = h5("b.h5", {"time": "dusk", "names": ["a", "b"]}, x=1)
    assert "noon against dusk" in results("diff", a, b, verdict="fail")["@time"]["message"]
    report("diff", a, b, "--ignore-attr", "time")


def test_elements_that_are_not_numbers():
    numpy = need("numpy")
    assert compare(["a", "b"], ["a", "c"])["index"] == [1]
    records = numpy.array([(1, 0.5), (2, NAN)], [("n", "i4"), ("x", "f4")])
    compare(records[:1], records[:1], verdict="pass")
    assert compare(records, records)["index"] == [1]
    assert results("scan", "a.h5", verdict="fail")["lstm"]["nan"] == 1
    mixed = numpy.array([(INF, NAN)], [("reward", "f4"), ("iou", "f4")])
    assert compare(mixed, mixed)["dtype"] == "compound"
    report("scan", "a.h5", "--allow-inf", "*", verdict="fail")
    enums = [numpy.array([0], need("h5py").enum_dtype({one: 0, other: 1})) for one, other in ("ab", "ba")]
    assert compare(*enums)["diagnosis"] == "type"
    for name, dtype in (("s", "<M8[s]"), ("big", ">M8[s]"), ("d", "<M8[D]")):
        numpy.save(name, numpy.array([7], "M8" + dtype[3:]).astype(dtype))
    report("diff", "s.npy", "big.npy")
    report("diff", "s.npy", "d.npy", verdict="fail")
    numpy.save("raw", numpy.zeros(3, "V2"))
    report("diff", "raw.npy", "raw.npy", verdict="inconclusive")
    assert compare(["1"], [1])["diagnosis"] == "type"
    assert compare([1 + 2j, 3j], [1 + 2j, -3j])["mismatches"] == 1


def test_long_doubles_beyond_the_range_of_doubles():
    numpy = need("numpy")
    for text in ("1e-400", "1e400"):
        numpy.save("a.npy", [numpy.longdouble(text)])
        numpy.save("b.npy", [2 * numpy.longdouble(text)])
        report("diff", "a.npy", "b.npy", *(["--ulps", 1] if text == "1e400" else []), verdict="fail")


main()
