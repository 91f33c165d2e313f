/* The forward and backward passes are all enqueued before the host first waits, so that summing a stage's gradients
 * over the replicas goes on beside the backward pass below it. The update follows only once all is known to be
 * finite. */
#include "train/step/synchronous.h"

#include "train/model/net_run.h"
#include "train/model/wavefront.h"
#include "train/state/nan_trace.h"
#include "train/step/shared.h"

#include <math.h>

/* Returns the stage whose backward pass gives a parameter group its gradient. */
static int gradient_source(const sec_trainer_state *state, int group_index) {
    const sec_param_group *group = &state->model.group[group_index];
    if (group->role == SEC_LAYER) return state->replica[0].net.stage[group->stage].computed_by;
    if (group->role == SEC_LAYER_DNI && sec_is_dni_predictor(&state->model, group_index)) return group->stage + 1;
    return group->stage;
}

/* Returns whether a parameter group gets a gradient in this step. */
static bool has_gradient(const sec_trainer_state *state, int group) {
    return sec_stage_learns(state, gradient_source(state, group), state->counts.step);
}

/* Runs a pass of a stage in every replica. A batch norm must see the rows of all, so they meet in the middle of it. */
static int run_stage(sec_trainer_state *state, int stage, sec_pass pass) {
    sec_replicated_array shared = {.count = state->config.data.batch * state->model.hidden};
    for (int r = 0; r < state->replicas; r++)
        SEC_TRY(sec_stage_begin_pass(&state->replica[r].net, stage, pass, &shared.data[r]));
    if (!shared.data[0]) return 0;

    SEC_TRY(sec_allreduce_begin(&state->allreduce, &shared));
    SEC_TRY(sec_allreduce_end(&state->allreduce));

    for (int r = 0; r < state->replicas; r++) SEC_TRY(sec_stage_end_pass(&state->replica[r].net, stage, pass));
    return 0;
}

/* Returns the one net if it is to run as a wavefront, and otherwise NULL. A call hook must see all of a call's input
 * before it, so spanwise calls then take turns, each with all of its spans. */
static sec_net *wavefront_net(sec_trainer_state *state) {
    sec_net *net = &state->replica[0].net;
    const bool takes_turns = net->plan.spans == 1 || (state->hooks.call_hook && sec_net_is_spanwise(net));
    return takes_turns ? NULL : net;
}

static int enqueue_forward(sec_trainer_state *state) {
    const int stages = state->model.layers;

    for (int stage = 0; stage < stages; stage++)
        for (int r = 0; r < state->replicas; r++) SEC_TRY(sec_feed_stage(state, &state->replica[r], stage));
    if (wavefront_net(state)) return sec_wavefront_run(wavefront_net(state), SEC_FORWARD_PASS);

    for (int stage = 0; stage < stages; stage++) {
        for (int r = 0; r < state->replicas; r++)
            SEC_TRY(sec_stage_receive(&state->replica[r].net, stage, SEC_FORWARD_PASS));
        SEC_TRY(run_stage(state, stage, SEC_FORWARD_PASS));
    }
    return 0;
}

/* Gives a stage the gradients that its backward pass starts from: synthetic ones where it has DNI modules. */
static int provide_upstream_gradients(sec_replica *replica, int stage) {
    sec_dni_module *through_time = sec_replica_dni_module(replica, SEC_TIME_DNI, stage);
    if (through_time) SEC_TRY(sec_dni_module_predict(through_time));

    sec_dni_module *above = sec_replica_dni_module(replica, SEC_LAYER_DNI, stage);
    if (above) return sec_dni_module_predict(above);
    return sec_stage_receive(&replica->net, stage, SEC_BACKWARD_PASS);
}

/* Has DNI modules learn from what a stage's backward pass has given: its module through time from the gradient of its
 * initial state, and the module below it from the gradient of its input. */
static int teach_dni_modules(sec_replica *replica, int stage_index) {
    sec_dni_module *through_time = sec_replica_dni_module(replica, SEC_TIME_DNI, stage_index);
    if (through_time) SEC_TRY(sec_dni_module_learn(through_time));

    sec_dni_module *below = stage_index > 0 ? sec_replica_dni_module(replica, SEC_LAYER_DNI, stage_index - 1) : NULL;
    if (!below) return 0;

    sec_stage *stage = &replica->net.stage[stage_index];
    const int64_t count = below->rows * replica->model->hidden;
    SEC_TRY(sec_graph_copy_from(&below->learn, below->activation, &stage->graph, stage->x.value, count));
    SEC_TRY(sec_graph_copy_from(&below->learn, below->gradient, &stage->graph, stage->x.grad, count));
    return sec_dni_module_learn(below);
}

/* Begins summing, over the replicas, the gradients of parameters that a stage's backward pass gives. */
static int begin_gradient_sums(sec_trainer_state *state, int stage) {
    for (int g = 0; g < state->model.groups; g++) {
        if (gradient_source(state, g) != stage) continue;

        sec_replicated_array gradient = {.count = state->replica[0].optimizer[g].size};
        for (int r = 0; r < state->replicas; r++) gradient.data[r] = state->replica[r].optimizer[g].weights.grad;
        SEC_TRY(sec_allreduce_begin(&state->allreduce, &gradient));
    }
    return 0;
}

