/* The stencil, on seven values at a time, against calculus and hand arithmetic. The variable t counts steps from the
 * centre. */
#include "verify/gradient/stencil.h"
#include "core/random.h"
#include "tests/tap.h"

#include <float.h>

enum { POINTS = 7, CENTRE = 3 };

/* One output of a function at t = -3 to 3, and how the stencil is to treat it. */
typedef struct {
    double y[POINTS];
    secant_dtype dtype;
    double spacing; /* of the points, in the line's steps */
    double rounding_scale;
    bool is_strict;
} samples;

typedef struct {
    int status;
    double slope;
    double error_bar;
    sec_output_state state;
} measurement;

/* Serves the stencil from the samples, and fails at any point that is not one of them. */
static int look_up(void *context, double multiple, double *outputs) {
    const samples *function = context;
    const double t = multiple / function->spacing;
    if (t != round(t) || fabs(t) > CENTRE) return SEC_FAIL("there is no sample at %g", multiple);

    outputs[0] = function->y[CENTRE + (int)t];
    return 0;
}

static measurement measure_with_step_factor(samples function, double step_factor) {
    sec_output_range range = {.first = 0, .end = 1, .precision = sec_storage_precision(function.dtype)};
    const sec_outputs centre = {.count = 1, .values = &function.y[CENTRE], .range = &range, .ranges = 1};
    const sec_line line = {.evaluate = look_up, .context = &function};
    const sec_stencil_options options = {
        .step_factor = step_factor,
        .rounding_scale = &function.rounding_scale,
        .is_strict = function.is_strict,
    };

    sec_pool pool = {0};
    sec_stencil stencil;
    sec_slopes slopes;
    if (sec_stencil_open(&stencil, &centre, &pool) || sec_slopes_allocate(&slopes, 1, &pool)) abort();

    measurement result = {.status = sec_stencil_apply(&stencil, &line, &options, &slopes)};
    result.slope = slopes.slope[0];
    result.error_bar = slopes.error_bar[0];
    result.state = (sec_output_state)slopes.state[0];
    sec_pool_free(&pool);
    return result;
}

static measurement measure(samples function) {
    return measure_with_step_factor(function, function.spacing);
}

/* Returns the samples of y = intercept + slope t. */
static samples straight_line(secant_dtype dtype, double intercept, double slope) {
    samples function = {.dtype = dtype, .spacing = 1};
    for (int t = -CENTRE; t <= CENTRE; t++) function.y[CENTRE + t] = intercept + slope * t;
    return function;
}

static samples plus_power(samples function, int degree) {
    for (int t = -CENTRE; t <= CENTRE; t++) function.y[CENTRE + t] += pow(t, degree);
    return function;
}

/* Adds |t - kink|. */
static samples plus_kink(samples function, double kink) {
    for (int t = -CENTRE; t <= CENTRE; t++) function.y[CENTRE + t] += fabs(t - kink);
    return function;
}

/* Adds to the value at one point. */
static samples plus_bump(samples function, int t, double height) {
    function.y[CENTRE + t] += height;
    return function;
}

static bool is_near(double got, double expected, double relative_tolerance) {
    return fabs(got - expected) <= relative_tolerance * fabs(expected);
}

static bool is_smooth(samples function) {
    return measure(function).state == SEC_OUTPUT_SMOOTH;
}

static bool is_rough(samples function) {
    const measurement result = measure(function);
    return result.state == SEC_OUTPUT_ROUGH && result.error_bar == INFINITY;
}

static void test_polynomials(void) {
    const double x = 2;
    const double step = 0.25;
    for (int degree = 1; degree <= 6; degree++) {
        samples power = straight_line(SECANT_F64, 0, 0);
        for (int t = -CENTRE; t <= CENTRE; t++) power.y[CENTRE + t] = pow(x + step * t, degree);

        const double derivative = degree * pow(x, degree - 1);
        OK(is_near(measure(power).slope, derivative * step, 1e-14), "the slope of x^%d is exact", degree);
    }
}

