/* Sets a trainer's state up from a configuration, and takes it down. */
#include "train/state/state.h"

#include <stdlib.h>

static const double GIBIBYTE = 1 << 30;

/* Returns about how many numbers training holds. */
static double estimate_numbers(const sec_trainer_state *state) {
    enum {
        PER_WEIGHT = 5, /* itself, its gradient, two moments, and a copy for a checkpoint */
        PER_INPUT = 4,  /* itself, its gradient, and copies of both */
        PER_UNIT = 9,   /* a layer's output, gates and cell, and gradients of those */
        PER_CLASS = 2   /* the logit and its gradient */
    };

    const sec_model *model = &state->model;

    const double rows = (double)state->config.data.unroll * (double)state->config.data.batch;
    const int64_t per_row = PER_INPUT * sec_layer_inputs(model, 0) + PER_UNIT * model->hidden * model->layers +
                            PER_CLASS * model->form.classes;
    return PER_WEIGHT * (double)model->size * state->replicas + rows * (double)per_row;
}

/* Refuses at once a model that would otherwise fill the host's memory first. */
static int check_memory(const sec_trainer_state *state) {
    const double needed = estimate_numbers(state) * sec_dtype(state->model.dtype)->size;
    const double available = sec_memory_limit();
    if (needed <= available || !sec_device_is_host(&state->devices.device[0])) return 0;

    return SEC_FAIL("the model is too large for memory: it needs about %.3g GiB, and %.3g GiB is there",
                    needed / GIBIBYTE, available / GIBIBYTE);
}

static int open_step_data(sec_trainer_state *state) {
    const sec_data_settings *settings = &state->config.data;
    const sec_data_form *form = &state->data.form;
    sec_step_data *current = &state->current;

    const int64_t most_targets = form->is_streaming ? settings->unroll * settings->batch : settings->batch;
    current->loss_weight = 1 / (double)most_targets;
    SEC_TRY(sec_window_open(&current->window, form, settings->unroll, settings->batch, &state->pool));

    current->is_sparse = state->config.embedding == SEC_SPARSE && form->symbols > 0;
    if (!current->is_sparse) return 0;
    return sec_sparse_window_open(&current->sparse, &current->window, form->symbols, &state->pool);
}

/* Returns the batch rows of a replica of this rank. The shards are equal until the batch runs out, so the last ones of
 * the job may be smaller, or empty. */
static sec_shard shard_of(const sec_trainer_state *state, int replica) {
    const int64_t batch = state->config.data.batch;
    const int64_t shards = (int64_t)state->ranks.size * state->replicas;
    const int64_t full_size = (batch + shards - 1) / shards;

    const int64_t index = (int64_t)state->ranks.rank * state->replicas + replica;
    const int64_t first = SEC_MIN(index * full_size, batch);
    return (sec_shard){.first = first, .count = SEC_MIN(full_size, batch - first), .total = batch};
}

/* Returns whether several layers may be one kernel. They may not if a DNI module comes between them, if some skip
 * steps, or if a plug-in for the LSTM is to serve each. */
static bool may_fuse_layers(const sec_trainer_state *state) {
    if (sec_plugin_set_has_op(&state->plugins, "lstm")) return false;
    return state->model.dni == SEC_DNI_OFF && state->config.update_probability == 1;
}

static bool may_be_spanwise(const sec_trainer_state *state) {
    return !state->config.calls_each_span && !sec_plugin_set_has_op(&state->plugins, sec_layer_op(&state->model));
}

static int open_replica(sec_trainer_state *state, int number) {
    const sec_config *config = &state->config;
    const int stages = state->model.layers;

    sec_net_plan plan = {
        .hooks = &state->hooks,
        .steps = config->data.unroll,
        .spans = sec_config_spans(config, state->devices.count),
        .shard = shard_of(state, number),
        .table_rows = state->current.is_sparse ? config->data.unroll * config->data.batch : 0,
        .has_local_heads = config->dni == SEC_DNI_LOCAL,
        .may_fuse = may_fuse_layers(state),
        .may_be_spanwise = may_be_spanwise(state),
    };
    for (int stage = 0; stage < stages; stage++) {
        const int device = config->parallel == SEC_BY_LAYERS ? stage * state->devices.count / stages : number;
        plan.device[stage] = &state->devices.device[device];
    }

    SEC_TRY(sec_replica_open(&state->replica[number], config, &state->model, &plan));
    sec_replica_track(&state->replica[number], number, &state->counts.calling_step);
    return 0;
}

