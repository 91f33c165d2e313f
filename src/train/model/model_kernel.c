/* A model as one kernel. Its `prepare` builds a net for the call's shape, and each pass copies the call's tensors into
 * that net, runs it, and copies the results out. The functions that link tensors to ports must go through them in the
 * order in which the signature lists them. */
#include "train/model/model_kernel.h"

#include "core/text.h"
#include "train/model/dni.h"
#include "train/model/net_run.h"

#include <inttypes.h>
#include <stdlib.h>

/* Each layer has three parameters, four state tensors and its lengths; the other tensors are fewer than 16. */
enum { MAX_LINKS = 8 * SEC_MAX_LAYERS + 16 };

/* Says that a port of the net stands for some bytes of one of the kernel's tensors. */
typedef struct {
    int tensor; /* its index among the inputs, or among the outputs */
    size_t offset;
    size_t bytes;
    sec_port port;
} port_link;

/* The links of all inputs, or of all outputs. */
typedef struct {
    const secant_tensor *shapes; /* the call's tensors; valid only during `prepare` */
    int tensors;                 /* linked so far */
    int count;
    port_link link[MAX_LINKS];
} link_list;

/* The state of a prepared kernel. */
typedef struct {
    const sec_model_kernel *owner;
    sec_graph storage; /* has no nodes, and owns the weights and a DNI module's arguments */
    sec_port weights[SEC_MAX_GROUPS];
    sec_net net;         /* if the kernel is the model */
    sec_graph dni_graph; /* if it is a DNI module */
    link_list inputs;
    link_list outputs;
} instance;

static bool is_dni_module(const sec_model_kernel *model_kernel) {
    return model_kernel->dni_group != SEC_NO_GROUP;
}

/* Such a kernel is the module's error as a function of a window of its layer. */
static bool has_feedback(const sec_model_kernel *model_kernel) {
    return is_dni_module(model_kernel) && sec_has_feedback(&model_kernel->model, model_kernel->dni_group);
}

static int layer_of_module(const sec_model_kernel *model_kernel) {
    return model_kernel->model.group[model_kernel->dni_group].stage;
}

static int layer_group_of_module(const sec_model_kernel *model_kernel) {
    return model_kernel->model.group_of[SEC_LAYER][layer_of_module(model_kernel)];
}

/* Returns whether a group's parameters are inputs of the kernel. */
static bool includes_group(const sec_model_kernel *model_kernel, int group) {
    if (has_feedback(model_kernel) && group == layer_group_of_module(model_kernel)) return true;
    if (is_dni_module(model_kernel)) return group == model_kernel->dni_group;
    return !sec_param_group_is_dni(&model_kernel->model.group[group]);
}

/* Links one of `slices` equal slices of the next tensor to a port. */
static void link_slice(link_list *list, sec_port port, int slice, int slices) {
    const size_t bytes = sec_tensor_bytes(&list->shapes[list->tensors]) / (size_t)slices;
    list->link[list->count] =
        (port_link){.tensor = list->tensors, .offset = (size_t)slice * bytes, .bytes = bytes, .port = port};
    list->count++;
}

/* Links the whole of the next tensor to a port. */
static void link_tensor(link_list *list, sec_port port) {
    link_slice(list, port, 0, 1);
    list->tensors++;
}

/* Every layer gets its own copy of the lengths. */
static void link_lengths(link_list *inputs, const sec_net *net) {
    for (int layer = 0; layer < net->model->layers; layer++) link_slice(inputs, net->stage[layer].lengths.port, 0, 1);
    inputs->tensors++;
}

typedef enum { INITIAL_STATE, FINAL_STATE } state_time;

/* Links h and then c, each a tensor of [layers, batch, hidden]. */
static void link_state(link_list *list, const sec_net *net, state_time time) {
    const int layers = net->model->layers;
    for (int part = 0; part < SEC_STATE_PARTS; part++) {
        for (int layer = 0; layer < layers; layer++) {
            const sec_stage *stage = &net->stage[layer];
            const sec_port *state = time == INITIAL_STATE ? stage->initial_state : stage->final_state;
            link_slice(list, state[part], layer, layers);
        }
        list->tensors++;
    }
}

