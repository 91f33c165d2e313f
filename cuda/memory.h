/* Allocating, copying and filling GPU memory. */
#ifndef SEC_CUDA_MEMORY_H
#define SEC_CUDA_MEMORY_H

#include "cuda/context.h"

namespace gpu {

constexpr double BYTES_PER_GIB = 1 << 30;

/* Allocates on a GPU, which must be the current one. If memory is short, the failure says how much is free. */
void *allocate(const context &gpu, size_t bytes);

/* Enqueues a copy, with the host or any GPU on either side. */
void copy_bytes(cudaStream_t stream, void *to, const void *from, size_t bytes);

/* Enqueues the setting of each byte to `value`. */
void fill_bytes(cudaStream_t stream, void *data, size_t bytes, int value);

/* Enqueues the setting of each byte to zero. */
void clear_bytes(cudaStream_t stream, void *data, size_t bytes);

/* Cuts a call's workspace into aligned parts. While the call has no workspace yet, it only adds up their sizes. */
class workspace_layout {
    static constexpr size_t ALIGNMENT = 256; /* that of cudaMalloc */
    char *base;
    size_t used = 0;

  public:
    explicit workspace_layout(const secant_call *call) : base(static_cast<char *>(call->workspace)) {}

    /* Returns room for `count` elements, or NULL if there is no workspace. */
    template <class element> element *take(int64_t count) {
        const size_t offset = used;
        used += (size_t(count) * sizeof(element) + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
        return base ? reinterpret_cast<element *>(base + offset) : nullptr;
    }

    size_t bytes() const {
        return used;
    }
};

} // namespace gpu

#endif
