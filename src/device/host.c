/* Streams and events on the host. A stream is a queue of tasks, which a thread of its own works through. */
#include "device/host.h"

#include "core/pool.h"
#include "core/text.h"

#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <time.h>

enum { QUEUE_SIZE = 256 }; /* tasks; enqueuing waits while the queue is full */

static const uint64_t NOTHING_AWAITED = UINT64_MAX;

/* An event is a point in a stream's queue. */
struct sec_event {
    sec_stream *stream;    /* NULL until the event is recorded */
    uint64_t tasks_before; /* the event has happened once the stream has done this many */
};

/* A piece of work on a stream: a function, and the arguments that it uses. */
typedef struct stream_task {
    int (*perform)(const struct stream_task *task);

    union {
        struct {
            void *to;
            const void *from;
            size_t bytes;
        } memory;

        struct {
            secant_function function;
            secant_call *call;
            const sec_device *device;
        } kernel;

        sec_event awaited;
        double seconds;
    };
} stream_task;

struct sec_stream {
    sec_device *device;
    bool has_thread; /* without one, a task is done as it is enqueued */
    pthread_t thread;

    pthread_mutex_t lock;    /* guards all that follows */
    pthread_cond_t has_work; /* for the stream's own thread: `enqueued` or `is_closing` has changed */
    pthread_cond_t has_done; /* for other threads: `done` has reached `awaited` */
    bool is_closing;
    uint64_t enqueued;             /* the number of tasks so far */
    uint64_t done;                 /* the number of those that are done */
    uint64_t awaited;              /* the least value of `done` that a thread waits for, or NOTHING_AWAITED */
    stream_task queue[QUEUE_SIZE]; /* a ring */
    int status;                    /* the earliest failure since the last finish */
    char message[SEC_MESSAGE_SIZE];
};

static int host_alloc(sec_device *device, size_t bytes, sec_place place, void **data) {
    (void)place;

    *data = sec_alloc_aligned(bytes);
    if (*data) return 0;
    return SEC_FAIL("out of memory on %s: %.3g GiB more is needed", device->name, (double)bytes / (1 << 30));
}

static void host_release(sec_device *device, sec_place place, void *data) {
    (void)device;
    (void)place;
    free(data);
}

/* Does the next task in the queue. The caller holds the lock, which is let go while the task runs. */
static void perform_next_task(sec_stream *stream) {
    const stream_task task = stream->queue[stream->done % QUEUE_SIZE];
    pthread_mutex_unlock(&stream->lock);
    const int status = task.perform(&task);
    pthread_mutex_lock(&stream->lock);

    if (status && !stream->status) {
        stream->status = status;
        SEC_PRINT(stream->message, "%s", sec_message());
    }
    stream->done++;

    /* A thread that is woken for nothing takes a core from one that computes. */
    if (stream->done < stream->awaited) return;
    stream->awaited = NOTHING_AWAITED;
    pthread_cond_broadcast(&stream->has_done);
}

/* Blocks the calling thread, which holds the lock, until a stream has done so many tasks. */
static void await_tasks(sec_stream *stream, uint64_t count) {
    while (stream->done < count) {
        stream->awaited = SEC_MIN(stream->awaited, count);
        pthread_cond_wait(&stream->has_done, &stream->lock);
    }
}

/* The thread of a stream. It ends once the stream is closing and its queue is empty. */
static void *serve_stream(void *argument) {
    sec_stream *stream = argument;

    pthread_mutex_lock(&stream->lock);
    while (stream->done < stream->enqueued || !stream->is_closing) {
        if (stream->done < stream->enqueued) {
            perform_next_task(stream);
        } else {
            pthread_cond_wait(&stream->has_work, &stream->lock);
        }
    }
    pthread_mutex_unlock(&stream->lock);
    return NULL;
}

