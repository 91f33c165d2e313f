/* The tasks `copy` and `repeat-copy`. An episode reads N random bit vectors and a stop mark, then must write them R
 * times and a stop mark. Episodes follow each other with no reset, and grow as they are solved. */
#include "core/random.h"
#include "datasets/dataset.h"

#include <math.h>

/* The curriculum listens for so many windows, and moves on below this many bits a target step. */
enum { HEARING = 100, LONGEST_WAIT = 64 };
static const double SOLVED_BITS = 0.15, LOSS_UNIT = 1e-9;

/* The state: these, then for each lane its episode. */
enum { LENGTH, REPEATS, SOLVED_LENGTH, SOLVED_REPEATS, EPISODES, HEARD, HEARD_LOSS, LANES };

typedef struct {
    int64_t id, length, repeats, position; /* the position is negative while a lane waits to start */
} episode;

static bool repeats(const sec_dataset *data) { return data->settings.task == SEC_REPEAT_COPY; }
static int64_t duration(const episode *e) { return e->length * (1 + e->repeats) + 2; }

static int open_copy(sec_dataset *data) {
    const sec_data_settings *s = &data->settings;
    if (s->data || s->valid)
        return SEC_FAIL("--task %s makes its own data, and takes no file", sec_task_names[s->task]);
    if (!(data->state = SEC_NEW(&data->pool, int64_t, data->states = LANES + 4 * s->batch))) return SEC_FAILED;
    data->form.classes = s->bits + 1;
    data->form.inputs = s->bits + 1 + repeats(data);
    data->state[LENGTH] = data->state[REPEATS] = 1;
    for (int64_t b = 0; b < s->batch; b++)
        ((episode *)&data->state[LANES])[b] = (episode){
            data->state[EPISODES]++, 1, 1, -(int64_t)(sec_hash((uint64_t)s->seed, (uint64_t)b) % LONGEST_WAIT)};
    data->solved = &data->state[SOLVED_LENGTH];
    data->valid_steps = data->valid_lanes = 32;
    data->valid_windows = 16;
    return 0;
}

static void fill(const sec_dataset *data, const episode *e, bool is_training, sec_window *window, int64_t row) {
    const int64_t bits = data->settings.bits, written = e->position - e->length - 1;
    const uint64_t key = sec_hash((uint64_t)data->settings.seed, (uint64_t)e->id);
    double *input = window->inputs + row * data->form.inputs, *target = window->targets + row * data->form.classes;
    const bool reads = e->position >= 0 && e->position < e->length,
               writes = written >= 0 && written < e->length * e->repeats;
    const uint64_t vector = sec_hash(key, (uint64_t)(writes ? written % e->length : e->position));
    for (int64_t k = 0; k < bits; k++) {
        const int64_t bit = (int64_t)(vector >> k & 1);
        if (reads) input[k] = (double)bit;
        if (writes)
            target[k] =
                (double)(is_training ? sec_dataset_noisy(data, key + (uint64_t)(written * bits + k), bit, 2) : bit);
    }
    input[bits] = e->position == e->length;
    if (repeats(data)) input[bits + 1] = input[bits] * (double)e->repeats / 4;
    target[bits] = written >= 0 && !writes;
    window->mask[row] = written >= 0;
}

static void next(sec_dataset *data, sec_window *window) {
    int64_t *state = data->state;
    for (int64_t row = 0; row < window->steps * window->lanes; row++) {
        episode *e = (episode *)&state[LANES] + row % window->lanes;
        if (e->length < 1 || e->position >= duration(e))
            *e = (episode){state[EPISODES]++, SEC_MAX(state[LENGTH], 1), state[REPEATS], 0};
        fill(data, e, true, window, row);
        e->position++;
    }
}

/* Episodes that training never sees, at the size that it has reached. */
static void validation(const sec_dataset *data, int64_t index, sec_window *window) {
    episode e = {0, SEC_MAX(data->state[LENGTH], 1), data->state[REPEATS], 0};
    for (int64_t row = 0; row < window->steps * window->lanes; row++) {
        const int64_t time = index * window->steps + row / window->lanes;
        e.id = -1 - (time / duration(&e) * window->lanes + row % window->lanes);
        e.position = time % duration(&e);
        fill(data, &e, false, window, row);
    }
}

static void hear(sec_dataset *data, double loss) {
    int64_t *state = data->state;
    state[HEARD_LOSS] += (int64_t)(fmin(loss, 1e6) / LOSS_UNIT);
    if (++state[HEARD] < HEARING) return;
    if ((double)state[HEARD_LOSS] * LOSS_UNIT / HEARING / M_LN2 < SOLVED_BITS) {
        state[SOLVED_LENGTH] = state[LENGTH];
        state[SOLVED_REPEATS] = state[REPEATS];
        state[repeats(data) && state[LENGTH] > state[REPEATS] ? REPEATS : LENGTH]++;
    }
    state[HEARD] = state[HEARD_LOSS] = 0;
}

const sec_task sec_copy_task = {{.is_binary = true, .is_streaming = true}, open_copy, next, validation, hear};
