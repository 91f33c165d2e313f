#include "train/trainer.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

enum { RECENT_STEPS = 50 };

static int initialise(sec_trainer *t) {
    double *weights = calloc((size_t)t->model.size, sizeof *weights);
    if (!weights) return SEC_FAIL("the model is too large for memory");
    sec_model_initialise(&t->model, (uint64_t)t->config.data.seed, weights);
    int status = sec_graph_put(&t->optimizer.graph, t->optimizer.weights.value, weights, t->model.size);
    free(weights);
    return status;
}

/* Refuses at once what would otherwise fill the memory first. */
static int check_size(const sec_trainer *t) {
    const sec_model *m = &t->model;
    const double rows = (double)t->config.data.unroll * (double)t->config.data.batch;
    const double numbers =
        5.0 * (double)m->size + rows * (double)(2 * m->embed + 9 * m->layers * m->hidden + 2 * m->classes);
    const double needed = numbers * sec_dtype(m->dtype)->size;
    if (needed <= sec_memory_limit()) return 0;
    return SEC_FAIL("the model is too large for memory: it needs about %.3g GiB, and %.3g GiB is there",
                    needed / (1 << 30), sec_memory_limit() / (1 << 30));
}

int sec_trainer_open(sec_trainer *t, const sec_config *config, const sec_backend *const *backends) {
    *t = (sec_trainer){.config = *config};
    sec_config *c = &t->config;
    SEC_TRY(sec_device_open(&t->device, backends, c->devices, (int)c->threads));
    c->threads = SEC_MAX(t->device.threads, 1);
    if (!c->dtype) c->dtype = t->device.backend->dtype;
    if (sec_dtype(c->dtype)->size < 4)
        return SEC_FAIL("training takes --dtype f32 or f64, not %s", sec_dtype(c->dtype)->name);
    SEC_TRY(sec_dataset_open(&t->data, &c->data));
    t->model = (sec_model){c->dtype, t->data.symbols, c->embed, c->hidden, c->layers, t->data.classes, .params = 0};
    sec_model_plan(&t->model);
    SEC_TRY(check_size(t));
    SEC_TRY(sec_optimizer_open(&t->optimizer, &t->device, c, t->model.size));
    SEC_TRY(sec_net_open(&t->net, &t->model, &t->device, t->optimizer.weights, c->data.unroll, c->data.batch));
    SEC_TRY(sec_window_open(&t->window, c->data.unroll, c->data.batch, &t->pool));
    if (!(t->rows = SEC_NEW(&t->pool, double, c->data.unroll * c->data.batch))) return SEC_FAILED;
    return initialise(t);
}

void sec_trainer_close(sec_trainer *t) {
    sec_net_close(&t->net);
    sec_optimizer_close(&t->optimizer);
    sec_device_close(&t->device);
    sec_dataset_close(&t->data);
    free(t->history);
    sec_pool_free(&t->pool);
}

static double sum(const double *x, int64_t count) {
    double total = 0;
    for (int64_t i = 0; i < count; i++) total += x[i];
    return total;
}

int sec_trainer_step(sec_trainer *t) {
    sec_net *net = &t->net;
    const int64_t N = net->steps * net->lanes;
    double norm;
    SEC_TRY(sec_grow((void *)&t->history, t->step, sizeof *t->history));
    sec_dataset_next(&t->data, &t->window);
    const double targets = fmax(sum(t->window.mask, N), 1);
    for (int64_t n = 0; n < N; n++) t->rows[n] = 1 / targets;
    SEC_TRY(sec_net_feed(net, &t->window));
    SEC_TRY(sec_graph_put(&net->graph, net->loss.grad, t->rows, N));
    SEC_TRY(sec_graph_forward(&net->graph));
    SEC_TRY(sec_graph_backward(&net->graph));
    SEC_TRY(sec_optimizer_clip(&t->optimizer, &norm));
    SEC_TRY(sec_graph_get(&net->graph, t->rows, net->loss.value, N));
    const double loss = sum(t->rows, N) / targets;
    if (!isfinite(loss) || !isfinite(norm))
        return SEC_STATUS(SEC_FOUND, "the %s is not finite at step %" PRId64 ", which was not applied",
                          isfinite(loss) ? "gradient" : "loss", t->step + 1);
    t->history[t->step++] = loss;
    SEC_TRY(sec_optimizer_update(&t->optimizer, t->step));
    return sec_net_carry(net);
}

double sec_trainer_loss(const sec_trainer *t) {
    const int64_t recent = SEC_MIN(t->step, SEC_MAX(1, SEC_MIN(t->step / 10, RECENT_STEPS)));
    return recent ? sum(t->history + t->step - recent, recent) / (double)recent : NAN;
}

static int score(sec_trainer *t, sec_net *net, sec_pool *pool, double *loss, double *accuracy) {
    const int64_t N = net->steps * net->lanes, V = t->model.classes;
    double *rows = SEC_NEW(pool, double, N), *logits = SEC_NEW(pool, double, N *V), targets = 0;
    sec_window window;
    SEC_TRY(sec_window_open(&window, net->steps, net->lanes, pool));
    *loss = *accuracy = 0;
    for (int64_t index = 0; index < t->data.valid_windows; index++) {
        sec_dataset_validation(&t->data, index, &window);
        SEC_TRY(sec_net_feed(net, &window));
        SEC_TRY(sec_graph_forward(&net->graph));
        SEC_TRY(sec_net_carry(net));
        SEC_TRY(sec_graph_get(&net->graph, rows, net->loss.value, N));
        SEC_TRY(sec_graph_get(&net->graph, logits, net->logits.value, N * V));
        *loss += sum(rows, N);
        targets += sum(window.mask, N);
        for (int64_t n = 0; n < N; n++) {
            int64_t guess = 0;
            for (int64_t v = 1; v < V; v++) guess = logits[n * V + v] > logits[n * V + guess] ? v : guess;
            *accuracy += window.mask[n] * (guess == window.targets[n]);
        }
    }
    *loss /= targets;
    *accuracy /= targets;
    return 0;
}

int sec_trainer_validate(sec_trainer *t, double *loss, double *accuracy) {
    sec_pool pool = {0};
    sec_net net;
    int status =
        sec_net_open(&net, &t->model, &t->device, t->optimizer.weights, t->data.valid_steps, t->data.valid_lanes);
    if (!status) status = score(t, &net, &pool, loss, accuracy);
    sec_net_close(&net);
    sec_pool_free(&pool);
    return status;
}
