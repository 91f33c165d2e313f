/* The contract: what a kernel may touch, what its results may depend on, and the promises in its flags. */
#include "core/compare.h"
#include "core/random.h"
#include "verify/exec/case_run.h"

#include <inttypes.h>

enum { REPEATED_UP_TO = 1 << 18 }; /* elements */

static double largest(const double *x, int64_t count) {
    double top = 0;
    for (int64_t i = 0; i < count; i++) top = isfinite(x[i]) && fabs(x[i]) > top ? fabs(x[i]) : top;
    return top;
}

/* How far two runs may part: not at all, unless the kernel says so. Then the other checks bound each run. */
static double slack(const sec_case_run *trial, int k, const double *x) {
    if (!(trial->subject->kernel.flags & SECANT_NONDETERMINISTIC) || !sec_is_float(trial->shape[k].dtype)) return 0;
    return sqrt(sec_trial_eps(trial, k)) * largest(x, trial->count[k]);
}

static bool same(double a, double b, double bound) { return sec_agree(a, b, bound) || (isnan(a) && isnan(b)); }

typedef struct {
    int tensor;
    int64_t position, count;
} parting;

static parting parting_of(const sec_case_run *trial, int k, const double *a, const double *b, double bound) {
    parting found = {k, 0, 0};
    if (memcmp(a, b, (size_t)trial->count[k] * sizeof(double)) == 0) return found;
    for (int64_t i = trial->count[k] - 1; i >= 0; i--)
        if (!same(a[i], b[i], bound)) found.position = i, found.count++;
    return found;
}

/* Outputs come first, since a wrong output spoils the gradients. */
static parting first_parting(const sec_case_run *trial, double *const *a, double *const *b) {
    bool loose = trial->subject->kernel.flags & SECANT_NONDETERMINISTIC;
    for (int step = 0; step < trial->tensors; step++) {
        const int k = (step + trial->inputs) % trial->tensors;
        if (!a[k]) continue;
        const parting found =
            parting_of(trial, k, a[k], b[k], loose && sec_is_float(trial->shape[k].dtype) ? INFINITY : 0);
        if (found.count) return found;
    }
    return (parting){-1, 0, 0};
}

static int report(sec_case_run *trial, parting at, sec_diagnosis diagnosis, const char *predicate, const char *why) {
    const int k = at.tensor;
    sec_found(trial->finding, diagnosis, k, k < trial->inputs, "%s %s, in %" PRId64 " of %" PRId64 " elements",
              sec_trial_name(trial, k), predicate, at.count, trial->count[k]);
    sec_finding_at(trial->finding, &trial->shape[k], at.position);
    sec_finding_why(trial->finding, diagnosis, 0, "%s", why);
    return SEC_FOUND;
}

static int not_repeatable(sec_case_run *trial, parting at, double *const *a, double *const *b) {
    report(trial, at, SEC_NONDETERMINISTIC, "changes from one call to the next on the same inputs",
           "a race, or state kept between calls; if only the order of sums varies, declare SECANT_NONDETERMINISTIC");
    sec_finding_values(trial->finding, b[at.tensor][at.position], a[at.tensor][at.position], 0);
    return SEC_FOUND;
}

static int run_with(sec_case_run *trial, sec_fill fill, double *const *results) {
    trial->rig.fill = fill;
    return sec_harness_run(&trial->rig, trial->argument, results);
}

