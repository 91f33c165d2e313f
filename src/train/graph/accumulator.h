/* An accumulator adds a further term to a gradient, where more than one call makes it. Like a sum over replicas, it
 * comes between the calls of a step: it is not tracked, and no plug-in serves it. */
#ifndef SEC_TRAIN_GRAPH_ACCUMULATOR_H
#define SEC_TRAIN_GRAPH_ACCUMULATOR_H

#include "train/graph/graph.h"

/* One that is all zero is not open. */
typedef struct {
    sec_graph graph;
    void *term; /* [count], for a call to write */
    int64_t count;
    double factor;
} sec_accumulator;

/* Readies sum += factor * term, on the device of `beside` and in its dtype. An accumulator must stay at its address,
 * and is to be closed even if opening it failed. */
int sec_accumulator_open(sec_accumulator *accumulator, const sec_graph *beside, void *sum, int64_t count,
                         double factor);

/* Enqueues that addition. Does nothing if the accumulator is not open. */
int sec_accumulator_add(sec_accumulator *accumulator);

bool sec_accumulator_holds(const sec_accumulator *accumulator, const void *address);

void sec_accumulator_close(sec_accumulator *accumulator);

#endif
