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
        sec_append(op, NAME_SIZE, "%s", sec_layer_op(model));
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

void sec_list_lstm_params(const sec_model *model, const sec_port *weights, int layer, void *gradient, sec_port *ports) {
    const int group = model->group_of[SEC_LAYER][layer];
    for (int param = 0; param < SEC_LSTM_PARAMS; param++) {
        ports[param] = sec_param_port(model, weights, group, param);
        ports[param].grad = (char *)gradient + ((char *)ports[param].value - (char *)weights[group].value);
    }
}

int sec_net_open_further_gradient(sec_net *net, int layer, double factor) {
    const int group = net->model->group_of[SEC_LAYER][layer];
    sec_stage *stage = &net->stage[layer];
    return sec_accumulator_open(&stage->further_gradient, &stage->graph, net->plan.weights[group].grad,
                                net->model->group[group].size, factor);
}

/* The top device has the most work, since it has the head, and the lowest layer's input is narrow. It is idle while the
 * devices below take span 0 forward. With a call for each span, it is also idle while they take span 0 backward. So
 * that span is the shortest.
 *
 * The lengths grow evenly from half of their mean to one and a half times it. Then a fraction x of the spans covers
 * x (x + 1) / 2 of the window. Each span first gets one step, and the other steps are shared out in that way. */
static int64_t first_step_of_span(const sec_net *net, int64_t span) {
    const int64_t spans = net->plan.spans;
    return span + (net->plan.steps - spans) * span * (span + spans) / (2 * spans * spans);
}

sec_span sec_net_span(const sec_net *net, int span) {
    const int64_t first_step = first_step_of_span(net, span);
    return (sec_span){.first_step = first_step, .steps = first_step_of_span(net, span + 1) - first_step};
}

sec_span sec_net_call_span(const sec_net *net, int call) {
    return sec_net_is_spanwise(net) ? (sec_span){.steps = net->plan.steps} : sec_net_span(net, call);
}

static int count_lstm_calls(const sec_net *net) {
    const sec_model *model = net->model;
    bool is_spanwise = net->plan.may_be_spanwise;
    for (int layer = 0; layer < model->layers; layer++)
        if (!sec_device_spanwise(net->plan.device[layer], sec_layer_op(model), model->dtype)) is_spanwise = false;
    return is_spanwise ? 1 : net->plan.spans;
}

/* Allocates what the `depth` layers of one op have for the whole window: their initial states, the lengths and the
 * output, which the stages of fused layers share. */
static int allocate_lstm_ports(sec_net *net, int lowest, int depth) {
    const sec_model *model = net->model;
    sec_stage *stage = &net->stage[lowest];
    sec_graph *graph = &stage->graph;
    SEC_TRY(sec_graph_alloc_port(graph, net->rows * model->hidden, &stage->y));
    if (model->form.has_lengths)
        SEC_TRY(sec_upload_open(&stage->lengths, graph, net->lstm_calls * net->batch, SECANT_I32));

    for (int layer = lowest; layer < lowest + depth; layer++) {
        sec_stage *fused = &net->stage[layer];
        fused->computed_by = lowest;
        fused->y = stage->y;
        for (int part = 0; part < SEC_STATE_PARTS; part++) {
            SEC_TRY(sec_graph_alloc_port(graph, net->batch * model->hidden, &fused->initial_state[part]));
            fused->final_state[part] = fused->initial_state[part];
        }
        if (net->lstm_calls > 1) SEC_TRY(sec_net_open_further_gradient(net, layer, 1));
    }
    return 0;
}

static sec_port port_from(const sec_graph *graph, sec_port port, int64_t index) {
    return (sec_port){.value = sec_graph_at(graph, port.value, index), .grad = sec_graph_at(graph, port.grad, index)};
}

/* Lists the inputs of an LSTM op in one call. Each layer starts from the final state of the calls so far. Backward
 * takes the last call first, so that one writes the weights' gradients, and the others add to them. */
static void list_lstm_inputs(const sec_net *net, int lowest, int depth, int call, sec_port *in) {
    const sec_stage *stage = &net->stage[lowest];
    const int64_t first_row = sec_net_call_span(net, call).first_step * net->batch;
    int count = 0;
    in[count++] = port_from(&stage->graph, stage->x, first_row * sec_layer_inputs(net->model, lowest));

    for (int layer = lowest; layer < lowest + depth; layer++) {
        for (int part = 0; part < SEC_STATE_PARTS; part++) in[count++] = net->stage[layer].final_state[part];

        void *gradient = net->plan.weights[net->model->group_of[SEC_LAYER][layer]].grad;
        if (call + 1 < net->lstm_calls) gradient = net->stage[layer].further_gradient.term;
        sec_list_lstm_params(net->model, net->plan.weights, layer, gradient, &in[count]);
        count += SEC_LSTM_PARAMS;
    }

    if (net->model->form.has_lengths) in[count].value = (int32_t *)stage->lengths.port.value + call * net->batch;
}

