#include "verify/gradient/backward_noise.h"

#include "verify/checks/thresholds.h"

/* A point at which backward is called, in quarters of the direction from x, and its weights in two differences. */
typedef struct {
    double place;
    double in_third_difference;
    double in_misfit; /* the cubic through the other points, at x, less the gradient there */
} sample_point;

static const sample_point points[] = {
    {.place = 3, .in_third_difference = 1. / 3, .in_misfit = -1. / 16},
    {.place = 1, .in_third_difference = -1, .in_misfit = 9. / 16},
    {.place = -1, .in_third_difference = 1, .in_misfit = 9. / 16},
    {.place = -3, .in_third_difference = -1. / 3, .in_misfit = -1. / 16},
    {.place = 0, .in_third_difference = 0, .in_misfit = -1},
};

/* The upstream gradient is scaled by 1 + place / this. It is large, so that the gains are near 1, and a prime, so that
 * they change every bit of a product. */
static const double GAIN_DIVISOR = 701;

int sec_backward_noise_open(sec_backward_noise *noise, sec_function *function, sec_pool *pool) {
    *noise = (sec_backward_noise){
        .function = function,
        .latest = SEC_NEW(pool, double, function->largest_count),
        .mean_square = SEC_NEW(pool, double, function->largest_count),
        .point = SEC_NEW(pool, double, function->largest_count),
        .gradient = SEC_NEW(pool, double, function->largest_count),
    };
    return pool->failed ? SEC_FAILED : 0;
}

/* An element that moves at all moves by at least one unit of its dtype, or the kernel would not see it. */
static void move_to(sec_backward_noise *noise, const double *direction, double place) {
    const sec_function *function = noise->function;
    const double *x = function->x;
    for (int64_t i = 0; i < function->count; i++) {
        const double least_move = direction[i] != 0 ? sec_ulp(x[i], function->din->shape.dtype) : 0;
        const double move = copysign(fmax(fabs(direction[i]) / 4, least_move), direction[i]);
        const double moved = x[i] + place * move;
        noise->point[i] = sec_spec_allows(function->din->spec, moved) ? moved : x[i];
    }
}

static void add_to_mean_square(sec_backward_noise *noise) {
    noise->measurements++;
    for (int64_t i = 0; i < noise->function->count; i++) {
        const double square = isfinite(noise->latest[i]) ? noise->latest[i] * noise->latest[i] : 0;
        if (noise->measurements == 1)
            noise->mean_square[i] = square;
        else
            noise->mean_square[i] += (square - noise->mean_square[i]) / noise->measurements;
    }
}

int sec_backward_noise_measure(sec_backward_noise *noise, const double *direction, double step_size,
                               const double *upstream) {
    sec_function *function = noise->function;

    /* A long step may span all that the function does, as from one flat end of a sigmoid to the other. Then the
     * gradient at x must also fit its neighbours. */
    const bool includes_x = step_size > SEC_LONG_STEP;

    /* Rescaling the upstream gradient makes even the sums that do not involve x round anew. In low precision, the
     * rounding of the rescaled gradient would itself pass for noise. */
    const bool rescales = function->din->precision.kind == SEC_FULL_PRECISION;

    memset(noise->latest, 0, (size_t)function->count * sizeof *noise->latest);
    for (int p = 0; p < SEC_COUNT(points); p++) {
        const sample_point *point = &points[p];
        if (point->place == 0 && !includes_x) continue;

        const double gain = rescales ? 1 + point->place / GAIN_DIVISOR : 1;
        move_to(noise, direction, point->place);
        SEC_TRY(sec_function_backward_near(function, noise->point, upstream, gain, noise->gradient));

        const double weight = point->in_third_difference + (includes_x ? point->in_misfit : 0);
        for (int64_t i = 0; i < function->count; i++) noise->latest[i] += weight * noise->gradient[i];
    }

    add_to_mean_square(noise);
    return 0;
}

double sec_backward_noise_at(const sec_backward_noise *noise, int64_t i, double gradient) {
    /* An element whose outputs have no weight may have left the domain, where backward gives 0 times infinity. */
    const bool is_harmless_nan = gradient == 0 && isnan(noise->latest[i]);
    const double latest = is_harmless_nan ? 0 : fabs(noise->latest[i]);

    const double pooled = sqrt(noise->mean_square[i]);
    return pooled > latest ? pooled : latest;
}
