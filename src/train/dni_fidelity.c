/* The full gradient comes from running the windows that follow, at the present weights, and backpropagating from the
 * last of them. Only the layers' parameters are compared, since the head's gradient is exact anyway. */
#include "train/dni_fidelity.h"

#include "train/model/net_run.h"
#include "train/state/shards.h"
#include "train/step/shared.h"
#include "train/step/step.h"

#include <math.h>

/* The full gradient takes in the loss of at least this many time steps after the window. */
enum { HORIZON = 64 };

typedef struct sec_fidelity_probe {
    sec_net net; /* for the whole batch. It writes to the gradients of replica 0, which the step then overwrites */
    double loss_weight;

    int64_t windows;
    sec_window *window;     /* the step's own, and then those that follow */
    int64_t *data_position; /* of the fork of the dataset that serves those */

    /* A recurrent state is [layers, SEC_STATE_PARTS, batch, hidden]. A feedforward model has none. */
    int recurrent_layers;
    int64_t part_size;      /* batch * hidden */
    int64_t state_size;     /* of one state */
    double *initial_states; /* the state before each window */
    double *state_gradient; /* the gradient of one state, on its way back through the windows */

    /* Gradients of the parameters of all layers, one layer after another. */
    int64_t gradient_size;
    double *full;
    double *truncated;
    double *used;

    sec_pool pool;
} fidelity_probe;

/* The arrays at which a net meets the windows before and after it. */
typedef enum { INITIAL_STATE, FINAL_STATE, INITIAL_STATE_GRADIENT, FINAL_STATE_GRADIENT } boundary;

static int open_probe(fidelity_probe *probe, sec_trainer_state *state) {
    const sec_model *model = &state->model;
    const int64_t unroll = state->config.data.unroll;
    const int64_t batch = state->config.data.batch;
    const bool is_recurrent = !model->form.is_feedforward;

    probe->loss_weight = state->current.loss_weight;
    probe->windows = is_recurrent ? 1 + (HORIZON + unroll - 1) / unroll : 1;
    probe->recurrent_layers = is_recurrent ? model->layers : 0;
    probe->part_size = batch * model->hidden;
    probe->state_size = probe->part_size * SEC_STATE_PARTS * probe->recurrent_layers;
    for (int layer = 0; layer < model->layers; layer++)
        probe->gradient_size += sec_replica_layer_optimizer(&state->replica[0], layer)->size;

    sec_pool *pool = &probe->pool;
    probe->window = SEC_NEW(pool, sec_window, probe->windows);
    probe->data_position = SEC_NEW(pool, int64_t, state->data.states);
    probe->initial_states = SEC_NEW(pool, double, probe->windows * probe->state_size);
    probe->state_gradient = SEC_NEW(pool, double, probe->state_size);
    probe->full = SEC_NEW(pool, double, probe->gradient_size);
    probe->truncated = SEC_NEW(pool, double, probe->gradient_size);
    probe->used = SEC_NEW(pool, double, probe->gradient_size);
    if (pool->failed) return SEC_FAILED;

    /* This shares its arrays with the trainer's window, and so always has the current data. */
    probe->window[0] = state->current.window;
    for (int64_t w = 1; w < probe->windows; w++)
        SEC_TRY(sec_window_open(&probe->window[w], &model->form, unroll, batch, pool));

    const sec_net_plan plan = sec_plan_further_net(state, unroll, batch);
    return sec_net_open(&probe->net, model, &plan);
}

void sec_fidelity_meter_close(sec_fidelity_meter *meter) {
    if (!meter->probe) return;
    sec_net_close(&meter->probe->net);
    sec_pool_free(&meter->probe->pool);
}

static double *state_before(const fidelity_probe *probe, int64_t window) {
    return probe->initial_states + window * probe->state_size;
}

/* Returns where a layer's h or c starts in a recurrent state. */
static int64_t part_offset(const fidelity_probe *probe, int layer, int part) {
    return (layer * SEC_STATE_PARTS + part) * probe->part_size;
}

