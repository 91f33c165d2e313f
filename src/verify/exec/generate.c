/* The values that a case runs on. Every kind starts from the same normal numbers, so that kinds can be blended. */
#include "core/random.h"
#include "verify/exec/case_run.h"

#include <math.h>

enum { SYMBOLS = 5 };

/* A weight is a matrix that does not run over the first input's leading axes. */
static bool is_weight(const sec_case_run *trial, int k) {
    const sec_spec *first = &trial->spec[0];
    if (k == 0 || k >= trial->inputs || trial->spec[k].rank < 2) return false;
    for (int axis = 0; axis < SEC_MAX(1, first->rank - 1) && axis < first->rank; axis++)
        for (int d = 0; d < trial->subject->signature.dims; d++)
            if (sec_extent_uses(&first->extent[axis], d) && sec_spec_axis(&trial->spec[k], d) >= 0) return false;
    return true;
}

/* Weights are scaled as in a network, so that long sums neither saturate nor turn chaotic. */
static double scale_of(const sec_case_run *trial, int k, sec_values kind) {
    bool narrow = trial->subject->kernel.dtype == SECANT_F16 || trial->shape[k].dtype == SECANT_F16;
    if (k >= trial->inputs) return kind == SEC_LARGE && !narrow ? 100 : 1;
    if (is_weight(trial, k)) {
        int64_t longest = 1, blocks;
        for (int axis = 0; axis < trial->shape[k].rank; axis++) {
            bool in_blocks = sec_extent_dim(&trial->spec[k].extent[axis], &blocks) >= 0;
            longest = SEC_MAX(longest, trial->shape[k].shape[axis] / (in_blocks ? blocks : 1));
        }
        return 1 / sqrt((double)longest);
    }
    return kind == SEC_TINY         ? (narrow ? 0x1p-8 : 1e-7)
           : kind == SEC_LARGE      ? (narrow ? 100 : 3e5)
           : kind == SEC_SATURATING ? 30
                                    : 1;
}

/* Far enough below zero for exp to underflow; above it, far enough for a variance to cancel. */
static double shift_of(const sec_case_run *trial, sec_values kind) {
    secant_dtype dtype = trial->subject->kernel.dtype;
    if (kind == SEC_NEGATIVE) return dtype == SECANT_F64 ? -1000 : -150;
    return kind != SEC_OFFSET ? 0 : sec_dtype(dtype)->size == 2 ? 8 : 100;
}

static double into_domain(const sec_spec *spec, secant_dtype dtype, double x, double uniform) {
    if (!sec_spec_allows(spec, x))
        x = x <= spec->low ? spec->low + (x ? fabs(x) : uniform) : spec->high - (x ? fabs(x) : uniform);
    if (!sec_spec_allows(spec, x)) x = spec->low + (spec->high - spec->low) * uniform;
    sec_round(&x, dtype, 1);
    for (int tries = 0; tries < 2 && !sec_spec_allows(spec, x); tries++) {
        x += (x <= spec->low ? 1 : -1) * fmax(sec_ulp(x, dtype), sec_dtype(dtype)->tiny);
        sec_round(&x, dtype, 1);
    }
    return x;
}

static void make_reals(const sec_case_run *trial, int k, sec_values kind, bool is_first, double *x) {
    static const double tied[] = {1, -1, 0.5, 2};
    const sec_spec *spec = &trial->spec[k];
    const secant_tensor *shape = &trial->shape[k];
    const uint64_t key = sec_hash(trial->at->seed, (uint64_t)k);
    const double scale = scale_of(trial, k, kind), shift = is_first ? shift_of(trial, kind) : 0;
    const int64_t first_row = shape->rank > 1 && shape->shape[0] > 1 ? shape->stride[0] : 0;
    const bool is_input = k < trial->inputs, bounded = is_input && (isfinite(spec->low) || isfinite(spec->high));
    sec_random_seed(trial->random, trial->at->seed, (uint64_t)k);
    for (int64_t i = 0; i < trial->count[k]; i++) {
        double z = sec_normal(trial->random);
        if (z == 0) z = 1;
        if (kind == SEC_ZEROS && ((is_first && i < first_row) || sec_hash(key, (uint64_t)i) % 3 == 0)) z = 0;
        if (kind == SEC_BLANK && is_input && (!is_first || trial->inputs == 1)) z = 0;
        /* The key is the same for every tensor, so that they also tie with each other. */
        if (kind == SEC_TIES && is_input && sec_hash(key, (uint64_t)i) % 8)
            z = tied[i < first_row ? 0 : sec_hash(trial->at->seed, ~(uint64_t)i) % 4];
        x[i] = z * scale + shift;
        if (bounded) x[i] = into_domain(spec, shape->dtype, x[i], 1.9 * fabs(sec_jitter(key, (uint64_t)i)) - 0.92);
    }
    /* A sequence of symbols, once embedded, has few distinct rows. */
    const int64_t width = shape->rank > 2 ? shape->shape[shape->rank - 1] : 0;
    for (int64_t row = SYMBOLS; kind == SEC_REPEATED && k == 0 && width && row < trial->count[k] / width; row++)
        memcpy(x + row * width, x + (int64_t)(sec_hash(key, (uint64_t)row) % SYMBOLS) * width,
               (size_t)width * sizeof *x);
}

/* The ends of each range come early, since that is where bounds are off by one. */
static void make_integers(const sec_case_run *trial, int k, sec_values kind, double *x) {
    const sec_spec *spec = &trial->spec[k];
    const int64_t bound = spec->bound.terms ? sec_extent_value(&spec->bound, trial->at->dim) : 8,
                  last = trial->count[k] - 1;
    sec_random_seed(trial->random, trial->at->seed, (uint64_t)k);
    for (int64_t i = 0; i <= last; i++) {
        int64_t any = sec_below(trial->random, bound);
        if (spec->content == SEC_MASK)
            x[i] = i == 0 || (i != 1 && any % 4);
        else if (spec->content == SEC_LENGTH)
            x[i] = (double)(i == 1 ? bound : i == 2 ? 1 : any + 1);
        else if (spec->content == SEC_NUMBERS)
            x[i] = fmin(fmax((double)any, floor(spec->low) + 1), ceil(spec->high) - 1);
        else if (kind == SEC_REPEATED)
            x[i] = (double)(any % 5 == 1 ? 0 : bound - 1);
        else
            x[i] = (double)(i == 0 ? bound - 1 : i == last ? 0 : any);
    }
}

void sec_make_arguments(const sec_case_run *trial, sec_values kind, double *const *arguments) {
    bool is_first = true;
    for (int k = 0; k < trial->tensors; k++) {
        if (!arguments[k]) continue;
        const double *given = trial->subject->given[k];
        if (given)
            memcpy(arguments[k], given, (size_t)trial->count[k] * sizeof(double));
        else if (sec_spec_is_real(&trial->spec[k]))
            make_reals(trial, k, kind, is_first, arguments[k]);
        else
            make_integers(trial, k, kind, arguments[k]);
        sec_round(arguments[k], trial->shape[k].dtype, trial->count[k]);
        is_first &= !sec_spec_is_real(&trial->spec[k]);
    }
}
