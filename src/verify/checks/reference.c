#include "verify/checks/reference.h"

#include "core/compare.h"
#include "verify/checks/noise_model.h"
#include "verify/checks/perturbed_run.h"
#include "verify/checks/rounding_scale.h"
#include "verify/checks/thresholds.h"
#include "verify/compare/magnitude.h"
#include "verify/diagnose/explain.h"

typedef struct {
    sec_case_run *run;
    sec_harness wide;   /* gives the expected values */
    sec_harness native; /* open only for a built-in op; otherwise `wide` is also the one that is perturbed */
    sec_perturber perturber;
    sec_operands judged; /* the outputs, and the gradients too if the reference has a backward pass */

    sec_arrays kernel;   /* the arguments, and the kernel's results for them */
    sec_arrays expected; /* the reference's results for them */

    int runs;                  /* perturbed runs so far */
    sec_arrays squared_errors; /* summed over those */
    bool is_confirming;        /* the further runs have been made, and `least_noise` is filled in */
    sec_arrays least_noise;
    sec_arrays noise;

    sec_pool pool;
} reference_check;

static bool is_large(const reference_check *check) {
    return check->run->elements > SEC_MOST_ELEMENTS_FOR_ALL_RUNS;
}

static int add_perturbed_runs(reference_check *check, int runs) {
    for (int r = 0; r < runs; r++) {
        SEC_TRY(sec_perturbed_run(&check->perturber, &check->kernel, check->runs, 1));
        check->runs++;

        SEC_EACH (result, check->judged) {
            const double *perturbed = sec_array(&check->perturber.values, result);
            const double *expected = sec_array(&check->expected, result);
            double *squared_errors = sec_array(&check->squared_errors, result);
            for (int64_t i = 0; i < result->count; i++) {
                const double error = perturbed[i] - expected[i];
                squared_errors[i] += error * error;
            }
        }
    }
    return 0;
}

/* Returns a relative allowance for rounding that piles up along a sum, or that grows with an index, as in a rotation.
 * Only the native reference shows that by itself. The length of the sums is not known, so it is guessed from the
 * longest dimension, and from how many elements the case has for each element of the result. */
static double summation_allowance(const sec_case_run *run, const sec_operand *result) {
    int64_t longest = 1;
    for (int d = 0; d < run->subject->signature.dims; d++) longest = SEC_MAX(longest, run->test_case->dim[d]);
    const int64_t terms = SEC_MAX(longest, run->elements / result->count);

    const double random_errors = SEC_RANDOM_SUM_ROUNDINGS * sqrt((double)terms);
    const double biased_errors = SEC_BIASED_SUM_ROUNDINGS * (double)longest;
    return sec_storage_precision(sec_compute_dtype(run->subject->kernel.dtype)).eps *
           fmax(random_errors, biased_errors);
}

static sec_noise_samples samples_of(const reference_check *check, const sec_operand *result) {
    const secant_tensor *shape = &result->shape;
    sec_noise_samples samples = {
        .squared_errors = sec_array(&check->squared_errors, result),
        .runs = check->runs,
        .row_length = shape->rank < 2 ? result->count : shape->shape[shape->rank - 1],
        .least_noise = check->is_confirming ? sec_array(&check->least_noise, result) : NULL,
    };
    if (check->perturber.is_native) return samples;

    samples.extra_relative = summation_allowance(check->run, result);
    if (!check->is_confirming) return samples;

    /* The user's reference says nothing of how the kernel computes, so any element may be a sum of typical ones. */
    const double typical = sec_typical_magnitude(sec_array(&check->expected, result), result->count);
    samples.extra_absolute = SEC_TYPICAL_TERM_WEIGHT * samples.extra_relative * typical;
    samples.row_length = result->count;
    return samples;
}

static sec_noise_score score_of(const reference_check *check, const sec_operand *result) {
    const sec_expected expected = {
        .values = sec_array(&check->expected, result),
        .count = result->count,
        .dtype = result->shape.dtype,
        .precision = result->precision,
    };
    const sec_noise_samples samples = samples_of(check, result);
    double *noise = sec_array(&check->noise, result);

    sec_estimate_noise(&expected, &samples, noise);
    return sec_score_result(&expected, noise, sec_array(&check->kernel, result));
}

