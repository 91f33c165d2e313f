/* Feeding, recording and updating, as both schedules do them. */
#include "train/step/shared.h"

#include "train/model/net_run.h"
#include "train/state/nan_trace.h"

#include <math.h>

/* An update is trusted not to overflow only if it stays this factor away from that. */
static const double OVERFLOW_MARGIN = 1e4;

bool sec_stage_learns(const sec_trainer_state *state, int stage, int64_t step) {
    const uint64_t step_key = sec_hash((uint64_t)state->config.data.seed, (uint64_t)step);
    const double draw = sec_hash_fraction(sec_hash(step_key, (uint64_t)stage));
    if (draw >= state->config.update_probability) return false;

    /* It also needs the gradient of its output: from the loss, from a DNI module, or else from the stage above. */
    const bool is_top = stage == state->model.layers - 1;
    const bool is_decoupled = state->model.group_of[SEC_LAYER_DNI][stage] != SEC_NO_GROUP;
    return is_top || is_decoupled || sec_stage_learns(state, stage + 1, step);
}

static int feed_dni_modules(const sec_trainer_state *state, sec_replica *replica, int stage) {
    const sec_step_data *current = &state->current;

    sec_dni_module *through_time = sec_replica_dni_module(replica, SEC_TIME_DNI, stage);
    if (through_time) {
        const sec_dni_feeding feeding = {.loss_weight = current->loss_weight,
                                         .gradient_scale = state->config.dni_scale};
        SEC_TRY(sec_dni_module_feed(through_time, &current->window, feeding));
    }

    sec_dni_module *above = sec_replica_dni_module(replica, SEC_LAYER_DNI, stage);
    if (above) {
        const sec_dni_feeding feeding = {
            .loss_weight = current->loss_weight,
            .gradient_scale = 1,
            .learns_late = sec_config_is_pipelined(&state->config),
        };
        SEC_TRY(sec_dni_module_feed(above, &current->window, feeding));
    }
    return 0;
}

int sec_feed_stage(sec_trainer_state *state, sec_replica *replica, int stage) {
    const sec_step_data *current = &state->current;
    const sec_window *window = current->is_sparse ? &current->sparse.window : &current->window;
    SEC_TRY(sec_stage_feed(&replica->net, stage, window, current->loss_weight));
    SEC_TRY(feed_dni_modules(state, replica, stage));

    if (stage > 0 || !current->is_sparse) return 0;
    const int embedding = state->model.group_of[SEC_EMBEDDING][stage];
    return sec_optimizer_gather(&replica->optimizer[embedding], current->sparse.rows);
}

/* Returns the loss of a model that gives every class, or every value of a bit, the same probability. */
static double loss_of_guessing(const sec_data_form *form) {
    return form->is_binary ? (double)form->classes * M_LN2 : log((double)form->classes);
}

int sec_record_loss(sec_trainer_state *state, int64_t step, double summed_loss, double target_count) {
    if (state->config.guard && !isfinite(summed_loss)) return sec_trace_nan(state, step, "loss", NULL);

    /* A window with no target has no loss of its own, and repeats the one before it. */
    double *losses = state->counts.losses;
    if (target_count > 0)
        losses[step] = summed_loss / target_count;
    else if (step > 0)
        losses[step] = losses[step - 1];
    else
        losses[step] = loss_of_guessing(&state->model.form);

    state->counts.known_losses = step + 1;
    return 0;
}

int sec_request_gradient_norm(sec_trainer_state *state, sec_replica *replica, int group) {
    const int status = sec_optimizer_measure(&replica->optimizer[group], state->config.guard);
    if (status != SEC_FOUND) return status;
    return sec_trace_nan(state, state->counts.calling_step, "clipped gradient", &state->model.group[group]);
}

int sec_receive_gradient_norm(sec_trainer_state *state, int64_t step, int group, double *norm) {
    *norm = sec_readback_sum(&state->replica[0].optimizer[group].norm);
    if (!state->config.guard || isfinite(*norm)) return 0;
    return sec_trace_nan(state, step, "gradient", &state->model.group[group]);
}

/* Returns whether a built-in update is sure to be finite. It is if the square of the gradient is, and if the change of
 * a weight is less than the rounding of the largest number. */
static bool cannot_overflow(const sec_config *config, double gradient_norm) {
    const sec_dtype_info *dtype = sec_dtype(config->dtype);
    const double largest_change = fmax(config->lr, config->dni_lr) * fmax(gradient_norm, 1);

    const bool is_square_finite = gradient_norm * OVERFLOW_MARGIN < sqrt(dtype->max);
    const bool is_change_small = largest_change * OVERFLOW_MARGIN < dtype->max * dtype->eps;
    return is_square_finite && is_change_small;
}

int sec_update_group(sec_trainer_state *state, int group, double norm, double limit) {
    const bool may_overflow = !cannot_overflow(&state->config, norm);
    state->counts.updates[group]++;

    for (int r = 0; r < state->replicas; r++) {
        sec_optimizer *optimizer = &state->replica[r].optimizer[group];

        /* Checking an update means waiting for it, so only one that could go wrong is checked. */
        const bool uses_plugin = sec_node_is_plugin(optimizer->update) || sec_node_is_plugin(optimizer->clip);
        const bool is_checked = state->config.guard && (may_overflow || uses_plugin);

        const int status = sec_optimizer_apply(optimizer, limit, state->counts.updates[group], is_checked);
        if (status == SEC_FOUND)
            return sec_trace_nan(state, state->counts.calling_step, "update", &state->model.group[group]);
        if (status) return status;
    }
    return 0;
}
