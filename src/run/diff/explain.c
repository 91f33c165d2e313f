/* Looks for a pattern in the mismatches of two tensors. Beyond hypotheses.h, the checker's patterns need the tensors
 * whole in memory. */
#include "run/diff/explain.h"

#include "core/compare.h"
#include "run/diff/glance.h"
#include "verify/compare/pattern.h"
#include "verify/compare/rearrangement.h"

#include <inttypes.h>
#include <string.h>

enum {
    MIN_LOADED_ELEMENTS = 4,       /* fewer elements than this show no pattern */
    MAX_LOADED_ELEMENTS = 1 << 22, /* 32 MiB of doubles for each tensor */
    MIN_PATTERN_MISMATCHES = 2,    /* a single mismatch is no pattern */
    LSTM_GATES = 4,
    GRU_GATES = 3
};

/* In units of eps: what the search for patterns allows on top of the tolerance, so that no bound is zero. */
static const double PATTERN_SLACK = 0.25;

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

    const double relative_slack = (distance->tolerance.ulps + PATTERN_SLACK) * sec_diff_precision(distance).eps;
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
    if (entry->count > MAX_LOADED_ELEMENTS || !sec_may_have_pattern(pair, distance)) return;
    if (!load_pair(pair, pool, &loaded)) return;

    const double *bounds = element_bounds(distance, loaded.b, entry->count, pool);
    if (!bounds) return;

    const secant_tensor shape = sec_tensor(NULL, SECANT_F64, entry->rank, entry->shape);
    sec_comparison comparison = {
        .shape = &shape,
        .got = loaded.a,
        .expected = loaded.b,
        .bound = bounds,
        .precision = sec_diff_precision(distance),
    };
    if (diagnose_permuted_gates(&comparison, entry, finding)) return;

    /* Permuted blocks speak for themselves, but one wrong quarter is called a gate only in a recurrent layer. */
    const int gate_axis = longest_axis(entry);
    if (is_named_like_recurrent_layer(pair->name) && entry->shape[gate_axis] % LSTM_GATES == 0)
        comparison.gates[gate_axis] = LSTM_GATES;

    sec_find_pattern(&comparison, finding);
    if (finding->confidence < SEC_CERTAIN || distance->mismatches < MIN_PATTERN_MISMATCHES) *finding = (sec_finding){0};
}

void sec_diff_explain(const sec_diff_pair *pair, const sec_distance *distance, const sec_hypotheses *tested,
                      sec_finding *finding) {
    const int64_t nonfinite_count = distance->nonfinite_mismatches;
    if (nonfinite_count > 0) {
        sec_finding_why(finding, SEC_NONFINITE, SEC_CERTAIN, "%" PRId64 " of the mismatches %s a NaN or Inf",
                        nonfinite_count, nonfinite_count == 1 ? "has" : "have");
        return;
    }

    const bool is_complex = sec_parts(distance->a_dtype) > 1;
    if (is_complex || sec_diagnose_elementwise(pair, distance, tested, finding)) return;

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
