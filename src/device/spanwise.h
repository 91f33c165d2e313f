/* A recurrent kernel may be spanwise: able to take one call's passes a span of time at a time. Between two spans, other
 * devices can then work on what it has given so far. Unlike a call for each span, that needs no sum of the parameters'
 * gradients, and puts them off until no other device waits. */
#ifndef SEC_DEVICE_SPANWISE_H
#define SEC_DEVICE_SPANWISE_H

#include <secant/kernel.h>
#include <stdbool.h>

/* Some consecutive time steps of a window. */
typedef struct {
    int64_t first_step;
    int64_t steps;
} sec_span;

/* The call for one span. Its tensors and its workspace are those of the whole window. */
typedef struct {
    secant_call call; /* first, so that a function can get from it to the rest */
    sec_span span;
    bool has_whole_input; /* all of x is there before the first span */
    void *cache;          /* for what all the spans of a pass need, such as packed weights */
} sec_span_call;

/* A forward pass is `forward` for each span in the order of time. A backward pass is `backward` for each span in the
 * opposite order, and then `parameter_gradients`. */
typedef struct sec_spanwise_functions {
    secant_function forward;             /* reads the span's x and writes its y; the last writes the final state */
    secant_function backward;            /* the same for their gradients; the last writes that of the initial state */
    secant_function parameter_gradients; /* of the whole window, so it gets a plain call */
    size_t (*cache_bytes)(const secant_call *call);
} sec_spanwise_functions;

/* Returns the whole of what `forward` or `backward` was given. */
static inline const sec_span_call *sec_span_call_of(const secant_call *call) {
    return (const sec_span_call *)call;
}

#endif
