/* Building a graph, and running its nodes. */
#include "train/graph/graph.h"

#include "core/clock.h"
#include "core/text.h"
#include "ops/op.h"

#include <stdlib.h>

enum {
    GIBIBYTE = 1 << 30,
    SURE_TO_FIT = 1 << 26 /* bytes; below this, the memory limit is not worth asking the system for */
};

sec_graph sec_graph_empty(sec_device *device, secant_dtype dtype, sec_graph_hooks *hooks) {
    return (sec_graph){.dtype = dtype, .hooks = hooks, .memory.device = device};
}

void sec_graph_close(sec_graph *graph) {
    sec_memory_free(&graph->memory);
    if (graph->mark) sec_graph_device(graph)->backend->runtime->event_close(graph->mark);
    graph->mark = NULL;

    for (sec_node *node = graph->first; node; node = node->next) {
        sec_launch_close(&node->launch);
        if (node->adapter) node->adapter->close(node->adapter);
    }
    sec_pool_free(&graph->pool);
    graph->first = NULL;
    graph->last = NULL;
}

/* The host may grant more memory than it has, and kill the process when it is used. */
static int check_memory_limit(const sec_graph *graph) {
    if (graph->bytes <= SURE_TO_FIT || !sec_device_is_host(sec_graph_device(graph))) return 0;

    const double limit = sec_memory_limit();
    if (graph->bytes <= limit) return 0;
    return SEC_FAIL("the model is too large for memory: it needs over %.3g GiB, and %.3g GiB is there",
                    graph->bytes / GIBIBYTE, limit / GIBIBYTE);
}

int sec_graph_alloc_as(sec_graph *graph, int64_t count, secant_dtype dtype, void **data) {
    const int element_size = sec_dtype(dtype)->size;
    graph->bytes += (double)count * element_size;
    SEC_TRY(check_memory_limit(graph));
    return sec_memory_alloc(&graph->memory, (size_t)SEC_MAX(count, 1) * (size_t)element_size, data);
}

int sec_graph_alloc(sec_graph *graph, int64_t count, void **data) {
    return sec_graph_alloc_as(graph, count, graph->dtype, data);
}

int sec_graph_alloc_port(sec_graph *graph, int64_t count, sec_port *port) {
    SEC_TRY(sec_graph_alloc(graph, count, &port->value));
    return sec_graph_alloc(graph, count, &port->grad);
}

static int open_launch(sec_graph *graph, sec_node *node, const int64_t *dims) {
    sec_signature *signature = malloc(sizeof *signature);
    if (!signature) return SEC_FAIL("out of memory");

    int status = sec_kernel_signature(node->kernel, signature);
    if (!status)
        status = sec_launch_open(&node->launch, sec_graph_device(graph), node->kernel, signature,
                                 (sec_sizes){.dim = dims}, false);
    free(signature);
    return status;
}

/* Binds a node to the kernel of the device's back end or, if that has none or declines the shape, of its fallback. */
static int bind_built_in(sec_graph *graph, sec_node *node, const char *op, const int64_t *dims) {
    const sec_device *device = sec_graph_device(graph);

    /* A kernel that declines replaces this message with its own reason. */
    sec_set_message("device %s has no %s kernel for %s", device->name, sec_dtype(graph->dtype)->name, op);

    for (const sec_backend *backend = device->backend; backend; backend = backend->fallback) {
        const secant_kernel *kernel = sec_backend_kernel(backend, device, op, graph->dtype);
        if (!kernel) continue;

        node->kernel = kernel;
        node->origin = backend->name;
        sec_launch_close(&node->launch);
        int status = open_launch(graph, node, dims);
        if (!status) status = sec_launch_prepare(&node->launch);
        if (status != SEC_UNSUPPORTED) return status;
    }
    return SEC_UNSUPPORTED;
}

static int bind_kernel(sec_graph *graph, sec_node *node, const char *op, const int64_t *dims) {
    const sec_graph_hooks *hooks = graph->hooks;
    if (hooks && hooks->bind) {
        const int status = hooks->bind(hooks->bind_context, graph, node, op, dims);
        if (status != SEC_UNSUPPORTED) return status;
    }
    return bind_built_in(graph, node, op, dims);
}

