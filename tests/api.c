/* The library's interface, through the shared library. */
#include <math.h>
#include <secant/secant.h>

static secant_result result;
#define TAP_MESSAGE result.message
#include "tests/tap.h"

static int forward(const secant_call *c) {
    const double *x = c->in[0].data;
    for (int64_t i = 0; i < secant_count(c->in); i++) ((double *)c->out[0].data)[i] = x[i] * x[i];
    return 0;
}

/* Wrong only just above 1200, where no sweep goes. */
static int backward(const secant_call *c) {
    const double *x = c->in[0].data, *dy = c->dout[0].data;
    for (int64_t i = 0; i < secant_count(c->in); i++)
        ((double *)c->din[0].data)[i] = (x[i] > 1200 && x[i] < 1201 ? -2 : 2) * x[i] * dy[i];
    return 0;
}

static void test_scan(void) {
    float x[2][3] = {{0, -INFINITY, 5}, {-2, 1, 3}};
    const secant_tensor transposed = {x, SECANT_F32, 2, {3, 2}, {1, 3}};
    secant_scan_result found;
    OK(secant_scan(&transposed, 0, &found) == SECANT_FAIL && found.neginf == 1 && found.index[0] == 1 &&
           found.min == -2,
       "a scan finds -Inf in a strided tensor");
    OK(secant_scan(&transposed, SECANT_ALLOW_NEGINF, NULL) == SECANT_PASS, "unless that is allowed");
    x[1][2] = NAN;
    OK(secant_scan(&transposed, SECANT_ALLOW_NEGINF, &found) == SECANT_FAIL && found.nan == 1 && found.index[0] == 2 &&
           found.index[1] == 1,
       "a NaN never is");
}

int main(void) {
    test_scan();
    secant_kernel kernel = {
        .signature = "x[n,d] -> y[n,d]", .dtype = SECANT_F64, .forward = forward, .backward = backward};
    float x[3][2] = {{1, 2}, {3, 4}, {1200.5F, 6}};
    secant_tensor transposed = {x, SECANT_F32, 2, {2, 3}, {1, 2}};
    secant_options options = {.shape = "n=2"};
    OK(secant_check(&kernel, &options, &result) == SECANT_PASS && result.resolution < 1e-8 && result.cases > 20,
       "a right kernel passes, with its resolution");
    options = (secant_options){.inputs = &transposed, .input_count = 1};
    OK(secant_check(&kernel, &options, &result) == SECANT_FAIL && !strcmp(result.tensor, "x") && result.rank == 2 &&
           result.index[0] == 0 && result.index[1] == 2,
       "the caller's own strided inputs show a fault, at its element");
    options.shape = "n=3";
    OK(secant_check(&kernel, &options, &result) == SECANT_ERROR && strstr(result.message, "n is 2"),
       "a shape that contradicts them is an error");
    kernel.backward = NULL;
    OK(secant_check(&kernel, NULL, NULL) == SECANT_INCONCLUSIVE, "nothing to judge by is not a pass");
    memset(&result, 'x', sizeof result);
    secant_check_sized(&kernel, sizeof kernel, NULL, 0, &result, offsetof(secant_result, cases));
    OK(result.verdict == SECANT_INCONCLUSIVE && result.tensor[0] == 'x', "a caller's smaller struct is not overrun");
    return tap_done();
}
