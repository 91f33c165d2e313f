#include "emu/runtime/copies.h"

#include "emu/machine/region.h"
#include "emu/runtime/errors.h"
#include "emu/runtime/streams.h"
#include "emu/runtime/submit.h"

#include <string.h>

/* The rows of a copy or of a fill, on one side. */
typedef struct {
    const void *start;
    size_t pitch;
} side;

typedef struct {
    emu_work work;
    side to;
    side from; /* has no start for a fill */
    int byte;
    size_t width;
    size_t height;
    char staged[]; /* the rows of a source in pageable memory */
} transfer;

static size_t span_of(side rows, size_t width, size_t height) {
    return (height - 1) * rows.pitch + width;
}

static bool is_too_large(side rows, size_t height) {
    return rows.pitch > PTRDIFF_MAX / height;
}

static bool is_pageable(side rows) {
    return emu_window_of((uintptr_t)rows.start) == EMU_HOST_WINDOW && !emu_region_with((uintptr_t)rows.start, 1);
}

/* Gives the host's pointer to a side. Hardware lets a copy run on into the next tensor of the same allocation. */
static emu_error find_rows(side rows, size_t width, size_t height, const char *verb, char **bytes) {
    *bytes = (char *)rows.start;
    if (!rows.start) return EMU_REFUSE(EMU_INVALID_VALUE, "%s through a null pointer in a copy or a fill", verb);
    if (is_pageable(rows)) return EMU_SUCCESS;

    const uint64_t address = (uintptr_t)rows.start;
    const size_t span = span_of(rows, width, height);
    const emu_region *region = emu_region_near(address);
    if (!region || region->kind == EMU_FREED)
        return emu_fail_at_call("crash", "the memory has been freed, or the pointer is wild",
                                "%s outside every allocation in a copy or a fill", verb);

    const int64_t offset = emu_region_offset(region, address);
    *bytes = (char *)region->bytes + offset;
    if (emu_region_with(address, span)) return EMU_SUCCESS;
    return emu_fail_at_call("overrun", "a copy or a fill takes its size in bytes",
                            "%s %zu bytes from byte %td on of %s, which has %td, in a copy or a fill", verb, span,
                            (ptrdiff_t)(offset - region->begin), region->name,
                            (ptrdiff_t)(region->end - region->begin));
}

static emu_error find_sides(const transfer *job, char **to, char **from) {
    *from = NULL;
    SEC_TRY(find_rows(job->to, job->width, job->height, "writes", to));
    return job->from.start ? find_rows(job->from, job->width, job->height, "reads", from) : EMU_SUCCESS;
}

/* The memory is looked for again, since it may have been freed in the meantime. */
static void run_transfer(emu_work *work) {
    const transfer *job = (transfer *)work;
    char *to;
    char *from;
    if (find_sides(job, &to, &from)) return;

    for (size_t row = 0; row < job->height; row++) {
        if (from)
            memmove(to + row * job->to.pitch, from + row * job->from.pitch, job->width);
        else
            memset(to + row * job->to.pitch, job->byte, job->width);
    }
}

/* As on hardware, a copy from pageable memory reads it at once, and one to it returns when it is done. */
static emu_error submit_transfer(const transfer *job, emu_stream *stream) {
    char *to;
    char *from;
    if (job->width == 0 || job->height == 0) return emu_sticky_error();
    if (job->to.pitch < job->width) return EMU_REFUSE(EMU_INVALID_VALUE, "writes rows wider than their pitch");
    if (is_too_large(job->to, job->height) || is_too_large(job->from, job->height))
        return EMU_REFUSE(EMU_INVALID_VALUE, "copies or fills more bytes than there can be; a size may be negative");
    SEC_TRY(find_sides(job, &to, &from));

    const bool is_staged = from && is_pageable(job->from);
    const size_t staged_bytes = is_staged ? span_of(job->from, job->width, job->height) : 0;
    transfer *queued = emu_new_work(sizeof *queued + staged_bytes, run_transfer);
    if (!queued) return emu_note_error(EMU_OUT_OF_MEMORY);

    const emu_work work = queued->work;
    *queued = *job;
    queued->work = work;
    if (is_staged) queued->from.start = memcpy(queued->staged, from, staged_bytes);

    SEC_TRY(emu_submit(stream, &queued->work));
    return is_pageable(job->to) ? cudaStreamSynchronize(stream) : EMU_SUCCESS;
}

