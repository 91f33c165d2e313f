#!/usr/bin/env python3
"""What a signature, its limits and its suffixes say is obeyed, and what is doubtful gets a message with its column."""

import json
import subprocess
from pathlib import Path

from harness import ROOT, main, need, report, run

HEADING = "#include <secant/access.h>\n#include <math.h>\n"

# A kernel that is its own reference: it fills its output from its first input, and logs what it was given.
LOGGING = """
static int forward(const secant_call *call) {
    for (int64_t i = 0; i < secant_count(call->out); i++) secant_set(call->out, i, secant_get(call->in, 0));
    if (call->out->dtype == SECANT_F64 || !call->checks_writes) return 0;

    const secant_tensor *last = &call->in[call->inputs - 1];
    double least = INFINITY, most = -INFINITY;
    for (int64_t i = 0; i < secant_count(last); i++) {
        least = fmin(least, secant_get(last, i));
        most = fmax(most, secant_get(last, i));
    }

    printf("{\\"least\\": %.17g, \\"most\\": %.17g, \\"count\\": %ld", least, most, (long)secant_count(call->out));
    for (int d = 0; d < call->dims; d++) printf(", \\"%s\\": %g", call->dim[d].name, call->dim[d].value);
    for (int a = 0; a < call->attributes; a++)
        printf(", \\"%s\\": %g", call->attribute[a].name, call->attribute[a].value);
    puts("}");
    return fflush(stdout);
}
"""


def write_plugin(signature, code=LOGGING, **fields):
    texts = "".join(f", .{name} = {json.dumps(text)}" for name, text in {"signature": signature, **fields}.items())
    descriptor = f'{{.name = "k", .dtype = SECANT_F32, .forward = forward, .reference = forward{texts}}}'
    Path("k.c").write_text(f"{HEADING}{code}\nSECANT_KERNELS({descriptor})\n")


def calls_of(signature, **fields):
    """Returns what each call of a sweep was given."""
    write_plugin(signature, **fields)
    done = run("check", "k.c")
    assert done.returncode == 0, done.stdout
    return [json.loads(line) for line in done.stderr.splitlines()]


def result_of(signature, verdict, code=LOGGING, **fields):
    write_plugin(signature, code, **fields)
    return report("check", "k.c", "--values", "ordinary", verdict=verdict)["results"][0]


