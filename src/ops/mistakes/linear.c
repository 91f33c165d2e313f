/* Mistakes in the forward pass of linear. Those of its backward pass leave patterns, such as a transposed gradient. */
#include "ops/mistakes/mistake.h"

enum { NO_BIAS = 1, BIAS_TWICE, BIAS_FOR_EACH_TERM, WEIGHT_TRANSPOSED };

static double times_bias_is_added(const secant_call *call) {
    switch (sec_choice_of(call)->mistake->id) {
    case NO_BIAS: return 0;
    case BIAS_TWICE: return 2;
    case BIAS_FOR_EACH_TERM: return (double)call->in[0].shape[1];
    default: return 1;
    }
}

static int forward(const secant_call *call) {
    const int64_t N = call->in[0].shape[0];
    const int64_t I = call->in[0].shape[1];
    const int64_t O = call->in[1].shape[0];
    const double *x = call->in[0].data;
    const double *weight = call->in[1].data;
    const double *bias = call->in[2].data;
    double *y = call->out[0].data;
    const int64_t input_stride = sec_makes(call, WEIGHT_TRANSPOSED) ? O : 1;
    const int64_t output_stride = sec_makes(call, WEIGHT_TRANSPOSED) ? 1 : I;

    for (int64_t n = 0; n < N; n++) {
        for (int64_t o = 0; o < O; o++) {
            double sum = times_bias_is_added(call) * bias[o];
            for (int64_t i = 0; i < I; i++) sum += x[n * I + i] * weight[o * output_stride + i * input_stride];
            y[n * O + o] = sum;
        }
    }
    return 0;
}

static const sec_mistake mistakes[] = {
    {NO_BIAS, .description = "the bias is left out"},
    {BIAS_TWICE, .description = "the bias is added twice"},
    {BIAS_FOR_EACH_TERM, .description = "the bias is added to each term of the sum"},
    {WEIGHT_TRANSPOSED, .description = "the weight is read as [i,o], in place of [o,i]"},
    {0},
};

const sec_mistaken_op sec_mistaken_linear = {.op = "linear", .forward = forward, .mistakes = mistakes};
