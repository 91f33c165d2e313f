#include "tests/thresholds/functions.h"

#include "core/dtype.h"
#include "core/random.h"

#include <float.h>
#include <math.h>

static double round_to(secant_dtype dtype, double value) {
    sec_round(&value, dtype, 1);
    return value;
}

static double round_step(const vector_call *call, double value) {
    return call->arithmetic == SECANT_F32 ? (double)(float)value : value;
}

/* Rounds one step of a computation. */
#define R(value) round_step(call, value)

/* Defines an elementwise function by its value at x, and its slope at x with the stored output y. */
#define ELEMENTWISE(name, value_expression, slope_expression)                                                          \
    static double name##_value(const vector_call *call, double x) {                                                    \
        (void)x;                                                                                                       \
        return R(value_expression);                                                                                    \
    }                                                                                                                  \
    static double name##_slope(const vector_call *call, double x, double y) {                                          \
        (void)x;                                                                                                       \
        (void)y;                                                                                                       \
        return R(slope_expression);                                                                                    \
    }

static double logistic(const vector_call *call, double x) {
    const double small = R(exp(-fabs(x)));
    const double numerator = x >= 0 ? 1 : small;
    return R(numerator / R(1 + small));
}

static double flushed(const vector_call *call, double value) {
    return fabs(value) < sec_dtype(call->arithmetic)->tiny ? 0 : value;
}

static double normal_cdf(const vector_call *call, double x) {
    return R(1 + R(erf(R(x * M_SQRT1_2)))) / 2;
}

static double normal_density(const vector_call *call, double x) {
    return R(exp(-R(x * x) / 2) * (M_2_SQRTPI * M_SQRT1_2 / 2));
}

/* A relative error of up to three roundings that depends on the argument, as a fast approximation has. */
static double approximation_error(const vector_call *call, double x) {
    return 1 + 3 * sec_dtype(call->arithmetic)->eps * sin(1e5 * x);
}

/* clang-format off */
ELEMENTWISE(exp, exp(x), y)
ELEMENTWISE(log, log(x), 1 / x)
ELEMENTWISE(cbrt, cbrt(x), 1 / R(3 * R(y * y)))
ELEMENTWISE(reciprocal, 1 / x, -y * y)
ELEMENTWISE(fast_sine, sin(R(100 * x)), 100 * R(cos(R(100 * x))))
ELEMENTWISE(x_plus_sine, x + R(sin(x)), 1 + R(cos(x)))
ELEMENTWISE(tanh, tanh(x), 1 - R(y * y))
ELEMENTWISE(steep_tanh, tanh(R(1000 * x)), 1000 * R(1 - R(y * y)))
ELEMENTWISE(tanh_by_sigmoid, 2 * logistic(call, 2 * x) - 1, 1 - R(y * y))
ELEMENTWISE(approximate_tanh, tanh(x) * approximation_error(call, x), 1 - R(y * y))
ELEMENTWISE(tanh_in_f16, round_to(SECANT_F16, tanh(x)), 1 - R(y * y))
ELEMENTWISE(sigmoid, logistic(call, x), y * R(1 - y))
ELEMENTWISE(sigmoid_by_tanh, R(1 + R(tanh(x / 2))) / 2, y * R(1 - y))
ELEMENTWISE(flushing_sigmoid, flushed(call, logistic(call, x)), y * R(1 - y))
ELEMENTWISE(silu, x * logistic(call, x), logistic(call, x) * R(1 + R(x * R(1 - logistic(call, x)))))
ELEMENTWISE(flushing_silu, x * flushed(call, logistic(call, x)),
            flushed(call, logistic(call, x)) * R(1 + R(x * R(1 - logistic(call, x)))))
ELEMENTWISE(gelu, x * normal_cdf(call, x), normal_cdf(call, x) + R(x * normal_density(call, x)))
ELEMENTWISE(exp_minus_one, R(exp(x)) - 1, exp(x))
ELEMENTWISE(one_minus_cosine, 1 - R(cos(x)), sin(x))
ELEMENTWISE(unguarded_abs, fabs(x), x / y)
ELEMENTWISE(unguarded_gentle_slope, 1 + 1e-4 * x, 1e-4 * x / x)
ELEMENTWISE(inclusive_relu, fmax(x, 0), x >= 0)
ELEMENTWISE(clamp, fmin(fmax(x, -1), 1), fabs(x) < 1)
ELEMENTWISE(fraction, x - floor(x), 1)
ELEMENTWISE(floor, floor(x), 0)
ELEMENTWISE(fine_floor, floor(R(300 * x)), 0)
ELEMENTWISE(scaled_floor, floor(R(x * 0.1) * 10), 0)
ELEMENTWISE(near_overflow, FLT_MAX * tanh(x), 0)
ELEMENTWISE(approximately_near_overflow, FLT_MAX * tanh(x) * approximation_error(call, x), 0)
ELEMENTWISE(step_after_approximation, x * (1 + 1.5 * FLT_EPSILON) * (1 - 2 * sec_dtype(call->arithmetic)->eps) >= 1, 0)
ELEMENTWISE(noisy_constant, R(R(sin(x) * sin(x)) + R(cos(x) * cos(x))),
            R(R(2 * R(sin(x))) * R(cos(x))) - R(sin(2 * x)))
