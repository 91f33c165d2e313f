/* What a back end implements. Work on one stream runs in order; streams are ordered only by events.
 * Functions that enqueue may return before the work is done, and its failure then shows in `finish`. */
#ifndef SEC_DEVICE_BACKEND_H
#define SEC_DEVICE_BACKEND_H

#include <secant/kernel.h>
#include <stdbool.h>

typedef struct sec_device sec_device;
typedef struct sec_stream sec_stream;
typedef struct sec_event sec_event;

/* One device's part in a sum over devices. */
typedef struct {
    sec_stream *stream;
    void *data;
} sec_share;

/* The second is host memory that copies can reach while the host goes on. */
typedef enum { SEC_ON_DEVICE, SEC_ON_HOST } sec_place;

typedef struct {
    int (*alloc)(sec_device *device, size_t bytes, sec_place place, void **data); /* aligned to 64 bytes */
    void (*release)(sec_device *device, sec_place place, void *data);

    int (*stream_open)(sec_device *device, sec_stream **stream);
    void (*stream_close)(sec_stream *stream);
    int (*finish)(sec_stream *stream);

    int (*event_open)(sec_device *device, sec_event **event);
    void (*event_close)(sec_event *event);

    /* These enqueue. What they point to must stay as it is until the stream has got past them. */
    int (*copy)(sec_stream *stream, void *to, const void *from, size_t bytes); /* host or device on either side */
    int (*clear)(sec_stream *stream, void *data, size_t bytes);
    int (*run)(sec_stream *stream, secant_function function, secant_call *call); /* sets call->stream */
    int (*record)(sec_stream *stream, sec_event *event);
    int (*wait)(sec_stream *stream, sec_event *event); /* for the latest record that was enqueued */
    /* Leaves the same sum, added in a fixed order, on every device. */
    int (*all_reduce)(const sec_share *shares, int devices, secant_dtype dtype, int64_t count);

    /* Sets call->stream and readies this thread for a kernel's `prepare` or `destroy`. */
    int (*enter)(sec_stream *stream, secant_call *call);
} sec_runtime;

typedef struct sec_backend {
    const char *name;
    const char *kind;   /* the `device` of the plug-ins that it can run */
    secant_dtype dtype; /* the default for training */
    const sec_runtime *runtime;
    /* Reads device->index and device->threads; sets device->context and device->description. */
    int (*open)(sec_device *device);
    void (*close)(sec_device *device);
    /* Its kernels in turn, then NULL. */
    const secant_kernel *(*kernel)(const sec_device *device, int index);
    const struct sec_backend *fallback; /* in training, its kernels serve on this device for those that it lacks */
    bool fuses;                         /* training is to use its fused kernels */
} sec_backend;

struct sec_device {
    const sec_backend *backend;
    char name[32];
    int index; /* -1 when the name has none */
    int threads;
    char description[192];
    char note[128];    /* what every result from it must say: which GPU, and which arithmetic */
    bool is_simulated; /* the GPU is the simulator of the tests, so its timings mean nothing */
    void *context;
    sec_stream *stream, *transfer; /* for computing, and for copies and sums that go on beside it */
    sec_event *event;
    struct sec_overlay *overlay; /* a trainer's, or NULL */
};

/* Our own kernels can return a status that they have left a message for, as this code. */
enum { SEC_OWN_CODES = -424200 };

static inline int sec_kernel_code(int status) {
    return status ? SEC_OWN_CODES + status : 0;
}

static inline bool sec_code_is_ours(int code) {
    return code < SEC_OWN_CODES && code > SEC_OWN_CODES - 100;
}

/* The status and message for what a kernel's function returned. */
int sec_kernel_status(int code);

#endif
