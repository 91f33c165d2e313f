/* Embedding: forward gathers the rows ids[N] of weight[V,E] into y[N,E], and backward scatters their gradients. */
#include "zoo.h"

#include <pthread.h>
#include <sched.h>

typedef enum {
    /* Correct */
    embedding_dense,
    embedding_sparse,           /* returns the gradient as rows and their ids */
    embedding_declared_atomics, /* adds in another order on each call, as atomics do, and declares that */

    /* Faulty */
    embedding_repeat_counted_once, /* a repeated id overwrites its row of dweight, where it should add to it */
    embedding_undeclared_atomics,  /* adds in another order on each call, and does not declare that */
    embedding_race,                /* two threads add to dweight with no lock, and lose updates */
    embedding_skips_row_zero,      /* row 0 gets no gradient, as if it were padding */
    embedding_only_used_rows       /* the rows of dweight that no id names are not written */
} embedding_variant;

static int forward(const secant_call *call) {
    const int64_t N = call->in[0].shape[0];
    const int64_t E = call->in[1].shape[1];
    const int32_t *ids = call->in[0].data;
    const real *weight = call->in[1].data;
    real *y = call->out[0].data;

    for (int64_t n = 0; n < N; n++) memcpy(y + n * E, weight + ids[n] * E, (size_t)E * sizeof(real));
    return 0;
}

static void zero_used_rows(const secant_call *call) {
    const int64_t N = call->in[0].shape[0];
    const int64_t E = call->in[1].shape[1];
    const int32_t *ids = call->in[0].data;
    real *dweight = call->din[1].data;

    for (int64_t n = 0; n < N; n++) memset(dweight + ids[n] * E, 0, (size_t)E * sizeof(real));
}

/* Adds each row of dy to its row of dweight, starting with row `start` of dy and wrapping around. */
static void scatter(const secant_call *call, int64_t start) {
    const embedding_variant variant = variant_of(call);
    const int64_t N = call->in[0].shape[0];
    const int64_t E = call->in[1].shape[1];
    const int32_t *ids = call->in[0].data;
    const real *dy = call->dout[0].data;
    real *dweight = call->din[1].data;

    for (int64_t step = 0; step < N; step++) {
        const int64_t n = (start + step) % N;
        if (variant == embedding_skips_row_zero && ids[n] == 0) continue;

        real *row = dweight + ids[n] * E;
        if (variant == embedding_repeat_counted_once) memset(row, 0, (size_t)E * sizeof(real));
        for (int64_t e = 0; e < E; e++) row[e] += dy[n * E + e];
    }
}

/* Adds every other row of dy to dweight. The yield between a read and its write lets the other thread in, as on a GPU
 * with no atomics, so that the race shows even on one core. */
static void scatter_alternate_rows(const secant_call *call, int64_t first_row) {
    const int64_t N = call->in[0].shape[0];
    const int64_t E = call->in[1].shape[1];
    const int32_t *ids = call->in[0].data;
    const real *dy = call->dout[0].data;
    volatile real *dweight = call->din[1].data;

    for (int64_t n = first_row; n < N; n += 2) {
        for (int64_t e = 0; e < E; e++) {
            const real before = dweight[ids[n] * E + e];
            if (e == 0) sched_yield();
            dweight[ids[n] * E + e] = before + dy[n * E + e];
        }
    }
}

static void *scatter_odd_rows(void *call) {
    scatter_alternate_rows(call, 1);
    return NULL;
}

/* Scatters the odd rows on a new thread, and the even rows on this one. Returns 1 if the thread fails. */
static int scatter_on_two_threads(const secant_call *call) {
    pthread_t thread;
    if (pthread_create(&thread, NULL, scatter_odd_rows, (void *)call) != 0) return 1;

    scatter_alternate_rows(call, 0);
    return pthread_join(thread, NULL) != 0;
}

/* Returns a row to start from that differs from call to call, which changes the order of the additions. */
static int64_t next_starting_row(void) {
    static int64_t earlier_calls;
    const int64_t row = earlier_calls * 7;
    earlier_calls++;
    return row;
}

static int backward(const secant_call *call) {
    const embedding_variant variant = variant_of(call);
    if (variant == embedding_only_used_rows)
        zero_used_rows(call);
    else
        set_to_zero(&call->din[1]);

    if (variant == embedding_race) return scatter_on_two_threads(call);

    const bool imitates_atomics = variant == embedding_declared_atomics || variant == embedding_undeclared_atomics;
    scatter(call, imitates_atomics ? next_starting_row() : 0);
    return 0;
}

/* Row n of the sparse gradient is dy[n], and belongs to row ids[n] of the weight. */
static int sparse_backward(const secant_call *call) {
    const int64_t N = call->in[0].shape[0];
    memcpy(call->rows[1].data, call->in[0].data, (size_t)N * sizeof(int32_t));
    memcpy(call->din[1].data, call->dout[0].data, bytes_of(&call->dout[0]));
    return 0;
}

#define DENSE OP("embedding", "ids[n]<v, weight[v,e] -> y[n,e]"), .forward = forward, .backward = backward
#define SPARSE .signature = "ids[n]<v, weight[v,e]:sparse(n) -> y[n,e]", .forward = forward, .backward = sparse_backward

/* clang-format off */
SECANT_KERNELS(
    CORRECT(embedding_dense, DENSE),
    CORRECT(embedding_sparse, SPARSE),
    CORRECT(embedding_declared_atomics, DENSE, .flags = SECANT_NONDETERMINISTIC),
    FAULTY(embedding_repeat_counted_once, "weight", "accumulation", DENSE),
    FAULTY(embedding_undeclared_atomics, "weight", "nondeterministic", DENSE),
    FAULTY(embedding_race, "weight", "nondeterministic|accumulation", DENSE),
    FAULTY(embedding_skips_row_zero, "weight", "zero", DENSE),
    FAULTY(embedding_only_used_rows, "weight", "unwritten", DENSE))
/* clang-format on */

/* In up to one run of ten, the race is reported as "unknown" or as "tail". */
OCCASIONAL_MISS(embedding_race);
