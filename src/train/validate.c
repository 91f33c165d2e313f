/* Validation has a net of its own, for windows of its own size, on the weights of replica 0. In a feedforward model,
 * each batch norm is fixed at the statistics of training data, and folded into a copy of the linear map before it, so
 * that an example's score does not depend on the others in its batch. */
#include "train/validate.h"

#include "train/model/net_run.h"
#include "train/state/state.h"

#include <math.h>
#include <stdlib.h>

/* The statistics of a batch norm are taken over at least this many examples. */
enum { CALIBRATION_ROWS = 4096 };

/* The default `eps` of the op batch_norm, which training uses. */
static const double BATCH_NORM_EPS = 1e-5;

typedef struct {
    sec_trainer_state *state;
    sec_net net;
    sec_window window;
    sec_graph folded_weights[SEC_MAX_LAYERS]; /* by layer: a graph with no nodes, which owns the copy's memory */
    sec_pool pool;
} model_validator;

/* The statistics of each hidden unit before its batch norm. */
typedef struct {
    double *mean;     /* [hidden] */
    double *variance; /* [hidden] */
} unit_statistics;

/* Feeds the validator's window to its net, and runs the forward pass. */
static int run_window(model_validator *validator) {
    SEC_TRY(sec_net_feed(&validator->net, &validator->window, 0));
    return sec_net_run(&validator->net, SEC_FORWARD_PASS);
}

/* Measures a layer's statistics on the training data that comes next, by Welford's method. */
static int calibrate(model_validator *validator, int layer, unit_statistics *statistics) {
    sec_stage *stage = &validator->net.stage[layer];
    const int64_t hidden = validator->net.model->hidden;
    const int64_t rows = validator->net.rows;
    const int64_t windows = (CALIBRATION_ROWS + rows - 1) / rows;

    sec_pool *pool = &validator->pool;
    double *mean = SEC_NEW(pool, double, hidden);
    double *variance = SEC_NEW(pool, double, hidden);
    double *activations = SEC_NEW(pool, double, rows *hidden);
    int64_t *data_position = SEC_NEW(pool, int64_t, validator->state->data.states);
    if (pool->failed) return SEC_FAILED;
    *statistics = (unit_statistics){.mean = mean, .variance = variance};

    sec_dataset data = sec_fork_dataset(validator->state, data_position);
    for (int64_t w = 0; w < windows; w++) {
        sec_dataset_next(&data, &validator->window);
        SEC_TRY(run_window(validator));
        SEC_TRY(sec_graph_get(&stage->graph, activations, stage->norm.own_input.value, rows * hidden));

        for (int64_t n = 0; n < rows; n++) {
            const int64_t rows_so_far = w * rows + n + 1;
            for (int64_t j = 0; j < hidden; j++) {
                const double value = activations[n * hidden + j];
                const double deviation = value - mean[j];
                mean[j] += deviation / (double)rows_so_far;
                variance[j] += deviation * (value - mean[j]) / (double)(windows * rows);
            }
        }
    }
    return 0;
}

/* Fills in a layer's folded weights. The layers below it must have theirs already.
 *   norm_weight (W x - mean) / sqrt(variance + eps) + norm_bias = (scale W) x + (norm_bias - scale mean) */
static int fold_batch_norm(model_validator *validator, int layer) {
    const sec_model *model = validator->net.model;
    const int group_index = model->group_of[SEC_LAYER][layer];
    const sec_param_group *group = &model->group[group_index];
    sec_graph *graph = &validator->folded_weights[layer];
    void *on_device = validator->net.plan.weights[group_index].value;

    double *weights = SEC_NEW(&validator->pool, double, group->size);
    if (!weights) return SEC_FAILED;
    SEC_TRY(sec_get_group_weights(validator->state, group_index, weights));

    /* The statistics are those of W x alone, so the bias, which comes last in the group, stays zero for now. */
    unit_statistics statistics;
    SEC_TRY(sec_graph_put(graph, on_device, weights, group->param[SEC_NORM_BIAS].offset));
    SEC_TRY(calibrate(validator, layer, &statistics));

    const int64_t inputs = sec_layer_inputs(model, layer);
    double *matrix = weights + group->param[SEC_DENSE_WEIGHT].offset; /* [hidden, inputs] */
    const double *norm_weight = weights + group->param[SEC_NORM_WEIGHT].offset;
    double *norm_bias = weights + group->param[SEC_NORM_BIAS].offset;
    for (int64_t j = 0; j < model->hidden; j++) {
        const double scale = norm_weight[j] / sqrt(statistics.variance[j] + BATCH_NORM_EPS);
        for (int64_t i = 0; i < inputs; i++) matrix[j * inputs + i] *= scale;
        norm_bias[j] -= statistics.mean[j] * scale;
    }
    return sec_graph_put(graph, on_device, weights, group->size);
}

