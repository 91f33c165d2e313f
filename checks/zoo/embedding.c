/* Gathering rows, and scattering their gradients. */
#include "zoo.h"

#include <pthread.h>
#include <sched.h>

enum {
    embedding_dense,
    embedding_sparse,
    embedding_declared_atomics,
    embedding_repeat_counted_once,
    embedding_undeclared_atomics,
    embedding_race,
    embedding_skips_row_zero,
    embedding_only_used_rows
};

static int forward(const secant_call *c) {
    const int64_t E = c->in[1].shape[1];
    const int32_t *ids = c->in[0].data;
    for (int64_t n = 0; n < c->in[0].shape[0]; n++)
        memcpy((real *)c->out[0].data + n * E, (const real *)c->in[1].data + ids[n] * E, (size_t)E * sizeof(real));
    return 0;
}

/* Every other row. The yield stands where a GPU's threads would meet with no barrier. */
static void scatter_half(const secant_call *c, int64_t first) {
    const int64_t E = c->in[1].shape[1];
    const int32_t *ids = c->in[0].data;
    volatile real *dweight = c->din[1].data;
    for (int64_t n = first; n < c->in[0].shape[0]; n += 2)
        for (int64_t e = 0; e < E; e++) {
            const real before = dweight[ids[n] * E + e];
            if (e == 0) sched_yield();
            dweight[ids[n] * E + e] = before + ((const real *)c->dout[0].data)[n * E + e];
        }
}

static void *scatter_odd(void *c) { return scatter_half(c, 1), NULL; }

static int backward(const secant_call *c) {
    static int64_t calls;
    const int64_t N = c->in[0].shape[0], E = c->in[1].shape[1], v = variant(c);
    const int64_t start = v == embedding_declared_atomics || v == embedding_undeclared_atomics ? calls++ * 7 : 0;
    const int32_t *ids = c->in[0].data;
    const real *dy = c->dout[0].data;
    real *dweight = c->din[1].data;
    pthread_t other;
    for (int64_t n = 0; v == embedding_only_used_rows && n < N; n++)
        memset(dweight + ids[n] * E, 0, (size_t)E * sizeof(real));
    if (v != embedding_only_used_rows) clear(&c->din[1]);
    if (v == embedding_race)
        return pthread_create(&other, NULL, scatter_odd, (void *)c) || (scatter_half(c, 0), pthread_join(other, NULL));
    for (int64_t step = 0; step < N; step++) {
        const int64_t n = (start + step) % N;
        real *row = dweight + ids[n] * E;
        for (int64_t e = 0; e < E && !(v == embedding_skips_row_zero && !ids[n]); e++)
            row[e] = (v == embedding_repeat_counted_once ? 0 : row[e]) + dy[n * E + e];
    }
    return 0;
}

static int sparse_backward(const secant_call *c) {
    memcpy(c->rows[1].data, c->in[0].data, (size_t)c->in[0].shape[0] * sizeof(int32_t));
    memcpy(c->din[1].data, c->dout[0].data, (size_t)secant_count(c->dout) * sizeof(real));
    return 0;
}

#define DENSE OP("embedding", "ids[n]<v, weight[v,e] -> y[n,e]"), .forward = forward, .backward = backward

/* clang-format off */
SECANT_KERNELS(
    HONEST(embedding_dense, DENSE),
    HONEST(embedding_sparse, .signature = "ids[n]<v, weight[v,e]:sparse(n) -> y[n,e]", .forward = forward, .backward = sparse_backward),
    HONEST(embedding_declared_atomics, DENSE, .flags = SECANT_NONDETERMINISTIC),
    FAULTY(embedding_repeat_counted_once, "weight", "accumulation", DENSE),
    FAULTY(embedding_undeclared_atomics, "weight", "nondeterministic", DENSE),
    FAULTY(embedding_race, "weight", "nondeterministic|accumulation", DENSE),
    FAULTY(embedding_skips_row_zero, "weight", "zero", DENSE),
    FAULTY(embedding_only_used_rows, "weight", "unwritten", DENSE))
/* clang-format on */
