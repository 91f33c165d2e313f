#include "verify/diagnose/ignored_upstream.h"

#include "core/compare.h"
#include "verify/compare/region.h"

/* A gradient that moves by no more than so many roundings counts as unchanged. */
static const double UNCHANGED_ROUNDINGS = 4;

typedef struct {
    sec_case_run *run;
    const sec_operand *din;
    const double *got;
    const sec_arrays *original; /* the arguments that gave `got` */
    sec_arrays changed;         /* those with a part set to zero, and the results for them */
} experiment;

static void restore_upstream(experiment *probe) {
    SEC_EACH (dout, probe->run->dout) {
        const double *original = sec_array(probe->original, dout);
        if (original) memcpy(sec_array(&probe->changed, dout), original, (size_t)dout->count * sizeof *original);
    }
}

/* Sets an upstream gradient to zero. Returns whether it was anything else. */
static bool zero_whole(experiment *probe, const sec_operand *dout) {
    double *values = sec_array(&probe->changed, dout);
    bool has_removed = false;
    for (int64_t i = 0; i < dout->count; i++) {
        if (values[i] != 0) has_removed = true;
        values[i] = 0;
    }
    return has_removed;
}

/* Sets the upstream gradients to zero outside the places from `first` up to `end` along a dimension.
 * Returns whether that changed any of them. */
static bool zero_outside(experiment *probe, int dim, int64_t first, int64_t end) {
    bool has_removed = false;
    SEC_EACH (dout, probe->run->dout) {
        const int axis = sec_spec_axis(dout->spec, dim);
        if (axis < 0) continue;

        double *values = sec_array(&probe->changed, dout);
        for (int64_t i = 0; i < dout->count; i++) {
            const int64_t place = sec_operand_coordinate(dout, axis, i);
            if (place >= first && place < end) continue;
            if (values[i] != 0) has_removed = true;
            values[i] = 0;
        }
    }
    return has_removed;
}

static bool call_kernel(experiment *probe) {
    return sec_harness_run(&probe->run->harness, &probe->changed, &probe->changed) == 0;
}

static bool gradient_is_unchanged(experiment *probe) {
    if (!call_kernel(probe)) return false;

    const double *gradient = sec_array(&probe->changed, probe->din);
    for (int64_t i = 0; i < probe->din->count; i++) {
        const double bound = UNCHANGED_ROUNDINGS * probe->din->precision.eps * fabs(probe->got[i]);
        if (!sec_agree(gradient[i], probe->got[i], bound)) return false;
    }
    return true;
}

/* Returns whether the places from `first` up to `end` along a dimension alone give the whole gradient. */
static bool only_these_places_count(experiment *probe, int dim, int64_t first, int64_t end) {
    restore_upstream(probe);
    return zero_outside(probe, dim, first, end) && gradient_is_unchanged(probe);
}

/* Looks at a dimension that the gradient should be summed over. Returns whether it found the fault. */
static bool find_incomplete_sum(experiment *probe, int dim, sec_finding *finding) {
    const char *name = probe->run->subject->signature.dim[dim].name;
    const int64_t size = probe->run->test_case->dim[dim];
    const char *only_place = NULL;
    if (only_these_places_count(probe, dim, size - 1, size))
        only_place = "last";
    else if (size > 2 && only_these_places_count(probe, dim, 0, 1))
        only_place = "first";

    if (only_place) {
        sec_finding_why(finding, SEC_ACCUMULATION, size > 2 ? SEC_CERTAIN : SEC_LIKELY,
                        "only the %s place along %s counts, so the sum over it is not accumulated", only_place, name);
        return true;
    }

    if (size > 2 && only_these_places_count(probe, dim, 0, size - 1)) {
        sec_finding_why(finding, sec_is_time_dimension(name) ? SEC_TIMESTEP : SEC_TAIL, SEC_CERTAIN,
                        "the last place along %s is left out of the sum", name);
        return true;
    }
    return false;
}

static bool any_gradient_is_nonzero(const experiment *probe) {
    SEC_EACH (din, probe->run->din) {
        const double *gradient = sec_array(&probe->changed, din);
        for (int64_t i = 0; i < din->count; i++)
            if (gradient[i] != 0) return true;
    }
    return false;
}

/* An output may truly have no part in one input's gradient, so it counts as ignored only if no gradient depends on
 * it. */
static void find_ignored_output(experiment *probe, sec_finding *finding) {
    const sec_case_run *run = probe->run;
    SEC_EACH (dout, run->dout) {
        restore_upstream(probe);
        if (!zero_whole(probe, dout) || !gradient_is_unchanged(probe)) continue;

        restore_upstream(probe);
        SEC_EACH (other, run->dout)
            if (other != dout) zero_whole(probe, other);
        if (!call_kernel(probe)) return;

        if (!any_gradient_is_nonzero(probe))
            sec_finding_why(finding, SEC_ZERO, SEC_CERTAIN, "backward ignores %s", dout->name);
    }
}

static void run_experiments(experiment *probe, sec_finding *finding) {
    const sec_signature *signature = &probe->run->subject->signature;
    for (int d = 0; d < signature->dims; d++) {
        const bool is_summed_over = probe->run->test_case->dim[d] > 1 && sec_spec_axis(probe->din->spec, d) < 0;
        if (is_summed_over && find_incomplete_sum(probe, d, finding)) return;
    }

    if (signature->outputs > 1) find_ignored_output(probe, finding);
}

void sec_find_ignored_upstream(sec_case_run *run, const sec_operand *din, const double *got,
                               const sec_arrays *arguments, sec_finding *finding) {
    experiment probe = {.run = run, .din = din, .got = got, .original = arguments};
    sec_pool pool = {0};

    /* Without the memory for this, the finding keeps the diagnosis that it has. */
    int status = sec_copy_arrays(&probe.changed, arguments, run->arguments, &pool);
    if (!status) status = sec_allocate_arrays(&probe.changed, run->results, &pool);
    if (!status) run_experiments(&probe, finding);

    sec_harness_set_inputs(&run->harness, &run->values);
    sec_pool_free(&pool);
}
