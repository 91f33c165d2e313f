/* Looks for a pattern in the mismatches of two tensors. A constant factor and a rounding are tested on tensors of any
 * size, in a second pass over the files that stops once both are refuted. The checker's other patterns need the tensors
 * whole in memory. */
#include "run/diff/explain.h"

#include "core/compare.h"
#include "core/simd.h"
#include "verify/compare/pattern.h"
#include "verify/compare/rearrangement.h"

#include <inttypes.h>
#include <string.h>

enum {
    BLOCK_SIZE = 512,
    MIN_LOADED_ELEMENTS = 4,       /* fewer elements than this show no pattern */
    MAX_LOADED_ELEMENTS = 1 << 22, /* 32 MiB of doubles for each tensor */
    MIN_SCALED_ELEMENTS = 3,       /* fewer nonzero elements than this may share a factor by chance */
    MIN_PATTERN_MISMATCHES = 2,    /* a single mismatch is no pattern */
    LSTM_GATES = 4,
    GRU_GATES = 3
};

/* The relative precision that is assumed at best, since the tests below are themselves computed in double. */
static const double MIN_EPS = 0x1p-50;

/* In units of eps: how far an element may be from the factor times its reference, and how far the factor must be from
 * 1 to be more than rounding noise. */
static const double SCALED_ELEMENT_TOLERANCE = 2;
static const double MIN_FACTOR_DEVIATION = 8;

/* A fitted factor below this is the rounding noise around zero. */
static const double NEGLIGIBLE_FACTOR = 1e-12;

/* In units of eps: what the search for patterns allows on top of the tolerance, so that no bound is zero. */
static const double PATTERN_SLACK = 0.25;

/* The types that a tensor may have been rounded to, the widest first. */
static const secant_dtype NARROW_DTYPES[] = {SECANT_F32, SECANT_F16, SECANT_BF16};

/* Returns the precision of the less precise tensor. */
static sec_precision precision_of(const sec_distance *distance) {
    sec_precision precision =
        sec_coarser_precision(sec_storage_precision(distance->a_dtype), sec_storage_precision(distance->b_dtype));
    precision.eps = fmax(precision.eps, MIN_EPS);
    return precision;
}

/* ---- Patterns that are tested element by element ---- */

/* Each hypothesis starts out true, and becomes false at the first element that refutes it. */
typedef struct {
    secant_dtype a_dtype;
    secant_dtype b_dtype;
    double eps;

    /* A = factor * B */
    bool is_scaled;
    double factor;
    int64_t nonzero_count; /* of B; only these elements say anything about the factor */

    /* For each of NARROW_DTYPES. */
    bool a_is_rounded_b[SEC_COUNT(NARROW_DTYPES)];
    bool b_is_rounded_a[SEC_COUNT(NARROW_DTYPES)];
} hypotheses;

/* Returns the factor that takes B closest to A in the least-squares sense. B must not be all zero. */
static double fit_factor(const sec_distance *distance) {
    const double factor = (double)(1 + distance->sum_error_times_b / distance->sum_b_squared);
    const bool a_may_be_zero = distance->sum_error_squared == distance->sum_b_squared;
    return a_may_be_zero && fabs(factor) < NEGLIGIBLE_FACTOR ? 0 : factor;
}

static hypotheses initial_hypotheses(const sec_distance *distance) {
    hypotheses initial = {
        .a_dtype = distance->a_dtype,
        .b_dtype = distance->b_dtype,
        .eps = precision_of(distance).eps,
        .is_scaled = true,
        .factor = fit_factor(distance),
    };
    for (int k = 0; k < SEC_COUNT(NARROW_DTYPES); k++) {
        initial.a_is_rounded_b[k] = true;
        initial.b_is_rounded_a[k] = true;
    }
    return initial;
}

