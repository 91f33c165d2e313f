/* The GPU kernels that add or move whole rows: embedding, put_rows and add_rows. */
#include "cuda/rows.h"

#include "cuda/launch.h"
#include "cuda/memory.h"

namespace gpu {
namespace {

enum { EMBEDDING_IDS, EMBEDDING_WEIGHT };

enum { PUT_TABLE, PUT_IDS, PUT_X };

enum { ADD_X, ADD_Z, ADD_GAIN };

/* Returns the workspace that find_last_positions needs, for the table [V,E] that is input number `table`. */
template <int table> size_t last_positions_bytes(const secant_call *call) {
    return size_t(call->in[table].shape[0]) * sizeof(int);
}

/* Fills the workspace with last[v] = the largest n such that ids[n] = v, or -1, for each v below V, and returns it. */
const int *find_last_positions(const secant_call *call, const secant_tensor &id_tensor, int64_t V) {
    const int64_t N = id_tensor.shape[0];
    const int32_t *ids = data_of<int32_t>(id_tensor);
    int *last = static_cast<int *>(call->workspace);
    if (N > INT32_MAX) fail(SEC_UNSUPPORTED, "there are 2^31 or more ids");

    fill_bytes(stream_of(call), last, size_t(V) * sizeof *last, 0xff); /* which makes each int -1 */
    for_each_index(stream_of(call), N, [=] __device__(int64_t n) { atomicMax(&last[ids[n]], int(n)); });
    return last;
}

/* y[n,:] = weight[ids[n],:], with weight [V,E] and y [N,E] */
template <class real> void embedding_forward(const secant_call *call) {
    const int64_t N = call->out[0].shape[0];
    const int64_t E = call->out[0].shape[1];
    const int32_t *ids = data_of<int32_t>(call->in[EMBEDDING_IDS]);
    const real *weight = data_of<real>(call->in[EMBEDDING_WEIGHT]);
    real *y = data_of<real>(call->out[0]);

    for_each_index(stream_of(call), N * E, [=] __device__(int64_t i) { y[i] = weight[ids[i / E] * E + i % E]; });
}

/* dweight[v,:] = the sum of dy[n,:] over the n with ids[n] = v
 *
 * A warp owns a strip of WARP_SIZE columns in one row v. It searches WARP_SIZE ids at a time for v, and adds the rows
 * that it finds in order, where atomic additions would come in any order. */
template <class real> void embedding_backward(const secant_call *call) {
    const int64_t V = call->in[EMBEDDING_WEIGHT].shape[0];
    const int64_t E = call->in[EMBEDDING_WEIGHT].shape[1];
    const int64_t strips_per_row = divide_rounding_up(E, WARP_SIZE);
    const int32_t *ids = data_of<int32_t>(call->in[EMBEDDING_IDS]);
    const real *dy = data_of<real>(call->dout[0]);
    real *dweight = data_of<real>(call->din[EMBEDDING_WEIGHT]);
    const int *last_position = find_last_positions(call, call->in[EMBEDDING_IDS], V);

    for_each_row(stream_of(call), V * strips_per_row, [=] __device__(int64_t strip, int warp_lane) {
        const int64_t v = strip / strips_per_row;
        const int64_t e = strip % strips_per_row * WARP_SIZE + warp_lane;
        const int64_t end = last_position[v] + int64_t(1);

        real sum = 0;
        for (int64_t first = 0; first < end; first += WARP_SIZE) {
            const int64_t n = first + warp_lane;
            unsigned matching_lanes = __ballot_sync(FULL_WARP, n < end && ids[n] == v);
            if (e >= E) continue; /* a lane past the last column only helps to search */

            while (matching_lanes) {
                const int lowest_lane = __ffs(int(matching_lanes)) - 1;
                sum += dy[(first + lowest_lane) * E + e];
                matching_lanes &= matching_lanes - 1;
            }
        }
        if (e < E) dweight[v * E + e] = sum;
    });
}

/* table[ids[n],:] = x[n,:] in place, with table [V,E] and x [N,E]. Where an id repeats, only its last row is
 * written. */
template <class real> void put_rows_forward(const secant_call *call) {
    const int64_t V = call->in[PUT_TABLE].shape[0];
    const int64_t E = call->in[PUT_TABLE].shape[1];
    const int32_t *ids = data_of<int32_t>(call->in[PUT_IDS]);
    const real *x = data_of<real>(call->in[PUT_X]);
    real *table = data_of<real>(call->out[0]);
    const int *last_position = find_last_positions(call, call->in[PUT_IDS], V);

    for_each_index(stream_of(call), secant_count(&call->in[PUT_X]), [=] __device__(int64_t i) {
        const int64_t n = i / E;
        if (last_position[ids[n]] == n) table[ids[n] * E + i % E] = x[i];
    });
}

/* y[n,:] = x[n,:] + gain[n] z[n,:], with x, z and y [N,D] */
template <class real> void add_rows_forward(const secant_call *call) {
    const int64_t N = call->in[ADD_X].shape[0];
    const int64_t D = call->in[ADD_X].shape[1];
    const real *x = data_of<real>(call->in[ADD_X]);
    const real *z = data_of<real>(call->in[ADD_Z]);
    const real *gain = data_of<real>(call->in[ADD_GAIN]);
    real *y = data_of<real>(call->out[0]);

    for_each_index(stream_of(call), N * D, [=] __device__(int64_t i) { y[i] = x[i] + gain[i / D] * z[i]; });
}

/* dx = dy     dz[n,:] = gain[n] dy[n,:] */
template <class real> void add_rows_backward(const secant_call *call) {
    const int64_t N = call->in[ADD_X].shape[0];
    const int64_t D = call->in[ADD_X].shape[1];
    const real *gain = data_of<real>(call->in[ADD_GAIN]);
    const real *dy = data_of<real>(call->dout[0]);
    real *dx = data_of<real>(call->din[ADD_X]);
    real *dz = data_of<real>(call->din[ADD_Z]);

    for_each_index(stream_of(call), N * D, [=] __device__(int64_t i) {
        dx[i] = dy[i];
        dz[i] = gain[i / D] * dy[i];
    });
}

template <class real> void list_kernels(kernel_list &list) {
    const secant_dtype dtype = dtype_of<real>;
    add_kernel<embedding_forward<real>, embedding_backward<real>>(list, "embedding", dtype).workspace =
        last_positions_bytes<EMBEDDING_WEIGHT>;
    add_kernel<put_rows_forward<real>>(list, "put_rows", dtype).workspace = last_positions_bytes<PUT_TABLE>;
    add_kernel<add_rows_forward<real>, add_rows_backward<real>>(list, "add_rows", dtype);
}

} // namespace

void list_row_kernels(kernel_list &list) {
    list_kernels<float>(list);
    list_kernels<double>(list);
}

} // namespace gpu
