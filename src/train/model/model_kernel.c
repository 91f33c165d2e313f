#include "train/model/model_kernel.h"

#include "core/text.h"
#include "train/model/dni.h"

#include <inttypes.h>
#include <stdlib.h>

enum { MOST_LINKS = 8 * SEC_MAX_LAYERS + 16 };

/* A port inside stands for some bytes of the kernel's tensor `k`, counted over inputs and then outputs. */
typedef struct {
    int k;
    size_t offset, bytes;
    sec_port port;
} link;

typedef struct {
    const sec_whole *whole;
    const secant_call *call; /* while it is prepared */
    sec_graph store, module;
    sec_net net;
    sec_net_plan plan;
    link links[MOST_LINKS];
    int count, tensors;
} instance;

static bool is_inside(const sec_whole *whole, int b) {
    return whole->module < 0 ? whole->model.block[b].role <= SEC_HEAD : b == whole->module;
}

static const secant_tensor *tensor_at(const secant_call *c, int k, bool gradient) {
    return k < c->inputs ? &(gradient ? c->din : c->in)[k] : &(gradient ? c->dout : c->out)[k - c->inputs];
}

/* Links the next tensor, in equal parts, to `parts` ports that lie `step` bytes apart. */
static void add_links(instance *i, const sec_port *port, int parts, size_t step) {
    const size_t bytes = sec_tensor_bytes(tensor_at(i->call, i->tensors, false)) / (size_t)parts;
    for (int part = 0; part < parts; part++)
        i->links[i->count++] =
            (link){i->tensors, part * bytes, bytes, *(const sec_port *)((const char *)port + part * step)};
    i->tensors++;
}

static void link_params(instance *i) {
    const sec_model *model = &i->whole->model;
    for (int b = 0; b < model->blocks; b++)
        for (int k = 0; is_inside(i->whole, b) && k < model->block[b].params; k++)
            add_links(i, (sec_port[]){sec_param_port(model, i->plan.weights, b, k)}, 1, 0);
}

static int build_model(instance *i) {
    const sec_model *model = &i->whole->model;
    const int64_t *shape = i->call->in[0].shape, lanes = shape[!model->form.is_flat];
    i->plan.steps = model->form.is_flat ? 1 : shape[0];
    i->plan.fuses = !model->dni;
    i->plan.shard = (sec_shard){0, lanes, lanes};
    for (int s = 0; s < model->layers; s++) i->plan.device[s] = i->whole->device;
    SEC_TRY(sec_net_open(&i->net, model, &i->plan));
    sec_stage *stage = i->net.stage, *top = &stage[model->layers - 1];
    add_links(i, model->form.symbols ? &stage->inputs.port : &stage->x, 1, 0);
    add_links(i, &top->targets.port, 1, 0);
    add_links(i, &top->mask.port, 1, 0);
    for (int s = 0; model->form.has_lengths && s < model->layers; s++, i->tensors -= s < model->layers)
        add_links(i, &stage[s].lengths.port, 1, 0);
    for (int part = 0; !model->form.is_flat && part < 2; part++)
        add_links(i, &stage->first[part], model->layers, sizeof *stage);
    link_params(i);
    add_links(i, &top->loss, 1, 0);
    for (int part = 0; !model->form.is_flat && part < 2; part++)
        add_links(i, &stage->last[part], model->layers, sizeof *stage);
    return 0;
}

static int build_module(instance *i) {
    const int64_t rows = i->call->in[0].shape[0], width = i->call->in[2].shape[1];
    sec_port x, labels = {0}, target, guess = {0}, loss = {0};
    SEC_TRY(sec_graph_port(&i->store, secant_count(i->call->in), &x));
    SEC_TRY(sec_graph_alloc(&i->store, rows, SECANT_I32, &labels.value));
    SEC_TRY(sec_graph_port(&i->store, rows * width, &target));
    SEC_TRY(sec_module_add(&i->module, &i->whole->model, i->plan.weights, i->whole->module, rows, x, labels, &guess));
    SEC_TRY(sec_graph_add(&i->module, "dni", "squared_error", (int64_t[]){rows, width}, (sec_port[]){guess, target},
                          &loss));
    add_links(i, &x, 1, 0);
    add_links(i, &labels, 1, 0);
    add_links(i, &target, 1, 0);
    link_params(i);
    add_links(i, &loss, 1, 0);
    return 0;
}

static void destroy(void *state) {
    instance *i = state;
    sec_net_close(&i->net);
    sec_graph_close(&i->module);
    sec_graph_close(&i->store);
    free(i);
}

