/* The task `text`: predict each byte of a file from those before it. The file is cut into equal segments, one for each
 * batch row, and successive windows move along all of them together. */
#include "datasets/data_file.h"
#include "datasets/label_noise.h"
#include "datasets/task.h"

#include <inttypes.h>

enum { BYTE_VALUES = 256 };

/* Validation starts each segment from a state of zero, so its segments are kept long. They do not depend on --batch. */
enum { MIN_VALID_SEGMENT = 4096, MAX_VALID_BATCH = 32, MAX_VALID_STEPS = 64 };

enum {
    MIN_VALID_SIZE = 2,    /* one input and its target */
    MIN_SIZE_TO_SPLIT = 11 /* the smallest file whose last tenth has that many bytes */
};

/* The dataset's state: how far into its segment each batch row is. */
enum { STATE_OFFSET, STATE_COUNT };

typedef struct {
    uint8_t *symbols; /* the bytes of the file, until they are encoded in place */
    int64_t size;
} symbol_stream;

/* The dataset's `task_data`. */
typedef struct {
    symbol_stream train;
    symbol_stream valid;
} corpus;

/* Returns the targets in each of `batch_rows` segments that cover a stream, of which the last may be shorter. */
static int64_t covering_segment_length(const symbol_stream *stream, int64_t batch_rows) {
    const int64_t targets = stream->size - 1;
    return (targets - 1) / batch_rows + 1;
}

/* Gives a symbol to each byte that occurs, in the order of the bytes, and replaces the bytes by their symbols. */
static void encode(sec_dataset *data, const corpus *text) {
    const symbol_stream train = text->train;
    const symbol_stream valid = text->valid;
    bool occurs[BYTE_VALUES] = {false};
    for (int64_t i = 0; i < train.size; i++) occurs[train.symbols[i]] = true;
    for (int64_t i = 0; i < valid.size; i++) occurs[valid.symbols[i]] = true;

    uint8_t symbol_of[BYTE_VALUES] = {0};
    int symbols = 0;
    for (int byte = 0; byte < BYTE_VALUES; byte++) {
        if (!occurs[byte]) continue;

        symbol_of[byte] = (uint8_t)symbols;
        data->vocabulary[symbols] = (uint8_t)byte;
        symbols++;
    }

    for (int64_t i = 0; i < train.size; i++) train.symbols[i] = symbol_of[train.symbols[i]];
    for (int64_t i = 0; i < valid.size; i++) valid.symbols[i] = symbol_of[valid.symbols[i]];

    data->form.symbols = symbols;
    data->form.classes = symbols;
    data->vocabulary_size = symbols;
}

static int fail_too_short(const sec_data_settings *settings, int64_t size, int64_t needed) {
    return SEC_FAIL("%s is too short: it has %" PRId64 " bytes, and --batch %" PRId64 " with --unroll %" PRId64
                    " needs %" PRId64,
                    settings->data, size, settings->batch, settings->unroll, needed);
}

/* Returns the bytes that fill one training window: an input for each position, and the target of the last. */
static int64_t min_train_size(const sec_data_settings *settings) {
    return settings->batch * settings->unroll + 1;
}

static int read_validation_file(sec_dataset *data, corpus *text) {
    const sec_data_settings *settings = &data->settings;
    SEC_TRY(sec_read_data_file(data, settings->valid, &text->valid.symbols, &text->valid.size));

    if (text->valid.size < MIN_VALID_SIZE)
        return SEC_FAIL("%s is too short: validation needs at least %d bytes", settings->valid, MIN_VALID_SIZE);
    if (text->train.size < min_train_size(settings))
        return fail_too_short(settings, text->train.size, min_train_size(settings));
    return 0;
}

static int hold_out_last_tenth(const sec_data_settings *settings, corpus *text) {
    const int64_t file_size = text->train.size;
    text->train.size = file_size * 9 / 10;
    text->valid.symbols = text->train.symbols + text->train.size;
    text->valid.size = file_size - text->train.size;
    if (text->train.size >= min_train_size(settings) && text->valid.size >= MIN_VALID_SIZE) return 0;

    const int64_t needed_for_training = (min_train_size(settings) * 10 + 8) / 9; /* ten ninths, rounded up */
    return fail_too_short(settings, file_size, SEC_MAX(MIN_SIZE_TO_SPLIT, needed_for_training));
}