static void link_params(instance *self) {
    const sec_model *model = &self->owner->model;
    for (int group = 0; group < model->groups; group++) {
        if (!includes_group(self->owner, group)) continue;
        for (int param = 0; param < model->group[group].params; param++)
            link_tensor(&self->inputs, sec_param_port(model, self->weights, group, param));
    }
}

static void link_net(instance *self) {
    const sec_data_form *form = &self->net.model->form;
    const sec_stage *lowest = &self->net.stage[0];
    const sec_stage *top = sec_net_top(&self->net);

    link_tensor(&self->inputs, form->symbols ? lowest->inputs.port : lowest->x);
    link_tensor(&self->inputs, top->head.targets.port);
    link_tensor(&self->inputs, top->head.mask.port);
    if (form->has_lengths) link_lengths(&self->inputs, &self->net);
    if (!form->is_feedforward) link_state(&self->inputs, &self->net, INITIAL_STATE);
    link_params(self);

    link_tensor(&self->outputs, top->head.loss);
    if (!form->is_feedforward) link_state(&self->outputs, &self->net, FINAL_STATE);
}

static int build_model(instance *self, const secant_call *call) {
    const sec_model *model = &self->owner->model;
    const int64_t *data_shape = call->in[0].shape; /* starts with [b], or in a recurrent model with [t, b] */
    const int64_t batch = model->form.is_feedforward ? data_shape[0] : data_shape[1];

    sec_net_plan plan = {
        .steps = model->form.is_feedforward ? 1 : data_shape[0],
        .shard = {.first = 0, .count = batch, .total = batch},
        .may_fuse = model->dni == SEC_DNI_OFF,
    };
    for (int stage = 0; stage < model->layers; stage++) plan.device[stage] = self->owner->device;
    memcpy(plan.weights, self->weights, sizeof plan.weights);

    SEC_TRY(sec_net_open(&self->net, model, &plan));
    link_net(self);
    return 0;
}

/* Gives the port of the activation that a module reads, and links the inputs that it comes from. */
static int build_activation(instance *self, const sec_dni_function *function, const secant_tensor *x,
                            sec_port *activation) {
    if (!has_feedback(self->owner)) {
        SEC_TRY(sec_graph_alloc_port(&self->storage, secant_count(x), activation));
        link_tensor(&self->inputs, *activation);
        return 0;
    }

    sec_layer_window window;
    void *layer_gradient = self->weights[layer_group_of_module(self->owner)].grad;
    SEC_TRY(sec_dni_add_layer(&self->dni_graph, function, x->shape[0], layer_gradient, &window, activation));

    link_tensor(&self->inputs, window.x);
    for (int part = 0; part < SEC_STATE_PARTS; part++) link_tensor(&self->inputs, window.state[part]);
    return 0;
}

static int build_dni_module(instance *self, const secant_call *call) {
    const sec_dni_function function = {
        .model = &self->owner->model,
        .weights = self->weights,
        .group = self->owner->dni_group,
        .rows = call->out[0].shape[0],
    };
    sec_port x = {0};
    SEC_TRY(build_activation(self, &function, &call->in[0], &x));

    sec_port labels = {0};
    sec_port target = {0};
    sec_port error = {0};
    const secant_tensor *given_target = &call->in[self->inputs.tensors + 1]; /* it follows the labels */
    SEC_TRY(sec_graph_alloc_as(&self->storage, function.rows, SECANT_I32, &labels.value));
    SEC_TRY(sec_graph_alloc_port(&self->storage, secant_count(given_target), &target));
    SEC_TRY(sec_dni_add_error(&self->dni_graph, &function, x, labels, target, &error));

    link_tensor(&self->inputs, labels);
    link_tensor(&self->inputs, target);
    link_params(self);
    link_tensor(&self->outputs, error);
    return 0;
}

