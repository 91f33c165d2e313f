#include "emu/runtime/streams.h"

#include "emu/runtime/devices.h"
#include "emu/runtime/errors.h"
#include "emu/runtime/submit.h"

#include <stdlib.h>

/* A host that polls gets its answer once in so many tries. */
enum { TRIES_TO_BE_READY = 3 };

/* A destroyed event is kept for the next one, so that its handle can be told from a live one meanwhile. */
struct emu_event {
    int gpu;
    emu_mark mark; /* of its latest record */
    bool is_destroyed;
    emu_event *next_spare;
};

static emu_event *spare_events;

static const char NO_EVENT[] = "uses an event that was never created, or has been destroyed";

static bool is_event(const emu_event *event) {
    return event && !event->is_destroyed;
}

emu_error cudaStreamCreateWithFlags(emu_stream **stream, unsigned flags) {
    *stream = emu_open_stream(emu_current_gpu(), !(flags & EMU_STREAM_NON_BLOCKING));
    return *stream ? EMU_SUCCESS : emu_note_error(EMU_OUT_OF_MEMORY);
}

EMU_EXPORT emu_error cudaStreamCreate(emu_stream **stream) {
    return cudaStreamCreateWithFlags(stream, 0);
}

EMU_EXPORT emu_error cudaStreamCreateWithPriority(emu_stream **stream, unsigned flags, int priority) {
    (void)priority;
    return cudaStreamCreateWithFlags(stream, flags);
}

/* Its work goes on. */
emu_error cudaStreamDestroy(emu_stream *handle) {
    emu_stream *stream;
    SEC_TRY(emu_find_stream(handle, &stream));
    if (stream != handle) return EMU_REFUSE(EMU_INVALID_HANDLE, "destroys the default stream");

    stream->is_open = false;
    return emu_sticky_error();
}

static emu_error wait_for(emu_mark mark, const char *call) {
    if (mark.capture) return EMU_REFUSE(EMU_CAPTURE_UNSUPPORTED, "calls %s on work that is being captured", call);
    return emu_run_until(mark);
}

static emu_error poll(emu_mark mark, const char *call) {
    const bool is_pending = mark.stream && !mark.capture && mark.stream->done < mark.position;
    return is_pending && emu_random() % TRIES_TO_BE_READY != 0 ? EMU_NOT_READY : wait_for(mark, call);
}

/* Gives the end of a stream. That of the default stream lies behind the work of the blocking ones too. */
static emu_error find_end(emu_stream *handle, emu_mark *end) {
    emu_stream *stream;
    *end = (emu_mark){0};
    SEC_TRY(emu_find_stream(handle, &stream));
    if (stream != handle) SEC_TRY(emu_submit(handle, emu_new_work(sizeof(emu_work), emu_do_nothing)));

    *end = emu_end_of(stream);
    return EMU_SUCCESS;
}

emu_error cudaStreamSynchronize(emu_stream *handle) {
    emu_mark end;
    SEC_TRY(find_end(handle, &end));
    return wait_for(end, "cudaStreamSynchronize");
}

EMU_EXPORT emu_error cudaStreamQuery(emu_stream *handle) {
    emu_mark end;
    SEC_TRY(find_end(handle, &end));
    return poll(end, "cudaStreamQuery");
}

emu_error cudaDeviceSynchronize(void) {
    SEC_TRY(emu_require_no_capture("cudaDeviceSynchronize"));
    return emu_run_gpu(emu_current_gpu());
}

emu_error cudaEventCreate(emu_event **event) {
    *event = spare_events ? spare_events : calloc(1, sizeof **event);
    if (!*event) return emu_note_error(EMU_OUT_OF_MEMORY);

    spare_events = (*event)->next_spare;
    **event = (emu_event){.gpu = emu_current_gpu()};
    return EMU_SUCCESS;
}

EMU_EXPORT emu_error cudaEventCreateWithFlags(emu_event **event, unsigned flags) {
    (void)flags;
    return cudaEventCreate(event);
}

emu_error cudaEventDestroy(emu_event *event) {
    if (!is_event(event)) return EMU_REFUSE(EMU_INVALID_HANDLE, "%s", NO_EVENT);

    *event = (emu_event){.is_destroyed = true, .next_spare = spare_events};
    spare_events = event;
    return emu_sticky_error();
}

emu_error cudaEventRecord(emu_event *event, emu_stream *handle) {
    if (!is_event(event)) return EMU_REFUSE(EMU_INVALID_HANDLE, "%s", NO_EVENT);

    emu_mark end;
    SEC_TRY(find_end(handle, &end));
    if (!end.stream || event->gpu != end.stream->gpu)
        return EMU_REFUSE(EMU_INVALID_HANDLE, "records an event that is not of the stream's GPU");

    event->mark = end;
    return emu_sticky_error();
}

emu_error cudaStreamWaitEvent(emu_stream *handle, emu_event *event, unsigned flags) {
    (void)flags;
    if (!is_event(event)) return EMU_REFUSE(EMU_INVALID_HANDLE, "%s", NO_EVENT);

    emu_stream *stream;
    SEC_TRY(emu_find_stream(handle, &stream));
    SEC_TRY(emu_submit_wait(stream, event->mark));
    return emu_sticky_error();
}

EMU_EXPORT emu_error cudaEventSynchronize(emu_event *event) {
    if (!is_event(event)) return EMU_REFUSE(EMU_INVALID_HANDLE, "%s", NO_EVENT);
    return wait_for(event->mark, "cudaEventSynchronize");
}

EMU_EXPORT emu_error cudaEventQuery(emu_event *event) {
    if (!is_event(event)) return EMU_REFUSE(EMU_INVALID_HANDLE, "%s", NO_EVENT);
    return poll(event->mark, "cudaEventQuery");
}

/* Nothing is timed here, so all work takes the same time. */
EMU_EXPORT emu_error cudaEventElapsedTime(float *milliseconds, emu_event *start, emu_event *end) {
    (void)start;
    (void)end;
    *milliseconds = 1;
    return emu_sticky_error();
}

/* CUDA 12.8 has this name for it. */
EMU_EXPORT emu_error cudaEventElapsedTime_v2(float *milliseconds, emu_event *start, emu_event *end) {
    return cudaEventElapsedTime(milliseconds, start, end);
}

typedef struct {
    emu_work work;
    void (*function)(void *context);
    void *context;
} host_call;

static void call_host(emu_work *work) {
    const host_call *call = (host_call *)work;
    call->function(call->context);
}

EMU_EXPORT emu_error cudaLaunchHostFunc(emu_stream *handle, void (*function)(void *context), void *context) {
    host_call *call = emu_new_work(sizeof *call, call_host);
    if (!call) return emu_note_error(EMU_OUT_OF_MEMORY);

    call->function = function;
    call->context = context;
    return emu_submit(handle, &call->work);
}
