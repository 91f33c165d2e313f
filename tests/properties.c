/* Seeded property tests of the comparator, the distance between tensors, and the parser of signatures. */
#include "core/compare.h"
#include "core/random.h"
#include "core/text.h"
#include "ops/syntax/tensors.h"
#include "tests/tap.h"
#include "verify/compare/distance.h"

#include <float.h>
#include <string.h>

enum { COMPARATOR_ROUNDS = 20000, DISTANCE_ROUNDS = 500, SIGNATURE_ROUNDS = 2000 };

static sec_random *generator;

static int64_t random_below(int64_t bound) {
    return sec_random_below(generator, bound);
}

static bool one_in(int64_t count) {
    return random_below(count) == 0;
}

/* Returns a special value, or a normal deviate times a power of two from anywhere in the range of doubles. */
static double any_double(void) {
    static const double special[] = {0, -0.0, NAN, INFINITY, -INFINITY, DBL_MAX, -DBL_MAX, DBL_TRUE_MIN, 1};
    if (one_in(3)) return special[random_below(SEC_COUNT(special))];

    int exponent = (int)random_below(one_in(2) ? 2000 : 8);
    if (one_in(2)) exponent -= 1000;
    return ldexp(sec_normal(generator), exponent);
}

/* ---- The comparator ---- */

static bool is_symmetric(double a, double b, double bound) {
    const bool agrees = sec_agree(a, b, bound);
    return agrees == sec_agree(b, a, bound) && agrees == sec_agree(-a, -b, bound);
}

static bool is_monotonic(double a, double b, double bound) {
    return !sec_agree(a, b, bound) || sec_agree(a, b, 2 * bound);
}

static bool handles_special_cases(double a, double b, double bound) {
    const bool agrees = sec_agree(a, b, bound);
    if (isnan(a) || isnan(b) || isnan(bound)) return !agrees;
    if (a == b) return agrees;
    if (isinf(a) || isinf(b)) return !agrees;
    return !sec_agree(a, b, 0);
}

static void test_comparator(void) {
    int symmetric = 0;
    int monotonic = 0;
    int handled = 0;
    for (int round = 0; round < COMPARATOR_ROUNDS; round++) {
        const double a = any_double();
        const double b = one_in(4) ? a : any_double();
        const double bound = fabs(any_double());

        if (is_symmetric(a, b, bound)) symmetric++;
        if (is_monotonic(a, b, bound)) monotonic++;
        if (handles_special_cases(a, b, bound)) handled++;
    }

    OK(symmetric == COMPARATOR_ROUNDS, "the comparator is symmetric");
    OK(monotonic == COMPARATOR_ROUNDS, "a wider bound passes what a narrower one does");
    OK(handled == COMPARATOR_ROUNDS, "no bound passes a NaN or a lone infinity, and a bound of 0 only equal values");
}

/* ---- The distance between tensors ---- */

/* Long enough to span three of the blocks that distance.c works in. */
enum { MAX_LENGTH = 2100 };

/* The same values, in the dtype under test and as long doubles. */
typedef struct {
    double stored[MAX_LENGTH]; /* room for any dtype up to f64 */
    long double wide[MAX_LENGTH];
} test_tensor;

static void store_values(test_tensor *tensor, secant_dtype dtype, const double *values, int64_t count) {
    static double rounded[MAX_LENGTH];
    sec_from_double(tensor->stored, dtype, values, count);
    sec_to_double(rounded, tensor->stored, dtype, count);
    for (int64_t i = 0; i < count; i++) tensor->wide[i] = rounded[i];
}