static void test_error_bars_of_polynomials(void) {
    /* 8 + 100 t + t^4 moves by at most 381, so its magnitude counts as 389. */
    const measurement quartic = measure(plus_power(straight_line(SECANT_F32, 8, 100), 4));
    OK(is_near(quartic.error_bar, 389 * FLT_EPSILON / 2, 1e-6), "the error bar of a quartic is half a rounding");

    /* The n-th difference of t^n is n!. The steep line keeps each of these smooth. */
    const samples steep = straight_line(SECANT_F64, 0, 1e4);
    OK(is_near(measure(plus_power(steep, 5)).error_bar, 120. / 3, 1e-9), "that of t^5 is 5! / 3");
    OK(is_near(measure(plus_power(steep, 6)).error_bar, 720. / 18, 1e-9), "that of t^6 is 6! / 18");

    /* The truncation error of a seven-point derivative is the seventh derivative over 140, and 7! / 140 is 36. */
    const measurement seventh = measure(plus_power(steep, 7));
    OK(is_near(seventh.slope - 1e4, 36, 1e-9) && seventh.error_bar >= 36 && seventh.state == SEC_OUTPUT_SMOOTH,
       "t^7 gives the known truncation error, and the error bar covers it");
}

/* Normal noise of deviation 1 gives a weighted sum the L2 norm of its weights as its deviation. That is 1.082 for the
 * slope, 4.583 for the fifth difference and 30.40 for the sixth. So the mean error bar is
 * sqrt(2 / pi) (4.583 / 3 + 30.40 / 18) = 2.566. */
static void test_noise(void) {
    enum { TRIALS = 10000 };

    const double true_slope = 1000;
    sec_pool pool = {0};
    sec_random *random = sec_random_new(&pool);
    if (!random) abort();
    sec_random_seed(random, 1, 0);

    double squared_errors = 0;
    double error_bars = 0;
    int covered = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        samples noisy = straight_line(SECANT_F64, 0, true_slope);
        for (int point = 0; point < POINTS; point++) noisy.y[point] += sec_normal(random);

        const measurement result = measure(noisy);
        const double error = fabs(result.slope - true_slope);
        squared_errors += error * error;
        error_bars += result.error_bar;
        if (error <= result.error_bar) covered++;
    }
    sec_pool_free(&pool);

    OK(is_near(sqrt(squared_errors / TRIALS), 1.082, 0.03), "noise gives the slope the error that theory predicts");
    OK(is_near(error_bars / TRIALS, 2.566, 0.03), "and the error bar the mean that theory predicts");
    OK(covered >= 0.95 * TRIALS, "the error bar covers the error in 95%% of the trials or more");
}

/* At the centre itself |t| gets a slope of 0, which is 1 away from the slope on either side, and an error bar of
 * 12 / 18. That is the worst place for a kink. */
static void test_kinks(void) {
    enum { PLACES_PER_STEP = 64 };

    const double base_slope = 100;

    bool are_all_smooth = true;
    double most_bars = 0;
    double most_bars_off_centre = 0;
    for (int place = -CENTRE * PLACES_PER_STEP; place <= CENTRE * PLACES_PER_STEP; place++) {
        const double kink = (double)place / PLACES_PER_STEP;
        const measurement result = measure(plus_kink(straight_line(SECANT_F64, 0, base_slope), kink));
        const double true_slope = kink < 0 ? base_slope + 1 : base_slope - 1;
        const double bars = fabs(result.slope - true_slope) / result.error_bar;

        if (result.state != SEC_OUTPUT_SMOOTH) are_all_smooth = false;
        most_bars = fmax(most_bars, bars);
        if (fabs(kink) >= 0.5) most_bars_off_centre = fmax(most_bars_off_centre, bars);
    }

    OK(are_all_smooth, "a kink that is small beside the slope leaves an output smooth");
    OK(most_bars_off_centre <= 1, "the error bar covers a kink anywhere from half a step off the centre");
    OK(is_near(most_bars, 1.5, 1e-9), "and 1.5 error bars cover one anywhere at all");
    OK(is_rough(plus_kink(straight_line(SECANT_F64, 0, 0), 0)), "|t| alone is rough");
}

