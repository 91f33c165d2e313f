#include "verify/gradient/stencil.h"

#include "core/random.h"

#include <gsl/gsl_statistics_double.h>
#include <math.h>

/* In units of an output's rounding: what is still noise, and what rounding can no longer explain. */
enum { NOISE = 64, ROUGH = 1024 };

double sec_typical(const double *x, int64_t count) {
    enum { SAMPLES = 255 };
    double sample[SAMPLES];
    int64_t taken = 0, seen = 0;
    for (int64_t i = 0; i < count; i++) seen += x[i] != 0 && isfinite(x[i]);
    const int64_t stride = (seen / SAMPLES + 1) | 1;
    for (int64_t i = 0, skip = 0; i < count && taken < SAMPLES; i++)
        if (x[i] != 0 && isfinite(x[i]) && skip-- == 0) sample[taken++] = fabs(x[i]), skip = stride - 1;
    return taken ? gsl_stats_select(sample, 1, (size_t)taken, (size_t)(taken - 1) / 2) : 0;
}

double sec_slopes_eps(const sec_slopes *s, int k) {
    return s->rig->is_reference ? sec_dtype(SECANT_F64)->eps : sec_trial_eps(s->trial, k);
}

double sec_slopes_first_step(const sec_slopes *s) {
    double eps = s->eps;
    for (int k = s->trial->inputs; k < s->trial->tensors; k++)
        if (s->offset[k + 1] > s->offset[k]) eps = fmax(eps, sec_slopes_eps(s, k));
    return pow(eps, 0.2) / 4;
}

/* A kernel may refuse a moved input, such as a matrix that is no longer definite. That leaves no slope. */
static int evaluate(sec_slopes *s, const double *x, double *y) {
    const sec_finding kept = *s->trial->finding;
    sec_harness_set(s->rig, s->k, x);
    int status = sec_harness_forward(s->rig);
    if (status == SEC_FAILED) return status;
    *s->trial->finding = kept;
    for (int64_t j = 0; status && j < s->m; j++) y[j] = NAN;
    for (int k = s->trial->inputs; !status && k < s->trial->tensors; k++)
        if (s->offset[k + 1] > s->offset[k]) SEC_TRY(sec_harness_get(s->rig, k, y + s->offset[k]));
    return 0;
}

static int allocate(sec_slopes *s) {
    const sec_case_run *trial = s->trial;
    int64_t widest = 1;
    for (int k = 0; k < trial->tensors; k++) {
        if (k < trial->inputs && trial->result[k]) widest = SEC_MAX(widest, trial->count[k]);
        if (k >= trial->inputs && trial->argument[k]) s->m += trial->count[k];
        s->offset[k + 1] = s->m;
    }
    double **by_output[] = {&s->y, &s->level, &s->up, &s->down, &s->odd, &s->even, &s->range, &s->pooled, &s->v};
    double **by_input[] = {&s->step, &s->moved, &s->g, &s->other, &s->wobble, &s->unrest};
    for (int a = 0; a < SEC_COUNT(by_output); a++) *by_output[a] = SEC_NEW(&s->pool, double, s->m);
    for (int a = 0; a < SEC_COUNT(by_input); a++) *by_input[a] = SEC_NEW(&s->pool, double, widest);
    for (int q = 0; q <= SEC_MAX_DIRECTIONS; q++)
        s->slope[q] = SEC_NEW(&s->pool, double, s->m), s->bar[q] = SEC_NEW(&s->pool, double, s->m);
    return s->pool.failed ? SEC_FAILED : 0;
}

int sec_slopes_open(sec_slopes *s, sec_case_run *trial) {
    const sec_subject *subject = trial->subject;
    bool coarse = false;
    *s = (sec_slopes){.trial = trial, .rig = &trial->rig};
    for (int k = 0; k < trial->tensors; k++)
        coarse |= sec_spec_has_gradient(&trial->spec[k]) && sec_trial_eps(trial, k) > 1e-4;
    if (coarse && subject->own.forward) {
        s->rig = &s->reference;
        SEC_TRY(sec_harness_open(s->rig, subject, &subject->own, trial->at, trial->outcome));
    }
    SEC_TRY(allocate(s));
    for (int k = 0; k < trial->inputs; k++) {
        sec_harness_set(&trial->rig, k, trial->argument[k]);
        sec_harness_set(s->rig, k, trial->argument[k]);
    }
    SEC_TRY(evaluate(s, trial->argument[0], s->y));
    for (int k = trial->inputs; k < trial->tensors; k++) {
        const double typical = sec_typical(s->y + s->offset[k], s->offset[k + 1] - s->offset[k]);
        for (int64_t j = s->offset[k]; j < s->offset[k + 1]; j++) s->level[j] = typical;
    }
    return 0;
}

void sec_slopes_close(sec_slopes *s) {
    sec_harness_close(&s->reference);
    sec_pool_free(&s->pool);
}

