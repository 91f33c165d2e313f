/* Sums over the replicas of all ranks, on the devices' transfer streams. */
#include "train/trainer.h"

#include <stdlib.h>

int sec_sum_over_ranks(const sec_trainer *t, void *data, secant_dtype dtype, int64_t count) {
    return t->ranks.size > 1 && t->ranks.sum(data, dtype, count)
               ? SEC_FAIL("an MPI sum failed, so a rank has likely died")
               : 0;
}

int sec_sum_begin(sec_trainer *t, void *const *data, int64_t count) {
    sec_share shares[SEC_MAX_DEVICES];
    if (t->replicas * t->ranks.size == 1) return 0;
    for (int r = 0; r < t->replicas; r++) {
        shares[r] = (sec_share){t->device[r].transfer, data[r]};
        SEC_TRY(sec_device_order(&t->device[r], t->device[r].stream, t->device[r].transfer));
    }
    if (t->ranks.size > 1) {
        memcpy((void *)t->pending[t->pendings].data, (const void *)data, (size_t)t->replicas * sizeof *data);
        t->pending[t->pendings++].count = count;
    }
    return t->device->backend->runtime->all_reduce(shares, t->replicas, t->model.dtype, count);
}

static int complete(sec_trainer *t, const struct sec_pending *sum, void *staged, size_t bytes) {
    const sec_runtime *runtime = t->device->backend->runtime;
    SEC_TRY(runtime->copy(t->device->transfer, staged, sum->data[0], bytes));
    SEC_TRY(runtime->finish(t->device->transfer));
    SEC_TRY(sec_sum_over_ranks(t, staged, t->model.dtype, sum->count));
    for (int r = 0; r < t->replicas; r++) {
        SEC_TRY(runtime->copy(t->device[r].transfer, sum->data[r], staged, bytes));
        SEC_TRY(runtime->finish(t->device[r].transfer));
    }
    return 0;
}

int sec_sums_complete(sec_trainer *t) {
    int status = 0;
    for (int k = 0; !status && k < t->pendings; k++) {
        const size_t bytes = (size_t)(t->pending[k].count * sec_dtype(t->model.dtype)->size);
        void *staged = malloc(bytes);
        status = staged ? complete(t, &t->pending[k], staged, bytes) : SEC_FAIL("out of memory");
        free(staged);
    }
    t->pendings = 0;
    return status;
}

int sec_sums_join(sec_trainer *t) {
    SEC_TRY(sec_sums_complete(t));
    for (int r = 0; t->replicas * t->ranks.size > 1 && r < t->replicas; r++)
        SEC_TRY(sec_device_order(&t->device[r], t->device[r].transfer, t->device[r].stream));
    return 0;
}

static int move_lanes(sec_trainer *t, int stage, void *const *data, int64_t steps, double *fetched,
                      const double *sent) {
    const int64_t H = t->model.hidden;
    for (int r = 0; r < t->replicas; r++) {
        const sec_shard shard = t->replica[r].net.plan.shard;
        sec_graph *graph = &t->replica[r].net.stage[stage].graph;
        for (int64_t step = 0; step < steps; step++) {
            void *own = sec_graph_at(graph, data[r], step * shard.count * H);
            const int64_t at = (step * shard.total + shard.first) * H;
            SEC_TRY(fetched ? sec_graph_get(graph, fetched + at, own, shard.count * H)
                            : sec_graph_put(graph, own, sent + at, shard.count * H));
        }
    }
    return 0;
}

/* Another rank's lanes start as -0, the one number that leaves every other unchanged in a sum. */
int sec_lanes_fetch(sec_trainer *t, int stage, void *const *data, int64_t steps, double *values) {
    const int64_t count = steps * t->config.data.batch * t->model.hidden;
    for (int64_t i = 0; i < count; i++) values[i] = -0.0;
    SEC_TRY(move_lanes(t, stage, data, steps, values, NULL));
    return sec_sum_over_ranks(t, values, SECANT_F64, count);
}

int sec_lanes_send(sec_trainer *t, int stage, void *const *data, int64_t steps, const double *values) {
    return move_lanes(t, stage, data, steps, NULL, values);
}
