#include "verify/diagnose/ignored_upstream.h"

#include "core/compare.h"
#include "verify/diagnose/recurrence.h"

/* A gradient that moves by no more than so many roundings counts as unchanged. */
static const double UNCHANGED_ROUNDINGS = 4;

/* Some elements of the upstream gradients: those of one output, or else those at some places along a dimension. */
typedef struct {
    const sec_operand *dout;
    sec_places places;
} upstream_part;

static bool is_in_part(const upstream_part *part, const sec_operand *dout, int64_t position) {
    return part->dout ? dout == part->dout : sec_is_at_places(dout, part->places, position);
}

/* Sets a part of the changed upstream gradients to zero. Returns whether it was anything else. */
static bool zero_part(sec_probe *probe, const upstream_part *part) {
    bool has_removed = false;
    SEC_EACH (dout, probe->run->dout) {
        double *values = sec_array(&probe->changed, dout);
        for (int64_t i = 0; i < dout->count; i++) {
            if (!is_in_part(part, dout, i) || values[i] == 0) continue;
            has_removed = true;
            values[i] = 0;
        }
    }
    return has_removed;
}

static bool gradient_is_unchanged(sec_probe *probe) {
    const double *gradient = sec_probe_result(probe);
    if (!gradient) return false;

    const sec_operand *din = probe->wrong->operand;
    const double *got = probe->wrong->got;
    for (int64_t i = 0; i < din->count; i++)
        if (!sec_agree(gradient[i], got[i], UNCHANGED_ROUNDINGS * din->precision.eps * fabs(got[i]))) return false;
    return true;
}

static const sec_operand *output_of(const sec_case_run *run, const sec_operand *dout) {
    SEC_EACH (output, run->out)
        if (output->index == dout->index) return output;
    return NULL;
}

/* Returns whether an output with an upstream gradient in the part depends on the input. Rows that are masked do not. */
static bool should_count(sec_probe *probe, const upstream_part *part) {
    if (!sec_probe_move_inputs(probe, probe->wrong->operand, NULL)) return false;

    SEC_EACH (dout, probe->run->dout) {
        const sec_operand *output = output_of(probe->run, dout);
        const double *upstream = sec_array(probe->wrong->arguments, dout);
        if (!output || !upstream) continue;

        for (int64_t i = 0; i < dout->count; i++)
            if (upstream[i] != 0 && is_in_part(part, dout, i) && sec_probe_output_moved(probe, output, i)) return true;
    }
    return false;
}

static bool is_wrongly_ignored(sec_probe *probe, upstream_part part) {
    if (!sec_probe_reset(probe) || !zero_part(probe, &part)) return false;
    return gradient_is_unchanged(probe) && should_count(probe, &part);
}

static bool are_places_ignored(sec_probe *probe, int dim, int64_t first, int64_t end) {
    return is_wrongly_ignored(probe, (upstream_part){.places = {.dim = dim, .first = first, .end = end}});
}

/* Looks at a dimension that the gradient should be summed over. Returns whether it found the fault. */
static bool find_incomplete_sum(sec_probe *probe, int dim, sec_finding *finding) {
    const sec_signature *signature = &probe->run->subject->signature;
    const char *name = signature->dim[dim].name;
    const int64_t size = probe->run->test_case->dim[dim];
    const char *only_place = NULL;
    if (are_places_ignored(probe, dim, 0, size - 1))
        only_place = "last";
    else if (size > 2 && are_places_ignored(probe, dim, 1, size))
        only_place = "first";

    if (only_place) {
        sec_finding_why(finding, SEC_ACCUMULATION, size > 2 ? SEC_CERTAIN : SEC_LIKELY,
                        "only the %s place along %s counts, so the sum over it is not accumulated", only_place, name);
        return true;
    }
    if (size <= 2 || !are_places_ignored(probe, dim, size - 1, size)) return false;

    const bool is_time = finding->recurrence == SEC_RECURRENT && dim == sec_time_dim(signature);
    sec_finding_why(finding, is_time ? SEC_TIMESTEP : SEC_TAIL, SEC_CERTAIN,
                    "the last place along %s is left out of the sum", name);
    return true;
}

/* Returns whether every gradient is zero when only one output has an upstream gradient. */
static bool gives_no_gradient(sec_probe *probe, const sec_operand *dout) {
    if (!sec_probe_reset(probe)) return false;
    SEC_EACH (other, probe->run->dout)
        if (other != dout) zero_part(probe, &(upstream_part){.dout = other});
    if (!sec_probe_call(probe, SEC_BACKWARD_PASS)) return false;

    SEC_EACH (din, probe->run->din) {
        const double *gradient = sec_array(&probe->changed, din);
        for (int64_t i = 0; i < din->count; i++)
            if (gradient[i] != 0) return false;
    }
    return true;
}

static void find_ignored_output(sec_probe *probe, sec_finding *finding) {
    SEC_EACH (dout, probe->run->dout) {
        if (!is_wrongly_ignored(probe, (upstream_part){.dout = dout}) || !gives_no_gradient(probe, dout)) continue;

        sec_finding_why(finding, SEC_ZERO, SEC_CERTAIN, "backward ignores %s", dout->name);
        return;
    }
}

void sec_find_ignored_upstream(sec_probe *probe, sec_finding *finding) {
    const sec_case_run *run = probe->run;
    for (int d = 0; d < run->subject->signature.dims; d++) {
        const bool is_summed_over = run->test_case->dim[d] > 1 && sec_spec_axis(probe->wrong->operand->spec, d) < 0;
        if (is_summed_over && find_incomplete_sum(probe, d, finding)) return;
    }

    if (sec_operand_count(run->dout) > 1) find_ignored_output(probe, finding);
}
