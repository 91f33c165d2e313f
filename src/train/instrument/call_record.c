#include "train/instrument/call_record.h"

#include "core/text.h"
#include "ops/op.h"

#include <stdlib.h>

const secant_tensor *sec_call_tensor(const sec_node *node, int k, bool is_result) {
    return (k < node->launch.call.inputs) == is_result ? &node->launch.din[k] : &node->launch.in[k];
}

const sec_signature *sec_call_signature(const sec_node *node) {
    static sec_signature signature;
    static const secant_kernel *parsed;
    const secant_kernel *op = sec_op_named(node->kernel->op, SECANT_F64);
    if (op != parsed) (void)sec_kernel_signature(parsed = op, &signature);
    return &signature;
}

int sec_call_take(sec_call *call, bool backward, bool results, sec_pool *pool) {
    const sec_node *node = call->node;
    for (int a = 0; a < node->launch.call.attributes; a++) call->attribute[a] = node->launch.attribute[a].value;
    for (int k = 0; k < sec_call_tensors(node); k++) {
        secant_tensor tensor = *sec_call_tensor(node, k, results);
        if (sec_call_reads(node, k, backward) == results || !tensor.data) continue;
        if (backward && !sec_spec_has_gradient(&sec_call_signature(node)->tensor[k])) continue;
        double **values = results ? &call->result[k] : &call->argument[k];
        if (!results && k < SEC_COUNT(node->before) && node->before[k]) tensor.data = node->before[k];
        if (!*values && !(*values = SEC_NEW(pool, double, secant_count(&tensor)))) return SEC_FAILED;
        SEC_TRY(sec_graph_read(call->graph, &tensor, *values));
    }
    return 0;
}

/* A plug-in is held to the reference of its op, whatever reference it brings, and to no more digits than the graph
 * stores. */
int sec_call_judge(const sec_call *call, int (*keep)(void *, const struct sec_case_run *), void *context,
                   sec_case_result *outcome) {
    static sec_subject subject;
    secant_kernel kernel = *call->node->kernel;
    sec_case at = {.seed = (uint64_t)call->order[0], .explains = true, .saves = keep};
    sec_arrays results = {0};
    kernel.reference = NULL;
    if (kernel.dtype == SECANT_F64) kernel.dtype = call->graph->dtype;
    SEC_TRY(sec_subject_open(&subject, &kernel, NULL));
    subject.save = keep;
    subject.save_context = context;
    memcpy(at.dim, call->node->dim, sizeof at.dim);
    memcpy(at.attribute, call->attribute, sizeof at.attribute);
    const int inputs = call->node->launch.call.inputs;
    for (int k = 0; k < inputs; k++) subject.given.in[k] = call->argument[k], results.din[k] = call->result[k];
    for (int k = inputs; k < sec_call_tensors(call->node); k++)
        subject.given.dout[k - inputs] = call->argument[k], results.out[k - inputs] = call->result[k];
    sec_judge_case(&subject, &at, &results, outcome);
    sec_subject_close(&subject);
    return outcome->verdict == SEC_ERROR ? SEC_FAIL("%s", outcome->finding.what) : 0;
}

/* A sequence's first axis is time. Elsewhere in a net, rows go by time and then by lane. */
static int64_t time_of(const sec_call *call, const sec_spec *spec, const sec_finding *finding) {
    const sec_signature *signature = sec_call_signature(call->node);
    if (finding->rank < 1 || !call->graph->has_time) return -1;
    if (sec_spec_axis(spec, sec_find_dim(signature, "t")) == 0) return finding->index[0];
    return sec_spec_axis(spec, sec_find_dim(signature, "n")) == 0
               ? finding->index[0] / SEC_MAX(call->graph->shard.count, 1)
               : -1;
}

void sec_incident_open(sec_incident *incident, const sec_call *call, const sec_finding *finding, int64_t step) {
    static const sec_spec none;
    const bool has_tensor = finding->tensor >= 0 && finding->tensor < sec_call_tensors(call->node);
    const sec_spec *spec = has_tensor ? &sec_call_signature(call->node)->tensor[finding->tensor] : &none;
    *incident = (sec_incident){step,
                               *call,
                               finding->is_gradient,
                               call->node->kernel->op,
                               .finding = *finding,
                               .time = time_of(call, spec, finding)};
    SEC_PRINT(incident->tensor, "%s", spec->name);
}

/* A fused kernel's tensors end in the number of their layer, but for x below all and y above. */
void sec_incident_layer(const sec_incident *incident, char *text, size_t size) {
    const sec_node *node = incident->call.node;
    const char *number = strrchr(incident->tensor, '_');
    const bool is_fused = sec_op_part(sec_op_named(node->kernel->op, SECANT_F64));
    if (is_fused && number && strchr("0123456789", number[1]))
        sec_append(text, size, "lstm%d", incident->call.graph->stage + number[1] - '0');
    else
        sec_append(text, size, "%s", node->layer ? node->layer : node->name);
}
