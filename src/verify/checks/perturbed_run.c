#include "verify/checks/perturbed_run.h"

#include "ops/op.h"
#include "verify/checks/sum_length.h"
#include "verify/checks/thresholds.h"
#include "verify/compare/magnitude.h"

#include <math.h>

/* Keeps the runs' random numbers apart from those of the tensors, which are drawn at their positions. */
enum { FIRST_RUN_STREAM = 1000 };

/* A move that breaks ties must not reach the next number of the dtype, and must not be lost in a double. */
static const double TIE_BREAKING_ROUNDINGS = 1. / 64;
static const double LEAST_TIE_BREAKING_MOVE = 0x1p-40;

sec_perturber sec_perturber_like(const sec_perturber *other) {
    return (sec_perturber){
        .run = other->run,
        .source = other->source,
        .wide = other->wide,
        .native = other->native,
        .results = other->results,
        .intermediate = other->intermediate,
        .arguments = other->arguments,
        .expected = other->expected,
        .keeps_ties = other->keeps_ties,
    };
}

/* Integers from -1 to 1 are more likely a mask or a sign, which must be right at an exact zero. */
static bool has_indices(const sec_perturber *perturber) {
    SEC_EACH (output, perturber->run->out) {
        if (sec_operand_is_float(output)) continue;

        const double of_kernel = sec_largest_magnitude(sec_array(perturber->arguments, output), output->count);
        const double of_reference = sec_largest_magnitude(sec_array(perturber->expected, output), output->count);
        if (fmax(of_kernel, of_reference) > 1) return true;
    }
    return false;
}

int sec_perturber_allocate(sec_perturber *perturber, sec_pool *pool) {
    perturber->has_indices = has_indices(perturber);
    perturber->pool = pool;
    SEC_EACH (input, perturber->run->in) {
        double *values = sec_harness_input_buffer(perturber->wide, input->index);
        if (!values) values = SEC_NEW(pool, double, input->count);
        sec_set_array(&perturber->values, input, values);
    }

    SEC_TRY(sec_allocate_arrays(&perturber->values, perturber->run->dout, pool));
    if (pool->failed) return SEC_FAILED;
    return sec_allocate_arrays(&perturber->values, perturber->results, pool);
}

static sec_precision arithmetic_of(const sec_perturber *perturber) {
    return sec_storage_precision(sec_compute_dtype(perturber->run->subject->kernel.dtype));
}

/* Returns the relative error of one operation in the kernel's arithmetic. */
static double arithmetic_error(const sec_perturber *perturber) {
    return SEC_ARITHMETIC_ROUNDINGS[perturber->intermediate.kind] * arithmetic_of(perturber).eps;
}

/* Returns the relative distance by which an operand's values are moved at most.
 *
 * Where the narrow intermediate values of a kernel cannot be seen, moving its arguments that far stands in for them. An
 * argument that is stored in a wider type is not moved so far, since it is likely to be used in that type. */
static double largest_move(const sec_perturber *perturber, const sec_operand *operand) {
    const sec_precision own = sec_rounding_of(perturber->run, operand);
    const sec_precision precision = own.eps < perturber->intermediate.eps ? own : perturber->intermediate;

    if (perturber->source == SEC_BREAKS_TIES)
        return fmax(sec_storage_precision(operand->shape.dtype).eps * TIE_BREAKING_ROUNDINGS, LEAST_TIE_BREAKING_MOVE);

    /* A kernel rounds its arguments, and would undo less than a whole rounding. */
    if (perturber->source == SEC_ROUNDS_AS_KERNEL) return own.eps;
    if (perturber->source == SEC_ROUNDS_ON_REQUEST) return arithmetic_error(perturber);
    if (perturber->source == SEC_ROUNDS_BUILT_IN) return SEC_BUILT_IN_MOVE_ROUNDINGS[precision.kind] * precision.eps;
    return SEC_MOVE_ROUNDINGS[precision.kind] * precision.eps;
}

