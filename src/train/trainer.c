/* Setting a trainer up, and taking it down. */
#include "train/trainer.h"

#include "core/text.h"
#include "cpu/cpu.h"

#include <stdlib.h>

static int open_devices(sec_trainer *t, const sec_backend *const *backends) {
    sec_config *c = &t->config;
    char *list = sec_pool_print(&t->pool, "%s", c->devices);
    int count = 1;
    if (!list) return SEC_FAILED;
    for (const char *at = list; *at; at++) count += *at == ',';
    if (count > SEC_MAX_DEVICES) return SEC_FAIL("--devices takes at most %d devices", SEC_MAX_DEVICES);
    if (c->parallel == SEC_BY_LAYERS && (count > c->layers || t->ranks.size > 1))
        return SEC_FAIL("--parallel layers needs %s",
                        t->ranks.size > 1 ? "one process; MPI splits the batch" : "at least one layer for each device");
    if (!c->threads) c->threads = SEC_MAX(1, sec_cpu_cores() / count);
    for (; list; t->devices++) {
        char *name = strsep(&list, ",");
        name += strspn(name, " ");
        SEC_TRY(sec_device_open(&t->device[t->devices], backends, strsep(&name, " "), (int)c->threads));
        if (c->parallel == SEC_BY_DATA && t->device[t->devices].backend != t->device->backend)
            return SEC_FAIL("--devices %s mixes kinds of device, whose replicas would not stay identical", c->devices);
        if (t->device[t->devices].backend->runtime != t->device->backend->runtime)
            return SEC_FAIL("--devices %s mixes CPUs and GPUs", c->devices);
    }
    if (!c->dtype || (c->takes_own_dtype && c->dtype == SECANT_F32 &&
                      !sec_backend_kernel(t->device->backend, t->device, "lstm", c->dtype)))
        c->dtype = t->device->backend->dtype;
    return sec_dtype(c->dtype)->size < 4
               ? SEC_FAIL("training takes --dtype f32 or f64, not %s", sec_dtype(c->dtype)->name)
               : 0;
}

/* Refuses at once what would otherwise fill the memory first. */
static int check_size(const sec_trainer *t) {
    const sec_model *m = &t->model;
    const double rows = (double)t->config.data.unroll * (double)t->config.data.batch;
    const double numbers =
        5.0 * (double)m->size * t->replicas +
        rows * (double)(4 * sec_layer_inputs(m, 0) + (int64_t)9 * m->layers * m->hidden + 2 * m->form.classes);
    const double needed = numbers * sec_dtype(m->dtype)->size;
    if (needed <= sec_memory_limit() || !sec_device_is_host(t->device)) return 0;
    return SEC_FAIL("the model is too large for memory: it needs about %.3g GiB, and %.3g GiB is there",
                    needed / (1 << 30), sec_memory_limit() / (1 << 30));
}

enum { GRAPHS_OF_A_BLOCK = 6 };

sec_graph *sec_trainer_graph(sec_trainer *t, int r, int index) {
    if (index < t->model.layers) return &t->replica[r].net.stage[index].graph;
    const int b = (index -= t->model.layers) / GRAPHS_OF_A_BLOCK;
    if (b >= t->model.groups) return NULL;
    sec_optimizer *o = &t->replica[r].optimizer[b];
    sec_dni_module *m = &t->replica[r].module[b];
    return (sec_graph *[]){
        &o->graph, &o->gather, &o->scatter, &m->predict, &m->make_targets, &m->learn}[index % GRAPHS_OF_A_BLOCK];
}

int sec_trainer_block_of(const sec_trainer *t, int r, const void *address, bool is_gradient) {
    for (int b = 0; b < t->model.groups; b++) {
        const sec_optimizer *o = &t->replica[r].optimizer[b];
        if ((uintptr_t)address - (uintptr_t)(is_gradient ? o->weights.grad : o->weights.value) <
            sec_graph_bytes(&o->graph, o->size))
            return b;
    }
    return -1;
}

static void list_graphs(sec_trainer *t, int r) {
    sec_graph *graph;
    for (int g = 0; (graph = sec_trainer_graph(t, r, g)); g++) {
        const int place = g - t->model.layers;
        const sec_param_group *block = &t->model.group[place < 0 ? t->model.group_of[SEC_LAYER][g] : place / GRAPHS_OF_A_BLOCK];
        graph->tracking.step = &t->calling_step;
        graph->tracking.id = g, graph->tracking.replica = r, graph->tracking.stage = block->stage;
        graph->tracking.shard = t->replica[r].net.plan.shard;
        graph->tracking.is_update = place >= 0 && place % GRAPHS_OF_A_BLOCK < 3;
        graph->tracking.has_time = place < 0 && !t->model.form.is_flat;
        for (sec_node *node = graph->first; node; node = node->next)
            if (place >= 0 || node->is_layer_part)
                node->layer = block->name;
    }
}

/* A plug-in for the LSTM is to serve each layer. */
static bool may_fuse(const sec_trainer *t) {
    if (sec_plugin_set_has_op(&t->overlay, "lstm")) return false;
    return !t->model.dni && t->config.update_probability == 1;
}

