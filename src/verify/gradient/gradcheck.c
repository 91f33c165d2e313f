/* The gradient check with no reference: finds a step for each input, then decides which batches to spend on it. */
#include "core/random.h"
#include "verify/gradient/stencil.h"

#include <math.h>

enum { SUSPICIOUS = 2, PLAINLY_WRONG = 30, MANY_ELEMENTS = 1 << 21, SMALL_JACOBIAN = 2500, FEW_OUTPUTS = 16, EDGE = 4 };

/* A resolution at which a gradient that is 1% off is sure to fail. */
static const double SHARP = 3e-3;

/* What a step shows of the outputs. */
typedef struct {
    sec_reach reach;
    double quality;       /* concave in each output's bits, so that seeing all of them beats seeing some sharply */
    double bits;          /* their mean, over the outputs that moved */
    double usable, clean; /* the shares with a finite bar, and with one near the rounding */
} view;

static int look(sec_slopes *s, double h, double floor, view *seen) {
    const double *slope = s->slope[0], *bar = s->bar[0], first = sec_slopes_first_step(s), eps = pow(4 * first, 5);
    double moved = 0, samples = 0;
    *seen = (view){.reach = {h, floor, 0, s->n, NULL, false}};
    sec_slopes_aim(s, &seen->reach, sec_hash(s->trial->at->seed, ~(uint64_t)s->k));
    SEC_TRY(sec_slopes_stencil(s, 1, s->level, h > first, s->slope[0], s->bar[0]));
    for (int64_t j = 0; j < s->m; j += (s->m / 512) | 1, samples++) {
        if (isinf(bar[j])) continue;
        double bits = bar[j] > 0 ? fmax(0, log2(fabs(slope[j]) / bar[j])) : 0;
        seen->quality += 1 + log1p(bits);
        seen->bits += bits;
        seen->usable++;
        seen->clean += bar[j] <= 32 * eps * (fabs(s->y[j]) + s->level[j] + 3 * fabs(slope[j]));
        moved += bar[j] > 0;
    }
    seen->quality /= samples;
    seen->usable /= samples;
    seen->clean /= samples;
    seen->bits /= fmax(moved, 1);
    return 0;
}

/* Shortens the step while truncation or kinks show, and otherwise lengthens it while that helps. */
static int climb(sec_slopes *s, double floor, view *best) {
    const double first = sec_slopes_first_step(s);
    view next;
    SEC_TRY(look(s, first, floor, best));
    for (double h = first / 8; best->clean < 0.9 && h >= 4 * s->eps; h /= 8) {
        SEC_TRY(look(s, h, floor, &next));
        if (next.quality > best->quality)
            *best = next;
        else if (best->usable > 0.75)
            break;
    }
    for (double h = first; best->reach.h >= first && best->bits < 24 && h < (best->bits < 4 ? 1000 : 0.3);) {
        h = h < 0.3 ? fmin(h * (best->bits < 4 ? 64 : 8), 0.3) : h * 16;
        SEC_TRY(look(s, h, floor, &next));
        if (next.quality > best->quality + 0.01)
            *best = next;
        else if (best->bits >= 4 || next.usable < 0.9)
            break;
    }
    return 0;
}

/* A reading that looks wrong is taken again, generously and in fresh directions. Only that one can fail. If that is
 * too blunt to show what was seen, as when backward changes within the step, shorter steps get a turn. */
static int settle(sec_slopes *s, sec_batch batch, sec_reading *reading) {
    const sec_reading first = *reading;
    batch.generous = true;
    batch.directions = SEC_MAX_DIRECTIONS;
    if (first.score > SUSPICIOUS) SEC_TRY(sec_slopes_read(s, &batch, reading));
    for (int turn = 0; turn < 2 && first.score > PLAINLY_WRONG && reading->score <= SEC_SCORE_LIMIT &&
                       reading->signal * first.score < SEC_SCORE_LIMIT * first.signal;
         turn++) {
        sec_reading shorter;
        batch.reach.h /= 8;
        if (turn)
            batch.reach.floor =
                batch.reach.floor > 0 && sec_typical(s->trial->argument[s->k], s->n) > 0 ? 0 : batch.reach.floor;
        if (batch.reach.h < 16 * s->eps) break;
        SEC_TRY(sec_slopes_read(s, &batch, &shorter));
        if (shorter.score > SEC_SCORE_LIMIT || (shorter.signal > reading->signal && shorter.coverage >= 0.5))
            *reading = shorter;
    }
    reading->is_blinded = first.signal > PLAINLY_WRONG && first.score > PLAINLY_WRONG;
    s->trial->outcome->share = fmax(s->trial->outcome->share, reading->score / SEC_SCORE_LIMIT);
    return reading->score <= SEC_SCORE_LIMIT ? 0 : sec_slopes_accuse(s, &batch, reading);
}