/* Moves each value at random. `to` may be `from`. */
static void perturb(const sec_perturber *perturber, const sec_operand *operand, sec_perturbation perturbation,
                    uint64_t key, const double *from, double *to) {
    const double roundings = perturbation.number % 2 ? -perturbation.roundings : perturbation.roundings;
    const double relative_move = roundings * largest_move(perturber, operand);

    /* Exact zeros of an input move by next to nothing, so that a kernel may take either side of a kink there, or any
     * order of a tie. */
    const bool is_input = operand->role == SEC_IN;
    const bool moves_zeros = is_input && (sec_spec_has_gradient(operand->spec) || perturber->has_indices);
    const double move_of_zero = moves_zeros ? roundings * SEC_ZERO_PERTURBATION * operand->precision.underflow : 0;

    const bool has_domain = is_input && (isfinite(operand->spec->low) || isfinite(operand->spec->high));
    for (int64_t i = 0; i < operand->count; i++) {
        const double x = from[i];
        const double move = x == 0 ? move_of_zero : x * relative_move;
        const uint64_t draw = perturbation.keeps_ties ? sec_hash_of_value(fabs(x)) : (uint64_t)i;
        const double fraction = perturbation.shifts && is_input ? copysign(1, x) : sec_jitter(key, draw);
        const double moved = x + fraction * move;
        const bool must_stay = isinf(x) || (has_domain && !sec_spec_allows(operand->spec, moved));
        to[i] = must_stay ? x : moved;
    }
}

/* Returns the key of a run's random numbers. An odd run shares that of the run before it. */
static uint64_t key_of(const sec_perturber *perturber, sec_perturbation perturbation) {
    return sec_hash(perturber->run->test_case->seed, FIRST_RUN_STREAM + (uint64_t)perturbation.number / 2);
}

static sec_arrays perturbed_arguments(const sec_perturber *perturber, sec_perturbation perturbation) {
    sec_arrays chosen = *perturber->arguments;
    if (perturbation.to_nearest) return chosen;

    SEC_EACH (operand, perturber->run->arguments) {
        const double *values = sec_array(perturber->arguments, operand);
        if (!values || !sec_spec_is_real(operand->spec)) continue;

        double *perturbed = sec_array(&perturber->values, operand);
        const uint64_t key = sec_hash(key_of(perturber, perturbation), (uint64_t)operand->tensor);
        perturb(perturber, operand, perturbation, key, values, perturbed);
        sec_set_array(&chosen, operand, perturbed);
    }
    return chosen;
}

/* Gives an output the errors of storing it: it rounds, and may underflow or overflow. It may also come from a formula
 * in which terms cancel. */
static void store_output(const sec_perturber *perturber, const sec_operand *output, sec_perturbation perturbation,
                         double *values) {
    const uint64_t key = sec_hash(key_of(perturber, perturbation), ~(uint64_t)(output->tensor + perturbation.number));
    perturb(perturber, output, perturbation, key, values, values);
    if (perturber->source == SEC_ROUNDS_BUILT_IN) return;

    const double largest = sec_dtype(output->shape.dtype)->max;
    const double *scales = sec_array(perturber->rounding_scales, output);
    for (int64_t i = 0; i < output->count; i++) {
        const double from_terms = scales ? perturber->noise_at_scale * scales[i] : 0;
        if (values[i] != 0) values[i] += (output->precision.underflow + from_terms) * sec_jitter(~key, (uint64_t)i);
        if (fabs(values[i]) > largest) values[i] = copysign(INFINITY, values[i]);
    }
}

static bool has_gradients(const sec_perturber *perturber) {
    return perturber->results.end > perturber->run->out.end;
}

