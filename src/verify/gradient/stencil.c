/* With y(k) an output at k steps from the centre:
 *
 *     slope            = (45 (y(1) - y(-1)) - 9 (y(2) - y(-2)) + (y(3) - y(-3))) / 60
 *     fifth difference = (5 (y(1) - y(-1)) - 4 (y(2) - y(-2)) + (y(3) - y(-3))) / 2
 *     sixth difference = 15 (y(1) + y(-1)) - 6 (y(2) + y(-2)) + (y(3) + y(-3)) - 20 y(0)
 *
 * The slope is exact for a polynomial of degree 6. Both differences vanish for one of degree 4, so they hold whatever
 * makes the slope uncertain: rounding noise, truncation error, and kinks. Their size is the output's roughness. */
#include "verify/gradient/stencil.h"

#include "verify/checks/thresholds.h"

enum { POINTS_PER_SIDE = 3 };

static const double slope_weights[POINTS_PER_SIDE] = {45. / 60, -9. / 60, 1. / 60};
static const double fifth_weights[POINTS_PER_SIDE] = {2.5, -2, 0.5};
static const double sixth_weights[POINTS_PER_SIDE] = {15, -6, 1};

int sec_slopes_allocate(sec_slopes *slopes, int64_t outputs, sec_pool *pool) {
    slopes->slope = SEC_NEW(pool, double, outputs);
    slopes->error_bar = SEC_NEW(pool, double, outputs);
    slopes->state = SEC_NEW(pool, uint8_t, outputs);
    return pool->failed ? SEC_FAILED : 0;
}

int sec_stencil_open(sec_stencil *stencil, const sec_outputs *centre, sec_pool *pool) {
    stencil->centre = centre;
    stencil->above = SEC_NEW(pool, double, centre->count);
    stencil->below = SEC_NEW(pool, double, centre->count);
    stencil->second_difference = SEC_NEW(pool, double, centre->count);
    stencil->fifth_difference = SEC_NEW(pool, double, centre->count);
    stencil->sixth_difference = SEC_NEW(pool, double, centre->count);
    stencil->largest_change = SEC_NEW(pool, double, centre->count);
    return pool->failed ? SEC_FAILED : 0;
}

/* Adds the terms of the two points that lie `point` + 1 steps above and below the centre. */
static void add_point_pair(const sec_stencil *stencil, int point, double *restrict slope) {
    const double *centre = stencil->centre->values;
    double *restrict fifth = stencil->fifth_difference;
    double *restrict sixth = stencil->sixth_difference;
    double *restrict largest_change = stencil->largest_change;

    for (int64_t j = 0; j < stencil->centre->count; j++) {
        const double up = stencil->above[j] - centre[j];
        const double down = stencil->below[j] - centre[j];
        const double change = SEC_MAX(fabs(up), fabs(down));
        slope[j] += slope_weights[point] * (up - down);
        fifth[j] += fifth_weights[point] * (up - down);
        sixth[j] += sixth_weights[point] * (up + down);
        largest_change[j] = SEC_MAX(change, largest_change[j]);
    }
}

static void set_second_differences(const sec_stencil *stencil) {
    const double *centre = stencil->centre->values;
    for (int64_t j = 0; j < stencil->centre->count; j++)
        stencil->second_difference[j] = (stencil->above[j] - centre[j]) + (stencil->below[j] - centre[j]);
}

double sec_stencil_roughness(const sec_stencil *stencil, int64_t output) {
    return fabs(stencil->fifth_difference[output]) / SEC_FIFTH_DIFFERENCE_PER_BAR +
           fabs(stencil->sixth_difference[output]) / SEC_SIXTH_DIFFERENCE_PER_BAR;
}

/* An output is smooth if rounding explains its roughness, or if the roughness is small beside how far it moved. */
static bool is_smooth(double roughness, double change, double rounding, sec_precision_class kind, bool is_strict) {
    if (roughness <= SEC_NOISE_ROUNDINGS[kind] * rounding) return true;
    if (is_strict && roughness > SEC_STRICT_NOISE_ROUNDINGS * rounding) return false;
    return roughness <= SEC_SMOOTH_ROUGHNESS * change;
}

static void set_error_bars(const sec_stencil *stencil, const sec_output_range *range,
                           const sec_stencil_options *options, const sec_slopes *slopes) {
    const sec_precision precision = range->precision;
    for (int64_t j = range->first; j < range->end; j++) {
        const double roughness = sec_stencil_roughness(stencil, j);
        const double change = stencil->largest_change[j];
        const double magnitude = fabs(stencil->centre->values[j]) + change;
        const double rounding = precision.eps * (magnitude + options->rounding_scale[j]) + precision.underflow;

        if (!isfinite(roughness + magnitude) ||
            !is_smooth(roughness, change, rounding, precision.kind, options->is_strict)) {
            sec_mark_rough(slopes, j);
        } else if (change == 0) {
            slopes->state[j] = SEC_OUTPUT_CONSTANT;
            slopes->error_bar[j] = 0;
        } else {
            slopes->state[j] = SEC_OUTPUT_SMOOTH;
            slopes->error_bar[j] = roughness + precision.eps * magnitude * SEC_OUTPUT_ROUNDINGS + precision.underflow;
        }
    }
}

int sec_stencil_apply(const sec_stencil *stencil, const sec_line *line, const sec_stencil_options *options,
                      const sec_slopes *slopes) {
    const sec_outputs *centre = stencil->centre;
    const size_t bytes = (size_t)centre->count * sizeof(double);
    memset(slopes->slope, 0, bytes);
    memset(stencil->fifth_difference, 0, bytes);
    memset(stencil->sixth_difference, 0, bytes);
    memset(stencil->largest_change, 0, bytes);

    for (int point = 0; point < POINTS_PER_SIDE; point++) {
        const double multiple = options->step_factor * (point + 1);
        SEC_TRY(line->evaluate(line->context, multiple, stencil->above));
        SEC_TRY(line->evaluate(line->context, -multiple, stencil->below));
        add_point_pair(stencil, point, slopes->slope);
        if (point == 0) set_second_differences(stencil);
    }

    for (int r = 0; r < centre->ranges; r++) set_error_bars(stencil, &centre->range[r], options, slopes);
    return 0;
}
