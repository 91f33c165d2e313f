/* Rotary embedding of x[T,H,2E] at positions[T]. */
#include "any_dtype.h"

typedef enum {
    /* Correct */
    rope_powers,          /* each frequency is a power, as in most libraries */
    rope_running_product, /* each angle is the last one times a ratio */
    rope_short_table,     /* angles in double, for positions in i64 below 4096 */

    /* Faulty */
    rope_always_interleaved,  /* ignores the attribute */
    rope_position_in_16_bits, /* a position wraps at 32768 */
    rope_fixed_theta,         /* ignores the attribute */
    rope_backward_same_way    /* backward turns forward */
} rope_variant;

static float angle_of(const secant_call *call, int64_t t, int64_t pair, float previous) {
    const rope_variant variant = variant_of(call);
    const float E = (float)secant_dim(call, "e");
    const float theta = variant == rope_fixed_theta ? 10000 : (float)secant_attr(call, "theta");
    const int64_t position = (int64_t)secant_get(&call->in[1], t);

    if (variant == rope_position_in_16_bits) return (float)(int16_t)position / powf(theta, (float)pair / E);
    if (variant == rope_running_product && pair > 0) return previous * powf(theta, -1 / E);
    return (float)position * (1 / powf(theta, (float)pair / E));
}

static void rotate(const secant_call *call, const secant_tensor *to, const secant_tensor *from, float direction) {
    const rope_variant variant = variant_of(call);
    const int64_t H = secant_dim(call, "h");
    const int64_t E = secant_dim(call, "e");
    const bool interleaved = variant == rope_always_interleaved || secant_attr(call, "interleaved") != 0;

    for (int64_t t = 0; t < from->shape[0]; t++) {
        float angle = 0;
        for (int64_t pair = 0; pair < E; pair++) {
            angle = angle_of(call, t, pair, angle);
            const double exact =
                secant_get(&call->in[1], t) * pow(secant_attr(call, "theta"), -(double)pair / (double)E);
            const float cosine = variant == rope_short_table ? (float)cos(exact) : cosf(angle);
            const float sine = direction * (variant == rope_short_table ? (float)sin(exact) : sinf(angle));

            for (int64_t head = t * H; head < (t + 1) * H; head++) {
                const int64_t a = head * 2 * E + (interleaved ? 2 * pair : pair);
                const int64_t b = interleaved ? a + 1 : a + E;
                store(to, a, load(from, a) * cosine - load(from, b) * sine);
                store(to, b, load(from, a) * sine + load(from, b) * cosine);
            }
        }
    }
}

static int forward(const secant_call *call) {
    rotate(call, &call->out[0], &call->in[0], 1);
    return 0;
}

static int backward(const secant_call *call) {
    rotate(call, &call->din[0], &call->dout[0], variant_of(call) == rope_backward_same_way ? 1 : -1);
    return 0;
}

#define ROPE .op = "rope", .attributes = "*", .forward = forward, .backward = backward
#define SHORT .signature = "x[t,h,2*e], positions[t]:i64>=0<4096 -> y[t,h,2*e]"

/* clang-format off */
SECANT_KERNELS(
    CORRECT(rope_powers, ROPE),
    CORRECT(rope_running_product, ROPE, .limits = "e<=128"),
    CORRECT(rope_short_table, ROPE, SHORT),
    FAULTY(rope_always_interleaved, "y", "formula", ROPE),
    FAULTY(rope_position_in_16_bits, "y", "unknown|tail", ROPE),
    FAULTY(rope_fixed_theta, "y", "formula", ROPE),
    FAULTY(rope_backward_same_way, "x", "unknown", ROPE))
/* clang-format on */
