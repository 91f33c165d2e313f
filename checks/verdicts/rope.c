/* Rotary position embedding of T rows, which follow `past` earlier ones. Element e pairs with element e + E. The angle
 * is rounded to f32 before its sine is taken, and a reference in float64 does not show that. */
#include "../zoo/zoo.h"

typedef enum {
    /* Correct */
    rope_plain,

    /* Faulty */
    rope_pairs_neighbours /* pairs element 2e with 2e + 1, at every position */
} rope_variant;

enum { BASE = 10000 };

static int forward(const secant_call *call) {
    const int64_t T = call->in[0].shape[0];
    const int64_t E = call->in[0].shape[1] / 2;
    const float past = (float)secant_attr(call, "past");
    const bool pairs_neighbours = variant_of(call) == rope_pairs_neighbours;

    for (int64_t t = 0; t < T; t++) {
        const float *x = (const float *)call->in[0].data + t * 2 * E;
        float *y = (float *)call->out[0].data + t * 2 * E;

        for (int64_t e = 0; e < E; e++) {
            const float frequency = 1 / pow((float)BASE, (float)e / (float)E);
            const float angle = (past + (float)t) * frequency;
            const int64_t first = pairs_neighbours ? 2 * e : e;
            const int64_t second = pairs_neighbours ? first + 1 : first + E;
            y[first] = x[first] * cos(angle) - x[second] * sin(angle);
            y[second] = x[first] * sin(angle) + x[second] * cos(angle);
        }
    }
    return 0;
}

static int reference(const secant_call *call) {
    const int64_t T = call->in[0].shape[0];
    const int64_t E = call->in[0].shape[1] / 2;
    const double past = secant_attr(call, "past");

    for (int64_t t = 0; t < T; t++) {
        const double *x = (const double *)call->in[0].data + t * 2 * E;
        double *y = (double *)call->out[0].data + t * 2 * E;

        for (int64_t e = 0; e < E; e++) {
            const double angle = (past + (double)t) / pow((double)BASE, (double)e / (double)E);
            y[e] = x[e] * cos(angle) - x[e + E] * sin(angle);
            y[e + E] = x[e] * sin(angle) + x[e + E] * cos(angle);
        }
    }
    return 0;
}

#define ROPE .signature = "x[t,2*e] -> y[t,2*e]; past=0|1000", .forward = forward, .reference = reference

SECANT_KERNELS(VARIANT(rope_plain, ROPE), VARIANT(rope_pairs_neighbours, ROPE))
