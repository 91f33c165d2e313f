#include "train/model/net.h"

#include "core/text.h"

sec_port sec_param_port(const sec_model *model, const sec_port *weights, int block, int k) {
    const int64_t bytes = model->block[block].param[k].offset * sec_dtype(model->dtype)->size;
    return (sec_port){(char *)weights[block].value + bytes,
                      weights[block].grad ? (char *)weights[block].grad + bytes : NULL};
}

static sec_port param(const sec_net *net, sec_role role, int s, int k) {
    return sec_param_port(net->model, net->plan.weights, net->model->at[role][s], k);
}

static int add_input(sec_net *net, sec_stage *stage) {
    const sec_model *model = net->model;
    SEC_TRY(sec_inlet_open(&stage->inputs, &stage->graph, net->rows * sec_input_width(&model->form),
                           model->form.symbols ? SECANT_I32 : 0));
    if (!model->form.symbols)
        return stage->x.value = stage->inputs.port.value,
               sec_graph_alloc(&stage->graph, stage->inputs.count, 0, &stage->x.grad);
    const int64_t dims[] = {net->rows, net->plan.table_rows ? net->plan.table_rows : model->form.symbols, model->embed};
    const sec_port table = param(net, SEC_EMBEDDING, 0, 0);
    SEC_TRY(sec_graph_add(&stage->graph, "embedding", "embedding", dims, (sec_port[]){stage->inputs.port, table},
                          &stage->x));
    stage->graph.last->is_frozen = !table.grad;
    return 0;
}

/* How many layers from s up one kernel can serve. */
static int fused_depth(const sec_net *net, int s, char *op, size_t size) {
    const sec_device *device = net->plan.device[s];
    int depth = 1;
    for (; net->plan.fuses && device->backend->fuses && !net->model->form.has_lengths && s + depth < net->model->layers;
         depth++) {
        char deeper[32];
        SEC_PRINT(deeper, "lstm_stack%d", depth + 1);
        if (net->plan.device[s + depth] != device ||
            !sec_backend_kernel(device->backend, device, deeper, net->model->dtype))
            break;
        *op = 0;
        sec_append(op, size, "%s", deeper);
    }
    return depth;
}

/* The stages above the first of a fused kernel get its output, and no node for their layers. */
static int add_lstm(sec_net *net, sec_stage *stage, int s, const char *layer) {
    const sec_model *model = net->model;
    const int64_t dims[] = {net->plan.steps, net->lanes, sec_layer_inputs(model, s), model->hidden};
    sec_port in[2 + 5 * SEC_MAX_LAYERS] = {stage->x}, out[1 + 2 * SEC_MAX_LAYERS] = {0};
    char op[32], name[32];
    if (stage->home < s) return 0;
    SEC_PRINT(op, model->form.has_lengths ? "lstm_lengths" : "lstm");
    const int depth = fused_depth(net, s, op, sizeof op);
    SEC_PRINT(name, depth > 1 ? "%s-%d" : "%s", layer, s + depth - 1);
    for (int l = 0; l < depth; l++) {
        for (int part = 0; part < 2; part++) {
            SEC_TRY(sec_graph_port(&stage->graph, net->lanes * model->hidden, &stage[l].first[part]));
            in[1 + 5 * l + part] = stage[l].first[part];
        }
        for (int k = 0; k < 3; k++) in[3 + 5 * l + k] = param(net, SEC_LAYER, s + l, k);
    }
    if (model->form.has_lengths) SEC_TRY(sec_inlet_open(&stage->lengths, &stage->graph, net->lanes, SECANT_I32));
    in[1 + 5 * depth] = stage->lengths.port;
    SEC_TRY(sec_graph_add(&stage->graph, name, op, dims, in, out));
    for (int l = 0; l < depth; l++) {
        stage[l].home = s;
        stage[l].y = out[0];
        for (int part = 0; part < 2; part++) stage[l].last[part] = out[1 + 2 * l + part];
    }
    return 0;
}