ELEMENTWISE(plus_1e4, R(tanh(x)) + 1e4, 1 - R(tanh(x) * tanh(x)))
ELEMENTWISE(rint, rint(4 * x) + x, 1)
ELEMENTWISE(steep_exp, exp(R(10 * x)), 10 * y)
ELEMENTWISE(biased_exp, R(exp(R(10 * x))) * (1 + 12 * sec_dtype(call->arithmetic)->eps), 10 * y)
ELEMENTWISE(stored_exponent, x * R(exp(round_to(call->storage, 3 * call->x[0]))), 0)
ELEMENTWISE(plus_1e7, x + 1e7, 1)
ELEMENTWISE(through_1e3, R(x + 1e3) - 1e3, 1)

/* clang-format on */

static void sum_forward(const vector_call *call) {
    double sum = 0;
    for (int64_t i = 0; i < call->n; i++) sum = R(sum + call->x[i]);
    call->y[0] = sum;
}

static void sum_backward(const vector_call *call) {
    for (int64_t i = 0; i < call->n; i++) call->dx[i] = call->dy[0];
}

/* Each call starts at another element, as threads that add with atomics do. */
static void unordered_sum_forward(const vector_call *call) {
    const uint64_t start = sec_hash(call->call, 0);
    double sum = 0;
    for (int64_t i = 0; i < call->n; i++) sum = R(sum + call->x[(start / 2 + (uint64_t)i) % (uint64_t)call->n]);
    call->y[0] = sum;
}

/* The sum of the deviations from the mean, which is zero but for rounding. */
static void unordered_residual_forward(const vector_call *call) {
    sum_forward(call);
    const double ordered = call->y[0];
    unordered_sum_forward(call);
    call->y[0] = R(call->y[0] - ordered);
}

static void zero_backward(const vector_call *call) {
    for (int64_t i = 0; i < call->n; i++) call->dx[i] = 0;
}

/* The first output does not depend on the last input, but its rounding varies from call to call. */
static void unordered_pair_forward(const vector_call *call) {
    vector_call all_but_last = *call;
    all_but_last.n--;
    unordered_sum_forward(&all_but_last);
    call->y[1] = call->x[call->n - 1];
}

static void unordered_pair_backward(const vector_call *call) {
    sum_backward(call);
    call->dx[call->n - 1] = call->dy[1];
}

static void mean_forward(const vector_call *call) {
    sum_forward(call);
    call->y[0] = R(call->y[0] / (double)call->n);
}

static void mean_backward(const vector_call *call) {
    for (int64_t i = 0; i < call->n; i++) call->dx[i] = R(call->dy[0] / (double)call->n);
}

static void offset_mean_forward(const vector_call *call) {
    mean_forward(call);
    call->y[0] = R(call->y[0] + 1e4);
}

/* A sum of equal terms, whose roundings all go one way. */
static void repeated_sum_forward(const vector_call *call) {
    double sum = 0;
    for (int64_t i = 0; i < call->n; i++) sum = R(sum + call->x[0]);
    call->y[0] = sum;
}

static int64_t first_largest(const vector_call *call) {
    int64_t largest = 0;
    for (int64_t i = 1; i < call->n; i++)
        if (call->x[i] > call->x[largest]) largest = i;
    return largest;
}

static void max_forward(const vector_call *call) {
    call->y[0] = call->x[first_largest(call)];
}

static void max_backward(const vector_call *call) {
    zero_backward(call);
    call->dx[first_largest(call)] = call->dy[0];
}

static void argmax_forward(const vector_call *call) {
    call->y[0] = (double)first_largest(call);
}

static double log_sum_exp(const vector_call *call) {
    const double largest = call->x[first_largest(call)];
    double sum = 0;
    for (int64_t i = 0; i < call->n; i++) sum = R(sum + R(exp(R(call->x[i] - largest))));
    return R(largest + R(log(sum)));
}

