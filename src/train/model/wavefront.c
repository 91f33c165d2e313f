/* Only the LSTMs go span by span: each in one spanwise call if the devices can, and otherwise in a call for each span.
 * The embedding before them, and the head and the loss after them, take the whole window at once. */
#include "train/model/wavefront.h"

/* Returns the node of one of a stage's calls of the LSTM, or NULL if a stage below computes that layer. */
static sec_node *node_of(const sec_stage *stage, int call) {
    sec_node *node = stage->first_call;
    for (int k = 0; node && k < call; k++) node = node->next;
    return node;
}

static sec_node *head_of(sec_net *net) {
    const sec_stage *top = sec_net_top(net);
    return top->first_call ? node_of(top, net->lstm_calls) : top->graph.first;
}

static int run_span(const sec_net *net, sec_stage *stage, sec_pass pass, int span) {
    const sec_pass_piece piece = {.pass = pass, .kind = SEC_ONE_SPAN, .span = span};
    if (sec_net_is_spanwise(net)) return sec_graph_run_piece(&stage->graph, stage->first_call, piece);

    sec_node *node = node_of(stage, span);
    return node ? sec_graph_run_node(&stage->graph, node, pass) : 0;
}

/* Sends one span of an array [steps, batch, hidden] from one stage to another. Stages on one device share the array,
 * and nothing is then copied. */
static int send_span(const sec_net *net, int span, sec_graph *receiver, void *to, sec_graph *sender, void *from) {
    const sec_span time = sec_net_span(net, span);
    const int64_t per_step = net->batch * net->model->hidden;
    const int64_t first = time.first_step * per_step;
    return sec_graph_send(receiver, sec_graph_at(receiver, to, first), sender, sec_graph_at(sender, from, first),
                          time.steps * per_step);
}

static int forward_span(sec_net *net, int span) {
    for (int layer = 0; layer < net->model->layers; layer++) {
        sec_stage *stage = &net->stage[layer];
        if (layer > 0) {
            sec_stage *below = &net->stage[layer - 1];
            SEC_TRY(send_span(net, span, &stage->graph, stage->x.value, &below->graph, below->y.value));
        }

        SEC_TRY(run_span(net, stage, SEC_FORWARD_PASS, span));
    }
    return 0;
}

static int backward_span(sec_net *net, int span) {
    const int layers = net->model->layers;
    for (int layer = layers - 1; layer >= 0; layer--) {
        sec_stage *stage = &net->stage[layer];
        if (layer + 1 < layers) {
            sec_stage *above = &net->stage[layer + 1];
            SEC_TRY(send_span(net, span, &stage->graph, stage->y.grad, &above->graph, above->x.grad));
        }

        SEC_TRY(run_span(net, stage, SEC_BACKWARD_PASS, span));
    }

    /* With a call for each span, the last writes the weights' gradients, and the others add to them. That comes after
     * all layers, so that no other device waits for it. */
    if (span + 1 == net->plan.spans) return 0;
    for (int layer = 0; layer < layers; layer++) SEC_TRY(sec_accumulator_add(&net->stage[layer].further_gradient));
    return 0;
}

static int run_forward(sec_net *net) {
    sec_stage *lowest = &net->stage[0];
    SEC_TRY(sec_graph_run_range(&lowest->graph, lowest->graph.first, lowest->first_call, SEC_FORWARD_PASS));

    for (int span = 0; span < net->plan.spans; span++) SEC_TRY(forward_span(net, span));
    return sec_graph_run_range(&sec_net_top(net)->graph, head_of(net), NULL, SEC_FORWARD_PASS);
}

/* Nothing waits for these, so the upper devices compute them while the lower ones finish their spans. */
static int compute_parameter_gradients(sec_net *net) {
    const sec_pass_piece piece = {.pass = SEC_BACKWARD_PASS, .kind = SEC_PARAMETER_GRADIENTS};
    for (int layer = net->model->layers - 1; layer >= 0; layer--) {
        sec_stage *stage = &net->stage[layer];
        SEC_TRY(sec_graph_run_piece(&stage->graph, stage->first_call, piece));
    }
    return 0;
}

static int run_backward(sec_net *net) {
    sec_graph *top = &sec_net_top(net)->graph;
    SEC_TRY(sec_graph_run_range(top, top->last, head_of(net)->previous, SEC_BACKWARD_PASS));

    for (int span = net->plan.spans - 1; span >= 0; span--) SEC_TRY(backward_span(net, span));
    if (sec_net_is_spanwise(net)) SEC_TRY(compute_parameter_gradients(net));

    sec_stage *lowest = &net->stage[0];
    return sec_graph_run_range(&lowest->graph, lowest->first_call->previous, NULL, SEC_BACKWARD_PASS);
}

int sec_wavefront_run(sec_net *net, sec_pass pass) {
    return pass == SEC_FORWARD_PASS ? run_forward(net) : run_backward(net);
}
