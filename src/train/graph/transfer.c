/* Data on its way into a graph, out of it, and between graphs. */
#include "train/graph/graph.h"

enum { STAGED = 2048 };

int sec_graph_put(sec_graph *graph, void *to, const double *values, int64_t count) {
    long double staged[STAGED];
    for (int64_t first = 0; first < count; first += STAGED) {
        const int64_t length = SEC_MIN(STAGED, count - first);
        sec_from_double(staged, graph->dtype, values + first, length);
        SEC_TRY(sec_device_fetch(graph->memory.device, sec_graph_at(graph, to, first), staged,
                                 sec_graph_bytes(graph, length)));
    }
    return 0;
}

int sec_graph_read(sec_graph *graph, const secant_tensor *tensor, double *values) {
    const int64_t count = secant_count(tensor), item = sec_dtype(tensor->dtype)->size;
    long double staged[STAGED];
    for (int64_t first = 0; first < count; first += STAGED) {
        const int64_t length = SEC_MIN(STAGED, count - first);
        SEC_TRY(sec_device_fetch(graph->memory.device, staged, (char *)tensor->data + first * item,
                                 (size_t)(length * item)));
        sec_to_double(values + first, staged, tensor->dtype, length);
    }
    return 0;
}

int sec_graph_get(sec_graph *graph, double *values, const void *from, int64_t count) {
    const secant_tensor tensor = sec_tensor((void *)from, graph->dtype, 1, &count);
    return sec_graph_read(graph, &tensor, values);
}

int sec_inlet_open(sec_inlet *inlet, sec_graph *graph, int64_t count, secant_dtype dtype) {
    *inlet = (sec_inlet){.count = count, .dtype = dtype ? dtype : graph->dtype};
    SEC_TRY(sec_graph_alloc(graph, count, dtype, &inlet->port.value));
    inlet->values = SEC_NEW(&graph->pool, double, count);
    if (!inlet->values) return SEC_FAILED;
    return sec_memory_stage(&graph->memory, (size_t)(count * sec_dtype(inlet->dtype)->size), &inlet->staged);
}

int sec_inlets_send(sec_graph *graph, sec_inlet *const *inlets, int count) {
    sec_device *device = graph->memory.device;
    SEC_TRY(sec_device_order(device, device->stream, device->transfer));
    for (int k = 0; k < count; k++) {
        const sec_inlet *inlet = inlets[k];
        if (!inlet->count) continue;
        sec_from_double(inlet->staged, inlet->dtype, inlet->values, inlet->count);
        SEC_TRY(device->backend->runtime->copy(device->transfer, inlet->port.value, inlet->staged,
                                               (size_t)(inlet->count * sec_dtype(inlet->dtype)->size)));
    }
    return sec_device_order(device, device->transfer, device->stream);
}

int sec_graph_ramp(sec_graph *graph, int64_t count, secant_dtype dtype, double first, double step, void **data) {
    sec_inlet inlet;
    SEC_TRY(sec_inlet_open(&inlet, graph, count, dtype));
    for (int64_t i = 0; i < count; i++) inlet.values[i] = first + (double)i * step;
    *data = inlet.port.value;
    return sec_inlets_send(graph, (sec_inlet *[]){&inlet}, 1);
}

int sec_outlet_open(sec_outlet *outlet, sec_graph *graph, const void *from, int64_t count) {
    *outlet = (sec_outlet){graph, from, NULL, count};
    return sec_memory_stage(&graph->memory, sec_graph_bytes(graph, count), &outlet->staged);
}

int sec_outlet_request(const sec_outlet *outlet) {
    return sec_device_copy(outlet->graph->memory.device, outlet->staged, outlet->from,
                           sec_graph_bytes(outlet->graph, outlet->count));
}

double sec_outlet_sum(const sec_outlet *outlet) {
    double values[STAGED], sum = 0;
    for (int64_t first = 0; first < outlet->count; first += STAGED) {
        const int64_t length = SEC_MIN(STAGED, outlet->count - first);
        sec_to_double(values, sec_graph_at(outlet->graph, outlet->staged, first), outlet->graph->dtype, length);
        for (int64_t i = 0; i < length; i++) sum += values[i];
    }
    return sum;
}

int sec_graph_mark(sec_graph *graph) {
    sec_device *device = graph->memory.device;
    if (!graph->mark) SEC_TRY(device->backend->runtime->event_open(device, &graph->mark));
    return device->backend->runtime->record(device->stream, graph->mark);
}

/* The source goes on only once the copy is made, since it may next overwrite what is copied. */
int sec_graph_pull(sec_graph *graph, void *to, sec_graph *source, const void *from, int64_t count) {
    sec_device *own = graph->memory.device, *other = source->memory.device;
    if (to == from) return 0;
    if (own != other)
        SEC_TRY(source->mark ? own->backend->runtime->wait(own->stream, source->mark)
                             : sec_device_order(other, other->stream, own->stream));
    SEC_TRY(sec_device_copy(own, to, from, sec_graph_bytes(graph, count)));
    return sec_device_order(own, own->stream, other->stream);
}