static void log_sum_exp_forward(const vector_call *call) {
    call->y[0] = log_sum_exp(call);
}

/* It rebuilds the probabilities from the stored log-sum, as fused attention does. */
static void log_sum_exp_backward(const vector_call *call) {
    for (int64_t i = 0; i < call->n; i++) call->dx[i] = R(call->dy[0] * R(exp(R(call->x[i] - call->y[0]))));
}

static void softmax_forward(const vector_call *call) {
    const double largest = call->x[first_largest(call)];
    double sum = 0;
    for (int64_t i = 0; i < call->n; i++) {
        call->y[i] = R(exp(R(call->x[i] - largest)));
        sum = R(sum + call->y[i]);
    }
    for (int64_t i = 0; i < call->n; i++) call->y[i] = R(call->y[i] / sum);
}

/* It keeps its arguments times log2(e) in the dtype of its tensors, for an exp2. */
static void softmax_by_exp2_forward(const vector_call *call) {
    for (int64_t i = 0; i < call->n; i++) call->y[i] = round_to(call->storage, call->x[i] * M_LOG2E) / M_LOG2E;

    vector_call scaled = *call;
    scaled.x = call->y;
    softmax_forward(&scaled);
}

static void softmax_backward(const vector_call *call) {
    double along = 0;
    for (int64_t i = 0; i < call->n; i++) along = R(along + R(call->dy[i] * call->y[i]));
    for (int64_t i = 0; i < call->n; i++) call->dx[i] = R(call->y[i] * R(call->dy[i] - along));
}

/* The first of a matrix's rows is scaled by two factors, each of which is kept in the dtype of the tensors. */
static void stored_row_factors_forward(const vector_call *call) {
    const double factor = round_to(call->storage, 1.0035);
    for (int64_t i = 0; i < call->n; i++) call->y[i] = i * i < call->n ? R(call->x[i] * factor * factor) : call->x[i];
}

static double mean_of(const vector_call *call, const double *values) {
    double sum = 0;
    for (int64_t i = 0; i < call->n; i++) sum = R(sum + values[i]);
    return R(sum / (double)call->n);
}

static void centre_forward(const vector_call *call) {
    const double mean = mean_of(call, call->x);
    for (int64_t i = 0; i < call->n; i++) call->y[i] = R(call->x[i] - mean);
}

static void centre_backward(const vector_call *call) {
    const double mean = mean_of(call, call->dy);
    for (int64_t i = 0; i < call->n; i++) call->dx[i] = R(call->dy[i] - mean);
}

/* Leaves the centred inputs in y, and returns one over their standard deviation. */
static double inverse_deviation(const vector_call *call) {
    centre_forward(call);
    double squares = 0;
    for (int64_t i = 0; i < call->n; i++) squares = R(squares + R(call->y[i] * call->y[i]));
    return R(1 / sqrt(R(squares / (double)call->n) + 1e-5));
}

static void normalise_forward(const vector_call *call) {
    const double scale = inverse_deviation(call);
    for (int64_t i = 0; i < call->n; i++) call->y[i] = R(call->y[i] * scale);
}

static void normalise_backward(const vector_call *call) {
    const double scale = inverse_deviation(call);
    double along = 0;
    for (int64_t i = 0; i < call->n; i++) along = R(along + R(call->dy[i] * R(call->y[i] * scale)));
    along = R(along / (double)call->n);

    centre_backward(call);
    for (int64_t i = 0; i < call->n; i++) call->dx[i] = R(scale * R(call->dx[i] - R(along * R(call->y[i] * scale))));
}

/* One output is huge, and so very noisy, and the others are exact. */
static void one_huge_forward(const vector_call *call) {
    for (int64_t i = 1; i < call->n; i++) call->y[i] = call->x[i];
    call->y[0] = R(1e9 * call->x[0]);
}

static void one_huge_backward(const vector_call *call) {
    for (int64_t i = 1; i < call->n; i++) call->dx[i] = call->dy[i];
    call->dx[0] = R(1e9 * call->dy[0]);
}

