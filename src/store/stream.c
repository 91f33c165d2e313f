#include "store/stream.h"

#include "store/io.h"

#include <string.h>

int sec_stream_require(const sec_stream_reader *stream, uint64_t size) {
    if (size <= (uint64_t)(stream->end - stream->position)) return 0;

    return SEC_FAIL("the file is truncated: it has %lld bytes, and should have at least %.0f", (long long)stream->end,
                    (double)stream->position + (double)size);
}

static int refill(sec_stream_reader *stream) {
    const int64_t size = SEC_MIN(SEC_STREAM_BUFFER_SIZE, stream->end - stream->position);
    stream->buffer_start = stream->position;
    stream->buffer_end = stream->position;
    SEC_TRY(stream->source.read(stream->source.context, stream->position, stream->buffer, (size_t)size));

    stream->buffer_end += size;
    return 0;
}

int sec_stream_read(sec_stream_reader *stream, void *bytes, int64_t size) {
    SEC_TRY(sec_stream_require(stream, (uint64_t)size));

    for (int64_t done = 0; done < size;) {
        if (stream->position < stream->buffer_start || stream->position >= stream->buffer_end) SEC_TRY(refill(stream));

        const int64_t piece = SEC_MIN(size - done, stream->buffer_end - stream->position);
        memcpy((char *)bytes + done, stream->buffer + (stream->position - stream->buffer_start), (size_t)piece);
        stream->position += piece;
        done += piece;
    }
    return 0;
}

int sec_stream_number(sec_stream_reader *stream, int size, uint64_t *number) {
    unsigned char bytes[sizeof *number] = {0};
    const int status = sec_stream_read(stream, bytes, size);
    *number = sec_little_endian(bytes, size);
    return status;
}
