#!/usr/bin/env python3
"""What `diff` calls equal, and how it explains what is not."""

from files import h5
from harness import main, need, refuses, report, results

INF = float("inf")
NAN = float("nan")


def diff_result(a, b, flags, verdict):
    """Writes two tensors to a.h5 and b.h5 under the name `lstm`, and returns the result of comparing them."""
    return results("diff", h5("a.h5", lstm=a), h5("b.h5", lstm=b), *flags, verdict=verdict)["lstm"]


def must_differ(a, b, *flags):
    return diff_result(a, b, flags, "fail")


def must_match(a, b, *flags):
    return diff_result(a, b, flags, "pass")


def rounded_to_bf16(x):
    """An f32 array rounded to the nearest bf16, with ties to even."""
    bits = x.view("u4")
    last_kept_bit = bits >> 16 & 1
    return ((bits + 0x7FFF + last_kept_bit) & 0xFFFF0000).view("f4")


def test_differences_that_h5diff_misses():
    numpy = need("numpy")
    assert must_differ(numpy.zeros((2, 3)), numpy.zeros((3, 2)))["diagnosis"] in ("shape", "transposed")
    assert must_differ([1, 2], [1.0, 3.0])["index"] == [1]

    assert must_differ([INF], [1.0], "--rtol", 0.1)["max_abs"] == "inf"
    must_differ([1.0], [INF], "--rtol", 0.1)
    must_differ([INF], [-INF], "--rtol", 0.1, "--ulps", 1e30)
    must_differ([1e-20], [5e-20], "--rtol", 0.1)
    assert must_differ([NAN], [NAN])["diagnosis"] == "nonfinite"

    with need("h5py").File("unwritten.h5", "w") as file:
        file.create_dataset("x", (3,), "f8")
    zeros = h5("zeros.h5", x=[0.0] * 3)
    assert results("diff", "unwritten.h5", zeros, verdict="fail")["x"]["diagnosis"] == "unwritten"


def test_what_is_equal():
    must_match([0.0, INF, -INF], [-0.0, INF, -INF])
    must_match([NAN, 1], [NAN, 1], "--nan-equal")
    must_differ([NAN, 1], [1, NAN], "--nan-equal")
    must_match([1, 2], [1.0, 2.0])


def test_integers_are_exact():
    numpy = need("numpy")
    assert must_differ([2**62 + 1] * 9, [2**62] * 9, "--rtol", 0.1)["max_abs"] == 1
    must_differ([2**53 + 1], [2.0**53])
    must_differ(numpy.array([2**64 - 1], "u8"), numpy.array([-1], "i8"))


def test_one_rounding_to_the_narrower_type_is_allowed():
    numpy = need("numpy")
    wide = numpy.random.default_rng(1).normal(size=3000) * numpy.logspace(-9, 3, 3000)
    for dtype in ("f4", "f2"):
        narrow = wide.astype(dtype)
        assert must_match(wide, narrow)["max_ulps"] <= 0.5

        narrow[2500] = numpy.nextafter(narrow[2500], narrow.dtype.type(INF))
        assert must_differ(narrow, wide)["index"] == [2500]

    must_differ([1e5], numpy.array([INF], "f2"))


def test_figures_and_tolerances():
    numpy = need("numpy")
    b = numpy.linspace(1, 2, 5000, dtype="f4").reshape(50, 100)
    a = b.copy()
    a[3, 4] += 2**-22  # 2 ULPs
    a[40, 7] += 2**-20  # 8 ULPs

    found = must_differ(a, b)
    assert found["mismatches"] == 2
    assert found["max_abs"] == 2**-20
    assert found["max_ulps"] == 8
    assert found["index"] == [40, 7]
    relative_error = numpy.linalg.norm(a.astype("f8") - b) / numpy.linalg.norm(b.astype("f8"))
    assert abs(found["rel_l2"] / relative_error - 1) < 1e-9

    assert must_differ(a, b, "--ulps", 7)["mismatches"] == 1
    must_match(a, b, "--ulps", 8)
    must_match(a, b, "--atol", 6e-7, "--rtol", 3e-7)
    must_match(a, b, "--rtol", "ls*=1e-6", "--rtol", 0)
    must_differ(a, b, "--rtol", "other=1")

    smallest_subnormal = numpy.float32([1e-45])
    assert must_differ(smallest_subnormal, -smallest_subnormal)["max_ulps"] == 2
    refuses("--atol takes", "diff", "a.h5", "b.h5", "--atol", "-1")


