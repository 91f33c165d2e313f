/* The comparator, conversions, and the reading of numbers and signatures. */
#include "core/compare.h"
#include "core/random.h"
#include "core/text.h"
#include "ops/op.h"
#include "store/file.h"
#include "tests/tap.h"

static void test_comparator(void) {
    OK(sec_agree(1, 1.5, 0.5) && !sec_agree(1, 1.5, 0.49), "the bound is inclusive");
    OK(!sec_agree(NAN, NAN, INFINITY) && !sec_agree(1, 1, NAN), "a NaN passes no bound, and a NaN bound nothing");
    OK(sec_agree(INFINITY, INFINITY, 0) && !sec_agree(INFINITY, -INFINITY, INFINITY) &&
           !sec_agree(INFINITY, 1, INFINITY),
       "only like infinities agree");
    OK(sec_agree(0.0, -0.0, 0), "0 equals -0");
}

/* Every value survives the way back, and the points between neighbours round to the nearer, ties to even. */
static void test_halves(secant_dtype dtype) {
    int wrong = 0;
    for (unsigned bits = 0; bits < 1 << 16; bits++) {
        uint16_t pair[2] = {(uint16_t)bits, (uint16_t)(bits + 1)}, back[4];
        double x[2];
        sec_to_double(x, pair, dtype, 2);
        const double middle = (x[0] + x[1]) / 2,
                     probes[] = {x[0], nextafter(middle, x[0]), middle, nextafter(middle, x[1])};
        sec_from_double(back, dtype, probes, 4);
        if (isnan(x[0]))
            sec_to_double(x, back, dtype, 1), wrong += !isnan(x[0]);
        else
            wrong += back[0] != bits;
        if (isfinite(middle)) wrong += back[1] != pair[0] || back[2] != pair[bits % 2] || back[3] != pair[1];
    }
    OK(!wrong, "all 65,536 %s values convert and round rightly", sec_dtype(dtype)->name);
}

static void test_numbers(void) {
    int64_t n;
    double x;
    OK(sec_parse_integer(" 1e3 ", &n) && n == 1000, "an integer may have an exponent");
    OK(!sec_parse_integer("1.000", &n) && !sec_parse_integer("12x", &n) &&
           !sec_parse_integer("99999999999999999999", &n),
       "doubtful integers are refused");
    OK(!sec_parse_real("nan", &x) && !sec_parse_real("0,5", &x) && !sec_parse_real("", &x),
       "doubtful reals are refused");
    int wrong = 0;
    for (uint64_t k = 0; k < 2000; k++) {
        char text[64] = "";
        const double value = ldexp(sec_jitter(7, k), (int)k - 1000);
        sec_append_real(text, sizeof text, value);
        wrong += !sec_parse_real(text, &x) || x != value;
    }
    OK(!wrong, "a printed real reads back exactly");
}

static void test_names(void) {
    static const char *const names[] = {"a", "a/2", "a/02", "a/10", "a.b", "a1", "b"};
    int wrong = 0;
    for (int i = 0; i < SEC_COUNT(names); i++)
        for (int j = 0; j < SEC_COUNT(names); j++) {
            const int order = sec_name_order(names[i], names[j]);
            wrong += (order > 0) - (order < 0) != (i > j) - (i < j);
        }
    OK(!wrong, "names sort by their numbers, and groups stay together");
}

static void test_signatures(void) {
    static sec_signature s;
    static const char *const bad[][2] = {{"x[n] y[n]", "'->'"},
                                         {"x[n,] -> y[n]", "a dimension"},
                                         {"x[n], x[n] -> y[]", "one name"},
                                         {"x[n]>1<0 -> y[n]", "domain is empty"},
                                         {"x[n] -> x[2*n]", "in place"},
                                         {"x[0] -> y[]", "above 0"},
                                         {"x[a,a,a,a,a,a,a,a,a] -> y[]", "8 axes"}};
    OK(!sec_signature_parse(&s, " x[n,d]>0, w[4*h,d]:bf16 ,ids[n]<v,s[] ->y[n,4*h+1]; eps=1e-5|1") && s.inputs == 4 &&
           s.outputs == 1 && s.dims == 4,
       "a signature parses");
    OK(sec_extent_value(&s.tensor[4].extent[1], (int64_t[]){2, 3, 5, 7}) == 21, "an extent is evaluated");
    OK(!sec_spec_allows(&s.tensor[0], 0) && s.tensor[1].dtype == SECANT_BF16 && !sec_spec_has_gradient(&s.tensor[2]),
       "domains, dtypes and indices are kept");
    for (int k = 0; k < SEC_COUNT(bad); k++)
        OK(sec_signature_parse(&s, bad[k][0]) && strstr(sec_message(), bad[k][1]), "\"%s\" is refused by its cause",
           bad[k][0]);
}

int main(void) {
    test_comparator();
    test_halves(SECANT_F16);
    test_halves(SECANT_BF16);
    test_numbers();
    test_names();
    test_signatures();
    return tap_done();
}
