/* Mistakes in gelu, silu, sigmoid, tanh and relu. */
#include "ops/mistakes/mistake.h"

#include <math.h>

enum {
    TANH_FORM = 1,
    ERF_FORM,
    SIGMOID_FORM,
    OTHER_CUBIC,
    NO_ROOT_OF_TWO,
    OTHER_BETA,
    HARD_FORM,
    LEAKY,
    CAPPED,
    NO_SECOND_TERM,
    NO_FIRST_TERM,
    CUBIC_NOT_DIFFERENTIATED,
    SLOPE_OF_X,
    SLOPE_TWICE_APPLIED,
    SLOPE_OF_SIGMOID,
    MASK_OF_UPSTREAM,
    NO_MASK,
    NO_UPSTREAM
};

static const double GELU_CUBIC = 0.044715;
static const double GELU_SIGMOID_FACTOR = 1.702;

typedef struct {
    double value;
    double slope;
} value_and_slope;

static double sigmoid(double x) {
    return 1 / (1 + exp(-x));
}

/* Returns sigmoid(factor x). */
static value_and_slope scaled_sigmoid(double x, double factor) {
    const double p = sigmoid(factor * x);
    return (value_and_slope){.value = p, .slope = factor * p * (1 - p)};
}

/* Returns x / 6 + 1/2, clamped to [0, 1]. */
static value_and_slope hard_sigmoid(double x) {
    return (value_and_slope){.value = fmin(fmax(x / 6 + 0.5, 0), 1), .slope = fabs(x) < 3 ? 1.0 / 6 : 0};
}

/* Returns x P(x), for a gate P. */
static value_and_slope gated(const secant_call *call, double x, value_and_slope gate) {
    const double first_term = sec_makes(call, NO_FIRST_TERM) ? 0 : gate.value;
    const double second_term = sec_makes(call, NO_SECOND_TERM) ? 0 : x * gate.slope;
    return (value_and_slope){.value = x * gate.value, .slope = first_term + second_term};
}

static value_and_slope erf_gate(const secant_call *call, double x) {
    const double factor = sec_makes(call, NO_ROOT_OF_TWO) ? 1 : M_SQRT1_2;
    const double z = factor * x;
    return (value_and_slope){.value = erfc(-z) / 2, .slope = factor * exp(-z * z) / sqrt(M_PI)};
}

static value_and_slope tanh_gate(const secant_call *call, double x) {
    const double cubic = sec_value_if(call, OTHER_CUBIC, GELU_CUBIC);
    const double inner_slope = sec_makes(call, CUBIC_NOT_DIFFERENTIATED) ? 1 : 1 + 3 * cubic * x * x;

    value_and_slope gate = scaled_sigmoid(x + cubic * x * x * x, 2 * sqrt(2 / M_PI));
    gate.slope *= inner_slope;
    return gate;
}

static value_and_slope gelu_at(const secant_call *call, double x) {
    switch (sec_choice_of(call)->mistake->id) {
    case SIGMOID_FORM: return gated(call, x, scaled_sigmoid(x, GELU_SIGMOID_FACTOR));
    case TANH_FORM:
    case OTHER_CUBIC: return gated(call, x, tanh_gate(call, x));
    case ERF_FORM:
    case NO_ROOT_OF_TWO: return gated(call, x, erf_gate(call, x));
    default: return gated(call, x, secant_attr(call, "approximate") != 0 ? tanh_gate(call, x) : erf_gate(call, x));
    }
}

static value_and_slope sigmoid_at(const secant_call *call, double x) {
    if (sec_makes(call, HARD_FORM)) return hard_sigmoid(x);

    value_and_slope y = scaled_sigmoid(x, sec_value_if(call, OTHER_BETA, 1));
    if (sec_makes(call, SLOPE_OF_X)) y.slope = x * (1 - x);
    if (sec_makes(call, SLOPE_TWICE_APPLIED)) y.slope = scaled_sigmoid(y.value, 1).slope;
    return y;
}

static value_and_slope silu_at(const secant_call *call, double x) {
    return gated(call, x, sigmoid_at(call, x));
}

static value_and_slope tanh_at(const secant_call *call, double x) {
    const double y = tanh(x);
    switch (sec_choice_of(call)->mistake->id) {
    case HARD_FORM: return (value_and_slope){.value = fmin(fmax(x, -1), 1), .slope = fabs(x) < 1 ? 1 : 0};
    case SLOPE_OF_X: return (value_and_slope){.value = y, .slope = 1 - x * x};
    case SLOPE_TWICE_APPLIED: return (value_and_slope){.value = y, .slope = 1 - pow(tanh(y), 2)};
    case SLOPE_OF_SIGMOID: return (value_and_slope){.value = y, .slope = y * (1 - y)};
    default: return (value_and_slope){.value = y, .slope = 1 - y * y};
    }
}

static value_and_slope relu_at(const secant_call *call, double x) {
    if (sec_makes(call, CAPPED) && x > 6) return (value_and_slope){.value = 6, .slope = 0};

    const double slope = x > 0 ? 1 : sec_value_if(call, LEAKY, 0);
    return (value_and_slope){.value = slope * x, .slope = sec_makes(call, NO_MASK) ? 1 : slope};
}

