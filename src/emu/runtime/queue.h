/* The work that waits in streams. It runs late: only once the host waits, and then in any order that the streams and
 * their events allow. So a missing dependency shows in the results. */
#ifndef SEC_EMU_RUNTIME_QUEUE_H
#define SEC_EMU_RUNTIME_QUEUE_H

#include "emu/runtime/cuda.h"

#include <stdbool.h>

/* A copy, a kernel or the like. A graph may hold it, and run it many times. */
typedef struct emu_work {
    void (*run)(struct emu_work *work);
    void (*release)(struct emu_work *work); /* may be NULL; the work itself is then freed */
    int references;
} emu_work;

/* A place in a stream, behind so many of its operations; or a place in a capture. */
typedef struct {
    emu_stream *stream; /* NULL for no place, which has always been passed */
    int64_t position;
    int64_t capture; /* the number of that capture, or 0 */
} emu_mark;

struct emu_stream {
    int gpu;
    bool is_open;
    bool is_blocking; /* it takes turns with its GPU's default stream */

    struct emu_operation_node *first;
    struct emu_operation_node *last;
    int64_t enqueued;
    int64_t done;
    uint64_t priority;

    int64_t capture;          /* the number of the capture that it has joined, or 0 */
    int64_t capture_position; /* of its latest operation there */
};

/* The `run` of work that only holds a place in its stream. */
void emu_do_nothing(emu_work *work);

/* Returns zeroed work of so many bytes, which start with an emu_work; or NULL. The caller has its one reference. */
void *emu_new_work(size_t bytes, void (*run)(emu_work *work));

void emu_release_work(emu_work *work);

/* Returns a stream that nothing else uses, or NULL. Closing it is setting `is_open` to false. */
emu_stream *emu_open_stream(int gpu, bool is_blocking);

/* Returns the stream at a position among all that have ever been opened, or NULL past the last. */
emu_stream *emu_stream_at(int64_t position);

static inline emu_mark emu_end_of_queue(emu_stream *stream) {
    return (emu_mark){.stream = stream, .position = stream->enqueued};
}

/* Adds an operation that waits for a mark and then does some work, which may be NULL. It takes a reference of its own.
 */
emu_error emu_append(emu_stream *stream, emu_mark awaited, emu_work *work);

/* Runs work until a mark has been passed. After a fault the work is only dropped. */
emu_error emu_run_until(emu_mark goal);

/* Runs all the work of a GPU, and whatever that waits for. */
emu_error emu_run_gpu(int gpu);

#endif
