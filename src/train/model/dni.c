#include "train/model/dni.h"

static int add_linear(sec_graph *graph, const sec_model *model, const sec_port *weights, int block, int k, int64_t rows,
                      sec_port x, sec_port *y) {
    const int64_t *shape = model->block[block].param[k].tensor.shape;
    const sec_port in[] = {x, sec_param_port(model, weights, block, k), sec_param_port(model, weights, block, k + 1)};
    return sec_graph_add(graph, "dni", "linear", (int64_t[]){rows, shape[1], shape[0]}, in, y);
}

int sec_module_add(sec_graph *graph, const sec_model *model, const sec_port *weights, int block, int64_t rows,
                   sec_port x, sec_port labels, sec_port *prediction) {
    const int64_t width = sec_module_parts(model, model->block[block].role) * model->hidden;
    sec_port first = {0}, second = {0}, ones = {0};
    SEC_TRY(add_linear(graph, model, weights, block, 0, rows, x, &first));
    if (model->dni != SEC_DNI_CONDITIONAL) {
        SEC_TRY(sec_graph_add(graph, "dni", "relu", (int64_t[]){rows, model->module_hidden}, &first, &second));
        return add_linear(graph, model, weights, block, 2, rows, second, prediction);
    }
    SEC_TRY(sec_graph_ramp(graph, rows, 0, 1, 0, &ones.value));
    SEC_TRY(sec_graph_add(graph, "dni", "embedding", (int64_t[]){rows, model->form.classes, width},
                          (sec_port[]){labels, sec_param_port(model, weights, block, 2)}, &second));
    return sec_graph_add(graph, "dni", "add_rows", (int64_t[]){rows, width}, (sec_port[]){first, second, ones},
                         prediction);
}

/* A prediction or a target is [rows, parts, H], seen as a table in which `places` picks one part of each row. */
typedef struct {
    sec_module *m;
    int64_t H, parts;
    sec_port zero, prediction, target, places[4], predicted[2];
} wiring;

static int add_scaled(wiring *w, sec_graph *graph, void *from, const sec_inlet *gain, sec_port *to) {
    return sec_graph_add(graph, "dni", "add_rows", (int64_t[]){w->m->rows, w->H},
                         (sec_port[]){w->zero, {from, NULL}, gain->port}, to);
}

static int add_injection(wiring *w, int part, void *gradient) {
    sec_module *m = w->m;
    SEC_TRY(sec_graph_add(&m->predict, "dni", "embedding", (int64_t[]){m->rows, m->rows * w->parts, w->H},
                          (sec_port[]){w->places[part], w->prediction}, &w->predicted[part]));
    return add_scaled(w, &m->predict, w->predicted[part].value, &m->gain, &(sec_port){gradient, NULL});
}

static int add_target(wiring *w, int part, void *from, const sec_inlet *gain) {
    sec_module *m = w->m;
    sec_port scaled = {0};
    SEC_TRY(add_scaled(w, &m->prepare, from, gain, &scaled));
    return sec_graph_add(&m->prepare, "dni", "put_rows", (int64_t[]){m->rows * w->parts, w->H, m->rows},
                         (sec_port[]){w->target, w->places[part], scaled}, &w->target);
}

static int allocate(wiring *w) {
    sec_module *m = w->m;
    sec_inlet *const inlets[] = {&m->label_now, &m->label_then, &m->gain, &m->goes_on, &m->per_sample, &m->trust};
    for (int k = 0; k < SEC_COUNT(inlets); k++)
        SEC_TRY(sec_inlet_open(inlets[k], &m->predict, m->rows, k < 2 ? SECANT_I32 : 0));
    for (int part = 0; part < w->parts; part++)
        SEC_TRY(sec_graph_ramp(&m->predict, m->rows, SECANT_I32, part, (double)w->parts, &w->places[part].value));
    SEC_TRY(sec_graph_alloc(&m->predict, m->rows * w->H, 0, &w->zero.value));
    if (!m->is_temporal) SEC_TRY(sec_graph_alloc(&m->learn, m->rows * w->H, 0, &m->activation));
    if (!m->is_temporal) SEC_TRY(sec_graph_alloc(&m->learn, m->rows * w->H, 0, &m->gradient));
    return sec_graph_port(&m->learn, m->rows * w->parts * w->H, &w->target);
}

