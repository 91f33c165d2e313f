/* Keeps every call of one training step, and judges each against its op's reference on the inputs that it really got.
 */
#ifndef SEC_TRAIN_INSTRUMENT_AUDIT_H
#define SEC_TRAIN_INSTRUMENT_AUDIT_H

#include "train/instrument/call_record.h"
#include "train/instrument/plugin_kernels.h"

/* What all audited steps showed of one kernel. */
typedef struct {
    const char *op, *origin;
    secant_dtype dtype;
    int64_t calls, unjudged;
    double share, resolution; /* the largest part of a bound used; the best, over calls, of the worst result's */
} sec_tally_of_calls;

/* Starts as {.tap.visit = sec_audit_visit}. */
typedef struct {
    sec_tap tap;
    sec_call *call;
    int64_t calls;
    sec_tally_of_calls *tally;
    int64_t tallies;
    sec_pool pool; /* of the step */
} sec_audit;

int sec_audit_visit(sec_tap *tap, sec_graph *graph, sec_node *node, bool backward, bool is_after);

/* Judges the calls that were kept. SEC_FOUND fills in the incident, from the call that went wrong first; its tensors
 * last until the audit is cleared. `heard` may be NULL, or gets each call's outcome. */
int sec_audit_judge(sec_audit *audit, int64_t step, sec_incident *incident,
                    void (*heard)(void *context, const sec_call *call, const sec_case_result *outcome), void *context);

/* Forgets the step's calls. */
void sec_audit_clear(sec_audit *audit);
void sec_audit_close(sec_audit *audit);

#endif
