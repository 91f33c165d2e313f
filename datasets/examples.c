#include "datasets/examples.h"

#include "core/random.h"

enum { VALID_ROWS = 8192, MOST_VALID_LANES = 256 };
enum { TAKEN, TIME, STATES }; /* the examples before this batch, and its steps before this window */

typedef struct {
    const sec_example *train, *valid;
    int64_t trained, validated;
    int64_t *order, epoch; /* the shuffle of that epoch */
    sec_random *shuffler;
} examples;

int sec_examples_open(sec_dataset *data, const sec_example *train, int64_t trained, const sec_example *valid,
                      int64_t validated) {
    examples *e = data->own = SEC_NEW(&data->pool, examples, 1);
    if (!trained || !validated)
        return SEC_FAIL("the data is too short: a tenth of it must hold at least one example to validate on");
    data->state = SEC_NEW(&data->pool, int64_t, data->states = STATES);
    if (e) *e = (examples){train, valid, trained, validated, SEC_NEW(&data->pool, int64_t, trained), -1, NULL};
    data->valid_steps = 1;
    for (int64_t k = 0; k < validated; k++) data->valid_steps = SEC_MAX(data->valid_steps, valid[k].length);
    data->valid_lanes = SEC_MAX(1, SEC_MIN(SEC_MIN(VALID_ROWS / data->valid_steps, MOST_VALID_LANES), validated));
    data->valid_windows = (validated - 1) / data->valid_lanes + 1;
    e->shuffler = sec_random_new(&data->pool);
    return data->pool.failed ? SEC_FAILED : 0;
}

static int64_t example_at(const sec_dataset *data, uint64_t place) {
    examples *e = data->own;
    const int64_t epoch = (int64_t)(place / (uint64_t)e->trained);
    if (epoch != e->epoch) {
        sec_random_seed(e->shuffler, (uint64_t)data->settings.seed, ~(uint64_t)epoch);
        for (int64_t k = 0; k < e->trained; k++) {
            const int64_t other = sec_below(e->shuffler, k + 1);
            e->order[k] = e->order[other];
            e->order[other] = k;
        }
        e->epoch = epoch;
    }
    return e->order[place % (uint64_t)e->trained];
}

static void fill(const sec_dataset *data, sec_example example, int64_t time, sec_window *window, int64_t b) {
    const int64_t width = sec_input_width(&data->form),
                  length = SEC_MAX(0, SEC_MIN(example.length - time, window->steps));
    window->lengths[b] = (double)length;
    window->fresh[b] = time == 0;
    window->ends[b] = time + window->steps >= example.length;
    for (int64_t t = 0, row = b; t < window->steps; t++, row += window->lanes) {
        window->targets[row] = (double)example.label;
        window->mask[row] = time + t == example.length - 1;
        if (t < length && data->form.symbols) window->inputs[row] = ((const int32_t *)example.steps)[time + t];
        for (int64_t k = 0; t < length && !data->form.symbols && k < width; k++)
            window->inputs[row * width + k] = ((const uint8_t *)example.steps)[(time + t) * width + k] * (1.0 / 255);
    }
}

void sec_examples_next(sec_dataset *data, sec_window *window) {
    const examples *e = data->own;
    int64_t *state = data->state;
    bool has_ended = true;
    for (int64_t b = 0; b < window->lanes; b++) {
        const int64_t k = example_at(data, (uint64_t)(state[TAKEN] + b));
        sec_example example = e->train[k];
        example.label = sec_dataset_noisy(data, (uint64_t)k, example.label, data->form.classes);
        fill(data, example, SEC_MAX(state[TIME], 0), window, b);
        has_ended &= window->ends[b];
    }
    state[TIME] = has_ended ? 0 : state[TIME] + window->steps;
    state[TAKEN] += has_ended ? window->lanes : 0;
}

void sec_examples_validation(const sec_dataset *data, int64_t index, sec_window *window) {
    const examples *e = data->own;
    for (int64_t b = 0, k = index * window->lanes; b < window->lanes; b++, k++)
        fill(data, k < e->validated ? e->valid[k] : (sec_example){0}, 0, window, b);
}