static void *boundary_array(const sec_stage *stage, boundary which, int part) {
    switch (which) {
    case INITIAL_STATE: return stage->initial_state[part].value;
    case FINAL_STATE: return stage->final_state[part].value;
    case INITIAL_STATE_GRADIENT: return stage->initial_state[part].grad;
    case FINAL_STATE_GRADIENT: return stage->final_state[part].grad;
    }
    return NULL;
}

static int set_boundary(fidelity_probe *probe, boundary which, const double *values) {
    for (int layer = 0; layer < probe->recurrent_layers; layer++)
        for (int part = 0; part < SEC_STATE_PARTS; part++) {
            sec_stage *stage = &probe->net.stage[layer];
            const double *from = values + part_offset(probe, layer, part);
            SEC_TRY(sec_graph_put(&stage->graph, boundary_array(stage, which, part), from, probe->part_size));
        }
    return 0;
}

static int get_boundary(fidelity_probe *probe, boundary which, double *values) {
    for (int layer = 0; layer < probe->recurrent_layers; layer++)
        for (int part = 0; part < SEC_STATE_PARTS; part++) {
            sec_stage *stage = &probe->net.stage[layer];
            double *to = values + part_offset(probe, layer, part);
            SEC_TRY(sec_graph_get(&stage->graph, to, boundary_array(stage, which, part), probe->part_size));
        }
    return 0;
}

static int run_forward(fidelity_probe *probe, int64_t window) {
    SEC_TRY(set_boundary(probe, INITIAL_STATE, state_before(probe, window)));
    SEC_TRY(sec_net_feed(&probe->net, &probe->window[window], probe->loss_weight));
    return sec_net_run(&probe->net, SEC_FORWARD_PASS);
}

/* Reads the windows that follow the step's own, and computes the state before each. */
static int look_ahead(fidelity_probe *probe, sec_trainer_state *state) {
    double *now = state_before(probe, 0);
    for (int layer = 0; layer < probe->recurrent_layers; layer++) {
        SEC_TRY(sec_shards_gather(state, layer, SEC_INITIAL_H, now + part_offset(probe, layer, SEC_STATE_H)));
        SEC_TRY(sec_shards_gather(state, layer, SEC_INITIAL_C, now + part_offset(probe, layer, SEC_STATE_C)));
    }

    sec_dataset data = sec_fork_dataset(state, probe->data_position);
    for (int64_t w = 1; w < probe->windows; w++) {
        sec_dataset_next(&data, &probe->window[w]);
        SEC_TRY(run_forward(probe, w - 1));
        SEC_TRY(get_boundary(probe, FINAL_STATE, state_before(probe, w)));
    }
    return 0;
}

/* Takes `state_gradient` from the end of a window to its start. The net has room for only one window's activations, so
 * the forward pass is run again. */
static int run_backward(fidelity_probe *probe, int64_t window) {
    SEC_TRY(run_forward(probe, window));
    SEC_TRY(set_boundary(probe, FINAL_STATE_GRADIENT, probe->state_gradient));
    SEC_TRY(sec_net_run(&probe->net, SEC_BACKWARD_PASS));
    SEC_TRY(get_boundary(probe, INITIAL_STATE_GRADIENT, probe->state_gradient));

    /* Nothing flows back past the start of a sequence. */
    for (int64_t i = 0; i < probe->state_size; i++) {
        const int64_t batch_row = i / probe->net.model->hidden % probe->net.batch;
        probe->state_gradient[i] *= probe->window[window].starts_sequence[batch_row] ? 0 : 1;
    }
    return 0;
}

/* Copies the gradients of all layers' parameters to the host. */
static int get_layer_gradients(sec_replica *replica, double *gradient) {
    for (int layer = 0; layer < replica->model->layers; layer++) {
        sec_optimizer *optimizer = sec_replica_layer_optimizer(replica, layer);
        SEC_TRY(sec_graph_get(&optimizer->graph, gradient, optimizer->weights.grad, optimizer->size));
        gradient += optimizer->size;
    }
    return 0;
}

/* Gives the gradient of the loss in the first `windows` windows, with respect to the weights as window 0 uses them. */
static int backpropagate(fidelity_probe *probe, sec_replica *replica, int64_t windows, double *gradient) {
    memset(probe->state_gradient, 0, (size_t)probe->state_size * sizeof *probe->state_gradient);
    for (int64_t w = windows - 1; w >= 0; w--) SEC_TRY(run_backward(probe, w));
    return get_layer_gradients(replica, gradient);
}

