/* Gathers and scatters sharded arrays. Time is their outer axis, so a shard is one slice at each time step. */
#include "train/state/shards.h"

/* One replica's batch rows at one time step. */
typedef struct {
    sec_graph *graph;
    void *on_device;
    int64_t offset; /* in the whole array */
    int64_t count;
} slice;

static bool has_time_axis(sec_sharded_array array) {
    return array == SEC_STAGE_INPUT || array == SEC_STAGE_INPUT_GRADIENT || array == SEC_PREVIOUS_INPUT;
}

static int64_t width_of(const sec_model *model, int stage, sec_sharded_array array) {
    return has_time_axis(array) ? sec_layer_inputs(model, stage) : model->hidden;
}

static int64_t time_steps(const sec_trainer_state *state, sec_sharded_array array) {
    return has_time_axis(array) ? state->config.data.unroll : 1;
}

static const sec_layer_window *previous_window(sec_replica *replica, int stage) {
    return &sec_replica_dni_module(replica, SEC_TIME_DNI, stage)->previous;
}

static void *address_of(sec_replica *replica, int stage_index, sec_sharded_array array) {
    const sec_stage *stage = &replica->net.stage[stage_index];
    switch (array) {
    case SEC_INITIAL_H: return stage->initial_state[SEC_STATE_H].value;
    case SEC_INITIAL_C: return stage->initial_state[SEC_STATE_C].value;
    case SEC_STAGE_INPUT: return stage->x.value;
    case SEC_STAGE_INPUT_GRADIENT: return stage->x.grad;
    case SEC_PREVIOUS_H: return previous_window(replica, stage_index)->state[SEC_STATE_H].value;
    case SEC_PREVIOUS_C: return previous_window(replica, stage_index)->state[SEC_STATE_C].value;
    case SEC_PREVIOUS_INPUT: return previous_window(replica, stage_index)->x.value;
    }
    return NULL;
}

static slice slice_of(sec_replica *replica, int stage, sec_sharded_array array, int64_t time_step) {
    const sec_shard shard = replica->net.plan.shard;
    const int64_t width = width_of(replica->model, stage, array);
    const int64_t count = shard.count * width;
    sec_graph *graph = &replica->net.stage[stage].graph;

    return (slice){
        .graph = graph,
        .on_device = sec_graph_at(graph, address_of(replica, stage, array), time_step * count),
        .offset = (time_step * shard.total + shard.first) * width,
        .count = count,
    };
}

secant_tensor sec_shards_tensor(const sec_trainer_state *state, int stage, sec_sharded_array array) {
    const sec_data_settings *data = &state->config.data;
    const sec_model *model = &state->model;
    const int64_t width = width_of(model, stage, array);

    if (has_time_axis(array)) return sec_tensor(NULL, model->dtype, 3, (int64_t[]){data->unroll, data->batch, width});
    return sec_tensor(NULL, model->dtype, 2, (int64_t[]){data->batch, width});
}

int sec_shards_gather(sec_trainer_state *state, int stage, sec_sharded_array array, double *values) {
    const int64_t steps = time_steps(state, array);
    const int64_t count = steps * state->config.data.batch * width_of(&state->model, stage, array);

    /* The other ranks' rows start as -0, the one number that leaves every other unchanged in a sum. */
    for (int64_t i = 0; i < count; i++) values[i] = -0.0;

    for (int r = 0; r < state->replicas; r++)
        for (int64_t t = 0; t < steps; t++) {
            const slice rows = slice_of(&state->replica[r], stage, array, t);
            SEC_TRY(sec_graph_get(rows.graph, values + rows.offset, rows.on_device, rows.count));
        }
    return sec_ranks_sum(&state->ranks, values, SECANT_F64, count);
}

int sec_shards_scatter(sec_trainer_state *state, int stage, sec_sharded_array array, const double *values) {
    for (int r = 0; r < state->replicas; r++)
        for (int64_t t = 0; t < time_steps(state, array); t++) {
            const slice rows = slice_of(&state->replica[r], stage, array, t);
            SEC_TRY(sec_graph_put(rows.graph, rows.on_device, values + rows.offset, rows.count));
        }
    return 0;
}