/* A run on poison and a run on zeros have parted. A run on ones, between NaN canaries, tells why. */
static int explain_parting(sec_case_run *trial, sec_pool *pool, parting at, double *const *zeros) {
    sec_arrays other;
    SEC_TRY(sec_trial_arrays(trial, pool, zeros, other));
    const int k = at.tensor;
    const double *poisoned = trial->result[k], *zero = zeros[k], *one = other[k];
    for (int run = 0; run < 6 && isfinite(poisoned[at.position]) && sec_is_float(trial->shape[k].dtype); run++) {
        SEC_TRY(run_with(trial, run < 3 ? SEC_POISON : SEC_FILL_ZEROS, other));
        if (first_parting(trial, run < 3 ? trial->result : zeros, other).count)
            return not_repeatable(trial, at, trial->result, zeros);
    }
    SEC_TRY(run_with(trial, SEC_FILL_ONES, other));
    int64_t untouched = 0, added = 0, outside = 0;
    for (int64_t i = 0; i < trial->count[k]; i++) {
        if (same(poisoned[i], zero[i], 0)) continue;
        untouched += zero[i] == 0 && one[i] == 1;
        added +=
            sec_agree(one[i] - zero[i], 1, 0.1 + 64 * sec_trial_eps(trial, k) * fabs(zero[i])) && one[i] != zero[i];
        outside += isnan(one[i]) || (one[i] == poisoned[i]);
    }
    if (untouched == at.count)
        return report(trial, at, SEC_UNWRITTEN, "is never written",
                      "the buffer still holds what it held before the call");
    if (2 * added > at.count)
        return report(trial, at, SEC_ACCUMULATION, "is added to what the buffer held",
                      k < trial->inputs ? "clear it first, or declare SECANT_ACCUMULATES" : "clear it first");
    if (2 * outside > at.count)
        return report(trial, at, SEC_OVERRUN, "depends on memory outside the tensors",
                      "it changes with the bytes that lie next to them");
    return report(trial, at, SEC_UNWRITTEN, "depends on memory that was read before it was written",
                  "it changes with what the workspace or a result held before the call");
}

/* Runs that may round differently must still be close. A rounding can carry a value over a kink, which gives a gradient
 * two states, so that one fails only if every run parts from every other. */
static int check_scatter(sec_case_run *trial, sec_pool *pool) {
    enum { RUNS = 4, PAIRS = RUNS * (RUNS - 1) / 2 };
    sec_arrays run[RUNS];
    double scale = 0;
    for (int r = 0; r < RUNS; r++) {
        SEC_TRY(sec_trial_arrays(trial, pool, trial->result, run[r]));
        SEC_TRY(run_with(trial, SEC_POISON, run[r]));
    }
    for (int k = 0; k < trial->tensors; k++) {
        if (trial->result[k]) scale = fmax(scale, largest(trial->result[k], trial->count[k]));
        if (trial->argument[k] && sec_spec_has_gradient(&trial->spec[k]))
            scale = fmax(scale, largest(trial->argument[k], trial->count[k]));
    }
    for (int step = 0; step < trial->tensors; step++) {
        const int k = (step + trial->inputs) % trial->tensors;
        if (!trial->result[k] || !sec_is_float(trial->shape[k].dtype)) continue;
        const double bound = cbrt(sec_trial_eps(trial, k)) * largest(trial->result[k], trial->count[k]) +
                             64 * sec_dtype(sec_arithmetic(trial->subject->kernel.dtype))->eps * scale;
        for (int a = 1, parted = 0; a < RUNS; a++)
            for (int b = 0; b < a; b++) {
                const parting at = parting_of(trial, k, run[a][k], run[b][k], bound);
                if (!at.count || (k < trial->inputs && ++parted < PAIRS)) continue;
                report(trial, at, SEC_NONDETERMINISTIC, "changes from one call to the next on the same inputs",
                       "the order of sums cannot explain so much: a race, randomness, or state kept between calls");
                sec_finding_values(trial->finding, run[a][k][at.position], run[b][k][at.position], bound);
                return SEC_FOUND;
            }
    }
    return 0;
}

static int check_memory(sec_case_run *trial, sec_pool *pool) {
    sec_arrays again;
    SEC_TRY(sec_trial_arrays(trial, pool, trial->result, again));
    for (int k = trial->inputs; trial->at->layout == SEC_BROADCAST && k < trial->tensors; k++) {
        if (!trial->argument[k]) continue;
        sec_harness_set(&trial->rig, k, trial->argument[k]);
        sec_tensor_get(&trial->rig.launch.din[k], trial->argument[k]);
    }
    SEC_TRY(run_with(trial, SEC_POISON, trial->result));
    SEC_TRY(run_with(trial, SEC_FILL_ZEROS, again));
    parting at = first_parting(trial, trial->result, again);
    if (at.count) return explain_parting(trial, pool, at, again);
    if (trial->subject->kernel.flags & SECANT_NONDETERMINISTIC && trial->at->values == SEC_ORDINARY)
        return check_scatter(trial, pool);
    for (int repeat = 0; repeat < (trial->elements <= REPEATED_UP_TO ? 2 : 0); repeat++) {
        SEC_TRY(run_with(trial, SEC_POISON, again));
        at = first_parting(trial, trial->result, again);
        if (at.count) return not_repeatable(trial, at, trial->result, again);
    }
    return 0;
}

