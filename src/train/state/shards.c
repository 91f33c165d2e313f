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
    return array == SEC_STAGE_INPUT || array == SEC_STAGE_INPUT_GRADIENT;
}

static int64_t time_steps(const sec_trainer_state *state, sec_sharded_array array) {
    return has_time_axis(array) ? state->config.data.unroll : 1;
}

static void *address_of(const sec_stage *stage, sec_sharded_array array) {
    switch (array) {
    case SEC_INITIAL_H: return stage->initial_state[SEC_STATE_H].value;
    case SEC_INITIAL_C: return stage->initial_state[SEC_STATE_C].value;
    case SEC_STAGE_INPUT: return stage->x.value;
    case SEC_STAGE_INPUT_GRADIENT: return stage->x.grad;
    }
    return NULL;
}

static slice slice_of(sec_net *net, int stage, sec_sharded_array array, int64_t time_step) {
    const sec_shard shard = net->plan.shard;
    const int64_t hidden = net->model->hidden;
    const int64_t count = shard.count * hidden;
    sec_graph *graph = &net->stage[stage].graph;

    return (slice){
        .graph = graph,
        .on_device = sec_graph_at(graph, address_of(&net->stage[stage], array), time_step * count),
        .offset = (time_step * shard.total + shard.first) * hidden,
        .count = count,
    };
}

secant_tensor sec_shards_tensor(const sec_trainer_state *state, sec_sharded_array array) {
    const sec_data_settings *data = &state->config.data;
    const sec_model *model = &state->model;

    if (has_time_axis(array))
        return sec_tensor(NULL, model->dtype, 3, (int64_t[]){data->unroll, data->batch, model->hidden});
    return sec_tensor(NULL, model->dtype, 2, (int64_t[]){data->batch, model->hidden});
}

int sec_shards_gather(sec_trainer_state *state, int stage, sec_sharded_array array, double *values) {
    const int64_t steps = time_steps(state, array);
    const int64_t count = steps * state->config.data.batch * state->model.hidden;

    /* The other ranks' rows start as -0, the one number that leaves every other unchanged in a sum. */
    for (int64_t i = 0; i < count; i++) values[i] = -0.0;

    for (int r = 0; r < state->replicas; r++)
        for (int64_t t = 0; t < steps; t++) {
            const slice rows = slice_of(&state->replica[r].net, stage, array, t);
            SEC_TRY(sec_graph_get(rows.graph, values + rows.offset, rows.on_device, rows.count));
        }
    return sec_ranks_sum(&state->ranks, values, SECANT_F64, count);
}

int sec_shards_scatter(sec_trainer_state *state, int stage, sec_sharded_array array, const double *values) {
    for (int r = 0; r < state->replicas; r++)
        for (int64_t t = 0; t < time_steps(state, array); t++) {
            const slice rows = slice_of(&state->replica[r].net, stage, array, t);
            SEC_TRY(sec_graph_put(rows.graph, rows.on_device, values + rows.offset, rows.count));
        }
    return 0;
}
