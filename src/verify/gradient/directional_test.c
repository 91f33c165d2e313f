/* Holds backward against measured slopes. The upstream gradient is chosen after the slopes, as a random sign over
 * each output's bar, so that every output counts by what is known of it:  g . step = v . slope  */
#include "core/random.h"
#include "verify/gradient/stencil.h"

#include <math.h>

static const double MOST_REBUILT = 2e-3, SATURATING = 8;

static uint64_t key_of(const sec_slopes *s, int direction) {
    return sec_hash(sec_hash(s->trial->at->seed, (uint64_t)s->k), s->draws + (uint64_t)direction);
}

/* A step that spans a period can look smooth by chance, but a shorter one does not then agree with it. */
static int cross_check(sec_slopes *s, bool strict, const double *slope, double *bar) {
    const double shorter = 0.381966;
    double *again = s->slope[SEC_MAX_DIRECTIONS], *again_bar = s->bar[SEC_MAX_DIRECTIONS];
    SEC_TRY(sec_slopes_stencil(s, shorter, s->probed, strict, again, again_bar));
    for (int64_t j = 0; j < s->m; j++)
        if (isinf(again_bar[j]) || !(fabs(slope[j] - again[j] / shorter) <= 4 * (bar[j] + again_bar[j] / shorter)))
            bar[j] = INFINITY;
    return 0;
}

static int probe(sec_slopes *s) {
    sec_arrays level = {0};
    if (s->probed) return 0;
    s->probed = SEC_NEW(&s->pool, double, s->m);
    if (!s->probed) return SEC_FAILED;
    for (int k = s->trial->inputs; k < s->trial->tensors; k++)
        level[k] = s->offset[k + 1] > s->offset[k] ? s->probed + s->offset[k] : NULL;
    SEC_TRY(sec_trial_levels(s->trial, s->rig, level, &s->cap));
    /* Among large inputs an element may be saturated in every probe, so it takes its tensor's typical level. */
    for (int k = s->trial->inputs; s->cap > SATURATING && k < s->trial->tensors; k++) {
        const double typical = level[k] ? sec_typical(level[k], s->trial->count[k]) : 0;
        for (int64_t j = 0; level[k] && j < s->trial->count[k]; j++) level[k][j] = fmax(level[k][j], typical);
    }
    return 0;
}

/* One bar may be small by luck. Its pool is the mean over the directions, less the largest, which may be a kink. */
static void pool_bars(sec_slopes *s, int directions) {
    for (int64_t j = 0; j < s->m; j++) {
        double sum = 0, top = 0;
        int usable = 0;
        for (int q = 0; q < directions; q++) {
            double bar = s->bar[q][j];
            if (bar < INFINITY) sum += bar, top = SEC_MAX(top, bar), usable++;
        }
        s->pooled[j] = 2 * usable <= directions ? INFINITY
                       : usable == 1            ? top
                                                : fmax((sum - top) / (usable - 1), top / 4);
    }
}

/* Raises the pooled bars to what honest rounding may hide. One that stays negative marks an output that never moved. */
static void raise_bars(sec_slopes *s, const sec_batch *batch) {
    const double stride = fmax(batch->reach.h, sec_typical(s->step, s->n));
    for (int k = s->trial->inputs; k < s->trial->tensors; k++) {
        const int64_t first = s->offset[k], count = s->offset[k + 1] - first;
        const double eps = sec_slopes_eps(s, k), coarse = s->rig->is_reference ? sec_trial_eps(s->trial, k) : 0;
        const double slope = coarse ? sec_typical(s->slope[0] + first, count) : 0;
        const double typical = sec_typical(s->pooled + first, count) + coarse * slope;
        for (int64_t j = first; j < first + count; j++) {
            double bar = s->pooled[j], steepest = 0;
            for (int q = 0; coarse && q < batch->directions; q++) steepest = fmax(steepest, fabs(s->slope[q][j]));
            if (bar == 0) {
                bar = fmax(typical ? typical : (eps + coarse * stride) * fmax(s->level[j], s->level[j] == 0),
                           eps * fabs(s->y[j]));
                if (batch->generous) bar = fmax(bar, (2 * eps + coarse * stride) * s->cap);
                s->pooled[j] = -bar;
            } else {
                bar += coarse * (steepest + slope) / 2;
                s->pooled[j] = batch->generous ? fmax(bar, (eps / 2 + coarse * stride / 2) * s->probed[j]) : bar;
            }
        }
    }
}

