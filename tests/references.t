#!/usr/bin/env python3
"""A plug-in's own reference: how its rounding is measured, its backward pass, and declared precision."""

from pathlib import Path

from harness import main, refuses, results, run

PROLOGUE = """
#include <secant/half.h>
#include <secant/kernel.h>
#include <tgmath.h>

#define VECTORS(type)                                   \\
    const int64_t N = secant_count(&call->in[0]);       \\
    const type *x = (const type *)call->in[0].data;     \\
    type *y = (type *)call->out[0].data

#define GRADIENTS(type)                                 \\
    const type *dy = (const type *)call->dout[0].data;  \\
    type *dx = (type *)call->din[0].data
"""


def plugin(kernel, reference, signature="x[n] -> y[n]", more="", fields=""):
    """Writes a plug-in in f32 from the bodies of its kernel and its reference, which have x, y and their length N."""
    Path("k.c").write_text(f"""{PROLOGUE}
        static int forward(const secant_call *call) {{ VECTORS(float); {kernel} return 0; }}
        SECANT_REFERENCE(reference, {{ VECTORS(real); {reference} return 0; }})
        {more}
        SECANT_KERNELS({{.name = "k", .signature = "{signature}", .dtype = SECANT_F32, .forward = forward,
                        .reference = reference, {fields}}})
    """)
    return "k.c"


def each(expression):
    return f"for (int64_t i = 0; i < N; i++) y[i] = {expression};"


def checked(source, *flags, verdict="pass"):
    return results("check", source, *flags, verdict=verdict)["k"]


def test_an_intermediate_value_that_no_input_moves():
    """The angle comes from the index alone, so only the rounding modes, or the reference in f32, can show its error."""
    reference = each("x[i] * cos((real)i * (real)0.37)")
    for fields in ("", ".reference_f32 = reference_f32"):
        for seed in (1, 2, 3):
            checked(plugin(each("x[i] * cosf(i * 0.37f)"), reference, fields=fields), "--seed", seed)

        in_f16 = each("x[i] * cosf(secant_from_f16(secant_to_f16(i * 0.37f)))")
        checked(plugin(in_f16, reference, fields=fields), "--shape", "n=500", verdict="fail")


def test_the_bound_does_not_grow_with_a_dimension_that_is_not_summed():
    source = plugin(each("x[i] * x[i]"), each("x[i] * x[i]"))
    short, long = (checked(source, "--shape", f"n={n}")["resolution"] for n in (1000, 200000))
    assert long <= 1.2 * short < 3e-6


def test_a_long_sum_passes_in_any_order_and_fails_without_its_tail():
    """The reference adds in long double, so only the count of terms shows what a kernel's sum may lose."""
    reference = "long double s = 0; for (int64_t i = 0; i < N; i++) s += x[i] * x[i]; *y = (real)s;"

    def summing(terms):
        kernel = f"*y = 0; for (int64_t i = 0; i < {terms}; i++) *y += x[i] * x[i];"
        return plugin(kernel, reference, "x[n] -> y[]")

    for seed in (1, 2, 3):
        flags = ["--shape", "n=20000", "--values", "ordinary", "--seed", seed]
        assert checked(summing("N"), *flags)["resolution"] < 1e-4
        checked(summing("N - 32"), *flags, verdict="fail")


def test_a_reference_that_obeys_the_rounding_mode():
    """Under the other modes rint becomes ceil and floor, which must not pass for noise."""
    reference = each("rint(4 * x[i]) + x[i]")
    assert checked(plugin(each("rintf(4 * x[i]) + x[i]"), reference), "--shape", "n=99")["resolution"] < 1e-5
    checked(plugin(each("floorf(4 * x[i]) + x[i]"), reference), "--shape", "n=99", verdict="fail")


def with_backward(kernel_slope, reference_slope):
    def backward(name, real, slope):
        loop = f"for (int64_t i = 0; i < N; i++) dx[i] = dy[i] * ({slope});"
        return f"static int {name}(const secant_call *call) {{ VECTORS({real}); GRADIENTS({real}); {loop} return 0; }}"

    more = backward("backward", "float", kernel_slope) + backward("exact", "double", reference_slope)
    fields = ".backward = backward, .reference_backward = exact"
    return plugin(each("x[i] * x[i]"), each("x[i] * x[i]"), more=more, fields=fields)


def test_a_backward_pass_of_the_reference_is_used_only_if_it_is_right():
    shape = ["--shape", "n=300"]
    sharp = checked(with_backward("2 * x[i]", "2 * x[i]"), *shape)
    assert sharp["resolution"] < 3e-6 and sharp["forwards"] < 10 * sharp["cases"]

    assert checked(with_backward("2.00002f * x[i]", "2 * x[i]"), *shape, verdict="fail")["diagnosis"] == "scale"
    checked(with_backward("2 * x[i]", "3 * x[i]"), *shape)
    checked(with_backward("3 * x[i]", "3 * x[i]"), *shape, verdict="fail")


def test_a_declared_type():
    through_bf16 = each("tanhf(secant_from_bf16(secant_to_bf16(x[i])))")
    source = plugin(through_bf16, each("tanh(x[i])"))
    assert 'declare the precision "bf16"' in checked(source, verdict="fail")["message"]

    replay = checked(source, "--precision", "f16", verdict="fail")["replay"]
    assert "--precision f16" in replay
    assert "at the declared precision bf16" in run("check", source, "--precision", "bf16").stdout

    declared = '.precision = "bf16"'
    assert checked(plugin(through_bf16, each("tanh(x[i])"), fields=declared))["precision"] == "bf16"
    checked(plugin(each("1.02f * tanhf(x[i])"), each("tanh(x[i])"), fields=declared), verdict="fail")


