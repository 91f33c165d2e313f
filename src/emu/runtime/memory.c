#include "emu/runtime/memory.h"

#include "core/text.h"
#include "emu/machine/limits.h"
#include "emu/runtime/devices.h"
#include "emu/runtime/errors.h"
#include "emu/runtime/submit.h"

#include <stdlib.h>

/* So much of a new allocation is filled with NaNs. Filling all of it would make unused memory real. */
enum { POISONED_BYTES = 1 << 20 };

static size_t used_bytes[EMU_MOST_GPUS];

emu_region *emu_allocate_region(emu_region_kind kind, int gpu, size_t bytes) {
    void *memory;
    if (posix_memalign(&memory, EMU_ALLOCATION_ALIGNMENT, SEC_MAX(bytes, 1))) {
        sec_set_message("out of memory");
        return NULL;
    }

    emu_region *region = emu_region_open(kind, gpu, memory, bytes);
    if (!region) {
        free(memory);
        return NULL;
    }

    if (gpu != EMU_ANY_GPU) used_bytes[gpu] += bytes;
    memset(memory, EMU_NAN_BYTE, SEC_MIN(bytes, POISONED_BYTES));
    return region;
}

void emu_release_region(emu_region *region) {
    if (region->gpu != EMU_ANY_GPU) used_bytes[region->gpu] -= (size_t)region->end;
    emu_region_close(region);
    free(region->bytes);
}

EMU_EXPORT emu_error cudaMemGetInfo(size_t *free_bytes, size_t *total_bytes) {
    *total_bytes = emu_gpu_bytes();
    *free_bytes = *total_bytes - SEC_MIN(used_bytes[emu_current_gpu()], *total_bytes);
    return emu_sticky_error();
}

EMU_EXPORT emu_error cudaMallocAsync(void **data, size_t bytes, emu_stream *stream) {
    (void)stream;
    size_t free_bytes;
    size_t total_bytes;
    *data = NULL;
    SEC_TRY(cudaMemGetInfo(&free_bytes, &total_bytes));
    if (bytes == 0) return EMU_SUCCESS;

    emu_region *region = bytes <= free_bytes ? emu_allocate_region(EMU_ALLOCATED, emu_current_gpu(), bytes) : NULL;
    if (!region) return emu_note_error(EMU_OUT_OF_MEMORY);

    SEC_PRINT(region->name, "an allocation of %zu bytes", bytes);
    *data = emu_pointer(emu_region_address(region));
    return EMU_SUCCESS;
}

emu_error cudaMalloc(void **data, size_t bytes) {
    SEC_TRY(emu_require_no_capture("cudaMalloc"));
    return cudaMallocAsync(data, bytes, NULL);
}

EMU_EXPORT emu_error cudaMallocPitch(void **data, size_t *pitch, size_t width, size_t height) {
    *pitch = (width + EMU_ALLOCATION_ALIGNMENT - 1) / EMU_ALLOCATION_ALIGNMENT * EMU_ALLOCATION_ALIGNMENT;

    size_t bytes;
    return __builtin_mul_overflow(*pitch, height, &bytes) ? emu_note_error(EMU_OUT_OF_MEMORY) : cudaMalloc(data, bytes);
}

emu_error cudaMallocHost(void **data, size_t bytes) {
    emu_region *region = emu_allocate_region(EMU_HOST_ALLOCATED, EMU_ANY_GPU, bytes);
    if (!region) return emu_note_error(EMU_OUT_OF_MEMORY);
    if (emu_region_share_with_host(region)) {
        emu_release_region(region);
        return emu_note_error(EMU_OUT_OF_MEMORY);
    }

    SEC_PRINT(region->name, "a pinned or managed allocation of %zu bytes", bytes);
    *data = region->bytes;
    return EMU_SUCCESS;
}

EMU_EXPORT emu_error cudaHostAlloc(void **data, size_t bytes, unsigned flags) {
    (void)flags;
    return cudaMallocHost(data, bytes);
}

EMU_EXPORT emu_error cudaMallocManaged(void **data, size_t bytes, unsigned flags) {
    return cudaHostAlloc(data, bytes, flags);
}

EMU_EXPORT emu_error cudaHostGetDevicePointer(void **on_device, void *on_host, unsigned flags) {
    (void)flags;
    *on_device = on_host;
    return emu_region_with((uintptr_t)on_host, 0) ? EMU_SUCCESS
                                                  : EMU_REFUSE(EMU_INVALID_VALUE, "maps memory that is not pinned");
}

static emu_error find_allocation(void *data, emu_region **region) {
    *region = emu_region_with((uintptr_t)data, 0);
    const bool is_allocated = *region && ((*region)->kind == EMU_ALLOCATED || (*region)->kind == EMU_HOST_ALLOCATED);
    const bool is_start = is_allocated && emu_region_offset(*region, (uintptr_t)data) == 0;
    if (is_start && !(*region)->is_being_freed) return EMU_SUCCESS;

    *region = NULL;
    return EMU_REFUSE(EMU_INVALID_VALUE, "frees what is no allocation of its own, or has been freed");
}

/* As on hardware, it first waits for the GPUs that may still use the memory. */
emu_error cudaFree(void *data) {
    emu_region *region;
    if (!data) return emu_sticky_error();
    SEC_TRY(emu_require_no_capture("cudaFree"));

    const emu_error error = find_allocation(data, &region);
    if (!region) return error;

    for (int gpu = 0; gpu < emu_gpu_count(); gpu++)
        if (region->gpu == gpu || region->gpu == EMU_ANY_GPU) emu_run_gpu(gpu);
    emu_release_region(region);
    return emu_sticky_error();
}

emu_error cudaFreeHost(void *data) {
    return cudaFree(data);
}

/* The memory goes when the stream has come to this, or when a graph that holds it is destroyed. */
typedef struct {
    emu_work work;
    uint64_t address;
} late_free;

static void free_late(emu_work *work) {
    emu_region *region = emu_region_with(((late_free *)work)->address, 0);
    if (region) emu_release_region(region);
}

EMU_EXPORT emu_error cudaFreeAsync(void *data, emu_stream *stream) {
    emu_region *region;
    if (!data) return emu_sticky_error();
    const emu_error error = find_allocation(data, &region);
    if (!region) return error;
    region->is_being_freed = true;

    late_free *late = emu_new_work(sizeof *late, emu_do_nothing);
    if (!late) return emu_note_error(EMU_OUT_OF_MEMORY);

    late->work.release = free_late;
    late->address = (uintptr_t)data;
    return emu_submit(stream, &late->work);
}

/* cudaPointerAttributes, and its cudaMemoryType. */
typedef struct {
    enum { UNREGISTERED, PINNED, ON_DEVICE } type;

    int gpu;
    const void *on_device;
    const void *on_host;
} pointer_attributes;

EMU_EXPORT emu_error cudaPointerGetAttributes(pointer_attributes *attributes, const void *data) {
    const emu_region *region = emu_region_with((uintptr_t)data, 0);
    if (!region)
        *attributes = (pointer_attributes){.type = UNREGISTERED, .gpu = -2, .on_host = data};
    else if (region->gpu == EMU_ANY_GPU)
        *attributes = (pointer_attributes){PINNED, emu_current_gpu(), data, data};
    else
        *attributes = (pointer_attributes){.type = ON_DEVICE, .gpu = region->gpu, .on_device = data};
    return EMU_SUCCESS;
}
