/* The task `text`: predict each byte from those before it. Each lane reads its own stretch of the file. */
#include "datasets/dataset.h"

#include <inttypes.h>

/* Validation starts each lane from nothing, so lanes are kept long. They do not depend on the batch size. */
enum { VALID_LANE = 4096, MOST_VALID_LANES = 32, VALID_STEPS = 64 };

typedef struct {
    uint8_t *train, *valid; /* as symbols */
    int64_t train_size, valid_size;
} text;

static void translate(sec_dataset *data, const text *t) {
    bool seen[256] = {false};
    uint8_t symbol[256] = {0};
    for (int64_t i = 0; i < t->train_size; i++) seen[t->train[i]] = true;
    for (int64_t i = 0; i < t->valid_size; i++) seen[t->valid[i]] = true;
    for (int byte = 0; byte < 256; byte++)
        if (seen[byte]) data->vocabulary[symbol[byte] = (uint8_t)data->form.symbols++] = (uint8_t)byte;
    for (int64_t i = 0; i < t->train_size; i++) t->train[i] = symbol[t->train[i]];
    for (int64_t i = 0; i < t->valid_size; i++) t->valid[i] = symbol[t->valid[i]];
    data->vocabulary_size = data->form.classes = data->form.symbols;
}

static int64_t valid_lane(const sec_dataset *data) {
    return (((const text *)data->own)->valid_size - 2) / data->valid_lanes + 1;
}

static int open_text(sec_dataset *data) {
    const sec_data_settings *s = &data->settings;
    text *t = data->own = SEC_NEW(&data->pool, text, 1);
    data->vocabulary = SEC_NEW(&data->pool, uint8_t, 256);
    if (!(data->state = SEC_NEW(&data->pool, int64_t, data->states = 1)) || !t || !data->vocabulary) return SEC_FAILED;
    if (!s->data) return SEC_FAIL("--task text needs --data FILE, the text to learn");
    SEC_TRY(sec_dataset_slurp(data, s->data, &t->train, &t->train_size));
    const int64_t size = t->train_size, needed = s->batch * s->unroll + 1;
    if (s->valid) {
        SEC_TRY(sec_dataset_slurp(data, s->valid, &t->valid, &t->valid_size));
        if (t->valid_size < 2) return SEC_FAIL("%s is too short: validation needs at least 2 bytes", s->valid);
    } else {
        t->train_size = size * 9 / 10;
        t->valid = t->train + t->train_size;
        t->valid_size = size - t->train_size;
    }
    if (t->train_size < needed || t->valid_size < 2)
        return SEC_FAIL("%s is too short: it has %" PRId64 " bytes, and --batch %" PRId64 " with --unroll %" PRId64
                        " needs %" PRId64,
                        s->data, size, s->batch, s->unroll, s->valid ? needed : SEC_MAX(11, (needed * 10 + 8) / 9));
    translate(data, t);
    data->valid_lanes = SEC_MAX(1, SEC_MIN(t->valid_size / VALID_LANE, MOST_VALID_LANES));
    data->valid_steps = SEC_MIN(VALID_STEPS, valid_lane(data));
    data->valid_windows = (valid_lane(data) - 1) / data->valid_steps + 1;
    return 0;
}

/* Lane b holds the `lane` targets after byte b * lane. */
static void fill(sec_window *window, const uint8_t *symbols, int64_t size, int64_t lane, int64_t first) {
    for (int64_t b = 0; b < window->lanes; b++) {
        window->fresh[b] = first == 0;
        window->ends[b] = first + 2 * window->steps > lane;
        for (int64_t t = 0; t < window->steps; t++) {
            const int64_t at = b * lane + first + t, row = t * window->lanes + b;
            const bool is_there = first + t < lane && at + 1 < size;
            window->inputs[row] = is_there ? symbols[at] : 0;
            window->targets[row] = is_there ? symbols[at + 1] : 0;
            window->mask[row] = is_there;
        }
    }
}

/* The state is the place in the lanes. */
static void next(sec_dataset *data, sec_window *window) {
    const text *t = data->own;
    const int64_t lane = (t->train_size - 1) / window->lanes;
    if (*data->state < 0 || *data->state > lane - window->steps) *data->state = 0;
    fill(window, t->train, t->train_size, lane, *data->state);
    for (int64_t row = 0; data->settings.label_noise && row < window->steps * window->lanes; row++) {
        const int64_t at = row % window->lanes * lane + *data->state + row / window->lanes;
        window->targets[row] = (double)sec_dataset_noisy(data, (uint64_t)at, t->train[at + 1], data->form.classes);
    }
    *data->state += window->steps;
}

static void validation(const sec_dataset *data, int64_t index, sec_window *window) {
    const text *t = data->own;
    fill(window, t->valid, t->valid_size, valid_lane(data), index * window->steps);
}

const sec_task sec_text_task = {{.is_streaming = true}, open_text, next, validation, NULL};