EMU_EXPORT emu_error cudaMemcpy2DAsync(void *to, size_t to_pitch, const void *from, size_t from_pitch, size_t width,
                                       size_t height, int direction, emu_stream *stream) {
    const transfer job = {.to = {to, to_pitch}, .from = {from, from_pitch}, .width = width, .height = height};
    if (width == 0 || height == 0) return emu_sticky_error();
    if (!from) return EMU_REFUSE(EMU_INVALID_VALUE, "copies from a null pointer");
    if (to_pitch < width || from_pitch < width)
        return EMU_REFUSE(EMU_INVALID_VALUE, "copies rows wider than their pitch");

    const bool wants_device_source = direction == EMU_DEVICE_TO_HOST || direction == EMU_DEVICE_TO_DEVICE;
    const bool wants_device_target = direction == EMU_HOST_TO_DEVICE || direction == EMU_DEVICE_TO_DEVICE;
    if ((wants_device_source && is_pageable(job.from)) || (wants_device_target && is_pageable(job.to)))
        return EMU_REFUSE(EMU_INVALID_VALUE, "copies with a cudaMemcpyKind that takes host memory for the device's");
    return submit_transfer(&job, stream);
}

/* A copy between devices may return before it is done. */
EMU_EXPORT emu_error cudaMemcpy2D(void *to, size_t to_pitch, const void *from, size_t from_pitch, size_t width,
                                  size_t height, int direction) {
    SEC_TRY(cudaMemcpy2DAsync(to, to_pitch, from, from_pitch, width, height, direction, NULL));

    const bool involves_host =
        emu_window_of((uintptr_t)to) == EMU_HOST_WINDOW || emu_window_of((uintptr_t)from) == EMU_HOST_WINDOW;
    return involves_host ? cudaStreamSynchronize(NULL) : EMU_SUCCESS;
}

emu_error cudaMemcpyAsync(void *to, const void *from, size_t bytes, int direction, emu_stream *stream) {
    return cudaMemcpy2DAsync(to, bytes, from, bytes, bytes, 1, direction, stream);
}

emu_error cudaMemcpy(void *to, const void *from, size_t bytes, int direction) {
    return cudaMemcpy2D(to, bytes, from, bytes, bytes, 1, direction);
}

EMU_EXPORT emu_error cudaMemcpyPeerAsync(void *to, int to_gpu, const void *from, int from_gpu, size_t bytes,
                                         emu_stream *stream) {
    (void)to_gpu;
    (void)from_gpu;
    return cudaMemcpyAsync(to, from, bytes, EMU_DEVICE_TO_DEVICE, stream);
}

EMU_EXPORT emu_error cudaMemset2DAsync(void *data, size_t pitch, int byte, size_t width, size_t height,
                                       emu_stream *stream) {
    const transfer job = {.to = {data, pitch}, .byte = byte, .width = width, .height = height};
    if (width > 0 && is_pageable(job.to)) return EMU_REFUSE(EMU_INVALID_VALUE, "fills memory that is not the device's");
    return submit_transfer(&job, stream);
}

EMU_EXPORT emu_error cudaMemset2D(void *data, size_t pitch, int byte, size_t width, size_t height) {
    return cudaMemset2DAsync(data, pitch, byte, width, height, NULL);
}

emu_error cudaMemsetAsync(void *data, int byte, size_t bytes, emu_stream *stream) {
    return cudaMemset2DAsync(data, bytes, byte, bytes, 1, stream);
}

EMU_EXPORT emu_error cudaMemset(void *data, int byte, size_t bytes) {
    return cudaMemsetAsync(data, byte, bytes, NULL);
}
