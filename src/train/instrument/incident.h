/* An incident is what went wrong in a call of a training step, and where. */
#ifndef SEC_TRAIN_INSTRUMENT_INCIDENT_H
#define SEC_TRAIN_INSTRUMENT_INCIDENT_H

#include "train/instrument/call_record.h"

enum { SEC_NO_TIME_STEP = -1 };

typedef struct {
    int64_t step; /* counted from 1; 0 while there is no incident */
    sec_call_record call;
    sec_pass pass;
    const char *op; /* the call's, or what stands between calls, such as "all-reduce" */
    char tensor[96];
    sec_finding finding;
    int64_t time_step;  /* in the window, or SEC_NO_TIME_STEP */
    char details[1024]; /* further lines for people */
} sec_incident;

/* Fills in an incident from a finding about a call's tensors. It shares the record's arrays. */
void sec_incident_init(sec_incident *incident, const sec_call_record *call, const sec_finding *finding, int64_t step);

/* Appends the name of the layer that the incident's tensor belongs to. */
void sec_incident_layer(const sec_incident *incident, char *text, size_t size);

#endif