static int enqueue(sec_stream *stream, stream_task task) {
    if (!stream->has_thread) return task.perform(&task);

    pthread_mutex_lock(&stream->lock);
    while (stream->enqueued - stream->done == QUEUE_SIZE) await_tasks(stream, stream->done + 1);

    stream->queue[stream->enqueued % QUEUE_SIZE] = task;
    stream->enqueued++;
    pthread_cond_signal(&stream->has_work);
    pthread_mutex_unlock(&stream->lock);
    return 0;
}

static int host_record(sec_stream *stream, sec_event *event) {
    pthread_mutex_lock(&stream->lock);
    *event = (sec_event){.stream = stream, .tasks_before = stream->enqueued};
    pthread_mutex_unlock(&stream->lock);
    return 0;
}

/* Returns the event that happens when all that has been enqueued on a stream so far is done. */
static sec_event end_of_queue(sec_stream *stream) {
    sec_event event;
    host_record(stream, &event);
    return event;
}

/* Blocks the calling thread until an event has happened. */
static void block_until(sec_event event) {
    sec_stream *stream = event.stream;
    pthread_mutex_lock(&stream->lock);
    await_tasks(stream, event.tasks_before);
    pthread_mutex_unlock(&stream->lock);
}

static void host_stream_close(sec_stream *stream) {
    if (stream->has_thread) {
        pthread_mutex_lock(&stream->lock);
        stream->is_closing = true;
        pthread_cond_signal(&stream->has_work);
        pthread_mutex_unlock(&stream->lock);
        pthread_join(stream->thread, NULL);
    }

    pthread_cond_destroy(&stream->has_work);
    pthread_cond_destroy(&stream->has_done);
    pthread_mutex_destroy(&stream->lock);
    free(stream);
}

static int host_stream_open(sec_device *device, sec_stream **opened) {
    sec_stream *stream = calloc(1, sizeof *stream);
    if (!stream) return SEC_FAIL("out of memory");

    stream->device = device;
    stream->awaited = NOTHING_AWAITED;
    pthread_mutex_init(&stream->lock, NULL);
    pthread_cond_init(&stream->has_work, NULL);
    pthread_cond_init(&stream->has_done, NULL);

    const bool is_numbered = device->index >= 0;
    if (is_numbered) {
        const int error = pthread_create(&stream->thread, NULL, serve_stream, stream);
        if (error) {
            host_stream_close(stream);
            return SEC_FAIL("cannot start a thread for %s: %s", device->name, strerror(error));
        }
        stream->has_thread = true;
    }

    *opened = stream;
    return 0;
}

static int host_finish(sec_stream *stream) {
    if (!stream->has_thread) return 0;
    block_until(end_of_queue(stream));

    const int status = stream->status;
    stream->status = 0;
    return status ? SEC_STATUS(status, "%s", stream->message) : 0;
}

static int host_event_open(sec_device *device, sec_event **event) {
    (void)device;
    *event = calloc(1, sizeof **event);
    return *event ? 0 : SEC_FAIL("out of memory");
}

static void host_event_close(sec_event *event) {
    free(event);
}

static int perform_wait(const stream_task *task) {
    block_until(task->awaited);
    return 0;
}

static int host_wait(sec_stream *stream, sec_event *event) {
    if (!event->stream) return 0;
    return enqueue(stream, (stream_task){.perform = perform_wait, .awaited = *event});
}

static int perform_copy(const stream_task *task) {
    memcpy(task->memory.to, task->memory.from, task->memory.bytes);
    return 0;
}

static int host_copy(sec_stream *stream, void *to, const void *from, size_t bytes) {
    return enqueue(stream, (stream_task){.perform = perform_copy, .memory = {.to = to, .from = from, .bytes = bytes}});
}

static int perform_delay(const stream_task *task) {
    const double whole_seconds = floor(task->seconds);
    const struct timespec delay = {
        .tv_sec = (time_t)whole_seconds,
        .tv_nsec = (long)(1e9 * (task->seconds - whole_seconds)),
    };
    nanosleep(&delay, NULL);
    return 0;
}

/* A signal waits for the end of a step, which a slower link could put off for days. */
static const double SLOWEST_LINK_MBPS = 0.001;

