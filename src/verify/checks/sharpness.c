#include "verify/checks/sharpness.h"

#include "core/compare.h"
#include "verify/checks/rounding_scale.h"
#include "verify/checks/thresholds.h"
#include "verify/compare/magnitude.h"

#include <float.h>

/* Conditioning is named as the cause of a blunt check if it alone would leave this fraction of the resolution. */
static const double MOSTLY_CONDITIONING = 1. / 3;

/* Roundings. A smaller error is not worth a word, even if it could be avoided. */
static const double NOTABLE_ERROR = 24;

static double eps_of(const sec_sharpness_study *study) {
    const sec_noise_measurement *measurement = study->measurement;
    return fmax(measurement->perturber.intermediate.eps, study->result->precision.eps);
}

static int score_by_conditioning(sec_sharpness_study *study, sec_noise_score *score) {
    sec_noise_measurement *whole = study->measurement;
    if (!whole->conditioning) {
        whole->conditioning = SEC_NEW(&whole->pool, sec_noise_measurement, 1);
        if (!whole->conditioning) return SEC_FAILED;

        sec_perturber setup = sec_perturber_like(&whole->perturber);
        setup.source = SEC_ROUNDS_NOWHERE;
        SEC_TRY(sec_noise_measurement_open(whole->conditioning, &setup));
    }
    return sec_noise_measurement_score(whole->conditioning, study->result, study->got, score);
}

static double largest_upstream(const sec_perturber *perturber) {
    double largest = 0;
    SEC_EACH (dout, perturber->run->dout) {
        const double *upstream = sec_array(perturber->arguments, dout);
        if (upstream) largest = fmax(largest, sec_largest_magnitude(upstream, dout->count));
    }
    return largest;
}

/* A result that is lost in its noise is zero as far as the dtype can tell, if both are small beside what it is computed
 * from. Otherwise, as among ties, the noise says only that the function cannot be judged here. */
static bool is_zero_within_rounding(const sec_sharpness_study *study, const sec_noise_score *score) {
    if (!score->is_below_noise) return false;

    const sec_perturber *perturber = &study->measurement->perturber;
    const sec_expected *expected = &study->measurement->expected;
    const double small = pow(eps_of(study), SEC_ZERO_NOISE_EXPONENT);
    const double of_inputs = sec_largest_rounding_scale(perturber->run);
    const double of_source = study->result->role == SEC_DIN ? largest_upstream(perturber) : of_inputs;

    const bool has_small_noise = score->allowed_error / SEC_WORST_LIMIT[expected->precision.kind] <= small * of_inputs;
    return has_small_noise && sec_largest_magnitude(expected->values, expected->count) <= small * of_source;
}

/* A formula such as 1 - y y loses a small gradient that the reference itself, in f64, still has. On the user's own
 * inputs no other case will judge that gradient. */
static bool is_gradient_lost_by_formula(const sec_sharpness_study *study, const sec_noise_score *score) {
    const sec_perturber *perturber = &study->measurement->perturber;
    if (study->result->role != SEC_DIN || !sec_subject_has_all_inputs(perturber->run->subject)) return false;
    if (perturber->source == SEC_ROUNDS_BUILT_IN) return false;

    const double resolution = score->sharpness.resolution;
    const double resolution_in_f64 = resolution * DBL_EPSILON / FLT_EPSILON;
    const bool is_f64 = perturber->intermediate.eps < FLT_EPSILON;
    return !is_f64 && resolution >= SEC_LOW_RESOLUTION && resolution_in_f64 < SEC_SHARP_RESOLUTION;
}

/* A kernel with a better formula is judged by the conditioning alone. One with the same formula is not judged, unless
 * it has lost the whole gradient in a type that is wide enough to expect better of. */
static void judge_by_conditioning(sec_sharpness_study *study, const sec_noise_score *by_conditioning,
                                  sec_sharpness *sharpness) {
    sharpness->is_rightly_zero = false;
    if (sec_within(by_conditioning->bound_fraction, 1)) {
        *sharpness = by_conditioning->sharpness;
        return;
    }

    const bool is_all_zero = sec_largest_magnitude(study->got, study->result->count) == 0;
    study->has_lost_gradient = is_all_zero && study->measurement->expected.precision.kind == SEC_FULL_PRECISION;
}

static bool underflows(const sec_sharpness_study *study) {
    const sec_expected *expected = &study->measurement->expected;
    const double typical = sec_typical_magnitude(expected->values, expected->count);
    return typical > 0 && typical < sec_dtype(expected->dtype)->tiny;
}

/* Most kernels of a sweep sum term by term, and rightly so at its sizes. The user's inputs have the sizes that matter.
 */
static bool has_notable_error(const sec_sharpness_study *study, const sec_noise_score *score) {
    const sec_case_run *run = study->measurement->perturber.run;
    if (!sec_subject_has_all_inputs(run->subject) || sec_precision_declared_for(run)->accuracy > 0) return false;
    return !score->is_below_noise && score->relative_error > NOTABLE_ERROR * eps_of(study);
}

int sec_study_sharpness(sec_sharpness_study *study, const sec_noise_score *score, sec_sharpness *sharpness) {
    const sec_case_run *run = study->measurement->perturber.run;
    *sharpness = score->sharpness;
    sharpness->is_rightly_zero = is_zero_within_rounding(study, score);
    if (sharpness->is_rightly_zero) sharpness->error_at_zero = score->allowed_error / sec_largest_rounding_scale(run);

    const bool is_lost_by_formula = is_gradient_lost_by_formula(study, score);
    const bool is_blunt = sec_is_blunt(sharpness->resolution, eps_of(study));
    if (is_blunt && sharpness->limit == SEC_LIMITED_BY_DTYPE && underflows(study))
        sharpness->limit = SEC_LIMITED_BY_UNDERFLOW;

    const bool has_cause = sharpness->limit != SEC_LIMITED_BY_DTYPE || sharpness->is_rightly_zero;
    const bool needs_cause = is_lost_by_formula || (is_blunt && !has_cause);
    const bool is_notable = has_notable_error(study, score);
    if (!needs_cause && !is_notable) return 0;

    sec_noise_score by_conditioning;
    SEC_TRY(score_by_conditioning(study, &by_conditioning));
    if (is_notable && by_conditioning.bound_fraction > 1) sharpness->avoidable_error = score->relative_error;
    if (!needs_cause) return 0;

    const double conditioned = by_conditioning.sharpness.resolution;
    const bool is_unjudged = sharpness->resolution >= SEC_LOW_RESOLUTION;
    const bool is_ill_conditioned = is_unjudged ? sec_is_blunt(conditioned, eps_of(study))
                                                : conditioned >= MOSTLY_CONDITIONING * sharpness->resolution;
    sharpness->limit = is_ill_conditioned ? SEC_LIMITED_BY_CONDITIONING : SEC_LIMITED_BY_ROUNDING;
    if (is_lost_by_formula && conditioned < SEC_LOW_RESOLUTION)
        judge_by_conditioning(study, &by_conditioning, sharpness);
    return 0;
}
