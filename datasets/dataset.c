#include "datasets/dataset.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>
#include <zlib.h>

const char *const sec_task_names[] = {"text", NULL};
static const sec_task *const tasks[] = {&sec_text_task};

int sec_dataset_open(sec_dataset *data, const sec_data_settings *settings) {
    *data = (sec_dataset){.settings = *settings};
    return tasks[settings->task]->open(data);
}

void sec_dataset_close(sec_dataset *data) { sec_pool_free(&data->pool); }

int sec_window_open(sec_window *window, int64_t steps, int64_t lanes, sec_pool *pool) {
    *window = (sec_window){.steps = steps,
                           .lanes = lanes,
                           .ids = SEC_NEW(pool, int32_t, steps * lanes),
                           .targets = SEC_NEW(pool, int32_t, steps * lanes),
                           .mask = SEC_NEW(pool, double, steps *lanes),
                           .fresh = SEC_NEW(pool, bool, lanes)};
    return pool->failed ? SEC_FAILED : 0;
}

void sec_dataset_next(sec_dataset *data, sec_window *window) { tasks[data->settings.task]->next(data, window); }

void sec_dataset_validation(const sec_dataset *data, int64_t index, sec_window *window) {
    tasks[data->settings.task]->validation(data, index, window);
}

static int read_all(gzFile file, uint8_t **bytes, int64_t *size) {
    enum { BLOCK = 1 << 20 };
    const double limit = sec_memory_limit() / 4;
    int got = BLOCK, error;
    for (int64_t blocks = 0; got == BLOCK; blocks++, *size += got) {
        if ((double)*size > limit) return SEC_FAIL("it is too large for memory");
        SEC_TRY(sec_grow((void *)bytes, blocks, BLOCK));
        got = gzread(file, *bytes + *size, BLOCK);
    }
    gzerror(file, &error);
    if (error == Z_ERRNO) return SEC_FAIL("%s", errno == EISDIR ? "it is a folder, not a file" : strerror(errno));
    if (error) return SEC_FAIL("the gzip file is %s", error == Z_BUF_ERROR ? "truncated" : "damaged");
    return *size ? 0 : SEC_FAIL("the file is empty");
}

int sec_dataset_slurp(sec_dataset *data, const char *path, uint8_t **bytes, int64_t *size) {
    uint8_t *read = NULL;
    gzFile file = gzopen(path, "rbe");
    *size = 0;
    int status = file ? read_all(file, &read, size) : SEC_FAIL("%s", strerror(errno));
    if (!status && !(*bytes = SEC_NEW(&data->pool, uint8_t, *size + 1))) status = SEC_FAILED;
    if (!status)
        data->fingerprint = XXH3_64bits_withSeed(memcpy(*bytes, read, (size_t)*size), (size_t)*size, data->fingerprint);
    if (file) gzclose(file);
    free(read);
    return status ? SEC_FAIL("cannot read %s: %s", path, sec_message()) : 0;
}
