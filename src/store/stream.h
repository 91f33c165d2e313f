/* Reads the small fields of a header one after another, through a buffer. */
#ifndef SEC_STORE_STREAM_H
#define SEC_STORE_STREAM_H

#include "store/raw.h"

enum { SEC_STREAM_BUFFER_SIZE = 1 << 14 };

/* The caller sets `source`, `position` and `end`, and starts the rest at zero. */
typedef struct {
    sec_byte_source source;
    int64_t position;
    int64_t end;

    int64_t buffer_start;
    int64_t buffer_end;
    unsigned char buffer[SEC_STREAM_BUFFER_SIZE];
} sec_stream_reader;

/* Fails, with the message that the file is truncated, unless so many bytes are left. */
int sec_stream_require(const sec_stream_reader *stream, uint64_t size);

int sec_stream_read(sec_stream_reader *stream, void *bytes, int64_t size);

/* Reads an unsigned little-endian number of at most 8 bytes. */
int sec_stream_number(sec_stream_reader *stream, int size, uint64_t *number);

#endif
