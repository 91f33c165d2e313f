#include "emu/runtime/submit.h"

#include "core/pool.h"
#include "emu/runtime/devices.h"
#include "emu/runtime/errors.h"

#include <stdlib.h>

/* cudaStreamLegacy and cudaStreamPerThread are small numbers. */
enum { PER_THREAD_HANDLE = 2 };

static emu_stream *default_streams[EMU_MOST_GPUS];
static emu_stream *per_thread_streams[EMU_MOST_GPUS];

static emu_graph *capturing;
static int64_t latest_capture;

static bool is_open_stream(const emu_stream *handle) {
    for (int64_t s = 0; emu_stream_at(s); s++)
        if (emu_stream_at(s) == handle) return handle->is_open;
    return false;
}

emu_error emu_find_stream(emu_stream *handle, emu_stream **stream) {
    *stream = handle;
    if ((uintptr_t)handle > PER_THREAD_HANDLE)
        return is_open_stream(handle) ? EMU_SUCCESS : EMU_REFUSE(EMU_INVALID_HANDLE, "uses what is no open stream");

    const bool is_per_thread = (uintptr_t)handle == PER_THREAD_HANDLE;
    emu_stream **of_gpu = is_per_thread ? &per_thread_streams[emu_current_gpu()] : &default_streams[emu_current_gpu()];
    if (!*of_gpu) *of_gpu = emu_open_stream(emu_current_gpu(), is_per_thread);
    *stream = *of_gpu;
    return *stream ? EMU_SUCCESS : emu_note_error(EMU_OUT_OF_MEMORY);
}

emu_mark emu_end_of(emu_stream *stream) {
    if (!stream->capture) return emu_end_of_queue(stream);
    return (emu_mark){.stream = stream, .position = stream->capture_position, .capture = stream->capture};
}

static emu_error capture(emu_stream *stream, int64_t awaited, emu_work *work) {
    if (sec_grow(&capturing->node, capturing->nodes, sizeof *capturing->node)) return emu_note_error(EMU_OUT_OF_MEMORY);
    capturing->node[capturing->nodes] = (emu_graph_node){
        .work = work,
        .previous = stream->capture_position,
        .awaited = awaited,
        .captured = stream,
        .gpu = stream->gpu,
    };
    if (work) work->references++;

    capturing->nodes++;
    stream->capture_position = capturing->nodes;
    return EMU_SUCCESS;
}

/* The default stream waits for each blocking stream of its GPU, and each of those for it. */
static emu_error take_turns_with_default(emu_stream *stream) {
    emu_stream *by_default = default_streams[stream->gpu];
    if (stream->is_blocking && by_default) return emu_append(stream, emu_end_of_queue(by_default), NULL);
    if (stream != by_default) return EMU_SUCCESS;

    for (int64_t s = 0; emu_stream_at(s); s++) {
        emu_stream *other = emu_stream_at(s);
        if (other->is_blocking && other->gpu == stream->gpu) SEC_TRY(emu_append(stream, emu_end_of_queue(other), NULL));
    }
    return EMU_SUCCESS;
}

static emu_error submit(emu_stream *handle, emu_work *work) {
    emu_stream *stream;
    SEC_TRY(emu_sticky_error());
    SEC_TRY(emu_find_stream(handle, &stream));
    if (stream->capture) return capture(stream, 0, work);

    SEC_TRY(take_turns_with_default(stream));
    return emu_append(stream, (emu_mark){0}, work);
}

emu_error emu_submit(emu_stream *handle, emu_work *work) {
    if (!work) return emu_note_error(EMU_OUT_OF_MEMORY);

    const emu_error error = submit(handle, work);
    emu_release_work(work);
    return error;
}

static void join_capture(emu_stream *stream) {
    stream->capture = latest_capture;
    stream->capture_position = 0;
}

emu_error emu_submit_wait(emu_stream *stream, emu_mark mark) {
    const bool is_of_ended_capture = mark.capture && (!capturing || mark.capture != latest_capture);
    const bool only_stream_is_captured = !mark.capture && mark.stream && stream->capture;
    if (is_of_ended_capture || only_stream_is_captured)
        return EMU_REFUSE(EMU_CAPTURE_ISOLATION, "has a wait that crosses the edge of a capture");

    if (mark.capture && !stream->capture) join_capture(stream);
    return stream->capture ? capture(stream, mark.position, NULL) : emu_append(stream, mark, NULL);
}

emu_error emu_require_no_capture(const char *call) {
    return capturing ? EMU_REFUSE(EMU_CAPTURE_UNSUPPORTED, "calls %s during a capture", call) : EMU_SUCCESS;
}

emu_error emu_begin_capture(emu_stream *stream) {
    if (capturing) return EMU_REFUSE(EMU_ILLEGAL_STATE, "begins a capture inside another");
    if (stream == default_streams[stream->gpu])
        return EMU_REFUSE(EMU_CAPTURE_UNSUPPORTED, "captures the default stream");

    capturing = calloc(1, sizeof *capturing);
    if (!capturing) return emu_note_error(EMU_OUT_OF_MEMORY);

    capturing->origin = stream;
    latest_capture++;
    join_capture(stream);
    return EMU_SUCCESS;
}

/* Returns whether all the work of a graph comes before one of its positions. */
static bool all_leads_to(const emu_graph *graph, int64_t end, bool *leads) {
    leads[end] = true;
    for (int64_t position = graph->nodes; position > 0; position--) {
        const emu_graph_node *node = &graph->node[position - 1];
        if (!leads[position] && node->work) return false;
        if (!leads[position]) continue;

        leads[node->previous] = true;
        leads[node->awaited] = true;
    }
    return true;
}

static emu_error check_joined(const emu_graph *graph, const emu_stream *stream) {
    bool *leads = calloc((size_t)graph->nodes + 1, sizeof *leads);
    if (!leads) return emu_note_error(EMU_OUT_OF_MEMORY);

    const bool is_joined = stream == graph->origin && all_leads_to(graph, stream->capture_position, leads);
    free(leads);
    return is_joined ? EMU_SUCCESS
                     : EMU_REFUSE(EMU_CAPTURE_UNJOINED, "ends a capture that a stream has not joined again");
}

emu_error emu_end_capture(emu_stream *stream, emu_graph **graph) {
    *graph = NULL;
    if (!capturing) return EMU_REFUSE(EMU_ILLEGAL_STATE, "ends a capture that has not begun");

    emu_graph *captured = capturing;
    capturing = NULL;
    for (int64_t s = 0; emu_stream_at(s); s++) emu_stream_at(s)->capture = 0;

    const emu_error error = check_joined(captured, stream);
    if (error)
        emu_destroy_graph(captured);
    else
        *graph = captured;
    return error;
}

void emu_destroy_graph(emu_graph *graph) {
    if (!graph) return;

    for (int64_t k = 0; k < graph->nodes; k++) emu_release_work(graph->node[k].work);
    free(graph->node);
    free(graph);
}