/* Batch norm takes away any bias of the linear map, so that is a constant zero. */
static int add_dense(sec_net *net, sec_stage *stage, int s, const char *name) {
    const int64_t H = net->model->hidden, all = net->plan.shard.all;
    const bool is_shared = net->plan.shard.count < all;
    sec_graph *graph = &stage->graph;
    sec_port bias = param(net, SEC_LAYER, s, 2), in[] = {stage->x, param(net, SEC_LAYER, s, 0), bias};
    if (!net->plan.is_folded) SEC_TRY(sec_graph_port(graph, H, &in[2]));
    SEC_TRY(sec_graph_add(graph, name, "linear", (int64_t[]){net->rows, sec_layer_inputs(net->model, s), H}, in,
                          &stage->own_before));
    stage->own_after = stage->all_before = stage->own_before;
    if (!net->plan.is_folded) {
        if (is_shared) SEC_TRY(sec_graph_port(graph, all * H, &stage->all_before));
        SEC_TRY(sec_graph_add(graph, "norm", "batch_norm", (int64_t[]){all, H},
                              (sec_port[]){stage->all_before, param(net, SEC_LAYER, s, 1), bias}, &stage->all_after));
        stage->own_after = stage->all_after;
        if (is_shared) SEC_TRY(sec_graph_port(graph, net->rows * H, &stage->own_after));
        stage->norm = is_shared ? graph->last : NULL;
    }
    return sec_graph_add(graph, "relu", "relu", (int64_t[]){net->rows, H}, &stage->own_after, &stage->y);
}

static int add_head(sec_net *net, sec_stage *stage, int s) {
    const sec_data_form *form = &net->model->form;
    sec_graph *graph = &stage->graph;
    SEC_TRY(
        sec_inlet_open(&stage->targets, graph, net->rows * sec_target_width(form), form->is_binary ? 0 : SECANT_I32));
    SEC_TRY(sec_inlet_open(&stage->mask, graph, net->rows, 0));
    SEC_TRY(sec_inlet_open(&stage->gains, graph, net->rows, 0));
    SEC_TRY(sec_graph_alloc(graph, net->rows, 0, &stage->loss.value));
    stage->loss.grad = stage->gains.port.value;
    SEC_TRY(sec_graph_add(graph, "head", "linear", (int64_t[]){net->rows, net->model->hidden, form->classes},
                          (sec_port[]){stage->y, param(net, SEC_HEAD, s, 0), param(net, SEC_HEAD, s, 1)},
                          &stage->logits));
    return sec_graph_add(graph, "loss", form->is_binary ? "sigmoid_cross_entropy" : "cross_entropy",
                         (int64_t[]){net->rows, form->classes},
                         (sec_port[]){stage->logits, stage->targets.port, stage->mask.port}, &stage->loss);
}

int sec_net_open(sec_net *net, const sec_model *model, const sec_net_plan *plan) {
    memset(net, 0, sizeof *net);
    net->model = model;
    net->plan = *plan;
    net->rows = plan->steps * (net->lanes = SEC_MAX(plan->shard.count, 1));
    for (int s = 0; s < model->layers; s++) net->stage[s].home = s;
    for (int s = 0; s < model->layers; s++) {
        sec_stage *stage = &net->stage[s];
        stage->graph = (sec_graph){.dtype = model->dtype, .memory.device = plan->device[s]};
        if (s == 0)
            SEC_TRY(add_input(net, stage));
        else if (plan->device[s] == plan->device[s - 1] && model->at[SEC_LAYER_MODULE][s - 1] < 0)
            stage->x = stage[-1].y;
        else
            SEC_TRY(sec_graph_port(&stage->graph, net->rows * model->hidden, &stage->x));
        SEC_TRY(
            (model->form.is_flat ? add_dense : add_lstm)(net, stage, s, model->block[model->at[SEC_LAYER][s]].name));
    }
    return add_head(net, sec_net_top(net), model->layers - 1);
}

static int finish(sec_net *net) {
    for (int s = 0; s < net->model->layers; s++) SEC_TRY(sec_device_finish(net->plan.device[s]));
    return 0;
}

void sec_net_close(sec_net *net) {
    if (net->model) (void)finish(net);
    for (int s = 0; s < SEC_MAX_LAYERS; s++) sec_graph_close(&net->stage[s].graph);
    net->model = NULL;
}

/* Copies a shard's part of an array of a window, which has `width` numbers for each lane in each of `steps`. */
static void take_shard(sec_shard shard, double *to, const double *from, int64_t steps, int64_t width) {
    for (int64_t t = 0; t < steps; t++)
        memcpy(to + t * shard.count * width, from + (t * shard.all + shard.first) * width,
               (size_t)(shard.count * width) * sizeof *to);
}

