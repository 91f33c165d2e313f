#include "store/raw.h"

#include "core/text.h"

#include <stdio.h>
#include <stdlib.h>

enum { MOST_TEXT_BYTES = 1 << 26 };

static int fetch_from_file(void *descriptor, int64_t offset, void *to, size_t size) {
    return sec_read_at(*(const int *)descriptor, offset, to, size);
}

sec_bytes sec_bytes_of(const int *descriptor) { return (sec_bytes){fetch_from_file, (void *)descriptor}; }

/* The axis that is `step` places from the one that varies fastest in the file. */
static int axis_at(const sec_entry *entry, int step) { return entry->column_major ? step : entry->rank - 1 - step; }

/* Reads a box in the file's order, in runs that are as long as they can be. */
static int read_runs(const sec_entry *entry, sec_bytes bytes, const sec_box *box, char *to) {
    int64_t run = 1;
    for (int step = 0; step < entry->rank; step++) {
        run *= box->size[axis_at(entry, step)];
        if (box->size[axis_at(entry, step)] < entry->shape[axis_at(entry, step)]) break;
    }
    for (int64_t i = 0; i < box->count; i += run) {
        int64_t position = 0, stride = 1, rest = i;
        for (int step = 0; step < entry->rank; step++) {
            const int axis = axis_at(entry, step);
            position += (box->start[axis] + rest % box->size[axis]) * stride;
            rest /= box->size[axis];
            stride *= entry->shape[axis];
        }
        SEC_TRY(bytes.fetch(bytes.context, entry->offset + position * entry->item, to + i * entry->item,
                            (size_t)(run * entry->item)));
    }
    return 0;
}

static void to_row_major(const sec_entry *entry, const sec_box *box, const char *from, char *to) {
    int64_t index[SEC_MAX_FILE_RANK] = {0}, stride[SEC_MAX_FILE_RANK], at = 0;
    for (int axis = 0; axis < entry->rank; axis++)
        stride[axis] = axis ? stride[axis - 1] * box->size[axis - 1] : entry->item;
    for (int64_t i = 0; i < box->count; i++, to += entry->item) {
        memcpy(to, from + at, (size_t)entry->item);
        for (int axis = entry->rank - 1; axis >= 0; at -= index[axis] * stride[axis], index[axis--] = 0)
            if (at += stride[axis], ++index[axis] < box->size[axis]) break;
    }
}

int sec_raw_read(const sec_entry *entry, sec_bytes bytes, const sec_box *box, void *to) {
    if (!entry->column_major || entry->rank < 2) return read_runs(entry, bytes, box, to);
    char *stored = malloc((size_t)(box->count * entry->item) + 1);
    int status = stored ? read_runs(entry, bytes, box, stored) : SEC_FAIL("out of memory");
    if (!status) to_row_major(entry, box, stored, to);
    free(stored);
    return status;
}

static char *put_utf8(char *to, uint32_t code) {
    const int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    *to++ = (char)(more ? (0xff80U >> more & 0xff) | (code >> 6 * more & 0x3fU >> more) : code);
    for (int k = more - 1; k >= 0; k--) *to++ = (char)(0x80 | (code >> 6 * k & 0x3f));
    return to;
}

/* Strings are padded with zeros; anything else is shown in hexadecimal. */
static void text_of(const sec_entry *entry, const unsigned char *element, char *text) {
    const bool is_wide = strcmp(entry->type, "unicode") == 0;
    int64_t length = entry->item;
    if (!is_wide && strcmp(entry->type, "string") != 0) {
        text = stpcpy(text, "0x");
        for (int64_t i = 0; i < length; i++)
            text += snprintf(text, 3, "%02x", element[entry->swapped ? length - 1 - i : i]);
        return;
    }
    while (length && !element[length - 1]) length--;
    for (int64_t i = 0; i < length; i += is_wide ? 4 : 1) {
        uint32_t code = element[i];
        if (is_wide) memcpy(&code, element + i, sizeof code);
        if (is_wide && entry->swapped) code = __builtin_bswap32(code);
        text = !code ? stpcpy(text, "\\0") : is_wide ? put_utf8(text, code) : (*text = (char)code, text + 1);
    }
}

int sec_raw_texts(const sec_entry *entry, sec_bytes bytes, const sec_box *box, sec_pool *pool, const char **texts) {
    if (entry->item > MOST_TEXT_BYTES / box->count) return SEC_FAIL("its elements are too large for memory");
    unsigned char *stored = SEC_NEW(pool, unsigned char, box->count * entry->item);
    char *room = SEC_NEW(pool, char, box->count *(2 * entry->item + 3));
    if (!stored || !room) return SEC_FAILED;
    SEC_TRY(sec_raw_read(entry, bytes, box, stored));
    for (int64_t i = 0; i < box->count; i++, room += 2 * entry->item + 3)
        text_of(entry, stored + i * entry->item, room), texts[i] = room;
    return 0;
}