/* Draws `b` at a scale, and `a` as `b` with relative noise. Half of the time, a few elements are any double at all. */
static void draw_tensors(test_tensor *a, test_tensor *b, secant_dtype dtype, int64_t count, double scale,
                         double noise) {
    enum { OUTLIER_SPACING = 500 };

    static double a_values[MAX_LENGTH];
    static double b_values[MAX_LENGTH];
    const bool has_outliers = one_in(2);

    for (int64_t i = 0; i < count; i++) {
        b_values[i] = scale * sec_normal(generator);
        if (has_outliers && one_in(OUTLIER_SPACING)) b_values[i] = any_double();

        a_values[i] = b_values[i] * (1 + noise * sec_normal(generator));
        if (has_outliers && one_in(OUTLIER_SPACING)) a_values[i] = any_double();
    }

    store_values(a, dtype, a_values, count);
    store_values(b, dtype, b_values, count);
}

static bool distances_agree(const sec_distance *got, const sec_distance *expected) {
    const bool counts_agree =
        got->mismatches == expected->mismatches && got->nonfinite_mismatches == expected->nonfinite_mismatches;
    const bool maxima_agree = sec_agree(got->max_abs, expected->max_abs, DBL_EPSILON * expected->max_abs);

    const double relative = sec_distance_relative(expected);
    const bool norms_agree = sec_agree(sec_distance_relative(got), relative, MAX_LENGTH * DBL_EPSILON * relative);
    return counts_agree && maxima_agree && norms_agree;
}

/* Measures one random pair of tensors in a dtype and as long doubles. Long doubles are compared one element at a time,
 * so they are the reference for the vectorised paths. */
static bool vectorised_distance_matches_scalar(secant_dtype dtype) {
    const int64_t count = 1 + random_below(MAX_LENGTH);
    const double scale = ldexp(1, (int)random_below(40) - 30);
    const double noise = ldexp(1, -(int)random_below(30));
    static test_tensor a;
    static test_tensor b;
    draw_tensors(&a, &b, dtype, count, scale, noise);

    sec_tolerance tolerance = {0};
    tolerance.rtol = noise * (double)random_below(8);
    tolerance.atol = one_in(2) ? 0 : scale * noise;
    tolerance.nan_equal = one_in(2);

    sec_distance vectorised = {.a_dtype = dtype, .b_dtype = dtype, .tolerance = tolerance};
    sec_distance scalar = {.a_dtype = SEC_WIDE, .b_dtype = SEC_WIDE, .tolerance = tolerance};
    const int64_t worst_index = sec_distance_add(&vectorised, a.stored, b.stored, count);
    const int64_t expected_worst_index = sec_distance_add(&scalar, a.wide, b.wide, count);
    return worst_index == expected_worst_index && distances_agree(&vectorised, &scalar);
}

static void test_distance(secant_dtype dtype) {
    int passed = 0;
    for (int round = 0; round < DISTANCE_ROUNDS; round++) {
        if (vectorised_distance_matches_scalar(dtype)) passed++;
    }
    OK(passed == DISTANCE_ROUNDS, "in %s, the vectorised paths of a diff find what the scalar one does",
       sec_dtype(dtype)->name);
}

/* ---- Signatures ---- */

enum { MAX_TENSORS = 6 };

/* The sizes of the dimensions a, b, c and d. */
static const int64_t DIMENSION_SIZES[] = {2, 3, 5, 7};

/* A random signature, and what it means. Its tensor 0 is fixed, and declares the dimensions. */
typedef struct {
    char text[1 << 14];
    int tensor_count;
    int input_count;
    int rank[MAX_TENSORS];
    int64_t extent[MAX_TENSORS][SECANT_MAX_RANK];
} random_signature;

/* Appends random white space, which may be none, and then a token. */
static void append_token(random_signature *signature, const char *token) {
    static const char *const spaces[] = {"", "", " ", "\t ", "\n"};
    SEC_APPEND(signature->text, "%s%s", spaces[random_below(SEC_COUNT(spaces))], token);
}

static void append_number(random_signature *signature, int64_t number) {
    char token[16];
    SEC_PRINT(token, "%d", (int)number);
    append_token(signature, token);
}

enum { MOST_TERMS = 4, MOST_FACTORS = 4 };