/* Returns SECANT_LINK_MBPS, or NULL if it is unset or empty. */
static const char *link_setting(void) {
    const char *setting = getenv("SECANT_LINK_MBPS");
    return setting && *setting ? setting : NULL;
}

bool sec_host_has_slow_link(void) {
    return link_setting() != NULL;
}

int sec_host_wait_for_link(sec_stream *stream, size_t bytes) {
    const char *setting = link_setting();
    if (!setting) return 0;

    char *rest;
    const double speed = strtod(setting, &rest);
    if (*rest || !(speed >= SLOWEST_LINK_MBPS))
        return SEC_FAIL("SECANT_LINK_MBPS must be a number of at least %g, not %s", SLOWEST_LINK_MBPS, setting);

    const double bytes_per_second = 1e6 * speed;
    return enqueue(stream, (stream_task){.perform = perform_delay, .seconds = (double)bytes / bytes_per_second});
}

static int perform_clear(const stream_task *task) {
    memset(task->memory.to, 0, task->memory.bytes);
    return 0;
}

static int host_clear(sec_stream *stream, void *data, size_t bytes) {
    return enqueue(stream, (stream_task){.perform = perform_clear, .memory = {.to = data, .bytes = bytes}});
}

static int perform_kernel(const stream_task *task) {
    secant_call *call = task->kernel.call;
    call->stream = task->kernel.device->context;
    return sec_kernel_status(task->kernel.function(call));
}

static int host_run(sec_stream *stream, secant_function function, secant_call *call) {
    const stream_task task = {
        .perform = perform_kernel,
        .kernel = {.function = function, .call = call, .device = stream->device},
    };
    return enqueue(stream, task);
}

static int host_enter(sec_stream *stream, secant_call *call) {
    call->stream = stream->device->context;
    return 0;
}

static int perform_add_f32(const stream_task *task) {
    float *sum = task->memory.to;
    const float *term = task->memory.from;
    const size_t count = task->memory.bytes / sizeof *sum;
    for (size_t i = 0; i < count; i++) sum[i] += term[i];
    return 0;
}

static int perform_add_f64(const stream_task *task) {
    double *sum = task->memory.to;
    const double *term = task->memory.from;
    const size_t count = task->memory.bytes / sizeof *sum;
    for (size_t i = 0; i < count; i++) sum[i] += term[i];
    return 0;
}

/* Makes `follower` wait for what has been enqueued so far on `leader`. */
static int follow(sec_stream *follower, sec_stream *leader) {
    sec_event event = end_of_queue(leader);
    return host_wait(follower, &event);
}

/* The stream of device 0 adds the operands up and hands the sum out, while the others wait for it. */
static int host_all_reduce(const sec_reduce_operand *operands, int devices, secant_dtype dtype, int64_t count) {
    if (dtype != SECANT_F32 && dtype != SECANT_F64) return SEC_FAIL("all-reduce takes f32 or f64");

    sec_stream *root = operands[0].stream;
    void *sum = operands[0].data;
    const size_t bytes = (size_t)count * (size_t)sec_dtype(dtype)->size;

    for (int d = 1; d < devices; d++) {
        const stream_task add = {
            .perform = dtype == SECANT_F32 ? perform_add_f32 : perform_add_f64,
            .memory = {.to = sum, .from = operands[d].data, .bytes = bytes},
        };
        SEC_TRY(follow(root, operands[d].stream));
        SEC_TRY(enqueue(root, add));
    }

    for (int d = 1; d < devices; d++) {
        SEC_TRY(host_copy(root, operands[d].data, sum, bytes));
        SEC_TRY(follow(operands[d].stream, root));
    }
    return 0;
}

const sec_runtime sec_host_runtime = {
    .alloc = host_alloc,
    .release = host_release,
    .stream_open = host_stream_open,
    .stream_close = host_stream_close,
    .finish = host_finish,
    .event_open = host_event_open,
    .event_close = host_event_close,
    .copy = host_copy,
    .clear = host_clear,
    .run = host_run,
    .record = host_record,
    .wait = host_wait,
    .all_reduce = host_all_reduce,
    .enter = host_enter,
};
