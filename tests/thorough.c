/* A fault that needs rows as long as a language model's vocabulary, which a quick check stops short of. */
#include <math.h>
#include <secant/secant.h>

static secant_result result;
#define TAP_MESSAGE result.message
#include "tests/tap.h"

enum {
    TILE = 16384, /* elements of a row that backward sums at a time, as a GPU kernel does to fit in shared memory */
    SEEDS = 2
};

/* y = softmax(x), for each row of x[n,d] */
static int forward(const secant_call *call) {
    const int64_t rows = call->in[0].shape[0];
    const int64_t width = call->in[0].shape[1];

    for (int64_t row = 0; row < rows; row++) {
        const float *x = (const float *)call->in[0].data + row * width;
        float *y = (float *)call->out[0].data + row * width;

        float largest = x[0];
        for (int64_t i = 1; i < width; i++) largest = fmaxf(largest, x[i]);

        double sum = 0;
        for (int64_t i = 0; i < width; i++) {
            y[i] = expf(x[i] - largest);
            sum += y[i];
        }
        for (int64_t i = 0; i < width; i++) y[i] = (float)(y[i] / sum);
    }
    return 0;
}

/* Returns the dot product of two rows, tile by tile. The fault is to write `=` for `+=`, which keeps only the last. */
static double tiled_dot(const float *a, const float *b, int64_t width, bool is_faulty) {
    double total = 0;
    for (int64_t first = 0; first < width; first += TILE) {
        const int64_t end = first + TILE < width ? first + TILE : width;
        double partial = 0;
        for (int64_t i = first; i < end; i++) partial += (double)a[i] * b[i];

        total = is_faulty ? partial : total + partial;
    }
    return total;
}

/* dx = y (dy - y . dy) */
static int backward(const secant_call *call) {
    const bool is_faulty = *(const bool *)call->user;
    const int64_t rows = call->in[0].shape[0];
    const int64_t width = call->in[0].shape[1];

    for (int64_t row = 0; row < rows; row++) {
        const float *y = (const float *)call->out[0].data + row * width;
        const float *dy = (const float *)call->dout[0].data + row * width;
        float *dx = (float *)call->din[0].data + row * width;

        const double dot = tiled_dot(y, dy, width, is_faulty);
        for (int64_t i = 0; i < width; i++) dx[i] = (float)(y[i] * (dy[i] - dot));
    }
    return 0;
}

static int check_softmax(bool is_faulty, const secant_options *options) {
    const secant_kernel kernel = {
        .op = "softmax",
        .dtype = SECANT_F32,
        .forward = forward,
        .backward = backward,
        .user = &is_faulty,
    };
    return secant_check(&kernel, options, &result);
}

static void test_seed(int seed) {
    const secant_options quick = {.seed = (uint64_t)seed, .quick = true};
    const secant_options by_default = {.seed = (uint64_t)seed};
    const secant_options thorough = {.seed = (uint64_t)seed, .thorough = true, .quick = true};

    OK(check_softmax(false, &by_default) == SECANT_PASS, "seed %d: the correct kernel passes by default", seed);
    OK(check_softmax(false, &thorough) == SECANT_PASS, "seed %d: and passes a thorough check", seed);
    OK(check_softmax(true, &quick) == SECANT_PASS, "seed %d: the faulty kernel passes a quick check", seed);
    OK(check_softmax(true, &by_default) == SECANT_FAIL, "seed %d: but fails by default", seed);

    const int verdict = check_softmax(true, &thorough);
    OK(verdict == SECANT_FAIL && result.position == 0 && result.is_gradient,
       "seed %d: and fails a thorough check, in the gradient of x", seed);
}

int main(void) {
    for (int seed = 1; seed <= SEEDS; seed++) test_seed(seed);
    return tap_done();
}
