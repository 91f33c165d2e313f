/* Shuffles examples, and cuts batches of them into windows. */
#include "datasets/examples.h"

#include "core/random.h"
#include "datasets/label_noise.h"

/* The most positions, and the most batch rows, in a validation window. They bound its memory. */
enum { MAX_VALID_POSITIONS = 8192, MAX_VALID_BATCH = 256 };

/* The dataset's state. */
enum {
    STATE_EXAMPLES_USED, /* by the batches before the current one, over all epochs */
    STATE_TIME,          /* the steps of the current batch that earlier windows have served */
    STATE_COUNT
};

enum { NO_EPOCH = -1 };

/* The dataset's `task_data`. The order is only a cache, since it follows from the seed and the epoch. */
typedef struct {
    sec_example_set train;
    sec_example_set valid;
    int64_t *order; /* [train.count]: the shuffled indices of the training examples */
    int64_t epoch;  /* that the order is for */
    sec_random *random;
} example_source;

static void plan_validation(sec_dataset *data, sec_example_set valid) {
    int64_t longest = 1;
    for (int64_t k = 0; k < valid.count; k++) longest = SEC_MAX(longest, valid.examples[k].length);

    const int64_t rows_that_fit = SEC_MIN(MAX_VALID_POSITIONS / longest, MAX_VALID_BATCH);
    data->valid_steps = longest;
    data->valid_batch_rows = SEC_MAX(1, SEC_MIN(rows_that_fit, valid.count));
    data->valid_windows = (valid.count - 1) / data->valid_batch_rows + 1;
}

int sec_examples_open(sec_dataset *data, sec_example_set train, sec_example_set valid) {
    if (train.count == 0 || valid.count == 0)
        return SEC_FAIL("the data is too short: a tenth of it must hold at least one example to validate on");

    example_source *source = SEC_NEW(&data->pool, example_source, 1);
    if (!source) return SEC_FAILED;
    *source = (example_source){
        .train = train,
        .valid = valid,
        .order = SEC_NEW(&data->pool, int64_t, train.count),
        .epoch = NO_EPOCH,
        .random = sec_random_new(&data->pool),
    };

    data->task_data = source;
    data->state = SEC_NEW(&data->pool, int64_t, STATE_COUNT);
    data->states = STATE_COUNT;
    plan_validation(data, valid);
    return data->pool.failed ? SEC_FAILED : 0;
}

/* Sets the order of an epoch, by the inside-out form of the Fisher-Yates shuffle. */
static void shuffle(example_source *source, int64_t seed, int64_t epoch) {
    sec_random_seed(source->random, (uint64_t)seed, ~(uint64_t)epoch);
    for (int64_t k = 0; k < source->train.count; k++) {
        const int64_t other = sec_random_below(source->random, k + 1);
        source->order[k] = source->order[other];
        source->order[other] = k;
    }
    source->epoch = epoch;
}

/* Returns the training example that comes after `examples_before` others, counted over all epochs. */
static sec_example training_example(const sec_dataset *data, uint64_t examples_before) {
    example_source *source = data->task_data;
    const uint64_t epoch_size = (uint64_t)source->train.count;
    const int64_t epoch = (int64_t)(examples_before / epoch_size);
    if (epoch != source->epoch) shuffle(source, data->settings.seed, epoch);

    const int64_t index = source->order[examples_before % epoch_size];
    sec_example example = source->train.examples[index];
    example.label = sec_noisy_label(&data->settings, (uint64_t)index, example.label, data->form.classes);
    return example;
}

/* Writes the input of one step of an example. */
static void write_input(const sec_data_form *form, const sec_example *example, int64_t step, double *input) {
    if (form->symbols) {
        const int32_t *symbols = example->steps;
        *input = symbols[step];
        return;
    }

    const uint8_t *bytes = (const uint8_t *)example->steps + step * form->inputs;
    for (int64_t k = 0; k < form->inputs; k++) input[k] = bytes[k] * (1.0 / UINT8_MAX);
}

/* Fills in batch row b with an example from its step `time` on. Only the example's last step has a target that
 * counts. */
static void fill_batch_row(const sec_data_form *form, const sec_example *example, int64_t time, sec_window *window,
                           int64_t b) {
    const int64_t length = SEC_MAX(0, SEC_MIN(example->length - time, window->steps));
    window->lengths[b] = (double)length;
    window->starts_sequence[b] = time == 0;
    window->ends_sequence[b] = time + window->steps >= example->length;

    for (int64_t t = 0; t < window->steps; t++) {
        const int64_t position = t * window->batch_rows + b;
        window->targets[position] = (double)example->label;
        window->mask[position] = time + t == example->length - 1;
        if (t < length) write_input(form, example, time + t, window->inputs + position * sec_input_width(form));
    }
}

void sec_examples_next(sec_dataset *data, sec_window *window) {
    int64_t *state = data->state;
    const int64_t time = SEC_MAX(state[STATE_TIME], 0); /* a checkpoint could hold anything */

    bool all_have_ended = true;
    for (int64_t b = 0; b < window->batch_rows; b++) {
        const sec_example example = training_example(data, (uint64_t)(state[STATE_EXAMPLES_USED] + b));
        fill_batch_row(&data->form, &example, time, window, b);
        if (!window->ends_sequence[b]) all_have_ended = false;
    }

    if (all_have_ended) {
        state[STATE_EXAMPLES_USED] += window->batch_rows;
        state[STATE_TIME] = 0;
    } else {
        state[STATE_TIME] += window->steps;
    }
}

void sec_examples_validation(const sec_dataset *data, int64_t index, sec_window *window) {
    const example_source *source = data->task_data;
    const sec_example padding = {.length = 0};

    for (int64_t b = 0; b < window->batch_rows; b++) {
        const int64_t k = index * window->batch_rows + b;
        const sec_example *example = k < source->valid.count ? &source->valid.examples[k] : &padding;
        fill_batch_row(&data->form, example, 0, window, b);
    }
}