/* Runs a reference whose arguments have been set. A kernel's backward pass reads each output as it was stored. */
static int run_with_stored_outputs(sec_perturber *perturber, sec_harness *harness, sec_perturbation perturbation) {
    SEC_TRY(sec_harness_forward(harness));

    SEC_EACH (output, perturber->run->out) {
        double *values = sec_array(&perturber->values, output);
        sec_harness_get_out(harness, output->index, values);
        if (!sec_operand_is_float(output)) continue;

        store_output(perturber, output, perturbation, values);
        sec_harness_overwrite_out(harness, output->index, values);
    }
    if (!has_gradients(perturber)) return 0;

    SEC_TRY(sec_harness_backward(harness));
    SEC_EACH (din, perturber->run->din)
        SEC_TRY(sec_harness_get_din(harness, din->index, sec_array(&perturber->values, din)));
    return 0;
}

static int run_on_perturbed_arguments(sec_perturber *perturber, sec_harness *harness, sec_perturbation perturbation) {
    const sec_arrays arguments = perturbed_arguments(perturber, perturbation);
    const bool stores_outputs = perturber->source == SEC_ROUNDS_UNSEEN && has_gradients(perturber);
    if (!stores_outputs) return sec_harness_run(harness, &arguments, &perturber->values);

    sec_harness_set_arguments(harness, &arguments);
    return run_with_stored_outputs(perturber, harness, perturbation);
}

/* ---- A built-in reference */

/* Returns how far it is to move the values that it marks as ones a kernel may approximate. */
static sec_noise_sizes marked_noise(const sec_perturber *perturber, double roundings) {
    const sec_precision stored = perturber->intermediate;
    const sec_precision computed = arithmetic_of(perturber);
    return (sec_noise_sizes){
        .relative = roundings * stored.eps * SEC_INTERMEDIATE_ROUNDINGS[stored.kind],
        .near_one = roundings * computed.eps * SEC_NEAR_ONE_ROUNDINGS,
        .flushed = roundings * SEC_FLUSHED_UNDERFLOWS * fmax(computed.underflow, stored.underflow / 4),
    };
}

static int run_built_in(sec_perturber *perturber, sec_perturbation perturbation) {
    const sec_arrays arguments = perturbed_arguments(perturber, perturbation);
    sec_harness_set_arguments(perturber->native, &arguments);

    const uint64_t seed = key_of(perturber, perturbation) + (uint64_t)perturbation.number;
    sec_set_rounding_noise(marked_noise(perturber, perturbation.roundings), seed);
    const int status = run_with_stored_outputs(perturber, perturber->native, perturbation);
    sec_set_rounding_noise((sec_noise_sizes){0}, 0);
    return status;
}

/* ---- A reference that is measured from outside */

/* Adds to the latest run the error of sums that are taken term by term, which grows with the root of their length. */
static void add_errors_of_sums(sec_perturber *perturber, sec_perturbation perturbation) {
    const double per_root_of_terms = SEC_SUM_WEIGHT[perturber->intermediate.kind] * SEC_SUM_ROUNDINGS;

    SEC_EACH (result, perturber->results) {
        const double terms = perturber->terms[result - perturber->results.first];
        if (terms == 0 || !sec_operand_is_float(result)) continue;

        const double relative = per_root_of_terms * sqrt(terms) * arithmetic_of(perturber).eps;
        const uint64_t key = sec_hash(~key_of(perturber, perturbation), (uint64_t)perturbation.number);
        double *values = sec_array(&perturber->values, result);
        for (int64_t i = 0; i < result->count; i++) values[i] *= 1 + relative * sec_jitter(key, (uint64_t)i);
    }
}

static int run_with_errors_of_sums(sec_perturber *perturber, sec_harness *harness, sec_perturbation perturbation) {
    if (perturbation.number == 0) {
        const sec_sum_search search = {
            .run = perturber->run,
            .harness = perturber->wide,
            .results = perturber->results,
            .arguments = perturber->arguments,
            .unmoved = perturber->expected,
            .scratch = &perturber->values,
        };
        SEC_TRY(sec_measure_sum_lengths(&search, perturber->terms));
    }

    SEC_TRY(run_on_perturbed_arguments(perturber, harness, perturbation));
    add_errors_of_sums(perturber, perturbation);
    return 0;
}

