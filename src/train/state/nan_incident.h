/* Looks at one pass of one node for results that are not finite, and describes them as an incident. */
#ifndef SEC_TRAIN_STATE_NAN_INCIDENT_H
#define SEC_TRAIN_STATE_NAN_INCIDENT_H

#include "train/instrument/incident.h"

/* One pass of one node. */
typedef struct {
    sec_graph *graph;
    sec_node *node;
    sec_pass pass;
} sec_node_pass;

/* Looks at the passes of one step, in the order in which they ran. It starts with `step` and `pool` set. */
typedef struct {
    int64_t step;                 /* counted from 0 */
    sec_pool *pool;               /* holds the arrays of an incident */
    const sec_node *masking_node; /* the latest so far that made a logit of -Inf, which is legal; or NULL */
} sec_nan_inspector;

/* Fills in `incident` if a result of the pass, as it now lies on the device, is not finite. Otherwise it leaves the
 * incident alone. It fails only if the tensors cannot be read. */
int sec_inspect_for_nan(sec_nan_inspector *inspector, const sec_node_pass *pass, sec_incident *incident);

#endif
