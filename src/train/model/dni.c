/* The graphs of a DNI module. They are made of ordinary ops, so that every device runs them and the checker judges
 * them. Two ops serve here in ways that their names do not suggest:
 *
 * - add_rows(a, b, scale) is a + scale[row] * b, which with an `a` of zeros scales each row.
 * - A prediction or a target is [rows, parts, hidden]. Seen as a table of rows * parts vectors, `embedding` takes one
 *   part out of each row, and put_rows puts one in. */
#include "train/model/dni.h"

/* The gradients of h and c, and with --dni aux the next prediction of both. */
enum { MAX_PARTS = 2 * SEC_STATE_PARTS };

static int add_node(sec_graph *graph, const char *op, const int64_t *dims, const sec_port *in, sec_port *out) {
    return sec_graph_add(graph, "dni", op, dims, in, out);
}

static sec_port param_of(const sec_dni_function *function, int param) {
    return sec_param_port(function->model, function->weights, function->group, param);
}

static int64_t prediction_width(const sec_dni_function *function) {
    const sec_model *model = function->model;
    return sec_dni_parts(model, model->group[function->group].role) * model->hidden;
}

/* `weight` and `bias` are the positions of those parameters in the module's group. */
static int add_linear(sec_graph *graph, const sec_dni_function *function, int weight, int bias, sec_port x,
                      sec_port *y) {
    const int64_t *weight_shape = function->model->group[function->group].param[weight].tensor.shape;
    const int64_t dims[] = {function->rows, weight_shape[1], weight_shape[0]};
    const sec_port in[] = {x, param_of(function, weight), param_of(function, bias)};
    return add_node(graph, "linear", dims, in, y);
}

/* prediction = linear(relu(linear(x))) */
static int add_perceptron(sec_graph *graph, const sec_dni_function *function, sec_port x, sec_port *prediction) {
    sec_port preactivation = {0};
    SEC_TRY(add_linear(graph, function, SEC_DNI_HIDDEN_WEIGHT, SEC_DNI_HIDDEN_BIAS, x, &preactivation));

    sec_port hidden = {0};
    const int64_t dims[] = {function->rows, function->model->dni_hidden};
    SEC_TRY(add_node(graph, "relu", dims, &preactivation, &hidden));

    return add_linear(graph, function, SEC_DNI_OUTPUT_WEIGHT, SEC_DNI_OUTPUT_BIAS, hidden, prediction);
}

/* prediction = linear(x) + label_weight[label] */
static int add_conditional(sec_graph *graph, const sec_dni_function *function, sec_port x, sec_port labels,
                           sec_port *prediction) {
    const int64_t width = prediction_width(function);
    sec_port from_x = {0};
    SEC_TRY(add_linear(graph, function, SEC_CONDITIONAL_WEIGHT, SEC_CONDITIONAL_BIAS, x, &from_x));

    sec_port from_labels = {0};
    const int64_t lookup_dims[] = {function->rows, function->model->form.classes, width};
    const sec_port lookup_in[] = {labels, param_of(function, SEC_CONDITIONAL_LABEL_WEIGHT)};
    SEC_TRY(add_node(graph, "embedding", lookup_dims, lookup_in, &from_labels));

    sec_port ones = {0};
    SEC_TRY(sec_graph_alloc_ramp(graph, function->rows, graph->dtype, 1, 0, &ones.value));
    const int64_t sum_dims[] = {function->rows, width};
    const sec_port sum_in[] = {from_x, from_labels, ones};
    return add_node(graph, "add_rows", sum_dims, sum_in, prediction);
}

int sec_dni_add_prediction(sec_graph *graph, const sec_dni_function *function, sec_port x, sec_port labels,
                           sec_port *prediction) {
    if (function->model->dni == SEC_DNI_CONDITIONAL) return add_conditional(graph, function, x, labels, prediction);
    return add_perceptron(graph, function, x, prediction);
}

int sec_dni_add_error(sec_graph *graph, const sec_dni_function *function, sec_port x, sec_port labels, sec_port target,
                      sec_port *error) {
    sec_port prediction = {0};
    SEC_TRY(sec_dni_add_prediction(graph, function, x, labels, &prediction));

    const int64_t dims[] = {function->rows, prediction_width(function)};
    const sec_port in[] = {prediction, target};
    return add_node(graph, "squared_error", dims, in, error);
}

