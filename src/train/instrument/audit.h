/* An audit records every call of one training step, and judges each against its op's reference on the inputs that it
 * really got. */
#ifndef SEC_TRAIN_INSTRUMENT_AUDIT_H
#define SEC_TRAIN_INSTRUMENT_AUDIT_H

#include "train/instrument/incident.h"

/* What all audited steps showed of one kernel. */
typedef struct {
    const char *op;
    const char *origin;
    secant_dtype dtype;
    int64_t calls;
    int64_t unjudged;      /* of those, the ones that left some result at a low resolution */
    double bound_fraction; /* the largest fraction of a bound that an error used */
    double resolution;     /* that of a call's worst result, in the call where this was best */
} sec_kernel_tally;

/* It starts as {0}. */
typedef struct {
    sec_call_record *record; /* of the latest step, in the order of their forward passes */
    int64_t records;
    sec_pool pool; /* holds the arrays of the records */

    sec_kernel_tally *tally;
    int64_t tallies;
} sec_audit;

/* Records the arguments of a pass before it, or its results after it. */
int sec_audit_record(sec_audit *audit, sec_graph *graph, sec_node *node, sec_pass pass, sec_call_moment moment);

/* Returns a call hook that hands every call to sec_audit_record. */
sec_call_hook sec_audit_hook(sec_audit *audit);

/* Is told how each call was judged. */
typedef struct {
    void (*judged)(void *context, const sec_call_record *record, const sec_case_result *result);
    void *context;
} sec_audit_listener;

/* Judges the recorded calls, and adds them to the tallies. If any is wrong, it returns SEC_FOUND and fills in the
 * incident from the earliest, whose arrays last until the audit is cleared. `listener` may be NULL. */
int sec_audit_judge(sec_audit *audit, int64_t step, sec_incident *incident, const sec_audit_listener *listener);

/* Forgets the step's calls, and keeps the tallies. */
void sec_audit_clear(sec_audit *audit);

void sec_audit_close(sec_audit *audit);

#endif
