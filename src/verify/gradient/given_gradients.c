#include "verify/gradient/given_gradients.h"

#include "core/compare.h"
#include "verify/checks/thresholds.h"
#include "verify/compare/magnitude.h"

#include <float.h>

enum { DIRECTIONS = 16, LOCATING_DIRECTIONS = 3 };

/* A step relative to an element. It balances the rounding of f64 against curvature. */
static const double STEP = 0x1p-22;

typedef struct {
    sec_case_run *run;
    sec_harness reference;
    sec_arrays centre; /* the reference's outputs at the given inputs */
    sec_arrays moved;  /* inputs beside those, and its outputs there */

    const sec_operand *din;
    double least_magnitude; /* that an element of the input is taken to have */
    sec_pool pool;
} gradient_study;

/* The elements of the input that move, and the key of their random steps. */
typedef struct {
    int64_t first;
    int64_t end;
    uint64_t key;
} direction;

/* The slope of dy . y along a direction. */
typedef struct {
    double from_gradient;
    double from_outputs;
    double at_kinks; /* by how much it differs between the two sides */
} slope;

static double component(const gradient_study *study, direction along, int64_t i) {
    const double x = study->run->values.in[study->din->index][i];
    if (i < along.first || i >= along.end || !isfinite(x)) return 0;
    return fmax(fabs(x), study->least_magnitude) * sec_jitter(along.key, (uint64_t)i);
}

static int one_sided_slope(gradient_study *study, direction along, double step, double *value) {
    const sec_case_run *run = study->run;
    const int input = study->din->index;
    for (int64_t i = 0; i < study->din->count; i++)
        study->moved.in[input][i] = run->values.in[input][i] + step * component(study, along, i);

    sec_arrays arguments = run->values;
    arguments.in[input] = study->moved.in[input];
    SEC_TRY(sec_harness_run(&study->reference, &arguments, &study->moved));

    *value = 0;
    SEC_EACH (dout, run->dout) {
        const double *moved = study->moved.out[dout->index];
        const double *centre = study->centre.out[dout->index];
        for (int64_t j = 0; j < dout->count; j++)
            if (moved[j] != centre[j]) *value += run->values.dout[dout->index][j] * (moved[j] - centre[j]) / step;
    }
    return 0;
}

static int measure_slope(gradient_study *study, direction along, slope *measured) {
    double above;
    double below;
    SEC_TRY(one_sided_slope(study, along, STEP, &above));
    SEC_TRY(one_sided_slope(study, along, -STEP, &below));
    *measured = (slope){.from_outputs = (above + below) / 2, .at_kinks = fabs(above - below)};

    const double *gradient = sec_array(&study->run->values, study->din);
    for (int64_t i = along.first; i < along.end; i++)
        measured->from_gradient += gradient[i] * component(study, along, i);
    return 0;
}

/* Means over some directions, of the squares of the slopes and of their product. */
typedef struct {
    double gradient;
    double outputs;
    double product;
    double error;
    double at_kinks;
} mean_squares;

static int measure_directions(gradient_study *study, int64_t first, int64_t end, int directions, mean_squares *means) {
    *means = (mean_squares){0};
    for (int k = 0; k < directions; k++) {
        slope measured;
        const direction along = {.first = first, .end = end, .key = sec_hash(study->run->test_case->seed, (uint64_t)k)};
        SEC_TRY(measure_slope(study, along, &measured));

        means->gradient += pow(measured.from_gradient, 2) / directions;
        means->outputs += pow(measured.from_outputs, 2) / directions;
        means->product += measured.from_gradient * measured.from_outputs / directions;
        means->error += pow(measured.from_gradient - measured.from_outputs, 2) / directions;
        means->at_kinks += pow(measured.at_kinks, 2) / directions;
    }
    return 0;
}

/* A gradient may be a difference of terms that are as large as those of dy . y. In 16 bits it may also come from a
 * stored y, as that of a softmax does, and then errs by so much however large the inputs are. */
static double size_of_output_terms(const gradient_study *study) {
    double squares = 0;
    SEC_EACH (dout, study->run->dout) {
        for (int64_t j = 0; j < dout->count; j++) {
            const double upstream = study->run->values.dout[dout->index][j];
            if (upstream != 0) squares += pow(upstream * study->centre.out[dout->index][j], 2);
        }
    }

    const bool has_few_bits = study->din->precision.kind == SEC_LOW_PRECISION;
    return sqrt(squares) * (has_few_bits ? fmax(1, study->least_magnitude) : 1);
}

/* A gradient is at least as sensitive as the outputs are, and may have longer sums. */
static double relative_noise(const gradient_study *study) {
    const sec_case_run *run = study->run;
    const double eps = fmax(study->din->precision.eps, FLT_EPSILON);
    double of_outputs = 0;
    SEC_EACH (output, run->out) {
        const double resolution = sec_sharpness_of(run, output)->resolution;
        if (resolution < SEC_LOW_RESOLUTION) of_outputs = fmax(of_outputs, resolution);
    }

    return SEC_GIVEN_GRADIENT_ROUNDINGS * (eps + FLT_EPSILON * sqrt((double)run->elements)) + of_outputs;
}