static int prepare(const secant_call *c, void **state) {
    const sec_whole *whole = c->user;
    instance *i = *state = calloc(1, sizeof *i);
    int status = 0;
    if (!i) return 1;
    i->whole = whole;
    i->call = c;
    i->store = i->module = (sec_graph){.dtype = whole->model.dtype, .memory.device = whole->device};
    for (int b = 0; !status && b < whole->model.blocks; b++)
        if (is_inside(whole, b)) status = sec_graph_port(&i->store, whole->model.block[b].size, &i->plan.weights[b]);
    if (!status) status = whole->module < 0 ? build_model(i) : build_module(i);
    if (status) destroy(i);
    return sec_kernel_code(status);
}

/* Forward brings inputs in and takes outputs out; backward does the opposite with their gradients. */
static int copy_links(const secant_call *c, bool backward, bool inward) {
    const instance *i = c->state;
    for (const link *l = i->links; l < i->links + i->count; l++) {
        char *outside = tensor_at(c, l->k, backward)->data, *inside = backward ? l->port.grad : l->port.value;
        if (!outside || ((l->k < c->inputs) != backward) != inward) continue;
        SEC_TRY(sec_device_copy(i->whole->device, inward ? inside : outside + l->offset,
                                inward ? outside + l->offset : inside, l->bytes));
    }
    return 0;
}

static int run(const secant_call *c, bool backward) {
    instance *i = c->state;
    SEC_TRY(copy_links(c, backward, true));
    SEC_TRY(i->whole->module < 0 ? sec_net_run(&i->net, backward)
                                 : (backward ? sec_graph_backward : sec_graph_forward)(&i->module));
    SEC_TRY(copy_links(c, backward, false));
    return sec_device_finish(i->whole->device);
}

static int forward(const secant_call *c) { return sec_kernel_code(run(c, false)); }
static int backward(const secant_call *c) { return sec_kernel_code(run(c, true)); }

/* An index's bound is written as a product, since a bare number would be a domain. */
static void describe_data(sec_whole *w) {
    const sec_data_form *form = &w->model.form;
    const char *rows = form->is_flat ? "b" : "t,b";
    if (w->module >= 0) {
        SEC_PRINT(w->signature, "x[b,h], labels[b]<1*%" PRId64 ", target[b,%d*h]:const", form->classes,
                  sec_module_parts(&w->model, w->model.block[w->module].role));
        return;
    }
    SEC_PRINT(w->signature, form->symbols ? "ids[%s]<1*%" PRId64 : "x[%s,%" PRId64 "]", rows,
              form->symbols ? form->symbols : form->inputs);
    SEC_APPEND(w->signature, form->is_binary ? ", targets[%s,%" PRId64 "]:mask" : ", targets[%s]<1*%" PRId64, rows,
               form->classes);
    SEC_APPEND(w->signature, ", mask[%s]:mask%s", rows, form->has_lengths ? ", lengths[b]<=t" : "");
    if (!form->is_flat) SEC_APPEND(w->signature, ", h0[%d,b,h], c0[%d,b,h]", w->model.layers, w->model.layers);
}

void sec_whole_init(sec_whole *w, const sec_model *model, int module, secant_dtype dtype, sec_device *device) {
    w->model = *model;
    w->model.dtype = dtype;
    w->module = module;
    w->device = device;
    describe_data(w);
    for (int b = 0; b < model->blocks; b++)
        for (const sec_param *param = model->block[b].param;
             is_inside(w, b) && param < model->block[b].param + model->block[b].params; param++) {
            const int64_t *shape = param->tensor.shape;
            if (model->block[b].role == SEC_LAYER)
                SEC_APPEND(w->signature, ", %s[%" PRId64 "*h", param->name, shape[0] / model->hidden);
            else
                SEC_APPEND(w->signature, ", %s[%" PRId64, param->name, shape[0]);
            SEC_APPEND(w->signature, param->tensor.rank > 1 ? ",%" PRId64 "]" : "]", shape[1]);
        }
    SEC_APPEND(w->signature,
               module >= 0 || model->form.is_flat ? " -> loss[b]" : " -> loss[t,b], hn[%d,b,h], cn[%d,b,h]",
               model->layers, model->layers);
    w->kernel = (secant_kernel){.name = module < 0 ? "model" : w->model.block[module].name,
                                .signature = w->signature,
                                .dtype = dtype,
                                .forward = forward,
                                .backward = backward,
                                .prepare = prepare,
                                .destroy = destroy,
                                .user = w};
}
