#include "store/torch/latin1.h"

enum { PIECE_BYTES = 1 << 15 };

/* Decodes on up to a position, and keeps in `bytes` those from `first` on. */
static int decode_piece(sec_latin1_decoder *decoder, int64_t first, int64_t end, unsigned char *bytes) {
    const int64_t offset = decoder->start + decoder->consumed;
    const int64_t wanted = SEC_MIN(PIECE_BYTES, 2 * (end - decoder->decoded));
    const int64_t size = SEC_MIN(wanted, decoder->end - offset);
    unsigned char text[PIECE_BYTES];
    SEC_TRY(decoder->encoded.read(decoder->encoded.context, offset, text, (size_t)size));

    int64_t at = 0;
    while (at < size && decoder->decoded < end) {
        const bool has_two_bytes = text[at] >= 0x80;
        if (has_two_bytes && at + 1 == size) break;

        const unsigned code = has_two_bytes ? (unsigned)text[at] << 6 | (text[at + 1] & 0x3fU) : text[at];
        if (decoder->decoded >= first) bytes[decoder->decoded - first] = (unsigned char)code;
        decoder->decoded++;
        at += has_two_bytes ? 2 : 1;
    }

    decoder->consumed += at;
    return at > 0 ? 0 : SEC_FAIL("its shape claims more bytes than the pickle holds");
}

static int read_decoded(void *context, int64_t offset, void *buffer, size_t size) {
    sec_latin1_decoder *decoder = context;
    if (offset < decoder->decoded) {
        decoder->consumed = 0;
        decoder->decoded = 0;
    }

    const int64_t end = offset + (int64_t)size;
    while (decoder->decoded < end) SEC_TRY(decode_piece(decoder, offset, end, buffer));
    return 0;
}

sec_byte_source sec_latin1_source(sec_latin1_decoder *decoder) {
    return (sec_byte_source){.read = read_decoded, .context = decoder};
}
