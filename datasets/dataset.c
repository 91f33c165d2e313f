#include "datasets/dataset.h"

#include "core/random.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>
#include <zlib.h>

const char *const sec_task_names[] = {"text", "copy", "repeat-copy", "rows", "images", "sentiment", NULL};
const sec_task *const sec_tasks[] = {&sec_text_task, &sec_copy_task,   &sec_copy_task,
                                     &sec_rows_task, &sec_images_task, &sec_sentiment_task};

int sec_dataset_open(sec_dataset *data, const sec_data_settings *settings) {
    *data = (sec_dataset){.settings = *settings, .form = sec_tasks[settings->task]->form};
    return sec_tasks[settings->task]->open(data);
}

void sec_dataset_close(sec_dataset *data) {
    free((void *)data->paths);
    sec_pool_free(&data->pool);
}

int sec_window_open(sec_window *window, const sec_data_form *form, int64_t steps, int64_t lanes, sec_pool *pool) {
    const int64_t rows = steps * lanes, inputs = rows * sec_input_width(form), targets = rows * sec_target_width(form);
    *window = (sec_window){steps,
                           lanes,
                           SEC_NEW(pool, double, inputs),
                           SEC_NEW(pool, double, targets),
                           SEC_NEW(pool, double, rows),
                           SEC_NEW(pool, double, lanes),
                           SEC_NEW(pool, bool, lanes),
                           SEC_NEW(pool, bool, lanes)};
    return pool->failed ? SEC_FAILED : 0;
}

static void wipe(const sec_data_form *form, sec_window *window) {
    const size_t rows = (size_t)(window->steps * window->lanes);
    memset(window->inputs, 0, rows * (size_t)sec_input_width(form) * sizeof(double));
    memset(window->targets, 0, rows * (size_t)sec_target_width(form) * sizeof(double));
    memset(window->mask, 0, rows * sizeof(double));
}

void sec_dataset_next(sec_dataset *data, sec_window *window) {
    wipe(&data->form, window);
    sec_tasks[data->settings.task]->next(data, window);
}

void sec_dataset_hear(sec_dataset *data, double loss) {
    if (sec_tasks[data->settings.task]->hear) sec_tasks[data->settings.task]->hear(data, loss);
}

void sec_dataset_validation(const sec_dataset *data, int64_t index, sec_window *window) {
    wipe(&data->form, window);
    sec_tasks[data->settings.task]->validation(data, index, window);
}

int64_t sec_dataset_noisy(const sec_dataset *data, uint64_t place, int64_t label, int64_t classes) {
    if (!data->settings.label_noise) return label;
    const uint64_t draw = sec_hash(~(uint64_t)data->settings.seed, place);
    return sec_fraction(draw) < data->settings.label_noise ? (int64_t)(sec_hash(draw, 0) % (uint64_t)classes) : label;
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
    SEC_TRY(sec_grow((void *)&data->paths, data->files, sizeof *data->paths));
    data->paths[data->files++] = sec_pool_print(&data->pool, "%s", path);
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
