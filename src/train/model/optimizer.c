/* The graphs that clip a parameter group's gradient and apply it. */
#include "train/model/optimizer.h"

#include <math.h>

/* An update op takes the weights, their gradient and the moments, and updates the weights and the moments in place. */
typedef struct {
    const char *op;
    int moments;
    const char *moment_name[SEC_MAX_MOMENTS];
} update_rule;

static const update_rule update_rules[] = {
    [SEC_SGD] = {.op = "sgd"},
    [SEC_MOMENTUM] = {.op = "momentum", .moments = 1, .moment_name = {"velocity"}},
    [SEC_ADAM] = {.op = "adam", .moments = 2, .moment_name = {"m", "v"}},
};

/* Below a batch norm some gradients are zero but for rounding, which Adam's usual eps would turn into steps. */
static const double EPS_BELOW_BATCH_NORM = 1e-6;

/* Allocates a whole table of a sparse embedding, with one spare row, and adds the nodes that gather `small_table` from
 * it and scatter that back. */
static int add_sparse_table(sec_optimizer *optimizer, const sec_param_group *group, sec_port *small_table,
                            void **stored) {
    const int64_t *shape = group->param[SEC_EMBEDDING_TABLE].tensor.shape;
    const int64_t table_rows = shape[0] + 1;
    const int64_t width = shape[1];
    const sec_upload *rows = &optimizer->sparse_rows;
    SEC_TRY(sec_graph_alloc(&optimizer->graph, group->size + width, stored));
    sec_port table = {.value = *stored};

    const int64_t gather_dims[] = {rows->count, table_rows, width};
    const sec_port gather_in[] = {rows->port, table};
    SEC_TRY(sec_graph_add(&optimizer->gather, "rows", "embedding", gather_dims, gather_in, small_table));

    const int64_t scatter_dims[] = {table_rows, width, rows->count};
    const sec_port scatter_in[] = {table, rows->port, *small_table};
    return sec_graph_add(&optimizer->scatter, "rows", "put_rows", scatter_dims, scatter_in, &table);
}

/* Allocates the weights or one of their moments. `updated` is the array that the update works on, and `stored` the one
 * for the whole group. They differ only for a sparse embedding. */
static int allocate_array(sec_optimizer *optimizer, const sec_param_group *group, sec_port *updated, void **stored) {
    SEC_TRY(sec_graph_alloc(&optimizer->graph, optimizer->size, &updated->value));
    if (sec_optimizer_is_sparse(optimizer)) return add_sparse_table(optimizer, group, updated, stored);

    *stored = updated->value;
    return 0;
}

/* Adds a clip of the gradient in place, and gives its node and the port of the norm. */
static int add_clip(sec_optimizer *optimizer, sec_node **node, sec_port *norm) {
    const sec_port gradient = {.value = optimizer->weights.grad};
    sec_port out[] = {gradient, {0}};
    SEC_TRY(sec_graph_add(&optimizer->graph, "clip", "clip", &optimizer->size, &gradient, out));

    *node = optimizer->graph.last;
    *norm = out[1];
    return 0;
}

static int add_clips(sec_optimizer *optimizer) {
    sec_port norm;
    SEC_TRY(add_clip(optimizer, &optimizer->measure, &norm));
    SEC_TRY(sec_readback_open(&optimizer->norm, &optimizer->graph, norm.value, 1));

    sec_port unused_norm;
    return add_clip(optimizer, &optimizer->clip, &unused_norm);
}

static int add_update(sec_optimizer *optimizer, const char *op, const sec_port moment[SEC_MAX_MOMENTS]) {
    const sec_port weights = {.value = optimizer->weights.value};
    const sec_port gradient = {.value = optimizer->weights.grad};
    const sec_port in[] = {weights, gradient, moment[0], moment[1]};
    sec_port out[] = {weights, moment[0], moment[1]};
    SEC_TRY(sec_graph_add(&optimizer->graph, "update", op, &optimizer->size, in, out));

    optimizer->update = optimizer->graph.last;
    return 0;
}

int sec_optimizer_open(sec_optimizer *optimizer, sec_device *device, sec_graph_hooks *hooks, const sec_config *config,
                       const sec_param_group *group, int64_t sparse_rows) {
    const update_rule *rule = &update_rules[config->optimizer];
    const sec_graph empty = sec_graph_empty(device, config->dtype, hooks);
    *optimizer = (sec_optimizer){
        .size = group->size,
        .moment_name = rule->moment_name,
        .moments = rule->moments,
        .graph = empty,
        .gather = empty,
        .scatter = empty,
        .scan = empty,
    };
    if (sparse_rows) {
        optimizer->size = sparse_rows * group->param[SEC_EMBEDDING_TABLE].tensor.shape[1];
        SEC_TRY(sec_upload_open(&optimizer->sparse_rows, &optimizer->graph, sparse_rows, SECANT_I32));
    }

    sec_port moment[SEC_MAX_MOMENTS] = {0};
    SEC_TRY(allocate_array(optimizer, group, &optimizer->weights, &optimizer->stored_weights));
    for (int k = 0; k < rule->moments; k++)
        SEC_TRY(allocate_array(optimizer, group, &moment[k], &optimizer->stored_moment[k]));
    SEC_TRY(sec_graph_alloc(&optimizer->graph, optimizer->size, &optimizer->weights.grad));

    SEC_TRY(add_clips(optimizer));
    SEC_TRY(add_update(optimizer, rule->op, moment));

    sec_launch *update = &optimizer->update->launch;
    const bool has_batch_norm = sec_tasks[config->data.task]->form.is_feedforward;
    sec_launch_set(update, "lr", sec_param_group_is_dni(group) ? config->dni_lr : config->lr);
    if (has_batch_norm) sec_launch_set(update, "eps", EPS_BELOW_BATCH_NORM);
    return 0;
}