static void test_a_constant(void) {
    const measurement result = measure(straight_line(SECANT_F32, 5, 0));
    OK(result.state == SEC_OUTPUT_CONSTANT && result.slope == 0 && result.error_bar == 0,
       "a constant is known as one, with no slope and no error bar");
    OK(is_smooth(plus_bump(straight_line(SECANT_F32, 1, 0), -3, FLT_EPSILON)),
       "one rounding at one point makes it smooth instead");
}

/* A bump of height h at t = 3 has a roughness of h (0.5 / 3 + 1 / 18) = h / 4.5. */
static void test_roughness_that_rounding_explains(void) {
    samples one = straight_line(SECANT_F32, 1, 0);
    OK(is_smooth(plus_bump(one, 3, 4.5 * 63 * FLT_EPSILON)), "in f32 a roughness of 63 roundings is noise");
    OK(is_rough(plus_bump(one, 3, 4.5 * 65 * FLT_EPSILON)), "and one of 65 is rough");

    one.rounding_scale = 1;
    OK(is_smooth(plus_bump(one, 3, 4.5 * 127 * FLT_EPSILON)) && is_rough(plus_bump(one, 3, 4.5 * 129 * FLT_EPSILON)),
       "a rounding scale as large as the output doubles that limit");

    const double f16_eps = 0x1p-10;
    const samples half = straight_line(SECANT_F16, 1, 0);
    OK(is_smooth(plus_bump(half, 3, 4.5 * 3.8 * f16_eps)) && is_rough(plus_bump(half, 3, 4.5 * 4.2 * f16_eps)),
       "in f16 the limit is 4 roundings");
}

/* A bump of height h at t = 1 has a roughness of h (2.5 / 3 + 15 / 18) = h / 0.6, and y = t moves by 3. */
static void test_roughness_beside_a_slope(void) {
    samples line = straight_line(SECANT_F32, 0, 1);
    OK(is_smooth(plus_bump(line, 1, 0.6 * 3 / 16.1)), "roughness below a sixteenth of the move is smooth");
    OK(is_rough(plus_bump(line, 1, 0.6 * 3 / 15.9)), "and above that it is rough");

    const double rounding = 3 * FLT_EPSILON;
    OK(is_smooth(plus_bump(line, 1, 0.6 * 1030 * rounding)), "so 1030 roundings beside a slope are smooth");
    line.is_strict = true;
    OK(is_rough(plus_bump(line, 1, 0.6 * 1030 * rounding)), "but a strict stencil takes them as rough");
    OK(is_smooth(plus_bump(line, 1, 0.6 * 1020 * rounding)), "and 1020 roundings as smooth");
}

static void test_values_that_are_not_finite(void) {
    const samples line = straight_line(SECANT_F64, 1, 1);
    for (int t = -CENTRE; t <= CENTRE; t++)
        OK(is_rough(plus_bump(line, t, NAN)) && is_rough(plus_bump(line, t, INFINITY)),
           "a NaN or an Inf at t = %d makes an output rough", t);
    OK(is_rough(plus_bump(straight_line(SECANT_F64, 1, 0), 2, NAN)), "a NaN among equal values is no constant");
}

static void test_the_step_factor(void) {
    const double x = 1;
    const double step = 0.01;
    samples sine = {.dtype = SECANT_F64, .spacing = 0.125};
    for (int t = -CENTRE; t <= CENTRE; t++) sine.y[CENTRE + t] = sin(x + step * sine.spacing * t);

    const measurement result = measure_with_step_factor(sine, 0.125);
    OK(result.status == 0 && is_near(result.slope, cos(x) * step / 8, 1e-11),
       "a step factor of 1/8 moves the points, and gives the change over the shorter step");
    OK(measure_with_step_factor(sine, 1).status == SEC_FAILED, "a point that cannot be evaluated fails the stencil");
}

int main(void) {
    test_polynomials();
    test_error_bars_of_polynomials();
    test_noise();
    test_kinks();
    test_a_constant();
    test_roughness_that_rounding_explains();
    test_roughness_beside_a_slope();
    test_values_that_are_not_finite();
    test_the_step_factor();
    return tap_done();
}
