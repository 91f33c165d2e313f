#include "verify/checks/rounding_scale.h"

#include "verify/compare/magnitude.h"
#include "verify/exec/generate.h"

#include <math.h>

/* Terms that cancel at x mostly stop cancelling at one of these. */
typedef enum { NEGATED, RANDOMLY_SHRUNK, INPUT_MOVES } input_move;

double sec_largest_rounding_scale(const sec_case_run *run) {
    double largest = 1;
    SEC_EACH (input, run->in)
        if (sec_spec_is_real(input->spec))
            largest = fmax(largest, sec_largest_magnitude(sec_array(&run->values, input), input->count));
    return largest;
}

static double factor_of(input_move move, const sec_operand *input, int64_t i) {
    if (move == NEGATED) return -1;
    return 2 * fabs(sec_jitter((uint64_t)input->tensor, (uint64_t)i)) - 1; /* from 0 to 1 */
}

static void move_inputs(const sec_case_run *run, input_move move, const sec_arrays *probe) {
    SEC_EACH (input, run->in) {
        if (!sec_spec_is_real(input->spec)) continue;
        const double *original = sec_array(&run->values, input);
        double *moved = sec_array(probe, input);
        for (int64_t i = 0; i < input->count; i++) {
            const double x = original[i] * factor_of(move, input, i);
            moved[i] = isfinite(x) && sec_spec_allows(input->spec, x) ? x : original[i];
        }
    }
}

/* Inputs that the kernel declines, or fails on, say nothing of the scales. */
static int raise_scales(const sec_case_run *run, sec_harness *harness, const sec_arrays *probe,
                        const sec_arrays *scales) {
    const int status = sec_harness_run(harness, probe, probe);
    if (status) return status == SEC_FAILED ? status : 0;

    const double largest = sec_largest_rounding_scale(run);
    SEC_EACH (output, run->out) {
        double *scale = sec_array(scales, output);
        const double *values = sec_array(probe, output);
        if (!scale) continue;
        for (int64_t i = 0; i < output->count; i++)
            if (isfinite(values[i])) scale[i] = fmax(scale[i], fmin(fabs(values[i]), largest));
    }
    return 0;
}

static int probe_outputs(sec_case_run *run, sec_harness *harness, const sec_arrays *scales, sec_pool *pool) {
    sec_arrays probe = {0};
    SEC_TRY(sec_copy_arrays(&probe, &run->values, run->arguments, pool));
    SEC_TRY(sec_allocate_arrays(&probe, run->out, pool));

    for (input_move move = 0; move < INPUT_MOVES; move++) {
        move_inputs(run, move, &probe);
        SEC_TRY(raise_scales(run, harness, &probe, scales));
    }

    /* With tiny inputs, as in log(1 - x), the terms show only at ordinary ones. */
    if (run->test_case->values != SEC_TINY) return 0;
    sec_generate_arguments(run, SEC_ORDINARY, &probe);
    return raise_scales(run, harness, &probe, scales);
}

int sec_measure_rounding_scales(sec_case_run *run, sec_harness *harness, const sec_arrays *scales) {
    sec_pool pool = {0};
    const int status = probe_outputs(run, harness, scales, &pool);

    sec_harness_set_inputs(harness, &run->values);
    sec_pool_free(&pool);
    return status;
}