static int build_local_head(instance *self, const secant_call *call) {
    const sec_model *model = &self->owner->model;
    const int group = self->owner->dni_group;
    sec_head_plan plan = {
        .model = model,
        .is_local = true,
        .rows = call->out[0].shape[0],
        .weight = sec_param_port(model, self->weights, group, SEC_HEAD_WEIGHT),
        .bias = sec_param_port(model, self->weights, group, SEC_HEAD_BIAS),
    };
    sec_head head = {0};
    SEC_TRY(sec_graph_alloc_port(&self->storage, plan.rows * model->hidden, &plan.y));
    SEC_TRY(sec_head_add(&head, &self->dni_graph, &plan));

    link_tensor(&self->inputs, plan.y);
    link_tensor(&self->inputs, head.targets.port);
    link_tensor(&self->inputs, head.mask.port);
    link_params(self);
    link_tensor(&self->outputs, head.loss);
    return 0;
}

static int build(instance *self, const secant_call *call) {
    const sec_model_kernel *owner = call->user;
    const sec_model *model = &owner->model;
    self->owner = owner;
    self->storage = sec_graph_empty(owner->device, model->dtype, NULL);
    self->dni_graph = sec_graph_empty(owner->device, model->dtype, NULL);
    self->inputs.shapes = call->in;
    self->outputs.shapes = call->out;

    for (int group = 0; group < model->groups; group++)
        if (includes_group(owner, group))
            SEC_TRY(sec_graph_alloc_port(&self->storage, model->group[group].size, &self->weights[group]));

    if (!is_dni_module(owner)) return build_model(self, call);
    return model->dni == SEC_DNI_LOCAL ? build_local_head(self, call) : build_dni_module(self, call);
}

static void destroy(void *state) {
    instance *self = state;
    sec_net_close(&self->net);
    sec_graph_close(&self->dni_graph);
    sec_graph_close(&self->storage);
    free(self);
}

static int prepare(const secant_call *call, void **state) {
    instance *self = calloc(1, sizeof *self);
    if (!self) return 1;

    const int status = build(self, call);
    if (status)
        destroy(self);
    else
        *state = self;
    return sec_kernel_code(status);
}

/* The forward pass works on a port's value, and the backward pass on its gradient. */
static void *array_of(sec_port port, sec_pass pass) {
    return pass == SEC_BACKWARD_PASS ? port.grad : port.value;
}

/* Copies a pass's arguments from the call's tensors into the net. */
static int copy_in(sec_device *device, const link_list *list, const secant_tensor *tensors, sec_pass pass) {
    for (int k = 0; k < list->count; k++) {
        const port_link *link = &list->link[k];
        const char *data = tensors[link->tensor].data;
        if (data) SEC_TRY(sec_device_copy(device, array_of(link->port, pass), data + link->offset, link->bytes));
    }
    return 0;
}

/* Copies a pass's results from the net into those of the call's tensors that have data. */
static int copy_out(sec_device *device, const link_list *list, const secant_tensor *tensors, sec_pass pass) {
    for (int k = 0; k < list->count; k++) {
        const port_link *link = &list->link[k];
        char *data = tensors[link->tensor].data;
        if (data) SEC_TRY(sec_device_copy(device, data + link->offset, array_of(link->port, pass), link->bytes));
    }
    return 0;
}

static int run_nodes(instance *self, sec_pass pass) {
    return is_dni_module(self->owner) ? sec_graph_run(&self->dni_graph, pass) : sec_net_run(&self->net, pass);
}

static int run_forward(instance *self, const secant_call *call) {
    sec_device *device = self->owner->device;
    SEC_TRY(copy_in(device, &self->inputs, call->in, SEC_FORWARD_PASS));
    SEC_TRY(run_nodes(self, SEC_FORWARD_PASS));
    SEC_TRY(copy_out(device, &self->outputs, call->out, SEC_FORWARD_PASS));
    return sec_device_finish(device);
}

static int run_backward(instance *self, const secant_call *call) {
    sec_device *device = self->owner->device;
    SEC_TRY(copy_in(device, &self->outputs, call->dout, SEC_BACKWARD_PASS));
    SEC_TRY(run_nodes(self, SEC_BACKWARD_PASS));
    SEC_TRY(copy_out(device, &self->inputs, call->din, SEC_BACKWARD_PASS));
    return sec_device_finish(device);
}

static int forward(const secant_call *call) {
    return sec_kernel_code(run_forward(call->state, call));
}

