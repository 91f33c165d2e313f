#!/usr/bin/env python3
"""Finite differences on the user's own inputs: what they catch, what their resolution means, and what they cost.

The kernels are in NumPy, whose references have no autograd, so that finite differences alone judge each gradient.
"""

import math
import os
import sys

from harness import BUILD, ROOT, main, need

os.environ["SECANT_LIBRARY"] = str(BUILD / ".libs" / "libsecant.so")
sys.path.insert(0, str(ROOT / "src" / "python"))


def normal(*shape, seed=0):
    return need("numpy").random.default_rng(seed).normal(size=shape).astype("float32")


def check(forward, vjp, x, **options):
    return need("secant").gradcheck(forward, x, raise_exception=False, vjp=vjp, **options)


def tanh(x):
    return need("numpy").tanh(x)


def tanh_vjp(x, g):
    return g * (1 - tanh(x) ** 2)


def softmax(x):
    powers = need("numpy").exp(x - x.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


def softmax_vjp(x, g):
    y = softmax(x)
    return y * (g - (g * y).sum(-1, keepdims=True))


def sort(x):
    return need("numpy").sort(x)


def sort_vjp(x, g):
    return g[x.argsort().argsort()]


def hashed(*arrays):
    """Returns numbers from -1 to 1 that change with every bit of some arrays of float32."""
    np = need("numpy")
    bits = sum(np.ascontiguousarray(array).view("uint32") for array in arrays)
    mixed = (bits * np.uint32(2654435761)) ^ (bits >> 7)
    return ((mixed * np.uint32(40503) >> 8) / 2**23 - 1).astype("float32")


def with_last_column_lost(gradient):
    gradient[..., -1] = 0
    return gradient


class Counted:
    """A function that counts its calls."""

    def __init__(self, function):
        self.function = function
        self.calls = 0

    def __call__(self, *arguments):
        self.calls += 1
        return self.function(*arguments)


def calls_and_result(forward, vjp, x, **options):
    counted_forward = Counted(forward)
    counted_vjp = Counted(vjp)
    result = check(counted_forward, counted_vjp, x, **options)
    return counted_forward.calls + counted_vjp.calls, result


def test_garbage_fails_whatever_its_size():
    x = normal(8, 64)
    for size in (1, 1e3, 1e38):
        for reference in (None, tanh):
            for seed in (1, 2, 3):
                result = check(tanh, lambda x, g, size=size: size * hashed(x, g), x, reference=reference, seed=seed)
                assert result.verdict == "fail", (size, result)


def test_noise_that_is_linear_in_the_upstream_gradient_fails_when_it_is_large():
    assert check(tanh, lambda x, g: 1e3 * hashed(x) * g, normal(8, 64)).verdict == "fail"


def test_a_gradient_that_is_not_linear_in_the_upstream_gradient_fails():
    result = check(tanh, lambda x, g: tanh_vjp(x, g) * (1 + 0.2 * hashed(g)), normal(8, 64))
    assert result.verdict == "fail" and "not linear in the upstream gradient" in str(result), result


def test_a_gradient_that_is_nan_beside_the_inputs_excuses_nothing():
    np = need("numpy")
    inputs = normal(40)

    def vjp(x, g):
        return np.where(x == inputs, 2 * tanh_vjp(x, g), np.float32("nan"))

    assert check(tanh, vjp, inputs).verdict == "fail"


def test_a_gradient_where_the_output_cannot_move_fails():
    x = 1e6 + normal(8, 1)
    for reference in (None, lambda x: x - x):
        assert check(lambda x: x - x, lambda x, g: 100 * g * hashed(x, g), x, reference=reference).verdict == "fail"
        assert check(lambda x: x - x, lambda x, g: g - g, x, reference=reference).verdict == "pass"


def test_a_reference_shows_a_slope_that_rounding_hides():
    np = need("numpy")
    x = np.full(5, -19, dtype="float32")
    assert check(np.expm1, lambda x, g: g * np.exp(x), x, reference=np.expm1).verdict == "pass"
    assert check(np.expm1, lambda x, g: g * (np.expm1(x) + 1), x, reference=np.expm1).diagnosis == "zero"


def test_saturated_elements_among_others_may_lose_their_gradient():
    for scale in (3, 30):
        assert check(tanh, tanh_vjp, scale * normal(200), reference=tanh).verdict == "pass"


def test_a_reference_that_rounds_inside_gives_no_false_alarm():
    def coarse_tanh(x):
        return tanh(x).astype("float16").astype(x.dtype)

    result = check(coarse_tanh, tanh_vjp, normal(50) / 2, reference=coarse_tanh)
    assert result.verdict == "pass", result


def test_small_outputs_are_told_from_ones_that_cancel():
    np = need("numpy")
    x = -20 + normal(30) / 4
    assert check(np.exp, lambda x, g: g * np.exp(x), x).verdict == "pass"
    assert check(np.exp, lambda x, g: 1.2 * g * np.exp(x), x).verdict == "fail"

    def cumulative(x):
        return (1 + np.vectorize(math.erf)(x / math.sqrt(2)).astype(x.dtype)) / 2

    def gelu_vjp(x, g):
        return g * (cumulative(x) + x * np.exp(-x * x / 2) / math.sqrt(2 * math.pi))

    for place in (-5.0, -5.2, -5.4):
        assert check(lambda x: x * cumulative(x), gelu_vjp, np.float32([place])).verdict != "fail"


def test_large_inputs_alone_excuse_no_error():
    x = 3e5 + normal(4, 8)
    assert check(lambda x: x * x, lambda x, g: 2.02 * x * g, x).verdict == "fail"


def test_three_times_the_resolution_fails():
    functions = [
        (softmax, softmax_vjp, normal(4, 128)),
        (sort, sort_vjp, normal(6000)),
        (lambda x: x * x, lambda x, g: 2 * x * g, 1e6 + normal(100)),
        (lambda x: (x * x).mean(), lambda x, g: 2 * x * g / x.size, normal(2000)),
    ]
    for forward, vjp, x in functions:
        for reference in (None, forward):
            correct = check(forward, vjp, x, reference=reference)
            assert correct.verdict == "pass", correct

            for pattern in (1, normal(*x.shape, seed=1)):
                factor = 1 + 3 * correct.resolution * pattern
                faulty = check(forward, lambda x, g, vjp=vjp, by=factor: vjp(x, g) * by, x, reference=reference)
                assert faulty.verdict == "fail", (x.shape, correct, faulty)


def test_a_failure_is_cheap_and_still_diagnosed():
    x = normal(4, 128)
    faults = {
        "scale": lambda x, g: 1.02 * softmax_vjp(x, g),
        "tail": lambda x, g: with_last_column_lost(softmax_vjp(x, g)),
        "zero": lambda x, g: 0 * x,
    }
    calls_of_pass, _ = calls_and_result(softmax, softmax_vjp, x)
    for diagnosis, vjp in faults.items():
        calls, result = calls_and_result(softmax, vjp, x)
        assert result.diagnosis == diagnosis and calls <= 5 * calls_of_pass, (calls, calls_of_pass, result)

        calls, result = calls_and_result(softmax, vjp, x, reference=softmax)
        assert result.diagnosis == diagnosis and calls <= 100, (calls, result)


def test_one_wrong_element_is_found_among_many():
    def vjp(x, g):
        gradient = softmax_vjp(x, g)
        gradient[37, 21] *= 2
        return gradient

    assert check(softmax, vjp, normal(64, 32)).index == (37, 21)


def test_a_finding_points_at_no_element_that_is_right():
    x = normal(4000)
    resolution = check(lambda x: x.sum(), lambda x, g: g + 0 * x, x).resolution
    result = check(lambda x: x.sum(), lambda x, g: g * (1 + 4 * resolution * normal(4000, seed=1)), x)
    assert result.verdict == "fail"
    assert not result.index, result


if __name__ == "__main__":
    main()
