#include "verify/diagnose/probe.h"

#include "core/compare.h"

/* The calls that the probes of one case may make. The user's own inputs may be those of a large model. */
enum { MOST_CALLS = 400, MOST_CALLS_ON_GIVEN_INPUTS = 40 };

/* An output has moved if it has changed by more than so many roundings. */
static const double MOVED_ROUNDINGS = 4;

bool sec_is_at_places(const sec_operand *operand, sec_places places, int64_t position) {
    const int axis = sec_spec_axis(operand->spec, places.dim);
    if (axis < 0) return false;

    const int64_t place = sec_operand_coordinate(operand, axis, position);
    return place >= places.first && place < places.end;
}

bool sec_probe_reset(sec_probe *probe) {
    const sec_case_run *run = probe->run;
    if (!run->test_case->explains || !sec_case_run_has_kernel(run) || probe->pool.failed) return false;

    if (!probe->has_arrays) {
        if (sec_allocate_arrays(&probe->changed, run->arguments, &probe->pool)) return false;
        if (sec_allocate_arrays(&probe->changed, run->results, &probe->pool)) return false;
        probe->has_arrays = true;
    }

    SEC_EACH (argument, run->arguments) {
        const double *original = sec_array(probe->wrong->arguments, argument);
        double *values = sec_array(&probe->changed, argument);
        for (int64_t i = 0; i < argument->count; i++) values[i] = original ? original[i] : 0;
    }
    return true;
}

bool sec_probe_call(sec_probe *probe, sec_pass last_pass) {
    const int calls = last_pass == SEC_BACKWARD_PASS ? 2 : 1;
    const int most_calls = sec_subject_has_all_inputs(probe->run->subject) ? MOST_CALLS_ON_GIVEN_INPUTS : MOST_CALLS;
    if (probe->calls + calls > most_calls) return false;
    probe->calls += calls;

    sec_arrays results = probe->changed;
    if (last_pass == SEC_FORWARD_PASS) memset((void *)results.din, 0, sizeof results.din);
    return sec_harness_run(&probe->run->harness, &probe->changed, &results) == 0;
}

const double *sec_probe_result(sec_probe *probe) {
    const sec_operand *operand = probe->wrong->operand;
    const bool has_run = sec_probe_call(probe, operand->role == SEC_DIN ? SEC_BACKWARD_PASS : SEC_FORWARD_PASS);
    return has_run ? sec_array(&probe->changed, operand) : NULL;
}

static bool keep_unmoved_outputs(sec_probe *probe) {
    if (probe->has_unmoved) return true;
    if (!sec_probe_reset(probe) || !sec_probe_call(probe, SEC_FORWARD_PASS)) return false;

    probe->has_unmoved = sec_copy_arrays(&probe->unmoved, &probe->changed, probe->run->out, &probe->pool) == 0;
    return probe->has_unmoved;
}

/* Each element shrinks by a factor of its own, since a normalisation would undo a common one. */
static void move_input(const sec_operand *input, const sec_places *only_places, double *values) {
    for (int64_t i = 0; i < input->count; i++) {
        if (only_places && !sec_is_at_places(input, *only_places, i)) continue;

        const double moved = values[i] * (fabs(sec_jitter((uint64_t)input->tensor, (uint64_t)i)) - 0.25);
        if (sec_spec_allows(input->spec, moved)) values[i] = moved;
    }
}

bool sec_probe_move_inputs(sec_probe *probe, const sec_operand *only_input, const sec_places *only_places) {
    if (!keep_unmoved_outputs(probe) || !sec_probe_reset(probe)) return false;

    SEC_EACH (input, probe->run->in) {
        const bool is_chosen = !only_input || input->index == only_input->index;
        if (is_chosen && sec_spec_is_real(input->spec))
            move_input(input, only_places, sec_array(&probe->changed, input));
    }
    return sec_probe_call(probe, SEC_FORWARD_PASS);
}

bool sec_probe_output_moved(const sec_probe *probe, const sec_operand *output, int64_t position) {
    const double before = sec_array(&probe->unmoved, output)[position];
    const double after = sec_array(&probe->changed, output)[position];
    const double bound = MOVED_ROUNDINGS * output->precision.eps * fabs(before);
    return isfinite(before) && isfinite(after) && !sec_agree(after, before, bound);
}

void sec_probe_close(sec_probe *probe) {
    if (probe->has_arrays) sec_harness_set_inputs(&probe->run->harness, &probe->run->values);
    sec_pool_free(&probe->pool);
}
