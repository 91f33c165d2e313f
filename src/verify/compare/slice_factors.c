#include "verify/compare/slice_factors.h"

#include "core/text.h"

#include <inttypes.h>
#include <stdlib.h>

enum { LEAST_SLICE_ELEMENTS = 4 };

/* A factor must take this many times the variance of what is left off the squared errors, which is 5 standard
 * deviations, and at least one squared bound. */
static const double LEAST_GAIN_IN_VARIANCES = 25;
static const double LEAST_GAIN = 1;

/* A slice with less than this fraction of the clearest one's gain is not counted as scaled, unless it has that many
 * squared bounds in each element. A value that a whole row shares is rounded too, which makes a faint factor. */
static const double LEAST_SHARE_OF_GAIN = 0.25;

/* The errors that the factors may leave, in bounds. */
static const double MOST_RMS_RESIDUAL = 0.6;
static const double MOST_RESIDUAL = 2.5;

/* Factors for slices are preferred to a common one if that has less than this fraction of their gain. */
static const double COMMON_FACTOR_SHARE = 0.75;

/* An uncertainty is so many standard deviations. */
static const double DEVIATIONS = 4;

/* Sums over a slice's elements, whose values and errors are in units of their bounds. */
typedef struct {
    double elements;
    double squared_values;
    double products; /* of value and error */
} slice_sums;

typedef struct {
    sec_slice_factors factors;
    double gain; /* what the factors of the scaled slices take off the squared errors */
} slicing_fit;

static int64_t slice_of(const sec_slicing *slicing, int64_t position) {
    return position / slicing->stride % slicing->slices;
}

static bool takes_part(const sec_comparison *comparison, int64_t i) {
    return sec_is_known(comparison, i) && comparison->bound[i] > 0;
}

/* Returns a slice's factor, minus 1. */
static double excess_of(const slice_sums *sums) {
    return sums->squared_values > 0 ? sums->products / sums->squared_values : 0;
}

static double gain_of(const slice_sums *sums) {
    return excess_of(sums) * sums->products;
}

static void sum_slices(const sec_comparison *comparison, const sec_slicing *slicing, slice_sums *sums) {
    const int64_t count = secant_count(comparison->shape);
    for (int64_t i = 0; i < count; i++) {
        if (!takes_part(comparison, i)) continue;
        const double value = comparison->expected[i] / comparison->bound[i];
        const double error = (comparison->got[i] - comparison->expected[i]) / comparison->bound[i];

        slice_sums *slice = &sums[slice_of(slicing, i)];
        slice->elements += value != 0 || error != 0;
        slice->squared_values += value * value;
        slice->products += value * error;
    }
}

/* Returns the variance of the errors that the factors leave, in squared bounds; or infinity if those are not within the
 * bounds, or if the slices are so short that any errors would fit. */
static double residual_variance(const sec_comparison *comparison, const sec_slicing *slicing, const slice_sums *sums) {
    double elements = 0;
    double fitted = 0;
    for (int64_t s = 0; s < slicing->slices; s++) {
        elements += sums[s].elements;
        fitted += sums[s].elements > 0;
    }
    if (elements == 0 || elements < LEAST_SLICE_ELEMENTS * fitted) return INFINITY;

    const int64_t count = secant_count(comparison->shape);
    double squares = 0;
    for (int64_t i = 0; i < count; i++) {
        if (!sec_is_known(comparison, i)) continue;
        const double factor = 1 + excess_of(&sums[slice_of(slicing, i)]);
        const double bound = comparison->bound[i] * fmax(1, fabs(factor));
        const double residual = sec_error(comparison->got[i], factor * comparison->expected[i]);
        if (!sec_within(residual, MOST_RESIDUAL * bound)) return INFINITY;
        if (residual > 0) squares += pow(residual / bound, 2);
    }

    const double variance = squares / (elements - fitted);
    return sec_within(sqrt(variance), MOST_RMS_RESIDUAL) ? variance : INFINITY;
}

static slicing_fit judge_slices(const sec_slicing *slicing, const slice_sums *sums, double variance) {
    int64_t clearest = 0;
    for (int64_t s = 0; s < slicing->slices; s++)
        if (gain_of(&sums[s]) > gain_of(&sums[clearest])) clearest = s;

    const double by_chance = (LEAST_GAIN_IN_VARIANCES + 2 * log((double)slicing->slices)) * variance;
    slicing_fit fit = {.factors = {.slicing = *slicing, .clearest = clearest}};
    sec_slice_factors *factors = &fit.factors;
    factors->least_factor = INFINITY;
    factors->greatest_factor = -INFINITY;
    for (int64_t s = 0; s < slicing->slices; s++) {
        const double gain = gain_of(&sums[s]);
        const bool is_faint = gain < LEAST_SHARE_OF_GAIN * fmin(gain_of(&sums[clearest]), sums[s].elements);
        if (!(gain > fmax(by_chance, LEAST_GAIN)) || is_faint) continue;

        fit.gain += gain;
        factors->scaled_slices++;
        factors->least_factor = fmin(factors->least_factor, 1 + excess_of(&sums[s]));
        factors->greatest_factor = fmax(factors->greatest_factor, 1 + excess_of(&sums[s]));
    }

    factors->fits = factors->scaled_slices > 0;
    factors->factor = (sec_factor){
        .fits = factors->fits,
        .value = 1 + excess_of(&sums[clearest]),
        .uncertainty = DEVIATIONS * sqrt(variance / sums[clearest].squared_values),
    };
    return fit;
}