static int judge(sec_slopes *s, sec_batch batch, sec_reading *reading) {
    SEC_TRY(sec_slopes_read(s, &batch, reading));
    return settle(s, batch, reading);
}

/* The slopes of `batch` must be the latest. */
static int judge_outputs_alone(sec_slopes *s, sec_batch batch) {
    sec_reading readings[SEC_MAX_TENSORS] = {0};
    batch.directions = 2;
    for (int pass = 0; pass < 2; pass++)
        for (int k = s->trial->inputs; k < s->trial->tensors; k++) {
            batch.first = s->offset[k];
            batch.end = s->offset[k + 1];
            if (batch.first == batch.end || batch.end - batch.first == s->m) continue;
            SEC_TRY(pass == 0 ? sec_slopes_reread(s, &batch, &readings[k]) : settle(s, batch, &readings[k]));
        }
    return 0;
}

/* One input element against one output element at a time. */
static int judge_jacobian(sec_slopes *s, sec_batch batch) {
    sec_reading reading;
    batch.directions = 2;
    for (int64_t i = 0; i < s->n; i++) {
        batch.reach.first = i;
        batch.reach.end = i + 1;
        for (int64_t j = 0; j < s->m; j++) {
            batch.first = j;
            batch.end = j + 1;
            bool fresh = j == 0 || reading.score < 0;
            SEC_TRY(fresh ? sec_slopes_read(s, &batch, &reading) : sec_slopes_reread(s, &batch, &reading));
            bool spoils = reading.score > SUSPICIOUS;
            SEC_TRY(settle(s, batch, &reading));
            reading.score = spoils ? -1 : 0;
        }
    }
    return 0;
}

/* A step that was shortened until a kink hid in the rounding hides the slope too, so it cannot show that there is none.
 */
static void record(sec_slopes *s, const sec_batch *batch, const sec_reading *reading) {
    sec_case_result *outcome = s->trial->outcome;
    int64_t moving = 0;
    for (int64_t i = 0; i < s->n; i++) {
        if (isnan(s->trial->result[s->k][i]) && sec_subject_is_given(s->trial->subject)) return;
        moving += s->step[i] != 0;
    }
    if (reading->coverage < 0.5 || 2 * moving < s->n) return;
    outcome->resolution[s->k] = fmin(outcome->resolution[s->k], SEC_SCORE_LIMIT / reading->signal);
    s->seems_flat |= reading->score < 1.5 && !reading->is_blinded &&
                     (reading->signal == 0 || (reading->signal < 1.5 && batch->reach.h >= sec_slopes_first_step(s)));
}

/* A few outputs sum many inputs, whose steps mostly cancel. Steps along the gradient add up instead. */
static int judge_aligned(sec_slopes *s, sec_batch batch) {
    sec_reading reading;
    double *signs = SEC_NEW(&s->pool, double, s->n);
    if (!signs) return SEC_FAILED;
    for (int64_t j = 0; j < s->m; j++) s->v[j] = copysign(s->v[j], sec_jitter(s->trial->at->seed, (uint64_t)j));
    SEC_TRY(sec_slopes_backward(s, s->trial->argument[s->k], signs));
    batch.reach.signs = signs;
    batch.reach.h = fmin(batch.reach.h, sec_slopes_first_step(s));
    SEC_TRY(judge(s, batch, &reading));
    if (reading.signal > 1.5) record(s, &batch, &reading);
    return 0;
}

/* A sweep has many cases, but the user's own inputs are one, which must resolve the gradient alone. While it is blunt,
 * or some outputs have no weight, other steps get a turn. */
static int judge_further(sec_slopes *s, sec_batch batch, double coverage) {
    static const double factors[] = {1. / 8, 4, 1. / 64, 1. / 512};
    const double *resolution = &s->trial->outcome->resolution[s->k], h = batch.reach.h;
    sec_reading reading;
    for (int k = 0; k < SEC_COUNT(factors) && !s->trial->outcome->flat[s->k]; k++) {
        batch.reach.h = h * factors[k];
        if (!(*resolution > SHARP || (coverage < 1 && factors[k] < 1)) || batch.reach.h < 16 * s->eps ||
            batch.reach.h > 1)
            continue;
        SEC_TRY(judge(s, batch, &reading));
        record(s, &batch, &reading);
        coverage = fmax(coverage, reading.coverage);
    }
    return 0;
}

static int choose_step(sec_slopes *s, view *best) {
    const double typical = sec_typical(s->trial->argument[s->k], s->n);
    view absolute;
    SEC_TRY(climb(s, typical ? typical : 1, best));
    if (!typical || typical > 1. / 16 || best->bits > 0.7 * log2(sec_slopes_first_step(s) / s->eps)) return 0;
    SEC_TRY(climb(s, 1, &absolute));
    if (absolute.quality > best->quality) *best = absolute;
    return 0;
}

