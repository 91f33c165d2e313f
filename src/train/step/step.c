/* Loads a window, and hands it to one of the two schedules. */
#include "train/step/step.h"

#include "train/step/pipelined.h"
#include "train/step/synchronous.h"

/* A curriculum is told each loss this many steps later, when it is known under either schedule. */
enum { CURRICULUM_DELAY = 2 };

int sec_step_load_window(sec_trainer_state *state) {
    sec_step_counts *counts = &state->counts;
    SEC_TRY(sec_grow((void *)&counts->losses, counts->step, sizeof *counts->losses));

    if (counts->step >= CURRICULUM_DELAY)
        sec_dataset_record_loss(&state->data, counts->losses[counts->step - CURRICULUM_DELAY]);
    sec_dataset_next(&state->data, &state->current.window);
    if (state->current.is_sparse) sec_sparse_window_update(&state->current.sparse);
    return 0;
}

static double count_targets(const sec_window *window) {
    double target_count = 0;
    for (int64_t n = 0; n < window->steps * window->batch_rows; n++) target_count += window->mask[n];
    return target_count;
}

int sec_step_take(sec_trainer_state *state) {
    const double target_count = count_targets(&state->current.window);
    state->counts.calling_step = state->counts.step;

    if (sec_config_is_pipelined(&state->config))
        SEC_TRY(sec_pipelined_step(state, target_count));
    else
        SEC_TRY(sec_synchronous_step(state, target_count));

    state->counts.step++;
    return 0;
}

int sec_step_synchronize(sec_trainer_state *state) {
    SEC_TRY(sec_pipeline_flush(state));
    return sec_device_list_finish(&state->devices);
}