def test_diagnoses():
    numpy = need("numpy")
    x = numpy.random.default_rng(1).normal(size=(32, 32)).astype("f4")
    swapped_gates = numpy.concatenate([x[:8], x[16:24], x[8:16], x[24:]])

    cases = [
        (x.T, "transposed", "swapped"),
        (x * numpy.float32(0.3), "scale", "0.3 times"),
        (-x, "sign", ""),
        (0 * x, "zero", ""),
        (swapped_gates, "gate", "0, 2, 1, 3"),
        (rounded_to_bf16(x), "precision", "rounding b.h5 to bf16"),
        (x[::-1], "unknown", ""),
    ]
    for changed, diagnosis, phrase in cases:
        found = must_differ(changed, x)
        assert found["diagnosis"] == diagnosis, found
        assert phrase in found["message"], found

    assert must_differ(x[:5].T, x[:5])["diagnosis"] == "transposed"


def test_missing_and_renamed_tensors():
    a = h5("a.h5", **{"module/fc/w": [1.0, 2], "same": 1})
    b = h5("b.h5", **{"dense/w": [1.0, 2], "same": 1, "extra": [7.0, 8]})

    found = results("diff", a, b, verdict="fail")
    assert "only in b.h5" in found["extra"]["message"]
    assert "renamed? dense/w" in found["module/fc/w"]["message"]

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


def test_strings():
    assert must_differ(["a", "b"], ["a", "c"])["index"] == [1]
    assert must_differ(["1"], [1])["diagnosis"] == "type"


def test_a_nan_inside_a_record_counts():
    numpy = need("numpy")
    records = numpy.array([(1, 0.5), (2, NAN)], [("n", "i4"), ("x", "f4")])
    must_match(records[:1], records[:1])
    assert must_differ(records, records)["index"] == [1]
    assert results("scan", h5("records.h5", x=records), verdict="fail")["x"]["nan"] == 1

    inf_and_nan = numpy.array([(INF, NAN)], [("reward", "f4"), ("iou", "f4")])
    assert must_differ(inf_and_nan, inf_and_nan)["dtype"] == "compound"
    report("scan", h5("both.h5", x=inf_and_nan), "--allow-inf", "*", verdict="fail")


def test_enums_and_dates_must_mean_the_same():
    numpy = need("numpy")
    enum_dtype = need("h5py").enum_dtype
    zero_means_a = numpy.array([0], enum_dtype({"a": 0, "b": 1}))
    zero_means_b = numpy.array([0], enum_dtype({"b": 0, "a": 1}))
    assert must_differ(zero_means_a, zero_means_b)["diagnosis"] == "type"

    seconds = numpy.array([7], "<M8[s]")
    numpy.save("seconds.npy", seconds)
    numpy.save("big_endian.npy", seconds.astype(">M8[s]"))
    numpy.save("days.npy", numpy.array([7], "<M8[D]"))
    report("diff", "seconds.npy", "big_endian.npy")
    report("diff", "seconds.npy", "days.npy", verdict="fail")


def test_equal_raw_bytes_are_inconclusive():
    numpy = need("numpy")
    numpy.save("raw.npy", numpy.zeros(3, "V2"))
    report("diff", "raw.npy", "raw.npy", verdict="inconclusive")


def test_complex_numbers():
    assert must_differ([1 + 2j, 3j], [1 + 2j, -3j])["mismatches"] == 1


def test_long_doubles_beyond_the_range_of_doubles():
    numpy = need("numpy")
    for value, flags in (("1e-400", []), ("1e400", ["--ulps", 1])):
        numpy.save("a.npy", [numpy.longdouble(value)])
        numpy.save("b.npy", [2 * numpy.longdouble(value)])
        report("diff", "a.npy", "b.npy", *flags, verdict="fail")


main()
