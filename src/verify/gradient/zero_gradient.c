/* Differences that show no slope may mean that there is none, or that the outputs' rounding hides it. */
#include "core/random.h"
#include "verify/gradient/stencil.h"

#include <math.h>

/* In roundings of an output: a move that can be seen, and one too sudden to have been creeping up below that. */
enum { VISIBLE = 4, SUDDEN = 256, LONGEST_STEP = 4, PROBES = 4 };

/* A gradient that is rightly zero is zero, or noise that is different at the next point. */
static int is_steady(sec_slopes *s, bool *steady) {
    const double *x = s->trial->argument[s->k];
    const sec_reach near = {sec_slopes_first_step(s) / 8, sec_typical(x, s->n), 0, s->n, NULL, false};
    SEC_TRY(sec_slopes_backward(s, x, s->g));
    *steady = sec_typical(s->g, s->n) > 0;
    for (uint64_t probe = 0; *steady && probe < PROBES; probe++) {
        double size = 0, change = 0;
        sec_slopes_aim(s, &near, sec_hash(s->trial->at->seed, probe));
        for (int64_t i = 0; i < s->n; i++) s->moved[i] = x[i] + s->step[i];
        SEC_TRY(sec_slopes_backward_scaled(s, s->moved, 1 + (double)(probe + 1) / 11, s->other));
        for (int64_t i = 0; i < s->n; i++)
            if (isfinite(s->g[i])) size += fabs(s->g[i]), change += fabs(s->other[i] - s->g[i]);
        *steady = change < size / 4;
    }
    return 0;
}

/* Doubles the step until an output moves. Past a kink or a jump it moves suddenly, and noise moves erratically. */
static int creeps(sec_slopes *s, const double *signs, bool *does) {
    const double typical = sec_typical(s->trial->argument[s->k], s->n);
    sec_reach reach = {sec_slopes_first_step(s), typical > 0 ? typical : 1, 0, s->n, signs, false};
    for (; reach.h <= LONGEST_STEP; reach.h *= 2) {
        double most = 0;
        int64_t at = 0;
        sec_slopes_aim(s, &reach, s->trial->at->seed);
        SEC_TRY(sec_slopes_evaluate(s, 1, s->up));
        for (int k = s->trial->inputs; k < s->trial->tensors; k++)
            for (int64_t j = s->offset[k]; j < s->offset[k + 1]; j++) {
                const double move = fabs(s->up[j] - s->y[j]) / (sec_slopes_eps(s, k) * (fabs(s->y[j]) + s->level[j]));
                if (move > most) most = move, at = j;
            }
        if (most <= VISIBLE) continue;
        SEC_TRY(sec_slopes_evaluate(s, 17. / 16, s->down));
        *does = most < SUDDEN && fabs(s->down[at] - s->up[at]) < fabs(s->up[at] - s->y[at]) / 3;
        SEC_TRY(sec_slopes_evaluate(s, 15. / 16, s->down));
        *does &= fabs(s->down[at] - s->up[at]) < fabs(s->up[at] - s->y[at]) / 3;
        return 0;
    }
    return 0;
}

int sec_slopes_is_flat(sec_slopes *s, bool *is_flat) {
    bool has_slope;
    double *together = SEC_NEW(&s->pool, double, s->n);
    if (!together) return SEC_FAILED;
    SEC_TRY(is_steady(s, &has_slope));
    if (!has_slope) SEC_TRY(creeps(s, NULL, &has_slope));
    if (!has_slope) SEC_TRY(creeps(s, together, &has_slope));
    *is_flat = !has_slope;
    return 0;
}
