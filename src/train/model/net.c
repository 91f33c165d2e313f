/* Building the graphs of a net. */
#include "train/model/net.h"

#include "core/text.h"

/* An LSTM op's inputs are x, then h0, c0, weight_ih, weight_hh and bias for each of its layers, and then any lengths.
 * Its outputs are y, and then hn and cn for each layer. */
enum {
    MAX_LSTM_INPUTS = 2 + 5 * SEC_MAX_LAYERS,
    MAX_LSTM_OUTPUTS = 1 + SEC_STATE_PARTS * SEC_MAX_LAYERS,
    NAME_SIZE = 32
};

sec_port sec_param_port(const sec_model *model, const sec_port *weights, int group, int param) {
    const int64_t bytes = model->group[group].param[param].offset * sec_dtype(model->dtype)->size;
    sec_port port = {.value = (char *)weights[group].value + bytes};
    if (weights[group].grad) port.grad = (char *)weights[group].grad + bytes;
    return port;
}

static sec_port param_of(const sec_net *net, sec_role role, int stage, int param) {
    return sec_param_port(net->model, net->plan.weights, net->model->group_of[role][stage], param);
}

static const char *layer_name(const sec_model *model, int layer) {
    return model->group[model->group_of[SEC_LAYER][layer]].name;
}

/* Gives the lowest layer the window's numbers as its input. */
static int add_numeric_input(sec_net *net) {
    sec_stage *stage = &net->stage[0];
    const int64_t count = net->rows * net->model->form.inputs;
    SEC_TRY(sec_upload_open(&stage->inputs, &stage->graph, count, net->model->dtype));

    stage->x.value = stage->inputs.port.value;
    return sec_graph_alloc(&stage->graph, count, &stage->x.grad);
}

/* Gives the lowest layer the embeddings of the window's symbols as its input. */
static int add_embedding(sec_net *net) {
    const sec_model *model = net->model;
    sec_stage *stage = &net->stage[0];
    SEC_TRY(sec_upload_open(&stage->inputs, &stage->graph, net->rows, SECANT_I32));

    const sec_port table = param_of(net, SEC_EMBEDDING, 0, SEC_EMBEDDING_TABLE);
    const int64_t table_rows = net->plan.table_rows ? net->plan.table_rows : model->form.symbols;
    const int64_t dims[] = {net->rows, table_rows, model->embed};
    const sec_port in[] = {stage->inputs.port, table};
    SEC_TRY(sec_graph_add(&stage->graph, "embedding", "embedding", dims, in, &stage->x));

    stage->graph.last->is_frozen = !table.grad;
    return 0;
}

/* Sets a stage's `x`. It is the very output of the stage below, unless another device or a DNI module comes between. */
static int add_layer_input(sec_net *net, int layer) {
    const sec_model *model = net->model;
    if (layer == 0) return model->form.symbols ? add_embedding(net) : add_numeric_input(net);

    sec_stage *stage = &net->stage[layer];
    const bool is_on_other_device = net->plan.device[layer] != net->plan.device[layer - 1];
    const bool is_decoupled = model->group_of[SEC_LAYER_DNI][layer - 1] != SEC_NO_GROUP;
    if (is_on_other_device || is_decoupled)
        return sec_graph_alloc_port(&stage->graph, net->rows * model->hidden, &stage->x);

    stage->x = net->stage[layer - 1].y;
    return 0;
}

/* Writes the name of the op that computes `depth` LSTM layers. */
static void name_lstm_op(const sec_model *model, int depth, char op[NAME_SIZE]) {
    op[0] = 0;
    if (depth > 1)
        sec_append(op, NAME_SIZE, "lstm_stack%d", depth);
    else
        sec_append(op, NAME_SIZE, "%s", model->form.has_lengths ? "lstm_lengths" : "lstm");
}

/* Returns how many layers, from `lowest` up, one kernel is to compute. */
static int fused_depth(const sec_net *net, int lowest) {
    const sec_model *model = net->model;
    const sec_device *device = net->plan.device[lowest];
    if (!net->plan.may_fuse || !device->backend->fuses || model->form.has_lengths) return 1;

    int depth = 1;
    while (lowest + depth < model->layers && net->plan.device[lowest + depth] == device) {
        char deeper_op[NAME_SIZE];
        name_lstm_op(model, depth + 1, deeper_op);
        if (!sec_backend_kernel(device->backend, device, deeper_op, model->dtype)) break;
        depth++;
    }
    return depth;
}

