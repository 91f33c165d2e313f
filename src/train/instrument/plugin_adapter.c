/* Running a plug-in's kernel as a node of a graph. */
#include "train/instrument/plugin_adapter.h"

#include "core/text.h"
#include "ops/op.h"
#include "train/graph/transfer.h"
#include "verify/exec/harness.h"

_Thread_local const sec_plugin_call *volatile sec_running_plugin_call;

typedef struct {
    sec_node_adapter base; /* first, so that the node's pointer to it is a pointer to all of this */
    sec_graph *graph;
    sec_node *node;
    sec_plugin_watch *watch;

    const secant_kernel *kernel;  /* the plug-in's */
    secant_kernel wrapped_kernel; /* the same, with functions that set sec_running_plugin_call around its own */
    sec_plugin_call call[SEC_PASS_KINDS];
    sec_subject subject;

    /* For a kernel that runs in a harness. The node's launch then only describes the graph's tensors. */
    bool uses_harness;
    secant_kernel placeholder; /* the kernel of that launch, which is never called */
    sec_harness harness;
    sec_case_result result; /* receives the harness's findings */
    sec_arrays arrays;      /* the tensors, on their way between the graph and the harness */
} plugin_adapter;

/* Records a failed call, unless an earlier one has failed. */
static void record_failure(const plugin_adapter *adapter, sec_pass pass) {
    const sec_plugin_call *none = NULL;
    atomic_compare_exchange_strong(&adapter->watch->failed_call, &none, &adapter->call[pass]);
}

/* Calls the plug-in's own function. This runs in the thread of the device's stream. */
static int call_plugin(const secant_call *wrapped_call, sec_pass pass) {
    const plugin_adapter *adapter = wrapped_call->user;
    const secant_kernel *kernel = adapter->kernel;
    secant_call call = *wrapped_call;
    call.user = kernel->user;

    sec_running_plugin_call = &adapter->call[pass];
    const int code = pass == SEC_BACKWARD_PASS ? kernel->backward(&call) : kernel->forward(&call);
    sec_running_plugin_call = NULL;

    if (code) record_failure(adapter, pass);
    return code;
}

static int wrapped_forward(const secant_call *call) {
    return call_plugin(call, SEC_FORWARD_PASS);
}

static int wrapped_backward(const secant_call *call) {
    return call_plugin(call, SEC_BACKWARD_PASS);
}

/* Makes a launch that has been prepared with the plug-in's kernel go through call_plugin. */
static void wrap_launch(plugin_adapter *adapter, sec_launch *launch) {
    const sec_finding *finding = adapter->uses_harness ? &adapter->result.finding : NULL;
    for (sec_pass pass = SEC_FORWARD_PASS; pass <= SEC_BACKWARD_PASS; pass++)
        adapter->call[pass] =
            (sec_plugin_call){.graph = adapter->graph, .node = adapter->node, .pass = pass, .finding = finding};

    adapter->wrapped_kernel = *adapter->kernel;
    adapter->wrapped_kernel.forward = wrapped_forward;
    if (adapter->kernel->backward) adapter->wrapped_kernel.backward = wrapped_backward;

    launch->kernel = &adapter->wrapped_kernel;
    launch->call.user = adapter;
}

/* Copies a tensor from the graph. If the graph has no such array, `values` stay as they are, which is zero. */
static int get_from_graph(const plugin_adapter *adapter, const secant_tensor *tensor, double *values) {
    return tensor->data ? sec_graph_get_tensor(adapter->graph, tensor, values) : 0;
}

static int put_into_graph(const plugin_adapter *adapter, const secant_tensor *tensor, const double *values) {
    return sec_graph_put(adapter->graph, tensor->data, values, secant_count(tensor));
}

static int forward_in_harness(plugin_adapter *adapter) {
    const sec_launch *launch = &adapter->node->launch;
    const sec_arrays *arrays = &adapter->arrays;
    for (int i = 0; i < launch->call.inputs; i++) {
        SEC_TRY(get_from_graph(adapter, &launch->in[i], arrays->in[i]));
        sec_harness_set_in(&adapter->harness, i, arrays->in[i]);
    }

    SEC_TRY(sec_harness_forward(&adapter->harness));

    for (int o = 0; o < launch->call.outputs; o++) {
        if (!launch->out[o].data) continue;
        sec_harness_get_out(&adapter->harness, o, arrays->out[o]);
        SEC_TRY(put_into_graph(adapter, &launch->out[o], arrays->out[o]));
    }
    return 0;
}

