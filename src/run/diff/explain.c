/* Says how two tensors differ. A factor and a rounding are tested on tensors of any size, in a second pass that stops
 * at the first element that refutes them. The checker's other patterns need the tensors whole. */
#include "core/compare.h"
#include "core/simd.h"
#include "core/text.h"
#include "run/diff/diff.h"
#include "verify/compare/pattern.h"
#include "verify/compare/rearrangement.h"

#include <inttypes.h>

enum { HELD_WHOLE = 1 << 22, BLOCK = 512 };

static const secant_dtype narrow[] = {SECANT_F32, SECANT_F16, SECANT_BF16};

typedef struct {
    const sec_distance *distance;
    double factor, eps;
    int64_t support;
    bool is_scaled, is_rounded[SEC_COUNT(narrow)][2]; /* that side is the other, rounded */
} hypotheses;

static double eps_of(const sec_distance *d) {
    return fmax(fmax(sec_dtype(d->dtype[0])->eps, sec_dtype(d->dtype[1])->eps), 0x1p-50);
}

/* Adds the values that show it, those that are not zero, to `support`. */
SEC_CLONED static bool is_multiple(const double *a, const double *b, int64_t count, double factor, double relative,
                                   double floor, int64_t *support) {
    int64_t misfits = 0, nonzero = 0;
#pragma omp simd reduction(+ : misfits, nonzero)
    for (int64_t i = 0; i < count; i++) {
        misfits += !sec_agree(a[i], factor * b[i], relative * fabs(factor * b[i]) + floor);
        nonzero += b[i] != 0;
    }
    *support += nonzero;
    return !misfits;
}

static bool test_block(hypotheses *h, double (*x)[BLOCK], int64_t count) {
    double rounded[BLOCK];
    bool is_open = false;
    const double floor = sec_ulp(0, h->distance->dtype[0]) + sec_ulp(0, h->distance->dtype[1]) * fabs(h->factor);
    if (h->is_scaled) h->is_scaled = is_multiple(x[0], x[1], count, h->factor, 2 * h->eps, floor, &h->support);
    for (int k = 0; k < 2 * SEC_COUNT(narrow); k++) {
        bool *holds = &h->is_rounded[k / 2][k % 2];
        if (*holds) sec_round(memcpy(rounded, x[!(k % 2)], (size_t)count * sizeof(double)), narrow[k / 2], count);
        for (int64_t i = 0; *holds && i < count; i++) *holds = sec_agree(rounded[i], x[k % 2][i], 0);
        is_open |= *holds;
    }
    return is_open || h->is_scaled;
}

static bool test(void *context, const sec_tiles *tiles, const void *a, const void *b) {
    hypotheses *h = context;
    double x[2][BLOCK];
    for (int64_t first = 0; first < tiles->box.count; first += BLOCK) {
        const int64_t count = SEC_MIN(BLOCK, tiles->box.count - first);
        for (int side = 0; side < 2; side++) {
            const secant_dtype dtype = h->distance->dtype[side];
            sec_to_double(x[side], (const char *)(side ? b : a) + first * sec_dtype(dtype)->size, dtype, count);
        }
        if (!test_block(h, x, count)) return false;
    }
    return true;
}

static bool explain_whole(const sec_pair *pair, const sec_distance *d, sec_finding *finding) {
    hypotheses h = {d,    (double)(1 + d->product / d->squares),     eps_of(d), 0,
                    true, {{true, true}, {true, true}, {true, true}}};
    if (d->squares == 0)
        return sec_finding_why(finding, SEC_ZERO, SEC_CERTAIN, "it is all zero in %s", pair->file[1].path), true;
    if (fabs(h.factor) < 1e-12 && d->errors == d->squares) h.factor = 0;
    if (sec_pair_walk(pair, test, &h)) return false;
    for (int k = 0; k < 2 * SEC_COUNT(narrow) && !finding->confidence; k++)
        if (h.is_rounded[k / 2][k % 2] && sec_is_float(d->dtype[!(k % 2)]))
            sec_finding_why(finding, SEC_PRECISION, SEC_CERTAIN, "they are equal after rounding %s to %s",
                            pair->file[!(k % 2)].path, sec_dtype(narrow[k / 2])->name);
    if (finding->confidence || !h.is_scaled) return finding->confidence;
    if (h.factor == 0)
        sec_finding_why(finding, SEC_ZERO, SEC_CERTAIN, "it is all zero in %s", pair->file[0].path);
    else if (sec_agree(h.factor, -1, h.eps))
        sec_finding_why(finding, SEC_SIGN, SEC_CERTAIN, "every value has the opposite sign");
    else if (h.support >= 3 && fabs(h.factor - 1) > 8 * h.eps)
        sec_finding_why(finding, SEC_SCALE, SEC_CERTAIN,
                        "the first is %.7g times the second, and the second %.7g times the first", h.factor,
                        1 / h.factor);
    return finding->confidence;
}

