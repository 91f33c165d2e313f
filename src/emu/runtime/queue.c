#include "emu/runtime/queue.h"

#include "core/pool.h"
#include "emu/runtime/devices.h"
#include "emu/runtime/errors.h"

#include <stdlib.h>

typedef struct emu_operation_node {
    struct emu_operation_node *next;
    emu_mark awaited;
    emu_work *work;
} operation;

/* A stream is never freed, and its counts never go back, so a mark stays valid for ever. */
static emu_stream **streams;
static int64_t stream_count;

void emu_do_nothing(emu_work *work) {
    (void)work;
}

void *emu_new_work(size_t bytes, void (*run)(emu_work *work)) {
    emu_work *work = calloc(1, bytes);
    if (work) *work = (emu_work){.run = run, .references = 1};
    return work;
}

void emu_release_work(emu_work *work) {
    if (!work) return;
    work->references--;
    if (work->references > 0) return;

    if (work->release) work->release(work);
    free(work);
}

static emu_stream *unused_stream(void) {
    for (int64_t s = 0; s < stream_count; s++)
        if (!streams[s]->is_open && !streams[s]->first && !streams[s]->capture) return streams[s];

    if (sec_grow((void *)&streams, stream_count, sizeof(emu_stream *))) return NULL;
    emu_stream *added = calloc(1, sizeof *added);
    if (!added) return NULL;

    streams[stream_count] = added;
    stream_count++;
    return added;
}

emu_stream *emu_open_stream(int gpu, bool is_blocking) {
    emu_stream *stream = unused_stream();
    if (!stream) return NULL;

    stream->gpu = gpu;
    stream->is_open = true;
    stream->is_blocking = is_blocking;
    return stream;
}

emu_stream *emu_stream_at(int64_t position) {
    return position < stream_count ? streams[position] : NULL;
}

static bool is_passed(emu_mark mark) {
    return !mark.stream || mark.stream->done >= mark.position;
}

emu_error emu_append(emu_stream *stream, emu_mark awaited, emu_work *work) {
    if (!work && is_passed(awaited)) return EMU_SUCCESS;

    operation *added = malloc(sizeof *added);
    if (!added) return emu_note_error(EMU_OUT_OF_MEMORY);
    *added = (operation){.awaited = awaited, .work = work};
    if (work) work->references++;

    if (stream->first)
        stream->last->next = added;
    else
        stream->first = added;
    stream->last = added;
    stream->enqueued++;
    return EMU_SUCCESS;
}

/* An operation waits only for earlier ones, so one is ready as long as any is left. */
static emu_stream *most_urgent_stream(void) {
    emu_stream *found = NULL;
    for (int64_t s = 0; s < stream_count; s++) {
        emu_stream *stream = streams[s];
        if (!stream->first || !is_passed(stream->first->awaited)) continue;
        if (!found || stream->priority > found->priority) found = stream;
    }
    return found;
}

static void run_first_operation(emu_stream *stream) {
    operation *first = stream->first;
    stream->first = first->next;
    if (first->work && !emu_sticky_error()) first->work->run(first->work);

    stream->done++;
    emu_release_work(first->work);
    free(first);
}

static void draw_priorities(void) {
    for (int64_t s = 0; s < stream_count; s++) streams[s]->priority = emu_random();
}

static void run_to(emu_mark goal) {
    for (emu_stream *next = most_urgent_stream(); next && !is_passed(goal); next = most_urgent_stream())
        run_first_operation(next);
}

emu_error emu_run_until(emu_mark goal) {
    if (is_passed(goal)) return emu_sticky_error();

    draw_priorities();
    run_to(goal);
    return emu_sticky_error();
}

emu_error emu_run_gpu(int gpu) {
    draw_priorities();
    for (int64_t s = 0; s < stream_count; s++)
        if (streams[s]->gpu == gpu && streams[s]->first) run_to(emu_end_of_queue(streams[s]));
    return emu_sticky_error();
}