int sec_dni_add_layer(sec_graph *graph, const sec_dni_function *function, int64_t steps, void *layer_gradient,
                      sec_layer_window *window, sec_port *h) {
    enum { OUT_H = 1, OUTPUTS = 1 + SEC_STATE_PARTS };

    const sec_model *model = function->model;
    const int layer = model->group[function->group].stage;
    const int64_t inputs = sec_layer_inputs(model, layer);
    window->steps = steps;
    SEC_TRY(sec_graph_alloc_port(graph, steps * function->rows * inputs, &window->x));
    for (int part = 0; part < SEC_STATE_PARTS; part++)
        SEC_TRY(sec_graph_alloc_port(graph, function->rows * model->hidden, &window->state[part]));

    /* It needs no lengths. After a sequence has ended, the next window starts another in that row, and there the
     * module's error has no weight. */
    const int64_t dims[] = {steps, function->rows, inputs, model->hidden};
    sec_port in[1 + SEC_STATE_PARTS + SEC_LSTM_PARAMS] = {window->x, window->state[SEC_STATE_H],
                                                          window->state[SEC_STATE_C]};
    sec_port out[OUTPUTS] = {0};
    sec_list_lstm_params(model, function->weights, layer, layer_gradient, &in[1 + SEC_STATE_PARTS]);
    SEC_TRY(sec_graph_add(graph, "feedback", "lstm", dims, in, out));

    *h = out[OUT_H];
    return 0;
}

/* What the nodes of a module share while it is built. */
typedef struct {
    sec_dni_module *module;
    sec_dni_function function;
    int64_t hidden;
    int parts;
    sec_port zeros;                /* [rows, hidden] */
    sec_port prediction;           /* [rows, parts, hidden] */
    sec_port target;               /* [rows, parts, hidden] */
    sec_port positions[MAX_PARTS]; /* [rows]: where each row's part lies among the rows * parts vectors */
} module_builder;

static int open_uploads(sec_dni_module *module) {
    sec_graph *graph = &module->predict;
    SEC_TRY(sec_upload_open(&module->predict_labels, graph, module->rows, SECANT_I32));
    SEC_TRY(sec_upload_open(&module->learn_labels, graph, module->rows, SECANT_I32));
    SEC_TRY(sec_upload_open(&module->prediction_scale, graph, module->rows, graph->dtype));
    SEC_TRY(sec_upload_open(&module->continues, graph, module->rows, graph->dtype));
    SEC_TRY(sec_upload_open(&module->target_scale, graph, module->rows, graph->dtype));
    return sec_upload_open(&module->error_weights, graph, module->rows, graph->dtype);
}

static int allocate_arrays(module_builder *builder) {
    sec_dni_module *module = builder->module;
    const int64_t part_size = module->rows * builder->hidden;
    for (int part = 0; part < builder->parts; part++)
        SEC_TRY(sec_graph_alloc_ramp(&module->predict, module->rows, SECANT_I32, part, builder->parts,
                                     &builder->positions[part].value));
    SEC_TRY(sec_graph_alloc(&module->predict, part_size, &builder->zeros.value));

    if (!module->is_temporal) {
        SEC_TRY(sec_graph_alloc(&module->learn, part_size, &module->activation));
        SEC_TRY(sec_graph_alloc(&module->learn, part_size, &module->gradient));
    }
    return sec_graph_alloc_port(&module->learn, builder->parts * part_size, &builder->target);
}

/* scaled[row] = scale[row] * array[row], for an array of [rows, hidden]. */
static int add_scaling(const module_builder *builder, sec_graph *graph, void *array, const sec_upload *scale,
                       sec_port *scaled) {
    const int64_t dims[] = {builder->module->rows, builder->hidden};
    const sec_port in[] = {builder->zeros, {.value = array}, scale->port};
    return add_node(graph, "add_rows", dims, in, scaled);
}

/* Takes one part out of the prediction. */
static int add_part_selection(const module_builder *builder, int part, sec_port *selected) {
    sec_dni_module *module = builder->module;
    const int64_t dims[] = {module->rows, module->rows * builder->parts, builder->hidden};
    const sec_port in[] = {builder->positions[part], builder->prediction};
    return add_node(&module->predict, "embedding", dims, in, selected);
}