/* Whether a = factor * b within a tolerance. Adds the number of nonzero elements of `b` to `nonzero_count`. */
SEC_CLONED static bool is_multiple(const double *a, const double *b, int64_t count, double factor, double rtol,
                                   double atol, int64_t *nonzero_count) {
    int64_t mismatches = 0;
    int64_t nonzeros = 0;
#pragma omp simd reduction(+ : mismatches, nonzeros)
    for (int64_t i = 0; i < count; i++) {
        const double expected = factor * b[i];
        mismatches += !sec_agree(a[i], expected, rtol * fabs(expected) + atol);
        nonzeros += b[i] != 0;
    }

    *nonzero_count += nonzeros;
    return mismatches == 0;
}

/* Whether a block equals `original` rounded to a dtype. */
static bool is_rounding_of(const double *block, const double *original, secant_dtype dtype, int64_t count) {
    double rounded[BLOCK_SIZE];
    memcpy(rounded, original, (size_t)count * sizeof *rounded);
    sec_round(rounded, dtype, count);

    for (int64_t i = 0; i < count; i++) {
        if (!sec_agree(rounded[i], block[i], 0)) return false;
    }
    return true;
}

/* Tests the hypotheses that still hold on a block, and returns whether any is left. */
static bool test_block(hypotheses *tested, const double *a, const double *b, int64_t count) {
    if (tested->is_scaled) {
        /* Either tensor may have lost a subnormal's worth to underflow. */
        const double atol = sec_ulp(0, tested->a_dtype) + sec_ulp(0, tested->b_dtype) * fabs(tested->factor);
        const double rtol = SCALED_ELEMENT_TOLERANCE * tested->eps;
        tested->is_scaled = is_multiple(a, b, count, tested->factor, rtol, atol, &tested->nonzero_count);
    }

    bool is_any_left = tested->is_scaled;
    for (int k = 0; k < SEC_COUNT(NARROW_DTYPES); k++) {
        if (tested->a_is_rounded_b[k]) tested->a_is_rounded_b[k] = is_rounding_of(a, b, NARROW_DTYPES[k], count);
        if (tested->b_is_rounded_a[k]) tested->b_is_rounded_a[k] = is_rounding_of(b, a, NARROW_DTYPES[k], count);
        if (tested->a_is_rounded_b[k] || tested->b_is_rounded_a[k]) is_any_left = true;
    }
    return is_any_left;
}

static bool test_tile(void *context, const sec_tiles *tiles, const void *a, const void *b) {
    hypotheses *tested = context;
    const int a_element_size = sec_dtype(tested->a_dtype)->size;
    const int b_element_size = sec_dtype(tested->b_dtype)->size;

    for (int64_t start = 0; start < tiles->box.count; start += BLOCK_SIZE) {
        const int64_t count = SEC_MIN(BLOCK_SIZE, tiles->box.count - start);
        double a_block[BLOCK_SIZE];
        double b_block[BLOCK_SIZE];
        sec_to_double(a_block, (const char *)a + start * a_element_size, tested->a_dtype, count);
        sec_to_double(b_block, (const char *)b + start * b_element_size, tested->b_dtype, count);

        if (!test_block(tested, a_block, b_block, count)) return false;
    }
    return true;
}

static void diagnose_all_zero(const sec_file *file, sec_finding *finding) {
    sec_finding_why(finding, SEC_ZERO, SEC_CERTAIN, "it is all zero in %s", file->path);
}

/* Returns the side that becomes equal to the other when it is rounded to NARROW_DTYPES[k], or NULL. */
static const sec_diff_side *unrounded_side(const sec_diff_pair *pair, const hypotheses *tested, int k) {
    if (tested->a_is_rounded_b[k] && sec_is_float(tested->b_dtype)) return &pair->b;
    if (tested->b_is_rounded_a[k] && sec_is_float(tested->a_dtype)) return &pair->a;
    return NULL;
}

/* Diagnoses one tensor as the other, rounded, if the tests bear that out. Returns whether it did. */
static bool diagnose_rounding(const sec_diff_pair *pair, const hypotheses *tested, sec_finding *finding) {
    for (int k = 0; k < SEC_COUNT(NARROW_DTYPES); k++) {
        const sec_diff_side *side = unrounded_side(pair, tested, k);
        if (!side) continue;

        sec_finding_why(finding, SEC_PRECISION, SEC_CERTAIN, "they are equal after rounding %s to %s", side->file->path,
                        sec_dtype(NARROW_DTYPES[k])->name);
        return true;
    }
    return false;
}

