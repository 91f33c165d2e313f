#include "store/torch/reader.h"

#include "store/cursor.h"
#include "store/nibbles.h"
#include "store/strided.h"
#include "store/torch/archive.h"
#include "store/torch/latin1.h"
#include "store/torch/legacy.h"
#include "store/torch/storage.h"
#include "store/torch/tree.h"

#include <stdlib.h>
#include <string.h>

enum { PROTOCOL_OPCODE = 0x80, LEAST_NAMED_PROTOCOL = 2, NEWEST_PROTOCOL = 5 };

/* Protocols 0 and 1 do not announce themselves, so only the legacy format's magic number is looked for in them. */
static bool recognises(const sec_file *file, const unsigned char *head) {
    static const char old_magic[] = "L119547037146038801333356L";
    (void)file;

    const bool names_protocol =
        head[0] == PROTOCOL_OPCODE && head[1] >= LEAST_NAMED_PROTOCOL && head[1] <= NEWEST_PROTOCOL;
    return names_protocol || memcmp(head, old_magic, strlen(old_magic)) == 0;
}

static int parse_and_list(sec_file *file, sec_byte_source source, sec_pool *values) {
    const sec_torch_state *state = file->format_state;
    const sec_torch_storage *place = &state->pickle;
    sec_stream_reader stream = {.source = source, .position = place->start, .end = place->start + place->size};

    sec_pickle pickle;
    SEC_TRY(sec_pickle_parse(&stream, values, &pickle));
    if (sec_is_legacy_magic(pickle.root)) SEC_TRY(sec_torch_read_legacy(file, &stream, values, &pickle));

    sec_pickle_walk walk = {.file = file, .source = source};
    return sec_list_pickle(&walk, pickle.root);
}

static int list_pickle(sec_file *file) {
    sec_torch_state *state = file->format_state;
    sec_zip_member member;
    sec_byte_source source;
    sec_pool values = {0};
    int status = sec_torch_open_source(file, &state->pickle, &member, &source);
    if (status == 0) status = parse_and_list(file, source, &values);

    sec_pool_free(&values);
    sec_zip_member_close(&member);
    json_object_clear(state->position_of_key);
    return status;
}

static int open_unzipped(sec_file *file) {
    SEC_TRY(sec_torch_start(file));
    return list_pickle(file);
}

int sec_torch_open_zipped(sec_file *file, int64_t start, int64_t size) {
    file->format = &sec_torch_format;
    SEC_TRY(sec_torch_start(file));
    SEC_TRY(sec_torch_open_archive(file, start, size));
    if (list_pickle(file) == 0) return 0;

    sec_torch_state *state = file->format_state;
    const bool is_damaged = sec_torch_verify_storage(file, &state->pickle) == SEC_DAMAGED;
    return is_damaged ? SEC_FAIL("its pickle is damaged: the bytes do not match the archive's CRC") : SEC_FAILED;
}

/* A cursor's `format_state`. */
typedef struct {
    sec_zip_member member;
    sec_latin1_decoder decoder;
    sec_byte_source source;
} tensor_reader;

static int open_cursor(sec_cursor *cursor) {
    tensor_reader *reader = calloc(1, sizeof *reader);
    if (!reader) return SEC_FAIL("out of memory");
    cursor->format_state = reader;

    const sec_torch_storage *storage = cursor->entry->origin;
    SEC_TRY(sec_torch_open_source(cursor->file, storage, &reader->member, &reader->source));
    cursor->is_concurrent = storage->member == SEC_NOT_COMPRESSED && !storage->is_in_latin1 && cursor->entry->dtype;
    if (!storage->is_in_latin1) return 0;

    reader->decoder =
        (sec_latin1_decoder){.encoded = reader->source, .start = storage->start, .end = storage->start + storage->size};
    reader->source = sec_latin1_source(&reader->decoder);
    return 0;
}

static void close_cursor(sec_cursor *cursor) {
    tensor_reader *reader = cursor->format_state;
    sec_zip_member_close(&reader->member);
    free(reader);
}

/* PyTorch saves the view of a negation or a conjugate as the original, with a flag. */
static void apply_flags(const sec_entry *entry, unsigned char *values, int64_t count) {
    const int parts = sec_parts(entry->dtype);
    const int64_t part_size = entry->stored_size / parts;
    const int64_t sign_byte = entry->is_byte_swapped ? 0 : part_size - 1;

    for (int64_t i = 0; i < count * parts; i++) {
        const bool is_imaginary = i % parts == 1;
        if (entry->is_negated != (entry->is_conjugated && is_imaginary)) values[i * part_size + sign_byte] ^= 0x80;
    }
}

int sec_torch_read(const sec_entry *entry, sec_byte_source source, const sec_box *box, void *values) {
    if (entry->dtype == SEC_F4) return sec_nibbles_read(entry, source, box, values);
    if (entry->is_negated && !sec_is_float(entry->dtype)) return SEC_FAIL("a negated view of integers is not read");

    SEC_TRY(sec_strided_read(entry, source, box, values));
    if (entry->is_negated || entry->is_conjugated) apply_flags(entry, values, box->count);
    return 0;
}

static int read_box(sec_cursor *cursor, const sec_box *box, void *values) {
    const tensor_reader *reader = cursor->format_state;
    return sec_torch_read(cursor->entry, reader->source, box, values);
}

static int read_texts(sec_cursor *cursor, const sec_box *box, sec_pool *pool, const char **texts) {
    const tensor_reader *reader = cursor->format_state;
    return sec_raw_texts(cursor->entry, reader->source, box, pool, texts);
}

static int verify(sec_file *file, const sec_entry *entry) {
    sec_torch_state *state = file->format_state;
    if (entry == file->entry) return sec_torch_verify_storage(file, &state->pickle);
    return entry->origin ? sec_torch_verify_storage(file, entry->origin) : 0;
}

const sec_format sec_torch_format = {
    .recognises = recognises,
    .open = open_unzipped,
    .close = sec_torch_close,
    .open_cursor = open_cursor,
    .close_cursor = close_cursor,
    .read = read_box,
    .read_texts = read_texts,
    .verify = verify,
};