static int enqueue_backward(sec_trainer_state *state) {
    if (wavefront_net(state)) return sec_wavefront_run(wavefront_net(state), SEC_BACKWARD_PASS);

    for (int stage = state->model.layers - 1; stage >= 0; stage--) {
        if (!sec_stage_learns(state, stage, state->counts.step)) continue;

        for (int r = 0; r < state->replicas; r++) SEC_TRY(provide_upstream_gradients(&state->replica[r], stage));
        SEC_TRY(run_stage(state, stage, SEC_BACKWARD_PASS));
        for (int r = 0; r < state->replicas; r++) SEC_TRY(teach_dni_modules(&state->replica[r], stage));

        /* While the devices work on this stage, the host exchanges the gradients of the one above with other ranks. */
        SEC_TRY(sec_allreduce_across_ranks(&state->allreduce));
        SEC_TRY(begin_gradient_sums(state, stage));
    }
    return sec_allreduce_end(&state->allreduce);
}

/* Returns in how many replicas the gradients' norms are measured. All replicas hold the same sums, so only a call hook
 * has any use for more than one. */
static int replicas_to_measure(const sec_trainer_state *state) {
    if (state->hooks.call_hook) return state->replicas;

    const sec_config *config = &state->config;
    const bool needs_norms = config->guard || config->clip > 0 || config->fidelity;
    return needs_norms ? 1 : 0;
}

/* Enqueues sending the host all that it must see before the update. */
static int request_results(sec_trainer_state *state) {
    for (int r = 0; r < state->replicas; r++) {
        sec_replica *replica = &state->replica[r];
        SEC_TRY(sec_readback_request(&replica->losses));
        for (int stage = 0; stage < state->model.layers; stage++)
            SEC_TRY(sec_recurrent_scan_request(&replica->recurrent_scan[stage]));
    }

    const int measured = replicas_to_measure(state);
    for (int r = 0; r < measured; r++)
        for (int g = 0; g < state->model.groups; g++)
            if (has_gradient(state, g)) SEC_TRY(sec_request_gradient_norm(state, &state->replica[r], g));
    return 0;
}

/* Records the loss, and has all ranks agree on whether to stop and on whether every recurrent state is finite. */
static int receive_results(sec_trainer_state *state, double target_count) {
    enum { LOSS, STOP_REQUESTS, NONFINITE_STATES, TOTALS };

    double total[TOTALS] = {[STOP_REQUESTS] = state->stop.is_requested};
    for (int r = 0; r < state->replicas; r++) {
        const sec_replica *replica = &state->replica[r];
        total[LOSS] += sec_readback_sum(&replica->losses);
        for (int stage = 0; stage < state->model.layers; stage++)
            if (!sec_recurrent_scan_is_finite(&replica->recurrent_scan[stage])) total[NONFINITE_STATES]++;
    }
    SEC_TRY(sec_ranks_sum(&state->ranks, total, SECANT_F64, TOTALS));

    state->stop.is_agreed = total[STOP_REQUESTS] > 0;
    SEC_TRY(sec_record_loss(state, state->counts.step, total[LOSS], target_count));
    if (total[NONFINITE_STATES] > 0) return sec_trace_nan(state, state->counts.step, "recurrent state", NULL);
    return 0;
}

/* Returns whether a parameter group is clipped by its own norm, and not by that of the whole model. A DNI module is,
 * and so is every group of a model whose layers are decoupled. */
static bool is_clipped_alone(const sec_model *model, int group) {
    const bool are_layers_decoupled = model->group_of[SEC_LAYER_DNI][0] != SEC_NO_GROUP;
    return are_layers_decoupled || sec_param_group_is_dni(&model->group[group]);
}

static int update_groups(sec_trainer_state *state) {
    const sec_model *model = &state->model;
    const double clip = state->config.clip;

    double norm[SEC_MAX_GROUPS] = {0};
    double joint_norm = 0;
    for (int g = 0; g < model->groups; g++) {
        if (has_gradient(state, g)) SEC_TRY(sec_receive_gradient_norm(state, state->counts.step, g, &norm[g]));
        if (!is_clipped_alone(model, g)) joint_norm = hypot(joint_norm, norm[g]);
    }

    for (int g = 0; g < model->groups; g++) {
        if (!has_gradient(state, g)) continue;

        /* Clipping each group to its own fraction of the limit scales them all alike. */
        const double clipped_norm = is_clipped_alone(model, g) ? norm[g] : joint_norm;
        const double limit = clipped_norm > clip ? clip * (norm[g] / clipped_norm) : 0;
        SEC_TRY(sec_update_group(state, g, norm[g], limit));
    }
    return 0;
}

int sec_synchronous_step(sec_trainer_state *state, double target_count) {
    SEC_TRY(enqueue_forward(state));
    SEC_TRY(enqueue_backward(state));
    SEC_TRY(request_results(state));

    SEC_TRY(sec_device_list_finish(&state->devices));
    SEC_TRY(receive_results(state, target_count));

    SEC_TRY(update_groups(state));
    for (int r = 0; r < state->replicas; r++)
        for (int stage = 0; stage < state->model.layers; stage++)
            SEC_TRY(sec_replica_carry_state(&state->replica[r], stage));
    return 0;
}