static int open_replica(sec_trainer *t, int r) {
    const sec_model *model = &t->model;
    const int64_t B = t->config.data.batch, shards = (int64_t)t->ranks.size * t->replicas,
                  size = (B + shards - 1) / shards;
    const int64_t first = SEC_MIN(((int64_t)t->ranks.rank * t->replicas + r) * size, B);
    sec_replica *replica = &t->replica[r];
    sec_net_plan plan = {.steps = t->config.data.unroll,
                         .shard = {first, SEC_MIN(size, B - first), B},
                         .table_rows = t->rows ? t->config.data.unroll * B : 0,
                         .hooks = &t->hooks,
                         .may_fuse = may_fuse(t)};
    for (int s = 0; s < model->layers; s++)
        plan.device[s] = &t->device[t->config.parallel == SEC_BY_LAYERS ? s * t->devices / model->layers : r];
    for (int b = 0; b < model->groups; b++) {
        const sec_param_group *block = &model->group[b];
        SEC_TRY(sec_optimizer_open(&replica->optimizer[b], plan.device[block->stage], &t->hooks, &t->config, block,
                                   block->role == SEC_EMBEDDING ? plan.table_rows : 0));
        plan.weights[b] = replica->optimizer[b].weights;
    }
    SEC_TRY(sec_net_open(&replica->net, model, &plan));
    for (int b = 0; b < model->groups; b++)
        if (model->group[b].role > SEC_HEAD) SEC_TRY(sec_dni_module_open(&replica->module[b], &replica->net, b));
    list_graphs(t, r);
    SEC_TRY(sec_state_watch_open(t, replica));
    sec_stage *top = sec_net_top(&replica->net);
    return sec_readback_open(&replica->losses, &top->graph, top->loss.value, replica->net.rows);
}

static int initialise(sec_trainer *t, int b) {
    const sec_param_group *block = &t->model.group[b];
    double *weights = calloc((size_t)block->size, sizeof *weights);
    int status = weights ? 0 : SEC_FAIL("the model is too large for memory");
    sec_random *random = sec_random_new(&t->pool);
    if (!random) status = SEC_FAILED;
    if (!status) sec_param_group_initialise(block, (uint64_t)t->config.data.seed, random, weights);
    for (int r = 0; !status && r < t->replicas; r++)
        status =
            sec_graph_put(&t->replica[r].optimizer[b].graph, t->replica[r].optimizer[b].stored_weights, weights, block->size);
    free(weights);
    return status;
}

int sec_trainer_open(sec_trainer *t, const sec_config *config, const sec_backend *const *backends,
                     const sec_ranks *ranks, const sec_plugin_set *plugins) {
    memset(t, 0, sizeof *t);
    t->config = *config;
    if (plugins) t->overlay = *plugins;
    t->hooks = sec_plugin_set_hooks(&t->overlay);
    t->ranks = ranks ? *ranks : (sec_ranks){.size = 1};
    const sec_config *c = &t->config;
    const int64_t rows = c->data.unroll * c->data.batch;
    SEC_TRY(open_devices(t, backends));
    SEC_TRY(sec_dataset_open(&t->data, &c->data));
    sec_model_plan(&t->model, c, &t->data.form);
    t->replicas = c->parallel == SEC_BY_LAYERS ? 1 : t->devices;
    t->is_pipelined = sec_config_is_pipelined(c);
    t->gain = 1 / (double)(t->data.form.is_streaming ? rows : c->data.batch);
    SEC_TRY(check_size(t));
    SEC_TRY(sec_window_open(&t->window, &t->data.form, c->data.unroll, c->data.batch, &t->pool));
    t->compact = t->window;
    if (c->embedding == SEC_SPARSE && t->data.form.symbols) {
        t->rows = SEC_NEW(&t->pool, double, rows);
        t->compact.inputs = SEC_NEW(&t->pool, double, rows);
        t->place_of = SEC_NEW(&t->pool, int32_t, t->data.form.symbols);
    }
    t->replica = SEC_NEW(&t->pool, sec_replica, t->replicas);
    if (t->pool.failed) return SEC_FAILED;
    for (int r = 0; r < t->replicas; r++) SEC_TRY(open_replica(t, r));
    for (int b = 0; b < t->model.groups; b++) SEC_TRY(initialise(t, b));
    return sec_plugin_set_check_used(&t->overlay);
}

void sec_trainer_close(sec_trainer *t) {
    char message[SEC_MESSAGE_SIZE];
    SEC_PRINT(message, "%s", sec_message());
    for (int d = 0; d < t->devices; d++)
        (void)sec_device_finish(&t->device[d]), (void)t->device[d].backend->runtime->finish(t->device[d].transfer);
    sec_probe_close(t);
    for (int r = 0; t->replica && r < t->replicas; r++) {
        for (int s = 0; s < t->model.layers; s++) sec_graph_close(&t->replica[r].watch[s]);
        sec_net_close(&t->replica[r].net);
        for (int b = 0; b < t->model.groups; b++)
            sec_dni_module_close(&t->replica[r].module[b]), sec_optimizer_close(&t->replica[r].optimizer[b]);
    }
    for (int d = 0; d < SEC_MAX_DEVICES; d++) sec_device_close(&t->device[d]);
    sec_dataset_close(&t->data);
    free(t->history);
    sec_pool_free(&t->pool);
    sec_set_message("%s", message); /* a device that has failed fails again while it is closed */
}

sec_net_plan sec_trainer_plan(const sec_trainer *t, int64_t steps, int64_t lanes) {
    sec_net_plan plan = t->replica->net.plan;
    plan.steps = steps;
    plan.shard = (sec_shard){0, lanes, lanes};
    plan.table_rows = 0;
    if (t->model.form.symbols) plan.weights[0] = (sec_port){t->replica->optimizer[0].stored_weights, NULL};
    return plan;
}
