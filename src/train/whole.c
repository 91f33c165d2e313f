#include "train/whole.h"

#include "core/text.h"

#include <stdlib.h>

typedef struct {
    sec_graph store;
    sec_port weights;
    sec_net net;
} instance;

static void destroy(void *state) {
    instance *i = state;
    sec_net_close(&i->net);
    sec_graph_close(&i->store);
    free(i);
}

static int prepare(const secant_call *c, void **state) {
    const sec_whole *whole = c->user;
    instance *i = *state = calloc(1, sizeof *i);
    if (!i) return 1;
    i->store = (sec_graph){.dtype = whole->model.dtype, .memory.device = whole->device};
    int status = sec_graph_port(&i->store, whole->model.size, &i->weights);
    if (!status)
        status = sec_net_open(&i->net, &whole->model, whole->device, i->weights, c->in[0].shape[0], c->in[0].shape[1]);
    for (int64_t n = 0; !status && n < secant_count(&c->in[0]); n++)
        status = sec_graph_put(&i->store, sec_graph_at(&i->store, i->net.mask.value, n), &(double){1}, 1);
    if (status) destroy(i);
    return status;
}

static int copy(const instance *i, bool inward, void *inside, void *outside, size_t bytes) {
    return sec_device_copy(i->store.memory.device, inward ? inside : outside, inward ? outside : inside, bytes);
}

/* Between the net and tensors h and c, each [l,b,h]. */
static int copy_states(instance *i, bool inward, sec_port (*ports)[2], bool grad, const secant_tensor *states) {
    const int64_t count = i->net.lanes * i->net.model->hidden;
    for (int s = 0; s < 2 * i->net.model->layers; s++)
        SEC_TRY(copy(i, inward, grad ? ports[s / 2][s % 2].grad : ports[s / 2][s % 2].value,
                     sec_graph_at(&i->store, states[s % 2].data, s / 2 * count), sec_graph_bytes(&i->store, count)));
    return 0;
}

static int copy_params(instance *i, bool inward, void *array, const secant_tensor *tensors) {
    for (int p = 0; p < i->net.model->params; p++)
        SEC_TRY(copy(i, inward, sec_graph_at(&i->store, array, i->net.model->param[p].offset), tensors[p].data,
                     sec_tensor_bytes(&tensors[p])));
    return 0;
}

static int forward(const secant_call *c) {
    instance *i = c->state;
    SEC_TRY(copy(i, true, i->net.ids.value, c->in[0].data, sec_tensor_bytes(&c->in[0])));
    SEC_TRY(copy(i, true, i->net.targets.value, c->in[1].data, sec_tensor_bytes(&c->in[1])));
    SEC_TRY(copy_states(i, true, i->net.first, false, &c->in[2]));
    SEC_TRY(copy_params(i, true, i->weights.value, &c->in[SEC_WHOLE_FIRST_PARAM]));
    SEC_TRY(sec_graph_forward(&i->net.graph));
    SEC_TRY(copy(i, false, i->net.loss.value, c->out[0].data, sec_tensor_bytes(&c->out[0])));
    SEC_TRY(copy_states(i, false, i->net.last, false, &c->out[1]));
    return sec_device_finish(i->store.memory.device);
}

static int backward(const secant_call *c) {
    instance *i = c->state;
    SEC_TRY(copy(i, true, i->net.loss.grad, c->dout[0].data, sec_tensor_bytes(&c->dout[0])));
    SEC_TRY(copy_states(i, true, i->net.last, true, &c->dout[1]));
    SEC_TRY(sec_graph_backward(&i->net.graph));
    SEC_TRY(copy_states(i, false, i->net.first, true, &c->din[2]));
    SEC_TRY(copy_params(i, false, i->weights.grad, &c->din[SEC_WHOLE_FIRST_PARAM]));
    return sec_device_finish(i->store.memory.device);
}

void sec_whole_init(sec_whole *whole, const sec_model *model, secant_dtype dtype, sec_device *device) {
    whole->model = *model;
    whole->model.dtype = dtype;
    whole->device = device;
    SEC_PRINT(whole->signature, "ids[t,b]<v, targets[t,b]<v, h0[l,b,h], c0[l,b,h]");
    for (int p = 0; p < model->params; p++)
        SEC_APPEND(whole->signature, ", params/%s[%s]", model->param[p].name, model->param[p].extent);
    SEC_APPEND(whole->signature, " -> loss[t,b], hn[l,b,h], cn[l,b,h]");
    whole->kernel = (secant_kernel){.name = "model",
                                    .signature = whole->signature,
                                    .dtype = dtype,
                                    .forward = forward,
                                    .backward = backward,
                                    .prepare = prepare,
                                    .destroy = destroy,
                                    .user = whole};
}
