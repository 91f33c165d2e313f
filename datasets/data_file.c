/* Reads files through zlib, which passes those that are not gzipped through as they are. */
#include "datasets/data_file.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>
#include <zlib.h>

enum { BLOCK_SIZE = 1 << 20 };

/* The share of the memory that one file may take. Its buffer grows by doubling, and is then copied. */
static const double MAX_MEMORY_SHARE = 0.25;

/* A malloc'ed buffer. */
typedef struct {
    uint8_t *bytes;
    int64_t size;
} file_contents;

static int check_for_error(gzFile file) {
    int error;
    gzerror(file, &error);
    if (error == Z_OK) return 0;
    if (error == Z_ERRNO) return SEC_FAIL("%s", errno == EISDIR ? "it is a folder, not a file" : strerror(errno));
    return SEC_FAIL("the gzip file is %s", error == Z_BUF_ERROR ? "truncated" : "damaged");
}

/* Reads block by block, since the size of a pipe, or of what a gzipped file unpacks to, is not known beforehand. */
static int read_to_end(gzFile file, file_contents *contents) {
    const double max_size = sec_memory_limit() * MAX_MEMORY_SHARE;
    int got;
    do {
        if ((double)contents->size > max_size) return SEC_FAIL("it is too large for memory");
        SEC_TRY(sec_grow((void *)&contents->bytes, contents->size / BLOCK_SIZE, BLOCK_SIZE));

        got = gzread(file, contents->bytes + contents->size, BLOCK_SIZE);
        if (got > 0) contents->size += got;
    } while (got == BLOCK_SIZE);

    SEC_TRY(check_for_error(file));
    return contents->size > 0 ? 0 : SEC_FAIL("the file is empty");
}

static int read_file(const char *path, file_contents *contents) {
    gzFile file = gzopen(path, "rbe");
    if (!file) return SEC_FAIL("%s", strerror(errno));

    const int status = read_to_end(file, contents);
    gzclose(file);
    return status;
}

static int keep_contents(sec_dataset *data, const file_contents *contents, uint8_t **bytes, int64_t *size) {
    *size = contents->size;
    *bytes = SEC_NEW(&data->pool, uint8_t, contents->size + 1);
    if (!*bytes) return SEC_FAILED;

    memcpy(*bytes, contents->bytes, (size_t)contents->size);
    data->fingerprint = XXH3_64bits_withSeed(*bytes, (size_t)contents->size, data->fingerprint);
    return 0;
}

int sec_read_data_file(sec_dataset *data, const char *path, uint8_t **bytes, int64_t *size) {
    SEC_TRY(sec_grow((void *)&data->paths, data->files, sizeof *data->paths));
    data->paths[data->files++] = sec_pool_print(&data->pool, "%s", path);

    file_contents contents = {0};
    int status = read_file(path, &contents);
    if (status == 0) status = keep_contents(data, &contents, bytes, size);
    free(contents.bytes);

    if (status != 0) return SEC_FAIL("cannot read %s: %s", path, sec_message());
    return 0;
}
