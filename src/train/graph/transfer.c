/* Moving data from the host into a graph, from a graph to the host, and between graphs. */
#include "train/graph/transfer.h"

#include "device/host.h"

/* Elements are converted in chunks of this many, on the stack. A chunk of long doubles has room for any dtype. */
enum { CHUNK = 2048 };

static size_t bytes_of(int64_t count, secant_dtype dtype) {
    return (size_t)count * (size_t)sec_dtype(dtype)->size;
}

int sec_graph_put(sec_graph *graph, void *to, const double *values, int64_t count) {
    long double chunk[CHUNK];
    for (int64_t first = 0; first < count; first += CHUNK) {
        const int64_t length = SEC_MIN(CHUNK, count - first);
        sec_from_double(chunk, graph->dtype, values + first, length);
        SEC_TRY(sec_device_fetch(sec_graph_device(graph), sec_graph_at(graph, to, first), chunk,
                                 sec_graph_bytes(graph, length)));
    }
    return 0;
}

static int get_as(sec_graph *graph, double *values, const void *from, int64_t count, secant_dtype dtype) {
    long double chunk[CHUNK];
    for (int64_t first = 0; first < count; first += CHUNK) {
        const int64_t length = SEC_MIN(CHUNK, count - first);
        const char *source = (const char *)from + bytes_of(first, dtype);
        SEC_TRY(sec_device_fetch(sec_graph_device(graph), chunk, source, bytes_of(length, dtype)));
        sec_to_double(values + first, chunk, dtype, length);
    }
    return 0;
}

int sec_graph_get(sec_graph *graph, double *values, const void *from, int64_t count) {
    return get_as(graph, values, from, count, graph->dtype);
}

int sec_graph_get_tensor(sec_graph *graph, const secant_tensor *tensor, double *values) {
    return get_as(graph, values, tensor->data, secant_count(tensor), tensor->dtype);
}

int sec_graph_alloc_ramp(sec_graph *graph, int64_t count, secant_dtype dtype, double first, double step, void **data) {
    sec_upload upload;
    SEC_TRY(sec_upload_open(&upload, graph, count, dtype));
    *data = upload.port.value;

    for (int64_t i = 0; i < count; i++) upload.values[i] = first + (double)i * step;
    return sec_uploads_send(graph, (sec_upload *[]){&upload}, 1);
}

/* Makes a device's stream wait for a graph on another device. */
static int wait_for_source(sec_device *device, const sec_graph *source) {
    if (source->mark) return device->backend->runtime->wait(device->stream, source->mark);

    sec_device *source_device = sec_graph_device(source);
    return sec_device_order(source_device, source_device->stream, device->stream);
}

int sec_copy_across(sec_device *device, sec_stream *stream, void *to, const void *from, size_t bytes) {
    if (sec_device_is_host(device)) SEC_TRY(sec_host_wait_for_link(stream, bytes));
    return device->backend->runtime->copy(stream, to, from, bytes);
}

int sec_graph_copy_from(sec_graph *graph, void *to, sec_graph *source, const void *from, int64_t count) {
    if (to == from) return 0;

    sec_device *device = sec_graph_device(graph);
    sec_device *source_device = sec_graph_device(source);
    if (device == source_device) return sec_device_copy(device, to, from, sec_graph_bytes(graph, count));

    SEC_TRY(wait_for_source(device, source));
    SEC_TRY(sec_copy_across(device, device->stream, to, from, sec_graph_bytes(graph, count)));

    /* The source goes on only once the copy is made, since it may next overwrite what is copied. */
    return sec_device_order(device, device->stream, source_device->stream);
}

/* On the host, the transfer stream is a further thread. It would take a core from the devices, and when it wakes the
 * receiving device, the scheduler would often put that on the sender's core. */
static sec_stream *stream_to_receive_on(const sec_device *device) {
    const bool copies_with_core = sec_device_is_host(device) && !sec_host_has_slow_link();
    return copies_with_core ? device->stream : device->transfer;
}

int sec_graph_send(sec_graph *graph, void *to, sec_graph *source, const void *from, int64_t count) {
    if (to == from) return 0;

    sec_device *device = sec_graph_device(graph);
    sec_device *source_device = sec_graph_device(source);
    sec_stream *stream = stream_to_receive_on(device);
    SEC_TRY(sec_device_order(source_device, source_device->stream, stream));
    SEC_TRY(sec_copy_across(device, stream, to, from, sec_graph_bytes(graph, count)));
    return sec_device_order(device, stream, device->stream);
}

int sec_graph_mark(sec_graph *graph) {
    sec_device *device = sec_graph_device(graph);
    const sec_runtime *runtime = device->backend->runtime;
    if (!graph->mark) SEC_TRY(runtime->event_open(device, &graph->mark));
    return runtime->record(device->stream, graph->mark);
}

int sec_upload_open(sec_upload *upload, sec_graph *graph, int64_t count, secant_dtype dtype) {
    *upload = (sec_upload){.count = count, .dtype = dtype};
    SEC_TRY(sec_graph_alloc_as(graph, count, dtype, &upload->port.value));

    upload->values = SEC_NEW(&graph->pool, double, count);
    if (!upload->values) return SEC_FAILED;
    return sec_memory_alloc_host(&graph->memory, bytes_of(count, dtype), &upload->staged);
}

int sec_uploads_send(sec_graph *graph, sec_upload *const *uploads, int count) {
    sec_device *device = sec_graph_device(graph);
    SEC_TRY(sec_device_order(device, device->stream, device->transfer));

    for (int k = 0; k < count; k++) {
        const sec_upload *upload = uploads[k];
        if (!upload->count) continue;

        sec_from_double(upload->staged, upload->dtype, upload->values, upload->count);
        SEC_TRY(device->backend->runtime->copy(device->transfer, upload->port.value, upload->staged,
                                               bytes_of(upload->count, upload->dtype)));
    }

    return sec_device_order(device, device->transfer, device->stream);
}

int sec_readback_open(sec_readback *readback, sec_graph *graph, const void *from, int64_t count) {
    *readback = (sec_readback){.graph = graph, .from = from, .count = count};
    return sec_memory_alloc_host(&graph->memory, sec_graph_bytes(graph, count), &readback->staged);
}

int sec_readback_request(const sec_readback *readback) {
    const sec_graph *graph = readback->graph;
    return sec_device_copy(sec_graph_device(graph), readback->staged, readback->from,
                           sec_graph_bytes(graph, readback->count));
}

double sec_readback_sum(const sec_readback *readback) {
    const sec_graph *graph = readback->graph;
    double chunk[CHUNK];
    double sum = 0;
    for (int64_t first = 0; first < readback->count; first += CHUNK) {
        const int64_t length = SEC_MIN(CHUNK, readback->count - first);
        sec_to_double(chunk, sec_graph_at(graph, readback->staged, first), graph->dtype, length);
        for (int64_t i = 0; i < length; i++) sum += chunk[i];
    }
    return sum;
}
