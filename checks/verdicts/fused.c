/* Two correct fused kernels, in which a value that never reaches memory is rounded and then magnified. The checker is
 * given only their float64 forms as references. */
#include <secant/kernel.h>
#include <stdlib.h>
#include <tgmath.h>
#undef I /* the imaginary unit; here I is a size */

/* y = gelu(gate) * x, with GELU by tanh. For a negative gate, 1 + tanh cancels. */
SECANT_REFERENCE(geglu, {
    const real *gate = call->in[0].data;
    const real *x = call->in[1].data;
    real *y = call->out[0].data;

    for (int64_t k = 0; k < secant_count(&call->out[0]); k++) {
        const real cubic = gate[k] + (real)0.044715 * gate[k] * gate[k] * gate[k];
        y[k] = gate[k] / 2 * (1 + tanh((real)0.7978845608028654 * cubic)) * x[k];
    }
    return 0;
})

/* The cross-entropy of the logits x[N,I] . weight[V,I]. Where the target's logit is the largest, the loss cancels. */
SECANT_REFERENCE(linear_loss, {
    const int64_t N = call->in[0].shape[0];
    const int64_t I = call->in[0].shape[1];
    const int64_t V = call->in[1].shape[0];
    const real *x = call->in[0].data;
    const real *weight = call->in[1].data;
    const int32_t *targets = call->in[2].data;
    real *loss = call->out[0].data;
    real *logits = calloc((size_t)V, sizeof *logits);
    if (!logits) return 1;

    for (int64_t n = 0; n < N; n++) {
        real largest = -INFINITY;
        for (int64_t v = 0; v < V; v++) {
            logits[v] = 0;
            for (int64_t i = 0; i < I; i++) logits[v] += x[n * I + i] * weight[v * I + i];
            largest = fmax(largest, logits[v]);
        }

        real sum = 0;
        for (int64_t v = 0; v < V; v++) sum += exp(logits[v] - largest);
        loss[n] = largest + log(sum) - logits[targets[n]];
    }
    free(logits);
    return 0;
})

#define FUSED(function, text)                                                                                          \
    { .name = #function, .signature = (text), .dtype = SECANT_F32, .forward = function##_f32, .reference = (function) }

SECANT_KERNELS(FUSED(geglu, "gate[n,d], x[n,d] -> y[n,d]"),
               FUSED(linear_loss, "x[n,i], weight[v,i], targets[n]<v -> loss[n]"))