RELU_OF_PRODUCT = """
#include <secant/half.h>
#include <secant/kernel.h>
#include <string.h>

#define SIZES const int64_t N = call->in[0].shape[0], I = call->in[0].shape[1], O = call->in[1].shape[0]
#define EACH(index, size) for (int64_t index = 0; index < size; index++)

static float to_bf16(float value) {
    return secant_from_bf16(secant_to_bf16(value));
}

static float to_tf32(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    bits &= 0xffffe000;
    memcpy(&value, &bits, sizeof bits);
    return value;
}

#define FORWARD(name, real, narrow)                                             \\
    static int name(const secant_call *call) {                                  \\
        SIZES;                                                                  \\
        const real *x = call->in[0].data, *w = call->in[1].data;                \\
        real *y = call->out[0].data;                                            \\
        EACH(n, N) EACH(o, O) {                                                 \\
            real sum = 0;                                                       \\
            EACH(i, I) sum += narrow(x[n * I + i]) * narrow(w[o * I + i]);      \\
            y[n * O + o] = sum > 0 ? sum : 0;                                   \\
        }                                                                       \\
        return 0;                                                               \\
    }
FORWARD(forward, float, to_PRECISION)
FORWARD(reference, double, (double))

static int backward(const secant_call *call) {
    SIZES;
    const float *x = call->in[0].data, *w = call->in[1].data, *y = call->out[0].data, *dy = call->dout[0].data;
    float *dx = call->din[0].data, *dw = call->din[1].data;
    memset(dx, 0, N * I * sizeof *dx);
    memset(dw, 0, O * I * sizeof *dw);

    EACH(n, N) EACH(o, O) EACH(i, I) {
        const float dz = y[n * O + o] > 0 ? to_PRECISION(dy[n * O + o]) : 0;
        dx[n * I + i] += dz * to_PRECISION(w[o * I + i]);
        dw[o * I + i] += FACTOR * dz * to_PRECISION(x[n * I + i]);
    }
    return 0;
}

SECANT_KERNELS({.name = "k", .signature = "x[n,i], w[o,i] -> y[n,o]", .dtype = SECANT_F32, .precision = "PRECISION",
                .forward = forward, .backward = backward, .reference = reference})
"""


def relu_of_product(precision, factor=1):
    """Writes a plug-in whose factors are rounded to `precision`. Its gradient of w is multiplied by `factor`."""
    Path("k.c").write_text(RELU_OF_PRODUCT.replace("PRECISION", precision).replace("FACTOR", str(factor)))
    return "k.c"


def test_a_declared_type_may_round_across_a_kink():
    checked(relu_of_product("bf16"), "--quick")
    assert checked(relu_of_product("bf16", 1.3), "--quick", verdict="fail")["diagnosis"] == "scale"
    assert checked(relu_of_product("tf32", 1.05), "--quick", verdict="fail")["diagnosis"] == "scale"


def test_such_a_kink_is_allowed_for_in_the_further_passes():
    """In each case a sum rounds across zero, which only the pass along the gradient or of the last elements meets."""
    checked(relu_of_product("bf16"), "--shape", "n=3,i=1025,o=3", "--seed", 169)
    checked(relu_of_product("tf32"), "--shape", "n=17,i=36,o=100", "--seed", 186)

    # With one of only four outputs on the kink, too little is left for a pass.
    few_outputs = ["--shape", "n=2,i=128,o=2", "--seed", 393, "--values", "offset"]
    checked(relu_of_product("bf16"), *few_outputs, verdict="inconclusive")


def test_a_declared_accuracy_is_a_bound():
    source = plugin(each("x[i] * (1 + 1e-4f * sinf(50 * x[i]))"), each("x[i]"))
    assert checked(source, "--precision", "1e-4")["resolution"] < 3e-4
    checked(source, "--precision", "2e-5", verdict="fail")

    named = checked(source, verdict="fail")["message"].split('declare the precision "')[1].split('"')[0]
    checked(source, "--precision", named)


def test_a_declaration_that_makes_no_sense_is_refused():
    source = plugin(each("x[i]"), each("x[i]"))
    for text in ("fp16", "0", "1", "-1e-3", "nan", "1e-3x"):
        refuses(f'not "{text}"', "check", source, "--precision", text)

    assert (
        'not "half"'
        in checked(plugin(each("x[i]"), each("x[i]"), fields='.precision = "half"'), verdict="error")["message"]
    )


def test_a_blunt_check_says_why():
    source = plugin(each("sinf(1e4f * x[i])"), each("sin(10000 * x[i])"))
    assert "ill-conditioned" in run("check", source, "--shape", "n=100").stdout

    source = plugin(each("(x[i] + 1e4f) - 1e4f"), each("(x[i] + 10000) - 10000"))
    assert "its formula rounds that much" in run("check", source, "--shape", "n=100").stdout


def test_noise_that_drowns_a_result_is_no_pass():
    source = plugin(each("0"), each("sin(1e9 * x[i])"))
    result = checked(source, "--shape", "n=100", "--values", "ordinary", verdict="inconclusive")
    assert "ill-conditioned" in result["message"]


def test_the_worst_resolution_is_shown_if_it_is_much_coarser():
    source = plugin(each("x[i] * cosf(i * 0.37f)"), each("x[i] * cos((real)i * (real)0.37)"))
    result = checked(source)
    assert result["worst_resolution"] > 10 * result["resolution"]
    assert f"(at worst {result['worst_resolution']:.0e})" in run("check", source).stdout


main()
