#include "verify/exec/guarded_buffer.h"

#include "core/pool.h"
#include "core/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

/* In bytes. */
enum {
    GUARD_SIZE = 1 << 16, /* a multiple of every page size, and wide enough that one row too far still lands in it */
    RED_ZONE_SIZE = 1 << 12
};

static size_t round_up(size_t size, size_t multiple) {
    return (size + multiple - 1) / multiple * multiple;
}

static size_t element_size(const sec_guarded_buffer *buffer) {
    return (size_t)sec_dtype(buffer->tensor->dtype)->size;
}

/* Returns the bytes from the first element to the end of the last, gaps included. */
static size_t span_of(const sec_guarded_buffer *buffer) {
    return (size_t)sec_tensor_span(buffer->tensor) * element_size(buffer);
}

static char *map_between_guard_pages(size_t size) {
    const size_t mapped_size = size + (size_t)2 * GUARD_SIZE;
    char *mapping = mmap(NULL, mapped_size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping == MAP_FAILED) return NULL;

    char *usable = mapping + GUARD_SIZE;
    if (mprotect(usable, size, PROT_READ | PROT_WRITE) != 0) {
        munmap(mapping, mapped_size);
        return NULL;
    }
    return usable;
}

/* The elements end in the last cache line before the guard page, so that reading past that line faults. */
int sec_buffer_open(sec_guarded_buffer *buffer, secant_tensor *tensor, int misalignment, sec_guard guard) {
    *buffer = (sec_guarded_buffer){.tensor = tensor, .guard = guard};
    const size_t offset = (size_t)misalignment * element_size(buffer);
    const size_t used = round_up(offset + span_of(buffer), SEC_CACHE_LINE_BYTES);
    const size_t red_zone = guard == SEC_RED_ZONES ? RED_ZONE_SIZE : 0;

    size_t size;
    if (guard == SEC_GUARD_PAGES) {
        size = round_up(used + SEC_CACHE_LINE_BYTES, (size_t)sysconf(_SC_PAGESIZE));
        buffer->begin = map_between_guard_pages(size);
    } else {
        size = used + 2 * red_zone;
        buffer->begin = aligned_alloc(SEC_CACHE_LINE_BYTES, size);
    }
    if (!buffer->begin)
        return SEC_FAIL("the shape is too large for memory: %.3g GiB more is needed", (double)size / (1 << 30));

    sec_prefer_huge_pages(buffer->begin, size);
    buffer->end = buffer->begin + size;
    buffer->elements = buffer->end - red_zone - used + offset;
    tensor->data = buffer->elements;
    return 0;
}

void sec_buffer_close(sec_guarded_buffer *buffer) {
    if (buffer->guard == SEC_GUARD_PAGES && buffer->begin)
        munmap(buffer->begin - GUARD_SIZE, sec_buffer_size(buffer) + (size_t)2 * GUARD_SIZE);
    else
        free(buffer->begin);

    free(buffer->snapshot);
    free(buffer->original);
    *buffer = (sec_guarded_buffer){0};
}

/* The elements as pieces of contiguous memory: one piece for a packed tensor, and otherwise one for each element. */
typedef struct {
    int64_t count;
    size_t size;
} pieces;

static pieces pieces_of(const sec_guarded_buffer *buffer) {
    if (sec_tensor_is_contiguous(buffer->tensor)) return (pieces){.count = 1, .size = span_of(buffer)};
    return (pieces){.count = secant_count(buffer->tensor), .size = element_size(buffer)};
}

/* Returns where the element with a row-major position lies, in bytes from the buffer's beginning. */
static size_t offset_of(const sec_guarded_buffer *buffer, int64_t position) {
    const size_t first = (size_t)(buffer->elements - buffer->begin);
    return first + (size_t)sec_tensor_offset(buffer->tensor, position) * element_size(buffer);
}

void sec_buffer_fill_elements(const sec_guarded_buffer *buffer, int byte) {
    const pieces piece = pieces_of(buffer);
    for (int64_t p = 0; p < piece.count; p++) memset(buffer->begin + offset_of(buffer, p), byte, piece.size);
}

