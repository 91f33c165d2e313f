/* Finds the call that first made a value that is not finite. No call of a step reuses another's memory, so what each
 * made is still there to be looked at, even if it would not happen twice. The step is then replayed call by call, which
 * tells whether it does, and shows each replica's gradients as they were before they were summed. */
#include "core/text.h"
#include "ops/op.h"
#include "train/trainer.h"
#include "verify/compare/stats.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

typedef struct {
    sec_graph *graph;
    sec_node *node;
    bool backward;
} pass;

typedef struct {
    sec_trainer *trainer;
    pass *passes;
    int64_t count, step;
    const sec_node *masker; /* the latest to make a logit of -Inf, which is legal */
} hunt;

static int by_order(const void *a, const void *b) {
    const pass *p = a, *q = b;
    return p->node->call_number[p->backward] < q->node->call_number[q->backward] ? -1 : 1;
}

/* The updates of the step before count too, since only this step's loss shows what they left. A call in place that kept
 * its inputs was caught in the act, and has spoilt what others made. */
static int list_passes(hunt *h) {
    sec_graph *graph;
    for (int r = 0; r < h->trainer->replicas; r++)
        for (int g = 0; (graph = sec_trainer_graph(h->trainer, r, g)); g++)
            for (sec_node *node = graph->first; node; node = node->next)
                for (int backward = 0; backward < 2; backward++) {
                    if (!node->call_number[backward] || node->step < h->step - graph->tracking.is_update || node->step > h->step)
                        continue;
                    if (backward && node->call_number[1] < node->call_number[0]) continue;
                    SEC_TRY(sec_grow(&h->passes, h->count, sizeof *h->passes));
                    h->passes[h->count++] = (pass){graph, node, backward};
                }
    for (int64_t k = 0; k < h->count; k++)
        if (h->passes[k].node->saved_input[0]) *h->passes = h->passes[k], h->count = 1;
    if (h->count) qsort(h->passes, (size_t)h->count, sizeof *h->passes, by_order);
    return 0;
}

static sec_stats survey(const double *values, const secant_tensor *tensor) {
    sec_stats stats = {0};
    sec_stats_add(&stats, values, SECANT_F64, secant_count(tensor), (int64_t[SEC_NONFINITE_KINDS]){0});
    return stats;
}

static void append_kinds(char *text, size_t size, const sec_stats *stats, const char *lead) {
    static const char *const names[] = {"NaN", "+Inf", "-Inf"};
    for (int kind = 0; kind < SEC_NONFINITE_KINDS; kind++)
        if (stats->nonfinite[kind])
            sec_append(text, size, "%s%" PRId64 " %s", lead, stats->nonfinite[kind], names[kind]), lead = " and ";
}

static void describe_inputs(const sec_call_record *call, sec_incident *incident) {
    char *const text = incident->details;
    const size_t size = sizeof incident->details;
    for (int k = 0, listed = 0; k < sec_call_tensors(call->node); k++) {
        const sec_spec *spec = &sec_node_signature(call->node)->tensor[k];
        if (!sec_call_values(call, k, false)) continue;
        const sec_stats stats = survey(sec_call_values(call, k, false), &call->node->launch.in[k]);
        sec_append(text, size, "%s%s%s",
                   listed++ ? ", " : "its inputs: ", k < call->node->launch.call.inputs ? "" : "grad/", spec->name);
        if (stats.finite) sec_append(text, size, " %.3g to %.3g", (double)stats.min, (double)stats.max);
        append_kinds(text, size, &stats, " with ");
        if (stats.nonfinite[SEC_NAN] || stats.nonfinite[SEC_POSINF])
            SEC_PRINT(incident->finding.why,
                      "its %s was not finite already, and no op's result is, so a kernel wrote where it should not; "
                      "--verify-every 1 names a plug-in that does",
                      spec->name);
    }
}

/* Backward goes through time from the end, so there the last such element came first. */
static void accuse(const hunt *h, const sec_call_record *call, int k, bool backward, sec_incident *incident) {
    const secant_tensor *tensor = &call->node->launch.in[k];
    const sec_stats stats = survey(sec_call_values(call, k, true), tensor);
    const int64_t count = secant_count(tensor), step = backward && tensor->rank == 3 ? -1 : 1;
    int64_t at = step > 0 ? 0 : count - 1;
    sec_finding finding;
    while (isfinite(sec_call_values(call, k, true)[at])) at += step;
    sec_found(&finding, SEC_NONFINITE, k, backward, "%s%s is not finite", backward ? "the gradient of " : "",
              sec_node_signature(call->node)->tensor[k].name);
    append_kinds(finding.what, sizeof finding.what, &stats, ": ");
    SEC_APPEND(finding.what, " in %" PRId64 " elements", count);
    sec_finding_at(&finding, tensor, at);
    sec_incident_init(incident, call, &finding, call->node->step + 1);
    if (h->masker)
        SEC_PRINT(incident->details, "%s made logits of -Inf, which is legal unless a target has one\n", h->masker->name);
}

