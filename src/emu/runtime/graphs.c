/* The runtime's functions for capturing graphs and launching them. An executable graph is a copy of the captured one.
 */
#include "core/pool.h"
#include "emu/runtime/errors.h"
#include "emu/runtime/submit.h"

#include <stdlib.h>

EMU_EXPORT emu_error cudaStreamBeginCapture(emu_stream *handle, int mode) {
    (void)mode;
    emu_stream *stream;
    SEC_TRY(emu_find_stream(handle, &stream));
    return emu_begin_capture(stream);
}

EMU_EXPORT emu_error cudaStreamEndCapture(emu_stream *handle, emu_graph **graph) {
    emu_stream *stream;
    SEC_TRY(emu_find_stream(handle, &stream));
    return emu_end_capture(stream, graph);
}

EMU_EXPORT emu_error cudaStreamIsCapturing(emu_stream *handle, int *status) {
    emu_stream *stream;
    SEC_TRY(emu_find_stream(handle, &stream));
    *status = stream->capture != 0;
    return EMU_SUCCESS;
}

EMU_EXPORT emu_error cudaGraphInstantiateWithFlags(emu_graph **executable, const emu_graph *graph,
                                                   unsigned long long flags) {
    (void)flags;
    if (!graph) return EMU_REFUSE(EMU_INVALID_VALUE, "instantiates what is no graph");

    emu_graph *copy = malloc(sizeof *copy);
    emu_graph_node *node = calloc((size_t)graph->nodes + 1, sizeof *node);
    if (!copy || !node) {
        free(copy);
        free(node);
        return emu_note_error(EMU_OUT_OF_MEMORY);
    }

    for (int64_t k = 0; k < graph->nodes; k++) {
        node[k] = graph->node[k];
        if (node[k].work) node[k].work->references++;
    }
    *copy = (emu_graph){.node = node, .nodes = graph->nodes, .origin = graph->origin};
    *executable = copy;
    return EMU_SUCCESS;
}

EMU_EXPORT emu_error cudaGraphInstantiate(emu_graph **executable, const emu_graph *graph, unsigned long long flags) {
    return cudaGraphInstantiateWithFlags(executable, graph, flags);
}

EMU_EXPORT emu_error cudaGraphDestroy(emu_graph *graph) {
    emu_destroy_graph(graph);
    return EMU_SUCCESS;
}

EMU_EXPORT emu_error cudaGraphExecDestroy(emu_graph *executable) {
    return cudaGraphDestroy(executable);
}

/* Submits the node at a position, and gives its end. What was captured from another stream than the origin goes to a
 * stream of its own, so that it may still overlap. */
static emu_error replay_node(const emu_graph *graph, int64_t position, emu_mark *ends) {
    const emu_graph_node *node = &graph->node[position - 1];
    const bool starts_stream = node->previous == 0 && node->captured != graph->origin;
    emu_stream *stream = starts_stream ? emu_open_stream(node->gpu, false) : ends[node->previous].stream;
    if (!stream) return emu_note_error(EMU_OUT_OF_MEMORY);
    ends[position].stream = stream;

    if (node->work) node->work->references++;
    SEC_TRY(node->work ? emu_submit(stream, node->work) : emu_submit_wait(stream, ends[node->awaited]));
    ends[position] = emu_end_of(stream);
    return EMU_SUCCESS;
}

EMU_EXPORT emu_error cudaGraphLaunch(const emu_graph *graph, emu_stream *handle) {
    if (!graph) return EMU_REFUSE(EMU_INVALID_VALUE, "launches a graph that was never instantiated");

    emu_stream *stream;
    SEC_TRY(emu_find_stream(handle, &stream));
    emu_mark *ends = calloc((size_t)graph->nodes + 1, sizeof *ends);
    if (!ends) return emu_note_error(EMU_OUT_OF_MEMORY);

    emu_error error = EMU_SUCCESS;
    ends[0] = emu_end_of(stream);
    for (int64_t position = 1; position <= graph->nodes && !error; position++)
        error = replay_node(graph, position, ends);

    for (int64_t position = 1; position <= graph->nodes; position++)
        if (ends[position].stream && ends[position].stream != stream) ends[position].stream->is_open = false;
    free(ends);
    return error;
}