/* Halves the elements until one is left, keeping the half that has more of the error. */
static int locate(gradient_study *study, double bound) {
    int64_t first = 0;
    int64_t end = study->din->count;
    while (end - first > 1) {
        const int64_t middle = (first + end) / 2;
        mean_squares lower;
        mean_squares upper;
        SEC_TRY(measure_directions(study, first, middle, LOCATING_DIRECTIONS, &lower));
        SEC_TRY(measure_directions(study, middle, end, LOCATING_DIRECTIONS, &upper));

        if (isnan(upper.error) || upper.error - upper.at_kinks > lower.error - lower.at_kinks)
            first = middle;
        else
            end = middle;
    }

    slope measured;
    const direction along = {.first = first, .end = end};
    const double length = component(study, along, first);
    SEC_TRY(measure_slope(study, along, &measured));

    sec_finding *finding = study->run->finding;
    sec_finding_at(finding, &study->din->shape, first);
    sec_finding_values(finding, sec_array(&study->run->values, study->din)[first], measured.from_outputs / length,
                       bound / fabs(length) / sqrt((double)study->din->count));
    return SEC_FOUND;
}

static int report_wrong_gradient(gradient_study *study, const mean_squares *means, double bound) {
    sec_finding *finding = study->run->finding;
    sec_found_in(finding, study->din, SEC_UNKNOWN, "does not match finite differences of the reference");

    const double factor = means->product / means->outputs;
    const double unexplained = means->gradient - factor * means->product;
    if (!isfinite(means->gradient))
        sec_finding_why(finding, SEC_NONFINITE, SEC_CERTAIN, "it has NaN or Inf, where the reference has a slope");
    else if (means->gradient == 0)
        sec_finding_why(finding, SEC_ZERO, SEC_CERTAIN, "it is zero");
    else if (study->din->count > 1 && unexplained <= pow(bound * factor, 2) && 100 * unexplained < means->error)
        sec_finding_why(finding, factor < 0 ? SEC_SIGN : SEC_SCALE, SEC_LIKELY, "it is %.3g times what it should be",
                        factor);
    return locate(study, bound);
}

static int check_gradient(gradient_study *study, const sec_operand *din) {
    const sec_case_run *run = study->run;
    const double typical = sec_typical_magnitude(run->values.in[din->index], din->count);
    study->din = din;
    study->least_magnitude = typical > 0 ? typical : 1;

    mean_squares means;
    SEC_TRY(measure_directions(study, 0, din->count, DIRECTIONS, &means));

    const double size = sqrt(means.outputs);
    const double of_terms = size_of_output_terms(study);
    const double from_underflow = din->precision.underflow * study->least_magnitude * sqrt((double)din->count);
    const double bound = relative_noise(study) * fmax(size, of_terms) + sqrt(means.at_kinks) + from_underflow;

    sec_sharpness *sharpness = sec_sharpness_of(run, din);
    if (!isfinite(bound + size + of_terms)) {
        sharpness->limit = SEC_LIMITED_BY_REFERENCE;
        return 0;
    }

    sharpness->resolution = size > 0 ? bound / size : INFINITY;
    sharpness->is_rightly_zero = size == 0;
    if (2 * sqrt(means.at_kinks) > bound) sharpness->limit = SEC_LIMITED_BY_KINKS;
    return sec_within(sqrt(means.error), bound) ? 0 : report_wrong_gradient(study, &means, bound);
}

/* An output that the file lacks has an upstream gradient all the same. */
static int check_each_gradient(gradient_study *study) {
    sec_case_run *run = study->run;
    SEC_TRY(sec_allocate_arrays(&study->moved, run->in, &study->pool));
    SEC_EACH (dout, run->dout) {
        study->centre.out[dout->index] = SEC_NEW(&study->pool, double, dout->count);
        study->moved.out[dout->index] = SEC_NEW(&study->pool, double, dout->count);
    }
    if (study->pool.failed) return SEC_FAILED;

    SEC_TRY(
        sec_harness_open(&study->reference, run->subject, &run->subject->user_reference, run->test_case, run->result));
    SEC_TRY(sec_harness_run(&study->reference, &run->values, &study->centre));
    SEC_EACH (din, run->din) SEC_TRY(check_gradient(study, din));
    return 0;
}

int sec_check_given_gradients(sec_case_run *run) {
    gradient_study *study = SEC_NEW(&run->pool, gradient_study, 1);
    if (!study) return SEC_FAILED;
    study->run = run;

    const int status = check_each_gradient(study);
    sec_harness_close(&study->reference);
    sec_pool_free(&study->pool);
    return status;
}
