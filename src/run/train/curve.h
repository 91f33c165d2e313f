/* A curve is a value for each of some consecutive training steps, such as the loss. */
#ifndef SEC_RUN_TRAIN_CURVE_H
#define SEC_RUN_TRAIN_CURVE_H

#include "core/result.h"

typedef struct {
    const double *values;
    int64_t count;
    int64_t steps_before; /* the steps that were taken before that of values[0] */
} sec_curve;

/* Sets a field to a JSON list of [step, value]. A long curve is cut into a few hundred stretches, each of which gives
 * its last step and its mean. A point that is not finite is left out. */
void sec_put_curve(sec_result *result, const char *key, sec_curve curve);

/* Appends a chart, on a logarithmic scale, of the drift of B from A and the drift that a nudge causes. The two curves
 * cover the same steps. Nothing is appended if both are zero throughout. */
void sec_append_drift_chart(char *text, size_t size, sec_curve drift, sec_curve nudge_drift);

#endif