static int open_replicas(sec_trainer_state *state) {
    state->replica = SEC_NEW(&state->pool, sec_replica, state->replicas);
    if (!state->replica) return SEC_FAILED;
    for (int r = 0; r < state->replicas; r++) SEC_TRY(open_replica(state, r));

    state->allreduce = (sec_allreduce){
        .ranks = &state->ranks,
        .device = state->devices.device,
        .replicas = state->replicas,
        .dtype = state->model.dtype,
    };
    return 0;
}

static int initialise_weights(sec_trainer_state *state) {
    sec_random *random = sec_random_new(&state->pool);
    if (!random) return SEC_FAILED;

    for (int g = 0; g < state->model.groups; g++) {
        const sec_param_group *group = &state->model.group[g];
        double *weights = calloc((size_t)group->size, sizeof *weights);
        if (!weights) return SEC_FAIL("the model is too large for memory");

        sec_param_group_initialise(group, (uint64_t)state->config.data.seed, random, weights);
        const int status = sec_set_group_weights(state, g, weights);
        free(weights);
        if (status) return status;
    }
    return 0;
}

int sec_trainer_state_open(sec_trainer_state *state, const sec_config *config, const sec_backend *const *backends,
                           const sec_ranks *ranks, const sec_plugin_set *plugins) {
    state->config = *config;
    state->ranks = ranks ? *ranks : (sec_ranks){.size = 1};
    if (plugins) state->plugins = *plugins;
    state->hooks = sec_plugin_set_hooks(&state->plugins);

    SEC_TRY(sec_device_list_open(&state->devices, &state->config, backends, state->ranks.size, &state->pool));
    SEC_TRY(sec_dataset_open(&state->data, &state->config.data));
    sec_model_plan(&state->model, &state->config, &state->data.form);
    state->replicas = config->parallel == SEC_BY_LAYERS ? 1 : state->devices.count;
    SEC_TRY(check_memory(state));

    SEC_TRY(open_step_data(state));
    SEC_TRY(open_replicas(state));
    SEC_TRY(initialise_weights(state));
    return sec_plugin_set_check_used(&state->plugins);
}

void sec_trainer_state_close(sec_trainer_state *state) {
    if (state->replica)
        for (int r = 0; r < state->replicas; r++) sec_replica_close(&state->replica[r]);

    sec_device_list_close(&state->devices);
    sec_dataset_close(&state->data);
    free(state->counts.losses);
    sec_pool_free(&state->pool);
}

int sec_get_group_weights(sec_trainer_state *state, int group, double *weights) {
    sec_optimizer *optimizer = &state->replica[0].optimizer[group];
    return sec_graph_get(&optimizer->graph, weights, optimizer->stored_weights, state->model.group[group].size);
}

int sec_set_group_weights(sec_trainer_state *state, int group, const double *weights) {
    for (int r = 0; r < state->replicas; r++) {
        sec_optimizer *optimizer = &state->replica[r].optimizer[group];
        SEC_TRY(sec_graph_put(&optimizer->graph, optimizer->stored_weights, weights, state->model.group[group].size));
    }
    return 0;
}

sec_net_plan sec_plan_further_net(const sec_trainer_state *state, int64_t steps, int64_t batch) {
    const sec_replica *replica = &state->replica[0];

    sec_net_plan plan = replica->net.plan;
    plan.steps = steps;
    plan.spans = 1;
    plan.has_local_heads = false;
    plan.shard = (sec_shard){.first = 0, .count = batch, .total = batch};
    plan.table_rows = 0;

    const int embedding = state->model.group_of[SEC_EMBEDDING][0];
    if (embedding != SEC_NO_GROUP)
        plan.weights[embedding] = (sec_port){.value = replica->optimizer[embedding].stored_weights};
    return plan;
}

sec_dataset sec_fork_dataset(const sec_trainer_state *state, int64_t *position) {
    memcpy(position, state->data.state, (size_t)state->data.states * sizeof *position);

    sec_dataset fork = state->data;
    fork.state = position;
    return fork;
}