/* Makes a scaled array one part of the target. */
static int add_target_part(module_builder *builder, int part, void *array, const sec_upload *scale) {
    sec_dni_module *module = builder->module;
    sec_port scaled = {0};
    SEC_TRY(add_scaling(builder, &module->make_targets, array, scale, &scaled));

    const int64_t dims[] = {module->rows * builder->parts, builder->hidden, module->rows};
    const sec_port in[] = {builder->target, builder->positions[part], scaled};
    return add_node(&module->make_targets, "put_rows", dims, in, &builder->target);
}

/* Connects the part of the module that predicts one gradient. The prediction is scaled into `synthetic_gradient`, and
 * its target comes from `arrived_gradient`. With --dni aux, the prediction is itself the target of a later part. */
static int connect_part(module_builder *builder, int part, void *synthetic_gradient, void *arrived_gradient) {
    sec_dni_module *module = builder->module;
    sec_port predicted = {0};
    sec_port destination = {.value = synthetic_gradient};
    SEC_TRY(add_part_selection(builder, part, &predicted));
    SEC_TRY(add_scaling(builder, &module->predict, predicted.value, &module->prediction_scale, &destination));

    SEC_TRY(add_target_part(builder, part, arrived_gradient, &module->target_scale));

    const bool has_auxiliary_parts = builder->parts == MAX_PARTS;
    if (!has_auxiliary_parts) return 0;
    return add_target_part(builder, SEC_STATE_PARTS + part, predicted.value, &module->continues);
}

static int add_prediction_from(module_builder *builder, sec_port activation) {
    sec_dni_module *module = builder->module;
    return sec_dni_add_prediction(&module->predict, &builder->function, activation, module->predict_labels.port,
                                  &builder->prediction);
}

/* Builds the rest of `learn`. An activation with no gradient gets a spare one, so the error does not train the net. */
static int add_learning_from(const module_builder *builder, sec_port x) {
    sec_dni_module *module = builder->module;
    sec_port error = {.grad = module->error_weights.port.value};
    if (!x.grad) SEC_TRY(sec_graph_alloc(&module->learn, module->rows * builder->hidden, &x.grad));
    SEC_TRY(sec_graph_alloc(&module->learn, module->rows, &error.value));

    return sec_dni_add_error(&module->learn, &builder->function, x, module->learn_labels.port, builder->target, &error);
}

static int add_learning_with_feedback(const module_builder *builder, const sec_stage *stage) {
    sec_dni_module *module = builder->module;
    sec_net *net = module->net;
    SEC_TRY(sec_net_open_further_gradient(net, module->stage, net->model->dni_feedback));

    sec_port h;
    SEC_TRY(sec_dni_add_layer(&module->learn, &builder->function, net->plan.steps, stage->further_gradient.term,
                              &module->previous, &h));
    return add_learning_from(builder, h);
}

/* A temporal module predicts from the state after the window, and learns at the state before it. */
static int connect_through_time(module_builder *builder, const sec_stage *stage) {
    SEC_TRY(add_prediction_from(builder, stage->final_state[SEC_STATE_H]));
    for (int part = 0; part < SEC_STATE_PARTS; part++)
        SEC_TRY(connect_part(builder, part, stage->final_state[part].grad, stage->initial_state[part].grad));

    if (sec_has_feedback(builder->function.model, builder->function.group))
        return add_learning_with_feedback(builder, stage);
    return add_learning_from(builder, (sec_port){.value = stage->initial_state[SEC_STATE_H].value});
}

static int connect_between_layers(module_builder *builder, const sec_stage *stage) {
    SEC_TRY(add_prediction_from(builder, stage->y));
    SEC_TRY(connect_part(builder, 0, stage->y.grad, builder->module->gradient));
    return add_learning_from(builder, (sec_port){.value = builder->module->activation});
}

int sec_dni_module_open(sec_dni_module *module, sec_net *net, int group) {
    const sec_model *model = net->model;
    const sec_role role = model->group[group].role;
    const int stage = model->group[group].stage;
    const sec_graph empty = sec_graph_empty(net->plan.device[stage], model->dtype, net->plan.hooks);
    *module = (sec_dni_module){
        .net = net,
        .group = group,
        .stage = stage,
        .is_temporal = role == SEC_TIME_DNI,
        .rows = role == SEC_TIME_DNI ? net->batch : net->rows,
        .predict = empty,
        .make_targets = empty,
        .learn = empty,
    };

    module_builder builder = {
        .module = module,
        .function = {.model = model, .weights = net->plan.weights, .group = group, .rows = module->rows},
        .hidden = model->hidden,
        .parts = sec_dni_parts(model, role),
    };
    SEC_TRY(open_uploads(module));
    SEC_TRY(allocate_arrays(&builder));

    if (module->is_temporal) return connect_through_time(&builder, &net->stage[stage]);
    return connect_between_layers(&builder, &net->stage[stage]);
}

