/* Each GPU's memory is a range of addresses of its own. SECANT_SIM_MEMORY gives its size in MiB. */
#include "sim.h"

#include <algorithm>
#include <cstdlib>
#include <map>
#include <memory>
#include <sys/mman.h>

namespace sim {
namespace {

enum : size_t { RANGE = size_t(1) << 35, ALIGNMENT = 256, PAGE = 1 << 16, POISONED = 1 << 16 };

using blocks = std::map<uintptr_t, size_t>;
blocks allocated[MOST_GPUS], pinned;
size_t open_bytes[MOST_GPUS];

char *range_of(int gpu) {
    static void *all = mmap(nullptr, RANGE * MOST_GPUS, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return static_cast<char *>(all) + gpu * RANGE;
}

size_t round_up(size_t n, size_t multiple) { return (n + multiple - 1) / multiple * multiple; }
size_t capacity() { return size_t(setting("SECANT_SIM_MEMORY", 16384)) << 20; }

bool holds(const blocks &all, const void *address, size_t bytes) {
    auto after = all.upper_bound(uintptr_t(address));
    if (after == all.begin()) return false;
    --after;
    return uintptr_t(address) + bytes <= after->first + after->second;
}

int range_holding(uintptr_t address) {
    const uintptr_t offset = address - uintptr_t(range_of(0));
    return offset < RANGE * MOST_GPUS ? int(offset / RANGE) : -1;
}

} // namespace

int owner(const void *address, size_t bytes) {
    const int gpu = range_holding(uintptr_t(address));
    return gpu >= 0 && holds(allocated[gpu], address, bytes) ? gpu : -1;
}

/* Host memory cannot be closed to a kernel, so a word that points into it is taken for a pointer. */
bool is_stray(uintptr_t word, int gpu) {
    if (range_holding(word) >= 0) return range_holding(word) != gpu;
    void *page = reinterpret_cast<void *>(word & ~uintptr_t(4095)); // NOLINT(performance-no-int-to-ptr)
    return word >> 44 && !(word >> 48) && msync(page, 1, MS_ASYNC) == 0;
}

void expose(unsigned gpus) {
    for (int gpu = 0; gpu < MOST_GPUS; gpu++) {
        size_t bytes = 0, &open = open_bytes[gpu];
        if (gpus >> gpu & 1 && !allocated[gpu].empty()) {
            const auto &top = *allocated[gpu].rbegin();
            bytes = round_up(top.first + top.second - uintptr_t(range_of(gpu)), PAGE);
        }
        if (bytes > open) mprotect(range_of(gpu), bytes, PROT_READ | PROT_WRITE);
        if (bytes < open) mprotect(range_of(gpu) + bytes, open - bytes, PROT_NONE);
        open = bytes;
    }
}

} // namespace sim

using namespace sim;

cudaError_t cudaMemGetInfo(size_t *left, size_t *total) {
    *left = *total = capacity();
    for (const auto &block : allocated[current]) *left -= block.second;
    return sticky;
}

cudaError_t cudaMalloc(void **data, size_t bytes) {
    size_t left, total;
    if (is_capturing()) return refuse(cudaErrorStreamCaptureUnsupported, "cudaMalloc during a capture");
    if (cudaMemGetInfo(&left, &total) || bytes > left) return sticky ? sticky : cudaErrorMemoryAllocation;
    char *place = range_of(current) + PAGE;
    for (const auto &block : allocated[current]) {
        if (uintptr_t(place) + bytes <= block.first) break;
        place += round_up(block.first + block.second, ALIGNMENT) - uintptr_t(place);
    }
    allocated[current][uintptr_t(place)] = bytes;
    expose(1U << current);
    memset(*data = place, 0xff, std::min<size_t>(bytes, POISONED));
    expose(0);
    return cudaSuccess;
}

cudaError_t cudaFree(void *data) {
    const int gpu = owner(data), before = current;
    if (!data) return cudaSuccess;
    if (gpu < 0 || !allocated[gpu].count(uintptr_t(data)))
        return refuse(cudaErrorInvalidValue, "cudaFree of no allocation");
    current = gpu;
    const cudaError_t status = cudaDeviceSynchronize();
    current = before;
    char *first = static_cast<char *>(data) + (round_up(uintptr_t(data), PAGE) - uintptr_t(data));
    const size_t bytes = allocated[gpu][uintptr_t(data)];
    if (bytes > 2 * PAGE) madvise(first, (bytes / PAGE - 1) * PAGE, MADV_DONTNEED);
    allocated[gpu].erase(uintptr_t(data));
    return status;
}

cudaError_t cudaHostAlloc(void **data, size_t bytes, unsigned) {
    if (!(*data = aligned_alloc(ALIGNMENT, round_up(bytes, ALIGNMENT)))) return cudaErrorMemoryAllocation;
    pinned[uintptr_t(*data)] = bytes;
    return sticky;
}

cudaError_t cudaFreeHost(void *data) {
    const cudaError_t status = cudaDeviceSynchronize();
    if (!pinned.erase(uintptr_t(data))) return refuse(cudaErrorInvalidValue, "cudaFreeHost of no allocation");
    free(data);
    return status;
}

/* As on hardware, a copy from pageable memory reads it at once, and a copy to it returns when it is done. */
cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t bytes, cudaMemcpyKind, cudaStream_t stream) {
    unsigned gpus = 0;
    for (const void *side : {static_cast<const void *>(to), from}) {
        if (range_holding(uintptr_t(side)) < 0) continue;
        const int gpu = owner(side, bytes);
        if (gpu < 0) return refuse(cudaErrorInvalidValue, "a copy leaves its allocation");
        gpus |= 1U << gpu;
    }
    const auto is_pageable = [&](const void *side) { return owner(side) < 0 && !holds(pinned, side, bytes); };
    std::shared_ptr<char[]> staged;
    if (is_pageable(from)) staged.reset(new char[bytes]), from = memcpy(staged.get(), from, bytes);
    const cudaError_t status = enqueue(stream, gpus, [to, from, bytes, staged] { memcpy(to, from, bytes); });
    return status || !is_pageable(to) ? status : cudaStreamSynchronize(stream);
}

cudaError_t cudaMemsetAsync(void *data, int byte, size_t bytes, cudaStream_t stream) {
    if (owner(data, bytes) != gpu_of(stream))
        return refuse(cudaErrorInvalidValue, "a memset outside its GPU's allocations");
    return enqueue(stream, 1U << gpu_of(stream), [=] { memset(data, byte, bytes); });
}
