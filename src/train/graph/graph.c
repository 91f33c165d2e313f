#include "train/graph/graph.h"

#include "core/clock.h"
#include "core/text.h"
#include "ops/op.h"
#include "train/instrument/plugin_kernels.h"

#include <stdlib.h>

int sec_graph_alloc(sec_graph *graph, int64_t count, secant_dtype dtype, void **data) {
    const int size = sec_dtype(dtype ? dtype : graph->dtype)->size;
    graph->bytes += (double)count * size;
    if (graph->bytes > 1 << 26 && sec_device_is_host(graph->memory.device) && graph->bytes > sec_memory_limit())
        return SEC_FAIL("the model is too large for memory: it needs over %.3g GiB, and %.3g GiB is there",
                        graph->bytes / (1 << 30), sec_memory_limit() / (1 << 30));
    return sec_memory_alloc(&graph->memory, (size_t)SEC_MAX(count, 1) * (size_t)size, data);
}

int sec_graph_port(sec_graph *graph, int64_t count, sec_port *port) {
    SEC_TRY(sec_graph_alloc(graph, count, 0, &port->value));
    return sec_graph_alloc(graph, count, 0, &port->grad);
}

static int connect(sec_graph *graph, sec_launch *launch, const sec_port *in, sec_port *out) {
    for (int k = 0; k < launch->call.inputs; k++) launch->in[k].data = in[k].value, launch->din[k].data = in[k].grad;
    for (int k = 0; k < launch->call.outputs; k++) {
        if (!out[k].value) SEC_TRY(sec_graph_port(graph, secant_count(&launch->out[k]), &out[k]));
        launch->out[k].data = out[k].value;
        launch->dout[k].data = out[k].grad;
    }
    if (!launch->call.workspace_size) return 0;
    return sec_graph_alloc(graph, (int64_t)launch->call.workspace_size, SEC_U8, &launch->call.workspace);
}

static int bind(sec_graph *graph, sec_node *node, const secant_kernel *kernel, const int64_t *dims) {
    sec_signature *signature = malloc(sizeof *signature);
    int status = signature ? sec_kernel_signature(node->kernel = kernel, signature) : SEC_FAIL("out of memory");
    sec_launch_close(&node->launch);
    if (!status) status = sec_launch_open(&node->launch, graph->memory.device, kernel, signature, dims, false);
    free(signature);
    return status ? status : sec_launch_prepare(&node->launch);
}

/* A kernel that declines the shape leaves it to the next: plug-ins, the device's own, then its fallback's. */
static int choose(sec_graph *graph, sec_node *node, const char *op, const int64_t *dims) {
    const sec_device *device = graph->memory.device;
    int status = device->overlay ? sec_overlay_bind(device->overlay, graph, node, op, dims) : SEC_UNSUPPORTED;
    if (status == SEC_UNSUPPORTED)
        sec_set_message("device %s has no %s kernel for %s", device->name, sec_dtype(graph->dtype)->name, op);
    for (const sec_backend *backend = device->backend; backend && status == SEC_UNSUPPORTED;
         backend = backend->fallback) {
        const secant_kernel *kernel = sec_backend_kernel(backend, device, op, graph->dtype);
        node->origin = backend->name;
        if (kernel) status = bind(graph, node, kernel, dims);
    }
    return status;
}

int sec_graph_add(sec_graph *graph, const char *name, const char *op, const int64_t *dims, const sec_port *in,
                  sec_port *out) {
    sec_node *node = SEC_NEW(&graph->pool, sec_node, 1);
    if (!node) return SEC_FAILED;
    SEC_PRINT(node->name, "%s", name);
    node->previous = graph->last;
    graph->last = *(graph->last ? &graph->last->next : &graph->first) = node;
    SEC_TRY(choose(graph, node, op, dims));
    memcpy(node->dim, dims, (size_t)node->launch.dims * sizeof *dims);
    return connect(graph, &node->launch, in, out);
}

int sec_graph_call(sec_graph *graph, sec_node *node, bool backward) {
    const int status = node->adapter ? sec_stand_in_run(graph, node, backward)
                       : backward    ? sec_launch_backward(&node->launch)
                                     : sec_launch_forward(&node->launch);
    return status ? SEC_STATUS(status, "%s %s (%s): %s", node->name, backward ? "backward" : "forward", node->origin,
                               sec_message())
                  : 0;
}

int sec_graph_run(sec_graph *graph, sec_node *node, bool backward) {
    sec_device *device = graph->memory.device;
    sec_tap *tap = graph->step ? device->overlay->tap : NULL;
    if (graph->step) node->step = *graph->step, node->order[backward] = ++device->overlay->calls;
    if (!tap && !graph->is_timed) return sec_graph_call(graph, node, backward);
    SEC_TRY(sec_device_finish(device));
    if (tap) SEC_TRY(tap->visit(tap, graph, node, backward, false));
    const double start = sec_now();
    SEC_TRY(sec_graph_call(graph, node, backward));
    SEC_TRY(sec_device_finish(device));
    node->seconds[backward] += sec_now() - start;
    return tap ? tap->visit(tap, graph, node, backward, true) : 0;
}

int sec_graph_span(sec_graph *graph, sec_node *first, const sec_node *end, bool backward) {
    for (sec_node *node = first; node && node != end; node = backward ? node->previous : node->next)
        if (!backward || !node->is_frozen) SEC_TRY(sec_graph_run(graph, node, backward));
    return 0;
}

int sec_graph_forward(sec_graph *graph) { return sec_graph_span(graph, graph->first, NULL, false); }
int sec_graph_backward(sec_graph *graph) { return sec_graph_span(graph, graph->last, NULL, true); }

void sec_graph_close(sec_graph *graph) {
    sec_memory_free(&graph->memory);
    if (graph->mark) graph->memory.device->backend->runtime->event_close(graph->mark);
    graph->mark = NULL;
    for (sec_node *node = graph->first; node; node = node->next)
        sec_launch_close(&node->launch), sec_stand_in_close(node);
    sec_pool_free(&graph->pool);
    graph->first = graph->last = NULL;
}
