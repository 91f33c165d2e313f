/* The tasks `copy` and `repeat-copy`. An episode reads N random bit vectors and a stop mark, and must then write the
 * vectors R times and a stop mark; in `copy`, R is 1. Episodes follow each other with no reset of the model's state,
 * and a curriculum makes them longer as they are solved.
 *
 * The inputs of a step are the bits, the stop mark, and in `repeat-copy` R. Its targets are the bits and the stop
 * mark. */
#include "core/random.h"
#include "datasets/label_noise.h"
#include "datasets/task.h"

#include <math.h>

/* The curriculum averages the loss over this many windows, and moves on if that is below this many bits per step. */
enum { WINDOWS_PER_DECISION = 100 };

static const double SOLVED_BITS = 0.15;

/* The state holds only integers, so the loss is summed in multiples of this unit, and capped so that the sum fits. */
static const double LOSS_UNIT = 1e-9;
static const double MAX_LOSS = 1e6;

/* Each batch row waits fewer steps than this before its first episode, so that the rows are out of phase. */
enum { MAX_INITIAL_WAIT = 64 };

/* R is divided by this as an input, to keep it near the size of the other inputs. */
enum { REPEATS_INPUT_SCALE = 4 };

enum { VALID_STEPS = 32, VALID_BATCH = 32, VALID_WINDOWS = 16 };

typedef struct {
    int64_t id;      /* decides its vectors; training counts up from 0, and validation down from -1 */
    int64_t length;  /* N */
    int64_t repeats; /* R */
    int64_t time;    /* the steps since it started, which is negative before it starts */
} copy_episode;

/* The dataset's state. Checkpoints store it as an array of int64, so the order of its members is fixed. */
typedef struct {
    int64_t length; /* of the episodes that start from now on */
    int64_t repeats;
    int64_t solved[SEC_SOLVED_COUNT];
    int64_t episodes_started;
    int64_t losses_recorded; /* since the curriculum's last decision */
    int64_t loss_sum;        /* of those, in LOSS_UNIT */
    copy_episode episodes[]; /* the current one of each batch row */
} copy_state;

static copy_state *state_of(const sec_dataset *data) {
    return (copy_state *)data->state;
}

static bool has_repeats(const sec_dataset *data) {
    return data->settings.task == SEC_REPEAT_COPY_TASK;
}

/* Returns the steps of an episode: it reads N vectors, writes N * R, and has two stop marks. */
static int64_t duration(const copy_episode *episode) {
    return episode->length * (1 + episode->repeats) + 2;
}

/* Returns an episode at its first step, of the size that the curriculum has reached. */
static copy_episode episode_of_current_size(const copy_state *state, int64_t id) {
    return (copy_episode){.id = id, .length = SEC_MAX(state->length, 1), .repeats = state->repeats};
}

static copy_episode start_training_episode(copy_state *state) {
    const int64_t id = state->episodes_started;
    state->episodes_started++;
    return episode_of_current_size(state, id);
}

static int open_copy(sec_dataset *data) {
    const sec_data_settings *settings = &data->settings;
    if (settings->data || settings->valid)
        return SEC_FAIL("--task %s makes its own data, and takes no file", has_repeats(data) ? "repeat-copy" : "copy");

    const size_t state_bytes = sizeof(copy_state) + (size_t)settings->batch * sizeof(copy_episode);
    data->states = (int64_t)(state_bytes / sizeof(int64_t));
    data->state = SEC_NEW(&data->pool, int64_t, data->states);
    if (!data->state) return SEC_FAILED;

    copy_state *state = state_of(data);
    state->length = 1;
    state->repeats = 1;
    for (int64_t b = 0; b < settings->batch; b++) {
        const uint64_t wait = sec_hash((uint64_t)settings->seed, (uint64_t)b) % MAX_INITIAL_WAIT;
        state->episodes[b] = start_training_episode(state);
        state->episodes[b].time = -(int64_t)wait;
    }

    data->form.classes = settings->bits + 1;
    data->form.inputs = settings->bits + (has_repeats(data) ? 2 : 1);
    data->solved = state->solved;
    data->valid_steps = VALID_STEPS;
    data->valid_batch_rows = VALID_BATCH;
    data->valid_windows = VALID_WINDOWS;
    return 0;
}

/* Returns the key from which the vectors of an episode are hashed. */
static uint64_t episode_key(const sec_dataset *data, const copy_episode *episode) {
    return sec_hash((uint64_t)data->settings.seed, (uint64_t)episode->id);
}