/* Gives a launch's tensors the memory of the ports, and allocates its workspace. */
static int connect_ports(sec_graph *graph, sec_launch *launch, const sec_port *in, sec_port *out) {
    for (int i = 0; i < launch->call.inputs; i++) {
        launch->in[i].data = in[i].value;
        launch->din[i].data = in[i].grad;
    }

    for (int o = 0; o < launch->call.outputs; o++) {
        if (!out[o].value) SEC_TRY(sec_graph_alloc_port(graph, secant_count(&launch->out[o]), &out[o]));
        launch->out[o].data = out[o].value;
        launch->dout[o].data = out[o].grad;
    }

    if (!launch->call.workspace_size) return 0;
    return sec_graph_alloc_as(graph, (int64_t)launch->call.workspace_size, SECANT_U8, &launch->call.workspace);
}

static void append_node(sec_graph *graph, sec_node *node) {
    node->previous = graph->last;
    if (graph->last)
        graph->last->next = node;
    else
        graph->first = node;
    graph->last = node;
}

int sec_graph_add(sec_graph *graph, const char *name, const char *op, const int64_t *dims, const sec_port *in,
                  sec_port *out) {
    sec_node *node = SEC_NEW(&graph->pool, sec_node, 1);
    if (!node) return SEC_FAILED;
    SEC_PRINT(node->name, "%s", name);
    append_node(graph, node);

    SEC_TRY(bind_kernel(graph, node, op, dims));
    memcpy(node->dim, dims, (size_t)node->launch.dims * sizeof *dims);
    return connect_ports(graph, &node->launch, in, out);
}

static int enqueue(sec_node *node, sec_pass_piece piece) {
    if (node->adapter) return node->adapter->run(node->adapter, piece.pass);
    if (node->by_spans.spans > 0) return sec_span_launch_run(&node->by_spans, piece);
    return piece.pass == SEC_BACKWARD_PASS ? sec_launch_backward(&node->launch) : sec_launch_forward(&node->launch);
}

static int call_piece(sec_node *node, sec_pass_piece piece) {
    const int status = enqueue(node, piece);
    if (!status) return 0;
    return SEC_STATUS(status, "%s %s (%s): %s", node->name, sec_pass_name(piece.pass), node->origin, sec_message());
}

int sec_node_call(sec_node *node, sec_pass pass) {
    return call_piece(node, (sec_pass_piece){.pass = pass, .kind = SEC_WHOLE_PASS});
}

/* Runs a call on an otherwise idle device, and times it. `hook` may be NULL. */
static int run_alone(sec_graph *graph, sec_node *node, sec_pass_piece piece, const sec_call_hook *hook) {
    sec_device *device = sec_graph_device(graph);
    SEC_TRY(sec_device_finish(device));
    if (hook) SEC_TRY(hook->visit(hook->context, graph, node, piece.pass, SEC_BEFORE_CALL));

    const double start = sec_now();
    SEC_TRY(call_piece(node, piece));
    SEC_TRY(sec_device_finish(device));
    node->seconds[piece.pass] += sec_now() - start;

    return hook ? hook->visit(hook->context, graph, node, piece.pass, SEC_AFTER_CALL) : 0;
}

int sec_graph_run_piece(sec_graph *graph, sec_node *node, sec_pass_piece piece) {
    /* A pass is numbered once, since the number seeds its audit, which must not depend on the spans. */
    const sec_call_hook *hook = NULL;
    if (graph->tracking.step && sec_piece_ends_pass(&node->by_spans, piece)) {
        graph->hooks->calls++;
        node->call_number[piece.pass] = graph->hooks->calls;
        node->step = *graph->tracking.step;
        hook = graph->hooks->call_hook;
    }

    if (hook || graph->is_timed) return run_alone(graph, node, piece, hook);
    return call_piece(node, piece);
}

int sec_graph_run_node(sec_graph *graph, sec_node *node, sec_pass pass) {
    return sec_graph_run_piece(graph, node, (sec_pass_piece){.pass = pass, .kind = SEC_WHOLE_PASS});
}

int sec_graph_run_range(sec_graph *graph, sec_node *first, const sec_node *end, sec_pass pass) {
    const bool is_backward = pass == SEC_BACKWARD_PASS;
    for (sec_node *node = first; node && node != end; node = is_backward ? node->previous : node->next) {
        if (is_backward && node->is_frozen) continue;
        SEC_TRY(sec_graph_run_node(graph, node, pass));
    }
    return 0;
}

int sec_graph_run(sec_graph *graph, sec_pass pass) {
    sec_node *first = pass == SEC_BACKWARD_PASS ? graph->last : graph->first;
    return sec_graph_run_range(graph, first, NULL, pass);
}