/* Lists the inputs of an LSTM op for `depth` layers, and allocates their initial states and the lengths. */
static int list_lstm_inputs(sec_net *net, int lowest, int depth, sec_port *in) {
    sec_stage *stage = &net->stage[lowest];
    int count = 0;
    in[count++] = stage->x;

    for (int layer = lowest; layer < lowest + depth; layer++) {
        for (int part = 0; part < SEC_STATE_PARTS; part++) {
            sec_port *state = &net->stage[layer].initial_state[part];
            SEC_TRY(sec_graph_alloc_port(&stage->graph, net->batch * net->model->hidden, state));
            in[count++] = *state;
        }
        in[count++] = param_of(net, SEC_LAYER, layer, SEC_LSTM_WEIGHT_IH);
        in[count++] = param_of(net, SEC_LAYER, layer, SEC_LSTM_WEIGHT_HH);
        in[count++] = param_of(net, SEC_LAYER, layer, SEC_LSTM_BIAS);
    }

    if (net->model->form.has_lengths) {
        SEC_TRY(sec_upload_open(&stage->lengths, &stage->graph, net->batch, SECANT_I32));
        in[count] = stage->lengths.port;
    }
    return 0;
}

/* Adds the node for an LSTM layer and for those above that are fused with it. Their stages get its output as their
 * own, and no node for their layers. */
static int add_lstm(sec_net *net, int lowest) {
    const sec_model *model = net->model;
    sec_stage *stage = &net->stage[lowest];
    if (stage->computed_by < lowest) return 0;

    const int depth = fused_depth(net, lowest);
    char op[NAME_SIZE];
    char name[NAME_SIZE];
    name_lstm_op(model, depth, op);
    SEC_PRINT(name, "%s", layer_name(model, lowest));
    if (depth > 1) SEC_APPEND(name, "-%d", lowest + depth - 1);

    const int64_t dims[] = {net->plan.steps, net->batch, sec_layer_inputs(model, lowest), model->hidden};
    sec_port in[MAX_LSTM_INPUTS] = {0};
    sec_port out[MAX_LSTM_OUTPUTS] = {0};
    SEC_TRY(list_lstm_inputs(net, lowest, depth, in));
    SEC_TRY(sec_graph_add(&stage->graph, name, op, dims, in, out));

    for (int k = 0; k < depth; k++) {
        sec_stage *fused = &net->stage[lowest + k];
        fused->computed_by = lowest;
        fused->y = out[0];
        for (int part = 0; part < SEC_STATE_PARTS; part++)
            fused->final_state[part] = out[1 + SEC_STATE_PARTS * k + part];
    }
    return 0;
}

/* Adds the batch norm that takes a stage's `norm.own_input` to its `norm.own_output`. */
static int add_batch_norm(sec_net *net, int layer) {
    sec_graph *graph = &net->stage[layer].graph;
    sec_stage_norm *norm = &net->stage[layer].norm;
    const int64_t hidden = net->model->hidden;
    const int64_t all_rows = net->plan.shard.total;
    const bool is_shared = net->plan.shard.count < all_rows;

    norm->all_input = norm->own_input;
    if (is_shared) SEC_TRY(sec_graph_alloc_port(graph, all_rows * hidden, &norm->all_input));

    const int64_t dims[] = {all_rows, hidden};
    const sec_port in[] = {
        norm->all_input,
        param_of(net, SEC_LAYER, layer, SEC_NORM_WEIGHT),
        param_of(net, SEC_LAYER, layer, SEC_NORM_BIAS),
    };
    SEC_TRY(sec_graph_add(graph, "norm", "batch_norm", dims, in, &norm->all_output));
    graph->last->is_layer_part = true;

    norm->own_output = norm->all_output;
    if (!is_shared) return 0;
    norm->shared_node = graph->last;
    return sec_graph_alloc_port(graph, net->rows * hidden, &norm->own_output);
}