/* Equal terms round alike, and their errors do not cancel along a sum. So the probe's arguments keep their ties. */
static int probe_reference(sec_perturber *perturber, sec_perturbation perturbation) {
    sec_rounding_probe *probe = &perturber->probe;
    if (!probe->harness) {
        *probe = (sec_rounding_probe){
            .run = perturber->run,
            .harness = perturber->wide,
            .results = perturber->results,
            .eps = arithmetic_of(perturber).eps,
        };
        SEC_TRY(sec_rounding_probe_allocate(probe, perturber->pool));
    }

    perturbation.keeps_ties = true;
    const sec_arrays arguments = perturbed_arguments(perturber, perturbation);
    return sec_rounding_probe_measure(probe, &arguments, &perturber->values);
}

/* A probe takes three calls, so it serves two runs. The wider runs that look for kinks need none of their own. */
static int run_unseen(sec_perturber *perturber, sec_perturbation perturbation) {
    const bool is_odd = perturbation.number % 2;
    if (!is_odd && perturbation.roundings == 1) SEC_TRY(probe_reference(perturber, perturbation));

    SEC_TRY(run_with_errors_of_sums(perturber, perturber->native ? perturber->native : perturber->wide, perturbation));

    SEC_EACH (result, perturber->results) {
        if (!sec_operand_is_float(result)) continue;
        const double *errors = sec_array(&perturber->probe.errors, result);
        double *values = sec_array(&perturber->values, result);
        for (int64_t i = 0; i < result->count; i++) values[i] += errors[i];
    }
    return 0;
}

/* ---- A reference that imitates rounding on request */

/* The wider runs come in pairs, whose seeds differ only in the lowest bit. */
static uint64_t seed_of_request(const sec_perturber *perturber, sec_perturbation perturbation) {
    const uint64_t key = key_of(perturber, perturbation);
    if (perturbation.roundings == 1) return sec_hash(key, ~(uint64_t)perturbation.number);
    return 2 * key + (uint64_t)perturbation.number % 2;
}

/* A reference may decline the first request, as it does when it cannot follow what it computes. */
static int run_on_request(sec_perturber *perturber, sec_perturbation perturbation) {
    const sec_precision intermediate = perturber->intermediate;
    const sec_precision arithmetic = arithmetic_of(perturber);
    const bool is_narrow = intermediate.eps > arithmetic.eps;
    const secant_rounding rounding = {
        .seed = seed_of_request(perturber, perturbation),
        .arithmetic = arithmetic_error(perturber),
        .sums = SEC_SUM_WEIGHT[intermediate.kind] * arithmetic.eps,
        .storage = is_narrow ? intermediate.eps : 0,
        .underflow = is_narrow ? intermediate.underflow : 0,
        .widening = perturbation.roundings,
        .to_nearest = perturbation.to_nearest,
    };

    secant_call *call = &perturber->wide->launch.call;
    call->rounding = &rounding;
    const int status = run_on_perturbed_arguments(perturber, perturber->wide, perturbation);
    call->rounding = NULL;
    if (status != SEC_UNSUPPORTED || perturbation.number > 0) return status;

    perturber->source = SEC_ROUNDS_UNSEEN;
    return run_unseen(perturber, perturbation);
}

int sec_perturbed_run(sec_perturber *perturber, sec_perturbation perturbation) {
    if (perturber->keeps_ties) perturbation.keeps_ties = true;

    switch (perturber->source) {
    case SEC_ROUNDS_BUILT_IN: return run_built_in(perturber, perturbation);
    case SEC_ROUNDS_ON_REQUEST: return run_on_request(perturber, perturbation);
    case SEC_ROUNDS_UNSEEN: return run_unseen(perturber, perturbation);
    case SEC_ROUNDS_AS_KERNEL: return run_with_errors_of_sums(perturber, perturber->wide, perturbation);
    case SEC_ROUNDS_NOWHERE:
    case SEC_BREAKS_TIES: break;
    }
    return run_on_perturbed_arguments(perturber, perturber->wide, perturbation);
}