typedef value_and_slope (*activation)(const secant_call *call, double x);

static int forward(const secant_call *call, activation function) {
    const int64_t count = secant_count(&call->in[0]);
    const double *x = call->in[0].data;
    double *y = call->out[0].data;

    for (int64_t i = 0; i < count; i++) y[i] = function(call, x[i]).value;
    return 0;
}

static int backward(const secant_call *call, activation function) {
    const int64_t count = secant_count(&call->in[0]);
    const double *x = call->in[0].data;
    const double *dy = call->dout[0].data;
    double *dx = call->din[0].data;

    for (int64_t i = 0; i < count; i++) {
        const double argument = sec_makes(call, MASK_OF_UPSTREAM) ? dy[i] : x[i];
        const double upstream = sec_makes(call, NO_UPSTREAM) ? 1 : dy[i];
        dx[i] = upstream * function(call, argument).slope;
    }
    return 0;
}

#define IGNORED_UPSTREAM                                                                                               \
    { NO_UPSTREAM, .description = "backward does not multiply by dy", .is_in_backward = true }

static const sec_mistake gelu_mistakes[] = {
    {TANH_FORM, .description = "it takes the tanh form, which is the attribute approximate=1, in place of erf"},
    {ERF_FORM, .description = "it takes the erf form, which is the attribute approximate=0, in place of tanh"},
    {SIGMOID_FORM, .description = "it takes the form x sigmoid(1.702 x)"},
    {NO_ROOT_OF_TWO, .description = "it takes erf(x), in place of erf(x / sqrt 2)"},
    {OTHER_CUBIC, .description = "it takes the tanh form, with 0.044715 replaced by", .usual_value = 0.044715,
     .if_zero = "it takes the tanh form, and the factor of x^3 is zero"},
    {NO_SECOND_TERM, .description = "backward leaves out the term x P'(x)", .is_in_backward = true},
    {NO_FIRST_TERM, .description = "backward leaves out the term P(x)", .is_in_backward = true},
    {CUBIC_NOT_DIFFERENTIATED, .description = "backward leaves out the slope of the cubic term",
     .is_in_backward = true},
    IGNORED_UPSTREAM,
    {0},
};

static const sec_mistake silu_mistakes[] = {
    {OTHER_BETA, .description = "it takes x sigmoid(beta x), with a beta of", .usual_value = 1},
    {HARD_FORM, .description = "it takes the hard swish"},
    {NO_SECOND_TERM, .description = "backward leaves out the term x s (1 - s), where s is sigmoid(x)",
     .is_in_backward = true},
    {NO_FIRST_TERM, .description = "backward leaves out the term sigmoid(x)", .is_in_backward = true},
    IGNORED_UPSTREAM,
    {0},
};

static const sec_mistake sigmoid_mistakes[] = {
    {OTHER_BETA, .description = "x is multiplied by", .usual_value = 1},
    {HARD_FORM, .description = "it takes the hard sigmoid"},
    {SLOPE_OF_X, .description = "backward takes x (1 - x), in place of y (1 - y)", .is_in_backward = true},
    {SLOPE_TWICE_APPLIED, .description = "backward takes the slope at y, in place of that at x",
     .is_in_backward = true},
    IGNORED_UPSTREAM,
    {0},
};

static const sec_mistake tanh_mistakes[] = {
    {HARD_FORM, .description = "x is clamped to [-1, 1]"},
    {SLOPE_OF_X, .description = "backward takes 1 - x^2, in place of 1 - y^2", .is_in_backward = true},
    {SLOPE_TWICE_APPLIED, .description = "backward takes the slope at y, in place of that at x",
     .is_in_backward = true},
    {SLOPE_OF_SIGMOID, .description = "backward takes y (1 - y), in place of 1 - y^2", .is_in_backward = true},
    IGNORED_UPSTREAM,
    {0},
};

static const sec_mistake relu_mistakes[] = {
    {LEAKY, .description = "the slope below zero is", .usual_value = 0.01},
    {CAPPED, .description = "the result is capped at 6"},
    {NO_MASK, .description = "backward passes dy on where x is negative too", .is_in_backward = true},
    {MASK_OF_UPSTREAM, .description = "backward tests the sign of dy, in place of that of x", .is_in_backward = true},
    IGNORED_UPSTREAM,
    {0},
};

/* clang-format off */
#define ACTIVATION(name) \
    static int name##_forward(const secant_call *call) { return forward(call, name##_at); } \
    static int name##_backward(const secant_call *call) { return backward(call, name##_at); } \
    const sec_mistaken_op sec_mistaken_##name = { \
        .op = #name, .forward = name##_forward, .backward = name##_backward, .mistakes = name##_mistakes}
/* clang-format on */

ACTIVATION(gelu);
ACTIVATION(silu);
ACTIVATION(sigmoid);
ACTIVATION(tanh);
ACTIVATION(relu);