/* Adds a feedforward layer: a linear map, batch norm unless that is folded into the map, and ReLU. */
static int add_dense(sec_net *net, int layer) {
    const sec_model *model = net->model;
    sec_stage *stage = &net->stage[layer];
    sec_graph *graph = &stage->graph;

    /* Batch norm takes away any bias of the linear map, so below one that bias is a constant zero. */
    sec_port bias = param_of(net, SEC_LAYER, layer, SEC_NORM_BIAS);
    if (!net->plan.is_norm_folded) SEC_TRY(sec_graph_alloc_port(graph, model->hidden, &bias));

    const int64_t linear_dims[] = {net->rows, sec_layer_inputs(model, layer), model->hidden};
    const sec_port linear_in[] = {stage->x, param_of(net, SEC_LAYER, layer, SEC_DENSE_WEIGHT), bias};
    SEC_TRY(sec_graph_add(graph, layer_name(model, layer), "linear", linear_dims, linear_in, &stage->norm.own_input));

    if (net->plan.is_norm_folded)
        stage->norm.own_output = stage->norm.own_input;
    else
        SEC_TRY(add_batch_norm(net, layer));

    const int64_t relu_dims[] = {net->rows, model->hidden};
    SEC_TRY(sec_graph_add(graph, "relu", "relu", relu_dims, &stage->norm.own_output, &stage->y));
    graph->last->is_layer_part = true;
    return 0;
}

static int add_head(sec_net *net) {
    const sec_model *model = net->model;
    const int top = model->layers - 1;
    sec_stage *stage = &net->stage[top];

    const int64_t dims[] = {net->rows, model->hidden, model->form.classes};
    const sec_port in[] = {
        stage->y,
        param_of(net, SEC_HEAD, top, SEC_HEAD_WEIGHT),
        param_of(net, SEC_HEAD, top, SEC_HEAD_BIAS),
    };
    return sec_graph_add(&stage->graph, "head", "linear", dims, in, &stage->logits);
}

static int add_loss(sec_net *net) {
    const sec_data_form *form = &net->model->form;
    sec_stage *stage = sec_net_top(net);
    sec_graph *graph = &stage->graph;

    const secant_dtype target_dtype = form->is_binary ? graph->dtype : SECANT_I32;
    SEC_TRY(sec_upload_open(&stage->targets, graph, net->rows * sec_target_width(form), target_dtype));
    SEC_TRY(sec_upload_open(&stage->mask, graph, net->rows, graph->dtype));
    SEC_TRY(sec_upload_open(&stage->loss_weights, graph, net->rows, graph->dtype));
    SEC_TRY(sec_graph_alloc(graph, net->rows, &stage->loss.value));
    stage->loss.grad = stage->loss_weights.port.value;

    const char *op = form->is_binary ? "sigmoid_cross_entropy" : "cross_entropy";
    const int64_t dims[] = {net->rows, form->classes};
    const sec_port in[] = {stage->logits, stage->targets.port, stage->mask.port};
    return sec_graph_add(graph, "loss", op, dims, in, &stage->loss);
}

int sec_net_open(sec_net *net, const sec_model *model, const sec_net_plan *plan) {
    memset(net, 0, sizeof *net);
    net->model = model;
    net->plan = *plan;
    net->batch = SEC_MAX(plan->shard.count, 1);
    net->rows = plan->steps * net->batch;
    for (int layer = 0; layer < model->layers; layer++) {
        net->stage[layer].graph = sec_graph_empty(plan->device[layer], model->dtype, plan->hooks);
        net->stage[layer].computed_by = layer;
    }

    for (int layer = 0; layer < model->layers; layer++) {
        SEC_TRY(add_layer_input(net, layer));
        SEC_TRY(model->form.is_feedforward ? add_dense(net, layer) : add_lstm(net, layer));
    }
    SEC_TRY(add_head(net));
    return add_loss(net);
}

int sec_net_synchronize(sec_net *net) {
    for (int stage = 0; stage < net->model->layers; stage++) SEC_TRY(sec_device_finish(net->plan.device[stage]));
    return 0;
}

void sec_net_close(sec_net *net) {
    if (net->model) (void)sec_net_synchronize(net);
    for (int stage = 0; stage < SEC_MAX_LAYERS; stage++) sec_graph_close(&net->stage[stage].graph);
    net->model = NULL;
}
