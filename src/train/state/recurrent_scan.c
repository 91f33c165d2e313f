/* Scans a stage's final state with the op `scan`, whose result is finite only if all of its input is. */
#include "train/state/recurrent_scan.h"

#include <math.h>

int sec_recurrent_scan_open(sec_recurrent_scan *scan, const sec_net *net, int stage) {
    sec_graph *graph = &scan->graph;
    *graph = sec_graph_empty(net->plan.device[stage], net->model->dtype, net->plan.hooks);

    void *largest;
    SEC_TRY(sec_graph_alloc(graph, SEC_STATE_PARTS, &largest));
    SEC_TRY(sec_readback_open(&scan->largest, graph, largest, SEC_STATE_PARTS));

    const int64_t count = net->batch * net->model->hidden;
    for (int part = 0; part < SEC_STATE_PARTS; part++) {
        sec_port result = {.value = sec_graph_at(graph, largest, part)};
        SEC_TRY(sec_graph_add(graph, "scan", "scan", &count, &net->stage[stage].final_state[part], &result));
    }
    return 0;
}

void sec_recurrent_scan_close(sec_recurrent_scan *scan) {
    sec_graph_close(&scan->graph);
}

int sec_recurrent_scan_request(sec_recurrent_scan *scan) {
    if (!scan->graph.first) return 0;

    SEC_TRY(sec_graph_run(&scan->graph, SEC_FORWARD_PASS));
    return sec_readback_request(&scan->largest);
}

bool sec_recurrent_scan_is_finite(const sec_recurrent_scan *scan) {
    return isfinite(sec_readback_sum(&scan->largest));
}
