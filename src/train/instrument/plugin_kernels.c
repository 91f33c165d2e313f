/* Plug-ins in training. One that keeps the built-in contract on the graph's device and dtype is called as it is. Any
 * other runs in a rig of its own, with the copies and casts that this needs. */
#include "train/instrument/plugin_kernels.h"

#include "core/text.h"
#include "device/plugin.h"
#include "ops/op.h"
#include "verify/exec/harness.h"

#include <stdlib.h>

_Thread_local const sec_plug_in_call *volatile sec_call_at_risk;

typedef struct sec_adapter {
    secant_kernel marked; /* the plug-in's, with functions that set sec_call_at_risk around its own */
    const secant_kernel *own;
    sec_plug_in_call pass[2];
    bool is_rigged;
    secant_kernel plain; /* describes the graph's side of a rig */
    sec_subject *subject;
    sec_case_result *outcome;
    sec_harness rig;
    double *argument[SEC_MAX_TENSORS], *result[SEC_MAX_TENSORS];
} adapter;

int sec_overlay_load(sec_overlay *overlay, const char *library, const char *source) {
    const secant_plugin_info *plugin;
    const int64_t before = overlay->stand_ins;
    if (sec_plugin_load(library, &plugin)) return SEC_FAIL("%s: %s", source, sec_message());
    for (uint64_t k = 0; k < plugin->count; k++) {
        sec_stand_in next = {.source = source};
        if (sec_kernel_copy(&next.kernel, (const char *)plugin->kernels + k * plugin->kernel_size, plugin->kernel_size))
            return SEC_FAIL("%s: %s", source, sec_message());
        if (!next.kernel.op) continue;
        const secant_kernel *op = sec_op_named(next.kernel.op, SECANT_F64);
        if (!op) return sec_no_such_op(next.kernel.op), SEC_FAIL("%s: %s", source, sec_message());
        next.kernel.op = op->op;
        SEC_PRINT(next.refusal, "the model has no %s", op->op);
        SEC_TRY(sec_grow(&overlay->stand_in, overlay->stand_ins, sizeof next));
        overlay->stand_in[overlay->stand_ins++] = next;
    }
    return overlay->stand_ins > before ? 0
                                       : SEC_FAIL("%s has no kernel with an .op, so it stands in for nothing", source);
}

int sec_overlay_check_used(const sec_overlay *overlay) {
    const sec_stand_in *const end = overlay->stand_in + overlay->stand_ins;
    for (const sec_stand_in *s = overlay->stand_in; s < end; s++) {
        bool is_used = false;
        for (const sec_stand_in *other = overlay->stand_in; other < end; other++)
            is_used |= other->source == s->source && other->is_used;
        if (!is_used) return SEC_FAIL("%s would not be used: %s", s->source, s->refusal);
    }
    return 0;
}

void sec_overlay_close(sec_overlay *overlay) { free(overlay->stand_in); }

static void note_failure(const sec_plug_in_call *call) {
    atomic_compare_exchange_strong(&call->graph->memory.device->overlay->failed, &(const sec_plug_in_call *){NULL},
                                   call);
}

static int call_marked(const secant_call *c, bool backward) {
    const adapter *a = c->user;
    secant_call call = *c;
    call.user = a->own->user;
    sec_call_at_risk = &a->pass[backward];
    const int code = (backward ? a->own->backward : a->own->forward)(&call);
    sec_call_at_risk = NULL;
    if (code) note_failure(&a->pass[backward]);
    return code;
}

static int forward_marked(const secant_call *c) { return call_marked(c, false); }
static int backward_marked(const secant_call *c) { return call_marked(c, true); }