int sec_check_memory(sec_case_run *trial) {
    sec_pool pool = {0};
    trial->rig.careful = true;
    int status = check_memory(trial, &pool);
    trial->rig.careful = false;
    trial->rig.fill = SEC_POISON;
    sec_pool_free(&pool);
    return status;
}

/* backward(start) = start + backward(0), up to a rounding at the size of `start` for each term that is added. */
static int check_accumulates(sec_case_run *trial, sec_pool *pool) {
    sec_arrays start, sum;
    SEC_TRY(sec_trial_arrays(trial, pool, trial->result, start));
    SEC_TRY(sec_trial_arrays(trial, pool, trial->result, sum));
    for (int k = 0; k < trial->inputs; k++) {
        if (!start[k] || trial->spec[k].sparse) continue;
        double top = largest(trial->result[k], trial->count[k]);
        for (int64_t i = 0; i < trial->count[k]; i++)
            start[k][i] =
                sec_jitter(trial->at->seed, (uint64_t)i) * fmin(top + 1, sec_dtype(trial->shape[k].dtype)->max / 4);
        sec_round(start[k], trial->shape[k].dtype, trial->count[k]);
    }
    trial->rig.start = start;
    int status = sec_harness_run(&trial->rig, trial->argument, sum);
    trial->rig.start = NULL;
    for (int k = 0; !status && k < trial->inputs; k++) {
        if (!start[k] || trial->spec[k].sparse) continue;
        const double *plain = trial->result[k], top = largest(plain, trial->count[k]) + 1;
        const double bound = 8 * sec_trial_eps(trial, k) * sqrt((double)trial->elements) * top;
        parting at = {k, 0, 0};
        for (int64_t i = trial->count[k] - 1; i >= 0; i--) {
            bool overwritten = fabs(sum[k][i] - plain[i]) < fabs(start[k][i]) / 4;
            if (isfinite(plain[i]) && isfinite(sum[k][i]) &&
                (overwritten || !sec_agree(sum[k][i], start[k][i] + plain[i], bound)))
                at.position = i, at.count++;
        }
        if (!at.count) continue;
        status = report(trial, at, SEC_ACCUMULATION, "is not added to what the buffer held",
                        "the kernel declares SECANT_ACCUMULATES");
        sec_finding_values(trial->finding, sum[k][at.position], start[k][at.position] + plain[at.position], bound);
    }
    return status;
}

/* Whether an element of tensor k lies past its sequence's length, by the lengths in tensor `by`. */
static bool is_padding(const sec_case_run *trial, int by, int k, int64_t position) {
    int64_t blocks, sequence = 0;
    int time = sec_spec_axis(&trial->spec[k], sec_extent_dim(&trial->spec[by].bound, &blocks));
    if (time < 0 || k == by || sec_extent_dim(&trial->spec[k].extent[time], &blocks) < 0 || blocks != 1) return false;
    for (int axis = 0; axis < trial->spec[by].rank; axis++) {
        int own = sec_spec_axis(&trial->spec[k], sec_extent_dim(&trial->spec[by].extent[axis], &blocks));
        if (own < 0 || trial->shape[k].shape[own] != trial->shape[by].shape[axis]) return false;
        sequence += sec_trial_coordinate(trial, k, own, position) * trial->shape[by].stride[axis];
    }
    return (double)sec_trial_coordinate(trial, k, time, position) >= trial->argument[by][sequence];
}