/* Diagnoses A as zero, as -B or as another multiple of B, if the tests bear that out. Returns whether it did. */
static bool diagnose_factor(const sec_diff_pair *pair, const hypotheses *tested, sec_finding *finding) {
    if (!tested->is_scaled) return false;

    const double factor = tested->factor;
    if (factor == 0) {
        diagnose_all_zero(pair->a.file, finding);
        return true;
    }
    if (sec_agree(factor, -1, tested->eps)) {
        sec_finding_why(finding, SEC_SIGN, SEC_CERTAIN, "every value has the opposite sign");
        return true;
    }
    if (tested->nonzero_count >= MIN_SCALED_ELEMENTS && fabs(factor - 1) > MIN_FACTOR_DEVIATION * tested->eps) {
        sec_finding_why(finding, SEC_SCALE, SEC_CERTAIN,
                        "the first is %.7g times the second, and the second %.7g times the first", factor, 1 / factor);
        return true;
    }
    return false;
}

/* Looks for a rounding or a constant factor, and returns whether it found one. */
static bool diagnose_elementwise(const sec_diff_pair *pair, const sec_distance *distance, sec_finding *finding) {
    if (distance->sum_b_squared == 0) {
        diagnose_all_zero(pair->b.file, finding);
        return true;
    }

    hypotheses tested = initial_hypotheses(distance);
    if (sec_pair_for_each_tile(pair, test_tile, &tested)) return false;
    return diagnose_rounding(pair, &tested, finding) || diagnose_factor(pair, &tested, finding);
}

/* ---- Patterns that need both tensors in memory ---- */

/* Row-major doubles. */
typedef struct {
    double *a;
    double *b;
} loaded_pair;

/* Reads both tensors whole, unless they are too large or too small for that to be of use. Returns whether it did. */
static bool load_pair(const sec_diff_pair *pair, sec_pool *pool, loaded_pair *loaded) {
    const sec_entry *entry = pair->a.entry;
    if (entry->count < MIN_LOADED_ELEMENTS || entry->count > MAX_LOADED_ELEMENTS) return false;
    if (entry->rank > SECANT_MAX_RANK) return false;

    if (sec_file_read_doubles(pair->a.file, pair->a.entry, pool, &loaded->a)) return false;
    return sec_file_read_doubles(pair->b.file, pair->b.entry, pool, &loaded->b) == 0;
}

/* Returns the error that each element may have and still count as right in a pattern, or NULL if memory runs out. */
static double *element_bounds(const sec_distance *distance, const double *b, int64_t count, sec_pool *pool) {
    double *bounds = SEC_NEW(pool, double, count);
    if (!bounds) return NULL;

    const double relative_slack = (distance->tolerance.ulps + PATTERN_SLACK) * precision_of(distance).eps;
    for (int64_t i = 0; i < count; i++)
        bounds[i] = sec_distance_bound(distance, b[i], b[i]) + relative_slack * fabs(b[i]);
    return bounds;
}

/* Looks along each axis for the gates of an LSTM or a GRU in another order. Returns whether it found them. */
static bool diagnose_permuted_gates(const sec_comparison *comparison, const sec_entry *entry, sec_finding *finding) {
    static const int gate_counts[] = {LSTM_GATES, GRU_GATES};

    for (int axis = 0; axis < entry->rank; axis++) {
        for (int k = 0; k < SEC_COUNT(gate_counts); k++) {
            const int64_t extent = entry->shape[axis];
            const bool splits_into_gates = extent % gate_counts[k] == 0 && extent > gate_counts[k];
            if (splits_into_gates && sec_find_permutation(comparison, axis, gate_counts[k], finding)) return true;
        }
    }
    return false;
}

static bool is_named_like_recurrent_layer(const char *name) {
    static const char *const hints[] = {"lstm", "rnn", "recurrent", "_ih", "_hh"};
    for (int k = 0; k < SEC_COUNT(hints); k++) {
        if (strcasestr(name, hints[k])) return true;
    }
    return false;
}