void sec_optimizer_close(sec_optimizer *optimizer) {
    sec_graph_close(&optimizer->scan);
    sec_graph_close(&optimizer->graph);
    sec_graph_close(&optimizer->gather);
    sec_graph_close(&optimizer->scatter);
}

int sec_optimizer_gather(sec_optimizer *optimizer, const double *rows) {
    if (!sec_optimizer_is_sparse(optimizer)) return 0;

    sec_upload *upload = &optimizer->sparse_rows;
    memcpy(upload->values, rows, (size_t)upload->count * sizeof *rows);
    SEC_TRY(sec_uploads_send(&optimizer->graph, &upload, 1));
    return sec_graph_run(&optimizer->gather, SEC_FORWARD_PASS);
}

/* Gives the largest magnitude in an array of the optimizer's size, which is not finite if any element is not. */
static int find_largest(sec_optimizer *optimizer, void *array, double *largest) {
    sec_graph *scan = &optimizer->scan;
    if (!scan->first) {
        const int64_t dims[] = {optimizer->size};
        const sec_port in = {.value = array};
        sec_port out = {0};
        SEC_TRY(sec_graph_add(scan, "scan", "scan", dims, &in, &out));
    }

    sec_launch *launch = &scan->first->launch;
    launch->in[0].data = array;
    SEC_TRY(sec_graph_run(scan, SEC_FORWARD_PASS));
    return sec_graph_get_tensor(scan, &launch->out[0], largest);
}

static int scan_inputs(sec_optimizer *optimizer, const sec_node *node, bool *are_finite) {
    *are_finite = true;
    for (int i = 0; i < node->launch.call.inputs; i++) {
        double largest;
        SEC_TRY(find_largest(optimizer, node->launch.in[i].data, &largest));
        if (!isfinite(largest)) *are_finite = false;
    }
    return 0;
}

static int save_inputs(sec_optimizer *optimizer, const sec_node *node) {
    for (int i = 0; i < node->launch.call.inputs; i++) {
        void **saved = &optimizer->saved_input[i];
        if (!*saved) SEC_TRY(sec_graph_alloc(&optimizer->scan, optimizer->size, saved));
        SEC_TRY(
            sec_graph_copy_from(&optimizer->scan, *saved, &optimizer->graph, node->launch.in[i].data, optimizer->size));
    }
    return 0;
}

/* Runs a node that works in place. If it turns finite inputs into others, this returns SEC_FOUND, and leaves the node
 * with copies of the inputs as they were. */
static int run_checked(sec_optimizer *optimizer, sec_node *node) {
    SEC_TRY(save_inputs(optimizer, node));

    /* Only `measure` may be given a gradient that is not finite, since its norm decides whether the others run. */
    bool were_finite = true;
    if (node == optimizer->measure) SEC_TRY(scan_inputs(optimizer, node, &were_finite));

    SEC_TRY(sec_graph_run_node(&optimizer->graph, node, SEC_FORWARD_PASS));

    bool are_finite;
    SEC_TRY(scan_inputs(optimizer, node, &are_finite));
    if (are_finite || !were_finite) return 0;

    for (int i = 0; i < SEC_MAX_SAVED_INPUTS; i++) node->saved_input[i] = optimizer->saved_input[i];
    return SEC_FOUND;
}

static int run_in_place(sec_optimizer *optimizer, sec_node *node, bool is_checked) {
    if (is_checked) return run_checked(optimizer, node);
    return sec_graph_run_node(&optimizer->graph, node, SEC_FORWARD_PASS);
}

/* A built-in clip keeps a finite gradient finite, so only a plug-in's is worth checking. */
static int run_clip(sec_optimizer *optimizer, sec_node *node, bool is_checked) {
    return run_in_place(optimizer, node, is_checked && sec_node_is_plugin(node));
}

int sec_optimizer_measure(sec_optimizer *optimizer, bool is_checked) {
    sec_launch_set(&optimizer->measure->launch, "limit", 0);
    SEC_TRY(run_clip(optimizer, optimizer->measure, is_checked));
    return sec_readback_request(&optimizer->norm);
}

int sec_optimizer_apply(sec_optimizer *optimizer, double limit, int64_t update_number, bool is_checked) {
    sec_launch_set(&optimizer->clip->launch, "limit", limit);
    sec_launch_set(&optimizer->update->launch, "step", (double)update_number);

    if (limit > 0) SEC_TRY(run_clip(optimizer, optimizer->clip, is_checked));
    SEC_TRY(run_in_place(optimizer, optimizer->update, is_checked));
    return sec_graph_run(&optimizer->scatter, SEC_FORWARD_PASS);
}
