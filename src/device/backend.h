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

typedef struct {
    int (*alloc)(sec_device *device, size_t bytes, void **data); /* aligned to 64 bytes */
    void (*release)(sec_device *device, void *data);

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
    /* Leaves the same sum, added in the order of `shares`, on every device. */
    int (*all_reduce)(const sec_share *shares, int devices, secant_dtype dtype, int64_t count);
} sec_runtime;

typedef struct {
    const char *name;
    const char *kind;   /* the `device` of the plug-ins that it can run */
    secant_dtype dtype; /* the default for training */
    const sec_runtime *runtime;
    /* Reads device->index and device->threads; sets device->context and device->description. */
    int (*open)(sec_device *device);
    void (*close)(sec_device *device);
    /* Its kernels in turn, then NULL. */
    const secant_kernel *(*kernel)(const sec_device *device, int index);
} sec_backend;

struct sec_device {
    const sec_backend *backend;
    char name[32];
    int index; /* -1 when the name has none */
    int threads;
    char description[160];
    void *context;
    sec_stream *stream, *transfer; /* for computing, and for copies and sums that go on beside it */
    sec_event *event;
};

/* The status and message for what a kernel's function returned. */
int sec_kernel_status(int code);

#endif
