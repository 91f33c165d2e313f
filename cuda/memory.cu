/* Allocating, copying and filling GPU memory. */
#include "cuda/memory.h"

#include "cuda/failure.h"

namespace gpu {

[[noreturn]] static void fail_out_of_memory(const context &gpu, size_t needed_bytes) {
    ignore(cudaGetLastError());

    size_t free_bytes;
    size_t total_bytes;
    CHECK(cudaMemGetInfo(&free_bytes, &total_bytes));
    fail(SEC_FAILED, "out of memory on %s: %.3g GiB more is needed, and %.3g of %.3g GiB is free", gpu.device->name,
         double(needed_bytes) / BYTES_PER_GIB, double(free_bytes) / BYTES_PER_GIB, double(total_bytes) / BYTES_PER_GIB);
}

void *allocate(const context &gpu, size_t bytes) {
    void *data = nullptr;
    const cudaError_t status = cudaMalloc(&data, bytes ? bytes : 1);
    if (status == cudaErrorMemoryAllocation) fail_out_of_memory(gpu, bytes);
    check(status, "cudaMalloc");
    return data;
}

void copy_bytes(cudaStream_t stream, void *to, const void *from, size_t bytes) {
    if (bytes) CHECK(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream));
}

void fill_bytes(cudaStream_t stream, void *data, size_t bytes, int value) {
    if (bytes) CHECK(cudaMemsetAsync(data, value, bytes, stream));
}

void clear_bytes(cudaStream_t stream, void *data, size_t bytes) {
    fill_bytes(stream, data, bytes, 0);
}

} // namespace gpu
