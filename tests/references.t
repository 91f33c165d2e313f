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