/* Allocates each layer's folded weights, and puts them in the plan in place of the trainer's own. */
static int allocate_folded_weights(model_validator *validator, sec_net_plan *plan) {
    const sec_model *model = &validator->state->model;

    for (int layer = 0; layer < model->layers; layer++) {
        const int group = model->group_of[SEC_LAYER][layer];
        sec_graph *graph = &validator->folded_weights[layer];
        *graph = sec_graph_empty(plan->device[layer], model->dtype, NULL);
        SEC_TRY(sec_graph_alloc(graph, model->group[group].size, &plan->weights[group].value));
    }
    return 0;
}

static int open_validator(model_validator *validator) {
    const sec_model *model = &validator->state->model;
    const sec_dataset *data = &validator->state->data;

    sec_net_plan plan = sec_plan_further_net(validator->state, data->valid_steps, data->valid_batch_rows);
    plan.is_norm_folded = model->form.is_feedforward;
    if (plan.is_norm_folded) SEC_TRY(allocate_folded_weights(validator, &plan));

    SEC_TRY(sec_net_open(&validator->net, model, &plan));
    SEC_TRY(
        sec_window_open(&validator->window, &model->form, data->valid_steps, data->valid_batch_rows, &validator->pool));

    if (plan.is_norm_folded)
        for (int layer = 0; layer < model->layers; layer++) SEC_TRY(fold_batch_norm(validator, layer));
    return 0;
}

static void close_validator(model_validator *validator) {
    sec_net_close(&validator->net);
    for (int layer = 0; layer < SEC_MAX_LAYERS; layer++) sec_graph_close(&validator->folded_weights[layer]);
    sec_pool_free(&validator->pool);
}

/* Returns whether one row's logits give its target: the right class, or the right value of every bit. */
static bool is_guessed(const sec_data_form *form, const double *logits, const double *target) {
    if (form->is_binary) {
        for (int64_t bit = 0; bit < form->classes; bit++)
            if ((logits[bit] > 0) != (target[bit] > 0.5)) return false;
        return true;
    }

    int64_t likeliest = 0;
    for (int64_t k = 1; k < form->classes; k++)
        if (logits[k] > logits[likeliest]) likeliest = k;
    return (double)likeliest == *target;
}

static int score(model_validator *validator, sec_validation_progress progress, sec_validation *validation) {
    const sec_dataset *data = &validator->state->data;
    const sec_data_form *form = &validator->state->model.form;
    const sec_window *window = &validator->window;
    sec_stage *top = sec_net_top(&validator->net);
    const int64_t rows = validator->net.rows;

    double *losses = SEC_NEW(&validator->pool, double, rows);
    double *logits = SEC_NEW(&validator->pool, double, rows * form->classes);
    if (!losses || !logits) return SEC_FAILED;

    double summed_loss = 0;
    double targets = 0;
    double guessed = 0;
    for (int64_t w = 0; w < data->valid_windows; w++) {
        sec_dataset_validation(data, w, &validator->window);
        SEC_TRY(run_window(validator));
        SEC_TRY(sec_net_carry_state(&validator->net));
        SEC_TRY(sec_graph_get(&top->graph, losses, top->head.loss.value, rows));
        SEC_TRY(sec_graph_get(&top->graph, logits, top->head.logits.value, rows * form->classes));

        for (int64_t n = 0; n < rows; n++) {
            const double *target = window->targets + n * sec_target_width(form);
            summed_loss += losses[n];
            targets += window->mask[n];
            if (is_guessed(form, logits + n * form->classes, target)) guessed += window->mask[n];
        }
        progress((double)(w + 1) / (double)data->valid_windows);
    }

    *validation = (sec_validation){.loss = summed_loss / targets, .accuracy = guessed / targets};
    return 0;
}

int sec_trainer_validate(sec_trainer *trainer, sec_validation_progress progress, sec_validation *validation) {
    SEC_TRY(sec_trainer_synchronize(trainer));

    model_validator *validator = calloc(1, sizeof *validator);
    if (!validator) return SEC_FAIL("out of memory");
    validator->state = sec_trainer_state_of(trainer);

    int status = open_validator(validator);
    if (!status) status = score(validator, progress, validation);

    close_validator(validator);
    free(validator);
    return status;
}