static int judge_input(sec_slopes *s) {
    const sec_case_run *trial = s->trial;
    const bool is_given = sec_subject_is_given(trial->subject);
    view wide, relative;
    sec_reading reading;
    s->seems_flat = false;
    SEC_TRY(choose_step(s, &wide));
    sec_batch batch = {wide.reach, trial->elements > MANY_ELEMENTS && !trial->at->differences ? 2 : 4, 0, s->m, false};
    SEC_TRY(judge(s, batch, &reading));
    record(s, &batch, &reading);
    if (trial->elements <= MANY_ELEMENTS) SEC_TRY(judge_outputs_alone(s, batch));
    const double resolution = trial->outcome->resolution[s->k], coverage = reading.coverage;
    if (s->m <= FEW_OUTPUTS && s->n > FEW_OUTPUTS && resolution > 1e-3) SEC_TRY(judge_aligned(s, batch));
    /* Steps in proportion to each element cross no kink or pole at zero. */
    if (wide.usable < 0.99 || reading.coverage < 0.99) {
        sec_batch near = batch;
        SEC_TRY(climb(s, 0, &relative));
        near.reach = relative.reach;
        SEC_TRY(judge(s, near, &reading));
        record(s, &near, &reading);
    }
    if (s->seems_flat && !trial->outcome->flat[s->k]) SEC_TRY(sec_slopes_is_flat(s, &trial->outcome->flat[s->k]));
    if (is_given) SEC_TRY(judge_further(s, batch, coverage));
    /* A maximum is smooth along a direction that keeps its ties, so the tied gradients must add up rightly. */
    if ((trial->at->values == SEC_TIES || is_given) &&
        (wide.usable < 0.99 || reading.coverage < 0.99 || (is_given && resolution > SHARP))) {
        sec_batch tied = batch;
        tied.reach = (sec_reach){sec_slopes_first_step(s) / 8, 0, 0, s->n, NULL, true};
        SEC_TRY(judge(s, tied, &reading));
        if (is_given) record(s, &tied, &reading);
    }
    /* Where one wrong element would be lost among the rest, the last ones get a batch of their own. */
    if (s->n > (int64_t)4 * EDGE && isfinite(resolution) && resolution * sqrt((double)s->n) > 0.1) {
        sec_batch edge = batch;
        edge.reach.first = s->n - EDGE;
        SEC_TRY(judge(s, edge, &reading));
    }
    return trial->at->jacobian && s->n * s->m <= SMALL_JACOBIAN ? judge_jacobian(s, batch) : 0;
}

/* Far from ordinary values, the stairs of a function such as floor may be too fine to tell from a slope. It is known by
 * a gradient of zero, here and on ordinary values, where its outputs do depend on the input. */
static int is_staircase(sec_slopes *s, bool *is) {
    sec_case_run *trial = s->trial;
    sec_arrays argument, result, halved;
    *is = false;
    if (trial->at->values == SEC_ORDINARY || sec_typical(trial->result[s->k], s->n) > 0) return 0;
    SEC_TRY(sec_trial_arrays(trial, &s->pool, trial->argument, argument));
    SEC_TRY(sec_trial_arrays(trial, &s->pool, trial->result, result));
    SEC_TRY(sec_trial_arrays(trial, &s->pool, trial->result, halved));
    sec_make_arguments(trial, SEC_ORDINARY, argument);
    SEC_TRY(sec_harness_run(&trial->rig, argument, result));
    for (int64_t i = 0; i < s->n; i++)
        if (sec_spec_allows(&trial->spec[s->k], argument[s->k][i] / 2)) argument[s->k][i] /= 2;
    SEC_TRY(sec_harness_run(&trial->rig, argument, halved));
    for (int k = trial->inputs; k < trial->tensors; k++)
        for (int64_t i = 0; result[k] && i < trial->count[k]; i++) *is |= result[k][i] != halved[k][i];
    *is &= sec_typical(result[s->k], s->n) == 0;
    for (int k = 0; k < trial->inputs; k++) sec_harness_set(&trial->rig, k, trial->argument[k]);
    return 0;
}

static int judge_inputs(sec_slopes *s) {
    int found = 0;
    for (int k = 0; s->m && k < s->trial->inputs; k++) {
        if (!s->trial->result[k]) continue;
        sec_slopes_select(s, k);
        bool is_left_to_other_cases;
        SEC_TRY(is_staircase(s, &is_left_to_other_cases));
        int status = is_left_to_other_cases ? 0 : judge_input(s);
        if (status && (status != SEC_FOUND || !s->trial->at->explain || !s->trial->finding->by_value)) return status;
        if (status) found = status;
    }
    return found;
}

int sec_check_differences(sec_case_run *trial) {
    sec_slopes slopes;
    int status = sec_slopes_open(&slopes, trial);
    if (!status) status = judge_inputs(&slopes);
    sec_slopes_close(&slopes);
    return status;
}