/* Adds the node for one call of `depth` layers. */
static int add_lstm_call(sec_net *net, int lowest, int depth, int call) {
    const sec_model *model = net->model;
    sec_stage *stage = &net->stage[lowest];
    const sec_span time = sec_net_call_span(net, call);

    char op[NAME_SIZE];
    char name[NAME_SIZE];
    name_lstm_op(model, depth, op);
    SEC_PRINT(name, "%s", layer_name(model, lowest));
    if (depth > 1) SEC_APPEND(name, "-%d", lowest + depth - 1);

    const int64_t dims[] = {time.steps, net->batch, sec_layer_inputs(model, lowest), model->hidden};
    sec_port in[MAX_LSTM_INPUTS] = {0};
    sec_port out[MAX_LSTM_OUTPUTS] = {port_from(&stage->graph, stage->y, time.first_step * net->batch * model->hidden)};
    list_lstm_inputs(net, lowest, depth, call, in);
    SEC_TRY(sec_graph_add(&stage->graph, name, op, dims, in, out));

    stage->graph.last->first_step = time.first_step;
    if (call == 0) stage->first_call = stage->graph.last;
    for (int k = 0; k < depth; k++)
        for (int part = 0; part < SEC_STATE_PARTS; part++)
            net->stage[lowest + k].final_state[part] = out[1 + SEC_STATE_PARTS * k + part];
    return 0;
}

/* Has a stage's one call of the LSTM go span by span. Only the lowest layer has all its input from the start. */
static int cut_into_spans(sec_net *net, int layer) {
    sec_span span[SEC_MAX_SPANS];
    for (int k = 0; k < net->plan.spans; k++) span[k] = sec_net_span(net, k);

    sec_stage *stage = &net->stage[layer];
    const sec_span_plan plan = {.span = span, .spans = net->plan.spans, .has_whole_input = layer == 0};
    return sec_span_launch_open(&stage->first_call->by_spans, &stage->first_call->launch, &stage->graph.memory, plan);
}

/* Adds the nodes for an LSTM layer and for those above that are fused with it, whose own stages get none. */
static int add_lstm(sec_net *net, int lowest) {
    if (net->stage[lowest].computed_by < lowest) return 0;

    const int depth = fused_depth(net, lowest);
    SEC_TRY(allocate_lstm_ports(net, lowest, depth));
    for (int call = 0; call < net->lstm_calls; call++) SEC_TRY(add_lstm_call(net, lowest, depth, call));
    return sec_net_is_spanwise(net) ? cut_into_spans(net, lowest) : 0;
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

static int add_head(sec_net *net, int layer, sec_role role) {
    sec_stage *stage = &net->stage[layer];
    const sec_head_plan plan = {
        .model = net->model,
        .is_local = role == SEC_LAYER_DNI,
        .rows = net->rows,
        .y = stage->y,
        .weight = param_of(net, role, layer, SEC_HEAD_WEIGHT),
        .bias = param_of(net, role, layer, SEC_HEAD_BIAS),
    };
    return sec_head_add(&stage->head, &stage->graph, &plan);
}

int sec_net_open(sec_net *net, const sec_model *model, const sec_net_plan *plan) {
    memset(net, 0, sizeof *net);
    net->model = model;
    net->plan = *plan;
    net->plan.spans = SEC_MAX(plan->spans, 1);
    net->batch = SEC_MAX(plan->shard.count, 1);
    net->rows = plan->steps * net->batch;
    net->lstm_calls = count_lstm_calls(net);
    for (int layer = 0; layer < model->layers; layer++) {
        net->stage[layer].graph = sec_graph_empty(plan->device[layer], model->dtype, plan->hooks);
        net->stage[layer].computed_by = layer;
    }

    for (int layer = 0; layer < model->layers; layer++) {
        SEC_TRY(add_layer_input(net, layer));
        SEC_TRY(model->form.is_feedforward ? add_dense(net, layer) : add_lstm(net, layer));
        if (plan->has_local_heads && layer + 1 < model->layers) SEC_TRY(add_head(net, layer, SEC_LAYER_DNI));
    }
    return add_head(net, model->layers - 1, SEC_HEAD);
}

int sec_net_synchronize(sec_net *net) {
    for (int stage = 0; stage < net->model->layers; stage++) SEC_TRY(sec_device_finish(net->plan.device[stage]));
    return 0;
}

void sec_net_close(sec_net *net) {
    if (net->model) (void)sec_net_synchronize(net);
    for (int stage = 0; stage < SEC_MAX_LAYERS; stage++) {
        sec_accumulator_close(&net->stage[stage].further_gradient);
        sec_graph_close(&net->stage[stage].graph);
    }
    net->model = NULL;
}
