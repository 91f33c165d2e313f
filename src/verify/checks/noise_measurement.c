#include "verify/checks/noise_measurement.h"

#include "core/compare.h"
#include "verify/checks/rounding_scale.h"
#include "verify/checks/thresholds.h"

/* The runs for kinks, for factors and for integers are numbered from these, after any others. */
enum { NEAREST_RUN = 98, FIRST_KINK_RUN = 100, FIRST_FACTOR_RUN = 200, FIRST_INTEGER_RUN = 400 };

static const sec_perturbation NEAREST = {.number = NEAREST_RUN, .roundings = 1, .to_nearest = true};

/* The search for an integer stops as soon as all are found, and is long only for a wrong one or a wide tie. */
enum { MOST_INTEGER_RUNS = 128 };

static bool is_large(const sec_noise_measurement *measurement) {
    return measurement->perturber.run->elements > SEC_MOST_ELEMENTS_FOR_ALL_RUNS;
}

/* A function such as `unique` has results of another shape once ties are broken, and so declines that run. */
static int make_next_run(sec_noise_measurement *measurement) {
    sec_perturbation perturbation = {.number = measurement->runs, .roundings = 1};
    int status = sec_perturbed_run(&measurement->perturber, perturbation);
    if (status != SEC_UNSUPPORTED) return status;

    perturbation.keeps_ties = true;
    status = sec_perturbed_run(&measurement->perturber, perturbation);
    if (status == SEC_UNSUPPORTED)
        sec_set_message("the reference declines inputs within a rounding of these, or gives other shapes for them");
    return status;
}

static int add_perturbed_runs(sec_noise_measurement *measurement, int runs) {
    sec_perturber *perturber = &measurement->perturber;
    for (int r = 0; r < runs; r++) {
        SEC_TRY(make_next_run(measurement));
        measurement->runs++;

        SEC_EACH (result, perturber->results) {
            const double *perturbed = sec_array(&perturber->values, result);
            const double *expected = sec_array(perturber->expected, result);
            double *squared_errors = sec_array(&measurement->squared_errors, result);
            for (int64_t i = 0; i < result->count; i++) {
                const double error = perturbed[i] - expected[i];
                squared_errors[i] += error * error;
            }
        }
    }
    return 0;
}

/* A kernel may use another formula than the user's reference, in which terms cancel; a built-in reference marks those
 * places. In a large case of ordinary values, an element's neighbours show the size of such terms. */
static bool needs_rounding_scales(const sec_noise_measurement *measurement) {
    const sec_perturber *perturber = &measurement->perturber;
    if (perturber->source == SEC_ROUNDS_NOWHERE || perturber->source == SEC_BREAKS_TIES) return false;
    if (sec_precision_declared_for(perturber->run)->accuracy > 0) return true;
    if (perturber->source == SEC_ROUNDS_BUILT_IN) return false;
    return !is_large(measurement) || perturber->run->test_case->values != SEC_ORDINARY;
}

/* Terms cancel in the kernel's arithmetic, if the narrower values that it keeps have been measured. A sweep must also
 * let pass a 16-bit kernel whose reference shows none of those, on a case of a single element. */
static double noise_at_scale(const sec_perturber *perturber) {
    const sec_subject *subject = perturber->run->subject;
    const sec_precision intermediate = perturber->intermediate;
    if (perturber->source == SEC_ROUNDS_BUILT_IN) return 0;

    const bool is_swept_unseen = perturber->source != SEC_ROUNDS_ON_REQUEST && !sec_subject_has_all_inputs(subject);
    if (is_swept_unseen) return SEC_STORAGE_ROUNDINGS[intermediate.kind] * intermediate.eps;

    const double eps = sec_storage_precision(sec_compute_dtype(subject->kernel.dtype)).eps;
    return SEC_CANCELLATION_ROUNDINGS * SEC_ARITHMETIC_ROUNDINGS[intermediate.kind] * eps;
}

static int measure_rounding_scales(sec_noise_measurement *measurement) {
    sec_case_run *run = measurement->perturber.run;
    SEC_TRY(sec_allocate_arrays(&measurement->rounding_scales, run->out, &measurement->pool));
    return sec_measure_rounding_scales(run, measurement->perturber.wide, &measurement->rounding_scales);
}

int sec_noise_measurement_open(sec_noise_measurement *measurement, const sec_perturber *setup) {
    *measurement = (sec_noise_measurement){.perturber = *setup};
    measurement->perturber.rounding_scales = &measurement->rounding_scales;
    measurement->perturber.noise_at_scale = noise_at_scale(setup);

    sec_pool *pool = &measurement->pool;
    SEC_TRY(sec_perturber_allocate(&measurement->perturber, pool));
    SEC_TRY(sec_allocate_arrays(&measurement->squared_errors, setup->results, pool));

    int64_t largest_count = 0;
    SEC_EACH (result, setup->results) largest_count = SEC_MAX(largest_count, result->count);
    measurement->noise.of_element = SEC_NEW(pool, double, largest_count);
    if (pool->failed) return SEC_FAILED;

    if (needs_rounding_scales(measurement)) SEC_TRY(measure_rounding_scales(measurement));
    return add_perturbed_runs(measurement, is_large(measurement) ? SEC_FIRST_RUNS_IF_LARGE : SEC_FIRST_RUNS);
}

