/* Recognises and reads a safetensors file. */
#include "store/safetensors/single.h"

#include "store/cursor.h"
#include "store/io.h"
#include "store/nibbles.h"
#include "store/safetensors/header.h"

#include <string.h>

/* No header is this long, and the first bytes of a text file never read as a length below it. */
static const uint64_t IMPLAUSIBLE_LENGTH = UINT64_C(1) << 40;

/* The format has no magic string. It is known by a plausible length before a JSON object, or, since the length may be
 * damaged, by an object that starts at once with a key. */
static bool recognises(const sec_file *file, const unsigned char *head) {
    if (file->size <= SEC_SAFETENSORS_HEADER_OFFSET) return false;

    const char *header = (const char *)head + SEC_SAFETENSORS_HEADER_OFFSET;
    const bool has_plausible_length = sec_little_endian(head, SEC_SAFETENSORS_HEADER_OFFSET) < IMPLAUSIBLE_LENGTH;
    const bool starts_with_object = header[strspn(header, " \n")] == '{';
    const bool starts_with_key = header[0] == '{' && header[1] == '"';
    return (has_plausible_length && starts_with_object) || starts_with_key;
}

static int read_box(sec_cursor *cursor, const sec_box *box, void *values) {
    const sec_byte_source source = sec_file_source(&cursor->file->descriptor);
    if (cursor->entry->dtype == SEC_F4) return sec_nibbles_read(cursor->entry, source, box, values);
    return sec_raw_read(cursor->entry, source, box, values);
}

const sec_format sec_safetensors_format = {
    .recognises = recognises,
    .open = sec_safetensors_list,
    .read = read_box,
    .is_concurrent = true,
};
