/* Builds a replica from its optimizers, its net and its DNI modules, and lists their graphs. */
#include "train/state/replica.h"

#include "train/model/net_run.h"

/* The graphs of a parameter group: those of its optimizer, and then those of its DNI module. */
typedef enum {
    UPDATE_GRAPH,
    GATHER_GRAPH,
    SCATTER_GRAPH,
    PREDICT_GRAPH,
    MAKE_TARGETS_GRAPH,
    LEARN_GRAPH,
    GRAPHS_PER_GROUP
} group_graph_kind;

/* Opens every optimizer, and puts its weights in the plan. */
static int open_optimizers(sec_replica *replica, const sec_config *config, sec_net_plan *plan) {
    for (int g = 0; g < replica->model->groups; g++) {
        const sec_param_group *group = &replica->model->group[g];
        const int64_t sparse_rows = group->role == SEC_EMBEDDING ? plan->table_rows : 0;

        sec_optimizer *optimizer = &replica->optimizer[g];
        SEC_TRY(sec_optimizer_open(optimizer, plan->device[group->stage], plan->hooks, config, group, sparse_rows));
        plan->weights[g] = optimizer->weights;
    }
    return 0;
}

int sec_replica_open(sec_replica *replica, const sec_config *config, const sec_model *model, const sec_net_plan *plan) {
    replica->model = model;
    sec_net *net = &replica->net;

    sec_net_plan plan_with_weights = *plan;
    SEC_TRY(open_optimizers(replica, config, &plan_with_weights));
    SEC_TRY(sec_net_open(net, model, &plan_with_weights));

    for (int g = 0; g < model->groups; g++)
        if (sec_is_dni_predictor(model, g)) SEC_TRY(sec_dni_module_open(&replica->dni_module[g], net, g));

    if (config->guard && !model->form.is_feedforward)
        for (int stage = 0; stage < model->layers; stage++)
            SEC_TRY(sec_recurrent_scan_open(&replica->recurrent_scan[stage], net, stage));

    sec_stage *top = sec_net_top(net);
    return sec_readback_open(&replica->losses, &top->graph, top->head.loss.value, net->rows);
}

void sec_replica_close(sec_replica *replica) {
    const sec_model *model = replica->model;
    if (!model) return;

    for (int stage = 0; stage < model->layers; stage++) sec_recurrent_scan_close(&replica->recurrent_scan[stage]);
    sec_net_close(&replica->net);
    for (int g = 0; g < model->groups; g++) {
        sec_dni_module_close(&replica->dni_module[g]);
        sec_optimizer_close(&replica->optimizer[g]);
    }
}

int sec_replica_graph_count(const sec_replica *replica) {
    return replica->model->layers + replica->model->groups * GRAPHS_PER_GROUP;
}

sec_graph *sec_replica_graph(sec_replica *replica, int id) {
    const int stages = replica->model->layers;
    if (id < stages) return &replica->net.stage[id].graph;

    const int group = (id - stages) / GRAPHS_PER_GROUP;
    sec_optimizer *optimizer = &replica->optimizer[group];
    sec_dni_module *module = &replica->dni_module[group];
    sec_graph *const graphs[GRAPHS_PER_GROUP] = {
        [UPDATE_GRAPH] = &optimizer->graph,           [GATHER_GRAPH] = &optimizer->gather,
        [SCATTER_GRAPH] = &optimizer->scatter,        [PREDICT_GRAPH] = &module->predict,
        [MAKE_TARGETS_GRAPH] = &module->make_targets, [LEARN_GRAPH] = &module->learn,
    };
    return graphs[(id - stages) % GRAPHS_PER_GROUP];
}

/* Tracks a stage's graph, and tells the nodes whose names do not say so which layer they belong to. */
static void track_stage(sec_replica *replica, int stage, sec_graph_tracking tracking) {
    const sec_model *model = replica->model;
    sec_graph *graph = &replica->net.stage[stage].graph;

    tracking.id = stage;
    tracking.stage = stage;
    tracking.has_time = !model->form.is_feedforward;
    graph->tracking = tracking;

    const sec_param_group *layer = &model->group[model->group_of[SEC_LAYER][stage]];
    for (sec_node *node = graph->first; node; node = node->next)
        if (node->is_layer_part) node->layer = layer->name;
}

/* Tracks the graphs of a parameter group, and tells their nodes which group they serve. */
static void track_group(sec_replica *replica, int group_index, sec_graph_tracking tracking) {
    const sec_param_group *group = &replica->model->group[group_index];
    tracking.stage = group->stage;

    for (int kind = 0; kind < GRAPHS_PER_GROUP; kind++) {
        tracking.id = replica->model->layers + group_index * GRAPHS_PER_GROUP + kind;
        tracking.is_update = kind == UPDATE_GRAPH || kind == GATHER_GRAPH || kind == SCATTER_GRAPH;

        sec_graph *graph = sec_replica_graph(replica, tracking.id);
        graph->tracking = tracking;
        for (sec_node *node = graph->first; node; node = node->next) node->layer = group->name;
    }
}

void sec_replica_track(sec_replica *replica, int number, const int64_t *step) {
    const sec_graph_tracking common = {.step = step, .replica = number, .shard = replica->net.plan.shard};
    for (int stage = 0; stage < replica->model->layers; stage++) track_stage(replica, stage, common);
    for (int g = 0; g < replica->model->groups; g++) track_group(replica, g, common);
}

sec_dni_module *sec_replica_dni_module(sec_replica *replica, sec_role role, int stage) {
    const int group = replica->model->group_of[role][stage];
    return group != SEC_NO_GROUP && sec_is_dni_predictor(replica->model, group) ? &replica->dni_module[group] : NULL;
}

int sec_replica_carry_state(sec_replica *replica, int stage) {
    sec_dni_module *through_time = sec_replica_dni_module(replica, SEC_TIME_DNI, stage);
    if (through_time) SEC_TRY(sec_dni_module_keep_window(through_time));
    return sec_stage_carry_state(&replica->net, stage);
}

sec_optimizer *sec_replica_layer_optimizer(sec_replica *replica, int stage) {
    return &replica->optimizer[replica->model->group_of[SEC_LAYER][stage]];
}

int sec_replica_group_of_gradient(const sec_replica *replica, const void *address) {
    const uintptr_t wanted = (uintptr_t)address;

    for (int g = 0; g < replica->model->groups; g++) {
        const sec_optimizer *optimizer = &replica->optimizer[g];
        const uintptr_t start = (uintptr_t)optimizer->weights.grad;
        const uintptr_t end = start + sec_graph_bytes(&optimizer->graph, optimizer->size);
        if (wanted >= start && wanted < end) return g;
    }

    for (int stage = 0; stage < replica->model->layers; stage++)
        if (sec_accumulator_holds(&replica->net.stage[stage].further_gradient, address))
            return replica->model->group_of[SEC_LAYER][stage];
    return SEC_NO_GROUP;
}