/* Outputs that never moved can show only a gradient that should not be there, so they must not drown the rest.
 * Returns v . slope and adds to the variance, both in units of s->unit. */
static double choose_upstream(sec_slopes *s, const sec_batch *batch, int q, double *variance, double *weighted) {
    const uint64_t key = batch->reach.signs ? s->trial->at->seed : ~key_of(s, q);
    double still = 0, moving = 0, expected = 0;
    for (int64_t j = batch->first; j < batch->end; j++)
        still += s->pooled[j]<0, moving += s->pooled[j]> 0 && s->pooled[j] < INFINITY;
    const double damping = moving && still > moving ? sqrt(moving / still) : 1;
    memset(s->v, 0, (size_t)s->m * sizeof *s->v);
    for (int k = s->trial->inputs; k < s->trial->tensors; k++) {
        const int64_t first = SEC_MAX(batch->first, s->offset[k]), end = SEC_MIN(batch->end, s->offset[k + 1]);
        const double most =
            s->trial->subject->kernel.dtype == SECANT_F16 || s->trial->shape[k].dtype == SECANT_F16 ? 16 : 0x1p40;
        for (int64_t j = first; j < end; j++) {
            double weight = s->unit / SEC_MAX(s->bar[q][j], fabs(s->pooled[j]));
            s->v[j] = sec_jitter(key, (uint64_t)j) * SEC_MIN(weight, most) * (s->pooled[j] < 0 ? damping : 1);
        }
        if (first < end) sec_round(s->v + first, s->trial->shape[k].dtype, end - first);
        for (int64_t j = first; j < end; j++) {
            if (s->v[j] == 0) continue;
            double spread = s->v[j] * (SEC_MAX(s->bar[q][j], fabs(s->pooled[j])) / s->unit);
            expected += s->v[j] * (s->slope[q][j] / s->unit);
            *variance += spread * spread;
            ++*weighted;
        }
    }
    return expected;
}

/* The third difference of the gradient across the step, which leaves out x itself. It is next to nothing for a
 * smooth function, and shows backward's own noise, a kink, and detail finer than the step. The upstream gradient is
 * rescaled each time, so that sums that do not involve x round anew too. A long step may span all that x does, as
 * from one flat end of a sigmoid to the other, so there the gradient at x must also fit its neighbours. */
static int measure_wobble(sec_slopes *s, bool is_long) {
    static const double place[] = {3, 1, -1, -3, 0}, third[] = {1. / 3, -1, 1, -1. / 3, 0};
    static const double misfit[] = {-1. / 16, 9. / 16, 9. / 16, -1. / 16, -1};
    const sec_spec *spec = &s->trial->spec[s->k];
    const double *x = s->trial->argument[s->k];
    memset(s->wobble, 0, (size_t)s->n * sizeof *s->wobble);
    for (int point = 0; point < 4 + is_long; point++) {
        const double weight = third[point] + (is_long ? misfit[point] : 0);
        for (int64_t i = 0; i < s->n; i++) {
            double size = fmax(fabs(s->step[i]) / 4, s->step[i] ? sec_ulp(x[i], s->trial->shape[s->k].dtype) : 0);
            s->moved[i] = x[i] + place[point] * copysign(size, s->step[i]);
            if (!sec_spec_allows(spec, s->moved[i])) s->moved[i] = x[i];
        }
        const double gain = sec_trial_eps(s->trial, s->k) > 1e-4 ? 1 : 1 + place[point] / 701;
        SEC_TRY(sec_slopes_backward_scaled(s, s->moved, gain, s->other));
        for (int64_t i = 0; i < s->n; i++) s->wobble[i] += weight * s->other[i];
    }
    return 0;
}

/* One wobble may be small by luck, so they are pooled over the directions, and the first gets two more. */
static int pool_wobbles(sec_slopes *s, const sec_batch *batch, int q) {
    enum { EXTRA = 2 };
    for (int taken = q ? q + EXTRA : 0; taken <= q + EXTRA; taken++) {
        sec_slopes_aim(s, &batch->reach, key_of(s, q + (q + EXTRA - taken)));
        SEC_TRY(measure_wobble(s, batch->reach.h > 0.3));
        for (int64_t i = 0; i < s->n; i++) {
            const double square = isfinite(s->wobble[i]) ? s->wobble[i] * s->wobble[i] : 0;
            s->unrest[i] = taken ? s->unrest[i] + (square - s->unrest[i]) / (taken + 1) : square;
        }
    }
    return 0;
}

