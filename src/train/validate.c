/* Scoring a model on its validation data. */
#include "train/trainer.h"

#include <math.h>

enum { CALIBRATION_ROWS = 4096 };
static const double NORM_EPS = 1e-5;

typedef struct {
    sec_trainer *trainer;
    sec_net net;
    sec_window window;
    sec_graph copies[SEC_MAX_LAYERS];
    double *values; /* scratch */
    sec_pool pool;
} scorer;

/* The mean and the variance of each unit before its batch norm, on the training data that comes next. */
static int calibrate(scorer *s, int l, double *mean, double *variance) {
    sec_dataset data = s->trainer->data;
    sec_stage *stage = &s->net.stage[l];
    const int64_t H = s->net.model->hidden, windows = (CALIBRATION_ROWS - 1) / s->net.rows + 1;
    if (!(data.state = SEC_NEW(&s->pool, int64_t, data.states))) return SEC_FAILED;
    memcpy(data.state, s->trainer->data.state, (size_t)data.states * sizeof *data.state);
    for (int64_t index = 0, seen = 0; index < windows; index++) {
        sec_dataset_next(&data, &s->window);
        SEC_TRY(sec_net_feed(&s->net, &s->window, 0));
        SEC_TRY(sec_net_run(&s->net, false));
        SEC_TRY(sec_graph_get(&stage->graph, s->values, stage->norm.own_input.value, s->net.rows * H));
        for (int64_t i = 0; i < s->net.rows * H; i++) {
            const double gap = s->values[i] - mean[i % H];
            seen += i % H == 0;
            mean[i % H] += gap / (double)seen;
            variance[i % H] += gap * (s->values[i] - mean[i % H]) / (double)(windows * s->net.rows);
        }
    }
    return 0;
}

/* Fixes a layer's batch norm at those statistics, and folds it into a copy of the linear map. */
static int fold(scorer *s, int l) {
    const int b = s->net.model->group_of[SEC_LAYER][l];
    const sec_param_group *block = &s->net.model->group[b];
    const int64_t H = s->net.model->hidden, inputs = sec_layer_inputs(s->net.model, l);
    double *weights = SEC_NEW(&s->pool, double, block->size), *mean = SEC_NEW(&s->pool, double, 2 * H),
           *variance = mean + H;
    if (!weights || !mean) return SEC_FAILED;
    SEC_TRY(sec_graph_get(&s->copies[l], weights, s->trainer->replica->optimizer[b].stored_weights, block->size));
    SEC_TRY(sec_graph_put(&s->copies[l], s->net.plan.weights[b].value, weights, block->param[2].offset));
    SEC_TRY(calibrate(s, l, mean, variance));
    for (int64_t j = 0; j < H; j++) {
        const double scale = weights[block->param[1].offset + j] / sqrt(variance[j] + NORM_EPS);
        for (int64_t i = 0; i < inputs; i++) weights[j * inputs + i] *= scale;
        weights[block->param[2].offset + j] -= mean[j] * scale;
    }
    return sec_graph_put(&s->copies[l], s->net.plan.weights[b].value, weights, block->size);
}

static int open_scorer(scorer *s) {
    const sec_trainer *t = s->trainer;
    sec_net_plan plan = sec_trainer_plan(t, t->data.valid_steps, t->data.valid_lanes);
    plan.is_norm_folded = t->model.form.is_flat;
    for (int l = 0; plan.is_norm_folded && l < t->model.layers; l++) {
        const int b = t->model.group_of[SEC_LAYER][l];
        s->copies[l] = sec_graph_empty(plan.device[l], t->model.dtype, plan.hooks);
        SEC_TRY(sec_graph_alloc(&s->copies[l], t->model.group[b].size, &plan.weights[b].value));
    }
    SEC_TRY(sec_net_open(&s->net, &t->model, &plan));
    s->values = SEC_NEW(&s->pool, double, s->net.rows *SEC_MAX(t->model.form.classes, t->model.hidden));
    SEC_TRY(sec_window_open(&s->window, &t->model.form, plan.steps, plan.shard.total, &s->pool));
    for (int l = 0; plan.is_norm_folded && l < t->model.layers; l++) SEC_TRY(fold(s, l));
    return 0;
}

static bool is_right(const sec_data_form *form, const double *logits, const double *target) {
    int64_t guess = 0, wrong = 0;
    for (int64_t k = 0; k < form->classes; k++) {
        if (logits[k] > logits[guess]) guess = k;
        if (form->is_binary) wrong += (logits[k] > 0) != (target[k] > 0.5);
    }
    return form->is_binary ? !wrong : (double)guess == *target;
}

static int score(scorer *s, double *loss, double *accuracy) {
    const sec_data_form *form = &s->trainer->model.form;
    double targets = *loss = *accuracy = 0;
    SEC_TRY(open_scorer(s));
    sec_stage *top = sec_net_top(&s->net);
    for (int64_t index = 0; index < s->trainer->data.valid_windows; index++) {
        sec_dataset_validation(&s->trainer->data, index, &s->window);
        SEC_TRY(sec_net_feed(&s->net, &s->window, 0));
        SEC_TRY(sec_net_run(&s->net, false));
        SEC_TRY(sec_net_carry_state(&s->net));
        SEC_TRY(sec_graph_get(&top->graph, s->values, top->loss.value, s->net.rows));
        for (int64_t n = 0; n < s->net.rows; n++) *loss += s->values[n], targets += s->window.mask[n];
        SEC_TRY(sec_graph_get(&top->graph, s->values, top->logits.value, s->net.rows * form->classes));
        for (int64_t n = 0; n < s->net.rows; n++)
            *accuracy += s->window.mask[n] *
                         is_right(form, s->values + n * form->classes, s->window.targets + n * sec_target_width(form));
    }
    *loss /= targets;
    *accuracy /= targets;
    return 0;
}

int sec_trainer_validate(sec_trainer *t, double *loss, double *accuracy) {
    SEC_TRY(sec_trainer_settle(t));
    sec_pool pool = {0};
    scorer *s = SEC_NEW(&pool, scorer, 1);
    if (!s) return SEC_FAILED;
    s->trainer = t;
    const int status = score(s, loss, accuracy);
    sec_net_close(&s->net);
    for (int l = 0; l < SEC_MAX_LAYERS; l++) sec_graph_close(&s->copies[l]);
    sec_pool_free(&s->pool);
    sec_pool_free(&pool);
    return status;
}
