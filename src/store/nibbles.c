#include "store/nibbles.h"

enum { PIECE_BYTES = 1 << 15 };

typedef struct {
    sec_byte_source source;
    int64_t start;
} packed_bytes;

static int read_unpacked(void *context, int64_t first, void *buffer, size_t count) {
    const packed_bytes *packed = context;
    const int64_t end = first + (int64_t)count;
    unsigned char *elements = buffer;

    for (int64_t next = first; next < end;) {
        unsigned char bytes[PIECE_BYTES];
        const int64_t first_byte = next / 2;
        const int64_t size = SEC_MIN(PIECE_BYTES, (end + 1) / 2 - first_byte);
        SEC_TRY(packed->source.read(packed->source.context, packed->start + first_byte, bytes, (size_t)size));

        const int64_t piece_end = SEC_MIN(end, 2 * (first_byte + size));
        for (; next < piece_end; next++) elements[next - first] = bytes[next / 2 - first_byte] >> 4 * (next % 2) & 0xf;
    }
    return 0;
}

int sec_nibbles_read(const sec_entry *entry, sec_byte_source source, const sec_box *box, void *values) {
    packed_bytes packed = {.source = source, .start = entry->offset};
    sec_entry unpacked = *entry;
    unpacked.offset = 0;
    return sec_raw_read(&unpacked, (sec_byte_source){.read = read_unpacked, .context = &packed}, box, values);
}
