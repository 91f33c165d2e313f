/* Kernels that move whole rows: embedding, put_rows and add_rows. */
#include "cuda/kernels.h"
#include "cuda/launch.h"

namespace gpu {
namespace {

/* Fills the workspace with the last place of each of V symbols among the ids, or -1. */
const int *find_last(const secant_call *c, const secant_tensor &id_tensor, int64_t V) {
    const int32_t *ids = data<int32_t>(id_tensor);
    int *last = static_cast<int *>(c->workspace);
    if (id_tensor.shape[0] > INT32_MAX) fail(SEC_UNSUPPORTED, "there are 2^31 or more ids");
    clear(stream_of(c), last, size_t(V) * sizeof *last, 0xff);
    each(stream_of(c), id_tensor.shape[0], [=] __device__(int64_t n) { atomicMax(&last[ids[n]], int(n)); });
    return last;
}

template <int table> size_t int_for_each_row(const secant_call *c) {
    return size_t(c->in[table].shape[0]) * sizeof(int);
}

template <class real> void embedding_forward(const secant_call *c) {
    const int64_t E = c->out[0].shape[1];
    const int32_t *ids = data<int32_t>(c->in[0]);
    const real *weight = data<real>(c->in[1]);
    real *y = data<real>(c->out[0]);
    each(stream_of(c), secant_count(c->out), [=] __device__(int64_t i) { y[i] = weight[ids[i / E] * E + i % E]; });
}

/* A warp owns WARP columns of one symbol. It finds the symbol's places WARP at a time, and adds their rows in order,
 * where atomic additions would come in any. */
template <class real> void embedding_backward(const secant_call *c) {
    const int64_t V = c->in[1].shape[0], E = c->in[1].shape[1], parts = parts_of(E, WARP);
    const int32_t *ids = data<int32_t>(c->in[0]);
    const int *last = find_last(c, c->in[0], V);
    const real *dy = data<real>(c->dout[0]);
    real *dweight = data<real>(c->din[1]);
    each_row(stream_of(c), V * parts, [=] __device__(int64_t row, int lane) {
        const int64_t v = row / parts, e = row % parts * WARP + lane, end = last[v] + int64_t(1);
        real sum = 0;
        for (int64_t first = 0; first < end; first += WARP)
            for (unsigned hits = __ballot_sync(ALL_LANES, first + lane < end && ids[first + lane] == v); hits && e < E;
                 hits &= hits - 1)
                sum += dy[(first + __ffs(int(hits)) - 1) * E + e];
        if (e < E) dweight[v * E + e] = sum;
    });
}

template <class real> void put_rows(const secant_call *c) {
    const int64_t E = c->in[0].shape[1];
    const int32_t *ids = data<int32_t>(c->in[1]);
    const int *last = find_last(c, c->in[1], c->in[0].shape[0]);
    const real *x = data<real>(c->in[2]);
    real *table = data<real>(c->out[0]);
    each(stream_of(c), secant_count(&c->in[2]), [=] __device__(int64_t i) {
        if (last[ids[i / E]] == i / E) table[ids[i / E] * E + i % E] = x[i];
    });
}

template <class real> void add_forward(const secant_call *c) {
    const int64_t D = c->in[0].shape[1];
    const real *x = data<real>(c->in[0]), *z = data<real>(c->in[1]), *gain = data<real>(c->in[2]);
    real *y = data<real>(c->out[0]);
    each(stream_of(c), secant_count(c->in), [=] __device__(int64_t i) { y[i] = x[i] + gain[i / D] * z[i]; });
}

template <class real> void add_backward(const secant_call *c) {
    const int64_t D = c->in[0].shape[1];
    const real *gain = data<real>(c->in[2]), *dy = data<real>(c->dout[0]);
    real *dx = data<real>(c->din[0]), *dz = data<real>(c->din[1]);
    each(stream_of(c), secant_count(c->in), [=] __device__(int64_t i) { dx[i] = dy[i], dz[i] = gain[i / D] * dy[i]; });
}

template <class real> void list_in(kernel_list &list) {
    add(list, "embedding", dtype_of<real>, entry<embedding_forward<real>>, entry<embedding_backward<real>>).workspace =
        int_for_each_row<1>;
    add(list, "put_rows", dtype_of<real>, entry<put_rows<real>>).workspace = int_for_each_row<0>;
    add(list, "add_rows", dtype_of<real>, entry<add_forward<real>>, entry<add_backward<real>>);
}

} // namespace

void list_rows(kernel_list &list) { list_in<float>(list), list_in<double>(list); }

} // namespace gpu
