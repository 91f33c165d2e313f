/* How like the full gradient is the one that a step uses? The full one comes from running the windows that follow, at
 * the present weights, and backpropagating from the last of them. Only the layers' parameters are compared: the head's
 * gradient is exact anyway. */
#include "train/trainer.h"

#include <math.h>

enum { HORIZON = 64 }; /* steps to look ahead */
enum { FULL, TRUNCATED, USED, GRADIENTS };

typedef struct sec_probe {
    sec_net net;
    int64_t windows, state_size, size;
    sec_window *ahead; /* [0] is the step's own */
    double *states;    /* before each window: [windows, layers, 2, batch, hidden] */
    double *carried;   /* the gradient of one such state */
    double *gradient[GRADIENTS];
    int64_t *data_state;
    sec_pool pool;
} probe;

static int open_probe(sec_trainer *t) {
    const sec_data_settings *d = &t->config.data;
    const sec_net_plan plan = sec_trainer_plan(t, d->unroll, d->batch);
    probe *p = t->probe = SEC_NEW(&t->pool, probe, 1);
    if (!p) return SEC_FAILED;
    p->windows = t->model.form.is_flat ? 1 : 1 + (HORIZON + d->unroll - 1) / d->unroll;
    p->state_size = t->model.form.is_flat ? 0 : (int64_t)2 * t->model.layers * d->batch * t->model.hidden;
    for (int l = 0; l < t->model.layers; l++) p->size += t->model.group[t->model.group_of[SEC_LAYER][l]].size;
    p->ahead = SEC_NEW(&p->pool, sec_window, p->windows);
    p->states = SEC_NEW(&p->pool, double, p->windows * p->state_size);
    p->carried = SEC_NEW(&p->pool, double, p->state_size);
    p->data_state = SEC_NEW(&p->pool, int64_t, t->data.states);
    for (int k = 0; k < GRADIENTS; k++) p->gradient[k] = SEC_NEW(&p->pool, double, p->size);
    if (p->pool.failed) return SEC_FAILED;
    p->ahead[0] = t->window;
    for (int64_t w = 1; w < p->windows; w++)
        SEC_TRY(sec_window_open(&p->ahead[w], &t->model.form, d->unroll, d->batch, &p->pool));
    return sec_net_open(&p->net, &t->model, &plan);
}

void sec_probe_close(sec_trainer *t) {
    if (!t->probe) return;
    sec_net_close(&t->probe->net);
    sec_pool_free(&t->probe->pool);
}

/* Sets the state before a window or the gradient after it; or gets the state after it or the gradient before. */
static int move_state(probe *p, double *values, bool is_gradient, bool inward) {
    const int64_t count = p->net.batch * p->net.model->hidden;
    for (int64_t k = 0; k * count < p->state_size; k++) {
        sec_stage *stage = &p->net.stage[k / 2];
        const sec_port port = (inward == is_gradient ? stage->final_state : stage->initial_state)[k % 2];
        void *data = is_gradient ? port.grad : port.value;
        SEC_TRY(inward ? sec_graph_put(&stage->graph, data, values + k * count, count)
                       : sec_graph_get(&stage->graph, values + k * count, data, count));
    }
    return 0;
}

static int forward(const sec_trainer *t, probe *p, int64_t w) {
    SEC_TRY(move_state(p, p->states + w * p->state_size, false, true));
    SEC_TRY(sec_net_feed(&p->net, &p->ahead[w], t->gain));
    return sec_net_run(&p->net, false);
}

/* Takes `carried` from after a window to before it. Nothing flows back past a sequence's start. */
static int backward(const sec_trainer *t, probe *p, int64_t w) {
    SEC_TRY(forward(t, p, w));
    SEC_TRY(move_state(p, p->carried, true, true));
    SEC_TRY(sec_net_run(&p->net, true));
    SEC_TRY(move_state(p, p->carried, true, false));
    for (int64_t i = 0; i < p->state_size; i++) p->carried[i] *= !p->ahead[w].fresh[i / t->model.hidden % p->net.batch];
    return 0;
}