typedef struct {
    double *value[2], *bound;
    sec_pool pool;
} held;

static bool hold(const sec_pair *pair, held *h) {
    const sec_entry *entry = pair->entry[0];
    if (entry->count > HELD_WHOLE || entry->count < 4 || entry->rank > SECANT_MAX_RANK) return false;
    for (int side = 0; side < 2; side++)
        if (sec_file_doubles(&pair->file[side], pair->entry[side], &h->pool, &h->value[side])) return false;
    return true;
}

static bool is_recurrent(const char *name) {
    static const char *const hints[] = {"lstm", "rnn", "recurrent", "_ih", "_hh"};
    for (int k = 0; k < SEC_COUNT(hints); k++)
        if (strcasestr(name, hints[k])) return true;
    return false;
}

/* Any four blocks may turn out to be permuted, but only a recurrent layer's are called gates when one is wrong. */
static void explain_parts(const sec_pair *pair, const sec_distance *d, held *h, sec_finding *finding) {
    const sec_entry *entry = pair->entry[0];
    const secant_tensor shape = sec_tensor(NULL, SECANT_F64, entry->rank, entry->shape);
    if (!(h->bound = SEC_NEW(&h->pool, double, entry->count))) return;
    for (int64_t i = 0; i < entry->count; i++)
        h->bound[i] = sec_distance_bound(d, h->value[1][i], h->value[1][i]) +
                      (d->tolerance.ulps + 0.25) * eps_of(d) * fabs(h->value[1][i]);
    sec_comparison evidence = {&shape, h->value[0], h->value[1], h->bound, sec_coarser_precision(sec_storage_precision(d->dtype[0]), sec_storage_precision(d->dtype[1])), {0}, {0}};
    evidence.precision.eps = eps_of(d);
    int longest = 0;
    for (int axis = 0; axis < shape.rank; axis++) {
        for (int blocks = 4; blocks >= 3; blocks--)
            if (shape.shape[axis] % blocks == 0 && shape.shape[axis] > blocks &&
                sec_find_permutation(&evidence, axis, blocks, finding))
                return;
        if (shape.shape[axis] > shape.shape[longest]) longest = axis;
    }
    if (is_recurrent(pair->name) && shape.shape[longest] % 4 == 0) evidence.gates[longest] = 4;
    sec_find_pattern(&evidence, finding);
    if (finding->confidence < SEC_CERTAIN || d->mismatches < 2) *finding = (sec_finding){0};
}

void sec_diff_explain(const sec_pair *pair, const sec_distance *d, sec_finding *finding) {
    held h = {0};
    if (d->nonfinite)
        sec_finding_why(finding, SEC_NONFINITE, SEC_CERTAIN, "%" PRId64 " of the mismatches %s a NaN or Inf",
                        d->nonfinite, d->nonfinite == 1 ? "has" : "have");
    else if (sec_parts(d->dtype[0]) == 1 && !explain_whole(pair, d, finding) && hold(pair, &h))
        explain_parts(pair, d, &h, finding);
    sec_pool_free(&h.pool);
}

bool sec_diff_is_transposed(const sec_pair *pair, const sec_tolerance *tolerance) {
    const sec_entry *a = pair->entry[0], *b = pair->entry[1];
    const sec_distance d = {{a->dtype, b->dtype}, *tolerance, .worst = 0};
    held h = {0};
    bool is_same = a->rank == b->rank;
    for (int axis = 0; is_same && axis < a->rank; axis++) is_same = a->shape[axis] == b->shape[a->rank - 1 - axis];
    is_same = is_same && hold(pair, &h);
    for (int64_t i = 0; is_same && i < a->count; i++) {
        int64_t j = 0, rest = i;
        for (int axis = a->rank - 1; axis >= 0; rest /= a->shape[axis--])
            j = j * a->shape[axis] + rest % a->shape[axis];
        is_same = sec_agree(h.value[0][i], h.value[1][j], sec_distance_bound(&d, h.value[0][i], h.value[1][j]));
    }
    sec_pool_free(&h.pool);
    return is_same;
}
