/* Adds with the op add_rows, which every back end can run in place. */
#include "train/graph/accumulator.h"

#include "train/graph/transfer.h"

int sec_accumulator_open(sec_accumulator *accumulator, const sec_graph *beside, void *sum, int64_t count,
                         double factor) {
    *accumulator = (sec_accumulator){
        .graph = sec_graph_empty(sec_graph_device(beside), beside->dtype, NULL),
        .count = count,
        .factor = factor,
    };
    sec_graph *graph = &accumulator->graph;

    void *gain;
    SEC_TRY(sec_graph_alloc(graph, count, &accumulator->term));
    SEC_TRY(sec_graph_alloc_ramp(graph, 1, graph->dtype, factor, 0, &gain));

    const int64_t dims[] = {1, count};
    const sec_port in[] = {{.value = sum}, {.value = accumulator->term}, {.value = gain}};
    sec_port out = {.value = sum};
    return sec_graph_add(graph, "sum", "add_rows", dims, in, &out);
}

int sec_accumulator_add(sec_accumulator *accumulator) {
    return sec_graph_run(&accumulator->graph, SEC_FORWARD_PASS);
}

bool sec_accumulator_holds(const sec_accumulator *accumulator, const void *address) {
    const uintptr_t start = (uintptr_t)accumulator->term;
    const uintptr_t wanted = (uintptr_t)address;
    return start && wanted >= start && wanted < start + sec_graph_bytes(&accumulator->graph, accumulator->count);
}

void sec_accumulator_close(sec_accumulator *accumulator) {
    sec_graph_close(&accumulator->graph);
}