static void plan_validation(sec_dataset *data, const symbol_stream *valid) {
    data->valid_batch_rows = SEC_MAX(1, SEC_MIN(valid->size / MIN_VALID_SEGMENT, MAX_VALID_BATCH));

    const int64_t segment_length = covering_segment_length(valid, data->valid_batch_rows);
    data->valid_steps = SEC_MIN(MAX_VALID_STEPS, segment_length);
    data->valid_windows = (segment_length - 1) / data->valid_steps + 1;
}

static int open_text(sec_dataset *data) {
    const sec_data_settings *settings = &data->settings;
    if (!settings->data) return SEC_FAIL("--task text needs --data FILE, the text to learn");

    corpus *text = SEC_NEW(&data->pool, corpus, 1);
    data->task_data = text;
    data->vocabulary = SEC_NEW(&data->pool, uint8_t, BYTE_VALUES);
    data->state = SEC_NEW(&data->pool, int64_t, STATE_COUNT);
    data->states = STATE_COUNT;
    if (!text || !data->vocabulary || !data->state) return SEC_FAILED;

    SEC_TRY(sec_read_data_file(data, settings->data, &text->train.symbols, &text->train.size));
    SEC_TRY(settings->valid ? read_validation_file(data, text) : hold_out_last_tenth(settings, text));

    encode(data, text);
    plan_validation(data, &text->valid);
    return 0;
}

/* Fills in the window that starts `offset` symbols into each segment. Batch row b has the segment that starts at symbol
 * b * segment_length. Positions past the end of a segment or of the stream are masked. */
static void fill_window(sec_window *window, const symbol_stream *stream, int64_t segment_length, int64_t offset) {
    for (int64_t b = 0; b < window->batch_rows; b++) {
        window->starts_sequence[b] = offset == 0;
        window->ends_sequence[b] = offset + 2 * window->steps > segment_length; /* no whole window follows this one */

        for (int64_t t = 0; t < window->steps; t++) {
            const int64_t index = b * segment_length + offset + t;
            const int64_t position = t * window->batch_rows + b;
            const bool has_target = offset + t < segment_length && index + 1 < stream->size;
            window->inputs[position] = has_target ? stream->symbols[index] : 0;
            window->targets[position] = has_target ? stream->symbols[index + 1] : 0;
            window->mask[position] = has_target;
        }
    }
}

/* Replaces some targets of a training window that fill_window has filled in with the same arguments. */
static void add_label_noise(const sec_dataset *data, sec_window *window, int64_t segment_length, int64_t offset) {
    for (int64_t t = 0; t < window->steps; t++) {
        for (int64_t b = 0; b < window->batch_rows; b++) {
            const int64_t index = b * segment_length + offset + t;
            double *target = &window->targets[t * window->batch_rows + b];
            *target = (double)sec_noisy_label(&data->settings, (uint64_t)index, (int64_t)*target, data->form.classes);
        }
    }
}

static void next_window(sec_dataset *data, sec_window *window) {
    const corpus *text = data->task_data;
    const int64_t segment_length = (text->train.size - 1) / window->batch_rows;

    /* A new epoch starts when no whole window is left. */
    int64_t offset = data->state[STATE_OFFSET];
    if (offset < 0 || offset > segment_length - window->steps) offset = 0;

    fill_window(window, &text->train, segment_length, offset);
    if (data->settings.label_noise != 0) add_label_noise(data, window, segment_length, offset);
    data->state[STATE_OFFSET] = offset + window->steps;
}

static void validation_window(const sec_dataset *data, int64_t index, sec_window *window) {
    const corpus *text = data->task_data;
    const int64_t segment_length = covering_segment_length(&text->valid, data->valid_batch_rows);
    fill_window(window, &text->valid, segment_length, index * window->steps);
}

const sec_task sec_text_task = {
    .form = {.is_streaming = true},
    .open = open_text,
    .next = next_window,
    .validation = validation_window,
};
