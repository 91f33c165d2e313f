#include "verify/gradient/backward_noise.h"

#include "verify/checks/thresholds.h"

#include <float.h>

/* A point at which backward is called, in quarters of the direction from x, and its weight in a sum that vanishes for a
 * smooth gradient. A list of them ends with a weight of zero. */
typedef struct {
    double place;
    double weight;
} sample_point;

static const sample_point third_difference[] = {{3, 1. / 3}, {1, -1}, {-1, 1}, {-3, -1. / 3}, {0, 0}};

/* In f64 a third difference of a smooth gradient is still far above rounding, and would pass for noise. */
static const sample_point fifth_difference[] = {{5, -0.1}, {3, 0.5}, {1, -1}, {-1, 1}, {-3, -0.5}, {-5, 0.1}, {0, 0}};

/* A long step may span all that the function does, as from one flat end of a sigmoid to the other. So this adds to the
 * third difference how far the gradient at x is from the cubic through the other points. */
static const sample_point with_misfit[] = {
    {3, 1. / 3 - 1. / 16}, {1, -1 + 9. / 16}, {-1, 1 + 9. / 16}, {-3, -1. / 3 - 1. / 16}, {0, -1}, {0, 0},
};

/* The upstream gradient is scaled by 1 + place / this. It is large, so that the gains are near 1, and a prime, so that
 * they change every bit of a product. */
static const double GAIN_DIVISOR = 701;

/* The gain of the test of linearity, which changes the sign and all other bits. */
static const double OTHER_GAIN = -0.7;

int sec_backward_noise_open(sec_backward_noise *noise, sec_function *function, sec_pool *pool) {
    *noise = (sec_backward_noise){
        .function = function,
        .latest = SEC_NEW(pool, double, function->largest_count),
        .point = SEC_NEW(pool, double, function->largest_count),
        .gradient = SEC_NEW(pool, double, function->largest_count),
    };
    return pool->failed ? SEC_FAILED : 0;
}

/* Returns the least move of an element that the kernel sees: one unit of its dtype, or of a declared precision. */
static double least_visible_move(const sec_operand *din, double value) {
    const double unit = sec_ulp(value, din->shape.dtype);
    return unit * din->precision.eps / sec_storage_precision(din->shape.dtype).eps;
}

/* Returns which way an element moves, or 0 if it stays. That is the direction's way, as a rule. But a kink that the
 * kernel has rounded across shows only to moves of random sign, so the elements that a step leaves out get those, and
 * so do all where the step follows the gradient. */
static double way_to_move(const sec_backward_noise *noise, const sec_step *step, const double *direction, int64_t i) {
    const sec_function *function = noise->function;
    if (!sec_function_may_round_over_kink(function) || !isfinite(function->x[i])) return direction[i];

    const bool is_left_out = i < step->first || i >= step->end;
    const bool follows_gradient = step->signs && direction[i] != 0;
    return is_left_out || follows_gradient ? sec_jitter(noise->measurements, (uint64_t)i) : direction[i];
}

static void move_to(sec_backward_noise *noise, const sec_step *step, const double *direction, double place) {
    const sec_function *function = noise->function;
    const double *x = function->x;
    for (int64_t i = 0; i < function->count; i++) {
        const double way = way_to_move(noise, step, direction, i);
        const double length = fmax(fabs(direction[i]) / 4, least_visible_move(function->din, x[i]));
        const double moved = x[i] + place * copysign(length, way);
        noise->point[i] = way != 0 && sec_spec_allows(function->din->spec, moved) ? moved : x[i];
    }
}

static const sample_point *points_for(const sec_function *function, double step_size) {
    if (step_size > SEC_LONG_STEP) return with_misfit;
    return sec_function_kernel_eps(function) < FLT_EPSILON ? fifth_difference : third_difference;
}

int sec_backward_noise_measure(sec_backward_noise *noise, const sec_step *step, const double *direction,
                               const double *upstream) {
    sec_function *function = noise->function;

    /* Rescaling the upstream gradient makes even the sums that do not involve x round anew. In low precision, the
     * rounding of the rescaled gradient would itself pass for noise. */
    const bool rescales = function->din->precision.kind == SEC_FULL_PRECISION;

    memset(noise->latest, 0, (size_t)function->count * sizeof *noise->latest);
    for (const sample_point *point = points_for(function, step->size); point->weight != 0; point++) {
        const double gain = rescales ? 1 + point->place / GAIN_DIVISOR : 1;
        move_to(noise, step, direction, point->place);
        SEC_TRY(sec_function_backward_near(function, noise->point, upstream, gain, noise->gradient));

        for (int64_t i = 0; i < function->count; i++) noise->latest[i] += point->weight * noise->gradient[i];
    }

    noise->measurements++;
    return 0;
}

int sec_backward_nonlinearity_measure(sec_backward_noise *noise, const double *upstream) {
    sec_function *function = noise->function;
    SEC_TRY(sec_function_backward_near(function, function->x, upstream, 1, noise->gradient));
    SEC_TRY(sec_function_backward_near(function, function->x, upstream, OTHER_GAIN, noise->latest));

    for (int64_t i = 0; i < function->count; i++) noise->latest[i] -= noise->gradient[i];
    return 0;
}
