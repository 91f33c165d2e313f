/* Cuts boxes out of packed elements in either order, and writes elements that are not numbers as text. */
#include "store/raw.h"

#include "store/io.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The most stored bytes that are turned into text at once. */
enum { MAX_TEXT_BYTES = 1 << 26 };

/* How a zero inside a string is shown. */
static const char ESCAPED_ZERO[] = "\\0";

static int read_from_file(void *descriptor, int64_t offset, void *buffer, size_t size) {
    return sec_read_at(*(const int *)descriptor, offset, buffer, size);
}

sec_byte_source sec_file_source(const int *descriptor) {
    return (sec_byte_source){.read = read_from_file, .context = (void *)descriptor};
}

static int read_from_memory(void *bytes, int64_t offset, void *buffer, size_t size) {
    memcpy(buffer, (const char *)bytes + offset, size);
    return 0;
}

sec_byte_source sec_memory_source(const void *bytes) {
    return (sec_byte_source){.read = read_from_memory, .context = (void *)bytes};
}

/* Returns how many elements of a box lie next to each other in storage. */
static int64_t run_length(const sec_entry *entry, const sec_box *box) {
    int64_t length = 1;
    for (int place = 0; place < entry->rank; place++) {
        const int axis = sec_axis_in_storage_order(entry->rank, entry->is_column_major, place);
        length *= box->size[axis];
        if (box->size[axis] < entry->shape[axis]) break;
    }
    return length;
}

/* Returns the position in the tensor of an element of a box. Both positions count in the order of storage. */
static int64_t stored_position(const sec_entry *entry, const sec_box *box, int64_t position_in_box) {
    int64_t position = 0;
    int64_t stride = 1;
    for (int place = 0; place < entry->rank; place++) {
        const int axis = sec_axis_in_storage_order(entry->rank, entry->is_column_major, place);
        position += (box->start[axis] + position_in_box % box->size[axis]) * stride;
        position_in_box /= box->size[axis];
        stride *= entry->shape[axis];
    }
    return position;
}

/* Reads a box in the order of storage, in runs that are as long as they can be. */
static int read_runs(const sec_entry *entry, sec_byte_source source, const sec_box *box, char *values) {
    const int64_t size = entry->stored_size;
    const int64_t run = run_length(entry, box);

    for (int64_t i = 0; i < box->count; i += run) {
        const int64_t offset = entry->offset + stored_position(entry, box, i) * size;
        SEC_TRY(source.read(source.context, offset, values + i * size, (size_t)(run * size)));
    }
    return 0;
}

static void copy_to_row_major(const sec_entry *entry, const sec_box *box, const char *column_major, char *row_major) {
    const int64_t size = entry->stored_size;
    int64_t stride[SEC_MAX_FILE_RANK] = {size}; /* of `column_major`, in bytes */
    for (int axis = 1; axis < entry->rank; axis++) stride[axis] = stride[axis - 1] * box->size[axis - 1];

    int64_t index[SEC_MAX_FILE_RANK] = {0};
    int64_t offset = 0;
    for (int64_t i = 0; i < box->count; i++) {
        memcpy(row_major + i * size, column_major + offset, (size_t)size);

        /* Move to the next index in row-major order, carrying like an odometer. */
        for (int axis = entry->rank - 1; axis >= 0; axis--) {
            index[axis]++;
            offset += stride[axis];
            if (index[axis] < box->size[axis]) break;

            offset -= index[axis] * stride[axis];
            index[axis] = 0;
        }
    }
}

int sec_raw_read(const sec_entry *entry, sec_byte_source source, const sec_box *box, void *values) {
    if (!entry->is_column_major || entry->rank < 2) return read_runs(entry, source, box, values);

    char *column_major = malloc((size_t)(box->count * entry->stored_size) + 1);
    if (!column_major) return SEC_FAIL("out of memory");

    const int status = read_runs(entry, source, box, column_major);
    if (status == 0) copy_to_row_major(entry, box, column_major, values);
    free(column_major);
    return status;
}

/* Writes a code point as UTF-8, and returns the end of what it wrote. */
static char *write_utf8(char *text, uint32_t code) {
    static const unsigned lead_marker[] = {0x00, 0xc0, 0xe0, 0xf0};
    static const unsigned lead_mask[] = {0x7f, 0x1f, 0x0f, 0x07};
    const int continuations = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);

    /* Each continuation byte carries six bits. */
    text[0] = (char)(lead_marker[continuations] | ((code >> (6 * continuations)) & lead_mask[continuations]));
    for (int k = 1; k <= continuations; k++) text[k] = (char)(0x80 | ((code >> (6 * (continuations - k))) & 0x3f));
    return text + 1 + continuations;
}

static int64_t unpadded_length(const unsigned char *element, int64_t size) {
    while (size > 0 && element[size - 1] == 0) size--;
    return size;
}

static void write_byte_string(const sec_entry *entry, const unsigned char *element, char *text) {
    const int64_t length = unpadded_length(element, entry->stored_size);
    for (int64_t i = 0; i < length; i++) {
        if (element[i] == 0)
            text = stpcpy(text, ESCAPED_ZERO);
        else
            *text++ = (char)element[i];
    }
}

static void write_utf32_string(const sec_entry *entry, const unsigned char *element, char *text) {
    const int64_t length = unpadded_length(element, entry->stored_size);
    for (int64_t i = 0; i < length; i += sizeof(uint32_t)) {
        /* In a damaged file an element may end inside a character. */
        uint32_t code = 0;
        memcpy(&code, element + i, SEC_MIN(sizeof code, (size_t)(entry->stored_size - i)));
        if (entry->is_byte_swapped) code = __builtin_bswap32(code);

        text = code == 0 ? stpcpy(text, ESCAPED_ZERO) : write_utf8(text, code);
    }
}

static void write_hexadecimal(const sec_entry *entry, const unsigned char *element, char *text) {
    text = stpcpy(text, "0x");
    for (int64_t i = 0; i < entry->stored_size; i++) {
        const int64_t byte = entry->is_byte_swapped ? entry->stored_size - 1 - i : i;
        text += snprintf(text, sizeof "ff", "%02x", element[byte]);
    }
}

/* Writes an element into `text`, which must be all zero. */
static void write_element(const sec_entry *entry, const unsigned char *element, char *text) {
    switch (entry->string_encoding) {
    case SEC_BYTE_STRING: write_byte_string(entry, element, text); break;
    case SEC_UTF32_STRING: write_utf32_string(entry, element, text); break;
    case SEC_NOT_A_STRING: write_hexadecimal(entry, element, text); break;
    }
}

int sec_raw_texts(const sec_entry *entry, sec_byte_source source, const sec_box *box, sec_pool *pool,
                  const char **texts) {
    const int64_t size = entry->stored_size;
    if (size > MAX_TEXT_BYTES / box->count) return SEC_FAIL("its elements are too large for memory");

    /* The longest text is the hexadecimal one: its prefix, two digits for each byte, and a zero. */
    const int64_t text_size = 2 * size + (int64_t)sizeof "0x";
    unsigned char *elements = SEC_NEW(pool, unsigned char, box->count *size);
    char *characters = SEC_NEW(pool, char, box->count *text_size);
    if (!elements || !characters) return SEC_FAILED;

    SEC_TRY(sec_raw_read(entry, source, box, elements));
    for (int64_t i = 0; i < box->count; i++) {
        char *text = characters + i * text_size;
        write_element(entry, elements + i * size, text);
        texts[i] = text;
    }
    return 0;
}
