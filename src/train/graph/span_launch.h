/* Runs the passes of a spanwise kernel piece by piece. */
#ifndef SEC_TRAIN_GRAPH_SPAN_LAUNCH_H
#define SEC_TRAIN_GRAPH_SPAN_LAUNCH_H

#include "device/launch.h"

typedef enum {
    SEC_WHOLE_PASS, /* all pieces, in their order */
    SEC_ONE_SPAN,
    SEC_PARAMETER_GRADIENTS /* the piece of backward that follows all its spans */
} sec_piece_kind;

typedef struct {
    sec_pass pass;
    sec_piece_kind kind;
    int span; /* for SEC_ONE_SPAN */
} sec_pass_piece;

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

/* Cuts a launch into spans. Its kernel must be spanwise, and it must have its tensors and its workspace. The result
 * lasts as long as the launch and the memory, from which it takes the kernel's cache. */
int sec_span_launch_open(sec_span_launch *by_spans, sec_launch *launch, sec_memory *memory, sec_span_plan plan);

/* Enqueues a piece of a pass on the device's stream. */
int sec_span_launch_run(const sec_span_launch *by_spans, sec_pass_piece piece);

/* Returns whether a pass is complete after a piece. */
bool sec_piece_ends_pass(const sec_span_launch *by_spans, sec_pass_piece piece);

#endif