/* Each attribute gets the value that the built-in op would have. */
static int check_fit(const sec_signature *own, const sec_signature *wanted, const secant_kernel *kernel, sec_case *at) {
    if (!kernel->backward && sec_op_named(kernel->op, SECANT_F64)->backward)
        return SEC_STATUS(SEC_UNSUPPORTED, "its %s has no backward", kernel->op);
    for (int d = 0; d < own->dims; d++)
        if (at->dim[d] % own->dim[d].multiple || at->dim[d] < own->dim[d].min || at->dim[d] > own->dim[d].max)
            return SEC_STATUS(SEC_UNSUPPORTED, "%s=%lld is outside its limits, %s", own->dim[d].name,
                              (long long)at->dim[d], kernel->limits);
    for (int a = 0; a < own->attributes; a++) {
        at->attribute[a] = wanted->attribute[a].choice[0];
        if (own->attribute[a].choices == 1 && own->attribute[a].choice[0] != at->attribute[a])
            return SEC_STATUS(SEC_UNSUPPORTED, "it pins %s to %g, and the model needs %g", own->attribute[a].name,
                              own->attribute[a].choice[0], at->attribute[a]);
    }
    return 0;
}

static bool needs_rig(const sec_graph *graph, const sec_subject *subject, const sec_signature *wanted) {
    const sec_signature *own = &subject->signature;
    bool differs = graph->memory.device->overlay->is_watched || subject->device != graph->memory.device ||
                   subject->kernel.dtype != graph->dtype || own->outputs != wanted->outputs ||
                   subject->kernel.flags & SECANT_ACCUMULATES;
    for (int k = 0; !differs && k < own->inputs + own->outputs; k++)
        differs = own->tensor[k].sparse ||
                  (own->tensor[k].dtype != wanted->tensor[k].dtype && own->tensor[k].dtype != graph->dtype);
    return differs;
}

static int open_rig(sec_graph *graph, sec_node *node, const sec_signature *wanted, const sec_case *at) {
    adapter *a = node->adapter;
    a->plain = (secant_kernel){.op = a->own->op, .dtype = graph->dtype, .backward = a->own->backward};
    SEC_TRY(sec_launch_open(&node->launch, graph->memory.device, &a->plain, wanted, at->dim, false));
    for (int k = 0; k < wanted->inputs + wanted->outputs; k++) {
        a->argument[k] = SEC_NEW(&graph->pool, double, secant_count(&node->launch.in[k]));
        a->result[k] = SEC_NEW(&graph->pool, double, secant_count(&node->launch.in[k]));
    }
    if (!(a->outcome = SEC_NEW(&graph->pool, sec_case_result, 1)) || graph->pool.failed) return SEC_FAILED;
    const int status = sec_harness_open(&a->rig, a->subject, &a->subject->kernel, at, a->outcome);
    return status == SEC_FOUND ? SEC_FAIL("%s", a->outcome->finding.what) : status;
}

static int bind(sec_graph *graph, sec_node *node, const sec_stand_in *s, const sec_signature *wanted,
                const int64_t *dims) {
    sec_device *device = graph->memory.device;
    const bool is_for_gpu = s->kernel.device && strcmp(s->kernel.device, "cpu") != 0;
    sec_case at = {0};
    if (is_for_gpu && strcmp(s->kernel.device, device->backend->kind) != 0)
        return SEC_STATUS(SEC_UNSUPPORTED, "it is a %s kernel, which device %s does not run", s->kernel.device,
                          device->name);
    adapter *a = node->adapter = SEC_NEW(&graph->pool, adapter, 1);
    if (!a || !(a->subject = SEC_NEW(&graph->pool, sec_subject, 1))) return SEC_FAILED;
    a->own = node->kernel = &s->kernel;
    SEC_TRY(sec_subject_open(a->subject, a->own, is_for_gpu || sec_device_is_host(device) ? device : NULL));
    memcpy(at.dim, dims, (size_t)wanted->dims * sizeof *dims);
    SEC_TRY(check_fit(&a->subject->signature, wanted, a->own, &at));
    if ((a->is_rigged = needs_rig(graph, a->subject, wanted))) {
        SEC_TRY(open_rig(graph, node, wanted, &at));
    } else {
        SEC_TRY(sec_launch_open(&node->launch, device, a->own, wanted, dims, false));
        SEC_TRY(sec_launch_prepare(&node->launch));
    }
    for (int pass = 0; pass < 2; pass++)
        a->pass[pass] = (sec_plug_in_call){graph, node, pass, a->is_rigged ? &a->outcome->finding : NULL};
    sec_launch *launch = a->is_rigged ? &a->rig.launch : &node->launch;
    a->marked = *a->own;
    a->marked.forward = forward_marked;
    a->marked.backward = a->own->backward ? backward_marked : NULL;
    launch->kernel = &a->marked;
    launch->call.user = a;
    return 0;
}