/* Appends a term such as 3*a*c/2, and returns its value. */
static int64_t append_term(random_signature *signature) {
    static const char *const dimension_names[] = {"a", "b", "c", "d"};

    int64_t product = 1 + random_below(9);
    append_number(signature, product);

    const int64_t factor_count = random_below(MOST_FACTORS + 1);
    for (int64_t i = 0; i < factor_count; i++) {
        const int64_t dimension = random_below(SEC_COUNT(DIMENSION_SIZES));
        append_token(signature, "*");
        append_token(signature, dimension_names[dimension]);
        product *= DIMENSION_SIZES[dimension];
    }

    const int64_t divisor = 1 + random_below(3);
    if (divisor > 1) {
        append_token(signature, "/");
        append_number(signature, divisor);
    }
    return product / divisor;
}

/* Appends a sum of terms, and returns its value. */
static int64_t append_extent(random_signature *signature) {
    const int64_t term_count = 1 + random_below(MOST_TERMS);
    int64_t sum = 0;
    for (int64_t i = 0; i < term_count; i++) {
        append_token(signature, i > 0 ? "+" : "");
        sum += append_term(signature);
    }
    return sum;
}

static void append_tensor(random_signature *signature, int tensor) {
    char name[16];
    SEC_PRINT(name, "t%d", tensor);
    append_token(signature, tensor == signature->input_count ? "->" : ",");
    append_token(signature, name);

    append_token(signature, "[");
    signature->rank[tensor] = (int)random_below(SECANT_MAX_RANK + 1);
    for (int axis = 0; axis < signature->rank[tensor]; axis++) {
        if (axis > 0) append_token(signature, ",");
        signature->extent[tensor][axis] = append_extent(signature);
    }
    append_token(signature, "]");
}

static void draw_signature(random_signature *signature) {
    SEC_PRINT(signature->text, "first[a,b,c,d]");
    signature->tensor_count = 2 + (int)random_below(MAX_TENSORS - 1);
    signature->input_count = 1 + (int)random_below(signature->tensor_count - 1);
    for (int tensor = 1; tensor < signature->tensor_count; tensor++) append_tensor(signature, tensor);
}

static bool has_meaning_of(const sec_signature *parsed, const random_signature *written) {
    if (parsed->inputs != written->input_count) return false;
    if (parsed->outputs != written->tensor_count - written->input_count) return false;

    for (int tensor = 1; tensor < written->tensor_count; tensor++) {
        if (parsed->tensor[tensor].rank != written->rank[tensor]) return false;

        for (int axis = 0; axis < written->rank[tensor]; axis++) {
            const int64_t extent =
                sec_extent_value(&parsed->tensor[tensor].extent[axis], (sec_sizes){.dim = DIMENSION_SIZES});
            if (extent != written->extent[tensor][axis]) return false;
        }
    }
    return true;
}

static bool random_signature_parses_only_whole(void) {
    static random_signature written;
    static sec_signature parsed;
    draw_signature(&written);
    if (sec_signature_parse(&parsed, written.text, NULL) != 0 || !has_meaning_of(&parsed, &written)) return false;

    char *last_bracket = strrchr(written.text, ']');
    *last_bracket = '\0';
    return sec_signature_parse(&parsed, written.text, NULL) != 0;
}

static void test_signatures(void) {
    int passed = 0;
    for (int round = 0; round < SIGNATURE_ROUNDS; round++) {
        if (random_signature_parses_only_whole()) passed++;
    }
    OK(passed == SIGNATURE_ROUNDS,
       "a random signature means what was written, and is refused without its last bracket");
}

int main(void) {
    static sec_pool pool;
    generator = sec_random_new(&pool);
    sec_random_seed(generator, 1, 0);

    test_comparator();
    for (secant_dtype dtype = SECANT_F64; dtype <= SECANT_BF16; dtype++) test_distance(dtype);
    test_signatures();
    return tap_done();
}