int sec_stage_feed(sec_net *net, int s, const sec_window *window, double gain) {
    sec_stage *stage = &net->stage[s];
    const sec_shard shard = net->plan.shard;
    const int64_t H = net->model->hidden;
    sec_inlet *const inlets[] = {&stage->inputs, &stage->targets, &stage->mask, &stage->lengths, &stage->gains};
    const double *const arrays[] = {window->inputs, window->targets, window->mask, window->lengths};
    for (int k = 0; k < SEC_COUNT(arrays); k++) {
        const int64_t steps = inlets[k] == &stage->lengths ? 1 : window->steps;
        if (inlets[k]->count)
            take_shard(shard, inlets[k]->values, arrays[k], steps, inlets[k]->count / steps / net->lanes);
    }
    for (int64_t n = 0; n < stage->gains.count; n++) stage->gains.values[n] = gain;
    for (int64_t b = 0; stage->first[0].value && b < shard.count; b++)
        for (int part = 0; window->fresh[shard.first + b] && part < 2; part++)
            SEC_TRY(sec_device_clear(net->plan.device[s], sec_graph_at(&stage->graph, stage->first[part].value, b * H),
                                     sec_graph_bytes(&stage->graph, H)));
    return sec_inlets_send(&stage->graph, inlets, SEC_COUNT(inlets));
}

int sec_stage_pull(sec_net *net, int s, bool backward) {
    const int other = backward ? s + 1 : s - 1;
    if (other < 0 || other == net->model->layers) return 0;
    sec_stage *to = &net->stage[s], *from = &net->stage[other];
    return sec_graph_pull(&to->graph, backward ? to->y.grad : to->x.value, &from->graph,
                          backward ? from->x.grad : from->y.value, net->rows * net->model->hidden);
}

/* Between a shard's own rows and their place among all; the others' places are cleared on the way in. */
static int move_rows(sec_net *net, sec_stage *stage, void *own, void *all, bool inward) {
    const sec_graph *graph = &stage->graph;
    const sec_shard shard = net->plan.shard;
    void *place = sec_graph_at(graph, all, shard.first * net->model->hidden);
    if (inward)
        SEC_TRY(sec_device_clear(graph->memory.device, all, sec_graph_bytes(graph, shard.all * net->model->hidden)));
    return sec_device_copy(graph->memory.device, inward ? place : own, inward ? own : place,
                           sec_graph_bytes(graph, shard.count * net->model->hidden));
}

/* Backward is linear in its upstream gradient, so each shard sends its own part of that through the whole batch norm,
 * and the sum of the results is the gradient. */
int sec_stage_begin(sec_net *net, int s, bool backward, void **shared) {
    sec_stage *stage = &net->stage[s];
    SEC_TRY(sec_graph_span(&stage->graph, backward ? stage->graph.last : stage->graph.first, stage->norm, backward));
    *shared = !stage->norm ? NULL : backward ? stage->all_before.grad : stage->all_before.value;
    if (!stage->norm) return 0;
    if (!backward) return move_rows(net, stage, stage->own_before.value, stage->all_before.value, true);
    SEC_TRY(move_rows(net, stage, stage->own_after.grad, stage->all_after.grad, true));
    return sec_graph_run(&stage->graph, stage->norm, true);
}

int sec_stage_end(sec_net *net, int s, bool backward) {
    sec_stage *stage = &net->stage[s];
    if (!stage->norm) return 0;
    if (!backward) SEC_TRY(sec_graph_run(&stage->graph, stage->norm, false));
    SEC_TRY(move_rows(net, stage, backward ? stage->own_before.grad : stage->own_after.value,
                      backward ? stage->all_before.grad : stage->all_after.value, false));
    return sec_graph_span(&stage->graph, backward ? stage->norm->previous : stage->norm->next, NULL, backward);
}

int sec_stage_carry(sec_net *net, int s) {
    sec_stage *stage = &net->stage[s];
    for (int part = 0; stage->first[0].value && part < 2; part++)
        SEC_TRY(sec_graph_pull(&stage->graph, stage->first[part].value, &stage->graph, stage->last[part].value,
                               net->lanes * net->model->hidden));
    return 0;
}

int sec_net_feed(sec_net *net, const sec_window *window, double gain) {
    SEC_TRY(finish(net));
    for (int s = 0; s < net->model->layers; s++) SEC_TRY(sec_stage_feed(net, s, window, gain));
    return 0;
}

int sec_net_run(sec_net *net, bool backward) {
    for (int k = 0, layers = net->model->layers; k < layers; k++) {
        SEC_TRY(sec_stage_pull(net, backward ? layers - 1 - k : k, backward));
        SEC_TRY(sec_stage_begin(net, backward ? layers - 1 - k : k, backward, &(void *){NULL}));
    }
    return 0;
}

int sec_net_carry(sec_net *net) {
    for (int s = 0; s < net->model->layers; s++) SEC_TRY(sec_stage_carry(net, s));
    return 0;
}
