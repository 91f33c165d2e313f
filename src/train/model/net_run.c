/* Feeding a net a window, and running its passes. */
#include "train/model/net_run.h"

#include <math.h>

/* Fills an upload, if it is open, with the net's shard of a window's array of [steps, shard.total, width]. */
static void take_shard(const sec_net *net, sec_upload *upload, const double *array, int64_t steps) {
    if (!upload->count) return;

    const sec_shard shard = net->plan.shard;
    const int64_t width = upload->count / steps / net->batch;
    for (int64_t t = 0; t < steps; t++) {
        const double *from = array + (t * shard.total + shard.first) * width;
        double *to = upload->values + t * shard.count * width;
        memcpy(to, from, (size_t)(shard.count * width) * sizeof *to);
    }
}

/* Fills an upload, if it is open, with how many steps of each call of the LSTM each of the shard's sequences has. */
static void take_lengths(const sec_net *net, sec_upload *upload, const double *lengths) {
    if (!upload->count) return;

    const sec_shard shard = net->plan.shard;
    for (int call = 0; call < net->lstm_calls; call++) {
        const sec_span time = sec_net_call_span(net, call);
        for (int64_t row = 0; row < shard.count; row++) {
            const double remaining = lengths[shard.first + row] - (double)time.first_step;
            upload->values[call * net->batch + row] = fmin(fmax(remaining, 0), (double)time.steps);
        }
    }
}

static bool has_state(const sec_net *net) {
    return !net->model->form.is_feedforward;
}

/* Zeroes the initial state of the batch rows in which a sequence starts. */
static int clear_fresh_rows(const sec_net *net, const sec_stage *stage, const sec_window *window) {
    const sec_graph *graph = &stage->graph;
    const sec_shard shard = net->plan.shard;
    const int64_t hidden = net->model->hidden;
    for (int64_t row = 0; row < shard.count; row++) {
        if (!window->starts_sequence[shard.first + row]) continue;

        for (int part = 0; part < SEC_STATE_PARTS; part++) {
            void *state = sec_graph_at(graph, stage->initial_state[part].value, row * hidden);
            SEC_TRY(sec_device_clear(sec_graph_device(graph), state, sec_graph_bytes(graph, hidden)));
        }
    }
    return 0;
}

int sec_stage_feed(sec_net *net, int stage, const sec_window *window, double loss_weight) {
    sec_stage *fed = &net->stage[stage];
    take_shard(net, &fed->inputs, window->inputs, window->steps);
    take_shard(net, &fed->head.targets, window->targets, window->steps);
    take_shard(net, &fed->head.mask, window->mask, window->steps);
    take_lengths(net, &fed->lengths, window->lengths);
    for (int64_t row = 0; row < fed->head.loss_weights.count; row++) fed->head.loss_weights.values[row] = loss_weight;

    if (has_state(net)) SEC_TRY(clear_fresh_rows(net, fed, window));

    sec_upload *const uploads[] = {&fed->inputs, &fed->head.targets, &fed->head.mask, &fed->lengths,
                                   &fed->head.loss_weights};
    return sec_uploads_send(&fed->graph, uploads, SEC_COUNT(uploads));
}

int sec_stage_receive(sec_net *net, int stage, sec_pass pass) {
    sec_stage *receiver = &net->stage[stage];
    const int64_t count = net->rows * net->model->hidden;

    if (pass == SEC_FORWARD_PASS) {
        if (stage == 0) return 0;
        sec_stage *below = &net->stage[stage - 1];
        return sec_graph_copy_from(&receiver->graph, receiver->x.value, &below->graph, below->y.value, count);
    }

    const bool has_own_head = receiver->head.loss.value != NULL;
    if (has_own_head) return 0;
    sec_stage *above = &net->stage[stage + 1];
    return sec_graph_copy_from(&receiver->graph, receiver->y.grad, &above->graph, above->x.grad, count);
}

int sec_stage_run(sec_net *net, int stage, sec_pass pass) {
    return sec_graph_run(&net->stage[stage].graph, pass);
}

/* Copies the shard's own rows to their place in an array for the whole batch, and zeroes the other rows there. */
static int insert_own_rows(const sec_net *net, const sec_graph *graph, void *all, const void *own) {
    const sec_shard shard = net->plan.shard;
    const int64_t hidden = net->model->hidden;
    SEC_TRY(sec_device_clear(sec_graph_device(graph), all, sec_graph_bytes(graph, shard.total * hidden)));

    void *place = sec_graph_at(graph, all, shard.first * hidden);
    return sec_device_copy(sec_graph_device(graph), place, own, sec_graph_bytes(graph, shard.count * hidden));
}

