/* The cross-entropy of N rows of V logits, with a mask on the rows and a reference of its own. */
#include "../zoo/zoo.h"

typedef enum {
    /* Correct */
    loss_term_by_term,

    /* Faulty */
    loss_tail_lost /* in a large vocabulary, the logits past the last whole block are not summed */
} loss_variant;

enum { IN_LOGITS, IN_TARGETS, IN_MASK };

enum { BLOCK = 128, LARGE_VOCABULARY = 32768 };

static int forward(const secant_call *call) {
    const int64_t N = call->in[IN_LOGITS].shape[0];
    const int64_t V = call->in[IN_LOGITS].shape[1];
    const int32_t *targets = call->in[IN_TARGETS].data;
    const float *mask = call->in[IN_MASK].data;
    float *loss = call->out[0].data;
    const bool loses_tail = variant_of(call) == loss_tail_lost && V > LARGE_VOCABULARY;
    const int64_t terms = loses_tail ? without_tail(V, BLOCK) : V;

    for (int64_t n = 0; n < N; n++) {
        const float *logits = (const float *)call->in[IN_LOGITS].data + n * V;
        float largest = -INFINITY;
        for (int64_t v = 0; v < V; v++) largest = fmax(largest, logits[v]);

        float sum = 0;
        for (int64_t v = 0; v < terms; v++) sum += exp(logits[v] - largest);
        loss[n] = mask[n] * (log(sum) + (largest - logits[targets[n]]));
    }
    return 0;
}

static int reference(const secant_call *call) {
    const int64_t N = call->in[IN_LOGITS].shape[0];
    const int64_t V = call->in[IN_LOGITS].shape[1];
    const int32_t *targets = call->in[IN_TARGETS].data;
    const double *mask = call->in[IN_MASK].data;
    double *loss = call->out[0].data;

    for (int64_t n = 0; n < N; n++) {
        const double *logits = (const double *)call->in[IN_LOGITS].data + n * V;
        double largest = -INFINITY;
        for (int64_t v = 0; v < V; v++) largest = fmax(largest, logits[v]);

        double sum = 0;
        for (int64_t v = 0; v < V; v++) sum += exp(logits[v] - largest);
        loss[n] = mask[n] * (log(sum) + (largest - logits[targets[n]]));
    }
    return 0;
}

#define LOSS                                                                                                           \
    .signature = "logits[n,v], targets[n]<v, mask[n]:mask -> loss[n]", .forward = forward, .reference = reference

SECANT_KERNELS(VARIANT(loss_term_by_term, LOSS), VARIANT(loss_tail_lost, LOSS))
