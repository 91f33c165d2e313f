/* Rotary position embedding, for T tokens with H heads of size 2E. Pair i of a head is turned by the angle
 *
 *     position theta^(-i/E)
 *
 * The pairs are elements i and E+i, as in GPT-NeoX. If `interleaved` is set they are 2i and 2i+1, as in GPT-J. */
#include "ops/reference/helpers.h"

/* secant new: begin copy */
/* Turns each pair of `from` by its angle, times `direction`. */
static void rotate(const secant_call *call, real *to, const real *from, real direction) {
    const int64_t T = call->in[0].shape[0];
    const int64_t H = call->in[0].shape[1];
    const int64_t E = call->in[0].shape[2] / 2;
    const int32_t *positions = call->in[1].data; /* [T] */
    const bool interleaved = secant_attr(call, "interleaved") != 0;
    const real log_theta = log((real)secant_attr(call, "theta"));

    for (int64_t i = 0; i < E; i++) {
        const real frequency = exp(may_round_exponent(-log_theta * (real)i / (real)E));

        for (int64_t t = 0; t < T; t++) {
            const real angle = may_round_exponent((real)positions[t] * frequency);
            const real cosine = may_round_near_one(cos(angle));
            const real sine = direction * may_round_near_one(sin(angle));

            for (int64_t h = 0; h < H; h++) {
                const int64_t first = (t * H + h) * 2 * E + (interleaved ? 2 * i : i);
                const int64_t second = first + (interleaved ? 1 : E);
                to[first] = from[first] * cosine - from[second] * sine;
                to[second] = from[second] * cosine + from[first] * sine;
            }
        }
    }
}

static int forward(const secant_call *call) {
    rotate(call, call->out[0].data, call->in[0].data, 1);
    return 0;
}

/* dx is dy, turned back. */
static int backward(const secant_call *call) {
    rotate(call, call->din[0].data, call->dout[0].data, -1);
    return 0;
}

/* secant new: end copy */

OP(rope, "x[t,h,2*e], positions[t]:i32>=0<131072 -> y[t,h,2*e]; interleaved=0|1, theta=10000|500000",
   .forward = forward, .backward = backward);