/* Copies the shard's own rows out of an array for the whole batch. */
static int extract_own_rows(const sec_net *net, const sec_graph *graph, void *own, void *all) {
    const sec_shard shard = net->plan.shard;
    const int64_t hidden = net->model->hidden;
    const void *place = sec_graph_at(graph, all, shard.first * hidden);
    return sec_device_copy(sec_graph_device(graph), own, place, sec_graph_bytes(graph, shard.count * hidden));
}

/* Runs up to a shared batch norm. The sum of `norm.all_input.value` over the shards is then its input. */
static int begin_forward(const sec_net *net, sec_graph *graph, const sec_stage_norm *norm) {
    SEC_TRY(sec_graph_run_range(graph, graph->first, norm->shared_node, SEC_FORWARD_PASS));
    return insert_own_rows(net, graph, norm->all_input.value, norm->own_input.value);
}

static int end_forward(const sec_net *net, sec_graph *graph, const sec_stage_norm *norm) {
    SEC_TRY(sec_graph_run_node(graph, norm->shared_node, SEC_FORWARD_PASS));
    SEC_TRY(extract_own_rows(net, graph, norm->own_output.value, norm->all_output.value));
    return sec_graph_run_range(graph, norm->shared_node->next, NULL, SEC_FORWARD_PASS);
}

/* Runs back through a shared batch norm. Backward is linear in its upstream gradient, so each shard sends its own part
 * of that through the whole batch norm, and the sum of `norm.all_input.grad` over the shards is the gradient. */
static int begin_backward(const sec_net *net, sec_graph *graph, const sec_stage_norm *norm) {
    SEC_TRY(sec_graph_run_range(graph, graph->last, norm->shared_node, SEC_BACKWARD_PASS));
    SEC_TRY(insert_own_rows(net, graph, norm->all_output.grad, norm->own_output.grad));
    return sec_graph_run_node(graph, norm->shared_node, SEC_BACKWARD_PASS);
}

static int end_backward(const sec_net *net, sec_graph *graph, const sec_stage_norm *norm) {
    SEC_TRY(extract_own_rows(net, graph, norm->own_input.grad, norm->all_input.grad));
    return sec_graph_run_range(graph, norm->shared_node->previous, NULL, SEC_BACKWARD_PASS);
}

int sec_stage_begin_pass(sec_net *net, int stage, sec_pass pass, void **shared) {
    sec_graph *graph = &net->stage[stage].graph;
    const sec_stage_norm *norm = &net->stage[stage].norm;
    if (!norm->shared_node) {
        *shared = NULL;
        return sec_stage_run(net, stage, pass);
    }

    if (pass == SEC_FORWARD_PASS) {
        *shared = norm->all_input.value;
        return begin_forward(net, graph, norm);
    }
    *shared = norm->all_input.grad;
    return begin_backward(net, graph, norm);
}

int sec_stage_end_pass(sec_net *net, int stage, sec_pass pass) {
    sec_graph *graph = &net->stage[stage].graph;
    const sec_stage_norm *norm = &net->stage[stage].norm;
    if (!norm->shared_node) return 0;
    return pass == SEC_FORWARD_PASS ? end_forward(net, graph, norm) : end_backward(net, graph, norm);
}

int sec_stage_carry_state(sec_net *net, int stage) {
    if (!has_state(net)) return 0;

    sec_stage *carrier = &net->stage[stage];
    for (int part = 0; part < SEC_STATE_PARTS; part++)
        SEC_TRY(sec_graph_copy_from(&carrier->graph, carrier->initial_state[part].value, &carrier->graph,
                                    carrier->final_state[part].value, net->batch * net->model->hidden));
    return 0;
}

int sec_net_feed(sec_net *net, const sec_window *window, double loss_weight) {
    SEC_TRY(sec_net_synchronize(net));
    for (int stage = 0; stage < net->model->layers; stage++) SEC_TRY(sec_stage_feed(net, stage, window, loss_weight));
    return 0;
}

int sec_net_run(sec_net *net, sec_pass pass) {
    const int stages = net->model->layers;
    for (int k = 0; k < stages; k++) {
        const int stage = pass == SEC_BACKWARD_PASS ? stages - 1 - k : k;
        SEC_TRY(sec_stage_receive(net, stage, pass));
        SEC_TRY(sec_stage_run(net, stage, pass));
    }
    return 0;
}

int sec_net_carry_state(sec_net *net) {
    for (int stage = 0; stage < net->model->layers; stage++) SEC_TRY(sec_stage_carry_state(net, stage));
    return 0;
}