static int backward_in_harness(plugin_adapter *adapter) {
    const sec_launch *launch = &adapter->node->launch;
    const sec_arrays *arrays = &adapter->arrays;
    for (int o = 0; o < launch->call.outputs; o++) {
        SEC_TRY(get_from_graph(adapter, &launch->dout[o], arrays->dout[o]));
        sec_harness_set_dout(&adapter->harness, o, arrays->dout[o]);
    }

    SEC_TRY(sec_harness_backward(&adapter->harness));

    for (int i = 0; i < launch->call.inputs; i++) {
        if (!launch->din[i].data || !sec_spec_has_gradient(&adapter->subject.signature.tensor[i])) continue;
        SEC_TRY(sec_harness_get_din(&adapter->harness, i, arrays->din[i]));
        SEC_TRY(put_into_graph(adapter, &launch->din[i], arrays->din[i]));
    }
    return 0;
}

/* Runs a pass through the harness, and waits for it. A breach of the contract counts as a failure of the kernel. */
static int run_in_harness(plugin_adapter *adapter, sec_pass pass) {
    const sec_launch *launch = &adapter->node->launch;
    sec_harness *harness = &adapter->harness;
    harness->checks_writes = adapter->graph->hooks->call_hook != NULL;
    for (int a = 0; a < launch->call.attributes; a++) harness->launch.attribute[a].value = launch->attribute[a].value;

    const int status = pass == SEC_BACKWARD_PASS ? backward_in_harness(adapter) : forward_in_harness(adapter);
    if (status != SEC_FOUND) return status;

    record_failure(adapter, pass);
    return SEC_STATUS(SEC_KERNEL_ERROR, "%s", adapter->result.finding.what);
}

static int run_adapter(sec_node_adapter *base, sec_pass pass) {
    plugin_adapter *adapter = (plugin_adapter *)base;
    if (adapter->uses_harness) return run_in_harness(adapter, pass);

    sec_launch *launch = &adapter->node->launch;
    return pass == SEC_BACKWARD_PASS ? sec_launch_backward(launch) : sec_launch_forward(launch);
}

static void close_adapter(sec_node_adapter *base) {
    plugin_adapter *adapter = (plugin_adapter *)base;
    sec_harness_close(&adapter->harness);
    sec_subject_close(&adapter->subject);
}

static int check_has_backward(const secant_kernel *kernel) {
    const bool op_has_backward = sec_op_named(kernel->op, SECANT_F64)->backward != NULL;
    if (op_has_backward && !kernel->backward) return SEC_STATUS(SEC_UNSUPPORTED, "its %s has no backward", kernel->op);
    return 0;
}

static int check_limits(const secant_kernel *kernel, const sec_signature *signature, const sec_case *node_case) {
    if (sec_check_limits(signature, sec_case_sizes(node_case)) == 0) return 0;
    return SEC_STATUS(SEC_UNSUPPORTED, "%s, %s", sec_message(), kernel->limits);
}

static int check_attributes(const sec_signature *signature, const double *values) {
    for (int a = 0; a < signature->attributes; a++) {
        const sec_attribute *attribute = &signature->attribute[a];
        const bool is_pinned = attribute->choices == 1;
        if (is_pinned && attribute->choice[0] != values[a])
            return SEC_STATUS(SEC_UNSUPPORTED, "it pins %s to %g, and the model needs %g", attribute->name,
                              attribute->choice[0], values[a]);
    }
    return 0;
}

/* Returns whether the plug-in wants some tensor in another form than the graph has it. */
static bool tensors_differ(const sec_signature *signature, const sec_signature *op_signature,
                           secant_dtype graph_dtype) {
    if (signature->outputs != op_signature->outputs) return true;

    for (int k = 0; k < signature->inputs + signature->outputs; k++) {
        const sec_spec *spec = &signature->tensor[k];
        const bool has_other_dtype = spec->dtype != op_signature->tensor[k].dtype && spec->dtype != graph_dtype;
        const bool has_other_contract = spec->accumulates || spec->is_mutated || spec->is_upstream_mutated;
        if (spec->sparse || has_other_dtype || has_other_contract) return true;
    }
    return false;
}

static bool needs_harness(const plugin_adapter *adapter, const sec_signature *op_signature) {
    const sec_graph *graph = adapter->graph;
    const sec_subject *subject = &adapter->subject;
    if (adapter->watch->always_uses_harness) return true;
    if (subject->device != sec_graph_device(graph) || subject->kernel.dtype != graph->dtype) return true;
    return tensors_differ(&subject->signature, op_signature, graph->dtype);
}

