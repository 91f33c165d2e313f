/* The library's interface, through the shared library. */
#include <math.h>
#include <secant/secant.h>

static secant_result result;
#define TAP_MESSAGE result.message
#include "tests/tap.h"

/* y = x^2 */
static int forward(const secant_call *call) {
    const int64_t count = secant_count(&call->in[0]);
    const double *x = call->in[0].data;
    double *y = call->out[0].data;

    for (int64_t i = 0; i < count; i++) y[i] = x[i] * x[i];
    return 0;
}

/* dx = 2 x dy, but with the wrong sign just above 1200, where no sweep goes. */
static int backward(const secant_call *call) {
    const int64_t count = secant_count(&call->in[0]);
    const double *x = call->in[0].data;
    const double *dy = call->dout[0].data;
    double *dx = call->din[0].data;

    for (int64_t i = 0; i < count; i++) {
        const bool is_faulty = x[i] > 1200 && x[i] < 1201;
        dx[i] = (is_faulty ? -2 : 2) * x[i] * dy[i];
    }
    return 0;
}

static const secant_kernel square = {
    .signature = "x[n,d] -> y[n,d]",
    .dtype = SECANT_F64,
    .forward = forward,
    .backward = backward,
};

static void test_scan(void) {
    float x[2][3] = {{0, -INFINITY, 5}, {-2, 1, 3}};
    const secant_tensor transposed = {.data = x, .dtype = SECANT_F32, .rank = 2, .shape = {3, 2}, .stride = {1, 3}};
    secant_scan_result found;

    int verdict = secant_scan(&transposed, 0, &found);
    OK(verdict == SECANT_FAIL && found.neginf == 1 && found.index[0] == 1 && found.min == -2,
       "a scan finds -Inf in a strided tensor");
    OK(secant_scan(&transposed, SECANT_ALLOW_NEGINF, NULL) == SECANT_PASS, "unless that is allowed");

    x[1][2] = NAN;
    verdict = secant_scan(&transposed, SECANT_ALLOW_NEGINF, &found);
    OK(verdict == SECANT_FAIL && found.nan == 1 && found.index[0] == 2 && found.index[1] == 1, "a NaN never is");
}

static void test_generated_inputs(void) {
    const secant_options options = {.shape = "n=2"};
    const int verdict = secant_check(&square, &options, &result);
    OK(verdict == SECANT_PASS && result.resolution < 1e-8 && result.cases > 20,
       "a right kernel passes, with its resolution");
}

static void test_the_callers_inputs(void) {
    float x[3][2] = {{1, 2}, {3, 4}, {1200.5F, 6}};
    const secant_tensor transposed = {.data = x, .dtype = SECANT_F32, .rank = 2, .shape = {2, 3}, .stride = {1, 2}};
    secant_options options = {.inputs = &transposed, .input_count = 1};

    int verdict = secant_check(&square, &options, &result);
    const bool is_located = result.rank == 2 && result.index[0] == 0 && result.index[1] == 2;
    OK(verdict == SECANT_FAIL && strcmp(result.tensor, "x") == 0 && is_located,
       "the caller's own strided inputs show a fault, at its element");

    options.shape = "n=3";
    verdict = secant_check(&square, &options, &result);
    OK(verdict == SECANT_ERROR && strstr(result.message, "n is 2"), "a shape that contradicts them is an error");
}

static void test_a_kernel_with_only_a_forward_pass(void) {
    secant_kernel kernel = square;
    kernel.backward = NULL;
    OK(secant_check(&kernel, NULL, NULL) == SECANT_INCONCLUSIVE, "nothing to judge by is not a pass");

    /* As if the caller had been compiled against a result that ends before `cases`. */
    memset(&result, 'x', sizeof result);
    secant_check_sized(&kernel, sizeof kernel, NULL, 0, &result, offsetof(secant_result, cases));
    OK(result.verdict == SECANT_INCONCLUSIVE && result.tensor[0] == 'x', "a caller's smaller struct is not overrun");
}

int main(void) {
    test_scan();
    test_generated_inputs();
    test_the_callers_inputs();
    test_a_kernel_with_only_a_forward_pass();
    return tap_done();
}