/* Kernels of the graph's dtype come first. */
int sec_overlay_bind(sec_overlay *overlay, sec_graph *graph, sec_node *node, const char *op, const int64_t *dims) {
    sec_signature *wanted = overlay->stand_ins ? malloc(sizeof *wanted) : NULL;
    if (!wanted) return overlay->stand_ins ? SEC_FAIL("out of memory") : SEC_UNSUPPORTED;
    int status = sec_kernel_signature(sec_op_named(op, SECANT_F64), wanted) ? SEC_FAILED : SEC_UNSUPPORTED;
    for (int64_t k = 0; status == SEC_UNSUPPORTED && k < 2 * overlay->stand_ins; k++) {
        sec_stand_in *s = &overlay->stand_in[k % overlay->stand_ins];
        if (strcmp(s->kernel.op, op) != 0 || (s->kernel.dtype == graph->dtype) != (k < overlay->stand_ins)) continue;
        status = bind(graph, node, s, wanted, dims);
        s->is_used |= !status;
        node->origin = s->source;
        if (status)
            SEC_PRINT(s->refusal, "%s", sec_message()), sec_launch_close(&node->launch), sec_stand_in_close(node);
        if (status && status != SEC_UNSUPPORTED) status = SEC_FAIL("%s: %s", s->source, s->refusal);
    }
    for (int64_t k = 0; !status && k < overlay->stand_ins; k++)
        if (strcmp(overlay->stand_in[k].kernel.op, op) == 0 && &overlay->stand_in[k].kernel != node->kernel)
            SEC_PRINT(overlay->stand_in[k].refusal, "%s serves %s first", node->origin, op);
    free(wanted);
    return status;
}

int sec_stand_in_run(sec_graph *graph, sec_node *node, bool backward) {
    adapter *a = node->adapter;
    const sec_launch *launch = &node->launch;
    const int inputs = launch->call.inputs, tensors = inputs + launch->call.outputs;
    if (!a->is_rigged) return (backward ? sec_launch_backward : sec_launch_forward)(&node->launch);
    a->rig.checks_writes = graph->memory.device->overlay->tap;
    for (int k = 0; k < launch->call.attributes; k++) a->rig.launch.attribute[k].value = launch->attribute[k].value;
    for (int k = backward ? inputs : 0; k < (backward ? tensors : inputs); k++) {
        const secant_tensor *given = backward ? &launch->din[k] : &launch->in[k];
        if (given->data) SEC_TRY(sec_graph_read(graph, given, a->argument[k]));
        (backward ? sec_harness_set_dout : sec_harness_set_in)(&a->rig, backward ? k - inputs : k, a->argument[k]);
    }
    int status = (backward ? sec_harness_backward : sec_harness_forward)(&a->rig);
    for (int k = backward ? 0 : inputs; !status && k < (backward ? inputs : tensors); k++) {
        const secant_tensor *taken = backward ? &launch->din[k] : &launch->in[k];
        if (!taken->data || (backward && !sec_spec_has_gradient(&a->subject->signature.tensor[k]))) continue;
        if (backward) status = sec_harness_get_din(&a->rig, k, a->result[k]);
        else sec_harness_get_out(&a->rig, k - inputs, a->result[k]);
        if (!status) status = sec_graph_put(graph, taken->data, a->result[k], secant_count(taken));
    }
    if (status == SEC_FOUND) note_failure(&a->pass[backward]);
    return status == SEC_FOUND ? SEC_STATUS(SEC_KERNEL_ERROR, "%s", a->outcome->finding.what) : status;
}

void sec_stand_in_close(sec_node *node) {
    adapter *a = node->adapter;
    if (a && a->subject) sec_harness_close(&a->rig), sec_subject_close(a->subject);
    node->adapter = NULL;
}
