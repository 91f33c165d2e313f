/* Recording the calls of a training step, and judging them afterwards. */
#include "train/instrument/audit.h"

#include "verify/checks/thresholds.h"

#include <math.h>
#include <stdlib.h>

static int add_record(sec_audit *audit, sec_graph *graph, sec_node *node) {
    SEC_TRY(sec_grow(&audit->record, audit->records, sizeof *audit->record));
    audit->record[audit->records] = (sec_call_record){.graph = graph, .node = node, .may_cut_table = true};
    audit->records++;
    return 0;
}

/* Returns the record of a node's latest forward pass, or NULL. */
static sec_call_record *latest_record(sec_audit *audit, const sec_node *node) {
    for (int64_t k = audit->records - 1; k >= 0; k--)
        if (audit->record[k].node == node) return &audit->record[k];
    return NULL;
}

int sec_audit_record(sec_audit *audit, sec_graph *graph, sec_node *node, sec_pass pass, sec_call_moment moment) {
    if (pass == SEC_FORWARD_PASS && moment == SEC_BEFORE_CALL) SEC_TRY(add_record(audit, graph, node));

    sec_call_record *record = latest_record(audit, node);
    if (!record) return 0;

    record->call_number[pass] = node->call_number[pass];
    const sec_operand_role role = moment == SEC_BEFORE_CALL ? sec_pass_arguments(pass) : sec_pass_results(pass);
    return sec_call_record_fetch(record, role, &audit->pool);
}

static int visit_call(void *audit, sec_graph *graph, sec_node *node, sec_pass pass, sec_call_moment moment) {
    return sec_audit_record(audit, graph, node, pass, moment);
}

sec_call_hook sec_audit_hook(sec_audit *audit) {
    return (sec_call_hook){.visit = visit_call, .context = audit};
}

/* Returns the tally of a node's kernel, which is added if it is new; or NULL if memory runs out. */
static sec_kernel_tally *tally_of(sec_audit *audit, const sec_node *node) {
    for (int64_t k = 0; k < audit->tallies; k++) {
        sec_kernel_tally *tally = &audit->tally[k];
        if (tally->origin == node->origin && strcmp(tally->op, node->kernel->op) == 0) return tally;
    }

    if (sec_grow(&audit->tally, audit->tallies, sizeof *audit->tally)) return NULL;
    sec_kernel_tally *tally = &audit->tally[audit->tallies];
    audit->tallies++;
    *tally = (sec_kernel_tally){.op = node->kernel->op, .origin = node->origin, .dtype = node->kernel->dtype};
    return tally;
}

/* Returns the resolution of a call's worst result, or 0 if all of its results are rightly zero. */
static double worst_resolution(const sec_call_record *record, const sec_case_result *result) {
    const secant_call *call = &record->node->launch.call;
    double worst = 0;
    for (int o = 0; o < call->outputs; o++)
        if (record->arrays.out[o] && !result->out[o].is_rightly_zero) worst = fmax(worst, result->out[o].resolution);
    for (int i = 0; i < call->inputs; i++)
        if (record->arrays.din[i] && !result->din[i].is_rightly_zero) worst = fmax(worst, result->din[i].resolution);
    return worst;
}

/* Returns the better of two resolutions, where 0 stands for none. */
static double better_resolution(double a, double b) {
    if (a == 0) return b;
    if (b == 0) return a;
    return fmin(a, b);
}

static int add_to_tally(sec_audit *audit, const sec_call_record *record, const sec_case_result *result) {
    sec_kernel_tally *tally = tally_of(audit, record->node);
    if (!tally) return SEC_FAILED;

    const double resolution = worst_resolution(record, result);
    tally->calls++;
    if (resolution >= SEC_LOW_RESOLUTION) tally->unjudged++;
    tally->bound_fraction = fmax(tally->bound_fraction, result->bound_fraction);
    tally->resolution = better_resolution(tally->resolution, resolution);
    return 0;
}

int sec_audit_judge(sec_audit *audit, int64_t step, sec_incident *incident, const sec_audit_listener *listener) {
    int64_t earliest_fault = INT64_MAX; /* the number of the earliest call that is known to be wrong */
    bool has_fault = false;

    for (int64_t k = 0; k < audit->records; k++) {
        /* A wrong backward pass does not end the search, since later records may have run before it. */
        const sec_call_record *record = &audit->record[k];
        if (record->call_number[SEC_FORWARD_PASS] >= earliest_fault) break;

        sec_case_result result;
        SEC_TRY(sec_call_record_judge(record, NULL, NULL, &result));
        if (listener) listener->judged(listener->context, record, &result);
        if (result.verdict != SEC_FINDING) {
            SEC_TRY(add_to_tally(audit, record, &result));
            continue;
        }

        const sec_pass wrong_pass = result.finding.is_gradient ? SEC_BACKWARD_PASS : SEC_FORWARD_PASS;
        if (record->call_number[wrong_pass] > earliest_fault) continue;
        earliest_fault = record->call_number[wrong_pass];
        has_fault = true;
        sec_incident_init(incident, record, &result.finding, step);
    }

    return has_fault ? SEC_STATUS(SEC_FOUND, "a call does not match its reference") : 0;
}

void sec_audit_clear(sec_audit *audit) {
    free(audit->record);
    audit->record = NULL;
    audit->records = 0;
    sec_pool_free(&audit->pool);
}

void sec_audit_close(sec_audit *audit) {
    sec_audit_clear(audit);
    free(audit->tally);
}
