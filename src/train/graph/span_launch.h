/* Runs a launch of a spanwise kernel in parts. A part is named by the number of its span, or by a constant below. */
#ifndef SEC_TRAIN_GRAPH_SPAN_LAUNCH_H
#define SEC_TRAIN_GRAPH_SPAN_LAUNCH_H

#include "device/launch.h"

enum {
    SEC_PARAMETER_GRADIENTS = -1, /* the part of backward that follows all its spans */
    SEC_WHOLE_PASS = -2           /* all parts, in their order */
};

typedef struct {
    const sec_spanwise_functions *functions;
    sec_launch *launch;
    int spans;
    sec_span_call *call; /* [spans], in the launch's pool */
} sec_span_launch;

typedef struct {
    const sec_span *span;
    int spans;
    bool has_whole_input;
} sec_span_plan;

/* Cuts a launch, which must have its tensors and its workspace, into spans. The result lasts as long as the launch and
 * the memory, from which it takes the kernel's cache. */
int sec_span_launch_open(sec_span_launch *by_spans, sec_launch *launch, sec_memory *memory, sec_span_plan plan);

/* Enqueues a part of a pass on the device's stream. */
int sec_span_launch_run(const sec_span_launch *by_spans, sec_pass pass, int part);

#endif