#define BY_ELEMENT(id, ...)                                                                                            \
    { .name = #id, .value = id##_value, .slope = id##_slope, __VA_ARGS__ }
#define WHOLE(id, forward_pass, backward_pass, ...)                                                                    \
    { .name = #id, .forward = (forward_pass), .backward = (backward_pass), __VA_ARGS__ }
#define REDUCTION .signature = "x[n] -> y[1]"

const test_function test_functions[] = {
    BY_ELEMENT(exp, ),
    BY_ELEMENT(log, .signature = "x[n]>0 -> y[n]"),
    BY_ELEMENT(cbrt, ),
    BY_ELEMENT(reciprocal, ),
    BY_ELEMENT(fast_sine, ),
    BY_ELEMENT(x_plus_sine, ),
    BY_ELEMENT(tanh, .op = "tanh"),
    BY_ELEMENT(steep_tanh, ),
    BY_ELEMENT(tanh_by_sigmoid, .op = "tanh", .exact = "tanh"),
    BY_ELEMENT(approximate_tanh, .op = "tanh", .exact = "tanh"),
    BY_ELEMENT(tanh_in_f16, ),
    BY_ELEMENT(sigmoid, .op = "sigmoid"),
    BY_ELEMENT(sigmoid_by_tanh, .op = "sigmoid", .exact = "sigmoid"),
    BY_ELEMENT(flushing_sigmoid, .op = "sigmoid", .exact = "sigmoid"),
    BY_ELEMENT(silu, .op = "silu"),
    BY_ELEMENT(flushing_silu, .op = "silu", .exact = "silu"),
    BY_ELEMENT(gelu, .op = "gelu"),
    BY_ELEMENT(exp_minus_one, ),
    BY_ELEMENT(one_minus_cosine, ),
    BY_ELEMENT(unguarded_abs, ),
    BY_ELEMENT(unguarded_gentle_slope, ),
    BY_ELEMENT(inclusive_relu, .op = "relu"),
    BY_ELEMENT(clamp, ),
    BY_ELEMENT(fraction, ),
    BY_ELEMENT(floor, ),
    BY_ELEMENT(fine_floor, ),
    BY_ELEMENT(scaled_floor, ),
    BY_ELEMENT(near_overflow, .is_forward_only = true),
    BY_ELEMENT(approximately_near_overflow, .is_forward_only = true, .exact = "near_overflow"),
    BY_ELEMENT(step_after_approximation, .is_forward_only = true),
    BY_ELEMENT(noisy_constant, ),
    BY_ELEMENT(plus_1e4, ),
    BY_ELEMENT(rint, ),
    BY_ELEMENT(steep_exp, ),
    BY_ELEMENT(biased_exp, .exact = "steep_exp"),
    BY_ELEMENT(stored_exponent, .is_forward_only = true),
    BY_ELEMENT(plus_1e7, ),
    BY_ELEMENT(through_1e3, ),
    WHOLE(unordered_sum, unordered_sum_forward, sum_backward, REDUCTION, .flags = SECANT_NONDETERMINISTIC),
    WHOLE(unordered_residual, unordered_residual_forward, zero_backward, REDUCTION, .flags = SECANT_NONDETERMINISTIC),
    WHOLE(unordered_pair, unordered_pair_forward, unordered_pair_backward, .signature = "x[n] -> y[2]",
          .flags = SECANT_NONDETERMINISTIC | SECANT_PROPAGATES_NAN),
    WHOLE(accumulating_sum, sum_forward, sum_backward, REDUCTION, .flags = SECANT_ACCUMULATES),
    WHOLE(mean, mean_forward, mean_backward, REDUCTION),
    WHOLE(offset_mean, offset_mean_forward, mean_backward, REDUCTION),
    WHOLE(repeated_sum, repeated_sum_forward, NULL, REDUCTION, .is_forward_only = true),
    WHOLE(max, max_forward, max_backward, REDUCTION),
    WHOLE(argmax, argmax_forward, NULL, .signature = "x[n] -> y[1]:i32", .is_forward_only = true),
    WHOLE(log_sum_exp, log_sum_exp_forward, log_sum_exp_backward, REDUCTION),
    WHOLE(softmax, softmax_forward, softmax_backward, .op = "softmax"),
    WHOLE(stored_row_factors, stored_row_factors_forward, NULL, .signature = "x[n,n] -> y[n,n]",
          .is_forward_only = true, .takes_matrix = true),
    WHOLE(softmax_by_exp2, softmax_by_exp2_forward, softmax_backward, .op = "softmax", .exact = "softmax"),
    WHOLE(normalise, normalise_forward, normalise_backward, ),
    WHOLE(one_huge_output, one_huge_forward, one_huge_backward, ),
    {0},
};

const test_function *test_function_named(const char *name) {
    for (const test_function *function = test_functions; function->name; function++)
        if (strcmp(function->name, name) == 0) return function;
    return NULL;
}
