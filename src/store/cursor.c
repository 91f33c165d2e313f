/* What reading a tensor needs in every format: the checks before it, and the byte order after it. */
#include "store/cursor.h"

#include "store/format.h"

/* The fewest consecutive elements that are worth a read of their own, in a format that has no chunks. */
enum { SHORTEST_RUN = 512 };

/* Along the axis with the shortest stride, a view is read in runs too. */
static int fastest_axis_of(const sec_entry *entry) {
    int fastest = sec_axis_in_storage_order(entry->rank, entry->is_column_major, 0);
    for (int axis = 0; entry->stride && axis < entry->rank; axis++) {
        const bool is_faster = entry->stride[fastest] == 0 || entry->stride[axis] < entry->stride[fastest];
        if (entry->stride[axis] > 0 && is_faster) fastest = axis;
    }
    return fastest;
}

int sec_cursor_open(sec_cursor *cursor, sec_file *file, const sec_entry *entry) {
    if (entry->inner) return sec_cursor_open(cursor, entry->part, entry->inner);

    *cursor = (sec_cursor){.file = file, .entry = entry, .is_concurrent = file->format->is_concurrent && entry->dtype};
    if (entry->problem) return SEC_FAIL("%s", entry->problem);
    if (entry->is_external) return SEC_FAIL("it lies in %s, which only --follow reads", entry->target);
    if (entry->kind != SEC_TENSOR) return SEC_FAIL("it is a %s", entry->kind == SEC_GROUP ? "group" : "link");

    const int fastest_axis = fastest_axis_of(entry);
    for (int axis = 0; axis < entry->rank; axis++)
        cursor->grain[axis] = axis == fastest_axis ? SEC_MIN(entry->shape[axis], SHORTEST_RUN) : 1;

    cursor->holds_file = true;
    SEC_TRY(sec_file_hold(file));
    return file->format->open_cursor ? file->format->open_cursor(cursor) : 0;
}

void sec_cursor_close(sec_cursor *cursor) {
    if (cursor->format_state) cursor->file->format->close_cursor(cursor);
    if (cursor->holds_file) sec_file_release(cursor->file);
    cursor->format_state = NULL;
    cursor->holds_file = false;
}

/* Reverses the bytes of each of `count` numbers of `size` bytes. */
static void swap_bytes(void *numbers, int size, int64_t count) {
    if (size == 2) {
        uint16_t *words = numbers;
        for (int64_t i = 0; i < count; i++) words[i] = __builtin_bswap16(words[i]);
    } else if (size == 4) {
        uint32_t *words = numbers;
        for (int64_t i = 0; i < count; i++) words[i] = __builtin_bswap32(words[i]);
    } else if (size == 8) {
        uint64_t *words = numbers;
        for (int64_t i = 0; i < count; i++) words[i] = __builtin_bswap64(words[i]);
    }
}

int sec_cursor_read(sec_cursor *cursor, const sec_box *box, void *values) {
    const sec_entry *entry = cursor->entry;
    if (!entry->dtype) return SEC_FAIL("its elements are of type %s, not numbers", entry->type);
    if (box->count == 0) return 0;

    SEC_TRY(cursor->file->format->read(cursor, box, values));

    /* The two parts of a complex number are swapped separately. */
    if (entry->is_byte_swapped)
        swap_bytes(values, sec_dtype(sec_part_of(entry->dtype))->size, box->count * sec_parts(entry->dtype));
    return 0;
}

int sec_cursor_read_texts(sec_cursor *cursor, const sec_box *box, sec_pool *pool, const char **texts) {
    const sec_format *format = cursor->file->format;
    if (!format->read_texts) return SEC_FAIL("elements of type %s cannot be read", cursor->entry->type);
    if (box->count == 0) return 0;

    return format->read_texts(cursor, box, pool, texts);
}