static int allocate_arrays(sec_arrays *arrays, const sec_launch *launch, sec_pool *pool) {
    for (int i = 0; i < launch->call.inputs; i++) {
        arrays->in[i] = SEC_NEW(pool, double, secant_count(&launch->in[i]));
        arrays->din[i] = SEC_NEW(pool, double, secant_count(&launch->in[i]));
    }
    for (int o = 0; o < launch->call.outputs; o++) {
        arrays->out[o] = SEC_NEW(pool, double, secant_count(&launch->out[o]));
        arrays->dout[o] = SEC_NEW(pool, double, secant_count(&launch->out[o]));
    }
    return pool->failed ? SEC_FAILED : 0;
}

static int open_in_harness(plugin_adapter *adapter, const sec_signature *op_signature, const sec_case *node_case) {
    sec_graph *graph = adapter->graph;
    sec_launch *launch = &adapter->node->launch;
    adapter->placeholder =
        (secant_kernel){.op = adapter->kernel->op, .dtype = graph->dtype, .backward = adapter->kernel->backward};
    SEC_TRY(sec_launch_open(launch, sec_graph_device(graph), &adapter->placeholder, op_signature,
                            sec_case_sizes(node_case), false));
    SEC_TRY(allocate_arrays(&adapter->arrays, launch, &graph->pool));

    sec_subject *subject = &adapter->subject;
    const int status = sec_harness_open(&adapter->harness, subject, &subject->kernel, node_case, &adapter->result);
    if (status == SEC_FOUND) return SEC_FAIL("%s", adapter->result.finding.what);
    if (status) return status;

    wrap_launch(adapter, &adapter->harness.launch);
    return 0;
}

static int open_directly(plugin_adapter *adapter, const sec_signature *op_signature, const int64_t *dims) {
    sec_launch *launch = &adapter->node->launch;
    SEC_TRY(sec_launch_open(launch, sec_graph_device(adapter->graph), adapter->kernel, op_signature,
                            (sec_sizes){.dim = dims}, false));
    SEC_TRY(sec_launch_prepare(launch));
    wrap_launch(adapter, launch);
    return 0;
}

static bool is_gpu_kernel(const secant_kernel *kernel) {
    return kernel->device && strcmp(kernel->device, "cpu") != 0;
}

static int open_adapter(plugin_adapter *adapter, const sec_signature *op_signature, const int64_t *dims) {
    const secant_kernel *kernel = adapter->kernel;
    sec_device *device = sec_graph_device(adapter->graph);

    /* In a graph on a GPU, a CPU kernel runs on the subject's own host device. */
    const bool runs_on_graph_device = is_gpu_kernel(kernel) || sec_device_is_host(device);
    SEC_TRY(sec_subject_open(&adapter->subject, kernel, runs_on_graph_device ? device : NULL));

    /* The model needs each attribute at the built-in op's default. */
    sec_case node_case = sec_case_default(op_signature, 0);
    memcpy(node_case.dim, dims, (size_t)op_signature->dims * sizeof *dims);
    SEC_TRY(check_has_backward(kernel));
    SEC_TRY(check_limits(kernel, &adapter->subject.signature, &node_case));
    SEC_TRY(check_attributes(&adapter->subject.signature, node_case.attribute));

    adapter->uses_harness = needs_harness(adapter, op_signature);
    if (adapter->uses_harness) return open_in_harness(adapter, op_signature, &node_case);
    return open_directly(adapter, op_signature, dims);
}

int sec_plugin_adapter_bind(sec_graph *graph, sec_node *node, const secant_kernel *kernel,
                            const sec_signature *op_signature, const int64_t *dims, sec_plugin_watch *watch) {
    const sec_device *device = sec_graph_device(graph);
    if (is_gpu_kernel(kernel) && strcmp(kernel->device, device->backend->kind) != 0)
        return SEC_STATUS(SEC_UNSUPPORTED, "it is a %s kernel, which device %s does not run", kernel->device,
                          device->name);

    plugin_adapter *adapter = SEC_NEW(&graph->pool, plugin_adapter, 1);
    if (!adapter) return SEC_FAILED;
    adapter->base = (sec_node_adapter){.run = run_adapter, .close = close_adapter};
    adapter->graph = graph;
    adapter->node = node;
    adapter->watch = watch;
    adapter->kernel = kernel;

    const int status = open_adapter(adapter, op_signature, dims);
    if (!status) {
        node->kernel = kernel;
        node->adapter = &adapter->base;
        return 0;
    }

    /* Closing may leave a message of its own. */
    char reason[SEC_MESSAGE_SIZE];
    SEC_PRINT(reason, "%s", sec_message());
    sec_launch_close(&node->launch);
    close_adapter(&adapter->base);
    return SEC_STATUS(status, "%s", reason);
}