/* Fits nothing if there is no memory to do it with. */
static slicing_fit fit_slicing(const sec_comparison *comparison, sec_slicing slicing) {
    const bool is_too_fine = slicing.slices * LEAST_SLICE_ELEMENTS > secant_count(comparison->shape);
    slice_sums *sums = is_too_fine ? NULL : calloc((size_t)slicing.slices, sizeof *sums);
    if (!sums) return (slicing_fit){0};

    sum_slices(comparison, &slicing, sums);
    const slicing_fit fit = judge_slices(&slicing, sums, residual_variance(comparison, &slicing, sums));
    free(sums);
    return fit;
}

/* Returns the fit that is preferred of two: the simpler one, unless that explains much less. */
static slicing_fit preferred(slicing_fit simpler, slicing_fit other) {
    if (!other.factors.fits) return simpler;
    return simpler.factors.fits && simpler.gain >= COMMON_FACTOR_SHARE * other.gain ? simpler : other;
}

sec_slice_factors sec_fit_slice_factors(const sec_comparison *comparison) {
    const secant_tensor *shape = comparison->shape;
    slicing_fit best = fit_slicing(comparison, (sec_slicing){.axis = SEC_WHOLE_TENSOR, .slices = 1, .stride = 1});
    if (shape->rank < 2) return best.factors;

    for (int axis = 0; axis < shape->rank; axis++) {
        const sec_slicing along = {.axis = axis, .slices = shape->shape[axis], .stride = shape->stride[axis]};
        if (along.slices > 1) best = preferred(best, fit_slicing(comparison, along));
    }
    if (shape->rank == 2) return best.factors;

    const int64_t row_length = shape->shape[shape->rank - 1];
    const sec_slicing rows = {.axis = SEC_ROWS, .slices = secant_count(shape) / row_length, .stride = row_length};
    return preferred(best, fit_slicing(comparison, rows)).factors;
}

/* Returns the element of the clearest slice whose error goes farthest the way of the factor, against its bound. */
static int64_t clearest_element(const sec_comparison *comparison, const sec_slice_factors *factors) {
    const int64_t count = secant_count(comparison->shape);
    int64_t clearest = 0;
    double best_score = -INFINITY;
    for (int64_t i = 0; i < count; i++) {
        if (!takes_part(comparison, i) || slice_of(&factors->slicing, i) != factors->clearest) continue;

        const double predicted = (factors->factor.value - 1) * comparison->expected[i] / comparison->bound[i];
        const double error = (comparison->got[i] - comparison->expected[i]) / comparison->bound[i];
        if (predicted * error > best_score) {
            best_score = predicted * error;
            clearest = i;
        }
    }
    return clearest;
}

/* Returns how many significant digits of a factor are known, or at least show where it differs from 1. */
static int digits_of(const sec_factor *factor) {
    const double to_differ = ceil(-log10(fabs(factor->value - 1))) + 1;
    const double known = ceil(log10(fabs(factor->value) / factor->uncertainty));
    return (int)fmin(17, fmax(fmax(3, to_differ), fmin(known, to_differ + 3)));
}

static void describe_slices(const sec_comparison *comparison, const sec_slice_factors *factors, sec_finding *finding) {
    const sec_slicing *slicing = &factors->slicing;
    const int digits = digits_of(&factors->factor);
    const char *slice = "place";
    if (comparison->shape->rank == 2) slice = slicing->axis == 0 ? "row" : "column";

    if (slicing->axis == SEC_ROWS) {
        slice = "row";
    } else {
        SEC_APPEND(finding->why, "along axis %d", slicing->axis);
        if (comparison->axis_name[slicing->axis])
            SEC_APPEND(finding->why, " (%s)", comparison->axis_name[slicing->axis]);
        SEC_APPEND(finding->why, ", ");
    }

    if (factors->scaled_slices == 1) {
        SEC_APPEND(finding->why, "%s %" PRId64 " of %" PRId64 " is %.*g times what it should be", slice,
                   factors->clearest, slicing->slices, digits, factors->factor.value);
    } else if (factors->scaled_slices == slicing->slices) {
        SEC_APPEND(finding->why, "each %s is off by a factor of its own, from %.*g to %.*g", slice, digits,
                   factors->least_factor, digits, factors->greatest_factor);
    } else {
        SEC_APPEND(
            finding->why, "%" PRId64 " of %" PRId64 " %ss are each off by a factor, such as %s %" PRId64 " by %.*g",
            factors->scaled_slices, slicing->slices, slice, slice, factors->clearest, digits, factors->factor.value);
    }
}

void sec_report_slice_factors(const sec_comparison *comparison, const sec_slice_factors *factors,
                              sec_finding *finding) {
    const int64_t element = clearest_element(comparison, factors);
    sec_finding_at(finding, comparison->shape, element);
    sec_finding_values(finding, comparison->got[element], comparison->expected[element], comparison->bound[element]);

    sec_finding_why(finding, SEC_SCALE, SEC_LIKELY, "%s", "");
    if (factors->slicing.axis == SEC_WHOLE_TENSOR)
        SEC_PRINT(finding->why, "it is %.*g times what it should be", digits_of(&factors->factor),
                  factors->factor.value);
    else
        describe_slices(comparison, factors, finding);
}
