/* SwiGLU and GeGLU: y = activation(gate) up. */
#include "any_dtype.h"

typedef enum {
    /* Correct */
    swiglu_fused,
    swiglu_in_two_steps, /* stores the activation in the dtype, as eager code does */
    geglu_fused,

    /* Faulty */
    swiglu_gates_the_other,   /* applies the activation to up */
    swiglu_overflows,         /* takes the sigmoid as exp(x) / (1 + exp(x)) */
    geglu_slope_lacks_a_term, /* the slope is P(x), without x P'(x) */
    geglu_dup_ungated         /* dup is dy gate */
} gated_variant;

/* The activation is x P(x). */
typedef struct {
    float p;
    float dp;
} gate_factor;

static gate_factor factor_at(const secant_call *call, float x) {
    if (variant_of(call) == swiglu_overflows) {
        const float p = expf(x) / (1 + expf(x));
        return (gate_factor){p, p * (1 - p)};
    }
    if (call->attributes == 0) return (gate_factor){sigmoid(x), sigmoid(x) * (1 - sigmoid(x))};
    if (secant_attr(call, "approximate") == 0)
        return (gate_factor){(1 + erff(x * 0.70710678F)) / 2, expf(-x * x / 2) * 0.39894228F};

    const float t = tanhf(0.79788456F * (x + 0.044715F * x * x * x));
    return (gate_factor){(1 + t) / 2, (1 - t * t) / 2 * 0.79788456F * (1 + 3 * 0.044715F * x * x)};
}

static int forward(const secant_call *call) {
    const gated_variant variant = variant_of(call);
    const secant_tensor *gate = &call->in[variant == swiglu_gates_the_other];
    const secant_tensor *up = &call->in[variant != swiglu_gates_the_other];
    const secant_tensor *y = &call->out[0];

    for (int64_t i = 0; i < secant_count(y); i++) {
        const float activation = load(gate, i) * factor_at(call, load(gate, i)).p;
        store(y, i, activation);
        store(y, i, (variant == swiglu_in_two_steps ? load(y, i) : activation) * load(up, i));
    }
    return 0;
}

static int backward(const secant_call *call) {
    const gated_variant variant = variant_of(call);
    for (int64_t i = 0; i < secant_count(&call->out[0]); i++) {
        const float x = load(&call->in[0], i);
        const float dy = load(&call->dout[0], i);
        const gate_factor factor = factor_at(call, x);
        const float slope = variant == geglu_slope_lacks_a_term ? factor.p : factor.p + x * factor.dp;

        store(&call->din[0], i, dy * load(&call->in[1], i) * slope);
        store(&call->din[1], i, dy * x * (variant == geglu_dup_ungated ? 1 : factor.p));
    }
    return 0;
}

#define SWIGLU .op = "swiglu", .forward = forward, .backward = backward
#define GEGLU .op = "geglu", .attributes = "*", .forward = forward, .backward = backward

/* clang-format off */
SECANT_KERNELS(
    CORRECT(swiglu_fused, SWIGLU),
    CORRECT(swiglu_in_two_steps, SWIGLU),
    CORRECT(geglu_fused, GEGLU),
    FAULTY(swiglu_gates_the_other, "y", "unknown", SWIGLU),
    FAULTY(swiglu_overflows, "y", "nonfinite", SWIGLU),
    FAULTY(geglu_slope_lacks_a_term, "gate", "unknown", GEGLU),
    FAULTY(geglu_dup_ungated, "up", "unknown", GEGLU))
/* clang-format on */
