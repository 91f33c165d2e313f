/* The matrix product. */
#include "zoo.h"

enum {
    matmul_in_order,
    matmul_reversed,
    matmul_pairwise,
    matmul_kahan,
    matmul_declared_tf32,
    matmul_hidden_tf32,
    matmul_db_transposed,
    matmul_k_tail_lost,
    matmul_db_last_row_lost,
    matmul_da_over_root_n,
    matmul_one_entry_off,
    matmul_last_tile_wins,
    matmul_byte_index
};

typedef struct {
    const real *data;
    int64_t step;
} line;

/* sum_k a[k] b[k], for k from `first` up to `end`. */
static real dot(int v, line a, line b, int64_t first, int64_t end) {
    real sum = 0, lost = 0;
    if (v == matmul_pairwise && end - first > 4)
        return dot(v, a, b, first, (first + end) / 2) + dot(v, a, b, (first + end) / 2, end);
    for (int64_t step = first; step < end; step++) {
        const int64_t k = v == matmul_reversed ? end - 1 - step : step;
        const real x = a.data[k * a.step], y = b.data[k * b.step];
        const real term = (v == matmul_declared_tf32 || v == matmul_hidden_tf32 ? tf32(x) * tf32(y) : x * y) - lost,
                   next = sum + term;
        if (v == matmul_kahan) lost = (next - sum) - term;
        sum = next;
    }
    return sum;
}

static int forward(const secant_call *c) {
    const int64_t M = c->in[0].shape[0], K = c->in[0].shape[1], N = c->in[1].shape[1], v = variant(c);
    const real *a = c->in[0].data, *b = c->in[1].data;
    real *product = c->out[0].data;
    for (int64_t m = 0; m < M; m++)
        for (int64_t n = 0; n < N; n++)
            product[m * N + n] = dot((int)v, (line){a + m * K, 1}, (line){b + n, N}, 0,
                                     v == matmul_k_tail_lost && K > 4 ? K / 4 * 4 : K);
    return 0;
}

static int backward(const secant_call *c) {
    const int64_t M = c->in[0].shape[0], K = c->in[0].shape[1], N = c->in[1].shape[1], v = variant(c);
    const real *a = c->in[0].data, *b = c->in[1].data, *dc = c->dout[0].data;
    real *da = c->din[0].data, *db = c->din[1].data;
    for (int64_t k = 0; k < K; k++) {
        for (int64_t m = 0; m < M; m++) {
            const real sum =
                dot((int)v, (line){dc + (v == matmul_byte_index ? m % 256 : m) * N, 1}, (line){b + k * N, 1}, 0, N);
            da[m * K + k] = v == matmul_da_over_root_n ? sum / sqrt((real)N) : sum;
        }
        for (int64_t n = 0; n < N; n++)
            db[v == matmul_db_transposed ? n * K + k : k * N + n] =
                dot((int)v, (line){a + k, K}, (line){dc + n, N}, v == matmul_last_tile_wins ? (M - 1) / 64 * 64 : 0,
                    M - (v == matmul_db_last_row_lost));
    }
    if (v == matmul_one_entry_off && K > 700) da[700] += dc[N - 1];
    return 0;
}

#define MATMUL OP("matmul", "a[m,k], b[k,n] -> c[m,n]"), .forward = forward, .backward = backward

/* clang-format off */
SECANT_KERNELS(
    HONEST(matmul_in_order, MATMUL),
    HONEST(matmul_reversed, MATMUL),
    HONEST(matmul_pairwise, MATMUL),
    HONEST(matmul_kahan, MATMUL),
    HONEST(matmul_declared_tf32, MATMUL, .flags = SECANT_TF32),
    WRONG_VALUES(matmul_hidden_tf32, "c", "precision", MATMUL),
    FAULTY(matmul_db_transposed, "b", "transposed", MATMUL),
    FAULTY(matmul_k_tail_lost, "a|b|c", "tail", MATMUL),
    FAULTY(matmul_db_last_row_lost, "b", "tail", MATMUL),
    FAULTY(matmul_da_over_root_n, "a", "scale", MATMUL),
    FAULTY(matmul_one_entry_off, "a", "unknown|tail", MATMUL),
    FAULTY(matmul_last_tile_wins, "b", "accumulation|tail", MATMUL),
    FAULTY(matmul_byte_index, "a", "tail", MATMUL))
/* clang-format on */
