/* The comparator, conversions, and the reading of numbers and signatures. */
#include "core/compare.h"
#include "core/random.h"
#include "core/text.h"
#include "ops/op.h"
#include "ops/syntax/tensors.h"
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

static double value_of(uint16_t bits, secant_dtype dtype) {
    double value;
    sec_to_double(&value, &bits, dtype, 1);
    return value;
}

static uint16_t bits_of(double value, secant_dtype dtype) {
    uint16_t bits;
    sec_from_double(&bits, dtype, &value, 1);
    return bits;
}

/* Whether a 16-bit float comes back from double as it was. A NaN need only stay a NaN. */
static bool survives_round_trip(uint16_t bits, secant_dtype dtype) {
    const double value = value_of(bits, dtype);
    const uint16_t returned = bits_of(value, dtype);
    return isnan(value) ? isnan(value_of(returned, dtype)) : returned == bits;
}

/* Whether the doubles between a 16-bit float and the next round to the nearer one, and the midpoint to the even one. */
static bool rounds_to_nearest_even(uint16_t bits, secant_dtype dtype) {
    const uint16_t next_bits = (uint16_t)(bits + 1);
    const uint16_t even_bits = bits % 2 == 0 ? bits : next_bits;
    const double value = value_of(bits, dtype);
    const double next_value = value_of(next_bits, dtype);
    const double midpoint = (value + next_value) / 2;
    if (!isfinite(midpoint)) return true;

    return bits_of(nextafter(midpoint, value), dtype) == bits && bits_of(midpoint, dtype) == even_bits &&
           bits_of(nextafter(midpoint, next_value), dtype) == next_bits;
}

static void test_sixteen_bit_floats(secant_dtype dtype) {
    int wrong = 0;
    for (unsigned bits = 0; bits <= UINT16_MAX; bits++) {
        if (!survives_round_trip((uint16_t)bits, dtype)) wrong++;
        if (!rounds_to_nearest_even((uint16_t)bits, dtype)) wrong++;
    }
    OK(wrong == 0, "all 65,536 %s values convert and round rightly", sec_dtype(dtype)->name);
}

static void test_parsing_numbers(void) {
    int64_t integer;
    OK(sec_parse_integer(" 1e3 ", &integer) && integer == 1000, "an integer may have an exponent");
    OK(!sec_parse_integer("1.000", &integer) && !sec_parse_integer("12x", &integer) &&
           !sec_parse_integer("99999999999999999999", &integer),
       "doubtful integers are refused");

    double real;
    OK(!sec_parse_real("nan", &real) && !sec_parse_real("0,5", &real) && !sec_parse_real("", &real),
       "doubtful reals are refused");
}

static void test_printing_reals(void) {
    enum { SEED = 7, LARGEST_EXPONENT = 1000 };

    int wrong = 0;
    for (int k = 0; k < 2 * LARGEST_EXPONENT; k++) {
        const double value = ldexp(sec_jitter(SEED, (uint64_t)k), k - LARGEST_EXPONENT);
        char text[64] = "";
        sec_append_real(text, sizeof text, value);

        double parsed;
        if (!sec_parse_real(text, &parsed) || parsed != value) wrong++;
    }
    OK(wrong == 0, "a printed real reads back exactly");
}

static int sign_of(int x) {
    return (x > 0) - (x < 0);
}

static void test_order_of_names(void) {
    static const char *const sorted[] = {"a", "a/2", "a/02", "a/10", "a.b", "a1", "b"};

    int wrong = 0;
    for (int i = 0; i < SEC_COUNT(sorted); i++)
        for (int j = 0; j < SEC_COUNT(sorted); j++)
            if (sign_of(sec_name_order(sorted[i], sorted[j])) != sign_of(i - j)) wrong++;
    OK(wrong == 0, "names sort by their numbers, and groups stay together");
}

static void test_a_valid_signature(void) {
    static sec_signature signature;
    const int status =
        sec_signature_parse(&signature, " x[n,d]>0, w[4*h,d]:bf16 ,ids[n]<v,s[] ->y[n,4*h+1]; eps=1e-5|1", NULL);
    OK(status == 0 && signature.inputs == 4 && signature.outputs == 1 && signature.dims == 4, "a signature parses");

    const sec_spec *x = &signature.tensor[0];
    const sec_spec *w = &signature.tensor[1];
    const sec_spec *ids = &signature.tensor[2];
    const sec_spec *y = &signature.tensor[4];
    const int64_t dims[] = {2, 3, 5, 7}; /* n, d, h and v */
    OK(sec_extent_value(&y->extent[1], (sec_sizes){.dim = dims}) == 21, "an extent is evaluated");
    OK(!sec_spec_allows(x, 0) && w->dtype == SECANT_BF16 && !sec_spec_has_gradient(ids),
       "domains, dtypes and indices are kept");
}

static void test_invalid_signatures(void) {
    static const struct {
        const char *text;
        const char *cause;
    } invalid[] = {
        {"x[n] y[n]", "'->'"},
        {"x[n,] -> y[n]", "a dimension"},
        {"x[n], x[n] -> y[]", "one name"},
        {"x[n]>1<0 -> y[n]", "domain is empty"},
        {"x[n] -> x[2*n]", "in place"},
        {"x[0] -> y[]", "above 0"},
        {"x[a,a,a,a,a,a,a,a,a] -> y[]", "8 axes"},
    };

    static sec_signature signature;
    for (int k = 0; k < SEC_COUNT(invalid); k++) {
        const int status = sec_signature_parse(&signature, invalid[k].text, NULL);
        OK(status != 0 && strstr(sec_message(), invalid[k].cause), "\"%s\" is refused by its cause", invalid[k].text);
    }
}

int main(void) {
    test_comparator();
    test_sixteen_bit_floats(SECANT_F16);
    test_sixteen_bit_floats(SECANT_BF16);
    test_parsing_numbers();
    test_printing_reals();
    test_order_of_names();
    test_a_valid_signature();
    test_invalid_signatures();
    return tap_done();
}