void sec_noise_measurement_close(sec_noise_measurement *measurement) {
    if (measurement->conditioning) sec_pool_free(&measurement->conditioning->pool);
    measurement->conditioning = NULL;

    sec_pool_free(&measurement->pool);
    measurement->runs = 0;
}

/* Makes a run, and raises each element's least noise to a fraction of its error there. A run that leaves the
 * function's domain, or the range of a narrow type, shows nothing. */
static int raise_least_noise(sec_noise_measurement *measurement, sec_perturbation perturbation, double fraction) {
    sec_perturber *perturber = &measurement->perturber;
    const int status = sec_perturbed_run(perturber, perturbation);
    if (status) return status == SEC_UNSUPPORTED ? 0 : status;

    SEC_EACH (result, perturber->results) {
        const double *perturbed = sec_array(&perturber->values, result);
        const double *expected = sec_array(perturber->expected, result);
        double *least_noise = sec_array(&measurement->least_noise, result);
        for (int64_t i = 0; i < result->count; i++)
            least_noise[i] = fmax(least_noise[i], fraction * sec_error(perturbed[i], expected[i]));
    }
    return 0;
}

/* Runs with wider perturbations jump if a kink or a tie is close by. */
static int allow_for_nearby_kinks(sec_noise_measurement *measurement) {
    const int runs = is_large(measurement) ? SEC_KINK_RUNS_IF_LARGE : SEC_KINK_RUNS;
    for (int r = 0; r < runs; r++) {
        const sec_perturbation wider = {.number = FIRST_KINK_RUN + r, .roundings = SEC_KINK_SEARCH_ROUNDINGS};
        SEC_TRY(raise_least_noise(measurement, wider, SEC_KINK_NOISE_FRACTION));
    }
    return 0;
}

/* A large case has hundreds of values next to a kink, and a few random runs cross only some. A kernel that computes the
 * reference's operations one by one crosses just those that rounding to nearest does. That run is a correct kernel, so
 * its own errors are within the limit. */
static int allow_for_rounding_to_nearest(sec_noise_measurement *measurement) {
    const sec_perturber *perturber = &measurement->perturber;
    if (perturber->source != SEC_ROUNDS_ON_REQUEST) return 0;

    return raise_least_noise(measurement, NEAREST, 1 / SEC_RMS_LIMIT[SEC_LOW_PRECISION]);
}

/* Measures the noise well enough for a failure to stand on it. */
static int confirm(sec_noise_measurement *measurement) {
    measurement->is_confirmed = true;
    SEC_TRY(sec_allocate_arrays(&measurement->least_noise, measurement->perturber.results, &measurement->pool));

    const int runs = is_large(measurement) ? SEC_CONFIRMING_RUNS_IF_LARGE : SEC_CONFIRMING_RUNS;
    SEC_TRY(add_perturbed_runs(measurement, runs));
    SEC_TRY(allow_for_rounding_to_nearest(measurement));
    return allow_for_nearby_kinks(measurement);
}

static sec_noise_score score_with_present_runs(sec_noise_measurement *measurement, const sec_operand *result,
                                               const double *got) {
    const sec_perturber *perturber = &measurement->perturber;
    measurement->expected = (sec_expected){
        .values = sec_array(perturber->expected, result),
        .count = result->count,
        .dtype = sec_is_fp8(result->shape.dtype) ? SECANT_F32 : result->shape.dtype,
        .precision = sec_rounding_of(perturber->run, result),
        .accuracy = sec_precision_declared_for(perturber->run)->accuracy,
        .is_only_case = sec_subject_has_all_inputs(perturber->run->subject),
    };
    if (perturber->intermediate.kind == SEC_LOW_PRECISION) measurement->expected.precision.kind = SEC_LOW_PRECISION;

    const secant_tensor *shape = &result->shape;
    const sec_noise_samples samples = {
        .squared_errors = sec_array(&measurement->squared_errors, result),
        .runs = measurement->runs,
        .row_length = shape->rank < 2 ? result->count : shape->shape[shape->rank - 1],
        .pools_columns = perturber->source != SEC_ROUNDS_BUILT_IN,
        .is_probed = perturber->source == SEC_ROUNDS_UNSEEN,
        .least_noise = sec_array(&measurement->least_noise, result),
        .rounding_scale = sec_array(&measurement->rounding_scales, result),
        .noise_at_scale = perturber->noise_at_scale,
    };

    sec_estimate_noise(&measurement->expected, &samples, &measurement->noise);
    return sec_score_result(&measurement->expected, &measurement->noise, got);
}