static int check_padding(sec_case_run *trial, sec_pool *pool, int by) {
    sec_arrays arguments, before, after;
    SEC_TRY(sec_trial_copy(trial, pool, trial->argument, arguments));
    SEC_TRY(sec_trial_arrays(trial, pool, trial->result, before));
    SEC_TRY(sec_trial_arrays(trial, pool, trial->result, after));
    for (int k = trial->inputs; k < trial->tensors; k++)
        for (int64_t i = 0; arguments[k] && i < trial->count[k]; i++) arguments[k][i] *= !is_padding(trial, by, k, i);
    SEC_TRY(sec_harness_run(&trial->rig, arguments, before));
    for (int k = 0; k < trial->inputs; k++)
        for (int64_t i = 0; sec_spec_is_real(&trial->spec[k]) && i < trial->count[k]; i++) {
            double other = 4 * sec_jitter(trial->at->seed, (uint64_t)i);
            if (is_padding(trial, by, k, i) && sec_spec_allows(&trial->spec[k], other)) arguments[k][i] = other;
        }
    SEC_TRY(sec_harness_run(&trial->rig, arguments, after));
    for (int step = 0; step < trial->tensors; step++) {
        parting at = {(step + trial->inputs) % trial->tensors, 0, 0};
        const int k = at.tensor;
        if (!before[k]) continue;
        const double bound = slack(trial, k, before[k]);
        for (int64_t i = trial->count[k] - 1; i >= 0; i--)
            if (!same(before[k][i], after[k][i], bound) && !is_padding(trial, by, k, i)) at.position = i, at.count++;
        if (!at.count) continue;
        report(trial, at, SEC_PADDING, "depends on the padding",
               "it changes with inputs that lie past their sequence's length");
        sec_finding_values(trial->finding, after[k][at.position], before[k][at.position], bound);
        return SEC_FOUND;
    }
    return 0;
}

/* An output depends on an element if it moves when the element does. */
static int check_nan_from(sec_case_run *trial, sec_pool *pool, int input, int64_t position) {
    sec_arrays outputs = {0}, moved, spoilt;
    for (int k = trial->inputs; k < trial->tensors; k++)
        outputs[k] = sec_is_float(trial->shape[k].dtype) ? trial->result[k] : NULL;
    SEC_TRY(sec_trial_arrays(trial, pool, outputs, moved));
    SEC_TRY(sec_trial_arrays(trial, pool, outputs, spoilt));
    double *x = &trial->argument[input][position], kept = *x;
    *x = NAN;
    int status = sec_harness_run(&trial->rig, trial->argument, spoilt);
    for (int sign = -1; !status && sign <= 1; sign += 2) {
        *x = kept + sign * (8 + fabs(kept));
        if (!sec_spec_allows(&trial->spec[input], *x)) continue;
        status = sec_harness_run(&trial->rig, trial->argument, moved);
        for (int k = trial->inputs; !status && k < trial->tensors; k++) {
            if (!outputs[k]) continue;
            parting at = {k, 0, 0};
            const double bound = slack(trial, k, outputs[k]);
            for (int64_t i = trial->count[k] - 1; i >= 0; i--)
                if (!same(moved[k][i], outputs[k][i], bound) && !isnan(spoilt[k][i])) at.position = i, at.count++;
            const char *predicate = at.count ? sec_pool_print(pool, "drops a NaN in element %" PRId64 " of %s",
                                                              position, trial->spec[input].name)
                                             : NULL;
            if (at.count)
                status = predicate
                             ? report(trial, at, SEC_NONFINITE, predicate, "the kernel declares SECANT_PROPAGATES_NAN")
                             : SEC_FAILED;
        }
    }
    *x = kept;
    return status;
}

static int check_promises(sec_case_run *trial, sec_pool *pool) {
    const secant_kernel *kernel = &trial->subject->kernel;
    if (kernel->flags & SECANT_ACCUMULATES && kernel->backward) SEC_TRY(check_accumulates(trial, pool));
    if (trial->at->values != SEC_ORDINARY || trial->elements > REPEATED_UP_TO) return 0;
    for (int k = 0; k < trial->inputs; k++) {
        if (trial->spec[k].content == SEC_LENGTH && trial->at->layout != SEC_BROADCAST)
            SEC_TRY(check_padding(trial, pool, k));
        if (!(kernel->flags & SECANT_PROPAGATES_NAN) || !sec_spec_is_real(&trial->spec[k])) continue;
        SEC_TRY(check_nan_from(trial, pool, k,
                               (int64_t)(sec_hash(trial->at->seed, (uint64_t)k) % (uint64_t)trial->count[k])));
        SEC_TRY(check_nan_from(trial, pool, k, trial->count[k] - 1));
    }
    return 0;
}

int sec_check_promises(sec_case_run *trial) {
    sec_pool pool = {0};
    int status = check_promises(trial, &pool);
    sec_pool_free(&pool);
    return status;
}