static int longest_axis(const sec_entry *entry) {
    int longest = 0;
    for (int axis = 1; axis < entry->rank; axis++) {
        if (entry->shape[axis] > entry->shape[longest]) longest = axis;
    }
    return longest;
}

/* Looks for the patterns that the checker knows, and keeps only one that is beyond doubt. */
static void diagnose_in_memory(const sec_diff_pair *pair, const sec_distance *distance, sec_pool *pool,
                               sec_finding *finding) {
    const sec_entry *entry = pair->a.entry;
    loaded_pair loaded;
    if (!load_pair(pair, pool, &loaded)) return;
    const double *bounds = element_bounds(distance, loaded.b, entry->count, pool);
    if (!bounds) return;

    const secant_tensor shape = sec_tensor(NULL, SECANT_F64, entry->rank, entry->shape);
    sec_comparison comparison = {
        .shape = &shape,
        .got = loaded.a,
        .expected = loaded.b,
        .bound = bounds,
        .precision = precision_of(distance),
    };
    if (diagnose_permuted_gates(&comparison, entry, finding)) return;

    /* Permuted blocks speak for themselves, but one wrong quarter is called a gate only in a recurrent layer. */
    const int gate_axis = longest_axis(entry);
    if (is_named_like_recurrent_layer(pair->name) && entry->shape[gate_axis] % LSTM_GATES == 0)
        comparison.gates[gate_axis] = LSTM_GATES;

    sec_find_pattern(&comparison, finding);
    if (finding->confidence < SEC_CERTAIN || distance->mismatches < MIN_PATTERN_MISMATCHES) *finding = (sec_finding){0};
}

void sec_diff_explain(const sec_diff_pair *pair, const sec_distance *distance, sec_finding *finding) {
    const int64_t nonfinite_count = distance->nonfinite_mismatches;
    if (nonfinite_count > 0) {
        sec_finding_why(finding, SEC_NONFINITE, SEC_CERTAIN, "%" PRId64 " of the mismatches %s a NaN or Inf",
                        nonfinite_count, nonfinite_count == 1 ? "has" : "have");
        return;
    }

    const bool is_complex = sec_parts(distance->a_dtype) > 1;
    if (is_complex || diagnose_elementwise(pair, distance, finding)) return;

    sec_pool pool = {0};
    diagnose_in_memory(pair, distance, &pool, finding);
    sec_pool_free(&pool);
}

static bool have_reversed_shapes(const sec_entry *a, const sec_entry *b) {
    if (a->rank != b->rank) return false;

    for (int axis = 0; axis < a->rank; axis++) {
        if (a->shape[axis] != b->shape[a->rank - 1 - axis]) return false;
    }
    return true;
}

/* Returns the row-major position that an element of a tensor has once the order of the axes is reversed. */
static int64_t transposed_position(const sec_entry *entry, int64_t position) {
    int64_t transposed = 0;
    for (int axis = entry->rank - 1; axis >= 0; axis--) {
        const int64_t extent = entry->shape[axis];
        transposed = transposed * extent + position % extent;
        position /= extent;
    }
    return transposed;
}

static bool transposed_values_match(const sec_diff_pair *pair, const sec_tolerance *tolerance, sec_pool *pool) {
    loaded_pair loaded;
    if (!load_pair(pair, pool, &loaded)) return false;

    const sec_entry *entry = pair->a.entry;
    const sec_distance distance = {.a_dtype = entry->dtype, .b_dtype = pair->b.entry->dtype, .tolerance = *tolerance};
    for (int64_t i = 0; i < entry->count; i++) {
        const double a = loaded.a[i];
        const double b = loaded.b[transposed_position(entry, i)];
        if (!sec_agree(a, b, sec_distance_bound(&distance, a, b))) return false;
    }
    return true;
}

bool sec_diff_is_transposed(const sec_diff_pair *pair, const sec_tolerance *tolerance) {
    if (!have_reversed_shapes(pair->a.entry, pair->b.entry)) return false;

    sec_pool pool = {0};
    const bool matches = transposed_values_match(pair, tolerance, &pool);
    sec_pool_free(&pool);
    return matches;
}
