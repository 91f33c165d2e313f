/* Hands work to a stream by CUDA's rules: those of the default stream, and those of capturing a graph. */
#ifndef SEC_EMU_RUNTIME_SUBMIT_H
#define SEC_EMU_RUNTIME_SUBMIT_H

#include "emu/runtime/queue.h"

/* One operation of a graph. Positions count from 1, and 0 is the start of the graph. */
typedef struct {
    emu_work *work;       /* or NULL */
    int64_t previous;     /* in the same stream */
    int64_t awaited;      /* in another */
    emu_stream *captured; /* the stream that it was captured from, which only tells it from the others */
    int gpu;
} emu_graph_node;

typedef struct {
    emu_graph_node *node;
    int64_t nodes;
    emu_stream *origin; /* where the capture began */
} emu_graph;

/* Gives the stream that a handle stands for. NULL is the default stream of the current GPU. */
emu_error emu_find_stream(emu_stream *handle, emu_stream **stream);

/* Enqueues or captures some work, and gives up the caller's reference to it. NULL is work that could not be made. */
emu_error emu_submit(emu_stream *handle, emu_work *work);

/* Returns the place behind all that has been submitted to a stream. */
emu_mark emu_end_of(emu_stream *stream);

/* Makes a stream wait for a mark. One in the running capture draws the stream into that. */
emu_error emu_submit_wait(emu_stream *stream, emu_mark mark);

/* Fails during a capture. `call` is what would wait for a GPU. */
emu_error emu_require_no_capture(const char *call);

emu_error emu_begin_capture(emu_stream *stream);

/* Gives the graph, which the caller is to destroy; or NULL if it is not valid. */
emu_error emu_end_capture(emu_stream *stream, emu_graph **graph);

void emu_destroy_graph(emu_graph *graph);

#endif
