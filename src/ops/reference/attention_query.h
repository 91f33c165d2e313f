/* Attention for one query, which the attention ops share. attention.c has the equation. */
#ifndef SEC_OPS_REFERENCE_ATTENTION_QUERY_H
#define SEC_OPS_REFERENCE_ATTENTION_QUERY_H

#include "ops/reference/helpers.h"

/* secant new: begin copy */
/* The keys and values that one query sees, each [count,D]. */
typedef struct {
    const real *k;
    const real *v;
    int64_t count;
    int64_t D;
} seen_keys;

/* p = softmax(k query / sqrt(D)) */
static inline void attention_weights(real *p, const real *query, seen_keys keys) {
    for (int64_t s = 0; s < keys.count; s++) p[s] = dot(query, &keys.k[s * keys.D], keys.D) / sqrt((real)keys.D);
    softmax(p, p, keys.count);
}

/* y += p v. The array p is working memory. */
static inline void attend(real *y, const real *query, seen_keys keys, real *p) {
    attention_weights(p, query, keys);
    for (int64_t s = 0; s < keys.count; s++) add_scaled(y, p[s], &keys.v[s * keys.D], keys.D);
}

/* Adds to the gradients of one query, and of the keys and values that it sees. With dp = v dy, the gradient of the
 * scores is p (dp - dy . y). */
static inline void attend_backward(real *dquery, real *dk, real *dv, const real *dy, const real *y, const real *query,
                                   seen_keys keys, real *p) {
    const int64_t D = keys.D;
    const real dy_dot_y = may_round(dot(dy, y, D));
    attention_weights(p, query, keys);

    for (int64_t s = 0; s < keys.count; s++) {
        const real dp = dot(dy, &keys.v[s * D], D);
        const real dscore = may_round(p[s] * (dp - dy_dot_y));
        const real dproduct = dscore / sqrt((real)D);

        add_scaled(dquery, dproduct, &keys.k[s * D], D);
        add_scaled(&dk[s * D], dproduct, query, D);
        add_scaled(&dv[s * D], p[s], dy, D);
    }
}

/* secant new: end copy */

#endif