/* Returns g . step, and adds the rounding of the moved inputs and of g to the variance. A backward pass that rebuilds
 * exp(a - b) from a saved b, as softmax's often does, is off by the rounding of b, which may be a product of inputs. */
static double project(const sec_slopes *s, const sec_batch *batch, double *variance) {
    const bool generous = batch->generous;
    const double *x = s->trial->argument[s->k], eps = sec_trial_eps(s->trial, s->k);
    const double rebuilt = generous ? fmin(eps * s->cap * s->cap / 4, MOST_REBUILT) : 0;
    const double of_g = fmax(eps > 1e-4 ? eps : 4 * eps, rebuilt), underflow = sec_trial_underflow(s->trial, s->k);
    const double of_x = s->rig->is_reference ? 0 : underflow;
    double got = 0, alike = 0;
    for (int64_t i = 0; i < s->n; i++) {
        if (s->step[i] == 0) continue;
        double step = s->step[i] / s->unit, input = s->g[i] * ((fabs(x[i]) * s->eps / 2 + of_x) / s->unit);
        /* An element with no weight may have left the domain, where backward gives 0 times infinity. */
        const double wobble =
            !generous ? 0 : SEC_MAX(sqrt(s->unrest[i]), s->g[i] == 0 && isnan(s->wobble[i]) ? 0 : fabs(s->wobble[i]));
        double own = (of_g * fabs(s->g[i]) + underflow + wobble) * step;
        got += s->g[i] * step;
        *variance += input * input + own * own;
        alike += (eps * fabs(s->g[i]) + underflow) * fabs(step) / 4;
    }
    /* Equal elements of g round alike, and steps along g add those errors up. */
    if (batch->reach.signs) *variance += alike * alike;
    return got;
}

int sec_slopes_reread(sec_slopes *s, const sec_batch *batch, sec_reading *reading) {
    double gaps = 0, signal = 0, product = 0, weighted = 0, judged = 0;
    s->unit = sec_typical(s->pooled + batch->first, batch->end - batch->first);
    *reading = (sec_reading){0};
    for (int q = 0; s->unit > 0 && q < batch->directions; q++) {
        double variance = 0, outputs = 0, expected = choose_upstream(s, batch, q, &variance, &outputs);
        sec_slopes_aim(s, &batch->reach, key_of(s, q));
        if (batch->generous) SEC_TRY(pool_wobbles(s, batch, q));
        SEC_TRY(sec_slopes_backward(s, s->trial->argument[s->k], s->g));
        double got = project(s, batch, &variance), deviation = sqrt(variance);
        if (!isfinite(got + expected + deviation) || deviation == 0) continue;
        gaps += pow((got - expected) / deviation, 2);
        signal += pow(expected / deviation, 2);
        product += (got - expected) / deviation * (expected / deviation);
        weighted += outputs;
        judged++;
    }
    if (2 * judged <= batch->directions) return 0;
    const double excess = signal ? product / signal : 0;
    *reading = (sec_reading){sqrt(gaps / judged),
                             sqrt(signal / judged),
                             weighted / judged / (double)(batch->end - batch->first),
                             1 + excess,
                             sqrt(fmax(0, gaps - excess * product) / judged),
                             false};
    return 0;
}

/* Noise far above rounding may be real detail, as in x + sin(x) at a large x. On ordinary values and at the usual
 * step it is a kernel that rounds coarsely inside, unless its gradient of zero says that it is a staircase. */
static bool must_be_strict(const sec_slopes *s, const sec_batch *batch) {
    return s->trial->at->values != SEC_ORDINARY || batch->reach.h > sec_slopes_first_step(s) ||
           batch->reach.floor > 16 || sec_typical(s->trial->result[s->k], s->n) == 0;
}

int sec_slopes_read(sec_slopes *s, const sec_batch *batch, sec_reading *reading) {
    const bool strict = batch->generous && must_be_strict(s, batch);
    s->draws += SEC_MAX_DIRECTIONS;
    if (batch->generous) SEC_TRY(probe(s));
    for (int q = 0; q < batch->directions; q++) {
        sec_slopes_aim(s, &batch->reach, key_of(s, q));
        SEC_TRY(sec_slopes_stencil(s, 1, batch->generous ? s->probed : s->level, strict, s->slope[q], s->bar[q]));
        if (batch->generous) SEC_TRY(cross_check(s, strict, s->slope[q], s->bar[q]));
    }
    pool_bars(s, batch->directions);
    raise_bars(s, batch);
    return sec_slopes_reread(s, batch, reading);
}
