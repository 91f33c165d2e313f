/* The tuned kernels that add or move whole rows. Each is one cheap pass, so it runs on one thread. */
#include "cpu/vector.h"

enum { ADD_X, ADD_Z, ADD_GAIN };

/* y[n,:] = x[n,:] + gain[n] z[n,:], with x, z and y [N,D] */
static int add_rows_forward(const secant_call *call) {
    const int64_t N = call->in[ADD_X].shape[0];
    const int64_t D = call->in[ADD_X].shape[1];
    const real *x = call->in[ADD_X].data;
    const real *z = call->in[ADD_Z].data;
    const real *gains = call->in[ADD_GAIN].data;
    real *y = call->out[0].data;

    for (int64_t n = 0; n < N; n++) {
        const real gain = gains[n];
        const int64_t end = (n + 1) * D;
        for (int64_t i = n * D; i < end; i += SIMD_LANES)
            vec_store(y + i, vec_load(x + i, end - i) + gain * vec_load(z + i, end - i), end - i);
    }
    return 0;
}

/* dx = dy     dz[n,:] = gain[n] dy[n,:] */
static int add_rows_backward(const secant_call *call) {
    const int64_t N = call->in[ADD_X].shape[0];
    const int64_t D = call->in[ADD_X].shape[1];
    const real *gains = call->in[ADD_GAIN].data;
    const real *dy = call->dout[0].data;
    real *dz = call->din[ADD_Z].data;

    memcpy(call->din[ADD_X].data, dy, bytes_of_reals(N * D));

    for (int64_t n = 0; n < N; n++) {
        const real gain = gains[n];
        const int64_t end = (n + 1) * D;
        for (int64_t i = n * D; i < end; i += SIMD_LANES) vec_store(dz + i, gain * vec_load(dy + i, end - i), end - i);
    }
    return 0;
}

enum { PUT_TABLE, PUT_IDS, PUT_X };

/* table[ids[n],:] = x[n,:] in place, with table [V,E] and x [N,E]. Where an id repeats, its last row stays. */
static int put_rows_forward(const secant_call *call) {
    const int64_t N = call->in[PUT_IDS].shape[0];
    const int64_t E = call->in[PUT_TABLE].shape[1];
    const int32_t *ids = call->in[PUT_IDS].data;
    const real *x = call->in[PUT_X].data;
    real *table = call->out[0].data;

    for (int64_t n = 0; n < N; n++) memcpy(table + ids[n] * E, x + n * E, bytes_of_reals(E));
    return 0;
}

DEFINE_KERNEL(add_rows, .forward = add_rows_forward, .backward = add_rows_backward);
DEFINE_KERNEL(put_rows, .forward = put_rows_forward);