static int take_gradient(sec_trainer *t, double *values) {
    for (int l = 0; l < t->model.layers; l++) {
        sec_optimizer *o = &t->replica->optimizer[t->model.group_of[SEC_LAYER][l]];
        SEC_TRY(sec_graph_get(&o->graph, values, o->weights.grad, o->size));
        values += o->size;
    }
    return 0;
}

/* The probe writes into the first replica's gradients, which the step then overwrites. */
int sec_probe_look_ahead(sec_trainer *t) {
    void *states[SEC_MAX_DEVICES];
    SEC_TRY(sec_trainer_settle(t));
    if (!t->probe) SEC_TRY(open_probe(t));
    probe *p = t->probe;
    sec_dataset data = t->data;
    data.state = memcpy(p->data_state, t->data.state, (size_t)data.states * sizeof *data.state);
    for (int64_t k = 0, count = p->net.batch * t->model.hidden; k * count < p->state_size; k++) {
        for (int r = 0; r < t->replicas; r++) states[r] = t->replica[r].net.stage[k / 2].initial_state[k % 2].value;
        SEC_TRY(sec_lanes_fetch(t, (int)k / 2, states, 1, p->states + k * count));
    }
    for (int64_t w = 1; w < p->windows; w++) {
        sec_dataset_next(&data, &p->ahead[w]);
        SEC_TRY(forward(t, p, w - 1));
        SEC_TRY(move_state(p, p->states + w * p->state_size, false, false));
    }
    for (int kind = FULL; kind <= TRUNCATED; kind++) {
        memset(p->carried, 0, (size_t)p->state_size * sizeof *p->carried);
        for (int64_t w = kind == FULL ? p->windows - 1 : 0; w >= 0; w--) SEC_TRY(backward(t, p, w));
        SEC_TRY(take_gradient(t, p->gradient[kind]));
    }
    return 0;
}

static void add_likeness(sec_likeness *sum, const double *x, const double *full, int64_t count) {
    double product = 0, squares = 0, full_squares = 0, alike = 0, signs = 0;
    for (int64_t i = 0; i < count; i++) {
        product += x[i] * full[i], squares += x[i] * x[i], full_squares += full[i] * full[i];
        alike += x[i] * full[i] > 0, signs += full[i] != 0;
    }
    sum->cosine += squares ? product / sqrt(squares * full_squares) : 0;
    sum->norm_ratio += sqrt(squares / full_squares);
    sum->sign_agreement += alike / signs;
}

/* By now the step has clipped its gradient, so each block is scaled back to the norm that was measured. */
int sec_probe_compare(sec_trainer *t) {
    probe *p = t->probe;
    bool has_signal = false;
    SEC_TRY(sec_trainer_settle(t));
    SEC_TRY(take_gradient(t, p->gradient[USED]));
    for (int64_t l = 0, first = 0; l < t->model.layers; l++) {
        const sec_optimizer *o = &t->replica->optimizer[t->model.group_of[SEC_LAYER][l]];
        double *x = p->gradient[USED] + first, squares = 0;
        for (int64_t i = 0; i < o->size; i++) squares += x[i] * x[i], has_signal |= p->gradient[FULL][first + i] != 0;
        const double factor =
            squares && sec_trainer_runs(t, (int)l, t->step - 1) ? sec_readback_sum(&o->norm) / sqrt(squares) : 0;
        for (int64_t i = 0; i < o->size; i++) x[i] *= factor;
        first += o->size;
    }
    if (!has_signal) return 0;
    add_likeness(&t->used, p->gradient[USED], p->gradient[FULL], p->size);
    add_likeness(&t->truncated, p->gradient[TRUNCATED], p->gradient[FULL], p->size);
    t->probes++;
    return 0;
}
