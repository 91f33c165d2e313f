/* Finds the elements behind a failed batch by differencing them one at a time. */
#include "core/random.h"
#include "verify/gradient/stencil.h"

#include <math.h>

/* The elements that differencing singly may move through the kernel, and the fewest that it always tries. */
static const double BUDGET = 2e7;
enum { SAMPLE = 24 };

typedef struct {
    sec_slopes *s;
    sec_reach reach;
    double *v, *pooled, unit; /* as the failed batch left them */
    double *got, *expected, *bound;
} search;

static int difference_one(const search *at, int64_t i) {
    sec_slopes *s = at->s;
    sec_reach reach = {at->reach.h, at->reach.floor, i, i + 1, NULL, false};
    const double eps = sec_trial_eps(s->trial, s->k), x = s->trial->argument[s->k][i];
    for (int attempt = 0; attempt < 2 && isinf(at->bound[i]); attempt++, reach.h /= 8) {
        double sum = 0, variance = 1;
        sec_slopes_aim(s, &reach, 0);
        SEC_TRY(sec_slopes_stencil(s, 1, s->probed, false, s->slope[0], s->bar[0]));
        for (int64_t j = 0; j < s->m; j++) {
            if (at->v[j] == 0 || s->bar[0][j] == 0) continue;
            sum += at->v[j] * s->slope[0][j];
            variance += pow(at->v[j] * fmax(s->bar[0][j], fabs(at->pooled[j])) / at->unit, 2);
        }
        double slope = sum / s->step[i],
               bound = (4 * at->unit * sqrt(variance) + 2 * fabs(slope * x) * s->eps) / fabs(s->step[i]);
        if (!isfinite(slope + bound)) continue;
        at->expected[i] = slope;
        at->bound[i] = bound + (eps > 1e-4 ? 4 : 16) * eps * fabs(slope);
    }
    return 0;
}

/* Follows the half that scores worse, down to one element. */
static int bisect(sec_slopes *s, sec_batch batch, int64_t *suspect) {
    batch.generous = false;
    batch.directions = 2;
    while (batch.reach.end - batch.reach.first > 1) {
        sec_batch low = batch, high = batch;
        sec_reading low_reading, high_reading;
        low.reach.end = high.reach.first = (batch.reach.first + batch.reach.end) / 2;
        SEC_TRY(sec_slopes_read(s, &low, &low_reading));
        SEC_TRY(sec_slopes_read(s, &high, &high_reading));
        batch = low_reading.score > high_reading.score ? low : high;
    }
    *suspect = batch.reach.first;
    return 0;
}

static int difference_some(const search *at, const sec_batch *batch) {
    sec_slopes *s = at->s;
    const double affordable = BUDGET / 6 / (double)s->trial->elements;
    int64_t suspect = 0;
    if ((double)s->n <= fmax(affordable, 3 * SAMPLE)) {
        for (int64_t i = 0; i < s->n; i++) SEC_TRY(difference_one(at, i));
        return 0;
    }
    SEC_TRY(bisect(s, *batch, &suspect));
    for (int64_t i = 0; i < SEC_MAX(SAMPLE, (int64_t)affordable / 3); i++) {
        SEC_TRY(difference_one(at, SEC_MIN(suspect + i, s->n - 1)));
        SEC_TRY(difference_one(at, s->n - 1 - i));
        SEC_TRY(difference_one(at, (int64_t)(sec_hash(0, (uint64_t)i) % (uint64_t)s->n)));
    }
    return 0;
}

static double *copy_of(sec_slopes *s, const double *values, int64_t count) {
    double *copy = SEC_NEW(&s->pool, double, count);
    return copy ? memcpy(copy, values, (size_t)count * sizeof *copy) : NULL;
}

int sec_slopes_accuse(sec_slopes *s, const sec_batch *batch, const sec_reading *reading) {
    sec_case_run *trial = s->trial;
    sec_finding *finding = trial->finding;
    if (batch->reach.keeps_ties) {
        sec_found(finding, SEC_UNKNOWN, s->k, true, "%s is wrong where elements tie", sec_trial_name(trial, s->k));
        sec_finding_why(finding, SEC_ACCUMULATION, SEC_PLAIN,
                        "the shares of tied elements do not add up to one gradient");
        return SEC_FOUND;
    }
    if (!trial->at->explain) {
        sec_found(finding, SEC_UNKNOWN, s->k, true, "%s does not match finite differences",
                  sec_trial_name(trial, s->k));
        finding->by_value = true;
        return SEC_FOUND;
    }
    search at = {s,       batch->reach,           copy_of(s, s->v, s->m), copy_of(s, s->pooled, s->m),
                 s->unit, copy_of(s, s->g, s->n), copy_of(s, s->g, s->n), copy_of(s, s->g, s->n)};
    sec_arrays upstream = {0};
    if (!at.v || !at.pooled || !at.got || !at.expected || !at.bound) return SEC_FAILED;
    for (int64_t i = 0; i < s->n; i++) at.expected[i] = NAN, at.bound[i] = INFINITY;
    for (int k = 0; k < trial->tensors; k++)
        upstream[k] = k < trial->inputs ? trial->argument[k] : trial->argument[k] ? at.v + s->offset[k] : NULL;
    SEC_TRY(difference_some(&at, batch));
    int status = sec_explain(trial, s->k, at.got, at.expected, at.bound, upstream);
    /* An error spread too thin to show in any one element can still show in their sum. */
    if (status == SEC_FOUND && finding->tensor == s->k && finding->weight < 2 && s->n > 2 &&
        reading->rest < fmin(1, reading->score / 8))
        sec_finding_why(finding, SEC_SCALE, 2, "it is %.4g times what it should be", reading->scale);
    return status;
}
