/* A tensor is read through a source of its decoded elements, as if they lay in the file end to end. */
#include "store/gguf/reader.h"

#include "store/cursor.h"
#include "store/gguf/header.h"
#include "store/io.h"
#include "store/raw.h"

#include <string.h>

enum { PIECE_BYTES = 1 << 15 };

static const char MAGIC[] = "GGUF";

static bool recognises(const sec_file *file, const unsigned char *head) {
    (void)file;
    return memcmp(head, MAGIC, strlen(MAGIC)) == 0;
}

/* Decodes a block, and keeps those of its elements that lie from `first` to `end`, counting from its own start. */
static void decode_part(const sec_gguf_type *type, const unsigned char *block, int64_t first, int64_t end,
                        float *values) {
    if (first <= 0 && end >= type->block_elements) {
        type->decode(block, values - first);
        return;
    }

    float whole[SEC_GGUF_LARGEST_BLOCK];
    type->decode(block, whole);
    for (int64_t i = SEC_MAX(first, 0); i < SEC_MIN(end, type->block_elements); i++) values[i - first] = whole[i];
}

static int read_elements(const sec_cursor *cursor, int64_t first, int64_t count, void *values) {
    const sec_entry *entry = cursor->entry;
    const sec_gguf_type *type = ((const sec_gguf_tensor *)entry->origin)->type;
    const int descriptor = cursor->file->descriptor;
    const int64_t bytes = type->block_bytes;
    if (!type->decode) return sec_read_at(descriptor, entry->offset + first * bytes, values, (size_t)(count * bytes));

    const int64_t end_block = (first + count + type->block_elements - 1) / type->block_elements;
    for (int64_t block = first / type->block_elements; block < end_block;) {
        unsigned char piece[PIECE_BYTES];
        const int64_t blocks = SEC_MIN(PIECE_BYTES / bytes, end_block - block);
        SEC_TRY(sec_read_at(descriptor, entry->offset + block * bytes, piece, (size_t)(blocks * bytes)));

        for (int64_t k = 0; k < blocks; k++, block++) {
            const int64_t from_block = first - block * type->block_elements;
            decode_part(type, piece + k * bytes, from_block, from_block + count, values);
        }
    }
    return 0;
}

/* The converter interleaves the two halves of each head's rows, for its own form of the rotary embedding. */
static int64_t stored_row(int64_t row, int64_t rotary_rows) {
    const int64_t in_head = row % rotary_rows;
    const int64_t half = rotary_rows / 2;
    return row - in_head + in_head % half * 2 + in_head / half;
}

static int read_decoded(void *context, int64_t offset, void *buffer, size_t size) {
    const sec_cursor *cursor = context;
    const sec_entry *entry = cursor->entry;
    const int64_t rotary_rows = ((const sec_gguf_tensor *)entry->origin)->rotary_rows;
    const int64_t first = offset / entry->stored_size;
    const int64_t count = (int64_t)size / entry->stored_size;
    if (rotary_rows == 0) return read_elements(cursor, first, count, buffer);

    const int64_t width = entry->count / entry->shape[0];
    for (int64_t done = 0; done < count;) {
        const int64_t column = (first + done) % width;
        const int64_t run = SEC_MIN(width - column, count - done);
        const int64_t stored = stored_row((first + done) / width, rotary_rows) * width + column;
        SEC_TRY(read_elements(cursor, stored, run, (char *)buffer + done * entry->stored_size));
        done += run;
    }
    return 0;
}

static int read_box(sec_cursor *cursor, const sec_box *box, void *values) {
    sec_entry decoded = *cursor->entry;
    decoded.offset = 0;
    return sec_raw_read(&decoded, (sec_byte_source){.read = read_decoded, .context = cursor}, box, values);
}

const sec_format sec_gguf_format = {
    .recognises = recognises,
    .open = sec_gguf_list,
    .read = read_box,
    .is_concurrent = true,
};
