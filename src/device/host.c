#include "device/host.h"

#include "core/pool.h"
#include "core/text.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>

enum { QUEUE_SIZE = 256, HUGE_PAGE = 1 << 21 };

typedef struct task {
    int (*work)(const struct task *task);
    void *to;
    const void *from;
    size_t size;
    secant_function function;
} task;

struct sec_stream {
    sec_device *device;
    bool threaded, closing;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    uint64_t enqueued, done;
    task queue[QUEUE_SIZE];
    int status; /* the first failure since the last finish */
    char message[SEC_MESSAGE_SIZE];
};

/* An event is a place in a stream's queue. */
struct sec_event {
    sec_stream *stream;
    uint64_t place;
};

static int alloc(sec_device *device, size_t bytes, sec_place place, void **data) {
    (void)place;
    const bool is_large = bytes >= HUGE_PAGE / 2;
    if (is_large) bytes += -bytes % HUGE_PAGE;
    if (posix_memalign(data, is_large ? HUGE_PAGE : 64, bytes ? bytes : 1) == 0) {
        if (is_large) madvise(*data, bytes, MADV_HUGEPAGE);
        return 0;
    }
    return SEC_FAIL("out of memory on %s: %.3g GiB more is needed", device->name, (double)bytes / (1 << 30));
}

static void release(sec_device *device, sec_place place, void *data) {
    (void)device, (void)place;
    free(data);
}

static void *serve(void *argument) {
    sec_stream *stream = argument;
    pthread_mutex_lock(&stream->lock);
    while (stream->done < stream->enqueued || !stream->closing) {
        if (stream->done == stream->enqueued) {
            pthread_cond_wait(&stream->changed, &stream->lock);
            continue;
        }
        task next = stream->queue[stream->done % QUEUE_SIZE];
        pthread_mutex_unlock(&stream->lock);
        int status = next.work(&next);
        pthread_mutex_lock(&stream->lock);
        if (status && !stream->status) {
            stream->status = status;
            SEC_PRINT(stream->message, "%s", sec_message());
        }
        stream->done++;
        pthread_cond_broadcast(&stream->changed);
    }
    pthread_mutex_unlock(&stream->lock);
    return NULL;
}

static int enqueue(sec_stream *stream, task next) {
    if (!stream->threaded) return next.work(&next);
    pthread_mutex_lock(&stream->lock);
    while (stream->enqueued - stream->done == QUEUE_SIZE) pthread_cond_wait(&stream->changed, &stream->lock);
    stream->queue[stream->enqueued++ % QUEUE_SIZE] = next;
    pthread_cond_broadcast(&stream->changed);
    pthread_mutex_unlock(&stream->lock);
    return 0;
}

static void reach(sec_stream *stream, uint64_t place) {
    pthread_mutex_lock(&stream->lock);
    while (stream->done < place) pthread_cond_wait(&stream->changed, &stream->lock);
    pthread_mutex_unlock(&stream->lock);
}

static void stream_close(sec_stream *stream) {
    if (stream->threaded) {
        pthread_mutex_lock(&stream->lock);
        stream->closing = true;
        pthread_cond_broadcast(&stream->changed);
        pthread_mutex_unlock(&stream->lock);
        pthread_join(stream->thread, NULL);
    }
    pthread_cond_destroy(&stream->changed);
    pthread_mutex_destroy(&stream->lock);
    free(stream);
}

static int stream_open(sec_device *device, sec_stream **opened) {
    sec_stream *stream = calloc(1, sizeof *stream);
    if (!stream) return SEC_FAIL("out of memory");
    stream->device = device;
    pthread_mutex_init(&stream->lock, NULL);
    pthread_cond_init(&stream->changed, NULL);
    int error = device->index >= 0 ? pthread_create(&stream->thread, NULL, serve, stream) : 0;
    if (error) {
        stream_close(stream);
        return SEC_FAIL("cannot start a thread for %s: %s", device->name, strerror(error));
    }
    stream->threaded = device->index >= 0;
    *opened = stream;
    return 0;
}

static int record(sec_stream *stream, sec_event *event) {
    pthread_mutex_lock(&stream->lock);
    *event = (sec_event){stream, stream->enqueued};
    pthread_mutex_unlock(&stream->lock);
    return 0;
}

static int finish(sec_stream *stream) {
    if (!stream->threaded) return 0;
    sec_event end;
    record(stream, &end);
    reach(stream, end.place);
    int status = stream->status;
    stream->status = 0;
    return status ? SEC_STATUS(status, "%s", stream->message) : 0;
}

static int event_open(sec_device *device, sec_event **event) {
    (void)device;
    *event = calloc(1, sizeof **event);
    return *event ? 0 : SEC_FAIL("out of memory");
}

static void event_close(sec_event *event) { free(event); }

static int do_wait(const task *t) {
    reach(t->to, t->size);
    return 0;
}

static int wait(sec_stream *stream, sec_event *event) {
    return event->stream ? enqueue(stream, (task){.work = do_wait, .to = event->stream, .size = event->place}) : 0;
}

static int do_copy(const task *t) {
    memcpy(t->to, t->from, t->size);
    return 0;
}

static int copy(sec_stream *stream, void *to, const void *from, size_t bytes) {
    return enqueue(stream, (task){.work = do_copy, .to = to, .from = from, .size = bytes});
}

static int do_clear(const task *t) {
    memset(t->to, 0, t->size);
    return 0;
}

static int clear(sec_stream *stream, void *data, size_t bytes) {
    return enqueue(stream, (task){.work = do_clear, .to = data, .size = bytes});
}

static int do_run(const task *t) {
    secant_call *call = t->to;
    call->stream = ((const sec_device *)t->from)->context;
    return sec_kernel_status(t->function(call));
}

static int run(sec_stream *stream, secant_function function, secant_call *call) {
    return enqueue(stream, (task){.work = do_run, .to = call, .from = stream->device, .function = function});
}

static int enter(sec_stream *stream, secant_call *call) { return call->stream = stream->device->context, 0; }

static int add_f32(const task *t) {
    for (size_t i = 0; i < t->size; i++) ((float *)t->to)[i] += ((const float *)t->from)[i];
    return 0;
}

static int add_f64(const task *t) {
    for (size_t i = 0; i < t->size; i++) ((double *)t->to)[i] += ((const double *)t->from)[i];
    return 0;
}

static int follow(sec_stream *stream, sec_stream *leader) {
    sec_event event;
    record(leader, &event);
    return wait(stream, &event);
}

/* The first stream adds the shares up and hands the sum out, while the others wait for it. */
static int all_reduce(const sec_share *shares, int devices, secant_dtype dtype, int64_t count) {
    if (dtype != SECANT_F32 && dtype != SECANT_F64) return SEC_FAIL("all-reduce takes f32 or f64");
    sec_stream *root = shares[0].stream;
    task add = {.work = dtype == SECANT_F32 ? add_f32 : add_f64, .to = shares[0].data, .size = (size_t)count};
    for (int d = 1; d < devices; d++) {
        add.from = shares[d].data;
        SEC_TRY(follow(root, shares[d].stream));
        SEC_TRY(enqueue(root, add));
    }
    for (int d = 1; d < devices; d++) {
        SEC_TRY(copy(root, shares[d].data, shares[0].data, (size_t)count * (dtype == SECANT_F32 ? 4 : 8)));
        SEC_TRY(follow(shares[d].stream, root));
    }
    return 0;
}

const sec_runtime sec_host_runtime = {alloc, release, stream_open, stream_close, finish, event_open, event_close,
                                      copy,  clear,   run,         record,       wait,   all_reduce, enter};
