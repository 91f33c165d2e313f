/* A large range is shared out among the cores, and the CRCs of the shares are then combined. */
#include "store/crc.h"

#include "core/text.h"
#include "core/threads.h"
#include "store/io.h"

#include <libdeflate.h>
#include <zlib.h>

enum { BUFFER_SIZE = 1 << 17, LEAST_SHARE_BYTES = 1 << 20, MOST_SHARES = 8 };

typedef struct {
    int descriptor;
    int64_t start;
    int64_t size;
    uint32_t crc;
    char failure[SEC_MESSAGE_SIZE]; /* empty unless it could not be read */
} share;

static void compute_share(void *shares, int position) {
    share *own = (share *)shares + position;
    for (int64_t done = 0; done < own->size; done += BUFFER_SIZE) {
        char buffer[BUFFER_SIZE];
        const size_t size = (size_t)SEC_MIN(BUFFER_SIZE, own->size - done);
        if (sec_read_at(own->descriptor, own->start + done, buffer, size)) {
            SEC_PRINT(own->failure, "%s", sec_message());
            return;
        }
        own->crc = libdeflate_crc32(own->crc, buffer, size);
    }
}

int sec_crc_of_range(int descriptor, int64_t start, int64_t size, uint32_t *crc) {
    const int64_t worthwhile = SEC_MIN(size / LEAST_SHARE_BYTES, MOST_SHARES);
    const int count = worthwhile < 2 ? 1 : (int)SEC_MIN(worthwhile, sec_count_cores());

    share shares[MOST_SHARES];
    for (int k = 0; k < count; k++) {
        const int64_t first = size / count * k;
        const int64_t end = k + 1 == count ? size : size / count * (k + 1);
        shares[k] = (share){.descriptor = descriptor, .start = start + first, .size = end - first};
    }
    sec_run_in_parallel(count, compute_share, shares);

    *crc = 0;
    for (int k = 0; k < count; k++) {
        if (shares[k].failure[0]) return SEC_FAIL("%s", shares[k].failure);
        *crc = (uint32_t)crc32_combine(*crc, shares[k].crc, shares[k].size);
    }
    return 0;
}
