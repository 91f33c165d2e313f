/* y = a * b, element by element. Nothing is summed, so the length must not widen the bound. */
#include "../zoo/zoo.h"

typedef enum {
    /* Correct */
    product_plain,

    /* Faulty */
    product_one_percent, /* is 1% too large from ONE_PERCENT_LENGTH on */
    product_f16_bits     /* keeps only the 11 significant bits of f16 from F16_LENGTH on */
} product_variant;

enum { F16_LENGTH = 2048, ONE_PERCENT_LENGTH = 32768 };

static int forward(const secant_call *call) {
    const float *a = call->in[0].data;
    const float *b = call->in[1].data;
    float *y = call->out[0].data;
    const int64_t n = secant_count(&call->out[0]);
    const product_variant variant = variant_of(call);

    for (int64_t k = 0; k < n; k++) {
        y[k] = a[k] * b[k];
        if (variant == product_one_percent && n >= ONE_PERCENT_LENGTH) y[k] *= 1.01F;
        if (variant == product_f16_bits && n >= F16_LENGTH) y[k] = round_to_tf32(y[k]);
    }
    return 0;
}

static int reference(const secant_call *call) {
    const double *a = call->in[0].data;
    const double *b = call->in[1].data;
    double *y = call->out[0].data;

    for (int64_t k = 0; k < secant_count(&call->out[0]); k++) y[k] = a[k] * b[k];
    return 0;
}

#define PRODUCT .signature = "a[n], b[n] -> y[n]", .forward = forward, .reference = reference

SECANT_KERNELS(VARIANT(product_plain, PRODUCT), VARIANT(product_one_percent, PRODUCT),
               VARIANT(product_f16_bits, PRODUCT))
