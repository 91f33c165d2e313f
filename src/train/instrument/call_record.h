/* A kernel's call in training, copied to the host, where it can be judged, described and saved. */
#ifndef SEC_TRAIN_INSTRUMENT_CALL_RECORD_H
#define SEC_TRAIN_INSTRUMENT_CALL_RECORD_H

#include "train/graph/graph.h"
#include "verify/checks/thresholds.h"
#include "verify/run_case.h"

enum { SEC_CALL_TENSORS = 32 };

/* Arguments and results are as for a subject. */
typedef struct {
    sec_graph *graph;
    sec_node *node;
    int64_t order[2]; /* of forward and backward among all calls; 0 for one that was not taken */
    double attribute[SEC_MAX_ATTRIBUTES];
    double *argument[SEC_CALL_TENSORS], *result[SEC_CALL_TENSORS];
} sec_call;

/* What went wrong in a call. */
typedef struct {
    int64_t step; /* from 1; 0 while there is no incident */
    sec_call call;
    bool backward;
    const char *op; /* the call's, or what stands between calls */
    char tensor[96];
    sec_finding finding;
    int64_t time;    /* the step in the window, or -1 */
    char more[1024]; /* further lines for people */
} sec_incident;

/* The tensor behind argument or result k; its data is NULL if the call has none. */
const secant_tensor *sec_call_tensor(const sec_node *node, int k, bool is_result);

static inline int sec_call_tensors(const sec_node *node) {
    return node->launch.call.inputs + node->launch.call.outputs;
}

/* Whether a pass reads tensor k's argument, or else writes its result. */
static inline bool sec_call_reads(const sec_node *node, int k, bool backward) {
    return (k < node->launch.call.inputs) != backward;
}

static inline const sec_sharpness *sec_call_sharpness(const sec_node *node, const sec_case_result *outcome, int k) {
    return k < node->launch.call.inputs ? &outcome->din[k] : &outcome->out[k - node->launch.call.inputs];
}

/* The signature of the node's op. Each call may replace the one before. */
const sec_signature *sec_call_signature(const sec_node *node);

/* Copies a pass's arguments, or its results, from the device. */
int sec_call_take(sec_call *call, bool backward, bool results, sec_pool *pool);

/* Holds the results against the op's reference. `keep` is as for a subject, and is then always called. */
int sec_call_judge(const sec_call *call, int (*keep)(void *, const struct sec_case_run *), void *context,
                   sec_case_result *outcome);

/* Fills in an incident from a finding about the call's tensors. */
void sec_incident_open(sec_incident *incident, const sec_call *call, const sec_finding *finding, int64_t step);

/* The layer that the incident's tensor belongs to. */
void sec_incident_layer(const sec_incident *incident, char *text, size_t size);

#endif
