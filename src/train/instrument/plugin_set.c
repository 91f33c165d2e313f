/* Loading the plug-ins of a training run, and choosing among their kernels for each node. */
#include "train/instrument/plugin_set.h"

#include "core/text.h"
#include "device/plugin.h"
#include "ops/op.h"

#include <stdlib.h>

/* Adds the kernel of a descriptor, unless it names no op. */
static int add_kernel(sec_plugin_set *set, const void *descriptor, size_t descriptor_size, const char *source) {
    sec_plugin_kernel added = {.source = source};
    SEC_TRY(sec_kernel_copy(&added.kernel, descriptor, descriptor_size));
    if (!added.kernel.op) return 0;

    const secant_kernel *op = sec_op_named(added.kernel.op, SECANT_F64);
    if (!op) return sec_no_such_op(added.kernel.op);
    added.kernel.op = op->op; /* the author may have spelt it differently */
    SEC_PRINT(added.refusal, "the model has no %s", op->op);

    SEC_TRY(sec_grow(&set->kernel, set->kernels, sizeof added));
    set->kernel[set->kernels] = added;
    set->kernels++;
    return 0;
}

static int add_library(sec_plugin_set *set, const char *library, const char *source) {
    const secant_plugin_info *plugin;
    SEC_TRY(sec_plugin_load(library, SEC_BIND_NOW, &plugin));

    for (uint64_t k = 0; k < plugin->count; k++) {
        const char *descriptor = (const char *)plugin->kernels + k * plugin->kernel_size;
        SEC_TRY(add_kernel(set, descriptor, plugin->kernel_size, source));
    }
    return 0;
}

int sec_plugin_set_load(sec_plugin_set *set, const char *library, const char *source) {
    const int64_t kernels_before = set->kernels;
    if (add_library(set, library, source)) return SEC_FAIL("%s: %s", source, sec_message());
    if (set->kernels == kernels_before) return SEC_FAIL("%s has no kernel with an .op, so it replaces no op", source);
    return 0;
}

void sec_plugin_set_close(sec_plugin_set *set) {
    free(set->kernel);
}

static bool is_for_op(const sec_plugin_kernel *candidate, const char *op) {
    return strcmp(candidate->kernel.op, op) == 0;
}

bool sec_plugin_set_has_op(const sec_plugin_set *set, const char *op) {
    for (int64_t k = 0; k < set->kernels; k++)
        if (is_for_op(&set->kernel[k], op)) return true;
    return false;
}

/* A node that is to be bound. */
typedef struct {
    sec_graph *graph;
    sec_node *node;
    const char *op;
    const int64_t *dims;
    const sec_signature *op_signature;
} node_request;

/* Tells the other kernels for an op why they were not used. */
static void refuse_others(sec_plugin_set *set, const sec_plugin_kernel *chosen) {
    const char *op = chosen->kernel.op;
    for (int64_t k = 0; k < set->kernels; k++) {
        sec_plugin_kernel *other = &set->kernel[k];
        if (other != chosen && is_for_op(other, op))
            SEC_PRINT(other->refusal, "%s serves %s first", chosen->source, op);
    }
}

static int try_kernel(sec_plugin_set *set, sec_plugin_kernel *candidate, const node_request *request) {
    const int status = sec_plugin_adapter_bind(request->graph, request->node, &candidate->kernel, request->op_signature,
                                               request->dims, &set->watch);
    if (status) {
        SEC_PRINT(candidate->refusal, "%s", sec_message());
        return status == SEC_UNSUPPORTED ? status : SEC_FAIL("%s: %s", candidate->source, candidate->refusal);
    }

    request->node->origin = candidate->source;
    candidate->is_used = true;
    refuse_others(set, candidate);
    return 0;
}

typedef enum { GRAPH_DTYPE, OTHER_DTYPE } dtype_match;

/* Binds the node to the first kernel that accepts it, among those for its op whose dtype matches in the given way. */
static int try_kernels(sec_plugin_set *set, const node_request *request, dtype_match wanted) {
    for (int64_t k = 0; k < set->kernels; k++) {
        sec_plugin_kernel *candidate = &set->kernel[k];
        const dtype_match match = candidate->kernel.dtype == request->graph->dtype ? GRAPH_DTYPE : OTHER_DTYPE;
        if (!is_for_op(candidate, request->op) || match != wanted) continue;

        const int status = try_kernel(set, candidate, request);
        if (status != SEC_UNSUPPORTED) return status;
    }
    return SEC_UNSUPPORTED;
}

/* Kernels of the graph's dtype come first, since they need no casts. */
static int choose_kernel(sec_plugin_set *set, const node_request *request) {
    const int status = try_kernels(set, request, GRAPH_DTYPE);
    if (status != SEC_UNSUPPORTED) return status;
    return try_kernels(set, request, OTHER_DTYPE);
}

static int bind_node(void *context, sec_graph *graph, sec_node *node, const char *op, const int64_t *dims) {
    sec_plugin_set *set = context;
    if (!sec_plugin_set_has_op(set, op)) return SEC_UNSUPPORTED;

    sec_signature *op_signature = malloc(sizeof *op_signature);
    if (!op_signature) return SEC_FAIL("out of memory");

    const node_request request = {.graph = graph, .node = node, .op = op, .dims = dims, .op_signature = op_signature};
    int status = sec_kernel_signature(sec_op_named(op, SECANT_F64), op_signature);
    if (!status) status = choose_kernel(set, &request);
    free(op_signature);
    return status;
}

sec_graph_hooks sec_plugin_set_hooks(sec_plugin_set *set) {
    return (sec_graph_hooks){.bind = bind_node, .bind_context = set};
}

static bool is_source_used(const sec_plugin_set *set, const char *source) {
    for (int64_t k = 0; k < set->kernels; k++)
        if (set->kernel[k].source == source && set->kernel[k].is_used) return true;
    return false;
}

int sec_plugin_set_check_used(const sec_plugin_set *set) {
    for (int64_t k = 0; k < set->kernels; k++) {
        const sec_plugin_kernel *kernel = &set->kernel[k];
        if (!is_source_used(set, kernel->source))
            return SEC_FAIL("%s would not be used: %s", kernel->source, kernel->refusal);
    }
    return 0;
}
