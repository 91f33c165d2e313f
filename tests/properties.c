/* Seeded property tests: the comparator, the distance between tensors, and signatures. */
#include "core/compare.h"
#include "core/random.h"
#include "core/text.h"
#include "ops/signature.h"
#include "tests/tap.h"
#include "verify/compare/distance.h"

#include <float.h>

enum { ROUNDS = 20000, LENGTH = 2100 };

static sec_random *chance;

static int64_t below(int64_t bound) { return sec_below(chance, bound); }

static double any_number(void) {
    static const double special[] = {0, -0.0, NAN, INFINITY, -INFINITY, DBL_MAX, -DBL_MAX, DBL_TRUE_MIN, 1};
    return below(3) ? ldexp(sec_normal(chance), (int)below(below(2) ? 8 : 2000) - 1000 * (int)below(2))
                    : special[below(SEC_COUNT(special))];
}

static void test_comparator(void) {
    int symmetric = 0, monotonic = 0, classified = 0;
    for (int round = 0; round < ROUNDS; round++) {
        const double a = any_number(), b = below(4) ? any_number() : a, bound = fabs(any_number());
        const bool agrees = sec_agree(a, b, bound);
        symmetric += agrees == sec_agree(b, a, bound) && agrees == sec_agree(-a, -b, bound);
        monotonic += !agrees || sec_agree(a, b, 2 * bound);
        classified += isnan(a) || isnan(b) || isnan(bound) ? !agrees
                      : a == b                             ? agrees
                      : isinf(a) || isinf(b)               ? !agrees
                                                           : !sec_agree(a, b, 0);
    }
    OK(symmetric == ROUNDS, "the comparator is symmetric");
    OK(monotonic == ROUNDS, "a wider bound passes what a narrower one does");
    OK(classified == ROUNDS, "no bound passes a NaN or a lone infinity, and a bound of 0 only equal values");
}

/* Long double is compared pair by pair, so it is the model for the vector paths. */
static bool is_like_the_plain_path(secant_dtype dtype) {
    static double values[2][LENGTH], stored[2][LENGTH];
    static long double wide[2][LENGTH];
    const int64_t count = 1 + below(LENGTH), odd = below(2) ? 500 : 1 << 30;
    const double scale = ldexp(1, (int)below(40) - 30), noise = ldexp(1, -(int)below(30));
    const sec_tolerance tolerance = {noise * (double)below(8), scale * noise * (double)below(2), .nan_equal = below(2)};
    for (int64_t i = 0; i < count; i++) {
        values[1][i] = below(odd) ? scale * sec_normal(chance) : any_number();
        values[0][i] = below(odd) ? values[1][i] * (1 + noise * sec_normal(chance)) : any_number();
    }
    for (int side = 0; side < 2; side++) {
        sec_from_double(stored[side], dtype, values[side], count);
        sec_to_double(values[side], stored[side], dtype, count);
        for (int64_t i = 0; i < count; i++) wide[side][i] = values[side][i];
    }
    sec_distance quick = {{dtype, dtype}, .tolerance = tolerance},
                 plain = {{SEC_WIDE, SEC_WIDE}, .tolerance = tolerance};
    const int64_t worst = sec_distance_add(&quick, stored[0], stored[1], count);
    const int64_t expected = sec_distance_add(&plain, wide[0], wide[1], count);
    const double relative = sec_distance_relative(&plain);
    return worst == expected && quick.mismatches == plain.mismatches && quick.nonfinite == plain.nonfinite &&
           sec_agree(quick.max_abs, plain.max_abs, DBL_EPSILON * plain.max_abs) &&
           sec_agree(sec_distance_relative(&quick), relative, LENGTH * DBL_EPSILON * relative);
}

static void test_distance(secant_dtype dtype) {
    int right = 0;
    for (int round = 0; round < ROUNDS / 40; round++) right += is_like_the_plain_path(dtype);
    OK(right == ROUNDS / 40, "in %s, the vector paths of a diff find what the plain one does", sec_dtype(dtype)->name);
}

static const int64_t SIZES[] = {2, 3, 5, 7};

static const char *gap(void) { return (const char *[]){"", "", " ", "\t ", "\n"}[below(5)]; }

/* Appends a random extent over the dimensions a to d, and returns its value at SIZES. */
static int64_t write_extent(char *text, size_t size) {
    int64_t sum = 0;
    for (int64_t term = 0, terms = 1 + below(SEC_MAX_TERMS); term < terms; term++) {
        const int64_t divisor = 1 + below(3);
        int64_t product = 1 + below(9);
        sec_append(text, size, "%s%s%s%d", gap(), term ? "+" : "", gap(), (int)product);
        for (int64_t factors = below(SEC_MAX_FACTORS + 1); factors; factors--) {
            const int64_t dim = below(SEC_COUNT(SIZES));
            sec_append(text, size, "%s*%s%c", gap(), gap(), (char)('a' + dim));
            product *= SIZES[dim];
        }
        if (divisor > 1) sec_append(text, size, "%s/%s%d", gap(), gap(), (int)divisor);
        sum += product / divisor;
    }
    return sum;
}

static bool reads_back(void) {
    static sec_signature s;
    char text[1 << 14] = "first[a,b,c,d]";
    int64_t extent[6][SECANT_MAX_RANK];
    const int tensors = 2 + (int)below(5), inputs = 1 + (int)below(tensors - 1);
    int rank[6];
    for (int k = 1; k < tensors; k++) {
        SEC_APPEND(text, "%s%s%st%d%s[", gap(), k == inputs ? "->" : ",", gap(), k, gap());
        rank[k] = (int)below(SECANT_MAX_RANK + 1);
        for (int axis = 0; axis < rank[k]; axis++) {
            SEC_APPEND(text, "%s", axis ? "," : "");
            extent[k][axis] = write_extent(text, sizeof text);
        }
        SEC_APPEND(text, "%s]", gap());
    }
    bool is_right = !sec_signature_parse(&s, text) && s.inputs == inputs && s.outputs == tensors - inputs;
    for (int k = 1; is_right && k < tensors; k++) {
        is_right = s.tensor[k].rank == rank[k];
        for (int axis = 0; axis < rank[k]; axis++)
            is_right &= sec_extent_value(&s.tensor[k].extent[axis], SIZES) == extent[k][axis];
    }
    *strrchr(text, ']') = 0;
    return is_right && sec_signature_parse(&s, text);
}

static void test_signatures(void) {
    int right = 0;
    for (int round = 0; round < ROUNDS / 10; round++) right += reads_back();
    OK(right == ROUNDS / 10, "a random signature means what was written, and is refused without its last bracket");
}

int main(void) {
    static sec_pool pool;
    chance = sec_random_new(&pool);
    sec_random_seed(chance, 1, 0);
    test_comparator();
    for (secant_dtype dtype = SECANT_F64; dtype <= SECANT_BF16; dtype++) test_distance(dtype);
    test_signatures();
    return tap_done();
}