int sec_noise_measurement_score(sec_noise_measurement *measurement, const sec_operand *result, const double *got,
                                sec_noise_score *score) {
    *score = score_with_present_runs(measurement, result, got);
    if (measurement->is_confirmed || sec_within(score->bound_fraction, SEC_SUSPICIOUS_BOUND_FRACTION)) return 0;

    SEC_TRY(confirm(measurement));
    *score = score_with_present_runs(measurement, result, got);
    return 0;
}

static int strike_off_integers(sec_perturber *perturber, const sec_operand *result, const double *got, bool *is_wanted,
                               int64_t *wanted) {
    for (int r = 0; r < MOST_INTEGER_RUNS; r++) {
        if (*wanted == 0) break;

        const bool is_wider_pair = r / 2 % 2;
        const double roundings = is_wider_pair ? SEC_KINK_SEARCH_ROUNDINGS : 1;
        const sec_perturbation perturbation = {.number = FIRST_INTEGER_RUN + r, .roundings = roundings};
        const int status = sec_perturbed_run(perturber, perturbation);
        if (status == SEC_UNSUPPORTED) continue;
        if (status) return status;

        const double *perturbed = sec_array(&perturber->values, result);
        for (int64_t i = 0; i < result->count; i++) {
            if (!is_wanted[i] || perturbed[i] != got[i]) continue;
            is_wanted[i] = false;
            (*wanted)--;
        }
    }
    return 0;
}

int sec_noise_measurement_match_integers(sec_noise_measurement *measurement, const sec_operand *result,
                                         const double *got, sec_noise_score *score) {
    bool *is_wanted = SEC_NEW(&measurement->pool, bool, result->count);
    if (!is_wanted) return SEC_FAILED;

    int64_t wanted = 0;
    for (int64_t i = 0; i < result->count; i++) {
        is_wanted[i] = got[i] != measurement->expected.values[i];
        wanted += is_wanted[i];
    }
    score->sharpness.tied_elements = wanted;

    SEC_TRY(strike_off_integers(&measurement->perturber, result, got, is_wanted, &wanted));
    if (wanted > 0) score->sharpness = (sec_sharpness){.resolution = INFINITY, .limit = SEC_LIMITED_BY_STRANGE_INTEGER};
    return 0;
}

/* One value that rounds over a kink changes a whole row of a weight's gradient, which looks like a factor. */
static int add_nearest_run(sec_perturber *perturber, sec_factor_test *test, const sec_operand *result) {
    if (perturber->source != SEC_ROUNDS_ON_REQUEST) return 0;

    const int status = sec_perturbed_run(perturber, NEAREST);
    if (!status) sec_factor_test_add_run(test, sec_array(&perturber->values, result));
    return status == SEC_UNSUPPORTED ? 0 : status;
}

/* Runs can only widen a slice's bound, so they are made only for a factor that would fail without them. Only even ones
 * are, since an odd run has the opposite factor of the run before it. */
static int run_factor_test(sec_noise_measurement *measurement, sec_factor_test *test, const sec_operand *result,
                           const double *got, double *bound_fraction) {
    *bound_fraction = sec_factor_test_score(test, got);
    if (*bound_fraction <= 1) return 0;

    for (int r = 0; r < SEC_FACTOR_RUNS; r++) {
        const sec_perturbation perturbation = {.number = FIRST_FACTOR_RUN + 2 * r, .roundings = 1, .keeps_ties = true};
        SEC_TRY(sec_perturbed_run(&measurement->perturber, perturbation));
        sec_factor_test_add_run(test, sec_array(&measurement->perturber.values, result));
    }
    SEC_TRY(add_nearest_run(&measurement->perturber, test, result));

    *bound_fraction = sec_factor_test_score(test, got);
    return 0;
}

int sec_noise_measurement_score_factor(sec_noise_measurement *measurement, const sec_operand *result, const double *got,
                                       double *bound_fraction) {
    /* Rounding moves a product by up to one spacing either way. Truncation shrinks it by up to two. */
    const sec_precision narrowest =
        sec_coarser_precision(measurement->expected.precision, measurement->perturber.intermediate);
    sec_factor_test test = {
        .expected = &measurement->expected,
        .noise = measurement->noise.of_element,
        .eps = narrowest.truncates ? 2 * narrowest.eps : narrowest.eps,
    };

    sec_pool pool = {0};
    int status = sec_factor_test_open(&test, &result->shape, &pool);
    if (!status) status = run_factor_test(measurement, &test, result, got, bound_fraction);
    sec_pool_free(&pool);
    return status;
}
