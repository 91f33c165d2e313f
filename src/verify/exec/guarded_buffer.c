#include "verify/exec/guarded_buffer.h"

#include "core/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

/* A multiple of every page size, and wide enough that a row too far still lands in it. */
enum { GUARD = 1 << 16, LINE = 64, HUGE_PAGE = 1 << 21, RED_ZONE = 1 << 12 };

static size_t round_up(size_t n, size_t multiple) { return (n + multiple - 1) / multiple * multiple; }
static size_t item_of(const sec_buffer *buffer) { return (size_t)sec_dtype(buffer->tensor->dtype)->size; }
static size_t span_of(const sec_buffer *buffer) { return (size_t)sec_tensor_span(buffer->tensor) * item_of(buffer); }
static size_t size_of(const sec_buffer *buffer) { return (size_t)(buffer->end - buffer->begin); }

/* The elements end in the last line before the guard page, so that reading past that line faults. */
int sec_buffer_open(sec_buffer *buffer, secant_tensor *tensor, int shift, sec_fence fence) {
    const bool guarded = fence == SEC_GUARD_PAGES;
    const size_t zone = fence == SEC_RED_ZONES ? RED_ZONE : 0;
    *buffer = (sec_buffer){.tensor = tensor, .guarded = guarded};
    size_t offset = (size_t)shift * item_of(buffer), used = round_up(offset + span_of(buffer), LINE);
    size_t size = guarded ? round_up(used + LINE, (size_t)sysconf(_SC_PAGESIZE)) : used + 2 * zone;
    if (guarded) {
        char *map = mmap(NULL, size + (size_t)2 * GUARD, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (map != MAP_FAILED && mprotect(map + GUARD, size, PROT_READ | PROT_WRITE) == 0)
            buffer->begin = map + GUARD;
        else if (map != MAP_FAILED)
            munmap(map, size + (size_t)2 * GUARD);
    } else {
        buffer->begin = aligned_alloc(LINE, size);
    }
    if (!buffer->begin)
        return SEC_FAIL("the shape is too large for memory: %.3g GiB more is needed", (double)size / (1 << 30));
    if (guarded && size >= HUGE_PAGE) madvise(buffer->begin, size, MADV_HUGEPAGE);
    buffer->end = buffer->begin + size;
    tensor->data = buffer->end - zone - used + offset;
    return 0;
}

void sec_buffer_close(sec_buffer *buffer) {
    if (buffer->guarded && buffer->begin)
        munmap(buffer->begin - GUARD, size_of(buffer) + (size_t)2 * GUARD);
    else
        free(buffer->begin);
    free(buffer->snapshot);
    *buffer = (sec_buffer){0};
}

/* The elements as runs of bytes: one if they are packed. */
static int64_t runs_of(const sec_buffer *buffer, size_t *bytes) {
    bool packed = sec_tensor_is_packed(buffer->tensor);
    *bytes = packed ? span_of(buffer) : item_of(buffer);
    return packed ? 1 : secant_count(buffer->tensor);
}

static size_t run_at(const sec_buffer *buffer, int64_t run) {
    return (size_t)((char *)buffer->tensor->data - buffer->begin) +
           (size_t)sec_tensor_offset(buffer->tensor, run) * item_of(buffer);
}

void sec_buffer_fill(const sec_buffer *buffer, int byte) {
    size_t bytes;
    for (int64_t run = 0, runs = runs_of(buffer, &bytes); run < runs; run++)
        memset(buffer->begin + run_at(buffer, run), byte, bytes);
}

/* With gaps, this wipes the elements too. */
void sec_buffer_surround(const sec_buffer *buffer, int byte) {
    char *data = buffer->tensor->data, *after = sec_tensor_is_packed(buffer->tensor) ? data + span_of(buffer) : data;
    memset(buffer->begin, byte, (size_t)(data - buffer->begin));
    memset(after, byte, (size_t)(buffer->end - after));
}

int sec_buffer_snapshot(sec_buffer *buffer) {
    if (!buffer->snapshot) buffer->snapshot = malloc(size_of(buffer));
    if (!buffer->snapshot) return SEC_FAIL("the shape is too large for memory");
    memcpy(buffer->snapshot, buffer->begin, size_of(buffer));
    return 0;
}

int64_t sec_buffer_changed(const sec_buffer *buffer) {
    if (memcmp(buffer->begin, buffer->snapshot, size_of(buffer)) == 0) return -1;
    for (int64_t i = 0, count = secant_count(buffer->tensor); i < count; i++) {
        size_t at = run_at(buffer, i);
        if (memcmp(buffer->begin + at, buffer->snapshot + at, item_of(buffer)) != 0) return i;
    }
    return -1;
}

const char *sec_buffer_trespass(const sec_buffer *buffer) {
    size_t bytes, at = 0;
    if (memcmp(buffer->begin, buffer->snapshot, size_of(buffer)) == 0) return NULL;
    for (int64_t run = 0, runs = runs_of(buffer, &bytes); run < runs; run++)
        memcpy(buffer->snapshot + run_at(buffer, run), buffer->begin + run_at(buffer, run), bytes);
    if (memcmp(buffer->begin, buffer->snapshot, size_of(buffer)) == 0) return NULL;
    while (buffer->begin[at] == buffer->snapshot[at]) at++;
    return buffer->begin + at;
}

bool sec_buffer_guards(const sec_buffer *buffer, const void *address) {
    uintptr_t at = (uintptr_t)address, begin = (uintptr_t)buffer->begin, end = (uintptr_t)buffer->end;
    return buffer->guarded && ((at >= begin - GUARD && at < begin) || (at >= end && at < end + GUARD));
}

void sec_buffer_place(const sec_buffer *buffer, const void *address, char *text, size_t size) {
    int64_t at = (intptr_t)address - (intptr_t)buffer->tensor->data, item = (int64_t)item_of(buffer);
    int64_t span = (int64_t)span_of(buffer), distance = at < 0 ? (item - 1 - at) / item : (at - span) / item + 1;
    if (at >= 0 && at < span)
        sec_append(text, size, "between the strided elements of");
    else
        sec_append(text, size, "%" PRId64 " element%s %s of", distance, distance == 1 ? "" : "s",
                   at < 0 ? "before the start" : "past the end");
}
