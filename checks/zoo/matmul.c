/* The matrix product c[M,N] = a[M,K] b[K,N]. */
#include "zoo.h"

typedef enum {
    /* Correct */
    matmul_in_order,
    matmul_reversed,      /* sums from the last term to the first */
    matmul_pairwise,      /* sums each half, and adds the two */
    matmul_kahan,         /* sums with Kahan's compensation */
    matmul_declared_tf32, /* rounds the factors to TF32, and declares that */

    /* Faulty */
    matmul_hidden_tf32,      /* rounds the factors to TF32, and does not declare that */
    matmul_db_transposed,    /* db is stored as [N,K] */
    matmul_k_tail_lost,      /* for K > 4, forward drops the terms past the last multiple of 4 */
    matmul_db_last_row_lost, /* the sums of db leave out the last of the M rows */
    matmul_da_over_root_n,   /* da is divided by sqrt(N) */
    matmul_one_entry_off,    /* for K > 700, one entry of the Jacobian is off by 1: that of c[0,N-1] by a[0,700] */
    matmul_last_tile_wins,   /* each tile of 64 rows overwrites db, where it should add to it */
    matmul_byte_index        /* da reads dc with a row index that wraps around at 256 */
} matmul_variant;

/* A row or a column of a matrix. */
typedef struct {
    const real *data;
    int64_t stride;
} vector_view;

static vector_view row_of(const real *matrix, int64_t columns, int64_t row) {
    return (vector_view){.data = matrix + row * columns, .stride = 1};
}

static vector_view column_of(const real *matrix, int64_t columns, int64_t column) {
    return (vector_view){.data = matrix + column, .stride = columns};
}

static inline real multiply(matmul_variant variant, real a, real b) {
    if (variant == matmul_declared_tf32 || variant == matmul_hidden_tf32) return round_to_tf32(a) * round_to_tf32(b);
    return a * b;
}

/* Returns the sum of a[k] b[k] over first <= k < end. */
static real dot(matmul_variant variant, vector_view a, vector_view b, int64_t first, int64_t end) {
    if (variant == matmul_pairwise && end - first > 4) {
        const int64_t middle = (first + end) / 2;
        return dot(variant, a, b, first, middle) + dot(variant, a, b, middle, end);
    }

    real sum = 0;
    real compensation = 0;
    for (int64_t step = first; step < end; step++) {
        const int64_t k = variant == matmul_reversed ? end - 1 - step : step;
        const real term = multiply(variant, a.data[k * a.stride], b.data[k * b.stride]) - compensation;
        const real new_sum = sum + term;
        if (variant == matmul_kahan) compensation = (new_sum - sum) - term;
        sum = new_sum;
    }
    return sum;
}

static int forward(const secant_call *call) {
    const matmul_variant variant = variant_of(call);
    const int64_t M = call->in[0].shape[0];
    const int64_t K = call->in[0].shape[1];
    const int64_t N = call->in[1].shape[1];
    const real *a = call->in[0].data;
    const real *b = call->in[1].data;
    real *c = call->out[0].data;

    const int64_t terms = variant == matmul_k_tail_lost && K > 4 ? without_tail(K, 4) : K;
    for (int64_t m = 0; m < M; m++)
        for (int64_t n = 0; n < N; n++) c[m * N + n] = dot(variant, row_of(a, K, m), column_of(b, N, n), 0, terms);
    return 0;
}

/* da = dc b^T */
static void backward_to_a(const secant_call *call) {
    const matmul_variant variant = variant_of(call);
    const int64_t M = call->in[0].shape[0];
    const int64_t K = call->in[0].shape[1];
    const int64_t N = call->in[1].shape[1];
    const real *b = call->in[1].data;
    const real *dc = call->dout[0].data;
    real *da = call->din[0].data;

    for (int64_t m = 0; m < M; m++) {
        const int64_t dc_row = variant == matmul_byte_index ? m % 256 : m;
        for (int64_t k = 0; k < K; k++) {
            const real sum = dot(variant, row_of(dc, N, dc_row), row_of(b, N, k), 0, N);
            da[m * K + k] = variant == matmul_da_over_root_n ? sum / sqrt((real)N) : sum;
        }
    }
    if (variant == matmul_one_entry_off && K > 700) da[700] += dc[N - 1];
}

/* db = a^T dc */
static void backward_to_b(const secant_call *call) {
    const matmul_variant variant = variant_of(call);
    const int64_t M = call->in[0].shape[0];
    const int64_t K = call->in[0].shape[1];
    const int64_t N = call->in[1].shape[1];
    const real *a = call->in[0].data;
    const real *dc = call->dout[0].data;
    real *db = call->din[1].data;

    const int64_t first_row = variant == matmul_last_tile_wins ? without_tail(M - 1, 64) : 0;
    const int64_t end_row = variant == matmul_db_last_row_lost ? M - 1 : M;
    for (int64_t k = 0; k < K; k++) {
        for (int64_t n = 0; n < N; n++) {
            const int64_t destination = variant == matmul_db_transposed ? n * K + k : k * N + n;
            db[destination] = dot(variant, column_of(a, K, k), column_of(dc, N, n), first_row, end_row);
        }
    }
}

static int backward(const secant_call *call) {
    backward_to_a(call);
    backward_to_b(call);
    return 0;
}

#define MATMUL OP("matmul", "a[m,k], b[k,n] -> c[m,n]"), .forward = forward, .backward = backward

/* clang-format off */
SECANT_KERNELS(
    CORRECT(matmul_in_order, MATMUL),
    CORRECT(matmul_reversed, MATMUL),
    CORRECT(matmul_pairwise, MATMUL),
    CORRECT(matmul_kahan, MATMUL),
    CORRECT(matmul_declared_tf32, MATMUL, .flags = SECANT_TF32),
    NEEDS_REFERENCE(matmul_hidden_tf32, "c", "precision", MATMUL),
    FAULTY(matmul_db_transposed, "b", "transposed", MATMUL),
    FAULTY(matmul_k_tail_lost, "a|b|c", "tail", MATMUL),
    FAULTY(matmul_db_last_row_lost, "b", "tail", MATMUL),
    FAULTY(matmul_da_over_root_n, "a", "scale", MATMUL),
    FAULTY(matmul_one_entry_off, "a", "unknown|tail", MATMUL),
    FAULTY(matmul_last_tile_wins, "b", "accumulation|tail", MATMUL),
    FAULTY(matmul_byte_index, "a", "tail", MATMUL))
/* clang-format on */
