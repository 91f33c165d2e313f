/* A stage is one layer of the model, with its own graph.
 *
 * A stage goes forward and backward at once, on its DNI module's prediction, and is updated once the host has seen that
 * all is finite. The host waits only for the stage that it is about to give more work, so lower stages run a step ahead
 * of higher ones. A module between layers learns from the step before, whose gradient is there by then. The order on
 * each device is fixed, so the result does not depend on timing or on the number of devices. */
#include "train/step/pipelined.h"

#include "train/model/net_run.h"
#include "train/state/nan_trace.h"
#include "train/step/shared.h"

static bool is_due_in_stage(const sec_trainer_state *state, int group, int stage) {
    return state->pipeline.is_due[group] && state->model.group[group].stage == stage;
}

/* Updates the parameter groups of a stage that have a gradient, but only if all those gradients are finite. */
static int update_due_groups(sec_trainer_state *state, int stage, int64_t step) {
    double norm[SEC_MAX_GROUPS] = {0};
    for (int g = 0; g < state->model.groups; g++)
        if (is_due_in_stage(state, g, stage)) SEC_TRY(sec_receive_gradient_norm(state, step, g, &norm[g]));

    for (int g = 0; g < state->model.groups; g++) {
        if (!is_due_in_stage(state, g, stage)) continue;

        /* A limit of 0 stands for no clipping. */
        const double limit = norm[g] > state->config.clip ? state->config.clip : 0;
        SEC_TRY(sec_update_group(state, g, norm[g], limit));
        state->pipeline.is_due[g] = false;
    }
    return 0;
}

/* If a stage is in flight, waits for it, looks at what it sent back, and applies its gradients. */
static int complete_stage(sec_trainer_state *state, int stage) {
    if (!state->pipeline.is_in_flight[stage]) return 0;
    state->pipeline.is_in_flight[stage] = false;

    sec_replica *replica = &state->replica[0];
    const int64_t step = state->counts.step - 1;
    state->counts.calling_step = step;
    SEC_TRY(sec_device_finish(replica->net.plan.device[stage]));

    if (stage == state->model.layers - 1)
        SEC_TRY(sec_record_loss(state, step, sec_readback_sum(&replica->losses), state->pipeline.targets));
    if (!sec_recurrent_scan_is_finite(&replica->recurrent_scan[stage]))
        return sec_trace_nan(state, step, "recurrent state", NULL);

    SEC_TRY(update_due_groups(state, stage, step));
    return sec_replica_carry_state(replica, stage);
}

/* Completes a stage and those above it that share its device, since waiting for one is waiting for all. */
static int complete_stages_on_device(sec_trainer_state *state, int first_stage) {
    sec_device *const *device = state->replica[0].net.plan.device;
    for (int stage = first_stage; stage < state->model.layers && device[stage] == device[first_stage]; stage++)
        SEC_TRY(complete_stage(state, stage));
    return 0;
}

/* Notes that a parameter group has a gradient on the way, and enqueues measuring it. */
static int mark_due(sec_trainer_state *state, int group) {
    state->pipeline.is_due[group] = true;
    return sec_request_gradient_norm(state, &state->replica[0], group);
}

/* Returns the DNI module below a stage if the step before has left it a gradient to learn from, and otherwise NULL. */
static sec_dni_module *module_to_teach(sec_trainer_state *state, int stage) {
    const int64_t step = state->counts.step;
    if (stage == 0 || step == 0 || !sec_stage_learns(state, stage, step - 1)) return NULL;
    return sec_replica_dni_module(&state->replica[0], SEC_LAYER_DNI, stage - 1);
}

/* Copies a stage's input of the step before, and its gradient, to the DNI module below, before they are overwritten. */
static int hand_down_gradient(const sec_net *net, int stage_index, const sec_dni_module *below) {
    const sec_stage *stage = &net->stage[stage_index];
    sec_device *device = net->plan.device[stage_index];
    const size_t bytes = sec_graph_bytes(&stage->graph, below->rows * net->model->hidden);

    SEC_TRY(sec_device_copy(device, below->activation, stage->x.value, bytes));
    if (device == net->plan.device[stage_index - 1])
        SEC_TRY(sec_device_copy(device, below->gradient, stage->x.grad, bytes));
    else
        SEC_TRY(sec_copy_across(device, device->stream, below->gradient, stage->x.grad, bytes));
    return sec_device_order(device, device->stream, net->plan.device[stage_index - 1]->stream);
}

static int enqueue_forward(sec_trainer_state *state, int stage) {
    sec_replica *replica = &state->replica[0];
    SEC_TRY(sec_feed_stage(state, replica, stage));
    SEC_TRY(sec_stage_receive(&replica->net, stage, SEC_FORWARD_PASS));
    SEC_TRY(sec_stage_run(&replica->net, stage, SEC_FORWARD_PASS));

    /* The stage above is to wait for this output only, and not for the backward pass that follows. */
    SEC_TRY(sec_graph_mark(&replica->net.stage[stage].graph));

    SEC_TRY(sec_recurrent_scan_request(&replica->recurrent_scan[stage]));
    if (stage == state->model.layers - 1) SEC_TRY(sec_readback_request(&replica->losses));
    return 0;
}

static int enqueue_backward(sec_trainer_state *state, int stage) {
    sec_replica *replica = &state->replica[0];
    sec_dni_module *through_time = sec_replica_dni_module(replica, SEC_TIME_DNI, stage);
    sec_dni_module *above = sec_replica_dni_module(replica, SEC_LAYER_DNI, stage);

    if (through_time) SEC_TRY(sec_dni_module_predict(through_time));
    if (above) SEC_TRY(sec_dni_module_predict(above));
    SEC_TRY(sec_stage_run(&replica->net, stage, SEC_BACKWARD_PASS));
    if (through_time) SEC_TRY(sec_dni_module_learn(through_time));

    /* The module above gets its gradient in the next step, from the stage above. */
    for (int g = 0; g < state->model.groups; g++) {
        const bool is_module_above = above && g == above->group;
        if (state->model.group[g].stage == stage && !is_module_above) SEC_TRY(mark_due(state, g));
    }
    return 0;
}

static int enqueue_stage(sec_trainer_state *state, int stage) {
    state->counts.calling_step = state->counts.step;

    sec_dni_module *below = module_to_teach(state, stage);
    if (below) SEC_TRY(hand_down_gradient(&state->replica[0].net, stage, below));
    SEC_TRY(enqueue_forward(state, stage));

    if (below) {
        SEC_TRY(sec_dni_module_learn(below));
        SEC_TRY(mark_due(state, below->group));
    }

    if (sec_stage_learns(state, stage, state->counts.step)) SEC_TRY(enqueue_backward(state, stage));
    state->pipeline.is_in_flight[stage] = true;
    return 0;
}

int sec_pipelined_step(sec_trainer_state *state, double target_count) {
    for (int stage = 0; stage < state->model.layers; stage++) {
        SEC_TRY(complete_stages_on_device(state, stage));
        SEC_TRY(enqueue_stage(state, stage));
    }

    state->pipeline.targets = target_count;
    state->stop.is_agreed = state->stop.is_requested;
    return 0;
}

int sec_pipeline_flush(sec_trainer_state *state) {
    for (int stage = 0; stage < state->model.layers; stage++) SEC_TRY(complete_stage(state, stage));
    return 0;
}
