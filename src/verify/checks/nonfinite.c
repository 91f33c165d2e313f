/* With no reference to ask, tells a NaN or Inf that the function really has from one that the kernel made up. */
#include "core/compare.h"
#include "verify/exec/case_run.h"

#include <inttypes.h>
#include <math.h>

typedef struct {
    sec_case_run *trial;
    int tensor;
    int64_t position;
    sec_arrays ordinary, argument, result;
} suspect;

static int64_t count_nonfinite(const double *x, int64_t count, int64_t *first) {
    int64_t found = 0;
    for (int64_t i = count - 1; i >= 0; i--)
        if (!isfinite(x[i])) *first = i, found++;
    return found;
}

/* Runs on the inputs moved by a share of the way to ordinary values, and gives the suspect element. */
static int blend(suspect *s, double share, double *value) {
    const sec_case_run *trial = s->trial;
    for (int k = 0; k < trial->inputs; k++)
        for (int64_t i = 0; sec_spec_is_real(&trial->spec[k]) && i < trial->count[k]; i++) {
            double x = trial->argument[k][i], moved = x + share * (s->ordinary[k][i] - x);
            s->argument[k][i] = sec_spec_allows(&trial->spec[k], moved) ? moved : x;
        }
    SEC_TRY(sec_harness_run(&s->trial->rig, s->argument, s->result));
    *value = s->result[s->tensor][s->position];
    return 0;
}

/* A true overflow has huge results just short of it. One inside the kernel comes out of nowhere. */
static int is_inner_overflow(suspect *s, bool *inner) {
    const sec_case_run *trial = s->trial;
    double bad = 0, good = 1, value;
    for (int step = 0; step < 40; step++) {
        SEC_TRY(blend(s, (bad + good) / 2, &value));
        *(isfinite(value) ? &good : &bad) = (bad + good) / 2;
    }
    SEC_TRY(blend(s, good, &value));
    *inner = isfinite(value);
    for (int k = 0; k < trial->tensors; k++) {
        if (!s->result[k] || !sec_is_float(trial->shape[k].dtype) || (k < trial->inputs && s->tensor >= trial->inputs))
            continue;
        const double huge = sqrt(sec_dtype(trial->shape[k].dtype)->max);
        for (int64_t i = 0; i < trial->count[k]; i++)
            *inner &= !(fabs(s->result[k][i]) > huge && isfinite(s->result[k][i]));
    }
    return 0;
}

/* At zeros and ties a function may have a pole or a jump. It has neither if it nears one value from both sides. */
static int is_removable(suspect *s, bool *removable) {
    const double near = pow(sec_trial_eps(s->trial, s->tensor), 1.0 / 3);
    double right, left, nearer, far;
    SEC_TRY(blend(s, near, &right));
    SEC_TRY(blend(s, -near, &left));
    SEC_TRY(blend(s, near / 8, &nearer));
    SEC_TRY(blend(s, 1, &far));
    const double gap = fmax(fabs(right - left), fabs(right - nearer)), size = fmax(fabs(nearer), fabs(far));
    *removable = isfinite(right + left + nearer + far) && gap <= 0.1 * size;
    return 0;
}

/* Whether every output has one finite slope along the suspect element of an input. From a step to an eighth of it, the
 * gap between the two sides' slopes must close, and their mean must not grow. */
static int is_smooth(suspect *s, sec_pool *pool, bool *smooth) {
    static const double steps[] = {1, -1, 0.125, -0.125};
    sec_case_run *trial = s->trial;
    sec_arrays outputs = {0}, moved[SEC_COUNT(steps)];
    double *x = &s->argument[s->tensor][s->position];
    const double eps = sec_trial_eps(trial, s->tensor), start = *x, h = cbrt(eps) * (start ? fabs(start) : 1);
    for (int k = trial->inputs; k < trial->tensors; k++) outputs[k] = trial->argument[k] ? trial->result[k] : NULL;
    *smooth = false;
    for (int n = 0; n < SEC_COUNT(steps); n++) {
        *x = start + steps[n] * h;
        SEC_TRY(sec_trial_arrays(trial, pool, outputs, moved[n]));
        const int status = sec_harness_run(&trial->rig, s->argument, moved[n]);
        if (status) return status == SEC_UNSUPPORTED ? 0 : status;
    }
    *smooth = true;
    for (int k = trial->inputs; k < trial->tensors; k++)
        for (int64_t i = 0; outputs[k] && i < trial->count[k]; i++) {
            double slope[SEC_COUNT(steps)];
            for (int n = 0; n < SEC_COUNT(steps); n++) slope[n] = (moved[n][k][i] - outputs[k][i]) / steps[n];
            const double rounding = 64 * eps * fabs(outputs[k][i]), gap = fabs(slope[0] - slope[1]);
            *smooth &= sec_agree(slope[2], slope[3], gap / 4 + rounding) &&
                       sec_agree(slope[2] + slope[3], 0, 1.1 * fabs(slope[0] + slope[1]) + gap / 4 + rounding);
        }
    return 0;
}

