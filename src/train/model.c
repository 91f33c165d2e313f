#include "train/model.h"

#include "core/random.h"
#include "core/text.h"

#include <math.h>

static void add_param(sec_model *model, const char *layer, const char *name, const char *extent, int64_t rows,
                      int64_t columns, double spread) {
    sec_param *param = &model->param[model->params++];
    *param = (sec_param){.extent = extent,
                         .tensor = sec_tensor(NULL, model->dtype, columns ? 2 : 1, (int64_t[]){rows, columns}),
                         .offset = model->size,
                         .spread = spread};
    SEC_PRINT(param->name, "%s/%s", layer, name);
    model->size += (secant_count(&param->tensor) + 31) / 32 * 32;
}

void sec_model_plan(sec_model *model) {
    const int64_t H = model->hidden;
    const double spread = 1 / sqrt((double)H);
    char layer[16];
    model->params = 0;
    model->size = 0;
    add_param(model, "embedding", "weight", "v,e", model->symbols, model->embed, 0);
    for (int l = 0; l < model->layers; l++) {
        SEC_PRINT(layer, "lstm%d", l);
        add_param(model, layer, "weight_ih", l ? "4*h,h" : "4*h,e", 4 * H, l ? H : model->embed, spread);
        add_param(model, layer, "weight_hh", "4*h,h", 4 * H, H, spread);
        add_param(model, layer, "bias", "4*h", 4 * H, 0, spread);
    }
    add_param(model, "head", "weight", "v,h", model->classes, H, spread);
    add_param(model, "head", "bias", "v", model->classes, 0, spread);
}

void sec_model_initialise(const sec_model *model, uint64_t seed, double *weights) {
    for (int p = 0; p < model->params; p++) {
        const sec_param *param = &model->param[p];
        sec_random random = sec_random_stream(seed, (uint64_t)p);
        for (int64_t i = 0, count = secant_count(&param->tensor); i < count; i++)
            weights[param->offset + i] =
                param->spread ? param->spread * (2 * sec_uniform(&random) - 1) : sec_normal(&random);
    }
}

/* Walks the parameters in the order in which they were laid out. */
typedef struct {
    sec_graph *graph;
    sec_port weights;
    const sec_param *next;
} supply;

static sec_port take(supply *s) {
    const int64_t offset = s->next++->offset;
    return (sec_port){sec_graph_at(s->graph, s->weights.value, offset),
                      sec_graph_at(s->graph, s->weights.grad, offset)};
}

static int add_lstm(sec_net *net, supply *s, int l, sec_port *x) {
    const int64_t H = net->model->hidden, dims[] = {net->steps, net->lanes, l ? H : net->model->embed, H};
    char name[16];
    SEC_PRINT(name, "lstm%d", l);
    for (int part = 0; part < 2; part++) SEC_TRY(sec_graph_port(&net->graph, net->lanes * H, &net->first[l][part]));
    sec_port in[6] = {*x, net->first[l][0], net->first[l][1]}, out[3] = {0};
    for (int k = 3; k < 6; k++) in[k] = take(s);
    SEC_TRY(sec_graph_add(&net->graph, name, "lstm", dims, in, out));
    *x = out[0];
    net->last[l][0] = out[1];
    net->last[l][1] = out[2];
    return 0;
}

int sec_net_open(sec_net *net, const sec_model *model, sec_device *device, sec_port weights, int64_t steps,
                 int64_t lanes) {
    *net = (sec_net){model, steps, lanes, .graph = {.dtype = model->dtype, .memory.device = device}};
    sec_graph *graph = &net->graph;
    supply s = {graph, weights, model->param};
    const int64_t N = steps * lanes;
    sec_port x = {0};
    SEC_TRY(sec_graph_alloc(graph, N, SECANT_I32, &net->ids.value));
    SEC_TRY(sec_graph_alloc(graph, N, SECANT_I32, &net->targets.value));
    SEC_TRY(sec_graph_alloc(graph, N, 0, &net->mask.value));
    SEC_TRY(sec_graph_add(graph, "embedding", "embedding", (int64_t[]){N, model->symbols, model->embed},
                          (sec_port[]){net->ids, take(&s)}, &x));
    for (int l = 0; l < model->layers; l++) SEC_TRY(add_lstm(net, &s, l, &x));
    const sec_port weight = take(&s), bias = take(&s);
    SEC_TRY(sec_graph_add(graph, "head", "linear", (int64_t[]){N, model->hidden, model->classes},
                          (sec_port[]){x, weight, bias}, &net->logits));
    return sec_graph_add(graph, "loss", "cross_entropy", (int64_t[]){N, model->classes},
                         (sec_port[]){net->logits, net->targets, net->mask}, &net->loss);
}

void sec_net_close(sec_net *net) { sec_graph_close(&net->graph); }

int sec_net_feed(sec_net *net, const sec_window *window) {
    sec_graph *graph = &net->graph;
    sec_device *device = graph->memory.device;
    const int64_t N = net->steps * net->lanes, H = net->model->hidden;
    for (int64_t b = 0; b < net->lanes; b++)
        for (int s = 0; window->fresh[b] && s < 2 * net->model->layers; s++)
            SEC_TRY(sec_device_clear(device, sec_graph_at(graph, net->first[s / 2][s % 2].value, b * H),
                                     sec_graph_bytes(graph, H)));
    SEC_TRY(sec_device_copy(device, net->ids.value, window->ids, (size_t)N * sizeof(int32_t)));
    SEC_TRY(sec_device_copy(device, net->targets.value, window->targets, (size_t)N * sizeof(int32_t)));
    return sec_graph_put(graph, net->mask.value, window->mask, N);
}

int sec_net_carry(sec_net *net) {
    for (int s = 0; s < 2 * net->model->layers; s++)
        SEC_TRY(sec_device_copy(net->graph.memory.device, net->first[s / 2][s % 2].value, net->last[s / 2][s % 2].value,
                                sec_graph_bytes(&net->graph, net->lanes * net->model->hidden)));
    return 0;
}
