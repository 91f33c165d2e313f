#include "verify/checks/perturbed_run.h"

#include "ops/op.h"
#include "verify/checks/thresholds.h"

#include <math.h>

/* Keeps the runs' random numbers apart from those of the tensors, which are drawn at their positions. */
enum { FIRST_RUN_STREAM = 1000 };

int sec_perturber_allocate(sec_perturber *perturber, sec_pool *pool) {
    SEC_TRY(sec_allocate_arrays(&perturber->values, perturber->run->arguments, pool));
    return sec_allocate_arrays(&perturber->values, perturber->results, pool);
}

/* Moves each value at random by up to so many roundings. `to` may be `from`. */
static void perturb(const sec_perturber *perturber, const sec_operand *operand, uint64_t key, double roundings,
                    const double *from, double *to) {
    /* Where the kernel stands in for a reference, it rounds its arguments, and would undo less than a whole
     * rounding. */
    const sec_precision precision = operand->precision;
    const double size = perturber->harness->is_reference ? SEC_PERTURBATION_ROUNDINGS[precision.kind] : 1;
    const double relative_move = roundings * (size * precision.eps);

    /* Exact zeros of an input move by next to nothing, so that a kernel may take either side of a kink there. */
    const bool is_input = operand->role == SEC_IN;
    const bool moves_zeros = is_input && sec_spec_has_gradient(operand->spec);
    const double move_of_zero = moves_zeros ? roundings * SEC_ZERO_PERTURBATION * precision.underflow : 0;

    const bool has_domain = is_input && (isfinite(operand->spec->low) || isfinite(operand->spec->high));
    for (int64_t i = 0; i < operand->count; i++) {
        const double x = from[i];
        const double move = x == 0 ? move_of_zero : x * relative_move;
        const double moved = x + sec_jitter(key, (uint64_t)i) * move;
        const bool must_stay = isinf(x) || (has_domain && !sec_spec_allows(operand->spec, moved));
        to[i] = must_stay ? x : moved;
    }
}

static void set_perturbed_arguments(sec_perturber *perturber, const sec_arrays *arguments, uint64_t key,
                                    double roundings) {
    sec_arrays chosen = {0};
    SEC_EACH (operand, perturber->run->arguments) {
        double *values = sec_array(arguments, operand);
        if (values && sec_spec_is_real(operand->spec)) {
            double *perturbed = sec_array(&perturber->values, operand);
            perturb(perturber, operand, sec_hash(key, (uint64_t)operand->tensor), roundings, values, perturbed);
            values = perturbed;
        }
        sec_set_array(&chosen, operand, values);
    }
    sec_harness_set_arguments(perturber->harness, &chosen);
}

/* Returns how far a built-in reference is to move the values that it marks as ones a kernel may approximate. */
static sec_noise_sizes intermediate_noise(const secant_kernel *kernel, double roundings) {
    const sec_precision stored = sec_storage_precision(kernel->dtype);
    const sec_precision computed = sec_storage_precision(sec_compute_dtype(kernel->dtype));
    const double smallest_subnormal = sec_dtype(kernel->dtype)->tiny * stored.eps;
    return (sec_noise_sizes){
        .relative = roundings * stored.eps * SEC_INTERMEDIATE_ROUNDINGS[stored.kind],
        .near_one = roundings * computed.eps * SEC_NEAR_ONE_ROUNDINGS,
        .flushed = roundings * SEC_FLUSHED_UNDERFLOWS * fmax(computed.underflow, smallest_subnormal / 4),
    };
}

static int run_passes(sec_perturber *perturber, uint64_t key, int number, double roundings) {
    sec_harness *harness = perturber->harness;
    SEC_TRY(sec_harness_forward(harness));

    SEC_EACH (output, perturber->run->out) {
        double *values = sec_array(&perturber->values, output);
        sec_harness_get_out(harness, output->index, values);
        if (!perturber->is_native || !sec_operand_is_float(output)) continue;

        /* A kernel's backward pass reads the output as it was stored, with one more rounding. */
        perturb(perturber, output, sec_hash(key, ~(uint64_t)(output->tensor + number)), roundings, values, values);
        sec_harness_overwrite_out(harness, output->index, values);
    }

    const bool has_gradients = perturber->results.end > perturber->run->out.end;
    if (!has_gradients) return 0;

    SEC_TRY(sec_harness_backward(harness));
    SEC_EACH (din, perturber->run->din)
        SEC_TRY(sec_harness_get_din(harness, din->index, sec_array(&perturber->values, din)));
    return 0;
}

int sec_perturbed_run(sec_perturber *perturber, const sec_arrays *arguments, int number, double roundings) {
    const sec_case_run *run = perturber->run;
    const uint64_t key = sec_hash(run->test_case->seed, FIRST_RUN_STREAM + (uint64_t)number / 2);
    set_perturbed_arguments(perturber, arguments, key, number % 2 ? -roundings : roundings);

    sec_set_rounding_noise(intermediate_noise(&run->subject->kernel, roundings), key + (uint64_t)number);
    const int status = run_passes(perturber, key, number, roundings);
    sec_set_rounding_noise((sec_noise_sizes){0}, 0);
    return status;
}