void sec_dni_module_close(sec_dni_module *module) {
    sec_graph_close(&module->learn);
    sec_graph_close(&module->make_targets);
    sec_graph_close(&module->predict);
}

/* Sets the labels of one of the module's rows, which stands at a time step and a batch row of the window. At a boundary
 * in time, the label is a sequence's class, or in a stream the symbol that comes next. */
static void set_labels(sec_dni_module *module, int64_t row, const sec_window *window, int64_t step, int64_t batch_row,
                       bool learns_late) {
    const sec_data_form *form = &module->net->model->form;
    const int64_t window_row = step * module->net->plan.shard.total + batch_row;
    const double label = form->is_binary ? 0 : window->targets[window_row];
    const bool is_stream_boundary = module->is_temporal && form->is_streaming && form->symbols;

    if (learns_late)
        module->learn_labels.values[row] = module->predict_labels.values[row];
    else if (is_stream_boundary)
        module->learn_labels.values[row] = window->inputs[batch_row];
    else
        module->learn_labels.values[row] = label;
    module->predict_labels.values[row] = label;
}

static bool has_feedback(const sec_dni_module *module) {
    return module->previous.steps > 0;
}

int sec_dni_module_feed(sec_dni_module *module, const sec_window *window, sec_dni_feeding feeding) {
    const sec_shard shard = module->net->plan.shard;
    const int64_t steps = module->is_temporal ? 1 : window->steps;
    const double mean_weight = 1 / (double)(steps * shard.total);

    for (int64_t row = 0; row < steps * shard.count; row++) {
        const int64_t step = module->is_temporal ? window->steps - 1 : row / shard.count;
        const int64_t batch_row = shard.first + row % shard.count;
        set_labels(module, row, window, step, batch_row, feeding.learns_late);

        const double continues = module->is_temporal && window->ends_sequence[batch_row] ? 0 : 1;
        module->continues.values[row] = continues;
        module->prediction_scale.values[row] = continues * feeding.loss_weight * feeding.gradient_scale;
        module->target_scale.values[row] = 1 / feeding.loss_weight;

        /* The state of zero at a sequence's start teaches nothing. */
        const bool is_sequence_start = module->is_temporal && window->starts_sequence[batch_row];
        const bool lacks_state = has_feedback(module) && !module->has_previous;
        module->error_weights.values[row] = is_sequence_start || lacks_state ? 0 : mean_weight;
    }

    sec_upload *const uploads[] = {
        &module->predict_labels, &module->learn_labels, &module->prediction_scale,
        &module->continues,      &module->target_scale, &module->error_weights,
    };
    return sec_uploads_send(&module->predict, uploads, SEC_COUNT(uploads));
}

int sec_dni_module_predict(sec_dni_module *module) {
    return sec_graph_run(&module->predict, SEC_FORWARD_PASS);
}

int sec_dni_module_learn(sec_dni_module *module) {
    SEC_TRY(sec_graph_run(&module->make_targets, SEC_FORWARD_PASS));
    SEC_TRY(sec_graph_run(&module->learn, SEC_FORWARD_PASS));
    SEC_TRY(sec_graph_run(&module->learn, SEC_BACKWARD_PASS));

    if (!has_feedback(module)) return 0;
    return sec_accumulator_add(&module->net->stage[module->stage].further_gradient);
}

int sec_dni_module_keep_window(sec_dni_module *module) {
    if (!has_feedback(module)) return 0;
    module->has_previous = true;

    const sec_layer_window *previous = &module->previous;
    sec_net *net = module->net;
    sec_stage *stage = &net->stage[module->stage];
    const int64_t inputs = net->rows * sec_layer_inputs(net->model, module->stage);
    SEC_TRY(sec_graph_copy_from(&module->learn, previous->x.value, &stage->graph, stage->x.value, inputs));

    for (int part = 0; part < SEC_STATE_PARTS; part++)
        SEC_TRY(sec_graph_copy_from(&module->learn, previous->state[part].value, &stage->graph,
                                    stage->initial_state[part].value, net->batch * net->model->hidden));
    return 0;
}