int sec_module_open(sec_module *m, sec_net *net, int block) {
    const sec_model *model = net->model;
    const sec_block *about = &model->block[block];
    const sec_stage *stage = &net->stage[about->stage];
    const sec_graph empty = {.dtype = model->dtype, .memory.device = net->plan.device[about->stage]};
    const bool is_temporal = about->role == SEC_TIME_MODULE;
    *m = (sec_module){net,   block, about->stage, is_temporal,       is_temporal ? net->lanes : net->rows,
                      empty, empty, empty,        .activation = NULL};
    wiring w = {m, model->hidden, sec_module_parts(model, about->role), .zero = {0}};
    sec_port then = {0}, guess = {0}, loss = {0};
    SEC_TRY(allocate(&w));
    SEC_TRY(sec_module_add(&m->predict, model, net->plan.weights, block, m->rows,
                           is_temporal ? stage->last[0] : stage->y, m->label_now.port, &w.prediction));
    for (int part = 0; part < SEC_MIN(w.parts, 2); part++) {
        SEC_TRY(add_injection(&w, part, is_temporal ? stage->last[part].grad : stage->y.grad));
        SEC_TRY(add_target(&w, part, is_temporal ? stage->first[part].grad : m->gradient, &m->per_sample));
        if (w.parts == 4) SEC_TRY(add_target(&w, 2 + part, w.predicted[part].value, &m->goes_on));
    }
    then.value = is_temporal ? stage->first[0].value : m->activation;
    SEC_TRY(sec_graph_alloc(&m->learn, m->rows * w.H, 0, &then.grad));
    SEC_TRY(sec_graph_alloc(&m->learn, m->rows, 0, &loss.value));
    loss.grad = m->trust.port.value;
    SEC_TRY(sec_module_add(&m->learn, model, net->plan.weights, block, m->rows, then, m->label_then.port, &guess));
    return sec_graph_add(&m->learn, "dni", "squared_error", (int64_t[]){m->rows, w.parts * w.H},
                         (sec_port[]){guess, w.target}, &loss);
}

void sec_module_close(sec_module *m) {
    sec_graph_close(&m->learn);
    sec_graph_close(&m->prepare);
    sec_graph_close(&m->predict);
}

/* At a boundary in time, the label is a sequence's class, or in a stream the symbol that comes next. A state of zero
 * at a sequence's start teaches nothing. */
int sec_module_feed(sec_module *m, const sec_window *window, double gain, double scale, bool lags) {
    const sec_data_form *form = &m->net->model->form;
    const sec_shard shard = m->net->plan.shard;
    const int64_t steps = m->is_temporal ? 1 : window->steps;
    sec_inlet *const inlets[] = {&m->label_now, &m->label_then, &m->gain, &m->goes_on, &m->per_sample, &m->trust};
    for (int64_t n = 0; n < steps * shard.count; n++) {
        const int64_t b = shard.first + n % shard.count,
                      row = (m->is_temporal ? window->steps - 1 : n / shard.count) * shard.all + b;
        const double label = form->is_binary ? 0 : window->targets[row];
        m->label_then.values[n] = lags                                                    ? m->label_now.values[n]
                                  : m->is_temporal && form->is_streaming && form->symbols ? window->inputs[b]
                                                                                          : label;
        m->label_now.values[n] = label;
        m->goes_on.values[n] = !(m->is_temporal && window->ends[b]);
        m->gain.values[n] = m->goes_on.values[n] * gain * scale;
        m->per_sample.values[n] = 1 / gain;
        m->trust.values[n] = m->is_temporal && window->fresh[b] ? 0 : 1 / (double)(steps * shard.all);
    }
    return sec_inlets_send(&m->predict, inlets, SEC_COUNT(inlets));
}

int sec_module_predict(sec_module *m) { return sec_graph_forward(&m->predict); }

int sec_module_learn(sec_module *m) {
    SEC_TRY(sec_graph_forward(&m->prepare));
    SEC_TRY(sec_graph_forward(&m->learn));
    return sec_graph_backward(&m->learn);
}