/* Of a fused kernel's layers, forward runs the lowest first and backward the highest. */
static int first_spoilt(hunt *h, const sec_call_record *call, bool backward) {
    const sec_node *node = call->node;
    const bool is_fused = sec_op_part(sec_op_named(node->kernel->op, SECANT_F64));
    const int tensors = sec_call_tensors(node), inputs = node->launch.call.inputs;
    for (int n = 0; n < tensors; n++) {
        const int k = !is_fused ? n : backward ? tensors - 1 - n : (n + inputs + 1) % tensors;
        if (!sec_call_values(call, k, true) || sec_call_reads(node, k, backward)) continue;
        const sec_stats stats = survey(sec_call_values(call, k, true), &node->launch.in[k]);
        const bool are_logits = !backward && node->next && strcmp(node->next->kernel->op, "cross_entropy") == 0;
        if (stats.nonfinite[SEC_NAN] || stats.nonfinite[SEC_POSINF] || (stats.nonfinite[SEC_NEGINF] && !are_logits))
            return k;
        if (stats.nonfinite[SEC_NEGINF]) h->masker = node;
    }
    return -1;
}

static int inspect(hunt *h, const pass *p, sec_incident *incident) {
    sec_pool scratch = {0}, *pool = &h->trainer->pool;
    sec_call_record call = {p->graph, p->node, .call_number = {p->node->call_number[0], p->node->call_number[1]}};
    int status = sec_call_record_fetch(&call, sec_pass_results(p->backward), &scratch);
    const int k = status ? -1 : first_spoilt(h, &call, p->backward);
    sec_pool_free(&scratch);
    if (k < 0) return status;
    call.arrays = (sec_arrays){0};
    for (int part = 0; part < 2 + 2 * p->backward; part++) SEC_TRY(sec_call_record_fetch(&call, (part % 2 ? sec_pass_results : sec_pass_arguments)(part / 2), pool));
    accuse(h, &call, k, p->backward, incident);
    if (p->graph->tracking.is_update && !p->node->saved_input[0] && p->node->step < h->step)
        SEC_PRINT(incident->finding.why, "it works in place, so its inputs are gone; the fault is its own, or that of "
                                         "a kernel that wrote to them, which --verify-every 1 tells apart");
    else
        describe_inputs(&call, incident);
    return 0;
}

/* Updates work in place, and cannot be run again. */
static int search(hunt *h, bool replays, sec_incident *incident) {
    h->masker = NULL;
    for (const pass *p = h->passes; !incident->step && p < h->passes + h->count; p++) {
        if (replays && p->graph->tracking.is_update) continue;
        if (replays) SEC_TRY(sec_node_call(p->node, p->backward));
        SEC_TRY(inspect(h, p, incident));
    }
    return 0;
}

static int trace(hunt *h) {
    sec_trainer *t = h->trainer;
    sec_incident *first = &t->incident, *again = SEC_NEW(&t->pool, sec_incident, 1);
    if (!again) return SEC_FAILED;
    for (int d = 0; d < t->devices; d++) SEC_TRY(sec_device_finish(&t->device[d]));
    SEC_TRY(list_passes(h));
    SEC_TRY(search(h, false, first));
    if (!first->step || first->call.graph->tracking.is_update) return 0;
    SEC_TRY(search(h, true, again));
    const void *spoilt = sec_call_tensor(first->call.node, first->finding.tensor, true)->data;
    const bool was_summed =
        t->replicas * t->ranks.size > 1 && first->pass &&
        (first->call.node == t->replica[first->call.graph->tracking.replica].net.stage[first->call.graph->tracking.stage].norm.shared_node ||
         sec_trainer_block_of(t, first->call.graph->tracking.replica, spoilt, true) >= 0);
    if (was_summed && again->step)
        *first = *again;
    else if (was_summed)
        SEC_APPEND(first->details, "\nthis is a sum over replicas, and no replay here makes it: it came from another "
                                "rank, or from the sum, or does not repeat");
    else if (!again->step)
        SEC_APPEND(first->details,
                   "\na replay of the step is finite, which points to a race or to state kept between calls");
    return 0;
}

int sec_trainer_not_finite(sec_trainer *t, const char *what, const sec_param_group *block, int64_t step) {
    hunt h = {.trainer = t, .step = step};
    t->hooks.call_hook = NULL;
    const int status = trace(&h);
    free(h.passes);
    SEC_TRY(status);
    return SEC_STATUS(SEC_FOUND, "the %s%s is not finite at step %" PRId64 ", which was not applied", what,
                      block ? block->name : "", step + 1);
}

int sec_state_watch_open(sec_trainer *t, sec_replica *replica) {
    const int64_t count = replica->net.batch * t->model.hidden;
    for (int s = 0; t->config.guard && !t->model.form.is_flat && s < t->model.layers; s++) {
        sec_graph *graph = &replica->watch[s];
        void *largest;
        *graph = sec_graph_empty(replica->net.plan.device[s], t->model.dtype, &t->hooks);
        SEC_TRY(sec_graph_alloc(graph, 2, &largest));
        SEC_TRY(sec_readback_open(&replica->largest[s], graph, largest, 2));
        for (int part = 0; part < 2; part++)
            SEC_TRY(sec_graph_add(graph, "scan", "scan", &count, &replica->net.stage[s].final_state[part],
                                  &(sec_port){sec_graph_at(graph, largest, part), NULL}));
    }
    return 0;
}

int sec_state_watch(sec_replica *replica, int stage) {
    SEC_TRY(sec_graph_run(&replica->watch[stage], SEC_FORWARD_PASS));
    return replica->watch[stage].first ? sec_readback_request(&replica->largest[stage]) : 0;
}

bool sec_state_is_finite(const sec_replica *replica, int stage) {
    return isfinite(sec_readback_sum(&replica->largest[stage]));
}
