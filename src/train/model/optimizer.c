#include "train/model/optimizer.h"

#include <math.h>

static const struct {
    const char *op;
    int moments;
    const char *moment_name[2];
} rules[] = {
    [SEC_SGD] = {"sgd", 0, {0}}, [SEC_MOMENTUM] = {"momentum", 1, {"velocity"}}, [SEC_ADAM] = {"adam", 2, {"m", "v"}}};

/* Below a batch norm some gradients are zero but for rounding, which Adam's usual eps would turn into steps. */
static const double EPS_BELOW_NORM = 1e-6;

static int add_table(sec_optimizer *o, const sec_block *block, int k, sec_port *small) {
    const int64_t *shape = block->param->tensor.shape, V = shape[0] + 1, E = shape[1], N = o->rows.count;
    SEC_TRY(sec_graph_alloc(&o->graph, block->size + E, 0, &o->array[k]));
    sec_port table = {o->array[k], NULL};
    SEC_TRY(
        sec_graph_add(&o->gather, "rows", "embedding", (int64_t[]){N, V, E}, (sec_port[]){o->rows.port, table}, small));
    return sec_graph_add(&o->scatter, "rows", "put_rows", (int64_t[]){V, E, N},
                         (sec_port[]){table, o->rows.port, *small}, &table);
}

int sec_optimizer_open(sec_optimizer *o, sec_device *device, const sec_config *config, const sec_block *block,
                       int64_t sparse_rows) {
    const sec_graph empty = {.dtype = config->dtype, .memory.device = device};
    const int rule = config->optimizer;
    sec_port port[3] = {0}, unread = {0};
    *o = (sec_optimizer){empty,
                         empty,
                         empty,
                         .size = sparse_rows ? sparse_rows * block->param->tensor.shape[1] : block->size,
                         .scan = empty,
                         .arrays = 1 + rules[rule].moments,
                         .moment_name = rules[rule].moment_name};
    if (sparse_rows) SEC_TRY(sec_inlet_open(&o->rows, &o->graph, sparse_rows, SECANT_I32));
    for (int k = 0; k < o->arrays; k++) {
        SEC_TRY(sec_graph_alloc(&o->graph, o->size, 0, &port[k].value));
        o->array[k] = port[k].value;
        if (sparse_rows) SEC_TRY(add_table(o, block, k, &port[k]));
    }
    o->weights.value = port[0].value;
    SEC_TRY(sec_graph_alloc(&o->graph, o->size, 0, &o->weights.grad));
    const sec_port grad = {o->weights.grad, NULL};
    sec_port measured[] = {grad, {0}};
    SEC_TRY(sec_graph_add(&o->graph, "clip", "clip", &o->size, &grad, measured));
    o->measure = o->graph.last;
    SEC_TRY(sec_outlet_open(&o->norm, &o->graph, measured[1].value, 1));
    SEC_TRY(sec_graph_add(&o->graph, "clip", "clip", &o->size, &grad, (sec_port[]){grad, unread}));
    o->rescale = o->graph.last;
    SEC_TRY(sec_graph_add(&o->graph, "update", rules[rule].op, &o->size, (sec_port[]){port[0], grad, port[1], port[2]},
                          port));
    o->update = o->graph.last;
    sec_launch_set(&o->update->launch, "lr", block->role > SEC_HEAD ? config->dni_lr : config->lr);
    if (sec_tasks[config->data.task]->form.is_flat) sec_launch_set(&o->update->launch, "eps", EPS_BELOW_NORM);
    return 0;
}

void sec_optimizer_close(sec_optimizer *o) {
    sec_graph_close(&o->scan);
    sec_graph_close(&o->graph);
    sec_graph_close(&o->gather);
    sec_graph_close(&o->scatter);
}

int sec_optimizer_gather(sec_optimizer *o, const double *rows) {
    if (!o->rows.count) return 0;
    memcpy(o->rows.values, rows, (size_t)o->rows.count * sizeof *rows);
    SEC_TRY(sec_inlets_send(&o->graph, (sec_inlet *[]){&o->rows}, 1));
    return sec_graph_forward(&o->gather);
}

static int find_largest(sec_optimizer *o, void *data, bool *is_finite) {
    double largest;
    if (o->scan.first)
        o->scan.first->launch.in->data = data;
    else
        SEC_TRY(sec_graph_add(&o->scan, "scan", "scan", &o->size, &(sec_port){data, NULL}, &(sec_port){0}));
    SEC_TRY(sec_graph_forward(&o->scan));
    SEC_TRY(sec_graph_read(&o->scan, o->scan.first->launch.out, &largest));
    *is_finite &= isfinite(largest) != 0;
    return 0;
}

/* With care, a node's inputs are copied first, and it gives SEC_FOUND if it has turned finite ones into others. */
static int run_in_place(sec_optimizer *o, sec_node *node, bool is_careful) {
    const sec_launch *launch = &node->launch;
    bool was_finite = true, is_finite = true;
    for (int k = 0; is_careful && k < launch->call.inputs; k++) {
        if (!o->copy[k]) SEC_TRY(sec_graph_alloc(&o->scan, o->size, 0, &o->copy[k]));
        SEC_TRY(sec_graph_pull(&o->scan, o->copy[k], &o->graph, launch->in[k].data, o->size));
        if (node == o->measure) SEC_TRY(find_largest(o, launch->in[k].data, &was_finite));
    }
    SEC_TRY(sec_graph_run(&o->graph, node, false));
    for (int k = 0; is_careful && k < launch->call.inputs; k++)
        SEC_TRY(find_largest(o, launch->in[k].data, &is_finite));
    if (is_finite || !was_finite) return 0;
    memcpy((void *)node->before, (void *)o->copy, sizeof o->copy);
    return SEC_FOUND;
}

int sec_optimizer_measure(sec_optimizer *o, bool is_guarded) {
    sec_launch_set(&o->measure->launch, "limit", 0);
    SEC_TRY(run_in_place(o, o->measure, is_guarded && o->measure->adapter));
    return sec_outlet_request(&o->norm);
}

int sec_optimizer_apply(sec_optimizer *o, double limit, int64_t count, bool is_careful) {
    sec_launch_set(&o->rescale->launch, "limit", limit);
    sec_launch_set(&o->update->launch, "step", (double)count);
    if (limit > 0) SEC_TRY(run_in_place(o, o->rescale, is_careful && o->rescale->adapter));
    SEC_TRY(run_in_place(o, o->update, is_careful));
    return sec_graph_forward(&o->scatter);
}