/* Raises the least noise of each output to a rounding at its rounding scale. */
static int allow_for_cancellation(reference_check *check) {
    sec_arrays scales = {0};
    SEC_EACH (output, check->run->out)
        if (sec_operand_is_float(output)) sec_set_array(&scales, output, sec_array(&check->least_noise, output));
    SEC_TRY(sec_measure_rounding_scales(check->run, check->perturber.harness, &scales));

    SEC_EACH (output, check->run->out) {
        double *least_noise = sec_array(&check->least_noise, output);
        const double rounding = SEC_CANCELLATION_ROUNDINGS * output->precision.eps;
        for (int64_t i = 0; i < output->count; i++) least_noise[i] *= rounding;
    }
    return 0;
}

/* Raises the least noise where runs with wider perturbations jump, as they do if a kink or a tie is close by. */
static int allow_for_nearby_kinks(reference_check *check) {
    const int runs = is_large(check) ? SEC_KINK_RUNS_IF_LARGE : SEC_KINK_RUNS;
    for (int r = 0; r < runs; r++) {
        SEC_TRY(sec_perturbed_run(&check->perturber, &check->kernel, check->runs + r, SEC_KINK_SEARCH_ROUNDINGS));

        SEC_EACH (result, check->judged) {
            const double *perturbed = sec_array(&check->perturber.values, result);
            const double *expected = sec_array(&check->expected, result);
            double *least_noise = sec_array(&check->least_noise, result);
            for (int64_t i = 0; i < result->count; i++)
                least_noise[i] = fmax(least_noise[i], SEC_KINK_NOISE_FRACTION * sec_error(perturbed[i], expected[i]));
        }
    }
    return 0;
}

/* Measures the noise well enough for a failure to stand on it. */
static int start_confirming(reference_check *check) {
    check->is_confirming = true;
    SEC_TRY(sec_allocate_arrays(&check->least_noise, check->judged, &check->pool));

    if (!check->perturber.is_native) SEC_TRY(allow_for_cancellation(check));
    SEC_TRY(add_perturbed_runs(check, is_large(check) ? SEC_CONFIRMING_RUNS_IF_LARGE : SEC_CONFIRMING_RUNS));
    return allow_for_nearby_kinks(check);
}

/* The diagnosis needs a bound for each element. Beside gross errors that is a wide one, so that rounding does not blur
 * their pattern. */
static int report_wrong_result(reference_check *check, const sec_operand *result) {
    const double *got = sec_array(&check->kernel, result);
    const double *expected = sec_array(&check->expected, result);
    const double *noise = sec_array(&check->noise, result);
    double *bound = SEC_NEW(&check->pool, double, result->count);
    if (!bound) return SEC_FAILED;

    double worst_error = 0;
    for (int64_t i = 0; i < result->count; i++)
        worst_error = fmax(worst_error, sec_error(got[i], expected[i]) / noise[i]);

    const double worst_limit = SEC_WORST_LIMIT[result->precision.kind];
    const bool is_gross = worst_error > 2 * worst_limit;
    const double deviations = is_gross ? worst_limit / 2 : SEC_RMS_LIMIT[result->precision.kind];
    for (int64_t i = 0; i < result->count; i++) bound[i] = noise[i] * deviations;

    const sec_wrong_result wrong = {
        .operand = result, .got = got, .expected = expected, .bound = bound, .arguments = &check->kernel};
    return sec_explain(check->run, &wrong);
}

/* Which outputs get an upstream gradient. The resolution is recorded for the run in which they all do. */
typedef enum { FOR_ALL_OUTPUTS, FOR_ONE_OUTPUT } upstream_choice;

static int judge_result(reference_check *check, const sec_operand *result, upstream_choice upstream) {
    sec_noise_score score = score_of(check, result);
    if (!check->is_confirming && !sec_within(score.bound_fraction, SEC_SUSPICIOUS_BOUND_FRACTION)) {
        SEC_TRY(start_confirming(check));
        score = score_of(check, result);
    }

    sec_case_result *case_result = check->run->result;
    case_result->bound_fraction = fmax(case_result->bound_fraction, score.bound_fraction);
    if (upstream == FOR_ALL_OUTPUTS) *sec_sharpness_of(check->run, result) = score.sharpness;

    return sec_within(score.bound_fraction, 1) ? 0 : report_wrong_result(check, result);
}