static int judge(suspect *s, sec_pool *pool, const char **why) {
    sec_case_run *trial = s->trial;
    const sec_values kind = trial->at->values;
    bool made_up = true;
    SEC_TRY(sec_trial_copy(trial, pool, trial->argument, s->argument));
    SEC_TRY(sec_trial_arrays(trial, pool, trial->argument, s->ordinary));
    SEC_TRY(sec_trial_arrays(trial, pool, trial->result, s->result));
    sec_make_arguments(trial, SEC_ORDINARY, s->ordinary);
    if (sec_subject_is_given(trial->subject)) {
        made_up = false; /* the user's own inputs may lie outside the domain, or on a pole */
        if (s->tensor < trial->inputs && isfinite(trial->argument[s->tensor][s->position]))
            SEC_TRY(is_smooth(s, pool, &made_up));
        *why =
            "forward is finite and smooth there, so this is 0/0, 0 times infinity or the like, as from a branch that "
            "is not taken";
    } else if (kind == SEC_ZEROS || kind == SEC_BLANK || kind == SEC_TIES) {
        SEC_TRY(is_removable(s, &made_up));
        *why = "the function is finite and continuous all around these inputs, so this is 0/0 or the like";
    } else if (kind != SEC_ORDINARY && kind != SEC_REPEATED) {
        SEC_TRY(is_inner_overflow(s, &made_up));
        *why = "the results are moderate right up to it, so something inside overflows or underflows";
    } else {
        /* Far from zero, on whichever side, an ordinary input can still overflow a narrow type. */
        for (int k = 0; k < trial->inputs; k++)
            for (int64_t i = 0; sec_spec_is_real(&trial->spec[k]) && i < trial->count[k]; i++)
                s->ordinary[k][i] = copysign(1, s->ordinary[k][i]);
        double value;
        SEC_TRY(blend(s, 1, &value));
        if (isfinite(value) && isinf(trial->result[s->tensor][s->position])) SEC_TRY(is_inner_overflow(s, &made_up));
        *why = "if the function has a domain, state it in the signature, as in x[n]>0";
    }
    if (!made_up) *why = NULL;
    return 0;
}

int sec_check_finite(sec_case_run *trial) {
    for (int k = 0; k < trial->inputs && !sec_subject_is_given(trial->subject); k++)
        if (count_nonfinite(trial->argument[k], trial->count[k], &(int64_t){0})) return 0;
    for (int step = 0; step < trial->tensors; step++) {
        suspect s = {.trial = trial, .tensor = (step + trial->inputs) % trial->tensors};
        const int k = s.tensor;
        int64_t count = trial->result[k] ? count_nonfinite(trial->result[k], trial->count[k], &s.position) : 0;
        if (!count) continue;
        /* The reference has already passed such an output. */
        if (k >= trial->inputs && trial->subject->own.forward) return 0;
        sec_pool pool = {0};
        const char *why = NULL;
        int status = judge(&s, &pool, &why);
        sec_pool_free(&pool);
        if (status || !why) return status;
        sec_found(trial->finding, SEC_NONFINITE, k, k < trial->inputs,
                  "%s is %s on finite inputs, in %" PRId64 " of %" PRId64 " elements", sec_trial_name(trial, k),
                  isnan(trial->result[k][s.position]) ? "NaN" : "infinite", count, trial->count[k]);
        sec_finding_at(trial->finding, &trial->shape[k], s.position);
        sec_finding_why(trial->finding, SEC_NONFINITE, 0, "%s", why);
        return SEC_FOUND;
    }
    return 0;
}