void sec_slopes_select(sec_slopes *s, int k) {
    sec_harness_set(s->rig, s->k, s->trial->argument[s->k]);
    if (s->rig != &s->trial->rig) sec_harness_set(&s->trial->rig, s->k, s->trial->argument[s->k]);
    s->k = k;
    s->n = s->trial->count[k];
    s->eps = sec_slopes_eps(s, k);
}

/* An element stays put if it or its gradient is not finite, and keeps well inside its domain. */
void sec_slopes_aim(sec_slopes *s, const sec_reach *reach, uint64_t key) {
    const sec_spec *spec = &s->trial->spec[s->k];
    const double *x = s->trial->argument[s->k], *gradient = s->trial->result[s->k], room = fmin(0.25, 4 * reach->h);
    memset(s->step, 0, (size_t)s->n * sizeof *s->step);
    for (int64_t i = reach->first; i < reach->end; i++) {
        uint64_t draw = (uint64_t)i;
        if (reach->keeps_ties) memcpy(&draw, &x[i], sizeof draw);
        double jitter = sec_jitter(key, reach->keeps_ties ? sec_hash(draw, 0) : draw),
               size = reach->h * SEC_MAX(fabs(x[i]), reach->floor);
        double edge = room * SEC_MIN(x[i] - spec->low, spec->high - x[i]);
        size = SEC_MIN(size, edge) * jitter * jitter;
        if (isfinite(x[i] + gradient[i])) s->step[i] = copysign(size, reach->signs ? reach->signs[i] : jitter);
    }
}

int sec_slopes_evaluate(sec_slopes *s, double multiple, double *y) {
    const double *x = s->trial->argument[s->k];
    for (int64_t i = 0; i < s->n; i++) s->moved[i] = x[i] + multiple * s->step[i];
    return evaluate(s, s->moved, y);
}

/* With y(k) the output at x + k step:
 *     slope = (45 (y1 - y-1) - 9 (y2 - y-2) + (y3 - y-3)) / 60
 *     bar   = |5th difference| / 3 + |6th difference| / 18 + the output's own rounding */
int sec_slopes_stencil(sec_slopes *s, double scale, const double *level, bool strict, double *slope, double *bar) {
    static const double first[] = {45. / 60, -9. / 60, 1. / 60}, fifth[] = {2.5, -2, 0.5}, sixth[] = {15, -6, 1};
    double *restrict odd = s->odd, *restrict even = s->even, *restrict range = s->range;
    for (int64_t j = 0; j < s->m; j++) slope[j] = odd[j] = even[j] = range[j] = 0;
    for (int point = 0; point < 3; point++) {
        SEC_TRY(sec_slopes_evaluate(s, scale * (point + 1), s->up));
        SEC_TRY(sec_slopes_evaluate(s, -scale * (point + 1), s->down));
        for (int64_t j = 0; j < s->m; j++) {
            double up = s->up[j] - s->y[j], down = s->down[j] - s->y[j], far = SEC_MAX(fabs(up), fabs(down));
            slope[j] += first[point] * (up - down);
            odd[j] += fifth[point] * (up - down);
            even[j] += sixth[point] * (up + down);
            range[j] = SEC_MAX(far, range[j]);
        }
    }
    for (int k = s->trial->inputs; k < s->trial->tensors; k++) {
        const double eps = sec_slopes_eps(s, k),
                     underflow = s->rig->is_reference ? sec_dtype(SECANT_F64)->tiny : sec_trial_underflow(s->trial, k);
        for (int64_t j = s->offset[k]; j < s->offset[k + 1]; j++) {
            double rough = fabs(odd[j]) / 3 + fabs(even[j]) / 18, size = fabs(s->y[j]) + range[j];
            double rounding = eps * (size + level[j]) + underflow;
            bool usable = rough <= (eps > 1e-4 ? 4 : NOISE) * rounding ||
                          (rough <= range[j] / 16 && (!strict || rough <= ROUGH * rounding));
            bar[j] = !usable || !isfinite(rough + size) ? INFINITY
                     : range[j] == 0                    ? 0
                                                        : rough + eps * size / 2 + underflow;
        }
    }
    return 0;
}

int sec_slopes_backward(sec_slopes *s, const double *x, double *g) {
    sec_harness *rig = &s->trial->rig;
    for (int k = s->trial->inputs; k < s->trial->tensors; k++)
        if (s->offset[k + 1] > s->offset[k]) sec_harness_set(rig, k, s->v + s->offset[k]);
    sec_harness_set(rig, s->k, x);
    SEC_TRY(sec_harness_forward(rig));
    SEC_TRY(sec_harness_backward(rig));
    return sec_harness_get(rig, s->k, g);
}

int sec_slopes_backward_scaled(sec_slopes *s, const double *x, double gain, double *g) {
    const sec_finding kept = *s->trial->finding;
    double *const upstream = s->v;
    for (int64_t j = 0; j < s->m; j++) s->up[j] = gain * upstream[j];
    s->v = s->up;
    const int status = sec_slopes_backward(s, x, g);
    s->v = upstream;
    if (status == SEC_FAILED) return status;
    *s->trial->finding = kept;
    for (int64_t i = 0; i < s->n; i++) g[i] = status ? NAN : g[i] / gain;
    return 0;
}
