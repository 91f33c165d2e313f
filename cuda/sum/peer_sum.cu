/* Sums over several GPUs by copies between them. */
#include "cuda/sum/peer_sum.h"

#include "cuda/launch.h"
#include "cuda/memory.h"

namespace gpu {

/* Where the first device receives another's share. */
struct peer_buffer {
    void *data = nullptr;
    size_t bytes = 0;

    ~peer_buffer() {
        ignore(cudaFree(data));
    }
};

namespace {

/* Returns the current GPU's buffer, after enlarging it if it has fewer than `bytes`. */
void *incoming_buffer(context &gpu, size_t bytes) {
    if (gpu.incoming && gpu.incoming->bytes >= bytes) return gpu.incoming->data;

    CHECK(cudaDeviceSynchronize()); /* an earlier sum may still be using the smaller one */
    const auto larger = std::make_shared<peer_buffer>();
    larger->data = allocate(gpu, bytes);
    larger->bytes = bytes;
    gpu.incoming = larger;
    return larger->data;
}

/* Makes `waiter` wait for the work that `awaited` has been given so far. Leaves the waiter's GPU the current one. */
void make_wait(const sec_stream *waiter, const sec_stream *awaited) {
    CHECK(cudaSetDevice(awaited->gpu->index));
    CHECK(cudaEventRecord(awaited->event, awaited->stream));
    CHECK(cudaSetDevice(waiter->gpu->index));
    CHECK(cudaStreamWaitEvent(waiter->stream, awaited->event, 0));
}

template <class real> void sum_shares(const sec_reduce_operand *shares, int devices, int64_t count) {
    const sec_stream *root = shares[0].stream;
    const size_t bytes = size_t(count) * sizeof(real);
    CHECK(cudaSetDevice(root->gpu->index));
    real *total = static_cast<real *>(shares[0].data);
    real *term = static_cast<real *>(incoming_buffer(*root->gpu, bytes));

    for (int d = 1; d < devices; d++) {
        make_wait(root, shares[d].stream);
        copy_bytes(root->stream, term, shares[d].data, bytes);
        for_each_index(root->stream, count, [=] __device__(int64_t i) { total[i] += term[i]; });
    }

    for (int d = 1; d < devices; d++) copy_bytes(root->stream, shares[d].data, total, bytes);
    for (int d = 1; d < devices; d++) make_wait(shares[d].stream, root);
}

} // namespace

void sum_by_peer_copies(const sec_reduce_operand *shares, int devices, secant_dtype dtype, int64_t count) {
    if (dtype == SECANT_F32)
        sum_shares<float>(shares, devices, count);
    else
        sum_shares<double>(shares, devices, count);
}

} // namespace gpu
