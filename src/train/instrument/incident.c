/* Placing a finding in the model: in which tensor, time step and layer it lies. */
#include "train/instrument/incident.h"

#include "core/text.h"
#include "ops/op.h"

#include <ctype.h>

static bool leads_with_dim(const sec_signature *signature, const sec_spec *spec, const char *dim) {
    return sec_spec_axis(spec, sec_find_dim(signature, dim)) == 0;
}

/* Returns the time step of the element that a finding points at. A sequence's first axis, t, is time. Elsewhere in a
 * net, the rows n go by time step and within that by batch row. */
static int64_t time_step_of(const sec_call_record *call, const sec_spec *spec, const sec_finding *finding) {
    const sec_graph_tracking *tracking = &call->graph->tracking;
    if (finding->rank < 1 || !tracking->has_time) return SEC_NO_TIME_STEP;

    const sec_signature *signature = sec_node_signature(call->node);
    if (leads_with_dim(signature, spec, "t")) return call->node->first_step + finding->index[0];
    if (leads_with_dim(signature, spec, "n")) return finding->index[0] / SEC_MAX(tracking->shard.count, 1);
    return SEC_NO_TIME_STEP;
}

void sec_incident_init(sec_incident *incident, const sec_call_record *call, const sec_finding *finding, int64_t step) {
    const sec_node *node = call->node;
    *incident = (sec_incident){
        .step = step,
        .call = *call,
        .pass = finding->is_gradient ? SEC_BACKWARD_PASS : SEC_FORWARD_PASS,
        .op = node->kernel->op,
        .finding = *finding,
        .time_step = SEC_NO_TIME_STEP,
    };

    /* A finding may be about no tensor, or about an extra output that only the plug-in has. */
    const int tensors = node->launch.call.inputs + node->launch.call.outputs;
    if (finding->tensor < 0 || finding->tensor >= tensors) return;

    const sec_spec *spec = &sec_node_signature(node)->tensor[finding->tensor];
    SEC_PRINT(incident->tensor, "%s", spec->name);
    incident->time_step = time_step_of(call, spec, finding);
}

void sec_incident_layer(const sec_incident *incident, char *text, size_t size) {
    const sec_node *node = incident->call.node;

    /* A fused op's tensors end in the number of their layer, as in h0_1, except for x below all and y above. */
    const char *layer_op = sec_op_traits_of(node->kernel->op).fuses;
    const char *suffix = strrchr(incident->tensor, '_');
    if (layer_op && suffix && isdigit((unsigned char)suffix[1])) {
        const int layer = incident->call.graph->tracking.stage + (suffix[1] - '0');
        sec_append(text, size, "%s%d", layer_op, layer);
        return;
    }

    sec_append(text, size, "%s", node->layer ? node->layer : node->name);
}