int sec_fidelity_before_step(sec_fidelity_meter *meter, sec_trainer_state *state) {
    SEC_TRY(sec_step_synchronize(state));
    if (!meter->probe) {
        meter->probe = SEC_NEW(&state->pool, fidelity_probe, 1);
        if (!meter->probe) return SEC_FAILED;
        SEC_TRY(open_probe(meter->probe, state));
    }

    fidelity_probe *probe = meter->probe;
    SEC_TRY(look_ahead(probe, state));
    SEC_TRY(backpropagate(probe, &state->replica[0], probe->windows, probe->full));
    return backpropagate(probe, &state->replica[0], 1, probe->truncated);
}

/* Undoes the step's clipping, by scaling each layer's gradient back to the norm that was measured before it. A layer
 * that skipped the step gets zeros. */
static void undo_clipping(sec_trainer_state *state, double *gradient) {
    for (int layer = 0; layer < state->model.layers; layer++) {
        const sec_optimizer *optimizer = sec_replica_layer_optimizer(&state->replica[0], layer);

        double squares = 0;
        for (int64_t i = 0; i < optimizer->size; i++) squares += gradient[i] * gradient[i];

        const bool was_used = squares != 0 && sec_stage_learns(state, layer, state->counts.step - 1);
        const double factor = was_used ? sec_readback_sum(&optimizer->norm) / sqrt(squares) : 0;
        for (int64_t i = 0; i < optimizer->size; i++) gradient[i] *= factor;
        gradient += optimizer->size;
    }
}

static bool is_all_zero(const double *values, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        if (values[i] != 0) return false;
    return true;
}

static void add_similarity(sec_gradient_similarity *sum, const double *gradient, const double *full, int64_t count) {
    double dot_product = 0;
    double squares = 0;
    double full_squares = 0;
    double same_signs = 0;
    double nonzeros = 0;
    for (int64_t i = 0; i < count; i++) {
        dot_product += gradient[i] * full[i];
        squares += gradient[i] * gradient[i];
        full_squares += full[i] * full[i];
        if (gradient[i] * full[i] > 0) same_signs++;
        if (full[i] != 0) nonzeros++;
    }

    if (squares != 0) sum->cosine += dot_product / sqrt(squares * full_squares);
    sum->norm_ratio += sqrt(squares / full_squares);
    sum->sign_agreement += same_signs / nonzeros;
}

int sec_fidelity_after_step(sec_fidelity_meter *meter, sec_trainer_state *state) {
    fidelity_probe *probe = meter->probe;
    SEC_TRY(sec_step_synchronize(state));
    SEC_TRY(get_layer_gradients(&state->replica[0], probe->used));
    undo_clipping(state, probe->used);

    /* With no target within the horizon, there is nothing to compare with. */
    if (is_all_zero(probe->full, probe->gradient_size)) return 0;

    add_similarity(&meter->sums.used, probe->used, probe->full, probe->gradient_size);
    add_similarity(&meter->sums.truncated, probe->truncated, probe->full, probe->gradient_size);
    meter->sums.probes++;
    return 0;
}

static sec_gradient_similarity mean_between(sec_gradient_similarity sum, sec_gradient_similarity earlier_sum,
                                            int64_t probes) {
    return (sec_gradient_similarity){
        .cosine = (sum.cosine - earlier_sum.cosine) / (double)probes,
        .norm_ratio = (sum.norm_ratio - earlier_sum.norm_ratio) / (double)probes,
        .sign_agreement = (sum.sign_agreement - earlier_sum.sign_agreement) / (double)probes,
    };
}

sec_fidelity sec_fidelity_means(const sec_fidelity *sums, const sec_fidelity *earlier_sums) {
    const int64_t probes = sums->probes - earlier_sums->probes;
    if (probes == 0) return (sec_fidelity){0};

    return (sec_fidelity){
        .probes = probes,
        .used = mean_between(sums->used, earlier_sums->used, probes),
        .truncated = mean_between(sums->truncated, earlier_sums->truncated, probes),
    };
}