/* Writes the bits of an episode's vector of that index. */
static void write_vector(const sec_dataset *data, const copy_episode *episode, int64_t index, double *bits) {
    const uint64_t vector = sec_hash(episode_key(data, episode), (uint64_t)index);
    for (int64_t k = 0; k < data->settings.bits; k++) bits[k] = (double)((vector >> k) & 1);
}

/* Replaces some of the target bits of the step that comes after `vectors_written` others. */
static void add_label_noise(const sec_dataset *data, const copy_episode *episode, int64_t vectors_written,
                            double *target) {
    const int64_t bits = data->settings.bits;
    const uint64_t first_label_id = episode_key(data, episode) + (uint64_t)(vectors_written * bits);
    for (int64_t k = 0; k < bits; k++)
        target[k] = (double)sec_noisy_label(&data->settings, first_label_id + (uint64_t)k, (int64_t)target[k], 2);
}

static void fill_input(const sec_dataset *data, const copy_episode *episode, double *input) {
    const int64_t bits = data->settings.bits;
    if (episode->time >= 0 && episode->time < episode->length) write_vector(data, episode, episode->time, input);
    if (episode->time != episode->length) return;

    input[bits] = 1;
    if (has_repeats(data)) input[bits + 1] = (double)episode->repeats / REPEATS_INPUT_SCALE;
}

/* Fills in one position t * B + b of a window with the current step of an episode. */
static void fill_step(const sec_dataset *data, const copy_episode *episode, bool is_training, sec_window *window,
                      int64_t position) {
    fill_input(data, episode, window->inputs + position * data->form.inputs);

    /* Only the steps after the stop mark of the input have a target. */
    const int64_t vectors_written = episode->time - episode->length - 1;
    if (vectors_written < 0) return;

    double *target = window->targets + position * data->form.classes;
    window->mask[position] = 1;
    if (vectors_written >= episode->length * episode->repeats) {
        target[data->settings.bits] = 1;
        return;
    }

    write_vector(data, episode, vectors_written % episode->length, target);
    if (is_training && data->settings.label_noise != 0) add_label_noise(data, episode, vectors_written, target);
}

static void next_window(sec_dataset *data, sec_window *window) {
    copy_state *state = state_of(data);
    for (int64_t t = 0; t < window->steps; t++) {
        for (int64_t b = 0; b < window->batch_rows; b++) {
            copy_episode *episode = &state->episodes[b];
            const bool is_valid = episode->length >= 1; /* a checkpoint could hold anything */
            if (!is_valid || episode->time >= duration(episode)) *episode = start_training_episode(state);

            fill_step(data, episode, true, window, t * window->batch_rows + b);
            episode->time++;
        }
    }
}

/* Validation has episodes that training never sees, at the size that the curriculum has reached. */
static void validation_window(const sec_dataset *data, int64_t index, sec_window *window) {
    copy_episode episode = episode_of_current_size(state_of(data), 0);
    for (int64_t t = 0; t < window->steps; t++) {
        const int64_t time = index * window->steps + t;
        const int64_t episodes_per_row = time / duration(&episode); /* that have ended by now */
        episode.time = time % duration(&episode);

        for (int64_t b = 0; b < window->batch_rows; b++) {
            episode.id = -1 - (episodes_per_row * window->batch_rows + b);
            fill_step(data, &episode, false, window, t * window->batch_rows + b);
        }
    }
}

/* Records the current size as solved, and grows it. In `repeat-copy` the length and the repeats grow in turn. */
static void advance_curriculum(copy_state *state, bool grows_repeats) {
    state->solved[SEC_SOLVED_LENGTH] = state->length;
    state->solved[SEC_SOLVED_REPEATS] = state->repeats;

    if (grows_repeats && state->length > state->repeats)
        state->repeats++;
    else
        state->length++;
}

static void record_loss(sec_dataset *data, double loss) {
    copy_state *state = state_of(data);
    state->loss_sum += (int64_t)(fmin(loss, MAX_LOSS) / LOSS_UNIT);
    state->losses_recorded++;
    if (state->losses_recorded < WINDOWS_PER_DECISION) return;

    const double mean_bits = (double)state->loss_sum * LOSS_UNIT / WINDOWS_PER_DECISION / M_LN2;
    if (mean_bits < SOLVED_BITS) advance_curriculum(state, has_repeats(data));

    state->losses_recorded = 0;
    state->loss_sum = 0;
}

const sec_task sec_copy_task = {
    .form = {.is_binary = true, .is_streaming = true},
    .open = open_copy,
    .next = next_window,
    .validation = validation_window,
    .record_loss = record_loss,
};