/* When a fault is to be explained, this goes on past the first wrong result, since another may show it more clearly. */
static int judge_each(reference_check *check, sec_operands results, upstream_choice upstream) {
    int found = 0;
    SEC_EACH (result, results) {
        const int status = judge_result(check, result, upstream);
        if (status == SEC_FOUND && check->run->test_case->explains)
            found = status;
        else if (status)
            return status;
    }
    return found;
}

/* Computes the expected values for the current arguments, and makes a first, cheap measurement of their noise. */
static int run_reference(reference_check *check) {
    SEC_EACH (result, check->judged)
        memset(sec_array(&check->squared_errors, result), 0, (size_t)result->count * sizeof(double));
    check->runs = 0;
    check->is_confirming = false;

    SEC_TRY(sec_harness_run(&check->wide, &check->kernel, &check->expected));
    return add_perturbed_runs(check, is_large(check) ? SEC_FIRST_RUNS_IF_LARGE : SEC_FIRST_RUNS);
}

/* A fault in the gradient from a small output may drown in that from a large one, so each output also gets a turn with
 * the other upstream gradients at zero. */
static int judge_each_upstream_alone(reference_check *check) {
    sec_case_run *run = check->run;
    SEC_TRY(sec_allocate_arrays(&check->kernel, run->results, &check->pool));

    SEC_EACH (chosen, run->dout) {
        SEC_EACH (dout, run->dout)
            sec_set_array(&check->kernel, dout, dout == chosen ? sec_array(&run->values, dout) : NULL);

        SEC_TRY(sec_harness_run(&run->harness, &check->kernel, &check->kernel));
        SEC_TRY(run_reference(check));
        SEC_TRY(judge_each(check, run->din, FOR_ONE_OUTPUT));
    }
    return 0;
}

static int judge_results(reference_check *check) {
    sec_case_run *run = check->run;
    SEC_TRY(run_reference(check));
    SEC_TRY(judge_each(check, run->out, FOR_ALL_OUTPUTS));
    if (!check->wide.has_backward) return 0;
    SEC_TRY(judge_each(check, run->din, FOR_ALL_OUTPUTS));

    if (sec_operand_count(run->dout) < 2 || !sec_case_run_has_kernel(run)) return 0;
    if (run->elements > SEC_MOST_ELEMENTS_FOR_SINGLE_OUTPUTS) return 0;
    return judge_each_upstream_alone(check);
}

static int open_check(reference_check *check, const secant_kernel *wide, const secant_kernel *native) {
    sec_case_run *run = check->run;
    sec_case packed = *run->test_case;
    packed.layout = SEC_PACKED;
    SEC_TRY(sec_harness_open(&check->wide, run->subject, wide, &packed, run->result));
    if (native) SEC_TRY(sec_harness_open(&check->native, run->subject, native, &packed, run->result));

    check->kernel = run->values;
    check->judged = check->wide.has_backward ? run->results : run->out;
    check->perturber = (sec_perturber){
        .run = run,
        .harness = native ? &check->native : &check->wide,
        .is_native = native != NULL,
        .results = check->judged,
    };

    SEC_TRY(sec_perturber_allocate(&check->perturber, &check->pool));
    SEC_TRY(sec_allocate_arrays(&check->expected, check->judged, &check->pool));
    SEC_TRY(sec_allocate_arrays(&check->squared_errors, check->judged, &check->pool));
    return sec_allocate_arrays(&check->noise, check->judged, &check->pool);
}

/* `native` may be NULL. */
static int check_against(sec_case_run *run, const secant_kernel *wide, const secant_kernel *native) {
    reference_check check = {.run = run};
    int status = open_check(&check, wide, native);
    if (!status) status = judge_results(&check);

    sec_harness_close(&check.native);
    sec_harness_close(&check.wide);
    sec_pool_free(&check.pool);
    return status;
}

int sec_check_against_reference(sec_case_run *run) {
    const sec_subject *subject = run->subject;
    if (sec_subject_has_built_in_reference(subject))
        return check_against(run, subject->wide_reference, subject->native_reference);
    return check_against(run, &subject->user_reference, NULL);
}

int sec_check_against_packed(sec_case_run *run) {
    const int status = check_against(run, &run->subject->kernel, NULL);

    SEC_EACH (result, run->results) *sec_sharpness_of(run, result) = (sec_sharpness){.resolution = INFINITY};
    return status;
}