void sec_buffer_fill_canaries(const sec_guarded_buffer *buffer, int byte) {
    if (!sec_tensor_is_contiguous(buffer->tensor)) {
        memset(buffer->begin, byte, sec_buffer_size(buffer));
        return;
    }

    char *after = buffer->elements + span_of(buffer);
    memset(buffer->begin, byte, (size_t)(buffer->elements - buffer->begin));
    memset(after, byte, (size_t)(buffer->end - after));
}

int sec_buffer_take_snapshot(sec_guarded_buffer *buffer) {
    if (!buffer->snapshot) buffer->snapshot = malloc(sec_buffer_size(buffer));
    if (!buffer->snapshot) return SEC_FAIL("the shape is too large for memory");

    memcpy(buffer->snapshot, buffer->begin, sec_buffer_size(buffer));
    return 0;
}

static bool equals_snapshot(const sec_guarded_buffer *buffer) {
    return memcmp(buffer->begin, buffer->snapshot, sec_buffer_size(buffer)) == 0;
}

bool sec_buffer_find_changed_element(const sec_guarded_buffer *buffer, int64_t *position) {
    if (equals_snapshot(buffer)) return false;

    const int64_t count = secant_count(buffer->tensor);
    for (int64_t i = 0; i < count; i++) {
        const size_t offset = offset_of(buffer, i);
        if (memcmp(buffer->begin + offset, buffer->snapshot + offset, element_size(buffer)) != 0) {
            *position = i;
            return true;
        }
    }
    return false;
}

const char *sec_buffer_find_changed_canary(const sec_guarded_buffer *buffer) {
    if (equals_snapshot(buffer)) return NULL;

    /* Once the snapshot has the new elements, only canaries can differ. */
    const pieces piece = pieces_of(buffer);
    for (int64_t p = 0; p < piece.count; p++) {
        const size_t offset = offset_of(buffer, p);
        memcpy(buffer->snapshot + offset, buffer->begin + offset, piece.size);
    }
    if (equals_snapshot(buffer)) return NULL;

    size_t offset = 0;
    while (buffer->begin[offset] == buffer->snapshot[offset]) offset++;
    return buffer->begin + offset;
}

const char *sec_buffer_find_other_canary(const sec_guarded_buffer *buffer, int byte) {
    for (const char *canary = buffer->begin; canary < buffer->elements; canary++)
        if (*canary != (char)byte) return canary;
    for (const char *canary = buffer->elements + span_of(buffer); canary < buffer->end; canary++)
        if (*canary != (char)byte) return canary;
    return NULL;
}

bool sec_buffer_guards(const sec_guarded_buffer *buffer, const void *address) {
    if (buffer->guard != SEC_GUARD_PAGES) return false;

    const uintptr_t touched = (uintptr_t)address;
    const uintptr_t begin = (uintptr_t)buffer->begin;
    const uintptr_t end = (uintptr_t)buffer->end;
    const bool is_in_lower_guard = touched >= begin - GUARD_SIZE && touched < begin;
    const bool is_in_upper_guard = touched >= end && touched < end + GUARD_SIZE;
    return is_in_lower_guard || is_in_upper_guard;
}

void sec_buffer_describe_address(const sec_guarded_buffer *buffer, const void *address, char *text, size_t size) {
    const int64_t offset = (intptr_t)address - (intptr_t)buffer->elements;
    const int64_t item = (int64_t)element_size(buffer);
    const int64_t span = (int64_t)span_of(buffer);
    if (offset >= 0 && offset < span) {
        sec_append(text, size, "between the strided elements of");
        return;
    }

    const bool is_before = offset < 0;
    const int64_t distance = is_before ? (item - 1 - offset) / item : (offset - span) / item + 1;
    sec_append(text, size, "%" PRId64 " element%s %s of", distance, distance == 1 ? "" : "s",
               is_before ? "before the start" : "past the end");
}