static int backward(const secant_call *call) {
    return sec_kernel_code(run_backward(call->state, call));
}

/* The functions below write the signature. An index's bound is written as a product, such as <1*10, since a bare number
 * would declare the domain of a float. */

static void append_targets(sec_model_kernel *self, const char *rows) {
    const sec_data_form *form = &self->model.form;
    if (form->is_binary)
        SEC_APPEND(self->signature, ", targets[%s,%" PRId64 "]:mask", rows, form->classes);
    else
        SEC_APPEND(self->signature, ", targets[%s]<1*%" PRId64, rows, form->classes);
    SEC_APPEND(self->signature, ", mask[%s]:mask", rows);
}

static void append_dni_arguments(sec_model_kernel *self) {
    const sec_model *model = &self->model;
    if (has_feedback(self))
        SEC_APPEND(self->signature, "x[t,b,%" PRId64 "], h0[b,h], c0[b,h]",
                   sec_layer_inputs(model, layer_of_module(self)));
    else
        SEC_APPEND(self->signature, "x[b,h]");

    if (model->dni == SEC_DNI_LOCAL) {
        append_targets(self, "b");
        return;
    }

    const int parts = sec_dni_parts(model, model->group[self->dni_group].role);
    SEC_APPEND(self->signature, ", labels[b]<1*%" PRId64 ", target[b,%d*h]:const", model->form.classes, parts);
}

static void append_model_arguments(sec_model_kernel *self) {
    const sec_data_form *form = &self->model.form;
    const int layers = self->model.layers;
    const char *rows = form->is_feedforward ? "b" : "t,b";

    if (form->symbols)
        SEC_APPEND(self->signature, "ids[%s]<1*%" PRId64, rows, form->symbols);
    else
        SEC_APPEND(self->signature, "x[%s,%" PRId64 "]", rows, form->inputs);

    append_targets(self, rows);
    if (form->has_lengths) SEC_APPEND(self->signature, ", lengths[b]<=t");
    if (!form->is_feedforward) SEC_APPEND(self->signature, ", h0[%d,b,h], c0[%d,b,h]", layers, layers);
}

/* A layer's parameters have their rows written as a multiple of h, from which the checker tells an LSTM's gates. */
static void append_params(sec_model_kernel *self, const sec_param_group *group) {
    for (int p = 0; p < group->params; p++) {
        const sec_param *param = &group->param[p];
        const int64_t *shape = param->tensor.shape;
        if (group->role == SEC_LAYER)
            SEC_APPEND(self->signature, ", %s[%" PRId64 "*h", param->name, shape[0] / self->model.hidden);
        else
            SEC_APPEND(self->signature, ", %s[%" PRId64, param->name, shape[0]);

        if (param->tensor.rank > 1) SEC_APPEND(self->signature, ",%" PRId64, shape[1]);
        SEC_APPEND(self->signature, "]");
    }
}

static void write_signature(sec_model_kernel *self) {
    const sec_model *model = &self->model;
    self->signature[0] = 0;
    if (is_dni_module(self))
        append_dni_arguments(self);
    else
        append_model_arguments(self);

    for (int group = 0; group < model->groups; group++)
        if (includes_group(self, group)) append_params(self, &model->group[group]);

    if (is_dni_module(self) || model->form.is_feedforward)
        SEC_APPEND(self->signature, " -> loss[b]");
    else
        SEC_APPEND(self->signature, " -> loss[t,b], hn[%d,b,h], cn[%d,b,h]", model->layers, model->layers);
}

void sec_model_kernel_init(sec_model_kernel *model_kernel, const sec_model *model, int dni_group, secant_dtype dtype,
                           sec_device *device) {
    model_kernel->model = *model;
    model_kernel->model.dtype = dtype;
    model_kernel->dni_group = dni_group;
    model_kernel->device = device;
    write_signature(model_kernel);

    model_kernel->kernel = (secant_kernel){
        .name = is_dni_module(model_kernel) ? model_kernel->model.group[dni_group].name : "model",
        .signature = model_kernel->signature,
        .dtype = dtype,
        .forward = forward,
        .backward = backward,
        .prepare = prepare,
        .destroy = destroy,
        .user = model_kernel,
    };
}
