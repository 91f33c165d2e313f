/* The CUDA runtime's functions that allocate, copy and fill memory. */
#include "address_space.h"
#include "device.h"
#include "streams.h"

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <sys/mman.h>

using namespace sim;

namespace {

constexpr size_t ALIGNMENT = 256;
constexpr size_t POISONED_BYTES = 1 << 16; /* so much of a new allocation is filled with NaNs */

allocation_map pinned_allocations;

/* Returns the lowest place on a GPU that has room. */
char *find_room(int gpu, size_t bytes) {
    char *place = range_of(gpu) + PAGE_BYTES;
    for (const auto &[start, size] : allocations_of(gpu)) {
        if (uintptr_t(place) + bytes <= start) break;
        place += round_up(start + size, ALIGNMENT) - uintptr_t(place);
    }
    return place;
}

/* Hands the whole pages inside a large allocation back to the system. */
void release_pages(void *data, size_t bytes) {
    if (bytes <= 2 * PAGE_BYTES) return;

    char *first_page = static_cast<char *>(data) + (round_up(uintptr_t(data), PAGE_BYTES) - uintptr_t(data));
    madvise(first_page, (bytes / PAGE_BYTES - 1) * PAGE_BYTES, MADV_DONTNEED);
}

bool is_pageable(const void *address, size_t bytes) {
    return owner(address) < 0 && !contains(pinned_allocations, address, bytes);
}

} // namespace

cudaError_t cudaMemGetInfo(size_t *free_bytes, size_t *total_bytes) {
    *total_bytes = gpu_memory_bytes();
    *free_bytes = *total_bytes;
    for (const auto &allocation : allocations_of(current_gpu)) *free_bytes -= allocation.second;
    return sticky_error;
}

cudaError_t cudaMalloc(void **data, size_t bytes) {
    if (is_capturing()) return refuse(cudaErrorStreamCaptureUnsupported, "cudaMalloc during a capture");

    size_t free_bytes;
    size_t total_bytes;
    if (cudaMemGetInfo(&free_bytes, &total_bytes) != cudaSuccess) return sticky_error;
    if (bytes > free_bytes) return cudaErrorMemoryAllocation;

    *data = find_room(current_gpu, bytes);
    allocations_of(current_gpu)[uintptr_t(*data)] = bytes;

    open_memory_of(1U << current_gpu);
    memset(*data, 0xff, std::min(bytes, POISONED_BYTES));
    open_memory_of(0);
    return cudaSuccess;
}

/* As on hardware, it first waits for the GPU that owns the memory. */
cudaError_t cudaFree(void *data) {
    if (!data) return cudaSuccess;

    const int gpu = owner(data);
    if (gpu < 0 || !allocations_of(gpu).count(uintptr_t(data)))
        return refuse(cudaErrorInvalidValue, "cudaFree of no allocation");

    const int callers_gpu = std::exchange(current_gpu, gpu);
    const cudaError_t status = cudaDeviceSynchronize();
    current_gpu = callers_gpu;

    release_pages(data, allocations_of(gpu)[uintptr_t(data)]);
    allocations_of(gpu).erase(uintptr_t(data));
    return status;
}

cudaError_t cudaHostAlloc(void **data, size_t bytes, unsigned) {
    *data = aligned_alloc(ALIGNMENT, round_up(bytes, ALIGNMENT));
    if (!*data) return cudaErrorMemoryAllocation;

    pinned_allocations[uintptr_t(*data)] = bytes;
    return sticky_error;
}

cudaError_t cudaFreeHost(void *data) {
    const cudaError_t status = cudaDeviceSynchronize();
    if (!pinned_allocations.count(uintptr_t(data)))
        return refuse(cudaErrorInvalidValue, "cudaFreeHost of no allocation");

    pinned_allocations.erase(uintptr_t(data));
    free(data);
    return status;
}

/* As on hardware, a copy from pageable memory reads it at once, and a copy to it returns when it is done. */
cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t bytes, cudaMemcpyKind, cudaStream_t stream) {
    unsigned gpu_mask = 0;
    for (const void *side : {static_cast<const void *>(to), from}) {
        if (gpu_with_range(uintptr_t(side)) < 0) continue;

        const int gpu = owner(side, bytes);
        if (gpu < 0) return refuse(cudaErrorInvalidValue, "a copy leaves its allocation");
        gpu_mask |= 1U << gpu;
    }

    std::shared_ptr<char[]> staged;
    if (is_pageable(from, bytes)) {
        staged.reset(new char[bytes]);
        memcpy(staged.get(), from, bytes);
        from = staged.get();
    }

    const cudaError_t status = enqueue(stream, gpu_mask, [to, from, bytes, staged] { memcpy(to, from, bytes); });
    if (status != cudaSuccess || !is_pageable(to, bytes)) return status;
    return cudaStreamSynchronize(stream);
}

cudaError_t cudaMemsetAsync(void *data, int byte, size_t bytes, cudaStream_t stream) {
    if (owner(data, bytes) != gpu_of(stream))
        return refuse(cudaErrorInvalidValue, "a memset outside its GPU's allocations");
    return enqueue(stream, 1U << gpu_of(stream), [=] { memset(data, byte, bytes); });
}
