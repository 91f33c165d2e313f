/* The step that all replicas take together. Everything is enqueued before the host first waits, so each stage's sum of
 * gradients goes on beside the backward pass below it. The update follows only once all is known to be finite. */
#include "train/trainer.h"

#include <math.h>

static int run_stage(sec_trainer *t, int s, bool backward) {
    void *shared[SEC_MAX_DEVICES] = {0};
    for (int r = 0; r < t->replicas; r++) SEC_TRY(sec_stage_begin_pass(&t->replica[r].net, s, backward, &shared[r]));
    if (!shared[0]) return 0;
    SEC_TRY(sec_sum_begin(t, shared, t->config.data.batch * t->model.hidden));
    SEC_TRY(sec_sums_join(t));
    for (int r = 0; r < t->replicas; r++) SEC_TRY(sec_stage_end_pass(&t->replica[r].net, s, backward));
    return 0;
}

/* The module below learns from the gradient that this stage gives its input. */
static int teach(sec_trainer *t, sec_replica *replica, int s) {
    const int time = t->model.group_of[SEC_TIME_DNI][s], below = s ? t->model.group_of[SEC_LAYER_DNI][s - 1] : -1;
    sec_stage *stage = &replica->net.stage[s];
    if (time >= 0) SEC_TRY(sec_dni_module_learn(&replica->module[time]));
    if (below < 0) return 0;
    sec_dni_module *module = &replica->module[below];
    SEC_TRY(sec_graph_copy_from(&module->learn, module->activation, &stage->graph, stage->x.value,
                           module->rows * t->model.hidden));
    SEC_TRY(
        sec_graph_copy_from(&module->learn, module->gradient, &stage->graph, stage->x.grad, module->rows * t->model.hidden));
    return sec_dni_module_learn(module);
}

/* The stage whose backward pass gives a block its gradient. */
static int source_of(const sec_trainer *t, const sec_param_group *block) {
    return block->role == SEC_LAYER ? t->replica->net.stage[block->stage].computed_by
                                    : block->stage + (block->role == SEC_LAYER_DNI);
}

static int go_back(sec_trainer *t, int s) {
    const int time = t->model.group_of[SEC_TIME_DNI][s], above = t->model.group_of[SEC_LAYER_DNI][s];
    void *gradients[SEC_MAX_DEVICES];
    for (sec_replica *replica = t->replica; replica < t->replica + t->replicas; replica++) {
        if (time >= 0) SEC_TRY(sec_dni_module_predict(&replica->module[time]));
        SEC_TRY(above >= 0 ? sec_dni_module_predict(&replica->module[above]) : sec_stage_receive(&replica->net, s, true));
    }
    SEC_TRY(run_stage(t, s, true));
    for (int r = 0; r < t->replicas; r++) SEC_TRY(teach(t, &t->replica[r], s));
    SEC_TRY(sec_sums_complete(t));
    for (int b = 0; b < t->model.groups; b++) {
        if (source_of(t, &t->model.group[b]) != s) continue;
        for (int r = 0; r < t->replicas; r++) gradients[r] = t->replica[r].optimizer[b].weights.grad;
        SEC_TRY(sec_sum_begin(t, gradients, t->replica->optimizer[b].size));
    }
    return 0;
}

/* A module, and every block of a model whose layers are decoupled, is clipped by its own norm. */
static bool stands_alone(const sec_trainer *t, const sec_param_group *block) {
    return block->role > SEC_HEAD || t->model.group_of[SEC_LAYER_DNI][0] >= 0;
}

static int enqueue(sec_trainer *t, const bool *runs) {
    const sec_model *model = &t->model;
    for (int s = 0; s < model->layers; s++)
        for (int r = 0; r < t->replicas; r++) SEC_TRY(sec_trainer_feed(t, &t->replica[r], s));
    for (int s = 0; s < model->layers; s++) {
        for (int r = 0; r < t->replicas; r++) SEC_TRY(sec_stage_receive(&t->replica[r].net, s, false));
        SEC_TRY(run_stage(t, s, false));
    }
    for (int s = model->layers - 1; s >= 0; s--)
        if (runs[s]) SEC_TRY(go_back(t, s));
    SEC_TRY(sec_sums_join(t));
    for (int r = 0; r < t->replicas; r++) {
        SEC_TRY(sec_readback_request(&t->replica[r].losses));
        for (int s = 0; s < model->layers; s++) SEC_TRY(sec_state_watch(&t->replica[r], s));
    }
    /* All replicas hold the same sums, so only a tap has use for the others' norms. */
    const int measured = t->hooks.call_hook ? t->replicas : t->config.guard || t->config.clip > 0 || t->config.fidelity;
    for (int r = 0; r < measured; r++)
        for (int b = 0; b < model->groups; b++)
            if (runs[source_of(t, &model->group[b])]) SEC_TRY(sec_trainer_measure(t, r, b));
    return 0;
}

/* Clipping each block to its share of the limit scales them all alike. */
static int apply(sec_trainer *t, const bool *runs) {
    double norm[SEC_MAX_GROUPS] = {0}, together = 0;
    for (int b = 0; b < t->model.groups; b++) {
        const sec_param_group *block = &t->model.group[b];
        if (runs[source_of(t, block)]) norm[b] = sec_readback_sum(&t->replica->optimizer[b].norm);
        if (t->config.guard && !isfinite(norm[b])) return sec_trainer_not_finite(t, "gradient of ", block, t->step);
        if (!stands_alone(t, block)) together = hypot(together, norm[b]);
    }
    for (int b = 0; b < t->model.groups; b++) {
        const double total = stands_alone(t, &t->model.group[b]) ? norm[b] : together;
        if (!runs[source_of(t, &t->model.group[b])]) continue;
        SEC_TRY(sec_trainer_update(t, b, total > t->config.clip ? t->config.clip * (norm[b] / total) : 0, norm[b]));
    }
    return 0;
}

int sec_lockstep(sec_trainer *t, double targets) {
    bool runs[SEC_MAX_LAYERS] = {false};
    double shared[] = {0, t->wants_stop,
                       0}; /* the loss, the ranks that want to stop, and the states that are not finite */
    for (int s = 0; s < t->model.layers; s++) runs[s] = sec_trainer_runs(t, s, t->step);
    SEC_TRY(enqueue(t, runs));
    SEC_TRY(sec_trainer_settle(t));
    for (int r = 0; r < t->replicas; r++) shared[0] += sec_readback_sum(&t->replica[r].losses);
    for (int k = 0; k < t->replicas * t->model.layers; k++)
        shared[2] += !sec_state_is_finite(&t->replica[k / t->model.layers], k % t->model.layers);
    SEC_TRY(sec_sum_over_ranks(t, shared, SECANT_F64, SEC_COUNT(shared)));
    t->must_stop = shared[1] > 0;
    SEC_TRY(sec_trainer_record(t, t->step, shared[0], targets));
    if (shared[2]) return sec_trainer_not_finite(t, "recurrent state", NULL, t->step);
    SEC_TRY(apply(t, runs));
    for (int r = 0; r < t->replicas; r++) SEC_TRY(sec_net_carry_state(&t->replica[r].net));
    return 0;
}