def test_an_extent_has_parentheses_and_attributes():
    calls = calls_of("x[w], k[r] -> y[(w+2*pad-r)/stride+1]; pad=0|2, stride=1|3")
    assert all(call["count"] == (call["w"] + 2 * call["pad"] - call["r"]) // call["stride"] + 1 for call in calls)
    assert {(call["pad"], call["stride"]) for call in calls} == {(0, 1), (0, 3), (2, 1), (2, 3)}
    assert max(call["r"] for call in calls) > 1024


def test_limits_relate_dimensions_and_list_sizes():
    calls = calls_of("x[h,d], w[g,k] -> y[h]", limits="k<=d, h%g, d=64|128")
    assert all(call["k"] <= call["d"] and call["h"] % call["g"] == 0 for call in calls)
    assert {call["d"] for call in calls} == {64, 128}
    assert any(call["k"] == 128 for call in calls)
    assert any(1 < call["g"] < call["h"] for call in calls)

    skipped = report("check", "k.c", "--shape", "h=5,g=2,d=64,k=1", verdict="inconclusive")["results"][0]
    assert skipped["verdict"] == "skip" and "h%g" in skipped["message"]


def test_integers_are_drawn_over_their_whole_range():
    for suffixes, ends in {
        ":i8": (-128, 127),
        ":u8": (0, 255),
        ":bool": (0, 1),
        ":i32>=-127<=127": (-127, 127),
        ":i32>0<100000": (1, 99999),
        ":i64>=-1e15<=1e15": (-1e15, 1e15),
        ":i32": (0, 7),
    }.items():
        calls = calls_of(f"x[n], q[n]{suffixes} -> y[n]")
        assert (min(call["least"] for call in calls), max(call["most"] for call in calls)) == ends, suffixes


def test_an_index_may_start_below_zero_or_have_an_ignored_value():
    for suffixes, least in {">=-1<v": -1, ":i64<v:ignores(-100)": -100, "<v": 0}.items():
        calls = calls_of(f"x[n,v], t[n]{suffixes} -> y[n]")
        assert min(call["least"] for call in calls) == least
        assert all(call["most"] < call["v"] for call in calls)
        assert any(call["most"] == call["v"] - 1 > 1000 for call in calls)


def test_what_is_doubtful_gets_a_warning_with_its_column():
    for signature, column, words in [
        ("x[t], pos[t]<4096 -> y[t]", 13, "pos is a float"),
        ("x[w] -> y[w/2+1/2+1]", 15, "put it in parentheses"),
        ("x[n], m[n]:mask>0 -> y[n]", 16, "this range is ignored"),
        ("x[n], q[n]:i8<=1000 -> y[n]", 14, "does not hold"),
        ("x[p] -> y[p]; p=0.5", 3, "a dimension of its own"),
    ]:
        warning = result_of(signature, "pass")["warning"]
        assert words in warning and f"column {column}" in warning, warning


def test_what_cannot_be_obeyed_is_refused_with_its_column():
    for signature, fields, column, words in [
        ("x[(n+1] -> y[n]", {}, 7, "expected ')'"),
        ("x[n]:i8:logits -> y[n]", {}, 9, "logits must be floats"),
        ("x[n]:ignores(0) -> y[n]", {}, 6, "only an index"),
        ("x[n]:const:accumulates -> y[n]", {}, 12, "only a dense gradient"),
        ("x[n] -> y[n]", {"mutates": "x, z"}, 4, "no such tensor"),
        ("x[n] -> y[n]", {"mutates": "1"}, 1, "no such position"),
        ("x[n] -> y[2*n]", {"aliases": "y=x"}, 1, "differ in shape"),
        ("x[n], w[n] -> y[n]", {"aliases": "y=x, w=x"}, 6, "a result and an argument"),
        ("x[n], t[n]:u8<n:ignores(-1) -> y[n]", {}, 17, "does not hold the ignored value"),
        ("x[n]:f8e4m3>500 -> y[n]", {}, 12, "holds no such values"),
        ("x[n] -> y[n]", {"limits": "n%2, D%8"}, 6, "no dimension D"),
        ("x[n] -> y[n]", {"limits": "n+1"}, 4, "expected"),
    ]:
        message = result_of(signature, "error", **fields)["message"]
        assert words in message and f"column {column}" in message, message


def test_a_restated_op_names_what_does_not_fit():
    assert "its tensor x" in result_of("x[t,h,d], p[t]:i32 -> y[t,h,d]", "error", op="rope")["message"]
    assert "up stands for the op's gate" in result_of("up[n,d], gate[n,d] -> y[n,d]", "pass", op="swiglu")["warning"]


def test_an_output_is_held_to_its_range():
    """The cosine of a vector with itself rounds to just above 1."""
    cosine = """
static int forward(const secant_call *call) {
    float squares = 0;
    for (int64_t i = 0; i < secant_count(call->in); i++) squares += powf((float)secant_get(call->in, i), 2);
    secant_set(call->out, 0, squares / sqrtf(squares) / sqrtf(squares));
    return 0;
}"""
    result_of("x[n] -> y[]>=-1<=1", "pass", cosine)
    assert result_of("x[n] -> y[]<=0.999", "fail", cosine)["diagnosis"] == "range"


def test_a_mistake_with_an_accessor_is_named():
    for statement, words in {
        "secant_in_bf16(call, 0)": "secant_in_bf16(call, 0): that tensor has another dtype",
        "secant_out_f32(call, 1)": "the signature has no such tensor",
        'secant_dim(call, "m")': "the signature has no dimension m",
    }.items():
        write_plugin("x[n] -> y[n]", f"static int forward(const secant_call *call) {{ return !{statement}; }}")
        done = run("check", "k.c", "--shape", "n=1")
        assert done.returncode == 1 and words in done.stderr, done.stderr


def test_the_conversions_of_fp8_are_those_of_pytorch():
    """They are tried on every f16, and on the floats next to each. PyTorch does not saturate, so it gets a clamp."""
    torch = need("torch")
    every_half = torch.arange(-(2**15), 2**15).to(torch.int16).view(torch.float16).float()
    x = torch.cat([every_half, every_half * (1 + 2**-23), every_half * (1 - 2**-23)])

    for name, dtype in {"f8e4m3": torch.float8_e4m3fn, "f8e5m2": torch.float8_e5m2}.items():
        Path("convert.c").write_text(f"""{HEADING}int main(void) {{
    for (float x; fread(&x, sizeof x, 1, stdin);) {{
        const float rounded = secant_from_{name}(secant_to_{name}(x));
        fwrite(&rounded, sizeof rounded, 1, stdout);
    }}
}}""")
        subprocess.run(["cc", f"-I{ROOT}/src/include", "convert.c", "-o", "convert"], check=True)
        output = subprocess.run(["./convert"], input=x.numpy().tobytes(), capture_output=True, check=True).stdout

        largest = torch.finfo(dtype).max
        expected = x.clamp(-largest, largest).to(dtype).float()
        got = torch.frombuffer(bytearray(output), dtype=torch.float32)
        torch.testing.assert_close(got, expected, rtol=0, atol=0, equal_nan=True)


main()
