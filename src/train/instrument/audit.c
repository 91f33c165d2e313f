#include "train/instrument/audit.h"

#include <math.h>
#include <stdlib.h>

int sec_audit_visit(sec_tap *tap, sec_graph *graph, sec_node *node, bool backward, bool is_after) {
    sec_audit *audit = (sec_audit *)tap;
    if (!backward && !is_after) {
        SEC_TRY(sec_grow(&audit->call, audit->calls, sizeof *audit->call));
        audit->call[audit->calls++] = (sec_call){graph, node, .order = {0}};
    }
    int64_t c = audit->calls - 1;
    while (c >= 0 && audit->call[c].node != node) c--;
    if (c < 0) return 0;
    audit->call[c].order[backward] = node->order[backward];
    return sec_call_take(&audit->call[c], backward, is_after, &audit->pool);
}

static int count(sec_audit *audit, const sec_call *call, const sec_case_result *outcome) {
    const sec_node *node = call->node;
    double worst = 0;
    int64_t at = 0;
    while (at < audit->tallies &&
           (strcmp(audit->tally[at].op, node->kernel->op) != 0 || audit->tally[at].origin != node->origin))
        at++;
    if (at == audit->tallies) {
        SEC_TRY(sec_grow(&audit->tally, audit->tallies, sizeof *audit->tally));
        audit->tally[audit->tallies++] =
            (sec_tally_of_calls){node->kernel->op, node->origin, node->kernel->dtype, .resolution = INFINITY};
    }
    for (int k = 0; k < sec_call_tensors(node); k++)
        if (call->result[k] && !sec_call_sharpness(node, outcome, k)->is_rightly_zero) worst = fmax(worst, sec_call_sharpness(node, outcome, k)->resolution);
    sec_tally_of_calls *tally = &audit->tally[at];
    tally->calls++;
    tally->unjudged += worst >= SEC_LOW_RESOLUTION;
    tally->share = fmax(tally->share, outcome->bound_fraction);
    if (worst > 0 || tally->calls == 1)
        tally->resolution = tally->resolution > 0 ? fmin(tally->resolution, worst) : worst;
    return 0;
}

int sec_audit_judge(sec_audit *audit, int64_t step, sec_incident *incident,
                    void (*heard)(void *context, const sec_call *call, const sec_case_result *outcome), void *context) {
    int64_t earliest = INT64_MAX;
    for (const sec_call *call = audit->call; call < audit->call + audit->calls && call->order[0] < earliest; call++) {
        sec_case_result outcome;
        SEC_TRY(sec_call_judge(call, NULL, NULL, &outcome));
        if (heard) heard(context, call, &outcome);
        if (outcome.verdict != SEC_FINDING) SEC_TRY(count(audit, call, &outcome));
        if (outcome.verdict != SEC_FINDING || call->order[outcome.finding.is_gradient] > earliest) continue;
        earliest = call->order[outcome.finding.is_gradient];
        sec_incident_open(incident, call, &outcome.finding, step);
    }
    return earliest == INT64_MAX ? 0 : SEC_STATUS(SEC_FOUND, "a call parts from its reference");
}

void sec_audit_clear(sec_audit *audit) {
    free(audit->call);
    audit->call = NULL;
    audit->calls = 0;
    sec_pool_free(&audit->pool);
}

void sec_audit_close(sec_audit *audit) {
    sec_audit_clear(audit);
    free(audit->tally);
}
